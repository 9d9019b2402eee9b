"""The little that differs between SQL databases."""

from collections.abc import Sequence, Sized
from typing import Any, NamedTuple, Protocol

from ..contracts.store import StoreError
from .terms import Sought

READS_ASIDE = 2
"""How many reads that may be slow run at once in a process."""


class Statement(NamedTuple):
    """One SQL statement of a commit, with its values."""

    sql: str
    values: tuple[Any, ...]
    required: bool = False
    """Changing no row is a conflict."""
    queue: str = ""
    """Commits that name the same queue go one at a time, so that no later row shows before an earlier one."""


class Database(Protocol):
    """What `SqlStore` needs of a SQL database. SQLite and PostgreSQL each provide it."""

    async def write(self, batch: Sequence[Statement]) -> None:
        """Run the statements as one durable transaction. Raises `Conflict` or `StoreError`."""

    async def read(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]: ...

    async def read_aside(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        """A read that may be slow. No `read` or `write` waits for it, and it stops when it is cancelled."""

    def landmarks_with(self, words: Sequence[Sought]) -> tuple[str, Sequence[Any]]:
        """A statement that gives the ids of the landmarks which have all of these words, and its values."""

    async def holding(self, instance: str, terms: Sequence[str], limit: int) -> list[int]:
        """Ids of the instance's passages whose space-separated `terms` include all of these, highest first."""

    def clearing_search(self) -> list[Statement]:
        """The statements that empty `passages`, `landmarks` and their indexes, even if those have come to disagree."""

    async def scan(self, *, at_once: bool) -> None:
        """Look through all the data for damage, if that hasn't just been done or is wanted `at_once`."""

    @property
    def damage(self) -> StoreError | None:
        """What use or a scan has found wrong with the data itself."""

    async def close(self) -> None: ...


def marks(values: Sized) -> str:
    """The placeholders for these values in a SQL statement, such as `?, ?, ?`."""
    return ", ".join("?" * len(values))
