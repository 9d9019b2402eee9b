"""Calls a homeserver's client API. Each call makes one try, and says how it failed."""

import asyncio
import io
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

import aiohttp
from yarl import URL

from ...config.network import Network, why_unreachable
from ..protocol import Doubtful, Refused, Retry
from .events import Json, number_at, table_at, text_at

Result = TypeVar("Result")
Query = Mapping[str, str | int]

MAX_ANSWER = 100_000_000
"""The most bytes that are read of an answer, or of a file."""
BAD_TOKEN = "the homeserver refused MATRIX_ACCESS_TOKEN; run `sayso setup`, and sign the bot in again"
_TIMEOUT = aiohttp.ClientTimeout(total=600, connect=30, sock_read=120)
_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_PAUSES = (0.1, 0.5, 2.0, 5.0)
_LONGEST_PAUSE = 30.0


class Rejected(Refused):
    """The homeserver's own refusal."""

    def __init__(self, status: int, code: str, reason: str) -> None:
        super().__init__(f"{reason[:200].rstrip('.') or 'the homeserver refused'} ({code or status})")
        self.status, self.code = status, code


class BadToken(Retry):
    """The token is no longer good. Messages wait, since they can go out once it is replaced."""


def path(template: str, *ids: str) -> str:
    """A path under `/_matrix/`, with an id in the place of each `{}`."""
    return template.format(*(quote(part, safe="", errors="replace") for part in ids))


async def patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """Tries a few times, for what is safe to repeat and has no outbox to wait in."""
    for pause in _PAUSES:
        try:
            return await call()
        except (Retry, Doubtful) as problem:
            wait = getattr(problem, "after", None) or pause
            if isinstance(problem, BadToken) or wait > _LONGEST_PAUSE:
                raise
            await asyncio.sleep(wait)
    return await call()


class Api:
    """One account's calls to its homeserver. The token may be empty, for signing in."""

    def __init__(self, homeserver: str, token: str, network: Network) -> None:
        self._base, self._network = URL(homeserver.rstrip("/")), network
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return self._network.aiohttp_session(timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())

    async def aclose(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    async def get(self, where: str, query: Query | None = None) -> Json:
        return table_at(_parsed(await self.transfer("GET", where, query)))

    async def get_list(self, where: str) -> list[Json]:
        answer = _parsed(await self.transfer("GET", where))
        return [table_at(item) for item in answer] if isinstance(answer, list) else []

    async def get_if_there(self, where: str) -> Json:
        """Empty if the homeserver has no such thing."""
        try:
            return await self.get(where)
        except Rejected as refusal:
            if refusal.status != 404:
                raise
            return {}

    async def put(self, where: str, body: Json) -> Json:
        return table_at(_parsed(await self.transfer("PUT", where, data=json.dumps(body).encode())))

    async def post(self, where: str, body: Json) -> Json:
        return table_at(_parsed(await self.transfer("POST", where, data=json.dumps(body).encode())))

    async def transfer(
        self, method: str, where: str, query: Query | None = None, data: bytes | None = None, media_type: str = ""
    ) -> bytes:
        """The body of the answer. Raises `SendError`."""
        url = URL(f"{self._base}/_matrix/{where}", encoded=True).with_query(query)
        headers = self._headers | ({} if data is None else {"Content-Type": media_type or "application/json"})
        payload = None if data is None else aiohttp.BytesIOPayload(io.BytesIO(data))
        try:
            # A file may be kept on another host. aiohttp drops the token on the way there.
            async with self._session.request(
                method, url, data=payload, headers=headers, allow_redirects=method == "GET"
            ) as response:
                body = await _read(response)
        except _NO_CONNECTION as error:
            raise Retry(f"the homeserver can't be reached: {why_unreachable(error)}") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Doubtful(f"the homeserver did not answer: {type(error).__name__}") from error
        if response.status >= 300:
            raise _failure(response, body)
        return body


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_ANSWER:
            raise Refused(f"the homeserver's answer is over the limit of {MAX_ANSWER:,} bytes")
    return bytes(body)


def _parsed(body: bytes) -> object:
    try:
        return json.loads(body)
    except ValueError:
        raise Doubtful("the answer is not a homeserver's; check matrix.homeserver") from None


def _failure(response: aiohttp.ClientResponse, body: bytes) -> Exception:
    try:
        said = _parsed(body)
    except Doubtful:
        said = {}
    status, code = response.status, text_at(said, "errcode")
    if status == 429:
        header = response.headers.get("Retry-After", "")
        after = number_at(said, "retry_after_ms") / 1000 or (int(header) if header.isdecimal() else None)
        return Retry("the homeserver asks the bot to slow down", after)
    if code in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
        return BadToken(BAD_TOKEN)
    if status >= 500:
        return Doubtful(f"the homeserver answered {status}")
    if not code and status != 413:  # A reverse proxy answers like this while the homeserver restarts.
        return Retry(f"the answer {status} is not a homeserver's; check matrix.homeserver")
    return Rejected(status, code, text_at(said, "error"))
