"""The one way out: every client takes its proxy and its trusted roots from a `Network`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..hosts import Host
from .failures import NetworkError, network_error_in, why_unreachable
from .proxies import UpstreamProxy, upstream_proxy_for
from .trust import Trust

if TYPE_CHECKING:  # These are heavy, and many commands make no request.
    import aiohttp
    import httpx

__all__ = ["Network", "NetworkError", "network_error_in", "why_unreachable"]


class Network:
    """The way to other machines that an environment describes. It makes HTTP clients that go that way.

    A client chooses the proxy anew for each request, and so for each redirect. It never falls back to a direct
    connection. A failure of the proxy or of a certificate is an `aiohttp.ClientConnectorError` or an
    `httpx.ConnectError`, whose text says what to mend.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env, self.trust = env, Trust(env)

    def proxy_for(self, server: Host, *, is_plain_http: bool) -> UpstreamProxy | None:
        """None for a direct connection. Raises `NetworkError` for a malformed variable."""
        return upstream_proxy_for(server, self.env, is_plain_http=is_plain_http)

    def aiohttp_session(self, *, limit: int = 100, **options: Any) -> "aiohttp.ClientSession":
        """`limit` is the most connections at once, and 0 is none. The options are those of `aiohttp.ClientSession`."""
        from .clients import aiohttp_session

        return aiohttp_session(self.aiohttp_connector(limit=limit), **options)

    def aiohttp_connector(self, *, limit: int = 100) -> "aiohttp.BaseConnector":
        """For a library that makes its own session. It overrules any proxy that the library names."""
        from .connector import Connector

        return Connector(self.proxy_for, self.trust, limit=limit)

    def httpx_client(self, **options: Any) -> "httpx.AsyncClient":
        """The options are those of `httpx.AsyncClient`, apart from those about connections."""
        from .clients import httpx_client

        return httpx_client(lambda: self.aiohttp_connector(limit=0), **options)
