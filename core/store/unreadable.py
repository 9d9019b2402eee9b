"""Stored rows that no longer parse. Each is passed over and left as it is, so that it holds up nothing else."""

import logging
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..contracts.store import Record, Store
from .codec import Codec
from .database import Database

log = logging.getLogger(__name__)

T = TypeVar("T")

KEYS = {
    "sessions": ("id",),
    "journal": ("session", "seq"),
    "inbox": ("key",),
    "outbox": ("key",),
    "records": ("kind", "key"),
}
"""The columns that identify a row, for each table whose `data` column holds JSON."""


class Unreadable(Exception):
    """A session's own row, or an entry of its journal, no longer parses.

    Neither can be passed over, because a journal with a hole could run a tool twice. This is no `StoreError`,
    since waiting won't help and all other sessions work.
    """


@dataclass(frozen=True, slots=True)
class Row:
    """Names one row of a table in `KEYS`."""

    table: str
    key: tuple[Any, ...]

    def __str__(self) -> str:
        return " ".join(map(str, (self.table, *self.key)))

    @property
    def source(self) -> str:
        """The end of a statement about this row, whose values are `key`."""
        return f"FROM {self.table} WHERE " + " AND ".join(f"{column} = ?" for column in KEYS[self.table])


@dataclass(slots=True)
class UnreadableRows:
    """The rows that this process has met and could not parse."""

    found: dict[Row, Codec[Any]] = field(default_factory=dict)

    def load(self, codec: Codec[T], data: str, table: str, *key: Any) -> T | None:
        """The row's value, or None if it doesn't parse."""
        try:
            return codec.load(data)
        except ValueError:  # The error quotes the row, so it stays out of the log.
            if (row := Row(table, key)) not in self.found:
                log.error("A stored row can't be read: %s", row)
            self.found[row] = codec
            return None

    def require(self, codec: Codec[T], data: str, table: str, *key: Any) -> T:
        """The row's value. Raises `Unreadable`."""
        if (value := self.load(codec, data, table, *key)) is None:
            raise Unreadable(f"A stored row can't be read ({Row(table, key)}). `sayso repair` sets it aside.")
        return value

    async def forget_mended(self, database: Database) -> None:
        """Look at each row again, and forget those that are gone or that parse now."""
        for row, codec in list(self.found.items()):
            stored = await database.read(f"SELECT data {row.source}", *row.key)
            if not stored or self.load(codec, stored[0][0], row.table, *row.key) is not None:
                self.found.pop(row, None)


def load_record(store: Store, codec: Codec[T], record: Record) -> T | None:
    """The record's value, or None if it doesn't parse, which Sayso's own stores note for the health report."""
    rows: UnreadableRows = getattr(store, "unreadable", None) or UnreadableRows()
    return rows.load(codec, record.data, "records", record.kind, record.key)
