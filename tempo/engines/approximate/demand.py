"""What the customers of a store draw from it, read off their solutions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.compiler.dynamics import Kind
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.graphs import PartGraph
from tempo.engines.approximate.parts import strides
from tempo.engines.approximate.stack import WAIT, Solution, Stack
from tempo.engines.approximate.stores import Store
from tempo.model import expression as ex

_LEAST_WEIGHT = 0.2  # of the latest solution, against those before
_LEAST_URGENCY = 0.1
_MOSTLY = 0.7


class _Way(NamedTuple):
    """One outcome of a kind's move that makes a draw."""

    kind: int
    draw: int
    rates: Floats  # in each row
    counts: Floats  # of each option
    lumps: Floats  # of an action, in each situation
    is_wanted: Floats  # in each own state, whether it lacks only the stock


class Demand:
    def __init__(self, coupling: Coupling, store: Store, graphs: Sequence[PartGraph]) -> None:
        self.store, self.graphs = store, graphs
        self._slots = {
            number: coupling.views[first].signals.index(store.signal)
            for number, graph in enumerate(graphs)
            if (first := graph.kind.members[0]) in store.customers
        }
        self._ways = [way for number in self._slots for way in self._ways_of(coupling, number)]
        self.rates = np.zeros(len(store.draws))
        self.surcharges = np.zeros(len(store.signal.levels))  # what customers pay others at each level, by unit of time
        self.loss = 0.0  # of a customer in need, by unit of time
        self.urgency = 0.0  # of the draws that may have to wait, the share that comes from need
        self._is_need, self._turns = np.zeros(len(self._ways), bool), 0

    def _ways_of(self, coupling: Coupling, number: int) -> Iterator[_Way]:
        graph, store = self.graphs[number], self.store
        kind, positions = graph.kind, coupling.parts[graph.kind.members[0]].transitions
        pairs = zip(kind.dynamics.domain.transitions, positions, strict=False)
        draws_of = {transition.name: store.draws_of[at] for transition, at in pairs if at in store.draws_of}
        for role, move in enumerate(kind.dynamics.moves):
            draws = () if move.kind in (Kind.ON, Kind.OFF) else draws_of.get(move.transition.name, ())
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

    def _levels(self, way: _Way) -> Ints:
        """The store's, in each row of the customer."""
        graph = self.graphs[way.kind]
        return graph.kind.level_of(self._slots[way.kind])[graph.situations]

    def amounts(self, stack: Stack, per_draw: Floats) -> tuple[Floats, Floats]:
        """From an amount for each draw and level: its rate in each row, and the amount of each option."""
        rates, lumps = np.zeros(stack.size), np.zeros(len(stack.lumps))
        for way in self._ways:
            each = per_draw[way.draw, self._levels(way)]
            rates[stack.span(way.kind)] += way.rates * each
            lumps[stack.options(way.kind)] += way.counts * each[self.graphs[way.kind].option_rows]
        return rates, lumps

    def follow(self, stack: Stack, rewards: Floats, solution: Solution, visits: Floats) -> None:
        """Move part of the way to the demand in this solution. A whole step would swing back and forth."""
        acts = solution.policy != WAIT
        times, taken = visits * ~acts / stack.pace, np.bincount(solution.policy[acts], visits[acts], len(stack.lumps))
        flows, surcharges = np.zeros(len(self._ways)), np.zeros(len(self.surcharges))
        for number, way in enumerate(self._ways):
            graph = self.graphs[way.kind]
            chosen = np.bincount(graph.option_rows, way.counts * taken[stack.options(way.kind)], len(graph))
            flows[number] = chosen.sum() + times[stack.span(way.kind)] @ way.rates
            surcharges += chosen @ self._extra(way)
        if not self._turns:
            self._find_needs(stack, stack.discount * solution.values - rewards, times, flows)
        self._turns += 1
        draws, weight = [self.store.draws[way.draw] for way in self._ways], max(1 / self._turns, _LEAST_WEIGHT)
        flows *= self._is_need | [bool(draw.assignments) for draw in draws]  # other work leaves no trace at a gate
        urgency = flows @ self._is_need / (flows @ [draw.is_guarded for draw in draws] or 1)
        self.rates += weight * (np.bincount([way.draw for way in self._ways], flows, len(self.rates)) - self.rates)
        self.surcharges += weight * (surcharges - self.surcharges)
        self.urgency += weight * (max(float(urgency), _LEAST_URGENCY) - self.urgency)

    def _extra(self, way: _Way) -> Floats:
        """For each row, how much more the action would cost at each level of the store."""
        graph = self.graphs[way.kind]
        here, stride = graph.situations[:, None], strides(graph.kind.levels)[self._slots[way.kind]]
        steps = np.arange(len(self.surcharges)) - self._levels(way)[:, None]
        return way.lumps[here] - way.lumps[here + graph.kind.own_states * stride * steps]

    def _find_needs(self, stack: Stack, losses: Floats, times: Floats, flows: Floats) -> None:
        """A customer needs a draw that it makes, unless it is mostly free to and well off without, as an overhaul."""
        needs = {number: np.zeros(self.graphs[number].kind.own_states) for number in self._slots}
        usual = np.zeros(len(flows))
        for number, way in enumerate(self._ways):
            graph, time, loss = self.graphs[way.kind], times[stack.span(way.kind)], losses[stack.span(way.kind)]
            wanted = graph.waits & (way.is_wanted[graph.situations % graph.kind.own_states] > 0)
            is_choice = time @ wanted > _MOSTLY * time.sum() and time @ (wanted * loss) <= 0
            if flows[number] > 0 and wanted.any() and not is_choice and self.store.draws[way.draw].is_guarded:
                needs[way.kind] = np.maximum(needs[way.kind], way.is_wanted)
                self._is_need[number], usual[number] = True, np.median(loss[wanted])
        # Where all is a matter of choice, putting it off still costs: about as much as a customer's fortunes vary.
        rows = np.concatenate([np.arange(stack.size)[stack.span(number)] for number in self._slots])
        varying = np.average(np.abs(losses[rows]), weights=times[rows])
        self.loss = max(0.0, float(flows @ usual / (flows @ self._is_need or 1))) or varying / _LEAST_URGENCY
        self.store.backlog.tables = {part: needs[kind] for kind in needs for part in self.graphs[kind].kind.members}
