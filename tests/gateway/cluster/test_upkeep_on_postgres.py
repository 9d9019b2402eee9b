"""Backup, restore, health and repair on PostgreSQL."""

import re

import pytest

from tests.gateway.health.probing import health
from tests.standins.model import do
from tests.standins.server import until

asyncpg = pytest.importorskip("asyncpg")


async def test_a_backup_holds_the_database_and_a_repair_mends_it(daemon, telegram, model, postgres, database):
    async def execute(*statements):
        connection = await asyncpg.connect(database, password=postgres.password)
        for statement in statements:
            await connection.execute(statement)
        await connection.close()

    daemon.env["PGPASSWORD"] = postgres.password
    await daemon.start(store={"url": database})
    await telegram.say("the boiler is in the cellar")
    await telegram.reply("Echo:")
    await telegram.say(do("shell", command="touch it"))
    await telegram.card()
    made = await daemon.cli("backup", "b.tgz")
    assert made.code == 0 and "Not in it" not in made.out, made
    await daemon.kill()

    await execute("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    assert "sayso migrate --to" in (await daemon.cli("restore", "-y", "b.tgz")).out
    assert (await daemon.cli("migrate", "--to", database)).code == 0
    await daemon.start()
    await telegram.reply("It may have been done since, so I stopped it")
    await telegram.say("and now")
    await telegram.reply("and now")
    assert "in the cellar" in model.seen()
    await health(daemon)

    await execute("ALTER TABLE journal RENAME TO elsewhere")
    await health(daemon, "store")
    await telegram.say("meanwhile")
    await until(lambda: len(re.findall(r"ERROR \[\w+\] .*journal", daemon.log)) > 3, lambda: daemon.log)
    await execute("ALTER TABLE elsewhere RENAME TO journal")
    await telegram.reply("Echo: meanwhile")
    assert not any("is stuck" in text for text in telegram.texts())  # It was the store that failed, not the session.
    await execute("UPDATE journal SET data = '{' WHERE seq = 1")
    await daemon.restart()
    await telegram.say("is it stuck")
    await telegram.reply("Stored rows can't be read")
    await health(daemon, "rows")
    await daemon.kill()
    repaired = await daemon.cli("repair", "-y")
    assert "Rows to set aside from journal: 1" in repaired.out, repaired
    await daemon.start()
    await telegram.reply("Echo: is it stuck")
    await health(daemon)


async def test_a_row_that_only_a_worker_meets_is_told_through_a_gateway(cluster, telegram, postgres, database):
    members = telegram.dm(telegram.member)
    await cluster.start("gateway", "worker")
    await telegram.say("first", user=telegram.member)
    await telegram.reply("Echo: first", members)
    connection = await asyncpg.connect(database, password=postgres.password)
    await connection.execute(
        "INSERT INTO inbox (key, session, batch, due, data) SELECT 'cut', id, '', 0, '{' FROM sessions"
    )
    await connection.close()
    await telegram.say("second", user=telegram.member)
    await telegram.reply("Echo: second", members)
    await telegram.reply("Stored rows can't be read: inbox cut")
