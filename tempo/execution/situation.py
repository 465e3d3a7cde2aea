"""A situation that a user describes, checked against the domain."""

import math
from collections.abc import Iterable, Mapping

from tempo.compiler.dynamics import Dynamics, evaluator
from tempo.errors import InputError, Place, suggest
from tempo.model.domain import Value, Variable

TRUTHS = dict.fromkeys(["true", "yes", "y", "on", "1"], True) | dict.fromkeys(["false", "no", "n", "off", "0"], False)


def _find(name: str, positions: Mapping[str, int], what: str, flag: str) -> int:
    plain = name.replace(" ", "")
    if plain not in positions:
        raise InputError(f"'{name}' is not {what}", suggest(plain, positions), Place(flag))
    return positions[plain]


def _code(variable: Variable, value: Value) -> int:
    text = str(value).strip()
    if variable.boolean and text.lower() in TRUTHS:
        return int(TRUTHS[text.lower()])
    labels = [variable.show(code) for code in range(len(variable.labels or ()))]
    for spelling in (text, text.lower()):
        if spelling in labels:
            return labels.index(spelling)
    number = _number(value)
    if variable.labels is None and number.is_integer() and variable.low <= number <= variable.high:
        return int(number)
    if number in (variable.labels or ()):
        return (variable.labels or ()).index(number)
    remedy = suggest(text, labels) if labels else f"Give a whole number from {variable.low} to {variable.high}"
    raise InputError(f"{variable.name} cannot be {text}", remedy, Place("--state"))


def _number(value: Value) -> float:
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        return math.nan


def situation(
    dynamics: Dynamics,
    state: Mapping[str, Value],
    ages: Mapping[str, float],
    on: Iterable[str],
    known: list[int] | None = None,
    known_ages: list[float] | None = None,
) -> tuple[list[int], list[float]]:
    """The codes of the variables and the ages of the clocks, checked against each other.

    What is left out is as `known`, or else as at the start.
    """
    codes, clocks = list(known or dynamics.initial), dynamics.clocks
    variables = {variable.name: i for i, variable in enumerate(dynamics.domain.variables)}
    for name, value in state.items():
        position = _find(name, variables, "a state variable", "--state")
        codes[position] = _code(dynamics.variables[position], value)
    switches = {clock.transition.name: clock.switch for clock in clocks if clock.switch is not None}
    named, value_of = {_find(name, switches, "a timed action", "--on") for name in on}, evaluator(codes)
    for clock in clocks:
        if clock.switch is not None:
            is_possible = value_of(clock.transition.when) == 1
            if clock.switch in named and not is_possible:
                cause = f"{clock.transition.name} cannot be on, since its condition is false"
                raise InputError(cause, "Give the --state in which it runs", Place("--on"))
            codes[clock.switch] = int(is_possible and (clock.switch in named or codes[clock.switch] == 1))
    if overdrawn := dynamics.overdrawn(codes):
        raise InputError(f"More of {overdrawn[0]} is in use than there is", "Check --state and --on")

    given, value_of = list(known_ages or (clock.transition.initial_age for clock in clocks)), evaluator(codes)
    numbers = {clock.transition.name: i for i, clock in enumerate(clocks)}
    for name, value in ages.items():
        number = _find(name, numbers, "a clock", "--age")
        given[number] = _number(value)
        if not 0 <= given[number] < math.inf:
            raise InputError(f"The age of {name} cannot be {value}", "Give a number, 0 or more", Place("--age"))
        if given[number] and value_of(clocks[number].alive) != 1:
            remedy = f"Add --on {name}" if clocks[number].switch is not None else "Give the --state in which it runs"
            raise InputError(f"{name} has no age, since its clock is not running", remedy, Place("--age"))
    return codes, given
