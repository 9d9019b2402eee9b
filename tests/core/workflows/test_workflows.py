"""Workflows, through the real daemon."""

import asyncio
import json
import re
import sys

import httpx
import pytest

from sayso import Agent, Call, ScriptedModel, Sleep, Step, Workflow, try_agent
from sayso.core.contracts.inbox import Stop
from sayso.core.contracts.people import LOCAL_OWNER
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Ingest
from sayso.core.contracts.turns import Turn
from sayso.core.store.sqlite import open_sqlite
from sayso.core.workflows.starting import start
from tests.standins.server import until

AGENT = """
import time
from sayso import Agent, Approval, Call, Prompt, Sleep, Step, Workflow

def note(ctx, line):
    with (ctx.workspace / "trace").open("a") as trace:
        print(line, file=trace)

def plan(ctx):
    note(ctx, "plan")
    return Prompt(f"Plan {ctx.input}")

async def confirm(ctx):
    note(ctx, "confirm")
    return Approval(f"Go ahead with: {ctx.results['plan']}")

def deploy(ctx):
    return Call("shell", {"command": "echo deploy >> trace; echo deployed"})

def settle(ctx):
    return Sleep("2s" if ctx.input == "v1" else "3d")

def count(ctx):
    return ctx.results.get("count", 0) + 1

def report(ctx):
    return f"{ctx.results['deploy'].strip()} after {ctx.results['count']} checks"

def following(step, result, ctx):
    order = ["plan", "confirm", "deploy", "settle", "count", "report", None]
    return "count" if step == "count" and result < 3 else order[order.index(step) + 1]

def hang(ctx):
    note(ctx, "hang")
    while not (ctx.workspace / "go").exists():
        time.sleep(0.05)
    return "released"

def broken(ctx):
    return 1 / ctx.input["by"]

def optional(ctx):
    return Approval("Optional?", required=False)

agent = Agent(workflows=[
    Workflow("ship", [plan, confirm, deploy, settle, count, report], next=following, description="Ships it"),
    Workflow("once", [hang]),
    Workflow("again", [Step(hang, retry=True)]),
    Workflow("divide", [broken]),
    Workflow("nap", [settle]),
    Workflow("maybe", [optional]),
    Workflow("endless", [count], next=lambda *_: "count"),
])
"""


