"""Settings for what wakes sessions: a cluster of several machines, or a plug-in."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from .fields import Section
from .http import host_and_port
from .plugins import PLUGIN_URL


class RuntimeSettings(Section):
    """What wakes sessions. Left out, the daemon does it alone."""

    url: str = Field(
        default="",
        pattern=PLUGIN_URL,
        description="A runtime from another package, as `NAME://…`, where `NAME` is a `sayso.runtimes` entry point.",
    )
    temporal: str = Field(
        default="",
        pattern=r"^([^\s/]+:\d{1,5})?$",
        description="A Temporal server, as `host:7233`. It makes this home a cluster, which needs a PostgreSQL store.",
    )
    namespace: str = Field(default="default", min_length=1, description="Temporal's namespace.")
    task_queue: str = Field(
        default="sayso", min_length=1, description="Clusters that share a namespace need a different one each."
    )
    tls: bool = Field(default=False, description="Reach Temporal over TLS. Setting `TEMPORAL_API_KEY` turns it on too.")
    max_sessions: int = Field(default=200, ge=1, le=10_000, description="Sessions that one worker runs at once.")
    worker_listen: str = Field(
        default="",
        description="Where a worker serves `/healthz` and `/metrics`, such as `0.0.0.0:8643`. Left out, nowhere.",
    )

    @field_validator("worker_listen")
    @classmethod
    def _is_address(cls, value: str) -> str:
        if value:
            host_and_port(value)
        return value

    @model_validator(mode="after")
    def _is_one_runtime(self) -> Self:
        if self.url and self.temporal:
            raise ValueError("url and temporal each name a runtime, so set only one of them")
        return self
