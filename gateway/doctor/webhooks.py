"""Checks that each webhook can be reached by its sender, and that its answers can reach their chat."""

import re

from ...channels.platforms import PLATFORMS
from ...channels.protocol import ChannelError, Finding, Refused, SendError
from ...config.load import Config
from ...config.webhooks import DEFAULT_PROMPT
from ...core.agents.spec import AgentSpec
from ...core.agents.triggers import Webhook
from ..daemon.app import App
from ..sdk.chats import chat_address

_ALWAYS_THERE = ("web", "terminal")
_ID_FIX = "Add the bot to the chat, send /whoami there, and put the chat's id in `deliver`."


async def check_webhooks(app: App) -> list[Finding]:
    """Those of the config and of every `agent.py`. `app` need not be running."""
    findings = []
    for agent in app.engine.agents.values():
        for hook in agent.webhooks.values():
            problems = [*_declaration(app.config, agent, hook), *await _delivery(app, agent, hook)]
            answered = f", and answers in {hook.deliver}" if hook.deliver else ""
            ready = Finding(True, f"POST /webhooks/{agent.name}/{hook.name} takes {hook.secret_env}{answered}.")
            findings += problems if agent.broken else problems or [ready]
    return findings


def _declaration(config: Config, agent: AgentSpec, hook: Webhook) -> list[Finding]:
    findings, subject = [], f"The webhook {agent.name}/{hook.name}"
    if not config.env.get(hook.secret_env):
        fix = f"Put the sender's secret in {config.home / '.env'} as {hook.secret_env}=…, and reload."
        findings.append(Finding(False, f"{subject} refuses everything, since {hook.secret_env} is not set.", fix))
    if hook.name in agent.overridden_webhooks:
        problem = f"{subject} is in both config.toml and agent.py. The config's is used."
        findings.append(Finding(False, problem, "Remove one of them, or rename it."))
    if agent.handler and hook.prompt != DEFAULT_PROMPT:
        problem = f"{subject} has a prompt that is not used, since the agent's handler gets its payloads."
        findings.append(Finding(True, problem, "Remove the prompt, or give the webhook to another agent."))
    return findings


async def _delivery(app: App, agent: AgentSpec, hook: Webhook) -> list[Finding]:
    """Why nothing can be posted in its chat, as far as the platform tells without a message being sent."""
    if not hook.deliver:
        return []
    config, address = app.config, await chat_address(app, hook.deliver)
    if address.platform in (*_ALWAYS_THERE, *config.settings.channels):
        return []
    cannot = f"The webhook {agent.name}/{hook.name} can't post in {hook.deliver}"
    platform = PLATFORMS.get(address.platform)
    if platform is None:
        return [Finding(False, f"{cannot}: there is no platform named {address.platform}.", _ID_FIX)]
    for name in platform.tokens:
        if not re.fullmatch("[!-~]+", config.env.get(name, "")):
            return [Finding(False, f"{cannot}: {name} holds no token.", "`sayso setup` adds one.")]
    if lacking := platform.lacks(config):
        return [Finding(False, f"{cannot}: {lacking[0].text}", lacking[0].fix)]
    try:
        await platform.look_at_chat(config, address)
    except Refused as problem:
        return [Finding(False, f"{cannot}: {problem}.", _ID_FIX)]
    except (SendError, ChannelError) as problem:
        return [Finding(False, f"{cannot}: {str(problem).rstrip('.')}.", f"See what is said of {platform.name} here.")]
    return []
