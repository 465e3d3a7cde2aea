"""Lists of names or numbers, and the lists and mappings that give a constant family its values."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from tempo.errors import InputError
from tempo.model.document import Node
from tempo.model.domain import Index
from tempo.model.keys import check_name, normal


def number_in(node: Node) -> int | float | None:
    text = node.text("An entry of a list")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text) or len(text) > 100:
        return None
    return int(float(text)) if float(text).is_integer() else float(text)


def entries_of(node: Node) -> tuple[Any, ...]:
    return tuple(
        check_name(entry.text("An entry"), entry.place) if (number := number_in(entry)) is None else number
        for entry in node.items()
    )


def checked(entries: tuple[Any, ...], error: Callable[[str, str], InputError]) -> tuple[Any, ...]:
    """The entries, if they are distinct and of one kind."""
    if len(set(entries)) < len(entries):
        raise error(f"'{Counter(entries).most_common(1)[0][0]}' is listed twice", "Keep one")
    if len({isinstance(entry, str) for entry in entries}) > 1:
        raise error("The list mixes names and numbers", "Use one kind")
    return entries


def spread(node: Node, members: list[Index], depth: int, name: str) -> dict[Index, Node]:
    """Match nested lists or mappings, from the index at `depth` on, with the members of a family."""
    if isinstance(node.value, str) or not members:
        return dict.fromkeys(members, node)
    if depth == len(members[0]):
        raise node.error(f"{name} has too few indices for a list or mapping", f"Define it as {name}[i in a_set]")
    is_flat = isinstance(node.value, dict) and any("," in key for key in node.value)
    end = len(members[0]) if is_flat else depth + 1
    groups: dict[str, list[Index]] = {}
    for member in members:
        groups.setdefault(",".join(map(str, member[depth:end])), []).append(member)
    if isinstance(node.value, list):
        if len(node.value) != len(groups):
            cause = f"{name} lists {len(node.value)} values for a set of {len(groups)}"
            raise node.error(cause, "Give one value for each element, in the order of the set")
        entries = dict(zip(groups, node.value, strict=True))
    else:
        entries = {normal(key.replace(" ", "")): value for key, value in node.value.items()}
        if len(entries) < len(node.value):
            raise node.error(f"{name} has two values for one member", "Keep one")
        Node(entries, node.place).mapping(name, groups)
        if missing := [key for key in groups if key not in entries]:
            raise node.error(f"{name} has no value for {missing[0]}", "Give one value for each element of the set")
    return {i: entry for key, group in groups.items() for i, entry in spread(entries[key], group, end, name).items()}
