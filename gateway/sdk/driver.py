"""Runs an agent's handler as a turn, so that it is queued, stopped and reported like any other."""

import asyncio
import inspect
import logging
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from ...core.agents.spec import explain
from ...core.contracts.store import Op, StoreError
from ...core.contracts.turns import Outcome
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
    """The "handler" driver."""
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
    clock = asyncio.timeout(run.seconds_left)
    caller = Caller(app, run.session, turn, turn.id, clock)
    try:
        async with clock:
            value = await agent.handler(payload, Instance(caller, agent.name, run.session.instance_id, call.session))
        return _finish(run, caller, value)
    except StoreError:
        raise
    except AgentError as error:
        return end(run, "failed", str(error))
    except (Exception, SystemExit) as error:  # Users' code may raise anything.
        if clock.expired():
            return out_of_time(run)
        log.error("The handler of %s failed: %s", agent.name, cause := explain(error, agent.dir))
        return end(run, "failed", f"⚠️ The agent's handler failed: {escape(cause)}")
    finally:
        caller.clock = None


def _finish(run: Run, caller: Caller, value: Any) -> LoopStep:
    if isinstance(value, Result):
        value = value.output if value.data is None else value.data
    data = "" if value is None or isinstance(value, str) else to_json(value, indent=2, inf_nan_mode="null").decode()
    output = fence(data, "json") if data else value or ""
    ops: list[Op] = []
    if ticket := run.turn.ticket:
        calls = tuple(call for outcome in caller.outcomes for call in outcome.tool_calls)
        total = Outcome("done", output, sum(outcome.iterations for outcome in caller.outcomes), calls)
        ops.append(OUTCOMES.put(ticket, total, scope=run.session.id))  # In place of the handler's own empty count.
        ops += [DATA.put(ticket, data, scope=run.session.id)] if data else []
    return end(run, "done", output) + LoopStep(ops=ops)
