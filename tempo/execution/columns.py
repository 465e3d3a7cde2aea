"""Take a table of today's states and ages apart into columns, each with its meaning and the member of each row.

A table is wide, with a row for each member, or long, with a name and a value in each row. A long table is regrouped,
so that each family that it names becomes a column.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tempo import wording
from tempo.errors import InputError, Place, suggest
from tempo.execution.headers import Meaning, Names
from tempo.execution.members import MEMBER, indices_of, member_column, members_by_set, members_named, refuse_counter
from tempo.execution.work_list import THE_MEMBER, UNREAD
from tempo.model.domain import Index
from tempo.tables import Table, words

IGNORE = "ignore"
KNOWN_WORDS = {"age", "state", "status", "name", "value", "member", "id"}
_NAME_HEADERS = ("name",), ("variable",), ("key",)
_STATE_HEADERS = ("state",), ("status",), ("mode",), ("condition",)
_SUBSCRIPT = r"\[(.*)\]"


@dataclass(frozen=True)
class Column:
    """`axes` are the sets that the table is about: an age without a clock's name belongs to a clock over them."""

    table: Table
    name: str
    meaning: Meaning
    members: Sequence[Index]
    axes: frozenset[tuple[str, ...]]
    named_in: str | None = None  # the header of the column that names the members


def columns_of(table: Table, names: Names, chosen: Mapping[str, str]) -> tuple[list[Column], dict[str, str]]:
    """The columns that say something about the domain, and what the others are taken for."""
    choices = {header: choice for header in table.names for text, choice in chosen.items() if _same(text, header)}
    headers = [header for header in table.names if choices.get(header) not in (IGNORE, MEMBER)]
    meanings = {header: meaning for header in headers if (meaning := names.meaning(header, choices.get(header)))}
    for header in meanings:
        _refuse_twin(table, header)
    others = [header for header in headers if header not in meanings]
    member = next((header for header, choice in choices.items() if choice == MEMBER), None)
    key = next((header for header in others if words(header) in _NAME_HEADERS), None)
    value = next((header for header in others if words(header) == ("value",)), None)
    if key and value and any(names.meaning(re.sub(_SUBSCRIPT, "", text)) for text in table.text(key)):
        others = [header for header in others if header not in (key, value)]
        member = member or next((h for h in others if names.set_named(h) or _same(h, MEMBER)), None)
        return _long(table, names, key, value, member, meanings), _roles(others, member)

    sets = {names.set_named(header): header for header in others if names.set_named(header)}
    is_split = len(sets) > 1 and any(set(names.axes(family)) == set(sets) for family in names.members)
    if (is_split and not member) or any(meaning.element for meaning in meanings.values()):
        return _split(table, names, meanings, list(sets.values())), _roles(others, *sets.values())

    named = {names.axes(meaning.family) for meaning in meanings.values() if meaning.family} - {()}
    by_set = [header for header in ([member] if member else others) if names.set_named(header)]
    every = {names.axes(family) for family in names.members} - {()}
    axes = frozenset(named | {(str(names.set_named(header)),) for header in by_set} or every)
    given = {meaning.family for meaning in meanings.values()}
    lacking = [family for family in names.variables if family not in given and names.axes(family) in (axes or {()})]
    aliases = [header for header in others if words(header) in _STATE_HEADERS]
    if len(lacking) == len(aliases) == 1:
        meanings[aliases[0]] = Meaning("state", lacking[0])
    others = [header for header in others if header not in meanings]
    if not meanings:
        cause = f"No column names a state variable or an age (the columns are {wording.listing(table.names)})"
        remedy = (
            f"Start the file with a header such as {','.join([*sorted(names.sets)[:2], *names.variables[:2], 'age'])}"
        )
        raise InputError(cause, remedy, Place(table.source))

    members: list[Index] = [()] * len(table.cells)
    if axes and any(meaning.family is None or names.axes(meaning.family) for meaning in meanings.values()):
        known = indices_of(names, [family for family in names.members if names.axes(family) in axes])
        is_named = bool(member or by_set)
        member, members = member_column(table, [member] if member else by_set or others, known)
        if not is_named:
            refuse_counter(table, member, others)
    columns = [
        Column(table, header, meaning, members, axes or frozenset({()}), member) for header, meaning in meanings.items()
    ]
    return columns, _roles(others, member)


