"""The `Store`, written once for any SQL database."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.contracts.messages import Entry, Session
from core.contracts.people import Address
from core.contracts.store import Hit, InboxRow, Op, OutboxRow, Record
from core.store.codec import ENTRY, INPUT, SEND, SESSION
from core.store.database import Database
from core.store.search import search
from core.store.statements import index, statements
from core.store.vectors import SqlVectors

_ALL = 2**62
_PAGE = 2000
_RECORD = "SELECT kind, key, data, scope, tag, at, version FROM records"
_OUTBOX = "SELECT data, parts, error, at FROM outbox"


class SqlStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.vectors = SqlVectors(database)
        self._read = database.read

    async def commit(self, ops: Sequence[Op]) -> None:
        if ops:
            await self.database.write([statement for op in ops for statement in statements(op)])

    async def claimed(self, key: str) -> bool:
        return bool(await self._read("SELECT 1 FROM claims WHERE key = ?", key))

    async def session(self, session_id: str) -> Session | None:
        rows = await self._read("SELECT data, updated FROM sessions WHERE id = ?", session_id)
        return _session(rows[0]) if rows else None

    async def sessions(
        self,
        *,
        instance: str | None = None,
        address: Address | None = None,
        until: float | None = None,
        limit: int = 100,
    ) -> list[Session]:
        where, values = _where({"instance =": instance, "lane =": address.key if address else None, "updated <": until})
        sql = f"SELECT data, updated FROM sessions {where} ORDER BY updated DESC LIMIT ?"
        return [_session(row) for row in await self._read(sql, *values, limit)]

    async def journal(
        self, session_id: str, start: int | None = None, limit: int | None = None
    ) -> list[tuple[int, Entry]]:
        rows = await self._read(
            "SELECT seq, data FROM journal WHERE session = ? "
            "AND seq >= COALESCE(?, (SELECT start_seq FROM sessions WHERE id = ?)) ORDER BY seq LIMIT ?",
            *(session_id, start, session_id, _ALL if limit is None else limit),
        )
        return [(seq, ENTRY.load(data)) for seq, data in rows]

    async def inbox(self, session_id: str) -> list[InboxRow]:
        rows = await self._read("SELECT key, data, due FROM inbox WHERE session = ? ORDER BY id", session_id)
        return [InboxRow(key, INPUT.load(data), due) for key, data, due in rows]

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
            "SELECT data FROM outbox WHERE id IN "
            "(SELECT MIN(id) FROM outbox WHERE platform = ? AND error = '' GROUP BY lane) ORDER BY id",
            platform,
        )
        return [SEND.load(row[0]).address for row in rows]

    async def outbox(self, address: Address, limit: int = 20) -> list[OutboxRow]:
        rows = await self._read(f"{_OUTBOX} WHERE lane = ? AND error = '' ORDER BY id LIMIT ?", address.key, limit)
        return [OutboxRow(SEND.load(data), *rest) for data, *rest in rows]

    async def failed_sends(self, limit: int = 100) -> list[OutboxRow]:
        rows = await self._read(f"{_OUTBOX} WHERE error <> '' ORDER BY id DESC LIMIT ?", limit)
        return [OutboxRow(SEND.load(data), *rest) for data, *rest in rows]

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
        return await search(self.database, instance, query, limit)

    async def reindex(self) -> int:
        await self.database.clear_passages()
        for (session,) in await self._read("SELECT id FROM sessions ORDER BY updated"):
            start = 0
            while page := await self.journal(session, start, _PAGE):
                await self.database.write([step for seq, entry in page for step in index(session, seq, entry)])
                start = page[-1][0] + 1
        return int((await self._read("SELECT COUNT(*) FROM passages"))[0][0])

    async def close(self) -> None:
        await self.database.close()


def _session(row: Sequence[Any]) -> Session:
    return replace(SESSION.load(row[0]), updated=row[1])


def _where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    given = {test: value for test, value in conditions.items() if value is not None}
    return "WHERE " + " AND ".join(f"{test} ?" for test in given) if given else "", list(given.values())
