"""Connects a command's proxy to a server: to the very address that was checked, or through an upstream proxy."""

from dataclasses import dataclass, field

import anyio
from anyio.abc import ByteStream

from ...config.hosts import Host
from ...config.network import Network, NetworkError
from ...config.network.failures import why_not_connected
from ...config.network.proxies import UpstreamProxy
from ...config.web import WebSettings
from ..contracts.tools import ToolError
from .dialing import addresses_of, check_for_proxy, dial
from .tunnels import connect_to, tunnel_through

MAX_CONNECTING = 32
"""The most connections that one command is making at once. Each may hold a thread, to look up its name."""


@dataclass(frozen=True, slots=True)
class Connection:
    """A connection that leads to one server."""

    stream: ByteStream
    read: bytes = b""
    """The server's first bytes, if they came along with an upstream proxy's answer."""
    forwarder: UpstreamProxy | None = None
    """Set if the stream ends at this proxy, which takes plain HTTP requests for whole URLs."""


@dataclass(slots=True)
class Connector:
    """Connects to the servers that a command names, directly or through the upstream proxy."""

    settings: WebSettings
    network: Network
    _unknown: set[str] = field(default_factory=set)
    """Names that were not found here. They aren't looked up again, since that can take seconds each time."""
    _connecting: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(MAX_CONNECTING, fast_acquire=True))

    async def connect(self, server: Host, *, is_plain_http: bool) -> Connection:
        """Raises `ToolError`, with the cause."""
        async with self._connecting:
            return await self._connect(server, is_plain_http)

    async def _connect(self, server: Host, is_plain_http: bool) -> Connection:
        try:
            upstream = self.network.proxy_for(server, is_plain_http=is_plain_http)
        except NetworkError as error:
            raise ToolError(f"{error}.") from None
        if upstream is None:
            return Connection(await self._directly(server))
        if server.name not in self._unknown and not await check_for_proxy(server.name, self.settings):
            self._unknown.add(server.name)
        if is_plain_http and upstream.speaks_http:  # Many proxies refuse a tunnel to port 80.
            return Connection(await connect_to(upstream, server, self.network.trust), forwarder=upstream)
        return Connection(*await tunnel_through(upstream, server, self.network.trust))

    async def _directly(self, server: Host) -> ByteStream:
        assert server.port
        addresses = await addresses_of(server.name, self.settings)
        try:
            return await dial(addresses, server.port)
        except OSError as error:
            cause = why_not_connected(error)
        raise ToolError(f"Can't connect to {server.name} on port {server.port}: {cause}.")
