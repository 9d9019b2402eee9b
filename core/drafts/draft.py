"""One session's draft while it is in use: who may enter it, when it catches up, and how it ends."""

import asyncio
import contextlib
import contextvars
import hashlib
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeVar

from ..contracts.people import Person
from ..contracts.tools import ToolError
from ..sandbox.sandbox import Sandbox
from ..store.file_lock import try_lock
from ..workspace.undo.recorder import Recorder
from ..workspace.workplace import CommandTerms
from .applying.after_push import record_push
from .applying.journal import Applier
from .applying.receipts import absorb
from .folders import DraftFolder
from .git.pushed import remote_tips
from .layer import pending
from .layer.catching_up import catch_up
from .layer.displacing import copy_what_is_at_risk, said
from .layer.ledger import Ledger, OpenWork, Push, load_ledger
from .layer.noting import note, note_base
from .layer.reading import above, hash_of, next_tick
from .layer.working_copy import WorkingCopy
from .upkeep.backing_up import between_backups

T = TypeVar("T")

_LONGEST_WAIT = 600
"""Seconds to wait for another process to let go of the draft."""
_LOOK_AGAIN = 0.02


@dataclass(frozen=True, slots=True)
class DraftState:
    """A draft as it was when its ledger was last stored."""

    exists: bool = False
    has_changes: bool = False
    is_spent: bool = True
    elsewhere: bool = False
    """It is on another branch than the workspace."""
    has_uncommitted: bool = False
    """On that branch it has changes which no card can deliver until they are committed."""
    unasked: bool = False
    is_stale: bool = False
    """Calls may have changed it since."""
    excess: str = ""
    authors: tuple[Person, ...] = ()
    began: float = 0.0
    pushed_at: float = 0.0
    news: tuple[tuple[float, str], ...] = ()
    left_out_at: float = 0.0
    """The time of the latest news of a change that was given up."""
    displaced: tuple[tuple[float, str], ...] = ()
    """The news that the chat must hear too."""

    @classmethod
    def of(cls, ledger: Ledger) -> "DraftState":
        return cls(
            exists=True,
            has_changes=pending.has_changes(ledger),
            is_spent=pending.is_spent(ledger),
            elsewhere=any(repository.elsewhere for repository in ledger.repositories.values()),
            has_uncommitted=any(repository.uncommitted for repository in ledger.repositories.values()),
            unasked=ledger.unasked,
            is_stale=ledger.open_work is not None or ledger.push is not None,
            excess=ledger.excess,
            authors=tuple(ledger.people[author] for author in pending.authors(ledger)),
            began=ledger.began,
            pushed_at=ledger.pushed_at,
            news=tuple(ledger.news),
            displaced=tuple((one.told_at, said(ledger, one)) for one in ledger.displaced),
            left_out_at=max(ledger.left_out.values(), default=0.0),
        )


@dataclass(eq=False, slots=True)
class Visit:
    """One call's stay in the draft."""

    working: WorkingCopy
    person: Person | None
    """None if it only reads."""
    since: int
    """When it began, by the clock of files. Zero while it can't be changing anything."""
    command: CommandTerms | None = None
    pushes: bool = False
    """The ledger's `push` stands for its command."""
    entered: float = field(default_factory=time.time)


