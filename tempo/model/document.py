"""YAML, or Python data, as a tree of text that knows its lines.

Scalars stay text, since each is an expression or a name: `on` is not true here, and `1e-3` is parsed later.
"""

from __future__ import annotations

import re
import reprlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from tempo.errors import InputError, Place, suggest

MOST_BYTES = 5_000_000
MOST_NODES = 1_000_000  # counting each alias in full
MOST_DEPTH = 20

_QUOTES = "Inside [ ] or { }, put quotes around text that has brackets or commas"


@dataclass(frozen=True)
class Node:
    """Text, a list or a mapping. A mapping's value has the place of its key."""

    value: str | list[Node] | dict[str, Node]
    place: Place
    size: int = 1

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, self.place)

    def text(self, what: str) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"{what} must be a single value", "Write it on one line, in quotes if it has a colon")
        return self.value

    def items(self) -> list[Node]:
        """The entries of a list. Anything else stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def mapping(
        self, what: str, keys: Collection[str] | None = None, remedies: Mapping[str, str] | None = None
    ) -> dict[str, Node]:
        """`remedies` is for wrong keys that are no slips of the pen."""
        if not isinstance(self.value, dict):
            raise self.error(f"A mapping is needed for {what}", "Write one 'name: value' on each line, indented")
        for key, node in self.value.items():
            if keys is not None and key not in keys:
                raise node.error(f"Unknown key '{key}' in {what}", (remedies or {}).get(key) or suggest(key, keys))
        return self.value

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return self.value if isinstance(self.value, str) else [node.plain() for node in self.value]


def _container(value: list[Node] | dict[str, Node], place: Place) -> Node:
    size = 1 + sum(node.size for node in (value.values() if isinstance(value, dict) else value))
    _check_size(size, place)
    return Node(value, place, size)


def _check_size(size: int, place: Place) -> None:
    if size > MOST_NODES:
        cause = f"The document expands to over {MOST_NODES:,} values"
        raise InputError(cause, "Use families, and fewer aliases", place)


def _check_depth(depth: int, place: Place) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"The document is nested over {MOST_DEPTH} deep", "Flatten it", place)


def from_data(data: Any, place: Place, path: tuple[str, ...] = ()) -> Node:
    """The place of each value is its path of keys."""
    here = Place(f"{place.source}: {'.'.join(path)}") if path else place
    _check_depth(len(path), here)
    if isinstance(data, np.generic | np.ndarray):
        data = data.tolist()
    if isinstance(data, Mapping):
        keys = [",".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in data]
        values = [from_data(value, place, (*path, key)) for key, value in zip(keys, data.values(), strict=True)]
        return _container(dict(zip(keys, values, strict=True)), here)
    if isinstance(data, list | tuple | range):
        _check_size(len(data), here)
        return _container([from_data(value, place, (*path, str(i))) for i, value in enumerate(data)], here)
    if isinstance(data, int) and abs(data) > 1e308:  # Python refuses to print the longest
        raise InputError("The number is too large", "Keep it below 1e308", here)
    if not isinstance(data, str | int | float) or not str(data).strip():
        raise InputError(
            f"The value {reprlib.repr(data)} cannot be used", "Give text, a number, a list or a mapping", here
        )
    return Node(str(data).lower() if isinstance(data, bool) else str(data), here)


def from_yaml(text: str, source: str) -> Node:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    # YAML 1.2 allows a tab anywhere but in indentation. The parser allows it hardly anywhere.
    lines = (re.sub(r"\S.*|^\s+$", lambda rest: rest[0].replace("\t", " "), line) for line in text.split("\n"))
    return _Composer("\n".join(lines), source).document()


class _Composer:
    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.anchors: dict[str, Node] = {}
        self.flow_depth = 0
        self.stream = self.parse(text)

    def parse(self, text: str) -> Iterator[Any]:
        line = 0
        try:
            for event in YAML(typ="safe", pure=True).parse(text):
                line = event.end_mark.line
                yield event
            return
        except ReaderError as error:
            line, problem = text.count("\n", 0, error.position), "it holds a control character"
            remedy = "Remove it, and save the file as UTF-8"
        except MarkedYAMLError as error:
            context, problem = error.context or "", error.problem or "its indentation is uneven"
            start = error.context_mark if context.startswith("while scanning") else None
            line = mark.line if (mark := start or error.problem_mark) else line
            if "'\\t'" in problem:
                remedy = "Indent with spaces, not tabs"
            elif "'`'" in problem:
                remedy = "Remove the backticks, such as those around a block of code"
            elif self.flow_depth or "flow" in context:
                remedy = f"{_QUOTES}, and close every bracket"
            else:
                remedy = "Check the indentation and the space after ':', and quote text with ': ' or a leading symbol"
        except (AssertionError, OverflowError, ValueError) as error:  # how the parser refuses versions and escapes
            problem, remedy = str(error), "Write YAML 1.2, with single quotes around text that has a backslash"
        raise InputError(f"This is not valid YAML: {problem}", remedy, Place(self.source, line + 1))

    def place(self, event: Any) -> Place:
        return Place(self.source, event.start_mark.line + 1)

    def document(self) -> Node:
        roots = [
            self.node(event, 0, "The document that '---' starts")
            for event in self.stream
            if isinstance(event, events.NodeEvent)
        ]
        if not roots:
            raise InputError("The file is empty", "Start from one of `tempo example`", Place(self.source))
        if len(roots) > 1:
            raise roots[1].error("The file holds a second YAML document", "Remove the '---' before it")
        return roots[0]

    def node(self, event: Any, depth: int, what: str, place: Place | None = None) -> Node:
        place = place or self.place(event)
        _check_depth(depth, place)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"No anchor '{event.anchor}' ends before here", f"Define &{event.anchor} first", place)
            return replace(self.anchors[event.anchor], place=place)
        if event.tag is not None:
            remedy = "Write 'not' for negation, or put the text in quotes"
            raise InputError(f"'{event.tag}' is a YAML tag, and tags are not allowed", remedy, place)
        if isinstance(event, events.ScalarEvent):
            node = self.scalar(event, what, place)
        else:
            self.flow_depth += bool(event.flow_style)
            is_list = isinstance(event, events.SequenceStartEvent)
            entries = [self.node(e, depth + 1, "An entry") for e in self.children()] if is_list else self.pairs(depth)
            node = _container(entries, place)
            self.flow_depth -= bool(event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, what: str, place: Place) -> Node:
        text = event.value.strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # as JSON escapes
        if not text or (not event.style and text in ("~", "null", "Null", "NULL")):
            hint = f". {_QUOTES}, write decimals with a point, and put a space after ':'" if self.flow_depth else ""
            raise InputError(f"{what} has no value", f"Give it one, or remove it{hint}", place)
        if self.flow_depth and not event.style and text.count("(") != text.count(")"):
            raise InputError(f"YAML cut '{text}' short at a comma", _QUOTES, place)
        return Node(text, place)

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def pairs(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for event in self.children():
            key = self.node(event, depth + 1, "A key")
            name = key.text("A key")
            if name in own:
                raise key.error(
                    f"The key '{name}' is repeated from line {own[name].place.line}", "Keep one, or rename one"
                )
            own[name] = self.node(next(self.stream), depth + 1, f"'{name}'", key.place)
        for merged in own.pop("<<").items() if "<<" in own else ():
            own = merged.mapping("what '<<' merges") | own
        return own
