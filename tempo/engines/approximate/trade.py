"""Prices for the draws on a store, and the demand that they meet.

A customer pays what its draw takes from the store's value. The store meets the customers' demand as a Poisson stream.
What it cannot serve waits in a backlog, for which it is charged. So it learns when to order, and its prices rise as its
stock falls. The two sides are solved in turn.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.compiler.dynamics import Kind
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.graphs import PartGraph
from tempo.engines.approximate.parts import strides, tabulate
from tempo.engines.approximate.stack import WAIT, Solution, Stack
from tempo.engines.approximate.stores import Store
from tempo.model import expression as ex

_AT_ONCE = 1000  # how much faster the backlog is served than it grows
_LEAST_WEIGHT = 0.2  # of the latest demand, against what was found before
_LEAST_URGENCY = 0.1


class _Way(NamedTuple):
    """One outcome of a kind's move that makes a draw."""

    kind: int
    draw: int
    rates: Floats  # in each row
    counts: Floats  # of each option
    lumps: Floats  # of an action, in each situation
    is_wanted: Floats  # in each own state, whether it lacks only the stock


class Trade:
    def __init__(self, coupling: Coupling, store: Store, graphs: Sequence[PartGraph]) -> None:
        self.coupling, self.store, self.graphs = coupling, store, graphs
        self.home = next(number for number, graph in enumerate(graphs) if graph.kind.members[0] == store.number)
        self.slots = {
            number: coupling.views[first].signals.index(store.signal)
            for number, graph in enumerate(graphs)
            if (first := graph.kind.members[0]) in store.customers
        }
        self.ways = [way for number in self.slots for way in self._ways(number)]
        self.prices = np.zeros((len(store.draws), len(store.signal.levels)))
        self.demand, self.turns = np.zeros(len(store.draws)), 0
        self.surcharges = np.zeros(len(store.signal.levels))  # what customers pay others at each level, by unit of time
        self.loss = self.urgency = 0.0  # of one in the backlog, by unit of time; the share of the demand that is such
        self._is_guarded = np.array([draw.guard is not ex.TRUE for draw in store.draws])
        self._needy: list[int] = []
        self._lent: Floats | None = None
        self._policy: Ints | None = None

    def _ways(self, number: int) -> Iterator[_Way]:
        graph, store = self.graphs[number], self.store
        kind, positions = graph.kind, self.coupling.parts[graph.kind.members[0]].transitions
        at_of = dict(zip((transition.name for transition in kind.dynamics.domain.transitions), positions, strict=False))
        for role, move in enumerate(kind.dynamics.moves):
            draws = store.draws_of.get(at_of.get(move.transition.name, -1), ()) if move.kind < Kind.ON else ()
            for branch in (branch for branch in move.branches if draws and draws[branch.outcome].is_real):
                chances = kind.table(branch.probability)[graph.situations]
                rates, counts = np.zeros(len(graph)), chances[graph.option_rows] * (graph.option_moves == role)
                if move.clock is not None:
                    law, speed = graph.laws[move.clock], move.enabled * kind.dynamics.clocks[move.clock].rate
                    rates = graph.waits * chances * kind.table(speed)[graph.situations]
                    rates *= law.fire[graph.phases[:, move.clock]] if law else 1
                lumps = kind.table(branch.reward if move.clock is None else ex.ZERO)
                is_wanted = kind.table(move.transition.when).reshape(-1, kind.own_states).max(axis=0)
                yield _Way(number, store.draws.index(draws[branch.outcome]), rates, counts, lumps, is_wanted)

    def _levels(self, number: int) -> Ints:
        """The store's, in each row of a kind of customer."""
        graph = self.graphs[number]
        return graph.kind.level_of(self.slots[number])[graph.situations]

    def amounts(self, stack: Stack, per_draw: Floats) -> tuple[Floats, Floats]:
        """From an amount for each draw and level: its rate in each row, and the amount of each option."""
        rates, lumps = np.zeros(stack.size), np.zeros(len(stack.lumps))
        for way in self.ways:
            each, first = per_draw[way.draw, self._levels(way.kind)], stack.first_options[way.kind]
            rates[stack.span(way.kind)] += way.rates * each
            lumps[first : first + len(way.counts)] += way.counts * each[self.graphs[way.kind].option_rows]
        return rates, lumps

    def flows(self, stack: Stack) -> Iterator[tuple[Floats, Floats]]:
        """For a bound, the `amounts` taken of each stock. In this stack, the store's own draws count against them."""
        store, graph = self.store, self.graphs[self.home]
        first = stack.first_options[-1] + sum(len(each.shift_slots) for each in self.graphs[: self.home])
        for stock in store.stocks:
            chosen, codes = store.signal.variables or (), store.signal.codes
            taken = [tabulate(draw.taken(store.variables, stock), chosen, store.variables) for draw in store.draws]
            rates, lumps = self.amounts(stack, np.array(taken)[:, codes])
            left = self._in_store(tabulate(ex.variable(stock), store.part.variables, store.variables))
            lumps[first : first + len(graph.shift_slots)] = left[graph.shifts.targets] - left[graph.shifts.sources]
            yield rates, lumps

    def _in_store(self, table: Floats) -> Floats:
        graph = self.graphs[self.home]
        return table[graph.situations % graph.kind.own_states]

    @property
    def _backlog(self) -> tuple[int, Ints]:
        """Its slot, and its level in each row of the store."""
        graph, slot = self.graphs[self.home], self.coupling.views[self.store.number].signals.index(self.store.backlog)
        return slot, graph.kind.level_of(slot)[graph.situations]

    def shift_rates(self, others: Floats) -> Floats:
        """Of the store, given those of its `others` signals. A level of the backlog may stand for several customers."""
        store, graph, (slot, level), rates = self.store, self.graphs[self.home], self._backlog, others.copy()
        sources, waiting = graph.shifts.sources, store.backlog.levels
        free, blocked = (1 - waiting / len(store.customers))[level], np.zeros(len(graph))
        leaves = np.append(0, 1 / np.diff(waiting))[level]
        for number, (draw, demand) in enumerate(zip(store.draws, self.demand, strict=True)):
            is_open = self._in_store(tabulate(draw.guard, store.part.variables, store.variables))
            blocked += demand * (1 - is_open)
            served = _AT_ONCE * demand * waiting[level] * (draw.guard is not ex.TRUE)
            first = len(graph.kind.levels) + 2 * number
            pace = free if draw.guard is not ex.TRUE else 1 if self._lent is None else self._lent
            for which, rate in enumerate([demand * pace + served * (1 - leaves), served * leaves], first):
                rates[graph.shift_slots == which] = rate[sources[graph.shift_slots == which]]
        ours, before, after = graph.shift_levels(slot)
        rates[ours] = (blocked * free)[sources[ours]] * (after == before + 1) / np.diff(waiting, append=np.inf)[before]
        return rates

    def observe(self, dwell: Floats) -> None:
        """From the store's time in each situation. If it only lends, returns come in proportion to what is out."""
        store = self.store
        gone = ex.total(-ex.variable(i) + store.variables[i].initial for i in store.stocks)
        guarded = (d.taken(store.variables, i) for d in store.draws if d.guard is not ex.TRUE for i in store.stocks)
        sign = np.sign(tabulate(ex.total(guarded), store.part.variables, store.variables).sum())
        lent = sign * tabulate(gone, store.part.variables, store.variables)
        times = dwell.reshape(-1, len(lent)).sum(axis=0) / dwell.sum()
        if times[lent < 0].sum() < 1e-9 < times @ lent and any(draw.guard is ex.TRUE for draw in store.draws):
            self._lent = self._in_store(lent.clip(0) / (times @ lent))

    def shortage(self, caution: float) -> Floats:
        """What the customers lose by unit of time, in each row of the store. Waiting makes any demand urgent."""
        waiting, urgency = self.store.backlog.levels[self._backlog[1]], self.urgency
        level = self._in_store(self.store.signal.tables[self.store.number]).astype(int)
        share = urgency + (1 - urgency) * waiting / len(self.store.customers)
        # What the longest backlog leaves out must still be bought, or running dry would look like a saving.
        least = np.where(self.prices > 0, self.prices, self.prices.max()).min(axis=1) * self._is_guarded
        left_out = (waiting == self.store.backlog.levels[-1]) * (self.demand @ least)
        return caution * (self.loss * waiting * share + self.surcharges[level]) + left_out

    def meet_demand(self, stack: Stack, rewards: Floats, solution: Solution) -> None:
        """Take the demand from the customers' solution."""
        visits, policy = stack.visits(solution.policy), solution.policy
        times, taken = visits * (policy == WAIT) / stack.pace, np.zeros(len(stack.lumps))
        taken[policy[policy != WAIT]] = visits[policy != WAIT]
        demand, surcharges, flows = np.zeros(len(self.demand)), np.zeros(len(self.surcharges)), []
        for way in self.ways:
            graph, first = self.graphs[way.kind], stack.first_options[way.kind]
            flow = np.bincount(graph.option_rows, way.counts * taken[first : first + len(way.counts)], len(graph))
            flow = flow + times[stack.span(way.kind)] * way.rates
            flows.append(flow.sum())
            stride = graph.kind.own_states * strides(graph.kind.levels)[self.slots[way.kind]]
            steps = np.arange(len(surcharges)) - self._levels(way.kind)[:, None]
            surcharges += flow @ (
                way.lumps[graph.situations, None] - way.lumps[graph.situations[:, None] + stride * steps]
            )
        if not self.turns:
            self._find_needy(stack, rewards, solution, times, flows)
        self.turns += 1
        for number, way in enumerate(self.ways):  # work that only takes its chance at a gate leaves no trace there
            flows[number] *= bool(self.store.draws[way.draw].assignments) or number in self._needy
            demand[way.draw] += flows[number]
        weight = max(1 / self.turns, _LEAST_WEIGHT)
        self.demand += weight * (demand - self.demand)
        self.surcharges += weight * (surcharges - self.surcharges)
        guarded = [
            flow for way, flow in zip(self.ways, flows, strict=True) if self.store.draws[way.draw].guard is not ex.TRUE
        ]
        urgent = sum(flows[number] for number in self._needy) / (sum(guarded) or 1)
        self.urgency += weight * (max(urgent, _LEAST_URGENCY) - self.urgency)

    def _find_needy(self, stack: Stack, rewards: Floats, solution: Solution, times: Floats, flows: list[float]) -> None:
        """A customer needs a draw that it makes, unless it spends most of its time free to make it, as an overhaul."""
        store, losses, self._needy = self.store, [], []
        needs = {number: np.zeros(self.graphs[number].kind.own_states) for number in self.slots}
        for number, way in enumerate(self.ways):
            graph, rows = self.graphs[way.kind], stack.span(way.kind)
            wanted = graph.waits & (way.is_wanted[graph.situations % graph.kind.own_states] > 0)
            is_usual = times[rows] @ wanted > 0.7 * times[rows].sum()
            if flows[number] > 0 and wanted.any() and not is_usual and store.draws[way.draw].guard is not ex.TRUE:
                needs[way.kind] = np.maximum(needs[way.kind], way.is_wanted)
                self._needy.append(number)
                losses.append(np.median((stack.discount * solution.values[rows] - rewards[rows])[wanted]))
        self.loss = max(0, np.average(losses, weights=np.take(flows, self._needy))) if losses else 0.0
        store.backlog.tables = {part: needs[number] for number in needs for part in self.graphs[number].kind.members}

    def set_prices(self, alone: Stack, rewards: Floats, of_resources: Floats) -> None:
        """From a stack that holds the store alone."""
        alone.policy = alone.policy if self._policy is None else self._policy
        solution = alone.solve(rewards, of_resources)
        graph, values, self._policy = self.graphs[self.home], solution.values, solution.policy
        levels = self._in_store(self.store.signal.tables[self.store.number]).astype(int)
        times = alone.visits(solution.policy) * (solution.policy == WAIT) / alone.pace + 1e-12 * (self._backlog[1] == 0)
        for number, prices in enumerate(self.prices):
            ours = graph.shift_slots == len(graph.kind.levels) + 2 * number
            before, after = graph.shifts.sources[ours], graph.shifts.targets[ours]
            weights = times[before] + 1e-30
            paid = np.bincount(levels[before], weights * (values[before] - values[after]), len(prices))
            prices[:] = paid / np.maximum(np.bincount(levels[before], weights, len(prices)), 1e-300)
            if self._lent is not None and self.store.draws[number].guard is ex.TRUE:
                prices[:] = 0  # the price of a loan already counts on its return
