"""Moves a workflow on: from the last call's result to the next call."""

import asyncio
import json
import time
from dataclasses import dataclass, replace
from typing import Any, assert_never

from ..agents.spec import explain
from ..contracts.calls import ToolCall
from ..contracts.ids import new_id
from ..contracts.inbox import Stop
from ..contracts.journal import Direct, Result
from ..contracts.store import Ingest, Op, Take
from ..contracts.tools import ToolError
from ..contracts.turns import Turn
from ..contracts.workflow import Action, Approval, Call, Prompt, Sleep
from ..loop.announce import Announce
from ..loop.drivers import direct
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import stops
from ..text.markup import clip, code, escape, fence
from ..tools.declare import call_anyhow
from .calls import RETURNED, step_context
from .runs import RUNS, WorkflowRun, definition

MAX_STEPS = 1000
_CAUSE_SHOWN = 1000


@dataclass(slots=True)
class WorkflowDriver:
    announce: Announce

    async def __call__(self, run: Run) -> LoopStep:
        progress = await RUNS.get(run.engine.store, run.turn.workflow_run)
        if progress is None or progress.status != "running":
            return end(run, "stopped", "")
        try:
            return await self._advance(run, progress)
        except ToolError as error:
            heading = f"⚠️ The workflow {escape(progress.workflow)} ended at {escape(progress.step or 'its start')}"
            cause = str(error)
            if len(cause) > _CAUSE_SHOWN:
                rest = f"This is only the start. `sayso sessions show {run.session.id}` has all that its calls gave."
                return end(run, "failed", f"{heading}: {code(clip(cause, _CAUSE_SHOWN))}\n\n{rest}")
            return end(run, "failed", f"{heading}: {code(clip(cause, _CAUSE_SHOWN))}")

    async def _advance(self, run: Run, progress: WorkflowRun) -> LoopStep:
        workflow = definition(run.agent, progress.workflow)
        names = list(workflow.named)
        if not progress.step:
            return _begin(progress, names[0])
        result = next(entry for _, entry in reversed(run.state.history) if isinstance(entry, Result))
        if progress.action:
            value = _outcome(progress.action, result)
        elif result.status != "ok":
            raise ToolError(result.content)
        elif action := (returned := RETURNED.load(result.content)).action:
            return LoopStep([_call(action)], [replace(progress, action=action).stored()])
        else:
            value = returned.value
        step, finished = progress.step, (*progress.finished, (progress.step, time.time()))
        progress = replace(progress, results=progress.results | {step: value}, finished=finished, action=None)
        context = step_context(progress, await run.context(ToolCall("", "", "")))
        if workflow.next:
            try:
                async with asyncio.timeout(run.agent.turn_seconds):
                    following = await call_anyhow(workflow.next, step, value, context)
            except Exception as error:  # Someone's own code.
                raise ToolError(explain(error, run.agent.dir)) from None
            if following not in (*names, None):
                raise ToolError(f"`next` gave {following!r}, and the steps' names are: {', '.join(names)}.")
        elif step in names:
            following = [*names, None][names.index(step) + 1]
        else:
            raise ToolError("The workflow no longer has this step, so the next one is unknown.")
        if following is None:
            done = replace(progress, status="done", output=_report(progress, value))
            return end(run, "done", done.output) + LoopStep(ops=[done.stored()])
        if len(finished) >= MAX_STEPS:
            raise ToolError(f"It reached the limit of {MAX_STEPS:,} steps.")
        return _begin(progress, following)

    async def note_ending(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """However a run's turn ends, its record and its chat say so."""
        if run.turn.driver != "workflow" or turn_end.ending in ("waiting", "stopped"):
            return []
        if (progress := await RUNS.get(run.engine.store, run.turn.workflow_run)) is None:
            return []
        ops: list[Op] = []
        if not run.turn.occurrence:  # A job posts its workflow's answer itself.
            ops += await self.announce(progress.place.address, turn_end.answer, new_id())
        if turn_end.ending != "done":
            ops.append(replace(progress, status="failed", output=turn_end.answer).stored())
        return ops

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        if run.session.kind != "workflow":
            return []
        progress = await RUNS.get(run.engine.store, run.session.id.removeprefix("workflow-"))
        if progress is None or progress.status != "running" or not stops(stop.person, Turn(progress.person)):
            return []
        return [
            replace(progress, status="stopped").stored(),
            Take(f"sleep:{run.session.id}", required=False),
            Ingest(f"{run.session.id}-agent", stop),
        ]


def _begin(progress: WorkflowRun, step: str) -> LoopStep:
    return LoopStep([direct("workflow_step", json.dumps({"step": step}))], [replace(progress, step=step).stored()])


def _call(action: Action) -> Direct:
    match action:
        case Prompt(text):
            return direct("workflow_prompt", json.dumps({"text": text}))
        case Call(name, arguments):
            return direct(name, json.dumps(arguments))
        case Sleep(duration):
            return direct("workflow_sleep", json.dumps({"duration": duration}))
        case Approval(question, quorum):
            return direct("workflow_approval", json.dumps({"question": question, "quorum": quorum}))
        case _:
            assert_never(action)


def _outcome(action: Action, result: Result) -> Any:
    if result.status != "ok" and getattr(action, "required", True):
        raise ToolError(result.content)
    if isinstance(action, Approval):
        return result.status == "ok"
    return result.content if result.status == "ok" and not isinstance(action, Sleep) else None


def _report(progress: WorkflowRun, value: Any) -> str:
    if isinstance(value, str) and value.strip():
        return value
    heading = f"The workflow {escape(progress.workflow)} is done."
    if value is None or value is True or isinstance(value, str):
        return heading
    return f"{heading}\n{fence(json.dumps(value, indent=2, ensure_ascii=False), 'json')}"
