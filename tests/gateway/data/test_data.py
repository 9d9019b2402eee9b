"""`sayso sessions`, retention, and erasing a person."""

import asyncio
import contextlib
import json
import os
import pty
import sqlite3
import time

import httpx

from sayso.config.load import Config
from sayso.config.operations import RetentionSettings
from sayso.config.settings import Settings
from sayso.core.contracts.store import Claim
from sayso.core.store.sqlite import open_sqlite
from sayso.gateway.data.retention import sweep
from sayso.gateway.http.endpoint import find_daemon
from tests.daemon import SAYSO
from tests.standins.model import do
from tests.standins.server import until

AGENT = """
import sayso
agent = sayso.Agent(triggers=[sayso.Webhook("hook", secret_env="HOOK_SECRET")])
"""


async def test_sessions_are_listed_shown_exported_and_deleted_beside_the_daemon(daemon, telegram, model):
    await daemon.start()
    await telegram.say("quinces")
    await telegram.reply("Echo: quinces")
    (row,) = json.loads((await daemon.cli("sessions", "list", "--json")).out)
    assert (row["instance"], row["title"]) == ("main/telegram:1001", "quinces")
    assert "> Echo: quinces" in (await daemon.cli("sessions", "show", row["id"][:5])).out
    await daemon.cli("sessions", "export", row["id"], "-o", "out.json")
    assert json.loads((daemon.folder / "out.json").read_text())["session"]["id"] == row["id"]
    assert "No sessions start with 'zz'" in (await daemon.cli("sessions", "show", "zz")).err

    await telegram.say(do("shell", command="touch it"))
    await telegram.card()
    assert "has a waiting card" in (await daemon.cli("sessions", "delete", "-y", row["id"])).err
    assert (await daemon.cli("sessions", "delete", "-y", "--force", row["id"])).code == 0
    assert not any(b"quince" in path.read_bytes() for path in daemon.home.glob("sayso.db*"))
    assert json.loads(daemon.query("SELECT data FROM records WHERE kind = 'audit'")[0][0])["result"] == "cancelled"
    await telegram.say("afresh")
    await telegram.reply("Echo: afresh")
    assert "quinces" not in str(model.requests[-1])


async def test_finished_work_is_swept_and_conversations_and_waiting_cards_are_not(daemon, telegram, model):
    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(AGENT)
    daemon.env["HOOK_SECRET"] = "a-hook-secret"
    await daemon.start(retention={"work": "1s"}, agents={"hooked": {"dir": str(folder)}})
    await telegram.say(do("shell", command="touch a; echo decided"))
    await telegram.click(await telegram.card(), "Approve")
    await telegram.reply("Result: decided")
    await telegram.say(do("task", prompt="a chore"))
    await telegram.reply("a chore")
    await telegram.say(do("shell", command="touch waiting"))
    waiting = await telegram.card("touch waiting")
    endpoint = find_daemon(daemon.home)
    async with httpx.AsyncClient(base_url=endpoint.url, trust_env=False, timeout=30) as http:
        hook = await http.post("/webhooks/hooked/hook", json={}, headers={"Authorization": "Bearer a-hook-secret"})
        asked = await http.post("/agents/main/api", json={"message": "hi"}, headers=endpoint.headers)
        assert (hook.status_code, asked.status_code) == (202, 200)

    work = "SELECT kind, tag FROM records WHERE kind IN ('card', 'request', 'outcome', 'task')"
    await until(lambda: daemon.query(work) == [("card", "waiting")], lambda: str(daemon.query(work)))
    sessions = "SELECT instance FROM sessions ORDER BY 1"
    await until(lambda: daemon.query(sessions) == [("main/api",), ("main/telegram:1001",)])
    assert daemon.query("SELECT COUNT(*) FROM records WHERE kind = 'card_copy'") == [(1,)]
    assert daemon.query("SELECT COUNT(*) FROM records WHERE kind = 'audit'") == [(3,)]

    calls = len(model.requests)
    await daemon.restart(retention={"sessions": "1s"})
    await until(lambda: daemon.query(sessions) == [("main/telegram:1001",)])
    assert len(model.requests) == calls
    await telegram.click(waiting, "Approve")
    await until((daemon.workspace() / "waiting").exists)
    await until(lambda: not daemon.query("SELECT 1 FROM journal UNION SELECT 1 FROM passages"))


