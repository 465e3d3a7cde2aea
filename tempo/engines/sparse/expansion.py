"""The steps that states can take, and where they lead.

Guards and effects are evaluated for many states at a time, one in each lane, which spreads the cost of interpreting.
"""

from typing import NamedTuple

import numpy as np

from tempo.arrays import Bools, Floats, Ints, Records
from tempo.compiler import packing
from tempo.compiler.bytecode import Program, run_lanes
from tempo.compiler.factored import FactoredMDP
from tempo.engines.sparse.graph import GOAL, PASSING, WAITS
from tempo.jit import inner, int64, kernel, uint64

FAULT, TIE = 1, 2
_COMMAND = np.dtype([(name, "i8") for name in ("guard", "code", "code_end", "steps", "steps_end")])
_STEP = np.dtype([(name, "i8") for name in ("command", "timed", "weight", "reward", "updates", "updates_end")])
_UPDATE = np.dtype([("slot", "i8"), ("value", "i8")])
_LISTED = np.dtype([("steps", "u4"), ("status", "i2"), ("trouble", "i2"), ("reward_rate", "f8")])
_FOUND = np.dtype([("step", "u4"), ("target", "i4"), ("weight", "f8"), ("reward", "f8")])


class Model(NamedTuple):
    code: Records
    tables: Floats
    commands: Records
    steps: Records
    updates: Records
    shared_end: int
    goal: int
    waits: int
    reward_rate: int
    faulty: int
    tie: int


class Lanes(NamedTuple):
    """One thread's scratch space."""

    registers: Floats
    enabled: Ints
    guesses: Ints
    words: Ints
    was_enabled: Bools  # for each command, in any state so far


class Block(NamedTuple):
    """Consecutive states and their steps, before they enter the graph."""

    listed: Records
    found: Records
    successors: Ints


def encode(mdp: FactoredMDP) -> tuple[Model, Floats]:
    overall = [mdp.goal, mdp.waits, mdp.reward_rate, mdp.faulty, mdp.symmetry.tie]
    segments = [
        [e for s in command.steps for e in (s.weight, s.reward, *s.updates.values())] for command in mdp.commands
    ]
    program = Program(len(mdp.slots), [*overall, *(command.guard for command in mdp.commands)], segments)
    commands, steps, updates = [], [], []  # type: ignore[var-annotated]
    for number, (command, span) in enumerate(zip(mdp.commands, program.spans, strict=True)):
        commands.append((program[command.guard], *span, len(steps), len(steps) + len(command.steps)))
        for step in command.steps:
            first = len(updates)
            updates += [(slot, program[value]) for slot, value in step.updates.items()]
            steps.append((number, command.timed, program[step.weight], program[step.reward], first, len(updates)))
    arrays = np.array(commands, _COMMAND), np.array(steps, _STEP), np.array(updates, _UPDATE)
    model = Model(program.code, program.tables, *arrays, program.shared_end, *(program[part] for part in overall))
    return model, program.registers


def workspace(model: Model, constants: Floats, words: int) -> tuple[Block, list[Lanes]]:
    """A block, and lanes for two threads, all small enough to stay in the cache."""
    steps = len(model.steps)
    width = int(np.clip(2**22 // (len(constants) + steps * words), 8, 128))
    size = width * int(np.clip(2**21 // (width * (steps + 1) * (3 + words)), 2, 32))
    block = Block(np.zeros(size, _LISTED), np.empty((size, steps), _FOUND), np.empty((size, steps, words), np.int64))
    registers = np.repeat(constants[:, None], width, axis=1)

    def lanes() -> Lanes:
        enabled, (guesses, first_words) = np.zeros(width + 1, np.uint64), np.empty((2, width * steps), np.int64)
        return Lanes(registers.copy(), enabled, guesses, first_words, np.zeros(len(model.commands), bool))

    return block, [lanes(), lanes()]


@inner
def _expand(
    model: Model, layout: packing.Layout, keys: Ints, lanes: Lanes, found: Records, successors: Ints, listed: Records
) -> None:
    """List, for each of a few states, the steps that it can take and the keys that they lead to."""
    registers, fields, size = lanes.registers, layout.fields, len(keys)
    for slot in range(len(fields)):
        word, shift, mask, low = fields[slot].word, fields[slot].shift, fields[slot].mask, fields[slot].low
        for lane in range(size):
            registers[slot, lane] = (keys[lane, word] >> shift & mask) + low
    run_lanes(model.code, int64(0), model.shared_end, model.tables, registers, size)
    for lane in range(size):
        waits, own = registers[model.waits, lane] == 1, listed[lane]
        own.steps, own.reward_rate = 0, registers[model.reward_rate, lane] if waits else 0.0
        own.status = GOAL if registers[model.goal, lane] == 1 else WAITS if waits else PASSING
        own.trouble = FAULT if registers[model.faulty, lane] == 1 else TIE if registers[model.tie, lane] == 1 else 0
    for number in range(len(model.commands)):
        command, enabled = model.commands[number], 0
        for lane in range(size):
            lanes.enabled[uint64(enabled)] = lane
            enabled += registers[uint64(command.guard), lane] == 1
        if enabled == 0:
            continue
        lanes.was_enabled[number] = True
        run_lanes(model.code, command.code, command.code_end, model.tables, registers, size)
        for taken in range(command.steps, command.steps_end):
            step = model.steps[taken]
            weights, rewards = registers[step.weight], registers[step.reward]
            for position in range(enabled):
                lane = lanes.enabled[position]
                if not weights[lane] > 0:
                    continue
                place = listed[lane].steps
                entry, key = found[lane, place], successors[lane, place]
                entry.step, entry.weight, entry.reward = taken, weights[lane], rewards[lane]
                listed[lane].steps += 1
                for word in range(len(key)):
                    key[word] = keys[lane, word]
                for change in range(uint64(step.updates), uint64(step.updates_end)):
                    field = fields[uint64(model.updates[change].slot)]
                    packing.write(key, field, int64(registers[uint64(model.updates[change].value), lane]) - field.low)
                if len(layout.members):
                    packing.sort_members(key, layout.members)


@kernel
def prepare(
    model: Model,
    layout: packing.Layout,
    keys: Ints,
    buckets: Ints,
    lanes: Lanes,
    block: Block,
    first: int,
    start: int,
    end: int,
) -> None:
    """Fill part of the block, whose first state is `first`. It only reads the graph, so threads can share it."""
    for lo in range(start, end, len(lanes.enabled) - 1):
        hi = min(end, lo + len(lanes.enabled) - 1)
        found, successors, listed = block.found[lo:hi], block.successors[lo:hi], block.listed[lo:hi]
        _expand(model, layout, keys[first + lo : first + hi], lanes, found, successors, listed)
        # A guess at each successor's number, in loops so plain that their cache misses overlap.
        size = uint64(0)
        for lane in range(hi - lo):
            for place in range(listed[lane].steps):
                lanes.guesses[size] = packing.home(successors[lane, place], buckets)
                size += uint64(1)
        for position in range(size):
            lanes.guesses[position] = buckets[uint64(lanes.guesses[position])]
        for position in range(size):
            lanes.words[position] = keys[uint64(max(lanes.guesses[position], 0)), 0]
        size = uint64(0)
        for lane in range(hi - lo):
            for place in range(listed[lane].steps):
                key, guess = successors[lane, place], lanes.guesses[size]
                if guess >= 0 and (len(key) > 1 or lanes.words[size] != key[0]):
                    guess = buckets[packing.probe(key, packing.home(key, buckets), keys, buckets)]
                found[lane, place].target = guess
                size += uint64(1)
