"""What each part sees of the others, and which terms of the reward it answers for."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tempo import operators as ops
from tempo import wording
from tempo.arrays import Floats
from tempo.compiler.dynamics import Dynamics
from tempo.engines.approximate.limits import Limit, conjuncts, is_kept, units_allowed
from tempo.engines.approximate.parts import (
    Unsplittable,
    expressions,
    find_parts,
    owners,
    sizes,
    state_number,
    tabulate,
    terms,
    with_surroundings,
)
from tempo.engines.approximate.signals import Signal, coarsen, contexts
from tempo.engines.approximate.stocks import within_range, without_draws
from tempo.engines.approximate.stores import Store
from tempo.model import expression as ex
from tempo.model.expression import Expr

MOST_CONTEXTS = 600
_LEAST_IN_A_POOL = 4
_MOST_TERMS = 8  # a part in more joint terms than this leaves them to the others
_SMALL_NEIGHBOUR, _CONTEXTS_TO_LOOK_BACK = 6, 40
_SEVERAL = -1


@dataclass
class View:
    """`private` terms are paid by this part alone. Each part in a `joint` term pays all of it."""

    private: list[Expr] = field(default_factory=list)
    joint: list[Expr] = field(default_factory=list)
    counted: list[Expr] = field(default_factory=list)  # the joint terms that this part stands for in a bound
    signals: list[Signal] = field(default_factory=list)
    felt: set[Signal] = field(default_factory=set)  # those that its transitions and private terms read


class Coupling:
    """In the expressions of the views, pool k is the variable `len(dynamics.variables) + k`."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics, parts = dynamics, find_parts(dynamics)
        self.owner, self.doer = owners(parts)
        self.parts, self._surroundings = with_surroundings(dynamics, parts)
        self.views = [View() for _ in self.parts]
        self.pools: list[Signal] = []
        self.constant = 0.0  # the reward rate that no part affects
        self._pool_of: dict[frozenset[tuple[int, Expr]], Expr] = {}
        self._neighbours: dict[tuple[int, tuple[int, ...]], Signal] = {}
        self._pooled: dict[int, dict[Expr, Expr]] = defaultdict(dict)
        self._sole: dict[Expr, int | None] = {}
        self.limits = list(self._limits())
        guards = {limit.condition for limit in self.limits}
        # The controller tests the limits on the true state, so the parts can do without those conditions.
        self.transitions = [
            replace(t, when=ex.all_of(set(conjuncts(t.when)) - guards)) if guards.intersection(conjuncts(t.when)) else t
            for t in dynamics.domain.transitions
        ]
        summands = list(terms(dynamics.reward_rate))
        self.stores = {number: self._store(number, summands) for number, part in enumerate(parts) if part.stocks}
        self._share_out([self.pooled(term) for term in summands])
        self._watch()

    def _store(self, number: int, summands: list[Expr]) -> Store:
        """This takes the draws out of the transitions of its customers."""
        part, doers = self.parts[number], self.doer
        others = {at: t for at, t in enumerate(self.transitions) if doers[at] != number}
        roots = [each for t in others.values() for each in expressions(without_draws(t, part.stocks))]
        for root in *roots, *summands:
            self.pooled(root)
        roots += [arg for node in ex.walk([*roots, *summands]) if self._sole[node] == _SEVERAL for arg in node.args]
        read = dict.fromkeys(root for root in roots if self._sole[root] == number)
        own = {i for i in part.variables if self.owner[i] == number}
        store = Store(self.dynamics, number, part, own, others, doers, list(read))
        for at in store.draws_of:
            self.transitions[at] = without_draws(self.transitions[at], part.stocks)
        for at in (at for at in part.transitions if doers[at] == number):
            self.transitions[at] = within_range(self.transitions[at], self.dynamics.variables)
        self.pools.append(store.backlog)
        return store

    def _limits(self) -> Iterator[Limit]:
        dynamics, doer = self.dynamics, self.doer
        for condition in dict.fromkeys(each for action in dynamics.domain.actions for each in conjuncts(action.when)):
            variables, pools = self.reads([pooled := self.pooled(condition)])
            if variables or len(pools) != 1 or not all(share.boolean for share in pools[0].shares.values()):
                continue
            shares, position = pools[0].shares, len(dynamics.variables) + self.pools.index(pools[0])
            users = {doer[at] for at, t in enumerate(dynamics.domain.transitions) if condition in conjuncts(t.when)}
            is_own = users <= shares.keys() and not any(self.parts[part].stocks for part in shares)
            units = units_allowed(pooled, position, len(shares)) if is_own else None
            if units is not None and is_kept(limit := Limit(condition, shares, units), dynamics, doer):
                yield limit

    @property
    def units(self) -> Floats:
        """Of the resources, and then the limits."""
        return np.array([*self.dynamics.domain.resources.values(), *(limit.units for limit in self.limits)], float)

    def pooled(self, root: Expr, least: int = _LEAST_IN_A_POOL) -> Expr:
        """With each sum, `any` or `all` over at least so many parts written in terms of a pool."""
        done = self._pooled[least]
        for node in ex.walk([root], done):
            parts = {self.owner[node.value]} if node.op == ops.VARIABLE else {self._sole[arg] for arg in node.args}
            parts.discard(None)
            self._sole[node] = _SEVERAL if len(parts) > 1 else next(iter(parts), None)
            done[node] = self._pool(node, least) if self._sole[node] == _SEVERAL else node
        return done[root]

    def _pool(self, node: Expr, least: int) -> Expr:
        own, rest, done = defaultdict[int, list[Expr]](list), list[Expr](), self._pooled[least]
        for arg in node.args:
            part = self._sole[arg]
            (rest if part is None or part == _SEVERAL else own[part]).append(done[arg])
        is_logical = node.op in (ops.ALL, ops.ANY)
        if len(own) < least or not (is_logical or node.op == ops.ADD):
            return ex.rebuild(node, tuple(done[arg] for arg in node.args))
        shares = {part: ex.combine(node.op, args) for part, args in sorted(own.items())}
        total = self._variable_for({part: ~share for part, share in shares.items()} if node.op == ops.ALL else shares)
        whole = total < 0.5 if node.op == ops.ALL else total > 0.5 if is_logical else total
        return ex.combine(node.op, [whole, *rest])

    def _variable_for(self, shares: dict[int, Expr]) -> Expr:
        if (key := frozenset(shares.items())) not in self._pool_of:
            tables = {part: self.table(part, share) for part, share in shares.items()}
            self._pool_of[key] = self._sum_of(Signal(shares, tables, np.zeros(0)))
        return self._pool_of[key]

    def _sum_of(self, pool: Signal) -> Expr:
        """The number that run is known from the number that are stopped, so one pool serves for both."""
        for position, other in enumerate(self.pools, len(self.dynamics.variables)):
            if (total := pool.rest_of(other)) is not None:
                return -ex.variable(position) + total
        pool.narrow(*pool.reach)
        self.pools.append(pool)
        return ex.variable(len(self.dynamics.variables) + len(self.pools) - 1)

    @property
    def needs_teamwork(self) -> bool:
        """Whether one part's action may open the way for another's, which parts that plan alone cannot foresee."""
        transitions = self.dynamics.domain.transitions
        acting = {n for n, part in enumerate(self.parts) if any(transitions[at].is_action for at in part.transitions)}
        return any(
            self.owner[variable] in acting and self.owner[variable] != number
            for number, part in enumerate(self.parts)
            for at in part.transitions
            if transitions[at].is_action
            for variable in self.reads([self.pooled(transitions[at].when)])[0]
        )

    def table(self, part: int, expression: Expr) -> Floats:
        return tabulate(expression, self.parts[part].variables, self.dynamics.variables)

    def reads(self, roots: Iterable[Expr]) -> tuple[set[int], list[Signal]]:
        """The variables and the pools."""
        read, first = ex.reads(*roots), len(self.dynamics.variables)
        return {i for i in read if i < first}, [self.pools[i - first] for i in sorted(read) if i >= first]

    def _share_out(self, summands: list[Expr]) -> None:
        seen = [self.reads([term]) for term in summands]
        involved = [{self.owner[variable] for variable in variables} for variables, _ in seen]
        named = [sorted(parts - self._surroundings or parts) for parts in involved]
        joint_terms = Counter(part for parts in named if len(parts) > 1 for part in parts)
        pooled_terms = Counter(pool for _, pools in seen for pool in pools)
        for term, parts, (_, pools) in zip(summands, named, seen, strict=True):
            if term.is_constant:
                self.constant += term.value
                continue
            payers = [part for part in parts if joint_terms[part] <= _MOST_TERMS]
            payers += [part for pool in pools if not parts or pooled_terms[pool] <= _MOST_TERMS for part in pool.shares]
            first, *others = dict.fromkeys(payers or parts[:1])
            if not others:
                self.views[first].private.append(term)
                continue
            (pools[0].terms if len(pools) == 1 and not parts else self.views[first].counted).append(term)
            for part in (first, *others):
                self.views[part].joint.append(term)

    def _watch(self) -> None:
        transitions, affects = self.transitions, defaultdict(list)
        for number, (part, view) in enumerate(zip(self.parts, self.views, strict=True)):
            own = [*view.private, *(self.pooled(e) for at in part.transitions for e in expressions(transitions[at]))]
            variables, pools = self.reads([*own, *view.joint])
            seen = {self.owner[variable] for variable in variables.difference(part.variables)}
            others = sorted(seen | {other for other, store in self.stores.items() if number in store.customers})
            pools += [self.stores[number].backlog] if part.stocks else []
            view.signals = [*(self._neighbour(other, variables) for other in others), *pools]
            variables, pools = self.reads(own)
            felt = {self.owner[variable] for variable in variables.difference(part.variables)}
            view.felt = {*pools, *(s for other, s in zip(others, view.signals, strict=False) if other in felt)}
            for other in felt:
                affects[other].append(number)
            coarsen(view.signals)
            if contexts(view.signals) > MOST_CONTEXTS:
                names = wording.listing([self.parts[other].name for other in others], 4) or "sums over the fleet"
                raise Unsplittable(
                    f"the part with {part.name} depends on {names}, in more than {MOST_CONTEXTS} combinations",
                    "Let it depend on the others through a sum, `any` or `all` of one term for each",
                )
        for number, view in enumerate(self.views):
            # The harm that a part does depends on the state of its victims, so it watches them if there is room.
            watched = {part for signal in view.signals if signal.variables is not None for part in signal.shares}
            others = [] if number in self.stores else affects[number]
            victims = [self._neighbour(other, set()) for other in others if other not in watched]
            if contexts([*view.signals, *victims]) <= _CONTEXTS_TO_LOOK_BACK:
                view.signals += [victim for victim in victims if victim.variables]
            # In a ring, this order is the same for all.
            view.signals.sort(key=lambda s: -1 if s.variables is None else (min(s.shares) - number) % len(self.parts))

    def _neighbour(self, part: int, read: set[int]) -> Signal:
        """All of a small neighbour is watched, since a repair under way foretells that it will soon be up."""
        if part in self.stores:
            return self.stores[part].signal
        own, variables = [i for i in self.parts[part].variables if self.owner[i] == part], self.dynamics.variables
        is_small = math.prod(sizes([variables[i] for i in own])) <= _SMALL_NEIGHBOUR
        chosen = tuple(i for i in own if is_small or i in read)
        if (part, chosen) not in self._neighbours:
            code = state_number(chosen, variables)
            levels = np.arange(math.prod(sizes([variables[i] for i in chosen])), dtype=float)
            self._neighbours[part, chosen] = Signal({part: code}, {part: self.table(part, code)}, levels, chosen)
        return self._neighbours[part, chosen]
