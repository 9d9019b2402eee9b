"""Empties a channel's outbox: in order at each address, side by side across addresses, with retries."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from ...channels.protocol import Absent, Doubtful, Moved, Refused, Retry, SendError
from ...core.contracts.events import Event, Posted
from ...core.contracts.outgoing import ShowCard, Text
from ...core.contracts.people import Address
from ...core.contracts.store import Conflict, Op, OutboxRow, Send, Sending, StoreError
from ...core.text.markup import escape
from ..daemon.app import App
from ..features.incidents.lookups import place_of, starts_a_thread
from ..health.faults import Fault, cause
from .link import MOVES, Link
from .previews import Previews
from .sender import Sender
from .threads import Threads

log = logging.getLogger(__name__)

MAX_DOUBTFUL = 5
"""How many tries with an unknown outcome make a send count as failed. They are few, as each may be a duplicate."""
MAX_DOUBTFUL_FINDING = 60
"""The limit that replaces `MAX_DOUBTFUL` where the channel can find what it sent, so that no try makes a duplicate.

These tries take about half an hour, which outlasts most outages.
"""
STUCK = 120.0
"""Seconds for which a connected platform may put one message off before that counts as a fault."""
_LONGEST_WAIT = 30.0
_FAILURE_NOTICE = "⚠️ A message to "


class Delivery:
    """Sends all that the outbox holds for one channel.

    Each address with rows waiting has a lane: a task that hands them to a `Sender` in order, and tries again until each
    is sent or has failed for good. So a chat that is stuck holds up no other.
    """

    def __init__(self, app: App, link: Link) -> None:
        self._app, self._link = app, link
        self._previews = Previews(
            app.engine,
            link,
            sending=lambda address: address.key in self._lanes,
            wake=self.wake,
            enabled=app.settings.delivery.previews,
        )
        self._threads = Threads(app.store, app.links, app.router)
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._inherited: set[str] = set()
        self._last_sent = -math.inf
        self._stop_listening: Callable[[], None] | None = None

    async def start(self) -> None:
        """Listen for new rows, and take up those that an earlier process left."""
        app, name = self._app, self._link.channel.name
        moves = await MOVES.find(app.store, scope=name)
        self._link.moves.update((room.partition(":")[2], new) for room, new in moves.items())
        await self._previews.restore()
        self._stop_listening = app.engine.runtime.listen(None, self._hear)
        try:
            left = await app.store.lanes(name)
        except BaseException:  # Left listening, it would send whatever its successor sends.
            await self.close(0)
            raise
        # The first row that another process left at each address may have been on its way.
        self._inherited = {address.key for address in left}
        for address in (*left, *(shown.address for shown in self._previews.shown.values())):
            self.wake(address)

    def _hear(self, event: Event) -> None:
        self._previews.hear(event)
        if isinstance(event, Posted) and event.address.platform == self._link.channel.name:
            self.wake(event.address)

    def wake(self, address: Address) -> None:
        """Have the address's lane look at the outbox again, starting the lane if there is none."""
        self._again.add(address.key)
        if address.key not in self._lanes:
            self._lanes[address.key] = asyncio.create_task(self._drain(address.outside_own_thread))

    async def _drain(self, address: Address) -> None:
        """Be the lane of one address, until its outbox is empty."""
        failures = doubts = 0
        can_find_sent = self._link.channel.limits.finds
        most_doubts = MAX_DOUBTFUL_FINDING if can_find_sent else MAX_DOUBTFUL
        try:
            await self._link.ready.wait()
            last_worked, doubtful = time.monotonic(), address.key in self._inherited
            self._inherited.discard(address.key)
            while address.key in self._again:
                self._again.discard(address.key)
                try:
                    rows = await self._app.store.outbox(address, 2)
                    if rows:
                        await self._deliver(rows[0], doubtful=doubtful, last_try=doubts + 1 >= most_doubts)
                        failures, doubts, doubtful = 0, 0, False
                    if len(rows) > 1:
                        self._again.add(address.key)
                    elif address.key not in self._again:
                        await self._remove_orphans(address)
                except Absent:
                    pass
                except Exception as error:  # Whatever it is, a lane that ended here would leave its rows unsent.
                    if self._link.error:  # The channel's own health tells of an outage.
                        last_worked = time.monotonic()
                    if not isinstance(error, SendError | Conflict) or time.monotonic() - last_worked > STUCK:
                        self._note_stuck(address, error)
                    failures += 1
                    if isinstance(error, Doubtful):
                        doubts += 1
                        doubtful = True
                    self._again.add(address.key)
                    weight = failures if can_find_sent else weighted(failures, doubts)
                    await back_off(self._link, address, error, weight)
                    continue
                last_worked = time.monotonic()
                self._app.faults.clear((self, address.key))
        finally:
            self._app.faults.clear((self, address.key))
            del self._lanes[address.key]
            if not self._lanes:
                self._link.outage = ""

    def _note_stuck(self, address: Address, error: Exception) -> None:
        """Report that a lane gets nothing out.

        It is this chat's fault only if the platform shows signs of working. Otherwise it is an outage.
        """
        unanswered = isinstance(error, Doubtful) or (isinstance(error, Retry) and not error.after)
        if unanswered and time.monotonic() - self._last_sent > STUCK / 2:
            self._link.outage = f"No message gets out: {error}"
        else:
            problem = f"Messages to {address.key} are not getting out: {cause(error)}"
            self._app.faults.note((self, address.key), Fault("delivery", problem))

    async def _deliver(self, row: OutboxRow, *, doubtful: bool, last_try: bool) -> None:
        """Make one try at a row. It raises if the row is to be tried again."""
        try:
            engine, console = self._app.engine, self._app.settings.http.public_console
            await Sender(engine, self._link, self._previews, row, doubtful, self._threads, console).deliver()
            self._last_sent, self._link.outage = time.monotonic(), ""
        except Moved as moved:
            await self._app.engine.commit([self._link.move(row.send.address.chat, moved.chat)])
            raise
        except (Refused, Doubtful) as error:
            if isinstance(error, Doubtful) and not last_try:
                raise
            await self._fail(row, str(error))
        except (SendError, StoreError):
            raise
        except Exception as error:  # One message that can't be drawn must not hold up the chat for ever.
            log.exception("A message could not be drawn")
            await self._fail(row, f"{type(error).__name__}: {error}")

    async def _fail(self, row: OutboxRow, reason: str) -> None:
        """Mark a row as failed for good, and tell its card, its question or else the owners."""
        app, send = self._app, row.send
        log.error("A message to %s failed for good: %s", send.address.key, reason)
        parts = next((now.parts for now in await app.store.outbox(send.address, 1) if now.send.key == send.key), 0)
        ops: list[Op] = [Sending(send.key, parts, reason or "refused")]
        if isinstance(send.message, ShowCard) and send.message.is_question:
            ops += await app.questions.give_up(send.message.card_id, f"The question could not be sent: {reason}")
        elif isinstance(send.message, ShowCard):
            ops += await app.cards.unreachable(send.message.card_id, send.address.key)
        elif await self._is_news_to_owners(send):
            notice = f"{_FAILURE_NOTICE}{send.address.key} could not be sent: {escape(reason)}. /failed lists it."
            ops += [Send(owner, Text(notice)) for owner in await app.people.owners_chats()]
        await app.engine.commit(ops)

    async def _is_news_to_owners(self, send: Send) -> bool:
        """That a message has failed is no news if it is itself such a notice, or if its thread's first has failed."""
        if isinstance(send.message, Text) and send.message.markdown.startswith(_FAILURE_NOTICE):
            return False
        return starts_a_thread(send) or await place_of(self._app.store, send.address) is not None

    async def _remove_orphans(self, address: Address) -> None:
        """Delete the previews whose turn ended with nothing to replace them."""
        for session, shown in list(self._previews.shown.items()):
            if shown.address == address and not self._previews.working(session):
                await self._previews.remove(session)

    async def close(self, grace: float) -> None:
        """Give the lanes `grace` seconds to finish, then cancel them. What is unsent stays in the outbox."""
        await self._previews.close()
        try:
            if self._lanes and self._link.ready.is_set():
                await asyncio.wait(self._lanes.values(), timeout=grace)
        finally:
            if self._stop_listening:
                self._stop_listening()
                self._stop_listening = None
            tasks = list(self._lanes.values())
            for task in tasks:
                task.cancel()
            # Previews again, for the turns that began meanwhile.
            await asyncio.gather(self._previews.close(), *tasks, return_exceptions=True)


def weighted(failures: int, doubts: int) -> int:
    """The count of failures to back off by. The few doubtful tries must span an outage too, so they weigh more."""
    return max(failures, 3 * doubts - 2)


async def back_off(link: Link, address: Address, error: Exception, failures: int) -> None:
    """Wait before the next try: as long as the platform asked, or else twice as long with each failure."""
    expected = isinstance(error, SendError | StoreError | Conflict)
    log.warning("Sending to %s will be tried again: %s", address.key, error, exc_info=not expected)
    if isinstance(error, Retry) and error.after:
        link.hold(address, error.after)
        await asyncio.sleep(error.after)
    else:
        await asyncio.sleep(min(0.25 * 2 ** min(failures, 10), _LONGEST_WAIT))