class Draft:
    """The draft of a session and its tasks. It is mounted, and locked against other processes, while it has visits."""

    def __init__(self, sandbox: Sandbox, recorder: Recorder, folder: DraftFolder, workspace: Path) -> None:
        self.folder, self.workspace = folder, workspace
        self.applier = Applier(sandbox, recorder, workspace)
        self._sandbox = sandbox
        self._visits: list[Visit] = []
        self._held: tuple[BinaryIO, WorkingCopy] | None = None
        self._door = asyncio.Lock()
        """Held to enter, and for as long as someone has the draft alone."""
        self._ledger_lock = asyncio.Lock()
        """Held to read the layer or to write the ledger."""
        self._state: tuple[object, DraftState] = (None, DraftState())

    @property
    def in_use(self) -> bool:
        return self._held is not None

    @property
    def latest_command_start(self) -> float | None:
        """When the newest of the commands and background processes that run in it began. None if none runs."""
        return max((visit.entered for visit in self._visits if visit.command), default=None)

    async def state(self) -> DraftState:
        """It costs one look at a file, unless the ledger has changed."""
        try:
            stamp = self._ledger_stamp()
        except FileNotFoundError:
            return DraftState()
        if stamp != self._state[0]:
            self._state = (stamp, await asyncio.to_thread(self._read_state))
        return self._state[1]

    @contextlib.asynccontextmanager
    async def visit(self, person: Person | None) -> AsyncIterator[Visit]:
        """The draft, caught up, for a call that changes it in this person's name. None only reads."""
        visit: Visit | None = None
        try:
            async with self._door:
                if self._held and self._held[1].mount.is_lost:  # A second mount beside the old would not agree with it.
                    await self._end_visits("because the process that held the draft's mount was killed")
                async with self._ledger_lock:
                    visit = Visit(await self._take(), person, 0)
                    self._visits.append(visit)
                    try:
                        await self._record_any_push(visit.working)
                        await uninterrupted(lambda: self._enter(visit))
                    except OSError as error:
                        raise ToolError(f"The draft can't be brought up to date: {error}") from None
            yield visit
        finally:
            if visit:
                await asyncio.shield(self._leave(visit))

    @contextlib.asynccontextmanager
    async def alone(self, why: str) -> AsyncIterator[WorkingCopy]:
        """The draft with nothing running in it. Its processes are stopped, and `why` follows the word "stopped"."""
        async with self._door:
            await self._end_visits(why)
            async with self._ledger_lock:
                try:
                    yield await self._take()
                finally:
                    await uninterrupted(self._let_go)

    async def with_ledger(self, work: Callable[[], T]) -> T:
        """Do blocking work on the ledger or the layer, during a visit."""
        async with self._ledger_lock:
            return await uninterrupted(work)

    async def write_file(self, person: Person, path: str, data: bytes, write: Callable[[WorkingCopy], None]) -> None:
        """During a visit, have `write` put `data` in a file. That change is this person's alone.

        All else that has changed meanwhile may be the work of others' running commands, and is noted as theirs too.
        """
        assert self._held is not None
        working = self._held[1]

        def written() -> None:
            paths = working.ledger.paths
            earlier = {own: list(paths[own].authors) if own in paths else [] for own in (*above(path), path)}
            write(working)
            if len(self._visits) == 1:
                return
            self.note(working)
            if path in paths and hash_of(paths[path].ours or "") == hashlib.sha256(data).hexdigest():
                for own in earlier.keys() & paths.keys():
                    paths[own].authors = [one for one in paths[own].authors if one in (*earlier[own], person.id)]
                working.save()

        await self.with_ledger(written)

    async def expect_push(self, visit: Visit, *, may_commit: bool) -> None:
        """Before a command that may push. When its visit ends, the real repository gets git's record of the push."""
        working = visit.working

        def expect() -> None:
            if working.ledger.push or not pending.has_changes(working.ledger):
                working.ledger.push = working.ledger.push or Push(may_commit, remote_tips(working))
                working.ledger.push.may_commit &= may_commit
                for git in self._sandbox.repositories(self.workspace):  # A push is slow, and a person may edit these.
                    note_base(working, f"{git.relative_to(self.workspace)}/config")
                working.save()
                visit.pushes = True

        await self.with_ledger(expect)

    def bring_up_to_date(self, working: WorkingCopy) -> None:
        """Note what has changed in the layer, and catch up. Call it inside `Applier.steady` or `settled`."""
        absorb(working)
        if working.ledger.open_work:
            self.note(working)
        catch_up(working)

    def note(self, working: WorkingCopy) -> None:
        """Note what has changed in the layer, as the work of all whose calls were open meanwhile."""
        work = working.ledger.open_work
        assert work is not None
        note(working, work)
        if not working.ledger.excess:  # Otherwise nothing was noted, and the next try must look just as far back.
            working.ledger.open_work = self._open_work()
        working.save()
        self._state = (self._ledger_stamp(), DraftState.of(working.ledger))  # A large ledger is slow to read again.
        copy_what_is_at_risk(working)

    async def _end_visits(self, why: str) -> None:
        """Stop the draft's commands, and wait until every call has left. The door must be held."""
        while self._visits:
            for visit in self._visits:
                if visit.command and visit.command.running:
                    visit.command.running.call_off(why)
            await asyncio.sleep(_LOOK_AGAIN)

    def _enter(self, visit: Visit) -> None:
        working = visit.working
        with self.applier.steady():
            since = next_tick() if visit.person else 0
            self.bring_up_to_date(working)
        working.mount.refresh()
        if visit.person:
            visit.since = since
            earlier = working.ledger.open_work or OpenWork(since, [])
            working.ledger.open_work = OpenWork(earlier.since, list(dict.fromkeys([*earlier.people, visit.person.id])))
            working.ledger.people[visit.person.id] = visit.person
            copy_what_is_at_risk(working)
            working.save()

    async def _leave(self, visit: Visit) -> None:
        async with self._ledger_lock:
            may_have_changed = bool(visit.since)
            visit.since, visit.pushes = 0, False
            try:
                if may_have_changed and not visit.working.mount.is_lost:
                    with contextlib.suppress(OSError, ToolError):  # The work stays open, and is noted at the next step.
                        await uninterrupted(lambda: self.note(visit.working))
                        await self._record_any_push(visit.working)
            finally:
                self._visits.remove(visit)
                if not self._visits:
                    await uninterrupted(self._let_go)

    async def _record_any_push(self, working: WorkingCopy) -> None:
        """Once the commands that may push have ended, give the real repository its record of that."""

        def record() -> None:
            with self.applier.settled():
                self.bring_up_to_date(working)
                record_push(working, self.applier)
            working.mount.refresh()

        if working.ledger.push and not any(visit.pushes for visit in self._visits):
            async with between_backups(self._sandbox.config.home):
                await uninterrupted(record)

    def _open_work(self) -> OpenWork | None:
        changing = [(visit.since, visit.person.id) for visit in self._visits if visit.person and visit.since]
        return OpenWork(min(changing)[0], sorted({person for _, person in changing})) if changing else None

    async def _take(self) -> WorkingCopy:
        if self._held is None:
            lock = await self._lock()
            try:
                working = await uninterrupted(
                    lambda: WorkingCopy(self._sandbox, self.folder, self.workspace, [lock.fileno()])
                )
            except BaseException:
                lock.close()
                raise
            self._held = (lock, working)
        return self._held[1]

    async def _lock(self) -> BinaryIO:
        """It is tried again and again, so that the wait takes up no thread and can be cancelled."""
        deadline = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < deadline:
            if lock := try_lock(self.folder.lock):
                return lock
            await asyncio.sleep(_LOOK_AGAIN)
        raise ToolError(f"Another Sayso process has been using this session's draft for over {_LONGEST_WAIT} seconds.")

    def _let_go(self) -> None:
        if self._held:
            lock, working = self._held
            self._held = None
            with lock:
                working.mount.close()

    def _read_state(self) -> DraftState:
        ledger = load_ledger(self.folder.ledger)
        return DraftState.of(ledger) if ledger else DraftState()

    def _ledger_stamp(self) -> tuple[int, int, int]:
        status = os.stat(self.folder.ledger)
        return status.st_ino, status.st_size, status.st_ctime_ns


async def uninterrupted(work: Callable[[], T]) -> T:
    """Run blocking work in a thread. A thread can't be cancelled, so a caller that is must still wait for its end.

    The thread is its own. Such work may wait long for a lock or a disk, and all chats share asyncio's few threads.
    """
    thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sayso-draft")
    task = asyncio.wrap_future(thread.submit(contextvars.copy_context().run, work))
    thread.shutdown(wait=False)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        task.exception()
