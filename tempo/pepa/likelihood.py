"""The likelihood of durations or traces as a function of a model's unknowns, and the E-step on it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tempo.arrays import Bools, Floats, Ints
from tempo.errors import InputError, Place, suggest
from tempo.fitting.expectation import (
    HIDDEN,
    Chain,
    Durations,
    Expectation,
    Traces,
    expect_durations,
    expect_traces,
    trace_log_likelihoods,
)
from tempo.markov.shape import distances
from tempo.pepa.coordinates import Coordinates
from tempo.pepa.narrowing import Narrowed
from tempo.pepa.processes import TAU
from tempo.pepa.space import StateSpace
from tempo.pepa.stopping import check_stops
from tempo.pepa.traces import Trace

# The log-likelihood is off by about 1e-15 for each move that fits into the time watched. A search would climb on that.
MOST_MOVES = 1e11


@dataclass(frozen=True, eq=False)
class Point:
    """Coordinates with their log-likelihood. For each distinct rate: how often it fired, and for how long it could."""

    at: Floats
    log_likelihood: float
    counts: Floats
    exposure: Floats
    rates: Floats
    slopes: Floats

    @property
    def gradient(self) -> Floats:
        """By Fisher's identity."""
        return (self.counts / self.rates - self.exposure) @ self.slopes

    @property
    def information(self) -> Floats:
        """What the data would tell if every move were seen."""
        return self.slopes.T @ (
            self.slopes * (np.maximum(self.exposure, self.counts / self.rates) / self.rates)[:, None]
        )


class Likelihood:
    """`labels` says how each transition shows in the data, and `states` are those that the chain needs."""

    def __init__(self, space: StateSpace, states: Bools, labels: Ints, data: Durations | Traces) -> None:
        kept = (labels != HIDDEN) | (space.sources != space.targets)  # an unseen loop tells nothing
        number = np.cumsum(states) - 1
        indptr = np.append(0, np.cumsum(np.bincount(space.sources[kept], minlength=len(space))[states]))
        self.chain = Chain(indptr, number[space.targets[kept]], labels[kept])
        self.coordinates = Coordinates(space)
        self._rate, self._start, self._data = space.rate[kept], space.start[states], data
        if isinstance(data, Traces):
            self._watched = data.gaps.sum()
        else:
            self._watched = (data.ended + data.censored) @ data.times + data.within @ data.times[data.upper]
        narrowed = Narrowed(self.chain, data) if isinstance(data, Traces) else None
        self._narrowed = narrowed if narrowed and narrowed.pays() else None

    @classmethod
    def of_durations(cls, space: StateSpace, durations: Durations) -> "Likelihood":
        check_stops(space)
        return cls(space, ~space.stopped, np.where(space.stopped[space.targets], 0, HIDDEN), durations)

    @classmethod
    def of_traces(cls, space: StateSpace, traces: Sequence[Trace], visible: Sequence[str]) -> "Likelihood":
        label = {action: number for number, action in enumerate(visible)}
        data = Traces.of((trace.gaps, [label[action] for action in trace.actions]) for trace in traces)
        labels = np.array([label.get(action, HIDDEN) for action in space.actions])[space.action]
        return cls(space, np.ones(len(space), bool), labels, data)

    def point(self, at: Floats) -> Point | None:
        """None where a rate is not positive or too fast, or the data are impossible."""
        if (found := self.coordinates.rates(at)) is None or self.is_too_fast(at):
            return None
        rates, slopes = found
        if (expected := self._expect(rates[self._rate])) is None:
            return None
        counts = np.bincount(self._rate, expected.counts, len(rates)).astype(float)
        exposure = np.bincount(self._rate, expected.sojourn[self.chain.sources], len(rates)).astype(float)
        if not np.isfinite(expected.log_likelihood + counts.sum() + exposure.sum()):
            return None
        return Point(at, expected.log_likelihood, counts, exposure, rates, slopes)

    def is_too_fast(self, at: Floats) -> bool:
        if (found := self.coordinates.rates(at)) is None:
            return False
        return bool(np.bincount(self.chain.sources, found[0][self._rate]).max(initial=0) * self._watched > MOST_MOVES)

    def _expect(self, rates: Floats) -> Expectation | None:
        if isinstance(self._data, Durations):
            return expect_durations(self.chain, self._start, rates, self._data)
        if self._narrowed:
            return self._narrowed.expect(rates)
        return expect_traces(self.chain, self._start, rates, self._data)

    def unlikely_traces(self) -> Ints:
        """Those with no likelihood at the first guess."""
        found = self.coordinates.rates(self.coordinates.guess)
        assert found and isinstance(self._data, Traces)
        return np.flatnonzero(
            ~np.isfinite(trace_log_likelihoods(self.chain, self._start, found[0][self._rate], self._data))
        )


def visible_actions(space: StateSpace, hidden: Collection[str]) -> list[str]:
    for action in hidden:
        if action not in space.actions:
            raise InputError(f"The model never does '{action}'", suggest(action, space.actions), Place("--hidden"))
    return [action for action in space.actions if action != TAU and action not in hidden]


def check_possible(space: StateSpace, traces: Sequence[Trace], visible: Sequence[str], source: str) -> None:
    """Refuse the first action that cannot happen whatever the rates."""
    seen = np.isin(space.actions, visible)[space.action]
    unseen = csr_array((np.ones((~seen).sum()), (space.sources[~seen], space.targets[~seen])), shape=(len(space),) * 2)
    for trace in traces:
        now = space.start > 0
        for count, (gap, action) in enumerate(zip(trace.gaps, trace.actions, strict=False), 1):
            later = distances(unseen, np.flatnonzero(now)) >= 0
            its = space.action == space.actions.index(action)
            if not (taken := its & (later if gap > 0 else now)[space.sources]).any():
                options = sorted(space.actions[each] for each in np.unique(space.action[seen & later[space.sources]]))
                if action in options:
                    why, remedy = "after a time of 0, as unseen moves must come first", "Record times with more digits"
                else:
                    why = f"there; it could do {', '.join(options) or 'nothing more'}"
                    remedy = "Correct the trace or the model, or name actions that were not recorded with --hidden"
                which = f"'{action}', its action number {count}"
                raise InputError(
                    f"The model cannot produce {trace.name}: {which}, cannot happen {why}",
                    remedy,
                    Place(source, trace.lines[count - 1] if trace.lines else None),
                )
            now = np.bincount(space.targets[taken], minlength=len(space)) > 0
