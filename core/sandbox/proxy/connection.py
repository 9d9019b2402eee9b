"""Serves one connection of a command: checks where it wants to go, and then tunnels or relays it."""

import base64
import hmac
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from ....config.hosts import WEB_PORTS, Host
from ...contracts.tools import ToolError
from ...web.connecting import Connection, Connector, PrivateAddress
from ..bridge import Bridge
from .bound_secrets import Swaps
from .messages import Peer, header, server_named, split_url, without
from .permit import Permit
from .relay import Relay
from .streams import BROKEN, Counted, Rewound, alongside, copy
from .tls import HANDSHAKE, Authority, read_hello
from .traffic import Refusal, Report

_CLOSE = (b"Connection", b"close")


@dataclass(slots=True)
class Proxy:
    """One command's proxy."""

    permit: Permit
    bridge: Bridge
    connector: Connector
    authority: Authority | None
    """Set if the command has bound secrets."""
    report: Report
    _swaps: dict[Host, Swaps] = field(default_factory=dict)

    async def serve(self, stream: ByteStream) -> None:
        """Serve a client until either side has finished."""
        client = Peer(stream, h11.SERVER)
        async with self._refusing(client):
            request = await client.receive()
            if not isinstance(request, h11.Request):
                return
            if not self._has_password(request):  # Some clients try without it first, so it is worth no remark.
                return await client.refuse(Refusal(407, "This proxy is another command's."))
            await (self._connect if request.method == b"CONNECT" else self._forward)(client, request)

    async def _connect(self, client: Peer, request: h11.Request) -> None:
        host = server_named(request.target, None)
        async with self._reaching(host, is_plain_http=host.port == 80) as server:
            while not isinstance(await client.receive(), h11.EndOfMessage):
                pass
            await client.send(h11.Response(status_code=200, reason=b"Connection established", headers=[]))
            stream = Rewound(client.stream, client.state.trailing_data[0])
            if not (host.port in WEB_PORTS or self.permit.secrets_for(host)):
                return await _tunnel(stream, server.stream, host)  # In SSH or SMTP, the host may speak first.
            start = await stream.receive()
            stream = Rewound(stream, start)
            if not start.startswith(HANDSHAKE):
                return await self._relay(stream, server, host, is_encrypted=False)
            if server.forwarder:
                raise Refusal(400, f"Through {server.forwarder}, port 80 takes only plain HTTP.", host)
            if not (self.authority and self.permit.secrets_for(host)):
                return await _tunnel(stream, server.stream, host)
            await self._relay(await self._end_tls(stream, self.authority, host), server, host, is_encrypted=True)

    async def _forward(self, client: Peer, request: h11.Request) -> None:
        """Pass on a request for a whole URL. The next one could be for another host, so the connection then ends."""
        is_encrypted, authority, rest = split_url(request.target)
        host = server_named(authority, 443 if is_encrypted else 80)
        headers = [(b"Host", authority), *without(request.headers.raw_items(), b"host", b"connection"), _CLOSE]
        async with self._reaching(host, is_plain_http=not is_encrypted) as server:
            relay = await self._relay_to(client, server, host, is_encrypted)
            await relay.exchange(h11.Request(method=request.method, target=rest, headers=headers), (_CLOSE,))

    async def _relay(self, stream: ByteStream, server: Connection, host: Host, *, is_encrypted: bool) -> None:
        client = Peer(stream, h11.SERVER)
        async with self._refusing(client):
            request = await client.receive()
            if isinstance(request, h11.Request):
                await (await self._relay_to(client, server, host, is_encrypted)).run(request)

    async def _relay_to(self, client: Peer, server: Connection, host: Host, is_encrypted: bool) -> Relay:
        secrets = self.permit.secrets_for(host)
        if not is_encrypted:
            if secrets:
                self.report.remark(f"A request to {host} was plain HTTP. Only HTTPS gets a secret's real value.")
            # An upstream proxy may quote the request, in an error page or in its answer to TRACE.
            authorization = server.forwarder.authorization.rstrip("=") if server.forwarder else ""
            masking = Swaps((), hidden=[authorization]) if authorization else None
            return Relay(client, Peer(server.stream, h11.CLIENT), host, is_encrypted, masking, server.forwarder)
        swaps = self._swaps.setdefault(host, Swaps(secrets)) if secrets else None
        return Relay(client, Peer(await self._start_tls(server.stream, host), h11.CLIENT), host, is_encrypted, swaps)

    async def _end_tls(self, client: ByteStream, authority: Authority, host: Host) -> ByteStream:
        context = authority.context(host.name)
        try:
            return await TLSStream.wrap(client, server_side=True, ssl_context=context, standard_compatible=False)
        except ssl.SSLError:
            words = f"A program refused the proxy's certificate for {host}. Have it trust the file $SSL_CERT_FILE."
            raise Refusal(502, words) from None

    async def _start_tls(self, server: ByteStream, host: Host) -> ByteStream:
        context = await anyio.to_thread.run_sync(lambda: self.connector.trust.context)
        try:
            return await TLSStream.wrap(server, hostname=host.name, ssl_context=context, standard_compatible=False)
        except ssl.SSLCertVerificationError as error:
            raise Refusal(502, f"The proxy doesn't trust the certificate of {host}: {error.verify_message}.") from None
        except BROKEN:
            raise Refusal(502, f"{host} did not answer in TLS.") from None

    @asynccontextmanager
    async def _reaching(self, host: Host, *, is_plain_http: bool) -> AsyncIterator[Connection]:
        """The only place where a connection to a host is made. The host is on record before it is even looked up."""
        self.permit.check(host)
        traffic = await self.report.count_connection(host)
        try:
            server = await self.connector.connect(host, is_plain_http=is_plain_http)
        except ToolError as error:
            traffic.connections -= 1
            if isinstance(error, PrivateAddress):
                raise Refusal(403, str(error), host) from None
            traffic.failed += 1
            raise Refusal(502, str(error)) from None
        async with server.stream:
            yield Connection(Counted(Rewound(server.stream, server.read), traffic), forwarder=server.forwarder)

    @asynccontextmanager
    async def _refusing(self, client: Peer) -> AsyncIterator[None]:
        """Tells the client and the model of whatever is refused in the block."""
        try:
            yield
        except Refusal as refusal:
            self.report.remark(str(refusal))
            if refusal.host:
                self.report.count_refusal(refusal.host)
            await client.refuse(refusal)
        except h11.ProtocolError:
            await client.refuse(Refusal(400, "The proxy could not read the request as HTTP/1.1."))

    def _has_password(self, request: h11.Request) -> bool:
        wanted = b"Basic " + base64.b64encode(self.bridge.credentials.encode())
        return not self.bridge.password or hmac.compare_digest(header(request, b"proxy-authorization"), wanted)


async def _tunnel(client: ByteStream, server: ByteStream, host: Host) -> None:
    """Copy bytes both ways. Many sites share an address, so a client that speaks TLS must name the approved one."""

    async def send() -> None:
        try:
            start = await client.receive()
        except anyio.EndOfStream:
            start = b""
        if start.startswith(HANDSHAKE) and not host.is_address:
            start, site = await read_hello(Rewound(client, start))
            if site != host.name:
                words = f"The proxy refused a connection to {host} whose TLS does not name that site."
                raise Refusal(421, words, _site_named(site, host))
        await copy(Rewound(client, start), server)

    await alongside(lambda: copy(server, client), send)


def _site_named(site: str, host: Host) -> Host:
    """The site that a client's TLS asked this host for. If that is no proper name, the host itself."""
    with suppress(ValueError):
        return Host(Host.parse(site).name, host.port)
    return host
