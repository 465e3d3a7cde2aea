"""What the names of a PRISM model stand for: constants, formulas, labels, variables and modules."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
from lark import Token

from tempo.errors import InputError, Place, suggest
from tempo.model import expression as ex
from tempo.model.lazy import Cycle, Lazy
from tempo.prism.overlap import limits_of
from tempo.prism.syntax import Syntax, branches, line_of, parse, parts, tokens, unsupported
from tempo.prism.terms import Reader, Term, Type
from tempo.progress import log

_SET = Place("--set")
_TYPES: dict[str, Type] = {"double": "double", "rate": "double", "prob": "double", "bool": "bool"}
_TRUTHS = {"true": "true", "false": "false", "1": "true", "0": "false"}


class Unset(InputError):
    """A constant has no value. That matters only where it is needed."""


@dataclass(frozen=True, eq=False)
class Module:
    """A copy shares the body of its original. Formulas are expanded first, so `renaming` reaches into them."""

    name: str
    body: Syntax | None = None
    renaming: Mapping[str, str] = field(default_factory=dict)

    def renamed(self, name: str) -> str:
        return self.renaming.get(name, str(name))


GLOBAL = Module("")


@dataclass(frozen=True)
class Declared:
    position: int
    module: Module
    tree: Syntax

    @property
    def type(self) -> Type:
        return "bool" if len(self.tree.children) == 2 else "int"


class Program:
    def __init__(self, text: str, source: str, overrides: Mapping[str, Any]) -> None:
        self.source, self.overrides, self.tree = source, overrides, parse(text, "model", Place(source))
        self.kind = self._kind()
        self.definitions: dict[str, Syntax] = {}  # constants, formulas, and labels with their quotes
        self.variables: dict[str, Declared] = {}
        self._terms = Lazy()
        for tree in branches(self.tree, "constant", "formula", "label"):
            name = str(tokens(tree, "STRING" if tree.data == "label" else "NAME")[0])
            self.definitions[self._new(name, tree)] = tree
        self.modules = self._modules()
        for module in (GLOBAL, *self.modules):
            for tree in branches(module.body or self.tree, "variable"):
                name = self._new(module.renamed(parts(tree)[0]), tree, module)
                self.variables[name] = Declared(len(self.variables), module, tree)

    def place(self, part: Syntax | Token) -> Place:
        return Place(self.source, line_of(part))

    def reader(self, module: Module = GLOBAL) -> Reader:
        return Reader(partial(self.resolve, module=module if module.renaming else GLOBAL), self.source)

    def is_a(self, name: str, kind: str) -> bool:
        return name in self.definitions and self.definitions[name].data == kind

    def formulas(self) -> Iterator[tuple[str, ex.Expr]]:
        """The formulas and labels that depend on the state. This checks every definition."""
        for name, tree in self.definitions.items():
            with suppress(Unset):
                if (value := self.resolve(name, self.place(tree)).value).args:
                    yield name.strip('"'), value

    def resolve(self, name: str, place: Place, module: Module = GLOBAL) -> Term:
        if not self.is_a(name, "formula"):
            name, module = module.renamed(name), GLOBAL
        if declared := self.variables.get(name):
            return Term(ex.variable(declared.position, declared.type == "bool"), declared.type)
        if name not in self.definitions:
            is_label = name.startswith('"')
            known = (other for other in (*self.definitions, *self.variables) if other.startswith('"') == is_label)
            raise InputError(
                f"Unknown label {name}" if is_label else f"Unknown name '{name}'", suggest(name, known), place
            )
        try:
            return self._terms.get((name, module), partial(self._defined, name, self.definitions[name], module))
        except Cycle:
            raise InputError(f"{name} is defined in terms of itself", "Break the circle", place) from None

    def given(self, name: str, wanted: Type) -> Term:
        """The value from --set."""
        text = str(self.overrides[name])
        if wanted == "bool":
            text = _TRUTHS.get(text.lower(), text)
        return Term(Reader(self.resolve, "--set", False).fixed(parse(text, "value", _SET), wanted, name), wanted)

    def check_overrides(self, others: set[str]) -> None:
        """Published settings also cover constants of other properties. So refuse only what looks like a slip."""
        constants = {name.lower(): name for name in self.definitions if self.is_a(name, "constant")}
        unset = [lower for lower, name in constants.items() if name not in self.overrides]
        for name in self.overrides:
            if self.is_a(name, "constant") or name in others:
                continue
            near = [constants[lower] for lower in get_close_matches(name.lower(), unset)]
            if near or name in self.definitions or name in self.variables:
                remedy = suggest(name, near or constants.values())
                raise InputError(f"'{name}' is not a constant of the model", remedy, _SET)
            log.warning(f"--set {name} has no effect: neither the model nor the property has such a constant.")

    def ranges(self) -> dict[str, tuple[int, int, int]]:
        """The lowest, highest and initial value of each variable."""
        found = {}
        for name, declared in self.variables.items():
            reader, (_, *ends, start) = self.reader(declared.module), declared.tree.children
            low, high = [int(reader.fixed(end, "int", f"The range of {name}").value) for end in ends] or (0, 1)
            initial = int(reader.fixed(start, declared.type, f"The initial value of {name}").value) if start else low
            found[name] = low, high, initial
        for number, block in enumerate(branches(self.tree, "initial")):
            if number or any(declared.tree.children[-1] for declared in self.variables.values()):
                raise InputError("The initial state is given twice", "Keep one kind of 'init'", self.place(block))
            found = self._pinned(block, found)
        return found

    def _pinned(self, block: Syntax, ranges: dict[str, tuple[int, int, int]]) -> dict[str, tuple[int, int, int]]:
        condition = self.reader().condition(block.children[0], "The initial condition")
        limits, pinned, values = limits_of(condition), {}, {}
        for name, (low, high, _) in ranges.items():
            held = self.resolve(name, self.place(block)).value
            least, most = limits.get(held, (low, high))
            if (initial := np.ceil(max(least, low))) != np.floor(min(most, high)):
                feature = f"'init ... endinit' that does not fix one value for {name}"
                raise InputError(*unsupported(feature, "Give one initial state, as in x=0 & y=1"), self.place(block))
            pinned[name], values[held.value] = (low, high, int(initial)), ex.constant(initial)
        if ex.substitution(values)(condition) is not ex.TRUE:
            raise InputError("No state meets the initial condition", "Give one, as in x=0 & y=1", self.place(block))
        return pinned

    def _defined(self, name: str, tree: Syntax, module: Module) -> Term:
        reader, body = self.reader(module), branches(tree)
        if tree.data == "formula":
            return reader.term(body[0])
        if tree.data == "label":
            return Term(reader.condition(body[0], f"The label {name}"), "bool")
        words = parts(tree)[: tree.children.index(name)]
        wanted: Type = next((_TYPES[word] for word in words if word in _TYPES), "int")
        if name in self.overrides:
            return self.given(name, wanted)
        if not body:
            raise Unset(f"The constant {name} has no value", f"Give one with --set {name}=...", self.place(tree))
        return Term(reader.fixed(body[0], wanted, f"The constant {name}"), wanted)

    def _kind(self) -> str:
        kinds = branches(self.tree, "kind")
        if not self.tree.children:
            raise InputError("The file is empty", "Start from `tempo example two_servers`", Place(self.source))
        if len(kinds) != 1:
            cause = "The model has two types" if kinds else "The model has no type, which PRISM takes to mean 'mdp'"
            place = self.place(kinds[1]) if kinds else Place(self.source, 1)
            raise InputError(cause, "Start it with one of ctmc, ma and gsmp", place)
        return str(kinds[0].children[0]).replace("stochastic", "ctmc")

    def _new(self, name: str, tree: Syntax, module: Module = GLOBAL) -> str:
        if name in self.definitions or name in self.variables:
            remedy = f"Rename it in the module {module.name}" if module.renaming else "Rename one of them"
            raise InputError(f"{name} is defined twice", remedy, self.place(tree))
        return str(name)

    def _modules(self) -> list[Module]:
        trees = branches(self.tree, "module", "copy")
        modules = {str(t.children[0]): Module(str(t.children[0]), t) for t in trees if t.data == "module"}
        names: dict[str, None] = {}
        for tree in trees:
            name, *rest = map(str, tokens(tree, "NAME"))
            if name in names:
                raise InputError(f"The module {name} is defined twice", "Rename one of them", self.place(tree))
            names[name] = None
            if rest:
                modules[name] = self._copy(name, rest, modules, self.place(tree))
        if not modules:
            raise InputError("The model has no module", "Add one: module m ... endmodule", Place(self.source))
        return [modules[name] for name in names]

    def _copy(self, name: str, words: list[str], modules: dict[str, Module], place: Place) -> Module:
        original, *pairs = words
        if original not in modules:
            raise InputError(f"There is no module {original} to copy", suggest(original, modules), place)
        if formula := next((word for word in pairs if self.is_a(word, "formula")), None):
            remedy = "Rename the variables that it uses: formulas are expanded before renaming"
            raise InputError(f"The formula {formula} cannot stand in a renaming", remedy, place)
        renaming, base = dict(zip(pairs[::2], pairs[1::2], strict=True)), modules[original]
        if 2 * len(renaming) < len(pairs):
            raise InputError(f"The module {name} renames one name twice", "Keep one new name for each", place)
        return Module(name, base.body, renaming | {old: renaming.get(new, new) for old, new in base.renaming.items()})
