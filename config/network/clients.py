"""Makes the clients of aiohttp and httpx on top of a `Connector`."""

from collections.abc import Callable
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

MAX_HEADER = 100_000
"""The most bytes in one header of an answer. aiohttp's own limit is too low for the security policies of many sites."""


def aiohttp_session(connector: aiohttp.BaseConnector, **options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=connector, **({"max_field_size": MAX_HEADER} | options))


def carrier(connect: Callable[[], aiohttp.BaseConnector]) -> aiohttp.ClientSession:
    """The session under an httpx client, which keeps its cookies itself."""
    return aiohttp_session(connect(), cookie_jar=aiohttp.DummyCookieJar())


def httpx_client(connect: Callable[[], aiohttp.BaseConnector], **options: Any) -> httpx.AsyncClient:
    """Its requests go over aiohttp, since httpx's own pool takes time quadratic in the number of open streams."""
    # The transport leaves TLS to the session. With `verify`, it would load roots that it never uses.
    transport = AiohttpTransport(verify=False, client=lambda: carrier(connect))
    return httpx.AsyncClient(transport=transport, trust_env=False, **options)
