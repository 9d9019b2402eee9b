"""OpenAI's Responses wire format, with nothing stored on the server."""

import hashlib
from collections.abc import Iterator, Sequence

from ..contracts.attachments import Image
from ..contracts.calls import ToolCall
from ..contracts.journal import Reply, Result
from ..contracts.models import ModelRequest
from .effort import effort
from .endpoint import Endpoint
from .wire import CallDraft, HttpPost, Images, Json, ReplyDraft, Wire, as_text, in_order, own


def post(endpoint: Endpoint, request: ModelRequest, images: Images) -> HttpPost:
    choice = endpoint.choice
    body: Json = {"model": choice.name, "stream": True, "store": False, "instructions": request.system}
    if not choice.name.startswith(("gpt-3", "gpt-4")):  # These don't reason.
        body["include"] = ["reasoning.encrypted_content"]
    if request.session:  # A session's id names a person's account, so only a digest goes out.
        body["prompt_cache_key"] = hashlib.sha256(request.session.encode()).hexdigest()[:32]
    if request.tools:
        # Left out, `strict` is on, and makes every optional argument required.
        body["tools"] = [
            {"type": "function", "name": t.name, "description": t.description, "parameters": t.parameters}
            | {"strict": False}
            for t in request.tools
        ]
    if endpoint.max_output:
        body["max_output_tokens"] = endpoint.max_output
    if choice.reasoning:
        body["reasoning"] = {"effort": effort(choice)}
    return HttpPost("responses", body | {"input": list(_items(endpoint, request, images))})


def _items(endpoint: Endpoint, request: ModelRequest, images: Images) -> Iterator[Json]:
    for position, message in enumerate(request.messages):
        if isinstance(message, Reply):
            yield from _reply(message, own(message, endpoint).get("items", ()))
        elif isinstance(message, Result):
            output = _content(message.content, images.get(position, ()))
            yield {"type": "function_call_output", "call_id": message.call_id, "output": output}
        else:
            yield {"role": "user", "content": _content(message.text, images.get(position, ()))}


def _content(text: str, images: Sequence[Image]) -> str | list[Json]:
    parts = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in images]
    return [{"type": "input_text", "text": text}, *parts] if parts else text


def _reply(reply: Reply, layout: Sequence[Json]) -> Iterator[Json]:
    for fields, part in in_order(reply, layout):
        if isinstance(part, ToolCall):
            yield fields | {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments}
        elif part is None:
            yield fields
        elif fields:
            yield fields | {"content": [{"type": "output_text", "text": part, "annotations": []}]}
        else:
            yield {"role": "assistant", "content": part}


class ResponsesReader:
    """Builds a reply from the events of a Responses stream."""

    def __init__(self, draft: ReplyDraft) -> None:
        self._draft = draft
        self._layout: list[Json] = []
        self._streamed = 0
        """Characters of the open message that have arrived."""
        self._wrote = False

    def feed(self, event: Json) -> bool:
        kind: str = event.get("type", "")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self._write(as_text(event["delta"]))
        elif kind == "response.output_item.done":  # The copy in `.added` may be incomplete.
            self._add(event["item"])
        elif kind in ("response.completed", "response.incomplete"):
            self._end(event["response"])
        elif event.get("object") == "response":
            self._end(event)
        return kind.endswith((".delta", ".added", ".done"))

    def finish(self) -> None:
        if self._layout:
            self._draft.opaque["items"] = self._layout

    def _write(self, piece: str) -> None:
        if piece and self._wrote and not self._streamed:
            piece = "\n\n" + piece  # Another message in the same reply.
        self._streamed += len(piece)
        self._wrote |= bool(piece)
        self._draft.write(piece)

    def _add(self, item: Json) -> None:
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            self._layout.append({"fields": item})
        elif item["type"] == "function_call":
            self._draft.add(CallDraft(item.get("call_id") or "", item["name"], item.get("arguments") or ""))
            self._layout.append({"fields": {"id": item["id"]} if item.get("id") else {}, "call": True})
        elif item["type"] == "message":
            if not self._streamed:
                self._write("".join(as_text(p.get("text")) or as_text(p.get("refusal")) for p in item["content"]))
            fields = {key: value for key, value in item.items() if key != "content"}
            self._layout.append({"fields": fields, "characters": self._streamed})
            self._streamed = 0

    def _end(self, response: Json) -> None:
        draft, usage = self._draft, response.get("usage") or {}
        if not self._layout:
            for item in response.get("output") or ():
                self._add(item)
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            draft.ending = "declined"
        elif response.get("status") in ("failed", "cancelled"):
            draft.ending = "broken"
        else:
            draft.ending = "length" if reason or response.get("status") == "incomplete" else "complete"
        details = usage.get("input_tokens_details") or {}
        draft.input, draft.output = int(usage.get("input_tokens") or 0), int(usage.get("output_tokens") or 0)
        draft.cache_read = int(details.get("cached_tokens") or 0)
        draft.cache_write = int(details.get("cache_write_tokens") or 0)


RESPONSES = Wire(post, ResponsesReader)
