"""Stops reading a server's answer once it is over a size."""

from collections.abc import AsyncIterator, Callable
from typing import Any

MAX_ANSWER = 20_000_000
"""The most bytes that are read of a successful HTTP answer, unless the caller sets another limit."""
MAX_ERROR = 1_000_000
"""The most bytes that are read of any other answer."""


class Oversize(Exception):
    """The message names the limit, and fits after "the answer is"."""


def capped(limit: int = MAX_ANSWER) -> dict[str, list[Callable[..., Any]]]:
    """The `event_hooks` of an httpx client whose answers raise `Oversize`, however they are read."""

    async def watch(response: Any) -> None:
        # Every way to read goes through this method, which gives the bytes after they are decompressed.
        chunks, most = response.aiter_bytes, limit if response.is_success else MAX_ERROR

        async def counted() -> AsyncIterator[bytes]:
            size = 0
            async for chunk in chunks():
                if (size := size + len(chunk)) > most:
                    raise Oversize(f"over the limit of {most:,} bytes")
                yield chunk

        response.aiter_bytes = counted

    return {"response": [watch]}
