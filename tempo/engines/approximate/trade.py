"""A store's side of its trade: how demand reaches it, what a shortage costs it, and the prices of its draws.

A customer pays what its draw takes from the store's value. The store meets the customers' demand as a Poisson stream.
What it cannot serve waits in a backlog, for which it is charged. So it learns when to order, and its prices rise as its
stock falls. The two sides are solved in turn.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tempo.arrays import Bools, Floats, Ints
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.demand import Demand
from tempo.engines.approximate.graphs import PartGraph
from tempo.engines.approximate.parts import Unsplittable
from tempo.engines.approximate.stack import WAIT, Stack
from tempo.engines.approximate.stores import Store
from tempo.model import expression as ex

_AT_ONCE = 1000  # how much faster the backlog is served than it grows
_TRACE = 1e-12  # of the time, for a level that the store's own model never reaches


class Trade:
    """`home` is the store's kind, and `prices` are by draw and level."""

    def __init__(self, coupling: Coupling, store: Store, graphs: Sequence[PartGraph]) -> None:
        self.store, self.demand = store, Demand(coupling, store, graphs)
        self.home = next(number for number, graph in enumerate(graphs) if graph.kind.members[0] == store.number)
        self.prices = np.zeros((len(store.draws), len(store.signal.levels)))
        self._graph = graph = graphs[self.home]
        self._slot = coupling.views[store.number].signals.index(store.backlog)
        # These are by row.
        self._states = graph.situations % graph.kind.own_states
        self._levels = store.signal.tables[store.number].astype(int)[self._states]
        self._backlogs = graph.kind.level_of(self._slot)[graph.situations]
        self._is_open = [store.table(draw.guard)[self._states] for draw in store.draws]
        self._lent: Floats | None = None
        self._policy: Ints | None = None

    def _shifts(self, draw: int, from_backlog: bool = False) -> Bools:
        return self._graph.shift_slots == len(self._graph.kind.levels) + 2 * draw + from_backlog

    def observe(self, dwell: Floats) -> None:
        """From the store's time in each situation. If it only lends, returns come in proportion to what is out."""
        store, loans = self.store, [draw for draw in self.store.draws if draw.is_guarded]
        gone = store.table(ex.total(-ex.variable(i) + store.variables[i].initial for i in store.stocks))
        taken = store.table(ex.total(draw.taken(store.variables, i) for draw in loans for i in store.stocks))
        lent, times = np.sign(taken.sum()) * gone, dwell.reshape(-1, len(gone)).sum(axis=0) / dwell.sum()
        if len(loans) < len(store.draws) and times[lent < 0].sum() < _TRACE < times @ lent:
            self._lent = (lent.clip(0) / (times @ lent))[self._states]

    def shift_rates(self, others: Floats) -> Floats:
        """Of the store, given those of its `others` signals. A level of the backlog may stand for several customers."""
        graph, levels, rates = self._graph, self.store.backlog.levels, others.copy()
        sources, waiting, blocked = graph.shifts.sources, levels[self._backlogs], np.zeros(len(graph))
        free, falls = 1 - waiting / len(self.store.customers), np.append(0, 1 / np.diff(levels))[self._backlogs]
        for number, (draw, demand) in enumerate(zip(self.store.draws, self.demand.rates, strict=True)):
            arrivals = demand * (free if draw.is_guarded else 1 if self._lent is None else self._lent)
            served = _AT_ONCE * demand * waiting * draw.is_guarded
            blocked += arrivals * (1 - self._is_open[number])
            direct, delayed = self._shifts(number), self._shifts(number, from_backlog=True)
            rates[direct] = (arrivals + served * (1 - falls))[sources[direct]]
            rates[delayed] = (served * falls)[sources[delayed]]
        ours, before, after = graph.shift_levels(self._slot)
        rates[ours] = blocked[sources[ours]] * (after == before + 1) / np.diff(levels, append=np.inf)[before]
        return rates

    def shortage(self, caution: float) -> Floats:
        """What the customers lose by unit of time, in each row of the store. Waiting makes any demand urgent."""
        store, demand, waiting = self.store, self.demand, self.store.backlog.levels[self._backlogs]
        urgent = waiting * (demand.urgency + (1 - demand.urgency) * waiting / len(store.customers))
        # What the longest backlog leaves out must still be bought, or running dry would look like a saving.
        least = np.where(self.prices > 0, self.prices, self.prices.max()).min(axis=1)
        left_out = demand.rates @ (least * [draw.is_guarded for draw in store.draws])
        is_full = waiting == store.backlog.levels[-1]
        return caution * (demand.loss * urgent + demand.surcharges[self._levels]) + is_full * left_out

    def set_prices(self, alone: Stack, rewards: Floats, of_resources: Floats) -> None:
        """From a stack that holds the store alone."""
        alone.policy = alone.policy if self._policy is None else self._policy
        solution, shifts = alone.solve(rewards, of_resources), self._graph.shifts
        values, self._policy = solution.values, solution.policy
        times = alone.visits(solution.policy) * (solution.policy == WAIT) / alone.pace + _TRACE * (self._backlogs == 0)
        for number, (draw, prices) in enumerate(zip(self.store.draws, self.prices, strict=True)):
            before, after = shifts.sources[self._shifts(number)], shifts.targets[self._shifts(number)]
            levels, weights = self._levels[before], times[before]
            paid = np.bincount(levels, weights * (values[before] - values[after]), len(prices))
            prices[:] = paid / np.maximum(np.bincount(levels, weights, len(prices)), 1e-300)
            if self._lent is not None and not draw.is_guarded:
                prices[:] = 0  # the price of a loan already counts on its return
        if not self.demand.rates.any() and any(draw.assignments for draw in self.store.draws) and self.prices.min() < 0:
            raise Unsplittable(
                f"no member gains by drawing on {self.store.part.name}, as with a queue of work",
                "Use an exact engine, and count the servers of a queue in one variable",
            )

    def flows(self, stack: Stack) -> Iterator[tuple[Floats, Floats]]:
        """What is taken of each stock, by row and by option, where shifts are options and the store sells."""
        store, shifts = self.store, self._graph.shifts
        first = stack.first_options[-1] + sum(len(graph.shift_slots) for graph in stack.graphs[: self.home])
        examples = np.unique(store.signal.tables[store.number], return_index=True)[1]
        for stock in store.stocks:
            taken = np.array([store.table(draw.taken(store.variables, stock))[examples] for draw in store.draws])
            (rates, lumps), left = self.demand.amounts(stack, taken), store.table(ex.variable(stock))[self._states]
            lumps[first : first + len(shifts.sources)] = left[shifts.targets] - left[shifts.sources]
            yield rates, lumps
