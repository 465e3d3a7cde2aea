"""Split a domain into parts, by what each event and action writes and reads."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from tempo import operators as ops
from tempo import wording
from tempo.arrays import Floats
from tempo.compiler.dynamics import Dynamics, evaluator
from tempo.engines.approximate.stocks import find_gates, find_stocks, written
from tempo.errors import LimitError
from tempo.model import expression as ex
from tempo.model.domain import Member, Transition, Variable
from tempo.model.expression import Expr

MOST_OWN_STATES = 20_000
_MOST_OF_SURROUNDINGS = 14
_MOST_OF_A_MEMBER, _MOST_OF_A_CLUSTER = 256, 64  # states of what is joined only because it is read together


class Unsplittable(LimitError):
    """The approximate engine cannot help with this domain."""

    def __init__(self, reason: str, remedy: str = "Use an exact engine, with fewer members (--set) or phases") -> None:
        super().__init__(f"The approximate engine cannot plan this domain, since {reason}", remedy)
        self.reason = reason


@dataclass(frozen=True)
class Part:
    """Only its own transitions write its variables. These are the domain's, and then its switches.

    It may also hold a copy of the surroundings, whose variables and events belong to a part of their own.
    The exception is a store, whose `stocks` other parts draw on.
    """

    name: str
    variables: tuple[int, ...]
    transitions: tuple[int, ...]
    stocks: frozenset[int] = frozenset()


def sizes(variables: Sequence[Variable]) -> list[int]:
    return [variable.high - variable.low + 1 for variable in variables]


def strides(lengths: Sequence[int]) -> list[int]:
    """States are numbered with the first variable changing fastest."""
    return [math.prod(lengths[:position]) for position in range(len(lengths))]


def state_number(positions: Sequence[int], variables: Sequence[Variable]) -> Expr:
    """Of the variables at these positions."""
    digits = (ex.variable(i, variables[i].boolean) - variables[i].low for i in positions)
    steps = strides(sizes([variables[i] for i in positions]))
    return ex.total(digit * stride for digit, stride in zip(digits, steps, strict=True))


def tabulate(expression: Expr, positions: Sequence[int], variables: Sequence[Variable]) -> Floats:
    """Its value in each state of the variables at these positions, which are all that it reads."""
    read = ex.reads(expression)
    ranges = [range(variables[i].low, variables[i].high + 1) for i in positions]
    varied = [codes if i in read else codes[:1] for i, codes in zip(positions, ranges, strict=True)]
    values = [evaluator(dict(zip(positions, codes, strict=True)))(expression) for codes in product(*varied)]
    table = np.reshape(values, [len(codes) for codes in varied])
    return np.nan_to_num(np.broadcast_to(table, [len(codes) for codes in ranges]).ravel(order="F"))


def expressions(transition: Transition) -> list[Expr]:
    """All that a transition reads, apart from its cost rate, which is a term of the reward."""
    found = [transition.when, transition.paused, transition.urgent]
    found += [transition.delay] if isinstance(transition.delay, Expr) else []
    for outcome in transition.outcomes:
        found += [outcome.probability, outcome.reward, *(condition for _, condition in outcome.restarts)]
        found += [each for assignment in outcome.assignments for each in (assignment.value, assignment.condition)]
    return found


def terms(reward: Expr) -> Iterator[Expr]:
    """The summands of an expression. A product is multiplied out if just one of its factors is a long sum."""
    stack = [(reward, ex.ONE)]
    while stack:
        node, factor = stack.pop()
        if node.op == ops.ADD:
            stack += [(arg, factor) for arg in node.args]
        elif node.op == ops.DIVIDE and node.args[1].is_constant:
            stack.append((node.args[0], factor * ex.apply(ops.DIVIDE, 1, node.args[1])))
        elif node.op == ops.MULTIPLY and len(wide := _wide_factors(node)) == 1:
            stack.append((wide[0], ex.combine(ops.MULTIPLY, [factor, *(a for a in node.args if a is not wide[0])])))
        elif node.op == ops.SELECT and node.args[2] is ex.ZERO and not node.partial and len(ex.reads(node.args[0])) < 2:
            stack.append((node.args[1], factor * node.args[0]))
        else:
            yield node * factor


def _wide_factors(node: Expr) -> list[Expr]:
    varying = [arg for arg in node.args if not arg.is_constant]
    if len(varying) == 1:
        return varying
    return [] if node.partial else [arg for arg in varying if len(ex.reads(arg)) > 1]


class _Groups:
    """Disjoint sets of variables and transitions. A transition is numbered after the variables."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.members: list[Member] = [*dynamics.variables, *dynamics.domain.transitions]
        self.leaders = list(range(len(self.members)))
        self.states = sizes(dynamics.variables) + [1] * len(dynamics.domain.transitions)

    def find(self, item: int) -> int:
        while self.leaders[item] != item:
            self.leaders[item] = self.leaders[self.leaders[item]]
            item = self.leaders[item]
        return item

    def join(self, first: int, second: int, most: float = math.inf) -> None:
        first, second = sorted([self.find(first), self.find(second)])
        if first != second and self.states[first] * self.states[second] <= most:
            self.leaders[second] = first
            self.states[first] *= self.states[second]

    def join_linked(self, links: Sequence[tuple[int, int]]) -> None:
        """What carries the same index describes one member, and is best solved whole. So is a small cluster."""
        clusters = copy(self)
        clusters.leaders, clusters.states = list(self.leaders), list(self.states)
        for link in links:
            clusters.join(*link)
        for first, second in links:
            short, long = sorted([self.members[first].index, self.members[second].index], key=len)
            is_kin = short == long or (short and short == long[: len(short)])
            if is_kin or clusters.states[clusters.find(first)] <= _MOST_OF_A_CLUSTER:
                self.join(first, second, _MOST_OF_A_MEMBER)


