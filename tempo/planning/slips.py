"""Warnings about a domain that is valid, but may not mean what its author thinks."""

import math
from itertools import combinations

from tempo import wording
from tempo.compiler.dynamics import Dynamics
from tempo.model import expression as ex
from tempo.planning.engines import Engines


def slips(engines: Engines) -> list[str]:
    return [*idle_moves(engines), *_races(engines.dynamics)]


def idle_moves(engines: Engines) -> list[str]:
    """A model checker's files are exempt: there, a command that one setting leaves unused is common."""
    domain = engines.dynamics.domain
    if engines.enabled is None or domain.objective.question:
        return []
    idle = [family for family in dict.fromkeys(t.family for t in domain.transitions) if family not in engines.enabled]
    if not idle:
        return []
    return [
        f"{wording.listing(idle)} can never happen. If that is a slip, look at 'when', and at what should enable it."
    ]


def _races(dynamics: Dynamics) -> list[str]:
    """Phases blur a bounded delay, so the model lets it win or lose races that it truly never would."""
    bounded = {c.transition.family: c for c in dynamics.clocks if c.law and math.isfinite(c.law.support[1])}
    racing = [
        f"{first} against {second}"
        for (first, a), (second, b) in combinations(list(bounded.items())[:50], 2)
        if ex.substitution(ex.facts(a.running))(b.running) is not ex.FALSE
    ]
    if not racing:
        return []
    pairs = "; ".join(racing[:3]) + "; and more" * (len(racing) > 3)
    return [
        f"Bounded delays may race ({pairs}). Phases blur their order, so judge the plan by `tempo evaluate`,"
        " which keeps it."
    ]
