"""From a table with one row for each event to a log."""

import unicodedata
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from tempo import wording
from tempo.arrays import Floats, Ints
from tempo.errors import InputError, Place
from tempo.files import PathLike
from tempo.learning import columns
from tempo.learning.events import LONGEST_DELAY, EventLog, plain
from tempo.learning.options import Reading
from tempo.tables import Table, could_be_dates, read_table, words
from tempo.units import SECONDS_IN

_COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?"


def from_frame(frame: pd.DataFrame, reading: Reading) -> EventLog:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A {type(frame).__name__} is not a log", "Give the path of a file, or a data frame")
    if frame.empty:
        raise InputError("The log has no events", "Give at least one")
    return _from_table(Table.of(frame, "data"), reading)


def from_file(path: PathLike, reading: Reading) -> EventLog:
    return _from_table(read_table(path, columns.HEADER_WORDS, reading.sheet, reading.decimal), reading)


def _from_table(table: Table, reading: Reading) -> EventLog:
    reading = reading.like_earlier(table.names)
    if reading.case_column == "none":
        return from_events(table, np.zeros(len(table.cells), int), ["all"], reading, [])
    case = columns.case(
        table, reading.case_column, [reading.activity_column, reading.time_column, reading.delay_column]
    )
    cases, names = _labels(table, case, "case")
    log = from_events(table, cases, names, reading, [case])
    return replace(log, columns={"case": case} | log.columns)


def from_events(table: Table, cases: Ints, names: list[str], reading: Reading, taken: list[str]) -> EventLog:
    """`cases` has the case of each row, as an index into `names`."""
    activity = columns.one(table, "activity", reading.activity_column, columns.ACTIVITY, taken)
    codes, symbols, notes = _activities(table, activity)
    notes += _near_duplicates(symbols)
    time, delay = _timing(table, cases, reading, [*taken, activity])
    order: Ints = np.argsort(cases, kind="stable")
    delays, unit = None, None
    if delay is not None:
        if table.cells[delay].dtype.kind == "m":
            table = replace(table, cells=table.cells[delay].dt.total_seconds().to_frame(delay))
            reading = replace(reading, data_unit="second", time_unit=reading.time_unit or "hour")
        numbers = _finite(table, delay, table.numbers(delay, reading.decimal), order[_firsts(cases[order])])
        table.refuse(numbers < 0, delay, "is negative", "Give the time since the case's previous event")
        delays, unit = reading.converted(numbers[order], reading.data_unit or columns.unit_of(delay))
        if "duration" in words(delay):
            notes.append(f"Each event is the end of its row's '{activity}', which took the time in '{delay}'.")
    elif time is not None:
        times, dated = _times(table, time, cases, reading)
        order, remarks = _in_time(table, time, times, cases, order, dated, reading)
        notes += remarks
        gaps = np.where(_firsts(cases[order]), 0, np.diff(times[order], prepend=0))
        if dated:
            reading = replace(reading, time_unit=reading.time_unit or "hour")
        own = "second" if dated else reading.data_unit or columns.unit_of(time)
        if own is None:
            notes += _coded_dates(table, time, times, reading)
        delays, unit = reading.converted(_without_noise(gaps, np.abs(times).max()), own)
    elif reading.time_column is None and len(table.names) > len(taken) + 1:
        notes.append("No column seems to hold times. If one does, name it with --time-column or --delay-column.")
    used = {role: name for role, name in {"activity": activity, "time": time, "delay": delay}.items() if name}
    lengths = np.bincount(cases, minlength=len(names))
    return EventLog(names, lengths, tuple(symbols), codes[order], delays, table.source, unit, used, tuple(notes))


def _firsts(cases: Ints) -> Ints:
    return np.diff(cases, prepend=-1) != 0


def _labels(table: Table, column: str, role: str) -> tuple[Ints, list[str]]:
    """Codes into the sorted labels, so that the order of the rows does not matter. 'NA' is a label like any other."""
    codes, distinct = pd.factorize(table.cells[column].to_numpy(), use_na_sentinel=False)
    texts = Table(pd.DataFrame({column: distinct}), table.source).text(column)
    table.refuse((texts == "").to_numpy(bool)[codes], column, f"names no {role}", "Fill it in, or remove the row")
    spelled = list(map(plain, texts.tolist()))
    ranks = {label: rank for rank, label in enumerate(sorted(dict.fromkeys(spelled)))}
    return np.array([ranks[label] for label in spelled])[codes], list(ranks)


