"""The byte streams on the two sides of the proxy, and copying between them."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from ...limits.pace import Pace
from .traffic import Traffic

BROKEN = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, anyio.IncompleteRead, OSError)
"""What a stream raises when the other side has gone. TLS's errors are among those of `OSError`."""
LINGER = 30
"""The most seconds for which a client that has had its answer may go on sending."""
_SILENCE = 2
"""Seconds without a byte after which such a client is taken to have finished."""

Job = Callable[[], Coroutine[Any, Any, None]]


class _Wrapper(ByteStream):
    """A stream that passes everything on to another."""

    def __init__(self, inner: ByteStream) -> None:
        self._inner = inner

    async def receive(self, max_bytes: int = 65536) -> bytes:
        return await self._inner.receive(max_bytes)

    async def send(self, item: bytes) -> None:
        await self._inner.send(item)

    async def send_eof(self) -> None:
        with suppress(NotImplementedError):  # TLS, as to an upstream proxy, can't be ended in one direction.
            await self._inner.send_eof()

    async def aclose(self) -> None:
        await self._inner.aclose()


class Rewound(_Wrapper):
    """A stream with bytes put back that were read from it already."""

    def __init__(self, inner: ByteStream, read: bytes) -> None:
        super().__init__(inner)
        self._read = read

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if not self._read:
            return await self._inner.receive(max_bytes)
        data, self._read = self._read[:max_bytes], self._read[max_bytes:]
        return data


class Paced(Rewound):
    """A stream that gives out what it has received only in its turn. A wait that is cancelled loses nothing."""

    def __init__(self, inner: ByteStream, pace: Pace) -> None:
        super().__init__(inner, b"")
        self._pace = pace

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if not self._read:
            self._read = await self._inner.receive(max_bytes)
        await self._pace.step()
        return await super().receive(max_bytes)


class Counted(_Wrapper):
    """A connection to a host, whose bytes are counted."""

    def __init__(self, inner: ByteStream, traffic: Traffic) -> None:
        super().__init__(inner)
        self._traffic = traffic

    async def receive(self, max_bytes: int = 65536) -> bytes:
        data = await self._inner.receive(max_bytes)
        self._traffic.received += len(data)
        return data

    async def send(self, item: bytes) -> None:
        self._traffic.sent += len(item)
        await self._inner.send(item)


class Forgiving(_Wrapper):
    """A connection to a host that drops what the host no longer takes, so that only receiving tells of its end.

    A host that refuses an upload may hang up, and its answer still counts. After a failed send, TLS wouldn't read it.
    """

    _has_failed = False

    async def send(self, item: bytes) -> None:
        if self._has_failed:
            return
        try:
            await self._inner.send(item)
        except BROKEN:
            self._has_failed = True


class _SendingOnly(_Wrapper):
    """A stream that seems to have nothing more to receive."""

    async def receive(self, max_bytes: int = 65536) -> bytes:
        raise anyio.EndOfStream


async def close_tls(stream: TLSStream) -> None:
    """Tell the peer that it has had everything. An idle client wouldn't reply, so this doesn't wait for that."""
    assert isinstance(stream.transport_stream, ByteStream)
    stream.transport_stream = _SendingOnly(stream.transport_stream)
    with suppress(*BROKEN):
        await stream.unwrap()


async def linger(client: ByteStream) -> None:
    """Prepare a clean end. To close with unread data would be a reset, and the client might never see its answer."""
    await client.send_eof()
    with anyio.move_on_after(LINGER), suppress(TimeoutError, *BROKEN):
        while True:
            with anyio.fail_after(_SILENCE):
                await client.receive()


async def alongside(main: Job, side: Job, *, wait_for_side: bool = False) -> None:
    """Run both until `main` ends or either fails. The first error is raised as it is, and not in a group."""
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(side)
            await main()
            if not wait_for_side:
                group.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
