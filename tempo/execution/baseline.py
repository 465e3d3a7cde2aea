"""The controller that follows a baseline's rules. Its work for an event hardly grows with their number."""

import numpy as np

from tempo.execution import tournament, world
from tempo.execution.machine import Machine
from tempo.execution.world import Run
from tempo.jit import inlined, inlined_kernel, int64

WAIT = -1


@inlined
def _ring_alarms(machine: Machine, run: Run) -> float:
    """Bring the tests of ages up to date, from the earliest on. Returns the time at which the next one turns."""
    registers, now = run.registers, run.status[0].now
    for position in range(len(machine.moving_alarms)):
        tournament.enter(run.alarms, int64(machine.moving_alarms[position]), world.STALE)
    while run.alarms[1].time < np.inf:
        position = run.alarms[1].player
        alarm = machine.alarms[position]
        clock, threshold = run.clocks[alarm.clock], registers[alarm.threshold]
        short = threshold - world.age_of(clock, now)
        is_short = short > world.leeway(now, threshold)
        turns = now + short if is_short & (clock.running == 1) else np.inf
        if turns < np.inf and run.alarms[1].time != world.STALE:
            return turns
        tournament.enter(run.alarms, position, turns)
        rings = 0.0 if is_short | (threshold != threshold) else clock.alive
        if rings != registers[alarm.register]:
            registers[alarm.register] = rings
            world.refresh(machine, registers, int64(alarm.register))
    return np.inf


@inlined_kernel
def follow_rules(machine: Machine, run: Run) -> tuple[int, float]:
    """The move of the first rule that applies, or WAIT and the time at which a test of an age next turns."""
    review = _ring_alarms(machine, run)
    first = int64(run.registers[machine.header[0].first_rule])
    if first < len(machine.rules):
        return int64(machine.rules[first]), run.status[0].now
    return WAIT, review
