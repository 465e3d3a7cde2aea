"""The stationary distribution of an irreducible chain, given its rates between different states."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from tempo.arrays import Floats, Ints
from tempo.markov.scaled import Scaled
from tempo.markov.shape import sources
from tempo.markov.transient import Transient, is_dense

_BALANCE_TOLERANCE = 1e-12
_SCOUTING_STEPS = 12


def stationary_weights(rates: csr_array, classes: int = 1) -> Scaled:
    """Proportional to the stationary distribution: the time in each state per unit of time in one of them.

    The chain may be several small `classes` of one size, one after another.
    """
    if not is_dense(rates) and (weights := detailed_balance(rates)):
        return weights
    size, before = rates.shape[0], np.arange(classes)
    roots = _rough_weights(rates).reshape(classes, -1).argmax(axis=1) + before * (size // classes)
    others, start = _around(rates, roots)
    if (trap := others.trap(start)) is not None:  # the root was likely only among its neighbours
        roots = np.array([trap + (trap >= roots[0])])
        others, start = _around(rates, roots)
    visits = others.occupancy(start)
    return Scaled(np.insert(visits.mantissa, roots - before, 1), np.insert(visits.exponent, roots - before, 0))


def _around(rates: csr_array, roots: Ints) -> tuple[Transient, Floats]:
    """The other states, and the rates into them from the roots."""
    others = ~np.isin(np.arange(rates.shape[0]), roots)
    return Transient(rates, others), rates[roots].sum(axis=0)[others]


def detailed_balance(rates: csr_array) -> Scaled | None:
    """Weights with w_i R_ij = w_j R_ji, if the chain is reversible. A spanning tree fixes them, in linear time."""
    back = rates.T.tocsr()
    if not (np.array_equal(rates.indptr, back.indptr) and np.array_equal(rates.indices, back.indices)):
        return None
    size, source, target = rates.shape[0], sources(rates), rates.indices
    inward, outward = Scaled.of(back.data), Scaled.of(rates.data)
    ratio, shift = inward.mantissa / outward.mantissa, inward.exponent - outward.exponent

    above = breadth_first_order(rates, 0)[1].astype(np.intp)
    upward = np.flatnonzero(above[source] == target)
    mantissa, exponent = np.append(1, ratio[upward]), np.append(0, shift[upward])
    above[0] = 0
    while above.any():  # each round doubles the stretch of the path to the root that is multiplied in
        mantissa, carry = np.frexp(mantissa * mantissa[above])
        exponent = exponent + exponent[above] + carry
        above = above[above]

    if rates.nnz > 2 * (size - 1):
        with np.errstate(over="ignore"):
            flows = np.ldexp(mantissa[target] * ratio / mantissa[source], exponent[target] + shift - exponent[source])
        if np.abs(flows - 1).max() > _BALANCE_TOLERANCE:
            return None
    return Scaled(mantissa, exponent)


def _rough_weights(rates: csr_array) -> Floats:
    """Where mass gathers in a few steps. The sooner the chain returns to the root, the better posed the system."""
    outflow = rates.sum(axis=1)
    visits = np.ones(len(outflow))
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(2 if is_dense(rates) else _SCOUTING_STEPS):
            visits += (visits / outflow) @ rates
        return visits / outflow
