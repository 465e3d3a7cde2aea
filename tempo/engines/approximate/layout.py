"""Lay the parts' offers out as a market."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tempo.arrays import Floats, Ints, Records
from tempo.compiler.dynamics import Move
from tempo.delays.coxian import Coxian
from tempo.engines.approximate.bids import Bids
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.graphs import PartGraph
from tempo.engines.approximate.local import PartKind
from tempo.engines.approximate.market import CELL, CLAIM, FREES, NEUTRAL, OFFER, PART, SITUATION, TAKES, TYPES, Market
from tempo.engines.approximate.parts import sizes, strides
from tempo.engines.approximate.signals import Signal
from tempo.engines.approximate.stack import Solution, Stack

_MOST_KINDS, _MOST_CONTEXTS = 8, 16  # for each to have tolls of its own


def edges_of(law: Coxian) -> Floats:
    """The age from which each phase is assumed. Unless it is an age phase, that is once it is the median one."""
    if law.edges is not None:
        return law.edges
    ages = np.geomspace(1e-3, 30, 400) * (1 / (law.advance + law.fire)).sum()
    medians = np.maximum.accumulate((law.beliefs(ages).cumsum(axis=1) < 0.5).sum(axis=1))
    return np.append(0, np.append(ages, np.inf)[np.searchsorted(medians, np.arange(1, len(law)))])


class _Lists:
    """The arrays of a market, as they grow."""

    def __init__(self, coupling: Coupling) -> None:
        self.coupling, self.dynamics = coupling, coupling.dynamics
        self.pieces: dict[str, list[Records]] = defaultdict(list)
        self.lengths: dict[str, int] = defaultdict(int)
        self.claims: dict[tuple[object, ...], int] = {}
        self.parts = np.zeros(len(coupling.parts), PART)
        self.moves = {(move.transition.name, move.kind): number for number, move in enumerate(self.dynamics.moves)}
        watched = dict.fromkeys(signal for view in coupling.views for signal in view.signals)
        self.signals = {signal: (number, *self.add("numbers", signal.levels)) for number, signal in enumerate(watched)}
        self.shares: dict[int, dict[Signal, int]] = defaultdict(dict)
        for signal in watched:
            for part, table in signal.tables.items():
                self.shares[part][signal] = self.add("numbers", table)[0]
        self.add("needs", np.zeros((0, len(coupling.units))))
        self.add("limits", [limit.units for limit in coupling.limits])

    def add(self, name: str, entries: Sequence[object] | Records) -> tuple[int, int]:
        self.pieces[name].append(np.array(entries, TYPES[name]))
        self.lengths[name] += len(entries)
        return self.lengths[name] - len(entries), self.lengths[name]

    def claim(self, move: Move, sign: float, group: float, needs: Sequence[float]) -> int:
        if (key := (move.transition.family, sign, group, *needs)) not in self.claims:
            claim = np.zeros(1, CLAIM)
            claim["sense"], claim["group"] = TAKES if sign > 0 else FREES if sign < 0 else NEUTRAL, group
            claim["move"] = self.moves[move.transition.name, move.kind]
            self.claims[key] = self.add("claims", claim)[0]
            self.add("needs", [needs])
        return self.claims[key]

    def add_part(
        self, number: int, kind: PartKind, situations: int, moves: Sequence[Move], edges: Mapping[int, tuple[int, int]]
    ) -> None:
        """`moves` and the clocks in `edges` are the kind's own."""
        dynamics, part, shares = self.dynamics, self.coupling.parts[number], self.shares[number]
        pairs = zip(kind.dynamics.domain.transitions, part.transitions, strict=False)
        names = {local.name: dynamics.domain.transitions[position].name for local, position in pairs}
        variables = [dynamics.variables[position] for position in part.variables]
        clocks = [dynamics.clock_of[position] for position in part.transitions if position in dynamics.clock_of]
        digits = zip(part.variables, (variable.low for variable in variables), strides(sizes(variables)), strict=True)
        watches = [
            (*self.signals[signal], kind.own_states * stride, shares.get(signal, -1))
            for signal, stride in zip(self.coupling.views[number].signals, strides(kind.levels), strict=True)
        ]
        self.parts[number] = (
            situations,
            *self.add("moves", [self.moves[names[move.transition.name], move.kind] for move in moves]),
            *self.add("digits", list(digits)),
            *self.add("timers", [(clocks[clock], *span) for clock, span in edges.items()]),
            *self.add("watches", watches),
            *self.add("shares", [(self.signals[signal][0], table) for signal, table in shares.items()]),
        )

    def market(self) -> Market:
        self.add("parts", self.parts)
        joined = (self.pieces[name] or [np.zeros(0, kind)] for name, kind in TYPES.items())
        return Market(*map(np.concatenate, joined))


