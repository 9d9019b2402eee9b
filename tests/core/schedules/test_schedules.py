"""Jobs, through the real daemon."""

import asyncio
import contextlib
import json
import re
import sqlite3
import time

from sayso.core.contracts.inbox import Ask, Stop
from sayso.core.contracts.journal import Said
from sayso.core.contracts.people import LOCAL_OWNER
from sayso.core.contracts.store import Ingest
from sayso.core.contracts.turns import Turn
from sayso.core.store.sqlite import open_sqlite
from tests.chatting import ask
from tests.core.schedules.scheduling import jobs, schedule
from tests.standins.model import Answer, do, text_of
from tests.standins.server import until

OCCURRENCES = "SELECT data FROM records WHERE kind = 'occurrence' ORDER BY at"


async def test_a_reminder_needs_no_model_and_joins_the_history(daemon, telegram, model):
    await daemon.start()
    await telegram.say("/schedule")
    await telegram.reply("Nothing is scheduled")
    await telegram.say("/schedule remind at teatime: tea")
    await telegram.reply("can't read the time")
    await schedule(telegram, "remind me in 1s: remind me of **tea**")
    assert (await telegram.reply("⏰")).text == "⏰ Reminder\n\nremind me of tea"
    assert not model.requests
    await telegram.say("what was that?")
    await telegram.reply("what was that?")
    assert "> remind me of **tea**" in model.seen()
    await telegram.say("/schedule")
    await telegram.reply("finished. Last run: done; delivery: sent")


async def test_a_run_that_is_asked_for_or_falls_due_during_the_last_answer_is_skipped(daemon, telegram, model):
    await daemon.start()
    model.play(Answer("All is well.", hold=(held := asyncio.Event())))
    job = await schedule(telegram, "in 3s: check the disk")
    due = time.time() + 3
    await telegram.say(f"/schedule run {job}")
    await until(lambda: model.requests)
    assert (await daemon.cli("schedule", "run", job)).out == f"{job}: skipped. The run before it had not ended.\n"
    await until(lambda: time.time() > due)
    held.set()
    await until(lambda: len(daemon.query(OCCURRENCES)) == 3)
    await daemon.settled()
    assert [run["status"] for run in (await jobs(daemon))[job]["runs"]] == ["done", "skipped", "skipped"]
    assert len(model.requests) == 1

    assert (await daemon.cli("schedule", "run", job)).out == f"{job}: started.\n"
    await telegram.reply("⏰", count=2)


async def test_a_job_asks_with_its_makers_rights_and_makes_no_jobs(daemon, telegram, model):
    member = telegram.dm(telegram.member)
    await daemon.start()
    work = f"{do('shell', command='touch made; echo made')}\n{do('schedule', action='remind', when='in 1m', text='x')}"
    await telegram.say(do("schedule", action="add", when="0 9 1 1 * Europe/Berlin", text=work), user=telegram.member)
    await telegram.click(await telegram.card("When: 0 9 1 1 * Europe/Berlin"), "Approve")
    job = re.search(r"Scheduled `?(\w+)", (await telegram.reply("09:00 Europe/Berlin", member)).text)[1]
    await telegram.say(f"/schedule run {job}")
    await telegram.reply("There is no job")  # It belongs to another chat.
    await telegram.say(f"/schedule run {job}", user=telegram.member)
    card = await telegram.card(f"through the scheduled job {job}")
    assert "Member (telegram:1002)" in card.text
    await telegram.say(f"/schedule run {job}", user=telegram.member)
    await telegram.reply(f"Skipped {job}. The run before it had not ended.", member)
    await daemon.settled()
    await daemon.restart()
    await telegram.click(card, "Approve")
    answer = (await telegram.reply("⏰", member)).text
    assert "Result: made" in answer and "can't create or start jobs" in answer
    assert (daemon.workspace("telegram:1002") / "made").exists()

    model.play("SILENT")
    assert (await daemon.cli("schedule", "run", job)).out == f"{job}: started.\n"
    await daemon.settled()
    runs = (await jobs(daemon))[job]["runs"]
    assert sorted((run["status"], run["delivery"]) for run in runs) == [
        ("done", "nothing to send"),
        ("done", "sent"),
        ("skipped", "nothing to send"),
    ]
    assert sum("⏰" in text for text in telegram.texts(member)) == 1
    last_answer, _ = model.requests[-1]["messages"][1:]  # It doesn't pay for earlier runs.
    assert "Your last answer for this job:\n> Result: made" in text_of(last_answer)


