"""The words in which a `Table` says what retention, erasure and a restore do to its records.

`gateway/data/` acts on these declarations, and knows no table by name.
"""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from ..contracts.people import Address
from ..contracts.sessions import Session
from ..contracts.store import Op, Store
from .traces import Traces

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ForAge:
    """Records are removed once they are older than one of the ages under `[retention]`."""

    setting: Literal["work", "sessions", "audit"]
    counted_as: str = ""
    """What a sweep's report calls them. Without a name, it doesn't mention them."""
    at_least: float = 0.0
    """Seconds for which they are needed, however short the setting is."""
    expired: Callable[[Store, float], AsyncIterator[list[Op]]] | None = None
    """For a table where age alone doesn't decide: given the cut-off time, yields what removes each record in turn."""


@dataclass(frozen=True, slots=True)
class PartOf:
    """Each record is scoped to the key of a record in the table of this kind, and is removed along with that one."""

    kind: str


Lifetime = Literal["with its session", "until removed", "for ever"] | ForAge | PartOf
"""How long a table's records are kept.

- "with its session": each is scoped to a session, or keyed by one (see `Table.on_erase_session`).
- "until removed": the feature removes each when it has served, or when someone asks.
- "for ever": there is one for each chat, platform or the like, which is written over. Say why it can't expire.
"""


@dataclass(frozen=True, slots=True)
class TheirsBy:
    """A record is removed if this part of it names the person, a private chat of theirs, or that chat's instance."""

    part: Literal["key", "scope", "tag"]
    counted_as: str = ""
    """What the list of all that will go calls them. Without a name, it doesn't mention them."""


@dataclass(frozen=True, slots=True)
class TheirsIf(Generic[T]):
    """A record is removed if its value passes this test."""

    test: Callable[[Traces, T], bool]
    counted_as: str = ""


PersonRule = (
    Literal["with their sessions", "nothing personal"]
    | TheirsBy
    | TheirsIf[T]
    | Callable[[Store, Traces], Awaitable[None]]
)
"""What erasing a person does to a table's records.

- "with their sessions": the records go with a session, so they stay only where a shared session stays.
- "nothing personal": no key, scope, tag or value ever holds a person's id, name or words.
- A function adds to the `Traces` what must go or change, and a sentence for whatever remains.
"""


@dataclass(slots=True)
class Restoring:
    """What a restore changes in the backup's database before it is put to use."""

    ops: list[Op] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """How much of each kind of work was stopped."""
    told: dict[Address, list[str]] = field(default_factory=dict)
    """The sentences that each chat hears at the next start."""

    def tell(self, address: Address | None, sentence: str) -> None:
        if address:
            self.told.setdefault(address, []).append(sentence)


RestoreRule = Literal["kept", "removed", "stopped with its session"] | Callable[[Store, Restoring], Awaitable[None]]
"""What a restore does to a table's records, which may be out of date by then.

- "stopped with its session": a restore stops each session that has work under way, and the stop ends these too.
- A function adds to the `Restoring` what must change.
"""

SessionRule = Literal["by scope", "by key"] | Callable[[Store, Session], Awaitable[list[Op]]]
"""What erasing a session does to a table's records. Those that are scoped to it always go.

- "by key": the record whose key is the session's id goes too.
- A function returns whatever else must be done.
"""


@dataclass(frozen=True, slots=True)
class Work(Generic[T]):
    """Records that stand for work under way in the session to which they are scoped.

    Retention and /forget spare such a session, and `sayso sessions delete` asks for `--force`.
    """

    description: str
    """Completes the sentence "The session has …"."""
    tag: str | None = None
    """Only the records with this tag count."""
    child: Callable[[T], str] | None = None
    """Gives the child session whose work a record is too."""
    in_background: bool = False
    """No call waits for it, so a restore has nothing to stop."""
