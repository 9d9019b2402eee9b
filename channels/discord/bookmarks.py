"""How far each channel has been read and written, kept across restarts."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from ...core.contracts.store import StoreError
from ..catch_up import LOOK_BACK
from ..protocol import Host

_MARK_EVERY = 300.0
_OVERTAKING = 30.0  # Discord doesn't promise that events come in order.
_EPOCH = 1_420_070_400


def snowflake(moment: float) -> int:
    """The lowest id that Discord gives out at a moment."""
    return max(0, int((moment - _EPOCH) * 1000)) << 22


def _moment(snowflake_id: int) -> float:
    return (snowflake_id >> 22) / 1000 + _EPOCH


@dataclass(slots=True)
class Bookmarks:
    """`read:ID` and `dm:ID` hold the id up to which all is stored, `sent:ID` the last send and its key.

    `since` is the first start, and `online` the last time that nothing was left to read.
    """

    host: Host
    memos: dict[str, str]

    @classmethod
    async def load(cls, host: Host) -> "Bookmarks":
        marks = cls(host, await host.recall())
        if "since" not in marks.memos:  # What was said before the first start is not for this daemon to answer.
            await marks._keep("since", str(snowflake(time.time())))
        if "online" not in marks.memos:
            await marks.note_online()
        stale = [key for key in marks.memos if key.startswith(("read:", "sent:")) and marks._id(key) < marks._horizon()]
        for key in stale:
            await marks._keep(key, None)
        return marks

    def channels(self, kind: str) -> list[int]:
        """The channels with a bookmark of this kind, latest first."""
        keys = sorted((key for key in self.memos if key.startswith(f"{kind}:")), key=self._id, reverse=True)
        return [int(key.partition(":")[2]) for key in keys]

    @property
    def online(self) -> float:
        return _moment(self._id("online"))

    @property
    def online_is_stale(self) -> bool:
        return abs(time.time() - self.online) > _MARK_EVERY

    async def note_online(self) -> None:
        await self._keep("online", str(snowflake(time.time() - _OVERTAKING)))

    def _horizon(self) -> int:
        """How far back a channel is read: over the whole of a downtime, however long."""
        return min(snowflake(time.time() - LOOK_BACK), self._id("online"))

    def read_up_to(self, channel: int) -> int:
        return max(self._id(f"read:{channel}"), self._id(f"dm:{channel}"), self._id("since"), self._horizon())

    def has_met(self, user: str) -> bool:
        """Whether this person's DM has been looked up, and so has a bookmark."""
        return f"met:{user}" in self.memos

    async def note_met(self, user: str) -> None:
        await self._keep(f"met:{user}", "1")

    async def note_dm(self, channel: int) -> None:
        """A bot can't list its DMs, so the bookmarks are that list."""
        if f"dm:{channel}" not in self.memos:
            await self._keep(f"dm:{channel}", "0")

    async def note_read(self, channel: int, message: int, *, private: bool) -> None:
        """The bookmark stays a little in the past, where no event can still be on its way."""
        if _moment(message) < _moment(self._id("since")) - LOOK_BACK:  # The first start had a clock that was ahead.
            await self._keep("since", str(message))
        key, message = f"{'dm' if private else 'read'}:{channel}", min(message, snowflake(time.time() - _OVERTAKING))
        if message > self._id(key):
            await self._keep(key, str(message))

    async def forget(self, channel: int) -> None:
        for key in {f"read:{channel}", f"dm:{channel}"} & self.memos.keys():
            await self._keep(key, None)

    def last_sent(self, channel: str) -> tuple[int, str]:
        return self._id(f"sent:{channel}"), self.memos.get(f"sent:{channel}", "").partition(" ")[2]

    async def note_sent(self, channel: str, message: str, key: str) -> None:
        """Outlasts a full disk, because a message that isn't noted could be taken for the next one."""
        while True:
            with contextlib.suppress(StoreError):
                return await self._keep(f"sent:{channel}", f"{message} {key}")
            await asyncio.sleep(1)

    def _id(self, key: str) -> int:
        return int(self.memos.get(key, "0").partition(" ")[0])

    async def _keep(self, key: str, value: str | None) -> None:
        await self.host.remember(key, value)
        if value is None:
            self.memos.pop(key, None)
        else:
            self.memos[key] = value
