"""The surroundings of each part: how its signals move, and what its own state does to the others.

Each signal is modelled as a Markov chain of its own, with the rates seen in a simulation of the whole fleet. A part is
charged for the change that its state makes to the rate at which its watchers gain value.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tempo.arrays import Floats, Ints, Records
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.graphs import PartGraph
from tempo.engines.approximate.local import PartKind
from tempo.engines.approximate.signals import Signal
from tempo.engines.approximate.stack import Stack
from tempo.model.expression import ZERO

_TAIL = 1e-3  # of the time, what the levels of a pool may leave out at either end


@dataclass(frozen=True, eq=False)
class Field:
    """For one kind: the time spent in each situation, and each signal's changes by own state and both levels."""

    kind: PartKind
    dwell: Floats
    changes: list[Floats]

    def __add__(self, other: "Field") -> "Field":
        changes = [mine + theirs for mine, theirs in zip(self.changes, other.changes, strict=True)]
        return Field(self.kind, self.dwell + other.dwell, changes)

    def time_at(self, slot: int) -> Floats:
        return np.bincount(self.kind.level_of(slot), self.dwell).astype(float)

    def rates(self, slot: int, pace: float) -> Floats:
        """A level that was hardly seen is left at about this pace, for one that is common."""
        time = self.time_at(slot)
        return (self.changes[slot].sum(axis=0) + time / time.sum()) / (time + 1 / pace)[:, None]

    def rates_by_state(self, slot: int, pace: float) -> Floats:
        """In an own state that was hardly seen, they are the usual ones."""
        kind, usual = self.kind, self.rates(slot, pace)
        time = np.zeros((kind.own_states, kind.levels[slot]))
        np.add.at(time, (np.arange(kind.situations) % kind.own_states, kind.level_of(slot)), self.dwell)
        return (self.changes[slot] + usual / pace) / (time + 1 / pace)[:, :, None]


def unseen(kind: PartKind) -> Field:
    changes = [np.zeros((kind.own_states, count, count)) for count in kind.levels]
    return Field(kind, np.full(kind.situations, 1e-200), changes)


def observed(coupling: Coupling, kinds: Sequence[PartKind], diary: Records) -> list[Field]:
    """From the entries that a controller makes whenever a part's situation changes, and at the end of each run."""
    diary = diary[np.lexsort([diary["run"], diary["part"]])]
    lasts = np.append(np.diff(diary["time"]) * (np.diff(diary["run"]) == 0) * (np.diff(diary["part"]) == 0), 0)
    cuts, fields = np.searchsorted(diary["part"], np.arange(1 + sum(len(kind.members) for kind in kinds))), []
    for kind in kinds:
        own = np.concatenate([np.arange(cuts[part], cuts[part + 1]) for part in kind.members])
        field = unseen(kind)
        np.add.at(field.dwell, diary["situation"][own], lasts[own])
        for slot, signal in enumerate(coupling.views[kind.members[0]].signals):
            # A delivery counts even if it is taken at once, and a part's own draw does not.
            seen = diary[own if signal.is_of_a_store else own[lasts[own] > 0]]
            states, levels = seen["situation"] % kind.own_states, kind.level_of(slot)[seen["situation"]]
            counts = (np.diff(seen["run"]) == 0) & (np.diff(seen["part"]) == 0)
            counts &= (np.diff(states) == 0) | (not signal.is_of_a_store)
            np.add.at(field.changes[slot], (states[:-1], levels[:-1], levels[1:]), counts)
        fields.append(field)
    return fields


def refocus(coupling: Coupling, fields: Sequence[Field]) -> bool:
    """Move the levels of each pool to the values that it takes. Returns whether any moved."""
    times: dict[Signal, Floats] = {}
    for field in fields:
        for slot, signal in enumerate(coupling.views[field.kind.members[0]].signals):
            if not (signal.is_of_a_store or signal.is_exact):
                times[signal] = times.get(signal, 0) + field.time_at(slot)
    moved = False
    for pool, time in times.items():
        before, (least, most) = pool.levels, pool.reach
        first, last = np.searchsorted(time.cumsum() / time.sum(), [_TAIL, 1 - _TAIL])
        width = before[-1] - before[0]
        around = np.concatenate([[before[0] - width / 2], before, [before[-1] + width / 2]])
        if last - first < len(before) / 2 or max(time[0] * (before[0] > least), time[-1]) > 0.05 * time.sum():
            pool.narrow(max(least, around[first]), min(most, around[last + 2]))
            moved |= not np.array_equal(before, pool.levels)
    return moved


