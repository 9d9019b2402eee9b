"""Keeps a command's traffic on record while it runs: each new host at once, and the totals every few seconds."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from ...contracts.store import StoreError
from ...contracts.traffic import HostTraffic
from .traffic import Report

log = logging.getLogger(__name__)

SAVE_EVERY = 2.0
"""The seconds by which the stored totals may lag."""

Write = Callable[[Sequence[HostTraffic]], Awaitable[None]]
"""Stores all of a command's traffic so far, in place of what it stored before. Raises `StoreError`."""


@contextlib.asynccontextmanager
async def recorded(report: Report, write: Write) -> AsyncIterator[None]:
    """The block must outlast the proxy, so that the last totals are whole."""
    recording = _Recording(report, write)
    report.save = recording.save
    saving = asyncio.create_task(recording.save_regularly())
    try:
        yield
    finally:
        saving.cancel()
        await recording.save_at_last()


class _Recording:
    """Makes one write at a time, so that older totals never land on newer ones."""

    def __init__(self, report: Report, write: Write) -> None:
        self._report, self._write = report, write
        self._writing = asyncio.Lock()
        self._stored: Sequence[HostTraffic] = ()

    async def save(self) -> None:
        """A cancelled caller's write may still land, so it keeps its turn until it has."""
        saving = asyncio.create_task(self._save())
        saving.add_done_callback(lambda done: done.cancelled() or done.exception())  # Its caller may be gone.
        await asyncio.shield(saving)

    async def save_regularly(self) -> None:
        while True:
            await asyncio.sleep(SAVE_EVERY)
            with contextlib.suppress(StoreError):  # The next write has these totals too.
                await self.save()

    async def save_at_last(self) -> None:
        """It waits for a failing store, as the call's result would, unless the call is being stopped."""
        task = asyncio.current_task()
        assert task
        while True:
            try:
                return await self.save()
            except StoreError as error:
                log.error("A command's last traffic is not on record: %s", error)
            if task.cancelling():
                return
            await asyncio.sleep(SAVE_EVERY)

    async def _save(self) -> None:
        async with self._writing:
            totals = self._report.totals()
            if totals != self._stored:
                await self._write(totals)
                self._stored = totals
