"""The one way out: every client takes its proxy and its trusted roots from a `Network`."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ..hosts import Host
from .failures import NetworkError, network_error_in, why_unreachable
from .programs import PROXY_VARIABLES, VARIABLES, certificate_variables, proxy_variables
from .proxies import UpstreamProxy, proxies_with_credentials, upstream_proxy_for
from .trust import Trust

if TYPE_CHECKING:  # These are heavy, and many commands make no request.
    import aiohttp
    import httpx
    import httpx2

    from .connector import Connector

__all__ = ["VARIABLES", "Network", "NetworkError", "network_error_in", "why_unreachable"]


class Network:
    """The proxies and the trusted roots that an environment names. It makes HTTP clients that use them.

    A client chooses the proxy anew for each request, and so for each redirect. It never falls back to a direct
    connection. A failure of the proxy or of a certificate is an `aiohttp.ClientConnectorError` or an
    `httpx.ConnectError`, whose text says what to mend.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env, self.trust = env, Trust(env)

    def proxy_for(self, server: Host, *, is_plain_http: bool) -> UpstreamProxy | None:
        """None for a direct connection. Raises `NetworkError` for a malformed variable."""
        return upstream_proxy_for(server, self.env, is_plain_http=is_plain_http)

    def through(self, proxy: UpstreamProxy | None) -> "Network":
        """One whose clients reach every server through a tunnel of this proxy, or with None directly."""
        return _OneWay(self, proxy)

    def aiohttp_session(self, *, limit: int = 100, **options: Any) -> "aiohttp.ClientSession":
        """`limit` is the most connections at once, or 0 for any number. The options are `aiohttp.ClientSession`'s."""
        has_proxies = any(map(self.env.get, PROXY_VARIABLES))
        return self.aiohttp_connector(limit=limit).session(has_proxies=has_proxies, **options)

    def aiohttp_connector(self, *, limit: int = 100) -> "Connector":
        """For a library that makes its own session. It overrules any proxy that the library names."""
        from .connector import Connector

        return Connector(self.proxy_for, self.trust, limit=limit, always_tunnel=isinstance(self, _OneWay))

    def httpx_client(self, **options: Any) -> "httpx.AsyncClient":
        """The options are those of `httpx.AsyncClient`, apart from those about connections."""
        from .httpx_client import async_client

        return async_client(partial(self.aiohttp_session, limit=0), **options)

    def httpx2_client(self, **options: Any) -> "httpx2.AsyncClient":
        from .httpx2_client import async_client

        return async_client(partial(self.aiohttp_session, limit=0), **options)

    def blocking_httpx2_client(self, **options: Any) -> "httpx2.Client":
        """For a thread. A failure of the proxy or of a certificate is an `httpx2.ProxyError`."""
        from .httpx2_client import blocking_client

        return blocking_client(self.proxy_for, self.trust, **options)

    def for_program(self, own: Mapping[str, str], *, may_have_password: bool) -> dict[str, str]:
        """A program's own variables, and those that send it this way. Raises `NetworkError` for a malformed one.

        If its own say anything about proxies, even with an empty value, it gets none of these proxies. Nor does it
        if they have a password that it may not have.
        """
        is_withheld = not may_have_password and proxies_with_credentials(self.env)
        proxies = {} if is_withheld or any(name in own for name in PROXY_VARIABLES) else proxy_variables(self.env)
        roots = {} if "SSL_CERT_FILE" in own else certificate_variables(self.trust)
        return {**proxies, **roots, **own}


class _OneWay(Network):
    def __init__(self, network: Network, proxy: UpstreamProxy | None) -> None:
        self.env, self.trust, self._proxy = network.env, network.trust, proxy

    def proxy_for(self, server: Host, *, is_plain_http: bool) -> UpstreamProxy | None:
        return self._proxy
