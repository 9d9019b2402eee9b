"""Fills homes with more history than could be typed. Each is made once, and kept for later runs."""

import contextlib
import itertools
import random
import shutil
import sqlite3
import string
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from bench.daemons import OWNERS, sayso, started
from bench.world import ANSWER, CARD_REQUEST, QUESTION
from sayso.core.contracts.journal import Began, Ended, Entry, Reply, Said, Summary
from sayso.core.contracts.people import Person
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Append, Open
from sayso.core.contracts.turns import Turn
from sayso.core.memory.review import UNREVIEWED
from sayso.core.store.sqlite import open_sqlite

DATABASE = ".sayso/sayso.db"
INSTANCE = f"main/telegram:{OWNERS[0]}"
SUMMARY_EVERY = 1000
"""Entries between two summaries of a long session. Half as many follow the last one."""

_PERSON = Person(f"telegram:{OWNERS[0]}", "Owner", "owner")
_ROWS = {
    "sessions": "id = :session",
    # Without the prompt's snapshot, which is most of the bytes, and which a session takes again when it needs one.
    "journal": 'session = :session AND data NOT LIKE \'%"kind":"snapshot"%\'',
    "inbox": "session = :session",
    # Without the notes by which edits find their messages. Those soon expire, and their keys are the platform's.
    "records": "(instr(data, :session) OR scope = :card) AND kind != 'received'",
}


async def kept(home: Path, fill: Callable[[Path], Awaitable[None]]) -> Path:
    if not (done := home / "filled").exists():
        shutil.rmtree(home, ignore_errors=True)
        (home / DATABASE).parent.mkdir(parents=True)
        await fill(home)
        done.touch()
    return home


def connect(home: Path) -> contextlib.closing[sqlite3.Connection]:
    database = sqlite3.connect(home / DATABASE, isolation_level=None)
    database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
    return contextlib.closing(database)


async def sessions_and_cards(home: Path, *, sessions: int, cards: int) -> None:
    """Has the daemon answer one chat and raise a card in another, and then copies the rows of both."""
    async with started(sayso(), home) as daemon:
        await daemon.world.turn(OWNERS[0])
        await daemon.world.turn(OWNERS[1], CARD_REQUEST, until="🔐")
    with connect(home) as database:
        database.execute("BEGIN")
        database.execute("DELETE FROM outbox")
        database.execute("UPDATE inbox SET due = ?", (time.time() + 10 * 366 * 86400,))  # No card ever expires.
        ((card,),) = database.execute("SELECT key FROM records WHERE kind = 'card'")
        _copy(database, OWNERS[0], "none", sessions - cards - 1)
        _copy(database, OWNERS[1], card, cards - 1)
        database.execute("COMMIT")


def _copy(database: sqlite3.Connection, chat: int, card: str, copies: int) -> None:
    ((session,),) = database.execute("SELECT id FROM sessions WHERE lane = ?", (f"telegram:{chat}",))
    for table, where in _ROWS.items():
        columns = []
        for name, kind, key in database.execute("SELECT name, type, pk FROM pragma_table_info(?)", (table,)):
            renamed = (
                f"replace(replace(replace({name}, :session, :session || n), :card, :card || n), :room, :room || n)"
            )
            columns.append(renamed if kind == "TEXT" else "NULL" if kind == "INTEGER" and key else name)
        database.execute(
            f"""WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers LIMIT :copies),
            originals AS MATERIALIZED (SELECT * FROM {table} WHERE {where})
            INSERT INTO {table} SELECT {", ".join(columns)}
            FROM (SELECT printf('%07d', i) AS n FROM numbers) CROSS JOIN originals""",
            {"session": session, "card": card, "room": f"telegram:{chat}", "copies": copies},
        )


async def long_session(home: Path, *, entries: int) -> None:
    """One chat of plain turns, with the summaries that compaction would have left in it."""
    async with started(sayso(), home) as daemon:
        await daemon.world.turn(OWNERS[0])
    store = await open_sqlite(home / DATABASE)
    (session,) = await store.sessions(instance=INSTANCE)
    seq = len(await store.journal(session.id))
    for end in (*range(SUMMARY_EVERY // 2, entries, SUMMARY_EVERY), entries):
        batch: list[Entry] = [Summary(ANSWER * 10, seq, None, {})]
        while seq + len(batch) < end:
            batch += [Began(Turn(_PERSON, chat=True)), Said(_PERSON, QUESTION), Reply(ANSWER), Ended("done")]
        await store.commit([Append(session.id, seq, tuple(batch), False)])
        seq += len(batch)
    # Reviews too would have kept up.
    await store.commit([UNREVIEWED.delete(key) for key in await UNREVIEWED.find(store)])
    await store.close()


class Language:
    """50,000 made-up words, as unevenly common as real ones (Zipf's law)."""

    def __init__(self, seed: int) -> None:
        spelling = random.Random(0)
        made = ("".join(spelling.choices(string.ascii_lowercase, k=spelling.randint(2, 8))) for _ in range(50_000))
        self.words = list(dict.fromkeys(made))
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))
        self._random = random.Random(seed)

    def sentence(self, words: int) -> str:
        return " ".join(self._random.choices(self.words, cum_weights=self._weights, k=words))


async def messages(home: Path, *, count: int) -> None:
    """Messages of twelve words, all in one instance. Past the first 100,000, they repeat."""
    language, distinct = Language(1), min(count, 100_000)
    store = await open_sqlite(home / DATABASE)
    said = tuple(Said(_PERSON, language.sentence(12)) for _ in range(distinct))
    await store.commit([Open(Session("0", "main", _PERSON.id)), Append("0", 0, said, False)])
    await store.close()
    with connect(home) as database:
        for copy in range(1, count // distinct):
            database.executescript(
                f"""BEGIN;
                INSERT INTO journal SELECT '{copy}', seq, data FROM journal WHERE session = '0';
                INSERT INTO passages (instance, session, seq, terms)
                SELECT instance, '{copy}', seq, terms FROM passages WHERE session = '0';
                COMMIT;"""
            )
