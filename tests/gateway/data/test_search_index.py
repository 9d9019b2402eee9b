"""The search of all sessions stays right through an erasure, a backup, a repair and a move to PostgreSQL."""

import json

from sayso.core.store import backfill
from sayso.core.store.sqlite import open_sqlite
from tests.history import ADA, BOB, chat, store_in, turn
from tests.standins.server import until


async def found(daemon, words):
    listed = await daemon.cli("sessions", "list", "--json", "--search", words)
    assert (listed.code, listed.err) == (0, "")
    return [row["id"] for row in json.loads(listed.out)]


def stored(daemon):
    return b"".join(path.read_bytes() for path in daemon.home.glob("sayso.db*"))


async def fill(daemon):
    await store_in(daemon, *chat("a", turn(ADA, "kiwi zucchini")), *chat("b", turn(BOB, "kiwi"), title="Rhubarb"))


async def test_an_erased_person_leaves_no_word_in_the_index_and_a_restore_brings_them_back(daemon):
    await fill(daemon)
    assert (await daemon.cli("backup", "b.tgz")).code == 0
    assert (await daemon.cli("people", "erase", ADA.id, "--yes")).code == 0
    assert await found(daemon, "kiwi") == ["b"]
    assert b"ucchini" not in stored(daemon) and ADA.id.encode() not in stored(daemon)
    assert (await daemon.cli("restore", "b.tgz", "--yes")).code == 0
    assert await found(daemon, "zucch") == ["a"]


async def test_words_in_a_shared_session_are_found_until_that_is_erased_too(daemon):
    await store_in(daemon, *chat("shared", turn(BOB, "kiwi"), turn(ADA, "zucchini"), title="Rhubarb"))
    assert "which --shared erases: shared" in (await daemon.cli("people", "erase", ADA.id, "--yes")).out
    assert await found(daemon, "zucch") == ["shared"]
    assert (await daemon.cli("people", "erase", ADA.id, "--shared", "--yes")).code == 0
    assert [word for word in (b"ucchini", b"hubarb", ADA.id.encode()) if word in stored(daemon)] == []


async def test_a_secret_is_never_indexed_and_forgetting_wipes_the_rest(daemon, telegram):
    daemon.env["SHOP_TOKEN"] = "Quetzal-7731-Xylophone"
    await daemon.start()
    await telegram.say("Zucchini costs Quetzal-7731-Xylophone")
    await telegram.reply("Echo: Zucchini")
    await daemon.settled()
    assert await found(daemon, "zucch") and b"uetzal" not in stored(daemon)
    await telegram.say("/forget history")
    await telegram.click(await telegram.reply("press Erase"), "Erase")
    await until(lambda: b"ucchini" not in stored(daemon))
    assert await found(daemon, "zucch") == []


async def test_indexing_goes_on_after_a_kill_and_while_people_write(daemon, telegram):
    turns = [turn(ADA, f"kiwi {number}") for number in range(4000)]
    await store_in(daemon, *chat("long", *turns))
    store = await open_sqlite(daemon.home / "sayso.db")
    await backfill.start_over(store.database)
    await store.close()
    await daemon.start()
    await until(lambda: daemon.query("SELECT 1 FROM sessions WHERE backfill_from IS NOT 0"))
    await daemon.kill()
    await daemon.start()
    await telegram.say("Rhubarb")
    await telegram.reply("Echo: Rhubarb")
    await until(lambda: not daemon.query("SELECT 1 FROM sessions WHERE backfill_from IS NOT NULL"))
    assert daemon.query("SELECT COUNT(*) FROM landmarks WHERE person = 'telegram:7'") == [(3 * len(turns),)]
    assert await found(daemon, "kiwi 3999") == ["long"] and await found(daemon, "rhubarb")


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
