"""Shows that a turn is working: typing, the reply so far, and a line about the running tool."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from ...channels.document import Block, Span, paragraph
from ...channels.markdown.blocks import parse
from ...channels.protocol import CURSOR, Indicator, Part, Refused, Retry, SendError
from ...channels.split import split
from ...core.contracts.events import Event, Rested, Working, Wrote
from ...core.contracts.ids import new_id
from ...core.contracts.people import Address
from ...core.contracts.store import Op, StoreError
from ...core.loop.engine import Engine
from ...core.store.table import Table
from ...core.text.markup import clip
from .link import Link
from .signs import Signs

log = logging.getLogger(__name__)

_FIRST = 0.3
"""Seconds before anything is shown, since a quick reply needs no preview."""
_TYPING = 4.5
"""Seconds after which the sign of typing is renewed."""
_RENEW = 20.0
"""Seconds after which a platform's own draft is drawn again, though it has not changed."""
_LONGEST_RETRY = 60.0
_MORE = paragraph("… The rest comes with the finished answer.")


@dataclass(frozen=True, slots=True)
class ShownPreview:
    """A preview that is a real message, and so must be replaced or removed even after a crash."""

    address: Address
    key: str
    at: float
    message_id: str | None = None


SHOWN = Table(
    "preview",
    ShownPreview,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="removed",
    on_erase_session="by key",
)
"""By session. Tagged with the platform. By the time of a restore, a preview has long become its reply."""


@dataclass(slots=True)
class _Live:
    """The preview of one working turn."""

    working: Working
    address: Address
    task: asyncio.Task[None] = field(init=False)
    key: str = field(default_factory=new_id)
    text: list[str] = field(default_factory=list)
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    over: bool = False
    """The turn has rested during a drawing, which is left to finish."""
    refused: bool = False
    """The platform takes no preview here, so typing is all that is shown."""


