"""Passes the bot's calls on to the real Synapse. On the way it injects faults, and notes what people would see."""

import asyncio
import json
import re
import time
from urllib.parse import unquote

from aiohttp import web
from yarl import URL

from tests.standins.matrix_screen import Screen
from tests.standins.platform import Message, Place, Platform
from tests.standins.synapse import synapse_url

_CALL = re.compile(r"/_matrix/\w+/(?:v\d/)?(?:rooms/(?P<room>[^/]+)/)?(?P<method>keys/[\w/]+|\w+)/?(?P<rest>.*)")
_EXPECTED = ("M_NOT_FOUND", "M_DUPLICATE_ANNOTATION")
_MAY_BE_FORBIDDEN = ("state", "join")
"""These refusals are only the answer to a fair question, such as whether the bot may enter a room."""


class Relay(Platform):
    """A subclass has the people: `readers` holds one for each room, and `private` each DM's person."""

    def __init__(self):
        super().__init__()
        self.app.router.add_route("*", "/{path:.*}", self._pass_on)
        self.readers, self.private = {}, {}
        self.reactions = {}
        """The bot's own, by id: the message's id and the key."""
        self.notices = {}
        """Where each of the bot's notices went and its text, by the id of the reaction that it answers."""
        self.devices = 0
        """How many devices the bot has published."""
        self.slowed = 0
        """How often Synapse's own rate limit has struck."""
        self._noted, self._by_id, self._held_until = set(), {}, {}
        self._latest, self._heard, self._batches, self._rewind = {}, set(), {}, 0
        self._passing = set()

    async def _pass_on(self, request):
        call, data = _CALL.fullmatch(request.rel_url.raw_path), await request.read()
        method, room = call["method"], unquote(call["room"] or "")
        arguments = {"room": room, "rest": [unquote(part) for part in call["rest"].split("/")], **request.query}
        if method == "send":
            arguments |= await self._read(room, arguments["rest"][0], json.loads(data))
        elif method == "sync":
            self._heard |= self._batches.get(request.query.get("since"), set())

        async def perform():
            task = asyncio.create_task(self._perform(request, data, method, arguments))
            self._passing.add(task)
            task.add_done_callback(self._passing.discard)
            return await (task if method == "sync" else asyncio.shield(task))  # Synapse finishes what it has begun.

        return await self.answer(method, arguments, perform)

    async def _read(self, room, kind, content):
        """A message as its reader's app decrypts it."""
        if kind != "m.room.encrypted":
            if room in self.encrypted and kind != "m.reaction":
                self.refused.append(f"a message in clear in an encrypted room: {content}")
            return {"type": kind, "content": content}
        if not (plain := await self.readers[room].decrypt(room, content)):
            self.refused.append(f"{self.readers[room].user} has no key for a message")
            return {"type": kind, "content": {}}
        return {"type": plain[0], "content": plain[1]}

    async def _perform(self, request, data, method, arguments):
        await self.apply_rate_limit()
        url, began = URL(synapse_url() + request.rel_url.raw_path_qs, encoded=True), time.monotonic()
        if method == "sync" and self._rewind and arguments.get("since") in self._batches:
            earlier = list(self._batches)[: list(self._batches).index(arguments["since"]) + 1]
            url, self._rewind = url.update_query(since=earlier[-self._rewind - 1 :][0]), 0
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        async with self.http.request(request.method, url, data=data, headers=headers) as response:
            body = await response.read()
        if self.posts(method, arguments) and began < self._held_until.get(arguments["room"], 0):
            self.refused.append("a message was sent again before its time")
        if response.ok:
            await self._note(method, arguments, data, body)
        elif response.status == 429:
            self.slowed += 1
            if self.posts(method, arguments) and "▍" not in str(arguments):
                self._held_until[arguments["room"]] = began + json.loads(body)["retry_after_ms"] / 1000
        elif json.loads(body)["errcode"] not in (*_EXPECTED, *["M_FORBIDDEN"] * (method in _MAY_BE_FORBIDDEN)):
            self.refused.append((method, arguments, body))
        return web.Response(body=body, status=response.status, content_type=response.content_type)

    async def _note(self, method, arguments, data, body):
        if method == "sync":
            self._batches[json.loads(body)["next_batch"]] = set(re.findall(r'"event_id":"([^"]+)"', body.decode()))
        elif method == "keys/upload":
            self.devices += "device_keys" in json.loads(data)
        elif method == "createRoom":
            self.encrypted |= {json.loads(body)["room_id"]} if json.loads(data)["initial_state"] else set()
        elif method == "state" and data:
            await self.take_invitation(arguments["room"], arguments["rest"][1])
        elif method == "redact":
            self.reactions.pop(arguments["rest"][0], None)
            self.sent[:] = [message for message in self.sent if message is not self._by_id.get(arguments["rest"][0])]
        elif method == "send" and (event_id := json.loads(body)["event_id"]) not in self._noted:
            self._noted.add(event_id)
            await self._show(event_id, arguments["room"], arguments["rest"][1], arguments["content"])

    async def _show(self, event_id, room, transaction, content):
        relation = content.get("m.relates_to", {})
        if relation.get("rel_type") == "m.annotation":
            self.reactions[event_id] = relation["event_id"], relation["key"]
        elif relation.get("rel_type") == "m.replace":
            edited = self._by_id[relation["event_id"]]
            if edited not in self.sent:
                self.refused.append(f"an edit of a deleted message, which nobody sees: {content}")
            edited.edits += 1
            self._draw(edited, content["m.new_content"])
        elif content.get("msgtype") == "m.notice":
            self.notices[transaction.removeprefix("answer ")] = self.place_of(room), content["body"]
        elif content:
            message = Message(event_id, self.place_of(room, relation.get("event_id", "")), "")
            self._draw(message, content)
            message.raw |= {"room": room}
            if "filename" in content:
                message.files = {content["filename"]: await self._download(room, content)}
                message.pictures = list(message.files) if content["info"]["mimetype"].startswith("image/") else []
            self.sent.append(self._by_id.setdefault(event_id, message))

    def _draw(self, message, content):
        screen = Screen(content.get("formatted_body", ""))
        self.refused += screen.faults
        legend = screen.paragraphs.pop() if "sayso.buttons" in content else ""
        entries = (entry.split(" ", 1) for entry in re.split(" · |\n", legend) if entry)
        message.buttons = {label: key for key, label in entries}
        message.text, message.code = "\n\n".join(screen.paragraphs), screen.code
        message.raw |= content
        message.unfurls |= screen.previews
        mentions = content.get("m.mentions")  # Without it, any name or @room in the text notifies.
        message.pings += re.findall(r"@\w+", content["body"]) if mentions is None else list(mentions)

    async def _download(self, room, content):
        from nio.crypto import decrypt_attachment

        file = content.get("file")
        if room in self.encrypted and not file:
            self.refused.append("a file in clear in an encrypted room")
        server, media = (file or content)["url"].removeprefix("mxc://").split("/")
        data = await self.readers[room].call("GET", "/_matrix/client/v1/media/download/{}/{}", server, media)
        return decrypt_attachment(data, file["key"]["k"], file["hashes"]["sha256"], file["iv"]) if file else data

    def place_of(self, room, thread=""):
        return Place(self.private.get(room, room), thread)

    def all_heard_by(self, daemon):
        """The bot asks for what follows a sync only once it has stored all of that."""
        return set(self._latest.values()) <= self._heard

    async def repeat_events(self, count):
        self._rewind = count

    def posts(self, method, arguments):
        is_edit = "m.new_content" in arguments.get("content", {})
        return method == "send" and arguments["type"] == "m.room.message" and not is_edit

    def too_many(self, seconds):
        refusal = {"errcode": "M_LIMIT_EXCEEDED", "error": "Too Many Requests"}
        return web.json_response(refusal, status=429, headers={"Retry-After": str(seconds)})

    def server_error(self):
        return web.Response(status=502, text="<html>Bad Gateway</html>", content_type="text/html")
