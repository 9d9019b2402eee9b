"""Connects to an upstream proxy, and has it open a tunnel to a server. h11 and python-socks do the handshakes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream
from python_socks import ProxyError, ProxyType
from python_socks.async_.anyio import Proxy

from ...config.hosts import Host
from ...config.network.failures import HUNG_UP, PROXY_TIMEOUT, SOCKS_LIMIT, why_proxy_failed
from ...config.network.proxies import UpstreamProxy
from ...config.network.trust import BadRoots, Trust
from ..contracts.tools import ToolError
from .dialing import dial, look_up


async def connect_to(upstream: UpstreamProxy, server: Host, trust: Trust) -> ByteStream:
    """A connection to an HTTP proxy itself, for requests to this server. Raises `ToolError`, with the cause."""
    async with _explaining(upstream, server):
        return await _connect(upstream, trust)


async def tunnel_through(upstream: UpstreamProxy, server: Host, trust: Trust) -> tuple[ByteStream, bytes]:
    """A connection to the server, and what that has said already. Raises `ToolError`, with the cause."""
    assert server.port
    async with _explaining(upstream, server):
        if not upstream.speaks_http:
            socks = Proxy(ProxyType.SOCKS5, upstream.name, upstream.port, upstream.user, upstream.password, rdns=True)
            return await socks.connect(server.name, server.port), b""
        stream = await _connect(upstream, trust)
        async with _closed_on_failure(stream):
            return stream, await _ask_for_tunnel(stream, upstream, server)


async def _connect(upstream: UpstreamProxy, trust: Trust) -> ByteStream:
    stream = await dial(await look_up(upstream.name), upstream.port)
    if upstream.kind == "http":
        return stream
    async with _closed_on_failure(stream):
        context = await anyio.to_thread.run_sync(lambda: trust.context)
        return await TLSStream.wrap(stream, hostname=upstream.name, ssl_context=context, standard_compatible=False)


async def _ask_for_tunnel(stream: ByteStream, upstream: UpstreamProxy, server: Host) -> bytes:
    """Returns the bytes that came after the answer.

    python-socks takes one read for the whole answer. It would lose the greeting of an SSH server, and would take the
    rest of an answer that comes in pieces for the server's own bytes.
    """
    http = h11.Connection(h11.CLIENT)
    headers = [(b"Host", str(server).encode()), *upstream.headers]
    await stream.send(http.send(h11.Request(method="CONNECT", target=str(server), headers=headers)))
    http.send(h11.EndOfMessage())
    while not isinstance(event := http.next_event(), h11.Response):
        if event is h11.NEED_DATA:
            http.receive_data(await stream.receive())
    if event.status_code >= 300:
        raise ToolError(f"Can't reach {server}: {upstream.why_refused(event.status_code)}.")
    return http.trailing_data[0]


@asynccontextmanager
async def _closed_on_failure(stream: ByteStream) -> AsyncIterator[None]:
    try:
        yield
    except BaseException:
        await anyio.aclose_forcefully(stream)
        raise


@asynccontextmanager
async def _explaining(upstream: UpstreamProxy, server: Host) -> AsyncIterator[None]:
    """Limits the block's time, and words its failure. The proxy is never quoted, since it could repeat a password."""
    try:
        with anyio.fail_after(PROXY_TIMEOUT):
            yield
        return
    except BadRoots as error:
        raise ToolError(f"{error}.") from None
    except OSError as error:
        cause = why_proxy_failed(error)
    except ProxyError as error:  # These words are the library's own.
        cause = f"refused: {error}"
    except ValueError:  # Only SOCKS has such a limit.
        cause = SOCKS_LIMIT
    except (h11.RemoteProtocolError, anyio.EndOfStream, anyio.BrokenResourceError):
        cause = HUNG_UP
    raise ToolError(f"Can't reach {server}: {upstream} {cause}.")
