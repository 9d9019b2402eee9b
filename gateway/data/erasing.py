"""Finds what a session has under way, and erases sessions with all that hangs on them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any

from ...config.load import Config
from ...core.contracts.sessions import Session
from ...core.contracts.store import Delete, Erase, Op, Store
from ...core.drafts.folders import DraftFolder
from ...core.drafts.upkeep import erasing as draft_erasing
from ...core.drafts.upkeep.stored import waits
from ...core.loop.state import State
from ...core.store.file_lock import is_locked
from ...core.store.table import Table
from ...core.store.unreadable import Unreadable
from ...core.store.upkeep import PartOf, Work
from ..daemon.tables import all_tables

ALL = 2**31 - 1
"""As a limit: no limit."""
QUEUED = "queued input or a timer"


def with_children(chosen: Iterable[Session], everyone: Iterable[Session]) -> list[Session]:
    """These sessions, and those of their tasks, handlers and reviews."""
    ids = {session.id for session in chosen}
    return [session for session in everyone if session.id in ids or session.root in ids]


async def under_way(store: Store, session: Session) -> str:
    """What the session has going, in words that follow "it has". Empty if it is at rest."""
    if awaited := await _recorded_work(store, session, in_background=False):
        return awaited
    with contextlib.suppress(Unreadable):  # Such a session runs no turn.
        if State.of(await store.journal(session.id)).tally:
            return "an open turn"
    if await store.inbox(session.id):
        return QUEUED
    return await _recorded_work(store, session, in_background=True)


async def has_waiting_draft(home: Path, session: Session) -> bool:
    """A draft lies on disk and outlives its card, so no record shows this. A task's draft counts as its chat's."""
    folder = DraftFolder.of(home, session)
    return not session.root and folder.ledger.exists() and await asyncio.to_thread(waits, folder)


def draft_folders(home: Path, sessions: Iterable[Session]) -> list[DraftFolder]:
    """Where those of the sessions that have any keep their drafts and their `/tmp`. A task has none of its own."""
    folders = (DraftFolder.of(home, session) for session in sessions if not session.root)
    return [folder for folder in folders if folder.path.exists()]


async def erase_drafts(config: Config, sessions: Iterable[Session]) -> None:
    """Stop what runs in the sessions' drafts, and remove those with their `/tmp`. Raises `OSError`."""
    for folder in draft_folders(config.home, sessions):
        await asyncio.to_thread(draft_erasing.erase, config, folder)


@contextlib.asynccontextmanager
async def erasing_drafts(config: Config, sessions: Sequence[Session]) -> AsyncIterator[None]:
    """Goes round the commit that erases sessions which may be at work.

    Drafts go first, so that a failure can be followed by another try. But one that is in use goes last: a command that
    was stopped while its session still existed would have its end told, stored and audited.
    """
    await erase_drafts(config, [one for one in sessions if not is_locked(DraftFolder.of(config.home, one).lock)])
    yield
    await erase_drafts(config, sessions)


async def _recorded_work(store: Store, session: Session, *, in_background: bool) -> str:
    for table in all_tables():
        work = table.work
        if work and work.in_background == in_background and await _has_work(store, session, table, work):
            return work.description
    return ""


async def _has_work(store: Store, session: Session, table: Table[Any], work: Work[Any]) -> bool:
    if work.child is None:
        return bool(await store.records(table.kind, scope=session.id, tag=work.tag))
    of_the_family = await table.rows(store, scope=session.root_id, tag=work.tag)
    return any(session.id in (record.scope, work.child(value)) for record, value in of_the_family)


async def erasure(store: Store, session: Session, unused_since: float | None = None) -> list[Op]:
    """The operations that erase a session. With `unused_since`, they conflict if it has work or was used since."""
    ops: list[Op] = [Erase(session.id, unused_since)]
    for table in all_tables():
        if table.on_erase_session == "by key":
            ops.append(table.delete(session.id))
        elif table.on_erase_session != "by scope":
            ops += await table.on_erase_session(store, session)
    return await with_parts(store, ops)


async def with_parts(store: Store, ops: Sequence[Op]) -> list[Op]:
    """These operations, and those that remove whatever is `PartOf` a record that they delete."""
    whole = list(ops)
    for table in all_tables():
        if not isinstance(table.kept, PartOf):
            continue
        for op in ops:
            if isinstance(op, Delete) and op.kind == table.kept.kind:
                whole += [table.delete(part.key) for part in await store.records(table.kind, scope=op.key)]
    return whole
