"""Settings for long conversations."""

from pydantic import Field

from .fields import Duration, Section


class ContextSettings(Section):
    """How a conversation is kept within a model's window."""

    compact_at: float = Field(
        default=0.8, ge=0.1, le=0.95, description="The share of the window at which older messages are summarised."
    )
    spill_over: int = Field(
        default=48_000,
        ge=1000,
        description="Bytes above which a result or a message goes to a file. A small window lowers it.",
    )
    refresh_after: Duration = Field(
        default=4 * 3600, description="Idle time after which the next message gets a new system prompt."
    )
