"""A SQLite connection with a thread of its own, so that the event loop never waits for the disk."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypeVar

T = TypeVar("T")

LENIENT_TEXT = partial(str, encoding="utf-8", errors="surrogateescape")
"""Reads a text column so that stray bytes spoil only their own row, and not every read that includes it."""


class SqliteThread:
    """Runs one function at a time on its connection. No other call can come between the statements of a function."""

    def __init__(self, thread: ThreadPoolExecutor, connection: sqlite3.Connection) -> None:
        self._thread = thread
        self._connection = connection
        self._closed = False

    @classmethod
    async def open(cls, name: str) -> Self:
        thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sqlite")
        connect = partial(sqlite3.connect, name, isolation_level=None, timeout=10)
        try:
            connection = await asyncio.wrap_future(thread.submit(connect))
        except BaseException:
            thread.shutdown(wait=False)
            raise
        connection.text_factory = LENIENT_TEXT
        return cls(thread, connection)

    async def run(self, function: Callable[[sqlite3.Connection], T]) -> T:
        if self._closed:
            raise sqlite3.ProgrammingError("Cannot operate on a closed database.")
        return await asyncio.wrap_future(self._thread.submit(function, self._connection))

    async def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return await self.run(lambda connection: connection.execute(sql, values).fetchall())

    async def close(self) -> None:
        """Closes the connection once the calls that are waiting have run."""
        if self._closed:
            return
        self._closed = True
        closing = self._thread.submit(self._connection.close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closing)