PATIENT = """
import asyncio, pathlib
from sayso import Agent, Approval, Prompt, Workflow

def first(ctx):
    return Prompt("remember medlars")

def wait(ctx):
    return Approval("Go on?")

def second(ctx):
    return Prompt("and now")

async def handler(payload, instance):
    await instance.task("a chore")
    (here := pathlib.Path(__file__)).with_name("asked").touch()
    while not here.with_name("go").exists():
        await asyncio.sleep(0.05)

agent = Agent(handler=handler, workflows=[Workflow("slow", [first, wait, second])])
"""


async def test_a_workflow_and_a_handler_keep_their_sessions_until_they_end(daemon, telegram, model):
    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(PATIENT)
    await daemon.start(retention={"work": "1s"}, agents={"slow": {"dir": str(folder)}})
    endpoint = await until(lambda: find_daemon(daemon.home))
    async with httpx.AsyncClient(base_url=endpoint.url, headers=endpoint.headers, trust_env=False, timeout=60) as http:
        run = {"workflow": "slow", "agent": "slow", "id": "w", "deliver": "telegram:1001"}
        assert (await http.post("/workflows/runs", json=run)).is_success
        card = await telegram.card("Go on?")
        asking = asyncio.create_task(http.post("/agents/slow/h", json={"payload": {}}))
        await until((folder / "asked").exists)
        sessions = "SELECT id FROM sessions WHERE instance LIKE 'slow/%' ORDER BY 1"
        before = daemon.query(sessions)
        await telegram.say(do("task", prompt="a later errand"))
        await telegram.reply("a later errand")
        await until(lambda: daemon.query("SELECT COUNT(*) FROM sessions WHERE instance LIKE 'main/%'") == [(1,)])
        assert daemon.query(sessions) == before
        (folder / "go").touch()
        assert (await asking).is_success
    await telegram.click(card, "Approve")
    await telegram.reply("Echo: and now")
    assert "medlars" in str(model.requests[-1])
    await until(lambda: len(daemon.query(sessions)) <= 1, lambda: str(daemon.query(sessions)))
    results = "SELECT kind FROM records WHERE kind IN ('workflow_run', 'request', 'outcome')"
    await until(lambda: not daemon.query(results), lambda: str(daemon.query(results)))


async def test_erasing_a_person_spares_those_whom_a_route_sends_to_their_instance(daemon, telegram):
    member, who = telegram.member, telegram.id_of(telegram.member)
    await daemon.start(approvals={"mode": "off"}, routes=[{"platform": "telegram", "id": who}])
    await telegram.say("zebrafruit", user=member)
    await telegram.reply("zebrafruit", telegram.dm(member))
    await telegram.say(do("write_file", path="plums.txt", content="plums"))
    await telegram.reply("Result")
    await telegram.say(do("write_file", path="pears.txt", content="pears"))
    await telegram.reply("Wrote pears.txt")
    await telegram.say("/undo")
    await telegram.reply("Removed: pears.txt")
    await daemon.settled()
    erased = await daemon.cli("people", "erase", who, "--yes")
    assert list(daemon.home.rglob("pears.txt"))
    assert f"which --shared erases: main/{who}" in erased.out
    assert daemon.query("SELECT lane FROM sessions") == [("telegram:1001",)]
    assert (daemon.workspace(who) / "plums.txt").exists()
    assert daemon.query("SELECT tag FROM records WHERE kind = 'audit'") == [("telegram:1001",)] * 3
    await daemon.cli("people", "erase", who, "--yes", "--shared")
    assert not (daemon.workspace(who) / "plums.txt").exists() and not list(daemon.home.rglob("pears.txt"))


async def test_claims_outlast_the_platforms_look_back_however_short_the_retention(monkeypatch, tmp_path):
    store, now = await open_sqlite(None), time.time()
    for days in (7.9, 8.1):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: now - days * 86400)
            await store.commit([Claim(str(days))])
    await sweep(Config(tmp_path, Settings(retention=RetentionSettings(work=1)), {}, frozenset()), store)
    assert [await store.claimed("7.9"), await store.claimed("8.1")] == [True, False]
    await store.close()


