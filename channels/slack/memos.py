"""What the adapter keeps across restarts."""

import json
import time
from dataclasses import dataclass

from ..catch_up import LOOK_BACK
from ..protocol import Host

MAX_THREADS = 500
"""The most recently used threads are searched for messages that came during downtime."""
_MAX_UPLOADS = 100
_DAY = 86400


@dataclass(slots=True)
class Memos:
    """What the adapter must know to catch up after a restart: how far it has read, and its threads and DMs."""

    host: Host
    since: float
    """Every message from before this time has been stored."""
    threads: dict[str, float]
    """When the bot was last called in each `channel/ts`, to the day."""
    dms: dict[str, str]
    """The DM's channel id, by user id."""
    uploads: dict[str, str]
    """The latest files' ids by the keys of their sends, because a file can't carry metadata."""
    signs: set[tuple[str, ...]]
    """The way, channel and `ts` of each sign of work that may be up."""

    @classmethod
    async def load(cls, host: Host, started: float) -> "Memos":
        kept = await host.recall()
        threads = {key.removeprefix("thread "): float(at) for key, at in kept.items() if key.startswith("thread ")}
        dms = {key.removeprefix("dm "): channel for key, channel in kept.items() if key.startswith("dm ")}
        signs = {tuple(key.split()[1:]) for key in kept if key.startswith("sign ")}
        memos = cls(host, float(kept.get("since", 0)), threads, dms, json.loads(kept.get("uploads", "{}")), signs)
        if not memos.since:
            await memos.caught_up(started)  # What was said before the first start is not a request.
        elif float(kept.get("before leap", "inf")) <= started < memos.since:  # The leap was a wrong clock's.
            await memos._note(float(kept["before leap"]))
        return memos

    async def caught_up(self, until: float) -> None:
        if self.since and until > self.since + LOOK_BACK:
            await self.host.remember("before leap", f"{self.since:.6f}")
        if until > self.since:
            await self._note(until)

    async def heard(self, sent: float) -> None:
        """A new message shows Slack's own time. A `since` that is far ahead of it would hide all that is missed."""
        if self.since > sent + LOOK_BACK:
            await self._note(sent)

    async def _note(self, since: float) -> None:
        await self.host.remember("since", f"{since:.6f}")
        self.since = since

    def knows(self, channel: str, thread: str) -> bool:
        return f"{channel}/{thread}" in self.threads

    def threads_in(self, channel: str) -> set[str]:
        return {key.partition("/")[2] for key in self.threads if key.startswith(f"{channel}/")}

    def conversations(self) -> list[str]:
        return sorted({*self.dms.values(), *(key.partition("/")[0] for key in self.threads)})

    async def found_dm(self, user: str, channel: str) -> None:
        if self.dms.get(user) != channel:
            await self.host.remember(f"dm {user}", channel)
            self.dms[user] = channel

    async def called_in(self, channel: str, thread: str) -> None:
        key, now = f"{channel}/{thread}", time.time()
        if now - self.threads.get(key, 0) > _DAY:
            await self.host.remember(f"thread {key}", f"{now:.0f}")
            self.threads[key] = now
        while len(self.threads) > MAX_THREADS:
            oldest = min(self.threads, key=self.threads.__getitem__)
            del self.threads[oldest]
            await self.host.remember(f"thread {oldest}", None)

    async def sign_up(self, way: str, channel: str, ts: str) -> None:
        if (way, channel, ts) not in self.signs:
            await self.host.remember(f"sign {way} {channel} {ts}", "up")
            self.signs.add((way, channel, ts))

    async def sign_down(self, way: str, channel: str, ts: str) -> None:
        await self.host.remember(f"sign {way} {channel} {ts}", None)
        self.signs.discard((way, channel, ts))

    async def sharing(self, key: str, file_id: str) -> None:
        self.uploads = dict([*self.uploads.items(), (key, file_id)][-_MAX_UPLOADS:])
        await self.host.remember("uploads", json.dumps(self.uploads))
