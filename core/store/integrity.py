"""Looks through a whole SQLite file for damage, which ordinary use finds only in the pages that it reads."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

from ..contracts.store import StoreError

_REST = 1000
"""The pause after a scan, as a multiple of the processor time that it took. A small file is scanned every few
seconds if someone asks, and a large one every few hours."""


class Damaged(StoreError):
    """The database file is damaged, which no amount of waiting mends."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}; restore a backup, or run `sayso repair`.")
        self.problem = f"{problem}."


def explain(name: str, error: Exception) -> StoreError:
    """SQLite's error as a sentence for the operator."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL:
        return StoreError(f"The disk that holds {name} is full; Sayso goes on once there is room.")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return Damaged(f"{name} is damaged ({error}), so Sayso won't write to it")
    return StoreError(f"Can't use the database {name}: {error}.")


def connect(path: Path) -> sqlite3.Connection:
    """A connection of its own, whose empty cache can't hide what is on the disk. It never creates the file."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)


def verify(path: Path, connection: sqlite3.Connection) -> None:
    """Raises `Damaged` if a table or an index is, or if the two disagree."""
    verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
    # Some versions of SQLite can't check the search index beside a writer, which says nothing about the file.
    if verdict != "ok" and not verdict.startswith("unable to validate"):
        detail = " ".join(verdict.replace("*** in database main ***", "").split())
        raise Damaged(f"{path} is damaged ({detail})")


class Scans:
    """Verifies a file that is in use: in a thread, one scan at a time, and with a rest after each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.problem: StoreError | None = None
        """What the latest scan found."""
        self._running: asyncio.Task[None] | None = None
        self._connection: sqlite3.Connection | None = None
        self._rest_until = 0.0

    async def run(self, *, at_once: bool) -> bool:
        """Whether there was a scan. During the rest there is none, unless it is wanted `at_once`."""
        if self._running is None or self._running.done():
            if not at_once and time.monotonic() < self._rest_until:
                return False
            self._running = asyncio.create_task(asyncio.to_thread(self._scan))
        await asyncio.shield(self._running)
        return True

    def _scan(self) -> None:
        began = time.thread_time()
        try:
            self._connection = connect(self._path)
            with contextlib.closing(self._connection):
                verify(self._path, self._connection)
            self.problem = None
        except Damaged as error:
            self.problem = error
        except sqlite3.Error as error:
            self.problem = explain(str(self._path), error)
        self._rest_until = time.monotonic() + _REST * (time.thread_time() - began)

    async def close(self) -> None:
        while self._running and not self._running.done():
            if self._connection:
                with contextlib.suppress(sqlite3.ProgrammingError):  # It is closed already.
                    self._connection.interrupt()
            await asyncio.wait([self._running], timeout=0.1)
