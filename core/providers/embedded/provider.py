"""Starts the embedded server when it is first needed, and again if it dies."""

import asyncio
import contextlib
import json
import secrets
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ....config.load import Config
from ....config.model import ModelChoice
from ...contracts.journal import Reply
from ...contracts.models import ModelError, ModelRequest
from ...text.markup import clip
from ..endpoint import Endpoint
from ..facts import context_window
from ..fallback import NOTICE
from ..presets import DEMONSTRATION
from ..remote import Remote
from .weights import DEMONSTRATION_NOTICE, obtain


class Embedded:
    """The `Provider` for a model on this machine, which a child process of Sayso serves."""

    def __init__(self, choice: ModelChoice, config: Config) -> None:
        # Thinking takes minutes on a CPU, so it is off unless the config asks for it.
        thinking = {"chat_template_kwargs": {"enable_thinking": choice.reasoning not in ("", "none")}}
        self._choice = choice.model_copy(update={"extra": thinking | choice.extra, "reasoning": "", "retries": 1})
        self._config = config
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._remote: Remote | None = None

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        async with self._starting:
            if not (self._remote and self._process and self._process.returncode is None):
                await self.close()
                self._remote = await self._start()
            remote = self._remote
        reply = await remote.complete(request, on_text)
        if self._choice.name == DEMONSTRATION:
            return replace(reply, opaque=reply.opaque | {NOTICE: DEMONSTRATION_NOTICE})
        return reply

    async def close(self) -> None:
        remote, process, self._remote, self._process = self._remote, self._process, None, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate(b"")
        if remote:
            await remote.close()

    async def _start(self) -> Remote:
        choice, key = self._choice, secrets.token_urlsafe()
        path = await obtain(choice, self._config)
        settings = {"path": str(path), "context_window": context_window(choice), "key": key}
        with tempfile.TemporaryFile() as errors:
            pipe, script = asyncio.subprocess.PIPE, Path(__file__).with_name("serve.py")
            process = self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", script, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True
            )
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(settings).encode() + b"\n")
            async for line in process.stdout:
                if line.startswith(b"address "):
                    return Remote(Endpoint(choice, f"{line.split()[1].decode()}/v1", key), self._config.network)
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines() or ["it was killed"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise ModelError(f"The embedded model {choice.name} did not load: {clip(cause, 300)}.", "unavailable")
