"""What operators do to `sayso.db` as a file. All of it is safe beside a running daemon."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ...config.load import Config
from ...core.store import integrity
from ...core.store.sqlite import WORD_INDEXES

NAME = "sayso.db"


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(integrity.connect(path)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise integrity.explain(str(path), error) from error


def snapshot(source: Path, target: Path) -> None:
    """A copy as of one moment, however much is being written."""
    target.touch(0o600)
    with _connected(target) as copy, _connected(source) as original:
        original.backup(copy)


def verify(path: Path) -> None:
    """Raises `StoreError` if the file is damaged."""
    with _connected(path) as connection:
        integrity.verify(path, connection)


def session_folders(path: Path) -> list[Path]:
    """The folders that sessions have in place of their instances' workspaces, as a terminal chat does."""
    sql = "SELECT DISTINCT json_extract(data, '$.workspace') FROM sessions WHERE json_valid(data)"
    with _connected(path) as connection:
        return [Path(folder) for (folder,) in connection.execute(sql) if folder and isinstance(folder, str)]


def leave_no_trace(config: Config) -> None:
    """Take the words of deleted rows out of the files. It rewrites the database, and other writes wait meanwhile.

    A deleted row is zeroed, but its words linger in the search index, in the write-ahead log, and in each page from
    which SQLite had moved it.
    """
    if not config.settings.store.url:
        merging = "".join(f"INSERT INTO {index} ({index}) VALUES ('optimize'); " for index in WORD_INDEXES.values())
        with _connected(config.home / NAME) as connection:
            connection.executescript(
                f"PRAGMA secure_delete = ON; {merging}"
                "PRAGMA wal_checkpoint(TRUNCATE); "  # This much needs no room on the disk, so it comes first.
                "VACUUM; PRAGMA wal_checkpoint(TRUNCATE);"
            )
