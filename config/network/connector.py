"""The aiohttp connector that sends each request directly, or through the proxy for its URL."""

import asyncio
import logging
import ssl
from functools import lru_cache
from http import HTTPStatus
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from ..hosts import Host
from .failures import (
    HUNG_UP,
    PROXY_TIMEOUT,
    SOCKS_LIMIT,
    NetworkError,
    advice_if_local,
    why_proxy_failed,
    why_untrusted,
)
from .proxies import ChooseProxy, UpstreamProxy
from .trust import Trust

log = logging.getLogger(__name__)

MAX_HEADER = 100_000
"""The most bytes in one header of an answer. aiohttp's own limit is too low for the security policies of many sites."""
_KEEP_ALIVE = 30
"""Seconds for which an idle connection is kept."""


class NotConnected(aiohttp.ClientConnectorError, NetworkError):
    """A `NetworkError` in the form that aiohttp's users take for "nothing was sent"."""

    def __init__(self, request: aiohttp.ClientRequest, cause: str) -> None:
        super().__init__(request.connection_key, OSError(None, cause))

    def __str__(self) -> str:
        return str(self.strerror)

    def __repr__(self) -> str:
        return f"NotConnected({self.strerror!r})"


class Connector(aiohttp.BaseConnector):
    """Hands each request to one of several pools, since aiohttp's own connector knows neither SOCKS nor `NO_PROXY`.

    Plain HTTP goes to an HTTP proxy as a request for the whole URL, because many refuse a tunnel to port 80. With
    `always_tunnel` it goes through a tunnel, as a WebSocket does.
    """

    def __init__(self, choose: ChooseProxy, trust: Trust, *, limit: int, always_tunnel: bool = False) -> None:
        super().__init__(limit=limit)
        self._trust, self._always_tunnel = trust, always_tunnel
        self._choose = lru_cache(maxsize=256)(choose)
        self._warned_of: set[Host] = set()
        self._pools: dict[tuple[UpstreamProxy | None, bool], aiohttp.TCPConnector] = {}

    def session(self, *, has_proxies: bool, **options: Any) -> aiohttp.ClientSession:
        """A session that owns this connector. With no proxies, its requests are spared a middleware."""
        if has_proxies:
            options["middlewares"] = (*options.get("middlewares", ()), self._notice_refusal)
        options.setdefault("max_field_size", MAX_HEADER)
        return aiohttp.ClientSession(connector=self, **options)

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        if self.closed:
            raise aiohttp.ClientConnectionError("Connector is closed.")
        server = _server_of(req)
        try:
            proxy = self._choose(server, is_plain_http=not req.is_ssl())
            pool = self._prepare(req, proxy)
        except NetworkError as error:
            raise NotConnected(req, str(error)) from None
        if proxy is None:
            try:
                return await pool.connect(req, traces, timeout)
            except aiohttp.ClientConnectorCertificateError as error:
                assert isinstance(error.certificate_error, ssl.SSLCertVerificationError)
                raise NotConnected(req, f"{server} {why_untrusted(error.certificate_error)}") from None
        advice = "" if self._always_tunnel else advice_if_local(server)
        if advice and server not in self._warned_of:  # With plain HTTP, the proxy's error page passes for an answer.
            self._warned_of.add(server)
            log.warning("Requests to %s go through %s. %s.", server, proxy, advice)
        try:
            async with asyncio.timeout(PROXY_TIMEOUT):
                return await pool.connect(req, traces, timeout)
        except Exception as error:  # The libraries' errors share no narrower class, and may hold the password.
            cause = _why_not_through(proxy, server, error, is_tls=req.is_ssl())
        raise NotConnected(req, f"{cause}. {advice}" if advice else cause)

    async def close(self, *, abort_ssl: bool = False) -> None:
        await super().close()
        for pool in self._pools.values():
            await pool.close()

    async def _notice_refusal(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """With no tunnel, a proxy's demand for a password comes as if it were the server's answer."""
        response = await send(request)
        if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED and request.proxy and not request.is_ssl():
            response.close()
            proxy = self._choose(_server_of(request), is_plain_http=True)
            assert proxy is not None
            raise NotConnected(request, proxy.why_refused(response.status))
        return response

    def _prepare(self, request: aiohttp.ClientRequest, proxy: UpstreamProxy | None) -> aiohttp.TCPConnector:
        """Points the request at the proxy, and returns the pool for it."""
        needs_roots = request.is_ssl() or (proxy is not None and proxy.kind == "https")
        wants_plain_tunnel = not request.is_ssl() and (self._always_tunnel or "Upgrade" in request.headers)
        if proxy is None or not proxy.speaks_http or wants_plain_tunnel:
            request.update_proxy(None, None, None)
            return self._pool(proxy, needs_roots)
        credentials = {"Proxy-Authorization": proxy.authorization} if proxy.authorization else {}
        request.update_proxy(URL.build(scheme=proxy.kind, host=proxy.name, port=proxy.port), None, credentials)
        if not request.is_ssl():  # aiohttp sends a proxy's headers only when it asks for a tunnel.
            request.headers.update(credentials)
        return self._pool(None, needs_roots)

    def _pool(self, tunnel: UpstreamProxy | None, needs_roots: bool) -> aiohttp.TCPConnector:
        """`tunnel` is a proxy that aiohttp can't use by itself. The roots are loaded only once they are needed."""
        key = (tunnel, needs_roots)
        if key not in self._pools:
            options: dict[str, Any] = {"limit": self.limit, "keepalive_timeout": _KEEP_ALIVE}
            if needs_roots:
                options["ssl"] = self._trust.context
            self._pools[key] = _tunnelling(tunnel, options) if tunnel else aiohttp.TCPConnector(**options)
        return self._pools[key]


def _server_of(request: aiohttp.ClientRequest) -> Host:
    return Host(request.host.rstrip("."), request.port)


def _tunnelling(proxy: UpstreamProxy, options: dict[str, Any]) -> aiohttp.TCPConnector:
    from aiohttp_socks import ProxyConnector, ProxyType  # Few need it, so the start is spared.

    kind = ProxyType.HTTP if proxy.speaks_http else ProxyType.SOCKS5
    tls = options["ssl"] if proxy.kind == "https" else None
    return ProxyConnector(proxy.name, proxy.port, kind, proxy.user, proxy.password, rdns=True, proxy_ssl=tls, **options)


def _why_not_through(proxy: UpstreamProxy, server: Host, error: Exception, *, is_tls: bool) -> str:
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    if isinstance(error, aiohttp.ClientHttpProxyError):
        return proxy.why_refused(error.status)
    if isinstance(error, ProxyError) and not proxy.speaks_http:
        return f"{proxy} refused: {error}"  # These words are the library's own.
    if isinstance(error, ProxyError) and error.error_code:
        return proxy.why_refused(error.error_code)
    if isinstance(error, TimeoutError | ProxyTimeoutError):
        return f"{proxy} {why_proxy_failed(TimeoutError())}"
    if isinstance(error, ProxyConnectionError) and isinstance(error.__cause__, OSError):
        return f"{proxy} {why_proxy_failed(error.__cause__)}"
    if isinstance(error.__cause__, TypeError) and isinstance(error.__cause__.__context__, ssl.SSLError):
        error = error.__cause__.__context__  # Early releases of Python 3.11 trip over a failure of TLS within TLS.
    is_at_proxy = not is_tls
    if isinstance(error, aiohttp.ClientConnectorError):
        is_at_proxy = (error.host, error.port) == (proxy.name, proxy.port)
        error = error.os_error
    if is_at_proxy and isinstance(error, OSError):
        return f"{proxy} {why_proxy_failed(error)}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{server}, through {proxy}, {why_untrusted(error)}"
    if isinstance(error, ssl.SSLError):
        return f"{server}, through {proxy}, did not answer in TLS"
    is_about_credentials = isinstance(error, ValueError) and not proxy.speaks_http
    return f"{proxy} {SOCKS_LIMIT if is_about_credentials else HUNG_UP}"
