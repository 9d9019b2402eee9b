"""Copies bytes between a client and one host, wherever the proxy doesn't read them."""

from contextlib import suppress

import anyio
from anyio.abc import ByteStream

from ....config.hosts import Host
from .hello import HANDSHAKE, read_hello
from .streams import BROKEN, LINGER, Rewound, alongside
from .traffic import Refusal


async def tunnel(client: ByteStream, server: ByteStream, host: Host) -> None:
    """Copy until both have finished sending. If either breaks, that is raised."""
    has_answered = anyio.Event()

    async def download() -> None:
        async for data in server:
            await client.send(data)
        await client.send_eof()
        has_answered.set()

    async def upload() -> None:
        async for data in await _with_site_checked(client, host):
            try:
                await server.send(data)
            except BROKEN:  # A host that refuses an upload may hang up, and its answer still counts.
                with anyio.move_on_after(LINGER):
                    await has_answered.wait()
                raise
        await server.send_eof()

    await alongside(download, upload, wait_for_side=True)


async def _with_site_checked(client: ByteStream, host: Host) -> ByteStream:
    """The client's whole stream. Many sites share an address, so its TLS must name the approved one."""
    try:
        start = await client.receive()
    except anyio.EndOfStream:
        return client
    client = Rewound(client, start)
    if host.is_address or not start.startswith(HANDSHAKE):
        return client
    hello, site = await read_hello(client)
    if site != host.name:
        words = f"The proxy refused a connection to {host} whose TLS does not name that site."
        raise Refusal(421, words, _wanted(site, host))
    return Rewound(client, hello)


def _wanted(site: str, host: Host) -> Host:
    """The site that a client's TLS asked this host for. If that is no proper name, the host itself."""
    with suppress(ValueError):
        return Host(Host.parse(site).name, host.port)
    return host
