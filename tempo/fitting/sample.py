"""From the rows of a table to checked durations. Every row is used, counted in a note, or refused."""

from dataclasses import dataclass, replace

import numpy as np

from tempo.arrays import Bools, Floats
from tempo.errors import InputError, Place
from tempo.fitting.columns import find_columns, other_durations
from tempo.fitting.durations import Durations
from tempo.fitting.lengths import read_lengths
from tempo.fitting.names import names_a_length, unit_in
from tempo.fitting.reading import Columns, Reading
from tempo.fitting.spans import holds_dates, read_spans, with_whole_timestamps
from tempo.fitting.status import ended_rows, is_flag
from tempo.tables import Table, words
from tempo.wording import listing, plural

ARRAYS = "arrays"  # the source of a table that has no summaries or dates in it
_ROLES = {"column": "duration", "observed_column": "ended if", "censored_column": "still running if"}
_RANGE = 1e-100, 1e100
_WIDEST_RATIO = 1e60
_TOTAL = r"(?:grand |sub-?)?totals?|sum|summe|gesamt|mean|average|avg|median|mt[bt]f|std ?dev"
_SUMMARY = rf"(?i)(?:{_TOTAL})(?: ?\(.*\)| hours| days| life| time)?:?|.* total"
_ROUNDING = 0.05  # by which a column may differ from the dates that it was worked out from
_TOO_MANY_FOR_CHANCE = 5  # values whose sum is another, or twice as many whole numbers


@dataclass(frozen=True, eq=False)
class Sample:
    """`rows` and `censored` count rows, whatever their weight."""

    durations: Durations
    rows: int
    censored: int
    columns: Columns
    time_unit: str | None
    notes: tuple[str, ...]

    def __str__(self) -> str:
        roles = {role: role.removesuffix("_column") for role in self.columns.used} | _ROLES
        read = ", ".join(f"{roles[role]} '{name}'" for role, name in self.columns.used.items())
        unit = f" Time unit: {self.time_unit}." if self.time_unit else ""
        return f"{self.rows:,} observations, {self.censored:,} of them censored. Columns: {read}.{unit}"


def read_sample(table: Table, given: Columns, all_observed: bool, reading: Reading) -> Sample:
    _refuse_summaries(table)
    table = table if given.column else with_whole_timestamps(table)
    columns, titles = find_columns(table, given, all_observed), list(map(str, table.title_lines))
    which = f"Lines {listing(titles)} are" if len(titles) > 1 else f"Line {listing(titles)} is"
    notes = [f"{which} taken as a title, not as data."] if titles else []
    lines = table.cells.index
    if len(table.names) == 1 and (empty := lines[-1] - lines[0] + 1 - len(lines)) > 0:
        notes.append(f"No value is given in {plural(empty, 'row')} between the others.")
    low, observed, unit = _lower_ends(table, columns, reading, notes)
    if columns.column and table.source != ARRAYS:
        _refuse_sum(table, columns.column, low, given.column is not None)
    if columns.start_column and not (given.start_column or given.end_column):
        _refuse_disagreement(table, columns, low, replace(reading, time_unit=unit, data_unit=None))

    def ages(column: str, empty: float) -> Floats:
        """With no unit of their own, they have that of the durations."""
        own = reading.data_unit or unit_in(column) or unit_in(columns.column or "")
        values = read_lengths(table, column, replace(reading, time_unit=unit, data_unit=own))[0]
        return _checked(table, column, values, empty)

    high, entry = low, np.zeros(len(low))
    if columns.upper_column:
        high = ages(columns.upper_column, np.inf)
        table.refuse(high < low, columns.upper_column, "is below the lower end", "Correct one of the two")
    high = high if observed is None else np.where(observed, high, np.inf)
    if columns.entry_column:
        entry = ages(columns.entry_column, 0.0)
        late = (entry > low) | ((entry == high) & (entry > 0))
        table.refuse(late, columns.entry_column, "is not before the duration's end", "Count both from age 0")
    weights = _weights(table, columns.weight_column, reading, notes) if columns.weight_column else np.ones(len(low))

    step = _shortest(low[weights > 0], high[weights > 0], Place(table.source)) / 2
    if zeros := int(((high == 0) & (weights > 0)).sum()):
        rows = plural(zeros, "row")
        notes.append(f"A duration of 0, in {rows}, is taken as less than {step:.4g}: half the next shortest.")
    durations = Durations.of(low, True, weights, entry, np.where(high == 0, step, high))
    return Sample(durations, len(low), int(np.isinf(high).sum()), columns, unit, tuple(notes))


def _lower_ends(
    table: Table, columns: Columns, reading: Reading, notes: list[str]
) -> tuple[Floats, Bools | None, str | None]:
    """The age that each row reached, whether it ended there, and the unit."""
    column, censored = columns.column, columns.censored_column
    if column is None:
        names = [str(columns.start_column), str(columns.end_column)]
        if censored in table.names and not is_flag(table, censored) and _is_like(table, censored, names[0]):
            names, censored = [*names, censored], None
        return read_spans(table, names, reading, ended_rows(table, columns.observed_column, censored), notes)
    values, unit, converted = read_lengths(table, column, reading)
    low = _checked(table, column, values, 0.0 if columns.upper_column else None)
    observed = ended_rows(table, columns.observed_column, censored)
    if converted:
        notes.append(f"Column '{column}' is converted to the unit '{unit}'.")
    is_clear = converted or unit_in(reading.data_unit or column) or names_a_length(column)
    if not is_clear and table.source != ARRAYS and _could_be_unix_times(low):
        remedy = "Give start and end columns, or if these are durations, give their unit with --data-unit"
        table.refuse(low > 0, column, "may be a Unix time, not a duration", remedy)
    return low, observed, unit


