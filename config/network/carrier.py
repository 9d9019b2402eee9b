"""Carries the requests of httpx, and of its successor httpx2, over aiohttp.

So there is one connector for all, and httpx's own pool, which takes time quadratic in the number of open streams, is
not used. httpx-aiohttp does the same, but reports a connection that broke after the request as one never made.
"""

from collections.abc import AsyncIterator, Callable
from types import ModuleType
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from .failures import NetworkError, why_not_connected

_FAILURES = (aiohttp.ClientError, HttpProcessingError)
_NOT_ADDED = ("User-Agent", "Accept", "Accept-Encoding", "Content-Type")


class Body:
    """An answer's bytes. A subclass is also the `AsyncByteStream` of one library."""

    library: ModuleType

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._response.content.read(16_384):
                yield chunk
        except _FAILURES as error:
            raise _translated(error, self.library) from error

    async def aclose(self) -> None:
        self._response.release()


class Carrier:
    """A transport. A subclass is also the `AsyncBaseTransport` of the library that its `body` is for."""

    body: type[Body]

    def __init__(self, open_session: Callable[..., aiohttp.ClientSession]) -> None:
        self._open_session = open_session
        self._session: aiohttp.ClientSession | None = None
        """Opened at the first request, since a client may be made before there is an event loop."""

    async def handle_async_request(self, request: Any) -> Any:
        library, seconds = self.body.library, request.extensions.get("timeout", {})
        if self._session is None:
            self._session = self._open_session(
                cookie_jar=aiohttp.DummyCookieJar(), skip_auto_headers=_NOT_ADDED, auto_decompress=False
            )
        try:
            data = request.content or None
        except library.RequestNotRead:
            data = request.stream
        try:
            response = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True).with_user(None),  # httpx has made a header of the credentials.
                headers=[(name, value) for name, value in _headers(request) if name.lower() != "transfer-encoding"],
                data=data,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=seconds.get("connect"), sock_read=seconds.get("read")),
                server_hostname=request.extensions.get("sni_hostname"),
            )
        except _FAILURES as error:
            raise _translated(error, library) from error
        except ValueError as error:
            raise library.LocalProtocolError("its address or one of its headers is malformed") from error
        extensions = {"http_version": b"HTTP/1.1"}
        if response.reason:
            extensions["reason_phrase"] = response.reason.encode(errors="replace")
        return library.Response(
            response.status, headers=response.raw_headers, stream=self.body(response), extensions=extensions
        )

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


def _headers(request: Any) -> list[tuple[str, str]]:
    return [(name.decode(), value.decode()) for name, value in request.headers.raw]


def _translated(error: Exception, library: ModuleType) -> Exception:
    """As the library would raise it. aiohttp's own words are left out, since they may hold the URL, and so a key."""
    match error:
        case NetworkError():
            kind, cause = library.ConnectError, str(error)
        case aiohttp.ClientSSLError():
            kind, cause = library.ConnectError, "it did not answer in TLS"
        case aiohttp.ClientConnectorError():
            kind, cause = library.ConnectError, why_not_connected(error.os_error)
        case aiohttp.ConnectionTimeoutError():
            kind, cause = library.ConnectTimeout, "it doesn't answer"
        case TimeoutError():
            kind, cause = library.ReadTimeout, "it fell silent"
        case aiohttp.InvalidURL() | aiohttp.NonHttpUrlClientError():
            kind, cause = library.UnsupportedProtocol, "its address is not an http or https URL"
        case aiohttp.ClientConnectionError() | aiohttp.ClientPayloadError():
            kind, cause = library.ReadError, "the connection broke"
        case _:
            kind, cause = library.RemoteProtocolError, "its answer is not valid HTTP"
    translated: Exception = kind(cause)
    return translated