async def test_downtime_gives_one_late_run_and_delivery_is_its_own_status(daemon, telegram):
    await daemon.start()
    job = await schedule(telegram, "remind every 1h: stretch")
    await daemon.settled()
    await daemon.kill()
    with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db")) as database, database:  # Five hours pass.
        for key in ("$.due", "$.when.first"):
            shift = "json_set(data, :key, json_extract(data, :key) - 18000)"
            database.execute(f"UPDATE records SET data = {shift} WHERE kind = 'job'", {"key": key})
        database.execute("UPDATE inbox SET due = due - 18000, key = 'earlier'")
    await daemon.start()
    await telegram.reply("late: it was due")
    await daemon.settled()
    assert sum("stretch" in text for text in telegram.texts()) == 1
    telegram.blocked.add(telegram.owner)
    await daemon.cli("schedule", "run", job)
    await daemon.settled()
    late, failed = (await jobs(daemon))[job]["runs"]
    assert (late["late"], failed["late"], failed["status"]) == (True, False, "done")
    assert failed["delivery"].startswith("failed: Forbidden")


async def test_the_command_line_manages_jobs_with_or_without_a_daemon(daemon, telegram):
    daemon.configure(schedules={"shortest": 1, "max_jobs": 1, "timezone": "Asia/Tokyo"})
    added = await daemon.cli("schedule", "add", "every 1s", "ping", "--kind", "reminder", "--deliver", "telegram:1001")
    job = re.match(r"Scheduled (\w+): next .* Asia/Tokyo. Jobs run while", added.out)[1]
    await daemon.start()
    await telegram.reply("ping", count=2)
    refused = await daemon.cli("schedule", "add", "in 1h", "more", "--deliver", "telegram:1001")
    assert refused.code == 1 and "limit of 1 jobs" in refused.err
    misspelt = await daemon.cli("schedule", "add", "in 1h", "more", "--deliver", "telegran:1001")
    assert misspelt.code == 1 and "the running platforms are telegram" in misspelt.err
    assert (await daemon.cli("schedule", "pause", job)).out == f"{job}: paused.\n"
    await daemon.settled()
    assert not daemon.query("SELECT 1 FROM inbox")
    count = len(telegram.sent)
    await daemon.cli("schedule", "resume", job)
    await until(lambda: len(telegram.sent) > count)
    await daemon.cli("schedule", "remove", job)
    await daemon.settled()
    assert not await jobs(daemon) and not daemon.query("SELECT 1 FROM inbox")
    assert not daemon.query("SELECT 1 FROM records WHERE kind = 'occurrence'")
    nowhere = await daemon.cli("ask", do("schedule", action="remind", when="in 1h", text="tea"))
    assert "A reminder needs a chat" in nowhere.out


async def test_cron_triggers_follow_agent_py(daemon, telegram, tmp_path):
    def declare(*triggers):
        (tmp_path / "agent.py").write_text(
            "from sayso import Agent, Cron\n"
            "async def handle(payload, agent): return f'Handled {payload}'\n"
            f"agent = Agent(handler=handle, triggers=[{', '.join(triggers)}])\n"
        )

    digest = "Cron('0 9 * * *', 'Write the digest', zone='Europe/Berlin', deliver='telegram:1001')"
    declare(digest, "Cron('0 0 1 1 *', payload=7, deliver='telegram:1001')")
    await daemon.start(agents={"main": {"dir": str(tmp_path)}})
    await until(lambda: len(daemon.query("SELECT 1 FROM inbox")) == 2)
    first, second = await jobs(daemon)
    await asyncio.gather(daemon.cli("schedule", "run", first), daemon.cli("schedule", "run", second))
    await telegram.reply("Echo: ")
    await telegram.reply("Handled 7")
    by_hand = await daemon.cli("schedule", "remove", first)
    assert by_hand.code == 1 and "take it out of agent.py" in by_hand.err
    await daemon.cli("schedule", "pause", first)
    declare(digest)
    await daemon.restart()
    await until(lambda: not daemon.query("SELECT 1 FROM inbox"))
    assert {key: job["state"] for key, job in (await jobs(daemon)).items()} == {first: "paused"}


