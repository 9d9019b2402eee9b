"""One Socket Mode connection. Nothing is acknowledged until it is stored."""

import asyncio
import contextlib
import html
from collections.abc import Coroutine
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from ...config.network import NetworkError
from ..protocol import Click, Host, Retry, SendError
from .events import Reader
from .feed import Feed
from .render import inert
from .web import Json

_CONNECT = 20.0
_WATCH = 0.5
_HANDOVER = 1.0
_ABOUT_A_SESSION = {"/stop", "/new", "/status"}


class Connection(AsyncSocketModeHandler):
    """Bolt's dispatch is bypassed, because it acknowledges an event that no listener has stored.

    So is the library's reconnecting, which can retry a dead URL for ever and would skip the search for what was missed.
    """

    def __init__(self, host: Host, reader: Reader, app_token: str) -> None:
        client = reader.web.client
        super().__init__(AsyncApp(name="sayso", client=client, logger=client.logger), app_token, client.logger)
        self._host, self._reader, self._feed = host, reader, Feed(host, reader, self._start)
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._handling: set[asyncio.Task[None] | None] = set()
        self._commands: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.client.default_auto_reconnect_enabled = False
        self.client.connect_to_new_endpoint = self._renew  # type: ignore[method-assign]

    async def serve(self, url: str) -> None:
        """Returns when Slack asks for a new connection, as it does every few hours. Raises on any failure."""
        try:
            await self._open(url)
            # Only now, so that no message falls between the history and the socket.
            self._start(self._feed.catch_up())
            while not self._ended.done():
                if not await self.client.is_connected():
                    raise Retry("the connection was lost", _WATCH)
                self._host.alive()
                await asyncio.wait([self._ended], timeout=_WATCH)
            await self._ended
            # Slack never repeats a click or a command, so those under way get time to finish.
            await asyncio.wait(filter(None, self._handling), timeout=_HANDOVER)
        finally:
            self._ended.cancel()
            tasks = list(filter(None, self._handling))
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.close_async()  # type: ignore[no-untyped-call]

    async def _open(self, url: str) -> None:
        """The library has no option for its session, and keeps trying in silence whatever the failure is."""

        async def give_up_if_blocked(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            try:
                return await send(request)
            except NetworkError as error:
                self._fail(Retry(f"the socket could not be opened: {error}"))
                raise

        client, network = self.client, self._reader.web.network
        await client.aiohttp_client_session.close()
        client.aiohttp_client_session = network.aiohttp_session(middlewares=[give_up_if_blocked])
        client.proxy, client.wss_uri = None, url
        opening = self._start(self.connect_async())  # type: ignore[no-untyped-call]
        await asyncio.wait([opening, self._ended], timeout=_CONNECT, return_when=asyncio.FIRST_COMPLETED)
        if self._ended.done():
            await self._ended
        elif not opening.done():
            raise Retry("the socket could not be opened")

    async def _renew(self, force: bool = False) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def _fail(self, error: BaseException) -> None:
        """End the connection. The next one finds in history what this one could not store."""
        if not self._ended.done():
            self._ended.set_exception(error)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            error = None if task.cancelled() else task.exception()
            if error:
                self._fail(error)

        task = asyncio.create_task(work)
        self._handling.add(task)
        task.add_done_callback(finished)
        return task

    async def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        async def acknowledge(payload: Json | None = None) -> None:
            extra = {"payload": payload} if payload else {}
            with contextlib.suppress(ConnectionError):  # `serve` is about to notice.
                await client.send_socket_mode_response({"envelope_id": req.envelope_id, **extra})

        self._handling.add(task := asyncio.current_task())
        event = req.payload.get("event", {})
        try:
            if req.type == "slash_commands":
                await acknowledge(await self._command(req.payload, req.envelope_id))
            elif req.type == "interactive" and req.payload.get("type") == "block_actions":
                click = await self._reader.click(req.payload, req.envelope_id)
                answer = await self._host.click(click)
                await acknowledge()
                await self._whisper(click, answer)
            else:
                if event.get("type") in ("message", "app_mention") and "channel" in event:
                    await self._feed.take(event["channel"], event)
                elif event.get("type") == "user_change":
                    self._reader.directory.changed(event.get("user", {}).get("id", ""))
                await acknowledge()
        except Exception as error:  # The library would swallow it. Raised again by `serve`.
            self._fail(error)
        finally:
            self._handling.discard(task)

    async def _command(self, payload: Json, envelope: str) -> Json | None:
        """Store a slash command. Returns what Slack shows at once; `text` is for the sender alone."""
        channel, slash = payload["channel_id"], payload["command"]
        async with self._commands.setdefault(channel, asyncio.Lock()):
            if not channel.startswith("D") and not await self._reader.directory.is_in(channel):
                return {"text": "I'm not in this channel. Invite me with `/invite`, or write to me directly."}
            message = await self._reader.command(payload, envelope)
            await self._host.receive(message)
        name = message.text.split()[0].lower()
        if name == "/help":
            return {"text": f"In Slack, write `{slash} stop` for `/stop`, or `!stop` in a thread."}
        if message.address.private:
            return None
        if name in _ABOUT_A_SESSION:
            return {"text": f"Each thread is a session of its own. To reach one, write `!{name[1:]}` there."}
        return {"response_type": "in_channel"}  # Shows the command, so that the answer has a question.

    async def _whisper(self, click: Click, answer: str) -> None:
        if answer:
            with contextlib.suppress(SendError):  # The click counts all the same.
                await self._reader.web.call(
                    "chat.postEphemeral",
                    channel=await self._reader.directory.channel_of(click.address),
                    user=click.sender.id.partition(":")[2],
                    thread_ts=click.address.thread or None,
                    text=html.escape(inert(answer), quote=False),
                )
