"""What a cluster does again and again, to make up for the events and wakes that a dying process didn't send."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence

from ...core.cluster.events import Events
from ...core.cluster.lease import Lease
from ...core.contracts.events import Event, Rested, Working
from ...core.contracts.store import Store, StoreError
from ...core.loop.hooks import Service
from ..daemon.supervision import in_background
from ..health.faults import Faults
from ..outbound.delivery import Delivery

log = logging.getLogger(__name__)

_CHORES = "chores"


async def repeat(step: Callable[[], Awaitable[object]], seconds: float = 2.0) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await step()
        except StoreError as error:
            log.error("%s", error)


async def in_one_worker(lease: Lease, services: Sequence[Service], faults: Faults) -> None:
    while True:
        await lease.wait_for(_CHORES)
        async with in_background(services, faults):
            await lease.until_lost(_CHORES)


async def find_unsent(store: Store, platform: str, delivery: Delivery) -> None:
    async def look() -> None:
        for address in await store.lanes(platform):
            delivery.wake(address)

    await repeat(look)


async def end_stale_previews(store: Store, events: Events) -> None:
    """A turn whose `Rested` was lost would otherwise seem to be typing for ever."""
    working: dict[str, Working] = {}

    def hear(event: Event) -> None:
        if isinstance(event, Working):
            working[event.session] = event
        elif isinstance(event, Rested):
            working.pop(event.session, None)

    async def look() -> None:
        if before := dict(working):
            for session in before.keys() - await store.due(None, time.time()):
                if working.get(session) is before[session]:
                    events.publish_here(Rested(session))

    stop_listening = events.listen(None, hear)
    try:
        await repeat(look)
    finally:
        stop_listening()
