"""Stops the work that a backup caught under way. It may have been done since, and must not be done twice."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ...core.contracts.inbox import Alarm, Note, Stop
from ...core.contracts.journal import Notice
from ...core.contracts.outgoing import Text
from ...core.contracts.people import LOCAL_OWNER, Address
from ...core.contracts.store import Ingest, Op, Send, Sending, Take
from ...core.schedules.jobs import JOBS
from ...core.store.sql import SqlStore
from ...core.store.sqlite import open_sqlite
from ...core.text.markup import escape
from ..console.signins import LINKS, SIGNINS
from ..inbound.intake import MEMOS
from ..outbound.previews import SHOWN
from .erasing import ALL, under_way


async def stop_unfinished_work(database: Path, made: str) -> Counter[str]:
    """Returns how much of each kind was stopped. Each chat that is affected is told at the next start."""
    store = await open_sqlite(database)
    try:
        held, told = await _hold_sends(store), dict[Address, list[str]]()
        counts = Counter({"unsent messages": held, "job runs": await _skip_jobs(store, told)})
        counts["sessions"] = await _stop_sessions(store, made, told)
        # A preview has long become its reply. With no `since`, an adapter catches up on nothing.
        ops: list[Op] = [SHOWN.delete(key) for key in await SHOWN.find(store)]
        ops += [MEMOS.delete(key) for key in await MEMOS.find(store) if key.partition(" ")[2] == "since"]
        # Someone may have signed out since, because a laptop was lost.
        ops += [table.delete(key) for table in (LINKS, SIGNINS) for key in await table.find(store)]
        for address, lines in told.items():
            news = f"Sayso was restored from a backup of {made}."
            ops.append(Send(address, Text(" ".join([news, *dict.fromkeys(lines)]))))
        await store.commit(ops)
        return +counts
    finally:
        await store.close()


async def _hold_sends(store: SqlStore) -> int:
    rows = await store.database.read("SELECT key, parts FROM outbox WHERE error = ''")
    await store.commit([Sending(key, parts, "Held by a restore: it may have been sent already") for key, parts in rows])
    return len(rows)


async def _skip_jobs(store: SqlStore, told: dict[Address, list[str]]) -> int:
    now = time.time()
    overdue = [job for job in (await JOBS.find(store)).values() if job.due and job.due <= now]
    for job in overdue:
        await store.commit([job.disarmed(), *replace(job, due=job.when.after(now)).stored(None)])
        if job.place.address:
            line = f"The job “{escape(job.title)}” fell due after that and may have run, so I did not run it again."
            told.setdefault(job.place.address, []).append(line)
    return len(overdue)


async def _stop_sessions(store: SqlStore, made: str, told: dict[Address, list[str]]) -> int:
    sql = """SELECT session FROM inbox UNION SELECT id FROM sessions WHERE busy = 1
             UNION SELECT scope FROM records WHERE kind IN ('card', 'task') AND tag IN ('waiting', 'running')"""
    active, count = {row[0] for row in await store.database.read(sql)}, 0
    busy = set(await store.due(None, time.time()))
    for session in await store.sessions(limit=ALL):
        if session.id not in active and session.root not in active:
            continue
        rows, work = await store.inbox(session.id), await under_way(store, session)
        only_timers = all(isinstance(row.input, Alarm) for row in rows) and work.startswith("queued")
        if not work or (only_timers and session.id not in busy):
            continue
        # Everything else that is queued goes with the stop.
        alarms = [row for row in rows if isinstance(row.input, Alarm) and row.input.name in ("job_now", "review")]
        notice = Notice(f"Sayso was restored from a backup of {made}. Work then under way may have been done since.")
        await store.commit(
            [
                *(Take(row.key) for row in alarms),
                Ingest(session.id, Stop(LOCAL_OWNER)),
                Ingest(session.id, Note((notice,))),
            ]
        )
        count += 1
        if session.address:
            line = "Work was under way here then. It may have been done since, so I stopped it; ask again if need be."
            told.setdefault(session.address, []).append(line)
    return count
