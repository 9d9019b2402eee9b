"""Runs the sessions that Temporal hands to this process.

Temporal only chooses the worker. The session's advisory lock decides who has it, so a tool is not cut off merely
because Temporal restarted and lost sight of it.
"""

import asyncio
import contextlib
import contextvars
import itertools
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import timedelta

from temporalio import activity, worker
from temporalio.client import Client

from ...config.cluster import RuntimeSettings
from ..browser.tables import RUNNING
from ..contracts.events import Interrupt
from ..contracts.runtime import Advance
from ..contracts.store import StoreError
from ..loop.engine import LoopStep, Run
from ..store.sql import SqlStore
from ..tools.process import LAUNCHED
from .events import Events
from .lease import TERM, Lease, holder_of, nodes
from .slots import Slots
from .workflow import ACTIVITY, NextWake, SessionWorkflow

log = logging.getLogger(__name__)

_BEAT = 1.0
_AFTER_FAILURE = 5.0


def session_lock(session: str) -> str:
    return f"session {session}"


def _chat_lock(chat: str) -> str:
    """Held by the worker that runs a session or any of its tasks. They share a draft, which has only one mount."""
    return f"chat {chat}"


class Worker:
    """This process's Temporal worker. It advances each session that it is handed, under that session's lock."""

    def __init__(self, store: SqlStore, lease: Lease, events: Events, settings: RuntimeSettings, node: str) -> None:
        self._store, self._lease, self._events, self._settings, self._node = store, lease, events, settings, node
        self._running: dict[str, asyncio.Task[NextWake]] = {}
        self.advancing: set[str] = set()
        """Those of the running sessions that have got their lock."""
        self._waiting: Counter[str] = Counter()
        self._chats: Counter[str] = Counter()
        """How many of the running sessions need each chat's lock."""
        self._taking_a_chat = asyncio.Lock()
        """PostgreSQL would count a lock that two sessions take at once as two, and one would never be given up."""
        self._slots: dict[str, Slots] = {}
        self._reached: dict[str, int] = {}
        self._pollers: dict[str, worker.Worker] = {}
        self._polling: list[asyncio.Task[None]] = []
        self._closing = False

    def start(self, client: Client, advance: Advance) -> None:
        self._advance, shared = advance, self._settings.task_queue
        queues = {shared: [SessionWorkflow], f"{shared}@{self._node}": []}
        self._polling = [asyncio.create_task(self._poll(client, *queue)) for queue in queues.items()]

    async def observe(self, run: Run, step: LoopStep) -> tuple[()]:
        """For `Hooks.on_step`. It notes where this worker leaves each journal."""
        self._reached[run.session.id] = run.state.seq + len(step.entries)
        return ()

    @contextlib.contextmanager
    def waiting(self, session: str) -> Iterator[None]:
        self._waiting[session] += 1
        for slots in self._slots.values():
            slots.changed.set()
        try:
            yield
        finally:
            self._waiting[session] -= 1
            if not self._waiting[session]:
                del self._waiting[session]

    def _places(self) -> int:
        return self._settings.max_sessions + len(self._waiting)

    async def close(self, grace: float) -> None:
        self._closing = True
        stopping = [asyncio.create_task(poller.shutdown()) for poller in self._pollers.values()]
        if running := list(self._running.values()):
            await asyncio.wait(running, timeout=grace)
            await asyncio.gather(*(task for task in running if task.cancel()), return_exceptions=True)
        if tasks := [*stopping, *self._polling]:
            await asyncio.wait(tasks, timeout=3)  # Temporal may be away, and then finds out by itself.
            for task in tasks:
                task.cancel()

    async def _poll(self, client: Client, queue: str, workflows: Sequence[type]) -> None:
        while not self._closing:
            self._slots[queue] = slots = Slots(self._places)
            # A frozen worker's open polls each swallow a task until it times out, so it has one a kind. No workflow
            # is cached, because its next step would wait for this worker even when it is dead.
            self._pollers[queue] = poller = worker.Worker(
                client,
                task_queue=queue,
                workflows=workflows,
                activities=[self._activity],
                workflow_runner=worker.UnsandboxedWorkflowRunner(),
                max_cached_workflows=0,
                tuner=slots.tuner(),
                workflow_task_poller_behavior=worker.PollerBehaviorSimpleMaximum(1),
                activity_task_poller_behavior=worker.PollerBehaviorSimpleMaximum(1),
                max_heartbeat_throttle_interval=timedelta(seconds=_BEAT),
                graceful_shutdown_timeout=timedelta(minutes=1),
            )
            try:
                await poller.run()
            except RuntimeError as error:
                log.error("Temporal gives this worker no work (%s). Trying again.", error)
                await asyncio.sleep(_AFTER_FAILURE)

    @activity.defn(name=ACTIVITY)
    async def _activity(self, session: str) -> NextWake:
        """The work is a task of its own, which outlives an activity that Temporal gives up on."""
        if self._closing:
            return NextWake(_BEAT / 10)
        if not (earlier := session in self._running):
            if len(self._running) >= self._places():  # Temporal counts each queue apart.
                return NextWake(_BEAT)
            self._running[session] = asyncio.create_task(self._work(session), context=contextvars.Context())
            self._running[session].add_done_callback(lambda _: self._running.pop(session))
        work = self._running[session]
        try:
            while not (await asyncio.wait([work], timeout=_BEAT))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:
            return NextWake(0)
        return NextWake(0) if earlier or work.cancelled() else work.result()

    async def _work(self, session: str) -> NextWake:
        try:
            stored = await self._store.session(session)
            chat = stored.root if stored and stored.root else session
            if not await self._lock(session):
                return NextWake(_BEAT)
            async with self._needing(chat):
                if not await self._take_chat(chat):
                    return self._sent_to(await holder_of(self._store.database, _chat_lock(chat)))
                if node := await self._bound_to(chat):
                    return self._sent_to(node)
                due = await self._while_mine(session, chat)
        except Exception as error:  # Logged here and not raised, because its text must stay out of Temporal.
            log.error("%s", error, exc_info=not isinstance(error, StoreError))
            return NextWake(_AFTER_FAILURE)
        finally:
            self._reached.pop(session, None)
            await self._lease.give_up(session_lock(session))
        return NextWake(None if due is None else max(0.0, due - time.time()))

    async def _lock(self, session: str) -> bool:
        """Waits out a frozen holder's lease. Going back to Temporal could lose the task in that holder's polls."""
        deadline = time.monotonic() + TERM + _BEAT
        # Just after PostgreSQL restarts, the lock may be free only because its holder has yet to take it back.
        while not (self._lease.settled and await self._lease.take(session_lock(session))):
            if self._closing or time.monotonic() > deadline:
                return False
            await asyncio.sleep(_BEAT / 4)
        return True

    @contextlib.asynccontextmanager
    async def _needing(self, chat: str) -> AsyncIterator[None]:
        """The chat's lock is given up when the last of these blocks ends."""
        self._chats[chat] += 1
        try:
            yield
        finally:
            self._chats[chat] -= 1
            if not self._chats[chat]:
                del self._chats[chat]
                await self._lease.give_up(_chat_lock(chat))

    async def _take_chat(self, chat: str) -> bool:
        async with self._taking_a_chat:
            return bool(await self._lease.take(_chat_lock(chat)))

    def _sent_to(self, node: str | None) -> NextWake:
        """Has that worker advance the session. With None, any worker tries again in a moment."""
        return NextWake(0, f"{self._settings.task_queue}@{node}") if node else NextWake(_BEAT / 10)

    async def _bound_to(self, chat: str) -> str | None:
        """Another worker, if it has background processes or a browser of this chat."""
        held = [record for table in (LAUNCHED, RUNNING) for record in await self._store.records(table.kind, scope=chat)]
        if not held or any(record.tag == self._node for record in held):
            return None
        present = await nodes(self._store.database)
        return next((record.tag for record in held if record.tag in present), None)

    async def _while_mine(self, session: str, chat: str) -> float | None:
        advancing, beats = asyncio.ensure_future(self._advance(session)), itertools.count(1)
        self.advancing.add(session)
        try:
            while not (await asyncio.wait([advancing], timeout=_BEAT))[0]:
                if not self._lease.holds(session_lock(session)) and await self._taken_over(session):
                    log.warning("Another worker took the session %s over while this one was away", session)
                    return 0.0
                if not self._lease.holds(_chat_lock(chat)):
                    await self._take_chat(chat)
                if next(beats) % 3 == 0:  # Has it look for a /stop whose event was lost.
                    self._events.publish_here(Interrupt(session))
            return advancing.result()
        finally:
            self.advancing.discard(session)
            advancing.cancel()
            await asyncio.gather(advancing, return_exceptions=True)

    async def _taken_over(self, session: str) -> bool:
        """After the lock was lost. If nobody has touched the session meanwhile, the work simply goes on."""
        while (taken := await self._lease.take(session_lock(session))) is None:
            await asyncio.sleep(_BEAT / 4)
        if not taken or session not in self._reached:
            return not taken
        later = await self._store.journal(session, self._reached[session])
        return bool(later) and later[-1][0] >= self._reached[session]
