"""A runtime that shares no code with Sayso's own. It finds timers by polling, and writes down what it does."""

import asyncio
import contextlib
import time
from pathlib import Path

from sayso import Advance, Event, Store


class Polling:
    node = ""

    def __init__(self, url, env, store: Store):
        self._diary = Path(url.removeprefix("polling://"))
        if not self._diary.is_absolute():
            raise ValueError("give an absolute path")
        self._store, self._advance = store, None
        self._tasks, self._again, self._listeners = {}, set(), []

    def _note(self, line):
        with self._diary.open("a") as diary:
            print(line, file=diary)

    async def elsewhere(self, node):
        return False

    async def start(self, advance: Advance):
        self._note("start")
        self._advance = advance

    async def watch_timer(self):
        seen = None
        while True:
            now = time.time()
            for session in await self._store.due(seen, now):
                await self.wake(session)
            seen = now
            await asyncio.sleep(0.05)

    async def wake(self, session, at=0.0):
        if self._advance and at <= time.time():
            self._again.add(session)
            if session not in self._tasks:
                self._tasks[session] = asyncio.create_task(self._run(session, self._advance))

    async def _run(self, session, advance):
        try:
            while session in self._again:
                self._again.discard(session)
                self._note("advance")
                due = await advance(session)
                if due is not None:
                    await self.wake(session, due)
        finally:
            del self._tasks[session]

    def running(self):
        return list(self._tasks)

    def waiting(self, session):
        return contextlib.nullcontext()

    def publish(self, event: Event):
        for session, listener in list(self._listeners):
            if session in (None, event.session):
                listener(event)

    def listen(self, session, listener):
        self._listeners.append((session, listener))
        return lambda: self._listeners.remove((session, listener))

    async def close(self, grace):
        self._advance = None
        tasks = list(self._tasks.values())
        if tasks:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._note("close")
