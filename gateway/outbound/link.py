"""One running channel: its health, its rate limits and its renamed chats."""

import asyncio
import copy
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...channels.protocol import Channel, Click, Rate
from ...core.contracts.people import Address
from ...core.contracts.store import Op
from ...core.contracts.verbatim import Verbatim
from ...core.store.table import Table

MOVES = Table("move", Verbatim, kept="for ever", on_erase_person="nothing personal", on_restore="kept")
"""A group's new id by its first `platform:id`, under which all else stays stored. Scoped to the platform."""
PLATFORMS = Table("platform", int, kept="for ever", on_erase_person="nothing personal", on_restore="kept")
"""In a cluster, the platforms that the gateways have: by name, the largest file that each takes."""


@dataclass(slots=True)
class Pacer:
    """Allows a number of calls in any window of a given length."""

    rate: Rate | None
    calls: deque[float] = field(default_factory=deque)
    held_until: float = 0.0

    def delay(self, spare: int = 0) -> float:
        """Seconds until a call may go and still leave `spare` calls for others."""
        now = time.monotonic()
        wait = self.held_until - now
        if self.rate:
            window = self.rate.seconds * 1.05  # Calls don't arrive as evenly as they leave.
            while self.calls and self.calls[0] + window <= now:
                self.calls.popleft()
            if len(self.calls) >= (allowed := max(1, self.rate.count - spare)):
                wait = max(wait, self.calls[-allowed] + window - now)
        return max(wait, 0.0)

    def count(self) -> None:
        if self.rate:
            self.calls.append(time.monotonic())


@dataclass(slots=True)
class Link:
    """A channel together with what the gateway knows of it while it runs. Intake and delivery share it."""

    channel: Channel
    paced: bool = True
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    last_good: float | None = None
    """When the connection last proved to work."""
    error: str = ""
    """Why it isn't working now."""
    outage: str = ""
    """Why nothing has got out for a while, though the adapter notices no trouble with its connection."""
    standby: bool = False
    """Another process of the cluster has this channel, so it isn't meant to be connected here."""
    moves: dict[str, str] = field(default_factory=dict)
    """New chat ids by first ids. Sayso goes on using the first, so that files and history stay put."""
    awaited_clicks: dict[str, Callable[[Click], str]] = field(default_factory=dict)
    """By their data, the buttons that nothing stored stands behind. Each function gives the answer for the clicker."""
    _overall: Pacer = field(init=False)
    _queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    _chats: dict[str, Pacer] = field(default_factory=dict)
    _swept: float = 0.0

    def __post_init__(self) -> None:
        self._overall = Pacer(self.channel.limits.overall_rate if self.paced else None)

    @property
    def trouble(self) -> str:
        return self.error or self.outage

    def through(self, channel: Channel) -> "Link":
        """A link for a wrapper around the same channel. The calls of both count against the same rate limits."""
        twin = copy.copy(self)
        twin.channel = channel
        return twin

    def move(self, old: str, new: str) -> Op:
        """Note that the platform has given a chat a new id. Returns the operation that stores this."""
        self.moves[old] = new
        return MOVES.put(f"{self.channel.name}:{old}", new, scope=self.channel.name)

    def outward(self, address: Address) -> Address:
        """The address as the platform knows it now."""
        return replace(address, chat=self.moves[address.chat]) if address.chat in self.moves else address

    def inward(self, address: Address) -> Address:
        """The address as Sayso knows it, under the chat's first id."""
        first = next((old for old, new in self.moves.items() if new == address.chat), None)
        return replace(address, chat=first) if first else address

    async def pace(self, address: Address) -> None:
        """Wait until the rate limits allow one more call to this chat, and count that call."""
        while wait := self._chat(address).delay():
            await asyncio.sleep(wait)
        async with self._queue:
            while wait := self._overall.delay():
                await asyncio.sleep(wait)
            self._overall.count()
        self._chat(address).count()

    def spare(self, address: Address) -> bool:
        """Count a call, and return True, only if half of each limit stays free. So previews never delay a reply."""
        pacers = (self._chat(address), self._overall)
        if self._queue.locked() or any(p.delay(p.rate.count // 2 if p.rate else 0) for p in pacers):
            return False
        for pacer in pacers:
            pacer.count()
        return True

    def hold(self, address: Address, seconds: float) -> None:
        """Allow no call to this chat for a time, as the platform has asked."""
        self._chat(address).held_until = time.monotonic() + seconds

    def _chat(self, address: Address) -> Pacer:
        if time.monotonic() - self._swept > 60:
            self._swept = time.monotonic()
            for idle in [chat for chat, pacer in self._chats.items() if not (pacer.delay() or pacer.calls)]:
                del self._chats[idle]
        if address.chat not in self._chats:
            limits = self.channel.limits
            rate = limits.private_rate if address.private else limits.group_rate
            self._chats[address.chat] = Pacer(rate if self.paced else None)
        return self._chats[address.chat]
