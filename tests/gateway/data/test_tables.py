"""Every table says what becomes of its records, and what it says is what happens."""

import ast
import re
import shutil
import subprocess
import sys

import aiohttp
import pytest

from sayso.core.store.table import Table
from sayso.core.store.upkeep import ForAge, PartOf
from sayso.gateway.daemon.tables import all_tables
from sayso.gateway.http.endpoint import find_daemon
from sayso.gateway.inbound.terminal import SEAT, Seat
from tests.chatting import ask
from tests.core.pictures.samples import RED, plain
from tests.daemon import ROOT, SOURCE
from tests.drafting import overlay_works
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.telegram import NAMES
from tests.standins.web import Web

DAY = 86400
TABLES = {table.kind: table for table in all_tables()}
NOT_IN_THE_STORY = {
    *("pairing", "platform"),  # Only a cluster has these.
    *("named_site", "page_links", "followed_links", "embedded", "fallback_announced"),  # Each needs another server.
    "given_to_index",  # It needs a plug-in.
    "config_use",  # A command has to reach a host of the config.
    "move",  # Telegram has to upgrade a group.
    "browser",  # It needs Chromium, and lasts only while that runs.
    *("preview", "process", "process_wake", "taken_over"),  # Each lasts only while something happens.
    "held_answer",  # It lasts only until its draft is asked about.
    "process_output",  # It lasts only until the agent has read it.
}
"""The tables of which `use_the_home` leaves no record, so that their declarations are not checked here."""

AGENT = """
from sayso import Agent, Instance, Workflow, tool

@tool("safe")
async def keep(instance: Instance, value: str) -> str:
    "Keep a value."
    await instance.state.set("kept", value)
    await instance.schedule("in 2h", f"Use up the {value}")
    return "Kept."

def report(ctx):
    return f"Reported {ctx.input}."

agent = Agent(tools=[keep], workflows=[Workflow("report", [report])])
"""
HANDLER = """
from sayso import Agent

async def handler(payload, instance):
    return {"seen": True}

agent = Agent(handler=handler)
"""


def kinds_in_the_source():
    """Read from the text, so that no table is missed because its module needs an extra or is never imported."""
    texts = (path.read_text() for folder in ("core", "gateway") for path in (ROOT / folder).rglob("*.py"))
    for node in (node for text in texts if "Table" in text for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Call) and re.fullmatch(r"(\w+\.)*Table(\[.*\])?", ast.unparse(node.func)):
            yield ast.literal_eval(node.args[0])


def test_every_table_is_listed_once_and_has_a_kind_of_its_own():
    listed = sorted(table.kind for table in all_tables())
    assert listed == sorted(set(listed))
    assert listed == sorted(kinds_in_the_source()), "list each table in gateway/daemon/tables.py"


@pytest.mark.parametrize("forgotten", ["kept", "on_erase_person", "on_restore"])
def test_a_table_must_say_what_becomes_of_its_records(forgotten):
    declared = {"kept": "for ever", "on_erase_person": "nothing personal", "on_restore": "kept"}
    del declared[forgotten]
    with pytest.raises(TypeError, match=forgotten):
        Table("note", str, **declared)


def test_listing_the_tables_imports_nothing_of_a_cluster():
    code = "import sys; from sayso.gateway.daemon.tables import all_tables; all_tables(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], env={"PYTHONPATH": str(SOURCE)}, text=True).split()
    assert "sayso.core.store.table" in modules
    assert not {"temporalio", "asyncpg", "sayso.core.cluster", "sayso.gateway.cluster"} & set(modules)


@pytest.fixture
async def web():
    async with Web() as server:
        yield server


