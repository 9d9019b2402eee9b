"""Carries python-telegram-bot's requests over aiohttp.

Its own transport takes several times the CPU for a call, and time quadratic in the number of calls that wait.
"""

from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import aiohttp
from telegram.error import EndPointNotFound, NetworkError
from telegram.request import BaseRequest, RequestData

from ...config.network import Network, network_error_in

_CONNECTIONS = 32
_PATIENCE = 30.0
_UPLOAD = 600.0
_NO_SUCH_METHOD = {404, 405, 501}
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class NeverLeft(NetworkError):
    """There was no connection, so Telegram has not seen the request."""


class Transport(BaseRequest):
    """The HTTP transport that the `Bot` is given in place of its own."""

    def __init__(self, network: Network) -> None:
        self._network = network

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return self._network.aiohttp_session(limit=_CONNECTIONS, cookie_jar=aiohttp.DummyCookieJar())

    @property
    def read_timeout(self) -> float:
        return _PATIENCE

    async def initialize(self) -> None:
        pass

    async def shutdown(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *_: Any, **timeouts: Any
    ) -> tuple[int, bytes]:
        polling = timeouts.get("read_timeout") is None  # A poll keeps its own time.
        timeout = aiohttp.ClientTimeout(
            total=None if polling else _UPLOAD, connect=_PATIENCE, sock_read=None if polling else _PATIENCE
        )
        try:
            async with self._session.request(
                method, url, data=request_data and _form(request_data), timeout=timeout, allow_redirects=False
            ) as response:
                if response.status in _NO_SUCH_METHOD:  # The library would take a 404 for a bad token.
                    raise EndPointNotFound("Telegram has no such method or file")
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            if blocked := network_error_in(error):
                raise NeverLeft(str(blocked)) from error
            # Not the error's own words, which may hold the URL, and so the token.
            cause = ": ".join(filter(None, (type(error).__name__, getattr(error, "strerror", ""))))
            raise (NeverLeft if isinstance(error, _NO_CONNECTION) else NetworkError)(cause) from error


def _form(data: RequestData) -> aiohttp.FormData | aiohttp.BytesPayload:
    if not data.contains_files:
        encoded = urlencode(data.json_parameters).encode()
        return aiohttp.BytesPayload(encoded, content_type="application/x-www-form-urlencoded")
    form = aiohttp.FormData(data.json_parameters, quote_fields=False)
    for field, (name, content, media_type) in data.multipart_data.items():
        # The name goes in a header, which holds no line break.
        form.add_field(field, content, filename=" ".join(name.split()), content_type=media_type)
    return form
