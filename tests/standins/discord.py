"""The people of a local Discord server."""

import json
from datetime import UTC, datetime, timedelta
from typing import ClassVar

from tests.standins.discord_api import (
    ALERTS,
    APPLICATION,
    BOT,
    FORUM,
    GENERAL,
    GUILD,
    IN_DMS,
    JOINED,
    NAMES,
    STAFF_ROLE,
    TOKEN,
    WEBHOOKS,
    Api,
)
from tests.standins.discord_api import user as account
from tests.standins.platform import ALERT_LINK, Message, Place, PostingApp
from tests.standins.server import until


class Discord(Api):
    name = "discord"
    owner, member, stranger, second_owner = NAMES
    mentions = f"@everyone @here <@{member}> <@&{STAFF_ROLE}>"
    text_limit = 2000
    has_rich_messages = has_threads = True
    apps: ClassVar = {app: PostingApp((id,), "") for app, id in WEBHOOKS.items()}
    apps["pagerduty"] = PostingApp((ALERTS,), "alerts")
    names_authors = False

    def __init__(self):
        super().__init__()
        self._said_in = {}
        """By the id of each message from `say`, the gateway session that was given it at once, if any."""

    @property
    def env(self):
        return {"DISCORD_BOT_TOKEN": TOKEN}

    @property
    def config(self):
        return {"discord": {"api_url": f"{self.url}/api/v10", "gateway_url": self.gateway_url}}

    def dm(self, user=None):
        return Place(user or self.owner)

    def group(self):
        return Place(GENERAL)

    def channel_of(self, place):
        return self.dm_channel(place.chat) if place.chat in NAMES else place.thread or place.chat

    @property
    def listening(self):
        return self.gateway.connected

    def all_heard_by(self, daemon):
        """Discord takes no acknowledgements, so this looks in the database."""
        due = (f"discord:{id}" for id, session in self._said_in.items() if session and session is self.gateway.session)
        return all(daemon.query("SELECT 1 FROM claims WHERE key = ?", key) for key in due)

    async def tap(self, message, label, *, user=None):
        if self.listening:
            await self.press(message, label, user=user)

    async def type_command(self, text, *, user):
        self.post(self.dm_channel(user), user, text)

    async def repeat_events(self, count):
        events = map(json.loads, self.gateway.session.events if self.gateway.session else ())
        for event in [event for event in events if event["t"] == "MESSAGE_CREATE"][-count:]:
            self.gateway.dispatch(event["t"], event["d"])

    def delay_next_event(self, seconds):
        self.delay = seconds
        return True

    async def online(self):
        await until(lambda: self.gateway.connected, "the bot to connect to the gateway")

    async def _has_been_online(self):
        """Nobody writes to a bot before it has ever run."""
        await until(lambda: self.gateway.identifies, "the bot to connect to the gateway")

    async def thread(self, opening, files=None):
        await self._has_been_online()
        message = self.post(GENERAL, self.member, opening, attachments=self._attachments(files))
        return self.place_of(self.make_thread(message["id"], GENERAL, "A thread", self.member)["id"])

    async def forum_post(self, title, opening):
        await self._has_been_online()
        post = self.make_thread(self.new_id(), FORUM, title, self.member)["id"]
        self.post(post, self.member, opening, id=post)
        return self.place_of(post)

    async def say(self, text, *, user=None, place=None, mention=False, files=None, reply_to=None, **fields):
        await self._has_been_online()
        user = user or self.owner
        place = place or self.dm(user)
        channel, (first, _, rest) = self.channel_of(place), text.partition(" ")
        if first.startswith("/") and self.gateway.connected:
            await until(lambda: self.commands, "the slash commands")
            if any(command["name"] == first[1:] for command in self.commands):
                await self.command(first[1:], rest, user=user, place=place)
                return place
        if files:
            fields["attachments"] = self._attachments(files)
        if reply_to:
            fields |= {"type": 19, "message_reference": {"message_id": reply_to.id, "channel_id": channel}}
            fields["referenced_message"] = self.history[channel][reply_to.id]
        session = None if self.delay else self.gateway.session
        message = self.post(channel, user, f"<@{BOT}> {text}" if mention else text, **fields)
        self._said_in[message["id"]] = session
        opens = mention and self.channels[channel]["type"] == 0
        return Place(channel, message["id"]) if opens else place

    def _attachments(self, files):
        return [self.attachment(name, *file) for name, file in (files or {}).items()]

    def latest(self, containing):
        everything = (message for channel in self.history.values() for message in channel.values())
        found = [m for m in everything if m["author"]["id"] != BOT and containing in m["content"]]
        return max(found, key=lambda message: int(message["id"]))

    async def edit(self, old, new, *, mention=False):
        content = f"<@{BOT}> {new}" if mention else new
        self.change(self.latest(old), content=content, edited_timestamp=datetime.now(UTC).isoformat())

    async def unfurl(self, containing):
        self.change(self.latest(containing), embeds=[{"type": "link", "title": "A page", "url": "https://example.org"}])

    async def paste_table(self, rows):
        """Discord has no tables, so the cells come with the tabs that a spreadsheet puts between them."""
        await self.say("\n".join(map("\t".join, rows)))

    async def poll(self, question, options):
        answers = [{"answer_id": n, "poll_media": {"text": text}} for n, text in enumerate(options, 1)]
        poll = {"question": {"text": question}, "answers": answers, "allow_multiselect": False, "layout_type": 1}
        await self.say("", poll=poll | {"expiry": (datetime.now(UTC) + timedelta(days=1)).isoformat()})

    def forwarded(self, text, files=None, **fields):
        """The fields of a forward."""
        snapshot = {"type": 0, "content": text, "embeds": [], "attachments": self._attachments(files)}
        snapshot |= {"timestamp": JOINED, "edited_timestamp": None, **fields}
        reference = {"type": 1, "message_id": self.new_id(), "channel_id": GENERAL, "guild_id": GUILD}
        return {"message_reference": reference, "message_snapshots": [{"message": snapshot}], "flags": 1 << 14}

    async def forward(self, text, *, comment="", files=None):
        await self.say("", **self.forwarded(text, files))
        if comment:
            await self.say(comment)

    async def post_as_app(self, title, fields, button):
        await self._has_been_online()
        texts = [{"type": 10, "content": f"**{name}:** {value}"} for name, value in fields.items()]
        accessory = {"type": 2, "style": 1, "label": button, "custom_id": "pressed"}
        inside = [{"type": 10, "content": f"## {title}"}, {"type": 9, "components": texts, "accessory": accessory}]
        self.post(GENERAL, ALERTS, "", components=[{"type": 17, "components": inside}], flags=1 << 15)

    async def post_alert(self, title, details="", *, app="alertmanager", place=None, posing_as=""):
        await self._has_been_online()
        place, author = place or self.group(), self.apps[app].ids[0]
        embed, content = {"type": "rich", "title": title, "color": 0x992D22}, ""
        if app == "alertmanager":
            embed |= {"description": details}
        elif app == "grafana":
            embed, content = embed | {"url": ALERT_LINK, "footer": {"text": "Grafana v12.0.0"}}, details
        else:
            embed |= {"url": ALERT_LINK, "description": details, "author": {"name": "Incident triggered"}}
            embed |= {"fields": [{"name": "Urgency", "value": "High", "inline": True}]}
        poster = {}
        if app in WEBHOOKS:
            poster = {"webhook_id": author, "author": account(author) | {"username": posing_as or app.title()}}
        message = self.post(self.channel_of(place), author, content, embeds=[embed], **poster)
        self._said_in[message["id"]] = None if self.delay else self.gateway.session
        return Place(place.chat, place.thread or message["id"])

    def link_of(self, place):
        return f"https://discord.com/channels/{GUILD}/{self.channel_of(place)}"

    async def point_at(self, words, files, text):
        await self._has_been_online()
        theirs = self.post(GENERAL, self.member, words, attachments=self._attachments(files))
        return await self.say(
            text, place=self.group(), mention=True, reply_to=Message(theirs["id"], self.group(), words)
        )

    async def send_unknown_kind(self):
        await self.say("", hologram={"depth": 3})

    async def say_aloud(self, audio):
        await self._has_been_online()
        note = self.attachment("voice-message.ogg", "audio/ogg", audio) | {"duration_secs": 1.5, "waveform": "AAAA"}
        self.post(self.dm_channel(self.owner), self.owner, "", attachments=[note], flags=1 << 13)

    async def command(self, name, text="", *, user=None, place=None):
        """Run a slash command, and return what its sender alone is told."""
        [declared] = [command for command in self.commands if command["name"] == name]
        assert declared["options"] or not text, f"/{name} takes no text"
        options = [{"type": 3, "name": declared["options"][0]["name"], "value": text}] if text else []
        data = {"id": APPLICATION, "type": 1, "name": name, "options": options}
        state = await self.interact(user, place or self.dm(user), type=2, data=data)
        return await until(lambda: state["told"], f"an answer to /{name}")

    async def press(self, message, label, *, user=None):
        """Returns the interaction's state at once."""
        data = {"component_type": 2, "custom_id": message.buttons[label]}
        stored = self.history[self.channel_of(message.place)][message.id]
        return await self.interact(user, message.place, type=3, data=data, message=stored)

    async def click(self, message, label, *, user=None):
        is_command = message.buttons[label].startswith("/")  # Its answer is an ordinary message.
        state = await self.press(message, label, user=user)
        await until(lambda: state["response"] if is_command else state["told"], f"an answer to {label}")
        return state["told"]

    async def interact(self, user, place, **fields):
        await self.online()
        user, channel, interaction = user or self.owner, self.channels[self.channel_of(place)], self.new_id()
        state = {"id": interaction, "click": "message" in fields, "response": None, "told": ""}
        self.interactions[token := f"token{interaction}"] = state
        event = {"id": interaction, "token": token, "version": 1, "application_id": APPLICATION, "channel": channel}
        event |= {"channel_id": channel["id"], "attachment_size_limit": 10 * 2**20}
        who = {"guild_id": GUILD, "member": self.membership(user)} if "guild_id" in channel else {"user": account(user)}
        event["app_permissions"] = str(self.permissions if "guild_id" in channel else IN_DMS)
        self.gateway.dispatch("INTERACTION_CREATE", event | who | fields)
        return state
