"""Watches the wall clock, and sets timers right that were set while it was ahead."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass

from ...core.clock.leaps import SLACK, TIMERS_HELD, ends_a_wait, great_leap
from ...core.contracts.inbox import Alarm
from ...core.contracts.store import Conflict, InboxRow, Ingest, Op, Store, StoreError, Take
from ...core.loop.engine import LoopStep, Run
from ...core.policy.cards import CARDS, timer_key
from ...core.schedules.wrong_clock import set_right
from ...core.store.codec import Codec
from ..daemon.app import App

log = logging.getLogger(__name__)

_EVERY, _THOROUGH = 60.0, 3600.0
_SESSIONS = 10_000


@dataclass(frozen=True, slots=True)
class SecondTimer:
    """Stands beside a timer that was set at a time which, by the clock now, has not come yet.

    The first one stays, because it may be the clock now that is wrong.
    """

    key: str
    """Of the first timer's row."""
    set_at: float
    first_due: float
    due: float


_SECOND: Codec[SecondTimer] = Codec(SecondTimer)


async def watch_clock(app: App) -> None:
    looked: tuple[float, float] | None = None
    while True:
        try:
            if await great_leap(app.store, within=TIMERS_HELD + SLACK):
                for session in await app.store.due(None, time.time()):  # Nothing else wakes those that were held.
                    await app.engine.runtime.wake(session)
            wall, steady = time.time(), time.monotonic()
            # Every so often even if this clock has run evenly, because another node's may not have.
            if not looked or steady - looked[1] > _THOROUGH or wall - looked[0] < steady - looked[1] - SLACK:
                await _set_right(app)
                looked = wall, steady
        except StoreError as error:
            log.error("%s", error)
        await asyncio.sleep(_EVERY)


async def _set_right(app: App) -> None:
    await app.engine.commit(await _second_timers(app.store))
    for job in await app.jobs.listed():
        if ops := await set_right(app.store, job.id):
            with contextlib.suppress(Conflict):  # It has just run or been changed, by the clock as it is now.
                await app.engine.commit(ops)
                log.warning("The timer of the job %s did not fit the clock, and was set again.", job.id)


async def _second_timers(store: Store) -> list[Op]:
    now = time.time()
    ops: list[Op] = []

    def add(session_id: str, key: str, set_at: float, due: float) -> None:
        second = SecondTimer(key, set_at, due, now + due - set_at)
        ops.append(Ingest(session_id, Alarm("second_timer", _SECOND.dump(second)), second.due, f"second:{key}:{due}"))

    for card in (await CARDS.find(store, tag="waiting", since=now + SLACK)).values():
        add(card.wait.session, timer_key(card), card.created, card.expires)
    if any(latest.updated > now + SLACK for latest in await store.sessions(limit=1)):
        for session in await store.sessions(limit=_SESSIONS):
            if session.updated > now + SLACK and session.kind == "workflow":
                for row in filter(_is_sleep, await store.inbox(session.id)):
                    add(session.id, row.key, session.updated, row.due)  # Falling asleep was the last thing it did.
    return ops


def _is_sleep(row: InboxRow) -> bool:
    return ends_a_wait(row) and not isinstance(row.input, Alarm)


async def ring_second_timer(run: Run, alarm: Alarm) -> LoopStep:
    second, now = _SECOND.load(alarm.ref), time.time()
    if now - second.due > SLACK and now >= second.set_at:
        return LoopStep()  # The clock was behind and has leapt back, so the first timer is right after all.
    for row in await run.engine.store.inbox(run.session.id):
        if (row.key, row.due) == (second.key, second.first_due):
            return LoopStep(ops=[Take(row.key), Ingest(run.session.id, row.input, key=row.key)])
    return LoopStep()
