"""A log, run through an automaton."""

from functools import cached_property

import numpy as np

from tempo.arrays import Bools, Floats, Ints
from tempo.learning import kernels
from tempo.learning.positions import Positions
from tempo.learning.transitions import Transitions


class Run:
    """A slot is a move with a cell, if the log has it.

    Slots are in the order of their `sources`, `symbols` and `cells`, and an edge is a run of slots with one move and
    one target. `flow` counts the events of each slot, and `counts` the features of each state.
    """

    def __init__(self, data: Positions, table: Transitions) -> None:
        self.data, self.table, self.size = data, table, table.states
        self.states = np.empty(len(data.symbols), np.int16)
        self.moves = np.zeros((self.size, data.alphabet), np.int32)
        flow = np.zeros((min(self.moves.size, len(data.symbols)) + 1, table.cells), np.int32)
        counts = np.zeros((self.size, data.width + 1), np.int32)
        kernels.walk(table.rows, table.targets, *data.arrays, self.states, self.moves, flow, counts)
        self.counts = counts[:, :-1].astype(float)
        made = np.flatnonzero(self.moves > 0)
        flow = flow[self.moves.ravel()[made]]
        move, self.cells = np.divmod(np.flatnonzero(flow > 0), table.cells)
        self.flow = flow[move, self.cells]
        self.sources, self.symbols = np.divmod(made[move], data.alphabet)
        self.targets = table.targets[table.rows[self.symbols, self.sources], self.cells]
        self.new_move = np.diff(move, prepend=-1) > 0
        self.new_edge = self.new_move | (np.diff(self.targets, prepend=-1) != 0)
        self.used = np.flatnonzero(counts.any(axis=1))

    @cached_property
    def guards(self) -> Ints:
        """The slots that start an edge in the middle of a move."""
        return np.flatnonzero(self.new_edge & ~self.new_move)

    @cached_property
    def edges_by_target(self) -> Floats:
        """The number of edges by symbol and target."""
        pairs = (self.symbols * self.size + self.targets)[self.new_edge]
        return np.bincount(pairs, minlength=self.data.alphabet * self.size).reshape(-1, self.size).astype(float)

    @property
    def usual_targets(self) -> Ints:
        """For each symbol, where most of its edges lead. Traffic breaks ties."""
        votes = self.edges_by_target.copy()
        np.add.at(votes, (self.symbols, self.targets), self.flow / len(self.states))
        return votes.argmax(axis=1)

    def thinned(self, starts: Bools, most: int) -> Bools:
        """About `most` of these slots, spread evenly over the events, with all that start an edge or lie by a guard."""
        if starts.sum() <= most:
            return starts
        stretches = np.cumsum(self.flow) * most // self.flow.sum()
        by_guard = np.isin(stretches, stretches[self.guards, None] + [-1, 0, 1])
        firsts, kept = np.flatnonzero(starts), self.new_edge | (starts & by_guard)
        kept[firsts[np.diff(stretches[firsts], prepend=-1) > 0]] = True
        return kept

    def pieces(self, new_piece: Bools) -> Ints:
        """A piece is a run of slots from one `new_piece` to the next. These are their numbers, by move and cell."""
        numbers = np.empty((self.new_move.sum() + 1, self.table.cells), np.int32)
        numbers[self.moves[self.sources, self.symbols], self.cells] = np.cumsum(new_piece) - 1
        return numbers

    def pieces_of_events(self, new_piece: Bools) -> Ints:
        at = self.data.symbols >= 0
        return self.pieces(new_piece)[self.moves[self.states[at], self.data.symbols[at]], self.data.cells[at]]

    def tidied(self, order: Ints | None = None) -> Transitions:
        """The used states, in this `order` or their own. Each move that the log does not make gets the usual target."""
        order = self.used if order is None else order
        numbers = np.full(self.size, -1)
        numbers[order] = np.arange(len(order))
        usual, sources = numbers[self.usual_targets], numbers[self.sources]
        table = Transitions.by_symbol(usual, len(order), self.table.cells)
        table.rows[self.symbols, sources] = numbers[self.targets]
        guarded, symbols = np.divmod(np.unique((self.sources * len(usual) + self.symbols)[self.guards]), len(usual))
        targets = numbers[self.table.targets[self.table.rows[symbols, guarded]]]
        return table.changed(symbols, numbers[guarded], np.where(targets < 0, usual[symbols, None], targets))
