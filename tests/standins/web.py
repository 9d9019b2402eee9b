"""The console as a platform: a reverse proxy before the daemon, and a client that does what the page does."""

import asyncio
import base64
import contextlib
import json
import secrets

import aiohttp
from aiohttp import web

from sayso.gateway.http.endpoint import find_daemon
from tests.standins.platform import Message, Place, Platform
from tests.standins.server import until

_NOT_FORWARDED = ("host", "connection", "content-length", "transfer-encoding")


async def local_link(daemon):
    endpoint = await until(lambda: find_daemon(daemon.home), "the daemon to listen")
    async with aiohttp.request("POST", f"{endpoint.url}/console/links", headers=endpoint.headers) as response:
        return (await response.json())["link"]


class Visitor:
    """One browser's cookies and key, for the console that a link leads to."""

    def __init__(self, link):
        self.page, _, self.token = link.partition("#signin=")
        origin = "/".join(self.page.split("/")[:3])
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True), headers={"Origin": origin})

    async def call(self, path, body=None, **options):
        """The status and the JSON."""
        method = "GET" if body is None else "POST"
        async with self.http.request(method, f"{self.page}api/{path}", json=body, **options) as response:
            return response.status, await response.json()

    async def __call__(self, path, body=None):
        status, answer = await self.call(path, body)
        assert status == 200, answer
        return answer

    async def sign_in(self):
        self.http.headers["X-Console-Key"] = (await self("signin", {"token": self.token}))["key"]
        return self

    async def events(self, thread=""):
        async with self.http.get(f"{self.page}api/chat/events?thread={thread}", read_bufsize=2**24) as response:
            response.raise_for_status()
            async for line in response.content:
                if line.strip():
                    yield json.loads(line.removeprefix(b"data: "))


class Web(Platform):
    name = "web"
    owner, second_owner, member, stranger = "owner", "second", "member", "stranger"
    mentions = "<img src=x onerror=alert(1)> @everyone"
    text_limit = 40_000
    has_follow_ups = False
    has_groups = False
    has_guests = False
    keeps_previews = False
    carries_half_characters = False  # The console refuses one, and its sender sees why.

    def __init__(self):
        super().__init__()
        self.app.router.add_route("*", "/sayso/{path:.*}", self._forward)
        self._unsent, self._tabs, self._visitor = asyncio.Queue(), {}, None
        self._keys = []

    env = {}

    @property
    def config(self):
        return {"http": {"public_url": f"{self.url}/sayso"}}

    def id_of(self, user):
        return f"local:{user}"

    def dm(self, user=None):
        return Place("owner")

    def group(self):
        """The nearest thing: another conversation of the owner's."""
        return Place("owner", "2")

    async def __aenter__(self):
        self._upstream = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
        self._sender = asyncio.create_task(self._send())
        return await super().__aenter__()

    async def __aexit__(self, *_):
        for task in (self._sender, *self._tabs.values()):
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
        await self.stop()
        await self._upstream.close()
        if self._visitor:
            await self._visitor.http.close()

    async def _forward(self, request):
        body = await request.read()

        async def perform():
            if not (endpoint := find_daemon(self.daemon.home)):
                return self.server_error()
            url = endpoint.url + request.path_qs.removeprefix("/sayso")
            headers = {name: value for name, value in request.headers.items() if name.lower() not in _NOT_FORWARDED}
            try:
                async with self._upstream.request(
                    request.method, url, headers=headers, data=body or None, allow_redirects=False
                ) as answer:
                    headers = [pair for pair in answer.headers.items() if pair[0].lower() not in _NOT_FORWARDED]
                    if answer.content_type != "text/event-stream":
                        return web.Response(status=answer.status, headers=headers, body=await answer.read())
                    stream = web.StreamResponse(headers=headers)
                    await stream.prepare(request)
                    with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                        async for chunk in answer.content.iter_any():
                            await stream.write(chunk)
                    return stream
            except aiohttp.ClientError:
                return self.server_error()

        return await self.answer(request.path, body.decode(), perform)

    def posts(self, method, arguments):
        """No wire lies between the adapter and the transcript, so faults strike the page's own sends."""
        return method.endswith("/chat/messages")

    def too_many(self, seconds):
        return web.json_response({}, status=429)

    def server_error(self):
        return web.json_response({}, status=502)

    async def say(self, text, *, user=None, place=None, mention=False, files=None, reply_to=None):
        assert user in (None, self.owner)
        place = place or self.dm()
        self._visitor = self._visitor or await Visitor(await local_link(self.daemon)).sign_in()
        if place not in self._tabs:
            self._tabs[place] = asyncio.create_task(self._read(place))
        uploads = [
            {"name": name, "type": media_type, "data": base64.b64encode(data).decode()}
            for name, (media_type, data) in (files or {}).items()
        ]
        body = {
            "key": secrets.token_hex(10),
            "text": text,
            "files": uploads,
            "reply_to": reply_to.id if reply_to else "",
        }
        self._keys.append(body["key"])
        self._unsent.put_nowait((place, body))
        return place

    async def click(self, message, label, *, user=None):
        assert user in (None, self.owner)
        body = {"message": message.id, "data": message.buttons[label]}
        return (await self._post(f"chat/clicks?thread={message.place.thread}", body))["answer"]

    async def rename(self, name):
        await self._post("chat/name", {"name": name})

    async def _send(self):
        while True:
            place, body = await self._unsent.get()
            await self._post(f"chat/messages?thread={place.thread}", body)

    def all_heard_by(self, daemon):
        return all(daemon.query("SELECT 1 FROM claims WHERE key LIKE ?", f"% {key}") for key in self._keys)

    async def _post(self, path, body):
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                status, answer = await self._visitor.call(path, body)
                if status < 500 and status != 429:
                    self.refused += [answer] if status != 200 else []
                    return answer
            await asyncio.sleep(0.05)

    async def _read(self, place):
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                async for event in self._visitor.events(place.thread):
                    if event["kind"] == "rested" or event.get("part"):
                        self._draft(place, event.get("part"))
                    for message in event.get("messages") or filter(None, [event.get("message")]):
                        if not message["mine"]:
                            await self._show(place, message)
            self._draft(place, None)
            await asyncio.sleep(0.05)

    def _draft(self, place, part):
        self.sent[:] = [message for message in self.sent if not (message.streaming and message.place == place)]
        if part:
            self.sent.append(Message("draft", place, **_drawn(part), streaming=True))

    async def _show(self, place, message):
        if known := next((m for m in self.messages(place) if m.id == message["id"]), None):
            return vars(known).update(_drawn(message["part"]))
        files = {}
        for number, file in enumerate(message["files"]):
            url = f"{self._visitor.page}api/chat/files/{message['id']}?thread={place.thread}&number={number}"
            async with self._visitor.http.get(url, raise_for_status=True) as response:
                files[file["name"]] = await response.read()
        self._draft(place, None)
        pictures = [file["name"] for file in message["files"] if file["picture"]]
        drawn = _drawn(message["part"])
        self.sent.append(Message(message["id"], place, **drawn, files=files, pictures=pictures, raw=message))


def _drawn(part):
    blocks = [(block, "".join(span["text"] for span in block["spans"])) for block in part["blocks"]]
    return {
        "text": "\n".join(block["prefix"] + text for block, text in blocks),
        "code": [text for block, text in blocks if block["kind"] == "code"],
        "buttons": {button["label"]: button["data"] for button in part["buttons"]},
    }
