"""The one loop: read the journal and the inbox, do the next step, append it, repeat."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from ..agents.spec import AgentSpec
from ..clock.leaps import held_back
from ..contracts.events import Event, Interrupt, Rested
from ..contracts.inbox import Stop
from ..contracts.journal import Ended, Reply, Resumed
from ..contracts.store import Append, Conflict, InboxRow, StoreError, Take
from ..text.markup import escape
from .calls import Execution, plan_call
from .endings import end
from .engine import Engine, LoopStep, Run
from .hooks import TurnEnd
from .inputs import awaits_the_rest, ends, take_input

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_RESUMES = 5
"""How often a turn is picked up after an interruption, with no call ending in between, before it is given up."""
_LOOK_AGAIN = 0.1  # The time of an awaited row moves as each file of its message is downloaded.
current_session: ContextVar[str] = ContextVar("session", default="")
"""The id of the session that this task is advancing. Only log lines read it."""


async def advance(engine: Engine, session_id: str) -> float | None:
    """Do all that the session can do now. Returns when its next timer falls due."""
    current_session.set(session_id)
    interrupted = asyncio.Event()

    def hear(event: Event) -> None:
        if isinstance(event, Interrupt):
            interrupted.set()

    stop_listening = engine.runtime.listen(session_id, hear)
    try:
        run, rows = await load(engine, session_id), await engine.store.inbox(session_id)
        if run is None:  # Erased, during a turn or with input still on its way.
            engine.runtime.publish(Rested(session_id))
            await engine.commit([Take(row.key, required=False) for row in rows])
            return None
        await run.look_for_secrets()
        return await _work_until_idle(run, rows, interrupted)
    except Conflict:
        return 0.0  # Someone else changed what this step was based on: start again from the store.
    finally:
        stop_listening()


async def load(engine: Engine, session_id: str) -> Run | None:
    """The session with its agent and the state of its journal. None if there is no such session."""
    if (session := await engine.store.session(session_id)) is None:
        return None
    state = await engine.journals.state(engine.store, session_id)
    missing = AgentSpec(session.agent, Path(), broken=f"The agent {session.agent} is no longer configured.")
    return Run(engine, session, engine.agents.get(session.agent, missing), state)


async def _work_until_idle(run: Run, rows: list[InboxRow], interrupted: asyncio.Event) -> float | None:
    """Take input and do steps until nothing is left to do now. Returns when the next inbox row falls due."""
    if run.state.busy:
        await _commit(run, LoopStep([Resumed()]))
        if outcome := await _known_outcome(run):
            await _commit(run, outcome)
        if run.tally.resumes > MAX_RESUMES:
            await _commit(run, end(run, "failed", "⚠️ Sayso kept stopping during this turn, so I gave it up."))
    while True:
        rows = await held_back(run.engine.store, rows)
        now = time.time()
        if step := await take_input(run, [row for row in rows if row.due <= now]):
            await _commit(run, step)
        elif not run.state.busy:
            return min((row.due for row in rows), default=None)
        elif awaits_the_rest(run, rows):
            await asyncio.sleep(_LOOK_AGAIN)
        else:
            await _do_next_step(run, interrupted)
        rows = await run.engine.store.inbox(run.session.id)


async def _do_next_step(run: Run, interrupted: asyncio.Event) -> None:
    """Commit the open turn's next step. If that step starts a tool, run the tool and commit its result too."""
    try:
        planned = await _unless_stopped(run, interrupted, _plan(run))
        if planned is None:
            return
        step, execution = planned
        await _commit(run, step)
        if execution is None:
            return
        result = await _unless_stopped(run, interrupted, execution())
        if result is None or _turn_end(result):  # A stop or the deadline has cut the call off.
            result = await _known_outcome(run) or result
        if result is not None:
            await _commit(run, result)
    except (Conflict, StoreError):
        raise
    except Exception as error:  # Whatever went wrong, the person gets a visible failure and the chat goes on.
        log.exception("The turn failed")
        if run.state.tally:
            cause = f"{type(error).__name__}: {error}"
            await _commit(run, end(run, "failed", f"⚠️ I couldn't finish this: {escape(cause)}"))


async def _known_outcome(run: Run) -> LoopStep | None:
    """The step with the result of a call that was cut off, if a feature can find that out.

    It must come before a stop or a limit ends the turn, since those would say that the call had not run.
    """
    open_call = run.state.next_call
    if open_call and open_call.started:
        for find_out in run.engine.hooks.after_cut_off:
            if step := await find_out(run, open_call):
                return step
    return None


async def _plan(run: Run) -> tuple[LoopStep, Execution | None]:
    """The next step: the gate's answer to an open call, or else whatever the turn's driver chooses."""
    if run.agent.broken:
        return end(run, "failed", f"⚠️ {escape(run.agent.broken)}"), None
    if call := run.state.next_call:
        return await plan_call(run, call)
    return await run.engine.hooks.drivers[run.turn.driver](run), None


async def _unless_stopped(run: Run, interrupted: asyncio.Event, work: Coroutine[Any, Any, T]) -> T | None:
    """The result of `work`, or None if it was cancelled.

    That happens when someone who may stop the turn does so, and when the model is answering half of a message.
    """
    task = asyncio.create_task(work)
    try:
        while not task.done():
            interruption = asyncio.create_task(interrupted.wait())
            try:
                await asyncio.wait([task, interruption], return_when=asyncio.FIRST_COMPLETED)
            finally:
                interruption.cancel()
            if not task.done():
                interrupted.clear()
                rows = await run.engine.store.inbox(run.session.id)
                is_stopped = any(isinstance(row.input, Stop) and ends(row.input, run.turn) for row in rows)
                if not task.done() and (is_stopped or awaits_the_rest(run, rows)):
                    return None
        if task.cancelled():  # Passed on, that would end this session's task, and leave its turn open.
            raise RuntimeError("something that it was waiting for was cancelled")
        return task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task])


async def _commit(run: Run, step: LoopStep) -> None:
    """Store a step, with its secrets masked and with all that the hooks add to it, and move `run.state` on."""
    engine, state = run.engine, run.state
    step = run.secrets.scrub(step)
    ops = list(step.ops)
    for see_step in engine.hooks.on_step:
        ops += run.secrets.scrub([*await see_step(run, step)])
    if turn_end := _turn_end(step):
        for see_end in engine.hooks.on_turn_end:
            ops += run.secrets.scrub([*await see_end(run, turn_end)])
    for revise in engine.hooks.before_commit:
        revised = await revise(run, step, ops)
        if revised is not ops:
            ops = run.secrets.scrub(revised)
    after = state.after(step.entries)
    if step.entries:
        ops.insert(0, Append(run.session.id, state.seq, tuple(step.entries), after.busy))
    await engine.commit_masked(ops, advancing=run.session.id, patient=True)
    run.state = after
    run.unfinished_reply.clear()
    if state.tally and step.entries and not after.busy:
        engine.runtime.publish(Rested(run.session.id))


def _turn_end(step: LoopStep) -> TurnEnd | None:
    ended = next((entry for entry in step.entries if isinstance(entry, Ended)), None)
    if ended is None:
        return None
    reply = "".join(entry.text for entry in step.entries if isinstance(entry, Reply))
    return TurnEnd(ended.ending, ended.output or reply, step.entries)
