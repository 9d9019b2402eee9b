"""What the bot knows of its rooms: who is in each, and which of them are private chats."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...core.contracts.people import Address, Person
from ..protocol import Doubtful, Refused, Retry
from . import ids
from .api import Api, path
from .events import MEMBER, Event, Json, list_at, table_at, text_at

MEGOLM = "m.megolm.v1.aes-sha2"
_DIRECT = "client/v3/user/{}/account_data/m.direct"


@dataclass(slots=True)
class Room:
    """A room's present state."""

    id: str
    members: dict[str, str] = field(default_factory=dict)
    """The display name of each user who has joined or is invited."""
    state: dict[str, Json] = field(default_factory=dict)
    """The content of its other state events, by type."""

    @property
    def is_encrypted(self) -> bool:
        return "m.room.encryption" in self.state

    @property
    def is_closed(self) -> bool:
        """Nobody can enter it or read it without an invitation."""
        by_invitation = text_at(self.state, "m.room.join_rules", "join_rule") in ("", "invite", "knock")
        shown = text_at(self.state, "m.room.history_visibility", "history_visibility")
        return by_invitation and shown != "world_readable"

    @property
    def name(self) -> str:
        """Its main address, or else its title. Anyone can choose a title, so that never looks like an address."""
        title = text_at(self.state, "m.room.name", "name").replace(":", " ")
        return text_at(self.state, "m.room.canonical_alias", "alias") or title

    def person(self, user: str) -> Person:
        return Person(ids.person_id(user), self.members.get(user) or user.removeprefix("@").partition(":")[0])


class Rooms:
    """A room is a private chat only while it is marked as direct, is closed, and holds the bot and one person.

    The marks are the account's `m.direct`, which the homeserver keeps. A person's latest room is listed last.
    """

    def __init__(self, api: Api, user: str) -> None:
        self._api, self._user = api, user
        self._known: dict[str, Room] = {}
        self._changes = 0
        self._direct: dict[str, list[str]] = {}
        self._opening = asyncio.Lock()

    async def load(self) -> None:
        marks = await self._api.get_if_there(path(_DIRECT, self._user))
        self._direct = {user: [room for room in list_at(marks, user) if isinstance(room, str)] for user in marks}

    async def get(self, room_id: str) -> Room:
        """Raises `Refused` if the bot has never been in it."""
        while room_id not in self._known:
            changes = self._changes
            state = await self._api.get_list(path("client/v3/rooms/{}/state", room_id))
            if changes == self._changes:
                self._known[room_id] = _room(room_id, (Event(room_id, raw) for raw in state))
        return self._known[room_id]

    def changed(self, room_id: str) -> None:
        self._known.pop(room_id, None)
        self._changes += 1

    def partner(self, room: Room) -> str:
        """The person whose private chat this is. Empty for any other room."""
        others = [user for user in room.members if user != self._user]
        is_private = len(others) == 1 and self._user in room.members and room.is_closed
        return others[0] if is_private and room.id in self._direct.get(others[0], ()) else ""

    def address(self, room: Room, thread: str = "") -> Address:
        partner = self.partner(room)
        chat = Address(ids.NAME, ids.ours(partner or room.id), private=bool(partner))
        return Address(chat.platform, chat.chat, thread and ids.message_id(chat, room.id, thread), chat.private)

    async def mark_direct(self, user: str, room_id: str) -> None:
        """Also makes it the room where this person gets the bot's next private messages."""
        rooms = self._direct.get(user, [])
        if rooms[-1:] != [room_id]:
            marks = self._direct | {user: [*(other for other in rooms if other != room_id), room_id]}
            await self._api.put(path(_DIRECT, self._user), marks)
            self._direct[user] = marks[user]

    async def at(self, address: Address, message_id: str = "") -> Room:
        """The room of an address, or of one message there. It opens a private chat if there is none."""
        if not (ids.is_a_person(address) or address.chat.startswith("!")):
            raise Refused(f"{address.room} is not a Matrix id, such as matrix:!room:example.org")
        if not ids.is_a_person(address):
            return await self.get(ids.theirs(address.chat))
        user = ids.theirs(address.chat)
        if not (within := message_id or address.thread):
            return await self.private_chat(user)
        room = await self.get(ids.room_and_event(address, within)[0])
        if self.partner(room) != user:
            raise Refused("that room is no longer a private chat")
        return room

    async def private_chat(self, user: str) -> Room:
        if room := await self._find_private_chat(user):
            return room
        async with self._opening:
            return await self._find_private_chat(user) or await self._open_private_chat(user)

    async def _find_private_chat(self, user: str) -> Room | None:
        for room_id in reversed(self._direct.get(user, [])):
            with contextlib.suppress(Refused):
                if self.partner(room := await self.get(room_id)) == user:
                    return room
        return None

    async def _open_private_chat(self, user: str) -> Room:
        """It is encrypted, unless the person has no device that could read it."""
        devices = await self._api.post("client/v3/keys/query", {"device_keys": {user: []}})
        encryption = {"type": "m.room.encryption", "state_key": "", "content": {"algorithm": MEGOLM}}
        request = {"preset": "trusted_private_chat", "is_direct": True, "invite": [user]}
        state = [encryption] if table_at(devices, "device_keys", user) else []
        try:
            made = await self._api.post("client/v3/createRoom", request | {"initial_state": state})
        except Doubtful as problem:  # At worst there is an empty room, and no message yet.
            raise Retry(str(problem)) from problem
        await self.mark_direct(user, room_id := text_at(made, "room_id"))
        return await self.get(room_id)


def _room(room_id: str, state: Iterable[Event]) -> Room:
    room = Room(room_id)
    for event in state:
        key = text_at(event.raw, "state_key")
        if event.type == MEMBER and text_at(event.content, "membership") in ("join", "invite"):
            room.members[key] = text_at(event.content, "displayname")
        elif not key:
            room.state[event.type] = event.content
    return room
