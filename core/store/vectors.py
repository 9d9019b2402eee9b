"""The vector contract on any SQL database, with no extension and no numeric library.

A query scans one bit a dimension, the sign, and then measures only the closest few exactly.
"""

import asyncio
import heapq
import math
import operator
import struct
from collections.abc import Sequence
from typing import Any

from ..contracts.store import Embedding, Neighbour
from .database import Database, Statement

_MEASURED = 200


class SqlVectors:
    """The `Vectors` in the store's own database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def insert(self, model: str, embeddings: Sequence[Embedding]) -> None:
        sql = (
            "INSERT INTO vectors (session, seq, part, instance, model, signs, data) "
            "SELECT id, ?, ?, instance, ?, ?, ? FROM sessions WHERE id = ? ON CONFLICT (session, seq, part) "
            "DO UPDATE SET model = excluded.model, signs = excluded.signs, data = excluded.data"
        )
        rows = [(e.seq, e.part, model, _signs(e.vector), _pack(e.vector), e.session) for e in embeddings]
        await self._database.write([Statement(sql, row) for row in rows])

    async def query(self, model: str, instance: str, vector: Sequence[float], limit: int = 10) -> list[Neighbour]:
        read = self._database.read
        rows = await read(
            "SELECT signs, session, seq, part FROM vectors WHERE instance = ? AND model = ?", instance, model
        )
        if not (close := await asyncio.to_thread(_closest, rows, _signs(vector))):
            return []
        either = " OR ".join(["(session = ? AND seq = ? AND part = ?)"] * len(close))
        sql = f"SELECT session, seq, part, data FROM vectors WHERE {either}"
        unit = _unit(vector)
        measured = [
            Neighbour(session, seq, part, sum(map(operator.mul, unit, struct.unpack(f"<{len(unit)}f", data))))
            for session, seq, part, data in await read(sql, *(value for row in close for value in row[1:]))
            if len(data) == 4 * len(unit)
        ]
        return heapq.nlargest(limit, measured, key=lambda neighbour: neighbour.similarity)

    async def delete(self, session: str | None = None) -> None:
        where, values = ("", ()) if session is None else (" WHERE session = ?", (session,))
        await self._database.write([Statement(f"DELETE FROM vectors{where}", values)])


def _closest(rows: Sequence[Sequence[Any]], signs: bytes) -> list[Sequence[Any]]:
    wanted = int.from_bytes(signs)
    return heapq.nsmallest(_MEASURED, rows, key=lambda row: (int.from_bytes(row[0]) ^ wanted).bit_count())


def _signs(vector: Sequence[float]) -> bytes:
    return sum(1 << index for index, value in enumerate(vector) if value > 0).to_bytes((len(vector) + 7) // 8)


def _unit(vector: Sequence[float]) -> list[float]:
    length = math.hypot(*vector) or 1.0
    return [value / length for value in vector]


def _pack(vector: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(vector)}f", *_unit(vector))
