"""A strict local Slack server: Socket Mode and the people who use it. It grants only what the manifest asks for."""

import asyncio
import contextlib
import html
import itertools
import re
from typing import ClassVar

from aiohttp import web

from sayso.channels.slack.manifest import manifest
from tests.standins import slack_messages as shapes
from tests.standins.platform import Place, Platform, PostingApp
from tests.standins.server import until
from tests.standins.slack_api import APP_TOKEN, BOT_TOKEN, BOT_USER, BOTS, NAMES, TEAM, WORKSPACE_URL, WebApi, failure

_CHANNEL_TYPES = {"channels": "channel", "groups": "group", "im": "im", "mpim": "mpim"}


class Slack(WebApi, Platform):
    socket_origin = ""
    """Set it to have the sockets on another host, as the real Slack has them."""
    name = "slack"
    owner, member, stranger, second_owner = NAMES
    mentions = "<@U1002> <!channel> <!here|here> <!subteam^S1> @everyone"
    text_limit = 10_000
    has_rich_messages = has_threads = True
    apps: ClassVar = {
        app: PostingApp(tuple(bot[key] for key in ("id", "app_id", "user_id") if key in bot), bot["name"])
        for app, bot in BOTS.items()
    }

    def __init__(self):
        super().__init__()
        self.events = set(manifest()["settings"]["event_subscriptions"]["bot_events"])
        self.sockets = {}
        """Each open socket's transport."""
        self.acks = {}
        """Payloads by envelope id."""
        self.envelopes = []
        self._sent_on = {}
        """The socket of each envelope, by its id."""
        self._tickets = set()
        self._ids = itertools.count(1)
        self._clicking = asyncio.Lock()
        self._claimed = 0
        self._delay, self._delayed = 0, []
        self.app.router.add_get("/socket/{ticket}", self._socket)

    @property
    def env(self):
        return {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}

    @property
    def config(self):
        return {"slack": {"api_url": f"{self.url}/api/"}}

    def dm(self, user=None):
        return Place(user or self.owner)

    def group(self):
        return Place("C500")

    def add_channel(self, id, name, kind="channels", *, joined=True):
        self.channels[id] = {"id": id, "name": name, "kind": kind, "is_member": joined}
        return Place(id)

    def posts(self, method, arguments):
        return method == "chat.postMessage"

    def too_many(self, seconds):
        return failure("ratelimited", 429, {"Retry-After": str(seconds)})

    def server_error(self):
        return failure("internal_error")

    @property
    def listening(self):
        return bool(self.sockets)

    def all_heard_by(self, daemon):
        return all(envelope in self.acks or socket not in self.sockets for envelope, socket in self._sent_on.items())

    async def type_command(self, text, *, user):
        await self.say(f"!{text[1:]}", user=user)

    async def repeat_events(self, count):
        for envelope in self.envelopes[-count:]:
            await self.deliver(envelope["type"], envelope["payload"], retry_attempt=1, retry_reason="timeout")

    def delay_next_event(self, seconds):
        self._delay = seconds
        return True

    async def _emit_after(self, seconds, event):
        await asyncio.sleep(seconds)
        await self.emit(event)

    async def connected(self):
        await until(lambda: self.sockets, "a Socket Mode connection")

    async def drop_connections(self):
        for socket in list(self.sockets):
            self.sockets.pop(socket).abort()

    async def ask_to_reconnect(self):
        for socket in list(self.sockets):
            del self.sockets[socket]
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def deliver(self, kind, payload, **extra):
        """Send an envelope, and return its id. With no socket open it is lost, as after Slack's last retry."""
        envelope = {"type": kind, "envelope_id": f"e{next(self._ids)}", "payload": payload, **extra}
        self.envelopes.append(envelope)
        for socket in list(self.sockets)[-1:]:
            self._sent_on[envelope["envelope_id"]] = socket
            with contextlib.suppress(ConnectionError):
                await socket.send_json(envelope)
        return envelope["envelope_id"]

    async def emit(self, event, **extra):
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}", "event": event}
        return await self.deliver("events_api", payload, **extra)

    async def acknowledged(self, envelope):
        await until(lambda: envelope in self.acks, "an acknowledgement")
        return self.acks[envelope]

    async def add(self, place, *, live=True, **fields):
        """Put a raw message in a conversation, and send its event."""
        channel = self.channel_of(place)
        message = {"type": "message", "ts": self.next_ts(), **fields}
        if place.thread:
            message["thread_ts"] = place.thread
            self.history[channel][place.thread].update(thread_ts=place.thread, latest_reply=message["ts"])
        self.history[channel][message["ts"]] = message
        if live:
            await self._announce(channel, message)
        return message

    async def _announce(self, channel, message):
        kind = self.channels[channel]["kind"]
        subscribed = f"message.{kind}" in self.events and f"{kind}:history" in self.scopes
        if subscribed and self.channels[channel].get("is_member", True):
            event = message | {"channel": channel, "channel_type": _CHANNEL_TYPES[kind]}
            if self._delay and "bot_id" not in message:
                self._delayed.append(asyncio.create_task(self._emit_after(self._delay, event)))
                self._delay = 0
            else:
                await self.emit(event)

    async def change(self, containing, **fields):
        """Change the latest message with these words that isn't the bot's, and send the event."""
        said = ((channel, m) for channel, messages in self.history.items() for m in messages.values())
        found = [(c, m) for c, m in said if m.get("user") != BOT_USER and containing in html.unescape(m["text"])]
        channel, message = max(found, key=lambda pair: pair[1]["ts"])
        event = {"type": "message", "subtype": "message_changed", "hidden": True, "previous_message": dict(message)}
        message.update(fields)
        await self._announce(channel, event | {"ts": self.next_ts(), "message": dict(message)})
        return message

    async def edit(self, old, new, *, mention=False):
        said = (m for messages in self.history.values() for m in messages.values() if m.get("user") != BOT_USER)
        author = max((m for m in said if old in html.unescape(m["text"])), key=lambda m: m["ts"])["user"]
        edited = {"user": author, "ts": f"{self.next_ts().partition('.')[0]}.000000"}
        await self.change(old, edited=edited, **shapes.typed(new, mention and BOT_USER))

    async def unfurl(self, containing):
        url = "https://example.org/"
        await self.change(containing, attachments=[{"id": 1, "from_url": url, "original_url": url, "title": "A page"}])

    async def travel(self, user, zone):
        self.users[user]["tz"] = zone
        if "user_change" in self.events and "users:read" in self.scopes:
            await self.acknowledged(await self.emit({"type": "user_change", "user": self.users[user]}))

    def _written(self, text, user, *, mention=False, files=None):
        fields = {"user": user, "team": TEAM, **shapes.typed(text, mention and BOT_USER)}
        if files:
            fields["subtype"] = "file_share"
            fields["files"] = [
                self.store_file(name, kind, data, **({"subtype": "slack_audio"} if kind.startswith("audio/") else {}))
                for name, (kind, data) in files.items()
            ]
        return fields

    async def thread(self, opening, files=None):
        first = await self.add(self.group(), **self._written(opening, self.member, files=files))
        return Place(self.group().chat, first["ts"])

    async def say(self, text, *, user=None, place=None, mention=False, files=None, reply_to=None):
        user = user or self.owner
        place = place or self.dm(user)
        if re.match(r"/\w+( |$)", text):
            if not place.thread:
                await self.slash(text[1:], user=user, place=place)
                return place
            text = f"!{text[1:]}"
        fields = self._written(text, user, mention=mention, files=files)
        if reply_to:
            channel = self.channel_of(reply_to.place)
            fields["attachments"] = [shapes.shared(self.history[channel][reply_to.id], channel, "Sayso")]
        message = await self.add(place, **fields)
        return (
            Place(place.chat, message["ts"]) if mention and not place.thread and place.chat not in self.users else place
        )

    async def paste_table(self, rows):
        attachment = {"id": 1, "fallback": "[no preview available]", "blocks": [shapes.table(rows)]}
        await self.add(self.dm(), user=self.owner, text="", attachments=[attachment])

    async def _share(self, source, author, comment=""):
        """Forward to the owner's DM a message from a channel that the bot isn't in."""
        attachment = shapes.shared(source | {"ts": self.next_ts()}, "C404", author)
        await self.add(self.dm(), attachments=[attachment], **self._written(comment, self.owner))

    async def poll(self, question, options):
        await self._share(shapes.poll(question, options), "Polls")

    async def forward(self, text, *, comment="", files=None):
        await self._share(self._written(text, self.member, files=files), NAMES[self.member], comment)

    async def post_as_app(self, title, fields, button):
        blocks = [
            {"type": "header", "text": shapes.plain(title)},
            {"type": "section", "fields": [shapes.mrkdwn(f"*{name}*\n{value}") for name, value in fields.items()]},
            {"type": "actions", "elements": [shapes.button(button)]},
        ]
        await self.add(self.group(), bot_id="BPAGER", bot_profile={"name": "Pager"}, text="An alert", blocks=blocks)

    async def post_alert(self, title, details="", *, app="alertmanager", place=None, posing_as=""):
        place, bot = place or self.group(), BOTS[app]
        poster = {"bot_id": bot["id"]}
        if "user_id" in bot and not posing_as:
            profile = {key: bot[key] for key in ("id", "name", "app_id")}
            poster |= {"user": bot["user_id"], "app_id": bot["app_id"], "bot_profile": profile, "team": TEAM}
        else:
            poster |= {"subtype": "bot_message"} | ({"username": posing_as} if posing_as else {})
        title, details = html.escape(title, quote=False), html.escape(details, quote=False)
        message = await self.add(place, **poster, **shapes.ALERTS[app](title, details))
        return Place(place.chat, place.thread or message["ts"])

    def link_of(self, place):
        channel = f"{WORKSPACE_URL}archives/{place.chat}"
        thread = f"/p{place.thread.replace('.', '')}?thread_ts={place.thread}&cid={place.chat}"
        return channel + thread if place.thread else channel

    async def point_at(self, words, files, text):
        group = self.group()
        source = await self.add(group, **self._written(words, self.member, files=files))
        attachment = shapes.shared(source, group.chat, NAMES[self.member])
        message = await self.add(group, attachments=[attachment], **self._written(text, self.owner, mention=True))
        return Place(group.chat, message["ts"])

    async def send_unknown_kind(self):
        await self.add(self.dm(), user=self.owner, subtype="hologram", text="", hologram={"id": "H1"})

    async def slash(self, text, *, user=None, place=None):
        """Run `/sayso`, and return the payload of its acknowledgement."""
        assert "commands" in self.scopes
        await self.connected()
        user = user or self.owner
        payload = {
            "command": manifest()["features"]["slash_commands"][0]["command"],
            "text": html.escape(text, quote=False),
            "team_id": TEAM,
            "user_id": user,
            "channel_id": self.channel_of(place or self.dm(user)),
            "trigger_id": self.next_ts(),
        }
        return await self.acknowledged(await self.deliver("slash_commands", payload, accepts_response_payload=True))

    async def tap(self, message, label, *, user=None):
        user, channel = user or self.owner, self.channel_of(message.place)
        action = {"type": "button", "action_id": "a", "value": message.buttons[label], "action_ts": self.next_ts()}
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": TEAM},
            "channel": {"id": channel},
            "message": self.history[channel][message.id],
            "actions": [action],
        }
        return await self.deliver("interactive", payload)

    async def click(self, message, label, *, user=None):
        await self.connected()
        user = user or self.owner
        await self.acknowledged(await self.tap(message, label, user=user))
        async with self._clicking:
            await until(lambda: len(self.whispers) > self._claimed, "a private answer to the click")
            to, place, text = self.whispers[self._claimed]
            self._claimed += 1
        assert (to, place) == (user, message.place)
        return text

    async def _apps_connections_open(self, _):
        self._tickets.add(ticket := str(next(self._ids)))
        return {"url": f"{self.socket_origin or self.url.replace('http', 'ws', 1)}/socket/{ticket}"}

    async def _socket(self, request):
        if request.match_info["ticket"] not in self._tickets:
            self.refused.append("a socket URL was used twice")
            return web.Response(status=401)
        self._tickets.remove(request.match_info["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        self.sockets[socket] = request.transport
        try:
            async for frame in socket:
                if frame.type == web.WSMsgType.TEXT:
                    ack = frame.json()
                    self.acks[ack["envelope_id"]] = ack.get("payload")
        finally:
            self.sockets.pop(socket, None)
        return socket
