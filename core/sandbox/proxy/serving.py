"""Runs a command's proxy for as long as the command lasts, on the sockets that come over its bridge."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator

import anyio
from anyio.abc import SocketStream, TaskGroup

from ....config.web import WebSettings
from ...web.connecting import Connector
from ...web.trust import Trust
from ..bridge import Bridge
from .connection import Proxy
from .permit import Permit
from .streams import BROKEN
from .tls import Authority
from .traffic import Report

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
"""The most connections that one command has open at once. Further ones wait."""
_MAX_COMPLAINT = 1000


@contextlib.asynccontextmanager
async def proxy_for(permit: Permit, web: WebSettings, trust: Trust) -> AsyncIterator[Proxy]:
    """When the block is over, so is every connection."""
    authority = Authority() if permit.secrets else None
    certificates = await asyncio.to_thread(lambda: trust.pem) if authority or trust.is_custom else b""
    if authority:
        certificates = authority.pem + certificates
    ours, theirs = socket.socketpair()
    with ours, theirs:
        connector = Connector(web, trust.env, trust)
        proxy = Proxy(permit, Bridge(theirs, permit.hosts, certificates), connector, authority, Report())
        serving = asyncio.create_task(_Server(proxy).run(ours))
        try:
            yield proxy
        finally:
            serving.cancel()
            await asyncio.wait([serving])


class _Server:
    """Takes a proxy's clients, and holds their number to the limit."""

    def __init__(self, proxy: Proxy) -> None:
        self._proxy, self._places = proxy, asyncio.Semaphore(MAX_CONNECTIONS)

    async def run(self, channel: socket.socket) -> None:
        async with anyio.create_task_group() as group:
            while True:
                await anyio.wait_readable(channel)
                words, descriptors, _, _ = socket.recv_fds(channel, _MAX_COMPLAINT, 1)
                if not descriptors:
                    self._proxy.report.remark(f"The proxy could not be set up: {words.decode(errors='replace')}")
                for handed in (socket.socket(fileno=descriptor) for descriptor in descriptors):
                    handed.setblocking(False)
                    if _is_listening(handed):
                        group.start_soon(self._accept, handed, group)
                    else:
                        await self._admit(handed, group)

    async def _accept(self, listener: socket.socket, group: TaskGroup) -> None:
        with listener:
            while True:
                await anyio.wait_readable(listener)
                with contextlib.suppress(BlockingIOError, ConnectionAbortedError):
                    await self._admit(listener.accept()[0], group)

    async def _admit(self, client: socket.socket, group: TaskGroup) -> None:
        try:
            await self._places.acquire()
        except asyncio.CancelledError:
            client.close()
            raise
        group.start_soon(self._serve, client)

    async def _serve(self, client: socket.socket) -> None:
        try:
            with client, contextlib.suppress(*BROKEN):
                client.getpeername()  # It raises if the client has gone already.
                async with await SocketStream.from_socket(client.detach()) as stream:
                    await self._proxy.serve(stream)
        except Exception:  # One connection's fault must not end the others.
            log.exception("The proxy failed on a connection")
        finally:
            self._places.release()


def _is_listening(handed: socket.socket) -> bool:
    """macOS can't be asked with `SO_ACCEPTCONN`, but it is only ever handed a listener."""
    try:
        return bool(handed.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))
    except OSError:
        return True
