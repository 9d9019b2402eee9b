"""Settings for one agent."""

from typing import Annotated

from pydantic import Field

from .fields import Duration, HomePath, Section

AgentName = Annotated[str, Field(max_length=100)]


class AgentSettings(Section):
    """An agent. `main` is the default one."""

    dir: HomePath | None = Field(default=None, description="Its folder: `AGENTS.md`, `.agents/skills/`, `agent.py`.")
    workspace: HomePath | None = Field(
        default=None, description="One folder for all its instances. Left out, each has its own."
    )
    model: str = Field(default="", description="Its model, if not the default one. Overrides `agent.py`.")
    tools: tuple[str, ...] | None = Field(
        default=None, description='The only tools that it may use, such as `["shell", "*_file"]`. Left out, all.'
    )
    max_iterations: int = Field(default=50, ge=1, le=10_000, description="Model calls in one turn.")
    turn_timeout: Duration = Field(
        default=1800, description="Working time in one turn. Waiting for a card doesn't count."
    )
