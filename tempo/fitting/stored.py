"""Reading the file that `tempo fit` writes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tempo.delays.laws import MUCH_BEYOND
from tempo.delays.phase_type import PhaseType
from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.progress import log
from tempo.units import SECONDS_IN, unit_named

FORMAT, VERSION = "tempo-fit", 1

_MOST_BYTES = 20_000_000
_WIDEST = 1e150


def read_fit(path: PathLike, time_unit: str | None = None) -> PhaseType:
    """The law behind `fitted(...)`, with a warning if much of it lies beyond its data."""
    law = read_law(path, time_unit)
    if (beyond := float(law.survival(np.array(law.data_end)))) > MUCH_BEYOND:
        warning = "%s: %.0f%% of delays outlast the data, which end at age %.5g. Beyond it the fit is a guess."
        log.warning(warning, Path(path).name, 100 * beyond, law.data_end)
    return law


def read_law(path: PathLike, time_unit: str | None) -> PhaseType:
    """The stored law, converted to `time_unit` if both units are known. By hand, `initial` and `generator` suffice."""
    place = Place(str(path))
    stored = _parsed(path)
    if stored.get("format", FORMAT) != FORMAT or stored.get("version", VERSION) != VERSION:
        raise InputError(
            f"The file is not a fit in version {VERSION} of the format", "Write it again with tempo fit -o", place
        )
    try:
        law = PhaseType.from_json(stored)
    except InputError as error:
        raise InputError(error.cause, error.remedy, place) from None
    if not (law.data_end > 0 and 1 / _WIDEST < law.rates.max() < _WIDEST and law.mean < _WIDEST):
        cause = "The fit's rates, mean or data_end are out of range"
        raise InputError(cause, f"Give numbers from {1 / _WIDEST:g} to {_WIDEST:g}", place)
    if not time_unit or stored.get("time_unit") in (None, time_unit):
        return law
    own, wanted = unit_named(str(stored["time_unit"])), unit_named(time_unit)
    if own is None or wanted is None:
        raise InputError(
            f"The fit's time unit, '{stored['time_unit']}', cannot be converted to '{time_unit}'",
            "Give both the same unit",
            place,
        )
    factor = SECONDS_IN[own] / SECONDS_IN[wanted]
    return PhaseType(law.initial, law.sparse_generator / factor, law.data_end * factor)


def _parsed(path: PathLike) -> dict[str, Any]:
    remedy = "Give a file written by tempo fit -o. For a table of durations, use observed(...)"
    text = read_text(path, _MOST_BYTES)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError("The file is not JSON", remedy, Place(str(path), getattr(error, "lineno", None))) from None
    if not isinstance(stored, dict):
        raise InputError("The file is not a fit", remedy, Place(str(path)))
    return stored
