"""The leading eigenvalues of a chain.

They are found class by class, on the generator (P - I in discrete time), so that a small gap keeps its digits. A
chain with drift is far from normal, and its eigenvalues are lost to rounding unless it is first scaled towards
symmetry. What is still uncertain after that is measured, by solving a slightly disturbed copy.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigvals, eigvalsh, eigvalsh_tridiagonal
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from tempo.arrays import Ints
from tempo.errors import LimitError
from tempo.markov.chain import MarkovChain
from tempo.markov.shape import sources, width
from tempo.markov.stationary import detailed_balance
from tempo.markov.transient import NARROW
from tempo.progress import checkpoint

Complexes = NDArray[np.complex128]

_LISTED = 10
_WANTED = 4
_LARGEST_DENSE = 2500
_RESTARTS = 40
_SMALL, _MOST_SMALL = 16, 50  # states in a class, and such classes


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`leading` starts with a 1 (in continuous time a 0) for each closed class; `second` is the next, if any.

    `decay` is the rate at which the start is forgotten: -log|second|, or -Re second. `doubt` estimates the error of
    `second`.
    """

    leading: Complexes
    second: complex | None
    decay: float
    doubt: float

    def mixing_time(self, distance: float) -> float:
        """When the slowest mode has shrunk to `distance`: an estimate, neither an upper nor a lower bound."""
        return math.inf if self.decay <= 0 else -math.log(distance) / self.decay


def spectrum(chain: MarkovChain) -> Spectrum:
    classes = chain.classes
    alone = (classes.sizes == 1)[classes.label] & ~classes.recurrent
    found, doubts = [-chain.outflow[alone].astype(complex)], [np.zeros(alone.sum())]
    floor = math.inf  # a large class gives only its leading values, and nothing past them may be listed
    for label in _contenders(chain):
        checkpoint("Finding eigenvalues")
        members, closed = classes.members[label], bool(classes.closed[label])
        period = int(chain.periods[label]) if closed else 1
        if period > 1 and len(members) > _LARGEST_DENSE:
            values, doubt = np.expm1(2j * np.pi * np.arange(period) / period), 0.0
        else:
            values, doubt = _of_class(chain, members, closed)
        if len(values) < len(members):
            floor = min(floor, _decays(values, chain.continuous).max())
        found.append(np.delete(values, np.abs(values).argmin()) if closed else values)
        doubts.append(np.full(len(found[-1]), doubt))
    values = np.concatenate(found)
    decays = _decays(values, chain.continuous)
    ones = np.full(classes.closed.sum(), 0j if chain.continuous else 1 + 0j)
    if not len(values):
        return Spectrum(ones, None, math.inf, 0.0)
    order = np.lexsort((-values.imag, -values.real, decays.astype(np.float32)))[:_LISTED]
    order = order[decays[order] <= floor]
    listed = values[order] + (0 if chain.continuous else 1)
    decay = float(decays[order[0]]) if chain.converges else 0.0
    return Spectrum(np.append(ones, listed), complex(listed[0]), decay, float(np.concatenate(doubts)[order[0]]))


def _contenders(chain: MarkovChain) -> list[int]:
    """The classes that may have a leading eigenvalue. Of many small ones, a quick look leaves out most."""
    classes = chain.classes
    small = (classes.sizes > 1) & (classes.sizes <= _SMALL)
    if small.sum() <= _MOST_SMALL:
        return np.flatnonzero(classes.sizes > 1).tolist()
    slowest = np.full(len(small), np.inf)
    for batch in classes.batches(small):
        checkpoint("Finding eigenvalues")
        (count, size), labels = batch.shape, classes.label[batch[:, 0]]
        generators = chain.rates_within(batch.ravel()).toarray() - np.diag(chain.outflow[batch.ravel()])
        blocks = generators.reshape(count, size, count, size)[np.arange(count), :, np.arange(count)]
        decays = np.sort(_decays(np.linalg.eigvals(blocks).astype(complex), chain.continuous))
        slowest[labels] = np.where(classes.closed[labels], decays[:, 1], decays[:, 0])
    best = np.flatnonzero(small)[np.argsort(slowest[small], kind="stable")[:_MOST_SMALL]]
    return [*best.tolist(), *np.flatnonzero(classes.sizes > _SMALL).tolist()]


