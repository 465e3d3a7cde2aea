"""Units of time."""

from tempo.errors import InputError, Place

SECONDS_IN = {"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0}
SECONDS_IN |= {"hour": 3600.0, "day": 86400.0, "week": 604800.0, "month": 2629800.0, "year": 31557600.0}

_SHORT_UNITS = {"ns": "nanosecond", "us": "microsecond", "ms": "millisecond", "s": "second", "sec": "second"}
_SHORT_UNITS |= {"min": "minute", "h": "hour", "hr": "hour", "d": "day", "wk": "week", "y": "year", "yr": "year"}
_SHORT_UNITS |= {"nsec": "nanosecond", "usec": "microsecond", "msec": "millisecond", "mo": "month", "mth": "month"}
_SHORT_UNITS |= {"\N{MICRO SIGN}s": "microsecond", "\N{GREEK SMALL LETTER MU}s": "microsecond"}


def unit_named(name: str) -> str | None:
    """The key in SECONDS_IN for a spelling such as 'Hours' or 'min'."""
    spellings = (_SHORT_UNITS.get(spelling, spelling) for spelling in (name.lower(), name.lower().removesuffix("s")))
    return next((unit for unit in spellings if unit in SECONDS_IN), None)


def seconds_in(time_unit: str, place: Place) -> float:
    """The length of a domain's unit, which dates and other units need."""
    if (unit := unit_named(time_unit)) is None:
        cause = f"Dates and units cannot be converted to the domain's time_unit, '{time_unit}'"
        remedy = "Give plain numbers in that unit, or plan again with a time_unit such as hour or day"
        raise InputError(cause if time_unit else "The domain has no time_unit to convert to", remedy, place)
    return SECONDS_IN[unit]
