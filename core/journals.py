"""Reads a session's state, decoding only what its journal has gained since the last time."""

from dataclasses import dataclass, field

from core.contracts.messages import Entry, Summary
from core.contracts.store import Store
from core.state import State

_KEPT = 32
"""Sessions. Each holds about as much text as its model's window."""


@dataclass(slots=True)
class Journals:
    _read: dict[str, tuple[State, tuple[int, Entry]]] = field(default_factory=dict)
    """A state and the last entry in it, the least recently used first."""

    async def state(self, store: Store, session: str) -> State:
        state, journal = None, []
        if known := self._read.pop(session, None):
            before, last = known
            journal = await store.journal(session, last[0])
            # The last entry differs if the session was erased and begun again. A summary moves the start.
            if journal[:1] == [last] and not any(isinstance(entry, Summary) for _, entry in journal[1:]):
                state = before.after(entry for _, entry in journal[1:])
        if state is None:
            state = State.of(journal := await store.journal(session))
        if journal:
            self._read[session] = (state, journal[-1])
            if len(self._read) > _KEPT:
                del self._read[next(iter(self._read))]
        return state.after(())  # The caller's own copy.
