"""The search of all sessions stays right through an erasure, a backup, a repair and a move to PostgreSQL."""

import json

from tests.history import ADA, BOB, chat, store_in, turn


async def found(daemon, words):
    listed = await daemon.cli("sessions", "list", "--json", "--search", words)
    assert (listed.code, listed.err) == (0, "")
    return [row["id"] for row in json.loads(listed.out)]


async def fill(daemon):
    await store_in(daemon, *chat("a", turn(ADA, "kiwi zucchini")), *chat("b", turn(BOB, "kiwi"), title="Rhubarb"))


async def test_an_erased_person_leaves_no_word_in_the_index_and_a_restore_brings_them_back(daemon):
    await fill(daemon)
    assert (await daemon.cli("backup", "b.tgz")).code == 0
    assert (await daemon.cli("people", "erase", ADA.id, "--yes")).code == 0
    assert await found(daemon, "kiwi") == ["b"]
    stored = b"".join(path.read_bytes() for path in daemon.home.glob("sayso.db*"))
    assert b"ucchini" not in stored and ADA.id.encode() not in stored
    assert (await daemon.cli("restore", "b.tgz", "--yes")).code == 0
    assert await found(daemon, "zucch") == ["a"]


async def test_a_repair_rebuilds_a_damaged_index(daemon):
    await fill(daemon)
    ((page,),) = daemon.query("SELECT rootpage FROM sqlite_master WHERE name = 'landmarks'")
    ((size,),) = daemon.query("PRAGMA page_size")
    with (daemon.home / "sayso.db").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert "is damaged" in (await daemon.cli("sessions", "list", "--search", "kiwi")).err
    assert "Repaired." in (await daemon.cli("repair", "--yes")).out
    assert (await found(daemon, "kiwi"), await found(daemon, "rhubarb")) == (["b", "a"], ["b"])


async def test_the_index_moves_to_postgres(daemon, postgres, database):
    await fill(daemon)
    daemon.env["PGPASSWORD"] = postgres.password
    assert (await daemon.cli("migrate", "--to", database)).code == 0
    daemon.configure(store={"url": database})
    assert (await daemon.cli("sessions", "delete", "b", "--yes")).code == 0
    assert await found(daemon, "kiw") == ["a"]
