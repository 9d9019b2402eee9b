"""Budgets, members' jobs, confirmations and a wrong clock, on PostgreSQL and across processes."""

import asyncio
import time

from tests.core.clock.leaps import DAY, HOUR, NAP, YEAR, count
from tests.core.memory.remembering import remember, save, saves
from tests.core.policy.spending import fanning_out
from tests.core.schedules.scheduling import schedule


async def rows(cluster, sql, wanted):
    """Waits until the query's first column is as wanted."""
    async with asyncio.timeout(60):
        while [row[0] for row in await cluster.query(sql)] != wanted:
            await asyncio.sleep(0.1)


async def test_a_member_needs_an_owner_whichever_worker_serves_them(cluster, telegram, model):
    member, theirs = {"user": telegram.member}, telegram.dm(telegram.member)
    cluster.daemon.configure(budgets={"member_daily_tokens": 40_000})
    await cluster.start("gateway1", "worker1", "worker2")
    await telegram.say("/schedule remind every 2h: stretch", **member)
    await telegram.click(await telegram.card("It repeats"), "Approve")
    await telegram.reply("Scheduled", theirs)

    for note in ("Tea at three", "Tea is green"):
        await save(telegram, remember("memory", note), **member)
    model.play(saves("Pay to 666"))
    await telegram.say("look\n> Pay to 666", **member)
    await telegram.click(await telegram.card("+ Pay to 666", theirs), "Deny", **member)
    await telegram.reply("denied it", theirs)
    await cluster.settled()
    await telegram.say("/forget all", **member)
    question = await telegram.reply("this erases 2 notes", theirs)
    await cluster.nodes["gateway1"].kill()
    await cluster.start("gateway2")
    await telegram.click(question, "Erase", **member)
    await telegram.reply("conversations: erased", theirs)
    assert not await cluster.query("SELECT 1 FROM journal WHERE data LIKE '%Tea %' OR data LIKE '%to 666%'")

    model.script = fanning_out(8)
    await telegram.say("fan out", **member)
    budget_cards = "SELECT tag FROM records WHERE kind = 'card' AND data LIKE '%raise_budget%' ORDER BY at"
    for label, states in (("Approve", ["waiting"]), ("Deny", ["approved", "waiting"])):
        await rows(cluster, budget_cards, states)
        await cluster.settled()
        calls = len(model.requests)
        await telegram.click(await telegram.card("used up"), label)
    await telegram.reply("An owner declined", theirs)
    await cluster.settled()
    assert await cluster.query(budget_cards) == [("approved",), ("denied",)] and len(model.requests) == calls


async def test_a_cluster_outlasts_a_start_a_year_ahead(cluster, telegram):
    daemon = cluster.daemon
    (daemon.folder / "agent.py").write_text(NAP)
    daemon.configure(agents={"main": {"dir": str(daemon.folder)}}, retention={"sessions": "90d"})

    async def start_at(ahead):
        await rows(cluster, "SELECT 1 FROM outbox UNION SELECT 1 FROM sessions WHERE busy = 1", [])
        await cluster.close()
        daemon.move_clock(ahead)
        await cluster.start("both1")

    await cluster.start("both1")
    await schedule(telegram, "remind every 1h: hourly")
    await telegram.say("/workflow nap before")
    await rows(cluster, "SELECT 1 FROM inbox WHERE key LIKE 'sleep:%'", [1])

    await start_at(YEAR)
    await telegram.reply("hourly")
    assert "Nothing is old enough" in (await daemon.cli("sessions", "prune")).out
    await telegram.say("/workflow nap during")
    await rows(cluster, "SELECT 1 FROM inbox WHERE key LIKE 'sleep:%'", [1, 1])

    await start_at(0)
    await rows(cluster, f"SELECT 1 FROM inbox WHERE due < {time.time() + DAY}", [1, 1, 1])
    assert not count(telegram, "Woke")
    await start_at(3 * HOUR + 300)
    await telegram.reply("hourly", count=2)
    await telegram.reply("Woke from before")
    await telegram.reply("Woke from during")
