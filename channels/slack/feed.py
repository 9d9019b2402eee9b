"""Hands each conversation's messages to the gateway in order: first those that were missed, then the live ones."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from ..catch_up import PATIENCE, CatchUp, expired
from ..protocol import Doubtful, Host, Retry
from .events import Reader
from .unfurls import Unfurls
from .web import Denied, Json

log = logging.getLogger(__name__)

OLD_THREADS = 30 * 86400
"""How many seconds before a downtime a thread may have begun, and still be searched for missed mentions."""
_RETRIED = 300.0  # Slack sends an event again for about this long, so a shorter gap needs no such search.
_OVERLAP = 120.0  # Covers a socket that died unnoticed, and a clock that differs from Slack's.
_MARK_EVERY = 300.0
_UNPACED = 20  # History allows about 50 calls a minute, and live messages need some of them.
_PAUSE = 2.0
_LIST_AGAIN = 15.0

Start = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class Feed:
    """Lasts for one connection, and so does the work that it gives to `start`."""

    def __init__(self, host: Host, reader: Reader, start: Start) -> None:
        self._host, self._reader, self._start = host, reader, start
        self._web, self._memos = reader.web, reader.memos
        self._since = self._memos.since
        was_down = time.time() - self._since > _RETRIED + _MARK_EVERY + _OVERLAP
        self._threads_since = self._since - OLD_THREADS if was_down else self._since
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._visits: dict[str, CatchUp[Json]] = {}
        self._threads: dict[tuple[str, str], list[Json]] = {}
        """What a visit has read so far, so that one that is cut short by a rate limit goes on from there."""
        self._unfurls = Unfurls()
        self._swept = False
        self._reads = 0

    async def take(self, channel: str, message: Json) -> None:
        if message.get("subtype") == "message_changed":
            self._unfurls.changed(channel, message.get("message", {}))
        with self._unfurls.expecting(channel, message) as unfurled:
            async with self._turns.setdefault(channel, asyncio.Lock()):
                if not self._swept and channel not in self._visits:
                    self._visit(channel)
                if channel in self._visits:
                    await self._visits[channel].go_first()
                await self._store(channel, await unfurled())

    async def catch_up(self) -> None:
        """Visit every conversation, and from then on keep noting how far everything is stored."""
        for channel in await self._conversations():
            await asyncio.sleep(_PAUSE if self._reads > _UNPACED else 0)
            if channel not in self._visits:
                await asyncio.wait([self._visit(channel)], timeout=PATIENCE)
        self._swept = True
        while True:
            if stored := not self._turns and all(visit.finished for visit in self._visits.values()):
                await self._memos.caught_up(time.time() - _OVERLAP)
            await asyncio.sleep(_MARK_EVERY if stored else _PAUSE)

    async def _conversations(self) -> list[str]:
        kinds = "public_channel,private_channel,im,mpim"
        while True:
            try:
                pages = self._web.pages("users.conversations", "channels", types=kinds, exclude_archived=True)
                return [channel["id"] async for page in pages for channel in page] or self._memos.conversations()
            except Denied as problem:
                log.warning("Only the Slack conversations in use are searched for missed messages: %s", problem)
                return self._memos.conversations()
            except (Retry, Doubtful) as problem:
                log.warning("Slack's conversations will be listed later: %s", problem)
                await asyncio.sleep(getattr(problem, "after", None) or _LIST_AGAIN)

    def _visit(self, channel: str) -> asyncio.Task[None]:
        visit = CatchUp(f"slack:{channel}", partial(self._missed, channel), partial(self._store, channel, missed=True))
        self._visits[channel] = visit
        return self._start(visit.run())

    async def _store(self, channel: str, message: Json, *, missed: bool = False) -> None:
        try:
            inbound = await self._reader.message(channel, message)
        except (KeyError, TypeError, AttributeError) as problem:
            return log.warning("Skipped a Slack message in %s, which could not be read: %r", channel, problem)
        if inbound:
            await self._memos.heard(inbound.sent)
            await self._host.receive(replace(inbound, expired=missed and expired(inbound.sent)))

    async def _missed(self, channel: str) -> list[Json]:
        """History has no replies, but it tells which threads have new ones. So it is read back past the downtime."""
        self._reads += 1
        since, tops = f"{self._since:.6f}", list[Json]()
        try:
            async for page in self._web.pages("conversations.history", "messages", channel=channel):
                tops += page
                if page and float(page[-1]["ts"]) <= self._threads_since:
                    break
        except Denied as problem:
            log.warning("Slack's history of %s can't be read: %s", channel, problem)
            return []
        found = {message["ts"]: message for message in tops}
        stirred = {message["ts"] for message in tops if message.get("latest_reply", "") > since}
        threads = [(channel, ts) for ts in sorted(stirred | (self._memos.threads_in(channel) - set(found)))]
        for thread in threads:
            if thread not in self._threads:
                self._reads += 1
                try:
                    self._threads[thread] = await self._web.messages(*thread, oldest=since)
                except Denied as problem:
                    log.debug("The Slack thread %s/%s is gone: %s", *thread, problem)
        found |= {message["ts"]: message for thread in threads for message in self._threads.pop(thread, ())}
        missed = [(ts, message) for ts, message in found.items() if ts > since]
        # History has only a message's last version, and the second in which that was made.
        for ts, message in found.items():
            second = message.get("edited", {}).get("ts", "0").partition(".")[0]
            if int(second) >= int(self._since):
                edit = {"subtype": "message_changed", "ts": f"{second}.999999", "message": message}
                missed.append((max(ts, second), edit))
        return [message for _, message in sorted(missed, key=lambda pair: pair[0])]
