"""Laws that come from files, as JSON, so that a policy or a fit can hold them."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tempo.delays.laws import Gamma, Law, Lognormal, Weibull
from tempo.errors import InputError

Named = Weibull | Lognormal | Gamma
FAMILIES: dict[str, type[Named]] = {"weibull": Weibull, "lognormal": Lognormal, "gamma": Gamma}


def law_to_json(law: Law) -> dict[str, Any]:
    if not isinstance(law, Named):
        return law.to_json()  # type: ignore[attr-defined]
    parameters = asdict(law)
    return {"family": type(law).__name__.lower(), "data_end": parameters.pop("data_end"), "parameters": parameters}


def law_from_json(stored: Mapping[str, Any]) -> Law:
    if "family" in stored:
        return named_from_json(stored)
    from tempo.delays.phase_type import PhaseType  # it brings scipy.sparse

    return PhaseType.from_json(stored)


def named_from_json(stored: Mapping[str, Any]) -> Named:
    try:
        parameters = {name: float(value) for name, value in stored["parameters"].items()}
        law = FAMILIES[stored["family"]](**parameters, data_end=float(stored.get("data_end") or math.inf))
        if all(value > 0 for name, value in parameters.items() if name != "mu") and 1e-100 < law.mean < 1e100:
            return law
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
        pass
    raise InputError("This is not a Weibull, lognormal or gamma law with a usable mean", "Fit the data again")
