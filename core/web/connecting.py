"""Finds a host's addresses, refuses private ones, and connects to the very address that was checked."""

import asyncio
import os
import socket

import anyio
from anyio.abc import ByteStream

from ...config.web import WebSettings
from ..contracts.tools import ToolError
from .addresses import reachable

CONNECT_TIMEOUT = 10
"""Seconds for which one address is tried."""


class PrivateAddress(ToolError):
    """A host has an address that is not public, and that the config doesn't allow."""


async def addresses_of(name: str, settings: WebSettings) -> list[str]:
    """Raises `ToolError` if it has none, and `PrivateAddress` if any is out of bounds."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        raise ToolError(f"Can't find {name}: {error.strerror}.") from None
    resolved = list(dict.fromkeys(str(info[4][0]) for info in found))
    if not all(reachable(address, settings.allow_networks) for address in resolved):
        raise PrivateAddress(f"Refused: {name} is a private or local address, and web.allow_networks doesn't list it.")
    return resolved


async def connect(name: str, port: int, settings: WebSettings) -> ByteStream:
    """Raises `ToolError`, with the cause."""
    cause = ""
    for address in await addresses_of(name, settings):
        try:
            with anyio.fail_after(CONNECT_TIMEOUT):
                return await anyio.connect_tcp(address, port)
        except OSError as error:
            number = getattr(error.__cause__, "errno", None)
            cause = os.strerror(number) if number else "it doesn't answer"
    raise ToolError(f"Can't connect to {name} on port {port}: {cause}.")
