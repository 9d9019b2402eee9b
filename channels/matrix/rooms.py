"""What the bot knows of its rooms: who is in each, and which of them are private chats."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...core.contracts.people import Address, Person
from ..protocol import Doubtful, Refused, Retry
from . import ids
from .api import Api, path
from .events import MEMBER, Event, Json, is_too_long, list_at, table_at, text_at

MEGOLM = "m.megolm.v1.aes-sha2"
_DIRECT = "client/v3/user/{}/account_data/m.direct"


@dataclass(slots=True)
class Room:
    """A room's state."""

    id: str
    members: dict[str, str] = field(default_factory=dict)
    """The display name of each user who has joined or is invited."""
    state: dict[str, Json] = field(default_factory=dict)
    """The content of its other state events, by type."""
    members_changed: float = 0.0
    """When someone last came or went."""

    @property
    def replaced_by(self) -> str:
        """The id of the room that it was upgraded to, if it was."""
        return text_at(self.state, "m.room.tombstone", "replacement_room")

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
        self._uninvited: dict[str, str] = {}
        """The room that was made for each person whose invitation has not gone through yet."""
        self._opening = asyncio.Lock()

    async def load(self) -> None:
        marks = await self._api.get_if_there(path(_DIRECT, self._user))
        self._direct = {user: [room for room in list_at(marks, user) if isinstance(room, str)] for user in marks}

    async def get(self, room_id: str) -> Room:
        """Raises `Refused` if the bot has never been in it."""
        if is_too_long(room_id):
            raise Refused("that is not a room's id")
        while room_id not in self._known:
            changes = self._changes
            state = await self._api.get_list(path("client/v3/rooms/{}/state", room_id))
            if changes == self._changes:
                self._known[room_id] = _room(room_id, (Event(room_id, raw) for raw in state))
        return self._known[room_id]

    async def at_the_time_of(self, event: Event) -> Room:
        """After downtime, a room that is private now may not have been when the event was sent, or the reverse."""
        room = await self.get(event.room)
        if event.sent > room.members_changed or not any(room.id in rooms for rooms in self._direct.values()):
            return room
        context = await self._api.get(path("client/v3/rooms/{}/context/{}", room.id, event.id), {"limit": 0})
        then = _room(room.id, (Event(room.id, table_at(raw)) for raw in list_at(context, "state")))
        return then if then.members else room  # A homeserver may keep no state from before the bot's joining.

    def changed(self, room_id: str) -> None:
        self._known.pop(room_id, None)
        self._changes += 1

    def partner(self, room: Room) -> str:
        """The person whose private chat this is. Empty for any other room."""
        others = [user for user in room.members if user != self._user]
        is_private = len(others) == 1 and self._user in room.members and room.is_closed
        return others[0] if is_private and room.id in self._direct.get(others[0], ()) else ""

    def address(self, room: Room, sender: str, thread: str) -> Address:
        """Where an event of this sender's belongs."""
        is_private = self.partner(room) == sender
        chat = Address(ids.NAME, ids.ours(sender if is_private else room.id), private=is_private)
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
        if self.partner(room) == user and (message_id or not room.replaced_by):
            return room
        if message_id:
            raise Refused("that room is no longer a private chat")
        return await self.private_chat(user)

    async def private_chat(self, user: str) -> Room:
        if room := await self._find_private_chat(user):
            return room
        async with self._opening:
            return await self._find_private_chat(user) or await self._open_private_chat(user)

    async def _find_private_chat(self, user: str) -> Room | None:
        for room_id in reversed(self._direct.get(user, [])):
            with contextlib.suppress(Refused):
                if self.partner(room := await self.get(room_id)) == user and not room.replaced_by:
                    self._uninvited.pop(user, None)
                    return room
        return None

    async def _open_private_chat(self, user: str) -> Room:
        """In two steps, or each try would leave a room behind while the person's own homeserver is down."""
        try:
            room_id = self._uninvited[user] = self._uninvited.get(user) or await self._make_room_for(user)
            await self.mark_direct(user, room_id)
            invitation = {"membership": "invite", "is_direct": True}
            await self._api.put(path("client/v3/rooms/{}/state/m.room.member/{}", room_id, user), invitation)
        except Doubtful as problem:  # No message has left yet.
            raise Retry(str(problem)) from problem
        finally:
            self.changed(self._uninvited.get(user, ""))
        self._uninvited.pop(user, None)
        return await self.get(room_id)

    async def _make_room_for(self, user: str) -> str:
        """It is encrypted, unless the person has no device that could read it."""
        devices = await self._api.post("client/v3/keys/query", {"device_keys": {user: []}})
        encryption = {"type": "m.room.encryption", "state_key": "", "content": {"algorithm": MEGOLM}}
        can_decrypt = table_at(devices, "device_keys", user) or table_at(devices, "failures")
        request = {"preset": "private_chat", "initial_state": [encryption] if can_decrypt else []}
        return text_at(await self._api.post("client/v3/createRoom", request), "room_id")


def _room(room_id: str, state: Iterable[Event]) -> Room:
    room = Room(room_id)
    for event in state:
        key = text_at(event.raw, "state_key")
        if event.type == MEMBER:
            room.members_changed = max(room.members_changed, event.sent)
            if text_at(event.content, "membership") in ("join", "invite"):
                room.members[key] = text_at(event.content, "displayname")
        elif not key:
            room.state[event.type] = event.content
    return room
