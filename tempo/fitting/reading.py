"""The options that say how to read a table of durations. They stand apart from the readers, which need pandas."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from tempo.errors import InputError, suggest
from tempo.units import SECONDS_IN, unit_named

T = TypeVar("T", bound="Columns | Reading")


@dataclass(frozen=True)
class Columns:
    """The names of the columns, as in the options of `tempo.fit`."""

    column: str | None = None
    observed_column: str | None = None
    censored_column: str | None = None
    weight_column: str | None = None
    entry_column: str | None = None
    upper_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None

    @property
    def used(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}


@dataclass(frozen=True)
class Reading:
    """How to read values, as in the options of `tempo.fit`."""

    time_unit: str | None = None
    data_unit: str | None = None
    as_of: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.data_unit is not None and not unit_named(self.data_unit):
            raise InputError(f"There is no unit '{self.data_unit}'", suggest(self.data_unit, SECONDS_IN))
        for name, value, choices in (("decimal", self.decimal, (".", ",")), ("dates", self.dates, ("dmy", "mdy"))):
            if value not in (None, *choices):
                raise InputError(f"--{name} cannot be '{value}'", f"Give '{choices[0]}' or '{choices[1]}'")


def picked(kind: type[T], arguments: Mapping[str, Any]) -> T:
    """From the like-named arguments of a public function."""
    return kind(**{field.name: arguments[field.name] for field in fields(kind) if field.name in arguments})
