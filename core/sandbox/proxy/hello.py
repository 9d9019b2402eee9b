"""Reads which site a TLS client asks for in its first message.

Python's `ssl` could, but it writes a traceback to the daemon's log for each name that is not ASCII.
"""

from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from .traffic import Refusal

HANDSHAKE = b"\x16"
"""The first byte of a TLS connection, and of each record of its handshake."""
MAX_HELLO = 65536
"""The most bytes of a client's first message. Real ones have under 2,000."""
_CLIENT_HELLO = b"\x01"
_SERVER_NAME = b"\0\0"
_HOST_NAME = b"\0"


async def read_hello(client: ByteStream) -> tuple[bytes, str]:
    """All the bytes that were read, and the site that they name, if any. The message may span several records."""
    reader, read, message = BufferedByteReceiveStream(client), bytearray(), bytearray()
    while len(message) < 4 + int.from_bytes(message[1:4]):
        head = await reader.receive_exactly(5)
        size = int.from_bytes(head[3:])
        if not head.startswith(HANDSHAKE) or not size or len(read) + size > MAX_HELLO:
            raise _not_tls()
        record = await reader.receive_exactly(size)
        read += head + record
        message += record
    return bytes(read) + reader.buffer, site_named(bytes(message))


def site_named(message: bytes) -> str:
    """The name in a ClientHello, or nothing. One with several is refused, since the host might go by another."""
    fields = _Fields(message)
    if fields.take(1) != _CLIENT_HELLO:
        raise _not_tls()
    hello = fields.sized(3)
    hello.take(2 + 32)  # The version and the random number.
    for size in (1, 2, 1):  # The session, the ciphers and the kinds of compression.
        hello.sized(size)
    extensions = hello.sized(2) if hello else _Fields(b"")
    names: list[bytes] = []
    while extensions:
        kind, content = extensions.take(2), extensions.sized(2)
        if kind == _SERVER_NAME:
            listed = content.sized(2)
            name_kind, name = listed.take(1), listed.sized(2)
            if name_kind != _HOST_NAME or listed or content or names:
                raise _not_tls()
            names.append(name.take(len(name)))
    return b"".join(names).lower().removesuffix(b".").decode("latin-1")


class _Fields:
    """The part of a message that has yet to be read."""

    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)

    def __len__(self) -> int:
        return len(self._rest)

    def take(self, size: int) -> bytes:
        if size > len(self):
            raise _not_tls()
        taken, self._rest = self._rest[:size], self._rest[size:]
        return bytes(taken)

    def sized(self, size: int) -> "_Fields":
        """A field that follows its own length, which has this many bytes."""
        return _Fields(self.take(int.from_bytes(self.take(size))))


def _not_tls() -> Refusal:
    return Refusal(400, "The proxy refused a connection that began like TLS, but is not.")
