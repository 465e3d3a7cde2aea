"""Dates and times as people spell them. What could be read in two ways is refused.

Each spelling is turned into ISO 8601, which pandas reads. Its own guessing is slow, and reads 14-30-00 as 14:00.
"""

import re
from collections.abc import Callable
from functools import partial
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from tempo.arrays import Ints
from tempo.errors import InputError, suggest

Refuse = Callable[[pd.Series, str, str], None]  # raises, with a cause and a remedy, if any row is marked

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_ZONES = {
    "+00:00": "Z UT UTC GMT WET",
    "+01:00": "BST CET MEZ WAT WEST",
    "+02:00": "CAT CEST EET MESZ SAST",
    "+03:00": "EAT EEST MSK",
    "+08:00": "AWST HKT SGT",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
    "-04:00": "EDT",
    "-05:00": "CDT EST",
    "-06:00": "CST MDT",
    "-07:00": "MST PDT",
    "-08:00": "AKDT PST",
    "-09:00": "AKST",
    "-10:00": "HST",
}
_OFFSETS = {name: offset for offset, names in _ZONES.items() for name in names.split()}
# What databases and spreadsheets store for no date
_STAND_INS = ["1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-01-01", "2099-12-31"]

_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-](?:0\d|1[0-4]):?\d\d)?)?"
_STAMP = r"""(?aix) ^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\ )?
    (?P<date> \d{8} | \d{4}[-/]\d\d?$ | \d{4}\ \d\d\ \d\d
      | \d{1,4} (?P<mark>[-/.]) \ ?\d\d? (?P=mark) \ ?\d{1,4}\.?
      | (?: \d{1,4}(?:st|nd|rd|th)? [-/., ]* [a-z]{3,9} [-/., ]* | [a-z]{3,9} [-/., ]* \d\d?(?:st|nd|rd|th)? [-/., ]+ )
        \d{1,4} )
    (?: (?: [T_] | ,?\ (?:at\ |-\ )? | [-:](?=\d\d:\d\d:) | (?<=^\d{8}) )
        (?P<clock> \d\d?:\d\d?:\d\d? | \d\d?\.\d\d\.\d\d | \d\d-\d\d-\d\d | \d{6} | \d\d?[:.h]\d\d | \d{4} | \d\d?h? )
        (?P<fraction> (?: (?<=\d[:.]\d\d[:.]\d\d) | (?<=\d{6}) ) [.,]\d{1,12} )?
        (?:\ ?(?P<half>[ap])\.?m\.?)?
        (?: \ ?(?P<zone> (?:UTC|GMT)?\ ?[+-]\d\d?(?::?\d\d)? | [a-z]{1,4} )
            (?: \ ?[(\[].*[)\]] | (?<=\d)\ [a-z]{3,4} )? )? )?$
"""
# As `date` and git print it, and with the year moved before the time
_YEAR_LAST = r"^(.{5,20}) (\d\d?:\d\d\S*(?: [AP]M)?)( \S+)? (\d{4})( \S+)?$", r"\1 \4 \2\3\5"


def is_timestamp(text: str) -> bool:
    """'pump 1 12' has the shape of a date, but names no month."""
    found = re.match(_STAMP, re.sub(*_YEAR_LAST, text))
    return found is not None and _date("dmy", found["date"]) != "never"


def has_zone(text: pd.Series) -> bool:
    """Whether the first timestamp names its time zone."""
    return bool((_fields(text[text.str.contains(r"\d")].head(1))["zone"] != "").any())


def read_timestamps(
    text: pd.Series, dates: str | None, zone: str | None, cases: Ints | None, refuse: Refuse
) -> pd.Series:
    """NaT stands for empty text. The options are those of `Table.seconds`."""
    filled = text != ""
    if (other := filled & ~text.str.fullmatch(_ISO)).any():
        text = text.mask(other, _respelled(_fields(text.where(other, "")), dates, refuse))
    stamps = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    refuse(filled & stamps.isna(), "is not a date", "Write it like 2024-03-31 or 2024-03-31 14:30")
    if (years := stamps.dt.year).max() - years.min() > 50:
        stamps = stamps.dt.as_unit("us")  # nanoseconds span only 292 years
        is_none = ~years.between(1000, 2500) | text.str[:10].isin(_STAND_INS)
        refuse(filled & is_none, "looks like a stand-in for no date", "Leave the cell empty, or correct it")
    if (zoned := text.str.match(r".{16}[\d:.]*[Z+-]")).any():
        refuse(filled & ~zoned, "has no time zone, though other times have one", "Give all of them one, or none")
    elif zone is not None:
        stamps = _in_zone(stamps, zone, np.arange(len(stamps)) if cases is None else cases, refuse)
    return stamps


