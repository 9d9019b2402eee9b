"""HTTP/1.1 messages on a byte stream, and what the proxy reads in a request. h11 does the parsing."""

import re
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus

import anyio
import h11
from anyio.abc import ByteStream

from ....config.hosts import Host
from ...limits.pace import Pace
from .traffic import Refusal

MAX_HEAD = 100_000
"""The most bytes in a message's first line and headers."""
CLOSE = (b"Connection", b"close")
_FOR_ONE_HOP = (b"connection", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade", b"http2-settings")
_NEVER_DROPPED = (b"host", b"content-length", b"transfer-encoding", b"content-encoding", b"keep-alive")
"""The message needs these. `Keep-Alive` holds for both of the proxy's connections, which last equally long."""
_URL = re.compile(rb"(?P<scheme>https?)://([^/?#@]*@)?(?P<authority>[^/?#@]+)(?P<rest>[/?].*)?", re.IGNORECASE)

Headers = list[tuple[bytes, bytes]]
Head = h11.Request | h11.Response | h11.InformationalResponse


class Peer:
    """One side of an HTTP connection."""

    def __init__(self, stream: ByteStream, role: type[h11.CLIENT] | type[h11.SERVER], pace: Pace) -> None:
        """`role` is the proxy's own."""
        self.stream, self.pace = stream, pace
        self.state = h11.Connection(role, max_incomplete_event_size=MAX_HEAD)

    async def receive(self) -> h11.Event:
        event = self.state.next_event()
        if isinstance(event, h11.Data | h11.InformationalResponse):  # One read may have brought thousands of these.
            await self.pace.step()
        while event is h11.NEED_DATA:
            await self.read_more()
            event = self.state.next_event()
        assert isinstance(event, h11.Event)
        return event

    async def read_more(self) -> bool:
        """Wait for more bytes. False if the peer has finished sending."""
        try:
            data = await self.stream.receive()
        except anyio.EndOfStream:
            data = b""
        self.state.receive_data(data)
        return bool(data)

    async def send(self, *events: h11.Event) -> None:
        data = b"".join(self.state.send(event) or b"" for event in events)
        if data:
            await self.stream.send(data)

    async def refuse(self, refusal: Refusal) -> None:
        """Answer with the refusal. If another answer has begun, this raises, so that the connection is broken off."""
        if self.state.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            raise anyio.BrokenResourceError
        body = f"{refusal}\n".encode()
        headers = [(b"Content-Type", b"text/plain"), (b"Content-Length", b"%d" % len(body)), CLOSE]
        if refusal.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            headers.append((b"Proxy-Authenticate", b'Basic realm="Sayso"'))
        reason = HTTPStatus(refusal.status).phrase
        await self.send(h11.Response(status_code=refusal.status, reason=reason, headers=headers))
        with suppress(h11.LocalProtocolError):  # The answer to a HEAD request has no body.
            await self.send(h11.Data(data=body), h11.EndOfMessage())


def header(message: Head, name: bytes) -> bytes:
    """All the values of a header, as one. `name` is in lower case."""
    return b", ".join(value for found, value in message.headers if found == name)


def listed(message: Head, name: bytes) -> list[bytes]:
    """The items of a header that is a list, in lower case."""
    return [item.strip() for item in header(message, name).lower().split(b",") if item.strip()]


def without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    unwanted = set(names)
    return [(name, value) for name, value in headers if name.lower() not in unwanted]


def for_the_far_end(message: Head) -> Headers:
    """The headers to pass on. After an upgrade the proxy could check and mask nothing, so none is passed on."""
    named = (name for name in listed(message, b"connection") if name not in _NEVER_DROPPED)
    headers = without(message.headers.raw_items(), *_FOR_ONE_HOP, *named)
    if header(message, b"transfer-encoding"):  # A peer that went by the length would find a second message.
        return without(headers, b"content-length")
    return headers


def is_last(message: Head) -> bool:
    """Whether its sender will close the connection after this exchange."""
    return message.http_version < b"1.1" or b"close" in listed(message, b"connection")


def server_named(authority: bytes, default_port: int | None) -> Host:
    """The one server that a request's `host:port` names."""
    with suppress(ValueError):
        host = Host.parse(authority.decode("latin-1"))
        if (host.port or default_port) and not host.is_wildcard:
            return Host(host.name, host.port or default_port)
    raise Refusal(400, "The proxy refused a request that names no proper host and port.")


def split_url(target: bytes) -> tuple[bool, bytes, bytes]:
    """Whether the URL of a request to the proxy is for HTTPS, its `host:port`, and its path with the query."""
    url = _URL.fullmatch(target)
    if not url:
        raise Refusal(400, "The proxy takes only CONNECT, and requests for whole http or https URLs.")
    rest = url["rest"] or b""
    return url["scheme"].lower() == b"https", url["authority"], rest if rest.startswith(b"/") else b"/" + rest
