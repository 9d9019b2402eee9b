"""The hidden tools that run a step's code and its waits. As calls, they get the journal's guarantees."""

import copy
import time
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_jsonable_python

from ...config.fields import seconds
from ..agents.spec import explain
from ..contracts.inbox import Ask
from ..contracts.journal import Said
from ..contracts.store import Ingest, Open
from ..contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ..contracts.workflow import Action, Call, Question, Sleep, Step, StepContext
from ..loop.engine import Engine
from ..questions.for_code import question_call
from ..store.codec import Codec
from ..tools.declare import call_anyhow, tool
from .runs import MAX_VALUE, RUNS, WorkflowRun, sleep_timer
from .starting import definition


@dataclass(frozen=True, slots=True)
class Returned:
    """What a step's code gave."""

    value: Any = None
    action: Action | None = None


RETURNED: Codec[Returned] = Codec(Returned)


def step_context(workflow_run: WorkflowRun, context: Context) -> StepContext:
    """What a step, or a workflow's `next`, is given."""
    return StepContext(
        input=workflow_run.input,
        results=dict(workflow_run.results),
        person=context.person,
        workspace=context.workspace,
        env=context.env,
        run_id=workflow_run.id,
        session=context.session,
        metadata=copy.deepcopy(context.metadata),  # A step's change would reach later steps, but only until a restart.
    )


def workflow_tools(engine: Engine) -> list[Tool]:
    async def find(context: Context, step: str) -> tuple[WorkflowRun, Step]:
        workflow_run = await RUNS.get(engine.store, context.turn.workflow_run)
        assert workflow_run is not None
        steps = definition(engine.agents.get(context.session.agent), workflow_run.workflow).named
        if step not in steps:
            raise ToolError(f"The workflow has no step {step!r}.")
        return workflow_run, steps[step]

    async def assess_step(context: Context, step: str) -> Assessment:
        return Assessment("allow", read_only=(await find(context, step))[1].retry, after_draft=True)

    @tool("conditional", inspect=assess_step, hidden=True)
    async def workflow_step(context: Context, step: str) -> str:
        workflow_run, found = await find(context, step)
        try:
            value = await call_anyhow(found.function, step_context(workflow_run, context))
            if isinstance(value, Call) and not isinstance(value.tool, str):
                raise TypeError("Call takes a tool's name, as text")
            if isinstance(value, Sleep):
                value = Sleep(float(seconds(value.duration)))
            if isinstance(value, Question):
                question_call(value.text, value.options, value.expires)  # A wrong one fails here, at its own step.
            text = RETURNED.dump(
                Returned(action=value) if isinstance(value, Action) else Returned(to_jsonable_python(value))
            )
            RETURNED.load(text)  # An action with an argument of the wrong type fails at its own step.
        except Exception as error:  # Someone's own code.
            raise ToolError(explain(error, engine.agents[context.session.agent].dir)) from None
        if len(text) > MAX_VALUE:
            raise ToolError(f"Its result is over the limit of {MAX_VALUE:,} characters.")
        return text

    @tool("safe", read_only=True, hidden=True)
    async def workflow_sleep(context: Context, duration: float) -> Output:
        wait = context.wait("timer")
        return Output(ops=[sleep_timer(wait, time.time() + duration)], park=wait)

    @tool("safe", read_only=True, hidden=True)
    async def workflow_prompt(context: Context, text: str) -> Output:
        wait = context.wait("task")
        child = replace(context.session, id=f"{context.session.id}-agent", root=context.session.id, kind="task")
        # The step's code wrote this prompt. As a job's, it could clear a note of outside text with no card.
        lineage = replace(context.turn.lineage, job="")
        turn = replace(context.turn.child(), person=context.person, lineage=lineage, report_to=wait)
        return Output(ops=[Open(child), Ingest(child.id, Ask(turn, (Said(context.person, text),)))], park=wait)

    def assess_approval(question: str, quorum: int) -> Assessment:
        return Assessment("ask", preview=Preview(question), read_only=True, insist=True, quorum=quorum)

    @tool("conditional", inspect=assess_approval, hidden=True)
    async def workflow_approval(question: str, quorum: int) -> str:
        return "Approved."

    return [workflow_step, workflow_sleep, workflow_prompt, workflow_approval]
