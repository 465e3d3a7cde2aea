"""A PRISM model and a property become an ordinary domain document, whose places are the lines of the model.

So a policy file holds a domain like any other, and needs neither the model nor this reader.

- An update with a rate or a delay is an event. A command of an `ma` that takes no time is an urgent action, which is
  maximal progress. If no other such command can be enabled with it, there is no choice, and it is an event.
- A minimum is the maximum of the negated rewards.
- A probability is the total of a reward of 1 that is paid on reaching the goal, and ends the run.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tempo import operators as ops
from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.model import expression as ex
from tempo.model.builder import build
from tempo.model.document import MOST_BYTES, Node, from_data
from tempo.model.domain import Domain
from tempo.model.writing import Names, Writer
from tempo.prism.commands import Branch, Command, commands_of
from tempo.prism.overlap import overlaps
from tempo.prism.program import Program
from tempo.prism.query import PLACE, Query, check_rewards, read_query
from tempo.prism.syntax import unsupported
from tempo.prism.terms import joined

_STATED_PROPERTY = re.compile(r"^// Property: (.+)$", re.MULTILINE)


def read_prism(path: PathLike, property: str | None, overrides: Mapping[str, Any]) -> Domain:
    return from_prism(read_text(path, MOST_BYTES), str(path), property, overrides)


def from_prism(text: str, source: str, property: str | None, overrides: Mapping[str, Any]) -> Domain:
    """`source` names the text in errors. With no property, the model may state one in a comment, as exports do."""
    if property is None and (stated := _STATED_PROPERTY.search(text)):
        property = stated[1]
    try:
        root = _Translation(Program(text, source, overrides)).document(property)
    except RecursionError:
        raise InputError("Formulas or expressions are nested too deeply", "Use fewer levels", Place(source)) from None
    return build(root, {}, None)


class _Translation:
    def __init__(self, program: Program) -> None:
        self.program, self.names, self.file = program, Names(), Place(program.source)
        self.variables = [self.names.new(name) for name in program.variables]
        self.writer = Writer(self.variables, self.names)
        self.sections: dict[str, dict[str, Node]] = {name: {} for name in ("state", "events", "actions", "rewards")}
        self.sign = 1

    def document(self, property: str | None) -> Node:
        program = self.program
        for name, value in program.formulas():
            self.writer.define(name if name[:1].isidentifier() else f"label_{name}", value)
        at_start = self.state()
        commands, labels = commands_of(program)
        check_rewards(program, labels)
        if not (property := (property or "").strip()):
            raise InputError("The model needs a property", "Give one, such as --property 'R=? [S]'", self.file)
        built_in = {'"init"': at_start}
        if '"deadlock"' in property:
            built_in['"deadlock"'] = ~joined(ops.ANY, [_is_enabled(command) for command in commands])
        query = read_query(property, program, labels, built_in)
        self.sign = -1 if query.best == "min" else 1
        objective = self.objective(query)
        self.transitions(commands, query)
        _check_choices(query, self.sections["actions"])
        constants = ", ".join(f"{name}={value}" for name, value in program.overrides.items())
        plain = {
            "name": Path(program.source).stem or "model",
            "description": property + f", with {constants}" * bool(constants),
            "formulas": self.writer.formulas,
            "objective": objective,
            "property": {
                "text": property,
                "kind": query.kind if query.deadline is None else "bounded",
                "best": query.best or "max",
            },
        }
        sections = {name: Node(entries, self.file) for name, entries in self.sections.items()}
        return Node({name: _node(data, self.file) for name, data in plain.items()} | sections, self.file)

    def text(self, value: ex.Expr) -> str:
        return self.writer.write(value).text

    def add(self, section: str, wish: str, data: Any, place: Place) -> str:
        name = self.names.new(wish)
        self.sections[section][name] = _node(data, place)
        return name

    def state(self) -> ex.Expr:
        """Declare the variables. Returns the condition of the initial state."""
        tests = []
        for name, (low, high, initial) in self.program.ranges().items():
            declared = self.program.variables[name]
            data = bool(initial) if declared.type == "bool" else {"range": [low, high], "initial": initial}
            self.sections["state"][self.variables[declared.position]] = _node(data, self.program.place(declared.tree))
            tests.append(ex.variable(declared.position, declared.type == "bool").equals(initial))
        return joined(ops.ALL, tests)

    def objective(self, query: Query) -> str:
        if query.kind != "probability":
            rate = self.text(query.rewards.rate * self.sign)
            self.sections["rewards"]["reward"] = _node(rate, query.rewards.place or self.file)
            return "average" if query.kind == "long_run" else f"total(until={self.text(query.goal)})"
        over = self.add("state", "over", False, self.file)
        end, goal = {"do": f"{over} = true"}, self.text(query.goal)
        self.add("events", "reach_goal", {"when": goal, "reward": self.sign} | end, self.file)
        if query.deadline is not None:
            # With a bound of 0, the goal can still be reached by steps that take no time.
            self.add("events", "deadline", {"after": f"fixed({max(query.deadline, 1e-99)!r})"} | end, self.file)
        fails = ~query.keeps & ~query.goal
        return f"total(until={over}{'' if fails is ex.FALSE else f' or ({self.text(fails)})'})"

    def transitions(self, commands: list[Command], query: Query) -> None:
        rivals = overlaps([command.guard for command in commands if command.is_instant])
        for command in commands:
            common: dict[str, Any] = {"when": self.text(command.guard)}
            if (lump := query.rewards.lumps.get(command.label, ex.ZERO)) is not ex.ZERO:
                common["reward"] = self.text(lump * self.sign)
            if not command.is_instant:
                for number, branch in enumerate(command.branches, 1):
                    after = {"after": branch.delay or f"exponential(rate={self.text(_rate(command, branch))})"}
                    name = command.name + f"_{number}" * (len(command.branches) > 1)
                    self.add("events", name, common | after | self.effect(branch), command.place)
            elif next(rivals).any():
                self.add("actions", command.name, common | {"urgent": True} | self.outcomes(command), command.place)
            else:
                self.add("events", command.name, common | self.outcomes(command), command.place)
        if not commands:
            self.add("events", "nothing", {"when": False}, self.file)

    def effect(self, branch: Branch) -> dict[str, Any]:
        changes = [(self.variables[variable], self.text(value)) for variable, value in branch.updates.items()]
        statements = [f"{name} = {value}" for name, value in changes if name != value]
        return {"do": statements} if statements else {}

    def outcomes(self, command: Command) -> dict[str, Any]:
        if [branch.weight for branch in command.branches] == [ex.ONE]:
            return self.effect(command.branches[0])
        return {"outcomes": [{"probability": self.text(b.weight)} | self.effect(b) for b in command.branches]}


def _rate(command: Command, branch: Branch) -> ex.Expr:
    """A constant that is no rate, such as N-2 with N=1, is an error only if the command can be enabled."""
    is_unfit = branch.weight.is_constant and not branch.weight.value >= 0
    return ex.select(command.guard, branch.weight, 0) if is_unfit else branch.weight


def _is_enabled(command: Command) -> ex.Expr:
    return command.guard & joined(ops.ANY, [branch.weight > 0 for branch in command.branches])


def _check_choices(query: Query, actions: dict[str, Node]) -> None:
    if not actions:
        return
    choice = f"a choice, such as {next(iter(actions))}"
    if query.deadline is not None:
        remedy = "Leave out the bound, or make the guards of the commands that take no time exclude each other"
        raise InputError(*unsupported(f"A time bound on a model with {choice},", remedy), PLACE)
    if query.best is None:
        raise InputError(
            f"The model has {choice}", "Ask for the least or greatest value, as in Pmin=? or Rmax=?", PLACE
        )


def _node(data: Any, place: Place) -> Node:
    if isinstance(data, dict):
        return Node({key: _node(value, place) for key, value in data.items()}, place)
    return Node([_node(entry, place) for entry in data], place) if isinstance(data, list) else from_data(data, place)
