"""Looks up a name's addresses, refuses private ones, and connects to the first that answers."""

import socket
from collections.abc import Sequence
from contextlib import suppress

import anyio

from ...config.hosts import Host
from ...config.web import WebSettings
from ..contracts.tools import ToolError
from .addresses import reachable
from .tcp_stream import TcpStream

CONNECT_TIMEOUT = 10
"""Seconds for which one address is tried."""
LOOKUP_TIMEOUT = 5
"""Seconds after which a name that an upstream proxy will look up anyway counts as not found here."""
_HEAD_START = 0.25
"""Seconds after which the next address is tried too. On many networks, IPv6 neither works nor fails."""


class UnknownName(ToolError):
    """A name has no address that this machine can find."""


class PrivateAddress(ToolError):
    """A host has an address that is not public, and that the config doesn't allow."""


async def addresses_of(name: str, settings: WebSettings) -> list[str]:
    """Raises `UnknownName` if it has none, and `PrivateAddress` if any is out of bounds."""
    try:
        resolved = await look_up(name)
    except socket.gaierror as error:
        raise UnknownName(f"Can't find {name}: {error.strerror}.") from None
    if not all(reachable(address, settings.allow_networks) for address in resolved):
        raise PrivateAddress(f"Refused: {name} is a private or local address, and web.allow_networks doesn't list it.")
    return resolved


async def check_for_proxy(name: str, settings: WebSettings) -> list[str]:
    """Raises `PrivateAddress` for a name that a proxy must not be asked for. Returns the addresses found here.

    Behind a proxy, a machine often can't look up public names, so there may be none.
    """
    with suppress(UnknownName), anyio.move_on_after(LOOKUP_TIMEOUT):
        return await addresses_of(name, settings)
    if Host(name).looks_local:
        raise PrivateAddress(f"Refused: {name} is a local name, and has no address here to check.")
    return []


async def look_up(name: str) -> list[str]:
    """Raises `socket.gaierror`. It keeps out of asyncio's small pool, where slow names would hold up all chats."""
    found = await anyio.to_thread.run_sync(
        lambda: socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM),
        abandon_on_cancel=True,
        limiter=anyio.CapacityLimiter(1),
    )
    return list(dict.fromkeys(str(info[4][0]) for info in found))


async def dial(addresses: Sequence[str], port: int) -> TcpStream:
    """If none answers, this raises the last `OSError`."""
    connected: list[TcpStream] = []
    errors: list[OSError] = []

    async def attempt(address: str, failed: anyio.Event) -> None:
        try:
            with anyio.fail_after(CONNECT_TIMEOUT):
                connected.append(await TcpStream.connect(address, port))
            group.cancel_scope.cancel()
        except OSError as error:
            errors.append(error)
            failed.set()

    try:
        async with anyio.create_task_group() as group:
            for address in addresses:
                failed = anyio.Event()
                group.start_soon(attempt, address, failed)
                with anyio.move_on_after(_HEAD_START):
                    await failed.wait()
        if not connected:
            raise errors[-1]
        return connected.pop(0)
    finally:
        for spare in connected:
            await spare.aclose()
