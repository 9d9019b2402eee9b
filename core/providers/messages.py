"""Anthropic's Messages wire format, with prompt caching."""

import json
from collections.abc import Iterator, Sequence

from ..contracts.attachments import Image
from ..contracts.calls import ToolCall
from ..contracts.journal import Reply, Result
from ..contracts.models import ModelRequest
from .claude_thinking import BINDING_BETA, thinking_fields
from .endpoint import Endpoint
from .wire import CallDraft, HttpPost, Images, Json, ReplyDraft, Wire, as_text, in_order, own

_THINKING = ("thinking", "redacted_thinking")
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def post(endpoint: Endpoint, request: ModelRequest, images: Images) -> HttpPost:
    choice, cached = endpoint.choice, {"cache_control": {"type": "ephemeral"}}
    messages = _messages(endpoint, request, images)
    # The mark at the top follows the end of the conversation. The one on the system prompt serves new sessions.
    body: Json = {"model": choice.name, "stream": True, "max_tokens": endpoint.max_output, **cached}
    if request.tools:
        body["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
        ]
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, **cached}]
    thought = any(block["type"] in _THINKING for message in messages for block in message["content"])
    replays = thought and choice.provider == "anthropic"
    body |= thinking_fields(choice.name, choice.reasoning, body["max_tokens"], replays_thinking=replays)
    headers = {}
    if "block_binding" in body.get("thinking", ()):
        headers["Anthropic-Beta"] = ",".join(filter(None, (endpoint.own_headers.get("Anthropic-Beta"), BINDING_BETA)))
    return HttpPost("messages", body | {"messages": messages}, headers)


def _messages(endpoint: Endpoint, request: ModelRequest, images: Images) -> list[Json]:
    messages: list[Json] = []
    for position, message in enumerate(request.messages):
        if isinstance(message, Reply):
            if blocks := list(_reply(message, own(message, endpoint).get("blocks", ()))):
                messages.append({"role": "assistant", "content": blocks})
        elif isinstance(message, Result):
            if not isinstance(request.messages[position - 1], Result):
                messages.append({"role": "user", "content": []})
            messages[-1]["content"] += _result(message, images.get(position, ()))
            messages[-1]["content"].sort(key=lambda block: block["type"] != "tool_result")  # Results must come first.
        else:
            messages.append({"role": "user", "content": _content(message.text, images.get(position, ()))})
    return messages


def _result(result: Result, images: Sequence[Image]) -> list[Json]:
    """An error may hold only text, so its images follow it."""
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id}
    if result.status != "error":
        return [block | {"content": _content(result.content, images)}]
    after = _content(f"[Sayso] These images are part of the result of {result.call_id}.", images) if images else []
    return [block | {"content": _content(result.content, ()), "is_error": True}, *after]


def _content(text: str, images: Sequence[Image]) -> list[Json]:
    sources = [{"type": "base64", "media_type": image.media_type, "data": image.base64} for image in images]
    blocks: list[Json] = [{"type": "image", "source": source} for source in sources]
    return [*blocks, {"type": "text", "text": text if text.strip() else "(empty)"}]


def _reply(reply: Reply, layout: Sequence[Json]) -> Iterator[Json]:
    for fields, part in in_order(reply, layout):
        if isinstance(part, ToolCall):
            yield {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(part.arguments)}
        else:
            yield fields if part is None else {"type": "text", "text": part}


class MessagesReader:
    """Builds a reply from the events of a Messages stream."""

    def __init__(self, draft: ReplyDraft) -> None:
        self._draft = draft
        self._blocks: dict[int, Json] = {}
        self._usage: Json = {}

    def feed(self, event: Json) -> bool:
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._open(event["index"], event["content_block"])
            case "content_block_delta" if name := _DELTAS.get(event["delta"]["type"]):
                block, piece = self._blocks[event["index"]], as_text(event["delta"][name])
                block[name] = (block.get(name) or "") + piece
                if name == "text":
                    self._draft.write(piece)
            case "message_delta":
                self._count(event)
                self._stop(event["delta"])
            case "message":
                for index, block in enumerate(event["content"]):
                    self._open(index, block)
                self._count(event)
                self._stop(event)
            case _:
                return False
        return True

    def finish(self) -> None:
        draft, layout = self._draft, list[Json]()
        for block in self._blocks.values():
            if block["type"] == "tool_use":
                arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
                draft.add(CallDraft(block["id"], block["name"], arguments))
                layout.append({"fields": {}, "call": True})
            elif block["type"] == "text":
                layout.append({"fields": {}, "characters": len(block["text"])})
            elif block["type"] in _THINKING and (block.get("signature") or block.get("data")):
                layout.append({"fields": block})
        if any(entry["fields"] for entry in layout):
            draft.opaque["blocks"] = layout

    def _open(self, index: int, block: Json) -> None:
        self._blocks[index] = block
        if block["type"] == "text":
            block["text"] = as_text(block["text"])
            self._draft.write(block["text"])

    def _stop(self, message: Json) -> None:
        match message.get("stop_reason"):
            case "max_tokens":
                self._draft.ending = "length"
            case "refusal":
                self._draft.ending = "declined"
            case "schema_enforcement_failed":
                self._draft.ending = "bad call"
            case "model_context_window_exceeded":
                self._draft.ending = "overflow"
            case str():
                self._draft.ending = "complete"

    def _count(self, holder: Json) -> None:
        """Each report is a running total, and may leave out what hasn't changed."""
        draft, usage = self._draft, self._usage
        usage |= {name: count for name, count in (holder.get("usage") or {}).items() if isinstance(count, int)}
        draft.cache_read = usage.get("cache_read_input_tokens", 0)
        draft.cache_write = usage.get("cache_creation_input_tokens", 0)
        draft.input = usage.get("input_tokens", 0) + draft.cache_read + draft.cache_write
        draft.output = usage.get("output_tokens", 0)


MESSAGES = Wire(post, MessagesReader)
