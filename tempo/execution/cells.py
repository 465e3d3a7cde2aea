"""What the cells of today's table say: truths, values of variables and units."""

import pandas as pd

from tempo import wording
from tempo.execution.situation import TRUTHS
from tempo.model.domain import Member, Value, Variable
from tempo.tables import words
from tempo.units import unit_named

_OPPOSITES = {"up": "down", "down": "up", "open": "closed", "closed": "open"}


def truth(text: str, family: str) -> bool | None:
    """A variable named 'up' may also be 'up', 'not up' or 'down'."""
    said, name = " ".join(words(text.removesuffix(".0"))), " ".join(words(family))
    own = {name: True, f"not {name}": False, _OPPOSITES.get(name, f"not {name}"): False} if name else {}
    return (own | TRUTHS).get(said) if not text.startswith("-") else None


def value_of(variable: Variable, text: str) -> Value | None:
    if variable.boolean:
        return truth(text, variable.family)
    if variable.labels and isinstance(variable.labels[0], str):
        alike = [label for label in variable.labels if "".join(words(str(label))) == "".join(words(text))]
        return text if text in variable.labels else alike[0] if len(alike) == 1 else None
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    is_allowed = number.is_integer() and variable.low <= number <= variable.high
    return number if (number in variable.labels if variable.labels else is_allowed) else None


def choices_for(member: Member) -> str:
    if not isinstance(member, Variable) or member.boolean:
        return "Write true or false"
    if member.labels:
        return f"Write one of {wording.listing(list(map(str, member.labels)), 12)}"
    return f"Give a whole number from {member.low} to {member.high}"


def time_units(texts: pd.Series) -> set[str | None]:
    """Of time, if the column holds nothing else. A lone y or s is more likely a mark than a unit."""
    units = {unit_named(text) for text in texts if len(text) > 1 or text in ("h", "d")}
    return set() if None in units else units
