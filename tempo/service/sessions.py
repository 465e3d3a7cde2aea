"""Sessions, stored and kept at hand. Memory changes only after the disk has, so it is never ahead of it."""

import asyncio
import json
import sqlite3
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from uuid import uuid4

from pydantic_core import to_json

from tempo.errors import InputError, Place, TempoError
from tempo.execution import times
from tempo.execution.session import Session
from tempo.execution.stage import Conflict
from tempo.service.lane import Lane
from tempo.service.plans import Plans
from tempo.service.problems import NotFound
from tempo.service.schemas import Opening, Report
from tempo.service.store import Store, now, packed, unpacked

MOST_SESSIONS_AT_HAND, MOST_PLANS_AT_HAND = 20_000, 32
MOST_CLOCKS_AT_HAND = 2_000_000  # of all sessions, which take about 100 bytes for each
_ADD_STEP = "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (session, key) DO NOTHING"
_FIND_KEY = "SELECT report, answer FROM steps WHERE session = ? AND key = ?"
_LAST_STEP = """
SELECT plan, number, scene FROM steps JOIN sessions ON id = session WHERE session = ? ORDER BY number DESC LIMIT 1
"""


@dataclass(frozen=True)
class _Head:
    """A session after its latest step."""

    id: str
    plan: str
    lane: Lane
    step: int
    session: Session

    def time(self, asked: str | None) -> times.Time:
        """From a query, where a plus arrives as a space unless it was escaped. A plus may also follow the date."""
        last = self.session.time
        return times.present(last) if asked is None else times.read_time(asked.strip().replace(" ", "+"), last)

    def answer(self, time: times.Time) -> bytes:
        """What people read comes first, and the beliefs, which are long, last."""
        (outlook, delay), unit = self.session.outlook(time), self.lane.stage.dynamics.domain.time_unit
        decision = outlook.decision(delay, with_beliefs=False)
        review = None if decision.review_in is None else times.shifted(time, decision.review_in, unit)
        fields = {"id": self.id, "step": self.step, "time": time, "advice": None, **vars(decision), "review_at": review}
        del fields["beliefs"]
        return b'%b,"beliefs":%b}' % (to_json(fields)[:-1], outlook.beliefs_json(delay).encode())

    def after(self, report: Report) -> tuple["_Head", bytes]:
        head = _Head(self.id, self.plan, self.lane, self.step + 1, _applied(self.session, report))
        return head, head.answer(head.session.time)

    def row(self, key: str | None, report: str, answer: bytes) -> tuple[object, ...]:
        return self.id, self.step, key, now(), report, packed(answer), packed(to_json(self.session.to_json()))


@dataclass
class _Entry:
    head: _Head | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0


def _no_session(session: str) -> NotFound:
    return NotFound(f"There is no session '{session[:60]}'", "See GET /sessions")


def _applied(session: Session, report: Report) -> Session:
    if report.state is None and report.ages is None and report.on is None:
        named = {"event": report.event, "action": report.action, "off": report.off}
        return session.after(report.time, **named, outcome=report.outcome)
    if (report.event, report.action, report.off, report.outcome) != (None,) * 4:
        raise InputError("A new state cannot come with an event or action", "Send them as two reports")
    return session.corrected(report.time, report.state, report.ages, report.on)


def _repeated(key: str, report: str, like: times.Time, earlier: str, answer: str | bytes) -> bytes:
    """The answer that the key has had. One instant may be spelled in several ways."""
    first, second = (
        fields | {"time": times.read_time(fields["time"], like)} for fields in map(json.loads, (earlier, report))
    )
    if first != second:
        raise Conflict(f"'{key}' was used for another report, {earlier[:200]}", "Give each its own key", Place("key"))
    return unpacked(answer)


