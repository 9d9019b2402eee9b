"""SQLite keeps the store's contract, and refuses a file that it can't trust."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

import pytest

from sayso.core.contracts.journal import Said
from sayso.core.contracts.people import LOCAL_OWNER
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Append, Claim, Delete, Open, StoreError
from sayso.core.store.mounts import network_file_system
from sayso.core.store.sqlite import open_sqlite
from sayso.core.store.suite import StoreSuite


class TestSqlite(StoreSuite):
    @pytest.fixture(params=["file", "memory"])
    async def store(self, request, tmp_path):
        store = await open_sqlite(tmp_path / "sayso.db" if request.param == "file" else None)
        yield store
        await store.close()


@pytest.fixture
async def path(tmp_path):
    """A closed database with one message in it."""
    store = await open_sqlite(tmp_path / "sayso.db")
    await store.commit([Open(Session("s", "main", "1")), Append("s", 0, (Said(LOCAL_OWNER, "kiwi"),), False)])
    await store.close()
    return tmp_path / "sayso.db"


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(sql).fetchall()


async def test_a_sweep_does_not_hold_the_write_lock_for_a_pass_of_a_busy_event_loop_per_record(path):
    store = await open_sqlite(path)
    deletions = [Delete("card", str(number)) for number in range(5000)]
    sweep = asyncio.create_task(store.commit(deletions))
    passes = 0
    while not sweep.done():
        time.sleep(0.002)
        await asyncio.sleep(0)
        passes += 1
    await sweep
    await store.close()
    assert passes < len(deletions)


async def test_a_database_from_a_newer_version_is_refused_untouched(path):
    execute(path, "PRAGMA user_version = 999")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"written by a newer Sayso \(format 999.*Upgrade Sayso"):
        await open_sqlite(path)
    assert path.read_bytes() == before


async def test_a_file_that_is_no_database_is_refused_untouched(path):
    path.write_text("notes\n" * 1000)
    with pytest.raises(StoreError, match=r"sayso\.db is damaged .*restore a backup"):
        await open_sqlite(path)
    assert path.read_text() == "notes\n" * 1000


async def test_once_damage_is_seen_nothing_more_is_written(path):
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_master WHERE name = 'journal'")
    ((size,),) = execute(path, "PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before = path.read_bytes()
    store = await open_sqlite(path)
    try:
        with pytest.raises(StoreError, match="is damaged"):
            await store.journal("s")
        with pytest.raises(StoreError, match="won't write to it; restore a backup"):
            await store.commit([Claim("in a sound table")])
    finally:
        await store.close()
    assert path.read_bytes() == before


@pytest.mark.parametrize("loss", ["INSERT INTO postings (postings) VALUES ('delete-all')", "DELETE FROM passages"])
async def test_a_lost_index_comes_back_from_the_journal(path, loss):
    execute(path, loss)
    store = await open_sqlite(path)
    try:
        assert await store.search("main/1", "kiwi") == []
        assert await store.reindex() == 1
        assert [hit.entry.text for hit in await store.search("main/1", "kiwi")] == ["kiwi"]
    finally:
        await store.close()


@pytest.mark.parametrize(
    ("file", "kind"),
    [("/srv/a.db", ""), ("/net/home/a.db", "nfs4"), ("/net/disk/a.db", ""), ("/network/a.db", ""), ("/v/a", "smbfs")],
)
def test_a_network_share_is_told_by_the_nearest_mount(file, kind):
    mounts = {"/": "ext4", "/net": "nfs4", "/net/disk": "xfs", "/v": "smbfs"}
    assert network_file_system(Path(file), mounts) == kind


async def test_a_slow_read_leaves_the_event_loop_free(path):
    store = await open_sqlite(path)
    count = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000) SELECT MAX(i) FROM n"
    reading, rounds = asyncio.create_task(store.database.read(count)), 0
    while not reading.done():
        await asyncio.sleep(0)
        rounds += 1
    assert reading.result() == [(1_000_000,)]
    assert rounds > 3
    await store.close()
