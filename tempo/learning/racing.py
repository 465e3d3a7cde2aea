"""A stay as a race, with a clock for each activity that can end it.

If machines wear out, and are also shut down at random, the share of crashes rises smoothly with the age. Bands would
make it jump, and a plan would take that jump for the time to act. So where bands are needed at all, BIC chooses
between them and a race, in which each clock is fitted with the other activities as censoring.
"""

import math
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.delays.laws import Gamma, Law
from tempo.fitting.durations import Durations
from tempo.fitting.parametric import fit_alternatives
from tempo.learning.adjusting import TOLERANCE, criterion, least_move, moved
from tempo.learning.stages import Exit, Stage, counted
from tempo.learning.stays import Stay

_MOST_CLOCKS, _LEAST_STAYS = 3, 10  # a plan's size is the product of the clocks' phases
_FURTHEST = 1000  # times the longest stay
_AGES = 2000


def fit_race(stage: Stage, banded: Stay) -> list[tuple[Law, Counter[Exit]]]:
    """The clocks with their exits, the commonest first; or none, if the bands do better."""
    delays, clocks = stage.delays, _clocks(stage.exits[:, 0])
    if not len(stage.cuts) or banded.timeout or stage.exits[:, 2].any() or not clocks.any():
        return []
    samples = [Durations.of(delays, clocks == clock) for clock in range(clocks.max() + 1)]
    laws, sizes = zip(*(_likeliest(sample, _FURTHEST * delays[-1]) for sample in samples), strict=True)
    ages = np.append(0, np.geomspace(delays[0] / 100, _FURTHEST * delays[-1], _AGES))
    wanted = np.append(np.bincount(clocks) / len(delays), delays.mean())

    def misses(by: Floats) -> Floats:
        return np.log(np.maximum(_shares_and_mean(map(moved, laws, by), ages), 1e-300) / wanted)

    by = least_move(misses, np.ones(len(laws)))
    race = [(law, counted(stage.exits[clocks == clock])) for clock, law in enumerate(map(moved, laws, by))]
    fit = sum(sample.log_likelihood(law) for sample, (law, _) in zip(samples, race, strict=True))
    ours = criterion(fit, sum(sizes), len(delays)) + _of_exits([exits for _, exits in race], len(delays))
    theirs = banded.criterion + _of_exits(stage.bands, len(delays)) + criterion(0, len(stage.cuts), len(delays))
    return race if np.abs(misses(by)).max() < TOLERANCE and ours < theirs else []


def _clocks(symbols: Ints) -> Ints:
    """For each stay. Rare activities share the last clock."""
    counts = np.bincount(symbols)
    order = np.argsort(-counts, kind="stable")
    own = min(_MOST_CLOCKS, int(np.sum(counts >= _LEAST_STAYS)))
    return np.minimum(np.argsort(order), max(own - 1, 0))[symbols]


def _likeliest(sample: Durations, most_mean: float) -> tuple[Law, int]:
    """A named law, and the number of its parameters."""
    fits: list[tuple[Law, int]] = [(Gamma(1, sample.exposure / sample.failures), 1)]
    for each in fit_alternatives(sample):
        with suppress(OverflowError):  # a tail too heavy to have a mean
            fits += [(each.law, 2)] if each.law.mean < most_mean else []
    return min(fits, key=lambda fit: criterion(sample.log_likelihood(fit[0]), fit[1], int(sample.total)))


def _shares_and_mean(laws: Iterable[Law], ages: Floats) -> Floats:
    """How often each clock wins, and the mean time that the race takes."""
    with np.errstate(over="ignore", divide="ignore"):
        hazards = np.minimum([law.cumulative_hazard(ages) for law in laws], 1e6)
    survival, steps = np.exp(-hazards.sum(axis=0)), np.diff(hazards)
    shares = steps / np.maximum(steps.sum(axis=0), 1e-300) @ -np.diff(survival)
    return np.append(shares, np.trapezoid(survival, ages))


def _of_exits(groups: list[Counter[Exit]], stays: int) -> float:
    """The criterion of drawing each exit from those of its group."""
    fit = sum(count * math.log(count / exits.total()) for exits in groups for count in exits.values())
    return criterion(fit, sum(len(exits) - 1 for exits in groups), stays)
