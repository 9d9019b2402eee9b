"""A model that says what a test tells it to."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from ...core.contracts.calls import ToolCall
from ...core.contracts.ids import new_id
from ...core.contracts.journal import Reply
from ...core.contracts.models import ModelError, ModelRequest

Line = str | BaseModel | ToolCall | Sequence[ToolCall]


class ScriptedModel:
    """A model for tests, which gives its replies in order.

    Each is a text, a pydantic object (given as JSON), a call, a list of calls, or a function of the request.
    """

    def __init__(self, *replies: Line | Callable[[ModelRequest], Line]) -> None:
        self.replies = list(replies)
        """Those not yet given."""
        self.requests: list[ModelRequest] = []

    @staticmethod
    def call(tool: str, /, **arguments: Any) -> ToolCall:
        """A reply that calls this tool."""
        return ToolCall(f"call_{new_id()}", tool, to_json(arguments).decode())

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        """The next reply. Raises `ModelError` if none is left."""
        self.requests.append(request)
        if not self.replies:
            raise ModelError(f"The scripted model has no reply left for request {len(self.requests)}.")
        scripted = self.replies.pop(0)
        line = scripted(request) if callable(scripted) else scripted
        if isinstance(line, BaseModel):
            line = line.model_dump_json()
        if isinstance(line, str):
            on_text(line)
            return Reply(line)
        if isinstance(line, ToolCall):
            return Reply("", (line,))
        return Reply("", tuple(line))

    async def close(self) -> None:
        """Does nothing, as there is nothing to release."""
