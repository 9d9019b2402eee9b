"""The `Runtime` seam: wakes sessions, now or at a time, and carries live events."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Protocol

from .events import Event

Advance = Callable[[str], Awaitable[float | None]]
"""Does all the work that a session has now, and returns when it next needs waking."""


class Runtime(Protocol):
    node: str
    """This process's name in a cluster. Empty on one machine."""

    async def elsewhere(self, node: str) -> bool:
        """Whether that is another process, which may still be running."""

    async def start(self, advance: Advance) -> None:
        """Begin, waking every session that has work."""

    async def wake(self, session: str, at: float = 0.0) -> None:
        """Have `advance` run for the session at or after `at`, never twice at once."""

    def running(self) -> list[str]:
        """The sessions that this process is advancing now."""

    def waiting(self, session: str) -> AbstractContextManager[None]:
        """Meanwhile the session's code waits for another session, so it must not keep that one from running."""

    def publish(self, event: Event) -> None: ...

    def listen(self, session: str | None, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Hear one session's events, or with None everyone's. Returns a function that stops it."""

    async def close(self, grace: float) -> None:
        """Give running sessions this many seconds, then cut them off."""
