"""The true world: effects, rewards and clocks. The SimPy run and the batch run differ only in who calls these.

Each random number is a hash of the run, the move that needs it, and how many that move has had. So the k-th lifetime
of a pump is the same under every policy: common random numbers come for free.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints, Record, Records
from tempo.compiler import bytecode
from tempo.compiler.dynamics import Dynamics
from tempo.execution import tournament
from tempo.execution.machine import LOG_HAZARDS, Machine
from tempo.jit import inlined, inlined_kernel, inner, int64, kernel, uint64

# `age` and `left` (the delay still to go, times the speed) are as of the time `since`.
_CLOCK = np.dtype(
    [
        *((name, "f8") for name in ("due", "slack", "since", "age", "left", "hazard", "speed", "running", "alive")),
        ("draws", "i8"),
    ]
)
_STATUS = np.dtype(
    [
        ("now", "f8"),
        ("weight", "f8"),
        ("seed", "u8"),
        *((n, "i8") for n in ("moves", "firings", "in_instant", "refused", "starts")),
    ]
)
_STEP = np.dtype([("time", "f8"), ("move", "i8")])
FAULT = -1
STALE = -np.inf  # as the time of an alarm whose clock has changed
SAME_INSTANT = 1e-9
VALUE, DURATION, MEASURES = range(3)
_LOWEST, _HIGHEST = LOG_HAZARDS


class Run(NamedTuple):
    status: Records
    registers: Floats
    clocks: Records
    outcomes_drawn: Ints
    totals: Floats  # discounted integrals of the machine's rates
    history: Records  # a ring of the latest moves
    scratch: Floats
    alarms: Records  # a tournament of the times at which they next turn


class Start(NamedTuple):
    registers: Floats
    ages: Floats
    hazards: Floats


def start_from(dynamics: Dynamics, constants: Floats, state: Sequence[int], ages: Sequence[float]) -> Start:
    registers = constants.copy()
    registers[: len(state)] = state
    hazards = [
        float(clock.law.cumulative_hazard(np.array([age]))[0]) if clock.law and age else 0.0
        for clock, age in zip(dynamics.clocks, ages, strict=True)
    ]
    return Start(registers, np.array(ages, float), np.array(hazards, float))


def new_run(machine: Machine, start: Start, history: int = 16) -> Run:
    """`history` is a power of two."""
    return Run(
        np.zeros(1, _STATUS),
        start.registers.copy(),
        np.zeros(len(machine.clocks), _CLOCK),
        np.zeros(len(machine.moves), np.int64),
        np.zeros(len(machine.rates)),
        np.zeros(history, _STEP),
        np.zeros(len(machine.changes)),
        tournament.new_tournament(len(machine.alarms)),
    )


def copy_run(source: Run, target: Run) -> None:
    starts = target.status[0]["starts"]
    for own, original in zip(target, source, strict=True):
        own[:] = original
    target.status[0]["starts"] = starts + 1


@inlined
def mix(seed: int, number: int) -> int:
    """The output function of SplitMix64."""
    bits = uint64(seed) + (uint64(number) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return bits ^ bits >> uint64(31)


@inlined
def uniform(seed: int, stream: int, count: int) -> float:
    return (int64(mix(mix(seed, stream), count) >> uint64(12)) + 0.5) * 2.0**-52


@inlined
def leeway(now: float, length: float) -> float:
    """How early a set time counts as reached. Late in a long run, 1e-9 of the time could swallow a short delay."""
    return min(SAME_INSTANT * max(now, length), 1e-4 * abs(length)) + 4e-16 * now


@inlined
def age_of(clock: Record, now: float) -> float:
    return clock.age + (now - clock.since) * clock.running


@inner
def _draw(law: Record, quantiles: Floats, clock: Record, seed: int, number: int) -> None:
    """The clock fires when its cumulative hazard has grown by a standard exponential."""
    more = -math.log(uniform(seed, 3 * number, clock.draws))
    clock.draws += 1
    clock.hazard += more
    cells = int64(law.quantiles_end) - int64(law.quantiles) - 1
    if law.fixed > 0:
        clock.left = law.fixed - clock.age
    elif cells < 0:
        clock.left = more
    else:
        position = (math.log(clock.hazard) - _LOWEST) * (cells / (_HIGHEST - _LOWEST))
        cell = int(min(max(position, 0.0), cells - 1.0))
        low, high = quantiles[law.quantiles + cell], quantiles[law.quantiles + cell + 1]
        clock.left = math.exp(low + (position - cell) * (high - low)) - clock.age


@inlined
def _update_clock(
    machine: Machine, run: Run, number: int, renewed: bool | np.bool_, fired: bool | np.bool_, age: float, hazard: float
) -> None:
    """Bring a clock in line with the state. A clock that is new starts from `age` and `hazard`."""
    law, clock, now = machine.clocks[number], run.clocks[number], run.status[0].now
    alive, running = 1.0 * (run.registers[law.alive] == 1), 1.0 * (run.registers[law.running] == 1)
    speed = run.registers[law.rate] if running and run.registers[law.rate] > 0 else 0.0
    if not (renewed or fired or alive != clock.alive or running != clock.running or speed != clock.speed):
        return
    clock.age, clock.left = age_of(clock, now), clock.left - (now - clock.since) * clock.speed
    renewed = renewed or alive != clock.alive
    if renewed:
        clock.age, clock.hazard = age * alive, hazard
    if alive and (renewed or fired):
        _draw(law, machine.quantiles, clock, run.status[0].seed, number)
    clock.since, clock.alive, clock.running, clock.speed = now, alive, running, speed
    clock.due = now + max(clock.left, 0.0) / speed if speed > 0 else np.inf
    clock.slack = leeway(clock.due, law.fixed) if law.fixed > 0 and speed > 0 else 0.0  # other delays never tie
    for alarm in range(int64(law.alarms), int64(law.alarms_end)):
        tournament.enter(run.alarms, alarm, STALE)


@kernel
def restart(machine: Machine, run: Run, start: Start, seed: int, number: int) -> None:
    """Begin run `number` of those that the seed stands for."""
    status = run.status[0]
    status.now, status.weight, status.seed = 0.0, 1.0, mix(mix(uint64(seed), int64(0)), number)
    status.moves = status.firings = status.in_instant = status.refused = 0
    status.starts += 1  # tells a controller that what it knew of this run is void
    for register in range(len(run.registers)):
        run.registers[register] = start.registers[register]
    bytecode.run(machine.code, int64(0), int64(machine.header[0].shared_end), machine.tables, run.registers)
    for position in range(len(run.totals)):
        run.totals[position] = 0.0
    for move in range(len(run.outcomes_drawn)):
        run.outcomes_drawn[move] = 0
    for clock in range(len(run.clocks)):
        run.clocks[clock].draws = 0
        _update_clock(machine, run, clock, np.bool_(True), np.bool_(False), start.ages[clock], start.hazards[clock])


@inlined
def refresh(machine: Machine, registers: Floats, changed: int) -> None:
    """Recompute what depends on one variable or alarm."""
    code = machine.inputs[changed]
    bytecode.run(machine.code, int64(code.code), int64(code.code_end), machine.tables, registers)


@inlined
def work_out(machine: Machine, registers: Floats, move: Record) -> None:
    """Compute the probabilities, rewards and new values of a move."""
    if move.code < move.code_end:
        bytecode.run(machine.code, int64(move.code), int64(move.code_end), machine.tables, registers)


@inlined_kernel
def apply(machine: Machine, run: Run, number: int) -> int:
    """Make a move. Returns the branch that it took or, changing nothing, FAULT."""
    status, registers, scratch, move = run.status[0], run.registers, run.scratch, machine.moves[number]
    entry = run.history[status.moves & (len(run.history) - 1)]
    entry.time, entry.move = status.now, number
    status.moves += 1
    status.in_instant += 1
    status.firings += number < len(run.clocks)
    work_out(machine, registers, move)
    if registers[move.faulty] == 1:
        status.refused = 1
        return FAULT
    chosen = int64(move.branches)
    if move.branches_end - move.branches > 1:
        chance = uniform(status.seed, 3 * number + 1, run.outcomes_drawn[number])
        run.outcomes_drawn[number] += 1
        for candidate in range(int64(move.branches), int64(move.branches_end)):
            if chance > 0 and registers[machine.branches[candidate].probability] > 0:
                chosen, chance = candidate, chance - registers[machine.branches[candidate].probability]
    branch = machine.branches[chosen]
    run.totals[VALUE] += status.weight * registers[branch.reward]
    for change in range(branch.updates, branch.touches_end):  # all of them read the old state
        scratch[change] = registers[machine.changes[change].value]
    for change in range(branch.updates, branch.updates_end):
        variable = int64(machine.changes[change].target)
        if registers[variable] != scratch[change]:
            registers[variable] = scratch[change]
            refresh(machine, registers, variable)
    for change in range(branch.touches, branch.touches_end):
        clock = int64(machine.changes[change].target)
        _update_clock(machine, run, clock, scratch[change] == 1, clock == number, 0.0, 0.0)
    return chosen


@inlined_kernel
def advance(machine: Machine, run: Run, time: float) -> None:
    """Let time pass, and earn the rates."""
    status, discount = run.status[0], machine.header[0].discount
    span = time - status.now
    if span > 0:
        if discount:
            span = status.weight * -math.expm1(-discount * span) / discount
            status.weight = math.exp(-discount * time)
        for position in range(len(run.totals)):
            run.totals[position] += span * run.registers[machine.rates[position]]
        status.now, status.in_instant = time, 0


@inlined_kernel
def forced_move(machine: Machine, registers: Floats) -> int:
    """The first event without a delay that is enabled, or -1."""
    for number in range(int64(machine.header[0].forced), int64(machine.header[0].chosen)):
        if registers[machine.moves[number].enabled] == 1:
            return number
    return -1
