"""Watches the wall clock, and has the features set right the timers that were set while it was ahead."""

import asyncio
import logging
import time
from functools import partial

from ...core.clock.leaps import SLACK, TIMERS_HELD, great_leap
from ...core.clock.second_timers import SECOND_TIMER, ring_second_timer
from ...core.contracts.store import StoreError
from ..daemon.app import App

log = logging.getLogger(__name__)

_EVERY, _THOROUGH = 60.0, 3600.0


def install(app: App) -> None:
    app.hooks.services.add(partial(_watch_clock, app))
    app.hooks.alarms.add(SECOND_TIMER, ring_second_timer)


async def _watch_clock(app: App) -> None:
    last_check: tuple[float, float] | None = None
    while True:
        try:
            if await great_leap(app.store, within=TIMERS_HELD + SLACK):
                for session in await app.store.due(None, time.time()):  # Nothing else wakes those that were held.
                    await app.engine.runtime.wake(session)
            now = time.time(), time.monotonic()
            if last_check is None or _needs_check(last_check, now):
                for set_timers_right in app.hooks.on_clock_check:
                    await set_timers_right()
                last_check = now
        except StoreError as error:
            log.error("%s", error)
        await asyncio.sleep(_EVERY)


def _needs_check(then: tuple[float, float], now: tuple[float, float]) -> bool:
    """Each moment is a reading of the wall clock and one of the steady clock."""
    by_the_wall, in_truth = now[0] - then[0], now[1] - then[1]
    went_back = by_the_wall < in_truth - SLACK
    # Every so often even if this clock has run evenly, because another node's may not have.
    return went_back or in_truth > _THOROUGH
