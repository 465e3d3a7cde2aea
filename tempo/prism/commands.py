"""The commands of the modules, and their synchronization into commands of the whole model.

Every choice of one command from each module that knows a label is a command, with the weights multiplied. Where that
product would be large, the commands of a module that exclude each other are first merged into one.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product, zip_longest

from tempo import operators as ops
from tempo.errors import InputError, Place, suggest
from tempo.model import expression as ex
from tempo.model.expression import Expr
from tempo.prism.overlap import is_possible, overlaps
from tempo.prism.program import GLOBAL, Module, Program
from tempo.prism.syntax import Syntax, branches, parts, unsupported
from tempo.prism.terms import Reader, joined

MOST_BRANCHES = 50_000
_DELAYS = {"@W": "@W(scale, shape)", "@L": "@L(mean, sigma)", "@U": "@U(low, high)"}
_WORTH_MERGING = 4  # times as many combinations as commands


@dataclass(frozen=True)
class Branch:
    """The weight is a probability in an instant command, and otherwise a rate, or 1 beside a `delay`."""

    weight: Expr
    updates: Mapping[int, Expr]
    delay: str | None = None  # in the domain language


@dataclass(frozen=True)
class Command:
    name: str
    label: str  # empty if it has none
    is_instant: bool
    guard: Expr
    branches: tuple[Branch, ...]
    place: Place


_IDLE = Branch(ex.ZERO, {})


def commands_of(program: Program) -> tuple[list[Command], set[str]]:
    """The commands that may be enabled, and all labels."""
    commands, parties = [], defaultdict(list)
    for module in program.modules:
        by_label = defaultdict(list)
        for command in _ModuleReader(program, module).commands():
            by_label[command.label].append(command)
        commands += [command for command in by_label.pop("", ()) if is_possible(command.guard)]
        for label, own in by_label.items():
            parties[label].append([command for command in own if is_possible(command.guard)])
    size = _size(commands)
    _check_size(size, Place(program.source))
    for label, modules in parties.items():
        joint = _synchronized(modules) if all(modules) else []
        commands += [replace(c, name=f"{label}_{i}" if len(joint) > 1 else label) for i, c in enumerate(joint, 1)]
        size += _size(joint)
        _check_size(size, Place(program.source))
    return commands, set(parties)


def _size(commands: list[Command]) -> int:
    return sum(len(command.branches) for command in commands)


def _check_size(size: int, place: Place) -> None:
    if size > MOST_BRANCHES:
        cause = f"With its synchronizations, the model has over {MOST_BRANCHES:,} updates"
        raise InputError(cause, "Let fewer modules share a label, or use variables in place of cases", place)


def _synchronized(modules: list[list[Command]]) -> list[Command]:
    every = [command for own in modules for command in own]
    if len(modules) > 1 and (odd := next((c for c in every if c.is_instant != every[0].is_instant), None)):
        cause = f"The label {odd.label} joins commands with a rate and commands that take no time"
        raise InputError(cause, "Write all of them with [ ], or all with < >", odd.place)
    has_delays = any(branch.delay for command in every for branch in command.branches)
    # Each combination has a clock of its own, and merging would let it run on from one to the next.
    if math.prod(map(len, modules)) > _WORTH_MERGING * len(every) and not has_delays:
        modules = [[_merged(group) for group in _exclusive_groups(own)] for own in modules]
    return reduce(_pairs, modules)


def _pairs(left: list[Command], right: list[Command]) -> list[Command]:
    _check_size(_size(left) * _size(right), right[0].place)
    return [
        replace(a, guard=guard, branches=tuple(_both(*pair, b) for pair in product(a.branches, b.branches)))
        for a, b in product(left, right)
        if is_possible(guard := a.guard & b.guard)
    ]


def _both(a: Branch, b: Branch, second: Command) -> Branch:
    if (a.delay and b.delay) or ((a.delay or b.delay) and a.weight * b.weight is not ex.ONE):
        cause = f"The label {second.label} joins a delay with another delay, or with a rate other than 1"
        raise InputError(cause, "Give the delay in one module, and the rate 1 in the others", second.place)
    if a.updates.keys() & b.updates.keys():
        cause = f"Two modules update one global variable under the label {second.label}"
        raise InputError(cause, "Leave it to one of them", second.place)
    return Branch(a.weight * b.weight, {**a.updates, **b.updates}, a.delay or b.delay)


def _exclusive_groups(commands: list[Command]) -> list[list[Command]]:
    groups: list[list[int]] = []
    for number, others in enumerate(overlaps([command.guard for command in commands])):
        if (group := next((group for group in groups if not others[group].any()), None)) is None:
            groups.append(group := [])
        group.append(number)
    return [[commands[number] for number in group] for group in groups]


def _merged(commands: list[Command]) -> Command:
    def by_case(values: list[Expr]) -> Expr:
        cases = zip(commands, values[:-1], strict=False)
        return reduce(lambda rest, case: ex.select(case[0].guard, case[1], rest), cases, values[-1])

    def branch(cases: tuple[Branch, ...]) -> Branch:
        changed = sorted({variable for case in cases for variable in case.updates})
        updates = {v: by_case([case.updates.get(v, kept[v]) for case in cases]) for v in changed}
        return Branch(by_case([case.weight for case in cases]), updates)

    rows = list(zip_longest(*(command.branches for command in commands), fillvalue=_IDLE))
    kept = {variable: ex.variable(variable) for row in rows for case in row for variable in case.updates}
    guard = joined(ops.ANY, [command.guard for command in commands])
    return replace(commands[0], guard=guard, branches=tuple(map(branch, rows)))


class _ModuleReader:
    def __init__(self, program: Program, module: Module) -> None:
        self.program, self.module, self.reader = program, module, program.reader(module)

    def commands(self) -> Iterator[Command]:
        assert self.module.body
        for number, tree in enumerate(branches(self.module.body, "command"), 1):
            bracket, label, guard = parts(tree)[:3]
            yield Command(
                f"{self.module.name}_{number}",
                self.module.renamed(label or ""),
                self.program.kind == "ma" and bracket == "[",
                self.reader.condition(guard, "The guard"),
                tuple(map(self.branch, branches(tree, "branch", "update"))),
                self.reader.place(tree),
            )

    def branch(self, tree: Syntax) -> Branch:
        if tree.data == "update":
            return Branch(ex.ONE, self.updates(tree))
        weight, update = tree.children
        if weight.data != "delay":
            return Branch(self.reader.number(weight, "A rate or probability"), self.updates(update))
        if self.program.kind != "gsmp":
            cause = f"A model of type {self.program.kind} has no delay such as {weight.children[0]}"
            raise InputError(cause, "Start the file with gsmp, or give a rate", self.reader.place(weight))
        return Branch(ex.ONE, self.updates(update), _delay(weight, self.reader))

    def updates(self, tree: Syntax) -> dict[int, Expr]:
        updates, variables = {}, self.program.variables
        for assignment in branches(tree):
            primed, _, value = parts(assignment)
            name, place = self.module.renamed(primed[:-1].strip()), self.reader.place(primed)
            if (declared := variables.get(name)) is None:
                raise InputError(f"'{name}' is not a variable", suggest(name, variables), place)
            if declared.module not in (self.module, GLOBAL):
                cause = f"The module {self.module.name} cannot update {name}, which belongs to {declared.module.name}"
                raise InputError(cause, "Make it global, or synchronize the two modules on a label", place)
            if declared.position in updates:
                raise InputError(f"{name} is updated twice", "Keep one update", place)
            term = self.reader.term(value)
            updates[declared.position] = self.reader.checked(term, declared.type, f"The new value of {name}", primed)
        return updates


def _delay(tree: Syntax, reader: Reader) -> str:
    kind, *arguments = parts(tree)
    first, second = (reader.fixed(argument, "double", f"An argument of {kind}").value for argument in arguments)
    if kind not in _DELAYS:
        raise InputError(
            *unsupported(f"The delay {kind}", f"Use one of {', '.join(_DELAYS.values())}"), reader.place(tree)
        )
    if kind == "@W" and min(first, second) > 0:
        return f"weibull(scale={first!r}, shape={second!r})"
    if kind == "@U" and 0 <= first <= second and second > 0:
        return f"uniform(low={first!r}, high={second!r})"
    if kind == "@L" and first > 0 and 0 < second < 1e100:
        return f"lognormal(mu={math.log(first) - second * second / 2!r}, sigma={second!r})"
    remedy = f"Write {_DELAYS[kind]} with positive numbers" + ", the smaller one first" * (kind == "@U")
    raise InputError(f"{kind}({first:g}, {second:g}) is not a delay", remedy, reader.place(tree))
