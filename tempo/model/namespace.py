"""The one namespace of a domain. Definitions are worked out on first use, so their order does not matter."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tempo.errors import InputError, Place, suggest
from tempo.model import expression as ex
from tempo.model.document import Node, from_data, from_yaml
from tempo.model.domain import Index, Variable, member_name
from tempo.model.grounding import Scope
from tempo.model.keys import Key, check_name, normal, read_key
from tempo.model.lazy import Cycle, Lazy
from tempo.model.lists import checked, entries_of, number_in, spread
from tempo.model.terms import Symbol, Term, code_of
from tempo.model.variables import declare, value_of

MOST_STEPS = 5_000_000
MOST_MEMBERS_IN_ALL = 1_000_000

SECTIONS = {
    "constants": "a constant",
    "sets": "a set",
    "resources": "a resource",
    "state": "a state variable",
    "formulas": "a formula",
    "events": "an event",
    "actions": "an action",
}
_LISTED = "a name in a list"
_HABITS = dict.fromkeys(("always", "yes"), "Write true") | dict.fromkeys(("never", "no"), "Write false")
_HABITS["time"] = "Expressions cannot read the time: let an event with after: fixed(100) set a variable"


@dataclass(frozen=True)
class Definition:
    section: str
    key: Key
    node: Node


class Namespace:
    def __init__(self, sections: Mapping[str, Node], overrides: Mapping[str, Any]) -> None:
        self.definitions: dict[str, Definition] = {}
        self.symbols: dict[str, int] = {}
        self.variables: list[Variable] = []
        self.shared: dict[Hashable, Term] = {}  # parts that many members have in common
        self._lazy = Lazy()
        self._positions: dict[str, int] = {}
        self._steps = self._members = 0
        self._transitions: dict[str, tuple[int, Node]] = {}

        for section in SECTIONS:
            for text, node in sections[section].mapping(section).items() if section in sections else ():
                self._define(section, text, node)
        for definition in list(self.definitions.values()):
            for entry in self._listed(definition):
                self._define_symbol(entry)
        self._overrides = {self._overridden(name): self._override(name, value) for name, value in overrides.items()}
        for definition, index, scope in self.each("state"):
            self._add_variable(declare(definition.key, index, definition.node, scope))
        for definition, index, _ in (*self.each("events"), *self.each("actions")):
            self._transitions[member_name(definition.key.name, index)] = len(self._transitions), definition.node
        for definition, index, scope in self.each("constants"):
            self.value(definition.key.name, index, scope)
        for definition, _, scope in self.each("sets"):
            self.elements(definition.key.name, scope)

    def each(self, section: str) -> Iterator[tuple[Definition, Index, Scope]]:
        """Every member of every definition in a section, as declared."""
        for name, definition in self.definitions.items():
            if definition.section == section:
                for index, scope in self.members(name, Scope(self, definition.node.place)).items():
                    yield definition, index, scope

    # Declarations

    def _define(self, section: str, text: str, node: Node) -> None:
        key = read_key(text, Scope(self, node.place))
        if key is None:
            raise node.error(f"'{text}' does not define a family", "Write it as name[i in a_set]")
        if key.loops and section in ("sets", "resources"):
            raise node.error(f"There are no families in {section}", "Define each one by itself")
        self._refuse_clash(key.name, SECTIONS[section], node.place)
        self.definitions[key.name] = Definition(section, key, node)

    def _refuse_clash(self, name: str, role: str, place: Place) -> None:
        if other := self.definitions.get(name):
            cause = f"'{name}' is {role} here, and {SECTIONS[other.section]} at {other.node.place}"
            raise InputError(cause, "All names share one namespace: rename one of them", place)

    def _listed(self, definition: Definition) -> list[Node]:
        value = definition.node.value
        if definition.section == "state" and isinstance(value, dict) and "values" in value:
            value = value["values"].value
        elif definition.section != "sets":
            return []
        return [entry for entry in value if number_in(entry) is None] if isinstance(value, list) else []

    def _define_symbol(self, entry: Node) -> None:
        name = check_name(entry.text("An entry of a list"), entry.place)
        self._refuse_clash(name, _LISTED, entry.place)
        self.symbols.setdefault(name, len(self.symbols))

    def _overridden(self, text: str) -> str:
        name = normal(text.replace(" ", ""))
        constants = [known for known, definition in self.definitions.items() if definition.section == "constants"]
        if name.partition("[")[0] not in constants:
            raise InputError(f"'{name}' is not a constant of the domain", suggest(name, constants), Place("--set"))
        return name

    def _override(self, name: str, value: Any) -> Node:
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            return from_yaml(value, f"--set {name}")
        return from_data(value, Place(f"--set {name}"))

    def _add_variable(self, variable: Variable) -> None:
        self._positions[variable.name] = position = len(self.variables)
        self._lazy.known["value", variable.name] = value_of(variable, position, self.symbols)
        self.variables.append(variable)

    # What expressions ask

    def spend(self, steps: int, scope: Scope, foreseen: int = 0) -> None:
        """`foreseen` takes all turns of the loops around to be alike, so it counts only once much has been spent."""
        self._steps += steps
        if self._steps > MOST_STEPS or (foreseen > MOST_STEPS and self._steps > MOST_STEPS / 50):
            cause = f"The domain expands to over {MOST_STEPS:,} terms"
            raise InputError(cause, "Name repeated sums as formulas, or make the sets smaller", scope.place)

    def check_index_name(self, name: str, scope: Scope) -> None:
        self._refuse_clash(check_name(name, scope.place), "an index", scope.place)
        if name in self.symbols:
            raise scope.error(f"'{name}' is both an index and {_LISTED}", "All names share one namespace: rename one")

    def term(self, element: int | str) -> Term:
        if isinstance(element, str):
            return Symbol(ex.constant(self.symbols[element]), frozenset([element]))
        return ex.constant(element)

    def _definition(self, name: str, scope: Scope, sections: tuple[str, ...], role: str) -> Definition:
        definition = self.definitions.get(name)
        if definition and definition.section in sections:
            return definition
        known = [other for other, definition in self.definitions.items() if definition.section in sections]
        if definition or name in self.symbols:
            actual = SECTIONS[definition.section] if definition else _LISTED
            raise scope.error(f"'{name}' is {actual}, and {role} is needed here", suggest("", known))
        extra = [*self.symbols, *scope.bound, "true", "false"] if "constants" in sections else []
        raise InputError(f"Unknown name '{name}'", _HABITS.get(name) or suggest(name, known + extra), scope.place)

    def _member(self, name: str, index: Index, scope: Scope, sections: tuple[str, ...], role: str) -> Definition:
        definition, members = self._definition(name, scope, sections, role), self.members(name, scope)
        if index not in members:
            raise _no_member(name, index, members, scope)
        return definition

    def _once(self, kind: str, name: str, scope: Scope, work: Callable[[], Any]) -> Any:
        try:
            return self._lazy.get((kind, name), work)
        except Cycle as cycle:
            steps = (name if kind == "value" else f"the {kind} of {name}" for kind, name in cycle.keys)
            raise scope.error(f"These definitions form a cycle: {' -> '.join(steps)}", "Break the cycle") from None

    def members(self, name: str, scope: Scope) -> dict[Index, Scope]:
        definition = self._definition(name, scope, tuple(SECTIONS), "a family")

        def expand() -> dict[Index, Scope]:
            scopes = definition.key.scopes(Scope(self, definition.node.place))
            self._members += len(scopes)
            if self._members > MOST_MEMBERS_IN_ALL:
                raise definition.node.error(
                    f"The families have over {MOST_MEMBERS_IN_ALL:,} members", "Make the sets smaller"
                )
            return {tuple(member.bound.values()): member for member in scopes}

        return self._once("members", name, scope, expand)

    def members_like(self, name: str, pattern: tuple[int | str | None, ...], scope: Scope) -> list[Index]:
        """The members that agree with the pattern wherever it is not None."""
        fixed = [part is not None for part in pattern]

        def group() -> dict[tuple[int | str | None, ...], list[Index]]:
            groups = defaultdict(list)
            for member in self.members(name, scope):
                if len(member) == len(fixed):
                    own = tuple(part if keeps else None for part, keeps in zip(member, fixed, strict=True))
                    groups[own].append(member)
            return groups

        return self._once(f"members with the subscripts {fixed}", name, scope, group).get(pattern, [])

    def elements(self, name: str, scope: Scope) -> tuple[int | str, ...]:
        node = self._definition(name, scope, ("sets",), "a set").node
        here = Scope(self, node.place)

        def expand() -> tuple[int | str, ...]:
            is_list = isinstance(node.value, list)
            entries = entries_of(node) if is_list else here.elements(here.parse(node.text("A set")))
            if any(isinstance(entry, float) for entry in entries):
                raise node.error("A set holds names or whole numbers", "Put other numbers in a constant family")
            return checked(entries, node.error)

        return self._once("elements", name, scope, expand)

    def value(self, name: str, index: Index, scope: Scope) -> Term:
        full = member_name(name, index)
        if (known := self._lazy.known.get(("value", full))) is not None:
            return known
        if full in self.symbols:
            return self.term(full)
        definition = self._member(name, index, scope, ("constants", "state", "formulas"), "a value")
        if definition.section == "state":
            raise scope.error(f"This cannot depend on the state variable {name}", "Use numbers and constants only")
        return self._once("value", full, scope, lambda: self._evaluate(definition, index))

    def _evaluate(self, definition: Definition, index: Index) -> Term:
        name, node = definition.key.name, definition.node
        members = self.members(name, Scope(self, node.place))
        full = member_name(name, index)
        if definition.section == "constants":
            entries = self._once("entries", name, members[index], lambda: self._entries(name, members))
            node = entries[index]
        scope = members[index].at(node.place)
        term = scope.term(scope.parse(node.text(full)))
        if definition.section == "constants":
            scope.settled(code_of(term), f"The constant {full}")
        return term

    def _entries(self, name: str, members: Mapping[Index, Scope]) -> dict[Index, Node]:
        """The text of each member of a constant, which may be one expression, a list or a mapping."""
        entries = spread(self._overrides.get(name, self.definitions[name].node), list(members), 0, name)
        indices = {member_name(name, index): index for index in members}
        for other, node in self._overrides.items():
            if other.startswith(f"{name}["):
                if other not in indices:
                    raise InputError(f"There is no {other}", suggest(other, indices), Place("--set"))
                entries[indices[other]] = node
        return entries

    def variable(self, name: str, index: Index, scope: Scope) -> int:
        self._member(name, index, scope, ("state",), "a state variable")
        return self._positions[member_name(name, index)]

    def resource(self, name: str, scope: Scope) -> str:
        return self._definition(normal(name), scope, ("resources",), "a resource").key.name

    def action(self, name: str, index: Index, scope: Scope) -> int:
        self._member(name, index, scope, ("actions",), "an action")
        return self._transitions[member_name(name, index)][0]

    def clock(self, name: str, index: Index, scope: Scope) -> int:
        self._member(name, index, scope, ("events", "actions"), "a clock")
        position, node = self._transitions[member_name(name, index)]
        if "after" not in node.mapping(name):
            remedy = f"Name an event or action that has 'after'. For the time since {name}, add one that it 'restarts'"
            raise scope.error(f"{name} takes no time, so it has no clock", remedy)
        return position


def _no_member(name: str, index: Index, members: Mapping[Index, object], scope: Scope) -> InputError:
    if () in members:
        return scope.error(f"{name} is not a family", "Leave out the subscript")
    known = [member_name(name, member) for member in members]
    span = f"Its members run from {known[0]} to {known[-1]}" if known else "It has no members"
    return scope.error(f"There is no {member_name(name, index)}" if index else f"{name} needs a subscript", span)
