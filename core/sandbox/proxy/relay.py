"""Passes HTTP between a client and one host, wherever the proxy can read it: in plain HTTP, and where it ends TLS."""

from contextlib import suppress
from dataclasses import dataclass

import h11

from ....config.hosts import Host
from ...web.upstream import Upstream
from .bound_secrets import Swaps
from .messages import Headers, Peer, header, server_named, without
from .streams import BROKEN, alongside
from .traffic import Refusal

_FOR_THE_PROXY = (b"proxy-authorization", b"proxy-connection", b"upgrade", b"http2-settings")
"""Headers that go no further. After an upgrade, the proxy could check and mask nothing."""
_DEFEAT_MASKING = (b"accept-encoding", b"te", b"range", b"if-range")
"""With these, a client could get a secret back compressed or in pieces."""


@dataclass(slots=True)
class Relay:
    """One client's connection and one to the host, which last equally long."""

    client: Peer
    server: Peer
    host: Host
    """With its port."""
    is_encrypted: bool
    swaps: Swaps | None = None
    """Set if the requests carry a secret: the command's own over TLS, or the credentials of the `forwarder`."""
    forwarder: Upstream | None = None
    """Set if `server` is this upstream proxy, and not the host itself."""

    async def run(self, request: h11.Request | None) -> None:
        """Pass on this request and those after it."""
        while request:
            await self.exchange(request)
            states = (*self.client.state.states.values(), *self.server.state.states.values())
            if any(state is not h11.DONE for state in states) or any(self.server.state.trailing_data):
                return
            self.client.state.start_next_cycle()
            self.server.state.start_next_cycle()
            request = await self._next_request()

    async def exchange(self, request: h11.Request, extra: tuple[tuple[bytes, bytes], ...] = ()) -> None:
        """Pass on one request and its answer, which may come before the request has ended. `extra` is added to that."""
        await self.server.send(self._outgoing(request))
        await alongside(lambda: self._pass_answer(extra), self._pass_request_body)

    async def _next_request(self) -> h11.Request | None:
        """The client must learn at once if the host hangs up on an idle connection, or its next request would fail."""
        events: list[h11.Event] = []

        async def wait_for_client() -> None:
            events.append(await self.client.receive())

        async def watch_server() -> None:
            await self.server.stream.receive()
            raise ConnectionError("The host spoke out of turn.")

        await alongside(wait_for_client, watch_server)
        return events[0] if isinstance(events[0], h11.Request) else None

    def _outgoing(self, request: h11.Request) -> h11.Request:
        # Many sites share an address, so the request itself must name the approved one.
        named = server_named(header(request, b"host"), 443 if self.is_encrypted else 80)
        if named != self.host or not request.target.startswith(b"/"):
            raise Refusal(421, f"The proxy refused a request to {self.host} that names another site.", named)
        headers = without(request.headers.raw_items(), *_FOR_THE_PROXY)
        if header(request, b"transfer-encoding"):  # A server that went by the length would find a second request.
            headers = without(headers, b"content-length")
        if self.swaps:
            headers = [(name, self.swaps.put_in(value)) for name, value in without(headers, *_DEFEAT_MASKING)]
            headers.append((b"Accept-Encoding", b"identity"))
        target = request.target
        if self.forwarder:
            authority = Host(self.host.name) if self.host.port == 80 else self.host
            target = f"http://{authority}".encode() + target
            headers += self.forwarder.headers
        return h11.Request(method=request.method, target=target, headers=headers)

    async def _pass_request_body(self) -> None:
        while True:
            event = await self.client.receive()
            with suppress(*BROKEN):  # A host that refuses a request may hang up, and its answer still counts.
                await self.server.send(event if isinstance(event, h11.Data) else h11.EndOfMessage())
            if not isinstance(event, h11.Data):
                return

    async def _pass_answer(self, extra: tuple[tuple[bytes, bytes], ...]) -> None:
        while isinstance(head := await self._from_server(), h11.InformationalResponse):
            await self.client.send(h11.InformationalResponse(status_code=head.status_code, headers=[]))
        assert isinstance(head, h11.Response)
        if self.forwarder and head.status_code == 407:
            raise Refusal(502, f"Can't reach {self.host}: {self.forwarder.why_unauthorized}.")
        if self.swaps and header(head, b"content-encoding").lower() not in (b"", b"identity"):
            raise Refusal(502, f"{self.host} compressed its answer unasked, so no secret in it could be masked.")
        headers, reason = [*self._masked_headers(head), *extra], self._masked(head.reason)
        await self.client.send(h11.Response(status_code=head.status_code, reason=reason, headers=headers))
        held = b""
        while isinstance(event := await self._from_server(), h11.Data):
            data = held + event.data
            data, held = self.swaps.split_masked(data) if self.swaps else (data, b"")
            if data:
                await self.client.send(h11.Data(data=data))
        await self.client.send(*[h11.Data(data=held)] * bool(held), h11.EndOfMessage())

    async def _from_server(self) -> h11.Event:
        """An error's own words are left out, since they may quote the host, and so a secret."""
        try:
            return await self.server.receive()
        except (h11.RemoteProtocolError, *BROKEN):
            raise Refusal(502, f"{self.host} broke off its answer, or did not answer in HTTP/1.1.") from None

    def _masked_headers(self, head: h11.Response) -> Headers:
        headers = without(head.headers.raw_items(), *[b"accept-ranges"] * bool(self.swaps))
        return [(self._masked(name), self._masked(value)) for name, value in headers]

    def _masked(self, data: bytes) -> bytes:
        return self.swaps.masked(data) if self.swaps else data
