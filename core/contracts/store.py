"""The `Store` seam: all durable state, changed only by atomic lists of operations."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from .ids import new_id
from .inbox import Input
from .journal import Entry
from .outgoing import Outgoing
from .people import Address
from .sessions import Session, SessionKind
from .verbatim import Verbatim


class Conflict(Exception):
    """A commit in which an operation's condition did not hold. Nothing of it was written."""


class StoreError(Exception):
    """A failure of the store itself, which can't be used now. The message is a sentence for the operator."""


@dataclass(frozen=True, slots=True)
class Record:
    """A small stored fact: a card, a grant, a cursor. `(kind, key)` is unique."""

    kind: Verbatim
    key: Verbatim
    data: Verbatim
    """JSON. The text in it is masked through `Put.codec`."""
    scope: Verbatim = ""
    tag: Verbatim = ""
    at: float = field(default_factory=time.time)
    version: int = 0
    """Counts writes, from 1. Set by the store."""


@dataclass(frozen=True, slots=True)
class Claim:
    """An operation that makes its commit happen once. It conflicts if this key was claimed before."""

    key: Verbatim


@dataclass(frozen=True, slots=True)
class Open:
    """An operation that creates the session, unless it exists."""

    session: Session


@dataclass(frozen=True, slots=True)
class Append:
    """An operation that adds entries to a journal. It conflicts unless the journal's next number is `seq`."""

    session: Verbatim
    seq: int
    entries: tuple[Entry, ...]
    busy: bool
    """There is work to do without further input, so a restart must wake the session."""


@dataclass(frozen=True, slots=True)
class Ingest:
    """Puts an input in a session's inbox."""

    session: Verbatim
    input: Input
    due: float = 0.0
    """A time in the future makes this a timer."""
    key: Verbatim = field(default_factory=new_id)
    batch: Verbatim = ""
    """The session's rows in the same batch that aren't due yet take this row's `due`."""


@dataclass(frozen=True, slots=True)
class Take:
    """An operation that removes an inbox row. If `required`, it conflicts when the row is gone."""

    key: Verbatim
    required: bool = True


@dataclass(frozen=True, slots=True)
class Send:
    """Puts a message in the outbox."""

    address: Address
    message: Outgoing
    session: Verbatim = ""
    """The session whose preview this message replaces."""
    key: Verbatim = field(default_factory=new_id)


@dataclass(frozen=True, slots=True)
class Sending:
    """An operation that notes how many parts of an outbox row are out. That number never falls.

    With an `error`, the row is no longer unsent, and is one of the `failed_sends`.
    """

    key: str
    parts: int
    error: str = ""


@dataclass(frozen=True, slots=True)
class Sent:
    """Takes a message out of the outbox, once all of it is delivered."""

    key: str


@dataclass(frozen=True, slots=True)
class Put:
    """An operation that writes a record.

    With `expect`, it conflicts unless the stored version is that one. Version 0 means that there is no such record.
    """

    record: Record
    expect: int | None = None
    codec: Any = field(default=None, compare=False, repr=False)
    """Reads and writes the record's data, so that its fields can be masked one by one. A store has no use for it."""


@dataclass(frozen=True, slots=True)
class Delete:
    """Removes a record, if it is there."""

    kind: Verbatim
    key: Verbatim


@dataclass(frozen=True, slots=True)
class Count:
    """An operation that adds to a counter, which starts at 0."""

    key: Verbatim
    amount: float


@dataclass(frozen=True, slots=True)
class Erase:
    """An operation that removes a session.

    Its journal, inbox and outbox rows, search index and vectors go with it, and so do the records scoped to it.
    """

    session: Verbatim
    unused_since: float | None = None
    """Conflicts if the session has changed since this time, or has work, input or unsent messages."""


@dataclass(frozen=True, slots=True)
class Prune:
    """An operation that forgets the claims made before this time."""

    before: float


Op = Claim | Open | Append | Ingest | Take | Send | Sending | Sent | Put | Delete | Count | Erase | Prune


@dataclass(frozen=True, slots=True)
class InboxRow:
    """An input that waits in an inbox, and the time from which it may be taken."""

    key: str
    input: Input
    due: float


@dataclass(frozen=True, slots=True)
class OutboxRow:
    """A message in the outbox, with how many of its parts are sent and why it failed, if it has."""

    send: Send
    parts: int
    error: str
    at: float


@dataclass(frozen=True, slots=True)
class Hit:
    """A journal entry that a search by words found."""

    session: str
    seq: int
    entry: Entry


@dataclass(frozen=True, slots=True)
class SessionQuery:
    """Which sessions to find, among all instances. A field that is left empty holds for every session.

    The words, the person and the times must all be true of one place in a session, such as a message.
    """

    words: str = ""
    """Plain text in any script. One message, or the title, must have all of its words. Or else a session's id."""
    person: str = ""
    """Part of the name or the id of the person whose turn it is, in any case."""
    person_ids: frozenset[str] = frozenset()
    """The ids of further people whom `person` means, by the names and the other ids that they have now."""
    agent: str = ""
    instance: str = ""
    kind: SessionKind | Literal[""] = ""
    root: str = ""
    """Only the children of this session."""
    since: float | None = None
    until: float | None = None
    """Only what came before this time."""
    after: str = ""
    """The `following` of the page before."""
    limit: int = 50


