"""Which of the sessions that share a draft asks about it: the last to finish, and only one at a time."""

from ...contracts.cards import APPLY_DRAFT
from ...contracts.inbox import Alarm
from ...loop.advance import load
from ...loop.engine import Run
from ...tasks.children import TASKS
from ..drafts import DRIVER
from . import decisions
from .aftermath import DROP


async def is_left_to_another(run: Run) -> bool:
    """Whether another session will see to the draft, so that this one needn't ask."""
    return await _another_is_working(run) or await _another_is_asking(run)


async def _another_is_working(run: Run) -> bool:
    """It asks when it ends, so one card has all the work.

    A task never waits for the code that started it, since that code is waiting for the task.
    """
    session, lineage = run.session, run.turn.lineage
    running = await TASKS.find(run.engine.store, scope=session.root_id, tag="running")
    if not session.root:
        return bool(running)
    callers = {task.wait.turn.lineage.prompted_by for task in running.values() if not task.wait.ref}
    if lineage.prompted_by in callers:
        return True
    root = await load(run.engine, session.root)
    if root is None or not root.state.busy or root.turn.driver == DRIVER:
        return False
    return root.turn.lineage.prompted_by == lineage.prompted_by  # The same code has prompted that session too.


async def _another_is_asking(run: Run) -> bool:
    """It asks again afterwards if anything is left. With two cards, one could be approved and the other denied."""
    store, session = run.engine.store, run.session
    waiting = await decisions.waiting_for(store, session)
    others = {session.root_id, *(decision.session for decision in waiting.values())} - {session.id}
    for other_id in others:
        other = await load(run.engine, other_id)
        if other is None or other.state.tally is None or other.turn.driver != DRIVER:
            continue
        is_applying = any(open_call.call.name == APPLY_DRAFT for open_call in other.state.calls.values())
        is_dropping = any(
            isinstance(row.input, Alarm) and row.input.name == DROP for row in await store.inbox(other_id)
        )
        if is_applying or is_dropping:
            return True
    return False
