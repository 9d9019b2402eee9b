"""Loads each agent's `agent.py`, and runs what programs ask of agents."""

import logging
from functools import partial

from ...config.agents import AgentSettings
from ...core.agents.spec import AgentSpec
from ..daemon.app import App
from ..sdk.binding import bind, bind_webhooks
from ..sdk.chats import deliver_answer, reachable
from ..sdk.driver import run_handler
from ..sdk.handlers import stop_prompts
from ..sdk.loader import AgentFileError, load_agent
from ..sdk.requests import add_up_outcomes, note_takeovers, stop_waiting

log = logging.getLogger(__name__)


def install(app: App) -> None:
    async def check_chats() -> None:
        for hook in (hook for spec in engine.agents.values() for hook in spec.webhooks.values() if hook.deliver):
            try:
                await reachable(app, hook.deliver)
            except ValueError as error:
                log.warning("The answers of the webhook %s won't arrive. %s", hook.name, error)

    engine = app.engine
    app.hooks.services.add(check_chats)
    app.hooks.drivers.add("handler", partial(run_handler, app))
    app.hooks.on_step.add(note_takeovers, add_up_outcomes)
    app.hooks.on_turn_end.add(partial(deliver_answer, app))
    app.hooks.on_stop.add(partial(stop_waiting, app))
    app.hooks.on_turn_stop.add(stop_prompts)
    for name, spec in engine.agents.items():
        settings = app.settings.agents.get(name) or AgentSettings()
        spec.model, spec.only = settings.model, settings.tools
        _load(app, spec, settings)


def _load(app: App, spec: AgentSpec, settings: AgentSettings) -> None:
    try:
        if spec.dir and (agent := load_agent(spec.dir, spec.name)):
            bind(app, spec, agent, settings)
        else:
            bind_webhooks(app, spec)
    except AgentFileError as error:
        spec.broken = app.engine.secrets.text(f"The agent {spec.name} is disabled: {error}")
        log.error("%s", spec.broken)
    for name in spec.overridden_webhooks:
        log.warning("The webhook %s/%s is in both config.toml and agent.py. The config's is used.", spec.name, name)
    for hook in spec.webhooks.values():
        if not app.config.env.get(hook.secret_env):
            log.warning("The webhook %s/%s refuses everything until %s is set.", spec.name, hook.name, hook.secret_env)
