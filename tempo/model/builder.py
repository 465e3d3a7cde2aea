"""The sections of a document, checked and put together as a Domain."""

import ast
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tempo.delays.laws import Fixed, Law
from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.model import expression as ex
from tempo.model.delays import LEAST, MOST, DelayReader
from tempo.model.document import MOST_BYTES, Node, from_data, from_yaml
from tempo.model.domain import (
    Domain,
    Index,
    Objective,
    Property,
    Quantity,
    Rule,
    Source,
    Transition,
    member_name,
)
from tempo.model.effects import EFFECT_KEYS, NOTHING, has_reward, listed, read_outcomes
from tempo.model.grounding import Scope
from tempo.model.keys import read_key
from tempo.model.namespace import SECTIONS, Definition, Namespace
from tempo.model.terms import Symbol

_TEXTS = ("name", "description", "time_unit")
_TOP_KEYS = (*_TEXTS, *SECTIONS, "rewards", "costs", "measures", "objective", "property", "baselines")
_CLOCK_KEYS = ("uses", "paused", "keeps_age", "initial_age", "cost_rate")
_TRANSITION_KEYS = ("when", "after", "outcomes", "urgent", *EFFECT_KEYS, *_CLOCK_KEYS)
_HABITS = {
    **dict.fromkeys(
        ("rate", "mean", "every", "delay", "duration", "time"),
        "Give the delay under 'after', as in after: exponential(rate=0.4) or after: fixed(30)",
    ),
    **dict.fromkeys(("if", "condition", "guard"), "Write 'when'"),
    **dict.fromkeys(("then", "effect", "effects", "update"), "Write 'do'"),
}
_OBJECTIVES = "Write average, discounted(rate=0.05), discounted(factor=0.95) or total(until=condition)"
_PROPERTY_KINDS = {"average": ("long_run",), "total": ("expectation", "probability", "bounded"), "discounted": ()}
RESERVED_NAMES = ("planned", "uncontrolled")


def read_domain(path: PathLike, overrides: Mapping[str, Any]) -> Domain:
    root = from_yaml(read_text(path, MOST_BYTES), str(path))
    return build(root, overrides, Path(path).parent, default_name=Path(path).stem)


def rebuild(source: Source, place: Place, **sections: Any) -> Domain:
    """The domain that a source describes, with some sections replaced."""
    return build(from_data({**source.document, **sections}, place), source.overrides, None, source.laws)


def build(
    root: Node,
    overrides: Mapping[str, Any],
    folder: Path | None,
    laws: Mapping[str, Law] | None = None,
    default_name: str = "domain",
) -> Domain:
    try:
        return _Builder(root, overrides, folder, dict(laws or {}), default_name).domain()
    except RecursionError:
        raise root.error("An expression is nested too deeply", "Flatten it") from None


