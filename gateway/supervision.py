"""Keeps a channel or a service running, so that one's trouble never stops the others."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any

from channels.protocol import ChannelError, Retry, SendError
from core.contracts.store import StoreError
from gateway.intake import Intake
from gateway.link import Link

log = logging.getLogger(__name__)

GRACE = 10.0
"""Seconds that running turns get when Sayso stops."""
FIRST_WAIT = 0.25
LONGEST_WAIT = 120.0  # Also keeps a failing Discord adapter under its limit of 1,000 log-ins a day.
STEADY = 30.0
"""Seconds that an adapter must run for its earlier failures to be forgotten."""

Job = Callable[[], Coroutine[Any, Any, None]]


@contextlib.asynccontextmanager
async def in_background(jobs: Iterable[Job]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_reported(job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _reported(job: Job) -> None:
    try:
        await job()
    except Exception:  # The other parts go on.
        log.exception("A background service stopped")


async def supervise(link: Link, host: Intake, delay: float = FIRST_WAIT) -> None:
    name = link.channel.name
    while True:
        began = time.monotonic()
        try:
            return await link.channel.run(host)
        except ChannelError as error:
            link.error = str(error)
            link.ready.clear()
            return log.error("%s", error)
        except Exception as error:  # One adapter's trouble never stops the others.
            link.error = str(error) or type(error).__name__
            delay = 0.5 if time.monotonic() - began > STEADY else min(delay * 2, LONGEST_WAIT)
            if isinstance(error, Retry) and error.after:
                delay = error.after
            expected = isinstance(error, SendError | StoreError)
            log.error("%s: %s (trying again in %g s)", name.capitalize(), link.error, delay, exc_info=not expected)
            await asyncio.sleep(delay)
