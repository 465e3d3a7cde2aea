"""Columns of lengths of time, brought to one unit. A unit may stand in the name, in each cell or in a column."""

import re

import numpy as np

from tempo.arrays import Floats
from tempo.errors import InputError, Place, suggest
from tempo.fitting.names import bracketed, unit_in
from tempo.fitting.reading import Reading
from tempo.tables import Table, words
from tempo.units import SECONDS_IN, unit_named

_MULTIPLE = re.compile(r"(?i)(?<![\d.])([x\u00d7]?1[,.]?000|'000s?|100|10\^\d|thousands?|millions?)\b|\(k\)")
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?([^\W\d]{1,12}),? ?")  # 2 days
_CLOCK = re.compile(r"([0-9]{1,12}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{1,12})?)")  # hours, minutes and seconds
_USES = {"cycles", "km", "miles", "mileage", "starts", "revolutions"}  # lives that are not counted in time


def holds_spelled_lengths(table: Table, column: str) -> bool:
    """Whether cells say their own unit."""
    cells = [cell for cell in table.head().text(column).head(50) if cell]
    return 2 * sum(_seconds(cell) >= 0 for cell in cells) > len(cells)


def read_lengths(table: Table, column: str, reading: Reading) -> tuple[Floats, str | None, bool]:
    """The values, with NaN for an empty cell; their unit, if known; and whether they were converted to it."""
    data_unit, wanted = reading.data_unit, reading.time_unit
    if not table.holds_numbers(column) and holds_spelled_lengths(table, column):
        codes, cells = table.text(column).factorize()
        values = np.array([_seconds(cell) for cell in cells])[codes]
        unreadable = np.isnan(values) & (cells != "")[codes]
        table.refuse(unreadable, column, "is not a length of time", "Write it like 36.5 h, 2d 3h or 51:00:00")
        return values / seconds_of(wanted or "hour", table), wanted or "hour", True
    values = table.numbers(column, reading.decimal)
    if not (data_unit or unit_in(column)) and (beside := _unit_column(table)):
        codes, cells = table.text(beside).factorize()
        units = [unit_named(cell) or "" for cell in cells]
        table.refuse((np.array(units) == "")[codes], beside, "is not a unit of time", "Write it like hours or days")
        unit = wanted or units[0]
        return values * np.array([SECONDS_IN[own] for own in units])[codes] / seconds_of(unit, table), unit, True
    own = unit_named(data_unit) if data_unit else _unit_of_column(table, column, wanted)
    factor = SECONDS_IN[own] / seconds_of(wanted, table) if own and wanted else 1.0
    return values * factor, wanted or own, factor != 1


def seconds_of(unit: str, table: Table) -> float:
    """An 'operating hour' is an hour."""
    if (known := unit_named(unit) or unit_in(unit)) is None:
        cause = f"The file's times cannot be converted to the time unit '{unit}'"
        raise InputError(cause, suggest(unit, SECONDS_IN), Place(table.source))
    return SECONDS_IN[known]


def _seconds(cell: str) -> float:
    """Of a length such as '2 days 03:00:00' or '5h 30m', or else NaN. A lone 'm' may be a minute or a month."""
    total, at = 0.0, 0
    while part := _PART.match(cell, at):
        unit = "minute" if part[2] == "m" and (at or part.end() < len(cell)) else unit_named(part[2])
        total, at = total + float(part[1]) * SECONDS_IN.get(unit or "", np.nan), part.end()
    if clock := _CLOCK.fullmatch(cell, at):
        return total + 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
    return total if 0 < at == len(cell) else np.nan


def _unit_column(table: Table) -> str | None:
    """'Unit' may also name a machine, so its cells decide."""
    for name in table.names:
        if {"unit", "units", "uom"} & set(words(name)):
            cells = table.head().text(name)
            if 2 * sum(unit_named(cell) is not None for cell in cells) > len(cells):
                return name
    return None


def _unit_of_column(table: Table, column: str, wanted: str | None) -> str | None:
    own, parts = unit_in(column), words(column)
    if own and _MULTIPLE.search(column):
        cause = f"Column '{column}' seems to count in a multiple of a unit"
        raise InputError(cause, "Write the durations out in full, and rename it", Place(table.source))
    if wanted and unit_named(wanted) and not own and (bracketed(column) or _USES & set(parts)):
        cause = f"Column '{column}' seems to have a unit that cannot be converted to '{wanted}'"
        raise InputError(cause, "Give the unit of time that it counts in with --data-unit", Place(table.source))
    return own
