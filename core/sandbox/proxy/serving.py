"""Runs a command's proxy for as long as the command lasts, on the sockets that come over its bridge."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator

import anyio
from anyio.abc import TaskGroup

from ....config.network import Network
from ....config.network.trust import Trust
from ....config.web import WebSettings
from ...limits.pace import Pace
from ...web.connecting import Connector
from ...web.tcp_stream import TcpStream
from ..bridge import Bridge
from . import descriptors
from .connection import Interception, Proxy
from .masking import Forms
from .permit import Permit
from .streams import BROKEN, Paced, linger
from .traffic import Report

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
"""The most connections that one command has open at once. Further ones wait."""
_MAX_COMPLAINT = 1000
_RETRY = 0.1
"""Seconds between tries to take a connection, while the daemon or the machine is short of something."""


@contextlib.asynccontextmanager
async def proxy_for(permit: Permit, web: WebSettings, network: Network) -> AsyncIterator[Proxy]:
    """When the block is over, so is every connection."""
    interception, certificates = await asyncio.to_thread(_prepare, permit, network.trust)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        bridge, connector = Bridge(theirs, permit.hosts, certificates), Connector(web, network)
        proxy = Proxy(permit, bridge, connector, interception, Report(), Pace())
        serving = asyncio.create_task(_Server(proxy).run(ours))
        try:
            yield proxy
        finally:
            serving.cancel()
            await asyncio.wait([serving])
            if not serving.cancelled():
                log.error("A command's proxy failed", exc_info=serving.exception())


def _prepare(permit: Permit, trust: Trust) -> tuple[Interception | None, bytes]:
    """The interception, if the command has bound secrets, and the roots that it must be told of. It blocks."""
    if not permit.secrets:
        return None, trust.pem if trust.is_custom else b""
    from .authority import Authority  # The library for certificates is heavy.

    authority = Authority()
    certificates = authority.pem + trust.pem
    forms = Forms([secret.value for secret in permit.secrets])
    return Interception(authority.context, trust.context, forms), certificates


class _Server:
    """Takes a proxy's clients, and holds their number to the limit."""

    def __init__(self, proxy: Proxy) -> None:
        self._proxy, self._places = proxy, asyncio.Semaphore(MAX_CONNECTIONS)

    async def run(self, channel: socket.socket) -> None:
        async with anyio.create_task_group() as group:
            while True:
                await self._until_ready(channel)
                words, numbers, _, _ = socket.recv_fds(channel, _MAX_COMPLAINT, 1)
                if not numbers:
                    self._proxy.report.remark(f"The proxy could not be set up: {words.decode(errors='replace')}")
                    continue
                handed = socket.socket(fileno=numbers[0])
                handed.set_inheritable(False)
                handed.setblocking(False)
                if _is_listening(handed):
                    group.start_soon(self._accept, handed, group)
                else:
                    await self._admit(handed, group)

    async def _accept(self, listener: socket.socket, group: TaskGroup) -> None:
        with listener:
            while True:
                await self._until_ready(listener)
                try:
                    client, _ = listener.accept()
                except (BlockingIOError, ConnectionAbortedError):
                    continue
                except OSError:
                    await asyncio.sleep(_RETRY)
                    continue
                await self._admit(client, group)

    async def _until_ready(self, source: socket.socket) -> None:
        """Wait until another socket can be taken from this one. Meanwhile the kernel keeps them."""
        await anyio.wait_readable(source)
        await self._proxy.pace.step()
        while not descriptors.has_some_to_spare():
            self._proxy.report.remark(descriptors.SHORTAGE)
            await asyncio.sleep(_RETRY)

    async def _admit(self, client: socket.socket, group: TaskGroup) -> None:
        if self._places.locked():
            self._proxy.report.remark(f"A command may have {MAX_CONNECTIONS} connections open. More had to wait.")
        try:
            await self._places.acquire()
        except asyncio.CancelledError:
            client.close()
            raise
        group.start_soon(self._serve, TcpStream(client))

    async def _serve(self, client: TcpStream) -> None:
        paced = Paced(client, self._proxy.pace)
        try:
            await self._proxy.serve(paced)
            await linger(paced)
        except Exception as error:  # One connection's fault must not end the others.
            if not isinstance(error, BROKEN):
                log.exception("The proxy failed on a connection")
            await client.break_off()
        finally:
            self._places.release()
            await client.aclose()


def _is_listening(handed: socket.socket) -> bool:
    """macOS can't be asked with `SO_ACCEPTCONN`, but it is only ever handed a listener."""
    try:
        return bool(handed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))
    except OSError:
        return True
