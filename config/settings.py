"""The whole of `config.toml`."""

from typing import Any, Self

from pydantic import Field, model_validator

from config.access import AccessSettings, Route
from config.agents import AgentName, AgentSettings
from config.approvals import ApprovalSettings
from config.budgets import BudgetSettings
from config.channels import DeliverySettings, DiscordSettings, SlackSettings, TelegramSettings
from config.cluster import RuntimeSettings
from config.context import ContextSettings
from config.fields import Section
from config.http import HttpSettings
from config.learning import MemorySettings, RecallSettings, ReviewSettings
from config.mcp import McpServer, ServerName
from config.model import ModelChoice, ModelSettings
from config.operations import LogSettings, RetentionSettings
from config.plugins import StoreSettings
from config.rules import Rule, check_names
from config.sandbox import SandboxSettings, UndoSettings
from config.schedules import ScheduleSettings
from config.tasks import TaskSettings
from config.voice import VoiceSettings
from config.web import WebSettings


class Settings(Section):
    model: ModelSettings = Field(default_factory=ModelSettings)
    models: dict[str, ModelChoice] = {}
    access: AccessSettings = Field(default_factory=AccessSettings)
    agents: dict[AgentName, AgentSettings] = {}
    routes: tuple[Route, ...] = ()
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    rules: tuple[Rule, ...] = ()
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    undo: UndoSettings = Field(default_factory=UndoSettings)
    budgets: BudgetSettings = Field(default_factory=BudgetSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    tasks: TaskSettings = Field(default_factory=TaskSettings)
    schedules: ScheduleSettings = Field(default_factory=ScheduleSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    recall: RecallSettings = Field(default_factory=RecallSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    mcp_servers: dict[ServerName, McpServer] = Field(default={}, alias="mcpServers")
    voice: VoiceSettings = Field(default_factory=VoiceSettings)
    telegram: TelegramSettings = Field(default_factory=TelegramSettings)
    slack: SlackSettings = Field(default_factory=SlackSettings)
    discord: DiscordSettings = Field(default_factory=DiscordSettings)
    channels: dict[str, dict[str, Any]] = Field(
        default={},
        description="Channels from other packages: a table of options for each `sayso.channels` entry point.",
    )
    store: StoreSettings = Field(default_factory=StoreSettings)
    runtime: RuntimeSettings = Field(default_factory=RuntimeSettings)
    delivery: DeliverySettings = Field(default_factory=DeliverySettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    logs: LogSettings = Field(default_factory=LogSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        platforms = ("telegram", "slack", "discord", "web", *self.channels)
        for route in self.routes:
            if route.platform.lower() not in ("", *platforms):
                raise ValueError(f"a route names the platform {route.platform!r}; there are {', '.join(platforms)}")
            if route.agent != "main" and route.agent not in self.agents:
                raise ValueError(f"a route names the agent {route.agent!r}, but there is no [agents.{route.agent}]")
        check_names(self.rules, self.agents, self.access.people)
        return self
