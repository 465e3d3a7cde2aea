"""Weibull, lognormal and gamma fits, to set beside a phase-type fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from tempo.arrays import Floats
from tempo.delays.laws import Gamma, Law, Lognormal, Weibull
from tempo.delays.stored import Named
from tempo.fitting.condensing import condense
from tempo.fitting.durations import Durations
from tempo.fitting.search import aic

# Each family by a typical duration and a relative spread, which are nearly independent and keep the search simple.
_FAMILIES: dict[str, Callable[[float, float], Named]] = {
    "weibull": lambda size, spread: Weibull(1 / spread, size),
    "lognormal": lambda size, spread: Lognormal(math.log(size), spread),
    "gamma": lambda size, spread: Gamma(spread**-2, size * spread**2),
}
_BOUNDS = np.array([(-100, 100), (math.log(1e-4), math.log(100))])


@dataclass(frozen=True)
class Alternative:
    family: str
    law: Named
    log_likelihood: float

    @property
    def aic(self) -> float:
        return aic(self.log_likelihood, 2)


def fit_alternatives(data: Durations) -> tuple[Alternative, ...]:
    """By maximum likelihood. A family is left out if the data give it no maximum, as when all values are equal."""
    unit = data.exposure / data.failures
    condensed = condense(data, 0.02, unit)
    alternatives = []
    for name, family in _FAMILIES.items():
        if (point := _maximum(family, condensed)) is not None:
            law = family(unit * math.exp(point[0]), math.exp(point[1]))
            alternatives.append(Alternative(name, law, data.log_likelihood(law)))
    return tuple(alternative for alternative in alternatives if math.isfinite(alternative.log_likelihood))


def _maximum(family: Callable[[float, float], Law], data: Durations) -> Floats | None:
    def loss(point: Floats) -> float:
        return min(-data.log_likelihood(family(math.exp(point[0]), math.exp(point[1]))) / data.failures, 1e300)

    options = {"initial_simplex": [[0, 0], [0.5, 0], [0, -0.5]], "xatol": 1e-6, "fatol": 1e-9, "maxfev": 600}
    best = minimize(loss, np.zeros(2), method="Nelder-Mead", bounds=_BOUNDS, options=options)
    return best.x if best.success and np.abs(best.x[:, None] - _BOUNDS).min() > 0.01 else None
