"""Data matched to a model: traces or durations, checked against what the model can do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tempo.errors import InputError, LimitError, Place
from tempo.fitting.condensing import condense
from tempo.fitting.expectation import Durations
from tempo.pepa.likelihood import MOST_MOVES, Likelihood, Point, check_possible, visible_actions
from tempo.pepa.space import StateSpace
from tempo.pepa.traces import Trace, parse_traces
from tempo.progress import log
from tempo.wording import plural

_TELLING_REPEATS = 15
_MOST_TIMES = 5000
_BIN_WIDTH = 0.01  # so narrow that a million durations keep their log-likelihood to about 0.001


@dataclass(frozen=True, eq=False)
class Evidence:
    """A likelihood that is positive at the `first` guess. `observations` counts durations, or actions seen."""

    space: StateSpace
    likelihood: Likelihood
    first: Point
    observations: int
    read_as: str


def from_traces(space: StateSpace, text: str, source: str = "traces", hidden: Sequence[str] = ()) -> Evidence:
    visible = visible_actions(space, hidden)
    traces = parse_traces(text, source, visible)
    if _seem_cumulative(traces):
        cause = "The times only ever rise within a trace, as if they were counted from its start"
        raise InputError(cause, "Give the time since the action before, or give an event log", Place(source))
    return from_runs(space, traces, visible, source)


def from_runs(space: StateSpace, traces: Sequence[Trace], visible: Sequence[str], source: str) -> Evidence:
    if not any(sum(trace.gaps) > 0 for trace in traces):
        raise InputError("No time passes in the traces", "Give the time before each action", Place(source))
    likelihood = Likelihood.of_traces(space, traces, visible)
    _check_pace(likelihood, source)
    if (first := likelihood.point(likelihood.coordinates.guess)) is None:
        check_possible(space, [traces[number] for number in likelihood.unlikely_traces()], visible, source)
        raise _too_unlikely(source)
    if unseen := sorted(set(visible).difference(*(trace.actions for trace in traces))):
        log.warning(
            f"The traces never show {', '.join(unseen)}, which is taken to mean that it never happened. "
            "Name what was not recorded with --hidden"
        )
    return Evidence(
        space, likelihood, first, sum(len(trace.actions) for trace in traces), f"{plural(len(traces), 'trace')}."
    )


def from_durations(space: StateSpace, durations: Durations, source: str = "durations") -> Evidence:
    many = len(durations.times) > _MOST_TIMES
    likelihood = Likelihood.of_durations(space, condense(durations, _BIN_WIDTH, 1.0) if many else durations)
    _check_pace(likelihood, source)
    if (first := likelihood.point(likelihood.coordinates.guess)) is None:
        raise _too_unlikely(source)
    count = np.concatenate([durations.ended, durations.censored, durations.within]).sum()
    return Evidence(space, likelihood, first, round(count), f"{plural(count, 'duration')}.")


def _seem_cumulative(traces: Sequence[Trace]) -> bool:
    """Later stages may well be longer, but hardly each repeat of one action."""
    repeats = sum(len(trace.actions) - len(set(trace.actions)) for trace in traces)
    rises = sum(len(set(trace.gaps)) - 1 for trace in traces)
    return min(repeats, rises) >= _TELLING_REPEATS and all(trace.gaps == sorted(trace.gaps) for trace in traces)


def _check_pace(likelihood: Likelihood, source: str) -> None:
    if likelihood.is_too_fast(likelihood.coordinates.guess):
        raise LimitError(
            f"The model could make over {MOST_MOVES:g} moves in the time watched, too many to follow accurately",
            "Check the unit of time, and lower rates that only stand for 'at once'",
            Place(source),
        )


def _too_unlikely(source: str) -> LimitError:
    return LimitError(
        "At the first guess the data are too unlikely to compute with",
        "Guess rates nearer the time scale of the data",
        Place(source),
    )
