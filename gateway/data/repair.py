"""Finds the stored rows that keep Sayso from working, and plans the commit that sets them aside."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from ...core.contracts.journal import Entry, Notice, Summary
from ...core.contracts.outgoing import Text
from ...core.contracts.people import Address
from ...core.contracts.sessions import Session
from ...core.contracts.store import Append, Op, Send
from ...core.loop.advance import MAX_RESUMES
from ...core.loop.state import State
from ...core.providers.registry import MARK as MODEL_MARK
from ...core.store.codec import ENTRY, INPUT, SEND, SESSION, Codec
from ...core.store.database import Statement, marks
from ...core.store.sql import SEARCH_TABLES, SqlStore
from ...core.store.statements import statements
from ...core.store.table import Table
from ...core.store.unreadable import KEYS, Row
from ..daemon.tables import all_tables

_PAGE = 1000
_RECENT_SECONDS = 3600
_RECENT_SESSIONS = 1000
_BEGUN_AGAIN = "Part of this conversation's stored history was damaged, so it begins again here."
_AFRESH = f"⚠️ {_BEGUN_AGAIN} /export has the rest of it."
_LOST_MESSAGE = "⚠️ Sayso's database was damaged, and a message here may be lost. If you wait for an answer, ask again."


@dataclass(slots=True)
class Repair:
    """The plan of one `sayso repair`: the rows that it sets aside, and the statements that do so."""

    rows: dict[Row, str] = field(default_factory=dict)
    """The rows that go, with their data."""
    begun_again: list[str] = field(default_factory=list)
    """The sessions whose journals have a hole."""
    steps: list[Statement] = field(default_factory=list)

    def add(self, *ops: Op) -> None:
        self.steps += [statement for op in ops for statement in statements(op)]


async def plan_repair(store: SqlStore, incomplete: Collection[str]) -> Repair:
    """`incomplete` names the tables that have lost rows to damage. Nothing is changed yet."""
    tables = {table.kind: table for table in all_tables()}
    repair = Repair({row: data async for row, data in _unreadable(store, tables)})
    lost = {*incomplete, *(row.table for row in repair.rows)}
    gone = {row.key[0] for row in repair.rows if row.table == "sessions"}
    orphans = "SELECT DISTINCT session FROM journal WHERE session NOT IN (SELECT id FROM sessions)"
    # Without its session's row a journal can't be used, and it would be in the way of that chat's next one.
    for session_id in gone | {session for (session,) in await store.database.read(orphans)}:
        for seq, data in await store.database.read("SELECT seq, data FROM journal WHERE session = ?", session_id):
            repair.rows[Row("journal", (session_id, seq))] = data
        repair.steps += [Statement(f"DELETE FROM {table} WHERE session = ?", (session_id,)) for table in SEARCH_TABLES]
    repair.steps += [Statement(f"DELETE {row.source}", row.key) for row in repair.rows]
    for kind, key in (row.key for row in repair.rows if row.table == "records"):
        if (stand_in := tables[kind].if_unreadable) and (record := await store.record(kind, key)):
            repair.add(tables[kind].put(key, stand_in(key), scope=record.scope, tag=record.tag, at=record.at))

    notices: dict[Address | None, str] = {}
    if lost & {"inbox", "outbox", "sessions"}:
        notices = {session.address: _LOST_MESSAGE for session in await _lately_used(store)}
    for session_id in await _with_holes(store, repair.rows) - gone:
        if session := await store.session(session_id):
            await _begin_again(store, session, repair)
            notices[session.address] = _AFRESH
    if lost & {"inbox", "sessions"}:  # A timer is a row of the inbox.
        for table in tables.values():
            if table.timers:  # A timer that still exists stays as it is.
                repair.add(*await table.timers(store, {*gone, *repair.begun_again}))
    repair.add(*(Send(address, Text(notice)) for address, notice in notices.items() if address))
    return repair


async def _unreadable(store: SqlStore, tables: dict[str, Table[Any]]) -> AsyncIterator[tuple[Row, str]]:
    codecs: dict[str, Codec[Any]] = {"sessions": SESSION, "journal": ENTRY, "inbox": INPUT, "outbox": SEND}
    kinds = {kind: table.codec for kind, table in tables.items()}
    for table, key_columns in KEYS.items():
        columns, after = ", ".join(key_columns), list[Any]()
        while True:
            where = f"WHERE ({columns}) > ({marks(after)})" if after else ""
            sql = f"SELECT {columns}, data FROM {table} {where} ORDER BY {columns} LIMIT {_PAGE}"
            if not (page := await store.database.read(sql, *after)):
                break
            for *after, data in page:
                try:
                    if codec := codecs.get(table) or kinds.get(after[0]):
                        codec.load(data)
                except ValueError:
                    yield Row(table, tuple(after)), data


async def _lately_used(store: SqlStore) -> list[Session]:
    sessions = await store.sessions(limit=_RECENT_SESSIONS)
    return [session for session in sessions if session.updated > sessions[0].updated - _RECENT_SECONDS]


async def _with_holes(store: SqlStore, going: Collection[Row]) -> set[str]:
    """The sessions that lack an entry, or will, in the part of the journal that a turn reads."""
    sql = """SELECT id, start_seq, next_seq - start_seq,
             (SELECT COUNT(*) FROM journal WHERE session = id AND seq >= start_seq) FROM sessions"""
    sessions = await store.database.read(sql)
    starts = {session: start for session, start, _, _ in sessions}
    entries = (row.key for row in going if row.table == "journal")
    holed = {session for session, seq in entries if session in starts and seq >= starts[session]}
    return holed | {session for session, _, expected, found in sessions if found != expected}


async def _begin_again(store: SqlStore, session: Session, repair: Repair) -> None:
    """A summary takes the place of all the entries. Going on past a hole could run a tool a second time."""
    rows = await store.database.read("SELECT seq, data FROM journal WHERE session = ? ORDER BY seq", session.id)
    readable: list[tuple[int, Entry]] = [
        (seq, ENTRY.load(data)) for seq, data in rows if Row("journal", (session.id, seq)) not in repair.rows
    ]
    state = State.of(readable)
    ((stored_seq,),) = await store.database.read("SELECT next_seq FROM sessions WHERE id = ?", session.id)
    seq = max(stored_seq, state.seq)
    # The loop gives such a turn up, and tells whoever waits for it.
    given_up = state.tally and replace(state.tally, resumes=MAX_RESUMES)
    # The lost entry may have ended what a mark allows, as `/yolo off` does. Only the choice of model stays.
    kept = {name: value for name, value in state.marks.items() if name == MODEL_MARK}
    notice = Notice(f"{_BEGUN_AGAIN} session_search finds what was said before.")
    repair.steps.append(Statement("UPDATE sessions SET next_seq = ? WHERE id = ?", (seq, session.id)))
    repair.add(Append(session.id, seq, (Summary("", seq, given_up, kept), notice), given_up is not None))
    repair.begun_again.append(session.id)