class Sessions:
    def __init__(self, store: Store, plans: Plans) -> None:
        self._store, self._plans = store, plans
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lanes: OrderedDict[str, asyncio.Task[Lane]] = OrderedDict()
        self._room = MOST_SESSIONS_AT_HAND

    def __len__(self) -> int:
        """Of those in memory."""
        return len(self._entries)

    async def open(self, opening: Opening) -> bytes:
        lane = await self._lane_of(opening.plan)
        given = opening.time, opening.state, opening.ages, opening.on, opening.seed or 0
        head = _Head(uuid4().hex, opening.plan, lane, 0, await lane.run(lambda: Session.start(lane.stage, *given)))
        answer = await lane.run(lambda: head.answer(head.session.time))
        row = head.row(None, opening.model_dump_json(exclude_defaults=True), answer)

        def add(connection: sqlite3.Connection) -> None:
            query = "INSERT INTO sessions SELECT ?, id, ? FROM plans WHERE id = ?"
            if not connection.execute(query, (head.id, now(), head.plan)).rowcount:
                raise NotFound("The plan has just been removed", "See GET /plans")
            connection.execute(_ADD_STEP, row)

        await self._store.run(add)
        self._keep(head.id).head = head
        return answer

    async def report(self, session: str, report: Report) -> tuple[bytes, bool]:
        """The decision, and whether it is the one given earlier to the same key."""
        key, text = str(report.key), report.model_dump_json(exclude={"key"}, exclude_none=True)
        async with self._turn(session) as entry:
            entry.head = last = entry.head or await self._load(session)
            try:
                head, answer = await last.lane.run(lambda: last.after(report))
            except TempoError:
                if not (earlier := await self._store.rows(_FIND_KEY, session, key)):
                    raise
                return _repeated(key, text, last.session.time, *earlier[0]), True
            row = head.row(key, text, answer)

            def add(connection: sqlite3.Connection) -> tuple[str, str | bytes] | None:
                if connection.execute(_ADD_STEP, row).rowcount:
                    return None
                return connection.execute(_FIND_KEY, (session, key)).fetchone()

            try:
                found = await self._store.run(add)
            except BaseException as error:
                entry.head = None  # only the disk knows for sure
                raise _no_session(session) if isinstance(error, sqlite3.IntegrityError) else error from None
            if found:
                return _repeated(key, text, last.session.time, *found), True
            entry.head = head
            return answer, False

    async def decide(self, session: str, time: str | None) -> bytes:
        head = await self._head(session)
        return await head.lane.run(lambda: head.answer(head.time(time)))

    async def describe(self, session: str, asked: str | None) -> dict[str, Any]:
        head = await self._head(session)
        time, unit = head.time(asked), head.lane.stage.dynamics.domain.time_unit
        own = {"id": session, "plan": head.plan, "step": head.step, "time": time, "time_unit": unit}
        return own | {"seed": head.session.scene.seed} | await head.lane.run(lambda: head.session.situation(time))

    async def history(self, session: str, start: int, limit: int) -> list[dict[str, Any]]:
        if not await self._store.rows("SELECT 1 FROM sessions WHERE id = ?", session):
            raise _no_session(session)
        query = "SELECT * FROM steps WHERE session = ? AND number >= ? ORDER BY number LIMIT ?"
        return [
            {
                "step": step,
                "key": key,
                "received": received,
                "report": json.loads(report),
                "decision": json.loads(unpacked(answer)),
            }
            for _, step, key, received, report, answer, _ in await self._store.rows(query, session, start, limit)
        ]

    async def newest(self, plan: str | None, limit: int, offset: int) -> list[dict[str, Any]]:
        chosen = "? IS NULL" if plan is None else "plan = ?"  # apart, so that the second can use its index
        query = f"SELECT * FROM sessions WHERE {chosen} ORDER BY rowid DESC LIMIT ? OFFSET ?"
        rows = await self._store.rows(query, plan, limit, offset)
        return [dict(zip(("id", "plan", "created"), row, strict=True)) for row in rows]

    async def remove(self, session: str) -> None:
        async with self._turn(session) as entry:
            entry.head = None
            query = "DELETE FROM sessions WHERE id = ?"
            if not await self._store.run(lambda connection: connection.execute(query, (session,)).rowcount):
                raise _no_session(session)

    def forget(self, plan: str) -> None:
        """Free the memory of a plan and its sessions. Whatever is still stored comes back when it is asked for."""
        self._lanes.pop(plan, None)
        for session, entry in list(self._entries.items()):
            if entry.head and entry.head.plan == plan:
                entry.head = None
                self._release(session)

    async def _head(self, session: str) -> _Head:
        if (entry := self._entries.get(session)) and entry.head:
            self._entries.move_to_end(session)
            return entry.head
        async with self._turn(session) as entry:
            entry.head = entry.head or await self._load(session)
            return entry.head

    @asynccontextmanager
    async def _turn(self, session: str) -> AsyncIterator[_Entry]:
        """One at a time may load or change a session."""
        entry = self._keep(session)
        entry.users += 1
        try:
            async with entry.turn:
                yield entry
        finally:
            entry.users -= 1
            if entry.head is None:
                self._release(session)

    def _keep(self, session: str) -> _Entry:
        if session not in self._entries:
            for oldest in list(islice(self._entries, max(0, len(self._entries) + 1 - self._room))):
                self._release(oldest)
            self._entries[session] = _Entry()
        self._entries.move_to_end(session)
        return self._entries[session]

    def _release(self, session: str) -> None:
        if not self._entries[session].users:
            del self._entries[session]

    async def _load(self, session: str) -> _Head:
        if not (rows := await self._store.rows(_LAST_STEP, session)):
            raise _no_session(session)
        plan, step, scene = rows[0]
        lane = await self._lane_of(plan)
        return _Head(session, plan, lane, step, Session.from_json(lane.stage, json.loads(unpacked(scene))))

    async def _lane_of(self, plan: str) -> Lane:
        if plan not in self._lanes:
            path = await self._plans.file(plan, "policy.tempo")
            if plan not in self._lanes:
                if len(self._lanes) >= MOST_PLANS_AT_HAND:
                    self.forget(next(iter(self._lanes)))
                self._lanes[plan] = asyncio.create_task(asyncio.to_thread(Lane, path))
        self._lanes.move_to_end(plan)
        try:
            lane = await asyncio.shield(self._lanes[plan])
        except Exception:
            self._lanes.pop(plan, None)
            raise
        self._room = min(self._room, 1 + MOST_CLOCKS_AT_HAND // (1 + len(lane.stage.gauges)))
        return lane
