"""The `Store`, written once for any SQL database."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..contracts.journal import Entry
from ..contracts.people import Address
from ..contracts.sessions import Session
from ..contracts.store import Delete, Hit, InboxRow, Op, OutboxRow, Put, Record, SessionPage, SessionQuery, StoreError
from ..limits.pace import in_steps
from . import backfill, finding
from .codec import ENTRY, INPUT, SEND, SESSION, Codec
from .database import Database, Statement
from .search import search
from .statements import passage, statements
from .terms import terms_of
from .unreadable import UnreadableRows
from .vectors import SqlVectors

T = TypeVar("T")

SEARCH_TABLES = ("passages", "landmarks")
"""The tables that `reindex` rebuilds from the others."""
TABLES = ("sessions", "journal", "inbox", "outbox", "claims", "records", "counters", "vectors", *SEARCH_TABLES)
_ALL = 2**62
_PAGE = 2000
_DECODED_AT_ONCE = 200
"""How many rows of a long listing are decoded between two passes of the event loop."""
_RECORD = "SELECT kind, key, data, scope, tag, at, version FROM records"
_OUTBOX = "SELECT key, data, parts, error, at FROM outbox"
_RETRY_SECONDS = 12.0
"""How long a refused write counts against the store's health. One that must get in is tried again sooner."""


@dataclass(frozen=True, slots=True)
class _Refusal:
    """The latest write that the database refused."""

    error: StoreError
    size: int
    at: float


