"""Copies a whole database from SQLite to PostgreSQL, for a move, and the other way, for a backup."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..contracts.store import StoreError
from .database import marks
from .postgres_schema import OWN_TABLES, prepare
from .postgres_server import FAILURES, Connection, PostgresServer
from .sql import TABLES
from .sqlite import open_sqlite

_COLUMNS = """
SELECT table_name::TEXT, column_name::TEXT, is_identity = 'YES' FROM information_schema.columns
WHERE table_schema = current_schema() ORDER BY table_name, ordinal_position
"""


async def copy_database(path: Path, server: PostgresServer) -> dict[str, int]:
    """Fills an empty database, and commits only if the two agree. Returns the number of rows in each table."""
    await (await open_sqlite(path)).close()  # Both must have the same format.
    await prepare(server)
    connection = await server.connect(idle_in_transaction_session_timeout="0")
    try:
        with contextlib.closing(sqlite3.connect(path)) as source:
            known = {name for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            columns = [row for row in await connection.fetch(_COLUMNS) if row[0] in known - set(OWN_TABLES)]
            tables = {table: [row[1] for row in columns if row[0] == table] for table, _, _ in columns}
            async with connection.transaction():
                await connection.execute(f"LOCK TABLE {', '.join(tables)}")
                for table in tables:
                    if await connection.fetchval(f"SELECT 1 FROM {table} LIMIT 1"):
                        raise StoreError(f"{server} already holds data (in {table}). Give it an empty database.")
                counts = {table: await _copy(source, connection, table, names) for table, names in tables.items()}
                for table, column, _ in (row for row in columns if row[2]):
                    sequence = f"pg_get_serial_sequence('{table}', '{column}')"
                    await connection.execute(f"SELECT setval({sequence}, MAX({column})) FROM {table}")
                await connection.execute(f"ANALYZE {', '.join(tables)}")
        return counts
    except sqlite3.Error as error:
        raise StoreError(f"Can't read {path}: {error}. Nothing was copied.") from error
    except FAILURES as error:
        raise server.explain(error) from error
    finally:
        connection.terminate()


async def export_database(server: PostgresServer, path: Path) -> None:
    """Writes the database, as of one moment, to a new SQLite file. Sayso may be running."""
    await prepare(server)
    await (await open_sqlite(path)).close()
    connection = await server.connect(idle_in_transaction_session_timeout="0")
    try:
        with contextlib.closing(sqlite3.connect(path)) as target, target:
            async with connection.transaction(isolation="repeatable_read", readonly=True):
                for table in TABLES:
                    columns = [column[1] for column in target.execute(f"PRAGMA table_info({table})")]
                    async for row in connection.cursor(f"SELECT {', '.join(columns)} FROM {table}", prefetch=500):
                        target.execute(f"INSERT INTO {table} VALUES ({marks(columns)})", tuple(row))
    except sqlite3.Error as error:
        raise StoreError(f"Can't write {path}: {error}.") from error
    except FAILURES as error:
        raise server.explain(error) from error
    finally:
        connection.terminate()


async def _copy(source: sqlite3.Connection, target: Connection, table: str, columns: list[str]) -> int:
    select = f"SELECT {', '.join(columns)} FROM {table}"
    await target.copy_records_to_table(table, records=source.execute(select), columns=columns)
    count, difference = 0, sum(map(_fingerprint, source.execute(select)))
    async for row in target.cursor(select, prefetch=500):
        count, difference = count + 1, difference - _fingerprint(tuple(row))
    if difference:
        raise StoreError(f"The copy of the table {table} differs from the original, so nothing was kept.")
    return count


def _fingerprint(row: Sequence[Any]) -> int:
    """Added up, these compare two tables in any order."""
    return int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