@pytest.fixture
def daemon(make_daemon, model, telegram, slack, web, write_agent):
    """The second owner has an id on Telegram and one on Slack, under the name "leaver"."""
    made = web.daemon = make_daemon(model, telegram, slack, web)
    ids = [platform.id_of(platform.second_owner) for platform in (telegram, slack)]
    made.configure(
        access={"owners": [telegram.id_of(telegram.owner), *ids], "people": {"leaver": ids}},
        agents={"main": write_agent("main", AGENT), "coded": write_agent("coded", HANDLER)},
        budgets={"messages_per_minute": 1000, "turn_tokens": 10**9},
        review={"enabled": True, "turns": 50},
        routes=[{"chat": slack.id_of(slack.group().chat), "apps": ["PagerDuty"], "alerts_per_hour": 1}],
        webhooks={
            "alerts": {
                "secret_env": "ALERTS_SECRET",
                "prompt": do("shell", command="touch mended"),
                "deliver": slack.id_of(slack.group().chat),
            }
        },
    )
    made.env["ALERTS_SECRET"] = "the-senders-own-secret"
    return made


async def open_a_terminal(daemon):
    """Connects as `sayso chat` does."""
    endpoint, seat = find_daemon(daemon.home), SEAT.dump(Seat(str(daemon.folder / "user")))
    async with (
        aiohttp.ClientSession(headers=endpoint.headers) as client,
        client.ws_connect(f"{endpoint.url}/terminal", params={"seat": seat}),
    ):
        await until(lambda: "pinned" in kinds_stored(daemon))


async def use_the_home(daemon, telegram, slack, web, connect):
    """The second owner says "zebrafruit" in private and "yakberries" in a group, and decides things for a member."""
    group, dm = telegram.group(), telegram.dm(telegram.second_owner)
    leaver = {"user": telegram.second_owner}
    leaver_in_group = {**leaver, "place": group, "mention": True}
    member_in_group = {"user": telegram.member, "place": group, "mention": True}

    async def say(text, **where):
        await ask(telegram, text, **where)
        await daemon.settled()

    async def approve(containing, label="Approve"):
        await telegram.click(await telegram.card(containing, dm), label, **leaver)
        await daemon.settled()

    await ask(slack, "zebrafruit on Slack", user=slack.second_owner)
    await say("/new", **leaver)
    for text in (
        do("memory", action="add", target="user", content="likes zebrafruit"),
        do("memory", action="add", target="memory", content="zebrafruit season"),
        do("keep", value="zebrafruit"),
        do("task", prompt="peel a zebrafruit"),
        "/schedule remind in 2h: buy zebrafruit",
        "/timezone Berlin",
        "/reload",
        "/forget all",
        "/console",
    ):
        await say(text, **leaver)
    await telegram.say("a zebrafruit photo", files={"photo.png": ("image/png", plain(RED))}, **leaver)
    await telegram.reply("zebrafruit photo", dm)
    await daemon.settled()
    await say(do("ask_user", question="Which zebrafruit?"), **leaver)
    await say("the ripe zebrafruit", **leaver)
    await telegram.say("/workflow report zebrafruit", **leaver)
    await telegram.reply("Reported zebrafruit", dm)
    await telegram.say(do("shell", command="touch zebrafruit"), **leaver)
    await approve("touch zebrafruit", "Always allow")
    await telegram.say(do("shell", command="curl http://zebrafruit.example.org", hosts=["example.org"]), **leaver)
    await approve("curl http")  # The proxy refuses it, and the audit log has its name.

    await say("about yakberries", **leaver_in_group)
    await say(do("memory", action="add", target="memory", content="The boiler is new."), **leaver_in_group)
    await say(do("ask_user", question="Which yakberries?"), **leaver_in_group)
    await say("the red yakberries", **leaver_in_group)
    await say("noted", **member_in_group)
    await say("/reload", **member_in_group)
    await say("/schedule remind in 3h: stone the plums", **member_in_group)
    [(job,)] = daemon.query("SELECT key FROM records WHERE kind = 'job' AND data LIKE '%plums%'")
    await say(f"/schedule run {job}", **member_in_group)
    await say(f"/schedule pause {job}", **leaver_in_group)
    await telegram.say("psst, zebrafruit", place=group, **leaver)
    await telegram.say(do("shell", command="mkdir plums"), user=telegram.member)
    await approve("mkdir plums", "Always allow")
    await telegram.say(do("shell", command="touch pears"), user=telegram.member)
    await telegram.card("touch pears", dm)
    [(card,)] = daemon.query("SELECT key FROM records WHERE kind = 'card' AND tag = 'waiting'")
    await say(f"/deny {card[:6]} too many quinces", **leaver)

    await say("let me in", user=telegram.stranger)
    await approve("Admit")
    await web.say("Here is the recipe.", files={"recipe.txt": ("text/plain", b"two eggs\n")})
    await web.reply("Here is the recipe.")
    (daemon.workspace("web:local:owner") / "menu.txt").write_text("soup")
    await web.say(do("send_file", path="menu.txt"))
    await web.file("menu.txt")
    await web.rename("Dinner")
    await open_a_terminal(daemon)
    http = await connect(daemon)
    assert (await http.post("/agents/coded/api", json={"payload": {}})).is_success
    new_job = {"when": "in 2h", "text": "Sweep"}
    assert (await http.post("/schedules", json=new_job, headers={"Idempotency-Key": "once"})).is_success
    sender = {"Authorization": f"Bearer {daemon.env['ALERTS_SECRET']}"}
    assert (
        await http.post(
            "/webhooks/main/alerts",
            json={"title": "Disk full", "alerts": [{"status": "firing", "labels": {}, "startsAt": "2031"}]},
            headers=sender,
        )
    ).is_success
    await approve("touch mended")
    for title in ("Shop is down", "Mail is down"):  # The second is over the route's limit.
        await slack.post_alert(title, app="pagerduty")
        await daemon.settled()

    await daemon.restart(approvals={"mode": None})
    await say(do("write_file", path="dropped.txt", content="zebrafruit"), **leaver)
    await say("/draft discard", **leaver)
    http = await connect(daemon)
    drafted = await http.post("/agents/main/api", json={"message": do("write_file", path="list.txt", content="figs")})
    assert drafted.json()["status"] == "waiting", drafted.text
    [(card,)] = daemon.query("SELECT key FROM records WHERE kind = 'card' AND tag = 'waiting'")
    await say(f"/deny {card[:6]}")

    await daemon.restart(budgets={"person_daily_tokens": 1})
    await telegram.say("one more zebrafruit", **leaver)
    await approve("is used up")
    await telegram.edit("one more zebrafruit", "two more zebrafruit")
    await until(lambda: "edit" in kinds_stored(daemon))
    await daemon.settled()


