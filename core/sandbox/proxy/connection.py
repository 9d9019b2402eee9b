"""Serves one connection of a command: checks where it wants to go, and then tunnels or relays it."""

import base64
import hmac
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from ....config.hosts import WEB_PORTS, Host
from ...contracts.tools import ToolError
from ...limits.pace import Pace
from ...web.connecting import Connection, Connector
from ...web.dialing import PrivateAddress
from ..bridge import Bridge
from . import descriptors
from .bound_secrets import LastLogin
from .hello import HANDSHAKE
from .masking import Forms
from .messages import CLOSE, MAX_HEAD, Peer, header, server_named, split_url, without
from .permit import Permit
from .relay import Relay
from .streams import BROKEN, Counted, Forgiving, Paced, Rewound, alongside, close_tls
from .traffic import Refusal, Report
from .tunnel import tunnel

HANDSHAKE_TIMEOUT = 30
"""Seconds in which a host must have finished its TLS handshake with the proxy."""


@dataclass(frozen=True, slots=True)
class Interception:
    """What the proxy needs to end TLS between a command and the hosts of its secrets, and to mask their answers."""

    towards_client: Callable[[Host], ssl.SSLContext]
    towards_server: ssl.SSLContext
    forms: Forms
    logins: dict[Host, LastLogin] = field(default_factory=dict)


