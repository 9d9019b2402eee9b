"""Makes the clients of httpx2, on which the libraries for MCP and for Hugging Face's hub are built."""

import ssl
from collections.abc import Callable
from typing import Any

import aiohttp
import httpx2
from socksio import SOCKSError

from ..hosts import Host
from .carrier import Body, Carrier
from .failures import HUNG_UP, NetworkError, why_proxy_failed, why_untrusted
from .proxies import ChooseProxy, UpstreamProxy
from .trust import Trust


class _Body(Body, httpx2.AsyncByteStream):
    library = httpx2


class _Transport(Carrier, httpx2.AsyncBaseTransport):
    body = _Body


def async_client(open_session: Callable[..., aiohttp.ClientSession], **options: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Transport(open_session), trust_env=False, **options)


def blocking_client(choose: ChooseProxy, trust: Trust, **options: Any) -> httpx2.Client:
    return httpx2.Client(transport=_BlockingTransport(choose, trust), trust_env=False, **options)


class _BlockingTransport(httpx2.BaseTransport):
    """Hands each request to httpx2's own transport for its proxy, since a thread has no event loop for aiohttp."""

    def __init__(self, choose: ChooseProxy, trust: Trust) -> None:
        self._choose, self._trust = choose, trust
        self._pools: dict[UpstreamProxy | None, httpx2.HTTPTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        is_plain_http = request.url.scheme == "http"
        server = Host(request.url.raw_host.decode().rstrip("."), request.url.port or (80 if is_plain_http else 443))
        try:
            proxy = self._choose(server, is_plain_http=is_plain_http)
            pool = self._pool(proxy)
        except NetworkError as error:
            raise httpx2.ProxyError(str(error)) from error
        is_connected = False

        def note_progress(event: str, details: dict[str, Any]) -> None:
            nonlocal is_connected
            is_connected |= event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT"

        request.extensions["trace"] = note_progress
        try:
            return pool.handle_request(request)
        except (httpx2.TransportError, SOCKSError) as error:
            if not is_connected and (cause := _why_not_connected(error, server, proxy)):
                raise httpx2.ProxyError(cause) from NetworkError(cause)  # The hub tries any other kind for minutes.
            raise

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _pool(self, proxy: UpstreamProxy | None) -> httpx2.HTTPTransport:
        if proxy not in self._pools:
            through = self._described(proxy) if proxy else None
            self._pools[proxy] = httpx2.HTTPTransport(verify=self._trust.context, proxy=through)
        return self._pools[proxy]

    def _described(self, proxy: UpstreamProxy) -> httpx2.Proxy:
        return httpx2.Proxy(
            f"{proxy.kind}://{Host(proxy.name, proxy.port)}",
            auth=(proxy.user, proxy.password) if proxy.authorization else None,
            ssl_context=self._trust.context if proxy.kind == "https" else None,
        )


def _why_not_connected(error: Exception, server: Host, proxy: UpstreamProxy | None) -> str:
    """Empty if neither a proxy nor a certificate is the cause."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        whose = f"{server}, or {proxy}," if proxy and proxy.kind == "https" else server
        return f"{whose} {why_untrusted(cause)}"
    if proxy is None:
        return ""
    if not isinstance(error, httpx2.ProxyError):
        return f"{proxy} {why_proxy_failed(cause) if cause else HUNG_UP}"
    status = str(error).partition(" ")[0]
    if proxy.speaks_http and status.isdecimal():
        return proxy.why_refused(int(status))
    return f"{proxy} refused: {str(error).rstrip('.')}"  # For SOCKS, these words are the library's own.
