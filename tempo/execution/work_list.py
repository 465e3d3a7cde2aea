"""A decision for a fleet, with the ranked work that follows it."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, fields, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from tempo import wording
from tempo.compiler.dynamics import Dynamics, Kind
from tempo.execution.decision import Decision
from tempo.execution.projection import LATER, NOW, Key, Projection, key_of

if TYPE_CHECKING:
    from tempo.execution.today import Today

UNREAD, THE_MEMBER = "not read", "the member"
_MOST_LATER_SHOWN = 30


@dataclass(frozen=True)
class Work:
    """`due_in` is in the domain's unit of time, and `due_on` is its date, if today's is known."""

    rank: int
    member: str
    action: str
    status: str
    due_in: float
    due_on: str | None
    waits_for: str | None


@dataclass(frozen=True, kw_only=True)
class WorkList(Decision):
    """A member with no work is `under_way`, or else `not_due` for `not_due_within`, where None is for ever."""

    work: list[Work]
    under_way: list[str]
    not_due: list[str]
    not_due_within: float | None
    time_unit: str
    columns: dict[str, str] = field(default_factory=dict)  # how the headers of the tables were read
    in_table: dict[str, str] = field(default_factory=dict)  # how the tables spell members, where that differs
    awaited: list[str] = field(default_factory=list)  # shared events that may come at any time, and change the list

    def rows(self) -> Iterator[list[Any]]:
        """For a CSV file, which has every member."""
        rows = [[*astuple(replace(work, due_in=float(f"{work.due_in:.6g}"))), self.time_unit] for work in self.work]
        for status, members in (("under_way", self.under_way), ("not_due", self.not_due)):
            rows += ([None, member, None, status, None, None, None, None] for member in members)
        extra = bool(self.in_table)
        yield [*(column.name for column in fields(Work)), "time_unit", *["in_table"] * extra]
        yield from (row + [self.in_table.get(row[1], row[1])] * extra for row in rows)

    def _due(self, work: Work) -> str:
        if work.status != LATER:
            return "now" if work.status == NOW else f"now, but waits for {work.waits_for}"
        return f"in {wording.duration(work.due_in, self.time_unit, 3)}" + (f" ({work.due_on})" if work.due_on else "")

    def __str__(self) -> str:
        shown = self.work[: sum(work.status != LATER for work in self.work) + _MOST_LATER_SHOWN]
        table = [["rank", "action", "due"], *([str(work.rank), work.action, self._due(work)] for work in shown)]
        lines = [wording.columns(table) if shown else "  No work falls due as things stand."]
        if more := len(self.work) - len(shown):
            lines.append(f"  ... and {more:,} more, which -o FILE.csv and --json list.")
        if self.under_way:
            lines.append(f"Under way: {wording.listing(self.under_way, 20)}.")
        if self.not_due:
            limit = self.not_due_within
            when = "until something happens" if limit is None else f"in {wording.duration(limit, self.time_unit, 3)}"
            lines.append(f"Nothing falls due {when} for: {wording.listing(self.not_due, 20)}.")
        lines.append("Due times hold if the work before them is done and nothing else happens. Ask again when it does.")
        if self.awaited:
            lines.append(f"More may fall due as soon as this happens: {wording.listing(self.awaited)}.")
        if read := [
            f"'{name}' as {meaning}" for name, meaning in self.columns.items() if meaning not in (name, UNREAD)
        ]:
            lines.append(f"Read {wording.listing(read)}.")
        if unread := [f"'{name}'" for name, meaning in self.columns.items() if meaning == UNREAD]:
            lines.append(f"Did not read {wording.listing(unread)}.")
        return "\n".join([super().__str__(), "", "Work list:", *lines])


@dataclass(frozen=True)
class Calendar:
    now: datetime
    seconds_in: float

    def date(self, delay: float) -> str | None:
        """With the time of day, unless the domain counts in days or more."""
        try:
            moment = self.now + timedelta(seconds=round(delay * self.seconds_in))
        except OverflowError:
            return None
        if self.seconds_in >= 86400:
            return moment.date().isoformat()
        return moment.isoformat(" ", "minutes" if self.seconds_in >= 3600 else "seconds")


def _labels(members: list[Key]) -> dict[Key, str]:
    """The index, after the name of its set where two sets have members that are spelled alike."""
    is_clear = len({index for _, index in members}) == len(members)
    return {
        (axes, index): ("" if is_clear or not axes else f"{','.join(axes)} ") + ",".join(map(str, index))
        for axes, index in members
    }


def work_list(
    decision: Decision,
    projection: Projection,
    dynamics: Dynamics,
    calendar: Calendar | None,
    today: "Today | None",
) -> WorkList:
    labels = _labels(projection.members)
    work = [
        Work(
            rank,
            labels[key_of(choice.move.transition)],
            choice.move.name if choice.move.kind == Kind.OFF else choice.move.transition.name,
            choice.status,
            choice.time,
            calendar.date(choice.time) if calendar else None,
            choice.waits_for,
        )
        for rank, choice in enumerate(projection.choices, 1)
    ]
    listed = {key_of(choice.move.transition) for choice in projection.choices}
    busy = {key_of(dynamics.clocks[job].transition) for job in projection.under_way}
    rest = [key for key in projection.members if key[1] and key not in listed]
    not_due = [labels[key] for key in rest if key not in busy]
    notes = [*decision.warnings, *(today.notes if today else ())]
    spellings = {labels[key]: today.spellings.get(key[1], labels[key]) for key in labels if key[1]} if today else {}
    if projection.by_chance:
        notes.append("Some work has a random outcome. The list follows one draw of it, which --seed changes.")
    if projection.left_the_model:
        notes.append("The list stops early, at a situation that the plan does not cover.")
    return WorkList(
        **vars(replace(decision, warnings=notes)),
        work=work,
        under_way=[labels[key] for key in rest if key in busy],
        not_due=not_due,
        not_due_within=projection.reach if not_due and projection.reach < math.inf else None,
        time_unit=dynamics.domain.time_unit,
        columns=today.columns if today else {},
        in_table={label: text for label, text in spellings.items() if text != label},
        awaited=projection.awaited,
    )
