"""The SQLite database: migrations, and concurrent writes that share one commit."""

import asyncio
import contextlib
import itertools
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import resources
from operator import attrgetter
from pathlib import Path
from typing import Any

import aiosqlite

from ..contracts.store import Conflict, StoreError
from .database import Statement
from .integrity import Damaged, Scans, explain
from .mounts import network_file_system
from .sql import SqlStore
from .sqlite_aside import AsideReader
from .terms import Sought

log = logging.getLogger(__name__)

_OWN_FAULT = (Conflict, sqlite3.IntegrityError, sqlite3.ProgrammingError, UnicodeError)
"""These fail one write, and the rest of its group goes ahead."""
_GLANCE = 0.001
"""Seconds after which a read starts again in a thread."""
WORD_INDEXES = {"passages": "postings", "landmarks": "landmark_terms"}
"""The full-text index of each table that has one."""
LENIENT_TEXT = partial(str, encoding="utf-8", errors="surrogateescape")
"""Reads a text column so that stray bytes spoil only their own row, and not every read that includes it."""


@dataclass(slots=True)
class _Write:
    batch: Sequence[Statement]
    done: asyncio.Future[None]
    error: Exception | None = None


async def _commit_group(connection: aiosqlite.Connection, group: Sequence[_Write]) -> None:
    """Commits the writes in one transaction. One that fails by its own fault is left out, and keeps its error."""
    try:
        # Savepoints copy each changed page to a temporary file, so they wait until a write has failed.
        async with _transaction(connection):
            for write in group:
                await _apply(connection, write)
    except _OWN_FAULT:
        async with _transaction(connection):
            for write in group:
                await _apply_apart(connection, write)


@contextlib.asynccontextmanager
async def _transaction(connection: aiosqlite.Connection) -> AsyncIterator[None]:
    await connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        await connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            await connection.execute("ROLLBACK")


async def _apply(connection: aiosqlite.Connection, write: _Write) -> None:
    """Each call waits for a pass of the event loop with the write lock held, so a run of like statements is one."""
    for (sql, required), alike in itertools.groupby(write.batch, key=attrgetter("sql", "required")):
        rows = [statement.values for statement in alike]
        if not required:
            await connection.executemany(sql, rows)
            continue
        for values in rows:
            cursor = await connection.execute(sql, values)
            if not cursor.rowcount:
                raise Conflict(sql)


async def _apply_apart(connection: aiosqlite.Connection, write: _Write) -> None:
    await connection.execute("SAVEPOINT write")
    try:
        await _apply(connection, write)
    except _OWN_FAULT as error:
        write.error = error
        await connection.execute("ROLLBACK TO write")
    await connection.execute("RELEASE write")


class _Glance:
    """Reads on the event loop, where finding a few rows takes a fraction of the hop to a thread and back."""

    def __init__(self, name: str) -> None:
        self._deadline = 0.0
        self.connection = sqlite3.connect(name, isolation_level=None, timeout=0)
        self.connection.text_factory = LENIENT_TEXT
        self.connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 200)

    def read(self, sql: str, values: Sequence[Any]) -> list[Any] | None:
        """None if the read is slow, would wait for a lock, or fails."""
        self._deadline = time.monotonic() + _GLANCE
        try:
            return self.connection.execute(sql, values).fetchall()
        except sqlite3.Error:
            return None


