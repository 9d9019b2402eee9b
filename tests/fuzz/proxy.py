"""What must hold for any bytes that a command or a host sends to the proxy. Nothing here opens a connection."""

import asyncio
import base64
import contextlib
import gzip
import ipaddress
import json
import re
import socket
import ssl
import zlib
from functools import cache
from urllib.parse import quote, quote_plus, urlsplit

import anyio
import h11
from anyio.abc import ByteStream

from sayso.config.hosts import Host
from sayso.core.limits.pace import Pace
from sayso.core.sandbox.bridge import Bridge
from sayso.core.sandbox.proxy.bound_secrets import BoundSecret, placeholders_in, put_in
from sayso.core.sandbox.proxy.connection import Proxy
from sayso.core.sandbox.proxy.hello import read_hello
from sayso.core.sandbox.proxy.masking import Compressed, Forms, Masked
from sayso.core.sandbox.proxy.messages import Peer, server_named, split_url
from sayso.core.sandbox.proxy.permit import Permit
from sayso.core.sandbox.proxy.relay import Relay
from sayso.core.sandbox.proxy.streams import BROKEN
from sayso.core.sandbox.proxy.traffic import Refusal, Report
from sayso.core.web.connecting import Connection
from tests.core.sandbox.proxy.wires import hello
from tests.fuzz import inputs

_HOST = Host("example.org")
_SECRET = BoundSecret("KEY", "ab+ab/ab=ab", (_HOST,))
_VALUES = (_SECRET.value, "aaaaaaaa", 'pa ss"\\%&é>?~~', "%25%25%25")
"""Among them are secrets that overlap themselves, and that look escaped already."""

