"""Builds the app from its config: the one place where the parts meet."""

import logging
import re
from collections.abc import Iterator
from functools import partial

from ...channels.platforms import PLATFORMS
from ...channels.protocol import Channel
from ...config.agents import AgentSettings
from ...config.fields import Section
from ...config.load import Config
from ...config.network.proxies import proxy_secrets
from ...core.agents.spec import AgentSpec
from ...core.clock.zone import default_zone
from ...core.context.prompt import SystemPrompt
from ...core.contracts.runtime import Runtime
from ...core.contracts.store import Store
from ...core.drafts.drafts import Drafts
from ...core.loop.announce import announcer
from ...core.loop.drivers import report_call
from ...core.loop.engine import Engine
from ...core.policy.cards import Cards
from ...core.providers.registry import Models
from ...core.questions.questions import Questions
from ...core.sandbox.protection.guard import guards_of
from ...core.sandbox.protection.held import HeldFiles
from ...core.sandbox.sandbox import Sandbox
from ...core.sandbox.view import real
from ...core.secrets.headers import header_secrets
from ...core.secrets.masking import Secrets
from ...core.secrets.recognising import is_secret, password_in
from ...core.workspace.documents.documents import Documents
from ...core.workspace.real_folder import RealFolder
from ...core.workspace.undo.recorder import Recorder
from ..access.admission import Admission
from ..access.people import People
from ..features import (
    admission,
    agents,
    app_triggers,
    approvals,
    basics,
    browser,
    clock,
    code,
    console,
    conversation,
    drafts,
    http,
    incidents,
    indexing,
    mcp,
    memory,
    models,
    process_wakes,
    questions,
    removed,
    retention,
    schedules,
    send_file,
    sessions,
    skills,
    tasks,
    terminal,
    turn_log,
    voice,
    web,
    workflows,
    workspace,
    workspace_secrets,
)
from ..inbound import edits
from ..inbound.heard import Heard
from ..inbound.routing import Router
from ..outbound.link import Link
from ..sdk.chats import session_in
from . import plugins
from .app import App

log = logging.getLogger(__name__)

_FEATURES = (
    basics.install,
    approvals.install,
    workspace.install,
    workspace_secrets.install,
    drafts.install,
    process_wakes.install,
    send_file.install,
    questions.install,
    web.install,
    browser.install,
    mcp.install,
    models.install,
    conversation.install,
    sessions.install,
    memory.install,
    skills.install,
    removed.install,
    tasks.install,
    code.install,
    voice.install,
    edits.install,
    agents.install,
    schedules.install,
    workflows.install,
    incidents.install,
    app_triggers.install,
    terminal.install,
    http.install,
    console.install,
    retention.install,
    indexing.install,
    clock.install,
    turn_log.install,
    admission.install,
)
"""In the order in which their commands and tools are listed."""
_SECRET_NAME = re.compile("(TOKEN|SECRET|PASSWORD|_KEY)$")


def known_secrets(config: Config) -> Secrets:
    """All of `.env` but plain settings, each key that the config names, and each variable that looks like one."""
    keys = {*_key_names(config.settings), *config.settings.sandbox.lendable}

    def is_known(name: str, value: str) -> bool:
        if name in keys or _SECRET_NAME.search(name) or password_in(value):
            return True
        return name in config.secret_names and is_secret(name, value)

    secrets = Secrets({name: value for name, value in config.env.items() if is_known(name, value)})
    secrets.add_all(proxy_secrets(config.env))
    for model in (config.settings.model, *config.settings.models.values()):
        secrets.add_all(header_secrets(model.headers, config.env))
    return secrets


def _key_names(value: object) -> Iterator[str]:
    """The value of every setting whose name ends in `_env`, however deeply nested."""
    if isinstance(value, Section):
        for name, item in value:
            yield from [item] if name.endswith("_env") and isinstance(item, str) else _key_names(item)
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _key_names(item)


def build(config: Config, secrets: Secrets, store: Store, runtime: Runtime) -> App:
    settings = config.settings
    links: dict[str, Link] = {}
    people = People(settings.access, store, links)
    specs = {
        name: AgentSpec(name, config.home / "instances" / name, a.dir, a.workspace, a.max_iterations, a.turn_timeout)
        for name, a in ({"main": AgentSettings()} | settings.agents).items()
    }
    engine = Engine(store, runtime, people, secrets, specs, zone=default_zone(config))
    engine.hooks.drivers.add("call", report_call)
    router = Router(settings.routes, store)
    sandbox = Sandbox(config, engine.agents, readable=engine.hooks.readable_folders)
    recorder, guards = Recorder(real(config.home / "undo"), settings.undo), guards_of(config.home)
    real_folder = RealFolder(sandbox, recorder, guards, HeldFiles(engine, sandbox, recorder, guards))
    app = App(
        config=config,
        engine=engine,
        people=people,
        admission=Admission(people),
        router=router,
        cards=Cards(engine, settings.approvals),
        questions=Questions(engine, settings.approvals.expires),
        prompt=SystemPrompt(),
        models=Models(config),
        sandbox=sandbox,
        drafts=Drafts(engine, sandbox, real_folder),
        documents=Documents(engine.parsers, engine.pictures),
        heard=Heard(engine),
        announce=announcer(partial(session_in, router)),
        links=links,
    )
    engine.hooks.on_close.add(app.models.close, app.heard.close)
    app.drafts.finish_applying()  # Before any agent.py is loaded, since a draft may have been changing one.
    for install in _FEATURES:
        install(app)
    return app


def platforms(config: Config) -> list[Channel]:
    """An adapter for each platform that has its tokens, and for each plug-in."""
    channels: list[Channel] = []
    for platform in (platform for platform in PLATFORMS.values() if platform.is_set(config)):
        if lacking := platform.lacks(config):  # The variable may be meant for another program, so all else starts.
            log.warning("%s is left out: %s %s", platform.title, lacking[0].text, lacking[0].fix)
        else:
            channels.append(platform.adapter(config))
    return [*channels, *plugins.channels(config)]
