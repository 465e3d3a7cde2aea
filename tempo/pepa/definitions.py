"""The names of a model: which are rates and which processes, and whether they refer to each other soundly."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from lark import Tree

from tempo.errors import InputError, Place, suggest
from tempo.pepa.syntax import Definition, Syntax, branches, line_of, words
from tempo.progress import log

PASSIVE = ("infty", "T", "_", "\u22a4")
STOP = "Stop"

_PROCESS_FORMS = ("prefix", "cooperation", "hiding", "array")
_COMPOSITE_FORMS = ("cooperation", "array")


class Definitions:
    """`rates` and `processes` are in an order in which each comes after those that it needs at once."""

    def __init__(self, syntax: Syntax, source: str) -> None:
        self.source, self.system = source, syntax.system
        self._all: dict[str, Definition] = {}
        for definition in syntax.definitions:
            self._define(definition)
        self._resolve(syntax.commented)
        self.rates: dict[str, Definition] = {}
        self.processes: dict[str, Definition] = {}
        for name in self._ordered():
            definition = self._all[name]
            (self.processes if self._is_process(definition.body) else self.rates)[name] = definition

    def error(self, cause: str, remedy: str, where: Tree | int) -> InputError:
        return InputError(cause, remedy, Place(self.source, where if isinstance(where, int) else line_of(where)))

    def reached_from(self, trees: Iterable[Tree]) -> list[Definition]:
        """The definitions that these trees use, directly or not."""
        found: dict[str, Definition] = {}
        waiting = list(trees)
        while waiting:
            for name in _names(waiting.pop()):
                if name in self._all and name not in found:
                    found[name] = self._all[name]
                    waiting.append(found[name].body)
        return list(found.values())

    def alphabet(self, process: Tree) -> frozenset[str]:
        """The visible actions in the text of a process, and of all that it leads to."""
        found: set[str] = set()
        always_hidden: dict[str, frozenset[str]] = {}  # on every way to each process
        waiting = [(process, frozenset[str]())]
        while waiting:
            tree, hidden = waiting.pop()
            if tree.data == "activity":
                found |= set(words(tree)) - hidden
            elif tree.data == "name" and (name := words(tree)[0]) in self.processes:
                if (narrowed := hidden & always_hidden.get(name, hidden)) != always_hidden.get(name):
                    always_hidden[name] = narrowed
                    waiting.append((self.processes[name].body, narrowed))
            else:
                parts = branches(tree)
                hidden = hidden.union(words(parts[1])) if tree.data == "hiding" else hidden
                waiting += [(part, hidden) for part in parts]
        return frozenset(found)

    def self_spawning(self) -> Definition | None:
        """A process in use that comes back to itself inside a cooperation, and so may grow without end."""
        for definition in self.reached_from([self.system]):
            composites = [tree for tree in definition.body.iter_subtrees() if tree.data in _COMPOSITE_FORMS]
            if any(other is definition for other in self.reached_from(composites)):
                return definition
        return None

    def _define(self, definition: Definition) -> None:
        if earlier := self._all.get(definition.name):
            cause = f"'{definition.name}' is already defined on line {earlier.line}"
            raise self.error(cause, "Remove or rename one of them", definition.line)
        self._all[definition.name] = definition

    def _resolve(self, commented: list[Definition]) -> None:
        trees = [*(definition.body for definition in self._all.values()), self.system]
        revived = []
        for tree in trees:
            for use in sorted(tree.find_data("name"), key=line_of):
                name = words(use)[0]
                if name in self._all or name in (*PASSIVE, STOP):
                    continue
                for definition in (each for each in commented if each.name == name):
                    self._define(definition)
                    trees.append(definition.body)
                    revived.append(name)
                if name not in self._all:
                    raise self.error(f"'{name}' is not defined", suggest(name, [*self._all, STOP, "infty"]), use)
        if revived:
            log.warning(f"{self.source}: read as definitions, although they start with %: {', '.join(revived)}")

    def _ordered(self) -> list[str]:
        needs = {name: [*filter(self._all.__contains__, _unguarded(each.body))] for name, each in self._all.items()}
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
        path, line = " -> ".join(cycle[:12]), self._all[cycle[0]].line
        if cycle[0][0].isupper() or any(self._all[name].body.data in _PROCESS_FORMS for name in cycle):
            raise self.error(f"Unguarded recursion: {path}", "Put an activity such as (a, r). before the name", line)
        raise self.error(f"A rate is defined by itself: {path}", "Give one of these a number", line)

    def _is_process(self, tree: Tree) -> bool:
        if tree.data == "sum":
            return any(map(self._is_process, branches(tree)))
        if tree.data == "name":
            name = words(tree)[0]
            return name in self.processes or (name == STOP and name not in self.rates)
        return tree.data in _PROCESS_FORMS


def _names(tree: Tree) -> Iterator[str]:
    return (words(use)[0] for use in tree.find_data("name"))


def _unguarded(tree: Tree) -> Iterator[str]:
    if tree.data == "name":
        yield words(tree)[0]
    elif tree.data != "prefix":
        for branch in branches(tree):
            yield from _unguarded(branch)
