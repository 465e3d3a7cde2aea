"""Rates from data: several starts, the summits that they find, and what can be said of each unknown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from tempo.arrays import Floats
from tempo.errors import LimitError
from tempo.markov.analysis import finite
from tempo.pepa.climbing import Climb, climb
from tempo.pepa.evidence import Evidence
from tempo.pepa.likelihood import Likelihood, Point
from tempo.pepa.uncertainty import MARGIN, Profile, flat_groups, observed_information
from tempo.progress import log
from tempo.wording import listing

_SCATTER = 1.2  # of the logarithms of later starts
_TIE = 1e-3
_MOST_SUMMITS = 24
_WORTH_CLIMBING = 30
_QUICK_FIT = 1e6  # transitions times observations
_SMALL_CHAIN = 500  # up to here a fast rate costs the E-step little


@dataclass(frozen=True)
class PepaFit:
    """`intervals` are 95% profile-likelihood intervals that span every fit in `alternatives` too.

    `indistinguishable` lists the groups of unknowns that the data cannot tell apart, and `undetermined` those whose
    interval is open at an end. `history` is the log-likelihood after each iteration from the start that won.
    """

    rates: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    log_likelihood: float
    indistinguishable: Sequence[Sequence[str]]
    undetermined: Sequence[str]
    alternatives: Sequence[Mapping[str, float]]
    history: Sequence[float]
    states: int
    read_as: str
    observations: int
    starts: int
    seed: int

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"intervals": {name: [low, finite(high)] for name, (low, high) in self.intervals.items()}}

    def __str__(self) -> str:
        width = max(4, *map(len, self.rates))
        lines = [self.read_as, "", f"{'Rate':<{width}}  {'Estimate':>10}  95% interval"]
        for name, (low, high) in self.intervals.items():
            upper = f"to {high:.4g}" if math.isfinite(high) else "or more"
            lines.append(f"{name:<{width}}  {self.rates[name]:>10.5g}  {low:.4g} {upper}{self._remark(name)}")
        lines += [
            "",
            f"Log-likelihood {self.log_likelihood:.4f}, from {self.observations:,} observations and {self.states:,} "
            f"states; best of {self.starts} start{'s' * (self.starts > 1)} (seed {self.seed}).",
        ]
        for rates in self.alternatives[:5]:
            lines.append("Fits about as well: " + ", ".join(f"{name} = {value:.4g}" for name, value in rates.items()))
        return "\n".join(lines)

    def _remark(self, name: str) -> str:
        others = [other for group in self.indistinguishable if name in group for other in group if other != name]
        return (
            f" (cannot be told from {listing(others)})"
            if others
            else " (not pinned down)" * (name in self.undetermined)
        )

    def doubts(self) -> list[str]:
        found = [f"The data cannot tell {listing(group, len(group))} apart" for group in self.indistinguishable]
        if self.undetermined:
            found.append(f"The data do not pin down {', '.join(self.undetermined)}: use the interval, not the estimate")
        if self.alternatives and not self.indistinguishable:
            found.append("Quite different rates fit about as well")
        return found


class _Summits:
    """The local maxima found so far."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self.found: list[tuple[Climb, Floats]] = []

    @property
    def best(self) -> tuple[Climb, Floats]:
        """Of equally good ones the first, which came from the user's own guess if any did."""
        peak = max(each.top.log_likelihood for each, _ in self.found)
        return next(pair for pair in self.found if pair[0].top.log_likelihood >= peak - _TIE)

    @property
    def plausible(self) -> list[tuple[Point, Floats]]:
        floor = self.best[0].top.log_likelihood - MARGIN + _TIE
        return [(each.top, information) for each, information in self.found if each.top.log_likelihood > floor]

    def knows(self, point: Point) -> bool:
        """Whether the point is within about half a standard error of a summit, and no higher."""
        return any(
            (point.at - each.top.at) @ (information + 0.01 * np.eye(len(point.at))) @ (point.at - each.top.at) < 0.25
            and point.log_likelihood < each.top.log_likelihood + _TIE
            for each, information in self.found
        )

    def climb_from(self, point: Point) -> None:
        ascent = climb(self._likelihood, point, self.knows)
        if not self.knows(ascent.top):
            hopeless = self.found and ascent.top.log_likelihood < self.best[0].top.log_likelihood - MARGIN
            information = ascent.top.information if hopeless else observed_information(self._likelihood, ascent.top)
            self.found.append((ascent, information))

    def try_exchanges(self) -> list[list[int]]:
        """Stages in a row can trade rates, and random starts often miss that. Returns the pairs that do."""
        pairs = []
        for ascent, information in self.found:  # the list grows, so that exchanges combine
            peak = self.best[0].top.log_likelihood
            if ascent.top.log_likelihood < peak - MARGIN:
                continue
            flat = flat_groups(information)
            for pair in map(list, combinations(range(len(information)), 2)):
                if len(self.found) >= _MOST_SUMMITS or any(set(pair) <= set(group) for group in flat):
                    continue
                point = self._exchanged(ascent.top, pair)
                if point and point.log_likelihood > peak - _WORTH_CLIMBING:
                    if self._is_symmetric(ascent.top, point, pair):
                        pairs.append(pair)
                    if not self.knows(point):
                        self.climb_from(point)
        return pairs

    def _exchanged(self, point: Point, pair: list[int]) -> Point | None:
        values = self._likelihood.coordinates.values(point.at)
        values[pair] = values[pair[::-1]]
        return self._likelihood.point(self._likelihood.coordinates.of(values))

    def _is_symmetric(self, point: Point, exchanged: Point, pair: list[int]) -> bool:
        if abs(point.log_likelihood - exchanged.log_likelihood) > _TIE:
            return False
        # Two estimates may just happen to agree, so try the exchange again with them moved apart.
        apart = self._likelihood.point(point.at - 0.5 * (np.arange(len(point.at)) == pair[0]))
        back = apart and self._exchanged(apart, pair)
        return bool(apart and back and abs(apart.log_likelihood - back.log_likelihood) < _TIE)


