"""The way of every tool call: validate, pass the gate, journal the start, run."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any

from ..contracts.calls import ToolCall
from ..contracts.cards import Verdict
from ..contracts.events import Working
from ..contracts.journal import Parked, Result, Started
from ..contracts.tools import Context, Output, Tool, ToolError
from .endings import CUT_OFF, describe, out_of_time, tell_cut_off
from .engine import Following, LoopStep, Run
from .state import OpenCall

log = logging.getLogger(__name__)

Execution = Callable[[], Coroutine[Any, Any, LoopStep]]
"""Runs a tool whose start has been committed, and gives the step that holds its result."""
MAX_FOLLOWERS = 50
"""The most calls that one card decides beside its own."""


@dataclass(frozen=True, slots=True)
class _Checked:
    """A valid call on which the gate has ruled."""

    tool: Tool
    arguments: dict[str, Any]
    context: Context
    verdict: Verdict


async def plan_call(run: Run, open_call: OpenCall) -> tuple[LoopStep, Execution | None]:
    """Validate a call and put it to the gate.

    Returns the step to commit and, if that step starts the call, the work to do after the commit.
    """
    call, gate = open_call.call, run.engine.gate
    if open_call.started and not open_call.started.repeatable:
        return LoopStep([Result(call.id, CUT_OFF, "unknown")], tell_cut_off(run, [call])), None
    if run.seconds_left <= 0:
        return out_of_time(run), None
    if open_call.after not in (None, "ok"):
        return LoopStep([Result(call.id, "Not run, because what had to come first was not done.", "skipped")]), None
    await run.look_for_secrets()
    try:
        checked = await _check(run, open_call, is_follower=open_call.place > 0)
        if open_call.place and await _needs_a_card(run, open_call, checked.verdict):
            checked = await _check(run, open_call)  # Its next card is one of its own.
    except (ToolError, OSError) as error:
        return LoopStep([Result(call.id, str(error), "error")]), None
    context, verdict = checked.context, checked.verdict
    if verdict.action == "block":
        return LoopStep([Result(call.id, f"Blocked: {verdict.reason}", "blocked")], verdict=verdict), None
    if open_call.after is None:
        for needed_first in run.engine.hooks.needed_first:
            if first := await needed_first(run, context):
                return LoopStep([replace(first, before=call.id)]), None
    if await _needs_a_card(run, open_call, verdict):
        return await gate.ask(run, context, verdict, await _following(run, open_call, verdict)), None
    for prepare in run.engine.hooks.before_tool:
        await prepare(run, context)
    repeatable = verdict.assessment.read_only or verdict.assessment.repeatable
    started = LoopStep([Started(call.id, repeatable=repeatable)], verdict=verdict)
    return started, lambda: _execute(run, checked.tool, context, checked.arguments)


async def _needs_a_card(run: Run, open_call: OpenCall, verdict: Verdict) -> bool:
    """Whether the call asks, and no approved card answers for it as it is now."""
    if verdict.action != "ask":
        return False
    return not (open_call.card_id and await run.engine.gate.covers(open_call.card_id, verdict))


async def _check(
    run: Run, open_call: OpenCall, earlier: tuple[ToolCall, ...] = (), *, is_follower: bool = False
) -> _Checked:
    """Validate a call and get the gate's verdict on it. Raises `ToolError` or `OSError`."""
    call = open_call.call
    tools = {name: tool for name, tool in (await run.tools()).items() if open_call.direct or not tool.hidden}
    if call.name not in tools:
        raise ToolError(f"There is no tool named {call.name!r}. The tools are: {', '.join(tools)}.")
    tool = tools[call.name]
    arguments = tool.parse(call.arguments)
    context = replace(await run.context(call), earlier=earlier, is_follower=is_follower)
    context.workspace.mkdir(parents=True, exist_ok=True)
    verdict = await run.engine.gate.check(run, tool, context, arguments)
    return _Checked(tool, arguments, replace(context, assessment=verdict.assessment), verdict)


async def _following(run: Run, first: OpenCall, verdict: Verdict) -> list[Following]:
    """The calls that the card of `first` decides too: the one that needs it first, or the next ones of its kind."""
    if not (first.before or verdict.assessment.shares_card):
        return []
    following: list[Following] = []
    for open_call in run.state.calls_after(first.call.id)[:MAX_FOLLOWERS]:
        earlier = (first.call, *(other.call for other in following))
        try:
            checked = await _check(run, open_call, earlier, is_follower=True)
        except (ToolError, OSError):  # It fails in its own turn.
            break
        if open_call.call.id == first.before:
            return [Following(open_call.call, checked.verdict, depends=True)]
        if checked.verdict.action != "ask" or not checked.verdict.assessment.shares_card:
            break
        following.append(Following(open_call.call, checked.verdict))
    return following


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
