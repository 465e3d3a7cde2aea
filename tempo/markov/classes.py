"""Communicating classes and periods. They depend only on which entries are positive, never on a tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from tempo.arrays import Bools, Ints
from tempo.markov.shape import distances, sources

_BATCH = 256  # states


@dataclass(frozen=True, eq=False)
class Classes:
    """`label` gives each state's class, numbered by their first states. A class is `closed` if nothing leaks out."""

    label: Ints
    closed: Bools

    @classmethod
    def of(cls, rates: csr_array) -> "Classes":
        count, label = connected_components(rates, connection="strong")
        closed = np.ones(count, bool)
        if count > 1:
            label = np.argsort(np.argsort(np.unique(label, return_index=True)[1]))[label]
            origin = label[sources(rates)]
            closed[origin[origin != label[rates.indices]]] = False
        return cls(label, closed)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.label)

    @cached_property
    def members(self) -> list[Ints]:
        return np.split(np.argsort(self.label, kind="stable"), np.cumsum(self.sizes)[:-1])

    @cached_property
    def places(self) -> Ints:
        """Each state's number within its class."""
        return np.argsort(np.argsort(self.label, kind="stable")) - (np.cumsum(self.sizes) - self.sizes)[self.label]

    def batches(self, chosen: Bools) -> Iterator[Ints]:
        """The members of the chosen classes, in rows. Small ones of one size come together, to be solved at once."""
        for size in np.unique(self.sizes[chosen]).tolist():
            labels, count = np.flatnonzero(chosen & (self.sizes == size)), max(1, _BATCH // size)
            for first in range(0, len(labels), count):
                yield np.array([self.members[label] for label in labels[first : first + count]])

    @property
    def recurrent(self) -> Bools:
        return self.closed[self.label]

    def cycles(self, rates: csr_array, may_stay: Bools) -> tuple[Ints, Ints]:
        """Each class's period (0 if it has no cycle), and each state's place in the cycle of its class."""
        period = (np.bincount(self.label, may_stay) > 0).astype(np.int64)
        if period.all():
            return period, np.zeros(len(self.label), np.int64)
        source, target = sources(rates), rates.indices
        within = self.label[source] == self.label[target]
        source, target = source[within], target[within]
        graph = csr_array((np.ones(len(source)), (source, target)), shape=rates.shape)
        depth = distances(graph, np.unique(self.label, return_index=True)[1])
        np.gcd.at(period, self.label[source], depth[source] + 1 - depth[target])
        return period, depth % np.maximum(period, 1)[self.label]
