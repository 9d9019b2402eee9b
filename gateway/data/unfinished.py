"""Stops the work that a backup caught under way. It may have been done since, and must not be done twice."""

import time
from collections import Counter
from pathlib import Path

from ...core.contracts.inbox import Alarm, Note, Stop
from ...core.contracts.journal import Notice
from ...core.contracts.outgoing import Text
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.store import Ingest, Send, Sending, Take
from ...core.store.sql import SqlStore
from ...core.store.sqlite import open_sqlite
from ...core.store.upkeep import Restoring
from ..daemon.tables import all_tables
from .erasing import ALL, QUEUED, under_way

_STOPPED = "Work was under way here then. It may have been done since, so I stopped it; ask again if need be."


async def stop_unfinished_work(database: Path, made: str) -> Counter[str]:
    """Returns how much of each kind was stopped. Each chat that is affected is told at the next start."""
    store = await open_sqlite(database)
    try:
        restoring = Restoring()
        await _hold_sends(store, restoring)
        await _apply_table_rules(store, restoring)
        await store.commit(restoring.ops)  # First, so that a timer which they take away is not mistaken for work.
        await _stop_sessions(store, restoring, made)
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


async def _active_sessions(store: SqlStore) -> set[str]:
    """The sessions that may have work under way, or whose children may. No other journal need be read."""
    rows = await store.database.read("SELECT session FROM inbox UNION SELECT id FROM sessions WHERE busy = 1")
    active = {session_id for (session_id,) in rows}
    for table in all_tables():
        if table.work and not table.work.in_background:
            active |= {record.scope for record in await store.records(table.kind, tag=table.work.tag)}
    return active
