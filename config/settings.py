"""The whole of `config.toml`."""

from typing import Any, Self

from pydantic import Field, model_validator

from .access import AccessSettings, Route
from .agents import AgentName, AgentSettings
from .approvals import ApprovalSettings
from .browser import BrowserSettings
from .budgets import BudgetSettings
from .channels import (
    DeliverySettings,
    DiscordSettings,
    MatrixSettings,
    PlatformSettings,
    SlackSettings,
    TelegramSettings,
)
from .cluster import RuntimeSettings
from .context import ContextSettings
from .fields import Section
from .http import HttpSettings
from .learning import MemorySettings, RecallSettings, ReviewSettings
from .mcp import McpServer, ServerName
from .mcp_names import with_offered_names
from .model import ModelChoice, ModelSettings
from .operations import LogSettings, RetentionSettings
from .plugins import StoreSettings
from .rules import Rule, check_names
from .sandbox import DraftSettings, SandboxSettings, UndoSettings
from .schedules import ScheduleSettings
from .tasks import TaskSettings
from .voice import VoiceSettings
from .web import WebSettings
from .webhooks import TriggerName, WebhookSettings


class Settings(Section):
    """The contents of `config.toml`, with a field for each of its tables."""

    model: ModelSettings = Field(default_factory=ModelSettings)
    models: dict[str, ModelChoice] = {}
    access: AccessSettings = Field(default_factory=AccessSettings)
    agents: dict[AgentName, AgentSettings] = {}
    routes: tuple[Route, ...] = ()
    webhooks: dict[TriggerName, WebhookSettings] = {}
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    rules: tuple[Rule, ...] = ()
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    drafts: DraftSettings = Field(default_factory=DraftSettings)
    undo: UndoSettings = Field(default_factory=UndoSettings)
    budgets: BudgetSettings = Field(default_factory=BudgetSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    tasks: TaskSettings = Field(default_factory=TaskSettings)
    schedules: ScheduleSettings = Field(default_factory=ScheduleSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    recall: RecallSettings = Field(default_factory=RecallSettings)
    review: ReviewSettings = Field(default_factory=ReviewSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    browser: BrowserSettings = Field(default_factory=BrowserSettings)
    mcp_servers: dict[ServerName, McpServer] = Field(default={}, alias="mcpServers")
    voice: VoiceSettings = Field(default_factory=VoiceSettings)
    telegram: TelegramSettings = Field(default_factory=TelegramSettings)
    slack: SlackSettings = Field(default_factory=SlackSettings)
    discord: DiscordSettings = Field(default_factory=DiscordSettings)
    matrix: MatrixSettings = Field(default_factory=MatrixSettings)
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

    @model_validator(mode="before")
    @classmethod
    def _mcp_tools_as_offered(cls, config: Any) -> Any:
        return with_offered_names(config)

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        shipped = [name for name, table in self if isinstance(table, PlatformSettings) and name not in self.channels]
        platforms = (*shipped, "web", *self.channels)
        for route in self.routes:
            if route.platform.lower() not in ("", *platforms):
                raise ValueError(f"a route names the platform {route.platform!r}; there are {', '.join(platforms)}")
            if route.agent != "main" and route.agent not in self.agents:
                raise ValueError(f"a route names the agent {route.agent!r}, but there is no [agents.{route.agent}]")
        for name, hook in self.webhooks.items():
            if hook.agent != "main" and hook.agent not in self.agents:
                known = ", ".join(dict.fromkeys(("main", *self.agents)))
                raise ValueError(f"the webhook {name} names the agent {hook.agent!r}; there are {known}")
            if hook.deliver.startswith(tuple(f"{platform}:#" for platform in shipped)):
                problem = f"{hook.deliver!r} is a chat's name; give its id, which /whoami shows there"
                raise ValueError(f"webhooks.{name}.deliver: {problem}")
        check_names(self.rules, self.agents, self.access.people)
        return self

    @model_validator(mode="after")
    def _index_can_be_erased(self) -> Self:
        if self.store.in_memory and self.recall.index:
            raise ValueError("recall.index would outlive a store in memory, and nothing would erase it; remove one")
        return self
