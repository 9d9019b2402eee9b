"""Calls Slack's Web API, one try at a time, and sorts its failures into Sayso's kinds."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from ...config.network import Network
from .. import protocol as p

Json = dict[str, Any]

_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_NOT_DONE = {"ratelimited", "rate_limited", "service_unavailable", "request_timeout"}
_HINTS = {"not_in_channel": "invite the bot to the channel", "messages_tab_disabled": "turn on the app's Messages tab"}
_NO_SUCH_METHOD = {404, 405, 501}
_PATIENT_TRIES = 4
_LONGEST_PAUSE = 60.0


class Denied(p.Refused):
    """Slack said no, with this code."""

    def __init__(self, code: str, hint: str = "") -> None:
        super().__init__(f"Slack answered {code}" + (f"; {hint}" if hint else ""))
        self.code = code


class BadToken(p.Retry):
    """What waits to be sent is kept for a start with a good token."""


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except SlackApiError as problem:
        raise _sorted(problem.response) from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as problem:
        raise p.Retry(f"Slack can't be reached: {problem}") from None
    except (aiohttp.ClientError, TimeoutError) as problem:
        raise p.Doubtful(f"Slack's answer was lost ({type(problem).__name__})") from None


def _sorted(response: Any) -> p.SendError:
    # For a body that isn't JSON, the library may hand over aiohttp's own response.
    status, data = getattr(response, "status_code", None) or response.status, getattr(response, "data", None)
    data = data if isinstance(data, dict) else {}
    code = data.get("error") or f"HTTP {status}"
    if status == 429 or code in _NOT_DONE:
        wait = response.headers.get("Retry-After", "")
        return p.Retry(f"Slack answered {code}", float(wait) if wait.isdecimal() else None)
    if code in _BAD_TOKEN or code == "not_allowed_token_type":
        return BadToken(f"Slack refused the token ({code})")
    if status in _NO_SUCH_METHOD:
        return Denied(code)
    if status >= 500 or code in ("internal_error", "fatal_error") or "error" not in data:
        return p.Doubtful(f"Slack answered {code}")
    if code == "missing_scope":
        return Denied(code, f"give the app the scope {data.get('needed')} and reinstall it")
    return Denied(code, _HINTS.get(code, ""))


class WebApi:
    """The client for Slack's Web API. Its failures are raised as `SendError`."""

    def __init__(self, api_url: str, token: str, network: Network) -> None:
        self._api_url, self._token, self.network = api_url, token, network

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return self.network.aiohttp_session(timeout=aiohttp.ClientTimeout(total=300, sock_connect=15, sock_read=30))

    @cached_property
    def client(self) -> AsyncWebClient:
        # By default the library repeats a call whose connection dropped, which can post twice. It also logs, with
        # tracebacks, the failures that Sayso reports in its own words.
        quiet = logging.Logger("slack", logging.CRITICAL)
        client = AsyncWebClient(self._token, self._api_url, session=self._session, retry_handlers=[], logger=quiet)
        client.proxy = None  # It has read the process's variables. The session chooses.
        return client

    async def call(self, method: str, **arguments: Any) -> Any:
        """Through the library's method of that name, which knows its encoding. None is left out."""
        given = {name: value for name, value in arguments.items() if value is not None}
        with _translated():
            return await getattr(self.client, method.replace(".", "_"))(**given)

    async def read(self, method: str, **arguments: Any) -> Any:
        """A call that changes nothing, and so can be repeated after a passing failure."""
        for attempt in range(1, _PATIENT_TRIES):
            try:
                return await self.call(method, **arguments)
            except BadToken:
                raise
            except (p.Retry, p.Doubtful) as problem:
                if (pause := getattr(problem, "after", None) or attempt / 4) > _LONGEST_PAUSE:
                    raise
                await asyncio.sleep(pause)
        return await self.call(method, **arguments)

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[list[Json]]:
        cursor = None
        while True:
            answer = await self.read(method, limit=200, cursor=cursor, **arguments)
            yield answer.get(field, [])
            if not (cursor := answer.get("response_metadata", {}).get("next_cursor")):
                return

    async def messages(self, channel: str, thread: str = "", **arguments: Any) -> list[Json]:
        """A channel's or a thread's messages, oldest first. A thread's first message is always among them."""
        method = "conversations.replies" if thread else "conversations.history"
        pages = self.pages(method, "messages", channel=channel, ts=thread or None, **arguments)
        found = {message["ts"]: message async for page in pages for message in page}
        return [found[ts] for ts in sorted(found)]

    async def socket_url(self, app_token: str) -> str:
        with _translated():
            return str((await self.client.apps_connections_open(app_token=app_token))["url"])

    async def download(self, url: str, media_type: str, scopes: str) -> bytes:
        """`scopes` names what the app needs for this kind of file."""
        target = URL(url)
        at_slack = target.scheme == "https" and f".{target.host}".endswith(".slack.com")
        if not (at_slack or (target.absolute and target.origin() == URL(self._api_url).origin())):
            raise p.Refused("it is kept outside Slack")  # The token must not go there.
        if [part.lower() for part in target.parts[1:] if part][:1] == ["api"]:
            # An app writes its own attachments, and could have the token call a method.
            raise p.Refused("its address is not that of a file")
        headers = {"Authorization": f"Bearer {self._token}"}
        with _translated():
            async with self._session.get(target, headers=headers) as response:
                if response.status == 429 or response.status >= 500:
                    raise p.Retry(f"Slack answered HTTP {response.status}")
                # Without the scope, Slack redirects to its sign-in page.
                page = response.content_type == "text/html" and "Content-Disposition" not in response.headers
                if response.status != 200 or "redir" in response.url.query or (page and media_type != "text/html"):
                    raise p.Refused(f"Slack would not hand it over; check that the app can see it, and has {scopes}")
                return await response.read()

    async def upload(self, name: str, data: bytes) -> str:
        """Returns the id of a file that nobody sees yet."""
        slot = await self.call("files.getUploadURLExternal", filename=name, length=len(data))
        if not slot["upload_url"]:
            raise p.Refused("Slack gave no place to upload to")
        with _translated():
            async with self._session.post(slot["upload_url"], data=data) as response:
                response.raise_for_status()
        return str(slot["file_id"])

    async def close(self) -> None:
        vars(self).pop("client", None)  # With a closed session, the library would make one that knows no proxy.
        if session := vars(self).pop("_session", None):
            await session.close()
