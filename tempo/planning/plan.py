"""Plan for a domain."""

import time
from dataclasses import replace
from importlib import import_module

from tempo.compiler.dynamics import dynamics_of
from tempo.engines.approximate.parts import Unsplittable
from tempo.engines.bounds import Stalled, solve
from tempo.errors import InputError, LimitError
from tempo.execution.policy import Policy
from tempo.jit import start_numba
from tempo.model.domain import Domain
from tempo.planning import choice
from tempo.planning.delays import named_phases
from tempo.planning.engines import Engines, engine_name
from tempo.planning.options import Options
from tempo.planning.refine import LAST_RESORT, Refiner, Solved
from tempo.planning.slips import idle_moves
from tempo.progress import OverLimit, log


def make_policy(domain: Domain, options: Options) -> Policy:
    if domain.objective.asks("bounded"):
        raise InputError("A probability with a time bound is estimated, not planned", "Use `tempo evaluate`")
    start_numba()
    if options.needs_diagrams:
        import_module("tempo.engines.add")
    started, dynamics = time.perf_counter(), dynamics_of(domain)
    policy = _best_policy(engines := Engines(dynamics, options))
    for warning in idle_moves(engines):
        log.warning(warning)
    return replace(policy, seconds=time.perf_counter() - started)


def _best_policy(engines: Engines) -> Policy:
    if fleet := choice.preferred_fleet(engines):
        from tempo.planning.fleet import plan_fleet

        try:
            policy = plan_fleet(fleet)
        except Unsplittable as refusal:
            if engines.options.engine == "approximate":
                raise
            return _exact_or_else(engines, refusal)
        if (room := choice.room_for_a_rival(engines, fleet)) and choice.may_be_beaten(policy):
            return choice.better(_exact_policy(engines, room), policy)
        return policy
    return _exact_or_else(engines, None) if choice.may_approximate(engines) else _exact_policy(engines)


def _exact_or_else(engines: Engines, refusal: Unsplittable | None) -> Policy:
    """Where the exact engines give up, the approximate one takes over, or the error says why it cannot."""
    try:
        return _exact_policy(engines)
    except (OverLimit, Stalled):
        raise
    except LimitError as error:
        limit = error
    try:
        if refusal is None:
            from tempo.planning.fleet import plan_fleet

            return plan_fleet(choice.fleet_of(engines))
    except Unsplittable as error:
        refusal = error
    raise LimitError(f"{limit.cause}. {refusal.cause}", limit.remedy, limit.place)


def _exact_policy(engines: Engines, last_resort: int = LAST_RESORT) -> Policy:
    dynamics, options, domain = engines.dynamics, engines.options, engines.dynamics.domain
    if options.method == "auto":
        solved = Refiner(engines, last_resort).refine()
    else:
        space = engines.open(phases := named_phases(dynamics, options))
        solved = Solved(phases, space, solve(space, options.tolerance))
    space, bounds = solved.space, solved.bounds
    lower, upper = domain.objective.reported(bounds.lower, bounds.upper)
    policy = Policy(
        domain,
        tuple(solved.phases),
        space.table(bounds.sweep),
        space.mdp.symmetry.orbits,
        engine_name(space),
        space.size,
        lower,
        upper,
        space.figures(),
        approximation=options.method,
        controller="sampled" if options.controller == "sampled" else "belief",
        update_interval=options.update_interval,
        refinements=solved.rounds,
        seed=options.seed,
    )
    if solved.rough and options.controller == "auto":
        from tempo.planning.tuning import tuned

        policy = tuned(policy, solved.rough)
    return policy
