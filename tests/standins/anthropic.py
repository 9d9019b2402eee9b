"""A strict local server for Anthropic's Messages format. It always thinks, and binds its thinking to the prefix."""

import hashlib
import json
import re

from aiohttp import web

from tests.standins.model import KEY, Model, arguments_of, image_fault, pieces, written

FIELDS = {"model", "messages", "max_tokens", "stream", "system", "tools", "cache_control", "thinking", "output_config"}
FIELDS |= {"temperature"}
BINDING = "thinking-binding-controls-2026-08-01"
THINKING = {
    "claude-3-5-haiku-latest": set(),
    "claude-sonnet-4-20250514": {"enabled", "disabled"},
    "claude-haiku-4-5": {"enabled", "disabled"},
    "claude-opus-4-5-20251101": {"enabled", "disabled"},
    "claude-sonnet-4-6": {"enabled", "adaptive", "disabled"},
    "claude-haiku-5-5": {"adaptive", "disabled"},
    "claude-sonnet-5-5": {"adaptive", "between_tools"},
    "claude-opus-5-5": {"adaptive"},
    "claude-of-the-future": {"adaptive"},
}
"""The types of thinking that each model takes. Any other takes `adaptive` and `disabled`."""


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def prefix(body, length):
    return digest([body.get("system"), body.get("tools"), body["messages"][:length]])


def text_in(blocks):
    return "".join(block.get("text", "") for block in blocks)


