"""What the console has read of the sessions that are open in a browser, so that a refresh reads only what is new."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from ....core.contracts.journal import Began, Ended, Entry, Reply, Summary
from ....core.contracts.sessions import Session
from ....core.contracts.store import Store
from ....core.contracts.turns import Wait
from ....core.contracts.usage import Usage
from ....core.limits.pace import Pace
from ....core.providers.usage import total
from ....core.store.listing import children_of
from .turns import Timelines

_PAGE = 40
"""Entries that are decoded between two passes of the event loop."""
_KEPT, _KEPT_STEPS = 16, 100_000
"""How many sessions are kept beside the latest, and how many steps they may have in all."""


@dataclass(slots=True)
class Bookmark:
    """How far a journal has been read."""

    last: tuple[int, Entry] | None = None

    async def still_holds(self, store: Store, session_id: str) -> bool:
        """False if the session has been erased and begun again."""
        return self.last is None or await store.journal(session_id, self.last[0], 1) == [self.last]

    async def read_on(self, store: Store, pace: Pace, session_id: str, read: Callable[[int, Entry], None]) -> None:
        """Hands on each new entry. If this is cancelled, the next call goes on from there."""
        while page := await store.journal(session_id, self.last[0] + 1 if self.last else 0, _PAGE):
            for seq, entry in page:
                read(seq, entry)
            self.last = page[-1]
            await pace.step()


@dataclass(slots=True)
class Work:
    """What a child session did for one call of its parent's, or for none."""

    wait: Wait | None
    usage: Usage = Usage()
    ending: str = "running"


@dataclass(slots=True)
class Spending:
    """A session's model calls as `/usage` counts them, by the call that each was made for."""

    works: dict[str, Work] = field(default_factory=dict)
    """By the `ref` of that call's wait."""
    has_unpriced: bool = False
    _current: Work | None = None
    _counts_its_ending: bool = True

    @property
    def usage(self) -> Usage:
        return total([work.usage for work in self.works.values()])

    def read(self, seq: int, entry: Entry) -> None:
        match entry:
            case Began(turn):
                # A turn that reports to nobody, such as the question about a task's draft, is more of the same work.
                self._counts_its_ending = self._current is None or turn.report_to is not None or not self._current.wait
                if turn.report_to or self._current is None:
                    ref = turn.report_to.ref if turn.report_to else ""
                    self._current = self.works.setdefault(ref, Work(turn.report_to))
                if self._counts_its_ending:
                    self._current.ending = "running"
            case Ended(ending) if self._current and self._counts_its_ending:
                self._current.ending = ending
            case Reply(usage=used) | Summary(usage=used) if isinstance(entry, Reply) or used.input:
                self._current = self._current or self.works.setdefault("", Work(None))
                self._current.usage = total([self._current.usage, used])
                self.has_unpriced |= used.cost is None


@dataclass(slots=True)
class Child:
    """A task, a handler or a review, and what it has used."""

    session: Session
    spending: Spending = field(default_factory=Spending)
    bookmark: Bookmark = field(default_factory=Bookmark)
    read_at: float | None = None
    """The session's `updated` when its journal was last read to the end."""


@dataclass(slots=True)
class Outline:
    """One session's turns, and the children of its root."""

    pace: Pace
    timelines: Timelines = field(default_factory=Timelines)
    spending: Spending = field(default_factory=Spending)
    family: dict[str, Child] = field(default_factory=dict)
    """The latest first."""
    bookmark: Bookmark = field(default_factory=Bookmark)
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def read_journal(self, store: Store, session: Session) -> None:
        async with self.reading:
            if not await self.bookmark.still_holds(store, session.id):
                self.timelines, self.spending, self.family, self.bookmark = Timelines(), Spending(), {}, Bookmark()
            await self.bookmark.read_on(store, self.pace, session.id, self._read)

    async def read_family(self, store: Store, session: Session) -> None:
        async with self.reading:
            began = self.timelines.turns[0].at if self.timelines.turns else session.updated
            others = [child for child in await children_of(store, session, began) if child.id != session.id]
            self.family = {other.id: self.family.get(other.id) or Child(other) for other in others}
            for other in others:
                child = self.family[other.id]
                if child.read_at != other.updated:
                    await child.bookmark.read_on(store, self.pace, other.id, child.spending.read)
                    child.session, child.read_at = other, other.updated

    def _read(self, seq: int, entry: Entry) -> None:
        self.timelines.read(seq, entry)
        self.spending.read(seq, entry)


class Outlines:
    """The outlines of the sessions that were last looked at."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._kept: dict[str, Outline] = {}

    def of(self, session_id: str) -> Outline:
        outline = self._kept.pop(session_id, None) or Outline(self._pace)
        while len(self._kept) > _KEPT or sum(kept.timelines.step_count for kept in self._kept.values()) > _KEPT_STEPS:
            del self._kept[next(iter(self._kept))]
        self._kept[session_id] = outline
        return outline

    def forget(self, session_id: str) -> None:
        self._kept.pop(session_id, None)
