"""Work that a deadline is sure to cut short. Phases blur both, so a plan may still start it a little too late."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import inf

from tempo import wording
from tempo.compiler.dynamics import Clock, Dynamics, Move
from tempo.execution.live import Live
from tempo.execution.world import SAME_INSTANT
from tempo.model.expression import TRUE


def is_work(clock: Clock) -> bool:
    """Work is what is chosen or holds a resource. Other clocks, such as wear, run by themselves."""
    return bool(clock.transition.uses) or clock.transition.is_action


@lru_cache(maxsize=4)
def _deadlines(dynamics: Dynamics) -> dict[int, list[tuple[int, float, float]]]:
    """For each job that takes some time at least: a bounded clock that ends it, that time, and the clock's bound."""

    def ends(one: int, other: int) -> bool:
        return all(branch.renewals.get(other) is TRUE for branch in dynamics.moves[one].branches)

    found = defaultdict(list)
    for number, deadline in enumerate(dynamics.clocks):
        if deadline.law and (most := deadline.law.support[1]) < inf:
            for job in {job for branch in dynamics.moves[number].branches for job in branch.renewals} - {number}:
                clock = dynamics.clocks[job]
                if clock.law and clock.law.support[0] and ends(number, job) and (is_work(clock) or ends(job, number)):
                    found[job].append((number, clock.law.support[0], most))
    return dict(found)


def lost_races(live: Live, steps: Sequence[Move]) -> Iterator[str]:
    """A warning for each job that these steps have just started in vain."""
    dynamics = live.driver.dynamics
    if not (deadlines := _deadlines(dynamics)):
        return
    ages, running, unit = live.ages, live.run.clocks["running"], dynamics.domain.time_unit
    for job in dict.fromkeys(job for step in steps for branch in step.branches for job in branch.touched):
        for deadline, least, most in deadlines.get(job, ()) if ages[job] == 0 else ():
            if running[deadline] and least > (left := max(0, most - ages[deadline])) + SAME_INSTANT * most:
                work, end = (dynamics.clocks[clock].transition.name for clock in (job, deadline))
                yield (
                    f"It is too late for {work}: that takes at least {wording.duration(least, unit, 3)}, and {end} ends"
                    f" it within {wording.duration(left, unit, 3)}. Start it only if something may put {end} off."
                )
