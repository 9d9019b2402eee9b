"""A tool as a model is offered it, a call to one, and how a call can end."""

from dataclasses import dataclass
from typing import Any, Literal

from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: Verbatim
    arguments: str
    """JSON text exactly as the caller wrote it, so possibly invalid."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: Verbatim
    description: str
    parameters: dict[str, Any]


Status = Literal[
    "ok",
    "error",
    "blocked",
    "denied",
    "expired",
    "cancelled",
    "undeliverable",
    "waiting",
    "skipped",
    "unknown",
]
