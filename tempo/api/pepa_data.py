"""The data of `tempo.pepa_fit`: a file of traces, an event log, or a table of times to stop."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.fitting.reading import Columns, Reading, picked
from tempo.pepa.evidence import Evidence, from_durations, from_runs, from_traces
from tempo.pepa.likelihood import visible_actions
from tempo.pepa.space import StateSpace
from tempo.pepa.traces import ends_like_traces, has_traces, logged_traces
from tempo.progress import log
from tempo.wording import plural

if TYPE_CHECKING:  # these bring pandas, which traces do not need
    from tempo.tables import Table

_MOST_BYTES = 100_000_000
_FOR_LOGS = "case_column", "activity_column", "time_column", "delay_column", "time_zone"
_FOR_DURATIONS = *vars(Columns()), "all_observed", "as_of"
_FOR_TABLES = *_FOR_LOGS, *_FOR_DURATIONS, *vars(Reading()), "sheet"


def read_evidence(space: StateSpace, path: PathLike, hidden: Sequence[str], options: Mapping[str, Any]) -> Evidence:
    """`options` are the arguments of `pepa_fit`."""

    def refuse(names: Sequence[str], kind: str) -> None:
        for name in filter(options.get, names):
            raise InputError(f"The file holds {kind}", f"Leave out --{name.replace('_', '-')}", Place(str(path)))

    text = "" if Path(path).suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods") else read_text(path, _MOST_BYTES)
    if has_traces(text):
        refuse(_FOR_TABLES, "traces")
        return from_traces(space, text, str(path), hidden)
    from tempo.fitting.columns import HEADER_WORDS
    from tempo.tables import read_table

    table = read_table(path, HEADER_WORDS, options["sheet"], options["decimal"])
    if any(map(options.get, _FOR_LOGS)) or (not any(map(options.get, _FOR_DURATIONS)) and _is_log(table, space)):
        refuse(_FOR_DURATIONS, "an event log")
        return _from_log(space, table, hidden, options)
    if ends_like_traces(text):
        return from_traces(space, text, str(path), hidden)  # which says where an init is missing
    from tempo.fitting.sample import read_sample

    sample = read_sample(table, picked(Columns, options), options["all_observed"], picked(Reading, options))
    for note in sample.notes:
        log.warning(note)
    return replace(from_durations(space, sample.durations, str(path)), read_as=str(sample))


def _is_log(table: "Table", space: StateSpace) -> bool:
    """Whether a column names the model's actions, and is no mere status such as 'failed' beside durations."""
    from tempo.fitting.spans import holds_dates
    from tempo.fitting.status import values_in
    from tempo.learning.columns import ACTIVITY, CASE, matching

    actions = {action.lower() for action in space.actions}
    if not any(actions & values_in(table, name) for name in matching(table.names, ACTIVITY)):
        return False
    has_cases = any(table.cells[name].duplicated().any() for name in matching(table.names, CASE))
    return has_cases or sum(holds_dates(table, name) for name in table.names) == 1


def _from_log(space: StateSpace, table: "Table", hidden: Sequence[str], options: Mapping[str, Any]) -> Evidence:
    from tempo.learning import options as learning
    from tempo.learning.tabular import from_file

    events = from_file(table.source, picked(learning.Reading, options))
    if events.delays is None:
        raise InputError("The log has no times", "Name them with --time-column or --delay-column", Place(table.source))
    for note in events.notes:
        log.warning(note)
    names, cuts = np.array(events.symbols, dtype=object)[events.codes], np.cumsum(events.lengths)[:-1]
    runs = zip(events.cases, np.split(events.delays, cuts), np.split(names, cuts), strict=True)
    visible = visible_actions(space, hidden)
    evidence = from_runs(space, logged_traces(runs, table.source, visible), visible, table.source)
    columns = ", ".join(f"{role} '{name}'" for role, name in events.columns.items())
    unit = f" Time unit: {events.time_unit}." if events.time_unit else ""
    return replace(evidence, read_as=f"{plural(len(events.cases), 'run')}. Columns: {columns}.{unit}")
