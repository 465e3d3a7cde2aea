"""The linear system behind every long-run question: what happens in a set of states before the chain leaves it."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from tempo.arrays import Bools, Floats
from tempo.errors import LimitError
from tempo.markov.elimination import DenseElimination
from tempo.markov.guessing import by_factoring, by_iterating
from tempo.markov.refinement import Refinement
from tempo.markov.scaled import Scaled
from tempo.markov.shape import width

NARROW = 1000  # up to this width, factoring beats iteration
_THIN, _SOLID = 300, 4  # a grid in three or more dimensions is wider than the root of its size, and fills in sooner
_WIDEST = 5000
_ALWAYS_DENSE = 1000
_LARGEST_DENSE = 12_000


class _Method(Protocol):
    def solve(self, given: Floats, left: bool) -> Scaled | None:
        """x with A x = given, or x A = given if `left`. None if the method cannot vouch for it."""


def is_dense(rates: csr_array) -> bool:
    size = rates.shape[0]
    return size <= _ALWAYS_DENSE or (size <= _LARGEST_DENSE and rates.nnz > size**2 / 20)


class Transient:
    """The states `inside`, which the chain is certain to leave. Vectors are over those states alone.

    Methods are tried from the fastest to the safest, until one can vouch for its answer.
    """

    def __init__(self, rates: csr_array, inside: Bools) -> None:
        rows = rates[inside]
        self.leak: Floats = rows @ (~inside).astype(float)
        self._methods = _methods(rows[:, inside], self.leak)
        self._method = next(self._methods)

    def total(self, gain: Floats) -> Floats:
        """From each state, the expected sum of `gain` per unit of time until leaving. Infinite past 1e308."""
        return self._solve(gain, left=False).times()

    def occupancy(self, start: Floats) -> Scaled:
        """The expected time in each state until leaving."""
        return self._solve(start, left=True)

    def trap(self, start: Floats) -> int | None:
        """A state at which the chain lingers, if it does so for too long for the fast methods."""
        return self._method.trap(start) if isinstance(self._method, Refinement) else None

    def _solve(self, given: Floats, left: bool) -> Scaled:
        if not given.any():
            return Scaled.of(given)
        unit = Scaled.of(given.max(keepdims=True)).exponent
        while (found := self._method.solve(np.ldexp(given, -unit), left)) is None:
            if (following := next(self._methods, None)) is None:
                raise LimitError(
                    f"A set of {len(given):,} states is too large to eliminate and too stiff to solve by iteration",
                    "Merge states, or bring the fastest and slowest rates closer together",
                )
            self._method = following
        return Scaled(found.mantissa, found.exponent + unit)


def _methods(rates: csr_array, leak: Floats) -> Iterator[_Method]:
    if is_dense(rates):
        yield DenseElimination(rates, leak)
    else:
        breadth = width(rates)
        if breadth > NARROW or breadth**2 > max(_SOLID * len(leak), _THIN**2):
            yield Refinement(rates, leak, by_iterating)
        tree_like = rates.nnz <= 2.1 * len(leak)
        if breadth <= NARROW or tree_like or (breadth <= _WIDEST and len(leak) > _LARGEST_DENSE):
            yield Refinement(rates, leak, by_factoring)
        elif len(leak) <= _LARGEST_DENSE:
            yield DenseElimination(rates, leak)
        else:
            return
    from tempo.markov.log_elimination import LogElimination  # the only use of numba, which is slow to import

    yield LogElimination(rates, leak)
