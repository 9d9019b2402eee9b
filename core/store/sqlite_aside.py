"""Reads of a SQLite file that may be slow. They have threads of their own, and stop when nobody waits for them."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .database import READS_ASIDE
from .integrity import connect

_STEPS = 20_000
"""How many steps SQLite takes between two looks at whether its read is still wanted. That is about a millisecond."""


class AsideReader:
    """Runs each read on a new connection, so that none holds memory or an old view of the file afterwards."""

    def __init__(self, path: Path, text_factory: Callable[[bytes], str]) -> None:
        self._path, self._text_factory = path, text_factory
        self._threads = ThreadPoolExecutor(READS_ASIDE, thread_name_prefix="sqlite-aside")
        self._closed = threading.Event()

    async def read(self, sql: str, values: Sequence[Any]) -> list[Any]:
        """Raises `sqlite3.Error`."""
        abandoned = threading.Event()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._read, sql, values, abandoned)
        finally:
            abandoned.set()

    def _read(self, sql: str, values: Sequence[Any], abandoned: threading.Event) -> list[Any]:
        with contextlib.closing(connect(self._path)) as connection:
            connection.text_factory = self._text_factory
            connection.set_progress_handler(lambda: abandoned.is_set() or self._closed.is_set(), _STEPS)
            return connection.execute(sql, values).fetchall()

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)