_NAMES = [
    *".:[]*@/?#%\\-_ \t\n\0é\u212a01aAx",
    *("example.org", "example.org", ".org", "*.", ":443", ":80", ":65536", "::1", "::ffff:", "127.0.0.1", "0x7f"),
]
_FIELDS = [
    *("\r\n", "\r\n", "\n", "\r", " ", ":", "\0", "a", "5\r\nhello\r\n", "0\r\n", "0\r\n\r\n"),
    *("Content-Length: 5\r\n", "Content-Length: 0\r\n", "Transfer-Encoding: chunked\r\n", "Upgrade: a\r\n"),
    *("Connection: close\r\n", "Connection: host, transfer-encoding, content-length\r\n"),
]
_REQUESTS = [
    *_FIELDS,
    *("GET / HTTP/1.1\r\n", "HEAD / HTTP/1.0\r\n", "OPTIONS * HTTP/1.1\r\n", "Expect: 100-continue\r\n"),
    *(f"{line} HTTP/1.1\r\nHost: example.org\r\n" for line in ("POST /", "HEAD /", "CONNECT /")),
    *(f"CONNECT {name}:80 HTTP/1.1\r\nHost: a\r\n\r\n" for name in ("example.org", "other.example.org")),
    *(f"POST http://{name}/ HTTP/1.1\r\nHost: a\r\n" for name in ("example.org", "other.example.org")),
    *("Host: example.org\r\n", "Host: other.example.org\r\n", f"A: {_SECRET.placeholder}\r\n"),
    "GET / HTTP/1.1\r\nHost: example.org\r\n\r\n",
]
_ANSWERS = [
    *_FIELDS,
    *(f"HTTP/1.1 {status} " for status in (100, 101, 200, 204, 304, 401)),
    *("HTTP/1.0 200 OK\r\n", "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"),
    *("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "Content-Encoding: gzip\r\n"),
    *(_SECRET.value, f"A: {_SECRET.value}\r\n", f"4\r\n{_SECRET.value[:4]}\r\n7\r\n{_SECRET.value[4:]}\r\n"),
]
_STARTS = (
    "",
    _REQUESTS[-1],
    f"POST / HTTP/1.1\r\nHost: example.org\r\nA: {_SECRET.placeholder}\r\nTransfer-Encoding: chunked\r\n\r\n",
    f"CONNECT example.org:80 HTTP/1.1\r\nHost: a\r\n\r\n{_REQUESTS[-1]}",
    f"GET http://example.org/ HTTP/1.1\r\nHost: a\r\nA: {_SECRET.placeholder}\r\n\r\n",
)
_OPENINGS = (
    "",
    "HTTP/1.1 200 OK\r\n\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
)
"""With these and the `_STARTS`, most inputs get past the first message."""


@cache
def _runner():
    return asyncio.Runner()


def _cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def _first(data):
    return data[0] if data else 0


class _Scripted(ByteStream):
    """A peer that sends these bytes in pieces, each after a few rounds of the loop, and keeps what it is sent."""

    def __init__(self, data, size=65536, rounds=0):
        self.pieces, self.got, self._rounds = _cut(data, size), b"", rounds

    async def receive(self, max_bytes=65536):
        for _ in range(self._rounds if self.pieces else 20 * self._rounds):
            await asyncio.sleep(0)
        if not self.pieces:
            raise anyio.EndOfStream
        data, rest = self.pieces[0][:max_bytes], self.pieces[0][max_bytes:]
        self.pieces[:1] = [rest] if rest else []
        return data

    async def send(self, item):
        self.got += item

    async def send_eof(self):
        pass

    async def aclose(self):
        pass


def hosts(data):
    """A host has one spelling, which the resolver and a URL's reader take as the proxy does."""
    text = inputs.text(data, _NAMES, run=70)
    try:
        host = Host.parse(text)
    except ValueError:
        return
    assert Host.parse(str(host)) == host and host.includes(host) and re.fullmatch(r"[a-z0-9_.:*-]{1,253}", host.name)
    url = urlsplit(f"//{host}")
    assert (url.hostname, url.port) == (host.name, host.port)
    if host.is_address:
        ipaddress.ip_address(host.name)
    else:
        with contextlib.suppress(OSError):
            raise AssertionError(f"{host.name} is the address {socket.inet_aton(host.name)} in disguise")
    is_below = host.name.split(".")[-2:] == ["example", "org"] and host.name.count(".") > 1
    assert Host("*.example.org").includes(Host(host.name)) == is_below


def urls(data):
    """The proxy goes to the server that the standard library reads in a URL, and loses nothing of the rest."""
    target = ("http://", "HTTPS://", "")[_first(data) % 3] + inputs.text(data[1:], _NAMES, run=70)
    if not re.fullmatch("[!-~]+", target):  # h11 takes no other.
        return
    try:
        is_encrypted, authority, rest = split_url(target.encode())
        server = server_named(authority, 443 if is_encrypted else 80)
    except Refusal:
        return
    assert rest.startswith(b"/") and target.encode().endswith((authority + rest, authority + rest[1:]))
    with contextlib.suppress(ValueError):
        url = urlsplit(target)
        name = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
        assert server == Host(Host.parse(name).name, url.port or (443 if url.scheme == "https" else 80))


def credentials(data):
    """A header changes only where it has the placeholder, and then holds the value in the same encoding."""
    text = inputs.text(data, [*":= a\xff", "Basic ", "YQ", "sayso-", "sayso-OTHER-placeholder", _SECRET.placeholder])
    plain, real = text.encode(), text.replace(_SECRET.placeholder, _SECRET.value).encode()
    assert put_in([_SECRET], b"Bearer " + plain) == b"Bearer " + real
    assert put_in([_SECRET], plain) == real or re.fullmatch(rb"Basic +[\w+/]+=*", plain)
    encoded = b"basic  " + base64.b64encode(plain)
    for header in (encoded, encoded.rstrip(b"=")):
        assert put_in([_SECRET], header) == (header if real == plain else b"basic  " + base64.b64encode(real))
        assert ("KEY" in placeholders_in(header)) == (real != plain)


@cache
def _forms(value):
    return Forms([value])


def _through(body, data, size):
    """What a body lets through, and whether that was all of it."""
    passed = b""
    try:
        for piece in _cut(data, size):
            for step in body.feed(piece):
                passed += step
        return passed + body.finish(), True
    except Refusal:
        return passed, False


def masks(data):
    """However an answer is cut, encoded or packed, the secret doesn't come through, and all else does unchanged."""
    value, size = _VALUES[_first(data) % len(_VALUES)], _first(data) // 4 % 17 + 1
    text = inputs.text(data[1:], [*'a%\\\n "*', "%25", value, value[:5], value[5:], value[:-1]], run=20)
    for encode in (str, quote, quote_plus, json.dumps, lambda text: quote(quote(text, safe="")).lower()):
        raw, form = encode(text).encode(), encode(value).encode()
        form = form[1:-1] if encode is json.dumps else form
        masked = Masked(_forms(value)).whole(raw)
        assert _through(Masked(_forms(value)), raw, size) == (masked, True) and form not in masked
        assert all(after in (before, ord("*")) for before, after in zip(raw, masked, strict=True))
    raw = text.encode()
    found = Masked(_forms(value)).whole(raw) != raw
    assert found >= (value in text) and found <= (value[:5] in text or "%25" in text or "aaaaaaaa" in text)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        masked, _ = _through(Masked(_forms(value)), encode(raw), size)
        assert value.encode() not in base64.urlsafe_b64decode(masked.replace(b"*", b"A"))
        assert masked.count(b"*") >= (value in text) * (len(value.encode()) * 4 // 3 - 1)
    packed = gzip.compress(raw, compresslevel=_first(data) % 2 * 9)
    passed, is_whole = _through(Compressed(_forms(value), "a"), packed, size)
    assert is_whole != found and (passed == packed if is_whole else packed.startswith(passed))
    if value in text:
        assert len(zlib.decompressobj(31).decompress(passed)) <= raw.index(value.encode())
    assert data.startswith(_through(Compressed(_forms(value), "a"), data, size)[0])


@cache
def _real_hello():
    return hello("example.org")


def hellos(data):
    """Wherever both can read a changed hello, the proxy finds the name that OpenSSL does, and keeps every byte."""
    sent = bytearray(_real_hello())
    for place, byte in zip(data[1::2], data[2::2], strict=False):
        sent[place] = byte
    client = _Scripted(bytes(sent), _first(data) + 1)
    try:
        read, site = _runner().run(read_hello(client))
    except (Refusal, *BROKEN):
        assert sent != _real_hello()
        return
    assert read + b"".join(client.pieces) == sent
    if site.isascii():  # Python can't tell of another.
        names, context, incoming = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
        context.sni_callback = lambda _socket, name, _context: names.append((name or "").lower().removesuffix("."))
        incoming.write(read)
        with contextlib.suppress(ssl.SSLError):
            context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
        assert names in ([], [site])


def _requests_in(data):
    """The heads of the requests that a server finds in these bytes, which must all be sound."""
    while data:
        reader = h11.Connection(h11.SERVER)
        reader.receive_data(data)
        while not isinstance(event := reader.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                return
            if isinstance(event, h11.Request):
                yield event
        data = reader.trailing_data[0]


def _bodies_in(data, requests):
    """The bodies that a client finds in the answers to these requests, which must all be sound as far as they go."""
    for request in requests:
        reader, body = h11.Connection(h11.CLIENT), b""
        reader.send(h11.Request(method=request.method, target="/", headers=[("Host", "a")]))
        if data:
            reader.receive_data(data)
        while not isinstance(event := reader.next_event(), h11.EndOfMessage) and event is not h11.NEED_DATA:
            body += event.data if isinstance(event, h11.Data) else b""
        yield body
        data = reader.trailing_data[0]


class _Network:
    """In the place of the real one: every connection leads to the same scripted server."""

    def __init__(self, server):
        self._server = server

    async def connect(self, host, *, is_plain_http):
        assert _HOST.includes(host)
        return Connection(self._server)


def connections(data):
    """Only sound requests for the approved site reach it, and the secret goes there only over TLS, and never back."""
    start = _STARTS[_first(data) % len(_STARTS)]
    asked = (start + inputs.text(data[1::2], _REQUESTS, run=20)).encode()
    opening = _OPENINGS[_first(data) // len(_STARTS) % len(_OPENINGS)]
    answered = (opening + inputs.text(data[2::2], _ANSWERS, run=20)).encode()
    for serve in (_as_plain_http, _with_tls_ended):
        client = _Scripted(asked, (7, 65536)[_first(data) // 20 % 2], rounds=30)
        server = _Scripted(answered, (3, 19, 65536)[_first(data) // 40 % 3], rounds=3)
        with contextlib.suppress(*BROKEN):
            _runner().run(serve(client, server))
        for request in _requests_in(server.got):
            headers = dict(request.headers)
            assert headers[b"host"] == b"example.org" and request.target in (b"/", b"*")
            assert b"upgrade" not in headers and not {b"content-length", b"transfer-encoding"} <= set(headers)
        if serve is _as_plain_http:
            assert _SECRET.value.encode() not in server.got
        else:
            bodies = _bodies_in(client.got, _requests_in(server.got))
            assert not any(_SECRET.value.encode() in seen for seen in (client.got, *bodies))


async def _as_plain_http(client, server):
    await Proxy(Permit([_HOST], [_SECRET]), Bridge(None, ()), _Network(server), None, Report(), Pace()).serve(client)


async def _with_tls_ended(client, server):
    pace = Pace()
    ours, theirs = Peer(client, h11.SERVER, pace), Peer(server, h11.CLIENT, pace)
    relay = Relay(ours, theirs, Host("example.org", 443), Report(), True, [_SECRET], _forms(_SECRET.value))
    with contextlib.suppress(Refusal, h11.RemoteProtocolError):
        request = await ours.receive()
        if isinstance(request, h11.Request):
            await relay.run(request)


TARGETS = (hosts, urls, credentials, masks, hellos, connections)
