"""A process's advisory locks. PostgreSQL takes them away when it dies, freezes or is cut off."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from typing import Any

from ..contracts.store import StoreError
from ..store.database import Database
from ..store.postgres_server import FAILURES, PRESENCE, Connection, PostgresServer, lock_key

log = logging.getLogger(__name__)

TERM = 5
"""Seconds of silence after which the server ends the connection that holds the locks."""
_RENEW = 1.0
_SETTLING = 3.0
_JUST_STARTED = "SELECT now() - pg_postmaster_start_time() < INTERVAL '30 s'"
_GATEWAYS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ $1"


class Lease:
    """The named locks that this process holds in the cluster. They last only while its connection is known to work."""

    def __init__(self, server: PostgresServer, node: str) -> None:
        self._server, self._node = server, node
        self._connection: Connection | None = None
        self._held: set[str] = set()
        self._good_until = self._settled_at = 0.0
        self._one_at_a_time = asyncio.Lock()

    async def start(self) -> None:
        await self._connect()
        if await self._ask(_JUST_STARTED):  # A supervisor may start this process before the others are back.
            self._settled_at = time.monotonic() + _SETTLING
        self._keeper = asyncio.create_task(self._keep())

    @property
    def good(self) -> bool:
        """Told by this process's own clock, so that one that wakes from a freeze knows before it acts."""
        return bool(self._connection and not self._connection.is_closed() and time.monotonic() < self._good_until)

    @property
    def settled(self) -> bool:
        """After a restart of the server, everyone has had time to take back what they held."""
        return self.good and time.monotonic() > self._settled_at

    def holds(self, name: str) -> bool:
        return self.good and name in self._held

    async def take(self, name: str) -> bool | None:
        """False if another process has it, and None if the server can't be asked."""
        if name in self._held:
            return self.good or None
        # Shielded, so that what this process believes it holds is always what the server says.
        return await asyncio.shield(self._take(name))

    async def give_up(self, name: str) -> None:
        if name in self._held:
            self._held.discard(name)
            await asyncio.shield(self._ask("SELECT pg_advisory_unlock($1)", lock_key(name)))

    async def wait_for(self, name: str) -> None:
        while not (self.holds(name) or (self.settled and await self.take(name))):
            await asyncio.sleep(_RENEW / 2)

    async def until_lost(self, name: str) -> None:
        while self.holds(name):
            await asyncio.sleep(_RENEW / 4)

    async def until_good(self) -> None:
        while not self.good:
            await asyncio.sleep(_RENEW / 10)

    async def gateways(self) -> int:
        """How many have a lease now, or 0 if the server can't be asked."""
        return await asyncio.shield(self._ask(_GATEWAYS, f"^{PRESENCE}(gateway|both)@")) or 0

    async def close(self) -> None:
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        self._drop()

    async def _take(self, name: str) -> bool | None:
        taken: bool | None = await self._ask("SELECT pg_try_advisory_lock($1)", lock_key(name))
        if taken:
            self._held.add(name)
        return taken

    async def _connect(self) -> None:
        began = time.monotonic()
        settings = {"application_name": PRESENCE + self._node, "idle_session_timeout": f"{TERM}s"}
        self._connection = await self._server.connect(**settings)
        self._good_until = began + TERM - _RENEW

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(_RENEW if self._connection else _RENEW / 4)
            if self._connection is None:
                with contextlib.suppress(StoreError):
                    await self._connect()
                    self._settled_at = time.monotonic() + _SETTLING
                    log.info("Reached %s again", self._server)
            else:
                await self._ask("SELECT true")

    async def _ask(self, sql: str, *values: Any) -> Any:
        async with self._one_at_a_time:
            if self._connection is None:
                return None
            began = time.monotonic()
            try:
                answer = await self._connection.fetchval(sql, *values, timeout=TERM)
            except FAILURES as error:
                log.warning("%s This process has lost its locks.", self._server.explain(error))
                self._drop()
                return None
            self._good_until = began + TERM - _RENEW
            return answer

    def _drop(self) -> None:
        if self._connection:
            self._connection.terminate()
        self._connection = None
        self._held.clear()


async def nodes(database: Database) -> list[str]:
    """The processes that have a lease now."""
    sql = "SELECT application_name FROM pg_stat_activity WHERE datname = current_database() ORDER BY 1"
    return [name.removeprefix(PRESENCE) for (name,) in await database.read(sql) if (name or "").startswith(PRESENCE)]


async def holder_of(database: Database, name: str) -> str | None:
    """The process that holds this lock now."""
    rows = await database.read(
        "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' "
        f"AND granted AND datname = current_database() AND classid::BIGINT << 32 | objid::BIGINT = {lock_key(name)}"
    )
    return next((holder.removeprefix(PRESENCE) for (holder,) in rows), None)


def runs_turns(node: str) -> bool:
    return node.startswith(("worker@", "both@"))


async def unlocked(database: Database, names: Iterable[str]) -> list[str]:
    rows = await database.read(
        "SELECT classid::BIGINT << 32 | objid::BIGINT FROM pg_locks WHERE locktype = 'advisory' AND granted "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
    taken = {row[0] for row in rows}
    return [name for name in names if lock_key(name) not in taken]
