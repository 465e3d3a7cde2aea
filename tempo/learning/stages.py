"""What a domain needs to know of each state: how long cases stay, and what comes next after each length of stay.

The automaton draws the activity and its delay independently, but in a real log long waits end differently from short
ones. So a stay is cut into bands, each with its own shares of the exits. The counts are the log's own, which makes the
expected number of each activity in a case equal to the log's mean.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from tempo.arrays import Bools, Floats, Ints
from tempo.learning.automaton import Automaton
from tempo.learning.events import EventLog
from tempo.learning.positions import even_cuts
from tempo.learning.scoring import run_through

DONE = -1

_MOST_CUTS, _CANDIDATE_CUTS = 3, 64
_TRIAL_EVENTS, _LEAST_CASES, _CLOSE = 1_000_000, 100, 0.03


class Exit(NamedTuple):
    symbol: int
    target: int
    holds_up: bool


@dataclass(frozen=True, eq=False)
class Stage:
    """`delays` are the positive ones, in ascending order, each with its row of `exits`. `cuts` part them into bands."""

    state: int
    held_up: bool
    at_once: Counter[Exit]
    delays: Floats
    exits: Ints
    cuts: Floats

    @cached_property
    def bands(self) -> list[Counter[Exit]]:
        parts = np.split(self.exits, np.searchsorted(self.delays, self.cuts))
        return list(map(counted, parts)) if len(self.delays) else []


def find_stages(automaton: Automaton, log: EventLog) -> tuple[list[Stage], float | None]:
    """The stages, and the wait after which a case counts as held up, if they tell such cases apart."""
    run = run_through(automaton, log)
    at = np.flatnonzero(run.data.symbols >= 0)
    sources, last = run.states[at].astype(int), run.data.symbols[at + 1] < 0
    delays = np.ones(len(at)) if log.delays is None else log.delays
    limit, held = _hold_up(sources, delays, last)
    holds_up = ~held & ~last & (delays >= (limit or np.inf))
    exits = np.column_stack([log.codes, np.where(last, DONE, run.states[at + 1]), holds_up])
    keys, stages = 2 * sources + held, []
    guards: list[list[float]] = [[] for _ in range(automaton.states)]
    for edge in automaton.edges:
        guards[edge.source] += [edge.low] * bool(edge.low)
    order = np.lexsort((delays, keys))
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        state, is_held = int(sources[rows[0]]), bool(held[rows[0]])
        zero, rows = rows[delays[rows] == 0], rows[delays[rows] > 0]
        cuts = _cuts(delays[rows], exits[rows], guards[state], [limit] if limit and not is_held else [])
        stages.append(Stage(state, is_held, counted(exits[zero]), delays[rows], exits[rows], cuts))
    return stages, limit


def counted(exits: Ints) -> Counter[Exit]:
    tallies = Counter(zip(*exits.T.tolist(), strict=True))
    return Counter({Exit(code, target, bool(holds)): count for (code, target, holds), count in sorted(tallies.items())})


def _cuts(delays: Floats, exits: Ints, guards: list[float], given: list[float]) -> Floats:
    """Add the cut with the most evidence that the exits differ on its two sides, for as long as there is one."""
    if not len(delays):
        return np.empty(0)
    points = np.array([*given, *guards, *even_cuts(delays, _CANDIDATE_CUTS)])
    points = points[(delays[0] < points) & (points <= delays[-1])]
    places, firsts = np.unique(np.searchsorted(delays, points), return_index=True)
    points, kinds = points[firsts], np.unique(exits @ [1 << 32, 2, 1], return_inverse=True)[1]
    running = np.zeros((len(points) + 2, kinds.max() + 1))
    np.add.at(running, (np.searchsorted(places, np.arange(len(delays)), "right") + 1, kinds), 1)
    running = running.cumsum(axis=0)
    weights = running[-1] / len(delays) * np.sqrt(running.shape[1])

    def evidence(chosen: set[int]) -> float:
        counts = np.diff(running[[0, *sorted(k + 1 for k in chosen), -1]], axis=0)
        within = (gammaln(counts + weights) - gammaln(weights)).sum()
        between = (gammaln(weights.sum()) - gammaln(counts.sum(axis=1) + weights.sum())).sum()
        return round(within + between - len(chosen) * (2 + np.log1p(len(points))), 6)

    chosen = set(np.flatnonzero(np.isin(points, given)).tolist())
    for _ in range(_MOST_CUTS + len(guards)):
        if (best := max([chosen, *(chosen | {k} for k in range(len(points)))], key=evidence)) == chosen:
            break
        chosen = best
    return points[sorted(chosen)]


def _hold_up(sources: Ints, delays: Floats, last: Bools) -> tuple[float | None, Bools]:
    """Long waits often come in the same cases. Spread over all cases, they would make the typical one too slow.

    If that shows in the median duration, stages remember whether a case has had one wait as long as that median.
    This gives the wait, and whether each event comes after such a one.
    """
    cases: Ints = np.cumsum(last) - last
    durations = np.bincount(cases, delays)
    median = float(np.median(durations))
    limit = median * (1 + 1e-9)  # clear of any delay that equals it, in any unit
    long_waits: Ints = np.cumsum(delays >= limit) - (delays >= limit)
    held: Bools = long_waits > long_waits[np.flatnonzero(np.append(True, last[:-1]))][cases]
    if median > 0 and held.any() and len(durations) >= _LEAST_CASES:
        plain, remembering = (abs(_median(keys, delays, last) / median - 1) for keys in (sources, 2 * sources + held))
        if plain > _CLOSE + remembering:
            return limit, held
    return None, np.zeros(len(delays), bool)


def _median(keys: Ints, delays: Floats, last: Bools) -> float:
    """Of cases put together from the log's events, each drawn from those with the key that the one before led to."""
    rng, order, sizes = np.random.default_rng(0), np.argsort(keys, kind="stable"), np.bincount(keys)
    firsts, durations = np.cumsum(sizes) - sizes, np.zeros(_TRIAL_EVENTS * last.sum() // len(last) + 1)
    running, now = np.arange(len(durations)), np.full(len(durations), keys[0])
    while len(running):
        events = order[firsts[now] + rng.integers(sizes[now])]
        durations[running] += delays[events]
        running, now = running[~last[events]], keys[events[~last[events]] + 1]
    return float(np.median(durations))
