"""Copies all that can still be read from a damaged SQLite file into a new one."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..contracts.store import StoreError
from .integrity import connect
from .sql import SEARCH_TABLES, TABLES
from .sqlite import LENIENT_TEXT, migrations

_BATCH = 500
_CLOSE_TRIES = 100_000
"""Row ids that are tried one by one after a damaged page. Then the steps double, to find the table's end."""
_LAST_ID = 2**48


def salvage(source: Path, target: Path) -> set[str]:
    """Returns the tables that have lost rows. The search index is left empty, to be rebuilt from the journal."""
    target.touch(0o600)
    with contextlib.closing(connect(source)) as old, contextlib.closing(connect(target)) as new:
        old.text_factory = LENIENT_TEXT
        try:
            old.execute("PRAGMA writable_schema = ON")  # Else SQLite reads nothing of a file that is cut short.
            version = old.execute("PRAGMA user_version").fetchone()[0]
            present = {name for (name,) in old.execute("SELECT name FROM sqlite_master")}
        except sqlite3.DatabaseError as error:
            raise StoreError(f"Nothing in {source} can be read ({error}). Restore a backup.") from error
        if not 0 < version <= len(migrations()):
            raise StoreError(f"{source} has the format {version}, which this Sayso can't repair. Restore a backup.")
        new.executescript(";".join([*migrations()[:version], f"PRAGMA user_version = {version}"]))
        new.execute("BEGIN")
        incomplete = {table for table in TABLES if table not in SEARCH_TABLES and not _copy(old, new, table, present)}
        new.execute("COMMIT")
    return incomplete


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str, present: set[str]) -> bool:
    """Whether every row of the table was copied."""
    columns = len(new.execute(f"PRAGMA table_info({table})").fetchall())
    if table not in present:
        return not columns
    whole = True
    for row in _rows(old, table):
        if row is None:
            whole = False
            continue
        try:
            new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * columns)})", row)
        except (sqlite3.IntegrityError, UnicodeError):
            whole = False
    return whole


def _rows(old: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...] | None]:
    """The table's rows, read without its indexes, and None wherever some can't be."""
    sql = f"SELECT rowid, * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
    start, misses = 0, 0
    while start < _LAST_ID:
        try:
            # A batch that fails gives none of its rows, so the way round a damaged page is taken a row at a time.
            rows = old.execute(sql, (start, 1 if misses else _BATCH)).fetchall()
        except sqlite3.DatabaseError:
            if misses:
                yield None
                start += 1 if misses < _CLOSE_TRIES else start
            misses += 1
            continue
        if not rows:
            return
        yield from (row[1:] for row in rows)
        start, misses = max(rows[-1][0], start) + 1, 0
