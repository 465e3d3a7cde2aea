"""The law of the time that cases stay in a stage.

The bands of a stage decide what comes next, so a law must give each band its share, and the mean must be right for a
domain's costs. Each fit is moved as little as it takes to meet these, and of those that do, BIC chooses.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import gammaincc

from tempo.arrays import Floats
from tempo.delays.laws import Fixed, Gamma, Law
from tempo.delays.phase_type import PhaseType
from tempo.fitting.durations import Durations
from tempo.fitting.parametric import fit_alternatives
from tempo.fitting.search import Search
from tempo.learning.adjusting import TOLERANCE, criterion, least_move, moved
from tempo.learning.stages import Stage

ROUGH = 0.03  # an error that is too great
_ORDERS = (2, 4, 8, 16, 32)
_NARROW = 0.02  # delays within this share of each other are one fixed delay
_LEAST_TIMEOUTS = 5
_UNNAMED = 3  # parameters charged to a phase-type law, since a user can read and change a named one
_AGES = 400  # at which survival is summed, for the mean up to a timeout


@dataclass(frozen=True, order=True)
class Stay:
    """With a `timeout`, the last band is that fixed delay, and `law` races with it. The better stay is the lesser.

    `error` is the greatest relative error of the mean or of a band's share, if that is over the tolerance.
    """

    error: float
    criterion: float
    law: Law = field(compare=False)
    timeout: float | None = field(default=None, compare=False)


def _is_narrow(delays: Floats) -> bool:
    return bool(delays[-1] - delays[0] <= _NARROW * delays[0])


def fit_stage(stage: Stage) -> tuple[Stage, Stay]:
    """The stage loses the bands that no law can give their share, as when a narrow one holds one common delay.

    Such a band would make its exits too rare, whereas fewer bands only blur the age at which they come.
    """
    while (stay := fit_stay(stage.delays, stage.cuts)).error > ROUGH and len(stage.cuts):
        shares = -np.diff(stay.law.survival(stage.cuts), prepend=1, append=0)
        lacking = int(np.argmin(shares / [exits.total() for exits in stage.bands]))
        stage = replace(stage, cuts=np.delete(stage.cuts, max(lacking - 1, 0)))
    return stage, stay


def fit_stay(delays: Floats, cuts: Floats) -> Stay:
    """`delays` are positive and ascending, and `cuts` part them into bands, none of them empty."""
    if not len(cuts) and _is_narrow(delays):
        return Stay(0, 0, Fixed(float(delays.mean())))
    last = delays[np.searchsorted(delays, cuts[-1]) :] if len(cuts) else delays[:0]
    if len(last) < _LEAST_TIMEOUTS or not _is_narrow(last):
        return _Fitter(delays, cuts, None).best()
    timeout = float(last.mean())
    delays = np.append(np.minimum(delays[: -len(last)], timeout), np.full(len(last), timeout))
    return _Fitter(delays, np.append(cuts[:-1], timeout), timeout).best()


class _Fitter:
    def __init__(self, delays: Floats, cuts: Floats, timeout: float | None) -> None:
        self.cuts, self.timeout, self.mean, self.size = cuts, timeout, float(delays.mean()), len(delays)
        self.shares = np.bincount(np.searchsorted(cuts, delays, "right")) / len(delays)
        self.data = Durations.of(delays, delays < (timeout or np.inf))
        self.ages = np.append(0, np.geomspace(delays[0] / 100, delays[-1], _AGES))

    def best(self) -> Stay:
        best = self._judged(Gamma(1, self.data.exposure / self.data.failures), 1)
        best = min([best, *(self._judged(self._named(each.law), 2) for each in fit_alternatives(self.data))])
        search, last = Search(self.data, 0), math.inf
        for phases in _ORDERS:
            if phases > 2 * self.size or (phases > self.size / 2 and not best.error):
                break
            found = search.rough_hyper_erlang(phases)
            stay = self._judged(self._mixture(found.model.law()), found.parameters + _UNNAMED)
            best, plain = min(best, stay), criterion(found.log_likelihood, found.parameters, self.size)
            if plain > last and not best.error:
                break
            last = plain
        return best

    def _judged(self, law: Law, parameters: int) -> Stay:
        error = float(np.abs(np.expm1(self._misses(law.survival, law.mean))).max())
        fit = criterion(self.data.log_likelihood(law), parameters, self.size)
        return Stay(round(error, 2) * (error > TOLERANCE), fit, law, self.timeout)

    def _misses(self, survival: Callable[[Floats], Floats], mean: float) -> Floats:
        """The logs of what a law has over what the log has. A timeout cuts the law short, and so its mean."""
        shares = np.maximum(-np.diff(survival(self.cuts), prepend=1, append=0), 1e-300)
        if self.timeout:
            mean = float(np.trapezoid(survival(self.ages), self.ages))
        return np.log(np.append(shares / self.shares, mean / self.mean))

    def _named(self, law: Law) -> Law:
        def misses(by: Floats) -> Floats:
            return self._misses((new := moved(law, *by)).survival, new.mean)

        try:
            return moved(law, *least_move(misses, np.ones(2)))
        except OverflowError:  # a tail too heavy to have a mean
            return Gamma(1, self.mean)

    def _mixture(self, law: PhaseType) -> Law:
        """A hyper-Erlang law. The weight and the rate of a branch may move the further, the less it is used."""
        generator = law.generator
        firsts = np.flatnonzero(np.append(0, generator.diagonal(1)) == 0)
        lengths, rates = np.diff(firsts, append=law.phases), -generator.diagonal()[firsts]
        weights = np.maximum(law.initial[firsts], 1e-3 / self.size)

        def branches(by: Floats) -> tuple[Floats, Floats]:
            shares, speeds = np.exp(by.reshape(2, -1))
            return weights * shares / (weights @ shares), speeds

        def misses(by: Floats) -> Floats:
            shares, speeds = branches(by)
            mean = float(shares @ (lengths / (rates * speeds)))
            return self._misses(lambda ages: gammaincc(lengths, np.outer(ages, rates * speeds)) @ shares, mean)

        initial = np.zeros(law.phases)
        initial[firsts], speeds = branches(least_move(misses, np.append(weights, weights * lengths) ** -0.5))
        return PhaseType(initial, generator * np.repeat(speeds, lengths)[:, None])
