"""Durations from the times at which they started and ended."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from tempo.arrays import Bools, Floats
from tempo.fitting.lengths import seconds_of
from tempo.fitting.names import BOOTED, FAILED, MACHINES, gist, unit_in
from tempo.fitting.reading import Reading
from tempo.fitting.status import says_running
from tempo.tables import Table, could_be_dates, words
from tempo.units import SECONDS_IN, unit_named
from tempo.wording import plural

_MONTH = r"(jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept?|nov|dec)(ember)?|oct(ober)?"
_IN_DIGITS = r"\d{1,4}([/.-]) ?\d\d?\1 ?\d{1,4}(?!\d)|(19|20)\d\d[01]\d[0-3]\d(T|\d{6}$|$)"
_DATE = re.compile(rf"{_IN_DIGITS}|.*(\b|\d)({_MONTH})\W*\d", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?i)([01]?\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?")
_DIGIT = re.compile(r"\d")
_ENOUGH_IN_A_ROW = 5  # runs that follow each other, to show that they are of one machine


def holds_dates(table: Table, column: str) -> bool:
    """Whether most of the first cells with a digit look like dates."""
    texts = (str(cell).strip()[:60] for cell in table.cells[column].to_numpy())
    cells = list(islice(filter(_DIGIT.search, islice(texts, 100_000)), 30))
    return 2 * sum(bool(_DATE.match(cell)) for cell in cells) > len(cells)


def holds_times_of_day(table: Table, column: str) -> bool:
    cells = [cell for cell in table.head().text(column) if cell]
    return bool(cells) and all(map(_TIME_OF_DAY.fullmatch, cells))


def with_whole_timestamps(table: Table) -> Table:
    """'Start date' takes in the time of day from 'Start time'."""
    clocks = {gist(name): name for name in table.names if "time" in words(name) and holds_times_of_day(table, name)}
    for name in table.names:
        if gist(name) in clocks and name != clocks[gist(name)] and holds_dates(table, name):
            clock = clocks.pop(gist(name))
            days, times = table.text(name).str.removesuffix(" 00:00:00"), table.text(clock)  # as a workbook has them
            dated = days.str.contains(r"\d")
            table.refuse((dated & (times == "")).to_numpy(bool), clock, "gives no time of day", "Fill it in")
            cells = table.cells.assign(**{name: days.mask(dated, days + " " + times).astype(object)})
            table = replace(table, cells=cells.drop(columns=clock))
    return table


def read_spans(
    table: Table, names: list[str], reading: Reading, observed: Bools | None, notes: list[str]
) -> tuple[Floats, Bools, str | None]:
    """The durations, whether each ended, and their unit. `names` are the start, the end, and perhaps a last sight."""
    first, last = names[:2]
    table = _without_words_for_running(table, last)
    if reading.as_of is not None:
        table, names = replace(table, cells=table.cells.assign(**{"--as-of": str(reading.as_of)})), [*names, "--as-of"]
    (start, end, *fallbacks), unit, factor = _times(table, names, reading, notes)
    table.refuse(~np.isfinite(start), first, "gives no start", "Fill it in, or remove the row")
    ended = np.isfinite(end)
    table.refuse(end < start, last, "is before its start", "Correct it, or remove the row")
    if observed is not None:
        table.refuse(~ended & observed, last, "gives no end, though the row is marked as ended", "Fill it in")
    for name, fallback in zip(names[2:], fallbacks, strict=True):
        if name != "--as-of":
            table.refuse(~ended & (fallback < start), name, "is before its start", "Correct it, or remove the row")
            end = np.where(ended, end, fallback)
    end = _cut_at_next_start(table, first, last, start, end, notes)
    running = ~np.isfinite(end)
    if reading.as_of is None:
        table.refuse(running, last, "means that it is still running", "Give the date of the data with --as-of")
    else:
        table.refuse(running & ~(fallbacks[-1] >= start), first, "is after --as-of", "Correct one of the two")
        end = np.where(running, fallbacks[-1], end)
    return (end - start) * factor, ended if observed is None else observed, unit


def _without_words_for_running(table: Table, column: str) -> Table:
    if table.cells[column].dtype.kind != "O":
        return table
    text = table.text(column)
    running = [cell for cell in text[text.str[:1].str.isalpha()].unique() if says_running(cell)]
    return replace(table, cells=table.cells.assign(**{column: text.mask(text.isin(running), "")})) if running else table


def _times(
    table: Table, names: list[str], reading: Reading, notes: list[str]
) -> tuple[list[Floats], str | None, float]:
    """The columns on one scale, the unit of the fit, and the factor into it."""
    wanted = reading.time_unit
    if table.holds_numbers(names[0]) and not table.text(names[0]).str.fullmatch(r"(19|20)\d{6}").all():
        times = [table.numbers(name, reading.decimal) for name in names]
        own = unit_named(reading.data_unit) if reading.data_unit else unit_in(names[0])
        if not own and could_be_dates(times[0]):
            remedy = "Give its unit with --data-unit: day for a spreadsheet's dates, second for Unix times"
            table.refuse(np.ones(len(times[0]), bool), names[0], "may be a date written as a number", remedy)
        for name, values in zip(names, times, strict=True):
            table.refuse(np.abs(values) > 1e100, name, "is beyond 1e100", "Correct it, or leave it empty")
        notes.append(f"Each duration is '{names[1]}' minus '{names[0]}', counted from age 0.")
        return times, wanted or own, SECONDS_IN[own] / seconds_of(wanted, table) if own and wanted else 1.0
    return table.seconds(names, reading.dates), wanted or "hour", 1 / seconds_of(wanted or "hour", table)


def _cut_at_next_start(table: Table, first: str, last: str, start: Floats, end: Floats, notes: list[str]) -> Floats:
    """In the log of a machine, a run with no end was over by the next start. It is not running still."""
    if np.isfinite(end).all():
        return end
    machines = [name for name in table.names if MACHINES & set(words(name)) and name not in (first, last)]
    others = [name for name in table.names[:20] if name not in (first, last, *machines)]
    for name in machines or ["", *others]:  # no name stands for the whole table
        group = table.cells[name].factorize()[0] if name else np.zeros(len(start), int)
        order = np.lexsort((start, group))
        following, same = np.full(len(start), np.nan), np.diff(group[order]) == 0
        following[order[:-1][same]] = start[order[1:][same]]
        is_chance = name in others and 2 * same.sum() < len(same)
        if is_chance or (end > following).any() or (start == following).any():
            continue
        cut = np.isnan(end) & ~np.isnan(following)
        if gist(first) in BOOTED and gist(last) in FAILED and cut.any():
            notes.append(f"A run with no '{last}' is censored at the next boot, in {plural(cut.sum(), 'row')}.")
            return np.where(cut, following, end)
        if gist(first) in BOOTED or (end <= following).sum() >= _ENOUGH_IN_A_ROW:
            remedy = "Fill in when it stopped or was last seen, and say in a column 'failed' whether it failed"
            table.refuse(cut, last, "gives no end, though the runs follow each other and a later one began", remedy)
        break
    return end
