"""Settings for child tasks and `/code`."""

from pydantic import Field

from .fields import Section


class TaskSettings(Section):
    """Limits on tasks and `/code`."""

    max_depth: int = Field(
        default=2, ge=0, le=10, description="Levels of tasks under a conversation. 0 removes the `task` tool."
    )
    max_running: int = Field(default=8, ge=1, le=100, description="Tasks that one conversation may have going at once.")
    max_per_turn: int = Field(
        default=24, ge=1, le=500, description="Tasks that one turn may start in all, its tasks' tasks included."
    )
    code_iterations: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="Model calls in a `/code` turn. Left out, four times the agent's `max_iterations`.",
    )
