"""The parts of a running Sayso, for features to extend."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...channels.protocol import Channel
from ...config.load import Config
from ...config.settings import Settings
from ...core.context.prompt import Prompt
from ...core.contracts.store import Store
from ...core.loop.engine import Engine
from ...core.policy.cards import Cards
from ...core.providers.registry import Models
from ...core.sandbox.sandbox import Sandbox
from ...core.schedules.jobs import Jobs
from ...core.schedules.occurrences import Occurrences
from ..access.people import People
from ..health.faults import Faults
from ..inbound.commands import CommandTable
from ..inbound.routing import Router
from ..outbound.link import Link


@dataclass(slots=True)
class App:
    config: Config
    engine: Engine
    people: People
    router: Router
    cards: Cards
    prompt: Prompt
    models: Models
    sandbox: Sandbox
    jobs: Jobs
    occurrences: Occurrences
    commands: CommandTable = field(default_factory=CommandTable)
    faults: Faults = field(default_factory=Faults)
    channels: list[Channel] = field(default_factory=list)
    """Channels that features bring, started beside the platforms'."""
    links: dict[str, Link] = field(default_factory=dict)
    """The running channels, by platform."""
    services: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    """Run beside the channels in the daemon, but not in short-lived commands, until cancelled."""
    closers: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Run when Sayso stops, after the last turn and before the store closes."""

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def home(self) -> Path:
        return self.config.home

    @property
    def store(self) -> Store:
        return self.engine.store
