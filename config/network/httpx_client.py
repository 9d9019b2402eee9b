"""Makes the clients of httpx."""

from collections.abc import Callable
from typing import Any

import aiohttp
import httpx

from .carrier import Body, Carrier


class _Body(Body, httpx.AsyncByteStream):
    library = httpx


class _Transport(Carrier, httpx.AsyncBaseTransport):
    body = _Body


def async_client(open_session: Callable[..., aiohttp.ClientSession], **options: Any) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=_Transport(open_session), trust_env=False, **options)