class Anthropic(Model):
    path = "/v1/messages"

    def __init__(self):
        super().__init__()
        self._cache = {}
        self.offered = ["scripted"]
        self.workspace = ""
        """The workspace that each request must name, as with a key that belongs to none."""

    @property
    def env(self):
        return {"ANTHROPIC_API_KEY": KEY}

    @property
    def config(self):
        return {"model": {"provider": "anthropic", "name": "scripted", "base_url": self.url}}

    def _keyed(self, request):
        return request.headers.get("x-api-key") == KEY and "anthropic-version" in request.headers

    def _error(self, status, message, code=None):
        kind = "authentication_error" if status == 401 else "invalid_request_error"
        return web.json_response({"type": "error", "error": {"type": kind, "message": message}}, status=status)

    def _fault(self, body, headers):
        if unknown := body.keys() - FIELDS:
            return f"{unknown}: Extra inputs are not permitted"
        if not isinstance(body.get("max_tokens"), int):
            return "max_tokens: Field required"
        if "block_binding" in body.get("thinking", {}) and BINDING not in headers.get("anthropic-beta", ""):
            return "thinking.block_binding: Extra inputs are not permitted"
        if fault := self._workspace_fault(headers) or self._settings_fault(body):
            return fault
        messages = body["messages"]
        if not messages or messages[-1]["role"] != "user":
            return "the conversation must end with a user message"
        for position, message in enumerate(messages):
            blocks, before = message["content"], messages[position - 1]["content"] if position else []
            if not blocks or message["role"] not in ("user", "assistant"):
                return "a message needs a role and content"
            calls = {block["id"] for block in before if block["type"] == "tool_use"}
            if calls != {block.get("tool_use_id") for block in blocks[: len(calls)]}:
                return "each tool_use needs its tool_result at the start of the next message"
            if "thinking" in blocks[-1]["type"]:
                return "the final block of a message cannot be thinking"
            inner = [part for block in blocks if block["type"] == "tool_result" for part in block["content"]]
            for block in (*blocks, *inner):
                if fault := self._block_fault(block, body, position):
                    return fault
        return None

    def _workspace_fault(self, headers):
        named = headers.get("anthropic-workspace-id")
        if self.workspace and named is None:
            return "anthropic-workspace-id is required when authenticating with an identity-linked API key"
        if named is not None and named != (self.workspace or object()):
            return "anthropic-workspace-id header must be a valid workspace ID."
        return None

    async def _list(self, request):
        if fault := self._workspace_fault(request.headers):
            return self._error(400, fault)
        if not self._keyed(request):
            return self._error(401, "invalid x-api-key")
        return web.json_response({"data": [{"type": "model", "id": name} for name in self.offered]})

    def _settings_fault(self, body):
        model, thinking, effort = body["model"], body.get("thinking"), body.get("output_config", {}).get("effort")
        taken = THINKING.get(model, {"adaptive", "disabled"})
        if thinking and thinking["type"] not in taken:
            if thinking["type"] == "adaptive":
                return "adaptive thinking is not supported on this model"
            return f'"thinking.type.{thinking["type"]}" is not supported for this model.'
        if thinking and thinking["type"] == "enabled" and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
            return "`max_tokens` must be greater than `thinking.budget_tokens`, which is at least 1024"
        efforts = {"low", "medium", "high", "max"} | (set() if model == "claude-sonnet-4-6" else {"xhigh"})
        if effort and ("adaptive" not in taken or effort not in efforts):
            return "This model does not support this effort parameter."
        if "temperature" in body and taken and "enabled" not in taken:
            return "`temperature` is deprecated for this model."
        if not taken and body["max_tokens"] > 8192:
            return f"max_tokens: {body['max_tokens']} > 8192, which is the maximum allowed number of output tokens"
        return None

    def _block_fault(self, block, body, position):
        match block["type"]:
            case "text" if not block["text"].strip():
                return "text content blocks must contain non-whitespace text"
            case "tool_use" if not re.fullmatch(r"[\w-]+", block["id"], re.A):
                return "tool_use.id: String should match pattern"
            case "tool_result" if block.get("is_error") and any(part["type"] != "text" for part in block["content"]):
                return "all content must be type `text` if `is_error` is true"
            case "image":
                return image_fault("data:{media_type};{type},{data}".format(**block["source"]))
            case "thinking":
                own, _, bound = block["signature"].partition(".")
                if own != digest([body["model"], block["thinking"]]):
                    return "Invalid `signature` in `thinking` block"
                lenient = body.get("thinking", {}).get("block_binding") == {"prefix_mismatch_behavior": "drop_block"}
                if bound != prefix(body, position) and not lenient:
                    return "the `thinking` block is bound to a different conversation"
        return None

    def _as_chat(self, body):
        messages = [{"role": "system", "content": text_in(body["system"])}] if "system" in body else []
        for message in body["messages"]:
            blocks = message["content"]
            results = [block for block in blocks if block["type"] == "tool_result"]
            calls = [
                {"id": b["id"], "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
                for b in blocks
                if b["type"] == "tool_use"
            ]
            for result in results:
                messages += [
                    {"role": "tool", "tool_call_id": result["tool_use_id"], "content": text_in(result["content"])}
                ]
            if len(results) < len(blocks):
                messages += [{"role": message["role"], "content": text_in(blocks), "tool_calls": calls}]
        tools = [{"function": tool | {"parameters": tool["input_schema"]}} for tool in body.get("tools", ())]
        return {"model": body["model"], "messages": messages} | ({"tools": tools} if "tools" in body else {})

    def _usage(self, body):
        """Only what was marked is cached, and `input_tokens` leaves it out."""
        total, length = len(json.dumps(body)) // 4, len(body["messages"])
        if "cache_control" not in body:
            return {"input_tokens": total}
        read = max(self._cache.get(prefix(body, n), 0) for n in range(length + 1))
        self._cache[prefix(body, length)] = total - 3
        return {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": total - 3 - read}

    async def _stream(self, request, body, answer):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        index = -1

        async def event(kind, **fields):
            await response.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

        async def start(**block):
            nonlocal index
            if index >= 0:
                await event("content_block_stop", index=index)
            await event("content_block_start", index=(index := index + 1), content_block=block)

        async def delta(kind, **fields):
            await event("content_block_delta", index=index, delta={"type": kind, **fields})

        await event("message_start", message={"content": [], "usage": self._usage(body) | {"output_tokens": 1}})
        await event("ping")
        await start(type="thinking", thinking="", signature="")
        for piece in pieces(answer.reasoning):
            await delta("thinking_delta", thinking=piece)
        signature = f"{digest([body['model'], answer.reasoning])}.{prefix(body, len(body['messages']))}"
        await delta("signature_delta", signature=signature)
        await event("an_event_of_the_future")
        await start(type="text", text="")
        async for piece in written(answer):
            await delta("text_delta", text=piece)
        for name, arguments in answer.calls:
            await start(type="redacted_thinking", data="c2VhbGVk")
            await start(type="tool_use", id=f"toolu_{next(self._ids)}", name=name, input={})
            for piece in ["", *pieces(arguments_of(arguments) if arguments else "")]:
                await delta("input_json_delta", partial_json=piece)
        await event("content_block_stop", index=index)
        reason = "max_tokens" if answer.cut_short else "tool_use" if answer.calls else "end_turn"
        usage = {"output_tokens": len(answer.text) // 4 + 1, "input_tokens": None}
        await event("message_delta", delta={"stop_reason": reason}, usage=usage)
        await event("message_stop")
        return response
