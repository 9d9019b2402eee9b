"""The `Runtime` for one machine: a task for each running session, and one timer for all the rest."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from ..contracts.events import Event
from ..contracts.runtime import Advance
from ..contracts.store import Store, StoreError

log = logging.getLogger(__name__)

_LONGEST_SLEEP = 60.0  # Sleeps don't follow the wall clock through a suspend or an adjustment.


class Listeners:
    """Hands events to the listeners in this process."""

    def __init__(self) -> None:
        self._listeners: dict[str | None, list[Callable[[Event], None]]] = {}

    def publish(self, event: Event) -> None:
        for listener in (*self._listeners.get(None, ()), *self._listeners.get(event.session, ())):
            listener(event)

    def listen(self, session: str | None, listener: Callable[[Event], None]) -> Callable[[], None]:
        self._listeners.setdefault(session, []).append(listener)

        def stop() -> None:
            self._listeners[session].remove(listener)
            if not self._listeners[session]:
                del self._listeners[session]

        return stop


class LocalRuntime(Listeners):
    """The runtime that Sayso uses on one machine, unless the config names another.

    It advances sessions as tasks of this process, and stores nothing, since the inbox says what is due.
    """

    node = ""

    def __init__(self, store: Store, *, everyone: bool = True) -> None:
        """Without `everyone`, only sessions woken here run: a short-lived command leaves the rest be."""
        super().__init__()
        self._store = store
        self._mine: set[str] | None = None if everyone else set()
        self._advance: Advance | None = None
        self._running: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._timer: asyncio.Task[None] | None = None
        self._next = float("inf")
        self._earlier = asyncio.Event()

    async def start(self, advance: Advance) -> None:
        self._advance = advance
        self._timer = asyncio.create_task(self._keep_time())

    async def watch_timer(self) -> None:
        """Raises whatever ends the timer, which the next call starts again."""
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._keep_time())
        await asyncio.shield(self._timer)

    async def elsewhere(self, node: str) -> bool:
        return False

    async def wake(self, session: str, at: float = 0.0) -> None:
        if self._mine is not None:
            self._mine.add(session)
        if at <= time.time():
            self._run(session)
        elif at < self._next:
            self._earlier.set()

    def running(self) -> list[str]:
        return list(self._running)

    def waiting(self, session: str) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()  # Any number of sessions run at once.

    def _run(self, session: str) -> None:
        if self._advance is None:
            return  # The row is stored, and the next start finds it.
        self._again.add(session)
        if session not in self._running:
            self._running[session] = asyncio.create_task(self._work(session, self._advance))

    async def _work(self, session: str, advance: Advance) -> None:
        delay = 0.5
        try:
            while session in self._again:
                self._again.discard(session)
                try:
                    due = await advance(session)
                except Exception as error:  # One session's trouble must not strand it or stop the others.
                    log.error("%s", error, exc_info=not isinstance(error, StoreError))
                    await asyncio.sleep(delay := min(delay * 2, _LONGEST_SLEEP))
                    due = 0.0
                if due is not None:
                    await self.wake(session, due)
        finally:
            del self._running[session]

    async def _keep_time(self) -> None:
        seen: float | None = None
        while True:
            self._earlier.clear()
            self._next, now = float("inf"), time.time()
            if seen is not None and now < seen:
                seen = None  # The clock was put back, so a new row may be due before the time last seen.
            try:
                for session in await self._store.due(seen, now):
                    if self._mine is None or session in self._mine:
                        self._run(session)
                seen = now
                self._next = await self._store.next_due(now) or float("inf")
            except StoreError as error:
                log.error("%s", error)
                self._next = now + 5
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(self._next - time.time(), _LONGEST_SLEEP)):
                    await self._earlier.wait()

    async def close(self, grace: float) -> None:
        self._advance = None
        if self._timer:
            self._timer.cancel()
        if self._running and grace:
            await asyncio.wait(self._running.values(), timeout=grace)
        tasks = [*self._running.values(), *filter(None, [self._timer])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
