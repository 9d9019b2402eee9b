"""How to reach a PostgreSQL server, and what to say when that fails."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import parse_qs, unquote, urlsplit

import asyncpg

from ..contracts.store import StoreError

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]"

FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
"""All that a call can raise because of the server or the network. `OSError` includes timeouts."""

PRESENCE = "sayso node "
"""Each process of a cluster keeps one connection whose `application_name` is this, followed by its own name."""

_SESSION = {
    "application_name": "sayso",
    # A frozen process must not keep its row locks, nor its place in the queue of notifications.
    "idle_in_transaction_session_timeout": "3s",
    "tcp_user_timeout": "30s",
}


@dataclass(frozen=True, slots=True)
class PostgresServer:
    """A PostgreSQL server's address, and the password for it."""

    url: str = field(repr=False)
    password: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, url: str, env: Mapping[str, str]) -> "PostgresServer":
        try:
            parts = urlsplit(url)
        except ValueError:
            raise StoreError("The store's URL can't be read. Write it like postgresql://user@host/database.") from None
        written = unquote(parts.password or "") or parse_qs(parts.query).get("password", [""])[0]
        return cls(url, written or env.get("PGPASSWORD"))

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return f"PostgreSQL at {parts.netloc.rpartition('@')[2]}{parts.path}"

    def options(self, **settings: str) -> dict[str, Any]:
        return {"dsn": self.url, "password": self.password, "timeout": 5, "server_settings": _SESSION | settings}

    async def connect(self, **settings: str) -> "asyncpg.Connection[asyncpg.Record]":
        try:
            connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(**self.options(**settings))
        except ValueError:  # Its message may quote a part of the password.
            raise StoreError("The store's URL can't be read. Write it like postgresql://user@host/database.") from None
        except FAILURES as error:
            raise self.explain(error) from error
        return connection

    def explain(self, error: Exception) -> StoreError:
        cause = str(error).partition("\n")[0] or "it did not answer in time"
        return StoreError(f"Can't use {self}: {cause.rstrip('.')}.")


def lock_key(name: str) -> int:
    """An advisory lock's number. It is positive, so that `pg_locks` shows it plainly."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:8]) >> 1
