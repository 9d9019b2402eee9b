"""Empties a channel's outbox: in order at each address, side by side across addresses, with retries."""

import asyncio
import logging

from channels.protocol import Absent, Doubtful, Moved, Refused, Retry, SendError
from core.contracts.events import Event, Posted, Rested
from core.contracts.outgoing import ShowCard, Text
from core.contracts.people import Address
from core.contracts.store import Conflict, Op, OutboxRow, Send, Sending, StoreError
from core.markup import escape
from gateway.app import App
from gateway.courier import Courier
from gateway.link import MOVES, Link
from gateway.previews import Previews

log = logging.getLogger(__name__)

MAX_DOUBTFUL = 5
"""Tries with an unknown outcome before a send counts as failed, since each may be a duplicate."""
MAX_DOUBTFUL_FINDING = 60
"""The same where no try makes a duplicate: about half an hour, which outlasts most outages."""
_LONGEST_WAIT = 30.0
_FAILURE_NOTICE = "⚠️ A message to "


class Delivery:
    def __init__(self, app: App, link: Link) -> None:
        self._app, self._link = app, link
        self._previews = Previews(
            app.engine, link, lambda address: address.key in self._lanes, enabled=app.settings.delivery.previews
        )
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._inherited: set[str] = set()

    async def start(self) -> None:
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
        elif isinstance(event, Rested) and event.session in self._previews.shown:
            self.wake(self._previews.shown[event.session].address)

    def wake(self, address: Address) -> None:
        self._again.add(address.key)
        if address.key not in self._lanes:
            self._lanes[address.key] = asyncio.create_task(self._drain(address))

    async def _drain(self, address: Address) -> None:
        failures = doubts = 0
        finds = self._link.channel.limits.finds
        most = MAX_DOUBTFUL_FINDING if finds else MAX_DOUBTFUL
        try:
            await self._link.ready.wait()
            doubtful = address.key in self._inherited
            self._inherited.discard(address.key)
            while address.key in self._again:
                self._again.discard(address.key)
                try:
                    rows = await self._app.store.outbox(address, 2)
                    if rows:
                        await self._deliver(rows[0], doubtful=doubtful, last_try=doubts + 1 >= most)
                        failures, doubts, doubtful = 0, 0, False
                    if len(rows) > 1:
                        self._again.add(address.key)
                    elif address.key not in self._again:
                        await self._remove_orphans(address)
                except Absent:
                    pass
                except (SendError, StoreError, Conflict) as error:
                    failures, doubts = failures + 1, doubts + isinstance(error, Doubtful)
                    doubtful = doubtful or isinstance(error, Doubtful)
                    self._again.add(address.key)
                    # A few tries must span an outage too, so their waits grow faster.
                    await self._back_off(address, error, failures if finds else max(failures, 3 * doubts - 2))
        finally:
            del self._lanes[address.key]

    async def _back_off(self, address: Address, error: Exception, failures: int) -> None:
        log.warning("Sending to %s will be tried again: %s", address.key, error)
        if isinstance(error, Retry) and error.after:
            self._link.hold(address, error.after)
            await asyncio.sleep(error.after)
        else:
            await asyncio.sleep(min(0.25 * 2 ** min(failures, 10), _LONGEST_WAIT))

    async def _deliver(self, row: OutboxRow, *, doubtful: bool, last_try: bool) -> None:
        try:
            await Courier(self._app.engine, self._link, self._previews, row, doubtful).deliver()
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
        app, send = self._app, row.send
        log.error("A message to %s failed for good: %s", send.address.key, reason)
        parts = next((now.parts for now in await app.store.outbox(send.address, 1) if now.send.key == send.key), 0)
        ops: list[Op] = [Sending(send.key, parts, reason or "refused")]
        if isinstance(send.message, ShowCard):
            ops += await app.cards.unreachable(send.message.card_id, send.address.key)
        elif not (isinstance(send.message, Text) and send.message.markdown.startswith(_FAILURE_NOTICE)):
            notice = f"{_FAILURE_NOTICE}{send.address.key} could not be sent: {escape(reason)}. /failed lists it."
            ops += [Send(owner, Text(notice)) for owner in app.people.direct(await app.people.owners())]
        await app.engine.commit(ops)

    async def _remove_orphans(self, address: Address) -> None:
        """Previews whose turn ended with nothing to replace them."""
        for session, shown in list(self._previews.shown.items()):
            if shown.address == address and not self._previews.working(session):
                await self._previews.remove(session)

    async def close(self, grace: float) -> None:
        await self._previews.close()
        try:
            if self._lanes and self._link.ready.is_set():
                await asyncio.wait(self._lanes.values(), timeout=grace)
        finally:
            self._stop_listening()
            tasks = list(self._lanes.values())
            for task in tasks:
                task.cancel()
            # Previews again, for the turns that began meanwhile.
            await asyncio.gather(self._previews.close(), *tasks, return_exceptions=True)
