"""A tool as a model is offered it, a call to one, and how a call can end."""

from dataclasses import dataclass
from typing import Any, Literal

from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call to a tool, by a model, a person or a workflow."""

    id: str
    name: Verbatim
    arguments: str
    """JSON text exactly as the caller wrote it, so possibly invalid."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as a model is offered it. `parameters` is a JSON Schema."""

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
"""How a call ended. "unknown" means that it was cut off while it ran."""
