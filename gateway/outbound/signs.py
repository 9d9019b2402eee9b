"""Keeps a channel's sign of work up wherever a turn is working, and takes it down afterwards."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ...channels.protocol import Absent, Indicator, Refused, SendError
from ...core.contracts.events import Event, Rested, Working
from ...core.contracts.people import Address
from ...core.contracts.store import Store, StoreError
from .link import Link

log = logging.getLogger(__name__)

_FIRST = 0.3
"""Seconds before the sign goes up, since a quick reply needs none, and before it comes down, since more may follow."""
_LOOK = 2.0
_LONGEST_WAIT = 60.0
_CLOSING = 1.0


@dataclass(slots=True)
class _Place:
    """An address with its working sessions. A chat and its tasks share one sign."""

    sessions: set[str] = field(default_factory=set)
    idle: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] = field(init=False)


class Signs:
    """Drives one channel's `Indicator` from live events."""

    def __init__(self, store: Store, link: Link, indicator: Indicator) -> None:
        self._store, self._link, self._indicator = store, link, indicator
        self._places: dict[Address, _Place] = {}
        self._addresses: dict[str, Address] = {}
        self._quiet: dict[str, asyncio.Task[None]] = {}
        """The look-up of each working session that says nothing in a chat itself."""

    def hear(self, event: Event) -> None:
        match event:
            case Working(session, Address() as address):
                self._work(session, address)
            case Working(session) if session not in self._quiet:
                self._quiet[session] = asyncio.create_task(self._work_if_task(session))
            case Rested(session):
                self._rest(session)

    async def close(self) -> None:
        """Give the signs a moment to come down."""
        for session in [*self._addresses, *self._quiet]:
            self._rest(session)
        if tasks := [place.task for place in self._places.values()]:
            try:
                await asyncio.wait(tasks, timeout=_CLOSING)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _work(self, session: str, address: Address) -> None:
        if address.platform != self._link.channel.name:
            return
        if address not in self._places:
            place = self._places[address] = _Place()
            place.task = asyncio.create_task(self._keep_up(address, place))
        self._addresses[session] = address
        self._places[address].sessions.add(session)
        self._places[address].idle.clear()

    async def _work_if_task(self, session_id: str) -> None:
        """A chat's turn rests while it waits for a task, so the task's work counts as the chat's."""
        with contextlib.suppress(StoreError):
            session = await self._store.session(session_id)
            root = await self._store.session(session.root_id) if session and session.kind == "task" else None
            if root and root.kind == "conversation" and root.address:
                self._work(session_id, root.address)

    def _rest(self, session: str) -> None:
        if look_up := self._quiet.pop(session, None):
            look_up.cancel()
        address = self._addresses.pop(session, None)
        if address and (place := self._places.get(address)):
            place.sessions.discard(session)
            if not place.sessions:
                place.idle.set()

    async def _keep_up(self, address: Address, place: _Place) -> None:
        """No call is cancelled when a turn rests, since a sign that went up unnoticed would stay."""
        shown, failures = False, 0
        try:
            await _idle_within(place, _FIRST)
            await self._link.ready.wait()
            while place.sessions or shown:
                working = bool(place.sessions)
                call = self._indicator.show_working if working else self._indicator.clear_working
                if (pause := await self._try(call, address, failures)) is None:
                    shown, failures = working, 0
                    if working:
                        await _idle_within(place, _LOOK)
                        await asyncio.sleep(0 if place.sessions else _FIRST)
                else:
                    shown, failures = True, failures + 1
                    await asyncio.sleep(pause)
        finally:
            del self._places[address]

    async def _try(self, call: Callable[[Address], Awaitable[None]], address: Address, failures: int) -> float | None:
        """Returns the seconds to wait before another try, or None if there is to be none."""
        try:
            with contextlib.suppress(Refused, Absent):
                await call(self._link.outward(address))
        except (SendError, StoreError) as error:
            log.debug("The sign of work in %s is put off: %s", address.key, error)
            return getattr(error, "after", None) or min(2.0 ** min(failures, 10), _LONGEST_WAIT)
        return None


async def _idle_within(place: _Place, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await place.idle.wait()
