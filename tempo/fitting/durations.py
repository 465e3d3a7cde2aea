"""Observed durations, in the form that likelihoods use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tempo.arrays import Floats, Ints
from tempo.delays.laws import Law


@dataclass(frozen=True, eq=False)
class Durations:
    """Weights on distinct, ascending `times`.

    At each time, `ended` durations ended, `censored` ones were last seen running, and `entered` ones came under
    watch. Besides, `within[k]` of them ended between `times[lower[k]]` and `times[upper[k]]`.
    """

    times: Floats
    ended: Floats
    censored: Floats
    entered: Floats
    lower: Ints
    upper: Ints
    within: Floats

    @classmethod
    def of(
        cls,
        times: ArrayLike,
        observed: ArrayLike = True,
        weights: ArrayLike = 1.0,
        entry: ArrayLike = 0.0,
        upper: ArrayLike | None = None,
    ) -> "Durations":
        """From checked rows, merging ties. An `observed` row ended at its time or, with `upper`, up to that."""
        low = np.asarray(times, dtype=float)
        high = np.where(observed, low if upper is None else upper, np.inf)
        weight, start = (np.broadcast_to(np.asarray(column, dtype=float), low.shape) for column in (weights, entry))
        low, high, weight, start = (column[weight > 0] for column in (low, high, weight, start))
        ended, censored, late = high == low, high == np.inf, start > 0
        between = ~ended & ~censored
        grid, places = np.unique(np.concatenate([low, high[between], start[late]]), return_inverse=True)
        at_low, at_high, at_start = np.split(places, [len(low), len(low) + between.sum()])
        pairs, pair = np.unique(at_low[between] * len(grid) + at_high, return_inverse=True)

        def total(where: Ints, amounts: Floats, size: int = len(grid)) -> Floats:
            return np.bincount(where, amounts, size).astype(float)

        return cls(
            grid,
            total(at_low, weight * ended),
            total(at_low, weight * censored),
            total(at_start, weight[late]),
            *np.divmod(pairs, len(grid)),
            total(pair, weight[between], len(pairs)),
        )

    @cached_property
    def gaps(self) -> Floats:
        return np.diff(self.times, prepend=0.0)

    @cached_property
    def has_late_entries(self) -> bool:
        return bool(self.entered.any())

    @property
    def failures(self) -> float:
        return float(self.ended.sum() + self.within.sum())

    @property
    def total(self) -> float:
        return self.failures + float(self.censored.sum())

    @property
    def first_watched(self) -> float:
        """The least age that any duration was watched at."""
        from_new = self.entered.sum() < self.total * (1 - 1e-12)
        return 0.0 if from_new else float(self.times[self.entered > 0][0])

    @property
    def midpoints(self) -> Floats:
        return (self.times[self.lower] + self.times[self.upper]) / 2

    @property
    def exposure(self) -> float:
        """The total time under watch, with intervals taken at their middle."""
        return float(self.times @ (self.ended + self.censored - self.entered) + self.within @ self.midpoints)

    def log_likelihood(self, law: Law) -> float:
        with np.errstate(all="ignore"):
            ended, total = self.ended > 0, 0.0
            if self.censored.any() or self.has_late_entries or len(self.within):
                hazards, net = law.cumulative_hazard(self.times), self.entered - self.censored
                low, high = hazards[self.lower], hazards[self.upper]
                total += net[net != 0] @ hazards[net != 0] + self.within @ (np.log(-np.expm1(low - high)) - low)
            total += float(self.ended[ended] @ law.log_density(self.times[ended]))
        return float(total) if np.isfinite(total) else -np.inf

    def kaplan_meier(self) -> tuple[Floats, Floats]:
        """The times of failures, and the estimated survival just after each. Intervals count at their middle."""
        times, places = np.unique(np.concatenate([self.times, self.midpoints]), return_inverse=True)
        ended = np.bincount(places, np.concatenate([self.ended, self.within])).astype(float)
        leaving = ended + np.bincount(places[: len(self.times)], self.censored - self.entered, len(times))
        at_risk, failed = np.cumsum(leaving[::-1])[::-1], ended > 0
        return times[failed], np.cumprod(1 - ended[failed] / np.maximum(at_risk, ended)[failed])
