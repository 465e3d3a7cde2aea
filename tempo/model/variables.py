"""State variables: their declarations, and how what they hold stands for a value."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tempo.model import expression as ex
from tempo.model.document import Node
from tempo.model.domain import Index, Variable
from tempo.model.expression import Expr
from tempo.model.grounding import Scope
from tempo.model.keys import Key
from tempo.model.lists import checked, entries_of, number_in
from tempo.model.terms import Symbol, Term

MOST_RANGE = 2**31
_FORMS = "Write true or false, {values: [a, b], initial: a} or {range: [low, high], initial: 0}"


def declare(key: Key, index: Index, node: Node, scope: Scope) -> Variable:
    labels: tuple[Any, ...] | None = (False, True)
    low, high, initial = 0, 1, node
    if isinstance(node.value, dict):
        fields = node.mapping(f"the state variable {key.name}", ("values", "range", "initial"))
        if ("values" in fields) == ("range" in fields) or "initial" not in fields:
            raise node.error(f"{key.name} needs 'initial', and one of 'values' and 'range'", _FORMS)
        initial, listing = fields["initial"], fields.get("values") or fields["range"]
        here = scope.at(listing.place)
        labels = _labels(listing, here) if "values" in fields else None
        low, high = _ends(listing, here) if labels is None else (0, len(labels) - 1)
        if not 0 <= high - low < MOST_RANGE:
            raise here.error(f"{key.name} must have between 1 and {MOST_RANGE:,} values", "Check its range or list")
    elif isinstance(node.value, list) or number_in(node) is not None:
        raise node.error(f"The state variable {key.name} does not say which values it can take", _FORMS)
    variable = Variable(key.name, index, key.axes, node.place, low, high, low, labels)
    here = scope.at(initial.place)
    code = held_for(variable, here.term(here.parse(initial.text("The initial value"))), here)
    if not (code.is_constant and low <= code.value <= high and code.value.is_integer()):
        cause = f"The initial value of {variable.name} is not one of its values"
        raise here.error(cause, _FORMS if variable.boolean else "Give a constant that is in its range or list")
    return replace(variable, initial=int(code.value))


def _labels(node: Node, scope: Scope) -> tuple[Any, ...]:
    is_list = isinstance(node.value, list)
    return checked(entries_of(node) if is_list else scope.elements(scope.parse(node.text("'values'"))), node.error)


def _ends(node: Node, scope: Scope) -> list[int]:
    if len(node.items()) != 2:
        raise node.error("A range has two ends", _FORMS)
    return [scope.whole(scope.parse(end.text("An end")), "An end of a range") for end in node.items()]


def value_of(variable: Variable, position: int, symbols: Mapping[str, int]) -> Term:
    held = ex.variable(position, variable.boolean)
    if variable.labels is None or variable.boolean:
        return held
    if isinstance(variable.labels[0], str):
        names = [str(label) for label in variable.labels]
        return Symbol(ex.table(held, (symbols[name] for name in names)), frozenset(names))
    return ex.table(held, map(float, variable.labels))


def held_for(variable: Variable, term: Term, scope: Scope) -> Expr:
    """What a variable holds when it has this value. A value that is not in its list becomes -1."""
    labels = variable.labels or ()
    if isinstance(term, Symbol) != (bool(labels) and isinstance(labels[0], str)):
        choices = f"one of {', '.join(map(variable.show, range(len(labels))))}" if labels else "a number"
        raise scope.error(f"{variable.name} is given a value of the wrong kind", f"Give it {choices}")
    if isinstance(term, Symbol):
        if term.name in labels:
            return ex.constant(labels.index(term.name))
        positions = {label: position for position, label in enumerate(labels)}
        return ex.table(term.code, (positions.get(name, -1) for name in scope.names.symbols))
    if not labels or variable.boolean:
        return term
    if term.is_constant and term.value in labels:
        return ex.constant(labels.index(term.value))
    scope.names.spend(len(labels), scope)
    return ex.total(term.equals(float(label)) * (i + 1) for i, label in enumerate(labels)) - 1
