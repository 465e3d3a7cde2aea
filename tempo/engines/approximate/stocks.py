"""Stocks, such as of spares: variables that many members change, and that would tie them all into one part.

A stock is put in a part of its own, its store, with whatever orders and delivers it. What a member does to it is a
draw, even if it puts something back. The members' models leave the draws out, and the store's has them come at random.
A gate, such as a vessel on hire, is a store too. Members wait for it, but their draws take nothing.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from tempo import operators as ops
from tempo.compiler.dynamics import Dynamics
from tempo.engines.approximate.limits import conjuncts
from tempo.model import expression as ex
from tempo.model.domain import Assignment, Outcome, Transition, Variable
from tempo.model.expression import Expr

_LEAST_CUSTOMERS = 4
_MOST_GATES = 2  # work that waits for more parts than this, as for `all` members, waits for a sum


@dataclass(frozen=True)
class Draw:
    """Both the `guard` that a member waits for and the assignments read the store alone."""

    guard: Expr
    assignments: tuple[Assignment, ...]

    @property
    def is_guarded(self) -> bool:
        return self.guard is not ex.TRUE

    @property
    def is_real(self) -> bool:
        return bool(self.assignments) or self.is_guarded

    def taken(self, variables: Sequence[Variable], position: int) -> Expr:
        """By how much it lowers a variable."""
        old = ex.variable(position, variables[position].boolean)
        return ex.total(ex.select(a.condition, old - a.value, 0) for a in self.assignments if a.variable == position)

    def is_possible(self, variables: Sequence[Variable]) -> Expr:
        inside = (~a.condition | _clipped(a, variables).value.equals(a.value) for a in self.assignments)
        return ex.all_of([self.guard, *inside])


def written(transition: Transition) -> set[int]:
    return {assignment.variable for outcome in transition.outcomes for assignment in outcome.assignments}


def find_stocks(dynamics: Dynamics, among: Container[int]) -> tuple[set[int], set[int]]:
    """Those of these variables that are stocks, and the transitions that draw on them."""
    transitions, writers = dynamics.domain.transitions, defaultdict[tuple[int, str], list[int]](list)
    for position, transition in enumerate(transitions):
        for variable in written(transition):
            writers[variable, transition.family].append(position)
    common = {
        variable for (variable, _), each in writers.items() if variable in among and len(each) >= _LEAST_CUSTOMERS
    }
    # Orders of several sizes are no customers, nor are the ways in which one member can fail: they have no own state.
    drawing = {
        at
        for (variable, _), each in writers.items()
        if variable in common and len(each) >= _LEAST_CUSTOMERS
        for at in each
        if written(transitions[at]) - common
        or (transitions[at].delay is not None and not dynamics.variables[variable].index)
    }
    stocks = common.intersection(variable for at in drawing for variable in written(transitions[at]))
    effects = [a for at in drawing for draw in draws_of(transitions[at], stocks, stocks) for a in draw.assignments]
    is_apart = ex.reads(*(each for a in effects for each in (a.value, a.condition))) <= stocks
    return (stocks, drawing) if is_apart else (set(), set())


def find_gates(dynamics: Dynamics, owner: Mapping[int, int], doer: Mapping[int, int]) -> set[int]:
    """The variables by which the actions of one part let many others work, as when a vessel is called out."""
    transitions, waiting, read = dynamics.domain.transitions, defaultdict(set), defaultdict[int, set[int]](set)
    for position, transition in enumerate(transitions):
        awaited = defaultdict[int, set[int]](set)
        for variables in map(ex.reads, conjuncts(transition.when) if is_work(transition) else ()):
            if len(parts := {owner[variable] for variable in variables}) == 1 and doer[position] not in parts:
                awaited[parts.pop()] |= variables
        for part, variables in awaited.items() if len(awaited) <= _MOST_GATES else ():
            waiting[part].add(doer[position])
            read[part] |= variables
    acting = {doer[position] for position, transition in enumerate(transitions) if transition.is_action}
    return set().union(*(read[part] for part in acting if len(waiting[part]) >= _LEAST_CUSTOMERS))


def is_work(transition: Transition) -> bool:
    """Unlike wear, work that must wait is made up for as soon as it can be."""
    return transition.is_action or transition.delay is None


def draws_of(transition: Transition, stocks: Set[int], store: Set[int]) -> Iterator[Draw]:
    """For each outcome. `store` has all the variables that a guard may read."""
    guard = ex.all_of(each for each in conjuncts(transition.when) if ex.reads(each) <= store)
    known = ex.substitution({i: value for i, value in ex.facts(transition.when).items() if i not in store})
    for outcome in transition.outcomes:
        own = (a for a in outcome.assignments if a.variable in stocks)
        yield Draw(guard, tuple(Assignment(a.variable, known(a.value), known(a.condition)) for a in own))


def without_draws(transition: Transition, stocks: Set[int]) -> Transition:
    def kept(outcome: Outcome) -> Outcome:
        return replace(outcome, assignments=tuple(a for a in outcome.assignments if a.variable not in stocks))

    return replace(transition, outcomes=tuple(map(kept, transition.outcomes)))


def within_range(transition: Transition, variables: Sequence[Variable]) -> Transition:
    """For a store's own transitions. Random draws break such invariants as that of a fixed number of spares in all."""

    def kept(outcome: Outcome) -> Outcome:
        return replace(outcome, assignments=tuple(_clipped(a, variables) for a in outcome.assignments))

    return replace(transition, outcomes=tuple(map(kept, transition.outcomes)))


def _clipped(assignment: Assignment, variables: Sequence[Variable]) -> Assignment:
    variable, value = variables[assignment.variable], assignment.value
    clipped = ex.combine(ops.MIN, [ex.combine(ops.MAX, [value, variable.low]), variable.high])
    return assignment if value.boolean else replace(assignment, value=clipped)
