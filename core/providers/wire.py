"""What the wire formats have in common: a request's parts going out, and a reply taking shape coming in."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import takewhile
from typing import Any, Literal, Protocol

from pydantic_core import from_json

from ..contracts.attachments import Image
from ..contracts.calls import ToolCall
from ..contracts.journal import Reply
from ..contracts.models import ModelError, ModelRequest, UserMessage
from .endpoint import Endpoint

MAX_CALLS = 200

Json = dict[str, Any]
Ending = Literal["", "complete", "length", "filtered", "declined", "bad call", "overflow", "broken"]
"""A filter cuts a reply where it is, and what came before stands. Nothing stands of one that is declined."""


Images = Mapping[int, Sequence[Image]]
"""By the position of their message in the request."""


@dataclass(frozen=True, slots=True)
class HttpPost:
    """One HTTP request to a provider, ready to send."""

    path: str
    body: Json
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class CallDraft:
    """A tool call whose pieces are still arriving."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    extra: Json = field(default_factory=dict)


@dataclass(slots=True)
class ReplyDraft:
    """A reply as far as it has arrived."""

    write: Callable[[str], None]
    """Takes each piece of the text."""
    calls: list[CallDraft] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)
    ending: Ending = ""
    """Empty if the stream stops before the reply does."""
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None

    def add(self, call: CallDraft) -> None:
        if len(self.calls) >= MAX_CALLS:
            raise ModelError(f"The model made over {MAX_CALLS} tool calls in one reply, so none was run.")
        self.calls.append(call)

    def check(self) -> None:
        """Raises `TypeError` for a call that could not be stored."""
        for call in self.calls:
            call.id = str(call.id or "")  # A number will do.
            if not (isinstance(call.name, str) and isinstance(call.arguments, str)):
                raise TypeError(call)


class ReplyReader(Protocol):
    """Builds a reply from a provider's events. Each wire format has one."""

    def feed(self, event: Json) -> bool:
        """Add an event, or a whole unstreamed reply, to the draft. False if it was only a sign of life."""

    def finish(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Wire:
    """One wire format: how to write a request, and how to read its reply."""

    post: Callable[[Endpoint, ModelRequest, Images], HttpPost]
    reader: Callable[[ReplyDraft], ReplyReader]


def as_text(piece: object) -> str:
    """A piece of text as it was written. Workers AI sends one that reads as JSON, such as 6 or true, as that value."""
    if piece is None or isinstance(piece, str):
        return piece or ""
    return format(Decimal(repr(piece)), "f") if isinstance(piece, float) else json.dumps(piece, ensure_ascii=False)


def unanswered(request: ModelRequest) -> str:
    """All that people have said since the model's last answer, in lower case."""
    since = takewhile(lambda message: not isinstance(message, Reply) or message.calls, reversed(request.messages))
    return "\n".join(message.text for message in since if isinstance(message, UserMessage)).lower()


def own(reply: Reply, endpoint: Endpoint) -> Json:
    """The reply's opaque fields, if this model wrote it."""
    return reply.opaque if reply.origin == endpoint.label else {}


def portable(call: ToolCall) -> ToolCall:
    """A past call as every provider accepts it. Its result has already told the model what was wrong with it."""
    try:
        value = from_json(call.arguments, allow_inf_nan=False)
        json.dumps(value, allow_nan=False)  # 1e999 is read as infinity.
    except (ValueError, TypeError):
        value = None
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    return ToolCall(call.id, name, call.arguments if isinstance(value, dict) else "{}")


def in_order(reply: Reply, layout: Sequence[Json]) -> Iterator[tuple[Json, str | ToolCall | None]]:
    """A reply's reasoning, text and calls in the order that they came in, each with the provider's own fields.

    An entry of `layout` has those `fields`, and the number of `characters` of the text or the flag `call` if it
    stands for either. The text and the calls come from the reply itself, whose secrets have been masked.
    """
    text, calls = reply.text, [portable(call) for call in reply.calls]
    texts_left = sum("characters" in entry for entry in layout)
    parts: list[tuple[Json, str | ToolCall | None]] = []
    for entry in layout:
        if "characters" in entry:
            texts_left -= 1
            size = entry["characters"] if texts_left else len(text)
            parts.append((entry["fields"], text[:size]))
            text = text[size:]
        elif "call" not in entry:
            parts.append((entry["fields"], None))
        elif calls:
            parts.append((entry["fields"], calls.pop(0)))
    parts += [({}, text), *(({}, call) for call in calls)]
    parts = [(fields, part) for fields, part in parts if not isinstance(part, str) or part.strip()]
    while parts and parts[-1][1] is None:  # Reasoning that led to nothing is refused.
        parts.pop()
    yield from parts