def estimate(evidence: Evidence, starts: int | None, seed: int) -> PepaFit:
    starts = starts or (20 if len(evidence.space.targets) * evidence.observations <= _QUICK_FIT else 5)
    likelihood, first, names = evidence.likelihood, evidence.first, evidence.space.model.unknown
    coordinates, summits = likelihood.coordinates, _Summits(likelihood)
    summits.climb_from(first)
    # Later starts scatter around the guess, moved to the time scale of the data.
    centre = first.at + np.median(summits.best[0].top.at - first.at) * np.isinf(coordinates.high)
    random = np.random.default_rng(seed)
    small = likelihood.chain.size <= _SMALL_CHAIN
    for number in range(1, starts):
        scatter = _SCATTER * (2.5 if small and number % 2 == 0 else 1)
        tries = (likelihood.point(centre + scatter * random.standard_normal(len(names))) for _ in range(100))
        if point := next(filter(None, tries), None):
            summits.climb_from(point)

    reach = math.log(1e4 if small else 30)
    for _ in range(5):
        pairs = summits.try_exchanges()
        ascent, information = summits.best
        profile = Profile(likelihood, ascent.top, reach)
        ends, rivals = _spans(profile, ascent.top, information, summits.plausible)
        if profile.highest.log_likelihood < ascent.top.log_likelihood + 10 * _TIE:
            break
        summits.climb_from(profile.highest)
    if not ascent.converged or summits.best[0] is not ascent:
        raise LimitError("The fit did not converge", "Give better first guesses, more --starts or fewer unknowns")

    def named(at: Floats) -> dict[str, float]:
        return dict(zip(names, coordinates.values(at).tolist(), strict=True))

    # The curvature also misleads at a kink, so a ridge counts only if the intervals bear it out.
    ridges = [group for group in flat_groups(information) if (ends[1] - ends[0])[group].max() > 1]
    low, high = named(ends[0]), named(ends[1])
    fit = PepaFit(
        named(ascent.top.at),
        {name: (low[name], high[name]) for name in names},
        ascent.top.log_likelihood,
        [[names[k] for k in group] for group in _merged([*pairs, *ridges, *(moved for _, moved in rivals)])],
        [names[k] for k in np.flatnonzero(np.isinf(ends).any(axis=0))],
        [named(rival.at) for rival, _ in rivals],
        ascent.history,
        len(evidence.space),
        evidence.read_as,
        evidence.observations,
        starts,
        seed,
    )
    for doubt in fit.doubts():
        log.warning(doubt)
    return fit


def _spans(
    profile: Profile, best: Point, information: Floats, plausible: list[tuple[Point, Floats]]
) -> tuple[Floats, list[tuple[Point, list[int]]]]:
    """The lower and upper ends over all summits; and the summits outside the best one's own, with where they differ."""
    unknowns = range(len(best.at))
    own = np.array([[profile.end(best, information, k, sign) for k in unknowns] for sign in (-1, 1)])
    ends, rivals = own.copy(), []
    for summit, its_information in plausible:
        if summit is best:
            continue
        if moved := np.flatnonzero((summit.at < own[0]) | (summit.at > own[1])).tolist():
            rivals.append((summit, moved))
        errors = np.sqrt(np.linalg.inv(its_information + 0.01 * np.eye(len(best.at))).diagonal())
        for k in unknowns:
            if summit.at[k] - 3 * errors[k] < ends[0, k] > -math.inf:
                ends[0, k] = min(ends[0, k], profile.end(summit, its_information, k, -1))
            if summit.at[k] + 3 * errors[k] > ends[1, k] < math.inf:
                ends[1, k] = max(ends[1, k], profile.end(summit, its_information, k, 1))
    return ends, rivals


def _merged(groups: list[list[int]]) -> list[list[int]]:
    merged: list[set[int]] = []
    for group in map(set, groups):
        merged = [other for other in merged if not other & group] + [group.union(*(o for o in merged if o & group))]
    return sorted(sorted(group) for group in merged if len(group) > 1)
