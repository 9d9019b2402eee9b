"""Reads a room's messages: who wrote what, where, and whether it is meant for the bot."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...core.contracts.people import Address
from ..catch_up import expired
from ..commands import command_in
from ..earlier import LEFT_OUT, MAX_EARLIER, UNREADABLE, unfetched
from ..protocol import Doubtful, Inbound, IncomingFile
from ..shown import label
from . import content, ids, media
from .api import patiently
from .client import Client
from .events import Event, list_at, text_at
from .rooms import Room

SEALED = "[An encrypted message that Sayso was given no key for. Say so, and ask for it again.]"


@dataclass(frozen=True, slots=True)
class Reader:
    """Translates decrypted events into `Inbound`."""

    client: Client
    threads: bool
    commands: Callable[[], Collection[str]]
    """The names of the chat commands."""

    async def message(self, event: Event) -> Inbound | None:
        if not content.is_written(event):
            return None
        if not (original_id := event.target("m.replace")):
            return await self._message(event)
        original = await self.client.event(event.room, original_id)
        if not (original and (edited := original.edited_by(event))):
            return None
        new = await self._message(edited)
        return replace(new, key=event.id, edit_of=original.id, sent=event.sent, open_thread=None, more_coming=False)

    async def sealed(self, event: Event) -> Inbound:
        """Stands for a message that can't be decrypted. Nothing shows whether one in a group was for the bot."""
        room = await self.client.rooms.at_the_time_of(event)
        address = self.client.rooms.address(room, event.sender, event.thread)
        return Inbound(
            event.id,
            address,
            room.person(event.sender),
            SEALED,
            addressed=address.private,
            follow_up=bool(event.thread),
            chat_name="" if address.private else room.name,
            sent=event.sent,
            expired=expired(event.sent),
        )

    async def _message(self, event: Event) -> Inbound:
        client, room = self.client, await self.client.rooms.at_the_time_of(event)
        address = client.rooms.address(room, event.sender, event.thread)
        bot = client.user, room.person(client.user).name
        human = text_at(event.content, "msgtype") != "m.notice"  # Bots send notices, which no bot may answer.
        called, text = content.calls(event.content, *bot), content.words(event)
        if called:
            text = content.without_name(text, event.content, *bot) or text
        command = command_in(text) if human else None
        replied = await self._current(event.room, event.replies_to) if event.replies_to else None
        unreadable = UNREADABLE if event.replies_to else ""
        to_bot = replied is not None and replied.sender == client.user
        to_others = any(user != client.user for user in list_at(event.content, "m.mentions", "user_ids"))
        is_known_command = command is not None and command.name in self.commands()
        # A command acts on the room's own conversation, and a reply to the bot goes on with it.
        in_place = address.private or bool(event.relation) or (human and (to_bot or command is not None))
        files, forwarded = media.incoming(client.api, event.content), content.is_forwarded(event.content)
        return Inbound(
            key=event.id,
            address=address,
            sender=room.person(event.sender),
            text=command.text if command else text,
            addressed=human and (address.private or called or to_bot or is_known_command),
            follow_up=human and bool(event.thread) and not (to_others or forwarded),
            from_app=not human,
            chat_name="" if address.private else room.name,
            quote=self._line(room, replied, pointed_at=True) if replied else unreadable,
            files=files,
            more_coming=bool(files) or forwarded,  # Each is a message of its own, as are the words that go with it.
            earlier=partial(self._thread_so_far, room, event) if event.thread else None,
            open_thread=partial(_thread_under, address, event) if self.threads and not in_place else None,
            sent=event.sent,
            expired=expired(event.sent),
            forwarded=forwarded,
            quoted_files=media.incoming(client.api, replied.content) if replied and not to_bot else (),
            opening_files=partial(self._opening_files, event) if event.thread else None,
            app_ids=() if human else (ids.ours(event.sender),),
        )

    async def _current(self, room_id: str, event_id: str) -> Event | None:
        """Another message, as it reads now. None if it is deleted or can't be read."""
        try:
            event = await patiently(partial(self.client.event, room_id, event_id))
        except Doubtful:  # The request itself must not wait for it.
            return None
        return await self.client.as_it_reads_now(event) if event and content.is_written(event) else None

    def _line(self, room: Room, event: Event, *, pointed_at: bool = False) -> str:
        """Another message than the request. The files of one that is pointed at are saved, unless it is the bot's."""
        named = partial(label, "File") if pointed_at else unfetched
        files = media.incoming(self.client.api, event.content)
        line = " ".join([content.words(event), *(named(file.name) for file in files)]).strip()
        return line if pointed_at and event.sender == self.client.user else f"{room.person(event.sender).label}: {line}"

    async def _opening_files(self, request: Event) -> Sequence[IncomingFile]:
        opening = await self._current(request.room, request.thread)
        if opening is None or opening.sender == self.client.user:
            return ()
        return media.incoming(self.client.api, opening.content)

    async def _thread_so_far(self, room: Room, request: Event) -> list[str]:
        client, lines, is_before = self.client, list[str](), False
        async for sealed in client.related(room.id, request.thread, "m.thread"):
            if not is_before:
                is_before = sealed.id == request.id
            elif len(lines) == MAX_EARLIER:
                lines.append(LEFT_OUT)
                break
            elif (event := await client.encryption.opened(sealed)) is None:
                lines.append(f"{room.person(sealed.sender).label}: {UNREADABLE}")
            elif content.is_written(event):
                lines.append(self._line(room, await client.as_it_reads_now(event)))
        opening = await self._current(room.id, request.thread)
        first = self._line(room, opening, pointed_at=opening.sender != client.user) if opening else UNREADABLE
        return [first, *reversed(lines)]


async def _thread_under(room: Address, event: Event) -> Address:
    """A thread needs no opening: it begins with the first message that names it."""
    return replace(room, thread=ids.ours(event.id))
