"""The options that say how to read values. They stand apart from the readers, which need pandas."""

from dataclasses import dataclass

from tempo.errors import InputError, suggest
from tempo.units import SECONDS_IN, unit_named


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
