"""Each part as a small domain of its own. Parts that come out the same are one kind, and are solved once.

The level of each signal is one more variable, and an action sets it. Those actions are no choices: the solver gives
them the rates at which the level is seen to change, or for a bound lets the part take them as it likes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.compiler.dynamics import Dynamics, Kind
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.parts import sizes, strides, tabulate
from tempo.engines.approximate.signals import Signal
from tempo.engines.approximate.stores import Store
from tempo.model import expression as ex
from tempo.model.domain import Assignment, Outcome, Quantity, Transition, Variable
from tempo.model.expression import Expr

SIGNAL = "a signal"  # the family of those variables and actions; no name in a domain has a space


@dataclass(eq=False)
class PartKind:
    """A situation numbers the part's own state, and above it the levels of its signals."""

    dynamics: Dynamics  # of the first member; its reward is the private terms
    joint: Expr
    counted: Expr
    unfinished: Expr  # under `total`, while it keeps the run from ending
    limited: tuple[Expr, ...]  # what it holds under each limit
    levels: tuple[int, ...]  # how many each signal has
    plain_levels: tuple[int, ...]  # the same with a neighbour's switches off, which are the first so many
    members: list[int] = field(default_factory=list)
    ages: list[list[float]] = field(default_factory=list)  # of each member's clocks at the start

    @cached_property
    def digits(self) -> list[int]:
        """The variables of the dynamics, in the order in which they number a situation."""
        variables = self.dynamics.variables
        return sorted(range(len(variables)), key=lambda position: variables[position].family == SIGNAL)

    @cached_property
    def lengths(self) -> list[int]:
        return sizes([self.dynamics.variables[position] for position in self.digits])

    @property
    def own_states(self) -> int:
        return int(np.prod(self.lengths[: len(self.lengths) - len(self.levels)]))

    @property
    def situations(self) -> int:
        return int(np.prod(self.lengths))

    def level_of(self, slot: int) -> Ints:
        """Of one signal, in each situation."""
        return np.arange(self.situations) // (self.own_states * strides(self.levels)[slot]) % self.levels[slot]

    @cached_property
    def plain_contexts(self) -> Ints:
        """In each situation, a number for the levels of all signals that leaves out the neighbours' switches."""
        pairs = enumerate(zip(self.plain_levels, strides(self.plain_levels), strict=True))
        return sum((self.level_of(slot) % count * by for slot, (count, by) in pairs), np.zeros(self.situations, int))

    def table(self, expression: Expr) -> Floats:
        return tabulate(expression, self.digits, self.dynamics.variables)

    @cached_property
    def holds(self) -> Floats:
        """The units of each resource, in each situation."""
        held = [
            ex.total(clock.running * clock.transition.uses.count(resource) for clock in self.dynamics.clocks)
            for resource in self.dynamics.domain.resources
        ] + list(self.limited)
        return np.reshape([self.table(units) for units in held], (len(held), self.situations)).T


def find_kinds(coupling: Coupling, unfinished: Sequence[Expr]) -> list[PartKind]:
    dynamics, kinds = coupling.dynamics, dict[object, PartKind]()
    # Where no unit is free, time passes although an action is urgent. So alone, too, a part must be free to wait.
    may_wait = {move.transition.name for move in dynamics.of_kind(Kind.TAKE) if move.fits is not ex.TRUE}
    may_wait |= {
        old.name for old, new in zip(dynamics.domain.transitions, coupling.transitions, strict=True) if old is not new
    }
    for number, (part, view) in enumerate(zip(coupling.parts, coupling.views, strict=True)):
        own = [i for i in part.variables if i < len(dynamics.domain.variables)]
        variables = [dynamics.variables[i] for i in own] + [_level(coupling, number, s) for s in view.signals]
        places = {i: at + len(view.signals) * (at >= len(own)) for at, i in enumerate(part.variables)}
        rename = _renaming(coupling, number, places, len(own))
        order = {position: at for at, position in enumerate(part.transitions)}
        transitions = [
            _localized(coupling.transitions[position], lambda e: rename(coupling.pooled(e)), places, order)  # noqa: B023
            for position in part.transitions
        ]
        transitions = [replace(t, urgent=ex.FALSE) if t.name in may_wait else t for t in transitions]
        transitions = [
            t
            if coupling.doer[at] == number
            else replace(t, outcomes=tuple(replace(o, reward=ex.ZERO) for o in t.outcomes))
            for at, t in zip(part.transitions, transitions, strict=True)
        ]
        private, joint, counted = (ex.total(map(rename, terms)) for terms in (view.private, view.joint, view.counted))
        limited = tuple(rename(limit.shares.get(number, ex.ZERO)) for limit in coupling.limits)
        key = (
            *(replace(variable, index=()) for variable in variables),
            *(replace(t, index=(), initial_age=t.initial_age * t.is_action) for t in transitions),
            *(private, joint, counted, rename(unfinished[number]), limited),
            # Two pools may look alike from within, and yet have different prices or levels.
            *(
                (s in view.felt, rename(s.shares.get(number, ex.ZERO)), None if s.is_anonymous else s)
                for s in view.signals
            ),
            *(
                store.draws_of.get(at)
                for store in coupling.stores.values()
                if number in store.customers
                for at in part.transitions
            ),
        )
        if key not in kinds:
            place = dynamics.domain.objective.place
            setters = [setter for at in range(len(own), len(variables)) for setter in _setters(at, variables[at])]
            if store := coupling.stores.get(number):
                backlog = len(own) + view.signals.index(store.backlog)
                setters += _draws(store, rename, places, backlog, len(variables))
            domain = replace(
                dynamics.domain,
                variables=tuple(variables),
                transitions=(*transitions, *setters),
                rewards=(Quantity("a reward or cost", private, place),),
                measures=(),
                objective=replace(dynamics.domain.objective, until=ex.FALSE),
            )
            levels = tuple(len(signal.levels) for signal in view.signals)
            watched = (s.variables or () if s.codes is None else () for s in view.signals)
            switches = (sum(i >= len(dynamics.domain.variables) for i in each) for each in watched)
            plain = tuple(count >> bits for count, bits in zip(levels, switches, strict=True))
            kinds[key] = PartKind(Dynamics(domain), joint, counted, rename(unfinished[number]), limited, levels, plain)
        kinds[key].members.append(number)
        kinds[key].ages.append([t.initial_age for t in transitions if t.delay is not None])
    return list(kinds.values())


