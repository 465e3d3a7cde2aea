"""The controller that follows a plan: what to do now, and when its decision will next change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints, Records
from tempo.compiler import bytecode
from tempo.compiler.dynamics import Dynamics
from tempo.compiler.packing import lay_out
from tempo.compiler.symmetry import Part
from tempo.engines.table import NODE, ValueTable, diagram_table
from tempo.execution import lookahead, world
from tempo.execution.baseline import WAIT
from tempo.execution.beliefs import SAMPLED, Beliefs, believe, breadth
from tempo.execution.lookahead import Search
from tempo.execution.machine import Machine
from tempo.execution.world import Run
from tempo.jit import inlined, int64, kernel, uint64

_STATUS = np.dtype(
    [
        ("interval", "f8"),
        ("time", "f8"),
        ("seed", "u8"),
        *((n, "i8") for n in ("variables", "firings", "unknown", "looks", "effort")),
    ]
)
_MEMO = np.dtype([("hash", "u8"), ("move", "i8"), ("delay", "f8")])
_MEMO_SIZE = 8192
_BISECTIONS = 26
NO_TABLE = diagram_table(np.zeros((0, 2)), lay_out((), ()), np.zeros(0, NODE))


class Planner(NamedTuple):
    """`status` and `draws` tell the instant for which the search was made, and the clocks of that instant."""

    status: Records
    draws: Ints
    memo: Records
    table: ValueTable
    beliefs: Beliefs
    search: Search


def _twins(dynamics: Dynamics, slots: Sequence[int | None], orbits: Sequence[Sequence[Part]]) -> tuple[Records, Ints]:
    listed: list[int] = []
    places = {}
    for number, orbit in enumerate(orbits):
        for part in orbit:
            start = len(listed)
            listed += part.slots(dynamics, slots)
            for rank, position in enumerate(part.transitions):
                places[dynamics.domain.transitions[position].name] = (number, rank), start, len(listed)
    roles: dict[object, int] = {}
    twins = []
    for move in dynamics.moves:
        role, *span = places.get(move.transition.name, (move.name, 0, 0))
        twins.append((roles.setdefault((role, move.kind), len(roles)), *span))
    return np.array(twins, lookahead.TWIN), np.array(listed, np.int64)


def new_planner(
    dynamics: Dynamics,
    machine: Machine,
    registers: Floats,
    table: ValueTable,
    beliefs: Beliefs,
    orbits: Sequence[Sequence[Part]],
    interval: float | None,
) -> Planner:
    readers, clock_slots, kept = beliefs.readers, np.full(len(dynamics.clocks), -1), np.full(len(table.fields), -1)
    clock_slots[readers["clock"]], kept[readers["slot"]] = readers["slot"], readers["first"] + 1
    choices = 0 if table is NO_TABLE else len(machine.branches) - len(machine.clocks) + 1  # rules search nothing
    capacity = min(choices * (lookahead.EXACT_EXPANSIONS + choices), 2**25 // (len(kept) + 8)) + choices + 2
    search = Search(
        np.zeros(1, lookahead.SIZES),
        np.zeros(capacity, lookahead.NODE),
        np.zeros((capacity, len(kept)), np.int64),
        np.zeros(4 * capacity, lookahead.EDGE),
        registers.copy(),
        clock_slots,
        kept,
        *_twins(dynamics, [None if slot < 0 else int(slot) for slot in clock_slots], orbits),
        np.zeros(len(machine.moves) + 1, np.int64),
    )
    status = np.array([(interval or 0, -1, 0, len(dynamics.variables), -1, 0, 0, 0)], _STATUS)
    own = beliefs._replace(
        **{name: getattr(beliefs, name).copy() for name in beliefs._fields if name not in ("tables", "upcoming")}
    )
    memo = np.zeros(_MEMO_SIZE if choices else 0, _MEMO)
    return Planner(status, np.zeros(len(dynamics.clocks), np.int64), memo, table, own, search)


@inlined
def _observe(planner: Planner, run: Run) -> None:
    """Write the state of the world into the search's first free row."""
    state, readers = planner.search.states[planner.search.sizes[0].nodes], planner.beliefs.readers
    for slot in range(len(state)):
        state[slot] = int64(run.registers[slot]) if slot < planner.status[0].variables else 0
    for position in range(len(readers)):
        clock = readers[position].clock
        if run.clocks[clock].alive and run.clocks[clock].draws == planner.draws[clock]:
            state[readers[position].slot] = readers[position].first + 1