class SqlStore:
    """The `Store` on a `Database`. It has the queries, and `statements.py` has the writes."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.vectors = SqlVectors(database)
        self.unreadable = UnreadableRows()
        self._read = database.read
        self._refusal: _Refusal | None = None

    async def commit(self, ops: Sequence[Op]) -> None:
        if not ops:
            return
        batch = [statement for op in ops for statement in statements(op)]
        try:
            await self.database.write(batch)
        except StoreError as error:
            self._refusal = _Refusal(error, _size(batch), time.monotonic())
            raise
        if self._refusal and _size(batch) >= self._refusal.size:
            self._refusal = None

    @property
    def in_doubt(self) -> bool:
        """Whether use or a scan has met trouble that `check` has not yet found to be over."""
        return bool(self.database.damage or self._refusal or self.unreadable.found)

    async def check(self) -> None:
        """Raises `StoreError` unless the store is sound, can be read, and takes a write like the last that failed."""
        if damage := self.database.damage:
            raise damage.with_traceback(None)
        await self._read("SELECT " + ", ".join(f"(SELECT 1 FROM {table} LIMIT 1)" for table in TABLES))
        if refusal := self._refusal:
            if time.monotonic() - refusal.at < _RETRY_SECONDS:
                raise refusal.error.with_traceback(None)
            trial: list[Op] = [Put(Record("trial", "write", " " * refusal.size)), Delete("trial", "write")]
            await self.database.write([statement for op in trial for statement in statements(op)])
            if self._refusal is refusal:
                self._refusal = None
        await self.unreadable.forget_mended(self.database)

    async def claimed(self, key: str) -> bool:
        return bool(await self._read("SELECT 1 FROM claims WHERE key = ?", key))

    async def session(self, session_id: str) -> Session | None:
        rows = await self._read("SELECT data, updated FROM sessions WHERE id = ?", session_id)
        if not rows:
            return None
        data, updated = rows[0]
        return replace(self.unreadable.require(SESSION, data, "sessions", session_id), updated=updated)

    async def sessions(
        self,
        *,
        instance: str | None = None,
        address: Address | None = None,
        until: float | None = None,
        limit: int = 100,
    ) -> list[Session]:
        where, values = _where({"instance =": instance, "lane =": address.key if address else None, "updated <": until})
        sql = f"SELECT id, data, updated FROM sessions {where} ORDER BY updated DESC LIMIT ?"
        found = await self._readable("sessions", SESSION, sql, values, limit)
        return [replace(session, updated=updated) async for session, (updated,) in in_steps(found, _DECODED_AT_ONCE)]

    async def journal(
        self, session_id: str, start: int | None = None, limit: int | None = None
    ) -> list[tuple[int, Entry]]:
        rows = await self._read(
            "SELECT seq, data FROM journal WHERE session = ? "
            "AND seq >= COALESCE(?, (SELECT start_seq FROM sessions WHERE id = ?)) ORDER BY seq LIMIT ?",
            session_id,
            start,
            session_id,
            _ALL if limit is None else limit,
        )
        return [(seq, self.unreadable.require(ENTRY, data, "journal", session_id, seq)) for seq, data in rows]

    async def inbox(self, session_id: str) -> list[InboxRow]:
        rows = await self._read("SELECT key, data, due FROM inbox WHERE session = ? ORDER BY id", session_id)
        loaded = ((key, self.unreadable.load(INPUT, data, "inbox", key), due) for key, data, due in rows)
        return [InboxRow(key, value, due) for key, value, due in loaded if value is not None]

    async def due(self, after: float | None, until: float) -> list[str]:
        if after is None:
            sql = "SELECT session FROM inbox WHERE due <= ? UNION ALL SELECT id FROM sessions WHERE busy = 1"
            rows = await self._read(sql, until)
        else:
            rows = await self._read("SELECT session FROM inbox WHERE due > ? AND due <= ?", after, until)
        return list(dict.fromkeys(row[0] for row in rows))

    async def next_due(self, after: float) -> float | None:
        due: float | None = (await self._read("SELECT MIN(due) FROM inbox WHERE due > ?", after))[0][0]
        return due

    async def lanes(self, platform: str) -> list[Address]:
        rows = await self._read(
            "SELECT key, data, lane FROM outbox WHERE id IN "
            "(SELECT MIN(id) FROM outbox WHERE platform = ? AND error = '' GROUP BY lane) ORDER BY id",
            platform,
        )
        addresses = []
        for key, data, lane in rows:
            if first := self.unreadable.load(SEND, data, "outbox", key):
                addresses.append(first.address)
            else:
                addresses += [row.send.address for row in await self._unsent(lane, 1)]
        return addresses

    async def outbox(self, address: Address, limit: int = 20) -> list[OutboxRow]:
        return await self._unsent(address.key, limit)

    async def _unsent(self, lane: str, limit: int) -> list[OutboxRow]:
        sql = f"{_OUTBOX} WHERE lane = ? AND error = '' ORDER BY id LIMIT ?"
        return [OutboxRow(send, *rest) for send, rest in await self._readable("outbox", SEND, sql, [lane], limit)]

    async def failed_sends(self, limit: int = 100) -> list[OutboxRow]:
        sql = f"{_OUTBOX} WHERE error <> '' ORDER BY id DESC LIMIT ?"
        return [OutboxRow(send, *rest) for send, rest in await self._readable("outbox", SEND, sql, [], limit)]

    async def _readable(
        self, table: str, codec: Codec[T], sql: str, values: Sequence[Any], limit: int
    ) -> list[tuple[T, list[Any]]]:
        """The first rows that parse, each as its value and the columns after the key and the data."""
        asked = limit
        while True:
            rows = await self._read(sql, *values, asked)
            loaded = (
                (self.unreadable.load(codec, data, table, key), rest)
                async for key, data, *rest in in_steps(rows, _DECODED_AT_ONCE)
            )
            found = [(value, rest) async for value, rest in loaded if value is not None]
            if len(found) >= limit or len(rows) < asked:
                return found[:limit]
            asked *= 2

    async def record(self, kind: str, key: str) -> Record | None:
        rows = await self._read(f"{_RECORD} WHERE kind = ? AND key = ?", kind, key)
        return Record(*rows[0]) if rows else None

    async def records(
        self,
        kind: str,
        *,
        scope: str | None = None,
        tag: str | None = None,
        since: float | None = None,
        until: float | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        # A scope is far narrower than a tag, so the concatenation keeps the planner off the tag's index.
        by_tag = "tag =" if scope is None else "tag || '' ="
        where, values = _where({"kind =": kind, "scope =": scope, by_tag: tag, "at >=": since, "at <": until})
        sql = f"{_RECORD} {where} ORDER BY at DESC LIMIT ?"
        return [Record(*row) for row in reversed(await self._read(sql, *values, _ALL if limit is None else limit))]

    async def counters(self, prefix: str) -> dict[str, float]:
        sql = "SELECT key, amount FROM counters WHERE key >= ? AND key < ?"
        return {key: amount for key, amount in await self._read(sql, prefix, prefix + "\U0010ffff")}

    async def search(self, instance: str, query: str, limit: int = 10) -> list[Hit]:
        return await search(self.database, self.unreadable, instance, query, limit)

    async def find_sessions(self, query: SessionQuery) -> SessionPage:
        return await finding.find_sessions(self.database, self.unreadable, query)

    async def find_entries(self, session_id: str, words: str, limit: int) -> list[int]:
        return await finding.find_entries(self.database, session_id, words, limit)

    async def reindex(self) -> int:
        await backfill.start_over(self.database)
        while batch := await backfill.next_batch(self.database, self.unreadable):
            await self.database.write(batch.statements)
        for (session,) in await self._read("SELECT id FROM sessions ORDER BY updated"):
            start = 0
            sql = "SELECT seq, data FROM journal WHERE session = ? AND seq >= ? ORDER BY seq LIMIT ?"
            while page := await self._read(sql, session, start, _PAGE):
                entries = ((seq, self.unreadable.load(ENTRY, data, "journal", session, seq)) for seq, data in page)
                steps = [step for seq, entry in entries if entry for step in passage(session, seq, terms_of(entry))]
                await self.database.write(steps)
                start = page[-1][0] + 1
        return int((await self._read("SELECT COUNT(*) FROM passages"))[0][0])

    async def close(self) -> None:
        await self.database.close()


def _size(batch: Sequence[Statement]) -> int:
    return sum(len(value) for statement in batch for value in statement.values if isinstance(value, str))


def _where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    given = {test: value for test, value in conditions.items() if value is not None}
    return "WHERE " + " AND ".join(f"{test} ?" for test in given) if given else "", list(given.values())
