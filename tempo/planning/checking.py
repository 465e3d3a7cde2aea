"""Validate a domain, and say how it would be planned."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tempo import wording
from tempo.compiler.dynamics import Clock, Dynamics, dynamics_of
from tempo.compiler.factored import Phases
from tempo.delays.coxian import Coxian
from tempo.engines.approximate.parts import Unsplittable
from tempo.engines.bounds import check_structure, solve
from tempo.engines.sparse.space import SparseSpace
from tempo.errors import LimitError
from tempo.model.domain import Domain
from tempo.planning.choice import may_approximate, preferred_fleet, room_for_a_rival
from tempo.planning.delays import named_phases, one_phase
from tempo.planning.engines import Engines, room_in_arrays
from tempo.planning.fleet import check_parts
from tempo.planning.options import Options
from tempo.planning.parts import Fleet
from tempo.planning.refine import Refiner
from tempo.planning.slips import slips

if TYPE_CHECKING:
    from tempo.engines.add import DiagramSpace

_TYPICAL_EDGES = 10


@dataclass(frozen=True)
class DelayPlan:
    family: str
    clocks: int
    law: str
    mean: float | None  # of the first member; None if it depends on the state
    approximation: str
    phases: int

    def cells(self) -> list[str]:
        name = self.family + f" ({self.clocks})" * (self.clocks > 1)
        mean = "" if self.mean is None else wording.number(self.mean)
        return [name, self.law, mean, self.approximation, str(self.phases)]


@dataclass(frozen=True)
class Check:
    """`states` is an estimate, and under `auto` the most that planning will use. `engine` is None if none will do."""

    domain: Domain
    delays: tuple[DelayPlan, ...]
    states: float | None
    engine: str | None
    interchangeable: int
    is_refined: bool
    warnings: tuple[str, ...]
    parts: int = 1  # the approximate engine solves them one by one, and `states` then counts theirs
    has_rival: bool = False  # a coarse exact plan may be made too, and taken unless it does worse

    @property
    def variables(self) -> int:
        return len(self.domain.variables)

    @property
    def events(self) -> int:
        return len(self.domain.events)

    @property
    def actions(self) -> int:
        return len(self.domain.actions)

    def to_json(self) -> dict[str, Any]:
        keys = "variables", "events", "actions", "engine", "interchangeable", "parts"
        return {key: getattr(self, key) for key in keys} | {
            "states": self.states and round(self.states),
            "delays": [vars(delay) for delay in self.delays],
            "warnings": list(self.warnings),
        }

    def __str__(self) -> str:
        parts = [wording.plural(getattr(self, f"{noun}s"), noun) for noun in ("variable", "event", "action")]
        lines = [f"{self.domain.name} is valid: {wording.listing(parts)}."]
        if self.delays:
            header = ["delay", "law", "mean", "approximation", "phases"]
            lines.append(wording.columns([header, *(delay.cells() for delay in self.delays)]))
        size = (
            f"{'up to ' * self.is_refined}about {wording.plural(self.states, 'state')}"
            if self.states
            else "many states"
        )
        counted = f", counting {self.interchangeable} interchangeable members" if self.interchangeable else ""
        if self.engine == "approximate":
            counted = f", since its {wording.plural(self.parts, 'part')} are planned one by one"
        lines.append(f"That gives {size}{counted}" + (f", on the {self.engine} engine." if self.engine else "."))
        if self.has_rival:
            lines.append("Unless that plan is near its bound, an exact one with fewer phases is tried against it.")
        return "\n".join(lines)


def check_domain(domain: Domain, options: Options) -> Check:
    dynamics = dynamics_of(domain)
    engines = Engines(dynamics, options)
    fleet = preferred_fleet(engines)
    if engines.coarse and domain.objective.kind == "total":
        solve(SparseSpace(engines.coarse), 1e-3)  # only solving shows an unbounded value
    elif engines.coarse or not fleet:
        check_structure(SparseSpace(engines.coarse) if engines.coarse else engines.diagrams(one_phase(dynamics)))
    if fleet:
        return _in_parts(engines, fleet, is_listed=engines.coarse is not None)
    phases = Refiner(engines).foreseen() if options.method == "auto" else named_phases(dynamics, options)
    size, warnings = engines.size(phases), slips(engines)
    engine: str | None = "add" if engines.needs_diagrams else "sparse"
    try:
        if engine == "sparse" and size and (space := engines.prefers_diagrams(phases, size, _TYPICAL_EDGES)):
            engine = "add"
            if size > room_in_arrays(_TYPICAL_EDGES):  # otherwise diagrams were chosen because they compress
                warnings += _doubts(space)
    except LimitError as error:
        engine = None
        try:
            if may_approximate(engines):
                return _in_parts(engines, Fleet(dynamics, options), is_listed=True)
        except Unsplittable as refusal:
            warnings.append(f"{refusal.cause}.")
        warnings.append(str(error))
    counted = sum(map(len, engines.symmetry.orbits)) if engine == "sparse" else 0
    is_refined = options.method == "auto" and any(law and law.edges is not None for law in phases)
    return Check(domain, _delay_plans(dynamics, phases, options), size, engine, counted, is_refined, tuple(warnings))


def _in_parts(engines: Engines, fleet: Fleet, is_listed: bool) -> Check:
    """Unless the states of the whole were listed, only each part's have been searched for errors."""
    dynamics, warnings = fleet.dynamics, slips(engines)
    size = check_parts(fleet)
    if not is_listed and (dynamics.domain.resources or any(kind.levels for kind in fleet.kinds)):
        warnings.append("Each part was checked alone. An error that takes several to show will show in simulation.")
    delays, parts = _delay_plans(dynamics, fleet.phases, fleet.options), len(fleet.coupling.parts)
    has_rival = bool(room_for_a_rival(engines, fleet))
    return Check(dynamics.domain, delays, size, "approximate", 0, False, tuple(warnings), parts, has_rival)


def _doubts(space: "DiagramSpace") -> list[str]:
    from tempo.engines.add import compresses

    doubt = (
        "Arrays cannot hold so many states, and diagrams may not either. If planning fails, make the domain smaller."
    )
    return [] if compresses(space) else [doubt]


def _delay_plans(dynamics: Dynamics, phases: Phases, options: Options) -> tuple[DelayPlan, ...]:
    families: dict[str, list[tuple[Clock, Coxian | None]]] = {}
    for clock, law in zip(dynamics.clocks, phases, strict=True):
        families.setdefault(clock.transition.family, []).append((clock, law))
    return tuple(_delay_plan(family, members, options) for family, members in families.items())


def _delay_plan(family: str, members: list[tuple[Clock, Coxian | None]], options: Options) -> DelayPlan:
    clock, law = members[0]
    rate = clock.rate
    name = str(clock.law) if clock.law else f"exponential(rate={rate.value:.6g})" if rate.is_constant else "exponential"
    name += " and others" * any(
        other.transition.delay != clock.transition.delay for other, _ in members if rate.is_constant
    )
    moments = options.moments or 2
    method = "fitted density" if options.method == "em" else wording.plural(moments, "moment")
    method = "exact" if law is None else "age phases" if law.edges is not None else method
    mean = clock.law.mean if clock.law else 1 / rate.value if rate.is_constant and rate.value > 0 else None
    return DelayPlan(family, len(members), name, mean, method, max(len(law) if law else 1 for _, law in members))
