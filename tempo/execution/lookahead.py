"""Q_MDP over whole sequences of instant moves.

The value of waiting is the belief's expectation of the phase model's value of waiting until its next jump. An action
is worth its reward and the best that can follow it *without seeing phases*: plain Q_MDP would credit the next step with
knowing them, and so switch an action off and on for ever. The search is LAO* (Hansen and Zilberstein 2001) over the
states that instant moves reach, with the expected best value of the phase model as its optimistic estimate. Each step
costs a rounding error, so ties go to waiting, and then to the fewest steps.
"""

from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints, Records
from tempo.engines.table import ValueTable
from tempo.execution import world
from tempo.execution.baseline import WAIT
from tempo.execution.beliefs import Beliefs, expect
from tempo.execution.machine import Machine
from tempo.jit import inlined, int64, uint64

NODE = np.dtype(
    [
        *((name, "f8") for name in ("waiting", "estimate", "value")),
        *((name, "i8") for name in ("choice", "edges", "edges_end", "expanded", "can_wait", "on_path")),
        ("hash", "u8"),
    ]
)
EDGE = np.dtype([("move", "i8"), ("target", "i8"), ("probability", "f8"), ("reward", "f8")])
TWIN = np.dtype([("role", "i8"), ("slots", "i8"), ("slots_end", "i8")])
SIZES = np.dtype([("nodes", "i8"), ("edges", "i8")])
EXACT_EXPANSIONS = 48  # after these, the search keeps to its best path
_TIE, _NUDGE = 1e-13, 1e-7
_MOST_PASSES = 20_000


class Search(NamedTuple):
    """Node 0 is the present. `twins` tell which moves of interchangeable members need be tried only once."""

    sizes: Records
    nodes: Records
    states: Ints
    edges: Records
    registers: Floats
    clock_slots: Ints
    kept: Ints  # for each slot, the value that means a clock that has kept its age, or -1
    twins: Records
    twin_slots: Ints
    tried: Ints


@inlined
def find_node(search: Search) -> int:
    """The node with the state that stands in the first free row. If there is none, that row's number."""
    free, digest = search.sizes[0].nodes, uint64(1)
    for slot in range(search.states.shape[1]):
        digest += world.mix(uint64(search.states[free, slot]), slot)
    search.nodes[free].hash = digest
    node = 0
    while search.nodes[node].hash != digest:
        node += 1
    return node


@inlined
def add_node(search: Search) -> int:
    node = find_node(search)
    if node == search.sizes[0].nodes:
        search.sizes[0].nodes += 1
        search.nodes[node].expanded = 0
    return node


@inlined
def _is_twin(search: Search, node: int, move: int, tried: int) -> bool:
    """Whether an equal member has had this move tried. Notes the move as number `tried`."""
    twin = search.twins[move]
    digest = uint64(twin.role)
    for position in range(twin.slots, twin.slots_end):
        slot = search.twin_slots[position]
        code = search.states[node, slot]
        digest = world.mix(world.mix(digest, code), slot if code == search.kept[slot] else -1)
    search.tried[tried] = int64(digest)
    earlier = 0
    while search.tried[earlier] != search.tried[tried]:
        earlier += 1
    return earlier < tried


@inlined
def _expand(machine: Machine, search: Search, node: int, variables: int) -> None:
    registers, header, sizes, states = search.registers, machine.header[0], search.sizes[0], search.states
    for variable in range(variables):
        code = float(states[node, variable] - (states[node, variable] == search.kept[variable] > 0))
        if registers[variable] != code:
            registers[variable] = code
            world.refresh(machine, registers, variable)
    here, tried = search.nodes[node], int64(0)
    here.expanded, here.can_wait, here.edges = (
        1,
        registers[header.waits] == 1 or registers[header.ended] == 1,
        sizes.edges,
    )
    first, end = int64(header.chosen), len(machine.moves)
    if registers[header.deciding] != 1:
        first = world.forced_move(machine, registers)
        end = first if registers[header.ended] == 1 or first < 0 else first + 1
    for number in range(first, end):
        move = machine.moves[number]
        if registers[move.enabled] != 1 or registers[move.fits] != 1 or _is_twin(search, node, number, tried):
            continue
        tried += 1
        if int64(move.branches_end - move.branches) >= min(len(states) - sizes.nodes, len(search.edges) - sizes.edges):
            break
        world.work_out(machine, registers, move)
        for position in range(move.branches, move.branches_end):
            branch = machine.branches[position]
            if not registers[branch.believed] > 0 or registers[move.faulty] == 1:
                continue
            child = states[sizes.nodes]
            for slot in range(len(child)):
                child[slot] = states[node, slot]
            for change in range(branch.updates, branch.updates_end):
                variable = machine.changes[change].target
                if registers[machine.changes[change].value] != registers[variable]:
                    child[variable] = int64(registers[machine.changes[change].value])
            for change in range(branch.touches, branch.touches_end):
                slot = search.clock_slots[machine.changes[change].target]
                if slot >= 0 and registers[machine.changes[change].value] == 1:
                    child[slot] = min(child[slot], search.kept[slot] - 1)
            edge = search.edges[sizes.edges]
            edge.move, edge.probability, edge.reward = number, registers[branch.believed], registers[branch.hoped]
            edge.target = add_node(search)
            sizes.edges += 1
    here.edges_end = sizes.edges


