"""Data matched to a model: a file of traces or a table of durations, checked against what the model can do."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from tempo.errors import InputError, LimitError, Place
from tempo.files import PathLike, read_text
from tempo.fitting.expectation import Durations
from tempo.pepa.likelihood import MOST_MOVES, Likelihood, Point, check_possible, visible_actions
from tempo.pepa.space import StateSpace
from tempo.pepa.traces import has_traces, parse_traces
from tempo.progress import log

_MOST_BYTES = 100_000_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """A likelihood that is positive at the `first` guess. `observations` counts durations, or actions seen."""

    space: StateSpace
    likelihood: Likelihood
    first: Point
    observations: int


@dataclass(frozen=True)
class TableOptions:
    """How to read a table of durations, as in `tempo.fit`."""

    column: str | None = None
    observed_column: str | None = None
    censored_column: str | None = None
    all_observed: bool = False
    weight_column: str | None = None
    entry_column: str | None = None
    upper_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None
    as_of: str | None = None
    time_unit: str | None = None
    data_unit: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None


def read_evidence(space: StateSpace, path: PathLike, hidden: Sequence[str], options: TableOptions) -> Evidence:
    text = "" if Path(path).suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods") else read_text(path, _MOST_BYTES)
    if has_traces(text):
        if options != TableOptions():
            raise InputError("The file holds traces", "Leave out the options for tables", Place(str(path)))
        return from_traces(space, text, str(path), hidden)
    return from_durations(space, _read_durations(path, options), str(path))


def _read_durations(path: PathLike, options: TableOptions) -> Durations:
    # These bring pandas, which traces do not need.
    from tempo.fitting.columns import HEADER_WORDS, Columns, find_columns
    from tempo.fitting.reading import Reading
    from tempo.fitting.sample import read_sample
    from tempo.tables import read_table

    reading = Reading(options.time_unit, options.data_unit, options.as_of, options.decimal, options.dates)
    table = read_table(path, HEADER_WORDS, options.sheet, options.decimal)
    given = Columns(**{role.name: getattr(options, role.name) for role in fields(Columns)})
    sample = read_sample(table, find_columns(table, given, options.all_observed), reading)
    for note in sample.notes:
        log.warning(note)
    if sample.columns.start_column and sample.time_unit and not options.time_unit:
        log.warning(f"Rates are per {sample.time_unit}. Choose another unit with --time-unit")
    return sample.durations


def from_traces(space: StateSpace, text: str, source: str = "traces", hidden: Sequence[str] = ()) -> Evidence:
    visible = visible_actions(space, hidden)
    traces = parse_traces(text, source, visible)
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
    return Evidence(space, likelihood, first, sum(len(trace.actions) for trace in traces))


def from_durations(space: StateSpace, durations: Durations, source: str = "durations") -> Evidence:
    likelihood = Likelihood.of_durations(space, durations)
    _check_pace(likelihood, source)
    if (first := likelihood.point(likelihood.coordinates.guess)) is None:
        raise _too_unlikely(source)
    count = np.concatenate([durations.ended, durations.censored, durations.within]).sum()
    return Evidence(space, likelihood, first, round(count))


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
