"""Sends what has no row in the outbox, by the same sender, pace and retries as all else."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from ...channels.protocol import Doubtful, Part, Retry, SendError
from ...core.contracts.store import Op, OutboxRow, Send, Sending, StoreError
from ...core.loop.engine import Engine
from ..inbound.routing import Router
from .delivery import MAX_DOUBTFUL, back_off, weighted
from .link import Link
from .previews import Previews
from .sender import Sender
from .threads import Threads

log = logging.getLogger(__name__)

T = TypeVar("T")


class UnstoredSender(Sender):
    """The sender of one message whose progress is only in memory, so it is lost if the process ends first."""

    def __init__(self, engine: Engine, link: Link, send: Send, previews: Previews | None = None) -> None:
        """The message takes the place of its session's preview among `previews`."""
        row = OutboxRow(engine.secrets.scrub(send), 0, "", time.time())
        previews = previews or Previews(engine, link, sending=lambda _: False, wake=lambda _: None, enabled=False)
        super().__init__(engine, link, previews, row, False, Threads(engine.store, {}, Router((), engine.store)))
        self._place = send.address

    async def post(self, part: Part) -> str:
        """One try at sending a part that is drawn already, in place of the message. Returns its id."""
        return await self._send(0, part)

    async def persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try `attempt`, such as `deliver`, until it works. Raises the failure that no further try is made for."""
        failures = doubts = 0
        while True:
            try:
                return await attempt()
            except (Retry, Doubtful) as error:
                failures += 1
                if isinstance(error, Doubtful):
                    doubts += 1
                    self.doubtful = True
                if doubts >= MAX_DOUBTFUL:
                    raise
                await back_off(self.link, self.row.send.address, error, weighted(failures, doubts))

    async def _commit(self, *ops: Op) -> None:
        for op in ops:
            if isinstance(op, Sending):
                self.row = replace(self.row, parts=op.parts)
        if replaced := self.previews.forget(self.row.send.session):
            await self.engine.commit(replaced)


async def send_alert(engine: Engine, link: Link, send: Send) -> None:
    """Deliver a message that can't wait in the outbox, because it says that the outbox or a lane has failed."""
    sender = UnstoredSender(engine, link, send)
    try:
        await sender.persist(sender.deliver)
    except (SendError, StoreError) as error:
        log.error("An alert to %s was not sent: %s", send.address.key, error)