@dataclass(frozen=True, slots=True)
class FoundSession:
    """A session, and the last turn in it that matches a query."""

    session: Session
    at: float
    seq: int | None = None
    """The number of the first entry that matches in that turn. None if the session as a whole does."""
    person: str = ""
    """The id of the person whose turn that entry is in."""


@dataclass(frozen=True, slots=True)
class SessionPage:
    """One page of the sessions that match a query, the latest match first."""

    found: Sequence[FoundSession] = ()
    following: str = ""
    """The `after` of the next page. Empty on the last."""
    unindexed: int = 0
    """How many sessions can't be searched yet, as after an upgrade."""


class BadQuery(ValueError):
    """A `SessionQuery` that can't be answered. The message is a sentence for whoever asked."""

    @classmethod
    def of_cursor(cls) -> "BadQuery":
        return cls("That is no page of this listing. Start again from the newest.")


@runtime_checkable
class SessionFinder(Protocol):
    """A store that can search all of its sessions. This is optional: any other store's sessions are only listed.

    However long a search takes, it holds up none of the store's other calls. It stops when it is cancelled.
    """

    async def find_sessions(self, query: SessionQuery) -> SessionPage:
        """One page. Together, a query's pages hold each matching session once. Raises `BadQuery`."""

    async def find_entries(self, session_id: str, words: str, limit: int) -> list[int]:
        """The numbers of the session's messages that have all of the words, in order: the last `limit` of them."""


@dataclass(frozen=True, slots=True)
class Embedding:
    """A vector that stands for the meaning of one part of a journal entry."""

    session: str
    seq: int
    part: int
    vector: Sequence[float]
    instance: str = ""
    """The session's instance, for an index that can't look it up in the store."""


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A passage that a search by meaning found."""

    session: str
    seq: int
    part: int
    similarity: float
    """The cosine, from -1 to 1."""


class Vectors(Protocol):
    """A vector index: it keeps embeddings, and finds those nearest to a query, for search by meaning.

    Each store has one, and a `sayso.vectors` plug-in can take its place. Its methods raise `StoreError` when it can't
    be used. One that holds a connection may also have `async def close(self)`.
    """

    async def insert(self, model: str, embeddings: Sequence[Embedding]) -> None:
        """Keep these durably. Each replaces any other with the same session, `seq` and `part`.

        A store's own index drops those of a session that doesn't exist.
        """

    async def query(self, model: str, instance: str, vector: Sequence[float], limit: int = 10) -> list[Neighbour]:
        """The nearest among this model's embeddings in this instance, nearest first. It may be approximate."""

    async def delete(self, session: str | None = None) -> None:
        """Remove a session's embeddings, or with None all."""


async def close_vectors(index: Vectors) -> None:
    """Calls the index's optional `close`."""
    close = getattr(index, "close", None)
    if close is not None:
        await close()


class Store(Protocol):
    """The database that holds all of Sayso's state: sessions, journals, inboxes, the outbox and records.

    Other packages implement it, so it gains no required member and `Op` gains no kind. See `docs/plugins.md`.
    """

    @property
    def vectors(self) -> Vectors: ...

    async def commit(self, ops: Sequence[Op]) -> None:
        """Apply all of `ops` durably, or none. Raises `Conflict` or `StoreError`."""

    async def claimed(self, key: str) -> bool:
        """Whether a `Claim` of this key has been committed, and not pruned since."""

    async def session(self, session_id: str) -> Session | None: ...

    async def sessions(
        self,
        *,
        instance: str | None = None,
        address: Address | None = None,
        until: float | None = None,
        limit: int = 100,
    ) -> list[Session]:
        """Most recently used first. With `until`, only those last used before it."""

    async def journal(
        self, session_id: str, start: int | None = None, limit: int | None = None
    ) -> list[tuple[int, Entry]]:
        """Numbered entries from `start`; by default, from the latest summary's `start`."""

    async def inbox(self, session_id: str) -> list[InboxRow]:
        """In order of arrival, timers included."""

    async def due(self, after: float | None, until: float) -> list[str]:
        """Sessions with a row that fell due in `(after, until]`. With None: all that have work."""

    async def next_due(self, after: float) -> float | None:
        """The earliest time after this one at which any inbox row is due."""

    async def lanes(self, platform: str) -> list[Address]:
        """Addresses with unsent rows."""

    async def outbox(self, address: Address, limit: int = 20) -> list[OutboxRow]:
        """Unsent rows, oldest first."""

    async def failed_sends(self, limit: int = 100) -> list[OutboxRow]:
        """Outbox rows that have an error, newest first."""

    async def record(self, kind: str, key: str) -> Record | None: ...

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
        """Oldest first. With `limit`, the newest that many."""

    async def counters(self, prefix: str) -> dict[str, float]:
        """The counters whose keys start with `prefix`."""

    async def search(self, instance: str, query: str, limit: int = 10) -> list[Hit]:
        """What people and the agent wrote in this instance that shares words with `query`, best first.

        `query` is plain text in any script. An entry can be found as soon as its `Append` is committed.
        """

    async def reindex(self) -> int:
        """Rebuild the index behind `search` from the journal. Returns how many entries it holds."""

    async def close(self) -> None: ...
