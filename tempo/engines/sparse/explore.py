"""Number the reachable states breadth first, and list the jumps and choices of each.

The jumps of a state are stored once, whatever the number of its choices: a choice is one more instant edge.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from operator import call

import numpy as np

from tempo.arrays import Floats, Ints, Record, Records
from tempo.compiler import packing
from tempo.compiler.factored import FactoredMDP
from tempo.engines.sparse.expansion import FAULT, TIE, Block, Lanes, Model, encode, prepare, workspace
from tempo.engines.sparse.graph import CHOICE, Exploration, Graph
from tempo.errors import InputError, LimitError
from tempo.jit import inlined, int64, kernel, uint64
from tempo.progress import checkpoint, reserve
from tempo.threads import each

_MOST_STARTS = 1_000_000
_EXTREME = 1e120  # the phases of a delay may be faster than the delay itself
_CACHE_BITS, _SHORT = 16, 2**16  # up to _SHORT numbers, the position of a rate takes two bytes
_COUNTS = np.dtype(
    [
        (name, "i8")
        for name in ("done", "states", "jumps", "choices", "numbers", "width", "block_start", "block_end", "pause")
    ]
)
_PAUSED, _FULL = -1, -2


class SymmetryBroken(Exception):
    """Members tie in a reachable state, and the order of declaration decides between them."""


@inlined
def _position(number: float, recent: Ints, numbers: Floats, counts: Record) -> int:
    """Where a number is listed. One that has left the cache of recent ones is listed again."""
    place = (uint64(np.float64(number).view(np.uint64)) * uint64(0x9E3779B97F4A7C15)) >> uint64(64 - _CACHE_BITS)
    if numbers[recent[place]] != number:
        recent[place], numbers[counts.numbers] = counts.numbers, number
        counts.numbers += 1
    return recent[place]


@inlined
def _record(
    model: Model, lane: int, block: Block, recent: Ints, keys: Ints, buckets: Ints, graph: Graph, counts: Record
) -> None:
    """Number the new successors of one state, and append its edges."""
    state, own, exit_rate = counts.done, block.listed[lane], 0.0
    for place in range(own.steps):
        found = block.found[lane, place]
        if found.target < 0:
            key = block.successors[lane, place]
            bucket = packing.probe(key, packing.home(key, buckets), keys, buckets)
            if buckets[bucket] < 0:
                buckets[bucket] = counts.states
                for word in range(len(key)):
                    keys[counts.states, word] = key[word]
                counts.states += 1
            found.target = buckets[bucket]
        weight = _position(found.weight, recent, graph.numbers, counts)
        if not model.steps[found.step].timed:
            choice = graph.choices[counts.choices]
            choice.target, choice.command, choice.probability = found.target, model.steps[found.step].command, weight
            choice.reward = _position(found.reward, recent, graph.numbers, counts)
            counts.choices += 1
        elif found.target != state:
            graph.target[uint64(counts.jumps)], graph.rate[uint64(counts.jumps)] = found.target, weight
            counts.jumps += 1
            exit_rate += found.weight
    graph.status[state], graph.reward_rate[state], graph.exit_rate[state] = own.status, own.reward_rate, exit_rate
    graph.first_jump[state + 1], graph.first_choice[state + 1] = counts.jumps, counts.choices
    counts.done += 1


@kernel
def _explore(
    model: Model,
    layout: packing.Layout,
    block: Block,
    lanes: Lanes,
    recent: Ints,
    keys: Ints,
    buckets: Ints,
    graph: Graph,
    tally: Records,
) -> int:
    """Record what is prepared. Then go on alone, for as long as the frontier is too narrow to share."""
    counts = tally[0]
    while True:
        while counts.done < counts.block_end:
            own = block.listed[counts.done - counts.block_start]
            if own.trouble:
                return own.trouble
            room = min(len(graph.target), len(graph.rate)) - counts.jumps, (len(graph.numbers) - counts.numbers) // 2
            if min(len(keys) - counts.states, len(graph.choices) - counts.choices, room[0], room[1]) < own.steps:
                return _FULL
            _record(model, counts.done - counts.block_start, block, recent, keys, buckets, graph, counts)
        frontier = counts.states - counts.done
        counts.width = max(counts.width, frontier)
        if frontier == 0 or frontier >= len(block.listed) or counts.done >= counts.pause:
            return _PAUSED
        size = min(frontier, len(lanes.enabled) - 1)
        counts.block_start, counts.block_end = counts.done, counts.done + size
        prepare(model, layout, keys, buckets, lanes, block, counts.done, int64(0), size)


@kernel
def _sort_all(keys: Ints, members: Records) -> None:
    for number in range(len(keys)):
        packing.sort_members(keys[number], members)


def _starts(mdp: FactoredMDP, layout: packing.Layout) -> tuple[Ints, Floats]:
    if math.prod(len(slot.start) for slot in mdp.slots) > _MOST_STARTS:
        raise LimitError("The initial ages allow too many combinations of phases", "Use --approximation age")
    states = np.array(list(product(*(slot.start for slot in mdp.slots))), np.int64)
    weights = [math.prod(shares) for shares in product(*(slot.start.values() for slot in mdp.slots))]
    keys = np.zeros((len(states), layout.words), np.int64)
    np.add.at(keys.T, layout.fields["word"], ((states - layout.fields["low"]) << layout.fields["shift"]).T)
    _sort_all(keys, layout.members)
    if len(keys) == 1:
        return keys, np.ones(1)
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    return distinct, np.bincount(which.ravel(), weights).astype(float)


def _grown(array: Records, used: int, size: int) -> Records:
    """Pages that are never touched cost no memory. So take much spare room, and spare the copies and their holes."""
    if size <= len(array):
        return array
    reserve(2 * array[:used].nbytes, f"listing states, with {used:,} entries so far")
    entry = array.itemsize * math.prod(array.shape[1:])
    larger = np.empty(
        (4 * size if size * entry < 2**18 else max(2 * size, 2**27 // entry), *array.shape[1:]), array.dtype
    )
    larger[:used] = array[:used]
    return larger


class _Store:
    """The growing arrays. `keys` has the room that `buckets` can serve."""

    def __init__(self, first_keys: Ints) -> None:
        self._all_keys = self.keys = first_keys
        self.graph = Graph(*(np.zeros(1, kind) for kind in ("i1", "f8", "f8", "i8", "i4", "u2", "f8", "i8", CHOICE)))
        self.tally = np.zeros(1, _COUNTS)
        self.counts = self.tally[0]
        self.counts["states"], self.counts["numbers"] = len(first_keys), 1

    def lengths(self, states: int, more: int = 0) -> tuple[int, ...]:
        """Of the graph's arrays, for so many states and so many more steps."""
        jumps, numbers, choices = (int(self.counts[name]) + more for name in ("jumps", "numbers", "choices"))
        return states, states, states, states + 1, jumps, jumps, numbers + more, states + 1, choices

    def make_room(self, steps: int) -> None:
        states = int(self.counts["states"])
        if states + steps > len(self.keys):
            capacity = 2 ** ((2 if states > 10**6 else 6) * (states + steps)).bit_length() * 3 // 5
            self._all_keys = _grown(self._all_keys, states, capacity)
            self.keys, self.buckets = self._all_keys[:capacity], packing.hash_table(self._all_keys[:states], capacity)
        if self.counts["numbers"] + 2 * steps > _SHORT and self.graph.rate.itemsize == 2:
            self.graph = self.graph._replace(rate=self.graph.rate[: self.counts["jumps"]].astype(np.uint32))
        used, wanted = self.lengths(int(self.counts["done"])), self.lengths(len(self.keys), steps)
        self.graph = Graph(*map(_grown, self.graph, used, wanted))
        if self.graph.rate.itemsize == 2:
            self.graph = self.graph._replace(numbers=self.graph.numbers[:_SHORT])


