"""Settings for scheduled jobs."""

from zoneinfo import ZoneInfo

from pydantic import Field

from .fields import Duration, Section


class ScheduleSettings(Section):
    """Scheduled jobs."""

    timezone: ZoneInfo | None = Field(
        default=None,
        description="The zone for people who have [none of their own](time.md), and for triggers. "
        "Else `TZ`, else the machine's.",
    )
    shortest: Duration = Field(default=60, description="The shortest time that `every` accepts.")
    max_jobs: int = Field(default=100, ge=0, le=100_000, description="Jobs in one instance.")
