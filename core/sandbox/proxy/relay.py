"""Passes HTTP between a client and one host, wherever the proxy can read it: in plain HTTP, and where it ends TLS."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import anyio
import h11

from ....config.hosts import Host
from ....config.network.proxies import UpstreamProxy
from .bound_secrets import BoundSecret, LastLogin, placeholders_in, put_in
from .masking import Body, Compressed, Forms, Masked, Unchanged
from .messages import CLOSE, Headers, Peer, for_the_far_end, header, is_last, listed, server_named, without
from .streams import BROKEN, alongside
from .traffic import Refusal, Report

_UNPACKED = (b"gzip", b"x-gzip", b"deflate")
_OTHER_COMPRESSION = (b"br", b"zstd", b"compress", b"x-compress", b"dcb", b"dcz")
"""Any word that is in neither list is a label that clients ignore, such as `identity` or a mistaken `utf-8`."""
_SEARCHED = 4096
"""The bytes at the start of a request's body in which a misplaced placeholder is looked for."""


@dataclass(slots=True)
class _Exchange:
    """One request, and how far it has come."""

    request: h11.Request
    is_last: bool
    """Whether both connections end after it."""
    start_of_body: bytes = b""
    is_sent: bool = False


@dataclass(slots=True)
class Relay:
    """One client's connection and one to the host, which last equally long."""

    client: Peer
    server: Peer
    host: Host
    """With its port."""
    report: Report
    is_encrypted: bool
    secrets: Sequence[BoundSecret] = ()
    """Those that the host is given. There are none unless the connection is encrypted."""
    forms: Forms | None = None
    """What is masked in the answers: these secrets, or the credentials of the `forwarder`."""
    forwarder: UpstreamProxy | None = None
    """Set if `server` is this upstream proxy, and not the host itself."""
    login: LastLogin = field(default_factory=LastLogin)

    async def run(self, first: h11.Request) -> None:
        """Pass on this request and those after it."""
        request: h11.Request | None = first
        while request:
            exchange = _Exchange(request, is_last(request))
            await self._exchange(exchange)
            if exchange.is_last or not exchange.is_sent or any(self.server.state.trailing_data):
                return
            self.client.state.start_next_cycle()
            self.server.state.start_next_cycle()
            request = await self._next_request()

    async def _exchange(self, exchange: _Exchange) -> None:
        """Pass on one request and its answer, which may come before the request has ended."""
        await self.server.send(self._outgoing(exchange))
        await alongside(lambda: self._pass_answer(exchange), lambda: self._pass_request_body(exchange))

    async def _next_request(self) -> h11.Request | None:
        """The client must learn at once if the host hangs up on an idle connection, or its next request would fail."""
        event: h11.Event | None = None

        async def wait_for_client() -> None:
            nonlocal event
            event = await self.client.receive()

        async def watch_server() -> None:
            with suppress(*BROKEN):
                await self.server.stream.receive()  # Whatever it says out of turn, such as 408, is its last word.
            raise anyio.EndOfStream

        try:
            await alongside(wait_for_client, watch_server)
        except anyio.EndOfStream:
            return None
        return event if isinstance(event, h11.Request) else None

    def _outgoing(self, exchange: _Exchange) -> h11.Request:
        request = exchange.request
        self._check_site(request)
        if listed(request, b"upgrade") not in ([], [b"h2c"]):
            self.report.remark(f"The proxy passes no WebSocket to {self.host} in plain HTTP or with a secret.")
        headers, target = without(for_the_far_end(request), b"host"), request.target
        if self.forms:
            headers = [*without(headers, b"accept-encoding"), (b"Accept-Encoding", b"identity")]
        if self.secrets:
            headers = [(name, self._with_secrets(name, value)) for name, value in self._without_ranges(headers)]
        if self.forwarder:
            target = b"http://" + self._authority + (b"" if target == b"*" else target)
            headers += self.forwarder.headers
        if exchange.is_last:
            headers.append(CLOSE)
        site = (b"Host", header(request, b"host") or self._authority)
        return h11.Request(method=request.method, target=target, headers=[site, *headers])

    def _with_secrets(self, name: bytes, value: bytes) -> bytes:
        if name.lower() == b"authorization":
            value = self.login.restored(value)
        return put_in(self.secrets, value)

    def _check_site(self, request: h11.Request) -> None:
        """Many sites share an address, so the request itself must name the approved one. HTTP/1.0 may name none."""
        named = server_named(header(request, b"host") or self._authority, self._usual_port)
        is_path = request.target.startswith(b"/") or request.target == b"*"
        if named != self.host or not is_path or request.method == b"CONNECT":
            raise Refusal(421, f"The proxy refused a request to {self.host} that names another site.", named)

    def _without_ranges(self, headers: Headers) -> Headers:
        """A secret can't be masked in an answer that is cut into ranges of bytes. Some APIs page by other ranges."""
        if not any(name.lower() == b"range" and b"bytes" in value.lower() for name, value in headers):
            return headers
        self.report.remark(f"With a secret, {self.host} is asked for whole files, and not for a range of bytes.")
        return without(headers, b"range", b"if-range")

    async def _pass_request_body(self, exchange: _Exchange) -> None:
        while isinstance(event := await self.client.receive(), h11.Data):
            exchange.start_of_body += event.data[: _SEARCHED - len(exchange.start_of_body)]
            await self.server.send(event)
        await self.server.send(event)
        exchange.is_sent = True
        await self._notice_if_client_leaves()

    async def _notice_if_client_leaves(self) -> None:
        """Otherwise a host that is slow to answer would hold the place of a client that has given up."""
        next_request, has_finished = self.client.state.trailing_data
        if next_request or (not has_finished and await self.client.read_more()):
            return
        if self.is_encrypted:
            raise anyio.EndOfStream
        await self.server.stream.send_eof()  # It may still be listening, so it is for the host to decide.

    async def _pass_answer(self, exchange: _Exchange) -> None:
        head = await self._final_head(exchange)
        if self.forwarder and head.status_code == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            raise Refusal(502, f"Can't reach {self.host}: {self.forwarder.why_refused(407)}.")
        if head.status_code >= HTTPStatus.BAD_REQUEST or not self.is_encrypted:
            self._explain_placeholders(exchange)
        has_body = exchange.request.method != b"HEAD" and head.status_code not in (204, 304)
        body = self._body_of(head) if has_body else Unchanged()
        is_chunked = bool(header(head, b"transfer-encoding"))
        ends_by_closing = has_body and not (is_chunked or header(head, b"content-length"))
        is_early = self.client.state.their_state is h11.SEND_BODY
        exchange.is_last |= is_last(head) or ends_by_closing or is_early
        headers = self._masked_headers(for_the_far_end(head))
        if self.secrets and listed(head, b"accept-ranges") == [b"bytes"]:
            headers = without(headers, b"accept-ranges")
        if exchange.is_last:
            headers = [*without(headers, b"keep-alive"), CLOSE]
        await self.client.send(
            h11.Response(status_code=head.status_code, reason=self._masked(head.reason), headers=headers)
        )
        await self._pass_answer_body(body, exchange)

    async def _final_head(self, exchange: _Exchange) -> h11.Response:
        """The heads before it, such as `100 Continue`, go on to a client that knows of them."""
        while isinstance(head := await self._from_server(), h11.InformationalResponse):
            if exchange.request.http_version >= b"1.1":
                reason, headers = self._masked(head.reason), self._masked_headers(for_the_far_end(head))
                await self.client.send(
                    h11.InformationalResponse(status_code=head.status_code, reason=reason, headers=headers)
                )
        assert isinstance(head, h11.Response)
        return head

    def _body_of(self, head: h11.Response) -> Body:
        if not self.forms:
            return Unchanged()
        packings = [word for word in listed(head, b"content-encoding") if word in (*_UNPACKED, *_OTHER_COMPRESSION)]
        if not packings:
            return Masked(self.forms)
        if len(packings) == 1 and packings[0] in _UNPACKED:
            return Compressed(self.forms, str(self.host))
        raise Refusal(
            502, f"{self.host} compressed its answer unasked, in a way that the proxy can't check for secrets."
        )

    async def _pass_answer_body(self, body: Body, exchange: _Exchange) -> None:
        while isinstance(event := await self._from_server(), h11.Data):
            for number, piece in enumerate(body.feed(event.data)):
                if number:
                    await self.client.pace.step()
                if piece:
                    await self.client.send(h11.Data(data=piece))
        assert isinstance(event, h11.EndOfMessage)
        if isinstance(body, Masked) and body.found:
            self.report.remark(f"An answer of {self.host} held a secret, and has asterisks in its place.")
        rest = body.finish()
        if rest:
            await self.client.send(h11.Data(data=rest))
        trailers = event.headers.raw_items() if exchange.request.http_version >= b"1.1" else []
        await self.client.send(h11.EndOfMessage(headers=self._masked_headers(trailers)))

    async def _from_server(self) -> h11.Event:
        """An error's own words are left out, since they may quote the host, and so a secret."""
        try:
            return await self.server.receive()
        except (h11.RemoteProtocolError, *BROKEN):
            raise Refusal(502, f"{self.host} broke off its answer, or did not answer in HTTP/1.1.") from None

    def _explain_placeholders(self, exchange: _Exchange) -> None:
        """Tell the model of each placeholder that went to the host as it was."""
        in_headers = set().union(*(placeholders_in(value) for _, value in exchange.request.headers))
        elsewhere = placeholders_in(exchange.request.target) | placeholders_in(exchange.start_of_body)
        lent = {secret.name for secret in self.secrets}
        for name in sorted(in_headers | elsewhere):
            if not self.is_encrypted:
                why = "the request was plain HTTP, and only HTTPS gets the real value"
            elif name not in lent:
                why = "the call has not borrowed it for that host"
            elif name in elsewhere:
                why = "the real value goes only into headers and Basic credentials, not into a URL or a body"
            else:
                continue
            self.report.remark(f"{self.host} got the placeholder of {name}: {why}.")

    @property
    def _usual_port(self) -> int:
        return 443 if self.is_encrypted else 80

    @property
    def _authority(self) -> bytes:
        """The host as a URL names it."""
        return str(Host(self.host.name) if self.host.port == self._usual_port else self.host).encode()

    def _masked_headers(self, headers: Iterable[tuple[bytes, bytes]]) -> Headers:
        return [(self._masked(name), self._masked(value)) for name, value in headers]

    def _masked(self, data: bytes) -> bytes:
        return Masked(self.forms).whole(data) if self.forms else data
