"""Store operations as SQL that every supported database accepts."""

import time
from collections.abc import Iterator, Sequence
from typing import assert_never

from ..contracts import store as op
from ..contracts.journal import Entry, Summary
from . import landmarks
from .codec import ENTRY, INPUT, SEND, SESSION
from .database import Statement
from .terms import terms_of


def statements(change: op.Op) -> Iterator[Statement]:
    now = time.time()
    match change:
        case op.Append(session, seq, entries, busy):
            yield Statement(
                "UPDATE sessions SET next_seq = ?, busy = ?, updated = ? WHERE id = ? AND next_seq = ?",
                (seq + len(entries), int(busy), now, session, seq),
                required=True,
            )
            yield from _journalled(session, list(enumerate(entries, seq)))
        case op.Claim(key):
            yield Statement("INSERT INTO claims VALUES (?, ?) ON CONFLICT DO NOTHING", (key, now), required=True)
        case op.Open(opened):
            lane = opened.address.key if opened.address else ""
            yield Statement(
                "INSERT INTO sessions (id, instance, lane, data, updated, root, kind, backfill_from) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING",
                (opened.id, opened.instance, lane, SESSION.dump(opened), now, opened.root, opened.kind),
            )
            yield landmarks.add_new(landmarks.of_opening(opened, now))
        case op.Ingest(session, value, due, key, batch):
            if batch:
                yield Statement(
                    "UPDATE inbox SET due = ? WHERE session = ? AND batch = ? AND due > ?",
                    (due, session, batch, now),
                )
            yield Statement(
                "INSERT INTO inbox (key, session, batch, due, data) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (key, session, batch, due, INPUT.dump(value)),
                queue=f"inbox {session}",
            )
        case op.Take(key, required):
            yield Statement("DELETE FROM inbox WHERE key = ?", (key,), required)
        case op.Send(address, _, session, key):
            yield Statement(
                "INSERT INTO outbox (key, platform, lane, session, data, at) VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO NOTHING",
                (key, address.platform, address.key, session, SEND.dump(change), now),
                queue=f"outbox {address.key}",
            )
        case op.Sending(key, parts, error):
            yield Statement(
                "UPDATE outbox SET parts = CASE WHEN parts > ? THEN parts ELSE ? END, error = ? WHERE key = ?",
                (parts, parts, error, key),
            )
        case op.Sent(key):
            yield Statement("DELETE FROM outbox WHERE key = ?", (key,))
        case op.Put(record, expect):
            yield _put(record, expect)
        case op.Delete(kind, key):
            yield Statement("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
        case op.Count(key, amount):
            yield Statement(
                "INSERT INTO counters VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET amount = counters.amount + excluded.amount",
                (key, amount),
            )
        case op.Erase(session, unused_since):
            if unused_since is not None:
                yield Statement(
                    "DELETE FROM sessions WHERE id = ? AND updated <= ? AND busy = 0 "
                    "AND NOT EXISTS (SELECT 1 FROM inbox WHERE session = ?) "
                    "AND NOT EXISTS (SELECT 1 FROM outbox WHERE session = ? AND error = '')",
                    (session, unused_since, session, session),
                    required=True,
                    queue=f"inbox {session}",
                )
            for table, column in _BY_SESSION:
                yield Statement(f"DELETE FROM {table} WHERE {column} = ?", (session,))
        case op.Prune(before):
            yield Statement("DELETE FROM claims WHERE at < ?", (before,))
        case _:
            assert_never(change)


_BY_SESSION = (
    ("sessions", "id"),
    ("journal", "session"),
    ("passages", "session"),
    ("landmarks", "session"),
    ("vectors", "session"),
    ("inbox", "session"),
    ("outbox", "session"),
    ("records", "scope"),
)


def _journalled(session: str, entries: Sequence[tuple[int, Entry]]) -> Iterator[Statement]:
    """Statements that are alike come together, since SQLite then runs them in one call."""
    for seq, entry in entries:
        yield Statement("INSERT INTO journal VALUES (?, ?, ?)", (session, seq, ENTRY.dump(entry)))
    with_terms = [(seq, entry, terms_of(entry)) for seq, entry in entries]
    for seq, _, its_terms in with_terms:
        yield from passage(session, seq, its_terms)
    for seq, entry, its_terms in with_terms:
        if landmark := landmarks.of_entry(session, seq, entry, its_terms):
            yield landmarks.add_new(landmark)
    for _, entry in entries:
        if isinstance(entry, Summary):
            yield Statement("UPDATE sessions SET start_seq = ? WHERE id = ?", (entry.start, session))


def passage(session: str, seq: int, its_terms: str) -> Iterator[Statement]:
    """The entry's row for the search of one instance, if it has terms."""
    if its_terms:
        yield Statement(
            "INSERT INTO passages (instance, session, seq, terms) SELECT instance, id, ?, ? FROM sessions "
            "WHERE id = ? ON CONFLICT DO NOTHING",
            (seq, its_terms, session),
        )


def _put(record: op.Record, expect: int | None) -> Statement:
    values = (record.data, record.scope, record.tag, record.at, record.kind, record.key)
    if expect:
        return Statement(
            "UPDATE records SET data = ?, scope = ?, tag = ?, at = ?, version = version + 1 "
            "WHERE kind = ? AND key = ? AND version = ?",
            (*values, expect),
            required=True,
        )
    insert = "INSERT INTO records (data, scope, tag, at, kind, key, version) VALUES (?, ?, ?, ?, ?, ?, 1) "
    if expect == 0:
        return Statement(insert + "ON CONFLICT DO NOTHING", values, required=True)
    return Statement(
        insert + "ON CONFLICT (kind, key) DO UPDATE SET data = excluded.data, scope = excluded.scope, "
        "tag = excluded.tag, at = excluded.at, version = records.version + 1",
        values,
    )
