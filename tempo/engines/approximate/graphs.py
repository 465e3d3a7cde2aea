"""The phase model of one kind of part, as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from tempo.arrays import Bools, Floats, Ints
from tempo.compiler.dynamics import evaluator
from tempo.compiler.factored import Phases, compile_mdp
from tempo.engines.approximate.local import SIGNAL, PartKind
from tempo.engines.approximate.parts import Unsplittable, strides
from tempo.engines.sparse.explore import explore
from tempo.engines.sparse.graph import WAITS, Exploration
from tempo.errors import InputError


@dataclass(frozen=True, eq=False)
class Edges:
    sources: Ints
    targets: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class PartGraph:
    """An option is a move that takes no time, open in one row. A shift changes the level of one signal."""

    kind: PartKind
    laws: Phases
    situations: Ints
    phases: Ints  # of each clock, in each row
    waits: Bools
    rewards: Floats  # the private ones, as rates
    start: Floats
    jumps: Edges
    option_rows: Ints
    option_moves: Ints
    option_rewards: Floats
    outcomes: Edges  # from options to rows
    shifts: Edges  # without weights
    shift_slots: Ints

    def __len__(self) -> int:
        return len(self.waits)

    def shift_levels(self, slot: int) -> tuple[Bools, Ints, Ints]:
        """Which shifts change this signal, and from which level to which."""
        level, ours = self.kind.level_of(slot)[self.situations], self.shift_slots == slot
        return ours, level[self.shifts.sources[ours]], level[self.shifts.targets[ours]]


def _first_phases(kind: PartKind, laws: Phases) -> dict[int, Floats]:
    """For the clocks whose ages differ between the members, each member's chances of starting in each phase."""
    ages, at_start = np.array(kind.ages), evaluator(kind.dynamics.initial)
    return {
        number: law.phase_at(ages[:, number])
        for number, (clock, law) in enumerate(zip(kind.dynamics.clocks, laws, strict=True))
        if law and len(law) > 1 and np.ptp(ages[:, number]) and at_start(clock.alive)
    }


def _start(kind: PartKind, laws: Phases, found: Exploration, phases: Ints) -> Floats:
    """The exploration draws each clock's first phase on its own, but the ages of one member belong together."""
    start, odds = np.zeros(len(phases)), np.ones((len(kind.members), len(found.start)))
    for clock, chances in _first_phases(kind, laws).items():
        own = chances[:, phases[: len(found.start), clock]]
        odds *= own / own.mean(axis=0)
    start[: len(found.start)] = found.start * odds.mean(axis=0)
    return start


def explore_part(kind: PartKind, laws: Phases) -> Exploration:
    """Alone, a part reaches only states that it reaches in the fleet, so its errors are the domain's."""
    mdp = compile_mdp(kind.dynamics, laws)
    slots = list(mdp.slots)
    for clock, chances in _first_phases(kind, laws).items():
        slot, mean = mdp.phase_slots[clock] or 0, chances.mean(axis=0)
        slots[slot] = replace(slots[slot], start={phase: mean[phase] for phase in np.flatnonzero(mean).tolist()})
    try:
        return explore(replace(mdp, slots=tuple(slots)))
    except InputError as error:
        if not kind.levels:
            raise
        raise Unsplittable(
            f"{error.cause.partition(' in the ')[0]} for some state of the other parts",
            "Make it hold up whatever their state, even one that cannot be reached",
        ) from None


def part_graph(kind: PartKind, found: Exploration, laws: Phases) -> PartGraph:
    mdp, graph, dynamics = found.mdp, found.graph, kind.dynamics
    slots, rows = found.layout.unpack(found.keys), np.arange(len(found.keys))
    low, high = (np.array([getattr(dynamics.variables[i], end) for i in kind.digits], int) for end in ("low", "high"))
    situations = (np.minimum(slots[:, kind.digits], high) - low) @ np.array(strides(kind.lengths), int)
    phases = np.zeros((len(rows), len(laws)), int)
    for number, (clock, slot) in enumerate(zip(dynamics.clocks, mdp.phase_slots, strict=True)):
        if slot is not None:
            phases[:, number] = np.maximum(slots[:, slot] - (clock.switch is not None), 0)

    choices, choosers = graph.choices, np.repeat(rows, np.diff(graph.first_choice))
    numbers = {id(move): number for number, move in enumerate(dynamics.moves)}
    first_level = len(dynamics.domain.variables) - len(kind.levels)
    transitions = [command.move.transition for command in mdp.commands]
    moves = np.array([numbers[id(command.move)] for command in mdp.commands], int)[choices["command"]]
    slot_of = np.array([int(t.index[0]) - first_level if t.family == SIGNAL else -1 for t in transitions], int)
    shifted = slot_of[choices["command"]]
    own, chooser, move = choices[shifted < 0], choosers[shifted < 0], moves[shifted < 0]
    is_first = np.diff(chooser * len(dynamics.moves) + move, prepend=-1) != 0
    option, chances = np.cumsum(is_first) - 1, graph.numbers[own["probability"]]
    return PartGraph(
        kind,
        laws,
        situations,
        phases,
        graph.status == WAITS,
        graph.reward_rate.copy(),
        _start(kind, laws, found, phases),
        Edges(np.repeat(rows, np.diff(graph.first_jump)), graph.target.astype(int), graph.numbers[graph.rate]),
        chooser[is_first],
        move[is_first],
        np.bincount(option, chances * graph.numbers[own["reward"]]).astype(float),
        Edges(option, own["target"].astype(int), chances),
        Edges(choosers[shifted >= 0], choices["target"][shifted >= 0].astype(int), np.zeros(0)),
        shifted[shifted >= 0],
    )
