"""Runs an agent's handler as a turn, so that it is queued, stopped and reported like any other."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from ...core.agents.spec import explain
from ...core.contracts.store import StoreError
from ...core.loop.endings import OUTCOMES, end, out_of_time
from ...core.loop.engine import LoopStep, Run
from ...core.text.markup import escape, fence
from ..daemon.app import App
from .caller import Caller
from .instance import Instance
from .requests import DATA
from .results import AgentError, Result, problems

log = logging.getLogger(__name__)

_CUT_OFF = "⚠️ The agent's handler was cut off while it ran. Its outcome is unknown, and I did not run it again."


async def run_handler(app: App, run: Run) -> LoopStep:
    """The driver called "handler": it checks the payload, runs the handler on it and ends the turn."""
    agent, turn, call = run.agent, run.turn, run.turn.handler
    assert call is not None
    if agent.handler is None:
        return end(run, "failed", f"⚠️ The agent {escape(agent.name)} has no handler.")
    if run.tally.resumes and not agent.handler_repeatable:
        return end(run, "failed", _CUT_OFF)
    try:
        first = next(iter(inspect.signature(agent.handler).parameters))
        payload = TypeAdapter(get_type_hints(agent.handler).get(first, Any)).validate_python(call.payload)
    except ValidationError as error:
        return end(run, "failed", f"⚠️ The payload doesn't suit the handler: {escape(problems(error))}")
    caller = Caller(app, run.session, turn, turn.id, asyncio.timeout(run.seconds_left))
    instance = Instance(caller, agent.name, run.session.instance_id, call.session)
    last_step = await _run_to_its_end(run, caller, partial(agent.handler, payload, instance))
    if not turn.ticket:
        return last_step
    # The turn itself makes no calls. `add_up_outcomes` joins those of its prompts to the outcome that ends it.
    return LoopStep(ops=[OUTCOMES.put(turn.ticket, caller.total, scope=run.session.id)]) + last_step


async def _run_to_its_end(run: Run, caller: Caller, handler: Callable[[], Awaitable[Any]]) -> LoopStep:
    """Runs the handler within its time, and gives the step that ends the turn in its answer or its failure."""
    agent, clock = run.agent, caller.clock
    assert clock is not None
    try:
        async with clock:
            value = await handler()
        return _answer_with(run, value)
    except StoreError:
        raise
    except AgentError as error:
        return end(run, "failed", str(error))
    except (Exception, SystemExit) as error:  # Users' code may raise anything.
        if clock.expired():
            return out_of_time(run)
        cause = explain(error, agent.dir)
        log.error("The handler of %s failed: %s", agent.name, cause)
        return end(run, "failed", f"⚠️ The agent's handler failed: {escape(cause)}")
    finally:
        caller.clock = None


def _answer_with(run: Run, value: Any) -> LoopStep:
    """The step that ends the turn in what the handler returned: silence, text, or data as JSON."""
    if isinstance(value, Result):
        value = value.output if value.data is None else value.data
    if value is None or isinstance(value, str):
        return end(run, "done", value or "")
    data = to_json(value, indent=2, inf_nan_mode="null").decode()
    step = end(run, "done", fence(data, "json"))
    if run.turn.ticket:
        step += LoopStep(ops=[DATA.put(run.turn.ticket, data, scope=run.session.id)])
    return step