def kinds_stored(daemon):
    return {kind for (kind,) in daemon.query("SELECT kind FROM records")}


def kinds_holding(daemon, *words):
    rows = daemon.query("SELECT kind, key || scope || tag || data FROM records")
    return {kind for kind, text in rows if any(word in text for word in words)}


def without_a_session(daemon):
    """The records that claim to go with a session, but are neither scoped to one nor keyed by one."""
    sessions = {session for (session,) in daemon.query("SELECT id FROM sessions")}
    return [
        (kind, key)
        for kind, key, scope in daemon.query("SELECT kind, key, scope FROM records")
        if TABLES[kind].kept == "with its session"
        and (key if TABLES[kind].on_erase_session == "by key" else scope) not in sessions
    ]


def files_holding(daemon, word):
    return {path.name for path in daemon.home.rglob("*") if path.is_file() and word.encode() in path.read_bytes()}


async def check_a_restore(daemon):
    records = "SELECT kind, key, data FROM records WHERE kind <> 'clock'"
    before, archive = set(daemon.query(records)), str(daemon.folder / "backup.tar.gz")
    assert (await daemon.cli("backup", archive)).code == 0
    assert (await daemon.cli("restore", archive, "--yes")).code == 0
    after = set(daemon.query(records))
    assert {row for row in before if TABLES[row[0]].on_restore == "kept"} <= after
    assert {kind for kind, _, _ in before - after} == {
        "console_link",
        "console_signin",
        "memo",
        "app_alert",
        "app_missed",
        "webhook_alert",
    }
    assert not [kind for kind, _, _ in after if TABLES[kind].on_restore == "removed"]
    shutil.rmtree(daemon.home / "replaced")


