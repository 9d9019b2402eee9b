"""Calls Discord's REST API through discord.py, once each, and says what a failure means."""

import asyncio
import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import HTTPClient, Route

from ...config.channels import DiscordSettings
from ...config.network import Network
from ..excerpt import excerpt
from ..protocol import ChannelError, Doubtful, Refused, Retry

Json = dict[str, Any]

BAD_TOKEN = "Discord refused DISCORD_BOT_TOKEN; reset the token on the Bot page of the Developer Portal."
LONGEST_PAUSE = 30.0
"""The library waits this long at most for a rate limit that it sees coming."""
_TIMEOUT = 60.0
_UPLOAD_TIMEOUT = 300.0


class Rejected(Refused):
    """A refusal, with Discord's own code for it."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def aim(settings: DiscordSettings) -> None:
    """The library has no options for these, and never asks the API where the gateway is."""
    Route.BASE = settings.api_url.rstrip("/")
    DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.gateway_url)


def single_try() -> aiohttp.TraceConfig:
    """Raises before the library sees a response that it would retry, since the gateway does the retrying."""

    async def inspect(_session: object, _context: object, ended: aiohttp.TraceRequestEndParams) -> None:
        response = ended.response
        if response.status == HTTPStatus.NOT_IMPLEMENTED or (response.status != 429 and response.status < 500):
            return
        response.close()
        if response.status == 429:
            raise Retry("Discord's rate limit was reached", float(response.headers.get("Retry-After", 5)))
        raise Doubtful(f"Discord answered {response.status}")

    trace = aiohttp.TraceConfig()
    trace.on_request_end.append(inspect)
    return trace


@contextlib.contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise ChannelError(BAD_TOKEN) from None
    except discord.RateLimited as problem:
        raise Retry("Discord's rate limit was reached", problem.retry_after) from None
    except discord.HTTPException as problem:
        if problem.status == 401:
            raise Retry("Discord refused the bot token") from None
        raise Rejected(f"{excerpt(problem.text, 300)} ({problem.code or problem.status})", problem.code) from None
    except aiohttp.ClientConnectorError as problem:
        raise Retry(f"can't connect to {problem.host}: {problem.strerror}") from None
    except (aiohttp.ClientError, OSError) as problem:  # Their text can hold a URL with an interaction's token.
        raise Doubtful(f"Discord did not answer ({type(problem).__name__})") from None


class Rest:
    """Apart from the gateway's client, so that replies go out while that one is replaced or shut down."""

    def __init__(self, settings: DiscordSettings, token: str, network: Network) -> None:
        aim(settings)
        self.token, self.network = token.strip(), network
        self._http: HTTPClient | None = None
        self.user_id = ""

    async def open(self) -> None:
        if self._http:
            return
        if not (self.token.isascii() and self.token.isprintable()):
            raise ChannelError(BAD_TOKEN)
        http = HTTPClient(
            asyncio.get_running_loop(),
            self.network.aiohttp_connector(limit=0),
            http_trace=single_try(),
            max_ratelimit_timeout=LONGEST_PAUSE,
        )
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.push_async_callback(http.close)
            with translated():
                async with asyncio.timeout(_TIMEOUT):
                    self.user_id = str((await http.static_login(self.token))["id"])
            on_failure.pop_all()
        self._http = http

    async def call(self, route: Route, **request: Any) -> Any:
        if self._http is None:
            raise Retry("not logged in to Discord yet")
        with translated():
            async with asyncio.timeout(_UPLOAD_TIMEOUT if "form" in request else _TIMEOUT):
                return await self._http.request(route, **request)

    async def channel(self, method: str, channel_id: int | str, path: str = "", item: str = "", **request: Any) -> Any:
        """`{item}` in the path is filled in apart, as the library keeps one rate limit for each path and channel."""
        return await self.call(
            Route(method, "/channels/{channel_id}" + path, channel_id=channel_id, item=item), **request
        )

    async def download(self, url: str) -> bytes:
        """A file that Discord keeps. The request has no token."""
        if self._http is None:
            raise Retry("not logged in to Discord yet")
        with translated():
            return await self._http.get_from_cdn(url)

    async def close(self) -> None:
        if self._http:
            await self._http.close()


async def application(settings: DiscordSettings, token: str, network: Network) -> Json:
    """What Discord knows about the application that a bot token belongs to."""
    rest = Rest(settings, token, network)
    try:
        await rest.open()
        return dict(await rest.call(Route("GET", "/oauth2/applications/@me")))
    finally:
        await rest.close()
