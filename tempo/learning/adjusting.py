"""Moving a fitted law as little as it takes for it to have the log's mean and shares."""

import math
from collections.abc import Callable

import numpy as np

from tempo.arrays import Floats
from tempo.delays.laws import Gamma, Law, Lognormal, Weibull

TOLERANCE = 0.01  # of a mean or a share

_STEPS, _LONGEST_STEP = 25, 0.5


def moved(law: Law, size: float, shape: float = 0.0) -> Law:
    """A named law, with these added to the logs of its parameters."""
    if isinstance(law, Lognormal):
        return Lognormal(law.mu + size, law.sigma * math.exp(shape))
    assert isinstance(law, Gamma | Weibull)
    return type(law)(law.shape * math.exp(shape), law.scale * math.exp(size))


def criterion(log_likelihood: float, parameters: int, stays: int) -> float:
    """BIC. The lower, the better."""
    return parameters * math.log(stays + 2) - 2 * log_likelihood


def least_move(misses: Callable[[Floats], Floats], ease: Floats) -> Floats:
    """Gauss-Newton from 0, with the shortest steps in units of `ease`, to the point that misses least."""
    point = np.zeros(len(ease))
    missed = misses(point)
    for _ in range(_STEPS):
        if np.abs(missed).max() < 1e-4:
            break
        slopes = np.array([misses(point + nudge) - missed for nudge in 1e-5 * np.eye(len(point))]).T / 1e-5
        step = -ease * np.linalg.lstsq(slopes * ease, missed, rcond=1e-3)[0]
        step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
        tried = ((point + part * step, misses(point + part * step)) for part in (1, 0.3, 0.1))
        if (better := next((each for each in tried if each[1] @ each[1] < 0.99 * missed @ missed), None)) is None:
            break
        point, missed = better
    return point
