"""Moves a workflow on: from the last call's result to the next call."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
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
from ..contracts.workflow import Action, Approval, Call, Prompt, Question, Sleep, Workflow
from ..loop.announce import Announce
from ..loop.drivers import direct
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import stops
from ..questions.for_code import question_call
from ..text.markup import clip, code, escape, fence
from ..tools.declare import call_anyhow
from .calls import RETURNED, step_context
from .runs import RUNS, WorkflowRun, run_id_in
from .starting import definition

MAX_STEPS = 1000
_CAUSE_SHOWN = 1000


@dataclass(slots=True)
class WorkflowDriver:
    """The driver of a run's turn. It chooses each next call from the run's record, where a model otherwise would."""

    announce: Announce
    call_to_apply: Callable[[Run], Awaitable[Direct | None]]
    """Gives the call that applies the run's draft, if that has changes."""

    async def __call__(self, run: Run) -> LoopStep:
        workflow_run = await RUNS.get(run.engine.store, run.turn.workflow_run)
        if workflow_run is None or workflow_run.status != "running":
            return end(run, "stopped", "")
        try:
            return await self._advance(run, workflow_run)
        except ToolError as error:
            heading = (
                f"⚠️ The workflow {escape(workflow_run.workflow)} ended at {escape(workflow_run.step or 'its start')}"
            )
            cause = str(error)
            if len(cause) > _CAUSE_SHOWN:
                rest = f"This is only the start. `sayso sessions show {run.session.id}` has all that its calls gave."
                return end(run, "failed", f"{heading}: {code(clip(cause, _CAUSE_SHOWN))}\n\n{rest}")
            return end(run, "failed", f"{heading}: {code(clip(cause, _CAUSE_SHOWN))}")

    async def _advance(self, run: Run, workflow_run: WorkflowRun) -> LoopStep:
        workflow = definition(run.agent, workflow_run.workflow)
        if not workflow_run.step:
            return _begin(workflow_run, next(iter(workflow.named)))

        # The last call was either the step's own code, or the action that this code asked for, or a draft's.
        result = next(entry for _, entry in reversed(run.state.history) if isinstance(entry, Result))
        if isinstance(workflow_run.action, Prompt):
            # What the agent changed is decided before the run goes on or ends, since steps see the real workspace.
            answer = _answer_to_prompt(run)
            applying = await self.call_to_apply(run) if answer.status == "ok" else None
            had_nothing_left = result.status == "error" and not applying  # Someone has made the same changes.
            if result is not answer and result.status != "ok" and not had_nothing_left:
                raise ToolError(f"The agent's changes were not applied. {result.content}")
            if applying:
                return LoopStep([applying])
            value = _outcome(workflow_run.action, answer)
        elif workflow_run.action:
            value = _outcome(workflow_run.action, result)
        elif result.status != "ok":
            raise ToolError(result.content)
        else:
            returned = RETURNED.load(result.content)
            if returned.action:
                return LoopStep([_call(returned.action)], [replace(workflow_run, action=returned.action).stored()])
            value = returned.value

        results = workflow_run.results | {workflow_run.step: value}
        finished = (*workflow_run.finished, (workflow_run.step, time.time()))
        workflow_run = replace(workflow_run, results=results, finished=finished, action=None)
        following = await _following_step(run, workflow, workflow_run, value)
        if following is None:
            done = replace(workflow_run, status="done", output=_report(workflow_run, value))
            return end(run, "done", done.output) + LoopStep(ops=[done.stored()])
        if len(finished) >= MAX_STEPS:
            raise ToolError(f"It reached the limit of {MAX_STEPS:,} steps.")
        return _begin(workflow_run, following)

    async def note_ending(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """However a run's turn ends, its record and its chat say so."""
        if run.turn.driver != "workflow" or turn_end.ending in ("waiting", "stopped"):
            return []
        workflow_run = await RUNS.get(run.engine.store, run.turn.workflow_run)
        if workflow_run is None:
            return []
        ops: list[Op] = []
        if not run.turn.occurrence:  # A job posts its workflow's answer itself.
            ops += await self.announce(workflow_run.place.address, turn_end.answer, new_id())
        if turn_end.ending != "done":
            ops.append(replace(workflow_run, status="failed", output=turn_end.answer).stored())
        return ops

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """Marks the session's run as stopped, ends its sleep, and stops the agent that it prompted."""
        if run.session.kind != "workflow":
            return []
        workflow_run = await RUNS.get(run.engine.store, run_id_in(run.session.id))
        if (
            workflow_run is None
            or workflow_run.status != "running"
            or not stops(stop.person, Turn(workflow_run.person))
        ):
            return []
        return [
            replace(workflow_run, status="stopped").stored(),
            Take(f"sleep:{run.session.id}", required=False),
            Ingest(f"{run.session.id}-agent", stop),
        ]


async def _following_step(run: Run, workflow: Workflow, workflow_run: WorkflowRun, value: Any) -> str | None:
    """The name of the step after the one that has just given `value`. None ends the run."""
    names, step = list(workflow.named), workflow_run.step
    if not workflow.next:
        if step not in names:
            raise ToolError("The workflow no longer has this step, so the next one is unknown.")
        return [*names, None][names.index(step) + 1]
    context = step_context(workflow_run, await run.context(ToolCall("", "", "")))
    try:
        async with asyncio.timeout(run.agent.turn_seconds):
            following: str | None = await call_anyhow(workflow.next, step, value, context)
    except Exception as error:  # Someone's own code.
        raise ToolError(explain(error, run.agent.dir)) from None
    if following not in (*names, None):
        raise ToolError(f"`next` gave {following!r}, and the steps' names are: {', '.join(names)}.")
    return following


def _answer_to_prompt(run: Run) -> Result:
    """The result of the run's latest `Prompt`."""
    latest_first = [entry for _, entry in reversed(run.state.history)]
    asked = next(e.call for e in latest_first if isinstance(e, Direct) and e.call.name == "workflow_prompt")
    return next(entry for entry in latest_first if isinstance(entry, Result) and entry.call_id == asked.id)


def _begin(workflow_run: WorkflowRun, step: str) -> LoopStep:
    return LoopStep([direct("workflow_step", json.dumps({"step": step}))], [replace(workflow_run, step=step).stored()])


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
        case Question(text, options, _, expires):
            return question_call(text, options, expires)
        case _:
            assert_never(action)


def _outcome(action: Action, result: Result) -> Any:
    if result.status != "ok" and getattr(action, "required", True):
        raise ToolError(result.content)
    if isinstance(action, Approval):
        return result.status == "ok"
    return result.content if result.status == "ok" and not isinstance(action, Sleep) else None


def _report(workflow_run: WorkflowRun, value: Any) -> str:
    if isinstance(value, str) and value.strip():
        return value
    heading = f"The workflow {escape(workflow_run.workflow)} is done."
    if value is None or value is True or isinstance(value, str):
        return heading
    return f"{heading}\n{fence(json.dumps(value, indent=2, ensure_ascii=False), 'json')}"
