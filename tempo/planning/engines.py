"""Choose the engine for a phase model, and refuse early a model that none can hold."""

from collections.abc import Callable
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

from tempo import wording
from tempo.compiler.dynamics import Dynamics
from tempo.compiler.factored import FactoredMDP, Phases, compile_mdp
from tempo.compiler.symmetry import NO_SYMMETRY, find_symmetry
from tempo.engines.space import Space
from tempo.engines.sparse.explore import SymmetryBroken, explore
from tempo.engines.sparse.graph import Exploration
from tempo.engines.sparse.space import SparseSpace
from tempo.errors import InputError, LimitError
from tempo.planning.census import Census
from tempo.planning.delays import delay_of, one_phase
from tempo.planning.options import Options
from tempo.progress import free_memory

if TYPE_CHECKING:
    from tempo.engines.add import DiagramSpace

_SMALL = 200_000
_LARGE = 2_500_000  # listing this many states takes about as long as it may take to count them all
_WORTH_PROBING = 4_000_000
_MOST_STATES = 1_000_000_000
_BYTES_PER_STATE, _BYTES_PER_EDGE = 220, 14
_FILTER_BUDGET = 1e7


class _Stop(Exception):
    """Ends the listing of states."""


class Engines:
    def __init__(self, dynamics: Dynamics, options: Options) -> None:
        self.dynamics, self.options = dynamics, options
        self.needs_diagrams = options.needs_diagrams
        found = find_symmetry(dynamics)
        self.symmetry = found if options.symmetry else NO_SYMMETRY
        self.is_uncounted = bool(found.orbits) and not options.symmetry  # then values surely repeat
        self.enabled: set[str] | None = None  # the families that can happen, once any listing of states is whole

    def explore(
        self, phases: Phases, when_large: Callable[[FactoredMDP, float], None] | None = None, large: int = _SMALL
    ) -> Exploration:
        """List the states. `when_large` is called once, with the edges for each state, if they pass `large`."""
        mdp, pending = compile_mdp(self.dynamics, phases, self.symmetry), [when_large]

        def watch(states: int, edges_each: float) -> None:
            if states * (1 + len(mdp.slots) / 100) > large and pending and (call := pending.pop()):
                call(mdp, edges_each)

        try:
            found = explore(mdp, watch)
        except SymmetryBroken:
            self.symmetry = NO_SYMMETRY
            return self.explore(phases, when_large, large)
        except InputError:
            if mdp.symmetry.orbits:  # sorting renames members, so let the filter name the one that is at fault
                _count(compile_mdp(self.dynamics, one_phase(self.dynamics)))
            raise
        self.enabled = {command.move.transition.family for command in compress(mdp.commands, found.was_enabled)}
        return found

    def listed(self, phases: Phases, most: int = _SMALL) -> Exploration | None:
        """The states, unless they are too many."""

        def stop(*_: object) -> None:
            raise _Stop

        try:
            return self.explore(phases, stop, most)
        except _Stop:
            return None

    @cached_property
    def coarse(self) -> Exploration | None:
        """The model with one phase for each delay, unless even that is large."""
        return self.listed(one_phase(self.dynamics))

    @cached_property
    def census(self) -> Census | None:
        return Census(self.coarse) if self.coarse else None

    def size(self, phases: Phases) -> float | None:
        """About how many states there are, or None if that is not cheap to tell."""
        if self.census:
            pairs = zip(map(delay_of, self.dynamics.clocks), phases, strict=True)
            return self.census.size({delay: len(law) for delay, law in pairs if delay and law})
        return None if self.symmetry.orbits else _count(compile_mdp(self.dynamics, phases))

    def diagrams(self, phases: Phases) -> "DiagramSpace":
        from tempo.compiler.filter import StateFilter
        from tempo.engines.add import DiagramSpace

        mdp = compile_mdp(self.dynamics, phases)
        return DiagramSpace(mdp, StateFilter(mdp), self.options.filter)

    def prefers_diagrams(self, phases: Phases, size: float, edges_each: float) -> "DiagramSpace | None":
        """For a large model, the diagram engine if it is the better one. Raises if neither engine will do."""
        most = room_in_arrays(edges_each)
        if (
            self.options.engine == "auto"
            and not self.symmetry.orbits
            and (size > min(most, _WORTH_PROBING) or self.is_uncounted)
        ):
            from tempo.engines.add import compresses

            space = self.diagrams(phases)
            if size > most or compresses(space):  # it refuses within seconds what it cannot hold either
                return space
        if size > most * (2 if self.symmetry.orbits else 1):  # a census counts somewhat too many
            other = "try --engine add, " if self.options.engine == "sparse" else ""
            raise LimitError(
                f"The model has about {wording.count(size)} states, and there is memory for {wording.count(most)}",
                f"Use fewer phases (--phases 4, --moments 1) or members (--set), {other}or raise any --memory-limit",
            )
        return None

    def open(self, phases: Phases) -> Space:
        if self.needs_diagrams:
            return self.diagrams(phases)

        def when_large(mdp: FactoredMDP, edges_each: float) -> None:
            size = self.size(phases) if mdp.symmetry.orbits else _count(mdp)
            if size and (space := self.prefers_diagrams(phases, size, edges_each)):
                raise _Stop(space)

        try:
            is_quick_to_size = self.symmetry.orbits or self.is_uncounted
            return SparseSpace(self.explore(phases, when_large, _SMALL if is_quick_to_size else _LARGE))
        except _Stop as stop:
            return stop.args[0]


def room_in_arrays(edges_each: float) -> float:
    """The most states that the sparse engine can hold."""
    return min(_MOST_STATES, free_memory() / (_BYTES_PER_STATE + _BYTES_PER_EDGE * edges_each))


def _count(mdp: FactoredMDP) -> int | None:
    """The reachable states by the filter, unless that takes long."""
    from tempo.compiler.filter import StateFilter

    try:
        return StateFilter(mdp, _FILTER_BUDGET).count
    except LimitError:
        return None


def engine_name(space: Space) -> str:
    return "sparse" if isinstance(space, SparseSpace) else "add"
