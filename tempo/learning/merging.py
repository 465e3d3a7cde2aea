"""Red-blue state merging with splits on time guards: RTI+, and with Hoeffding's test and no delays, ALERGIA.

Red states are final. A blue state is the root of a prefix tree, and is kept as the tails of the cases that reach it.
The most visited one is split if early and late arrivals differ. Otherwise it is merged into the red state that is
most like it, the start included, or turns red if all differ. Folding its tails into the red states is the
determinization: they follow the red guards, and join the trees of the blue states that they come to.
"""

import heapq
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.learning import kernels, prefix_tree
from tempo.learning.comparing import Test
from tempo.learning.positions import ENDS, GOES_ON, Positions, even_cuts
from tempo.learning.transitions import Transitions, most_states
from tempo.progress import checkpoint

_MOST_TAILS = 4000  # of one state in one test
_SPLIT_POINTS = 16
_FIRST_TRIED = 16  # red states
_FEW_SYMBOLS = 16


def _thinned(tails: Ints) -> Ints:
    return np.ascontiguousarray(tails[:: -(-len(tails) // _MOST_TAILS)])


def _points(cells: Ints) -> Floats:
    return np.ceil(even_cuts(np.sort(cells + 1.0), _SPLIT_POINTS) - 1)


class Merger:
    """A blue state goes by the number of its open edge: see `kernels.fold`."""

    def __init__(self, data: Positions, test: Test, significance: float) -> None:
        self.data, self.test, self.significance = data, test, significance
        self.most = most = most_states(data.alphabet)
        self.table = Transitions.by_symbol(np.full(data.alphabet, most), most + 1, len(data.cuts) + 1)
        self.table.targets[most] = -1  # the row of the moves that are open for all delays
        self.counts = np.zeros((most, data.width + 1), np.int32)
        self.visits, self.visited = np.empty((most, _MOST_TAILS), np.int64), np.zeros(most, np.int64)
        self.reds = 1
        self.blues: defaultdict[int, list[Ints]] = defaultdict(list)
        self.waiting = Counter[int]()  # the number of tails of each
        self.queue: list[tuple[int, int]] = []  # a heap, in which a blue state has an entry for each size it has had

    def run(self) -> Transitions:
        """Moves that the log never makes lead to the start."""
        self._fold(self.data.starts.copy(), 0)
        while self.queue:
            size, blue = heapq.heappop(self.queue)
            if self.waiting[blue] == -size:
                checkpoint(f"Merging states: {self.reds} so far")
                del self.waiting[blue]
                self._decide(blue, np.concatenate(self.blues.pop(blue)))
        rows, targets = self.table.rows[:, : self.reds], self.table.targets
        return Transitions.of(rows, np.where((targets >= 0) & (targets < self.reds), targets, 0))

    def _decide(self, blue: int, tails: Ints) -> None:
        move, low = divmod(blue, self.table.cells)
        source, symbol = divmod(move, self.data.alphabet)
        sample, row = _thinned(tails), self.table.rows[symbol, source]
        tree, targets = prefix_tree.grow(self.data, sample), self.table.targets[row]
        if (cell := self._split_point(sample, tree)) is not None:
            late = (targets == -1 - low) & (np.arange(len(targets)) >= cell)
            self.table = self.table.changed([symbol], [source], [np.where(late, -1 - cell, targets)])
            early = self.data.cells[tails - 1] < cell
            self._wait(blue, tails[early])
            self._wait(blue - low + cell, tails[~early])
            return
        target = self._most_alike(sample, tree)
        if row == self.most:
            self.table.rows[symbol, source] = target
        else:
            targets[targets == -1 - low] = target
        self.reds = max(self.reds, target + 1)
        self._fold(tails, target)

    def _wait(self, blue: int, tails: Ints) -> None:
        self.blues[blue].append(tails)
        self.waiting[blue] += len(tails)
        heapq.heappush(self.queue, (-self.waiting[blue], blue))

    def _fold(self, tails: Ints, state: int) -> None:
        table, stops = self.table, np.empty(len(tails), np.int64)
        tallies = self.counts, self.visits, self.visited
        kernels.fold(table.rows, table.targets, *self.data.arrays, state, tails, stops, *tallies)
        order = np.argsort(stops, kind="stable")
        tails, stops = tails[order], stops[order]
        firsts = np.flatnonzero(np.diff(stops, prepend=-1))
        for blue, (first, beyond) in zip(stops[firsts].tolist(), pairwise([*firsts.tolist(), None]), strict=True):
            self._wait(blue, tails[first:beyond])

    def _excess(self, one: Floats, other: Floats, tries: int = 1) -> Floats:
        """The test runs twice, on the roots and on the whole trees, where a clear difference of roots could drown."""
        blocks = self.data.blocks
        if self.data.alphabet > _FEW_SYMBOLS:
            features, blocks = blocks.narrowed(one.sum(axis=0) + other.sum(axis=0) > 0)
            nodes = np.arange(len(features))[:, None]
            one, other = one[:, nodes, features], other[:, nodes, features]
        one, other = np.broadcast_arrays(one, other)
        return self.test(one, other, blocks, self.significance / (2 * tries))

    def _split_point(self, tails: Ints, tree: Ints) -> int | None:
        """The first late cell of the best split: a rough scan decides whether to split, and a fine one where."""
        cells = self.data.cells[tails - 1]
        if len(tails) < 2 * prefix_tree.LEAST_TAILS or not len(points := _points(cells)):
            return None
        if (excess := self._split_excess(tails, tree, points)).max() <= 0:
            return None
        low, _, high = np.concatenate([[0], points, [np.inf]])[excess.argmax() :][:3]
        points = np.union1d(points, _points(cells[(low <= cells) & (cells < high)]))
        return int(points[self._split_excess(tails, tree, points).argmax()])

    def _split_excess(self, tails: Ints, tree: Ints, points: Floats) -> Floats:
        """The counts at each point are those at the one before, plus the tails between the two."""
        groups = np.searchsorted(points, self.data.cells[tails - 1], "right")
        running = prefix_tree.count(self.data, tree, tails, groups).cumsum(axis=0)
        early, late = running[:-1], running[-1] - running[:-1]
        return np.maximum(*(self._excess(early[:, :end], late[:, :end], len(points)) for end in (1, None)))

    def _most_alike(self, tails: Ints, tree: Ints) -> int:
        """The likeliest red state that passes the test, or the next free number if all of them differ.

        So likelihood settles even an edge that is too rare for any test.
        """
        own = prefix_tree.count(self.data, tree, tails)
        ranked = np.argsort(-self._likelihoods(own[0, 0]), kind="stable")
        if not own[0, 0, GOES_ON] and not self.counts[0, ENDS] and self.reds < self.most:
            ranked = ranked[ranked > 0]  # these tails all end, and the start shows nothing that a test could tell by
        for reds in (ranked[:_FIRST_TRIED], ranked[_FIRST_TRIED:]):
            if len(reds) and len(alike := self._passing(reds, own, tree, len(tails))):
                return int(alike[0])
        return self.reds if self.reds < self.most else int(ranked[0])

    def _likelihoods(self, counts: Floats) -> Floats:
        """Of these features in each red state, in which every feature has half a count more."""
        blocks, reds, shown = self.data.blocks, self.counts[: self.reds, :-1], np.flatnonzero(counts)
        events = reds[:, blocks.firsts[2] :].sum(axis=1)  # each shows one symbol and one bin
        totals = np.column_stack([reds[:, GOES_ON] + reds[:, ENDS], events, events]) + blocks.sizes / 2
        return np.log(reds[:, shown] + 0.5) @ counts[shown] - np.log(totals) @ blocks.sums(counts)

    def _passing(self, reds: Ints, own: Floats, tree: Ints, tails: int) -> Ints:
        reds = reds[self._excess(own[:, :1], self.counts[reds, None, :-1].astype(float)) <= 0]
        if not len(reds) or len(tree) == 1:
            return reds
        sizes = np.minimum(self.visited[reds], 20 * tails)
        visits = np.concatenate([self.visits[red, :size] for red, size in zip(reds, sizes, strict=True)])
        theirs = prefix_tree.count(self.data, tree, visits, np.repeat(np.arange(len(reds)), sizes))
        return reds[self._excess(own, theirs) <= 0]
