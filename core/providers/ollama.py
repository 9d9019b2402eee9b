"""Notices when Ollama drops the start of a conversation, which it does without a word."""

import json
from collections.abc import Callable

from ..context.sizes import BYTES_A_TOKEN, fixed_size, size
from ..contracts.journal import Reply
from ..contracts.models import ModelError, ModelRequest
from .remote import Remote
from .wire import Json


class Ollama:
    """The window can't be set in a request, and is known only once the model is loaded."""

    def __init__(self, remote: Remote, on_window: Callable[[int], None]) -> None:
        self._remote, self._on_window = remote, on_window
        self._api = remote.endpoint.base_url.rstrip("/").removesuffix("/v1") + "/api"

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        loaded = await self._check(request)
        reply = await self._remote.complete(request, on_text)
        if not loaded:
            try:
                await self._check(request)
            except ModelError:
                on_text(None)
                raise
        return reply

    async def close(self) -> None:
        await self._remote.close()

    async def _check(self, request: ModelRequest) -> bool:
        """Raises if the request doesn't fit. False if Ollama doesn't say."""
        if not (window := await self._window()):
            return False
        self._on_window(window)
        estimate = fixed_size(request) + size(request.messages, self._remote.images)
        # Digits and some scripts take up to a token a byte, so the estimate clears only a request that is far smaller.
        if estimate > window or (estimate * BYTES_A_TOKEN > window and await self._counts_too_many(request)):
            raise ModelError(
                f"Ollama runs {self._remote.endpoint.choice.name} with a window of {window:,} tokens and would drop "
                "part of this request; start it with a larger OLLAMA_CONTEXT_LENGTH.",
                "overflow",
            )
        return True

    async def _counts_too_many(self, request: ModelRequest) -> bool:
        """Only Ollama's own API can be told not to truncate. It keeps the prompt that it reads for the real request."""
        body = await self._remote.as_chat(request)
        trial = {"model": body["model"], "tools": body.get("tools"), "messages": list(map(_native, body["messages"]))}
        trial |= {"truncate": False, "stream": False, "options": {"num_predict": 1}}
        if effort := body.get("reasoning_effort"):
            trial["think"] = False if effort == "none" else effort
        try:
            await self._remote.connection.post(f"{self._api}/chat", trial)
        except ModelError as error:  # Any other failure is for the real request to report.
            return error.kind == "overflow"
        return False

    async def _window(self) -> int | None:
        endpoint = self._remote.endpoint
        try:
            running = await self._remote.connection.get(f"{self._api}/ps")
        except ModelError:  # Ollama's cloud has no such list, and reports an overflow itself.
            return None
        names = (endpoint.choice.name.lower(), f"{endpoint.choice.name.lower()}:latest")
        return next((m.get("context_length") for m in running.get("models") or () if m["name"].lower() in names), None)


def _native(message: Json) -> Json:
    """A Chat Completions message as Ollama's own API takes it."""
    content = message["content"]
    parts: list[Json] = [{"text": content}] if isinstance(content, str) else content
    functions = [call["function"] for call in message.get("tool_calls", ())]
    return {
        "role": message["role"],
        "content": "".join(part.get("text", "") for part in parts),
        "images": [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part],
        "thinking": message.get("reasoning", ""),
        "tool_calls": [{"function": {"name": f["name"], "arguments": json.loads(f["arguments"])}} for f in functions],
    }
