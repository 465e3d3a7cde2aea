"""Solve a phase model on any exact engine, and stop on proven bounds.

With W, V and the residual r as in `Sweep`, any policy's value differs from V by the expected (discounted) integral
of r along its path. The greedy policy waits only where V = W. That gives, from the initial state:

- discounted at rate a: V + min r / a <= optimum <= V + max r / a (MacQueen 1966);
- average: min r <= optimum <= max r (Odoni 1969). With several recurrent classes, r gives way to the least function
  above it that no choice can raise in expectation, and the greatest below it that the greedy policy cannot lower;
- total: V <= optimum if r > 0, which also shows that the greedy policy ends; optimum <= V if r <= 0. Two such
  vectors come from solving with a small charge, and a small bonus, on every jump.

Each engine's rounding error is added to r before these tests.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

from tempo.compiler.dynamics import Kind, evaluator
from tempo.engines.space import Space, Sweep, Unbounded, Vector
from tempo.errors import InputError, LimitError
from tempo.progress import checkpoint, log

_FLOOR = 1e-6  # the tolerance is relative to the value, or to this share of the largest reward if that is more
_LAST_FLOOR = 1e-3  # the same, once rounding allows no better
_ROUNDING = 4e-15
_MOST_STEPS = 30_000
_EARLY_STEPS = 300  # for bounds class by class, while more sweeps could still make that easier


class Stalled(LimitError):
    """The bounds stopped short of the tolerance."""


@dataclass(frozen=True)
class Bounds:
    lower: float
    upper: float
    sweep: Sweep

    @property
    def value(self) -> float:
        return (self.lower + self.upper) / 2

    @property
    def gap(self) -> float:
        return self.upper - self.lower


def check_structure(space: Space) -> bool:
    """Raise the errors that take the whole reachable set to see. Under `total`, keep only the choices that end.

    Returns False if the objective is a property whose expectation is infinite.
    """
    objective = space.mdp.dynamics.domain.objective
    if objective.question and objective.kind == "total":
        if not _count_endless_runs(space):
            return False
    else:
        frozen = space.states & ~space.leads_to(space.waits | space.goal, space.states, timed=False)
        remedy = "Make each step that takes no time and cannot be put off, such as an urgent action, disable itself"
        _refuse(space, frozen, "Time can never pass", remedy)
    _refuse(space, space.gaining_loop(), "A loop gains value in no time", "Give one of its steps a delay or a cost")
    if objective.kind != "total":
        return True
    safe = space.states
    while space.example(safe & ~(safer := space.leads_to(space.goal, safe, timed=True))) is not None:
        safe = safer
    if space.at_start(space.where(safe, 0.0, 1.0)) > 0:
        if objective.asks("expectation"):
            return False
        stuck = space.example(space.states & ~space.leads_to(space.goal, space.states, timed=True))
        assert stuck is not None
        cause = f"No policy reaches 'until' with probability 1: there is no way to it from {_describe(space, stuck)}"
        raise InputError(cause, "Add a way on from there, or let 'until' hold there too", objective.place)
    still = space.waits & (space.exit_rate <= 0)
    space.keep(safe, space.waits & ~still)
    _refuse_unbounded(space, space.states & still & (space.reward_rate > 0))
    return True


def _count_endless_runs(space: Space) -> bool:
    """A model checker's property ranges over all policies, also those that never end or never let time pass."""
    objective = space.mdp.dynamics.domain.objective
    if not objective.asks("expectation"):  # a probability is 0 where the best policy never ends
        is_least = objective.sign < 0
        space.end(space.avoids(space.goal) if is_least else ~space.leads_to(space.goal, space.states, timed=True))
        return True
    return objective.sign < 0 or space.example(space.avoids(space.goal)) is None


def _describe(space: Space, state: list[int]) -> str:
    return space.mdp.dynamics.describe(space.mdp.observed(state))


def _refuse(space: Space, states: Vector, cause: str, remedy: str) -> None:
    if (state := space.example(states)) is None:
        return
    dynamics, value = space.mdp.dynamics, evaluator(space.mdp.observed(state))
    moves = [move for move, happens in dynamics.happens() if move.kind != Kind.FIRE and value(happens) == 1]
    names = ", ".join(move.name for move in moves[:5])
    raise InputError(f"{cause}, through {names} in {_describe(space, state)}", remedy, moves[0].transition.place)


