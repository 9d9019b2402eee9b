"""The `Runtime` seam: wakes sessions, now or at a time, and carries live events."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Protocol

from .events import Event

Advance = Callable[[str], Awaitable[float | None]]
"""The function that a runtime calls to run a session, given its id.

It does all the work that the session has now, and returns the time at which it next needs waking, or None. If it
raises, nothing is lost, and the runtime calls it again after a pause.
"""


class Runtime(Protocol):
    """The part that decides when each session runs, and that carries live events to their listeners.

    The store holds all the work, so a runtime needs to remember nothing through a restart. Any member but
    `watch_timer` and `close` may be used before `start`.
    """

    node: str
    """This process's name in a cluster. Empty on one machine."""

    async def elsewhere(self, node: str) -> bool:
        """Whether `node` names another process, which may still be running. Never so on one machine."""

    async def start(self, advance: Advance) -> None:
        """Begin, and return. Wake each session that has work, and each whose stored timer falls due later."""

    async def watch_timer(self) -> None:
        """Wait while the runtime's own background task works, and raise whatever ends it.

        The daemon then reports the fault and calls this again, which must restart the task. A runtime that has no
        such task returns at once.
        """

    async def wake(self, session: str, at: float = 0.0) -> None:
        """Have `advance` run for the session at or after `at`, never twice at once. Don't wait for it.

        A wake that comes while the session is running makes it run once more afterwards.
        """

    def running(self) -> list[str]:
        """The sessions that this process is advancing now."""

    def waiting(self, session: str) -> AbstractContextManager[None]:
        """A block in which the session's code waits for another session.

        A runtime that limits how many sessions run at once must not count this one meanwhile.
        """

    def publish(self, event: Event) -> None:
        """Give the event to those who listen to its session, and to those who listen to all."""

    def listen(self, session: str | None, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Hear one session's events, or with None everyone's. Returns a function that stops it."""

    async def close(self, grace: float) -> None:
        """Give running sessions this many seconds, then cut them off."""