@dataclass(slots=True)
class Proxy:
    """One command's proxy."""

    permit: Permit
    bridge: Bridge
    connector: Connector
    interception: Interception | None
    """Set if the command has bound secrets."""
    report: Report
    pace: Pace

    async def serve(self, stream: ByteStream) -> None:
        """Serve a client until it has had everything. If this raises, the client must not see a clean end."""
        client = Peer(stream, h11.SERVER, self.pace)
        async with self._refusing(client):
            request = await client.receive()
            if not isinstance(request, h11.Request):
                return
            if not self._has_password(request):  # Some clients try without it first, so it is worth no remark.
                await client.refuse(Refusal(407, "This proxy is another command's."))
            elif request.method == b"CONNECT":
                await self._connect(client, request)
            else:
                await self._forward(client, request)

    async def _connect(self, client: Peer, request: h11.Request) -> None:
        host = server_named(request.target, None)
        if not isinstance(await client.receive(), h11.EndOfMessage):
            raise Refusal(400, "The proxy refused a CONNECT request that has a body.")
        async with self._reaching(host, is_plain_http=host.port == 80) as server:
            await client.send(h11.Response(status_code=200, reason=b"Connection established", headers=[]))
            stream = Rewound(client.stream, client.state.trailing_data[0])
            if host.port in WEB_PORTS or self.permit.secrets_for(host):
                await self._serve_web(stream, server, host)
            else:  # In SSH or SMTP, the host may speak first.
                await tunnel(stream, server.stream, host)

    async def _serve_web(self, client: ByteStream, server: Connection, host: Host) -> None:
        """Serve a client that must speak TLS or plain HTTP. Its first byte shows which."""
        start = await client.receive()
        client = Rewound(client, start)
        if not start.startswith(HANDSHAKE):
            await self._take_requests(client, lambda peer: self._plain_relay(peer, server, host))
        elif server.forwarder:
            raise Refusal(400, f"Through {server.forwarder}, port 80 takes only plain HTTP.", host)
        elif self.interception and self.permit.secrets_for(host):
            await self._intercept(client, server.stream, host, self.interception)
        else:
            await tunnel(client, server.stream, host)

    async def _forward(self, client: Peer, request: h11.Request) -> None:
        """Pass on a request for a whole URL. The next one could be for another host, so the connection then ends."""
        is_encrypted, authority, rest = split_url(request.target)
        host = server_named(authority, 443 if is_encrypted else 80)
        headers = [(b"Host", authority), *without(request.headers.raw_items(), b"host"), CLOSE]
        only = h11.Request(method=request.method, target=rest, headers=headers, http_version=request.http_version)
        async with self._reaching(host, is_plain_http=not is_encrypted) as server:
            if is_encrypted:
                await self._encrypted_relay(client, await self._start_tls(server.stream, host), host).run(only)
            else:
                await self._plain_relay(client, server, host).run(only)

    async def _intercept(self, client: ByteStream, server: ByteStream, host: Host, interception: Interception) -> None:
        """End the client's TLS, and start the proxy's own. The handshakes take most of the time, so they overlap."""
        decrypted: TLSStream | None = None
        secured: ByteStream | Refusal | None = None

        async def meet_server() -> None:
            nonlocal secured
            try:
                secured = await self._start_tls(server, host)
            except Refusal as refusal:  # The client can be told only in answer to a request.
                secured = refusal

        async def meet_client() -> None:
            nonlocal decrypted
            decrypted = await _end_tls(client, interception.towards_client(host), host)

        def relay_for(peer: Peer) -> Relay:
            assert secured
            if isinstance(secured, Refusal):
                raise secured
            return self._encrypted_relay(peer, secured, host)

        await alongside(meet_server, meet_client, wait_for_side=True)
        assert decrypted
        await self._take_requests(decrypted, relay_for)
        await close_tls(decrypted)

    async def _take_requests(self, stream: ByteStream, relay_for: Callable[[Peer], Relay]) -> None:
        """Pass on the requests that a client makes inside its CONNECT."""
        client = Peer(stream, h11.SERVER, self.pace)
        async with self._refusing(client):
            request = await client.receive()
            if isinstance(request, h11.Request):
                await relay_for(client).run(request)

    def _plain_relay(self, client: Peer, server: Connection, host: Host) -> Relay:
        peer = Peer(Forgiving(server.stream), h11.CLIENT, self.pace)
        relay = Relay(client, peer, host, self.report, is_encrypted=False, forwarder=server.forwarder)
        if server.forwarder and server.forwarder.authorization:
            # An upstream proxy may quote the request, in an error page or in its answer to TRACE.
            relay.forms = Forms([server.forwarder.authorization.rstrip("=")])
        return relay

    def _encrypted_relay(self, client: Peer, server: ByteStream, host: Host) -> Relay:
        """The only relay that is given secrets."""
        relay = Relay(client, Peer(server, h11.CLIENT, self.pace), host, self.report, is_encrypted=True)
        secrets = self.permit.secrets_for(host)
        if secrets and self.interception:
            relay.secrets, relay.forms = secrets, self.interception.forms
            relay.login = self.interception.logins.setdefault(host, LastLogin())
        return relay

    async def _start_tls(self, server: ByteStream, host: Host) -> ByteStream:
        """An end without TLS's own farewell then counts as a break, so that a cut answer doesn't look whole."""
        if self.interception:
            context = self.interception.towards_server
        else:
            context = await anyio.to_thread.run_sync(lambda: self.connector.network.trust.context)
        try:
            with anyio.fail_after(HANDSHAKE_TIMEOUT):
                return await TLSStream.wrap(Forgiving(server), hostname=host.name, ssl_context=context)
        except ssl.SSLCertVerificationError as error:
            cause = error.verify_message.removesuffix(".")
            raise Refusal(502, f"The proxy doesn't trust the certificate of {host}: {cause}.") from None
        except BROKEN:
            raise Refusal(502, f"{host} did not answer in TLS.") from None

    @asynccontextmanager
    async def _reaching(self, host: Host, *, is_plain_http: bool) -> AsyncIterator[Connection]:
        """The only place where a connection to a host is made. The host is on record before it is even looked up."""
        self.permit.check(host)
        if not descriptors.has_some_to_spare():
            raise Refusal(503, descriptors.SHORTAGE)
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
            counted = Counted(Rewound(server.stream, server.read), traffic)
            yield Connection(Paced(counted, self.pace), forwarder=server.forwarder)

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
        except h11.ProtocolError:  # Its words may quote a header, and so a secret.
            if client.state.trailing_data[1]:  # The client has only hung up in the middle.
                raise anyio.BrokenResourceError from None
            words = f"The proxy could not read a request as HTTP/1.1, with at most {MAX_HEAD:,} bytes of headers."
            self.report.remark(words)
            await client.refuse(Refusal(400, words))

    def _has_password(self, request: h11.Request) -> bool:
        wanted = b"Basic " + base64.b64encode(self.bridge.credentials.encode())
        return not self.bridge.password or hmac.compare_digest(header(request, b"proxy-authorization"), wanted)


async def _end_tls(client: ByteStream, context: ssl.SSLContext, host: Host) -> TLSStream:
    try:
        return await TLSStream.wrap(client, server_side=True, ssl_context=context, standard_compatible=False)
    except ssl.SSLError:
        words = f"A program refused the proxy's certificate for {host}. Have it trust the file $SSL_CERT_FILE."
        raise Refusal(502, words) from None
