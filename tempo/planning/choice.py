"""Whether `auto` takes the approximate engine.

An exact engine is kept for as long as it can give every delay enough phases within its budget. Past that, a few parts
with many phases each nearly always do better than a whole with few. Where a bound does not show that, and an exact
engine can still hold a coarse model, both plans are made and simulation decides.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from tempo.engines.approximate.parts import Unsplittable
from tempo.execution.policy import Policy
from tempo.planning.engines import Engines
from tempo.planning.refine import BUDGETS, LAST_RESORT, LEAST_PHASES, Refiner

if TYPE_CHECKING:
    from tempo.evaluation.estimates import Evaluation
    from tempo.execution.driver import Driver
    from tempo.planning.parts import Fleet

_MOST_PARTS_TO_TRY = 40  # for an exact engine, where even the model without phases is too large to list
_LEAST_PHASES_OF_A_RIVAL = 4
_NEAR_THE_BOUND = 0.02
_EFFORT, _SEED_OFFSET = 0.1, 0xC401CE


def fleet_of(engines: Engines) -> "Fleet":
    from tempo.planning.parts import Fleet  # a small plan starts sooner without this, and without the simulator

    return Fleet(engines.dynamics, engines.options)


def _measured(drivers: "list[Driver]", seed: int) -> "Evaluation":
    from tempo.evaluation.compare import compare

    return compare(drivers, seed ^ _SEED_OFFSET, effort=_EFFORT)


def may_approximate(engines: Engines) -> bool:
    options, domain = engines.options, engines.dynamics.domain
    is_free = options.engine == "auto" and not options.needs_diagrams and options.controller != "sampled"
    return is_free and bool(domain.actions) and domain.objective.question is None


def preferred_fleet(engines: Engines) -> "Fleet | None":
    """The domain in parts, if it is to be planned so without first trying an exact engine."""
    if engines.options.engine == "approximate":
        return fleet_of(engines)
    if not may_approximate(engines) or engines.is_uncounted:
        return None
    refiner = Refiner(engines)
    is_open = engines.options.method == "auto" and bool(refiner.delays)
    if engines.census and (not is_open or refiner.level(max(BUDGETS[-1], refiner.budgets()[-1])) >= LEAST_PHASES):
        return None
    try:
        fleet = fleet_of(engines)
    except Unsplittable:
        return None
    parts = len(fleet.coupling.parts)
    is_vast = parts > _MOST_PARTS_TO_TRY and not engines.symmetry.orbits
    return fleet if is_vast or (is_open and parts > 1) else None


def room_for_a_rival(engines: Engines, fleet: "Fleet") -> int:
    """The states that a coarse exact plan may take, if one is affordable; or 0."""
    if engines.options.engine != "auto" or not engines.census:
        return 0
    room = LAST_RESORT if fleet.coupling.needs_teamwork else BUDGETS[-1]
    return room if Refiner(engines).level(room) >= _LEAST_PHASES_OF_A_RIVAL else 0


def may_be_beaten(approximate: Policy) -> bool:
    value = _measured([approximate.driver], approximate.seed).policies[approximate.driver.name].value
    return approximate.upper - value > _NEAR_THE_BOUND * abs(value)


def better(exact: Policy, approximate: Policy) -> Policy:
    """The exact plan, unless the other is clearly better on the true delays."""
    drivers = [exact.driver, replace(approximate.driver, name="approximate")]
    saving = _measured(drivers, exact.seed).savings["approximate"]
    return approximate if saving.high < 0 else exact