def _refuse_disagreement(table: Table, columns: Columns, spans: Floats, reading: Reading) -> None:
    for name in other_durations(table, columns):
        try:
            values = read_lengths(table, name, reading)[0]
            agree = ~(np.abs(values - spans) > _ROUNDING * (spans + np.median(spans)))
        except InputError:  # it cannot be compared, as cycles cannot
            agree = np.zeros(1, bool)
        if agree.mean() < 0.9:
            start, end = columns.start_column, columns.end_column
            cause = f"The durations may be '{name}', or the time from '{start}' to '{end}', and the two differ"
            raise InputError(cause, f"Give --column '{name}' or --start-column '{start}'", Place(table.source))


def _is_like(table: Table, name: str, start: str) -> bool:
    return holds_dates(table, name) or (table.holds_numbers(name) and table.holds_numbers(start))


def _weights(table: Table, column: str, reading: Reading, notes: list[str]) -> Floats:
    weights = _checked(table, column, table.numbers(column, reading.decimal))
    if words(column) in (("weight",), ("frequency",)):
        notes.append(f"Each row counts as often as '{column}' says. If not, give --weight-column none.")
    if unused := int((weights == 0).sum()):
        notes.append(f"Weight 0 leaves {plural(unused, 'row')} out of the fit.")
    return weights


def _checked(table: Table, column: str, values: Floats, empty: float | None = None) -> Floats:
    if empty is None:
        table.refuse(np.isnan(values), column, "is not a number", "Fill it in, or remove the row")
    table.refuse(values < 0, column, "is negative", "Correct it, or remove the row")
    extreme = (values > 0) & (values < _RANGE[0]) | (values > _RANGE[1]) & (values != empty)
    table.refuse(extreme, column, "is outside the range from 1e-100 to 1e100", "Correct it, or remove the row")
    return values if empty is None else np.where(np.isnan(values), empty, values)


def _refuse_summaries(table: Table) -> None:
    """By the label in the first column. Under a column of numbers, only the last rows can have one."""
    first = table.names[0]
    rows = replace(table, cells=table.cells.tail(20)) if table.holds_numbers(first) else table
    codes, labels = rows.text(first).factorize()
    summary = np.asarray(labels.str.fullmatch(_SUMMARY), bool)[codes]
    rows.refuse(summary, first, "marks a summary, not an observation", "Remove the row")


def _refuse_sum(table: Table, column: str, values: Floats, is_named: bool) -> None:
    """A total with no label, or one in another place or language. Naming the column vouches for an ordinary row."""
    row = int(values.argmax())
    cells = table.cells.iloc[row].astype("string").fillna("").str.strip()
    at_foot, lines = row >= len(values) - 3, table.cells.index
    after_gap = 2 < row == len(values) - 1 and lines[row] > lines[row - 1] + 1
    least = _TOO_MANY_FOR_CHANCE * (1 if (values % 1).any() else 2)
    stands_out = after_gap or cells.iloc[0] == "" or cells.str.fullmatch(_SUMMARY).any()
    for others in (values[:row], np.delete(values, row)):
        count = np.count_nonzero(others)
        enough = count >= 2 if stands_out else count >= least and at_foot and not is_named
        if enough and abs(others.sum() / values[row] - 1) < 1e-4:
            cause = "is the sum of other rows, and so seems to be a total"
            remedy = "Remove the row" if stands_out else f"Remove the row or, if it is none, give --column '{column}'"
            table.refuse(np.arange(len(values)) == row, column, cause, remedy)


def _could_be_unix_times(values: Floats) -> bool:
    """In seconds or milliseconds, of the years from 2001 to 2039."""
    return any(1e9 * scale < values.min() and values.max() < 2.2e9 * scale for scale in (1, 1000))


def _shortest(low: Floats, high: Floats, place: Place) -> float:
    """The least positive time, of data that can be fitted."""
    if not len(low):
        raise InputError("No row has a weight above 0", "Give some rows a weight", place)
    if np.isinf(high).all():
        raise InputError(
            f"All {len(low):,} durations are censored: with no end seen, any long enough delay fits",
            "Check the sense of the observed or censored column, or state the delay in the domain",
            place,
        )
    if not low.any():
        raise InputError("No duration is known to be above 0", "Record them more finely, or use no delay", place)
    positive = np.concatenate([low[low > 0], high[(high > 0) & (high < np.inf)]])
    if positive.max() > _WIDEST_RATIO * positive.min():
        raise InputError(
            f"The durations run from {positive.min():g} to {positive.max():g}, a ratio above {_WIDEST_RATIO:g}",
            "Correct the extreme values, or round the least to 0",
            place,
        )
    return float(positive.min())
