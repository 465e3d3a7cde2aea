"""Reading the file that `tempo fit` writes."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tempo.delays.laws import MUCH_BEYOND, Law, Lognormal
from tempo.delays.phase_type import PhaseType
from tempo.delays.stored import FAMILIES, named_from_json
from tempo.errors import InputError, Place, suggest
from tempo.files import PathLike, read_text
from tempo.progress import log
from tempo.units import SECONDS_IN, unit_named

FORMAT, VERSION = "tempo-fit", 1
PHASE_TYPE = "phase-type"

_MOST_BYTES = 20_000_000
_WIDEST = 1e150


def read_fit(path: PathLike, time_unit: str | None = None, law: str = PHASE_TYPE) -> Law:
    """The law behind `fitted(...)`, with a warning if much of it lies beyond its data."""
    check_law_name(law)
    stored = _parsed(path)
    found = _phase_type(stored, path, time_unit) if law == PHASE_TYPE else _named(stored, law, path, time_unit)
    if (beyond := float(found.survival(np.array(found.data_end)))) > MUCH_BEYOND:
        warning = "%s: %.0f%% of delays outlast the data, which end at age %.5g. Beyond it the fit is a guess."
        log.warning(warning, Path(path).name, 100 * beyond, found.data_end)
    return found


def check_law_name(law: str) -> None:
    if law not in (known := [PHASE_TYPE, *FAMILIES]):
        raise InputError(f"There is no law '{law}'", suggest(str(law), known))


def read_law(path: PathLike, time_unit: str | None) -> PhaseType:
    """The stored law, converted to `time_unit` if both units are known. By hand, `initial` and `generator` suffice."""
    return _phase_type(_parsed(path), path, time_unit)


def _phase_type(stored: dict[str, Any], path: PathLike, time_unit: str | None) -> PhaseType:
    place = Place(str(path))
    try:
        law = PhaseType.from_json(stored)
    except InputError as error:
        raise InputError(error.cause, error.remedy, place) from None
    if not (law.data_end > 0 and 1 / _WIDEST < law.rates.max() < _WIDEST and law.mean < _WIDEST):
        cause = "The fit's rates, mean or data_end are out of range"
        raise InputError(cause, f"Give numbers from {1 / _WIDEST:g} to {_WIDEST:g}", place)
    factor = _factor(stored, time_unit, place)
    return law if factor == 1 else PhaseType(law.initial, law.sparse_generator / factor, law.data_end * factor)


def _named(stored: dict[str, Any], family: str, path: PathLike, time_unit: str | None) -> Law:
    place, others = Place(str(path)), stored.get("alternatives")
    for other in others if isinstance(others, list) else []:
        if isinstance(other, dict) and other.get("family") == family:
            law, factor = named_from_json(other), _factor(stored, time_unit, place)
            law = replace(law, data_end=_phase_type(stored, path, time_unit).data_end)
            if isinstance(law, Lognormal):
                return replace(law, mu=law.mu + math.log(factor))
            return replace(law, scale=law.scale * factor)
    raise InputError(f"The file holds no {family} law", "Leave out 'law', or fit the data again", place)


def _factor(stored: dict[str, Any], time_unit: str | None, place: Place) -> float:
    if not time_unit or stored.get("time_unit") in (None, time_unit):
        return 1.0
    own, wanted = unit_named(str(stored["time_unit"])), unit_named(time_unit)
    if own is None or wanted is None:
        raise InputError(
            f"The fit's time unit, '{stored['time_unit']}', cannot be converted to '{time_unit}'",
            "Give both the same unit",
            place,
        )
    return SECONDS_IN[own] / SECONDS_IN[wanted]


def _parsed(path: PathLike) -> dict[str, Any]:
    remedy = "Give a file written by tempo fit -o. For a table of durations, use observed(...)"
    text = read_text(path, _MOST_BYTES)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError("The file is not JSON", remedy, Place(str(path), getattr(error, "lineno", None))) from None
    if not isinstance(stored, dict):
        raise InputError("The file is not a fit", remedy, Place(str(path)))
    if stored.get("format", FORMAT) != FORMAT or stored.get("version", VERSION) != VERSION:
        cause = f"The file is not a fit in version {VERSION} of the format"
        raise InputError(cause, "Write it again with tempo fit -o", Place(str(path)))
    return stored
