"""The byte streams on the two sides of the proxy, and copying between them."""

import ssl
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import ByteStream

from .traffic import Traffic

BROKEN = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, ssl.SSLError, OSError)
"""What a stream raises when the other side has gone."""


class _Wrapper(ByteStream):
    """A stream that passes everything on to another."""

    def __init__(self, inner: ByteStream) -> None:
        self._inner = inner

    async def send(self, item: bytes) -> None:
        await self._inner.send(item)

    async def send_eof(self) -> None:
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


async def copy(source: ByteStream, target: ByteStream) -> None:
    """Pass on all that the source sends, and then that it has finished."""
    with suppress(*BROKEN):
        async for data in source:
            await target.send(data)
    with suppress(*BROKEN):
        await target.send_eof()


async def alongside(
    main: Callable[[], Coroutine[Any, Any, None]], side: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """Run both until `main` ends or either fails. The first error is raised as it is, and not in a group."""
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(side)
            await main()
            group.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