def explore(mdp: FactoredMDP, watch: Callable[[int, float], None] | None = None) -> Exploration:
    """Raises the domain's error if a reachable state shows one.

    `watch` hears the number of states as it grows, and the edges for each, and may stop the work by raising.
    """
    layout, (model, constants) = packing.lay_out(mdp.slots, mdp.orbits), encode(mdp)
    block, lanes = workspace(model, constants, layout.words)
    first_keys, start = _starts(mdp, layout)
    store, recent = _Store(first_keys), np.zeros(2**_CACHE_BITS, np.uint32)
    store.make_room(1024)
    counts, size = store.counts, len(block.listed)
    while (done := int(counts["done"])) < (states := int(counts["states"])):
        checkpoint(f"Listing reachable states: {states:,} so far")
        if watch and done:
            watch(states, (counts["jumps"] + counts["choices"]) / done)
        if done == counts["block_end"] and states - done >= size:
            shared = partial(prepare, model, layout, store.keys, store.buckets)
            each(call, [partial(shared, lanes[i], block, done, i * size // 2, (i + 1) * size // 2) for i in range(2)])
            counts["block_start"], counts["block_end"] = done, done + size
        counts["pause"] = done + 10**8 // (len(model.code) + len(model.steps) + 1000) + 1
        outcome = _explore(model, layout, block, lanes[0], recent, store.keys, store.buckets, store.graph, store.tally)
        if outcome == FAULT:
            raise mdp.explain(layout.unpack(store.keys[counts["done"]]).tolist())
        if outcome == TIE:
            raise SymmetryBroken
        if outcome == _FULL:
            store.make_room(int(block.listed["steps"].max()))
    graph = Graph(*(array[:length] for array, length in zip(store.graph, store.lengths(states), strict=True)))
    enabled = lanes[0].was_enabled | lanes[1].was_enabled
    found = Exploration(mdp, graph, layout, store.keys[:states], store.buckets, start, int(counts["width"]), enabled)
    _refuse_extremes(found)
    return found


def _refuse_extremes(found: Exploration) -> None:
    graph, sizes = found.graph, np.abs(found.graph.reward_rate)
    is_extreme = (np.maximum(graph.exit_rate, sizes, out=sizes) > _EXTREME) | (
        (graph.exit_rate > 0) & (graph.exit_rate < 1 / _EXTREME)
    )
    if is_extreme.any():
        state = found.mdp.observed(found.layout.unpack(found.keys[is_extreme.argmax()]).tolist())
        cause = f"A rate or a reward is too large or too small to compute with in {found.mdp.dynamics.describe(state)}"
    elif np.abs(graph.numbers).max() > _EXTREME:
        cause = "The reward or cost of a step that takes no time is too large to compute with"
    else:
        return
    remedy = "Choose units of time and money that keep rates between 1e-100 and 1e100, and amounts below that"
    raise InputError(cause, remedy, found.mdp.dynamics.domain.objective.place)