def _activities(table: Table, column: str) -> tuple[Ints, list[str], list[str]]:
    """The start of an activity is another event than its completion."""
    codes, symbols = _labels(table, column, "activity")
    if lifecycle := columns.lifecycle(table, column):
        stages = table.text(lifecycle).str.lower()
        if (other := ~stages.isin(["", "complete"])).any():
            names = table.text(column)
            labelled = replace(table, cells=names.mask(other, names + " (" + stages + ")").to_frame(column))
            note = f"Where '{lifecycle}' is not 'complete', it is part of the activity's name."
            return *_labels(labelled, column, "activity"), [note]
    return codes, symbols, []


def _near_duplicates(symbols: list[str]) -> list[str]:
    spellings = defaultdict(list)
    for symbol in symbols:
        spellings[unicodedata.normalize("NFKC", symbol).casefold().rstrip(".")].append(repr(symbol[:40]))
    alike = [wording.listing(group) for key, group in spellings.items() if len(group) > 1 and len(key) > 1]
    return [f"{group} count as different activities." for group in alike[:3]]


def _coded_dates(table: Table, column: str, times: Floats, reading: Reading) -> list[str]:
    """Numbers that look like dates have a unit of their own, which is not to be taken for the one that is wanted."""
    if not could_be_dates(times):
        return []
    cause = f"The numbers in '{column}' could be spreadsheet dates or Unix times"
    remedy = "Give their unit with --data-unit: day, second or ms"
    if reading.time_unit:
        raise InputError(cause, remedy, Place(table.source))
    return [f"{cause}. {remedy}."]


def _timing(table: Table, cases: Ints, reading: Reading, taken: list[str]) -> tuple[str | None, str | None]:
    if reading.time_column is not None and reading.delay_column is not None:
        raise InputError("A log has times or delays", "Give --time-column or --delay-column, not both")
    if reading.delay_column is not None:
        return None, table.named(reading.delay_column)
    if reading.time_column is None:
        return columns.timing(table, cases, taken)
    return None if reading.time_column == "none" else table.named(reading.time_column), None


def _finite(table: Table, column: str, values: Floats, optional: Ints | None = None) -> Floats:
    """Cells in the `optional` rows may be empty, for 0."""
    if optional is not None:
        values = values.copy()
        values[optional[np.isnan(values[optional])]] = 0
    table.refuse(~(np.abs(values) < LONGEST_DELAY), column, "gives no time", "Fill it in, or remove the row")
    return values


def _times(table: Table, column: str, cases: Ints, reading: Reading) -> tuple[Floats, bool]:
    """The time of each row, and whether they were dates, which are now in seconds."""
    if table.holds_numbers(column) and not table.head().text(column).str.fullmatch(_COMPACT_DATE).all():
        return _finite(table, column, table.numbers(column, reading.decimal)), False
    if columns.is_clock(table, column):
        days = table.text(columns.day_of(table, column)).str.removesuffix(" 00:00:00")  # as a workbook has them
        table = replace(table, cells=(days + " " + table.text(column)).to_frame(column))
    return _finite(table, column, table.seconds([column], reading.dates, reading.time_zone, cases)[0]), True


def _in_time(
    table: Table, column: str, times: Floats, cases: Ints, order: Ints, dated: bool, reading: Reading
) -> tuple[Ints, list[str]]:
    """The rows by case and time. Ties keep the order of the file."""
    steps = np.diff(times[order])[~_firsts(cases[order])[1:]]
    if not (back := int((steps < 0).sum())):
        return order, []
    surely_times = dated or reading.time_column or "stamp" in column.lower()
    if not surely_times and min(back, (steps > 0).sum()) > len(steps) / 4:
        raise InputError(
            f"The numbers in '{column}' go up and down within a case, so they could be times or delays",
            f"Say which with --time-column '{column}' or --delay-column '{column}'",
            Place(table.source),
        )
    note = f"The rows were sorted by time, which ran backwards at {wording.plural(back, 'row')}."
    if steps.max() == 0:
        note += " Ties keep the order of the file, so if they too have the newest first, reverse its rows."
    elif dated and not reading.time_zone and steps.min() >= -SECONDS_IN["hour"]:
        note += " If the clocks went back, give --time-zone."
    return np.lexsort((times, cases)), [note]


def _without_noise(gaps: Floats, latest: float) -> Floats:
    """Make gaps equal that differ only by the rounding of the times, or a guard could tell them apart."""
    distinct, places = np.unique(gaps, return_inverse=True)
    new = np.diff(distinct, prepend=-np.inf) > 4 * np.spacing(latest)
    return distinct[new][np.cumsum(new) - 1][places]
