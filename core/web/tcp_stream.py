"""A TCP connection as a byte stream, which keeps no buffer and tells a reset from a clean end."""

import socket
import struct
from contextlib import suppress
from typing import Self

import anyio
from anyio.abc import ByteStream

_LAST_BYTES = 30
"""The most seconds that a peer may take to read the rest, before it is broken off."""


class TcpStream(ByteStream):
    """A connected socket, which the stream owns.

    asyncio's transports read ahead, and close the socket when a write fails. That would lose the answer of a server
    that refuses an upload and hangs up.
    """

    def __init__(self, connected: socket.socket) -> None:
        self._socket, self._sending, self._was_reset = connected, anyio.Lock(fast_acquire=True), False
        connected.setblocking(False)
        with suppress(OSError):  # macOS refuses this once the peer has gone.
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    async def connect(cls, address: str, port: int) -> Self:
        """Raises `OSError`. It looks up no name."""
        family, kind, _, _, peer = socket.getaddrinfo(address, port, 0, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)[0]
        connecting = socket.socket(family, kind)
        try:
            connecting.setblocking(False)
            with suppress(BlockingIOError):
                connecting.connect(peer)
            await anyio.wait_writable(connecting)
            number = connecting.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if number:
                raise OSError(number, "The connection failed")
        except BaseException:
            connecting.close()
            raise
        return cls(connecting)

    async def receive(self, max_bytes: int = 65536) -> bytes:
        await anyio.wait_readable(self._socket)
        try:
            data = self._socket.recv(max_bytes)
        except BlockingIOError:
            return await self.receive(max_bytes)
        except OSError as error:
            raise anyio.BrokenResourceError from error
        if not data:
            raise anyio.BrokenResourceError if self._was_reset else anyio.EndOfStream
        return data

    async def send(self, item: bytes) -> None:
        async with self._sending:  # TLS on top of this may have to send while it receives.
            rest = memoryview(item)
            while rest:
                try:
                    rest = rest[self._socket.send(rest) :]
                except BlockingIOError:
                    await anyio.wait_writable(self._socket)
                except OSError as error:
                    self._was_reset |= isinstance(error, ConnectionResetError)  # The system says so only once.
                    raise anyio.BrokenResourceError from error

    async def send_eof(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    async def break_off(self) -> None:
        """Prepare an end that the peer sees as a reset, after all that was sent. So a part can't pass for the whole."""
        with anyio.move_on_after(_LAST_BYTES), suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1)
            await anyio.wait_writable(self._socket)

    async def aclose(self) -> None:
        if self._socket.fileno() >= 0:
            anyio.notify_closing(self._socket)
        self._socket.close()