def _roles(others: Sequence[str], *members: str | None) -> dict[str, str]:
    return dict.fromkeys(others, UNREAD) | dict.fromkeys(filter(None, members), THE_MEMBER)


def _split(table: Table, names: Names, meanings: Mapping[str, Meaning], headers: Sequence[str]) -> list[Column]:
    """For members with several indices, each of which has a column or stands in a header."""
    by_set, rows, columns = members_by_set(table, names, headers), len(table.cells), []
    for header, meaning in meanings.items():
        known = by_set | {axis: [(element,)] * rows for axis, element in meaning.element}
        fitting = (names.axes(family) for family in names.clocks if set(names.axes(family)) == set(known))
        axes = names.axes(meaning.family) if meaning.family else next(fitting, None)
        if axes is None or not set(axes) <= set(known) or len(set(axes)) < len(axes):
            cause = f"The table does not say which member the column '{header}' is about"
            remedy = f"Add a column named for each set ({wording.listing(sorted(set(axes or names.sets)))})"
            raise InputError(cause, remedy, Place(table.source))
        members = [tuple(known[axis][row][0] for axis in axes) for row in range(rows)]
        columns.append(Column(table, header, meaning, members, frozenset({axes})))
    return columns


def check_choices(chosen: Mapping[str, str], tables: Sequence[Table], names: Names) -> None:
    headers = [header for table in tables for header in table.names]
    choices = [*names.members, "age", MEMBER, IGNORE]
    for text, choice in chosen.items():
        if not any(_same(text, header) for header in headers):
            raise InputError(f"There is no column '{text}'", suggest(text, headers), Place("--column"))
        if choice not in choices and not ("[" in choice and names.meaning(text, choice)):
            raise InputError(f"A column cannot hold '{choice}'", suggest(choice, choices), Place("--column"))


def _same(one: str, other: str) -> bool:
    return words(one) == words(other)


def _refuse_twin(table: Table, header: str) -> None:
    """A repeated header gets its position appended, and would otherwise pass for a column of no interest."""
    for other in table.names:
        if re.fullmatch(rf"{re.escape(header)} \(\d+\)", other) and not table.text(other).equals(table.text(header)):
            raise InputError(f"Two columns are named '{header}'", "Rename or remove one", Place(table.source))


def _long(
    table: Table, names: Names, key: str, value: str, member: str | None, meanings: Mapping[str, Meaning]
) -> list[Column]:
    groups: dict[str, list[int]] = defaultdict(list)
    for row, text in enumerate(table.text(key)):
        groups[re.sub(_SUBSCRIPT, "", text).strip()].append(row)
    columns = []
    for header, rows in groups.items():
        part = replace(table, cells=table.cells.iloc[rows])
        if (meaning := names.meaning(header)) is None:
            part.refuse(np.ones(len(rows), bool), key, "is no state variable or clock", suggest(header, names.members))
            continue
        families = [meaning.family] if meaning.family else list(names.members)
        subscripts = part.text(key).str.extract(_SUBSCRIPT)[0].str.replace(" ", "")
        texts = subscripts.fillna(part.text(member) if member else "").tolist()
        members = members_named(part, member or key, texts, indices_of(names, families))
        axes = frozenset(names.axes(family) for family in families)
        columns.append(
            Column(replace(part, cells=part.cells[[value]].set_axis([header], axis=1)), header, meaning, members, axes)
        )
        columns += [Column(part, other, its, members, axes) for other, its in meanings.items()]
    return columns