async def test_an_answer_joins_the_history_of_the_agent_that_answers_in_that_chat(daemon, telegram, model, tmp_path):
    agents = {name: {"dir": str(tmp_path)} for name in ("news", "ops")}
    await daemon.start(agents=agents, routes=[{"chat": "#ops", "agent": "ops"}])
    group = await telegram.say("hello", place=telegram.group(), mention=True)
    await telegram.reply("hello", group)
    assert daemon.query("SELECT instance FROM sessions") == [(f"ops/{telegram.id_of(group.chat)}",)]
    for place in (telegram.dm(), group):
        chat = telegram.id_of(place.chat)
        await daemon.cli("schedule", "add", "in 0.1s", "Headlines", "--agent", "news", "--deliver", chat)
        await telegram.reply("⏰", place)
        await telegram.say("say more", place=place, mention=place == group)
        await telegram.reply("say more", place)
        assert "> ⏰ **Headlines**" in model.seen()


async def test_a_run_that_is_set_aside_stopped_or_removed_never_holds_up_its_job(daemon, telegram):
    async def while_down(session, *inputs):
        await daemon.settled()
        await daemon.kill()
        store = await open_sqlite(daemon.home / "sayso.db")
        await store.commit([Ingest(session, value) for value in inputs])
        await store.close()
        await daemon.start()
        await daemon.settled()

    def statuses():
        return [json.loads(data)["status"] for (data,) in daemon.query(OCCURRENCES)]

    async def run_to_its_card():
        await telegram.say(f"/schedule run {job}")
        await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'card' AND tag = 'waiting'"))
        await daemon.settled()
        return await telegram.card("touch made")

    await daemon.start()
    job = await schedule(telegram, f"every 1h: Do this\n{do('shell', command='touch made; echo made')}")
    aside = Ask(Turn(LOCAL_OWNER, quiet=True), (Said(LOCAL_OWNER, "How is it going?"),))
    card = await run_to_its_card()
    await while_down(f"job-{job}", aside)
    assert daemon.query("""SELECT 1 FROM journal WHERE data LIKE '%"ending":"waiting"%'""")
    assert statuses() == ["running"]
    await telegram.click(card, "Approve")
    assert "made" in (await telegram.reply("⏰")).text

    await run_to_its_card()
    await while_down(f"job-{job}", aside)
    await while_down(f"job-{job}", Stop(LOCAL_OWNER))
    assert statuses() == ["done", "stopped"]

    await run_to_its_card()
    await telegram.say(f"/schedule remove {job}")
    await telegram.reply("Removed")
    await daemon.settled()
    cards = daemon.query("SELECT tag FROM records WHERE kind = 'card' ORDER BY at")
    assert (cards, statuses()) == ([("approved",), ("cancelled",), ("cancelled",)], [])


ON_BEHALF = """
from sayso import Agent, Instance, Workflow, tool

@tool("safe")
async def keep_watch(instance: Instance) -> str:
    return await instance.schedule("every 3h", "By code")

agent = Agent(tools=[keep_watch], workflows=[Workflow("backup", [lambda ctx: "Backed up"])])
"""


def timers(daemon):
    """The text of each job that has a timer."""
    armed = """SELECT job.data ->> 'text' FROM records job JOIN inbox ON inbox.session = 'job-' || job.key
               WHERE job.kind = 'job' AND inbox.key LIKE 'job:%'"""
    return sorted(text for (text,) in daemon.query(armed))


async def test_a_members_recurring_job_asks_an_owner_however_it_is_made(daemon, telegram):
    member, group = {"user": telegram.member}, {"place": telegram.group(), "mention": True}
    theirs = telegram.dm(telegram.member)
    (daemon.folder / "agent.py").write_text(ON_BEHALF)
    await daemon.start(agents={"main": {"dir": str(daemon.folder)}})
    await telegram.say("/schedule every 1h: By command", **member, **group)
    await telegram.say("/schedule workflow 0 3 * * *: backup the photos", **member)
    await telegram.say(do("keep_watch"), **member)
    await telegram.reply("Result", theirs)
    await telegram.say(do("schedule", action="remind", when="every 1m", text="By tool"), **member)
    for words in ('Start the workflow: backup\nWith: "the photos"', "Do: By code", "Post: By tool", "Do: By command"):
        assert list((await telegram.card(words)).buttons) == ["Approve", "Deny"]
    await daemon.settled()
    assert not timers(daemon)
    [(job,)] = daemon.query("SELECT key FROM records WHERE kind = 'job' AND data LIKE '%By command%'")
    assert "waiting for an owner" in await ask(telegram, f"/schedule run {job}", **member, **group)
    await telegram.say(f"/schedule resume {job}", **member, **group)
    await daemon.settled()
    assert not timers(daemon)

    await daemon.restart()
    await telegram.click(await telegram.card("By command"), "Approve")
    await telegram.reply(f"Scheduled {job}: next", group["place"])
    await telegram.click(await telegram.card("By tool"), "Approve")
    await telegram.reply("Result: Scheduled", theirs)
    await telegram.click(await telegram.card("By code"), "Deny")
    await telegram.reply("The job “By code” was not scheduled. Owner (telegram:1001) denied it.", theirs)
    [(backup,)] = daemon.query("SELECT key FROM records WHERE kind = 'job' AND data ->> 'text' = 'backup'")
    await ask(telegram, f"/schedule remove {backup}", **member)
    await daemon.settled()
    assert timers(daemon) == ["By command", "By tool"] and len(await jobs(daemon)) == 2
    assert not daemon.query("SELECT 1 FROM records WHERE kind = 'card' AND tag = 'waiting'")

    # Their own pause is theirs to end. An owner's is not, even if they pause it again.
    for verb in ("pause", "resume"):
        await ask(telegram, f"/schedule {verb} {job}", **member, **group)
    assert "By command" in timers(daemon)
    await ask(telegram, f"/schedule pause {job}", **group)
    await ask(telegram, f"/schedule pause {job}", **member, **group)
    assert "Someone else paused" in await ask(telegram, f"/schedule run {job}", **member, **group)
    await telegram.say(f"/schedule resume {job}", **member, **group)
    await telegram.click(await telegram.card("they want it resumed", group["place"]), "Deny", user=telegram.owner)
    await telegram.reply("stays paused", group["place"])
    assert timers(daemon) == ["By tool"] and (await jobs(daemon))[job]["state"] == "paused"


