"""Learn an automaton from an event log, and use it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tempo.errors import InputError, Place
from tempo.files import PathLike, check_writable, write_csv
from tempo.learning.automaton import Automaton
from tempo.learning.learner import check_options, learn_log
from tempo.learning.options import Reading
from tempo.learning.reading import read_log
from tempo.learning.scoring import Scores, score_log

if TYPE_CHECKING:
    import pandas as pd


def learn(
    log: "PathLike | pd.DataFrame",
    *,
    test: str | None = None,
    significance: float = 0.05,
    bins: int | None = None,
    refine: bool = True,
    output: PathLike | None = None,
    domain: PathLike | None = None,
    plot: PathLike | None = None,
    format: str | None = None,
    case_column: str | None = None,
    activity_column: str | None = None,
    time_column: str | None = None,
    delay_column: str | None = None,
    time_unit: str | None = None,
    data_unit: str | None = None,
    time_zone: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
) -> Automaton:
    """Learn a probabilistic real-time automaton from a file or a data frame with one row for each event.

    `test` is "lr", "chi2", "aic" or "alergia"; by default the first, or the last for a log without times. `bins` is
    the number of bins of delays, which by default grows with the log. `output`, `domain` and `plot` are files to
    write. The other options say how to read the log, where it does not say so itself.
    """
    check_options(test, significance, bins)
    _check_outputs([log], [output, domain, plot])
    if domain is not None:
        from tempo.learning.domain_file import check_replaceable, write_domain

        check_replaceable(domain)
    if plot is not None:
        from tempo.report.automaton import drawing_format

        drawing_format(plot)
    columns = case_column, activity_column, time_column, delay_column
    events = read_log(log, Reading(time_unit, data_unit, None, decimal, dates, format, *columns, time_zone, sheet))
    automaton = replace(learn_log(events, test, significance, bins, refine), data_unit=data_unit, time_zone=time_zone)
    if output is not None:
        automaton.save(output)
    if plot is not None:
        draw_automaton(automaton, plot)
    if domain is not None:
        write_domain(automaton, events, domain)
    return automaton


def load_automaton(path: PathLike) -> Automaton:
    from tempo.learning.stored import read_automaton

    return read_automaton(path)


def draw_automaton(automaton: Automaton | PathLike, path: PathLike) -> None:
    """As .svg, .png or .pdf, or as .dot for Graphviz."""
    from tempo.report.automaton import save_drawing

    save_drawing(_as_automaton(automaton), path)


def score(
    automaton: Automaton | PathLike,
    log: "PathLike | pd.DataFrame",
    *,
    worst: int = 10,
    output: PathLike | None = None,
    format: str | None = None,
    case_column: str | None = None,
    activity_column: str | None = None,
    time_column: str | None = None,
    delay_column: str | None = None,
    data_unit: str | None = None,
    time_zone: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
) -> Scores:
    """How likely each case of a log is. The `worst` are shown, and all are written to the CSV file `output`."""
    if not isinstance(worst, int) or worst < 0:
        raise InputError(f"{worst!r} cases cannot be listed", "Give a whole number, 0 or more", Place("--worst"))
    _check_outputs([automaton, log], [output])
    automaton = _as_automaton(automaton)
    timed = bool(automaton.bin_edges)
    columns = case_column, activity_column, *((time_column, delay_column) if timed else ("none", None))
    reading = Reading(automaton.time_unit, data_unit, None, decimal, dates, format, *columns, time_zone, sheet)
    scores = score_log(
        automaton, read_log(log, replace(reading, earlier=_reading_of(automaton)), negatives=True), worst
    )
    if output is not None:
        write_csv(output, scores.rows())
    return scores


def _reading_of(automaton: Automaton) -> Reading:
    case, activity, time, delay = map(automaton.columns.get, ("case", "activity", "time", "delay"))
    return Reading(
        case_column=case,
        activity_column=activity,
        time_column=time,
        delay_column=delay,
        data_unit=automaton.data_unit,
        time_zone=automaton.time_zone,
    )


def _as_automaton(automaton: Automaton | PathLike) -> Automaton:
    return automaton if isinstance(automaton, Automaton) else load_automaton(automaton)


def _check_outputs(inputs: list[object], outputs: list[PathLike | None]) -> None:
    for position, path in enumerate(outputs):
        if path:
            check_writable(path, [*inputs, *outputs[:position]])
