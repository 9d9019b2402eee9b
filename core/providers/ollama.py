"""Notices when Ollama drops the start of a conversation, which it does without a word."""

from collections.abc import Callable

from core.compaction.budget import fixed_size, size
from core.contracts.messages import Reply
from core.contracts.models import ModelError, ModelRequest
from core.providers.remote import Remote


class Ollama:
    """The window can't be set in a request, and is known only once the model is loaded."""

    def __init__(self, remote: Remote, on_window: Callable[[int], None]) -> None:
        self._remote, self._on_window = remote, on_window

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
        if (tokens := fixed_size(request) + size(request.messages)) > window:
            raise ModelError(
                f"Ollama runs {self._remote.endpoint.choice.name} with a window of {window:,} tokens and would drop "
                f"part of these {tokens:,}; start it with a larger OLLAMA_CONTEXT_LENGTH.",
                "overflow",
            )
        return True

    async def _window(self) -> int | None:
        endpoint = self._remote.endpoint
        try:
            running = await self._remote.connection.get(endpoint.base_url.rstrip("/").removesuffix("/v1") + "/api/ps")
        except ModelError:  # Ollama's cloud has no such list, and reports an overflow itself.
            return None
        names = (endpoint.choice.name.lower(), f"{endpoint.choice.name.lower()}:latest")
        return next((m.get("context_length") for m in running.get("models") or () if m["name"].lower() in names), None)
