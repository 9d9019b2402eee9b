"""The `Runtime` for many machines."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

from temporalio.client import Client
from temporalio.service import RPCError

from ...config.cluster import RuntimeSettings
from ..contracts.events import Event
from ..contracts.runtime import Advance
from ..store.sql import SqlStore
from .events import Events
from .lease import Lease, nodes, unlocked
from .temporal import signal
from .worker import Worker, session_lock

log = logging.getLogger(__name__)

_AT_ONCE = 50


class ClusterRuntime:
    """A process that never calls `start` wakes sessions and hears events, but runs no turn."""

    def __init__(
        self, node: str, settings: RuntimeSettings, store: SqlStore, client: Client, lease: Lease, events: Events
    ) -> None:
        self.node, self.worker = node, Worker(store, lease, events, settings, node)
        self._settings, self._store, self._client, self._lease, self._events = settings, store, client, lease, events
        self._signals: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._unattended: Counter[str] = Counter()
        self._away = False

    async def start(self, advance: Advance) -> None:
        self.worker.start(self._client, advance)

    async def watch_timer(self) -> None:
        """Temporal keeps the timers, so this process has none to watch."""

    async def wake(self, session: str, at: float = 0.0) -> None:
        """Never waits for Temporal. A timer is a wake now, from which the workflow learns its time."""
        self._again.add(session)
        if session not in self._signals:
            self._signals[session] = asyncio.create_task(self._signal(session))

    def running(self) -> list[str]:
        return list(self.worker.advancing)

    def waiting(self, session: str) -> AbstractContextManager[None]:
        return self.worker.waiting(session)

    def publish(self, event: Event) -> None:
        self._events.publish(event)

    def listen(self, session: str | None, listener: Callable[[Event], None]) -> Callable[[], None]:
        return self._events.listen(session, listener)

    async def elsewhere(self, node: str) -> bool:
        # Just after PostgreSQL restarts, a process that is missing may only be slower to come back.
        return node != self.node and (node in await nodes(self._store.database) or not self._lease.settled)

    async def sweep(self) -> None:
        """Wake the sessions that have work and no worker: a process may die between its commit and its wake."""
        due = {session_lock(session): session for session in await self._store.due(None, time.time())}
        idle = [due[lock] for lock in await unlocked(self._store.database, due)] if due else []
        self._unattended = Counter({session: self._unattended[session] + 1 for session in idle})
        for session, sweeps in self._unattended.items():
            # Less and less often, because in a backlog they are only waiting their turn.
            if sweeps in (2, 4, 8, 16) or sweeps % 32 == 0:
                await self.wake(session)

    async def close(self, grace: float) -> None:
        await self.worker.close(grace)
        if tasks := list(self._signals.values()):
            await asyncio.wait(tasks, timeout=2)
            await asyncio.gather(*(task for task in tasks if task.cancel()), return_exceptions=True)

    async def _signal(self, session: str) -> None:
        try:
            while session in self._again:
                async with self._room:
                    self._again.discard(session)
                    try:
                        await signal(self._client, self._settings.task_queue, session)
                        self._away = False
                    except RPCError as error:
                        if not self._away:
                            log.error("Can't use Temporal at %s (%s). Work waits.", self._settings.temporal, error)
                        self._away = True
                        self._again.add(session)
                        await asyncio.sleep(1)
        finally:
            del self._signals[session]
