"""Sessions that a test stores directly, where typing them would take too long."""

import time

from sayso.core.contracts.journal import Began, Ended, Reply, Said
from sayso.core.contracts.people import Person
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Append, Open
from sayso.core.contracts.turns import Turn
from sayso.core.store.database import Statement
from sayso.core.store.sqlite import open_sqlite

ADA, BOB = Person("telegram:7", "Ada", "member"), Person("slack:U2", "Bob", "member")


def turn(person, text, answer="Noted.", at=None):
    at = at or time.time()
    return (Began(Turn(person), at=at), Said(person, text, at=at), Reply(answer, at=at), Ended("done", at=at))


def chat(session_id, *turns, agent="main", **fields):
    """The operations that store a session with these turns, in an instance of its own."""
    entries = tuple(entry for one in turns for entry in one)
    return [Open(Session(session_id, agent, f"of {session_id}", **fields)), Append(session_id, 0, entries, False)]


async def store_in(daemon, *ops, sql=""):
    store = await open_sqlite(daemon.home / "sayso.db")
    try:
        await store.commit(ops)
        if sql:
            await store.database.write([Statement(sql, ())])
    finally:
        await store.close()
