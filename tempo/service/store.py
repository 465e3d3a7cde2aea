"""The database. One thread has the only connection, and commits together whatever has queued up meanwhile."""

import asyncio
import os
import sqlite3
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from tempo.errors import InputError, Place
from tempo.service.problems import NotStored

T = TypeVar("T")
_Work = Callable[[sqlite3.Connection], Any]

FILE, APPLICATION, VERSION = "tempo.sqlite", int.from_bytes(b"tmpo"), 2
_LONGEST_PLAIN = 2000  # bytes
_SCHEMA = f"""
BEGIN;
CREATE TABLE plans (
    id TEXT PRIMARY KEY,
    created TEXT NOT NULL,
    status TEXT NOT NULL,  -- queued, done, failed or cancelled; only a live service knows what is running
    attempts INTEGER NOT NULL DEFAULT 0,
    name TEXT,
    result TEXT,
    request TEXT NOT NULL
);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    plan TEXT NOT NULL REFERENCES plans ON DELETE CASCADE,
    created TEXT NOT NULL
);
CREATE INDEX sessions_of_plan ON sessions (plan);
CREATE TABLE steps (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,  -- 0 is the start
    key TEXT,
    received TEXT NOT NULL,
    report TEXT NOT NULL,
    answer TEXT NOT NULL,  -- this and the scene are `packed`
    scene TEXT NOT NULL,  -- all that it takes to go on from here
    UNIQUE (session, number),
    UNIQUE (session, key)
);
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def packed(text: bytes) -> str | bytes:
    """A fleet's beliefs are mostly zeros. Version 1 has only plain text."""
    return text.decode() if len(text) <= _LONGEST_PLAIN else zlib.compress(text, 1)


def unpacked(stored: str | bytes) -> bytes:
    return stored.encode() if isinstance(stored, str) else zlib.decompress(stored)


def make_durable(*paths: Path) -> None:
    """For files, and for the folders that name them."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _prepare(connection: sqlite3.Connection, place: Place) -> None:
    """The lock on the file is held until the process ends, and so keeps a second service out."""
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION:
        raise InputError("This database is not tempo's", "Choose another --data", place)
    if version > VERSION:
        raise InputError(f"The database has format version {version}", "Upgrade tempo to open it", place)
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
    if not tables:
        connection.executescript(_SCHEMA)
    elif version < VERSION:
        connection.execute(f"PRAGMA user_version = {VERSION}")


def _connect(folder: Path) -> sqlite3.Connection:
    place = Place(str(folder / FILE))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(folder / FILE, timeout=1, isolation_level=None, check_same_thread=False)
        try:
            _prepare(connection, place)
            make_durable(folder, folder.parent)
        except BaseException:
            connection.close()
            raise
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError("Another service is using this data", "Stop it, or choose another --data", place) from None
        raise InputError(f"The database cannot be opened ({error})", "Check --data and the disk", place) from None
    return connection


class Store:
    def __init__(self, folder: Path) -> None:
        self._connection = _connect(folder)
        self._queue: SimpleQueue[tuple[_Work, asyncio.Future[Any]] | None] = SimpleQueue()
        self.is_failing = False
        self._thread = Thread(target=self._serve, name="tempo-store", daemon=True)
        self._thread.start()

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do all of the work or none of it, and return once it is on the disk. It may be tried twice."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.put((work, future))
        return await future

    async def rows(self, query: str, *values: object) -> list[Any]:
        return await self.run(lambda connection: connection.execute(query, values).fetchall())

    async def check(self) -> None:
        """After a write has failed, see whether one still does."""
        if self.is_failing:
            await self.rows(f"PRAGMA user_version = {VERSION}")
            self.is_failing = False

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self._connection.close()

    def _serve(self) -> None:
        while True:
            queued = [self._queue.get(), *(self._queue.get() for _ in range(self._queue.qsize()))]
            if batch := [entry for entry in queued if entry]:
                results = self._commit([work for work, _ in batch])
                if not (loop := batch[0][1].get_loop()).is_closed():
                    loop.call_soon_threadsafe(_deliver, [future for _, future in batch], results)
            if None in queued:
                return

    def _commit(self, works: list[_Work]) -> list[Any]:
        """The result of each work, or its exception."""
        connection, changes = self._connection, self._connection.total_changes
        try:
            with connection:
                connection.execute("BEGIN")
                results = [work(connection) for work in works]
        except Exception as error:
            if len(works) > 1:  # one must not fail for another's fault
                return [self._commit([work])[0] for work in works]
            if not isinstance(error, sqlite3.OperationalError):
                return [error]
            self.is_failing = True
            return [NotStored(f"The database cannot be written ({error})", "Free some disk space, and try again")]
        if connection.total_changes > changes:
            self.is_failing = False
        return results


def _deliver(futures: list[asyncio.Future[Any]], results: list[Any]) -> None:
    for future, result in zip(futures, results, strict=True):
        if not future.cancelled():
            (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
