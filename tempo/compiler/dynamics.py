"""What a domain means, as guarded moves over its variables and the switches of its timed actions.

The planner adds phases to these moves and the simulator adds true clocks, so both share one meaning.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, lru_cache
from itertools import combinations

from tempo import operators as ops
from tempo.delays.laws import Law
from tempo.errors import InputError, Place
from tempo.model import expression as ex
from tempo.model.domain import Assignment, Domain, Outcome, Transition, Variable
from tempo.model.expression import Expr

_PROBABILITY_SLACK = 1e-9
_FEW_VALUES = 32
_UNDEFINED = "Look for a division by zero, a log or sqrt out of its domain, or a subscript outside its set"


class Kind(IntEnum):
    FIRE = 0  # a clock runs out
    FORCED = 1  # an event without a delay
    TAKE = 2  # an action without a delay
    ON = 3
    OFF = 4


@dataclass(frozen=True)
class Fault:
    """An error in the domain, if a state in which the condition holds can be reached."""

    condition: Expr
    cause: str
    remedy: str
    place: Place


@dataclass(frozen=True)
class Clock:
    transition: Transition
    switch: int | None  # the variable that says whether a timed action is on
    alive: Expr
    running: Expr
    rate: Expr  # of an exponential; 1 for any other delay

    @property
    def law(self) -> Law | None:
        return self.transition.delay if isinstance(self.transition.delay, Law) else None


@dataclass(frozen=True)
class Branch:
    """All expressions read the old state."""

    probability: Expr
    reward: Expr
    updates: Mapping[int, Expr]
    renewals: Mapping[int, Expr]  # for each clock, when its age goes back to zero
    touched: tuple[int, ...]  # the clocks that may start, stop or change speed
    outcome: int = 0  # its position among the outcomes as written


@dataclass(frozen=True)
class Move:
    kind: Kind
    transition: Transition
    clock: int | None
    enabled: Expr
    fits: Expr  # no resource is overdrawn afterwards
    branches: tuple[Branch, ...]
    faults: tuple[Fault, ...]  # these count only where the move can happen

    @property
    def available(self) -> Expr:
        return self.enabled & self.fits

    @property
    def name(self) -> str:
        return self.transition.name + {Kind.ON: " on", Kind.OFF: " off"}.get(self.kind, "")


class Dynamics:
    """The moves come in the order of their kinds, and each kind as declared. So move i fires clock i."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.variables = list(domain.variables)
        self.clocks = [self._clock(transition) for transition in domain.clocks]
        timed = (position for position, transition in enumerate(domain.transitions) if transition.delay is not None)
        self.clock_of = {position: clock for clock, position in enumerate(timed)}
        # For each variable, the clocks that read it, by the one value of it that they need, or None.
        self._readers: dict[int, dict[Expr | None, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, clock in enumerate(self.clocks):
            needs = ex.facts(clock.transition.when)
            for variable in ex.reads(clock.running, clock.rate, clock.transition.when, clock.transition.paused):
                self._readers[variable][needs.get(variable)].add(number)
        self._usage = {
            resource: ex.total(c.running * c.transition.uses.count(resource) for c in self.clocks if c.transition.uses)
            for resource in domain.resources
        }
        self._reads = cache(ex.reads)
        self.moves = sorted(self._moves(), key=lambda move: move.kind)

        self.ended = domain.objective.until
        self.turns: list[Expr] = []  # for each event without a delay, when it is the one to fire
        none_before = ~self.ended
        for move in self.of_kind(Kind.FORCED):
            self.turns.append(none_before & move.enabled)
            none_before &= ~move.enabled
        self.deciding = ~self.ended & ~ex.any_of(move.enabled for move in self.of_kind(Kind.FORCED))
        urgent = ex.any_of(move.transition.urgent & move.available for move in self.of_kind(Kind.TAKE))
        self.waits = self.deciding & ~urgent
        self.reward_rate = ex.total(reward.value for reward in domain.rewards) - ex.total(
            ex.select(clock.running, clock.transition.cost_rate, 0) for clock in self.clocks
        )
        self.state_faults = [fault for fault in self._state_faults() if fault.condition is not ex.FALSE]
        self._check_start()

    def of_kind(self, *kinds: Kind) -> list[Move]:
        return [move for move in self.moves if move.kind in kinds]

    @property
    def initial(self) -> list[int]:
        return [variable.initial for variable in self.variables]

    def happens(self) -> Iterator[tuple[Move, Expr]]:
        """Each move, and the condition under which it can be the next thing to happen."""
        turns = iter(self.turns)
        for move in self.moves:
            if move.kind == Kind.FIRE:
                yield move, self.waits & move.enabled
            else:
                yield move, next(turns) if move.kind == Kind.FORCED else self.deciding & move.available

    def faults(self) -> list[Fault]:
        of_moves = (replace(f, condition=when & f.condition) for move, when in self.happens() for f in move.faults)
        return [*self.state_faults, *of_moves]

    def describe(self, state: Sequence[int]) -> str:
        """A state in the user's words. A long one lists only what differs from the start."""
        shown = list(zip(self.domain.variables, state, strict=False))
        is_long = len(shown) > 12
        parts = [f"{v.name}={v.show(code)}" for v, code in shown if not is_long or code != v.initial]
        parts += [f"{c.transition.name} on" for c in self.clocks if c.switch is not None and state[c.switch]]
        if not parts:
            return "the initial state"
        return f"the state {', '.join(parts)}{' (all else as at the start)' if is_long else ''}"

    def explain(self, state: Sequence[int], faults: Iterable[Fault] | None = None) -> InputError:
        """The error for a state that shows a fault."""
        value = evaluator(state)
        fault = next(f for f in (self.faults() if faults is None else faults) if value(f.condition) == 1)
        return InputError(f"{fault.cause} in {self.describe(state)}", fault.remedy, fault.place)

    def _clock(self, transition: Transition) -> Clock:
        switch, alive = None, transition.when
        if transition.is_action:
            switch, alive = len(self.variables), ex.variable(len(self.variables), boolean=True)
            starts_on = transition.initial_age > 0 and evaluator(self.initial)(transition.when) == 1
            identity = transition.family, transition.index, transition.axes, transition.place
            self.variables.append(Variable(*identity, 0, 1, int(starts_on), (False, True)))
        rate = transition.delay if isinstance(transition.delay, Expr) else ex.ONE
        return Clock(transition, switch, alive, alive & ~transition.paused, rate)

    def _moves(self) -> Iterator[Move]:
        for position, transition in enumerate(self.domain.transitions):
            if transition.delay is None:
                kind = Kind.TAKE if transition.is_action else Kind.FORCED
                yield self._move(kind, transition, None, transition.when, transition.outcomes)
                continue
            number = self.clock_of[position]
            clock = self.clocks[number]
            yield self._move(Kind.FIRE, transition, number, clock.running & (clock.rate > 0), transition.outcomes)
            if transition.is_action:
                nothing = (Outcome(ex.ONE, ex.ZERO, (), ()),)
                yield self._move(Kind.ON, transition, number, transition.when & ~clock.alive, nothing)
                yield self._move(Kind.OFF, transition, number, clock.alive, nothing)

    def _move(
        self, kind: Kind, transition: Transition, clock: int | None, enabled: Expr, outcomes: Sequence[Outcome]
    ) -> Move:
        known = ex.facts(enabled & transition.when)
        simplify = ex.substitution(known)
        branches, fits = [], []
        faults = list(_probability_faults(transition, [simplify(outcome.probability) for outcome in outcomes]))
        for position, outcome in enumerate(outcomes):
            assignments = [
                Assignment(a.variable, simplify(a.value), simplify(a.condition)) for a in outcome.assignments
            ]
            branch, demand = self._branch(kind, clock, outcome, assignments, known, simplify)
            possible = branch.probability > 0
            own = list(self._effect_faults(transition, branch, assignments))
            for resource, more in demand.items():
                more = self._given(more, enabled)
                if more.is_constant and more.value <= 0:
                    continue
                overdrawn = self._usage[resource] + more > self.domain.resources[resource]
                if kind in (Kind.TAKE, Kind.ON):
                    fits.append(~(possible & overdrawn))
                else:
                    remedy = "An event cannot wait for a resource: let an action start the work, or add units"
                    own.append(Fault(overdrawn, f"{transition.name} overdraws {resource}", remedy, transition.place))
            faults += [replace(fault, condition=possible & fault.condition) for fault in own]
            if possible is not ex.FALSE:
                branches.append(replace(branch, outcome=position))
        real = tuple(fault for fault in faults if fault.condition is not ex.FALSE)
        return Move(kind, transition, clock, enabled, ex.all_of(fits), tuple(branches), real)

    def _given(self, amount: Expr, condition: Expr) -> Expr:
        """The amount as a constant, if it reads one variable and is the same for each value that the condition allows.

        Then all members share one test for a free unit, and a change in its use costs the same in any fleet.
        """
        if len(read := ex.reads(amount)) != 1:
            return amount
        variable = self.variables[index := min(read)]
        if variable.high - variable.low >= _FEW_VALUES:
            return amount
        tests = [
            test for test in (condition.args if condition.op == ops.ALL else [condition]) if self._reads(test) == read
        ]
        states = (ex.substitution({index: ex.constant(code)}) for code in range(variable.low, variable.high + 1))
        found = {value(amount) for value in states if all(value(test) is not ex.FALSE for test in tests)}
        return found.pop() if len(found) == 1 else amount

    def _branch(
        self,
        kind: Kind,
        own: int | None,
        outcome: Outcome,
        assignments: list[Assignment],
        known: dict[int, Expr],
        before: Callable[[Expr], Expr],
    ) -> tuple[Branch, dict[str, Expr]]:
        """The branch for one outcome, and how many more units of each resource are held after it."""
        updates: dict[int, Expr] = {}
        for a in assignments:
            unchanged = updates.get(a.variable, before(ex.variable(a.variable, self.variables[a.variable].boolean)))
            updates[a.variable] = ex.select(a.condition, a.value, unchanged)
        renewals: dict[int, Expr] = defaultdict(lambda: ex.FALSE)
        for position, condition in outcome.restarts:
            renewals[self.clock_of[position]] |= before(condition)
        if own is not None:
            if (switch := self.clocks[own].switch) is not None:
                updates[switch] = ex.constant(kind == Kind.ON)
            if kind != Kind.ON and not self.clocks[own].transition.keeps_age:
                renewals[own] = ex.TRUE

        readers = sorted({n for v, new in updates.items() for n in self._affected(v, known.get(v), new)})
        after = ex.substitution(known | updates)
        for clock in (self.clocks[number] for number in readers):
            if clock.switch is not None and clock.switch not in updates:
                stays_on = after(clock.alive & clock.transition.when)
                if stays_on is not before(clock.alive):
                    updates[clock.switch] = stays_on

        after = ex.substitution(known | updates)
        touched = {*renewals} if own is None else {*renewals, own}
        demand: dict[str, Expr] = defaultdict(lambda: ex.ZERO)
        for number in readers:
            clock = self.clocks[number]
            if before(clock.alive) not in (ex.FALSE, after(clock.alive)):
                renewals[number] |= ~after(clock.alive)
            if any(before(part) is not after(part) for part in (clock.alive, clock.running, clock.rate)):
                touched.add(number)
                for resource in clock.transition.uses:
                    demand[resource] += after(clock.running) - before(clock.running)
        renewed = {number: condition for number, condition in renewals.items() if condition is not ex.FALSE}
        branch = Branch(before(outcome.probability), before(outcome.reward), updates, renewed, tuple(sorted(touched)))
        return branch, demand

    def _affected(self, variable: int, old: Expr | None, new: Expr) -> set[int]:
        """The clocks that a change may matter to. One that needs a third value stays disabled."""
        readers = self._readers[variable]
        values = (None, old, new) if old is not None and new.is_constant else list(readers)
        return set().union(*(readers[value] for value in values))

    def _effect_faults(self, transition: Transition, branch: Branch, assignments: list[Assignment]) -> Iterator[Fault]:
        name, place = transition.name, transition.place
        parts = [branch.reward, *(ex.select(a.condition, a.value, 0) for a in assignments)]
        yield Fault(ex.any_of(map(ex.undefined, parts)), f"An effect or cost of {name} is undefined", _UNDEFINED, place)
        by_variable = defaultdict(list)
        for a in assignments:
            by_variable[a.variable].append(a.condition)
            variable = self.variables[a.variable]
            if a.value.boolean and variable.low <= 0 and variable.high >= 1:
                continue
            inside = (
                (a.value >= variable.low) & (a.value <= variable.high) & ex.apply(ops.FLOOR, a.value).equals(a.value)
            )
            values = "its values" if variable.labels else f"the whole numbers {variable.low} to {variable.high}"
            remedy = "Rule that out in its condition, or allow the value"
            yield Fault(a.condition & ~inside, f"{name} takes {variable.name} out of range ({values})", remedy, place)
        for index, conditions in by_variable.items():
            twice = ex.any_of(first & second for first, second in combinations(conditions, 2))
            remedy = "Assignments all read the old state, so join them into one"
            yield Fault(twice, f"{name} assigns to {self.variables[index].name} twice", remedy, place)

    def _state_faults(self) -> Iterator[Fault]:
        def undefined(where: Expr, value: Expr, what: str, place: Place) -> Fault:
            return Fault(where & ex.undefined(value), f"{what} is undefined", _UNDEFINED, place)

        yield undefined(ex.TRUE, self.ended, "The condition that ends the run", self.domain.objective.place)
        for move, turn in zip(self.of_kind(Kind.FORCED), self.turns, strict=True):
            yield undefined(ex.TRUE, turn, f"The condition of {move.name}", move.transition.place)
        for move in self.of_kind(Kind.TAKE, Kind.ON):
            conditions = move.enabled + (move.enabled & move.transition.urgent)
            yield undefined(self.deciding, conditions, f"A condition of {move.transition.name}", move.transition.place)
        for clock in self.clocks:
            name, place, runs = clock.transition.name, clock.transition.place, self.waits & clock.running
            yield undefined(~self.ended, clock.alive + clock.running, f"A condition of {name}", place)
            yield undefined(runs, clock.rate, f"The rate of {name}", place)
            yield Fault(runs & (clock.rate < 0), f"The rate of {name} is negative", "Keep it at 0 or above", place)
            yield undefined(runs, clock.transition.cost_rate, f"The cost_rate of {name}", place)
        for quantity in (*self.domain.rewards, *self.domain.measures):
            yield undefined(self.waits, quantity.value, f"'{quantity.name}'", quantity.place)

    def overdrawn(self, state: Sequence[int]) -> tuple[str, Clock] | None:
        """A resource of which the state holds too much, and a clock that holds it."""
        value = evaluator(state)
        for resource, usage in self._usage.items():
            if value(usage) > self.domain.resources[resource]:
                return resource, next(c for c in self.clocks if resource in c.transition.uses and value(c.running))
        return None

    def _check_start(self) -> None:
        if found := self.overdrawn(self.initial):
            resource, clock = found
            cause = f"{clock.transition.name} overdraws {resource} in the initial state"
            raise InputError(cause, "Add units, or start fewer clocks", clock.transition.place)


def _probability_faults(transition: Transition, probabilities: list[Expr]) -> Iterator[Fault]:
    name, place, whole = transition.name, transition.place, ex.total(probabilities)
    yield Fault(ex.undefined(whole), f"A probability of {name} is undefined", _UNDEFINED, place)
    negative = ex.any_of(probability < -_PROBABILITY_SLACK for probability in probabilities)
    yield Fault(negative, f"A probability of {name} is negative", "Keep each between 0 and 1", place)
    off = ex.apply(ops.ABS, whole - 1) > _PROBABILITY_SLACK
    remedy = "Add an outcome for the rest, or write exact fractions such as 1 / 3"
    yield Fault(off, f"The probabilities of {name} do not sum to 1", remedy, place)


def evaluator(state: Sequence[int] | Mapping[int, int]) -> Callable[[Expr], float]:
    """The values of expressions in one state. This is for messages; hot loops run bytecode."""
    codes = state.items() if isinstance(state, Mapping) else enumerate(state)
    substitute = ex.substitution({index: ex.constant(code) for index, code in codes})
    return lambda expression: float(substitute(expression).value)


@lru_cache(maxsize=4)
def dynamics_of(domain: Domain) -> Dynamics:
    return Dynamics(domain)
