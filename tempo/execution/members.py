"""Which member of a fleet each row of a table is about."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tempo import wording
from tempo.errors import InputError, Place
from tempo.execution.headers import Names
from tempo.model.domain import Index
from tempo.tables import Table, words

MEMBER = "member"
_IDENTIFYING = {"id", "tag", "name", "member", "asset", "equipment", "unit"}


def refuse_counter(table: Table, member: str, others: Sequence[str]) -> None:
    """Row numbers and priorities also run from 1 to n, beside a column with names that the plan does not know."""
    if not table.holds_numbers(member) or _IDENTIFYING & set(words(member)):
        return
    if rivals := [h for h in others if h != member and table.text(h).is_unique and all(table.text(h))]:
        cause = f"'{member}' may only count the rows, and '{rivals[0]}' does not name the plan's members"
        remedy = f"If '{member}' numbers the members, add --column '{member}={MEMBER}'. If not, add a column that does"
        raise InputError(cause, remedy, Place(table.source))


def indices_of(names: Names, families: Sequence[str]) -> dict[tuple[str, ...], Index]:
    """The indices in some families, by their spelling."""
    return _by_spelling(list(dict.fromkeys(index for family in families for index in names.members[family])))


def _by_spelling(indices: Sequence[Index]) -> dict[tuple[str, ...], Index]:
    return {words(",".join(map(str, index))): index for index in indices} | {
        (",".join(map(str, index)),): index for index in indices
    }


def _look_up(texts: Sequence[str], known: Mapping[tuple[str, ...], Index]) -> list[Index | None]:
    """Numbers may have leading zeros, and a prefix that all rows share, as in P-07."""
    numbered = [re.fullmatch(r"(\D*?)0*(\d+)(?:[.,]0+)?", text) for text in texts]
    has_one_prefix = len({words(found[1]) for found in numbered if found}) == 1
    indices = []
    for text, found in zip(texts, numbered, strict=True):
        loose = (found[2],) if found and has_one_prefix and words(text) not in known else words(text)
        indices.append(known.get((text,), known.get(loose) if loose and not text.startswith("-") else None))
    return indices


def members_named(
    table: Table, header: str, texts: Sequence[str], known: Mapping[tuple[str, ...], Index]
) -> list[Index]:
    found = _look_up(texts, known)
    members = wording.listing(list(dict.fromkeys(",".join(map(str, index)) for index in known.values())))
    remedy = f"Its members are {members}: correct the row, remove it, or plan again with this member"
    table.refuse(np.array([index is None for index in found]), header, "is no member of the plan", remedy)
    return [index for index in found if index is not None]


def member_column(
    table: Table, candidates: Sequence[str], known: Mapping[tuple[str, ...], Index]
) -> tuple[str, list[Index]]:
    readings = {header: _look_up(table.text(header).tolist(), known) for header in candidates}
    distinct = {header: len(set(found) - {None}) for header, found in readings.items()}
    best = [header for header in candidates if distinct[header] == max(distinct.values())]
    if not best or (len(best) > 1 and readings[best[0]] != readings[best[1]]):
        cause = f"{wording.listing([f'{h!r}' for h in best])} could each" if best else "No column seems to"
        remedy = f"Add one, or choose it with --column HEADER={MEMBER}"
        raise InputError(f"{cause} name the members", remedy, Place(table.source))
    members = members_named(table, best[0], table.text(best[0]).tolist(), known)
    _refuse_repeats(table, best[:1], members)
    return best[0], members


def members_by_set(table: Table, names: Names, headers: Sequence[str]) -> dict[str, list[Index]]:
    """Where each index of a member has a column, such as `truck` and `part`: the element of each set in each row."""
    found = {}
    for header in headers:
        axis = str(names.set_named(header))
        known = _by_spelling([(element,) for element in names.elements[axis]])
        found[axis] = members_named(table, header, table.text(header).tolist(), known)
    _refuse_repeats(table, headers, zip(*found.values(), strict=True))
    return found


def _refuse_repeats(table: Table, headers: Sequence[str], members: Iterable[object]) -> None:
    lines: dict[object, int] = {}
    for line, member in zip(table.cells.index, members, strict=False):
        if lines.setdefault(member, line) != line:
            name = ", ".join(f"{header} {table.text(header)[line]}" for header in headers)
            cause = f"{name} is in row {lines[member]} and again in row {line}"
            raise InputError(cause, "Keep one row for each member", Place(table.source, line))
