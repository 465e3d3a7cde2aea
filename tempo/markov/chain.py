"""A finite Markov chain, and its long run.

Discrete and continuous time share one form: the rates R between different states. A step matrix P has the same
classes, stationary distributions and hitting times as the generator P - I, so the diagonal is rarely needed, and
never found by subtraction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array, hstack, kron, vstack

from tempo.arrays import Bools, Floats, Ints
from tempo.errors import LimitError
from tempo.markov.classes import Classes
from tempo.markov.shape import distances, off_diagonal, sources
from tempo.markov.stationary import stationary_weights
from tempo.markov.transient import Transient
from tempo.progress import checkpoint

_MOST_TIMED_STATES = 5_000_000


@dataclass(frozen=True, eq=False)
class Hitting:
    """From each state: the probability of ever reaching the targets, and the mean wait, infinite unless certain."""

    probability: Floats
    mean: Floats


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """`rates` is positive off the diagonal, with sorted indices. `staying` is P's diagonal; None in continuous time."""

    rates: csr_array
    staying: Floats | None = None
    labels: Sequence[str] | None = None

    @classmethod
    def of_rates(cls, rates: Any, labels: Sequence[str] | None = None) -> "MarkovChain":
        """A chain in continuous time from a generator, or from rates. The diagonal is ignored."""
        return cls(off_diagonal(csr_array(rates, dtype=float)), None, labels)

    def __len__(self) -> int:
        return self.rates.shape[0]

    @property
    def continuous(self) -> bool:
        return self.staying is None

    @cached_property
    def names(self) -> Sequence[str]:
        return [str(state) for state in range(len(self))] if self.labels is None else self.labels

    @cached_property
    def outflow(self) -> Floats:
        return self.rates.sum(axis=1)

    @cached_property
    def matrix(self) -> csr_array:
        """The step matrix or the generator, by rows."""
        return (self.rates + diags_array(-self.outflow if self.staying is None else self.staying)).tocsr()

    @cached_property
    def classes(self) -> Classes:
        return Classes.of(self.rates)

    @property
    def periods(self) -> Ints:
        """For each class. It is 0 for a state that the chain cannot come back to."""
        return self._cycles[0]

    @property
    def converges(self) -> bool:
        """Whether the distribution has a limit from every start."""
        return bool((self.periods[self.classes.closed] == 1).all())

    @cached_property
    def shares(self) -> Floats:
        """Each state's stationary probability within its own class; 0 if it is transient."""
        classes, shares = self.classes, self.classes.recurrent.astype(float)
        for batch in classes.batches(classes.closed & (classes.sizes > 1)):
            checkpoint("Finding stationary distributions")
            members = batch.ravel()
            shares[members] = stationary_weights(self.rates_within(members), len(batch)).normalized(len(batch))
        return shares

    def stationary(self) -> Floats:
        """One row for each closed class. Every stationary distribution is a mixture of these."""
        return (self.classes.label == np.flatnonzero(self.classes.closed)[:, None]) * self.shares

    def rates_within(self, members: Ints) -> csr_array:
        """For the states of one class, or of a batch of classes."""
        if len(self.classes.closed) == 1:
            return self.rates
        rows, label, place = self.rates[members], self.classes.label, self.classes.places
        origins = sources(rows)
        kept = label[members[origins]] == label[rows.indices]
        targets = origins - place[members[origins]] + place[rows.indices]
        return csr_array((rows.data[kept], (origins[kept], targets[kept])), shape=(len(members),) * 2)

    def reachable(self, start: Floats) -> Bools:
        return distances(self.rates, np.flatnonzero(start)) >= 0

    def absorption(self, start: Floats) -> Floats:
        """For each class, the probability of ending in it."""
        label, recurrent = self.classes.label, self.classes.recurrent
        endings = (np.bincount(label, self.reachable(start)) > 0) & self.classes.closed
        if endings.sum() == 1:
            return endings.astype(float)
        entered = start.copy()
        if start[~recurrent].any():
            entered += _exits(self._transient, start[~recurrent], self.rates[~recurrent])
        ending = np.bincount(label, entered * recurrent) * endings
        return ending / ending.sum()

    def absorption_matrix(self) -> Floats:
        """For each state and each closed class, the probability of ending there."""
        recurrent = self.classes.recurrent
        ending = (self.classes.label[:, None] == np.flatnonzero(self.classes.closed)).astype(float)
        if ending.shape[1] == 1:
            return np.ones_like(ending)
        if not recurrent.all():
            inflows = self.rates[~recurrent] @ ending
            ending[~recurrent] = np.column_stack([self._transient.total(inflow) for inflow in inflows.T])
        return ending / ending.sum(axis=1, keepdims=True)

    def time_before_absorption(self, start: Floats) -> Floats:
        """The expected time, or number of steps, in each transient state."""
        time, passing = np.zeros(len(self)), ~self.classes.recurrent
        if start[passing].any():
            time[passing] = self._transient.occupancy(start[passing]).times()
        return time

    def time_average(self, start: Floats) -> Floats:
        """The expected share of the long run in each state. It always exists."""
        return self.absorption(start)[self.classes.label] * self.shares

    def limit(self, start: Floats) -> Floats | None:
        """The limit of the distribution. A periodic class allows one only if mass is spread evenly over its cycle."""
        periods = np.where(self.classes.closed, self.periods, 1)[self.classes.label]
        reached = self.reachable(start)
        for period in np.unique(periods[reached & (periods > 1)]):
            if not self._spreads_evenly(start, int(period), periods == period):
                return None
        return self.time_average(start)

    def hitting(self, targets: Bools) -> Hitting:
        stopped = (diags_array((~targets).astype(float)) @ self.rates).tocsr()
        stopped.eliminate_zeros()
        backwards = stopped.T.tocsr()
        possible = distances(backwards, np.flatnonzero(targets)) >= 0
        certain = possible if possible.all() else distances(backwards, np.flatnonzero(~possible)) < 0
        probability, mean = certain.astype(float), np.where(targets, 0, np.inf)
        if (open_ended := possible & ~certain).any():
            inflow = stopped[open_ended] @ probability
            probability[open_ended] = np.minimum(Transient(stopped, open_ended).total(inflow), 1)
        if (waiting := certain & ~targets).any():
            mean[waiting] = Transient(stopped, waiting).total(np.ones(waiting.sum()))
        return Hitting(probability, mean)

    @cached_property
    def _cycles(self) -> tuple[Ints, Ints]:
        return self.classes.cycles(self.rates, np.ones(len(self), bool) if self.staying is None else self.staying > 0)

    @cached_property
    def _transient(self) -> Transient:
        return Transient(self.rates, ~self.classes.recurrent)

    def _spreads_evenly(self, start: Floats, period: int, periodic: Bools) -> bool:
        """Whether each of these classes gets equal mass at each offset between its cycle and the step count."""
        passing = ~self.classes.recurrent
        place = self._cycles[1][periodic]
        cycle = np.unique(self.classes.label[periodic], return_inverse=True)[1] * period
        mass = np.bincount(cycle + place, start[periodic])
        if start[passing].any():
            if period * passing.sum() > _MOST_TIMED_STATES:
                raise LimitError(f"A period of {period:,} is too long to follow", "Start inside a closed class")
            # Follow the transient states together with the step count modulo the period.
            steps, ticks = self.matrix[passing], np.arange(period)
            within = kron(coo_array((np.ones(period), (ticks, (ticks + 1) % period))), steps[:, passing])
            entry = steps[:, periodic].tocoo()
            rows = ticks[:, None] * passing.sum() + entry.row
            offsets = cycle[entry.col] + (place[entry.col] - ticks[:, None] - 1) % period
            into = coo_array(
                (np.tile(entry.data, period), (rows.ravel(), offsets.ravel())), shape=(within.shape[0], len(mass))
            )
            elsewhere = np.tile(steps @ (~passing & ~periodic).astype(float), period)
            moves = hstack([within, into, coo_array(elsewhere[:, None])], format="csr")
            timed = off_diagonal(vstack([moves, coo_array((len(mass) + 1, moves.shape[1]))], format="csr"))
            inside = np.arange(moves.shape[1]) < moves.shape[0]
            first = np.pad(start[passing], (0, moves.shape[0] - passing.sum()))
            mass += _exits(Transient(timed, inside), first, timed[inside])[~inside][:-1]
        mass = mass.reshape(-1, period)
        return bool((np.ptp(mass, axis=1) <= 1e-9 * mass.max(axis=1)).all())


def _exits(transient: Transient, start: Floats, rows: csr_array) -> Floats:
    """For each state outside the set, the probability of leaving to it. Times may overflow, but flows cannot."""
    leaks = transient.leak > 0
    last = transient.occupancy(start).times(transient.leak)[leaks]
    rows = rows[leaks]
    with np.errstate(over="ignore"):
        shares = np.minimum(rows.data / transient.leak[leaks][sources(rows)], 1)
    return np.bincount(rows.indices, last[sources(rows)] * shares, rows.shape[1]).astype(float)
