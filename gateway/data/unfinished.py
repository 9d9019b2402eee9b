"""Stops the work that a backup caught under way. It may have been done since, and must not be done twice."""

import time
from collections import Counter
from pathlib import Path

from ...core.contracts.inbox import Alarm, Note, Stop
from ...core.contracts.journal import Notice
from ...core.contracts.outgoing import Text
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.store import Ingest, Send, Sending, Take
from ...core.drafts.folders import DraftFolder
from ...core.drafts.upkeep.stored import waits
from ...core.store.sql import SqlStore
from ...core.store.sqlite import open_sqlite
from ...core.store.upkeep import Restoring
from ..daemon.tables import all_tables
from . import sqlite_file
from .erasing import ALL, QUEUED, under_way

_STOPPED = "Work was under way here then. It may have been done since, so I stopped it; ask again if need be."
_DRAFT_KEPT = "The draft is kept, and /draft apply asks about it again."


async def stop_unfinished_work(home: Path, made: str) -> Counter[str]:
    """`home` is the unpacked backup. Returns how much of each kind was stopped. Chats are told at the next start."""
    store = await open_sqlite(home / sqlite_file.NAME)
    try:
        restoring = Restoring()
        await _hold_sends(store, restoring)
        await _apply_table_rules(store, restoring)
        await store.commit(restoring.ops)  # First, so that a timer which they take away is not mistaken for work.
        await _stop_sessions(store, restoring, made)
        await _tell_of_drafts(store, restoring, home)
        news = f"Sayso was restored from a backup of {made}."
        told = restoring.told.items()
        await store.commit([Send(address, Text(" ".join([news, *dict.fromkeys(lines)]))) for address, lines in told])
        return +restoring.counts
    finally:
        await store.close()


async def _hold_sends(store: SqlStore, restoring: Restoring) -> None:
    for key, parts in await store.database.read("SELECT key, parts FROM outbox WHERE error = ''"):
        restoring.ops.append(Sending(key, parts, "Held by a restore: it may have been sent already"))
        restoring.counts["unsent messages"] += 1


async def _apply_table_rules(store: SqlStore, restoring: Restoring) -> None:
    for table in all_tables():
        if table.on_restore == "removed":
            restoring.ops += [table.delete(record.key) for record in await store.records(table.kind)]
        elif callable(table.on_restore):
            await table.on_restore(store, restoring)


async def _stop_sessions(store: SqlStore, restoring: Restoring, made: str) -> None:
    active = await _active_sessions(store)
    starting = {name for table in all_tables() for name in table.starting_alarms}
    busy = set(await store.due(None, time.time()))
    for session in await store.sessions(limit=ALL):
        if session.id not in active and session.root not in active:
            continue
        rows, work = await store.inbox(session.id), await under_way(store, session)
        only_timers = work == QUEUED and all(isinstance(row.input, Alarm) for row in rows)
        if not work or (only_timers and session.id not in busy):
            continue
        alarms = [row for row in rows if isinstance(row.input, Alarm) and row.input.name in starting]
        notice = Notice(f"Sayso was restored from a backup of {made}. Work then under way may have been done since.")
        await store.commit(
            [
                *(Take(row.key) for row in alarms),
                Ingest(session.id, Stop(LOCAL_OWNER)),
                Ingest(session.id, Note((notice,))),
            ]
        )
        restoring.counts["sessions"] += 1
        restoring.tell(session.address, _STOPPED)


async def _tell_of_drafts(store: SqlStore, restoring: Restoring, home: Path) -> None:
    """The card of a waiting draft has been stopped with the rest."""
    for session in await store.sessions(limit=ALL):
        if session.root or not waits(DraftFolder.of(home, session)):
            continue
        if session.kind == "conversation":
            restoring.tell(session.address, _DRAFT_KEPT)
        else:
            restoring.tell(
                session.address, f"A draft was waiting, and `/draft apply {session.id}` asks about it again."
            )


async def _active_sessions(store: SqlStore) -> set[str]:
    """The sessions that may have work under way, or whose children may. No other journal need be read."""
    rows = await store.database.read("SELECT session FROM inbox UNION SELECT id FROM sessions WHERE busy = 1")
    active = {session_id for (session_id,) in rows}
    for table in all_tables():
        if table.work and not table.work.in_background:
            active |= {record.scope for record in await store.records(table.kind, tag=table.work.tag)}
    return active
