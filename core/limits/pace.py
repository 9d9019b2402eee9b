"""Shares the daemon's event loop between work of many steps and all else that the daemon does."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

_LONG = 0.005
"""Seconds of work after which a round of the event loop counts as long."""
_LONGEST_REST = 0.1


class Pace:
    """Lets one of its users, such as a command's connections, take a step in each round of the loop, and no more.

    After a long round it rests for as long again. So costly steps leave the daemon half of its time, in which another
    chat gets the many short rounds that its turn needs.
    """

    def __init__(self) -> None:
        self._lock, self._loop = asyncio.Lock(), asyncio.get_running_loop()

    async def step(self) -> None:
        """Wait until it is the caller's turn."""
        await self._lock.acquire()
        self._loop.call_soon(self._end_step, time.thread_time())

    def _end_step(self, began: float) -> None:
        took = time.thread_time() - began
        if took > _LONG:
            self._loop.call_later(min(took, _LONGEST_REST), self._lock.release)
        else:
            self._lock.release()


async def in_steps(rows: Iterable[T], at_once: int) -> AsyncIterator[T]:
    """The rows, with a pass of the event loop after every so many, so that work on all of them holds up no chat."""
    for count, row in enumerate(rows, 1):
        yield row
        if count % at_once == 0:
            await asyncio.sleep(0)