def _level(coupling: Coupling, part: int, signal: Signal) -> Variable:
    variables, seen = coupling.dynamics.variables, 0.0
    for other, table in signal.tables.items():
        if other != part:
            own = [variables[i] for i in coupling.parts[other].variables]
            seen += table[sum((v.initial - v.low) * by for v, by in zip(own, strides(sizes(own)), strict=True))]
    initial = int(np.abs(signal.levels - seen).argmin())
    return Variable(SIGNAL, (), (), coupling.dynamics.domain.objective.place, 0, len(signal.levels) - 1, initial)


def _renaming(coupling: Coupling, part: int, places: dict[int, int], first_level: int) -> Callable[[Expr], Expr]:
    variables = coupling.dynamics.variables
    own = {i: ex.variable(at, variables[i].boolean) for i, at in places.items()}
    seen = {}
    for at, signal in enumerate(coupling.views[part].signals, first_level):
        if signal.variables is None:
            share = ex.substitution(own)(signal.shares.get(part, ex.ZERO))
            seen[len(variables) + coupling.pools.index(signal)] = ex.table(ex.variable(at), signal.levels) + share
            continue
        lengths = sizes([variables[i] for i in signal.variables])
        codes = signal.levels if signal.codes is None else signal.codes
        for i, length, stride in zip(signal.variables, lengths, strides(lengths), strict=True):
            code = ex.table(ex.variable(at), codes // stride % length + variables[i].low)
            seen[i] = code > 0.5 if variables[i].boolean else code
    return ex.substitution(own | seen)


def _localized(
    transition: Transition, rename: Callable[[Expr], Expr], places: dict[int, int], order: dict[int, int]
) -> Transition:
    outcomes = tuple(
        Outcome(
            rename(outcome.probability),
            rename(outcome.reward),
            tuple(Assignment(places[a.variable], rename(a.value), rename(a.condition)) for a in outcome.assignments),
            tuple((order[position], rename(condition)) for position, condition in outcome.restarts),
        )
        for outcome in transition.outcomes
    )
    return replace(
        transition,
        when=rename(transition.when),
        delay=rename(transition.delay) if isinstance(transition.delay, Expr) else transition.delay,
        outcomes=outcomes,
        paused=rename(transition.paused),
        urgent=rename(transition.urgent),
        cost_rate=ex.ZERO,
    )


def _setters(position: int, variable: Variable) -> list[Transition]:
    return [
        Transition(
            *(SIGNAL, (position, level), (), variable.place, True, ~ex.variable(position).equals(level), None),
            (Outcome(ex.ONE, ex.ZERO, (Assignment(position, ex.constant(level)),), ()),),
        )
        for level in range(variable.high + 1)
    ]


def _draws(
    store: Store, rename: Callable[[Expr], Expr], places: dict[int, int], backlog: int, first: int
) -> Iterator[Transition]:
    """A store's shifts beyond those of its signals: each draw by a newcomer, and then by one from the backlog."""
    place, waiting = store.variables[min(store.part.stocks)].place, ex.variable(backlog)
    for number, draw in enumerate(store.draws):
        possible = rename(draw.is_possible(store.variables))
        own = tuple(Assignment(places[a.variable], rename(a.value), rename(a.condition)) for a in draw.assignments)
        ways = (possible, own), (possible & (waiting > 0), (*own, Assignment(backlog, waiting - 1)))
        for slot, (when, assignments) in enumerate(ways, first + 2 * number):
            yield Transition(
                SIGNAL, (slot, 0), (), place, True, when, None, (Outcome(ex.ONE, ex.ZERO, assignments, ()),)
            )