def _records(kind: np.dtype, *columns: ArrayLike) -> Records:
    return np.rec.fromarrays(np.broadcast_arrays(*columns), dtype=kind)


def make_market(coupling: Coupling, bids: Bids, level: float, priced: Solution) -> Market:
    """Its tolls are 0. `level` is the price at which a part chooses between its own moves."""
    stack, lists = bids.stack, _Lists(coupling)
    options, *amounts = bids.offers(level)
    waiting_losses, losses = stack.losses(bids.rewards, priced)
    cuts, groups = np.searchsorted(stack.rows[options], stack.firsts), _groups(stack)
    for number, graph in enumerate(stack.graphs):
        own = slice(cuts[number], cuts[number + 1])
        ours, local = options[own], options[own] - stack.first_options[number]
        roles, role_of = np.unique(graph.option_moves[local], return_inverse=True)
        moves = [graph.kind.dynamics.moves[role] for role in roles]
        needs = np.ceil(np.maximum(bids.demands[ours] * bids.signs[ours, None], 0) - 1e-9) + 0.0
        traits = np.column_stack([role_of, bids.signs[ours], groups[stack.rows[ours]], needs])
        sorts, sort_of = np.unique(traits, axis=0, return_inverse=True)
        claims = np.array([lists.claim(moves[int(role)], sign, group, need) for role, sign, group, *need in sorts], int)
        offers = _records(OFFER, role_of, claims[sort_of.ravel()], *(column[own] for column in amounts), losses[ours])
        ranges = lists.add("offers", offers)[0] + np.searchsorted(graph.option_rows[local], range(len(graph) + 1))
        cells = _records(CELL, ranges[:-1], ranges[1:], 1, waiting_losses[stack.span(number)])
        timers = {clock: law for clock, law in enumerate(graph.laws) if law and len(law) > 1}
        situations = _add_cells(lists, graph, list(timers), cells)
        edges = {clock: lists.add("numbers", edges_of(law)) for clock, law in timers.items()}
        for member in graph.kind.members:
            lists.add_part(member, graph.kind, situations, moves, edges)
    return lists.market()


def _groups(stack: Stack) -> Ints:
    """For each row, which tolls it shares: those of its kind if there are few, or else those of its signals' levels."""
    kinds = [graph.kind for graph in stack.graphs]
    if 1 < len(kinds) <= _MOST_KINDS:
        return np.repeat(np.arange(len(kinds)), np.diff(stack.firsts))
    if len({kind.plain_levels for kind in kinds}) == 1 and math.prod(kinds[0].plain_levels) <= _MOST_CONTEXTS:
        return np.concatenate([graph.kind.plain_contexts[graph.situations] for graph in stack.graphs])
    return np.zeros(stack.size, int)


def _add_cells(lists: _Lists, graph: PartGraph, timers: list[int], of_rows: Records) -> int:
    """Where a situation has no offers, its ages need not be followed."""
    count, situations = graph.kind.situations, graph.situations
    phases = (
        graph.phases[:, timers] * np.isin(situations, situations[of_rows["offers_end"] > of_rows["offers"]])[:, None]
    )
    spans = np.ones((count, len(timers)), int)
    np.maximum.at(spans, situations, phases + 1)
    firsts = np.append(0, np.cumsum(spans.prod(axis=1)))
    places = firsts[situations] + (phases * (spans.cumprod(axis=1) // spans)[situations]).sum(axis=1)
    cells = np.zeros(firsts[-1], CELL)
    cells["offers"] = cells["offers_end"] = of_rows["offers"][0]
    cells[places] = of_rows
    lists.add("holds", graph.kind.holds)
    starts = lists.add("cells", cells)[0] + firsts[:-1], lists.add("spans", spans.ravel())[0]
    return lists.add("situations", _records(SITUATION, starts[0], starts[1] + len(timers) * np.arange(count)))[0]
