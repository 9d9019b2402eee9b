"""Tells a person at once that their message was heard, when it has to wait behind a long call."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from functools import partial

from ...core.contracts.outgoing import Text
from ...core.contracts.people import Address, Person
from ...core.contracts.store import Send, StoreError
from ...core.loop.endings import describe
from ...core.loop.engine import Engine
from ...core.loop.inputs import stops
from ...core.loop.state import State
from ...core.store.unreadable import Unreadable
from ...core.text.markup import code

log = logging.getLogger(__name__)

_LOOK_AGAIN = 0.5
"""Seconds between looks at a waiting message. Messages that come closer together than this share one sign."""
_LONG = 1.5
"""Seconds after which a call counts as long."""


@dataclass(slots=True)
class Heard:
    """Watches each person's latest message in a session until a turn takes it.

    The sign is only a courtesy, so nothing of it is stored: a crash ends the long call too.
    """

    engine: Engine
    _watches: dict[tuple[str, str], asyncio.Task[None]] = field(default_factory=dict)

    def watch(self, session_id: str, row_key: str, person: Person, address: Address) -> None:
        """`row_key` names the message's row in the inbox, which is about to be stored."""
        key = session_id, person.id
        if earlier := self._watches.get(key):
            earlier.cancel()
        task = self._watches[key] = asyncio.create_task(self._sign_if_held_up(session_id, row_key, person, address))
        task.add_done_callback(partial(self._forget, key))

    async def close(self) -> None:
        tasks = list(self._watches.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _forget(self, key: tuple[str, str], task: asyncio.Task[None]) -> None:
        if self._watches.get(key) is task:
            del self._watches[key]

    async def _sign_if_held_up(self, session_id: str, row_key: str, person: Person, address: Address) -> None:
        store = self.engine.store
        try:
            while True:
                await asyncio.sleep(_LOOK_AGAIN)
                if not any(row.key == row_key for row in await store.inbox(session_id)):
                    return
                if sign := _sign(await self.engine.journals.state(store, session_id), person):
                    return await self.engine.commit([Send(address, Text(sign))])
        except (StoreError, Unreadable) as error:
            log.debug("A waiting message got no sign: %s", error)


def _sign(state: State, person: Person) -> str:
    """What the person is told. Empty unless a long call is running."""
    running = state.next_call
    if not (state.tally and running and running.started) or time.time() - running.started.at < _LONG:
        return ""
    turn = state.tally.turn
    if turn.person.id == person.id and (turn.chat or turn.joinable):
        when = f"when {code(describe(running.call))} ends"
    else:
        when = "when the work that is running here ends"
    return f"Got it. I'll read it {when}." + (" /stop ends that now." if stops(person, turn) else "")