async def test_a_member_gets_no_pile_of_jobs_by_a_flood_or_a_grant(daemon, telegram):
    member, theirs = {"user": telegram.member}, telegram.dm(telegram.member)
    await daemon.start()
    await telegram.say(do("schedule", action="add", when="in 1h", text="once"), **member)
    await telegram.click(await telegram.card("Do: once"), "Always allow")
    await telegram.reply("Result: Scheduled", theirs)
    for _ in range(9):
        await schedule(telegram, "in 1h: once", telegram.member)
    await schedule(telegram, "remind in 1h: tea", telegram.member)
    for when, why in (("in 1h", "already have 10 single runs"), ("every 1m", "It repeats")):
        await telegram.say(do("schedule", action="add", when=when, text="more"), **member)
        await telegram.click(await telegram.card(why), "Deny")
        await daemon.settled()

    await telegram.say("/schedule in 2h: more", **member)
    for _ in range(19):
        await telegram.say("/schedule every 1m: more", **member)
    await telegram.reply("5 of your jobs are waiting", theirs, count=15)
    await daemon.settled()
    assert len(daemon.query("SELECT 1 FROM records WHERE kind = 'card' AND tag = 'waiting'")) == 5
    assert timers(daemon) == ["once"] * 10 + ["tea"]


async def test_a_damaged_job_or_an_unknown_zone_is_told_and_breaks_nothing_else(daemon, telegram, model):
    def rewrite(job, old, new):
        with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db")) as database, database:
            database.execute("UPDATE records SET data = replace(data, ?, ?) WHERE key = ?", (old, new, job))

    await daemon.start()
    damaged = await schedule(telegram, "remind every 1h: damaged")
    zoneless = await schedule(telegram, "remind 0 * * * * Europe/Berlin: zoneless")
    sound = await schedule(telegram, "every 1h: sound")
    await daemon.settled()
    await daemon.kill()
    rewrite(damaged, '"when":', '"wh')
    rewrite(zoneless, '"Europe/Berlin"', '"Europe/Atlantis"')
    model.play(long := "Start " + "word " * 1500 + "end.")
    daemon.move_clock(3600)
    await daemon.start()
    await telegram.reply(f"The job {damaged} can't be read")
    await telegram.reply(f"The job {zoneless} won't run again until this machine knows its zone, Europe/Atlantis")
    await telegram.reply("word end.")
    await daemon.settled()
    listed = await ask(telegram, "/schedule")
    assert "damaged: remove it" in listed and "doesn't know the zone" in listed and "sound: every 1h, next" in listed
    assert (await jobs(daemon))[sound]["runs"][0]["output"] == long
    await telegram.say(f"/schedule run {sound}")
    await until(lambda: len(model.requests) == 2)
    assert long in model.seen()
    await telegram.say(f"/schedule remove {damaged}")
    await telegram.reply(f"Removed {damaged}")

    await daemon.settled()
    await daemon.kill()
    rewrite(zoneless, "Atlantis", "Berlin")
    await daemon.start()
    await until(lambda: timers(daemon) == ["sound", "zoneless"])