def shift_rates(coupling: Coupling, graph: PartGraph, field: Field, pace: float) -> Floats:
    """A store answers to its customers' needs, so its rates depend on their own state."""
    found, kind = np.zeros(len(graph.shift_slots)), graph.kind
    for slot, signal in enumerate(coupling.views[kind.members[0]].signals):
        ours, before, after = graph.shift_levels(slot)
        if signal.is_of_a_store:
            states = graph.situations[graph.shifts.sources[ours]] % kind.own_states
            found[ours] = field.rates_by_state(slot, pace)[states, before, after]
        else:
            found[ours] = field.rates(slot, pace)[before, after]
    return found


def _effects(stack: Stack, number: int, field: Field, slot: int, values: Floats) -> tuple[Floats, Floats]:
    """By the own state of a watcher: its time there, and that times what each level adds to its rate of gain."""
    graph, rows = stack.graphs[number], stack.span(number)
    kind, values, jumps = graph.kind, values[rows], stack.own_jumps[rows][:, rows]
    ours, _, after = graph.shift_levels(slot)
    sources, targets = graph.shifts.sources[ours], graph.shifts.targets[ours]
    shares = field.time_at(slot) / field.dwell.sum()
    mean = values + np.bincount(sources, shares[after] * (values[targets] - values[sources]), len(graph))
    gain = graph.rewards + jumps @ mean - jumps.sum(axis=1) * mean
    crowd = np.bincount(graph.situations, graph.waits, kind.situations)
    time = graph.waits * (field.dwell / np.maximum(crowd, 1))[graph.situations]
    own, effects = graph.situations % kind.own_states, np.zeros((kind.own_states, kind.levels[slot]))
    np.add.at(effects, (own[sources], after), time[sources] * graph.waits[targets] * (gain[targets] - gain[sources]))
    return np.bincount(own, time, kind.own_states).astype(float), effects


def charges(coupling: Coupling, stack: Stack, fields: Sequence[Field], values: Floats) -> Floats:
    """For each row, the rate at which the part's watchers gain by its being there."""
    kind_of = {part: field.kind for field in fields for part in field.kind.members}
    paid = {field.kind: np.zeros(field.kind.situations) for field in fields}
    slopes: dict[Signal, dict[int, float]] = defaultdict(dict)
    for number, field in enumerate(fields):
        for slot in range(len(field.kind.levels)):
            if (first := coupling.views[field.kind.members[0]]).signals[slot] not in first.felt:
                continue
            time, effects = _effects(stack, number, field, slot, values)
            for watcher in field.kind.members:
                signal = coupling.views[watcher].signals[slot]
                if signal.variables is None:
                    slopes[signal][watcher] = _slope(
                        signal.levels, effects.sum(axis=0) / time.sum(), field.time_at(slot)
                    )
                    continue
                ((part, codes),) = signal.tables.items()
                kind = kind_of[part]
                theirs, seen = _seen_by(coupling, kind, part, watcher)
                groups = np.arange(max(theirs.max(), seen.max()) + 1)[:, None] == theirs
                by_level = groups @ effects / np.maximum(groups @ time, 1e-300)[:, None]
                paid[kind] += by_level[seen, np.resize(codes.astype(int), kind.situations)] / len(kind.members)
    for pool, of_watchers in slopes.items():
        whole = sum(of_watchers.values())
        for part, shares in pool.tables.items():
            kind = kind_of[part]
            paid[kind] += (whole - of_watchers.get(part, 0)) * np.resize(shares, kind.situations) / len(kind.members)
    return stack.by_row(paid.values())


def _seen_by(coupling: Coupling, kind: PartKind, part: int, other: int) -> tuple[Ints, Ints]:
    """The level at which a part sees another: in each own state of that one, and in each of its own situations."""
    for slot, signal in enumerate(coupling.views[part].signals):
        if signal.variables is not None and other in signal.tables:
            return signal.tables[other].astype(int), kind.level_of(slot)
    return np.zeros(len(coupling.table(other, ZERO)), int), np.zeros(kind.situations, int)


def _slope(levels: Floats, effects: Floats, time: Floats) -> float:
    weights = time / time.sum() + 1e-6
    spread = levels - np.average(levels, weights=weights)
    return float(weights @ (spread * effects) / (weights @ spread**2 or 1))
