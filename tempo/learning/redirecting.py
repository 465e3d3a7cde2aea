"""The best guards and targets of each move, if all else stays as it is."""

from dataclasses import dataclass

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.learning import kernels
from tempo.learning.evidence import Prior
from tempo.learning.runs import Run
from tempo.learning.transitions import Transitions
from tempo.progress import reserve

GAIN = 1e-3  # the least evidence that counts as more


@dataclass(frozen=True)
class Change:
    """New targets for all cells of one move."""

    gain: float
    source: int
    symbol: int
    targets: Ints


def changed(table: Transitions, changes: list[Change]) -> Transitions:
    symbols, sources = [change.symbol for change in changes], [change.source for change in changes]
    return table.changed(symbols, sources, [change.targets for change in changes])


class Redirections:
    """One backward pass values every target for every piece of an edge. A piece is one slot, if there is `room`."""

    def __init__(self, run: Run, prior: Prior, room: int) -> None:
        data, new_piece = run.data, run.thinned(np.ones(len(run.flow), bool), room // run.size)
        self.run, self.guard_price, self.firsts = run, prior.guard_price, np.flatnonzero(new_piece)
        reserve(48 * len(self.firsts) * run.size, "refining the automaton; --no-refine leaves that out")
        self.prices, self.moves = prior.target_prices(run), (np.cumsum(run.new_move) - 1)[self.firsts]
        self.targets = run.targets[self.firsts]
        logs = np.zeros((data.width + 1, run.size))
        logs[:-1] = np.log(data.blocks.shares(run.counts + prior.weights)).T
        self.worth, scratch = np.zeros((len(self.firsts), run.size)), np.zeros((2, run.size))
        places = run.states, run.moves, run.pieces(new_piece)
        kernels.futures(run.table.rows, run.table.targets, *data.arrays, *places, logs, scratch, self.worth)

    def best(self) -> list[Change]:
        """Those that gain, the greatest gain first."""
        return self._changes(np.arange(len(self.firsts)), None)

    def avoiding(self, state: int) -> list[Change]:
        """For each move that leads to this state."""
        affected = np.zeros(len(self.prices), bool)
        affected[self.moves[self.targets == state]] = True
        return self._changes(np.flatnonzero(affected[self.moves]), state)

    def _changes(self, pieces: Ints, barred: int | None) -> list[Change]:
        run, worth, old, slots = self.run, self.worth[pieces], self.targets[pieces], self.firsts[pieces]
        fresh = run.new_move[slots]
        prices, moves = self.prices[self.moves[pieces[fresh]]], np.cumsum(fresh) - 1
        if barred is not None:
            prices[:, barred] = 1e100
        bounds, new = np.append(np.flatnonzero(fresh), len(pieces)), np.empty_like(old)
        kernels.segment(worth, bounds, prices, self.guard_price, np.empty(run.size), np.empty(worth.shape, bool), new)

        def value(targets: Ints) -> Floats:
            guards = ~fresh & (np.diff(targets, prepend=-1) != 0)
            paid = (fresh | guards) * np.where(targets == barred, 0, prices[moves, targets])
            return worth[np.arange(len(pieces)), targets] - paid - guards * self.guard_price

        gains, changes = np.add.reduceat(value(new) - value(old), bounds[:-1]), []
        for move in np.flatnonzero((gains > GAIN) | (barred is not None)):
            part = slice(bounds[move], bounds[move + 1])
            first, later = slots[part.start], slots[part][1:]
            nearest = np.searchsorted((run.cells[later - 1] + run.cells[later]) / 2, np.arange(run.table.cells))
            changes.append(Change(gains[move], run.sources[first], run.symbols[first], new[part][nearest]))
        return sorted(changes, key=lambda change: -change.gain)