async def check_erasing_a_person(daemon, telegram, slack):
    person, name = telegram.id_of(telegram.second_owner), NAMES[telegram.second_owner]
    ids = (person, slack.second_owner, "leaver")
    for kind in kinds_holding(daemon, *ids, name, "zebrafr", "yakberr"):
        assert TABLES[kind].on_erase_person != "nothing personal", kind

    erased = await daemon.cli("people", "erase", person, "--yes")
    assert "Their words in sessions shared with others" in erased.out and files_holding(daemon, "yakberr")
    assert not files_holding(daemon, "zebrafr")
    assert without_a_session(daemon) == []

    erased = await daemon.cli("people", "erase", person, "--yes", "--shared")
    assert not files_holding(daemon, "yakberr")
    assert not kinds_holding(daemon, name, "quinces")
    admitted = {
        "audit": "on their votes in the audit log",
        "card": "on others' cards",
        "grant": "on the grants that they gave",
        "job": "on others' jobs that they paused",
    }
    assert kinds_holding(daemon, *ids) == admitted.keys()
    assert all(words in erased.out for words in admitted.values()), erased.out
    entries = daemon.query("SELECT data FROM journal WHERE data LIKE ? OR data LIKE '%quinces%'", f"%{person}%")
    assert entries and all("denied it" in entry or "was approved by" in entry for (entry,) in entries)
    assert "whose call they denied" in erased.out and "what incidents' threads remember" in erased.out

    assert (await daemon.cli("people", "erase", "local:owner", "--yes")).code == 0
    assert not kinds_holding(daemon, "local:owner")


async def check_retention(daemon):
    """Only what says that it lasts outlives every age, apart from the sessions whose timers are still to come."""
    daemon.configure(retention={"work": "1h", "sessions": "1h", "audit": "1h"})
    for days in (3, 11):  # A leap of the clock counts once it has stood for a week.
        daemon.move_clock(days * DAY)
        assert (await daemon.cli("sessions", "prune")).code == 0
    jobs = {f"job-{key}" for (key,) in daemon.query("SELECT key FROM records WHERE kind = 'job'")}
    [(lists_missed_alerts,)] = daemon.query("SELECT session FROM inbox WHERE key LIKE 'list_missed_alerts%'")
    assert {session for (session,) in daemon.query("SELECT id FROM sessions")} == {*jobs, lists_missed_alerts}
    assert without_a_session(daemon) == []
    assert not [kind for kind in kinds_stored(daemon) if isinstance(TABLES[kind].kept, ForAge | PartOf)]


async def test_a_well_used_home_bears_the_declarations_out(daemon, telegram, slack, web, connect, needs):
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    await daemon.start()
    await use_the_home(daemon, telegram, slack, web, connect)
    await daemon.kill()
    assert TABLES.keys() - kinds_stored(daemon) == NOT_IN_THE_STORY, "have `use_the_home` use each new table"
    assert without_a_session(daemon) == []
    await check_a_restore(daemon)

    shutil.copytree(daemon.home, daemon.folder / "copy", symlinks=True, ignore=shutil.ignore_patterns("*.sock"))
    await check_erasing_a_person(daemon, telegram, slack)
    shutil.rmtree(daemon.home)
    (daemon.folder / "copy").rename(daemon.home)

    sessions = [session for (session,) in daemon.query("SELECT id FROM sessions")]
    assert "outdated" in kinds_holding(daemon, *sessions)
    await check_retention(daemon)
    assert "outdated" not in kinds_holding(daemon, *sessions)