@inlined
def _memo_hash(planner: Planner, run: Run, settled: bool) -> int:
    """A hash of the state if all clocks with phases are new, since that is a state that will come again; or 0."""
    for position in range(len(planner.beliefs.readers)):
        reader = planner.beliefs.readers[position]
        if reader.mode == SAMPLED or world.age_of(run.clocks[reader.clock], run.status[0].now) > 0:
            return uint64(0)
    return planner.search.nodes[0].hash + uint64(settled)


@inlined
def _after(now: float, delay: float) -> float:
    """Late in a long run, a tiny delay must still move the time on."""
    return now + max(delay, 4e-16 * now)


@kernel
def follow_plan(machine: Machine, run: Run, planner: Planner, horizon: float) -> tuple[int, float]:
    """A move, or WAIT and the time at which the decision changes. A change after `horizon` may be left out."""
    status, present, search, now = planner.status[0], run.status[0], planner.search, run.status[0].now
    settled = False
    if status.time == now and status.firings == present.firings and status.seed == present.seed and present.in_instant:
        _observe(planner, run)  # carry on with the sequence that was chosen in this instant
        node = lookahead.find_node(search)
        settled = node < search.sizes[0].nodes and search.nodes[node].on_path != 0
        if settled and search.nodes[node].choice != WAIT:
            return search.edges[search.nodes[node].choice].move, now
    if status.firings < 0:
        bytecode.run(machine.code, int64(0), int64(machine.header[0].shared_end), machine.tables, search.registers)
    status.time, status.firings, status.seed = -1.0, present.firings, present.seed
    search.sizes[0].nodes = search.sizes[0].edges = 0
    for clock in range(len(run.clocks)):
        planner.draws[clock] = run.clocks[clock].draws
    _observe(planner, run)
    lookahead.add_node(search)
    digest = _memo_hash(planner, run, settled)
    memo = planner.memo[digest % uint64(_MEMO_SIZE)]
    if digest and memo.hash == digest:
        return memo.move, _after(now, memo.delay)

    # Look ahead from one point of the beliefs' grids to the next, and then bisect if beliefs drift in between.
    delay, waits_at, acts_at, bisections = 0.0, 0.0, np.inf, 0
    while delay < np.inf:
        next_look, drift = believe(planner.beliefs, run, delay)
        move = lookahead.best_move(machine, search, planner.beliefs, planner.table, status.variables)
        status.looks += search.sizes[0].nodes
        status.effort += (
            search.sizes[0].nodes * breadth(planner.beliefs, search.states[0]) * (1 + status.variables // 16)
        )
        if delay == 0:
            status.unknown += search.nodes[0].estimate != search.nodes[0].estimate
            if move != WAIT and not (settled and run.registers[machine.header[0].waits] == 1):
                status.time, first = now, search.edges[search.nodes[0].choice]
                if digest and first.probability == 1 and search.nodes[first.target].choice == WAIT:
                    memo.hash, memo.move, memo.delay = digest, move, 0.0
                return move, now
            if status.interval:
                return WAIT, _after(now, status.interval)
            move = WAIT
        waits_at, acts_at = (delay, acts_at) if move == WAIT else (waits_at, delay)
        if acts_at == np.inf:
            delay = next_look if digest or now + delay < horizon else np.inf
        else:
            bisections += 1
            # Having just acted, let some time pass: a free restart would otherwise be repeated without pause.
            is_sharp = drift == np.inf or bisections > _BISECTIONS or (acts_at <= drift and (settled or digest != 0))
            delay = np.inf if is_sharp else (waits_at + acts_at) / 2
    if digest:
        memo.hash, memo.move, memo.delay = digest, WAIT, acts_at
    return WAIT, _after(now, acts_at)
