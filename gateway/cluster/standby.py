"""Delivers on a channel, and connects to its platform, only while this gateway holds its lock."""

import asyncio
import logging
import time
from functools import partial
from typing import cast

from ...channels.protocol import Channel
from ...core.cluster.lease import TERM, Lease
from ...core.contracts.store import StoreError
from ...core.loop.hooks import Service
from ..daemon.app import App
from ..daemon.supervision import FIRST_WAIT, GRACE, LONGEST_WAIT, STEADY, in_background, supervise
from ..daemon.wiring import platforms
from ..inbound.intake import Intake
from ..outbound.delivery import Delivery
from .catching_up import find_unsent
from .fence import FencedLink, Severable

log = logging.getLogger(__name__)

_LOOK = 0.1
_FIRST_REST = 2.0  # Long enough for a standby to take the lock.
_SILENCE = 120.0
"""Seconds with no sign of life that count as an error, since Discord's library reconnects for ever and raises none."""


def bot_lock(platform: str) -> str:
    return f"bot {platform}"


class Standby:
    """One channel on one of a cluster's gateways. It waits for the channel's lock, and runs it while it has that."""

    def __init__(self, app: App, lease: Lease, channel: Channel, *, bot: bool) -> None:
        """A channel that is no `bot`, such as the console, takes messages on every gateway."""
        self._app, self._lease, self._bot = app, lease, bot
        self._name, self._lock = channel.name, bot_lock(channel.name)
        self._delivery: Delivery | None = None
        self._rest = 0.0
        """How long it last stood aside for its platform's errors, unless it has worked since."""
        self._attach(channel)

    async def run(self) -> None:
        async with in_background([] if self._bot else [self._receiving()], self._app.faults):
            while True:
                await self._lease.wait_for(self._lock)
                try:
                    trouble = await self._term()
                except Exception as error:  # Whatever it is, this gateway must not keep the lock.
                    if not isinstance(error, StoreError):
                        log.exception("Delivery on %s failed", self._name)
                    await self._stand_aside(trouble := str(error) or type(error).__name__, TERM)
                else:
                    await (self._stand_aside(trouble, await self._longer_rest()) if trouble else self._after_loss())
                if self._bot:  # A new adapter, because another gateway may have moved the cursors that this one has.
                    await self._link.channel.close()
                    self._attach(next(fresh for fresh in platforms(self._app.config) if fresh.name == self._name))
                if not trouble:
                    await self._lease.take(self._lock)

    async def close(self, grace: float = GRACE / 2) -> None:
        await self._stop_delivering(grace)
        await self._link.channel.close()

    def _attach(self, channel: Channel) -> None:
        active = partial(self._lease.holds, self._lock)
        self._calls = Severable(channel, active)
        self._link = self._app.links[self._name] = FencedLink(
            cast(Channel, self._calls) if self._bot else channel,
            self._app.settings.delivery.pacing,
            standby=self._bot,
            active=active,
        )

    def _receiving(self) -> Service:
        return partial(supervise, self._link, Intake(self._app, self._link), self._rest or FIRST_WAIT)

    async def _term(self) -> str | None:
        """Until the lock is lost, or until the trouble that it returns."""
        app, link = self._app, self._link
        log.info("This gateway is active for %s", self._name)
        link.standby = False
        await (delivery := Delivery(app, link)).start()
        self._delivery = delivery
        services: list[Service] = [partial(find_unsent, app.store, self._name, delivery)]
        async with in_background([*services, self._receiving()] if self._bot else services, app.faults):
            trouble = await self._watch()
            self._calls.sever()  # First of all, because an adapter may be slow to stop.
            return trouble

    async def _watch(self) -> str | None:
        link, silence = self._link, max(_SILENCE, 2 * self._app.settings.telegram.poll_timeout)
        began = well = heard = time.monotonic()
        last_good = link.last_good
        while self._lease.holds(self._lock):
            now = time.monotonic()
            if link.last_good != last_good:
                last_good, heard = link.last_good, now
            if not link.error:
                well = now
            if heard - began > STEADY:
                self._rest = 0.0
            if self._bot and (now - well > TERM or now - heard > silence):
                return link.error or f"{self._name.capitalize()} gave no sign of life for {silence:g} s."
            await asyncio.sleep(_LOOK)
        return None

    async def _after_loss(self) -> None:
        log.warning("This gateway is no longer active for %s", self._name)
        # If PostgreSQL restarted, the sends that it missed are noted before anyone would make them again.
        await self._lease.until_good()
        await self._stop_delivering(1.0)

    async def _stand_aside(self, trouble: str, seconds: float) -> None:
        """A lock that is held and not used would keep the standbys out. Meanwhile `/healthz` tells of the trouble."""
        if self._bot:
            self._link.error = trouble
        await self._stop_delivering(1.0)
        await self._lease.give_up(self._lock)
        log.error("This gateway is no longer active for %s, and rests for %g s: %s", self._name, seconds, trouble)
        await asyncio.sleep(seconds)

    async def _longer_rest(self) -> float:
        """If every gateway fails, together they log in no more often than one daemon would."""
        self._rest = min(2 * self._rest or _FIRST_REST, LONGEST_WAIT * max(1, await self._lease.gateways()))
        return self._rest

    async def _stop_delivering(self, grace: float) -> None:
        if delivery := self._delivery:
            self._delivery = None
            await delivery.close(grace)
