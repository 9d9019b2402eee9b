"""Notices a downtime that was longer than Telegram keeps messages for."""

import contextlib
import time
from dataclasses import dataclass

from ...core.contracts.store import StoreError
from ..protocol import Host

KEPT = 24 * 3600
"""Seconds for which Telegram keeps an update that nobody has fetched."""
_MARK_EVERY = 600


@dataclass(slots=True)
class Downtime:
    """Remembers when polling last worked, and tells the `Host` of a gap in which messages may have been dropped."""

    host: Host
    online: float
    """About when a poll last worked. It is 0 before the first."""

    @classmethod
    async def load(cls, host: Host) -> "Downtime":
        return cls(host, float((await host.recall()).get("online", 0)))

    async def polled(self) -> None:
        """Called after every poll that worked, because a machine can sleep or lose its network with no restart."""
        now = time.time()
        with contextlib.suppress(StoreError):  # The next poll tries again.
            if self.online and now - self.online > KEPT:
                await self.host.discarded(self.online, KEPT)
            if abs(now - self.online) > _MARK_EVERY:
                await self.host.remember("online", f"{now:.0f}")
                self.online = round(now)
