"""Keeps what can wait from using up the events that a homeserver allows the bot."""

import asyncio
import time

_BURST = 10
"""Synapse's default. It allows this many events at once, and then gives them back at a steady rate."""
FOR_A_CARD = 6
"""The events of an answer and of a card's two copies, which previews and tidying leave free."""
FOR_A_DECISION = 3
"""The events that follow an approval."""


class Allowance:
    """An estimate of the events that are left. Messages never wait for it: the homeserver says when they must."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._used, self._at = 0.0, time.monotonic()

    def _in_use(self) -> float:
        return max(0.0, self._used - (time.monotonic() - self._at) * self._per_second)

    def spend(self, count: int = 1) -> None:
        self._used, self._at = min(self._in_use() + count, _BURST), time.monotonic()

    def run_out(self) -> None:
        self.spend(_BURST)

    def seconds_to_spare(self, leaving: int) -> float:
        """How long it is until one event can be sent, and still leave so many."""
        return max(0.0, self._in_use() + 1 + leaving - _BURST) / self._per_second

    async def wait_for_spare(self, leaving: int) -> None:
        while seconds := self.seconds_to_spare(leaving):
            await asyncio.sleep(seconds)