class Sqlite:
    """The `Database` in one SQLite file, or in memory."""

    def __init__(self, name: str, writer: aiosqlite.Connection, reader: aiosqlite.Connection) -> None:
        self._name, self._writer, self._reader = name, writer, reader
        self._glance = _Glance(name) if reader is not writer else None
        self._scans = Scans(Path(name)) if reader is not writer else None
        self._aside = AsideReader(Path(name), LENIENT_TEXT) if reader is not writer else None
        self._writing = asyncio.Lock()
        # A database in memory has one connection, where a read would see half of a transaction.
        self._reading = self._writing if reader is writer else contextlib.nullcontext()
        self._reads = itertools.count()
        self._queue: list[_Write] = []
        self._flusher: asyncio.Task[None] | None = None
        self._corrupt: StoreError | None = None

    async def write(self, batch: Sequence[Statement]) -> None:
        write = _Write(batch, asyncio.get_running_loop().create_future())
        self._queue.append(write)
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())
        await write.done

    async def _flush(self) -> None:
        while self._queue:
            group, self._queue = self._queue, []
            failure: Exception | None = self._corrupt
            try:
                if failure is None:
                    async with self._writing:
                        await _commit_group(self._writer, group)
            except (sqlite3.Error, ValueError) as error:  # ValueError: the connection is closed.
                failure = self._explain(error)
            for write in group:
                if write.done.cancelled():
                    continue
                if problem := failure or write.error:
                    write.done.set_exception(problem.with_traceback(None))
                else:
                    write.done.set_result(None)
        self._flusher = None

    async def read(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        if next(self._reads) % 16 == 0:
            await asyncio.sleep(0)  # A long run of quick reads must not hold up everything else.
        if self._glance and (rows := self._glance.read(sql, values)) is not None:
            return rows
        return await self._read_in_thread(sql, *values)

    async def _read_in_thread(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        try:
            async with self._reading:
                return list(await self._reader.execute_fetchall(sql, values))
        except sqlite3.Error as error:
            raise self._explain(error) from error

    async def read_aside(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        if self._aside is None:  # No second connection can reach a database in memory.
            return await self._read_in_thread(sql, *values)
        try:
            return await self._aside.read(sql, values)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def landmarks_with(self, words: Sequence[Sought]) -> tuple[str, Sequence[Any]]:
        match = " ".join(f'"{word.term}"*' if word.is_prefix else f'"{word.term}"' for word in words)
        return "SELECT rowid FROM landmark_terms(?)", [match]

    async def holding(self, instance: str, terms: Sequence[str], limit: int) -> list[int]:
        match = " ".join(f'"{instance.encode().hex()}x{term}"' for term in terms)
        # FTS5 does all its work in one step of the statement, where a glance could not be cut short.
        rows = await self._read_in_thread("SELECT rowid FROM postings(?) ORDER BY rowid DESC LIMIT ?", match, limit)
        return [row[0] for row in rows]

    def clearing_search(self) -> list[Statement]:
        steps = []
        for table, index in WORD_INDEXES.items():
            # Rows without terms are passed over by the trigger, which would look for them in the index.
            steps += [f"INSERT INTO {index} ({index}) VALUES ('delete-all')", f"UPDATE {table} SET terms = ''"]
            steps.append(f"DELETE FROM {table}")
        return [Statement(sql, ()) for sql in steps]

    async def scan(self, *, at_once: bool) -> None:
        if self._scans and await self._scans.run(at_once=at_once) and self._corrupt and not self._scans.problem:
            # The file has been mended, so the damaged pages must leave the caches too.
            if self._glance:
                self._glance.connection.execute("PRAGMA shrink_memory")
            for connection in (self._reader, self._writer):
                await connection.execute_fetchall("PRAGMA shrink_memory")
            self._corrupt = None

    @property
    def damage(self) -> StoreError | None:
        # What only a scan has found stops no write, because it may be as slight as a page that nothing uses.
        return self._corrupt or (self._scans.problem if self._scans else None)

    def _explain(self, error: Exception) -> StoreError:
        problem = explain(self._name, error)
        if isinstance(problem, Damaged):
            self._corrupt = problem
        return problem

    async def close(self) -> None:
        if self._scans:
            await self._scans.close()
        if self._aside:
            self._aside.close()
        if self._flusher:
            await self._flusher
        if self._glance:
            self._glance.connection.close()
        await self._reader.close()
        await self._writer.close()


def migrations() -> list[str]:
    """The schema's numbered steps. A released step never changes."""
    folder = resources.files(__package__) / "migrations"
    steps = sorted((f for f in folder.iterdir() if f.name.endswith(".sql")), key=lambda f: f.name)
    return [step.read_text(encoding="utf-8") for step in steps]


async def open_sqlite(path: Path | None) -> SqlStore:
    """Open the database at `path`, or with None one in memory, and bring its schema up to date."""
    name = str(path) if path else ":memory:"
    if path and (kind := network_file_system(path)):
        log.warning(
            "%s is on a network share (%s), where SQLite's locks are unreliable and the database can be damaged. "
            "Move Sayso's home to a local disk.",
            path,
            kind,
        )
    try:
        if path and not path.exists():
            path.touch(0o600)
        writer = await _connect(name)
    except (sqlite3.Error, OSError) as error:
        raise explain(name, error) from error
    try:
        await _migrate(name, writer)
        # Reads have a connection of their own, so that they don't wait for an fsync.
        reader = await _connect(name) if path else writer
    except BaseException as error:
        await writer.close()
        if isinstance(error, sqlite3.Error):
            raise explain(name, error) from error
        raise
    return SqlStore(Sqlite(name, writer, reader))


async def _connect(name: str) -> aiosqlite.Connection:
    connection = await aiosqlite.connect(name, isolation_level=None, timeout=10)
    connection.text_factory = LENIENT_TEXT
    return connection


async def _migrate(name: str, connection: aiosqlite.Connection) -> None:
    steps = migrations()
    ((version,),) = await connection.execute_fetchall("PRAGMA user_version")
    if version > len(steps):
        raise StoreError(
            f"{name} was written by a newer Sayso (format {version}; this one reads up to {len(steps)}), "
            "so it was left untouched. Upgrade Sayso."
        )
    await connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
    for number, step in enumerate(steps[version:], version + 1):
        await connection.executescript(f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT;")
