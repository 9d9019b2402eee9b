"""Keeps the console's chats in the store, and tells open pages of each change, whichever process serves them."""

import asyncio
import base64
import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ....channels.protocol import Part
from ....channels.web.adapter import chat_of
from ....channels.web.messages import ChatMessage
from ....core.contracts.events import Event, Wrote
from ....core.contracts.people import Address, Person
from ....core.contracts.store import Conflict, Op, Open, Put
from ....core.contracts.verbatim import Verbatim
from ....core.loop.titles import TITLE_LENGTH
from ....core.pictures.fitting import size_in_chats
from ....core.secrets.scrubbing import scrub
from ....core.store.codec import Codec
from ....core.store.table import Table
from ....core.text.markup import clip
from ...access.people import PRESENT
from ...daemon.app import App
from ...inbound.masking import masked

PAGE = 100
MOST_UNREAD = 1000
"""Conversations with unread messages are counted up to this many."""
_BARE_COMMAND = re.compile(r"/\S+")

# All of these are scoped to the session that was current, so that erasing it erases them.
MESSAGES = Table(
    "web_message", ChatMessage, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""By address and id. Tagged with the address."""
FILES = Table("web_file", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""Base64, under the key of its message. Each file but the first has its number after that."""
THREADS = Table("web_thread", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""The words that each conversation opened with, by address. Tagged with the chat, and as old as its latest message."""
NAMES = Table("web_name", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""The name that a person gave a conversation, by address. Tagged with the chat."""
UNREAD = Table(
    "web_unread", Verbatim, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""The id of Sayso's latest message in a conversation until a page has shown it, by address. Tagged with the chat."""
TABLES = (MESSAGES, FILES, THREADS, NAMES, UNREAD)


@dataclass(frozen=True, slots=True)
class Change:
    """What open pages hear. It names a message that is new or revised, or tells of an erasure, or else is a draft."""

    message_id: str = ""
    draft: Part | None = None
    fleeting: Part | None = None
    """The message with its sign-in link, which is not stored."""
    is_erasure: bool = False


_CHANGE: Codec[Change] = Codec(Change)


@dataclass(slots=True)
class StoredTranscript:
    """The web channel's `Transcript`, kept as records in the store."""

    app: App

    async def add(self, address: Address, message: ChatMessage, contents: Sequence[bytes] = ()) -> None:
        app, key = self.app, _key(address, message.id)
        if message.mine and contents:
            message = await self._with_pictures_measured(message, contents)
        # Masked here, because a secret is harder to recognise once it is clipped or inside JSON.
        shown = app.engine.secrets.scrub(message)
        stored = scrub(shown, partial(masked, app))
        while not await app.store.record(MESSAGES.kind, key):
            session = await app.router.session(address)
            ops: list[Op] = [
                MESSAGES.put(key, stored, scope=session.id, tag=address.key, at=message.at, expect=0),
                *await self._listing(address, stored, session.id),
            ]
            if contents:
                ops += await asyncio.to_thread(_keep_files, key, contents, session.id)
            if message.mine:  # This is how a card finds out that an approver reads this chat.
                ops.append(PRESENT.put(f"{address.room} {address.chat}", address.chat, scope=address.room))
            else:
                ops += [Open(session), UNREAD.put(address.key, message.id, scope=session.id, tag=address.room)]
            with contextlib.suppress(Conflict):  # It, or another message of this conversation, got there first.
                await app.engine.commit_masked(ops)
                break
        self._tell(address, Change(message.id, fleeting=None if message.mine or shown == stored else shown.part))

    async def _with_pictures_measured(self, message: ChatMessage, contents: Sequence[bytes]) -> ChatMessage:
        sides = [await size_in_chats(self.app.parsers, data) for data in contents]
        notes = (replace(note, picture=found) for note, found in zip(message.files, sides, strict=True))
        return replace(message, files=tuple(notes))

    async def _listing(self, address: Address, message: ChatMessage, session_id: str) -> list[Op]:
        """The operations that move the conversation to the top of the list, and give it a title if it needs one."""
        store = self.app.store
        record = await store.record(THREADS.kind, address.key)
        version = record.version if record else 0
        title = (THREADS.load(store, record) if record else "") or ""
        if record and not message.mine:
            return [THREADS.put(address.key, title, scope=record.scope, tag=record.tag, expect=version)]
        # Never an earlier session's words, which would outlive that session's erasure.
        is_new_session = record is None or record.scope != session_id
        words = message.text or ", ".join(file.name for file in message.files)
        opening = clip(words, TITLE_LENGTH) if message.mine else ""
        if is_new_session or not title or (_BARE_COMMAND.fullmatch(title) and not _BARE_COMMAND.fullmatch(opening)):
            title = opening
        ops: list[Op] = [THREADS.put(address.key, title, scope=session_id, tag=address.room, expect=version)]
        name, name_version = await NAMES.versioned(store, address.key) if is_new_session else (None, 0)
        if name:
            ops.append(NAMES.put(address.key, name, scope=session_id, tag=address.room, expect=name_version))
        return ops

    async def get(self, address: Address, message_id: str) -> ChatMessage | None:
        return await MESSAGES.get(self.app.store, _key(address, message_id))

    async def revise(self, address: Address, message_id: str, part: Part) -> bool:
        record = await self.app.store.record(MESSAGES.kind, _key(address, message_id))
        message = MESSAGES.load(self.app.store, record) if record else None
        if not (record and message):
            return False
        revised = replace(message, part=scrub(part, partial(masked, self.app)))
        try:
            await self.app.engine.commit([MESSAGES.rewrite(record, revised)])
        except Conflict:  # Only an erasure can come between, since a chat's messages are sent one at a time.
            return False
        self._tell(address, Change(message_id))
        return True

    def draft(self, address: Address, part: Part | None) -> None:
        self._tell(address, Change(draft=part))

    def tell_erased(self, address: Address) -> None:
        self._tell(address, Change(is_erasure=True))

    async def page(self, address: Address, before: float | None = None) -> list[ChatMessage]:
        return list((await MESSAGES.find(self.app.store, tag=address.key, until=before, limit=PAGE)).values())

    async def file(self, address: Address, message_id: str, number: int = 0) -> bytes | None:
        encoded = await FILES.get(self.app.store, _file_key(_key(address, message_id), number))
        return None if encoded is None else await asyncio.to_thread(base64.b64decode, encoded)

    async def unread(self, person: Person) -> int:
        """How many of the person's conversations have a message that no page has shown them."""
        return len(await self.app.store.records(UNREAD.kind, tag=chat_of(person).room, limit=MOST_UNREAD))

    async def last_unread(self, address: Address) -> str:
        """The id of the message that the person has yet to see here. Empty if they have seen all."""
        return await UNREAD.get(self.app.store, address.key) or ""

    async def mark_read(self, address: Address, message_id: str) -> None:
        """The mark stays if a later message has come since the one that the page has shown."""
        record = await self.app.store.record(UNREAD.kind, address.key)
        if record and UNREAD.load(self.app.store, record) == message_id:
            with contextlib.suppress(Conflict):
                await self.app.engine.commit([UNREAD.rewrite(record, message_id), UNREAD.delete(address.key)])

    def follow(self, address: Address, listener: Callable[[Change], None]) -> Callable[[], None]:
        """Returns a function that stops it."""

        def hear(event: Event) -> None:
            if isinstance(event, Wrote):
                listener(_CHANGE.load(event.text))

        return self.app.engine.runtime.listen(address.key, hear)

    def _tell(self, address: Address, change: Change) -> None:
        # An address is never a session's id, so only those who `follow` it take any notice.
        self.app.engine.runtime.publish(Wrote(address.key, _CHANGE.dump(change)))


def _key(address: Address, message_id: str) -> str:
    return f"{address.key} {message_id}"


def _file_key(message_key: str, number: int) -> str:
    return f"{message_key} {number}" if number else message_key


def _keep_files(message_key: str, contents: Sequence[bytes], session_id: str) -> list[Put]:
    return [
        FILES.put(_file_key(message_key, number), base64.b64encode(data).decode(), scope=session_id)
        for number, data in enumerate(contents)
    ]