class Previews:
    """Draws one channel's working turns from live events. A preview may be dropped at any time; a reply never is."""

    def __init__(
        self,
        engine: Engine,
        link: Link,
        *,
        sending: Callable[[Address], bool],
        wake: Callable[[Address], None],
        enabled: bool,
    ) -> None:
        """`sending` tells whether an address's lane is at work, and `wake` has it replace or remove a preview."""
        self._engine, self._link, self._sending, self._wake, self._enabled = engine, link, sending, wake, enabled
        self._live: dict[str, _Live] = {}
        self._signs = Signs(engine.store, link, link.channel) if isinstance(link.channel, Indicator) else None
        self.shown: dict[str, ShownPreview] = {}

    async def restore(self) -> None:
        """Load the previews that an earlier process left in chats."""
        self.shown = await SHOWN.find(self._engine.store, tag=self._link.channel.name)

    def hear(self, event: Event) -> None:
        if self._signs:
            self._signs.hear(event)
        live = self._live.get(event.session)
        match event:
            case Working(_, address) if live and (not live.over or address == live.address):
                # A drawing that outlasts its turn passes to the next one, so that `take` still waits for it.
                live.working, live.text, live.over = event, [], False
                live.changed.set()
            case Working(session, Address() as address) if address.platform == self._link.channel.name:
                live = self._live[session] = _Live(event, address)
                live.task = asyncio.create_task(self._show(session, live))
            case Wrote(_, text) if live:
                live.text.append(text)
                live.changed.set()
            case Rested() if live and live.drawing.locked():
                live.over = True
            case Rested(session):
                if live:
                    live.task.cancel()
                    del self._live[session]
                self._hand_over(session)

    def _hand_over(self, session: str) -> None:
        """Leave the preview of a turn that has rested to its lane. No drawing may be under way."""
        if shown := self.shown.get(session):
            self._wake(shown.address)

    def working(self, session: str) -> bool:
        return session in self._live and not self._live[session].over

    async def take(self, session: str) -> str | None:
        """The id of the message that previews this session, once no drawing is under way."""
        if live := self._live.get(session):
            async with live.drawing:
                live.key = new_id()
        return await self._message_id(session) if session in self.shown else None

    async def _message_id(self, session: str) -> str | None:
        """An id that had to be looked for is stored at once, since an edited preview can't be recognised again."""
        shown, link = self.shown[session], self._link
        if shown.message_id:
            return shown.message_id
        if found := await link.channel.find(link.outward(shown.address), None, shown.key, shown.at):
            await self._keep(session, replace(shown, message_id=found))
        return found

    def forget(self, session: str) -> list[Op]:
        """Stop tracking the session's preview. Returns the operations that delete its record."""
        return [SHOWN.delete(session)] if self.shown.pop(session, None) else []

    async def remove(self, session: str) -> None:
        """Delete the session's preview from the chat."""
        try:
            if message_id := await self.take(session):
                address = self.shown[session].address
                await self._link.pace(address)
                await self._link.channel.delete(self._link.outward(address), message_id)
        except Refused as refusal:
            log.info("A preview on %s could not be deleted: %s", self._link.channel.name, refusal)
        await self._engine.commit(self.forget(session), patient=True)

    async def close(self) -> None:
        tasks = [live.task for live in self._live.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._signs:
            await self._signs.close()

    async def _show(self, session: str, live: _Live) -> None:
        """Keep one turn's preview, or else the sign of typing, up to date until the turn rests."""
        link, address = self._link, live.address
        limits = link.channel.limits
        drawn, drawn_at, typed_at, retry = None, 0.0, 0.0, _FIRST
        try:
            await asyncio.sleep(_FIRST)
            await link.ready.wait()
            while True:
                live.changed.clear()
                now, part = time.monotonic(), self._part(live)
                stale = part != drawn or (address.private and limits.private_drafts and now - drawn_at > _RENEW)
                async with live.drawing:
                    with self._droppable(live):
                        if part and stale and not self._sending(address) and link.spare(address):
                            try:
                                await self._draw(session, live, part)
                            except Refused as refusal:
                                log.info("A preview in %s was refused: %s", address.key, refusal)
                                live.refused = True
                            drawn, drawn_at = part, now
                        elif now - typed_at > _TYPING and link.spare(address):
                            typed_at = now
                            await link.channel.typing(link.outward(address))
                if live.over:
                    return self._hand_over(session)
                if part or drawn:
                    interval = limits.private_preview if address.private else limits.group_preview
                    await asyncio.sleep(interval if drawn else min(interval, 0.5))
                else:
                    # Typing that found no spare call tries ever less often, since thousands of turns may be waiting.
                    renewal = typed_at + _TYPING - now
                    retry = _FIRST if renewal > 0 else min(2 * retry, _LONGEST_RETRY)
                    await _first_words(live, max(renewal, retry))
        finally:
            if self._live.get(session) is live:
                del self._live[session]

    @contextlib.contextmanager
    def _droppable(self, live: _Live) -> Iterator[None]:
        try:
            yield
        except (SendError, StoreError) as error:
            log.debug("A preview was dropped: %s", error)
            if isinstance(error, Retry) and error.after:
                self._link.hold(live.address, error.after)

    def _part(self, live: _Live) -> Part | None:
        """What the preview should show now. None if there is nothing to show."""
        if not self._enabled or live.refused or not (live.text or live.working.activity):
            return None
        limits = self._link.channel.limits
        # Only the first message's worth is ever shown. One character more tells that there is more.
        live.text[:] = ["".join(live.text)[: limits.text + 1]]
        blocks: list[Block] = parse(self._engine.secrets.text(live.text[0]))
        if live.working.activity:
            blocks = [paragraph(Span(f"⚙ {clip(live.working.activity, 100)}", frozenset({"italic"})))]
        if not (parts := split(blocks, limits.text - 100, limits.measure)):
            return None
        cut = len(parts) > 1 or (len(live.text[0]) > limits.text and not live.working.activity)
        *whole, last = (*parts[0], _MORE) if cut else parts[0]
        if last.kind == "code":
            return Part((*whole, last, paragraph(CURSOR, tight=True)))
        return Part((*whole, replace(last, spans=(*last.spans, Span(CURSOR)))))

    async def _draw(self, session: str, live: _Live, part: Part) -> None:
        channel, target = self._link.channel, self._link.outward(live.address)
        if live.address.private and channel.limits.private_drafts:
            await channel.preview(target, part, live.key, None, live.working.person)
            return
        if (shown := self.shown.get(session)) is None:
            shown, known = ShownPreview(live.address, new_id(), time.time()), None
            await self._keep(session, shown)
        else:
            known = await self._message_id(session)
        message_id = await channel.preview(target, part, shown.key, known, live.working.person)
        if message_id != known:
            shown = replace(shown, message_id=message_id)
            if not channel.limits.finds:  # Even if it can't be stored, as it could never be learned again.
                self.shown[session] = shown
            await self._keep(session, shown)

    async def _keep(self, session: str, shown: ShownPreview) -> None:
        """Store a preview's record.

        On disk first, so that nothing is done to a preview that a restart wouldn't know of.
        """
        await self._engine.commit([SHOWN.put(session, shown, tag=shown.address.platform)])
        self.shown[session] = shown


async def _first_words(live: _Live, seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            await live.changed.wait()
    except TimeoutError:
        return
    await asyncio.sleep(_FIRST)
