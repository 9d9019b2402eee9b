"""Settings for logs, and for how long things are kept."""

from typing import Literal

from pydantic import Field

from .fields import Duration, Section

_DAY = 86400


class LogSettings(Section):
    """The daemon's log, on standard error and in `logs/sayso.log` in home."""

    level: Literal["debug", "info", "warning", "error"] = Field(default="info", description="The least that is logged.")
    format: Literal["text", "json"] = Field(default="text", description="`json` writes one object a line.")
    max_megabytes: float = Field(default=10, gt=0, le=10_000, description="The size at which a new file begins.")
    files: int = Field(default=5, ge=1, le=1000, description="How many full files are kept.")


class RetentionSettings(Section):
    """How long finished things are kept. The daemon removes older ones every hour."""

    sessions: Duration | None = Field(
        default=None, description="Conversations, since they were last used. Left out, for ever."
    )
    work: Duration = Field(
        default=30 * _DAY,
        description="Request results, decided cards, ended workflow runs and tasks, failed sends, and the sessions "
        "of webhook deliveries and handlers.",
    )
    audit: Duration | None = Field(default=None, description="The audit log. Left out, for ever.")