class _Builder:
    def __init__(
        self, root: Node, overrides: Mapping[str, Any], folder: Path | None, laws: dict[str, Law], default_name: str
    ) -> None:
        self.root, self.sections = root, root.mapping("the domain", _TOP_KEYS)
        self.texts = {"name": default_name} | {
            key: self.sections[key].text(key) for key in _TEXTS if key in self.sections
        }
        if overrides and "property" in self.sections and "constants" not in self.sections:
            remedy = "Give the model's file and its property, in place of what `load` made of them"
            raise InputError("The constants of a PRISM model are fixed when it is loaded", remedy, Place("--set"))
        self.names = Namespace(self.sections, overrides)
        self.delays = DelayReader(folder, self.texts.get("time_unit", ""), laws)
        self.overrides = {name: from_data(value, root.place).plain() for name, value in overrides.items()}
        self.has_rewards = False

    def domain(self) -> Domain:
        if "objective" not in self.sections:
            raise self.root.error("The domain has no 'objective'", _OBJECTIVES)
        formulas = tuple(
            Quantity(member_name(definition.key.name, index), value, scope.place)
            for definition, index, scope in self.names.each("formulas")
            if not isinstance(value := self.names.value(definition.key.name, index, scope), Symbol)
        )
        transitions = tuple(
            self.transition(*member) for part in ("events", "actions") for member in self.names.each(part)
        )
        if not transitions:
            raise self.root.error("The domain has no event and no action", "Add one under 'events' or 'actions'")
        rewards, costs = self.quantities("rewards"), self.quantities("costs")
        return Domain(
            name=self.texts["name"],
            description=self.texts.get("description", ""),
            time_unit=self.texts.get("time_unit", ""),
            variables=tuple(self.names.variables),
            transitions=transitions,
            resources={
                member.key.name: _units(member.node, scope) for member, _, scope in self.names.each("resources")
            },
            rewards=(*rewards, *(replace(cost, value=-cost.value) for cost in costs)),
            measures=self.quantities("measures"),
            formulas=formulas,
            objective=self.with_property(self.objective(self.sections["objective"])),
            baselines={name: self.baseline(name, node) for name, node in self.section("baselines").items()},
            costs_only=not (rewards or self.has_rewards),
            source=Source({**self.root.plain(), "name": self.texts["name"]}, self.overrides, self.delays.embedded),
        )

    def section(self, name: str) -> dict[str, Node]:
        return self.sections[name].mapping(name) if name in self.sections else {}

    def quantities(self, section: str) -> tuple[Quantity, ...]:
        nodes = self.section(section)
        for name, node in nodes.items():
            if "[" in name and " in " in name:
                raise node.error(f"There are no families in {section}", "Write one entry: sum(... for i in a_set)")
        return tuple(Quantity(name, Scope(self.names, n.place).read(n), n.place) for name, n in nodes.items())

    def objective(self, node: Node) -> Objective:
        scope = Scope(self.names, node.place)
        text = node.text("The objective")
        match scope.parse(text) if "(" in text else text:
            case "average" | ast.Name(id="average"):
                return Objective("average", node.place)
            case ast.Call(func=ast.Name(id="total"), args=[], keywords=[ast.keyword(arg="until", value=until)]):
                return Objective("total", node.place, until=scope.condition(until))
            case ast.Call(func=ast.Name(id="discounted"), args=[], keywords=[ast.keyword("rate" | "factor") as given]):
                number = scope.fixed(given.value, f"The discount {given.arg}")
                if not LEAST <= number <= MOST or (given.arg == "factor" and number >= 1):
                    remedy = "Give a rate such as 0.05, or a factor between 0 and 1; for no discount, use average"
                    raise node.error(f"The discount {given.arg} is {number:g}", remedy)
                return Objective("discounted", node.place, number if given.arg == "rate" else -math.log(number))
        raise node.error(f"Unknown objective '{node.value}'", _OBJECTIVES)

    def with_property(self, objective: Objective) -> Objective:
        if (node := self.sections.get("property")) is None:
            return objective
        keys = "text", "kind", "best"
        fields = node.mapping("the property", keys)
        text, kind, best = (fields[key].text(key) if key in fields else "" for key in keys)
        if not text or kind not in _PROPERTY_KINDS[objective.kind] or best not in ("min", "max"):
            raise node.error("The property does not fit the objective", "Leave it out: the PRISM reader writes it")
        return replace(objective, question=Property(text, kind, -1 if best == "min" else 1))

    def transition(self, definition: Definition, index: Index, scope: Scope) -> Transition:
        name, is_action = definition.key.name, definition.section == "actions"
        fields = definition.node.mapping(name, _TRANSITION_KEYS, _HABITS)
        after = fields.get("after")
        for key in _CLOCK_KEYS:
            if key in fields and after is None:
                raise fields[key].error(f"'{key}' needs 'after', and {name} takes no time", "Add a delay, or remove it")
        if "urgent" in fields and (after or not is_action):
            raise fields["urgent"].error("Only an action without 'after' can be urgent", "Remove 'urgent'")

        def given(key: str, default: ex.Expr) -> ex.Expr:
            return scope.read(fields[key]) if key in fields else default

        def setting(key: str) -> float:
            here = scope.at(fields[key].place) if key in fields else scope
            return here.fixed(here.parse(fields[key].text(key)), f"'{key}'") if key in fields else 0.0

        identity, when = (name, index, definition.key.axes, definition.node.place), ex.truth(given("when", ex.TRUE))
        if index and when is ex.FALSE:  # its other keys need make no sense, as with jobs[i + 1] at the last stage
            return Transition(*identity, is_action, when, ex.ZERO if after else None, (NOTHING,))
        self.has_rewards |= has_reward(fields)
        transition = Transition(
            *identity,
            is_action=is_action,
            when=when,
            delay=self.delays.read(after.text("'after'"), scope.at(after.place)) if after else None,
            outcomes=read_outcomes(fields, scope),
            uses=tuple(
                self.names.resource(node.text("A resource"), scope.at(node.place)) for node in listed(fields, "uses")
            ),
            paused=ex.truth(given("paused", ex.FALSE)),
            keeps_age=bool(setting("keeps_age")),
            initial_age=setting("initial_age"),
            cost_rate=given("cost_rate", ex.ZERO),
            urgent=ex.truth(given("urgent", ex.FALSE)),
        )
        _check_ages(transition, fields)
        return transition

    def baseline(self, name: str, node: Node) -> tuple[Rule, ...]:
        if name in RESERVED_NAMES:
            raise node.error(f"'{name}' is the name under which tempo lists its own results", "Rename the baseline")
        rules = []
        for text, condition in node.mapping(f"the baseline {name}").items():
            scope = Scope(self.names, condition.place)
            if key := read_key(text, scope):
                members = [(key.name, tuple(inner.bound.values()), inner) for inner in key.scopes(scope)]
            else:
                family, matches = scope.references(scope.parse(text))
                if matches[0][1] is not ex.TRUE:
                    raise condition.error(f"The subscript of {text} depends on the state", "Put that in the condition")
                members = [(family, matches[0][0], scope)]
            for family, index, inner in members:
                action = self.names.action(family, index, inner)
                rules.append(Rule(action, ex.truth(replace(inner, allows_age=True).read(condition)), scope.place))
        return tuple(rules)


def _units(node: Node, scope: Scope) -> int:
    units = scope.whole(scope.parse(node.text("A number of units")), "A number of units")
    if units < 0:
        raise node.error(f"The resource has {units} units", "Give 0 or more")
    return units


def _check_ages(transition: Transition, fields: dict[str, Node]) -> None:
    law, age = transition.delay, transition.initial_age
    if age < 0 or (isinstance(law, Law) and age >= law.support[1]):
        raise fields["initial_age"].error(
            f"{transition.name} cannot have lasted to age {age:g}", "Give an age that it can reach"
        )
    if transition.keeps_age and transition.is_action:
        cause = "An action goes off when it fires, which discards its clock, so it cannot keep its age"
        raise fields["keeps_age"].error(cause, "Make it an event, and let an action control its 'paused'")
    if transition.keeps_age and isinstance(law, Fixed):
        cause = "A fixed delay that keeps its age would fire again at once, for ever"
        raise fields["keeps_age"].error(cause, "Remove 'keeps_age'")
