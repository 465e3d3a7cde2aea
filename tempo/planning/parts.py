"""A domain as kinds of part, each with its phases. Parts are small, so the ages that decisions turn on get many."""

from functools import cached_property

import numpy as np

from tempo.arrays import Floats
from tempo.compiler.dynamics import Dynamics, Kind
from tempo.compiler.factored import Phases
from tempo.delays.age import age_phases
from tempo.delays.coxian import Coxian
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.ending import unfinished
from tempo.engines.approximate.graphs import PartGraph, explore_part, part_graph
from tempo.engines.approximate.local import PartKind, find_kinds
from tempo.engines.approximate.parts import Unsplittable
from tempo.planning.bins import Bins
from tempo.planning.delays import Delay, delay_of, named_phases, one_phase, phases_by
from tempo.planning.options import Options
from tempo.progress import checkpoint

_MOST_PHASES, _ENOUGH_PHASES, _LEAST_PHASES = 120, 40, 6
_STATES, _STATES_OF_A_KIND, _LAST_RESORT = 30_000, 4_000, 6_000
_STRETCH = 5  # of the budget, to give enough phases
_MOST_STATES_OF_A_KIND = 300_000
# Shares of the phases: for a clock that runs while there is a choice, or only that of stopping it; or in a race.
_DECIDING, _STOPPABLE, _RACING = 1.0, 0.3, 0.1


class _Outline:
    """What the model of a part with one phase for each delay tells of the phases that it needs."""

    def __init__(self, kind: PartKind) -> None:
        dynamics, laws = kind.dynamics, one_phase(kind.dynamics)
        graph = part_graph(kind, explore_part(kind, laws), laws)
        shape = len(dynamics.clocks), len(graph)
        self.alive = np.reshape([kind.table(clock.alive)[graph.situations] for clock in dynamics.clocks], shape) > 0
        is_off = np.array([move.kind == Kind.OFF for move in dynamics.moves], bool)[graph.option_moves]
        weights = np.where((self.alive.sum(axis=0) > 1) | bool(kind.levels), _RACING, 0.0)
        np.maximum.at(weights, graph.option_rows, np.where(is_off, _STOPPABLE, _DECIDING))
        has_memory = np.array([bool(delay_of(clock)) for clock in dynamics.clocks], bool)
        runs = np.reshape([kind.table(clock.running)[graph.situations] for clock in dynamics.clocks], shape) > 0
        # While wear stands still, as in a workshop, the choices are about that wear and not about the stay.
        is_stay = runs & (runs[has_memory].sum(axis=0) == 1) & (self.alive[has_memory].sum(axis=0) > 1)
        is_stay &= (is_stay == runs).all(axis=1, keepdims=True)
        most = (self.alive * np.where(is_stay, np.minimum(weights, _RACING), weights)).max(axis=1)
        is_aged = np.any(kind.ages, axis=0) | np.array([clock.transition.keeps_age for clock in dynamics.clocks], bool)
        self.weights = np.maximum(most, _RACING * is_aged) * has_memory

    def counts(self, level: int) -> Floats:
        return np.ceil(level * self.weights).clip(1)

    def size(self, counts: Floats) -> float:
        return float(np.exp(np.log(counts) @ self.alive).sum())

    def level(self, budget: float) -> int:
        sizes = {level: self.size(self.counts(level)) for level in range(_MOST_PHASES, 0, -1)}
        return next(
            level
            for level, size in sizes.items()
            if size <= budget
            or (level <= _ENOUGH_PHASES and size <= min(_STATES_OF_A_KIND, _STRETCH * budget))
            or (level <= 2 * _LEAST_PHASES and size <= _LAST_RESORT)
            or level <= _LEAST_PHASES
        )


