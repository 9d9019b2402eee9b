"""The Chat Completions wire format."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..contracts.attachments import Image
from ..contracts.journal import Reply, Result
from ..contracts.models import ModelRequest
from .effort import effort
from .endpoint import Endpoint
from .wire import CallDraft, Ending, HttpPost, Images, Json, ReplyDraft, Wire, as_text, own, portable

_REASONS: dict[Ending, tuple[str, ...]] = {
    "length": ("length", "max_tokens", "model_length"),
    "filtered": ("recitation", "language"),
    "declined": ("content_filter", "safety", "sensitive", "refusal", "blocklist", "prohibited_content", "spii"),
    "bad call": ("function_call_filter", "malformed_function_call", "unexpected_tool_call", "too_many_tool_calls"),
    "overflow": ("model_context_window_exceeded",),
    "broken": ("error", "abort", "network_error", "insufficient_system_resource", "malformed_response"),
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons}


def post(endpoint: Endpoint, request: ModelRequest, images: Images) -> HttpPost:
    choice, preset = endpoint.choice, endpoint.preset
    messages = list(_messages(endpoint, request, images))
    if preset.cache_marks_for and choice.name.startswith(preset.cache_marks_for):
        _mark_for_cache(messages[0])
        _mark_for_cache(messages[-1])
    body: Json = {"model": choice.name, "stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        body["tools"] = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in request.tools
        ]
    if endpoint.max_output:
        body[preset.max_output_field] = endpoint.max_output
    if choice.reasoning == "none" and preset.no_reasoning:
        body |= preset.no_reasoning
    elif choice.reasoning:
        body["reasoning_effort"] = effort(choice)
    return HttpPost("chat/completions", body | {"messages": messages})


def _messages(endpoint: Endpoint, request: ModelRequest, images: Images) -> Iterator[Json]:
    if request.system:
        yield {"role": "system", "content": request.system}
    from_tools: list[tuple[str, Image]] = []
    for position, message in enumerate((*request.messages, None)):
        if isinstance(message, Result):
            from_tools += [(message.call_id, image) for image in images.get(position, ())]
            yield {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
            continue
        if from_tools:  # A tool message holds only text, and nothing may come between a reply's results.
            calls, shown = zip(*from_tools, strict=True)
            yield _user(
                f"[Sayso] These images are part of the results above. In order, from: {', '.join(calls)}", shown
            )
            from_tools = []
        if isinstance(message, Reply):
            yield _assistant(endpoint, message)
        elif message:
            yield _user(message.text, images.get(position, ()))


def _user(text: str, images: Sequence[Image]) -> Json:
    parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts] if parts else text}


def _assistant(endpoint: Endpoint, reply: Reply) -> Json:
    preset, opaque = endpoint.preset, own(reply, endpoint)
    message: Json = {"role": "assistant", "content": reply.text, **preset.foreign_reply}
    message |= {name: opaque[name] for name in preset.reasoning_fields if name in opaque}
    extras = opaque.get("call_fields") or [preset.foreign_call]
    if reply.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | dict(extras[position] if position < len(extras) else {})
            for position, call in enumerate(map(portable, reply.calls))
        ]
    return message


def _mark_for_cache(message: Json) -> None:
    if content := message["content"]:
        *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message["content"] = [*parts, last | {"cache_control": {"type": "ephemeral"}}]


class ChatReader:
    """Builds a reply from the events of a Chat Completions stream."""

    def __init__(self, draft: ReplyDraft) -> None:
        self._draft = draft
        self._by_index: dict[int, CallDraft] = {}

    def feed(self, event: Json) -> bool:
        draft = self._draft
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._count(usage)
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or choice.get("message") or {}
        draft.write(_text(delta.get("content")) or as_text(delta.get("refusal")))
        for name in ("reasoning_content", "reasoning"):
            if piece := _text(delta.get(name)):
                draft.opaque[name] = draft.opaque.get(name, "") + piece
        for detail in delta.get("reasoning_details") or ():
            _add_detail(draft.opaque.setdefault("reasoning_details", []), detail)
        for call in delta.get("tool_calls") or ():
            self._add_call(call, whole="delta" not in choice)
        if choice.get("finish_reason") and draft.ending in ("", "complete"):
            draft.ending = _ending(choice)
        return any(value or value == 0 for name, value in delta.items() if name != "role")

    def finish(self) -> None:
        if any(call.extra for call in self._draft.calls):
            self._draft.opaque["call_fields"] = [call.extra for call in self._draft.calls]

    def _add_call(self, piece: Json, *, whole: bool) -> None:
        calls, function = self._draft.calls, piece.get("function") or {}
        given, index, name = piece.get("id") or "", piece.get("index"), function.get("name") or ""
        # Servers leave out the index, give every call the same one, leave out the id, or repeat it in every piece.
        latest = calls[-1] if calls else None
        call = latest if index is None else self._by_index.get(index)
        if call and given and call.id not in ("", given):
            call = next((known for known in calls if known.id == given), None)
        elif call and name and call.name and _closed(call.arguments) and function.get("arguments"):
            call = None
        if call is None or whole:
            call = CallDraft()
            self._draft.add(call)
        if index is not None:
            self._by_index[index] = call
        call.id, call.name = call.id or given, call.name or name
        arguments = function.get("arguments")
        if call.arguments or arguments not in ({}, []):  # Some servers open a call with an empty object.
            call.arguments += as_text(arguments)
        if extra := piece.get("extra_content"):
            call.extra["extra_content"] = extra

    def _count(self, usage: Json) -> None:
        draft, details = self._draft, usage.get("prompt_tokens_details") or {}
        draft.input = int(usage.get("prompt_tokens") or 0)
        # Gemini may count thinking only in the total.
        draft.output = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - draft.input)
        draft.cache_read = int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
        draft.cache_write = int(details.get("cache_write_tokens") or 0)
        draft.cost = _cost(usage)


def _text(content: Any) -> str:
    """Text comes as it is, or as a list of parts."""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return "".join(as_text(part.get("text")) for part in content if part.get("type", "text") == "text")
    return as_text(content)


def _ending(choice: Json) -> Ending:
    """The most exact reason counts. Gemini puts its own after a colon, and OpenRouter passes one on in a field."""
    reasons = f"{choice['finish_reason']}:{choice.get('native_finish_reason') or ''}".lower().split(":")
    return next((_ENDINGS[reason] for reason in map(str.strip, reversed(reasons)) if reason in _ENDINGS), "complete")


def _cost(usage: Json) -> float | None:
    """With the person's own key, OpenRouter's `cost` is only its fee. Without, it already holds the upstream cost."""
    parts, upstream = [usage.get("cost")], (usage.get("cost_details") or {}).get("upstream_inference_cost")
    if usage.get("is_byok", parts == [0] and upstream):  # A relay may leave the flag out.
        parts.append(upstream)
    known = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return float(sum(known)) if len(known) == len(parts) else None


def _closed(arguments: str) -> bool:
    try:
        return arguments.endswith("}") and isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams a block of reasoning in fragments, and wants it back whole."""
    last: Any = details[-1] if details else {}
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    if field and not last.get("signature") and all(last.get(key) == piece.get(key) for key in ("type", "index")):
        joined = (last.get(field) or "") + (piece.get(field) or "")
        last |= {key: value for key, value in piece.items() if value} | {field: joined}
    else:
        details.append(dict(piece))


CHAT = Wire(post, ChatReader)
