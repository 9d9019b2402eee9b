"""Connections to MCP servers that hold each message to a size. The SDK's own keep whatever a server sends."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

log = logging.getLogger(__name__)

MAX_MESSAGE = 70_000_000
"""Bytes. This leaves room for a result whose files are at their limit, in base64."""
_GRACE = 2.0
"""Seconds that a server has to end by itself, and again after SIGTERM."""
_HTTP_TIMEOUT = httpx2.Timeout(30, read=300)
"""Reads may take long, because a server holds a stream of events open."""
_OVERSIZED = f"it sent a message over the limit of {MAX_MESSAGE:,} bytes"

_Streams = tuple[Any, Any]
"""The messages from a server, and those to it. The SDK has no public name for their types."""
Complain = Callable[[str], None]
"""Is told why a connection is about to be dropped."""


@contextlib.asynccontextmanager
async def stdio(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path | None, errors: TextIO, complain: Complain
) -> AsyncIterator[_Streams]:
    """Start a server, and exchange one line of JSON for each message."""
    pipe, env = asyncio.subprocess.PIPE, {**get_default_environment(), **env}
    server = await asyncio.create_subprocess_exec(
        *argv, stdin=pipe, stdout=pipe, stderr=errors, env=env, cwd=cwd, limit=MAX_MESSAGE, start_new_session=True
    )
    assert server.stdin and server.stdout
    stdin, stdout = server.stdin, server.stdout
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with deliver, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            try:
                while line := await stdout.readline():
                    await deliver.send(_parsed(line))
            except ValueError:
                complain(_OVERSIZED)

    async def write() -> None:
        with to_send, deliver, contextlib.suppress(OSError):
            async for sent in to_send:
                stdin.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await stdin.drain()

    tasks = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        stdin.close()
        await _end(server, stdout)


def _parsed(line: bytes) -> SessionMessage | Exception:
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False))
    except ValueError as error:
        log.info("An MCP server printed a line that is no message: %s", line[:200].decode(errors="replace").rstrip())
        return error


async def _end(server: asyncio.subprocess.Process, stdout: asyncio.StreamReader) -> None:
    """As the protocol has it: once its input is closed, the server gets time to end, then SIGTERM, then SIGKILL."""

    async def ended() -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                while await stdout.read(2**20):
                    pass
                await server.wait()
                return True
        return False

    for number in (signal.SIGTERM, signal.SIGKILL):
        if await ended():
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, number)
    await ended()


@contextlib.asynccontextmanager
async def http(url: str, headers: Mapping[str, str], complain: Complain) -> AsyncIterator[_Streams]:
    async def cap(response: httpx2.Response) -> None:
        # A few kilobytes can unpack to gigabytes.
        if response.headers.get("content-encoding", "identity") != "identity":
            complain(why := "it compressed its answer, though it was asked not to")
            raise httpx2.DecodingError(why)
        # An event stream has no end, and the SDK caps each of its events.
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream") or response.is_error:
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Capped(response.stream, complain)

    async with (
        httpx2.AsyncClient(
            headers={**headers, "Accept-Encoding": "identity"}, timeout=_HTTP_TIMEOUT, event_hooks={"response": [cap]}
        ) as client,
        streamable_http_client(url, http_client=client, max_sse_event_size=MAX_MESSAGE) as streams,
    ):
        yield streams


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, complain: Complain) -> None:
        self._body, self._complain = body, complain

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > MAX_MESSAGE:
                self._complain(_OVERSIZED)
                raise httpx2.ReadError(_OVERSIZED)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
