"""What a prompt gives back, and reading an answer as typed data."""

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, TypeVar

import pydantic
from pydantic import Field, TypeAdapter, ValidationError

from ...core.contracts.calls import Status, ToolCall
from ...core.contracts.tools import ToolError
from ...core.contracts.turns import Outcome
from ...core.loop.outcomes import reported_calls

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

_FENCED = re.compile(r"^```\w*[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pydantic.dataclasses.dataclass(frozen=True, slots=True)
class CallMade:
    """One call to a tool, and what came of it.

    Its result is left out when it is written as JSON or as text. So code that returns a `Result` doesn't pass on all
    that the tools read, whether to a webhook's sender, a chat or a model.
    """

    name: str
    arguments: Any
    status: Status
    """Such as "ok", "error", "denied" or "blocked"."""
    result: Annotated[str | None, Field(exclude=True)] = field(default=None, repr=False)
    """The tool's output or error, or why it did not run, with secrets masked. None if there is none to give."""
    full_result_in: Annotated[str, Field(exclude=True)] = field(default="", repr=False)
    """Empty unless `result` was cut at a limit. Then it is the id of the session whose journal has all of it."""
    preview: Annotated[str, Field(exclude=True)] = field(default="", repr=False)
    """Empty unless `approve` is being asked about the call. Then it is what the card shows, such as a draft's diff."""


@dataclass(frozen=True, slots=True)
class Result(Generic[T_co]):
    """What a prompt gives back: the answer, and the calls that led to it."""

    output: str
    iterations: int
    """Model calls."""
    tool_calls: tuple[CallMade, ...]
    data: T_co
    """The validated answer, if `result=` was given."""


def result_of(outcome: Outcome, data: T) -> Result[T]:
    """A stored outcome, as the `Result` that code is given."""
    return Result(outcome.output, outcome.iterations, calls_made(outcome), data)


def calls_made(outcome: Outcome) -> tuple[CallMade, ...]:
    """The calls of a stored outcome, each with its result."""
    calls = []
    for reported in reported_calls(outcome):
        kept = reported.result
        text = kept.text if kept else None
        full_result_in = kept.session if kept and kept.cut else ""
        calls.append(CallMade(reported.call.name, arguments_of(reported.call), reported.status, text, full_result_in))
    return tuple(calls)


def arguments_of(call: ToolCall) -> Any:
    """A call's arguments as data, or as the text that the model wrote if that isn't JSON."""
    try:
        return json.loads(call.arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return call.arguments


class AgentError(ToolError):
    """A turn that did not end in an answer. Its `result` has how far it got.

    If a tool lets it pass, the model is told.
    """

    def __init__(self, status: str, result: Result[None]) -> None:
        super().__init__(result.output or f"The turn was {status}.")
        self.status = status
        """One of "failed", "capped", "stopped" and "invalid" (no answer matched `result=`).

        A question that got no answer may also be "expired" or "undeliverable".
        """
        self.result = result


class Shape(Generic[T]):
    """The type that an answer must have: how it is asked for, and how it is read.

    It asks in words, so that it works with every model and leaves the cached tool list as it is.
    """

    def __init__(self, shape: type[T]) -> None:
        self._adapter = TypeAdapter(shape)

    @property
    def request(self) -> str:
        """The words that ask a model for an answer of this type."""
        schema = json.dumps(self._adapter.json_schema(), separators=(",", ":"))
        return f"Give your final answer as JSON alone, valid against this JSON Schema:\n{schema}"

    def read(self, answer: str) -> T:
        """The answer, or else its last fenced block, as a value of this type. Raises `ValidationError`."""
        try:
            return self._adapter.validate_json(answer)
        except ValidationError:
            blocks = _FENCED.findall(answer)
            if not blocks:
                raise
            return self._adapter.validate_json(blocks[-1])


def problems(error: ValidationError, whole: str = "the whole") -> str:
    """The first ten faults that pydantic found, on one line. `whole` names the place of one that has no field."""
    found = []
    for fault in error.errors()[:10]:
        place = ".".join(map(str, fault["loc"])) or whole
        found.append(f"{place}: {fault['msg']}".replace("Value error, ", ""))
    if error.error_count() > len(found):
        found.append(f"and {error.error_count() - len(found)} more")
    return "; ".join(found)
