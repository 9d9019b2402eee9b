"""HTTP/1.1 messages on a byte stream, and what the proxy reads in a request. h11 does the parsing."""

from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

import anyio
import h11
from anyio.abc import ByteStream

from ....config.hosts import Host
from .traffic import Refusal

MAX_HEAD = 100_000
"""The most bytes in a message's first line and headers."""

Headers = list[tuple[bytes, bytes]]


class Peer:
    """One side of an HTTP connection."""

    def __init__(self, stream: ByteStream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        """`role` is the proxy's own."""
        self.stream = stream
        self.state = h11.Connection(role, max_incomplete_event_size=MAX_HEAD)

    async def receive(self) -> h11.Event:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            try:
                self.state.receive_data(await self.stream.receive())
            except anyio.EndOfStream:
                self.state.receive_data(b"")
        assert isinstance(event, h11.Event)
        return event

    async def send(self, *events: h11.Event) -> None:
        data = b"".join(self.state.send(event) or b"" for event in events)
        if data:
            await self.stream.send(data)

    async def refuse(self, refusal: Refusal) -> None:
        """Answer with the refusal, unless another answer has begun."""
        body = f"{refusal}\n".encode()
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
        if refusal.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            headers.append(("Proxy-Authenticate", 'Basic realm="Sayso"'))
        with suppress(h11.LocalProtocolError):  # The answer to a HEAD request has no body, either.
            reason = HTTPStatus(refusal.status).phrase
            await self.send(h11.Response(status_code=refusal.status, reason=reason, headers=headers))
            await self.send(h11.Data(data=body), h11.EndOfMessage())


def header(message: h11.Request | h11.Response, name: bytes) -> bytes:
    """All the values of a header, as one. `name` is in lower case."""
    return b", ".join(value for found, value in message.headers if found == name)


def without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def server_named(authority: bytes, default_port: int | None) -> Host:
    """The one server that a request's `host:port` names."""
    with suppress(ValueError):
        host = Host.parse(authority.decode("latin-1"))
        if (host.port or default_port) and not host.is_wildcard:
            return Host(host.name, host.port or default_port)
    raise Refusal(400, "The proxy refused a request that names no proper host and port.")


def split_url(target: bytes) -> tuple[bool, bytes, bytes]:
    """Whether the URL of a request to the proxy is for HTTPS, its `host:port`, and the rest."""
    with suppress(ValueError):
        url = urlsplit(target, allow_fragments=False)
        if url.scheme in (b"http", b"https") and url.netloc:
            rest = target[len(url.scheme) + len(b"://") + len(url.netloc) :]
            return url.scheme == b"https", url.netloc.rpartition(b"@")[2], rest if url.path else b"/" + rest
    raise Refusal(400, "The proxy takes only CONNECT, and requests for whole http or https URLs.")
