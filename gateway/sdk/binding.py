"""Puts an `Agent`'s code in place in a running Sayso."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...config.agents import AgentSettings
from ...core.agents.spec import AgentSpec, explain
from ...core.agents.triggers import Webhook
from ...core.contracts.store import StoreError
from ...core.contracts.tools import Context, Tool, ToolError
from ...core.schedules.cron import Cron
from ...core.tools.declare import FunctionTool, call_anyhow
from ..daemon.app import App
from ..http.endpoint import known_token
from .agent import Agent
from .caller import Caller
from .instance import Instance
from .loader import AgentFileError


def bind(app: App, spec: AgentSpec, agent: Agent, settings: AgentSettings) -> None:
    """What `config.toml` says of the agent wins over its code. Raises `AgentFileError`."""
    spec.tools = {tool.name: _provide(app, tool, spec.dir) for tool in agent.tools}
    spec.env = app.config.env
    spec.model = settings.model or agent.model
    if settings.tools is None and agent.builtin_tools is not None:
        spec.only = (*agent.builtin_tools, *spec.tools)
    if agent.max_iterations and "max_iterations" not in settings.model_fields_set:
        spec.max_iterations = agent.max_iterations
    spec.instructions = _instructions(agent.instructions, spec.dir) if agent.instructions else None
    spec.memory = agent.memory == "stored"
    spec.handler, spec.handler_repeatable = agent.handler, agent.handler_repeatable
    spec.workflows = {workflow.name: workflow for workflow in agent.workflows}
    spec.crons = [trigger for trigger in agent.triggers if isinstance(trigger, Cron)]
    spec.webhooks = {trigger.name: trigger for trigger in agent.triggers if isinstance(trigger, Webhook)}
    for hook in spec.webhooks.values():
        app.engine.secrets.add(hook.secret_env, secret := app.config.env.get(hook.secret_env, ""))
        if secret and secret == known_token(app.config):
            raise AgentFileError(f"the webhook {hook.name} needs a secret of its own: the HTTP token can decide cards")


def _provide(app: App, tool: Tool, folder: Path | None) -> Tool:
    if not isinstance(tool, FunctionTool):
        return tool

    def instance(context: Context) -> Instance:
        caller = Caller(app, context.session, context.turn, f"{context.turn.id} {context.call.id}")
        return Instance(caller, context.session.agent, context.session.instance_id, "")

    tool = replace(tool, provided={Instance: instance})
    try:
        _ = tool.spec  # A fault in its types shows now, not in the middle of someone's turn.
        given = dict.fromkeys(inspect.signature(tool.function).parameters)
        for signature in map(inspect.signature, filter(None, (tool.inspector, tool.previewer))):
            signature.bind(**{name: None for name in given if name in signature.parameters})
    except Exception as error:  # pydantic and `get_type_hints` raise many kinds.
        code = inspect.unwrap(tool.function).__code__
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise AgentFileError(f"{code.co_filename}, line {code.co_firstlineno}: the tool {tool.name}: {cause}") from None
    inspector, previewer = (each and _located(each, folder) for each in (tool.inspector, tool.previewer))
    return replace(tool, inspector=inspector, previewer=previewer)


def _located(code: Callable[..., Any], folder: Path | None) -> Callable[..., Awaitable[Any]]:
    """The same function, whose faults name their file and line."""

    @functools.wraps(code)
    async def located(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call_anyhow(code, *args, **kwargs)
        except (ToolError, StoreError):
            raise
        except Exception as error:  # Users' code may raise anything.
            raise AgentFileError(explain(error, folder)) from error

    return located


def _instructions(
    given: str | Callable[[Context], str | Awaitable[str]], folder: Path | None
) -> Callable[[Context], Awaitable[str]]:
    async def instructions(context: Context) -> str:
        return given if isinstance(given, str) else str(await _located(given, folder)(context) or "")

    return instructions
