"""From a file, a frame or arrays to a fit."""

import inspect
import os
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tempo.delays.laws import Law
from tempo.delays.phase_type import PhaseType
from tempo.errors import InputError, Place, suggest
from tempo.files import PathLike
from tempo.fitting import structures
from tempo.fitting.columns import HEADER_WORDS
from tempo.fitting.em import Model
from tempo.fitting.reading import Columns, Reading, picked
from tempo.fitting.result import Fit
from tempo.fitting.sample import ARRAYS, read_sample
from tempo.fitting.search import MOST_PHASES, Search, check_order
from tempo.fitting.stored import PHASE_TYPE, read_law
from tempo.progress import log
from tempo.tables import Table, read_table, words

_SYNONYMS = {"cf1": "acyclic", "canonical": "acyclic", "canonical-acyclic": "acyclic", "hypererlang": "hyper-erlang"}
_ARRAYS = ("observed", "weights", "entry", "upper")
_MOST_GIVEN_MOVES = 500


def fit(
    data: PathLike | pd.DataFrame | ArrayLike,
    *,
    phases: int | None = None,
    structure: str | None = None,
    initial: PathLike | PhaseType | None = None,
    observed: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    column: str | None = None,
    observed_column: str | None = None,
    censored_column: str | None = None,
    all_observed: bool = False,
    weight_column: str | None = None,
    entry_column: str | None = None,
    upper_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    as_of: str | None = None,
    time_unit: str | None = None,
    data_unit: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    seed: int = 0,
) -> Fit:
    """Fit a phase-type law by maximum likelihood to a file, a data frame or an array of durations.

    `structure` is "coxian" (the default), "acyclic", "hyper-erlang" or "general". Without `phases`, the order is the
    one with the least AIC. `initial` gives a structure and a start instead: its zeros stay zero.

    Beside an array, `observed` is false where a duration was still running, `weights` counts each, `entry` is the
    age at which it came under watch, and with `upper` it ended between the two. The other options say how to read
    a table, where its column names and values do not.
    """
    given, reading = picked(Columns, locals()), picked(Reading, locals())
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed cannot be {seed!r}", "Give a whole number, 0 or more")
    if initial is None:
        structure = "-".join(words(str(structure or "coxian")))
        structure = _SYNONYMS.get(structure, structure)
        check_order(structure, phases)
    arrays = {
        name: array for name, array in zip(_ARRAYS, (observed, weights, entry, upper), strict=True) if array is not None
    }
    sample = read_sample(_table(data, arrays, sheet, decimal), given, all_observed, reading)

    started, search = time.perf_counter(), Search(sample.durations, seed)
    orders: dict[int, float] = {}
    if initial is not None:
        found, structure = search.from_start(_start(initial, phases, structure, sample.time_unit)), "given"
    elif phases is None:
        found, orders = search.of_best_order(str(structure))
    else:
        found = search.of_order(str(structure), phases)
    model = structures.coxian(found.model) if structure == "coxian" else found.model
    return Fit(
        law=model.law(data_end=sample.durations.times[-1]),
        structure=str(structure),
        log_likelihood=found.log_likelihood,
        parameters=found.parameters,
        converged=found.converged,
        orders=orders,
        sample=sample,
        seed=int(seed),
        seconds=time.perf_counter() - started,
    )


def fit_file(path: PathLike, time_unit: str | None, **options: Any) -> Law:
    """The law behind `observed(...)`, whose notes become warnings. Without a unit, timestamps are refused.

    It is the best of the laws that `fit` compares, unless `law` or an option for phases asks for one.
    """
    law = options.pop("law", None)
    known = [name for name in inspect.signature(fit).parameters if name not in ("data", "time_unit", *_ARRAYS)]
    for name, value in options.items():
        if name not in known:
            raise InputError(f"observed(...) has no option '{name}'", suggest(name, [*known, "law"]))
        if name in ("phases", "seed"):
            options[name] = int(value) if isinstance(value, float) and value.is_integer() else value
        elif name != "all_observed":
            options[name] = str(value)
    try:
        result = fit(path, time_unit=time_unit or None, **options)
    except InputError as error:
        raise InputError(error.cause, _as_keywords(error.remedy), error.place) from None
    if not time_unit and result.sample.columns.start_column and result.sample.time_unit:
        raise InputError("Timestamps need a unit to be converted to", "Give the domain a time_unit", Place(str(path)))
    found = result.law_named(law or (PHASE_TYPE if {"phases", "structure", "initial"} & set(options) else result.best))
    if notes := result.notes_on(found):
        log.warning("%s: %s Fitted as %s. %s", Path(path).name, result.sample, found, _as_keywords(" ".join(notes)))
    return found


def _as_keywords(text: str) -> str:
    """Flags, spelled as the options of `observed(...)`."""

    def keyword(flag: re.Match[str]) -> str:
        name, value = flag[1].replace("-", "_"), flag[2] or flag[3]
        return f'{name}="{value}"' if value else name + "=true" * (name == "all_observed")

    return re.sub(r"--([a-z-]+)(?: '([^']+)'| (none|dmy|[.,]))?", keyword, text)


def _table(data: Any, arrays: dict[str, ArrayLike], sheet: str | None, decimal: str | None) -> Table:
    if isinstance(data, str | os.PathLike | pd.DataFrame):
        if arrays:
            raise InputError(f"'{next(iter(arrays))}' goes with an array of durations", "For a table, name its column")
        if not isinstance(data, pd.DataFrame):
            return read_table(data, HEADER_WORDS, sheet, decimal)
        frame = data.apply(lambda cells: cells.astype("string") if cells.dtype == object else cells)  # lists too
    else:
        columns = {name: np.asarray(array) for name, array in {"duration": data, **arrays}.items()}
        shapes = {name: array.shape for name, array in columns.items()}
        if len(set(shapes.values())) > 1 or len(shapes["duration"]) != 1:
            raise InputError(f"The arrays have the shapes {shapes}", "Give flat arrays of one length")
        frame = pd.DataFrame(columns)
    if not frame.size:
        raise InputError("There are no durations", "Give at least one")
    return Table.of(frame, "data" if isinstance(data, pd.DataFrame) else ARRAYS)


def _start(initial: PathLike | PhaseType, phases: int | None, structure: str | None, time_unit: str | None) -> Model:
    law = initial if isinstance(initial, PhaseType) else read_law(initial, time_unit)
    if phases not in (None, law.phases):
        raise InputError(f"--initial has {law.phases} phases, not {phases}", "Leave out --phases")
    if structure is not None:
        log.warning("--initial gives the structure, so --structure is not used")
    if law.phases > MOST_PHASES["coxian"] or len(law.rates) > _MOST_GIVEN_MOVES:
        raise InputError(
            f"--initial has {law.phases:,} phases and {len(law.rates):,} rates",
            f"Give at most {MOST_PHASES['coxian']} phases and {_MOST_GIVEN_MOVES} rates",
        )
    return Model.of(law.chain, law.initial, law.rates)