def _refuse_unbounded(space: Space, states: Vector) -> None:
    if (state := space.example(states)) is not None:
        cause = f"The value is unbounded: from {_describe(space, state)}, a policy can gain as long as it likes"
        remedy = "Use a discounted or average objective, or make delay cost more than it earns"
        raise InputError(cause, remedy, space.mdp.dynamics.domain.objective.place)


def solve(space: Space, tolerance: float) -> Bounds:
    objective = space.mdp.dynamics.domain.objective
    if not check_structure(space):
        zero = space.where(space.states, 0.0, 0.0)
        return Bounds(objective.sign * math.inf, objective.sign * math.inf, Sweep(zero, zero, zero, zero))
    solver = _Solver(space, tolerance)
    try:
        bounds = solver.total() if solver.objective.kind == "total" else solver.long_run()
    except Unbounded as unbounded:
        _refuse_unbounded(space, unbounded.args[0])
        raise
    is_rough = objective.question and not bounds.gap <= solver.target(bounds, 0.0)  # a property may be tiny
    if is_rough and (sharper := space.sharpened(bounds.sweep, tolerance)):
        return Bounds(*sharper)
    if not abs(bounds.gap) <= solver.target(bounds, _LAST_FLOOR) < math.inf:
        raise Stalled(
            f"The bounds stopped improving at {bounds.lower:.9g} to {bounds.upper:.9g}, short of the tolerance",
            "Loosen --tolerance, or try the other --engine",
        )
    if is_rough and bounds.gap > 0:
        log.warning("The value is too close to 0 for a relative tolerance here. Its bounds say what is known of it.")
    return bounds