@pytest.fixture
def daemon(daemon, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    daemon.configure(agents={"main": {"dir": str(tmp_path)}})
    return daemon


def trace(daemon):
    path = daemon.workspace() / "trace"
    return path.read_text().split() if path.exists() else []


async def test_a_run_reattaches_to_each_wait_and_repeats_no_step(daemon, telegram, model):
    await daemon.start()
    await telegram.say("/workflow ship v1")
    run = re.search(r"as run (\w+)", (await telegram.reply("Started ship")).text)[1]
    card = await telegram.card("Go ahead with: Echo: Plan v1")
    await daemon.settled()
    await daemon.restart()
    await telegram.say("/new")
    await telegram.say("/workflow")
    assert "Ships it" in (await telegram.reply("ship: at confirm (approval)")).text
    await telegram.click(card, "Approve")
    await telegram.click(await telegram.card("echo deploy"), "Approve")
    await until(lambda: daemon.query('SELECT 1 FROM journal WHERE data LIKE \'%"on":"timer"%\''))
    await daemon.restart()
    await telegram.reply("deployed after 3 checks")
    assert trace(daemon) == ["plan", "confirm", "deploy"] and len(model.requests) == 1
    await telegram.say(f"/workflow show {run}")
    assert (await telegram.reply("ship: done")).text.count("count: 3") == 3
    await telegram.say(f"/workflow show {run}", user=telegram.member)
    await telegram.reply("no such run here", telegram.dm(telegram.member))


async def test_a_denial_ends_a_run_even_with_approvals_off(daemon, telegram):
    await daemon.start("--yolo")
    await telegram.say("/workflow ship v2")
    await telegram.click(await telegram.card("Go ahead"), "Deny")
    await telegram.reply("ship ended at confirm: Not run")
    assert "deploy" not in trace(daemon)
    await telegram.say("/workflow maybe")
    await telegram.click(await telegram.card("Optional?"), "Deny")
    await telegram.reply("maybe is done.\n\nfalse")


@pytest.mark.parametrize(("name", "starts", "told"), [("once", 1, "outcome is unknown"), ("again", 2, "released")])
async def test_code_that_was_cut_off_runs_again_only_if_it_says_so(daemon, telegram, name, starts, told):
    await daemon.start()
    await telegram.say(f"/workflow {name}")
    await until(lambda: trace(daemon))
    await daemon.kill()
    (daemon.workspace() / "go").touch()
    await daemon.start()
    await telegram.reply(told)
    assert trace(daemon) == ["hang"] * starts


async def test_runs_start_from_http_the_command_line_and_a_schedule(daemon, telegram):
    daemon.env["SAYSO_HTTP_TOKEN"] = "local-test-token"
    await daemon.start()
    done = await daemon.cli("workflow", "start", "divide", '{"by": 4}', "--wait", "--json")
    assert (done.code, json.loads(done.out)["results"]) == (0, {"broken": 0.25})
    failed = await daemon.cli("workflow", "start", "divide", '{"by": 0}', "--wait")
    assert failed.code == 1 and re.search(r"agent.py, line 40: ZeroDivisionError", failed.out)
    assert "There are: ship, once" in (await daemon.cli("workflow", "start", "shop")).err

    url = json.loads((daemon.home / "daemon.json").read_text())["url"]
    headers = {"Authorization": "Bearer local-test-token", "Idempotency-Key": "one"}
    async with httpx.AsyncClient(base_url=url, headers=headers, trust_env=False) as http:
        first, second = [await http.post("/workflows/runs", json={"workflow": "nap"}) for _ in range(2)]
        assert (first.status_code, first.json()["id"]) == (202, second.json()["id"])
        assert (await http.post("/workflows/runs", json={"workflow": "maybe"})).status_code == 422
        await until(lambda: daemon.query("SELECT 1 FROM inbox WHERE key LIKE 'sleep:%'"))
        assert (await http.get(first.headers["Location"])).json()["waiting_for"] == "sleep"
    assert "stopped at settle" in (await daemon.cli("workflow", "stop", first.json()["id"])).out
    assert not daemon.query("SELECT 1 FROM inbox WHERE key LIKE 'sleep:%'")

    await telegram.say('/schedule workflow in 1s: divide {"by": 8}')
    await telegram.reply("0.125")
    await telegram.say("/schedule workflow in 0.1s: nap")
    job = re.search(r"Scheduled (\w+)", (await telegram.reply("Scheduled", count=2)).text)[1]
    await until(lambda: daemon.query("SELECT 1 FROM inbox WHERE key LIKE 'sleep:%'"))
    await telegram.say(f"/schedule remove {job}")
    await until(lambda: not daemon.query("SELECT 1 FROM inbox WHERE key LIKE 'sleep:%'"))


@pytest.mark.slow
async def test_an_endless_run_is_stopped(daemon, telegram):
    await daemon.start()
    await telegram.say("/workflow endless")
    await telegram.reply("limit of 1,000 steps")


async def test_with_no_daemon_a_run_goes_as_far_as_it_can(daemon):
    done = await daemon.cli("workflow", "start", "divide", '{"by": 1}')
    assert (done.code, done.err, "1.0\n```" in done.out) == (0, "", True)
    asking = await daemon.cli("workflow", "start", "ship", "v1")
    assert (asking.code, "Go ahead with: Echo: Plan v1" in asking.err) == (3, True)
    asleep = await daemon.cli("workflow", "start", "nap", "v1")
    assert (asleep.code, "at settle (sleep)" in asleep.out, "goes on while" in asleep.err) == (0, True, True)

    store = await open_sqlite(daemon.home / "sayso.db")
    run, ops = start(Workflow("once", [str]), Session("", "main", "telegram:1001"), Turn(LOCAL_OWNER), None)
    await store.commit([*ops, Ingest(run.session_id, Stop(LOCAL_OWNER))])
    await store.close()
    await daemon.start()
    await until(lambda: not daemon.query("SELECT 1 FROM inbox") and daemon.idle)
    states = [run["state"] for run in json.loads((await daemon.cli("workflow", "runs", "--json")).out)]
    assert (states, trace(daemon)) == (["done", "stopped at confirm", "done", "stopped at the start"], [])


async def later(step, result, ctx):
    return None


@pytest.mark.parametrize(
    ("value", "following", "told"),
    [
        (1, later, "```json\n1\n```"),
        (["é"], None, '"é"'),
        (1, lambda *_: "frist", "gave 'frist', and the steps' names are: first"),
        (1, lambda *_: print, "the steps' names are: first"),
        (1, lambda *_: sys.exit(1), "tried to exit"),
        (Sleep("3 fortnights"), None, "not a length of time"),
        (Call("nothing"), None, "no tool named 'nothing'"),
        (Call(print), None, "takes a tool's name"),
        (object(), None, "Unable to serialize"),
    ],
)
async def test_a_run_ends_in_its_answer_or_the_cause(value, following, told):
    agent = Agent(workflows=[Workflow("flow", [Step(lambda ctx: value, "first")], next=following)])
    async with try_agent(agent, ScriptedModel()) as trial:
        await trial.schedule("in 0.01s", workflow="flow", to="telegram:1001")
        while not (sent := await trial.sent()):
            await asyncio.sleep(0.02)
    assert told in sent[0][1]


async def test_whatever_a_chat_is_not_shown_of_runs_says_where_it_is(daemon, telegram):
    (daemon.folder / "agent.py").write_text(
        "from sayso import Agent, Workflow\n"
        "def long(ctx): return 'a' * 300\n"
        "def fail(ctx): raise ValueError('b' * 2000 + ' the end')\n"
        "agent = Agent(workflows=[Workflow('wordy', [long, fail])])\n"
    )
    await daemon.start(agents={"main": {"dir": str(daemon.folder)}})
    for _ in range(11):
        await telegram.say("/workflow wordy")
    failed = await telegram.reply("This is only the start", count=11)
    run_id = re.search(r"sayso sessions show workflow-(\w+)", failed.text)[1]
    assert "b the end" in (await daemon.cli("sessions", "show", f"workflow-{run_id}")).out
    await telegram.say(f"/workflow show {run_id}")
    await telegram.reply(f"sayso workflow show {run_id} --json")
    assert "a" * 300 in (await daemon.cli("workflow", "show", run_id, "--json")).out
    await telegram.say("/workflow")
    await telegram.reply("These are the latest 10")
