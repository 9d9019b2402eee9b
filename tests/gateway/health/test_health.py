"""Whatever stops Sayso from working shows in `/healthz`, the console and `sayso doctor`, and the owner is told once."""

import asyncio
import contextlib
import json
import resource
import signal
import sqlite3
import time

import httpx
import pytest

from sayso.core.contracts.inbox import Note
from sayso.core.contracts.journal import Said
from sayso.core.contracts.outgoing import Text
from sayso.core.contracts.people import LOCAL_OWNER, Address
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Append, Claim, Count, Ingest, Open, Put, Record, Send, StoreError
from sayso.core.store.integrity import Damaged
from sayso.core.store.salvage import salvage
from sayso.core.store.sql import SEARCH_TABLES, TABLES
from sayso.core.store.sqlite import open_sqlite
from sayso.gateway.daemon.supervision import in_background
from sayso.gateway.health.faults import Faults
from sayso.gateway.http.endpoint import find_daemon
from tests.gateway.health.probing import health
from tests.standins.discord import Discord
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram
from tests.standins.web import Visitor, local_link

IMPATIENT = """
import sayso
from sayso.gateway.health import alerts
from sayso.gateway.outbound import delivery

alerts.PATIENCE = delivery.STUCK = 0
agent = sayso.Agent()
"""


def impatient(daemon):
    """The config of a daemon that tells of a fault without waiting for it to pass."""
    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(IMPATIENT)
    return {"agents": {"impatient": {"dir": str(folder)}}}


def execute(path, sql, *values):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as database:
        return database.execute(sql, values).fetchall()


def overwrite(path, page, data=b"\xff" * 4096):
    """Returns the bytes that the page held."""
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        before = file.read(4096)
        file.seek((page - 1) * 4096)
        file.write(data)
    return before


