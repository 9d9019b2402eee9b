"""Wakes in good time the runs that fell asleep while the clock was ahead."""

import time

from ..clock.leaps import SLACK
from ..clock.second_timers import second_timer
from ..contracts.inbox import Settled
from ..contracts.store import Op
from ..loop.engine import Engine

_SESSIONS = 10_000


async def set_sleeps_right(engine: Engine) -> None:
    """Gives a second timer to each run that fell asleep at a time which, by the clock now, has not come yet."""
    store, future = engine.store, time.time() + SLACK
    if not any(latest.updated > future for latest in await store.sessions(limit=1)):
        return
    ops: list[Op] = []
    for session in await store.sessions(limit=_SESSIONS):
        if session.kind == "workflow" and session.updated > future:
            sleeps = [row for row in await store.inbox(session.id) if row.due > 0 and isinstance(row.input, Settled)]
            # Falling asleep was the last thing that it did.
            ops += [second_timer(session.id, row.key, session.updated, row.due) for row in sleeps]
    await engine.commit(ops)