def _decays(values: Complexes, continuous: bool) -> NDArray[np.float64]:
    if continuous:
        return np.maximum(-values.real, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        near_one = -np.log1p(2 * values.real + np.abs(values) ** 2) / 2
        return np.maximum(np.where(np.abs(values) < 0.5, near_one, -np.log(np.abs(1 + values))), 0)


def _of_class(chain: MarkovChain, members: Ints, closed: bool) -> tuple[Complexes, float]:
    rates, outflow = chain.rates_within(members), chain.outflow[members]
    scale = outflow.max()
    rounding = 8 * np.finfo(float).eps * scale
    try:
        if detailed_balance(rates):
            symmetric = (rates.sqrt().multiply(rates.T.sqrt()) - diags_array(outflow)).tocsr()
            return _symmetric(symmetric, scale, chain.continuous).astype(complex), rounding
        if closed and chain.shares[members].min() > 1e-300:
            root, rates = np.sqrt(chain.shares[members]), rates.copy()
            rates.data *= root[sources(rates)] / root[rates.indices]
        generator = (rates - diags_array(outflow)).tocsr()
        disturbed = generator.T.tocsr()
        disturbed.data *= 1 + 1e-15 * np.random.default_rng(0).standard_normal(disturbed.nnz)
        values, again = (_general(matrix, scale, chain.continuous) for matrix in (generator, disturbed))
    except ArpackError:
        raise LimitError(
            f"The eigenvalues of a class of {len(members):,} states lie too close together to find",
            "Follow the distribution with --steps or --time instead",
        ) from None
    rest = [np.delete(each, np.abs(each).argmin()) if closed else each for each in (values, again)]
    slowest, check = (each[_decays(each, chain.continuous).argmin()] for each in rest)
    moved = abs(slowest.real - check.real) if chain.continuous else abs(abs(1 + slowest) - abs(1 + check))
    return values, rounding + moved


def _symmetric(generator: csr_array, scale: float, continuous: bool) -> NDArray[np.float64]:
    size = generator.shape[0]
    if size <= _LARGEST_DENSE:
        return eigvalsh(generator.toarray())
    if np.abs(sources(generator) - generator.indices).max() == 1:
        bands = generator.diagonal(), generator.diagonal(1)
        top, bottom = (
            eigvalsh_tridiagonal(*bands, select="i", select_range=ends) for ends in ((size - 2, size - 1), (0, 0))
        )
    elif width(abs(generator)) <= NARROW:
        top = _arpack(eigsh, generator.tocsc(), k=2, sigma=1e-9 * scale)
        # By Gershgorin's theorem the other end often cannot compete.
        if continuous or 2 * scale - 1 <= 1 + top.min():
            return top
        bottom = _arpack(eigsh, generator.tocsc(), k=1, sigma=-2 * scale * (1 + 1e-9))
    else:
        top, bottom = _arpack(eigsh, generator, k=2, which="LA"), _arpack(eigsh, generator, k=1, which="SA")
    if continuous or abs(1 + bottom[0]) < abs(1 + top.min()):
        return top
    return np.append(top.max(), bottom)


def _general(generator: csr_array, scale: float, continuous: bool) -> Complexes:
    size = generator.shape[0]
    if size <= _LARGEST_DENSE:
        return eigvals(generator.toarray())
    unit = scale if continuous else 1

    def step(x: NDArray[np.float64]) -> NDArray[np.float64]:
        checkpoint("Finding eigenvalues")
        return x + generator @ x / unit

    steps = LinearOperator(generator.shape, step, dtype=float)
    return (_arpack(eigs, steps, k=_WANTED, which="LR" if continuous else "LM") - 1) * unit


def _arpack(solver: Callable[..., Any], matrix: Any, **wanted: object) -> Any:
    start = np.random.default_rng(0).random(matrix.shape[0])
    return solver(matrix, v0=start, ncv=30, maxiter=_RESTARTS, tol=1e-12, return_eigenvectors=False, **wanted)
