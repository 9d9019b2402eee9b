"""The SDK's two HTTP transports, with each message held to a size."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from ...config.network import Network
from ..contracts.ids import new_id
from .connection import HangUp
from .messages import MAX_MESSAGE, OVERSIZED, Streams

_TIMEOUT = httpx2.Timeout(30, read=None)
"""A server holds a stream of events open, and may be silent on it. Each request has the server's `timeout`."""
_IS_PROBE = "sayso.probe"


class Unacceptable(httpx2.RequestError):
    """An answer that Sayso refuses to read."""


@dataclass
class Streamable:
    """Streamable HTTP. A request that fails leaves the session, and the other requests on it, alone."""

    network: Network
    url: str
    headers: Mapping[str, str]
    auth: httpx2.Auth | None
    last_status: int = 0
    """That of the latest answer to a POST. The SDK doesn't pass it on."""

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Streams]:
        async with _client(self.network, self.headers, self.auth) as client:
            client.event_hooks["response"].append(partial(self._see, client))
            async with streamable_http_client(
                self.url, http_client=client, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
            ) as streams:
                yield streams

    async def _see(self, client: httpx2.AsyncClient, response: httpx2.Response) -> None:
        request = response.request
        if request.method != "POST" or _IS_PROBE in request.extensions:
            return
        self.last_status = response.status_code
        if response.status_code == 400 and MCP_SESSION_ID in request.headers and await _is_forgotten(client, request):
            response.status_code = 404  # What the protocol says for a lost session, and so what the SDK understands.


async def _is_forgotten(client: httpx2.AsyncClient, refused: httpx2.Request) -> bool:
    """Whether a 400 was about the session, and not about that one request. If so, even a ping gets it."""
    wanted = (MCP_SESSION_ID, "mcp-protocol-version", "accept")
    headers = {name: refused.headers[name] for name in wanted if name in refused.headers}
    ping = {"jsonrpc": "2.0", "id": new_id(), "method": "ping"}
    async with client.stream("POST", refused.url, json=ping, headers=headers, extensions={_IS_PROBE: True}) as answer:
        return answer.status_code in (400, 404)


@contextlib.asynccontextmanager
async def sse(
    network: Network, url: str, headers: Mapping[str, str], auth: httpx2.Auth | None, hang_up: HangUp
) -> AsyncIterator[Streams]:
    """The older transport: one stream brings all the answers, and the session lasts as long as that does."""

    async def end_if_refused(response: httpx2.Response) -> None:
        """The SDK sends nothing more after a refusal, but leaves its caller waiting. `auth` may yet mend a 401."""
        is_for_auth = auth is not None and response.status_code in (401, 403)
        if response.request.method == "POST" and response.is_error and not is_for_auth:
            hang_up(f"it answered with HTTP {response.status_code}")

    async def end_quietly(response: httpx2.Response) -> None:
        if response.request.method == "GET":
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Unbroken(response.stream)

    def make_client(*_: object, **__: object) -> httpx2.AsyncClient:
        return _client(network, headers, auth, end_if_refused, end_quietly)

    async with sse_client(url, httpx_client_factory=make_client, max_sse_event_size=MAX_MESSAGE) as streams:
        yield streams


def _client(
    network: Network,
    headers: Mapping[str, str],
    auth: httpx2.Auth | None,
    *hooks: Callable[[httpx2.Response], Awaitable[None]],
) -> httpx2.AsyncClient:
    headers = {**headers, "Accept-Encoding": "identity"}
    return network.httpx2_client(headers=headers, auth=auth, timeout=_TIMEOUT, event_hooks={"response": [_cap, *hooks]})


async def _cap(response: httpx2.Response) -> None:
    # A few kilobytes can unpack to gigabytes.
    if response.headers.get("content-encoding", "identity") != "identity":
        raise Unacceptable("it compressed its answer, though it was asked not to")
    # An event stream has no end, and the SDK caps each of its events.
    if not response.headers.get("content-type", "").lower().startswith("text/event-stream") or response.is_error:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Capped(response.stream)


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            size += len(chunk)
            if size > MAX_MESSAGE:
                raise Unacceptable(OVERSIZED)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


class _Unbroken(httpx2.AsyncByteStream):
    """A stream that simply ends when its connection breaks. The SDK would log a traceback for a server's restart."""

    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(httpx2.TransportError):
            async for chunk in self._body:
                yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
