"""The PostgreSQL database: many writers, and commits whose outcome is always found out."""

import asyncio
import contextlib
import functools
import itertools
import logging
import re
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import asyncpg

from ..contracts.ids import new_id
from ..contracts.store import Conflict
from .database import READS_ASIDE, Statement
from .postgres_schema import prepare
from .postgres_server import FAILURES, Connection, PostgresServer, lock_key
from .sql import SqlStore
from .terms import Sought

log = logging.getLogger(__name__)

CONNECTIONS = 10
"""The most connections in one process's pool."""
_TIMEOUT = 60.0
_BAD_VALUE = (asyncpg.DataError, asyncpg.IntegrityConstraintViolationError, asyncpg.ProgramLimitExceededError)
_PASSING = ("08", "40", "57", "25P03", "53300")
"""States of a lost connection, a deadlock, a server that is restarting, a timed-out transaction, no free connection."""

_PLANNED_AFRESH = "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; SET LOCAL enable_seqscan = off"
"""A search's best plan depends on its values. It reads only through indexes, and compiling it would outlast it."""

_RECEIPT = """
INSERT INTO receipts VALUES ($1, $2, now()) ON CONFLICT (slot)
DO UPDATE SET number = $2, at = now() WHERE receipts.number < $2
RETURNING (SELECT count(pg_advisory_xact_lock(queue)) FROM unnest($3::BIGINT[]) AS queue)
"""


@dataclass(slots=True)
class _Write:
    batch: Sequence[Statement]
    slot: str
    number: int
    in_doubt: bool = False
    """COMMIT was sent, and no answer came."""


class Postgres:
    """The `Database` on a pool of connections to PostgreSQL."""

    def __init__(self, server: PostgresServer, pool: "asyncpg.Pool[asyncpg.Record]") -> None:
        self.server, self._pool = server, pool
        self.patience = 10.0
        """Seconds that a call waits for a server that is away."""
        self._slots: list[str] = []
        self._numbers = itertools.count(1)
        self._complained = 0.0
        self._aside = asyncio.Semaphore(READS_ASIDE)

    async def write(self, batch: Sequence[Statement]) -> None:
        """Each write leaves its number in a row of `receipts`, so that trying it again can't apply it twice."""
        write = _Write(batch, self._slots.pop() if self._slots else new_id(), next(self._numbers))
        began = time.monotonic()
        try:
            while True:
                try:
                    async with self._connection() as connection:
                        return await _apply(connection, write)
                except _BAD_VALUE as error:  # Not a StoreError, because no patience would get it in.
                    raise ValueError(f"PostgreSQL can't store this: {str(error).splitlines()[0]}") from error
                except FAILURES as error:
                    await self._bear(error, began, for_ever=write.in_doubt)
        finally:
            self._slots.append(write.slot)

    async def read(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        began = time.monotonic()
        while True:
            try:
                async with self._connection() as connection:
                    return [tuple(row) for row in await connection.fetch(_numbered(sql), *values)]
            except asyncpg.CharacterNotInRepertoireError:
                return []  # No stored text holds a NUL.
            except _BAD_VALUE as error:
                raise self.server.explain(error) from error
            except FAILURES as error:
                await self._bear(error, began)

    async def read_aside(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        try:
            # `_connection` would cut the connection of a read that is cancelled, and the server would go on with it.
            async with self._aside, self._pool.acquire() as connection, connection.transaction(readonly=True):
                await connection.execute(_PLANNED_AFRESH)
                return [tuple(row) for row in await connection.fetch(_numbered(sql), *values)]
        except FAILURES as error:
            raise self.server.explain(error) from error

    def landmarks_with(self, words: Sequence[Sought]) -> tuple[str, Sequence[Any]]:
        match = " & ".join(f"'{word.term}':*" if word.is_prefix else f"'{word.term}'" for word in words)
        return "SELECT id FROM landmarks WHERE landmark_terms(terms) @@ ?::TEXT::TSQUERY", [match]

    async def holding(self, instance: str, terms: Sequence[str], limit: int) -> list[int]:
        # The addition keeps the planner from walking the primary key in search of a rare word.
        sql = (
            "SELECT id FROM passages WHERE postings(instance, terms) @> postings(?, ?) AND instance = ? "
            "ORDER BY id + 0 DESC LIMIT ?"
        )
        return [row[0] for row in await self.read(sql, instance, " ".join(terms), instance, limit)]

    def clearing_search(self) -> list[Statement]:
        return [Statement("TRUNCATE passages, landmarks", ())]

    async def scan(self, *, at_once: bool) -> None:
        """The server's files are its own. Damage there shows as the error of a read or a write."""

    @property
    def damage(self) -> None:
        return None

    async def close(self) -> None:
        with contextlib.suppress(*FAILURES):
            async with asyncio.timeout(2):
                await self._pool.close()

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        async with self._pool.acquire() as connection:
            try:
                yield connection
            except (Conflict, *_BAD_VALUE):
                if connection.is_in_transaction():
                    await connection.execute("ROLLBACK")
                raise
            except BaseException:  # Its state is unknown, and a rollback might never be answered.
                with contextlib.suppress(asyncpg.InterfaceError):  # The pool has already taken a closed one back.
                    connection.terminate()
                raise

    async def _bear(self, error: Exception, began: float, *, for_ever: bool = False) -> None:
        """Wait before another try, or raise a `StoreError`."""
        now, problem = time.monotonic(), self.server.explain(error)
        passing = not isinstance(error, asyncpg.PostgresError) or error.sqlstate.startswith(_PASSING)
        if self._pool.is_closing() or not (for_ever or (passing and now - began < self.patience)):
            raise problem from error
        if now - began > 2 and now - self._complained > 10:
            self._complained = now
            log.error("%s Waiting for it.", problem)
        await asyncio.sleep(min(now - began, 0.5))


async def _apply(connection: Connection, write: _Write) -> None:
    # Holding a queue's lock until the commit makes its rows appear in the order of their ids.
    queues = sorted({lock_key(statement.queue) for statement in write.batch if statement.queue})
    await connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
    if await connection.fetchval(_RECEIPT, write.slot, write.number, queues) is not None:
        write.in_doubt = False
        for statement in write.batch:
            status = await connection.execute(_numbered(statement.sql), *statement.values)
            if statement.required and status.endswith(" 0"):
                raise Conflict(statement.sql)
    write.in_doubt = True
    await connection.execute("COMMIT")


@functools.lru_cache(512)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


async def _as_it_is(connection: object) -> None:
    """No call changes a connection's settings, so the pool's round trip to reset them is saved."""


async def open_postgres(url: str, env: Mapping[str, str]) -> SqlStore:
    """Open the database, and bring its schema up to date."""
    await prepare(server := PostgresServer.at(url, env))
    pool = await asyncpg.create_pool(
        **server.options(), min_size=0, max_size=CONNECTIONS, command_timeout=_TIMEOUT, reset=_as_it_is
    )
    return SqlStore(Postgres(server, pool))