def _by_writing(dynamics: Dynamics, stocks: set[int], drawing: set[int]) -> _Groups:
    groups, offset = _Groups(dynamics), len(dynamics.variables)
    for position, transition in enumerate(dynamics.domain.transitions):
        drawn = written(transition) & stocks if position in drawing else set()
        restarted = (offset + at for outcome in transition.outcomes for at, _ in outcome.restarts)
        for item in [*(written(transition) - drawn), *restarted]:
            groups.join(offset + position, item)
        effects = [a for outcome in transition.outcomes for a in outcome.assignments if a.variable in drawn]
        read = ex.reads(*(each for effect in effects for each in (effect.value, effect.condition)))
        for pair in pairwise(drawn | (read & stocks)):
            groups.join(*pair)
    for position, clock in dynamics.clock_of.items():
        if (switch := dynamics.clocks[clock].switch) is not None:
            groups.join(offset + position, switch)
    return groups


def find_parts(dynamics: Dynamics) -> list[Part]:
    offset, transitions = len(dynamics.variables), dynamics.domain.transitions
    groups = _by_writing(dynamics, set(), set())
    crowded = {i for i in range(offset) if groups.states[groups.find(i)] > _MOST_OF_A_MEMBER}
    has_stores = dynamics.domain.objective.kind != "total"
    stocks, drawing = find_stocks(dynamics, crowded if has_stores else ())
    groups = _by_writing(dynamics, stocks, drawing) if stocks else groups
    links = []
    for position, transition in enumerate(transitions):
        links += [(offset + position, i) for i in sorted(ex.reads(transition.cost_rate, *expressions(transition)))]
    for term in terms(dynamics.reward_rate):
        read, first_of = sorted(ex.reads(term)), dict[object, int]()
        links += [(first_of.setdefault(dynamics.variables[i].index, i), i) for i in read] + list(pairwise(read))
    stores, customers = ({groups.find(item) for item in items} for items in (stocks, (offset + at for at in drawing)))
    groups.join_linked(
        [link for link in links if not all(side & set(map(groups.find, link)) for side in (stores, customers))]
    )

    stocks &= {i for at in drawing for i in written(transitions[at]) if groups.find(i) != groups.find(offset + at)}
    found = defaultdict(list)
    for item in range(len(groups.members)):
        found[groups.find(item)].append(item)
    parts = [
        Part(
            groups.members[leader].name,
            tuple(item for item in items if item < offset),
            tuple(item - offset for item in items if item >= offset),
            frozenset(stocks.intersection(items)),
        )
        for leader, items in found.items()
    ]
    for leader, part in zip(found, parts, strict=True):
        if groups.states[leader] > MOST_OWN_STATES:
            raise Unsplittable(_why_so_large(dynamics, part))
    gates = find_gates(dynamics, *owners(parts)) if has_stores else set()
    return [replace(part, stocks=part.stocks or frozenset(gates.intersection(part.variables))) for part in parts]


