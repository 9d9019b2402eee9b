"""Reads a session's journal: all of it a page at a time, or its state from only the entries that are new."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from ..contracts.journal import Entry, Summary
from ..contracts.store import Store
from .state import State

_PAGE = 500
_KEPT = 32
"""How many sessions' states are cached. Each holds about as much text as its model's window."""


async def entries(store: Store, session_id: str, start: int = 0) -> AsyncIterator[tuple[int, Entry]]:
    """A session's numbered entries.

    They are read a page at a time, so that a long journal holds up no other session.
    """
    while page := await store.journal(session_id, start, _PAGE):
        for item in page:
            yield item
        start = page[-1][0] + 1


@dataclass(slots=True)
class Journals:
    """A cache of the states of recent sessions, so that a wake reads only the entries that are new."""

    _read: dict[str, tuple[State, tuple[int, Entry]]] = field(default_factory=dict)
    """A state and the last entry in it, the least recently used first."""

    async def state(self, store: Store, session: str) -> State:
        """What the session's journal adds up to now."""
        state, journal = None, []
        if known := self._read.pop(session, None):
            before, last = known
            journal = await store.journal(session, last[0])
            # The last entry differs if the session was erased and begun again. A summary moves the start.
            if journal[:1] == [last] and not any(isinstance(entry, Summary) for _, entry in journal[1:]):
                state = before.after(entry for _, entry in journal[1:])
        if state is None:
            journal = await store.journal(session)
            state = State.of(journal)
        if journal:
            self._read[session] = (state, journal[-1])
            if len(self._read) > _KEPT:
                del self._read[next(iter(self._read))]
        return state.after(())  # The caller's own copy.
