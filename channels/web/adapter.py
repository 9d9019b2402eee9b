"""Connects the console's pages to the gateway. What is sent while no page is open waits in the transcript."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.contracts.ids import new_id
from ...core.contracts.people import Address, Person
from .. import protocol as p
from ..document import paragraph
from ..excerpt import excerpt
from .messages import ChatMessage, FileNote, Transcript

_QUOTE = 200  # Characters of a quoted message that are shown above the reply to it.


@dataclass(frozen=True, slots=True)
class PageFile:
    """A file that a page has sent with a message."""

    name: str
    media_type: str
    data: bytes

    async def read(self) -> bytes:
        return self.data


def chat_of(person: Person, thread: str = "") -> Address:
    """The console has no ids of its own: a person keeps the one that they signed in with."""
    return Address(Web.name, person.id, thread, private=True)


class Web:
    """The `Channel` for the console's chat."""

    name = "web"
    limits = p.Limits(
        text=40_000, measure=lambda block: len(block.text) + 2, private_preview=0.1, private_drafts=True, caption=40_000
    )

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._running = asyncio.Event()

    async def run(self, host: p.Host) -> None:
        self._host = host
        host.alive()
        self._running.set()

    async def _reached(self) -> p.Host:
        await self._running.wait()
        self._host.alive()
        return self._host

    async def write(
        self, sender: Person, address: Address, key: str, text: str, uploads: Sequence[PageFile], reply_to: str
    ) -> None:
        """Returns once the message is on disk. A page sends it again, with the same key, until then."""
        host = await self._reached()
        quoted = await self._transcript.get(address, reply_to) if reply_to else None
        quote = quoted.text if quoted else ""
        notes = tuple(FileNote(upload.name, len(upload.data), is_kept=True) for upload in uploads)
        part = p.Part((paragraph(text),) if text else ())
        message = ChatMessage(key, time.time(), part, True, excerpt(quote, _QUOTE), notes)
        await self._transcript.add(address, message, [upload.data for upload in uploads])
        files = tuple(p.IncomingFile(u.name, u.media_type, len(u.data), u.read) for u in uploads)
        await host.receive(p.Inbound(f"{address.key} {key}", address, sender, text, quote=quote, files=files))

    async def press(self, sender: Person, address: Address, message_id: str, data: str) -> str:
        return await (await self._reached()).click(p.Click(new_id(), address, message_id, sender, data))

    async def send(self, address: Address, part: p.Part, key: str) -> str:
        await self._transcript.add(address, ChatMessage(key, time.time(), part))
        return key

    async def find(self, address: Address, part: p.Part | None, key: str, since: float) -> str | None:
        return key if await self._transcript.get(address, key) else None

    async def edit(self, address: Address, message_id: str, part: p.Part) -> None:
        if not await self._transcript.revise(address, message_id, part):
            raise p.Refused("the message was erased")

    async def delete(self, address: Address, message_id: str) -> None:
        """Only previews are deleted, and here they are drafts."""

    async def preview(self, address: Address, part: p.Part, key: str, message_id: str | None, person: str) -> None:
        self._transcript.draft(address, part)

    async def typing(self, address: Address) -> None:
        self._transcript.draft(address, None)

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self.send_upload(address, p.Upload(name, data), key)

    async def send_upload(self, address: Address, upload: p.Upload, key: str) -> None:
        note = FileNote(upload.name, len(upload.data), upload.picture, is_kept=True)
        message = ChatMessage(key, time.time(), p.Part(upload.caption), files=(note,))
        await self._transcript.add(address, message, [upload.data])

    async def close(self) -> None:
        """The pages' connections belong to the HTTP server."""
