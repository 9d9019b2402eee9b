"""The way of every tool call: validate, pass the gate, journal the start, run."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from ..contracts.events import Working
from ..contracts.journal import Parked, Result, Started
from ..contracts.tools import Context, Output, Tool, ToolError
from .endings import CUT_OFF, describe, out_of_time, tell_cut_off
from .engine import LoopStep, Run
from .state import OpenCall

log = logging.getLogger(__name__)

Execution = Callable[[], Coroutine[Any, Any, LoopStep]]
"""Runs a tool whose start has been committed, and gives the step that holds its result."""


async def plan_call(run: Run, open_call: OpenCall) -> tuple[LoopStep, Execution | None]:
    """Validate a call and put it to the gate.

    Returns the step to commit and, if that step starts the call, the work to do after the commit.
    """
    call, gate = open_call.call, run.engine.gate
    if open_call.started and not open_call.started.repeatable:
        return LoopStep([Result(call.id, CUT_OFF, "unknown")], tell_cut_off(run, [call])), None
    if run.seconds_left <= 0:
        return out_of_time(run), None
    tools = {name: tool for name, tool in (await run.tools()).items() if open_call.direct or not tool.hidden}
    await run.look_for_secrets()
    context = await run.context(call)
    try:
        if call.name not in tools:
            raise ToolError(f"There is no tool named {call.name!r}. The tools are: {', '.join(tools)}.")
        tool = tools[call.name]
        arguments = tool.parse(call.arguments)
        context.workspace.mkdir(parents=True, exist_ok=True)
        verdict = await gate.check(run, tool, context, arguments)
    except (ToolError, OSError) as error:
        return LoopStep([Result(call.id, str(error), "error")]), None
    if verdict.action == "block":
        return LoopStep([Result(call.id, f"Blocked: {verdict.reason}", "blocked")], verdict=verdict), None
    if verdict.action == "ask" and not (open_call.card_id and await gate.covers(open_call.card_id, verdict)):
        return await gate.ask(run, context, verdict), None
    passed = replace(context, assessment=verdict.assessment)
    for prepare in run.engine.hooks.before_tool:
        await prepare(run, passed)
    started = LoopStep([Started(call.id, repeatable=verdict.assessment.read_only)], verdict=verdict)
    return started, lambda: _execute(run, tool, passed, arguments)


async def _execute(run: Run, tool: Tool, context: Context, arguments: dict[str, Any]) -> LoopStep:
    """Run the tool within the turn's remaining time. The step holds its result, or the wait that it parks on."""
    address = None if run.turn.quiet else run.session.address
    run.engine.runtime.publish(Working(run.session.id, address, context.person.id, describe(context.call)))
    began = time.monotonic()
    deadline = asyncio.timeout(run.seconds_left)
    try:
        async with deadline:
            output = await tool.run(context, arguments)
    except (ToolError, OSError) as error:
        if deadline.expired():
            return out_of_time(run)
        output = Output(str(error) or type(error).__name__, failed=True)
    except Exception as error:  # Tools include users' code, and the model can often work round a fault.
        log.exception("The tool %s failed", tool.name)
        output = Output(f"{type(error).__name__}: {error}", failed=True)
    await run.look_for_secrets()
    if output.park:
        return LoopStep([Parked(context.call.id, output.park)], output.ops)
    took = time.monotonic() - began
    result = Result(context.call.id, output.content, "error" if output.failed else "ok", output.attachments, took)
    return LoopStep([result], output.ops)
