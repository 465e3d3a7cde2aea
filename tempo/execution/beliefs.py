"""From the ages of clocks to beliefs about their phases, and to the values that those beliefs expect.

Clocks age independently, so the belief is a product. An age phase is read off the age. For other phases the belief,
by transient analysis given survival, is tabulated finely and interpolated. The sampled controller instead draws, for
each new clock, the ages at which its phases end.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints, Record, Records
from tempo.compiler.dynamics import Dynamics
from tempo.delays.coxian import Coxian
from tempo.engines.table import BEST, WAITING, ValueTable, find_row, one_phase_younger, slot_values
from tempo.execution import world
from tempo.execution.world import Run
from tempo.jit import inlined, uint64

READ, TRACKED, SAMPLED = range(3)
_POINTS_PER_DOUBLING, _POINTS_PER_PROBE = 128, 8
_NEGLIGIBLE, _CLEAR_GAINS = 1e-12, (1e-12, 1e-9, 1e-6)
_MOST_COMBINATIONS, _DRAWS = 4096, 512
_MOST_LOOKUPS, _FEW_PHASES = 3_000_000, 16

_READER = np.dtype(
    [
        *((name, "i8") for name in ("mode", "clock", "slot", "first", "phases", "grid", "points", "table", "belief")),
        *((name, "i8") for name in ("point", "low", "high", "draws")),
        ("seed", "u8"),
    ]
)


class Beliefs(NamedTuple):
    """One reader for each clock that has phases. Its belief is nonzero from phase `low` to phase `high`."""

    readers: Records
    grids: Floats
    upcoming: Ints  # for each point of a grid, the next one at which to look at the decision again
    tables: Floats  # beliefs at the points of a grid or, if sampled, the rates at which phases move on
    current: Floats
    state: Ints
    key: Ints


def _tracking_grid(law: Coxian) -> Floats:
    total = law.advance + law.fire
    doublings = np.arange(math.floor(math.log2(1 / total.max())) - 8, math.ceil(math.log2(len(law) / total.min())) + 16)
    return np.append(0, np.outer(2.0**doublings, 1 + np.arange(_POINTS_PER_DOUBLING) / _POINTS_PER_DOUBLING))


def _turning_edges(table: ValueTable, clocks: list[tuple[int, int]], phases: int) -> Ints:
    """The age phases on entering which some state stops waiting. `clocks` has a slot and its first phase for each."""
    if len(table.nodes) or not len(table.values):
        return np.arange(phases)
    waiting, best = table.values.T
    acting, turns = np.flatnonzero(best > waiting), np.zeros(phases, bool)
    if len(acting) * len(clocks) > _MOST_LOOKUPS and phases <= _FEW_PHASES:
        return np.arange(phases)  # looking at every edge is quicker than finding out which matter
    # The controller lets a gain near rounding pass, so look again as it grows.
    sizes, clarity = np.abs(best[acting]) + np.median(np.abs(best[np.isfinite(best)])), np.zeros(len(best), np.int8)
    clarity[acting] = sum(best[acting] - waiting[acting] > share * sizes for share in _CLEAR_GAINS)
    for slot, first in clocks:
        phase = slot_values(table, slot, acting) - first
        older, phase = acting[phase > 0], phase[phase > 0]
        younger = one_phase_younger(table, older, slot)
        turns[phase[(younger < 0) | (clarity[younger] < clarity[older])]] = True
    return np.flatnonzero(turns)


def _upcoming(points: int, looks: Ints) -> Ints:
    return np.append(looks, points)[np.searchsorted(looks, np.arange(points), side="right")]


def new_beliefs(
    dynamics: Dynamics, phases: Sequence[Coxian | None], slots: Sequence[int | None], table: ValueTable, sampled: bool
) -> Beliefs:
    clocks = [
        (number, law, slot, int(dynamics.clocks[number].switch is not None))
        for number, (law, slot) in enumerate(zip(phases, slots, strict=True))
        if law is not None and slot is not None
    ]
    grids, tables, readers = [np.zeros(0)], [np.zeros(0)], []
    upcoming: list[Ints] = [np.zeros(0, np.int64)]
    looks: Ints
    placed: dict[Coxian, tuple[int, int, int]] = {}
    grid_at = table_at = belief_at = 0
    for number, law, slot, first in clocks:
        mode = SAMPLED if sampled else TRACKED if law.edges is None else READ
        if sampled or law not in placed:
            if sampled:
                grid, entries, looks = np.zeros(len(law)), law.advance, np.arange(len(law))
            elif law.edges is None:
                grid = _tracking_grid(law)
                entries, looks = law.beliefs(grid).ravel(), np.arange(0, len(grid), _POINTS_PER_PROBE)
            else:
                sharing = [(slot, first) for _, other, slot, first in clocks if other is law]
                grid, entries, looks = law.edges, np.zeros(0), _turning_edges(table, sharing, len(law))
            grids.append(grid)
            tables.append(entries)
            upcoming.append(_upcoming(len(grid), looks))
            placed[law] = grid_at, len(grid), table_at
            grid_at, table_at = grid_at + len(grid), table_at + len(entries)
        readers.append((mode, number, slot, first, len(law), *placed[law], belief_at, 0, 0, 0, -1, 0))
        belief_at += len(law)
    scratch = np.zeros(belief_at), np.zeros(len(table.fields), np.int64), np.zeros(table.keys.shape[1], np.int64)
    return Beliefs(
        np.array(readers, _READER), np.concatenate(grids), np.concatenate(upcoming), np.concatenate(tables), *scratch
    )


@inlined
def _sample_phases(beliefs: Beliefs, reader: Record, seed: int, draws: int) -> None:
    reader.seed, reader.draws = seed, draws
    for phase in range(1, reader.phases):
        chance = world.uniform(seed, 3 * reader.clock + 2, draws * reader.phases + phase)
        stay = -math.log(chance) / beliefs.tables[reader.table + phase - 1]
        beliefs.grids[reader.grid + phase] = beliefs.grids[reader.grid + phase - 1] + stay


@inlined
def believe(beliefs: Beliefs, run: Run, delay: float) -> tuple[float, float]:
    """Set the beliefs for `delay` from now, if nothing happens.

    Returns the next delay at which to look again, and the shortest time in which a belief drifts noticeably:
    infinity if beliefs change only in steps.
    """
    now, next_look, drift = run.status[0].now, np.inf, np.inf
    for position in range(len(beliefs.readers)):
        reader = beliefs.readers[position]
        clock = run.clocks[reader.clock]
        if not clock.alive:
            continue
        if reader.mode == SAMPLED and (reader.draws != clock.draws or reader.seed != run.status[0].seed):
            _sample_phases(beliefs, reader, run.status[0].seed, clock.draws)
        grid, age_now = beliefs.grids[reader.grid : reader.grid + reader.points], world.age_of(clock, now)
        age = age_now + delay * clock.running
        reach, point = age + world.leeway(now + delay, age), reader.point
        if not (grid[point] <= reach and (point + 2 >= len(grid) or reach < grid[point + 2])):
            point, beyond = 0, len(grid)
            while beyond - point > 1:
                middle = (point + beyond) // 2
                point, beyond = (middle, beyond) if grid[middle] <= reach else (point, middle)
        elif point + 1 < len(grid) and grid[point + 1] <= reach:
            point += 1
        reader.point = reader.low = reader.high = point
        upcoming = beliefs.upcoming[reader.grid + point]
        if reader.mode == TRACKED:
            drift = min(drift, grid[1] if clock.running else np.inf)
            after = min(point + 1, len(grid) - 1)
            share = max(0.0, (age - grid[point]) / (grid[after] - grid[point])) if after > point else 0.0
            reader.low = reader.phases
            for phase in range(reader.phases):
                weight = (1 - share) * beliefs.tables[reader.table + point * reader.phases + phase]
                weight += share * beliefs.tables[reader.table + after * reader.phases + phase]
                beliefs.current[reader.belief + phase] = weight
                if weight > _NEGLIGIBLE:
                    reader.low, reader.high = min(reader.low, phase), phase
        else:
            beliefs.current[reader.belief + point] = 1.0
        if clock.running and upcoming < len(grid):
            next_look = min(next_look, grid[upcoming] - age_now)
    return next_look, drift


@inlined
def breadth(beliefs: Beliefs, node: Ints) -> int:
    """The combinations of phases that the beliefs allow at a node, counted no further than it matters."""
    combinations = 1
    for position in range(len(beliefs.readers)):
        reader = beliefs.readers[position]
        if node[reader.slot] > reader.first:
            combinations = min(combinations * (reader.high - reader.low + 1), _MOST_COMBINATIONS + 1)
    return combinations


@inlined
def expect(beliefs: Beliefs, table: ValueTable, node: Ints) -> tuple[float, float]:
    """The expected values of waiting and of the best choice; NaN for a state that the plan does not know.

    In `node`, the slot of a clock is one above its first phase if the clock has kept its age. Past a few thousand
    combinations of phases, a fixed sample of them stands for all.
    """
    readers, combinations = beliefs.readers, breadth(beliefs, node)
    for slot in range(len(node)):
        beliefs.state[slot] = node[slot]
    is_sample = combinations > _MOST_COMBINATIONS
    waiting = best = known = 0.0
    for combination in range(_DRAWS if is_sample else combinations):
        weight, rest = 1.0, combination
        for position in range(len(readers)):
            reader = readers[position]
            if node[reader.slot] <= reader.first:
                continue
            phase = reader.low
            if is_sample:
                chance = world.uniform(uint64(0), position, combination) - beliefs.current[reader.belief + phase]
                while chance > 0 and phase < reader.high:
                    phase += 1
                    chance -= beliefs.current[reader.belief + phase]
            elif reader.high > reader.low:
                phase, rest = phase + rest % (reader.high - reader.low + 1), rest // (reader.high - reader.low + 1)
                weight *= beliefs.current[reader.belief + phase]
            beliefs.state[reader.slot] = reader.first + phase
        row = find_row(table, beliefs.state, beliefs.key)
        if row >= 0 and weight > 0:
            waiting += weight * table.values[row, WAITING]
            best += weight * table.values[row, BEST]
            known += weight
    return waiting / known, best / known
