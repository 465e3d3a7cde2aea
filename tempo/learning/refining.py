"""Climb from a finished automaton to one with more evidence.

State merging decides early, on little data, and never looks back. Here every decision is open again: edges are
redirected and their guards moved, states are merged or dissolved, and a state is copied for an edge that it serves
badly. Each change is proposed from an estimate, and kept only if the exact evidence rises.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from zlib import crc32

import numpy as np

from tempo import wording
from tempo.arrays import Ints
from tempo.learning import prefix_tree
from tempo.learning.evidence import Prior
from tempo.learning.positions import FIRST_SYMBOL, Positions
from tempo.learning.redirecting import GAIN, Redirections, changed
from tempo.learning.runs import Run
from tempo.learning.transitions import Transitions, most_states
from tempo.progress import checkpoint

_PATIENCE = 3  # changes of one kind that may fail in a row, even after their edges have settled
_MOST_FAILED_BATCHES = 6
_LEAST_BATCH = 10  # pairs of states
_SLOW = 0.8
_COPY_GROUPS = 12  # of cells: the places at which a copy may cut an edge
_LEAST_WORK, _WORK_PER_POSITION = 1e9, 5e3  # in steps of a kernel, so that the result is the same on any machine
_LEAST_ROOM = 1_000_000  # entries of the arrays from which changes are proposed


def _disjoint(pairs: list[list[int]]) -> list[list[int]]:
    taken, kept = set[int](), []
    for pair in pairs:
        if taken.isdisjoint(pair):
            taken.update(pair)
            kept.append(pair)
    return kept


def _merged(run: Run, pairs: Ints) -> Transitions:
    """For each symbol, the edges of the busier state of a pair stay."""
    (kept, gone), rows, numbers = pairs.T, run.table.rows.copy(), np.arange(run.size)
    traffic = run.counts.T[FIRST_SYMBOL:][: run.data.alphabet]
    rows[:, kept] = np.where(traffic[:, gone] > traffic[:, kept], rows[:, gone], rows[:, kept])
    numbers[gone] = kept
    return Transitions.of(rows, numbers[run.table.targets])


class Refiner:
    def __init__(self, data: Positions) -> None:
        self.data, self.room = data, _LEAST_ROOM + len(data.symbols)
        self.work_left = _LEAST_WORK + _WORK_PER_POSITION * len(data.symbols)
        self._latest_tidy: Run | None = None

    def refine(self, table: Transitions) -> Run:
        run, best, self.tried = self._run(table), -np.inf, set[tuple[str, int]]()
        while self.work_left > 0:
            self.prior = Prior.suiting(run)
            self._evidence = lru_cache(maxsize=2)(self.prior.evidence)
            if (evidence := self._evidence(run)) <= best + GAIN:
                break
            run, best = self._grown(self._shrunk(self._settled(run))), evidence
        return self._tidy(run)

    def _affords(self, work: float) -> bool:
        self.work_left -= work
        return self.work_left > 0

    def _run(self, table: Transitions) -> Run:
        checkpoint(f"Refining: {wording.plural(table.states, 'state')}")
        run = Run(self.data, table)
        self.work_left -= 2 * len(self.data.symbols) + 20 * (table.rows.size + len(run.flow)) + 50_000
        return run

    def _tidy(self, run: Run) -> Run:
        if run is not self._latest_tidy:
            self._latest_tidy = run = self._run(run.tidied())
        return run

    def _is_new(self, kind: str, run: Run) -> bool:
        """Whether this kind of change has yet to be tried on these edges."""
        edges = np.stack([each[run.new_edge] for each in (run.sources, run.symbols, run.cells, run.targets)])
        key, known = (kind, crc32(edges.data)), len(self.tried)
        self.tried.add(key)
        return len(self.tried) > known

    def _beats(self, new: Run, old: Run) -> bool:
        return self._evidence(old) + GAIN < self._evidence(new)

    def _affords_redirections(self, run: Run) -> bool:
        pieces = min(self.room / run.size, len(run.flow))
        return self._affords((len(self.data.symbols) + 4 * pieces + 40 * run.new_edge.sum()) * run.size)

    def _redirected(self, run: Run) -> Run | None:
        """Changes can spoil each other, so a batch that fails is halved."""
        if not (self._is_new("redirect", run) and self._affords_redirections(run)):
            return None
        start = run = self._tidy(run)
        batches, failures = [Redirections(run, self.prior, self.room).best()], 0
        while batches and batches[-1] and failures < _MOST_FAILED_BATCHES:
            batch = batches.pop()
            if self._beats(new := self._run(changed(run.table, batch)), run):
                run = new
            else:
                failures += 1
                batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]] if len(batch) > 1 else []
        return None if run is start else run

    def _settled(self, run: Run, rounds: int = 20) -> Run:
        for _ in range(rounds):
            if (new := self._redirected(run)) is None:
                break
            run = new
        return run

    def _improved(self, run: Run, propose: Callable[[Run], Iterator[Transitions]]) -> Run | None:
        """The first proposal that gains as it is, or else one that does once the edges have adapted to it."""
        if self.work_left <= 0 or not self._is_new(propose.__name__, run):
            return None
        failed, goal = [], self._evidence(run) + GAIN
        for table in propose(run):
            if (evidence := self._evidence(new := self._run(table))) > goal:
                return new
            failed.append((evidence, table))
            if len(failed) == 3 * _PATIENCE or self.work_left <= 0:
                break
        for _, table in sorted(failed, key=lambda each: -each[0])[:_PATIENCE]:
            if adapted := self._caught_up(self._run(table), goal):
                return adapted
        return None

    def _caught_up(self, run: Run, goal: float) -> Run | None:
        """Redirect for as long as each round closes a good part of the gap."""
        gap = goal - self._evidence(run)
        while new := self._redirected(run):
            run, before, gap = new, gap, goal - self._evidence(new)
            if gap < 0:
                return run
            if gap > _SLOW * before:
                break
        return None

    def _shrunk(self, run: Run) -> Run:
        for propose in (self._merges, self._removals):
            while new := self._improved(run := self._tidy(run), propose):
                run = new
            run = self._settled(run)
        return run

    def _grown(self, run: Run) -> Run:
        while new := self._improved(run := self._tidy(run), self._copies):
            run = self._settled(new, 1)
        return self._settled(run)

    def _merges(self, run: Run) -> Iterator[Transitions]:
        """Pairs of states, the most alike first. If many pairs promise to gain, they are first tried all at once."""
        if not self._affords(5 * run.size * int(np.count_nonzero(run.counts))):
            return
        gains = self.prior.of_joining(run.counts)
        pairs = np.column_stack(np.triu_indices(run.size, 1))[np.argsort(-gains, kind="stable")]
        batch = _disjoint(pairs[: min(np.count_nonzero(gains > 0), 10 * run.size)].tolist())
        while len(batch) >= _LEAST_BATCH:
            yield _merged(run, np.array(batch))
            batch = batch[: len(batch) // 4]
        for pair in pairs:
            yield _merged(run, pair[None])

    def _removals(self, run: Run) -> Iterator[Transitions]:
        """States whose arrivals can each go elsewhere, the least loss first."""
        if not (self._affords(100_000 * run.size) and self._affords_redirections(run)):
            return
        redirections = Redirections(run, self.prior, self.room)
        plans = [redirections.avoiding(state) for state in range(1, run.size)]
        for plan in sorted(plans, key=lambda plan: -sum(change.gain for change in plan)):
            yield changed(run.table, plan)

    def _copies(self, run: Run) -> Iterator[Transitions]:
        """Give an edge, or its early or late part, a copy of its target. Those that differ most from it go first."""
        data, cells = self.data, run.table.cells
        if run.size >= most_states(data.alphabet):
            return
        new_group = run.new_edge | (np.diff(run.cells * _COPY_GROUPS // cells, prepend=-1) != 0)
        new_group = run.thinned(new_group, self.room // (2 * data.width))
        at, groups = np.flatnonzero(data.symbols >= 0), run.pieces_of_events(new_group)
        running = prefix_tree.count(data, prefix_tree.root(data), at + 1, groups)[:, 0].cumsum(axis=0)
        running = np.vstack([np.zeros(data.width), running])
        bounds, opens = np.append(np.flatnonzero(new_group), len(run.flow)), run.new_edge[new_group]
        edge_bounds, edge = np.append(np.flatnonzero(opens), len(opens)), np.cumsum(opens) - 1
        inner = np.flatnonzero(~opens)
        lows = np.concatenate([edge_bounds[:-1], edge_bounds[edge[inner]], inner])
        highs = np.concatenate([edge_bounds[1:], inner, edge_bounds[edge[inner] + 1]])
        part, targets = running[highs] - running[lows], run.targets[bounds[lows]]
        gains = self.prior.of_counts(part) + self.prior.of_counts(run.counts[targets] - part)
        gains -= self.prior.of_counts(run.counts)[targets]
        gains[len(edge_bounds) - 1 :] -= self.prior.guard_price
        gains[(part == run.counts[targets]).all(axis=1)] = -np.inf
        self.work_left -= 10 * (len(at) + part.size)
        order = np.argsort(-gains, kind="stable")
        for best in order[np.sort(np.unique(edge[lows[order]], return_index=True)[1])]:
            first, beyond = bounds[lows[best]], bounds[highs[best]]
            low = 0 if run.new_move[first] else run.cells[first]
            high = cells if beyond == len(run.flow) or run.new_move[beyond] else run.cells[beyond]
            symbol, source = run.symbols[first], run.sources[first]
            row = run.table.targets[run.table.rows[symbol, source]].copy()
            row[low:high] = run.size
            yield run.table.with_copy(targets[best]).changed([symbol], [source], [row])
