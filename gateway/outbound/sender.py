"""Sends one outbox row: parse once, split, pace, and go on from where a crash left off."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...channels.document import Block, paragraph
from ...channels.markdown.blocks import parse
from ...channels.protocol import Absent, Moved, Part, Refused, Retry, SendError, Upload, Uploader
from ...channels.split import split
from ...core.contracts.outgoing import Button, File, Remember, ShowCard, Text
from ...core.contracts.people import Address
from ...core.contracts.store import Op, OutboxRow, Send, Sending, Sent
from ...core.loop.announce import as_posted
from ...core.loop.engine import Engine
from ...core.text.markup import portable
from ..features.approvals.in_chats import Drawing, draw_for_chat
from ..features.incidents.lookups import place_of
from ..features.incidents.tables import THREADS, Thread
from ..features.questions.in_chats import draw_question
from .link import Link
from .previews import Previews
from .threads import Threads

log = logging.getLogger(__name__)

MAX_PARTS = 5
"""The most messages that one answer is split into. A longer answer goes as a file, with a short lead."""
_LEAD = 600
_AFTER_FILE = 2  # Such an answer's lead is its part 0, and the file its part 1.
_AFTER_PICTURE, _WITHOUT_PICTURE = 2, 3  # How far a card's row has come once its picture is sent, or given up.
PICTURE_WAIT = 20.0
"""The most seconds for which a card waits for its picture to go out."""


@dataclass(slots=True)
class Sender:
    """One try at sending one outbox row. It commits after each part, so the next try starts at the first unsent one."""

    engine: Engine
    link: Link
    previews: Previews
    row: OutboxRow
    doubtful: bool
    """An earlier try may have sent the next part."""
    threads: Threads
    console: str = ""
    """The address at which the console can be reached from a chat. Empty if it has none."""
    _place: Address = field(init=False)
    """Where the row goes. What is meant for a thread that could not be started goes to the chat itself."""

    @property
    def _address(self) -> Address:
        return self.link.outward(self._place)

    async def deliver(self) -> None:
        """Send the row and take it out of the outbox. Raises `SendError`."""
        send = self.row.send
        self._place = await place_of(self.engine.store, send.address) or send.address.outside_own_thread
        match send.message:
            case Text() if send.message.thread_title:
                await self._start_thread(send.message)
            case Text(remember=Remember() as memory):
                await self._done(*await self.threads.remember(send.address, memory))
            case Text() if await self._is_whole_on_its_card(send.message):
                await self._done()
            case Text():
                await self._text(await self._with_its_link(send.message))
            case ShowCard(is_question=True):
                await self._question(send.message)
            case ShowCard():
                await self._card(send.message)
            case File():
                await self._captioned_file(send.message)

    async def _start_thread(self, start: Text) -> None:
        """Send the first message, note its id, and only then ask for the thread, which can safely be done twice."""
        chat, limits = self.row.send.address, self.link.channel.limits
        record = await self.engine.store.record(THREADS.kind, chat.own_thread)
        thread = THREADS.load(self.engine.store, record) if record else None
        since = record.at if record and thread else time.time()
        if thread is None:
            thread = Thread(await self._send(0, Part(split(parse(start.markdown), limits.text, limits.measure)[0])))
            await self._commit(THREADS.put(chat.own_thread, thread, tag=chat.key))
        if thread.address is None:
            await self._commit(*await self.threads.start(self.link, chat, start.thread_title, thread, since))
        await self._done(*await self._remembered(start.markdown))

    async def _remembered(self, markdown: str) -> list[Op]:
        """The session that answers in a thread of Sayso's own is told all that is posted there."""
        address = self.row.send.address
        return await self.threads.remember(address, Remember(as_posted(markdown))) if address.own_thread else []

    async def _with_its_link(self, text: Text) -> Text:
        url = await self.threads.link_to(text.links_to) if text.links_to else ""
        return replace(text, markdown=f"{text.markdown} {url}") if url else text

    async def _is_whole_on_its_card(self, text: Text) -> bool:
        """Whether the card that follows shows every word. It shows no link's address."""
        limits = self.link.channel.limits
        if not text.quoted_on or len(text.markdown) > limits.text or "](" in text.markdown:
            return False
        drawing = await self._drawn(ShowCard(text.quoted_on))
        return drawing is not None and _words(parse(text.markdown)) in _words(drawing.part.blocks)

    async def _drawn(self, show: ShowCard) -> Drawing | None:
        address, limits = self.row.send.address, self.link.channel.limits
        link_to = self.threads.link_to
        return await draw_for_chat(self.engine, show, address, self._address, limits, link_to, self.console)

    async def _captioned_file(self, file: File) -> None:
        """A caption that can't be in the file's own message follows it."""
        channel, limits = self.link.channel, self.link.channel.limits
        caption = tuple(parse(file.caption)) if file.caption.strip() else ()
        fits = isinstance(channel, Uploader) and sum(map(limits.measure, caption)) <= limits.caption
        if not self.row.parts:
            try:
                data = await asyncio.to_thread(Path(file.path).read_bytes)
            except OSError as error:
                raise Refused(f"can't read the copy of {file.name}: {error.strerror}") from error
            await self._file(0, Upload(file.name, data, caption if fits else (), file.picture))
        if caption and not fits:
            await self._commit(Sending(self.row.send.key, 1))
            await self._parts(split(caption, limits.text, limits.measure), (), first=1)
        await self._done()
        Path(file.path).unlink(missing_ok=True)

    async def _text(self, text: Text) -> None:
        limits = self.link.channel.limits
        may_be_file = len(text.markdown.encode()) <= limits.file_out
        # Parsing holds up every other chat, and of an answer this long only the lead is shown.
        body = text.markdown.strip()
        huge = may_be_file and len(body) > 2 * MAX_PARTS * limits.text
        parts = split(parse(body[: limits.text] if huge else text.markdown), limits.text, limits.measure)
        if not (huge or (may_be_file and len(parts) > MAX_PARTS)):
            await self._parts(parts, text.buttons)
        elif not await self._as_file(parts[0], text):
            whole = parse(f"*The file could not be sent, so here is the answer.*\n\n{text.markdown}")
            await self._parts(split(whole, limits.text, limits.measure), (), first=_AFTER_FILE)
        await self._done(*([] if text.quoted_on else await self._remembered(text.markdown)))

    async def _parts(self, parts: Sequence[tuple[Block, ...]], buttons: tuple[Button, ...], first: int = 0) -> None:
        """Send the parts that are still unsent, numbered from `first`. The last one gets the buttons."""
        last = first + len(parts) - 1
        for number in range(max(first, self.row.parts), last + 1):
            part = Part(parts[number - first], buttons if number == last else ())
            replaced_preview = number == 0 and await self._replace_preview(part)
            if not replaced_preview:
                await self._send(number, part)
            if number < last:
                await self._commit(Sending(self.row.send.key, number + 1))

    async def _as_file(self, opening: tuple[Block, ...], text: Text) -> bool:
        """Send a lead, and the whole answer as a file. Returns False where the platform takes no file from the bot."""
        if self.row.parts >= _AFTER_FILE:
            return False
        if not self.row.parts:
            limits = self.link.channel.limits
            lead = split(opening, max(_LEAD, limits.text // 4), limits.measure)[0]
            await self._parts([(*lead, *parse("*The whole answer is in the file below.*"))], text.buttons)
            await self._commit(Sending(self.row.send.key, 1))
        try:
            await self._file(1, Upload("answer.md", portable(text.markdown).encode()))
        except Refused as refusal:
            log.warning("An answer to %s goes as messages, since its file was refused: %s", self._address.key, refusal)
            await self._commit(Sending(self.row.send.key, _AFTER_FILE))
            return False
        return True

    async def _card(self, show: ShowCard) -> None:
        """Draw a card as it stands now: by editing the copy in this chat, or else as a new message."""
        send, channel = self.row.send, self.link.channel
        drawing = await self._drawn(show)
        if drawing is None:
            return await self._done()
        if drawing.message_id:
            return await self._redraw(drawing.message_id, drawing.part, drawing.sent_as)
        await self.previews.remove(send.session)  # An edit notifies nobody, and a card must be noticed.
        if drawing.file and not self.row.parts:
            await self._file(0, drawing.file)
            await self._commit(Sending(send.key, 1))
        is_whole = drawing.picture is None or await self._card_picture(drawing)
        message_id = await self._send(1, drawing.part if is_whole else drawing.without_picture(channel.limits))
        return await self._done(drawing.sent_as(message_id), *await self._linking_here(drawing))

    async def _linking_here(self, drawing: Drawing) -> list[Op]:
        """The operations that redraw a card's other copies, which may have gone out before its thread had a link."""
        here = self.row.send.address
        others = [address for address in drawing.card.deciders if address != here]
        if not (here.own_thread and others and await self.threads.link_to(here)):
            return []
        return [Send(address, ShowCard(drawing.card.id)) for address in others]

    async def _card_picture(self, drawing: Drawing) -> bool:
        """Send the picture that goes before a card, and return whether it is there. The card doesn't depend on it."""
        if self.row.parts >= _AFTER_PICTURE:
            return self.row.parts == _AFTER_PICTURE
        try:
            async with asyncio.timeout(PICTURE_WAIT):
                await self._file(2, await drawing.upload(self.engine.pictures, self.link.channel.limits))
        except (Absent, Moved):  # The card would meet the same.
            raise
        except (SendError, TimeoutError) as error:
            if isinstance(error, Retry) and time.time() + (error.after or 0) < self.row.at + PICTURE_WAIT:
                raise
            log.warning(
                "A card goes to %s without its picture: %s", self._address.key, str(error) or "it took too long"
            )
            await self._commit(Sending(self.row.send.key, _WITHOUT_PICTURE))
            return False
        await self._commit(Sending(self.row.send.key, _AFTER_PICTURE))
        return True

    async def _question(self, show: ShowCard) -> None:
        """Draw a question as it stands now: by editing its last message, or else as new ones."""
        send, channel = self.row.send, self.link.channel
        drawing = await draw_question(self.engine.store, show, channel.limits)
        if drawing is None:
            return await self._done()
        *earlier, last = drawing.parts
        if drawing.message_id:
            return await self._redraw(drawing.message_id, last, drawing.sent_as)
        await self.previews.remove(send.session)
        for number in range(self.row.parts, len(earlier)):
            await self._send(number, earlier[number])
            await self._commit(Sending(send.key, number + 1))
        return await self._done(drawing.sent_as(await self._send(len(earlier), last)))

    async def _redraw(self, message_id: str, part: Part, sent_as: Callable[[str], Op]) -> None:
        """Finish the row by editing a card's or a question's message.

        Buttons that no longer work must not stay. So if the platform refuses the edit that takes them away, a short
        one is tried, and then the message is replaced. One that can't be deleted either is most likely gone.
        """
        if await self._edit(message_id, part) or part.buttons or await self._edit(message_id, _ends_of(part)):
            return await self._done()
        await self.link.pace(self.row.send.address)
        try:
            await self.link.channel.delete(self._address, message_id)
        except Refused as refusal:
            if not self.row.parts:  # Or else an earlier try deleted it.
                log.warning("The message %s in %s can't be replaced: %s", message_id, self._address.key, refusal)
                return await self._done()
        await self._commit(Sending(self.row.send.key, 1))
        return await self._done(sent_as(await self._send(1, part)))

    async def _edit(self, message_id: str, part: Part, level: int = logging.WARNING) -> bool:
        """Returns whether the platform took the edit. A refusal is logged at this level."""
        await self.link.pace(self.row.send.address)
        try:
            await self.link.channel.edit(self._address, message_id, part)
        except Refused as refusal:
            log.log(level, "An edit of the message %s in %s was refused: %s", message_id, self._address.key, refusal)
            return False
        return True

    async def _replace_preview(self, part: Part) -> bool:
        """Edit the session's preview into this part. Returns whether there was one that could be edited."""
        if message_id := await self.previews.take(self.row.send.session):
            if await self._edit(message_id, part, logging.INFO):  # Nothing is lost, since a new message follows.
                return True
            await self.previews.remove(self.row.send.session)
        return False

    async def _send(self, number: int, part: Part) -> str:
        if found := await self._already_sent(number, part):
            return found
        await self.link.pace(self.row.send.address)
        return await self.link.channel.send(self._address, part, self._key(number))

    async def _file(self, number: int, upload: Upload) -> None:
        if await self._already_sent(number, Part(())):
            return
        await self.link.pace(self.row.send.address)
        channel = self.link.channel
        if isinstance(channel, Uploader):
            await channel.send_upload(self._address, upload, self._key(number))
        else:
            await channel.send_file(self._address, upload.name, upload.data, self._key(number))

    async def _already_sent(self, number: int, part: Part) -> str | None:
        """The id of the message, if a doubtful try turns out to have sent this part."""
        if not self.doubtful:
            return None
        found = await self.link.channel.find(self._address, part, self._key(number), self.row.at)
        self.doubtful = False
        return found

    def _key(self, number: int) -> str:
        """The key by which the channel can recognise this part again."""
        return f"{self.row.send.key[-20:]}{number:x}"

    async def _done(self, *ops: Op) -> None:
        await self._commit(Sent(self.row.send.key), *ops)

    async def _commit(self, *ops: Op) -> None:
        # Patient, because a send that isn't noted would be made again.
        await self.engine.commit([*ops, *self.previews.forget(self.row.send.session)], patient=True)


def _ends_of(part: Part) -> Part:
    """A card or a question with only its title and its outcome."""
    outcome = max(place for place, block in enumerate(part.blocks) if place == 0 or not block.tight)
    if outcome < 2:
        return part
    return replace(
        part, blocks=(part.blocks[0], paragraph("… The rest could not be kept here."), *part.blocks[outcome:])
    )


def _words(blocks: Sequence[Block]) -> str:
    """What a reader sees, however it is laid out."""
    return " ".join(word for block in blocks for word in block.plain.split())
