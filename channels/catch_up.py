"""Puts a conversation's missed messages ahead of its live ones, without letting history hold those up for long."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from .protocol import Doubtful, Retry

log = logging.getLogger(__name__)

LOOK_BACK = 7 * 86400
"""The age, in seconds, up to which a missed message still counts.

After downtime, older messages are not acted on, and their senders are told so.
"""
PATIENCE = 5.0
"""Seconds that live messages wait for the platform to hand over the history."""
_LONGEST_WAIT = 120.0

Message = TypeVar("Message")


def expired(sent: float) -> bool:
    """Whether a message from history is too old to be acted on."""
    return sent < time.time() - LOOK_BACK


@dataclass(slots=True)
class CatchUp(Generic[Message]):
    """One conversation, for one connection. Whatever is read twice is dropped by the gateway."""

    name: str
    missed: Callable[[], Awaitable[Sequence[Message]]]
    """Oldest first. It is called again after a passing failure."""
    store: Callable[[Message], Awaitable[None]]
    _read: asyncio.Event = field(default_factory=asyncio.Event)
    _stored: asyncio.Event = field(default_factory=asyncio.Event)
    _deadline: float = 0.0

    async def run(self) -> None:
        wait = 0.25
        while True:
            try:
                messages = await self.missed()
                break
            except (Retry, Doubtful) as problem:
                log.warning("The history of %s will be read later: %s", self.name, problem)
                wait = min(2 * wait, _LONGEST_WAIT)
                await asyncio.sleep(getattr(problem, "after", None) or wait)
        self._read.set()
        for message in messages:
            await self.store(message)
        self._stored.set()

    @property
    def finished(self) -> bool:
        return self._stored.is_set()

    async def go_first(self) -> None:
        """Returns when a live message may be stored."""
        self._deadline = self._deadline or time.monotonic() + PATIENCE
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._read.wait(), self._deadline - time.monotonic())
        if self._read.is_set():
            await self._stored.wait()
