"""The parts of a running Sayso, for features to extend."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from ...channels.protocol import Channel
from ...config.load import Config
from ...config.settings import Settings
from ...core.context.prompt import SystemPrompt
from ...core.contracts.store import Store
from ...core.drafts.drafts import Drafts
from ...core.limits.parsers import Parsers
from ...core.loop.announce import Announce
from ...core.loop.engine import Engine
from ...core.loop.hooks import Hooks
from ...core.pictures.kept import Pictures
from ...core.policy.cards import Cards
from ...core.providers.registry import Models
from ...core.questions.questions import Questions
from ...core.sandbox.sandbox import Sandbox
from ...core.workspace.documents.documents import Documents
from ..access.admission import Admission
from ..access.allowances import Allowances
from ..access.names import Names
from ..access.people import People
from ..health.faults import Faults
from ..inbound.commands import CommandTable
from ..inbound.heard import Heard
from ..inbound.routing import Router
from ..inbound.secret_readers import SecretReader
from ..outbound.link import Link


@dataclass(slots=True)
class App:
    """One Sayso, put together: the engine, and the gateway's parts around it. Each feature's `install` is given it."""

    config: Config
    engine: Engine
    people: People
    admission: Admission
    router: Router
    cards: Cards
    questions: Questions
    prompt: SystemPrompt
    models: Models
    sandbox: Sandbox
    drafts: Drafts
    documents: Documents
    heard: Heard
    announce: Announce
    """Posts in a chat for work that ran outside that chat's session."""
    commands: CommandTable = field(default_factory=CommandTable)
    secret_readers: list[SecretReader] = field(default_factory=list)
    allowances: dict[str, Allowances] = field(default_factory=dict)
    """What each subject has allowed, under a name of its own, for the console to list and revoke."""
    faults: Faults = field(default_factory=Faults)
    channels: list[Channel] = field(default_factory=list)
    """Channels that features bring, started beside the platforms'."""
    links: dict[str, Link] = field(default_factory=dict)
    """The running channels, by platform."""

    @property
    def hooks(self) -> Hooks:
        return self.engine.hooks

    @property
    def names(self) -> Names:
        return Names(self.people)

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def home(self) -> Path:
        return self.config.home

    @property
    def store(self) -> Store:
        return self.engine.store

    @property
    def parsers(self) -> Parsers:
        return self.engine.parsers

    @property
    def pictures(self) -> Pictures:
        return self.engine.pictures

    async def close(self) -> None:
        """Runs `Hooks.on_close`. One that fails keeps no other from running."""
        async with contextlib.AsyncExitStack() as stack:
            for close in self.hooks.on_close:
                stack.push_async_callback(close)
