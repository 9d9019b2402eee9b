"""PostgreSQL keeps the store's contract, also where many writers and a network come in."""

import asyncio
import contextlib

import pytest

from sayso.core.contracts import store as op
from sayso.core.contracts.journal import Resumed
from sayso.core.contracts.outgoing import Text
from sayso.core.contracts.people import Address
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import StoreError
from sayso.core.store.suite import StoreSuite

asyncpg = pytest.importorskip("asyncpg")

from sayso.core.store.postgres import open_postgres  # noqa: E402

HERE = Address("test", "1")


@pytest.fixture
async def connect(postgres, database):
    async with contextlib.AsyncExitStack() as stack:

        async def opened(url=database):
            store = await open_postgres(url, {"PGPASSWORD": postgres.password})
            stack.push_async_callback(store.close)
            return store

        yield opened


@pytest.fixture
async def store(connect):
    return await connect()


@pytest.fixture
async def other(postgres, database):
    """Another client of the same database."""
    connection = await asyncpg.connect(database, password=postgres.password)
    yield connection
    connection.terminate()


class Wire:
    """Stands between a store and the server, and can fail at the next COMMIT."""

    def __init__(self, port):
        self.port, self.fault, self.met, self.thaw = port, None, asyncio.Event(), asyncio.Event()

    async def carry(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        deaf = False

        async def answers():
            with contextlib.closing(to_client):
                while (data := await from_server.read(65536)) and not deaf:
                    to_client.write(data)

        answering = asyncio.create_task(answers())
        with contextlib.closing(to_server), contextlib.suppress(ConnectionError):
            while data := await from_client.read(65536):
                if b"COMMIT\0" in data and (fault := self.fault):
                    self.fault, deaf = None, fault == "lose the answer"
                    self.met.set()
                    if fault == "lose the commit":
                        break
                    if fault == "freeze":
                        await self.thaw.wait()
                to_server.write(data)
        await asyncio.gather(answering, return_exceptions=True)


@pytest.fixture
async def wired(postgres, database, connect):
    wire = Wire(postgres.port)
    server = await asyncio.start_server(wire.carry, "127.0.0.1", 0)
    yield wire, await connect(database.replace(f":{postgres.port}/", f":{server.sockets[0].getsockname()[1]}/"))
    wire.thaw.set()
    server.close()


async def waiting_for_locks(other, count):
    while await other.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted") < count:
        await asyncio.sleep(0.01)


class TestPostgres(StoreSuite):
    pass


@pytest.mark.parametrize("fault", ["lose the answer", "lose the commit"])
async def test_a_commit_that_got_no_answer_is_applied_once_and_is_no_conflict(wired, fault):
    wire, store = wired
    await store.commit([op.Open(Session("s", "main", "1"))])
    wire.fault = fault
    await store.commit([op.Append("s", 0, (Resumed(),), True), op.Count("n", 1), op.Send(HERE, Text("hi"))])
    assert wire.met.is_set()
    assert (len(await store.journal("s")), len(await store.outbox(HERE))) == (1, 1)
    assert await store.counters("n") == {"n": 1}


async def test_a_later_row_never_shows_before_an_earlier_one(wired, store, other):
    wire, slow = wired
    wire.fault = "freeze"
    first = asyncio.create_task(slow.commit([op.Send(HERE, Text("first"))]))
    await wire.met.wait()
    second = asyncio.create_task(store.commit([op.Send(HERE, Text("second"))]))
    await waiting_for_locks(other, 1)
    assert await store.outbox(HERE) == []
    wire.thaw.set()
    await asyncio.gather(first, second)
    assert [row.send.message.markdown for row in await store.outbox(HERE)] == ["first", "second"]


async def test_a_frozen_writer_loses_its_locks_and_writes_once_when_it_wakes(wired, store):
    wire, frozen = wired
    wire.fault = "freeze"
    late = asyncio.create_task(frozen.commit([op.Count("n", 1)]))
    await wire.met.wait()
    await store.commit([op.Count("n", 10)])
    wire.thaw.set()
    await late
    assert await store.counters("n") == {"n": 11}


async def test_both_sides_of_a_deadlock_get_through(store, other):
    await store.commit([op.Count(key, 0) for key in ("a", "b", "gate")])
    async with other.transaction():
        await other.execute("UPDATE counters SET amount = 0 WHERE key = 'gate'")
        both = asyncio.gather(*(store.commit([op.Count(key, 1) for key in (x, "gate", y)]) for x, y in ("ab", "ba")))
        await waiting_for_locks(other, 2)
    await both
    assert await store.counters("") == {"a": 2, "b": 2, "gate": 2}


async def test_processes_that_start_together_migrate_once(connect):
    stores = await asyncio.gather(*(connect() for _ in range(4)))
    await asyncio.gather(*(store.commit([op.Count("n", 1)]) for store in stores))
    assert await stores[0].counters("n") == {"n": 4}


async def test_calls_wait_for_a_restart_and_give_up_on_a_long_absence(postgres, store):
    await store.commit([op.Count("n", 1)])
    postgres.stop(crash=True)
    try:
        store.database.patience = 0.2
        with pytest.raises(StoreError, match=r"Can't use PostgreSQL at 127\.0\.0\.1"):
            await store.commit([op.Count("n", 100)])
        store.database.patience = float("inf")  # Recovery syncs every test's database, which can take a while.
        waiting = asyncio.create_task(store.commit([op.Count("n", 1)]))
    finally:
        await postgres.start()
    await waiting
    assert await store.counters("n") == {"n": 2}


async def test_a_value_that_can_never_be_stored_is_not_a_reason_to_wait(store):
    with pytest.raises(ValueError, match="can't store this"):
        await store.commit([op.Count("n", 1), op.Claim("a\0b")])
    assert (await store.counters(""), await store.session("a\0b")) == ({}, None)


async def test_a_search_uses_the_index(store, other):
    await other.execute("SET enable_seqscan = off")
    plan = await other.fetch("EXPLAIN SELECT id FROM passages WHERE postings(instance, terms) @> postings('a', 'b')")
    assert "passages_postings" in str(plan)


async def test_no_upgrade_begins_while_a_process_of_the_cluster_runs(connect, store, other):
    await other.execute("SET application_name = 'sayso node worker@old'")
    await connect()
    await other.execute("UPDATE schema_version SET version = version - 1")
    with pytest.raises(StoreError, match=r"an earlier Sayso still uses it.*stop worker@old"):
        await connect()


async def test_a_newer_format_and_a_wrong_password_are_named_without_the_password(connect, store, other, database):
    await other.execute("UPDATE schema_version SET version = 999")
    with pytest.raises(StoreError, match=r"newer Sayso \(format 999"):
        await connect()
    for login, cause in (("sayso:hunter2@", "password authentication failed"), ("sayso:hunter2/x@", "can't be read")):
        with pytest.raises(StoreError, match=cause) as refused:
            await connect(database.replace("sayso@", login))
        assert "hunter2" not in str(refused.value)
