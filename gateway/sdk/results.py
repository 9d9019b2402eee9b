"""What a prompt gives back, and reading an answer as typed data."""

import json
import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from ...core.contracts.calls import Status
from ...core.contracts.tools import ToolError
from ...core.contracts.turns import Outcome
from .views import arguments_of

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

_FENCED = re.compile(r"^```\w*[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class CallMade:
    name: str
    arguments: Any
    status: Status
    """Such as "ok", "error", "denied" or "blocked"."""


@dataclass(frozen=True, slots=True)
class Result(Generic[T_co]):
    output: str
    iterations: int
    """Model calls."""
    tool_calls: tuple[CallMade, ...]
    data: T_co
    """The validated answer, if `result=` was given."""


def result_of(outcome: Outcome, data: T) -> Result[T]:
    calls = tuple(CallMade(call.name, arguments_of(call), status) for call, status in outcome.tool_calls)
    return Result(outcome.output, outcome.iterations, calls, data)


class AgentError(ToolError):
    """The turn did not end in an answer. If a tool lets it pass, the model is told."""

    def __init__(self, status: str, result: Result[None]) -> None:
        super().__init__(result.output or f"The turn was {status}.")
        self.status = status
        """One of "failed", "capped", "stopped" and "invalid" (no answer matched `result=`)."""
        self.result = result


class Shape(Generic[T]):
    """Asks in words, so that it works with every model and leaves the cached tool list as it is."""

    def __init__(self, shape: type[T]) -> None:
        self._adapter = TypeAdapter(shape)

    @property
    def request(self) -> str:
        schema = json.dumps(self._adapter.json_schema(), separators=(",", ":"))
        return f"Give your final answer as JSON alone, valid against this JSON Schema:\n{schema}"

    def read(self, answer: str) -> T:
        """Raises `ValidationError`."""
        try:
            return self._adapter.validate_json(answer)
        except ValidationError:
            if not (blocks := _FENCED.findall(answer)):
                raise
            return self._adapter.validate_json(blocks[-1])


def problems(error: ValidationError, whole: str = "the whole") -> str:
    found = (f"{'.'.join(map(str, e['loc'])) or whole}: {e['msg']}" for e in error.errors()[:10])
    more = f"; and {error.error_count() - 10} more" if error.error_count() > 10 else ""
    return "; ".join(found).replace("Value error, ", "") + more