class _Solver:
    def __init__(self, space: Space, tolerance: float) -> None:
        self.space, self.tolerance = space, tolerance
        self.objective = space.mdp.dynamics.domain.objective
        zero = space.where(space.states, 0.0, 0.0)
        lumps = space.close(zero)
        rates = abs(space.reward_rate + space.drift(zero, lumps))
        if self.objective.kind == "total":
            self.scale = max(space.span(rates / self.jump_rate, space.waits)[1], abs(space.at_start(lumps)))
        else:
            self.scale = space.span(rates, space.waits)[1] / (self.objective.discount_rate or 1)

    @cached_property
    def jump_rate(self) -> Vector:
        return self.space.where(self.space.exit_rate > 0, self.space.exit_rate, 1.0)

    def target(self, bounds: Bounds, floor: float = _FLOOR) -> float:
        return self.tolerance * max(bounds.lower, -bounds.upper, floor * (self.scale or 1))

    def chosen(self, sweep: Sweep) -> Vector:
        return self.space.waits & (sweep.values <= sweep.waiting)

    def long_run(self) -> Bounds:
        space, rate = self.space, self.objective.discount_rate
        previous, calm, narrowest = None, 1e-2, None
        for sweep in space.sweeps(space.reward_rate, None):
            lower = space.span(sweep.residual - sweep.slack, self.chosen(sweep))[0]
            upper = space.span(sweep.residual + sweep.slack, space.waits)[1]
            start = space.at_start(sweep.values)
            bounds = Bounds(start + lower / rate, start + upper / rate, sweep) if rate else Bounds(lower, upper, sweep)
            checkpoint(f"Solving: the value is between {bounds.lower:.7g} and {bounds.upper:.7g}")
            if not rate and previous and bounds.gap > self.target(bounds):
                change = space.span(abs(sweep.residual - previous.residual), self.chosen(sweep))[1]
                if change <= calm * self.tolerance * max(abs(lower), abs(upper)):
                    bounds, calm = self.by_classes(bounds, _EARLY_STEPS), calm / 3
            if bounds.gap <= self.target(bounds):
                return bounds
            if rate and bounds.gap > self.target(bounds, _LAST_FLOOR):  # free its vectors for the next sweep
                bounds = replace(bounds, sweep=(sweep := Sweep(None, None, None, None)))
            previous, narrowest = sweep, min(narrowest or bounds, bounds, key=attrgetter("gap"))
        return min(narrowest or bounds, bounds if rate else self.by_classes(bounds), key=attrgetter("gap"))

    def by_classes(self, overall: Bounds, steps: int = _MOST_STEPS) -> Bounds:
        """Bounds on the gain that hold class by class. Steps on a coarse grid end soonest, but can overshoot."""
        attempts = (self.widened(overall, share, steps) for share in (2**-4, 2**-12, 2**-24))
        return next((bounds for bounds in attempts if bounds), overall)

    def widened(self, overall: Bounds, grid_share: float, steps: int) -> Bounds | None:
        """Both bounds only widen, so give up once they are too wide."""
        space, sweep = self.space, overall.sweep
        low, high, chosen = sweep.residual - sweep.slack, sweep.residual + sweep.slack, self.chosen(sweep)
        if sweep.gains is not None:  # no choice raises these, so there may be nothing left to widen
            low = sweep.gains + space.span(low - sweep.gains, chosen)[0]
            high = sweep.gains + space.span(high - sweep.gains, space.waits)[1]
        rounding = _ROUNDING * max(abs(overall.lower), abs(overall.upper))
        for _ in range(steps):
            worst, best = space.follow(sweep.waiting, low), space.close(high, earn=False)
            bounds = Bounds(space.at_start(worst), space.at_start(best), sweep)
            if bounds.gap > self.target(bounds, _LAST_FLOOR):
                return None
            grid = 2.0 ** math.frexp(grid_share * self.target(bounds) / 2)[1]
            fall, rise = space.drift(low, worst) / self.jump_rate, space.drift(high, best) / self.jump_rate
            lower = space.where(chosen & (fall < -rounding), -self.ceiling(-low - fall * 0.75, grid), low)
            higher = space.where(space.waits & (rise > rounding), self.ceiling(high + rise * 0.75, grid), high)
            if space.example(space.waits & ((lower < low) | (higher > high))) is None:
                return bounds
            low, high = lower, higher
            checkpoint("Solving: bounding each recurrent class")
        return None

    def ceiling(self, vector: Vector, grid: float) -> Vector:
        """The next multiple of a power of two. Floats near `shift` have that spacing."""
        shift = 1.5 * 2**52 * grid
        nearest = vector + shift - shift
        return self.space.where(nearest < vector, nearest + grid, nearest)

    def total(self) -> Bounds:
        space, charge = self.space, self.tolerance * (self.scale or 1) / 100
        bounds = self.bracket(space.exit_rate * charge, None)
        for _ in range(7):
            if bounds.gap <= self.target(bounds):
                break
            if bounds.gap < math.inf:
                charge *= min(0.1, 0.3 * self.target(bounds) / bounds.gap)
            tighter = self.bracket(space.exit_rate * charge + bounds.sweep.slack * 8, bounds.sweep)
            if not tighter.gap < bounds.gap:
                break
            bounds = tighter
        return bounds

    def bracket(self, margin: Vector, guess: Sweep | None) -> Bounds:
        """The bounds from charging the margin and from paying it. The policy is that of the charge, so it ends."""
        below, holds = self.settle(-margin, guess, lambda s: abs(s.residual) + s.slack - margin / 2)
        return (
            Bounds(self.worth(below), self.above(margin, below), below) if holds else Bounds(-math.inf, math.inf, below)
        )

    def above(self, margin: Vector, below: Sweep) -> float:
        try:
            sweep, holds = self.settle(margin, below, lambda s: s.residual + s.slack - margin)
            return self.worth(sweep) if holds else math.inf
        except Unbounded:
            # A loop of value zero turns any bonus into an endless gain. Solve to rounding level without one, and
            # let what the charge cost stand for the rounding.
            sweep, holds = self.settle(margin * 0.0, below, lambda s: s.residual - s.slack - margin * 1e-7)
            return 2 * max(self.worth(sweep), self.worth(below)) - self.worth(below) if holds else math.inf

    def settle(self, bonus: Vector, guess: Sweep | None, excess: Callable[[Sweep], Vector]) -> tuple[Sweep, bool]:
        """Improve the estimate until no state has an excess. Also says whether that came about."""
        for sweep in self.space.sweeps(self.space.reward_rate + bonus, guess):
            checkpoint(f"Solving: the value is near {self.worth(sweep):.7g}")
            if self.space.span(excess(sweep), self.space.waits)[1] <= 0:
                return sweep, True
        return sweep, False

    def worth(self, sweep: Sweep) -> float:
        return self.space.at_start(sweep.values) - self.space.span(sweep.values, self.space.goal)[0]
