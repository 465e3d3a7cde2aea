"""Phase-type laws: the time until a Markov chain leaves its phases."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tempo.arrays import Floats
from tempo.delays.inverse import InverseTable
from tempo.delays.laws import Law
from tempo.delays.sweep import HIDDEN, Chain, Sweep, Uniformized, sweep_of_ends
from tempo.delays.walk import Walk
from tempo.errors import InputError

_MOST_DENSE = 128  # phases
_MOST_SWEPT = 500  # phases: a larger chain is followed once, unless it is stiff
_STIFF = 1e4  # the fastest rate times the mean: from here on, sweeps leap
_EARLY = 1e-3  # below this cumulative hazard, -log(survival) loses too many digits
_COMMON = 40.0  # no random draw has a greater cumulative hazard


class PhaseType(Law):
    """The chain starts by `initial`, and moves by `generator`, dense or sparse. What a row lacks of 0 is its exit rate.

    With more than 128 phases, the hazard is taken as constant from an age where the survival is below 1e-43.
    """

    def __init__(self, initial: ArrayLike, generator: ArrayLike | sparse.sparray, data_end: float = math.inf) -> None:
        self.initial, self.sparse_generator = _checked(initial, generator)
        self.chain, self.rates = _moves(self.sparse_generator)
        self.data_end = float(data_end)
        self._key = tuple(part.tobytes() for part in (self.initial, self.chain.sources, self.chain.targets, self.rates))
        self._tables: dict[float, InverseTable] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PhaseType) and (self._key, self.data_end) == (other._key, other.data_end)

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        return f"phase-type ({self.phases:,} phase{'s' * (self.phases > 1)}, mean {self.mean:.6g})"

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        """The generator is a list of rows or, if large, its entries with their places."""
        entries = self.sparse_generator.tocoo()
        return {
            "initial": self.initial.tolist(),
            "generator": self.generator.tolist()
            if self.phases <= _MOST_DENSE
            else {"rows": entries.row.tolist(), "columns": entries.col.tolist(), "values": entries.data.tolist()},
            "data_end": self.data_end if self.data_end < math.inf else None,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "PhaseType":
        try:
            initial, generator = stored["initial"], stored["generator"]
            if isinstance(generator, Mapping):
                places = tuple(np.array(generator[key]).astype(np.int64, casting="safe") for key in ("rows", "columns"))
                generator = sparse.coo_array((np.array(generator["values"], float), places), shape=(len(initial),) * 2)
            data_end = float(stored.get("data_end") or math.inf)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(
                "This is not a phase-type law", "Give 'initial', a list of probabilities, and 'generator', a matrix"
            ) from None
        return cls(initial, generator, data_end)

    @property
    def phases(self) -> int:
        return len(self.initial)

    @property
    def generator(self) -> Floats:
        return self.sparse_generator.toarray()

    @cached_property
    def mean(self) -> float:
        return self.moment(1)

    def moment(self, order: int) -> float:
        from tempo.markov.transient import Transient

        size, moves = self.phases + 1, self.chain.with_sink
        rates = sparse.csr_array((self.rates, moves.targets, moves.indptr), shape=(size, size), copy=True)
        phases, vector = Transient(rates, np.arange(size) < self.phases), np.ones(self.phases)
        for k in range(1, order + 1):
            vector = k * phases.total(vector)
        return float(self.initial @ vector)

    def cumulative_hazard(self, ages: Floats) -> Floats:
        return self._accurate_curves(ages)[0]

    def hazard(self, ages: Floats) -> Floats:
        return self._curves(ages)[1]

    def log_density(self, ages: Floats) -> Floats:
        cumulative, hazard = self._curves(ages)
        with np.errstate(divide="ignore"):
            return np.log(hazard) - cumulative

    def age_at(self, hazards: Floats) -> Floats:
        reach = _COMMON if np.max(hazards, initial=0) <= _COMMON else 1e15
        if reach not in self._tables:
            oldest = self.mean
            while (reached := float(self._curves(np.array(oldest))[0])) < reach:
                oldest *= max(1.2, (reach / max(reached, 1e-3)) ** 0.3)
            self._tables[reach] = InverseTable.of(self._accurate_curves, 1e-10 / self._model.rate, oldest)
        return self._tables[reach].age_at(hazards)

    @cached_property
    def _model(self) -> Uniformized:
        return Uniformized(self.chain, self.rates)

    @cached_property
    def _horizon(self) -> float:
        """An age that next to nothing survives, and where the hazard has settled or the survival underflows."""
        age = 32 * self.mean
        while True:
            cumulative, hazard = self._swept(np.array([age / 2, age]))
            if cumulative[1] > 745 or (cumulative[1] > 100 and abs(hazard[1] / hazard[0] - 1) < 1e-4):
                return age
            age *= 2

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self._model, self.initial, self.chain.exit_rates(self.rates))

    def _swept(self, ascending: Floats) -> tuple[Floats, Floats]:
        if self.phases > _MOST_SWEPT and self._model.rate * self.mean < _STIFF:
            return self._walk.curves(ascending)
        probes = np.array([self.chain.exit_rates(self.rates), np.ones(self.phases)])
        sweep = Sweep(self._model, self.initial, np.diff(ascending, prepend=0.0), probes)
        return np.maximum(-np.log(sweep.values[1]) - sweep.scales, 0), sweep.values[0] / sweep.values[1]

    def _curves(self, ages: Floats) -> tuple[Floats, Floats]:
        """The cumulative hazard and the hazard."""
        flat = np.maximum(np.asarray(ages, dtype=float).ravel(), 0)
        far = self.phases > _MOST_DENSE and flat.max(initial=0) > 32 * self.mean
        horizon = self._horizon if far else 1e30 * self.mean
        ascending, places = np.unique(np.fmin(flat, horizon), return_inverse=True)
        cumulative, hazard = (curve[places] for curve in self._swept(ascending))
        cumulative += hazard * np.maximum(flat - horizon, 0)
        return cumulative.reshape(np.shape(ages)), hazard.reshape(np.shape(ages))

    def _accurate_curves(self, ages: Floats) -> tuple[Floats, Floats]:
        cumulative, hazard = self._curves(ages)
        if (early := cumulative < _EARLY).any():
            ascending, places = np.unique(np.maximum(np.asarray(ages, dtype=float)[early], 0), return_inverse=True)
            sweep = sweep_of_ends(self.chain, self.initial, self.rates, np.diff(ascending, prepend=0.0))
            cumulative[early] = -np.log1p(-sweep.values[0] * np.exp(sweep.scales))[places]
        return cumulative, hazard


def _checked(initial: ArrayLike, generator: ArrayLike | sparse.sparray) -> tuple[Floats, sparse.csr_array]:
    try:
        start = np.array(initial, dtype=float)
        matrix = sparse.csr_array(generator if sparse.issparse(generator) else np.array(generator, float), copy=True)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            "The phase-type law is not made of numbers", "Give 'initial' as a list, and 'generator' as a list of rows"
        ) from None
    if start.ndim != 1 or not start.size or matrix.shape != (len(start), len(start)):
        raise InputError(
            f"'initial' has {start.size} entries, and 'generator' has the shape {matrix.shape}",
            "Give one probability, one row and one column for each phase",
        )
    if not (start >= 0).all() or abs(start.sum() - 1) > 1e-6:
        raise InputError("'initial' is not a distribution", "Give probabilities that sum to 1")
    if abs(start.sum() - 1) > 1e-12:  # within rounding it stays as it is, so that a stored law comes back equal
        start /= start.sum()
    matrix = matrix.astype(float)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    start.flags.writeable = False
    return start, matrix


def _moves(generator: sparse.csr_array) -> tuple[Chain, Floats]:
    """Moves between phases are hidden, and exits have the label 0."""
    from scipy.sparse.csgraph import breadth_first_order

    size, entries, totals = generator.shape[0], generator.tocoo(), -generator.diagonal()
    between = entries.row != entries.col
    rows, columns, rates = entries.row[between], entries.col[between], entries.data[between]
    exits = totals - np.bincount(rows, rates, size)
    if not np.isfinite(entries.data).all() or (rates < 0).any() or (exits < -1e-9 * totals).any():
        raise InputError(
            "'generator' is not the generator of a phase-type law",
            "Give rates of 0 or more off the diagonal, in rows that sum to 0 or less",
        )
    leaving = np.flatnonzero(exits > 1e-14 * totals)  # less is rounding error
    sources = np.concatenate([rows, leaving]).astype(np.int64)
    targets = np.concatenate([columns, np.full(len(leaving), size)]).astype(np.int64)
    backwards = sparse.csr_array((np.ones(len(sources)), (targets, sources)), shape=(size + 1, size + 1))
    if len(stuck := np.setdiff1d(np.arange(size), breadth_first_order(backwards, size, return_predecessors=False))):
        raise InputError(f"From phase {stuck[0] + 1} the delay never ends", "Give every phase a path to an exit")
    order = np.argsort(sources, kind="stable")
    indptr, targets = np.searchsorted(sources[order], np.arange(size + 1)), targets[order]
    return Chain(indptr, targets, np.where(targets == size, 0, HIDDEN)), np.concatenate([rates, exits[leaving]])[order]