def damage(path, name):
    """Ruins the first page of a table or an index. Returns a function that mends it."""
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_master WHERE name = ?", name)
    assert execute(path, "PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
    before = overwrite(path, page)
    return lambda: overwrite(path, page, before)


def alerts(platform):
    return [text for text in platform.texts() if text.startswith(("⚠️", "✅"))]


@pytest.mark.parametrize("kind", [Telegram, Slack, Discord])
async def test_a_damaged_outbox_is_told_once_even_across_a_restart_and_a_repair_ends_it(kind, model, make_daemon):
    async with kind() as platform:
        daemon, members = make_daemon(model, platform), platform.dm(platform.member)
        await daemon.start(delivery={"previews": False})  # A preview needs no outbox, so a slow turn would show one.
        await platform.say("remember plums", user=platform.member)
        await platform.reply("Echo: remember plums", members)
        await daemon.settled()
        await health(daemon)
        damage(daemon.home / "sayso.db", "outbox")
        await platform.say("hello", user=platform.member)
        told = await platform.reply("sayso.db is damaged")
        assert "sayso repair" in told.text
        await health(daemon, "damage")
        assert "Stop it first" in (await daemon.cli("repair", "-y")).err

        await daemon.restart()
        await health(daemon, "damage")
        doctor = await daemon.cli("doctor", "--json")
        failed = {row["subject"]: row for row in json.loads(doctor.out) if "is damaged" in row["text"]}
        assert (doctor.code, set(failed)) == (1, {"database", "daemon"})
        await daemon.kill()
        assert len(alerts(platform)) == 1 and platform.texts(members) == ["Echo: remember plums"]

        unasked = await daemon.cli("repair")
        assert "replies that were not sent yet" in unasked.out and "--yes" in unasked.err
        assert (await daemon.cli("repair", "-y")).code == 0
        assert len(list(daemon.home.glob("replaced/*/sayso.db"))) == 1
        await daemon.start()
        await platform.reply("a message here may be lost", members)
        await platform.say("and now", user=platform.member)
        await platform.reply("and now", members)
        assert "remember plums" in str(model.requests[-1])
        await health(daemon)
        await daemon.kill()


async def test_a_paired_owner_is_told_though_the_list_of_owners_is_what_is_damaged(daemon, telegram):
    assert (await daemon.cli("people", "add", "telegram:1001", "--owner")).code == 0
    await daemon.start(access={"owners": []})
    await until((daemon.home / "alerts.json").exists)
    await daemon.kill(signal.SIGTERM)
    mend = damage(daemon.home / "sayso.db", "records")
    await daemon.start()
    await telegram.say("meanwhile")
    await telegram.reply("sayso.db is damaged")
    await health(daemon, "damage")
    mend()
    await telegram.reply("The database works again")
    await telegram.reply("Echo: meanwhile")
    await health(daemon)


async def test_the_console_and_a_caller_with_no_token_learn_of_damage_that_nothing_has_run_into(daemon, telegram):
    await daemon.start()
    visitor = await Visitor(await local_link(daemon)).sign_in()
    async with visitor.http:
        mend = damage(daemon.home / "sayso.db", "outbox_lane")
        (fault,) = await health(daemon, "damage")
        async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
            public = await http.get(f"{find_daemon(daemon.home).url}/healthz")
        assert (public.status_code, public.json()["faults"]) == (503, [{"kind": "damage"}])
        assert [(f["kind"], f["fix"]) for f in (await visitor("health"))["faults"]] == [("damage", fault["fix"])]
        assert (await visitor("pulse"))["counts"]["health"] == 1
        await telegram.reply("is damaged")
        mend()
        await health(daemon)
        assert (await visitor("health"))["faults"] == []
    await telegram.say("and now")
    await telegram.reply("Echo: and now")


@pytest.fixture
async def filled(tmp_path):
    """A closed database with many pages of journal, and a row in most other tables."""
    store = await open_sqlite(tmp_path / "sayso.db")
    said = tuple(Said(LOCAL_OWNER, f"kiwi {number} " * 20) for number in range(600))
    await store.commit(
        [
            *(Open(Session("s", "main", "1")), Append("s", 0, said, False), Ingest("s", Note(()))),
            *(Send(Address("telegram", "1"), Text("hi")), Claim("c"), Put(Record("r", "k", "1")), Count("n", 1)),
        ]
    )
    await store.close()
    return tmp_path / "sayso.db"


async def test_damage_to_any_table_or_index_is_found_and_only_its_own_rows_are_lost(filled, tmp_path, stride):
    kept = [table for table in TABLES if table not in SEARCH_TABLES]
    before = {table: execute(filled, f"SELECT * FROM {table}") for table in kept}
    names = [name for (name,) in execute(filled, "SELECT name FROM sqlite_master WHERE rootpage")]
    assert {*TABLES, "outbox_lane", "postings_data"} < set(names)
    for name in names[::stride]:
        mend = damage(filled, name)
        store = await open_sqlite(filled)
        await store.database.scan(at_once=True)
        with pytest.raises(Damaged):
            await store.check()
        assert salvage(filled, copy := tmp_path / f"{name}.db") == {name} & set(kept)
        for table in kept:
            assert execute(copy, f"SELECT * FROM {table}") == ([] if table == name else before[table]), name
        mend()
        await store.database.scan(at_once=True)
        await store.check()
        await store.close()


def test_the_rows_on_both_sides_of_a_damaged_page_are_salvaged(filled, tmp_path):
    page = filled.read_bytes().index(b"kiwi 300 kiwi 300") // 4096 + 1
    held = overwrite(filled, page)
    assert salvage(filled, tmp_path / "copy.db") == {"journal"}
    lost = set(range(600)) - {seq for (seq,) in execute(tmp_path / "copy.db", "SELECT seq FROM journal")}
    assert lost == {number for number in range(600) if f'"kiwi {number} '.encode() in held}


async def test_rows_that_no_longer_parse_hold_up_nothing_else(daemon, telegram, model):
    database, members, group = daemon.home / "sayso.db", telegram.dm(telegram.member), telegram.group()
    await daemon.start()
    await telegram.say("first", user=telegram.member)
    await telegram.say("only overheard", user=telegram.member, place=group)
    await telegram.say("mine")
    await telegram.reply("Echo: first", members)
    await telegram.reply("Echo: mine")
    await daemon.settled()
    await daemon.kill()
    sessions = dict(execute(database, "SELECT lane, id FROM sessions"))
    outbox = "INSERT INTO outbox (key, platform, lane, session, data, at) VALUES (?, 'telegram', 'telegram:1001', '', "
    execute(database, outbox + "'{\"address\": 1}', 0)", "shape")
    execute(database, outbox + "CAST(x'7bff' AS TEXT), 0)", "bytes")
    execute(database, "INSERT INTO inbox VALUES (NULL, 'cut', ?, '', 0, '{\"kind\": ')", sessions["telegram:1001"])
    execute(database, "UPDATE records SET data = '[' WHERE kind IN ('nearby', 'ignored')")
    execute(database, "INSERT INTO records VALUES ('process', 'p', '{}', '', '', 0, 1)")
    execute(database, "UPDATE journal SET data = '{}' WHERE session = ? AND seq = 1", sessions["telegram:1002"])

    await daemon.start()
    await telegram.say("second", user=telegram.member)
    await telegram.say("in the group", place=group, mention=True)
    await telegram.say("still mine")
    await telegram.reply("in the group", group)
    await telegram.reply("Echo: still mine")
    await telegram.reply("This conversation is stuck", members)
    assert "sayso repair" in (await telegram.reply("Stored rows can't be read")).text
    (fault,) = await health(daemon, "rows")
    assert all(row in fault["problem"] for row in ("outbox shape", "outbox bytes", "inbox cut", "journal"))
    await telegram.say("/new", user=telegram.member)
    await telegram.reply("Started a new session", members)
    await telegram.say("third", user=telegram.member)
    await telegram.reply("Echo: third", members)
    await daemon.kill()
    assert len(alerts(telegram)) == 1

    repaired = await daemon.cli("repair", "-y")
    assert "Rows to set aside from outbox: 2" in repaired.out and "records (ignored): 1" in repaired.out, repaired
    (kept,) = daemon.home.glob("replaced/*/unreadable.jsonl")
    assert {"table": "inbox", "key": ["cut"], "data": '{"kind": '} in map(json.loads, kept.read_text().splitlines())
    assert (await daemon.cli("repair")).out == "Nothing needs repair.\n"
    await daemon.start()
    await telegram.reply("so it begins again here", members)
    await health(daemon)


NAP = """
from sayso import Agent, Sleep, Workflow

def nap(ctx):
    return Sleep("3d")

agent = Agent(workflows=[Workflow("nap", [nap])])
"""


async def test_a_repair_gives_back_the_timers_of_jobs_cards_and_sleeping_workflows(daemon, telegram):
    def timers():
        return dict(daemon.query("SELECT key, due FROM inbox WHERE due > ?", time.time() + 60))

    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(NAP)
    await daemon.start(agents={"main": {"dir": str(folder)}})
    await telegram.say("/workflow nap")
    await telegram.say("/schedule remind in 2d: water the plants")
    await telegram.say(do("shell", command="touch it"))
    await until(lambda: {key.partition(":")[0] for key in timers()} == {"sleep", "job", "expire"}, timers)
    await daemon.settled()
    await daemon.kill()
    before = timers()
    damage(daemon.home / "sayso.db", "inbox")
    execute(daemon.home / "sayso.db", "UPDATE sessions SET data = '{' WHERE id LIKE 'job-%'")
    assert (await daemon.cli("repair", "-y")).code == 0
    assert timers() == pytest.approx(before, abs=60, rel=0)

    daemon.move_clock(3 * 86400 + 600)
    await daemon.start()
    await telegram.reply("water the plants")
    await telegram.reply("nap is done")
    await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'card' AND tag = 'expired'"))


async def test_nothing_is_allowed_for_the_lack_of_a_row_before_a_repair_or_after(daemon, telegram):
    database = daemon.home / "sayso.db"

    async def asks(words, tool, **arguments):
        await telegram.say(do(tool, **arguments))
        await telegram.click(await telegram.card(words), "Deny")
        await daemon.settled()

    await daemon.start()
    await telegram.say("/yolo on")
    await telegram.reply("Approvals are off")
    await telegram.say("/new")
    await telegram.reply("Started a new session")
    await daemon.settled()
    execute(database, "UPDATE records SET data = '[' WHERE kind = 'current'")
    await asks("touch one", "shell", command="touch one")
    ((session,),) = execute(database, "SELECT scope FROM records WHERE kind = 'card'")
    execute(database, "INSERT INTO records VALUES ('exposure', ?, '[', ?, '', 0, 1)", session, session)
    await telegram.say("/yolo on")
    await until(lambda: sum("Approvals are off" in text for text in telegram.texts()) == 2)
    await telegram.say("/yolo off")
    await telegram.reply("back in the mode")
    await daemon.settled()
    await daemon.kill()
    ((last,),) = execute(database, "SELECT MAX(seq) FROM journal WHERE session = ? AND data LIKE '%yolo%'", session)
    execute(database, "UPDATE journal SET data = '{' WHERE session = ? AND seq = ?", session, last)

    assert (await daemon.cli("repair", "-y")).code == 0
    await daemon.start()
    await asks("touch two", "shell", command="touch two")
    assert execute(database, "SELECT DISTINCT scope FROM records WHERE kind = 'card'") == [(session,)]
    ((exposure,),) = execute(database, "SELECT data FROM records WHERE kind = 'exposure'")
    assert json.loads(exposure)["what"] == "outside text"
    await health(daemon)


async def test_a_disk_that_stays_full_is_told_and_so_is_its_end(daemon, telegram):
    await daemon.start(**impatient(daemon))
    await telegram.say("before")
    await telegram.reply("Echo: before")
    await daemon.settled()
    await health(daemon)
    # The kernel refuses to write past this size, in any file. The log stays below it, and SQLite's WAL is past it.
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    await telegram.say("during", user=telegram.member)
    await telegram.reply("Make room on the disk")
    await health(daemon, "store")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    await telegram.reply("Echo: during", telegram.dm(telegram.member))
    await telegram.reply("The database works again")
    await health(daemon)
    assert len(alerts(telegram)) == 2


async def test_a_stuck_lane_and_a_stuck_session_are_faults_until_they_move(daemon, telegram):
    daemon.may_trace, members = True, telegram.dm(telegram.member)
    await daemon.start(**impatient(daemon))

    async def put_off(method, arguments, perform):
        return telegram.too_many(1) if "Echo: first" in str(arguments) else await perform()

    telegram.intercept = put_off
    await telegram.say("first", user=telegram.member)
    await telegram.reply("Messages to telegram:1002 are not getting out")
    await health(daemon, "delivery")
    telegram.intercept = None
    await telegram.reply("Echo: first", members)
    await telegram.reply("Sending works again")
    await daemon.settled()

    # A session that counts more entries than its journal holds conflicts at every step.
    execute(daemon.home / "sayso.db", "UPDATE sessions SET next_seq = next_seq + 1")
    await telegram.say("second", user=telegram.member)
    await telegram.reply("This conversation is stuck", members)
    await telegram.reply("conflicts with what is stored")
    (fault,) = await health(daemon, "session")
    doctor = await daemon.cli("doctor", "--json")
    assert {"subject": "daemon", "ok": False, "text": fault["problem"], "fix": fault["fix"]} in json.loads(doctor.out)
    execute(daemon.home / "sayso.db", "UPDATE sessions SET next_seq = next_seq - 1")
    await telegram.reply("Echo: second", members)
    await telegram.reply("The conversation that was stuck works again")
    await health(daemon)
    assert len(alerts(telegram)) == 4


async def test_a_background_service_that_dies_is_a_fault_and_is_started_again(daemon, telegram):
    daemon.may_trace = True
    await daemon.start(**impatient(daemon))
    await daemon.kill()
    # At each start a service reads the notes on protected files that the last daemon put back.
    (unreadable := daemon.home / "guards" / "one.held").mkdir(parents=True)
    await daemon.start()
    await telegram.reply("The background service ask_about_held stopped")
    await health(daemon, "service")
    unreadable.rmdir()
    await telegram.reply("The background service works again")
    await health(daemon)


async def test_an_adapter_that_is_down_is_told_on_another_platform(model, telegram, make_daemon):
    async with Slack() as slack:
        daemon = make_daemon(model, telegram, slack)
        daemon.env["TELEGRAM_BOT_TOKEN"] = "424242:not-the-right-token"
        await daemon.start(**impatient(daemon))
        assert "copy it again from" in (await slack.reply("Sayso is not connected to Telegram")).text
        await health(daemon)
        await daemon.kill()


async def test_a_platform_that_takes_no_message_is_degraded_and_no_fault(daemon, telegram):
    await daemon.start(**impatient(daemon))
    endpoint = await until(lambda: find_daemon(daemon.home))

    async def only_receives(method, arguments, perform):
        return await perform() if method == "getUpdates" else telegram.server_error()

    async def status(wanted):
        response = await http.get("/healthz")
        assert response.status_code == 200, response.text
        return response.json()["status"] == wanted

    await telegram.say("before")
    await telegram.reply("Echo: before")
    await daemon.settled()
    async with httpx.AsyncClient(base_url=endpoint.url, trust_env=False, timeout=30) as http:
        telegram.intercept = only_receives
        await telegram.say("during")
        await until(lambda: status("degraded"))
        assert (await http.get("/healthz?strict")).status_code == 503
        telegram.intercept = None
        await telegram.reply("Echo: during")
        await until(lambda: status("ok"))
    assert not alerts(telegram)


async def test_a_service_that_fails_once_is_no_fault():
    faults, seen, steady = Faults(), [], asyncio.Event()

    async def service():
        seen.append([fault.kind for fault in faults.current()])
        if len(seen) < 3:
            raise StoreError("The server is restarting.")
        steady.set()
        await asyncio.Event().wait()

    async with in_background([service], faults):
        await steady.wait()
    assert seen == [[], [], ["service"]]


async def test_a_timer_that_dies_is_a_fault_and_goes_on_afterwards(daemon, telegram):
    daemon.may_trace, database = True, daemon.home / "sayso.db"
    await daemon.start(**impatient(daemon))
    await telegram.say("/schedule remind in 3d: water the plants")
    await until(lambda: daemon.query("SELECT 1 FROM inbox WHERE key LIKE 'job:%'"))
    await daemon.settled()
    await daemon.kill()
    execute(database, "UPDATE inbox SET due = 'garbled'")
    # A clock that was a year ahead has left its mark on the alerts.
    quiet = {"owners": [], "quiet_until": {"service telegram:1001": time.time() + 365 * 86400}}
    (daemon.home / "alerts.json").write_text(json.dumps(quiet))
    await daemon.start()
    await telegram.reply("The background service watch_timer stopped")
    await health(daemon, "service")
    execute(database, "UPDATE inbox SET due = 1")
    await until(lambda: not daemon.query("SELECT 1 FROM inbox WHERE due = 1"))