def owners(parts: Sequence[Part]) -> tuple[dict[int, int], dict[int, int]]:
    """The part of each variable, and of each transition."""
    return (
        {variable: number for number, part in enumerate(parts) for variable in part.variables},
        {position: number for number, part in enumerate(parts) for position in part.transitions},
    )


def with_surroundings(dynamics: Dynamics, parts: Sequence[Part]) -> tuple[list[Part], set[int]]:
    """Give parts a copy of what most of them read and none can affect, such as day and night, to see its ages.

    Also returns the numbers of those surroundings.
    """
    transitions, found, shared = dynamics.domain.transitions, list(parts), set[int]()
    acting = [number for number, part in enumerate(parts) if any(transitions[at].is_action for at in part.transitions)]
    owner = owners(parts)[0]
    seen = [
        {owner[i] for at in part.transitions for i in ex.reads(*expressions(transitions[at]))} - {number}
        for number, part in enumerate(parts)
    ]
    readers = defaultdict[int, set[int]](set)
    for number in acting:
        for other in seen[number]:
            readers[other].add(number)
    for term in terms(dynamics.reward_rate):
        involved = {owner[variable] for variable in ex.reads(term)}
        for other in involved.difference(acting):
            readers[other] |= involved.intersection(acting)
    states = 1
    for number, adopters in sorted(readers.items()) if dynamics.domain.objective.kind != "total" else ():
        own = parts[number]
        size = math.prod(sizes([dynamics.variables[i] for i in own.variables]))
        if (
            number in acting
            or own.stocks
            or seen[number]
            or 2 * len(adopters) <= len(acting)
            or states * size > _MOST_OF_SURROUNDINGS
        ):
            continue
        states *= size
        shared.add(number)
        for adopter, part in ((each, found[each]) for each in adopters):
            variables, positions = sorted(part.variables + own.variables), sorted(part.transitions + own.transitions)
            found[adopter] = replace(part, variables=tuple(variables), transitions=tuple(positions))
    return found, shared


def _why_so_large(dynamics: Dynamics, part: Part) -> str:
    writers = defaultdict(list)
    for transition in (dynamics.domain.transitions[position] for position in part.transitions):
        for variable in sorted(written(transition)):
            writers[variable].append(transition.name)
    names = wording.listing([dynamics.variables[variable].name for variable in part.variables], 4)
    size = f"one part ({names}) has more than {MOST_OWN_STATES:,} states"
    if len(part.variables) == 1:
        return size
    busiest = max(writers, key=lambda variable: len(writers[variable]))
    ((broadest, breadth),) = Counter(name for names in writers.values() for name in names).most_common(1)
    if breadth > len(writers[busiest]):
        return f"{size}: {broadest} changes {breadth:,} variables at once"
    return f"{size}: {wording.listing(writers[busiest], 3)} all change {dynamics.variables[busiest].name}"
