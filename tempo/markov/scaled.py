"""Non-negative vectors whose entries may lie beyond the range of a float, as ratios of probabilities often do."""

from dataclasses import dataclass

import numpy as np

from tempo.arrays import Floats, Ints

_LOG_2 = np.log(2)


@dataclass(frozen=True, eq=False)
class Scaled:
    """Entry i is `mantissa[i] * 2 ** exponent[i]`."""

    mantissa: Floats
    exponent: Ints

    @classmethod
    def of(cls, values: Floats) -> "Scaled":
        return cls(*np.frexp(values))

    @classmethod
    def of_logs(cls, logs: Floats) -> "Scaled":
        exponent = np.floor(np.where(np.isfinite(logs), logs, 0) / _LOG_2)
        return cls(np.exp(logs - exponent * _LOG_2), exponent.astype(np.int64))

    def times(self, factors: Floats | float = 1.0) -> Floats:
        """As plain floats, with infinity for what is too large."""
        with np.errstate(over="ignore"):
            return np.ldexp(self.mantissa * factors, self.exponent)

    def normalized(self, parts: int) -> Floats:
        """So that each of some equally long parts sums to 1."""
        mantissa, exponent = self.mantissa.reshape(parts, -1), self.exponent.reshape(parts, -1)
        top = exponent.max(axis=1, keepdims=True, where=mantissa > 0, initial=exponent.min())
        values = np.ldexp(mantissa, exponent - top)
        return (values / values.sum(axis=1, keepdims=True)).ravel()
