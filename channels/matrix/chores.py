"""Work that no message should wait for, and that a crash may lose."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from ..protocol import SendError
from .api import patiently

log = logging.getLogger(__name__)

_GRACE = 2.0


class Chores:
    """Each is about one message or person. A new chore ends the last one about the same."""

    def __init__(self) -> None:
        self._running: dict[asyncio.Task[None], str] = {}

    def start(self, subject: str, chore: Callable[[], Awaitable[None]]) -> None:
        for task in (task for task, about in self._running.items() if about == subject):
            task.cancel()
        self._running[task := asyncio.create_task(_do(chore))] = subject
        task.add_done_callback(self._running.pop)

    async def close(self) -> None:
        try:
            if self._running:
                await asyncio.wait(self._running, timeout=_GRACE)
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)


async def _do(chore: Callable[[], Awaitable[None]]) -> None:
    try:
        await patiently(chore)
    except SendError as problem:
        log.warning("Matrix: a reaction was not added, answered or removed: %s", problem)
