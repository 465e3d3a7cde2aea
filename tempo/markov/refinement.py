"""Refining the answer of a solver that may be inexact, until it is proved good.

A = diag(R 1 + leak) - R has a non-negative inverse. So a vector v with A v >= 1 bounds the mean stay from each
state, and a residual r bounds the error: by max|r| v in A x = b, and in sum by |r| v in x A = b. Residuals are taken
in extended precision where the machine has it. An answer that cannot be proved good is not given.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from tempo.arrays import Floats
from tempo.markov.guessing import Guess
from tempo.markov.scaled import Scaled

TOLERANCE = 1e-8
_REFINEMENTS = 8
_LONG_STAY = TOLERANCE / (100 * np.finfo(np.longdouble).eps)  # in moves


class Refinement:
    def __init__(self, rates: csr_array, leak: Floats, guesser: Callable[[csr_array, Floats], Guess]) -> None:
        self._rates = rates.astype(np.longdouble)
        self._outflow = self._rates @ np.ones(len(leak)) + leak
        self._stay = None
        try:
            self._guess = guesser(rates, leak)
        except RuntimeError as error:
            if "singular" not in str(error):
                raise
            self._guess = lambda given, _: given
            return
        with np.errstate(all="ignore"):
            stay = self._guess(np.ones(len(leak)), False)
            least = (self._apply(stay, False) - self._rounding(stay)).min()
        if least > 0.1:
            self._stay = stay / least

    def solve(self, given: Floats, left: bool) -> Scaled | None:
        if self._stay is None:
            return None
        total, missing = np.zeros(len(given), np.longdouble), given
        for _ in range(_REFINEMENTS):
            # What is missing is updated, not found afresh, so that corrections do not chase new rounding errors.
            correction = self._guess(missing.astype(float), left)
            total, missing = total + correction, missing - self._apply(correction, left)
            solution = np.maximum(total, 0)
            doubt = np.abs(given - self._apply(solution, left)) + self._rounding(solution)
            if left:
                good = doubt @ self._stay <= TOLERANCE * solution.sum() and doubt.sum() <= TOLERANCE * given.sum()
            else:
                good = doubt.max() * self._stay.max() <= TOLERANCE * solution.max()
            if good:
                return Scaled.of(solution.astype(float))
        return None

    def trap(self, start: Floats) -> int | None:
        """If the chain lingers too long for an answer to be proved good: where. Even a poor answer shows that."""
        if self._stay is not None and self._stay.max() * self._outflow.max() < _LONG_STAY:
            return None
        with np.errstate(all="ignore"):
            return int(np.nan_to_num(np.abs(self._guess(start, True))).argmax())

    def _apply(self, x: Floats, left: bool) -> Floats:
        return self._outflow * x - (x @ self._rates if left else self._rates @ x)

    def _rounding(self, x: Floats) -> Floats:
        return 2 * np.finfo(np.longdouble).eps * self._outflow * np.abs(x)