def _fields(text: pd.Series) -> pd.DataFrame:
    fields = text.str.extract(_STAMP)
    if (rest := text[fields["date"].isna() & (text != "")]).size:
        tidied = rest.str.split().str.join(" ").str.replace(*_YEAR_LAST, regex=True)
        fields.loc[rest.index] = tidied.astype(text.dtype).str.extract(_STAMP)
    return fields.fillna("")


def _respelled(fields: pd.DataFrame, dates: str | None, refuse: Refuse) -> pd.Series:
    """What is no timestamp becomes text that is none in ISO 8601."""
    names = set(fields["zone"].unique())
    unclear = [name for name in names if name.isalpha() and name.upper() not in _OFFSETS]
    unclear += ["CST"] * ("CDT" not in names)  # also China's, which has no summer time
    remedy = "Write the offset, as in +05:30, or remove the name from every row"
    refuse(fields["zone"].isin(unclear), "ends in a word that is not the name of one time zone", remedy)
    day = _each(partial(_date, dates or _order(fields["date"], refuse)), fields["date"])
    clock = _each(_clock, fields["clock"] + fields["half"]) + fields["fraction"].str.replace(",", ".")
    return day + clock + _each(_offset, fields["zone"])


def _each(respell: Callable[[str], str], text: pd.Series) -> pd.Series:
    return text.map({distinct: respell(distinct) for distinct in text.unique()}).astype(text.dtype)


def _order(dates: pd.Series, refuse: Refuse) -> str:
    parts = pd.Series(distinct := dates.unique(), distinct).str.extract(r"^(\d\d?)([-/.]) ?(\d+)").dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    day_first, month_first = (first > 12).sum() + (parts[1] == ".").sum(), (second > 12).sum()
    if not day_first and not month_first:
        doubtful = dates.isin(parts.index[first != second])
        refuse(doubtful, "could start with the day or the month", "Say which with --dates dmy or mdy")
    return "mdy" if month_first > day_first else "dmy"


def _date(order: str, text: str) -> str:
    numbers = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\d+", text)
    if name := re.search(r"[a-z]{3,}", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text.lower())):
        month = next((str(k) for k, full in enumerate(_MONTHS, 1) if full.startswith(name[0])), None)
        numbers, order = [numbers[0], month, numbers[1]] if month else [], "dmy"
    if not numbers:
        return "never"
    if len(numbers[0]) == 4:
        year, month, day = [*numbers, "1"][:3]
    else:
        day, month, year = numbers if order == "dmy" else (numbers[1], numbers[0], numbers[2])
        year = ("20" if int(year) < 69 else "19") + year if len(year) == 2 else year
    return f"{year}-{month:0>2}-{day:0>2}" if len(year) == 4 and len(day) <= 2 else "never"


def _clock(text: str) -> str:
    """From the clock's digits, with a or p after them in the 12-hour form."""
    hour, minute, second = [*map(int, re.findall(r"\d\d?", text)), 0, 0, 0][:3]
    half = text[-1:].lower()
    if half == "p" and hour < 12:
        hour += 12
    elif half == "a" and hour >= 12:
        hour = 0 if hour == 12 else 99
    return f"T{hour:02}:{minute:02}:{second:02}"


def _offset(zone: str) -> str:
    if not (given := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone)):
        return _OFFSETS.get(zone.upper(), "")
    return f"{given[1]}{given[2]:0>2}:{given[3] or '00'}" if int(given[2]) <= 14 else "never"


def _in_zone(stamps: pd.Series, zone: str, cases: Ints, refuse: Refuse) -> pd.Series:
    """A time in the hour that comes twice is the first, unless only the second keeps all cases in order."""
    if zone not in (zones := available_timezones()):
        raise InputError(f"There is no time zone '{zone}'", suggest(zone, sorted(zones)))
    clock = stamps.dt.tz_localize(None).dt
    first, second = (clock.tz_localize(zone, np.full(len(stamps), early), "NaT") for early in (True, False))
    refuse(stamps.notna() & first.isna(), f"is a time that the clocks skip in {zone}", "Check --time-zone")

    def runs_back(times: pd.Series) -> pd.Series:
        return times < times.groupby(cases).shift()

    settled = first.mask(runs_back(first).groupby([cases, clock.normalize()], dropna=False).cummax(), second)
    return first if runs_back(settled).any() else settled
