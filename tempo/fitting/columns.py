"""Which column of a table means what. Where names and contents leave a doubt, the user is asked."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from tempo.errors import InputError, Place
from tempo.fitting import status
from tempo.fitting.lengths import holds_spelled_lengths
from tempo.fitting.names import BOOTED, DURATION, FAILED, MACHINES, STOPPED, gist, names_a_length, names_a_time, unit_in
from tempo.fitting.reading import Columns
from tempo.fitting.spans import holds_dates, holds_times_of_day
from tempo.tables import Table, words

HEADER_WORDS = DURATION | {"observed", "event", "censored", "status", "start", "end", "lower", "upper", "weight"}

_STARTED = {"start", "started", "begin", "began", "installed", "install", "installation", "from", "opened", "fitted"}
_STARTED |= {"commissioned", "commissioning", "service", "up since"} | BOOTED
_NAMES = {
    "entry_column": {"entry", "entered", "truncation", "left truncation", "late entry"},
    "upper_column": {"upper", "right", "high"},
    "weight_column": {"weight", "weights", "count", "counts", "frequency", "freq", "quantity", "qty"},
}
_FLAGS = "observed_column", "censored_column"
_PARTNERS = {"upper_column": {"lower", "left", "low"}, "entry_column": {"exit"}}  # durations only beside those
_COUNTS = {"n", "number", "units", "items", "cases", "failures", "deaths", "events", "multiplicity", "number state"}
_COVARIATES = {"age", "year", "month", "week", "day", "hour"}
_ASIDES = {"repair", "labour", "labor", "downtime", "outage", "lead", "temp", "left", "remaining", "interval"}
_IDENTIFIERS = {"id", "pid", "index", "serial", "no", "nr", "number", "row", "unnamed"}
_THINGS = MACHINES | {"run", "job", "case", "unit", "part", "item", "tag", "cost"}
_LIVES = {"cycles", "runtime", "life", "ttf", "tbf", "operating", "running"}
_METERS = {"cumulative", "meter", "odometer", "counter", "reading"}


def find_columns(table: Table, given: Columns, all_observed: bool) -> Columns:
    """Fill in what was not given. A role given as "none" stays empty."""
    roles = _Roles(table, given)
    found = roles.found
    if not given.column:
        roles.find_start_and_end()
    for role, gists in _NAMES.items():
        roles.choose(role, [name for name in roles.free if gist(name) in gists and len(table.names) > 1])
    if not (given.column or given.start_column or given.end_column):
        roles.find_durations()
    if "column" in found:
        found = roles.found = {role: found[role] for role in found if role not in ("start_column", "end_column")}
    elif "start_column" in found and "end_column" in found:
        roles.find_last_seen()
    else:
        raise _no_durations(table)
    if not (all_observed or given.observed_column or given.censored_column):
        undated = [name for name in roles.free if not holds_dates(table, name)]
        for role, names in status.status_candidates(table, undated).items():
            roles.choose(role, names)
    _refuse_doubts(table, Columns(**found), given, roles.free, all_observed)
    return Columns(**found)


class _Roles:
    """The column found for each role so far."""

    def __init__(self, table: Table, given: Columns) -> None:
        self._table, self._settled = table, set(given.used)
        self.found: dict[str, str] = {}
        for role, name in given.used.items():
            if name != "none" or name in table.names:
                column, values = status.split_choice(table, name) if role in _FLAGS else (table.named(name), None)
                self.found[role] = column if values is None else f"{column}={','.join(values)}"

    @property
    def free(self) -> list[str]:
        used = {status.split_choice(self._table, name)[0] for name in self.found.values()}
        return [name for name in self._table.names if name not in used]

    def choose(self, role: str, names: Collection[str]) -> None:
        if role in self._settled or role in self.found or not names:
            return
        if len(names) > 1:
            meaning = "durations" if role == "column" else role.replace("_", " ")
            raise InputError(
                f"Any of {', '.join(map(repr, list(names)[:12]))} could be the {meaning}",
                f"Choose one with --{role.replace('_', '-')}",
                Place(self._table.source),
            )
        (self.found[role],) = names

    def find_start_and_end(self) -> None:
        """A column of failures is the end, even beside one of removals. 'Failed' may also be a flag."""
        table = self._table
        ends = [name for name in self.free if gist(name) in STOPPED | FAILED and not status.is_flag(table, name)]
        if ends or "end_column" in self.found:
            starts = [name for name in self.free if gist(name) in _STARTED and not status.is_flag(table, name)]
            self.choose("start_column", [name for name in starts if _holds_times(table, name) or gist(name) == "start"])
        if start := self.found.get("start_column"):
            dated = holds_dates(table, start) or not table.holds_numbers(start)
            fits = holds_dates if dated else Table.holds_numbers
            ends = [name for name in ends if fits(table, name) or status.values_in(table, name) == {""}]
            self.choose("end_column", [name for name in ends if dated and gist(name) in FAILED] or ends)

    def find_last_seen(self) -> None:
        """Where no failure is given, the date of a removal or a shutdown ends the watching."""
        table, end = self._table, self.found["end_column"]
        may_be_stopped = gist(end) in FAILED and "observed_column" not in self.found
        if may_be_stopped and not table.text(end).str.contains(r"\d").all():
            stops = [name for name in self.free if gist(name) in STOPPED and _holds_times(table, name)]
            self.choose("censored_column", [name for name in stops if not status.is_flag(table, name)])

    def find_durations(self) -> None:
        table, free = self._table, self.free
        possible = [name for name in free if _may_be_durations(name)]
        partners = {name for role, names in _PARTNERS.items() if role in self.found for name in names}
        likely = _with_lengths(table, [name for name in possible if names_a_time(name) or gist(name) in partners])
        if "end_column" in self.found:  # beside timestamps, a column of hours may be anything
            named = [name for name in likely if {"duration", "lifetime"} & set(words(name))]
            self.choose("column", [name for name in named if not _is_aside(name)])
            return
        dates = [name for name in free if holds_dates(table, name)]
        likely = likely or [name for name in free if " ".join(words(name)) in DURATION and name not in dates]
        if all(_is_aside(name) for name in likely):
            if len(dates) > 1:
                raise _no_durations(table)
            others = _with_lengths(table, [name for name in possible if not status.is_flag(table, name)])
            others = [name for name in others if name not in likely]
            few = not likely and not dates and len(table.cells) < 30  # values that count up by chance
            likely += [name for name in others if not _numbers_the_rows(table, name)] or others * few
        if all(gist(name) in _STARTED for name in likely):  # such as the year of installation
            likely = []
        lone = (
            len(table.names) == 1
            and not dates
            and not {"id", "index", "date", "timestamp"} & set(words(table.names[0]))
        )
        self.choose("column", likely or free * lone)


def other_durations(table: Table, found: Columns) -> list[str]:
    """Unused columns that may be meant in place of the time from start to end, such as hours in operation."""
    unused = [name for name in table.names if name not in found.used.values() and _may_be_durations(name)]
    timed = [name for name in unused if names_a_time(name) and (unit_in(name) or _LIVES & set(words(name)))]
    return _with_lengths(table, [name for name in timed if not _is_aside(name)])


def _is_aside(name: str) -> bool:
    """Such a time is the duration only if nothing else could be."""
    return " ".join(words(name)) in _COVARIATES or bool(_ASIDES & set(words(name)))


def _may_be_durations(name: str) -> bool:
    """'Failure date' may not, though 'Hours to date' may."""
    parts = words(name)
    is_date = bool({"date", "timestamp"} & set(parts)) and not unit_in(name)
    return not (is_date or _IDENTIFIERS & set(parts) or " ".join(parts) in _THINGS)


def _with_lengths(table: Table, names: list[str]) -> list[str]:
    return [name for name in names if table.holds_numbers(name) or holds_spelled_lengths(table, name)]


def _holds_times(table: Table, name: str) -> bool:
    return table.holds_numbers(name) or holds_dates(table, name)


def _numbers_the_rows(table: Table, name: str) -> bool:
    """Or groups of rows, as 1, 1, 2, 3, 3 does."""
    head = table.head().text(name)
    if len(head) < 3 or not head.str.fullmatch("[0-9]{1,9}").all():
        return False
    return bool((np.diff(head.astype(int).unique()) == 1).all()) and head.nunique() > 2


def _no_durations(table: Table) -> InputError:
    remedy = "Name them with --column, or name timestamps with --start-column and --end-column"
    if sum(holds_dates(table, name) for name in table.names) == 1:
        remedy += ". For a log with one event in each row, use tempo learn"
    cause = f"No durations were found among the columns {', '.join(map(repr, table.names[:12]))}"
    return InputError(cause, remedy, Place(table.source))


def _refuse_doubts(table: Table, found: Columns, given: Columns, unused: list[str], all_observed: bool) -> None:
    def doubt(cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, Place(table.source))

    if not (given.weight_column or found.weight_column):
        for name in filter(lambda name: _may_count_rows(table, name), unused):
            raise doubt(
                f"Column '{name}' may say how many durations each row stands for",
                f"Give --weight-column '{name}' if it does, or --weight-column none",
            )
    start, end, column = found.start_column, found.end_column, found.column
    if found.weight_column and start and not given.start_column and table.holds_numbers(start):
        raise doubt(
            f"Columns '{start}' and '{end}' may be the ages between which the counted durations ended",
            f"Give --column '{start}' --upper-column '{end}' if so, or --start-column '{start}' if each lasted "
            "from one to the other",
        )
    if column and not given.column and _METERS & set(words(column)) and _may_run_on(table, column):
        raise doubt(
            f"Column '{column}' may be a meter that runs on from one failure to the next",
            f"Give --column '{column}' if each value counts from age 0. If not, give the readings at both ends of "
            "each duration with --start-column and --end-column",
        )
    if column and not (given.column or names_a_length(column)) and holds_times_of_day(table, column):
        raise doubt(f"Column '{column}' may hold times of day", f"Give --column '{column}' if they are durations")
    upper, entry = found.upper_column, found.entry_column
    if upper and not given.upper_column and gist(upper) != "upper" and gist(column or "") not in ("left", "low"):
        cause = f"Column '{upper}' may be the age by which each duration had ended"
        raise doubt(cause, f"Give --upper-column '{upper}' if it is, or --upper-column none")
    if entry and not given.entry_column and _numbers_the_rows(table, entry) and table.numbers(entry)[0] == 1:
        cause = f"Column '{entry}' may number the rows, or be the age at which watching began"
        raise doubt(cause, f"Give --entry-column none, or --entry-column '{entry}'")
    if not (all_observed or found.observed_column or found.censored_column or found.upper_column):
        undated = [name for name in unused if not holds_dates(table, name) or "" in status.values_in(table, name)]
        status.refuse_unclear_status(table, undated)
    if not found.upper_column:
        status.refuse_other_censoring(table, unused)


def _may_run_on(table: Table, name: str) -> bool:
    """A lone column that ever falls is no meter. Beside others, it may be the meters of several machines."""
    return len(table.names) > 1 or pd.to_numeric(table.text(name), errors="coerce").dropna().is_monotonic_increasing


def _may_count_rows(table: Table, name: str) -> bool:
    if re.sub(r"^(number|no|num|n) (?=\w+s$)", "", gist(name)) not in _COUNTS or not table.holds_numbers(name):
        return False
    return not (gist(name) in ("n", "number") and (np.diff(table.numbers(name)) > 0).all())
