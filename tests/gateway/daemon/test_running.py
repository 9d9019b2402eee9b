"""Signals, logs, health and metrics of a running daemon."""

import asyncio
import json
import signal
import subprocess
import sys
import tomllib

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sayso.gateway.http.endpoint import find_daemon
from tests.daemon import ROOT, SAYSO, SOURCE
from tests.standins.model import KEY, Answer, do
from tests.standins.server import until

WAITS = "echo began >> log.txt; until test -e go; do sleep 0.05; done; echo finished"


async def test_sighup_keeps_a_bad_config_out_and_applies_a_good_one_with_nothing_lost(daemon, telegram):
    await daemon.start(approvals={"mode": "off"})
    (daemon.home / "config.toml").write_text("[aprovals]\n")
    daemon.process.send_signal(signal.SIGHUP)
    await daemon.logged("unknown key aprovals; the nearest is approvals")
    assert (await daemon.cli("service", "reload")).code == 78
    await telegram.say(do("shell", command=WAITS))
    await until((daemon.workspace() / "log.txt").exists)

    daemon.configure(approvals={"mode": "ask"})
    assert (await daemon.cli("service", "reload")).code == 0
    await daemon.logged("The old config holds until the running tools have ended")
    (daemon.workspace() / "go").touch()
    await telegram.say("meanwhile", user=telegram.member)
    await until(lambda: daemon.log.count("Sayso is running") == 2)
    await telegram.reply("Result: finished")
    await telegram.reply("Echo: meanwhile", telegram.dm(telegram.member))
    await telegram.say(do("shell", command="touch asked"))
    await telegram.card("touch asked")
    assert (daemon.workspace() / "log.txt").read_text() == "began\n"
    assert telegram.texts(telegram.dm(telegram.member)) == ["Echo: meanwhile"]

    daemon.configure(store={"url": "nosuch://store"})
    daemon.process.send_signal(signal.SIGHUP)
    await daemon.logged("Kept the old config, because Sayso can't start with the new one")
    await telegram.click(await telegram.card("touch asked"), "Approve")
    await until((daemon.workspace() / "asked").exists)


async def test_sigterm_lets_a_running_turn_finish(daemon, telegram, fresh):
    daemon.fresh = fresh
    await daemon.start(approvals={"mode": "off"})
    await telegram.say(do("shell", command=WAITS))
    await until((daemon.workspace() / "log.txt").exists)
    daemon.process.terminate()
    await daemon.logged("Stopping")
    (daemon.workspace() / "go").touch()
    assert await daemon.process.wait() == 0
    assert telegram.texts()[-1] == "Result: finished"
    assert "Unclosed" not in daemon.log


async def test_sigterm_gives_up_on_a_stuck_turn_which_the_next_start_finishes(daemon, telegram, model):
    model.script = lambda request: Answer("late", hold=asyncio.Event())
    await daemon.start()
    await telegram.say("hello")
    await until(lambda: model.requests)
    await daemon.kill(signal.SIGTERM)
    assert daemon.process.returncode == 0
    model.script = lambda request: "answered"
    await daemon.start()
    await telegram.reply("answered")


BLOCKS = """
import pathlib, time
import sayso
from sayso.gateway.daemon import signals

signals.DEADLINE = {deadline}

async def handler(payload, instance):
    pathlib.Path(__file__).with_name("began").touch()
    time.sleep(600)

agent = sayso.Agent(handler=handler)
"""


@pytest.mark.parametrize(
    ("deadline", "number", "said"),
    [(1, signal.SIGTERM, "Still not stopped"), (600, signal.SIGINT, "Interrupted again")],
)
async def test_a_stop_ends_a_daemon_whose_event_loop_is_blocked(daemon, deadline, number, said):
    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(BLOCKS.format(deadline=deadline))
    await daemon.start(agents={"stuck": {"dir": str(folder)}})
    endpoint = await until(lambda: find_daemon(daemon.home))
    async with httpx.AsyncClient(base_url=endpoint.url, trust_env=False, timeout=60) as http:
        asking = asyncio.create_task(http.post("/agents/stuck/x", json={"payload": {}}, headers=endpoint.headers))
        await until((folder / "began").exists)
        await until(lambda: daemon.process.returncode is not None or daemon.process.send_signal(number))
        await asyncio.gather(asking, return_exceptions=True)
    assert daemon.process.returncode == 1 and said in daemon.log


