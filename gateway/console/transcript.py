"""Keeps the console's chats in the store, and tells open pages of each change, whichever process serves them."""

import base64
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...channels.protocol import Part
from ...channels.web.messages import ChatMessage
from ...core.contracts.events import Event, Wrote
from ...core.contracts.people import Address
from ...core.contracts.store import Conflict, Op, Open, Put
from ...core.store.codec import Codec
from ...core.store.table import Table
from ...core.text.markup import clip
from ..access.people import PRESENT
from ..daemon.app import App
from .signins import hide_links

PAGE = 100

# All three are scoped to the session that was current, so that erasing it erases them.
MESSAGES = Table(
    "web_message", ChatMessage, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""By address and id. Tagged with the address."""
FILES = Table("web_file", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""Base64, under the key of the message that offers it."""
THREADS = Table("web_thread", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""The title of each conversation, by address. Tagged with the chat."""
TABLES = (MESSAGES, FILES, THREADS)


@dataclass(frozen=True, slots=True)
class Change:
    """Names a message that is new or revised. Without one, it is a draft."""

    message_id: str = ""
    draft: Part | None = None


_CHANGE: Codec[Change] = Codec(Change)


@dataclass(slots=True)
class StoredTranscript:
    """The web channel's `Transcript`, kept as records in the store."""

    app: App

    async def add(self, address: Address, message: ChatMessage, data: bytes | None = None) -> None:
        session, key = await self.app.router.session(address), _key(address, message.id)
        # Masked here, because a secret is harder to recognise once it is clipped or inside JSON.
        message = self.app.engine.secrets.scrub(message)
        ops: list[Op] = [MESSAGES.put(key, message, scope=session.id, tag=address.key, at=message.at, expect=0)]
        if data is not None:
            ops.append(FILES.put(key, base64.b64encode(data).decode(), scope=session.id))
        if message.mine:
            opening = clip(hide_links(message.text) or ", ".join(file.name for file in message.files), 60)
            # Never an earlier session's title, which would outlive that session's erasure.
            title = (await THREADS.find(self.app.store, scope=session.id)).get(address.key) or opening
            ops.append(THREADS.put(address.key, title, scope=session.id, tag=address.room))
            # This is how a card finds out that an approver reads this chat.
            ops.append(PRESENT.put(f"{address.room} {address.chat}", address.chat, scope=address.room))
        else:
            ops.append(Open(session))
        with contextlib.suppress(Conflict):
            await self.app.engine.commit(ops)
        self._tell(address, Change(message.id))

    async def get(self, address: Address, message_id: str) -> ChatMessage | None:
        return await MESSAGES.get(self.app.store, _key(address, message_id))

    async def revise(self, address: Address, message_id: str, part: Part) -> bool:
        record = await self.app.store.record(MESSAGES.kind, _key(address, message_id))
        message = MESSAGES.load(self.app.store, record) if record else None
        if not (record and message):
            return False
        revised = replace(message, part=part)
        await self.app.engine.commit([Put(replace(record, data=MESSAGES.codec.dump(revised)))])
        self._tell(address, Change(message_id))
        return True

    def draft(self, address: Address, part: Part | None) -> None:
        self._tell(address, Change(draft=part))

    async def page(self, address: Address, before: float | None = None) -> list[ChatMessage]:
        return list((await MESSAGES.find(self.app.store, tag=address.key, until=before, limit=PAGE)).values())

    async def file(self, address: Address, message_id: str) -> bytes | None:
        encoded = await FILES.get(self.app.store, _key(address, message_id))
        return None if encoded is None else base64.b64decode(encoded)

    async def threads(self, address: Address) -> dict[str, str]:
        """Titles by thread, the latest first: a page, and one more if there are more."""
        found = await THREADS.find(self.app.store, tag=address.room, limit=PAGE + 1)
        return {key.removeprefix(address.room).removeprefix("/"): found[key] for key in reversed(found)}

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
