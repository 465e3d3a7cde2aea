"""The true laws of delays. All are described by the cumulative hazard H(t) = -log S(t), which is safe in both tails."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tempo.arrays import Floats

MUCH_BEYOND = 0.05  # a share of the delays, or of their mean, that lies beyond the data


class Law(ABC):
    """The distribution of a positive delay. Laws are hashable, and equal if they have the same parameters."""

    data_end: float = math.inf  # for a law fitted to data, the greatest age in them

    @abstractmethod
    def cumulative_hazard(self, ages: Floats) -> Floats: ...

    @abstractmethod
    def age_at(self, hazards: Floats) -> Floats:
        """The inverse of the cumulative hazard."""

    @abstractmethod
    def log_density(self, ages: Floats) -> Floats: ...

    @abstractmethod
    def moment(self, order: int) -> float: ...

    @property
    def mean(self) -> float:
        return self.moment(1)

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def may_outlast_data(self, age: float = 0.0) -> bool:
        """Whether a delay of this age has a real chance of growing older than anything in its data."""
        if self.data_end == math.inf:
            return False
        now, then = self.cumulative_hazard(np.array([age, self.data_end]))
        return bool(now - then > math.log(MUCH_BEYOND))

    def survival(self, ages: Floats) -> Floats:
        return np.exp(-self.cumulative_hazard(ages))

    def density(self, ages: Floats) -> Floats:
        return np.exp(self.log_density(ages))

    def hazard(self, ages: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.exp(self.log_density(ages) + self.cumulative_hazard(ages))


@dataclass(frozen=True)
class Weibull(Law):
    shape: float
    scale: float
    data_end: float = math.inf

    def cumulative_hazard(self, ages: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (ages / self.scale) ** self.shape

    def age_at(self, hazards: Floats) -> Floats:
        return self.scale * hazards ** (1 / self.shape)

    def log_density(self, ages: Floats) -> Floats:
        from scipy.special import xlogy

        return (
            math.log(self.shape / self.scale) + xlogy(self.shape - 1, ages / self.scale) - self.cumulative_hazard(ages)
        )

    def moment(self, order: int) -> float:
        return self.scale**order * math.gamma(1 + order / self.shape)

    def __str__(self) -> str:
        return f"weibull(shape={self.shape:.6g}, scale={self.scale:.6g})"


@dataclass(frozen=True)
class Gamma(Law):
    shape: float
    scale: float
    data_end: float = math.inf

    def cumulative_hazard(self, ages: Floats) -> Floats:
        from scipy.special import gammainc, gammaincc

        x, a = ages / self.scale, self.shape
        below, above = gammainc(a, x), gammaincc(a, x)
        with np.errstate(all="ignore"):
            # Where the survival underflows, two steps of its continued fraction are exact enough.
            far = x - a * np.log(x) + math.lgamma(a) + np.log(x + 1 - a + (a - 1) / (x + 3 - a))
            return np.where(below < 0.5, -np.log1p(-below), np.where(above > 1e-300, -np.log(above), far))

    def age_at(self, hazards: Floats) -> Floats:
        from scipy.special import gammainccinv, gammaincinv

        early, far = hazards < 1, hazards > 690
        ages = np.empty(np.shape(hazards))
        ages[early] = self.scale * gammaincinv(self.shape, -np.expm1(-hazards[early]))
        ages[~early] = self.scale * gammainccinv(self.shape, np.exp(-np.minimum(hazards[~early], 690)))
        for _ in range(8):  # Newton's method, on a nearly straight line
            ages[far] += (hazards[far] - self.cumulative_hazard(ages[far])) / self.hazard(ages[far])
        return ages

    def log_density(self, ages: Floats) -> Floats:
        from scipy.special import xlogy

        x = ages / self.scale
        return xlogy(self.shape - 1, x) - x - math.lgamma(self.shape) - math.log(self.scale)

    def moment(self, order: int) -> float:
        return math.prod(self.scale * (self.shape + k) for k in range(order))

    def __str__(self) -> str:
        return f"gamma(shape={self.shape:.6g}, scale={self.scale:.6g})"


@dataclass(frozen=True)
class Lognormal(Law):
    mu: float
    sigma: float
    data_end: float = math.inf

    def _score(self, ages: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return (np.log(ages) - self.mu) / self.sigma

    def cumulative_hazard(self, ages: Floats) -> Floats:
        from scipy.special import log_ndtr

        return -log_ndtr(-self._score(ages))

    def age_at(self, hazards: Floats) -> Floats:
        from scipy.special import ndtri_exp

        with np.errstate(over="ignore"):
            return np.exp(self.mu - self.sigma * ndtri_exp(-hazards))

    def log_density(self, ages: Floats) -> Floats:
        score = self._score(ages)
        return -score * (score / 2 + self.sigma) - self.mu - math.log(self.sigma * math.sqrt(2 * math.pi))

    def moment(self, order: int) -> float:
        return math.exp(order * self.mu + (order * self.sigma) ** 2 / 2)

    def __str__(self) -> str:
        return f"lognormal(mu={self.mu:.6g}, sigma={self.sigma:.6g})"


@dataclass(frozen=True)
class Uniform(Law):
    low: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def cumulative_hazard(self, ages: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.log1p(-np.clip((ages - self.low) / (self.high - self.low), 0, 1))

    def age_at(self, hazards: Floats) -> Floats:
        return self.low - (self.high - self.low) * np.expm1(-hazards)

    def log_density(self, ages: Floats) -> Floats:
        return np.where((self.low <= ages) & (ages <= self.high), -math.log(self.high - self.low), -np.inf)

    def moment(self, order: int) -> float:
        return sum(self.low**k * self.high ** (order - k) for k in range(order + 1)) / (order + 1)

    def __str__(self) -> str:
        return f"uniform(low={self.low:.6g}, high={self.high:.6g})"


@dataclass(frozen=True)
class Fixed(Law):
    delay: float

    @property
    def support(self) -> tuple[float, float]:
        return self.delay, self.delay

    def cumulative_hazard(self, ages: Floats) -> Floats:
        return np.where(ages < self.delay, 0.0, np.inf)

    def age_at(self, hazards: Floats) -> Floats:
        return np.full(np.shape(hazards), self.delay)

    def log_density(self, ages: Floats) -> Floats:
        return np.where(ages == self.delay, np.inf, -np.inf)

    def moment(self, order: int) -> float:
        return self.delay**order

    def __str__(self) -> str:
        return f"fixed({self.delay:.6g})"
