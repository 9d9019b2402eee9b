"""Notices a session that can't advance, which the runtime would otherwise try for ever with nobody told."""

import contextlib
import time
from collections import Counter

from ...core.contracts.outgoing import Text
from ...core.contracts.store import Claim, Conflict, Send, StoreError
from ...core.loop.advance import advance
from ...core.store.unreadable import Unreadable
from ..daemon.app import App
from .faults import Fault, cause
from .verdict import store_fault

_MAX_CONFLICTS = 100
"""How many tries in a row may end in a conflict. Real races are over long before."""
_MAX_FAILURES = 3
"""How many tries in a row must fail before a session counts as stuck."""
_LAPSES = 150.0
"""Seconds after which a fault that no further try renewed is over: another worker has got the session going."""
_NOTICE = "⚠️ This conversation is stuck, so I can't answer here for now. /new starts another one."


class WatchedSessions:
    """Stands between the runtime and `advance`, and counts each session's failures in a row."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._failures: Counter[str] = Counter()
        self._conflicts: Counter[str] = Counter()

    async def advance(self, session: str) -> float | None:
        """The loop's `advance`, with its lasting failures noted as a fault."""
        try:
            due = await advance(self._app.engine, session)
            self._count_conflict(session, due)
        except Unreadable:  # The store reports the row, and another try would only meet it again.
            await self._tell_chat(session)
            return None
        except Exception as error:
            # A store that fails for everyone is no fault of this session, which another worker may soon take over.
            if not (isinstance(error, StoreError) and await store_fault(self._app.store)):
                await self._count_failure(session, error)
            raise
        self._app.faults.clear(session)
        del self._failures[session]
        return due

    async def _count_failure(self, session: str, error: Exception) -> None:
        self._failures[session] += 1
        if self._failures[session] >= _MAX_FAILURES:
            problem = f"The session {session} can't go on: {cause(error)}"
            self._app.faults.note(session, Fault("session", problem), _LAPSES)
            await self._tell_chat(session)

    def _count_conflict(self, session: str, due: float | None) -> None:
        """After a conflict the loop asks to run again at once, which would spin if the conflict never ended."""
        if due != 0:
            del self._conflicts[session]
            return
        self._conflicts[session] += 1
        if self._conflicts[session] >= _MAX_CONFLICTS:
            raise StoreDisagrees(f"every step of the session {session} conflicts with what is stored")

    async def _tell_chat(self, session_id: str) -> None:
        """Once a day at most, however many processes try the session."""
        with contextlib.suppress(Conflict, StoreError, Unreadable):
            session = await self._app.store.session(session_id)
            if session and session.address and not session.root:
                once = Claim(f"stuck:{session_id}:{time.time() // 86400:.0f}")
                await self._app.engine.commit([once, Send(session.address, Text(_NOTICE))])


class StoreDisagrees(Exception):
    """A session's rows contradict one another, as when its journal has lost its last entries."""