async def test_erasing_a_person_leaves_no_byte_of_their_words_and_all_of_the_others(daemon, telegram):
    member, group = telegram.member, telegram.group()
    who, dm = telegram.id_of(member), telegram.dm(member)
    await daemon.start(approvals={"mode": "off"})
    for number, line in enumerate(
        (
            do("memory", action="add", target="user", content="likes zebrafruit"),
            do("memory", action="add", target="memory", content="zebrafruit season"),
            do("write_file", path="list.txt", content="zebrafruit"),
            do("shell", command="echo more zebrafruit > list.txt"),
            do("schedule", action="remind", when="in 2h", text="buy zebrafruit"),
        ),
        1,
    ):
        await telegram.say(line, user=member)
        await telegram.reply("Result", dm, count=number)
    await telegram.say("about yakberries", user=member, place=group, mention=True)
    await telegram.reply("yakberries", group)
    await telegram.say("noted", place=group, mention=True)
    await telegram.reply("noted", group)
    await telegram.say("psst zebrafruit", user=member, place=group)
    await telegram.say("my own plums")
    await telegram.reply("Echo: my own plums")
    await daemon.settled()

    def holding(word):
        return [path.name for path in daemon.home.rglob("*") if path.is_file() and word in path.read_bytes()]

    planned = await daemon.cli("people", "erase", who, "--dry-run")
    assert all(kind in planned.out for kind in ("scheduled jobs", "undo histories", "overheard", "audit")), planned
    assert {"USER.md", "MEMORY.md", "list.txt"} <= set(holding(b"zebrafr"))
    erased = await daemon.cli("people", "erase", who, "--yes")
    assert "which --shared erases" in erased.out and "config.toml" in erased.out
    assert holding(b"zebrafr") == [] and holding(b"yakberr")
    await daemon.cli("people", "erase", who, "--yes", "--shared")
    assert holding(b"yakberr") == [] and holding(b"my own plums")
    await telegram.say("still here", place=group, mention=True)
    await telegram.reply("still here", group)


async def test_what_is_overheard_during_an_erasure_is_not_written_over(daemon, telegram):
    await daemon.start()
    await telegram.say("zebrafruit", user=telegram.member, place=telegram.group())
    await telegram.say("plums", place=telegram.group())
    overheard = "SELECT data FROM records WHERE kind = 'nearby'"
    await until(lambda: "plums" in str(daemon.query(overheard)))
    await daemon.kill()
    with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db")) as database:
        # Until it is committed, this change is unseen by the command, and holds up its write.
        database.execute(
            "UPDATE records SET data = replace(data, 'plums', 'pears'), version = version + 1 WHERE kind = 'nearby'"
        )
        arguments = ("people", "erase", telegram.id_of(telegram.member), "--yes")
        process = await asyncio.create_subprocess_exec(
            *SAYSO, *arguments, env=daemon.env, stdout=asyncio.subprocess.PIPE
        )
        await process.stdout.readuntil(b"overheard")
        database.commit()
    printed, _ = await process.communicate()
    assert b"That has changed meanwhile." in printed and b"Erased." in printed
    [(lines,)] = daemon.query(overheard)
    assert "pears" in lines and "zebrafruit" not in lines


@contextlib.asynccontextmanager
async def at_a_terminal(daemon, *arguments):
    """Runs a command, and gives a function that types an answer and returns what is then printed."""
    ours, theirs = pty.openpty()
    process = await asyncio.create_subprocess_exec(
        *SAYSO,
        *arguments,
        env=daemon.env,
        stdin=theirs,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )

    async def answer(typed=""):
        os.write(ours, typed.encode())
        try:
            return (await process.stdout.readuntil(b"[y/N]")).decode()
        except asyncio.IncompleteReadError as ended:
            await process.wait()
            return ended.partial.decode()

    try:
        yield answer
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
        os.close(ours)
        os.close(theirs)


async def test_the_command_line_erases_only_what_it_has_shown(daemon, telegram):
    member, dm = {"user": telegram.member}, telegram.dm(telegram.member)
    await daemon.start()

    async def say(text, answer):
        await telegram.say(text, **member)
        await telegram.reply(answer, dm)
        await daemon.settled()

    await say("quinces", "Echo: quinces")
    ((session,),) = daemon.query("SELECT id FROM sessions")
    async with at_a_terminal(daemon, "sessions", "delete", session[:5]) as answer:
        assert "quinces" in await answer()
        await say("one more thing", "Echo: one more thing")
        assert "nothing was erased" in await answer("y\n")
    async with at_a_terminal(daemon, "people", "erase", telegram.id_of(telegram.member)) as answer:
        assert "scheduled jobs" not in await answer()
        await say("/schedule remind in 2h: tea", "Scheduled")
        assert "scheduled jobs" in await answer("y\n")
        assert daemon.query("SELECT 1 FROM journal")
        assert "Erased." in await answer("y\n")
    assert not daemon.query("SELECT 1 FROM journal")

    (folder := daemon.home / "skills" / "brew").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Make tea\n---\nSteep.\n")
    (folder / "recipes.md").write_text("The only copy.")
    async with at_a_terminal(daemon, "skills", "remove", "brew") as answer:
        assert "recipes.md" in await answer()
        await answer("n\n")
    assert folder.exists()
    assert "recipes.md" in (await daemon.cli("skills", "remove", "brew")).out
    assert not folder.exists()