@inlined
def _back_up(search: Search) -> None:
    """The best values through the expanded nodes, given the estimates of the others."""
    nodes, edges, size = search.nodes, search.edges, 0.0
    for node in range(search.sizes[0].nodes):
        size = max(size, abs(nodes[node].estimate) if np.isfinite(nodes[node].estimate) else 0.0)
    for position in range(search.sizes[0].edges):
        size = max(size, abs(edges[position].reward))
    size = size or 1.0
    gain = nodes[0].estimate - nodes[0].waiting
    gain = gain if gain < size else size
    for node in range(search.sizes[0].nodes):
        here = nodes[node]
        here.choice, here.value = WAIT, here.waiting if here.expanded else here.estimate
        if not here.expanded and here.estimate > here.waiting:  # among equal hopes, try the one nearest to waiting
            here.value -= _NUDGE * gain * (1 - size / (size + here.estimate - here.waiting))
        if here.value != here.value:  # unknown to the plan: worth a look, and then a last resort
            here.value = 1e3 * size if not here.expanded else -1e3 * size if here.can_wait else -np.inf
        if here.expanded and here.estimate != -np.inf:
            here.value = max(here.value, -1e9 * size)  # random loops converge only from a finite floor
    for _ in range(_MOST_PASSES):
        raised = False
        for node in range(search.sizes[0].nodes - 1, -1, -1):
            here, position = nodes[node], nodes[node].edges
            while here.expanded and position < here.edges_end:
                first, worth, leaves, tie = position, 0.0, 0.0, _TIE * gain
                while position < here.edges_end and edges[position].move == edges[first].move:
                    edge = edges[position]
                    onward = 0.0 if edge.target == node else nodes[edge.target].value
                    worth += edge.probability * (edge.reward + onward)
                    # Of this move's own terms: under `total`, a tiny gain is all that tells ending from dawdling.
                    tie += _TIE * edge.probability * (abs(edge.reward) + abs(onward))
                    leaves += 0.0 if edge.target == node else edge.probability
                    position += 1
                if leaves > 0 and (worth - tie) / leaves > here.value + tie / 8:
                    here.value, here.choice, raised = (worth - tie) / leaves, first, True
        if not raised:
            return


@inlined
def _open_tip(search: Search) -> int:
    """A node that the best choices reach, and where something may beat waiting; or -1."""
    nodes, grown = search.nodes, True
    for node in range(search.sizes[0].nodes):
        nodes[node].on_path = node == 0
    while grown:
        grown = False
        for node in range(search.sizes[0].nodes):
            here, position = nodes[node], nodes[node].choice
            while here.on_path and WAIT != position < here.edges_end:
                if search.edges[position].move != search.edges[here.choice].move:
                    break
                grown |= not nodes[search.edges[position].target].on_path
                nodes[search.edges[position].target].on_path = 1
                position += 1
    for node in range(search.sizes[0].nodes):
        if nodes[node].on_path and not nodes[node].expanded and not nodes[node].estimate <= nodes[node].waiting:
            return node
    return -1


@inlined
def best_move(machine: Machine, search: Search, beliefs: Beliefs, table: ValueTable, variables: int) -> int:
    """The move to make at node 0 under the present beliefs, or WAIT. Expansions are kept for later beliefs."""
    nodes, valued, expansions = search.nodes, 0, 0
    while True:
        while valued < search.sizes[0].nodes:
            nodes[valued].waiting, nodes[valued].estimate = expect(beliefs, table, search.states[valued])
            valued += 1
            if nodes[0].estimate <= nodes[0].waiting:
                nodes[0].choice, nodes[0].value = WAIT, nodes[0].waiting
                return WAIT
        _back_up(search)
        tip = _open_tip(search)
        if tip < 0:
            is_lost = nodes[0].estimate != nodes[0].estimate and nodes[0].can_wait
            return WAIT if nodes[0].choice == WAIT or is_lost else search.edges[nodes[0].choice].move
        expansions += 1
        for node in range(valued if expansions > EXACT_EXPANSIONS else 0):
            if not nodes[node].on_path and not nodes[node].expanded:
                nodes[node].estimate = nodes[node].waiting
        _expand(machine, search, tip, variables)