class Fleet:
    """Raises Unsplittable if the domain does not fall into small parts."""

    def __init__(self, dynamics: Dynamics, options: Options) -> None:
        if dynamics.domain.objective.question:
            raise Unsplittable("a property needs an exact answer", "Use --engine sparse or add")
        self.dynamics, self.options, self.coupling = dynamics, options, Coupling(dynamics)
        self._unfinished = unfinished(self.coupling)
        self._coxians: dict[tuple[Delay, int], Coxian] = {}
        self.split()

    def split(self) -> None:
        """Call it again when the levels of a signal have moved."""
        self.kinds = find_kinds(self.coupling, self._unfinished)
        outlines, counts = self._outlines(), []
        copied: dict[int, float] = {}
        for kind, (_, wanted) in zip(self.kinds, outlines, strict=True):
            counts.append(dict(zip(self._timed(kind.members[0]), wanted, strict=True)))
            for at, count in counts[-1].items():
                if self.coupling.doer[at] != kind.members[0]:
                    copied[at] = min(copied.get(at, count), count)
        self.laws: list[Phases] = []
        for kind, (outline, _), own in zip(self.kinds, outlines, counts, strict=True):
            checkpoint(f"Choosing phases: part {len(self.laws) + 1:,} of {len(self.kinds):,}")
            # All copies of the surroundings get the same phases, or the bound would hold for no one model.
            self.laws.append(self._phases(kind.dynamics, [copied.get(at, count) for at, count in own.items()]))
            size = outline.size(np.array([len(law) if law else 1 for law in self.laws[-1]]))
            if size > _MOST_STATES_OF_A_KIND:
                name = self.coupling.parts[kind.members[0]].name
                raise Unsplittable(
                    f"the part with {name} has about {size:,.0f} states with its phases",
                    "Use fewer phases, or let fewer clocks with a memory run at once in one part",
                )

    def _outlines(self) -> list[tuple[_Outline, Floats]]:
        """For each kind, with the phases that it can afford for each clock. Kinds of one shape share them."""
        budget, found = min(_STATES / len(self.kinds), _STATES_OF_A_KIND), []
        known: dict[object, tuple[_Outline, Floats]] = {}
        for kind in self.kinds:
            shape = (
                *kind.lengths,
                *(move.transition.family for move in kind.dynamics.moves),
                *(not delay_of(clock) for clock in kind.dynamics.clocks),
            )
            if shape not in known:
                checkpoint(f"Outlining the parts: {len(known) + 1:,} shapes")
                outline = _Outline(kind)
                known[shape] = outline, outline.counts(outline.level(budget))
            found.append(known[shape])
        return found

    def _timed(self, part: int) -> list[int]:
        """The transitions that are its clocks."""
        return [at for at in self.coupling.parts[part].transitions if at in self.dynamics.clock_of]

    def _phases(self, dynamics: Dynamics, counts: list[float]) -> Phases:
        if self.options.method != "auto":
            return named_phases(dynamics, self.options)
        wanted = {delay_of(clock): int(count) for clock, count in zip(dynamics.clocks, counts, strict=True)}

        def approximate(delay: Delay) -> Coxian:
            if (key := (delay, wanted[delay])) not in self._coxians:
                edges = Bins(delay).edges(wanted[delay]) if wanted[delay] > 1 else np.zeros(1)
                rate = dynamics.domain.objective.discount_rate
                self._coxians[key] = age_phases(delay.law, edges, rate, delay.keeps_age)
            return self._coxians[key]

        return phases_by(dynamics, approximate)

    def graphs(self) -> list[PartGraph]:
        found: list[PartGraph] = []
        for kind, laws in zip(self.kinds, self.laws, strict=True):
            checkpoint(f"Listing the states of part {len(found) + 1:,} of {len(self.kinds):,}")
            found.append(part_graph(kind, explore_part(kind, laws), laws))
        return found

    @property
    def phases(self) -> Phases:
        """For each clock of the whole domain."""
        found: dict[int, Coxian | None] = {}
        for kind, laws in zip(self.kinds, self.laws, strict=True):
            for member in kind.members:
                found.update(zip(self._timed(member), laws, strict=True))
        return tuple(found[at] for at in self.dynamics.clock_of)

    @cached_property
    def times(self) -> Floats:
        """The means of the delays, with those of exponentials in every situation."""
        means = [np.zeros(0)]
        for kind in self.kinds:
            for clock in kind.dynamics.clocks:
                rates = np.array([1 / clock.law.mean]) if clock.law else np.unique(kind.table(clock.rate))
                means.append(1 / rates[rates > 0])
        return found if len(found := np.concatenate(means)) else np.ones(1)
