"""People on a real Synapse, who write as Element does. The owner's and the member's DMs are encrypted."""

import asyncio
import html
import importlib.util
import re
import uuid

import aiohttp
import pytest

from tests.standins import synapse
from tests.standins.matrix_people import Account, Person, admin_token, register
from tests.standins.matrix_relay import Relay
from tests.standins.platform import ALERT_LINK, Place, PostingApp
from tests.standins.server import until
from tests.standins.synapse import SERVER

_IS_THERE = synapse.PYTHON.exists() and importlib.util.find_spec("nio")
_PLAIN = "org.matrix.msc1767.text"


class Matrix(Relay):
    name = "matrix"
    marks = (pytest.mark.slow, pytest.mark.skipif(not _IS_THERE, reason="needs Synapse and the matrix extra"))
    text_limit = 15_000
    has_threads = has_rich_messages = True
    names_authors = False

    def __init__(self, *, encrypted_group=False):
        super().__init__()
        self._tag, self._encrypted_group = uuid.uuid4().hex[:8], encrypted_group
        self.owner, self.member, self.stranger = map(self._user, ("owner", "member", "stranger"))
        self.second_owner = self._user("second")
        self.mentions = f"@room {self.member} https://matrix.to/#/{self.member}"
        self.apps = {app: PostingApp((self._user(app),), "") for app in ("alertmanager", "grafana", "pagerduty")}
        self.people, self.rooms, self.encrypted = {}, {}, set()
        """`rooms` holds each person's latest DM."""
        self.changes = 0
        """Raise it once a room has a new member, so that people's apps share new keys."""
        self._written, self._pressed, self._pressing, self._is_limited = [], {}, asyncio.Lock(), True

    def _user(self, role):
        return f"@u.{role}.{self._tag}:{SERVER}"

    async def __aenter__(self):
        await asyncio.to_thread(synapse.synapse_url)
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self.admin = Account(self.http, "", admin_token())
        self.bot = Account(self.http, f"@sayso.{self._tag}:{SERVER}", register(f"sayso.{self._tag}"))
        await self.apply_rate_limit()
        for role in ("owner", "member", "stranger", "second"):
            person, is_encrypted = await self.person(role), role in ("owner", "member")
            if is_encrypted or self._encrypted_group:
                await person.open_app()
            await self.bot.join(await self.open_dm(person.user, encrypted=is_encrypted))
        direct = {user: [room] for user, room in self.rooms.items()}
        await self.bot.call("PUT", "user/{}/account_data/m.direct", self.bot.user, body=direct)
        others = self.member, self.stranger, self.second_owner
        self._group = await self.open_room(*others, encrypted=self._encrypted_group, name="Ops")
        await self.bot.join(self._group)
        return await super().__aenter__()

    async def __aexit__(self, *_):
        await self.stop()
        await asyncio.gather(*self._passing, return_exceptions=True)
        for person in self.people.values():
            await person.close()
        await self.http.close()

    async def person(self, role):
        if (user := self._user(role)) not in self.people:
            self.people[user] = await Person.new(self.http, user[1:].partition(":")[0], role.title())
        return self.people[user]

    async def open_dm(self, user, *, encrypted=True):
        """A new DM, to which the bot is only invited."""
        room = await self.open_room(by=user, encrypted=encrypted, is_direct=True)
        self.rooms[user], self.private[room] = room, user
        return room

    async def open_room(self, *others, by=None, encrypted=False, **options):
        """A new room with these people, to which the bot is only invited."""
        maker = self.people[by or self.owner]
        room = await maker.make_room(self.bot.user, *others, encrypted=encrypted, **options)
        for user in others:
            await self.people[user].join(room)
        self.readers[room] = maker
        self.encrypted |= {room} if encrypted else set()
        return room

    async def take_invitation(self, room, user):
        """The person joins a DM that the bot has opened."""
        await self.people[user].join(room)
        self.readers[room], self.rooms[user], self.private[room] = self.people[user], room, user

    async def apply_rate_limit(self):
        """Synapse's own limit holds for the bot only with `flood_control`."""
        if self._is_limited != self.flood_control:
            self._is_limited = self.flood_control
            method, none = "DELETE" if self.flood_control else "POST", {"messages_per_second": 0, "burst_count": 0}
            await self.admin.call(method, "/_synapse/admin/v1/users/{}/override_ratelimit", self.bot.user, body=none)

    @property
    def env(self):
        return {"MATRIX_ACCESS_TOKEN": self.bot.token}

    @property
    def config(self):
        return {"matrix": {"homeserver": self.url, "events_per_second": 1000}}

    def dm(self, user=None):
        return Place(user or self.owner)

    def group(self):
        return Place(self._group)

    def link_of(self, place):
        ids = "/".join(filter(None, (place.chat, place.thread)))
        link = "https://matrix.to/#/" + ids.replace("!", "%21").replace(":", "%3A").replace("$", "%24")
        return f"{link}?via={SERVER}"

    async def post(self, content, *, user=None, place=None, kind="m.room.message"):
        """Send any content as a person, by default the owner in their DM. Returns the event's id."""
        person = self.people[user or self.owner]
        place = place or self.dm(person.user)
        room = self.rooms.get(place.chat, place.chat)
        if place.thread:
            reply = content.get("m.relates_to") or {
                "m.in_reply_to": {"event_id": place.thread},
                "is_falling_back": True,
            }
            content = content | {"m.relates_to": {"rel_type": "m.thread", "event_id": place.thread} | reply}
        sent = kind, content
        if room in self.encrypted:
            await until(lambda: self.devices, "the bot to publish its keys")
            sent = "m.room.encrypted", await person.encrypt(room, kind, content, (self.devices, self.changes))
        self._latest[room] = event_id = await person.send(room, *sent, behind=self.behind)
        self._written.append((content.get("body", ""), event_id, person.user, Place(place.chat)))
        return event_id

    def _text(self, text, mention):
        if not mention:
            return {"msgtype": "m.text", "body": text, "m.mentions": {}}
        pill = f'<a href="https://matrix.to/#/{self.bot.user}">Sayso</a>: {html.escape(text)}'
        formatted = {"format": "org.matrix.custom.html", "formatted_body": pill}
        return {"msgtype": "m.text", "body": f"Sayso: {text}", "m.mentions": {"user_ids": [self.bot.user]}} | formatted

    async def file_content(self, name, media_type, data, place):
        from nio.crypto import encrypt_attachment

        info, keys = {"mimetype": media_type, "size": len(data)}, None
        if self.rooms.get(place.chat, place.chat) in self.encrypted:
            data, keys = encrypt_attachment(data)
        url = (await self.people[self.owner].call("POST", "/_matrix/media/v3/upload", data=data))["content_uri"]
        kind = "m.image" if media_type.startswith("image/") else "m.file"
        where = {"file": keys | {"url": url}} if keys else {"url": url}
        return {"msgtype": kind, "body": name, "filename": name, "info": info} | where

    async def _write(self, content, files, user, place):
        """Each file is a message, and the words are the first one's caption. Returns that one's id."""
        first, *rest = [await self.file_content(name, *file, place) for name, file in (files or {}).items()] or [{}]
        caption = {key: value for key, value in content.items() if key != "msgtype" or not first}
        event_id = await self.post(first | caption, user=user, place=place)
        for file in rest:
            await self.post(file, user=user, place=place)
        return event_id

    async def say(self, text, *, user=None, place=None, mention=False, files=None, reply_to=None):
        place, is_command = place or self.dm(user), re.match(r"/\w", text)
        content = self._text(f"!{text[1:]}" if is_command else text, mention)
        if reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to.id}}
        event_id = await self._write(content, files, user, place)
        opens_a_thread = mention and place.chat not in self.rooms and not (place.thread or is_command or reply_to)
        return Place(place.chat, event_id) if opens_a_thread else place

    async def thread(self, opening, files=None):
        return Place(self._group, await self._write(self._text(opening, False), files, self.member, self.group()))

    async def point_at(self, words, files, text):
        reply = {"m.relates_to": {"m.in_reply_to": {"event_id": (await self.thread(words, files)).thread}}}
        return Place(self._group, await self.post(self._text(text, True) | reply, place=self.group()))

    def _written_with(self, words):
        return next(written for written in reversed(self._written) if words in written[0])

    async def edit(self, old, new, *, mention=False):
        _, event_id, user, place = self._written_with(old)
        relation = {"m.relates_to": {"rel_type": "m.replace", "event_id": event_id}}
        content = self._text(f"* {new}", False) | {"m.new_content": self._text(new, mention)} | relation
        await self.post(content, user=user, place=place)
        self._written[-1] = (new, event_id, user, place)

    async def unfurl(self, containing):
        """Matrix has no such event, but an app may add its own preview by an edit that changes no word."""
        body = self._written_with(containing)[0]
        await self.edit(containing, body.removeprefix("Sayso: "), mention=body.startswith("Sayso: "))

    async def paste_table(self, rows):
        cells = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
        formatted = {"format": "org.matrix.custom.html", "formatted_body": f"<table>{cells}</table>"}
        await self.post(self._text("\n".join("\t".join(row) for row in rows), False) | formatted)

    async def poll(self, question, options):
        poll = {"question": {_PLAIN: question}, "answers": [{"id": text, _PLAIN: text} for text in options]}
        await self.post({"org.matrix.msc3381.poll.start": poll}, kind="org.matrix.msc3381.poll.start")

    async def forward(self, text, *, comment="", files=None):
        """As FluffyChat does. Element puts no mark on a forward."""
        mark = {"com.famedly.app.forwarded": {"sender": self.member, "room_id": self._group}}
        file = [await self.file_content(name, *file, self.dm()) for name, file in (files or {}).items()]
        await self.post((file[0] | {"body": text} if file else self._text(text, False)) | mark)
        if comment:
            await self.say(comment)

    async def send_unknown_kind(self):
        await self.post({"msgtype": "org.example.hologram", "body": ""})

    async def _notice(self, app, text, markup, place):
        poster, room = await self.person(app), (place or self.group()).chat
        invitation = {"user_id": poster.user}
        await self.readers[room].call("POST", "rooms/{}/invite", room, body=invitation, allow=["M_FORBIDDEN"])
        await poster.join(room)
        content = {"msgtype": "m.notice", "body": text, "format": "org.matrix.custom.html", "formatted_body": markup}
        return await self.post(content, user=poster.user, place=place or self.group())

    async def post_as_app(self, title, fields, button):
        text = "\n".join([title, *(f"{name}: {value}" for name, value in fields.items())])
        await self._notice("grafana", text, f'{html.escape(text)}<a href="{ALERT_LINK}">{button}</a>', None)

    async def post_alert(self, title, details="", *, app="alertmanager", place=None, posing_as=""):
        markup = f'<a href="{ALERT_LINK}">{html.escape(title[:9])}</a><p>{html.escape(details)}</p>'
        event_id = await self._notice(app, f"{title}\n{details}", markup, place)
        return place if place and place.thread else Place((place or self.group()).chat, event_id)

    async def react(self, room, event_id, key, user=None):
        """A person has each reaction only once, so pressing again first takes it off."""
        person, relation = self.people[user or self.owner], {"rel_type": "m.annotation", "event_id": event_id}
        if earlier := self._pressed.get((person, event_id, key)):
            await person.call("PUT", "rooms/{}/redact/{}/{}", room, earlier, uuid.uuid4().hex, body={})
        reaction = await person.send(room, "m.reaction", {"m.relates_to": relation | {"key": key}})
        self._latest[room] = self._pressed[person, event_id, key] = reaction
        return reaction

    async def tap(self, message, label, *, user=None):
        return await self.react(message.raw["room"], message.id, message.buttons[label], user)

    async def click(self, message, label, *, user=None):
        async with self._pressing:
            reaction = await self.tap(message, label, user=user)
            place, text = await until(lambda: self.notices.get(reaction), "the answer to a reaction")
        assert place == self.dm(user)
        return text.partition("\nThe message that you reacted to")[0]
