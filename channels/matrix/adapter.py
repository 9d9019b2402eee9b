"""Connects to a Matrix homeserver and sends to it."""

import json
import time
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from ...config.channels import MatrixSettings
from ...core.contracts.ids import new_id
from ...core.contracts.people import Address
from .. import protocol as p
from ..document import Span, paragraph
from ..excerpt import excerpt
from ..registration import Folders
from . import ids, media, reactions, render
from .allowance import FOR_A_CARD, Allowance
from .api import Api, BadToken, Rejected, path, patiently
from .chores import Chores
from .client import SEND_KEY, Client, who_am_i
from .events import RELATES_TO, Event, Json, text_at
from .listener import Listener
from .reader import Reader
from .rooms import Room

_CLOCK_SKEW = 3600.0
_ALWAYS_SEARCHED = 50
_TYPING_MILLISECONDS = 6000
_EDIT_FALLBACK = 300


class Matrix:
    """The `Channel` for Matrix. It is an `Uploader`, a `Threader`, a `Linker` and a `Namer` too."""

    name = ids.NAME
    limits = p.Limits(
        text=render.TEXT_LIMIT,
        measure=render.measure,
        file_in=50_000_000,
        file_out=50_000_000,
        private_preview=2.0,
        group_preview=2.0,
        finds=True,
        caption=render.TEXT_LIMIT,
    )

    def __init__(self, settings: MatrixSettings, api: Api, folders: Folders, recovery_key: str) -> None:
        self._threads, self._allowance = settings.threads, Allowance(settings.events_per_second)
        self._api, self._folders, self._recovery_key = api, folders, recovery_key
        self._started = time.time()
        self._connected: Client | None = None
        self._chores = Chores()

    @property
    def _client(self) -> Client:
        if self._connected is None:
            raise p.Retry("the bot has not reached its homeserver yet")
        return self._connected

    async def run(self, host: p.Host) -> None:
        try:
            if self._connected is None:
                await self._connect()
            reader = Reader(self._client, self._threads, lambda: [command.name for command in host.commands()])
            await Listener(self._client, host, reader, self._tell_clicker).run(self._started)
        except BadToken as problem:
            raise p.ChannelError(f"Matrix: {problem}.") from None

    async def _connect(self) -> None:
        client = Client(self._api, await patiently(partial(who_am_i, self._api)), self._folders, self._allowance)
        try:
            await patiently(partial(client.open, self._recovery_key))
        except BaseException:
            await client.close()
            raise
        self._connected = client

    async def send(self, address: Address, part: p.Part, key: str) -> str:
        room = await self._client.rooms.at(address)
        event_id = await self._post(room, address, reactions.content(part), key)
        await self._offer(room, event_id, part)
        return ids.message_id(address, room.id, event_id)

    async def _offer(self, room: Room, event_id: str, part: p.Part) -> None:
        """Add the reactions that the message lacks."""
        needed, optional = reactions.by_need(part)
        await reactions.offer(self._client, room.id, event_id, needed)
        if optional:
            self._chores.start(event_id, partial(reactions.offer, self._client, room.id, event_id, optional, wait=True))

    async def _post(self, room: Room, address: Address, content: Json, key: str) -> str:
        if address.thread:
            try:
                return await self._client.send(room, content | _in_thread(address), key)
            except Rejected as refusal:
                if refusal.status != 400:  # With 400, the thread is in an earlier room, as after an upgrade.
                    raise
        return await self._client.send(room, content, key)

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self.send_upload(address, p.Upload(name, data), key)

    async def send_upload(self, address: Address, upload: p.Upload, key: str) -> str:
        room = await self._client.rooms.at(address)
        content = await media.uploaded(self._api, upload, encrypt=room.is_encrypted)
        return ids.message_id(address, room.id, await self._post(room, address, content, key))

    async def find(self, address: Address, part: p.Part | None, key: str, since: float) -> str | None:
        client, searched = self._client, 0
        room = await client.rooms.at(address)
        async for event in client.history(room.id, {"filter": json.dumps({"senders": [client.user]})}):
            if text_at(event.content, SEND_KEY) == key:
                await self._offer(room, event.id, part or p.Part(()))
                return ids.message_id(address, room.id, event.id)
            if (searched := searched + 1) >= _ALWAYS_SEARCHED and event.sent < since - _CLOCK_SKEW:
                break
        return None

    async def edit(self, address: Address, message_id: str, part: p.Part) -> None:
        room, event_id = await self._locate(address, message_id)
        if await self._client.is_deleted(room.id, event_id):  # The homeserver would take the edit, and hide it.
            raise p.Refused("the message was deleted")
        new = reactions.content(part)
        fallback = {"msgtype": "m.text", "body": excerpt(f"* {new['body']}", _EDIT_FALLBACK), "m.mentions": {}}
        relation = {RELATES_TO: {"rel_type": "m.replace", "event_id": event_id}}
        # The edit comes last, since each try at it would use up an event that the reactions need.
        await self._offer(room, event_id, part)
        await self._client.send(room, fallback | relation | {"m.new_content": new}, new_id())
        if (part.card or part.question) and not part.buttons:
            self._chores.start(event_id, partial(reactions.withdraw, self._client, room.id, event_id))

    async def delete(self, address: Address, message_id: str) -> None:
        room, event_id = await self._locate(address, message_id)
        await self._client.delete(room.id, event_id)

    async def _locate(self, address: Address, message_id: str) -> tuple[Room, str]:
        return await self._client.rooms.at(address, message_id), ids.room_and_event(address, message_id)[1]

    async def preview(self, address: Address, part: p.Part, key: str, message_id: str | None, person: str) -> str:
        if self._allowance.seconds_to_spare(FOR_A_CARD):
            raise p.Retry("the homeserver's limit has no event to spare")
        if message_id is None:
            return await self.send(address, part, key)
        await self.edit(address, message_id, part)
        return message_id

    async def typing(self, address: Address) -> None:
        where = path("client/v3/rooms/{}/typing/{}", (await self._client.rooms.at(address)).id, self._client.user)
        await self._api.put(where, {"typing": True, "timeout": _TYPING_MILLISECONDS})

    async def start_thread(self, address: Address, message_id: str, title: str) -> Address:
        can_start = self._threads and not (address.thread or ids.is_a_person(address))
        return replace(address, thread=message_id) if can_start else address

    async def link_to(self, address: Address) -> str:
        return "" if ids.is_a_person(address) else self._link(ids.theirs(address.chat), ids.theirs(address.thread))

    def _link(self, room_id: str, event_id: str) -> str:
        place = "/".join(quote(part, safe="") for part in (room_id, event_id) if part)
        return f"https://matrix.to/#/{place}?via={quote(self._client.user.partition(':')[2], safe='')}"

    async def name_of(self, address: Address) -> str:
        try:
            return "" if ids.is_a_person(address) else (await self._client.rooms.at(address)).name
        except p.Refused:
            return ""

    def _tell_clicker(self, reaction: Event, answer: str) -> None:
        """Nothing in a room is for one person's eyes, so they are told in private, by a notice."""

        async def tell() -> None:
            await self._allowance.wait_for_spare(1)  # What the tap has set off goes first.
            room, blocks = await self._client.rooms.private_chat(reaction.sender), [paragraph(answer)]
            if room.id != reaction.room:
                link = self._link(reaction.room, reaction.target("m.annotation"))
                blocks.append(paragraph(Span("The message that you reacted to", url=link), tight=True))
            await self._client.send(room, render.content(blocks) | {"msgtype": "m.notice"}, f"answer {reaction.id}")

        self._chores.start(reaction.sender, tell)  # Only their latest, so that nobody can queue up hundreds.

    async def close(self) -> None:
        try:
            await self._chores.close()
        finally:
            client, self._connected = self._connected, None
            if client:
                await client.close()
            await self._api.aclose()


def _in_thread(address: Address) -> Json:
    first = ids.room_and_event(address, address.thread)[1]
    posing_as_a_reply = {"is_falling_back": True, "m.in_reply_to": {"event_id": first}}
    return {RELATES_TO: {"rel_type": "m.thread", "event_id": first} | posing_as_a_reply}
