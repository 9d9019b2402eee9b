"""Holds back the question about a chat's draft while a background process works in it, since applying would stop that.

A timer is all that is stored. It also ends the hold, because a server never ends by itself.
"""

import time

from ...contracts.inbox import Alarm, Stop
from ...contracts.outgoing import Button, Text
from ...contracts.sessions import Session
from ...contracts.store import Ingest, Op, Send, Take
from ...contracts.turns import Turn
from ...loop.engine import Run
from ..draft import Draft

LONGEST_HOLD = 600
"""Seconds from the start of a process for which it holds back the question."""
HOLD_OVER = "draft_hold_over"
"""The name of the timer's alarm. Its `ref` is the id of the person in whose name the question is to be asked."""
_HELD = Text(
    f"The draft waits up to {LONGEST_HOLD // 60} minutes for its background work to end, since applying would stop "
    "that. /draft apply asks now.",
    (Button("Ask now", "/draft apply"),),
)


def is_in_a_chat(session: Session, turn: Turn) -> bool:
    """Whether a person waits to hear how the processes end. Those of a job or a program just end with their draft."""
    return session.kind == "conversation" and session.address is not None and not (turn.quiet or turn.ticket)


def held_until(draft: Draft) -> float | None:
    """When the draft's processes cease to hold back the question. None if they don't now."""
    started = draft.latest_command_start
    return started + LONGEST_HOLD if started and time.time() < started + LONGEST_HOLD else None


async def hold(run: Run, until: float, *, has_worked: bool) -> list[Op]:
    """The operations that set the timer. The chat is told whenever it would expect a card."""
    session = run.session
    assert session.address is not None
    told = [Send(session.address, _HELD)] if has_worked or not await timer_of(run) else []
    return [release(session), Ingest(session.id, Alarm(HOLD_OVER, run.turn.person.id), until, _key(session)), *told]


def release(session: Session) -> Op:
    return Take(_key(session), required=False)


async def timer_of(run: Run) -> Alarm | None:
    """The timer's alarm, if the question is being held back."""
    rows = await run.engine.store.inbox(run.session.id)
    return next((row.input for row in rows if row.key == _key(run.session) and isinstance(row.input, Alarm)), None)


async def forget_hold(run: Run, stop: Stop) -> list[Op]:
    """For `Hooks.on_stop`. Work that is stopped raises no card."""
    timer = await timer_of(run)
    return [release(run.session)] if timer and (stop.person.role == "owner" or stop.person.id == timer.ref) else []


def _key(session: Session) -> str:
    return f"hold:{session.id}"
