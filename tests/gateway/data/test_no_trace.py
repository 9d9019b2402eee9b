"""Erased words leave SQLite's files, wherever in its pages they had been."""

import contextlib
import random
import sqlite3

from sayso.config.load import load
from sayso.gateway.daemon.storage import open_store
from sayso.gateway.data.sqlite_file import NAME, leave_no_trace


async def test_rows_that_moved_between_pages_leave_no_copy(tmp_path):
    config, draws = load(tmp_path), random.Random(0)
    await (await open_store(config)).close()
    with contextlib.closing(sqlite3.connect(tmp_path / NAME)) as database:
        database.execute("PRAGMA secure_delete = ON")
        for seq in range(3000):
            session = draws.randrange(10)
            words = ("plums " if session == 0 else "quince ") * draws.randrange(5, 100)
            database.execute("INSERT INTO journal VALUES (?, ?, ?)", (str(session), seq, words))
        for session in range(1, 10):
            database.execute("DELETE FROM journal WHERE session = ?", (str(session),))
        database.commit()

        leave_no_trace(config)
        stored = b"".join(path.read_bytes() for path in tmp_path.glob(f"{NAME}*"))
    assert (stored.count(b"quince"), b"plums" in stored) == (0, True)
