"""Today's states and ages, from tables. Whatever the advice may turn on must be given, once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd

from tempo import wording
from tempo.arrays import Floats
from tempo.compiler.dynamics import Clock, evaluator
from tempo.delays.laws import Fixed
from tempo.errors import InputError, Place
from tempo.execution.cells import choices_for, time_units, truth, value_of
from tempo.execution.columns import IGNORE, KNOWN_WORDS, Column, check_choices, columns_of
from tempo.execution.headers import Names, tells_of
from tempo.execution.policy import Policy
from tempo.execution.races import is_work
from tempo.execution.situation import situation
from tempo.execution.work_list import UNREAD
from tempo.files import PathLike
from tempo.model.domain import Index, Member, Value, Variable
from tempo.tables import Table, read_table, words
from tempo.timestamps import has_zone
from tempo.units import SECONDS_IN, seconds_in, unit_named

_UNLIKELY = 1e-4


@dataclass(frozen=True)
class Spelling:
    """How to read tables where they leave a doubt."""

    as_of: datetime | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("decimal", (".", ",")), ("dates", ("dmy", "mdy"))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"'{value}' is not a choice", f"Write {' or '.join(choices)}", Place(f"--{name}"))


@dataclass(frozen=True, eq=False)
class _Cell:
    value: Value
    column: Column
    line: int

    @property
    def place(self) -> Place:
        return Place(self.column.table.source, self.line)

    def __str__(self) -> str:
        return f"'{self.column.name}' in row {self.line}"


class Today:
    """`state`, `ages` and `on` are as `decide` takes them. Those that are passed in count before the tables."""

    def __init__(
        self,
        policy: Policy,
        sources: Sequence[PathLike | pd.DataFrame],
        spelling: Spelling,
        state: Mapping[str, Value],
        ages: Mapping[str, float],
        on: Iterable[str],
    ) -> None:
        self._policy, self._spelling, self._names = policy, spelling, Names(policy.driver.dynamics)
        tables = [self._table(source) for source in sources]
        check_choices(spelling.columns, tables, self._names)
        found = [columns_of(table, self._names, spelling.columns) for table in tables]
        columns = [self._as_read(column) for own, _ in found for column in own]
        others = {header: role for _, own in found for header, role in own.items()}
        self._unread = [header for header, role in others.items() if role == UNREAD]
        self._place = Place(", ".join(table.source for table in tables))
        self.columns = others | {c.name: c.meaning.in_words(policy.domain.time_unit) for c in columns}
        self.notes: list[str] = []
        named = [c for c in columns if c.named_in]
        self.spellings = {
            i: text for c in named for i, text in zip(c.members, c.table.text(str(c.named_in)), strict=True)
        }

        self.state = self._agreed(self._labels(columns, "state")) | self._spread(state)
        self._require([v for v in policy.domain.variables if v.name not in self.state], "value", "--state", "VALUE")
        switches = self._agreed(self._labels(columns, "switch"))
        times = [(column, self._times(column)) for column in columns if column.meaning.kind == "age"]
        for column, own in times:  # a timed action that has an age is on
            if column.meaning.family and self._names.clocks[column.meaning.family].switch is not None:
                aged = {m.name: not math.isnan(t) for m, t in zip(self._named(column), own, strict=True) if m}
                switches = aged | switches
        self.on = [*(name for name, is_on in switches.items() if is_on), *on]
        alive = self._alive(switches)
        self.ages = self._ages(times, alive) | {name.replace(" ", ""): age for name, age in ages.items()}
        self._check_ages(alive)
        self._note_other_renewals(columns)

    def _table(self, source: PathLike | pd.DataFrame) -> Table:
        if isinstance(source, pd.DataFrame):
            return Table.of(source.reset_index() if source.index.name else source, "the data frame")
        names = [*self._names.members, *self._names.sets, *(name.removesuffix("s") for name in self._names.sets)]
        known = KNOWN_WORDS | {word for name in names for word in words(name)}
        return read_table(source, known, self._spelling.sheet, self._spelling.decimal)

    def _as_read(self, column: Column) -> Column:
        """The cells settle what a header leaves open."""
        meaning, texts = column.meaning, column.table.text(column.name)
        if meaning.kind == "switch" and any(truth(text, "") is None for text in texts if text):
            meaning = replace(meaning, kind="age") if column.table.holds_numbers(column.name) else meaning
        if meaning.kind == "age" and 2 * texts.str.contains(r"\d[-/.]\w+[-/.]\d").sum() > (texts != "").sum():
            meaning = replace(meaning, is_date=not column.table.holds_numbers(column.name))
        return replace(column, meaning=meaning)

    def _named(self, column: Column) -> list[Member | None]:
        """What each cell of a column is about. A shared variable is the same in all rows."""
        family = self._names.members[str(column.meaning.family)]
        return [family.get(index) or family.get(()) for index in column.members]

    def _spread(self, state: Mapping[str, Value]) -> dict[str, Value]:
        """The name of a family stands for all its members."""
        whole = {m.name: value for name, value in state.items() for m in self._names.members.get(name, {}).values()}
        return whole | {n.replace(" ", ""): value for n, value in state.items() if n not in self._names.members}

    def _labels(self, columns: Sequence[Column], kind: str) -> Iterator[tuple[str, _Cell]]:
        for column in (column for column in columns if column.meaning.kind == kind):
            table = column.table
            cells = zip(self._named(column), table.text(column.name), table.cells.index, strict=True)
            for member, text, line in cells:
                if member is None or not (text or kind == "switch"):
                    continue
                value = value_of(member, text) if isinstance(member, Variable) else truth(text or "off", "")
                if value is None:
                    cause = f"In row {line}, {member.name} cannot be '{text[:40]}'"
                    raise InputError(cause, choices_for(member), Place(table.source, line))
                yield member.name, _Cell(value, column, line)

    def _agreed(self, cells: Iterable[tuple[str, _Cell]]) -> dict[str, Value]:
        first: dict[str, _Cell] = {}
        for name, cell in cells:
            if first.setdefault(name, cell).value != cell.value:
                raise InputError(f"{first[name]} and {cell} differ on {name}", "Keep one of them", cell.place)
        return {name: cell.value for name, cell in first.items()}

    def _times(self, column: Column) -> Floats:
        """In the domain's unit, with NaN for an empty cell."""
        table, name, as_of = column.table, column.name, self._spelling.as_of
        unit, place = self._policy.domain.time_unit, Place(table.source)
        if not column.meaning.is_date:
            self._refuse_unit_column(column)
            times = table.numbers(name, self._spelling.decimal)
            table.refuse((times < 0) | np.isinf(times), name, "cannot be an age", "Give a number, 0 or more")
            return times * (SECONDS_IN[column.meaning.unit] / seconds_in(unit, place) if column.meaning.unit else 1)
        if as_of is None:
            remedy = f"Give the date of the table, as in --as-of 2024-03-31 or today, or add --column '{name}={IGNORE}'"
            raise InputError(f"The column '{name}' holds dates, and ages need a date to count up to", remedy, place)
        if as_of.tzinfo is None and has_zone(table.text(name)):
            as_of = as_of.astimezone()
        table = replace(table, cells=table.cells.assign(**{"--as-of": as_of.isoformat()}))
        then, now = table.seconds([name, "--as-of"], self._spelling.dates)
        table.refuse(then > now, name, f"is later than {as_of:%Y-%m-%d %H:%M}", "Correct it, or give a later --as-of")
        return (now - then) / seconds_in(unit, place)

    def _refuse_unit_column(self, column: Column) -> None:
        """Such a column may as well belong to another one, such as a service interval, so it is not applied."""
        table, own = column.table, unit_named(self._policy.domain.time_unit)
        for header in () if column.meaning.unit else (name for name in table.names if name in self._unread):
            if time_units(table.text(header)) - {own}:
                cause = f"The column '{header}' holds units of time, which may be those of '{column.name}'"
                remedy = (
                    f"Put one unit in the header, as in '{column.name} (hours)', or add --column '{header}={IGNORE}'"
                )
                raise InputError(cause, remedy, Place(table.source))

    def _alive(self, switches: Mapping[str, Value]) -> list[Clock]:
        dynamics = self._names.dynamics
        try:
            value = evaluator(situation(dynamics, self.state, {}, self.on)[0])
        except InputError as error:
            if error.place is None:
                raise InputError(error.cause, "Check the states, or plan again with more", self._place) from None
            raise
        for clock in dynamics.clocks:
            if not switches.get(name := clock.transition.name, True) and name not in self.on and value(clock.alive):
                cause = f"{name} cannot be off, since its initial_age has it on from the start"
                raise InputError(cause, "Plan again without that initial_age", self._place)
        unsaid = [c for c in dynamics.clocks if c.switch is not None and c.transition.name not in switches]
        if off := [c.transition for c in unsaid if value(c.transition.when) == 1 and value(c.alive) != 1]:
            names = wording.listing([action.name for action in off], 4)
            self.notes.append(f"Taken as not yet started, since no column '{off[0].family}' says otherwise: {names}.")
        return [clock for clock in dynamics.clocks if clock.law and value(clock.alive) == 1]

    def _ages(self, times: Sequence[tuple[Column, Floats]], alive: Sequence[Clock]) -> dict[str, float]:
        """A clock that does not exist has no age, so what a file keeps of it is passed over."""
        by_member, cells = defaultdict(list), defaultdict(list)
        for clock in alive:
            by_member[clock.transition.index].append(clock)
        by_name = {clock.transition.name: clock for clock in alive}
        for column, own in times:
            named = self._named(column) if column.meaning.family else [None] * len(own)
            for index, member, age, line in zip(column.members, named, own, column.table.cells.index, strict=True):
                cell = _Cell(float(age), column, line)
                if math.isnan(age):
                    continue
                if member and member.name in by_name:
                    cells[member.name].append(cell)
                elif not column.meaning.family and (running := self._running(cell, index, by_member[index])):
                    cells[running.transition.name].append(cell)
        return {name: self._age(by_name[name], own) for name, own in cells.items()}

    def _running(self, cell: _Cell, index: Index, alive: Sequence[Clock]) -> Clock | None:
        """The clock that an age without a clock's name belongs to."""
        clocks = [clock for clock in alive if clock.transition.axes in cell.column.axes]
        clocks = [clock for clock in clocks if not is_work(clock)] or clocks
        names = [clock.transition.name for clock in clocks]
        remedy = "Give each clock a column with its name"
        if len(clocks) > 1:
            raise InputError(f"{cell} could be the age of {' or '.join(names)}", remedy, cell.place)
        for clock in filter(is_work, clocks):
            lives = [f for f in self._names.renewers if index in self._names.members[f]]
            if lives and clock.law and clock.law.survival(np.array([cell.value]))[0] < _UNLIKELY:
                cause = f"{cell} is too long for {names[0]}, which runs now, and may be the old age of {lives[0]}"
                raise InputError(cause, f"{remedy}, or add --column '{cell.column.name}={lives[0]}'", cell.place)
        return clocks[0] if clocks else None

    def _age(self, clock: Clock, cells: list[_Cell]) -> float:
        """Of the times since several causes of renewal, the least counts. All else must agree, dates to a day."""
        name, unit = clock.transition.name, self._policy.domain.time_unit
        renewals = [cell for cell in cells if cell.column.meaning.is_date or cell.column.meaning.since]
        if renewals and clock.alive is not clock.running:
            cause = f"{renewals[0]} does not tell the age of {name}, which stands still while it is paused"
            raise InputError(cause, f"Give its running time in a column '{clock.transition.family}'", renewals[0].place)
        first, *others = [c for c in cells if c not in renewals] + sorted(renewals, key=lambda cell: cell.value)[:1]
        for other in others:
            has_date = first.column.meaning.is_date or other.column.meaning.is_date
            slack = SECONDS_IN["day"] / seconds_in(unit, other.place) if has_date else 0
            if not math.isclose(float(first.value), float(other.value), abs_tol=slack):
                ages = " and ".join(wording.duration(float(cell.value), unit) for cell in (first, other))
                remedy = f"Keep one, or add --column '{other.column.name}={IGNORE}'"
                raise InputError(f"{first} and {other} differ on the age of {name}: {ages}", remedy, other.place)
        return float(first.value)

    def _check_ages(self, alive: Sequence[Clock]) -> None:
        """The plan reads a clock with several phases, and the work list one whose fixed delay is to end on time."""
        phases = self._policy.phases
        read = [c for c in alive if phases[c.transition.name] > 1 or (isinstance(c.law, Fixed) and not is_work(c))]
        lacking = [clock for clock in read if clock.transition.name not in self.ages]
        self._require([clock.transition for clock in lacking if not is_work(clock)], "age", "--age", "AGE")
        if lacking:
            self.ages |= {clock.transition.name: 0.0 for clock in lacking}
            names = wording.listing([clock.transition.name for clock in lacking], 4)
            self.notes.append(f"Work under way with no age is taken as just begun: {names}.")

    def _note_other_renewals(self, columns: Sequence[Column]) -> None:
        for family, moves in self._names.renewers.items():
            causes = [column.meaning.since for column in columns if column.meaning.family == family]
            others = [move for move in moves if not any(tells_of(cause.split(), move) for cause in causes)]
            if causes and others:
                self.notes.append(
                    f"The age of {family} is counted from the last {' or '.join(causes)}. If {' or '.join(others)}"
                    " came later for a member, give that date too: it also starts the clock afresh."
                )

    def _require(self, lacking: Sequence[Member], what: str, flag: str, metavar: str) -> None:
        if not lacking:
            return
        family, names = lacking[0].family, wording.listing([member.name for member in lacking])
        is_whole = sum(member.family == family for member in lacking) == len(self._names.members[family])
        is_absent = is_whole or (what == "age" and not self.ages)
        remedy = f"Add a column '{family}'" if is_absent else "Add the missing rows or cells"
        if self._unread and (is_whole or what == "age"):
            unread = wording.listing([f"'{name}'" for name in self._unread])
            header = self._unread[0] if len(self._unread) == 1 else "HEADER"
            remedy += f", name one that was not read ({unread}) with --column '{header}={family}'"
        name = family if is_whole and what == "value" else lacking[0].name
        raise InputError(f"There is no {what} for {names}", f"{remedy}, or give {flag} {name}={metavar}", self._place)
