"""What operators do to `sayso.db` as a file. All of it is safe beside a running daemon."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from config.load import Config
from core.contracts.store import StoreError

NAME = "sayso.db"


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        uri = f"{path.absolute().as_uri()}?mode=rw"
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise StoreError(f"Can't use the database {path}: {error}.") from error


def snapshot(source: Path, target: Path) -> None:
    """A copy as of one moment, however much is being written."""
    target.touch(0o600)
    with _connected(target) as copy, _connected(source) as original:
        original.backup(copy)


def verify(path: Path) -> None:
    """Raises `StoreError` if the file is damaged."""
    with _connected(path) as connection:
        if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise StoreError(f"{path} is damaged ({' '.join(verdict.split())}).")


def leave_no_trace(config: Config) -> None:
    """Deleted rows are zeroed, but their words linger in the search index and the write-ahead log until this."""
    if not config.settings.store.url:
        with _connected(config.home / NAME) as connection:
            connection.executescript(
                "PRAGMA secure_delete = ON; INSERT INTO postings (postings) VALUES ('optimize'); "
                "PRAGMA wal_checkpoint(TRUNCATE);"
            )
