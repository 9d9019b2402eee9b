"""The little that differs between SQL databases."""

from collections.abc import Sequence, Sized
from typing import Any, Protocol

from ..contracts.store import StoreError
from .statements import Statement


class Database(Protocol):
    """What `SqlStore` needs of a SQL database. SQLite and PostgreSQL each provide it."""

    async def write(self, batch: Sequence[Statement]) -> None:
        """Run the statements as one durable transaction. Raises `Conflict` or `StoreError`."""

    async def read(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]: ...

    async def holding(self, instance: str, terms: Sequence[str], limit: int) -> list[int]:
        """Ids of the instance's passages whose space-separated `terms` include all of these, highest first."""

    async def clear_passages(self) -> None:
        """Empty `passages` and its index, even if the two have come to disagree."""

    async def scan(self, *, at_once: bool) -> None:
        """Look through all the data for damage, if that hasn't just been done or is wanted `at_once`."""

    @property
    def damage(self) -> StoreError | None:
        """What use or a scan has found wrong with the data itself."""

    async def close(self) -> None: ...


def marks(values: Sized) -> str:
    """The placeholders for these values in a SQL statement, such as `?, ?, ?`."""
    return ", ".join("?" * len(values))