def test_the_version_is_printed_installed_or_not():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    printed = subprocess.check_output([sys.executable, "-m", "sayso", "--version"], cwd=SOURCE, text=True)
    assert printed == f"sayso, version {version}\n"


async def test_logs_rotate_name_their_session_and_can_be_followed(daemon, telegram, model):
    await daemon.start(logs={"max_megabytes": 0.0006, "files": 2})
    await telegram.say("first")
    await telegram.reply("Echo: first")
    ((session,),) = daemon.query("SELECT id FROM sessions")
    assert f"INFO [{session}] Turn done for telegram:1001" in (await daemon.cli("logs")).out

    await daemon.restart(logs={"format": "json"})
    arguments = ("logs", "-f", "-n", "1", "--json", "--session", session[:6])
    follower = await asyncio.create_subprocess_exec(*SAYSO, *arguments, env=daemon.env, stdout=asyncio.subprocess.PIPE)
    try:
        for number in range(13):
            entry = json.loads(await asyncio.wait_for(follower.stdout.readline(), 30))
            assert (entry["session"], entry["level"], entry["message"][:9]) == (session, "info", "Turn done")
            await telegram.say(f"{KEY} {number}.")
            await telegram.reply(f" {number}.")
    finally:
        follower.kill()
        await follower.wait()
    files = sorted((daemon.home / "logs").iterdir())
    assert [(path.name, path.stat().st_mode & 0o777) for path in files] == [
        (f"sayso.log{end}", 0o600) for end in ("", ".1", ".2")
    ]
    assert json.loads(files[0].read_text().splitlines()[-1])["session"] == session
    assert len((await daemon.cli("logs", "-n", "6")).out.splitlines()) == 6
    assert (await daemon.cli("logs", "--level", "error")).out == ""


async def test_health_and_metrics(daemon, telegram):
    await daemon.start()
    await telegram.say("before the first scrape")
    await telegram.reply("Echo")
    endpoint = await until(lambda: find_daemon(daemon.home))

    async def scrape():
        text = (await http.get("/metrics", headers=endpoint.headers)).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}

    async with httpx.AsyncClient(base_url=endpoint.url, trust_env=False, timeout=30) as http:
        health = (await http.get("/healthz?strict")).json()
        assert (health["status"], list(health["channels"])) == ("ok", ["telegram"])
        assert set(health["channels"]["telegram"]) == {"ok", "last_good", "seconds_ago"}
        assert (await http.get("/metrics")).status_code == 401
        assert "sayso_turns_total main done" not in await scrape()
        await telegram.say(do("list_files") + "\n" + do("made_up"))
        await telegram.reply("Result:")
        await telegram.say(do("shell", command="touch it"))
        await telegram.card()
        expected = {
            "sayso_turns_total main done": 1,
            "sayso_tool_calls_total ok list_files": 1,
            "sayso_tool_calls_total error invalid": 1,
            "sayso_model_seconds_count": 3,
            "sayso_cards_waiting": 1,
            "sayso_channel_up telegram": 1,
        }
        found = await scrape()
        assert {name: found.get(name) for name in expected} == expected

        await telegram.stop()
        await daemon.logged("trying again")
        assert (await http.get("/healthz?strict")).status_code == 503
        down = await http.get("/healthz", headers=endpoint.headers)
        assert (down.status_code, down.json()["status"]) == (200, "degraded")
        assert down.json()["channels"]["telegram"]["error"] and down.json()["channels"]["telegram"]["last_good"]
        await telegram.start()
