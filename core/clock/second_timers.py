"""Second timers, which end a wait in good time although its first timer was set by a clock that was ahead."""

import time
from dataclasses import dataclass

from ..contracts.inbox import Alarm
from ..contracts.store import Ingest, Op, Take
from ..loop.engine import LoopStep, Run
from ..store.codec import Codec
from .leaps import SLACK

SECOND_TIMER = "second_timer"
"""The name of their alarm."""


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


def second_timer(session_id: str, key: str, set_at: float, due: float) -> Op:
    """A timer that lasts as long from now as the one with this key was meant to last."""
    second = SecondTimer(key, set_at, due, time.time() + due - set_at)
    return Ingest(session_id, Alarm(SECOND_TIMER, _SECOND.dump(second)), second.due, f"second:{key}:{due}")


async def ring_second_timer(run: Run, alarm: Alarm) -> LoopStep:
    """Makes the first timer fall due now, if it is still there."""
    second, now = _SECOND.load(alarm.ref), time.time()
    if now - second.due > SLACK and now >= second.set_at:
        return LoopStep()  # The clock was behind and has leapt back, so the first timer is right after all.
    for row in await run.engine.store.inbox(run.session.id):
        if (row.key, row.due) == (second.key, second.first_due):
            return LoopStep(ops=[Take(row.key), Ingest(run.session.id, row.input, key=row.key)])
    return LoopStep()
