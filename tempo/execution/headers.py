"""What the header of a column says about a domain: a state variable, a timed action, or an age."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from tempo.compiler.dynamics import Dynamics
from tempo.execution.races import is_work
from tempo.model.domain import Index, Member
from tempo.tables import words
from tempo.units import unit_named

_LENGTHS = {"age", "ages", "elapsed", "time"}
_MOMENTS = {"last", "since", "date", "start", "started"}
_FILLERS = {"of", "in", "the", "at", "on", "current"}
_LABELS = {"id", "no", "nr", "number", "name", "tag"}


@dataclass(frozen=True)
class Meaning:
    """An age with no `family` is that of whichever clock runs. `since` marks the time since one cause of renewal."""

    kind: Literal["state", "switch", "age"]
    family: str | None = None
    unit: str | None = None
    is_date: bool = False
    since: str = ""
    element: tuple[tuple[str, int | str], ...] = ()  # a set and its element, if the header holds one of two indices

    def in_words(self, time_unit: str) -> str:
        if self.element:
            return f"{replace(self, element=()).in_words(time_unit)} for {self.element[0][1]}"
        if self.kind == "age":
            clock, unit = self.family or "the clock that runs", self.unit or time_unit
            return f"the start of {clock}" if self.is_date else f"the age of {clock}" + f" (unit: {unit})" * bool(unit)
        return f"whether {self.family} is on" if self.kind == "switch" else str(self.family)


class Names:
    """A domain's families, to be found by their words in any letter case."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics = dynamics
        self.members: dict[str, dict[Index, Member]] = defaultdict(dict)
        for member in (*dynamics.domain.variables, *dynamics.domain.clocks):
            self.members[member.family][member.index] = member
        self.variables = list(dict.fromkeys(variable.family for variable in dynamics.domain.variables))
        self.clocks = {clock.transition.family: clock for clock in dynamics.clocks}
        self.sets = {axis for family in self.members for axis in self.axes(family)}

    def axes(self, family: str) -> tuple[str, ...]:
        return next(iter(self.members[family].values())).axes

    def set_named(self, header: str) -> str | None:
        """For a header such as 'Pump' or 'pump_id'."""
        word = "".join(word for word in words(header) if word not in _LABELS)
        spellings = word, f"{word}s", f"{word}es", f"{word[:-1]}ies"
        return next((name for name in sorted(self.sets) if word and "".join(words(name)) in spellings), None)

    @cached_property
    def renewers(self) -> dict[str, list[str]]:
        """For each family of clocks that age by themselves, the families of moves that may start one afresh."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for move in self.dynamics.moves:
            for number in {number for branch in move.branches for number in branch.touched} - {move.clock}:
                if (clock := self.dynamics.clocks[number]).law and not is_work(clock):
                    found[clock.transition.family][move.transition.family] = None
        return {family: list(moves) for family, moves in found.items()}

    @cached_property
    def elements(self) -> dict[str, list[int | str]]:
        """Of each set."""
        found: dict[str, dict[int | str, None]] = defaultdict(dict)
        for family, members in self.members.items():
            for position, axis in enumerate(self.axes(family)):
                found[axis] |= dict.fromkeys(index[position] for index in members)
        return {axis: list(elements) for axis, elements in found.items()}

    def meaning(self, header: str, chosen: str | None = None) -> Meaning | None:
        """`chosen` is the variable or clock that the user says the column holds, or "age".

        For a family with two indices, either may name one of them, as in 'Engine OK' or fail[engine].
        """
        family, _, subscript = (chosen or "").partition("[")
        if not subscript and (found := self._meaning(header, chosen)):
            return found
        paired = {axis for name in self.members if len(self.axes(name)) == 2 for axis in self.axes(name)}
        for axis, element in [(name, each) for name in sorted(paired) for each in self.elements[name]]:
            own, found = words(str(element)), None
            if subscript and family in self.members and own == words(subscript):
                found = self._meaning(header, family)
            elif not subscript and isinstance(element, str) and set(own) <= set(words(header)):
                found = self._meaning(" ".join(word for word in words(header) if word not in own), None)
            if found and (not found.family or (len(self.axes(found.family)) == 2 and axis in self.axes(found.family))):
                return replace(found, element=((axis, element),))
        return None

    def _meaning(self, header: str, chosen: str | None) -> Meaning | None:
        family = chosen or self._family(words(header), [*self.variables, *self.clocks])
        if family in self.variables:
            return Meaning("state", family)
        if family in self.clocks and self.clocks[family].switch is not None and not chosen:
            return Meaning("switch", family)

        said = [word for word in words(header) if not self.set_named(word)]
        for name in sorted(self.clocks, key=len, reverse=True):
            if not chosen and set(words(name)) <= set(words(header)):
                family, said = name, [word for word in said if word not in words(name)]
                break
        own_unit = {spelling for word in words(self.dynamics.domain.time_unit) for spelling in (word, f"{word}s")}
        units = [word for word in said if word in own_unit or unit_named(word)]
        unit = unit_named(units[0]) if units and units[0] not in own_unit else None
        rest = [word for word in said if word not in {*_LENGTHS, *_MOMENTS, *_FILLERS, *units}]
        is_date = bool(_MOMENTS & set(said)) and not (units or _LENGTHS & set(said))
        if chosen or (family and not rest):
            return Meaning("age", None if family == "age" else family, unit, is_date)
        if not rest:
            return Meaning("age", None, unit, is_date) if {"age", "ages", "elapsed", "since"} & set(said) else None
        is_past = len(rest) == 1 and rest[0].endswith("ed")
        if family is None and (is_past or {"last", "since"} & set(said)):
            renewed = [name for name, moves in self.renewers.items() if any(tells_of(rest, move) for move in moves)]
            if len(renewed) == 1:
                return Meaning("age", renewed[0], unit, is_date or (is_past and not units), " ".join(rest))
        return None

    def _family(self, said: tuple[str, ...], families: list[str]) -> str | None:
        """The family that these words name, with or without the name of its set."""
        spellings = "".join(said), "".join(word for word in said if not self.set_named(word))
        return next((name for spelling in spellings for name in families if "".join(words(name)) == spelling), None)


def tells_of(said: list[str], move: str) -> bool:
    """Whether words such as 'replaced' or 'replacement' are forms of those in a move's name."""
    stems = [word.removesuffix("e") for word in words(move)]
    endings = "", "e", "ed", "ment", "ement", "al", "ion"
    return all(any(word == stem + ending for stem in stems for ending in endings) for word in said)
