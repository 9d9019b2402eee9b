"""What one process keeps to itself on one machine still works when the work is spread over several."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from signal import SIGHUP

import httpx

from sayso.config.load import load
from sayso.gateway.cluster.checks import findings
from tests.core.pictures.samples import RED, colours_in, plain
from tests.daemon import ROOT
from tests.gateway.cluster.commands import begin
from tests.standins.model import KEY, Answer, do
from tests.standins.server import until


async def test_previews_stop_cards_and_files_cross_processes(cluster, telegram, model):
    daemon = cluster.daemon
    daemon.configure(access={"owners": []})
    *gateways, _, _ = await cluster.start("gateway1", "gateway2", "worker1", "worker2")
    (code,) = {re.search(r"private chat: (\S+)", gateway.log)[1] for gateway in gateways}
    assert await cluster.query("SELECT 1 FROM records WHERE kind = 'pairing'")
    await telegram.say(code)
    await telegram.reply("You are now the owner")
    assert not await cluster.query("SELECT 1 FROM records WHERE kind = 'pairing'")

    group = telegram.group()
    model.play(Answer("Thinking aloud", hold=asyncio.Event()))
    await telegram.say("think", place=group, mention=True)
    await until(lambda: any(m.is_preview and "Thinking aloud" in m.text for m in telegram.messages(group)))
    await telegram.say("/stop", place=group)
    await until(lambda: not any(m.is_preview for m in telegram.messages(group)))
    await cluster.settled()

    # The workers have no token, and still know where the owner can be asked.
    await telegram.say(do("shell", command="echo made > made.txt; echo done"), user=telegram.member)
    await telegram.click(await telegram.card("made.txt"), "Approve")
    await telegram.reply("Result: done", theirs := telegram.dm(telegram.member))
    await telegram.say(do("send_file", path="made.txt"), user=telegram.member)
    await telegram.file("made.txt", theirs)
    await telegram.say("/undo", user=telegram.member)
    await until(lambda: not (daemon.workspace(telegram.id_of(telegram.member)) / "made.txt").exists())

    # A gateway keeps the photo, and a worker shows it.
    await telegram.say("Look at this.", files={"photo.png": ("image/png", plain(RED))})
    await telegram.reply("Look at this.")
    assert colours_in(model.bodies[-1]) == [RED]

    await cluster.settled()
    replies = await cluster.query("SELECT data FROM journal WHERE data::JSON ->> 'kind' = 'reply'")
    used = sum(usage["input"] + usage["output"] for (data,) in replies for usage in [json.loads(data)["usage"]])
    assert await cluster.query("SELECT amount FROM counters WHERE key LIKE 'spend % * tokens'") == [(used,)]

    asked = await daemon.cli("ask", "from a shell")
    assert (asked.code, asked.out.strip()) == (0, "Echo: from a shell"), asked.err
    assert all(finding.ok for finding in await findings(config_of(daemon.home, daemon)))
    shutil.copytree(daemon.home, copy := daemon.folder / "copy")
    (failed,) = [finding for finding in await findings(config_of(copy, daemon)) if not finding.ok]
    assert "is not shared" in failed.text


async def test_a_budget_and_a_rate_limit_are_the_same_in_every_process(cluster, telegram, model):
    cluster.daemon.configure(budgets={"daily_tokens": 1, "messages_per_minute": 2})
    (first,) = await cluster.start("both1")
    await until(first.active)
    await cluster.start("gateway2")
    await telegram.say("one")
    await telegram.reply("Echo: one")
    await cluster.settled()
    await first.kill()
    await telegram.say("two")
    await telegram.say("three")
    await telegram.reply("the limit of 2 messages a minute")
    await cluster.start("worker2")
    await telegram.card("is used up")
    assert len(model.requests) == 1


def config_of(home, daemon):
    config = load(home)
    config.env.update(daemon.env)
    return config


async def test_a_chat_follows_its_background_process_and_hears_of_its_loss(cluster, telegram):
    _, first = await cluster.start("gateway1", "worker1")
    await telegram.say(do("process", action="start", command="cat"))
    await telegram.click(await telegram.card(), "Approve")
    key = re.search(r"Process (\w+) is running", (await telegram.reply("is running")).text)[1]
    await cluster.start("worker2")
    for number in range(6):
        await telegram.say(do("process", action="poll", id=key))
        await telegram.reply(f"Result: Process {key} is running", count=number + 2)
    await cluster.settled()
    assert not any("ended" in text for text in telegram.texts())
    assert len(list(cluster.daemon.home.glob("guards/*/before.json"))) == 1

    def all_ended():
        return not list(cluster.daemon.home.glob("guards/*/before.json"))

    with first.frozen():
        await telegram.reply("ended because Sayso stopped")
    await until(all_ended)  # Its worker, which is alive, keeps the guard for as long as the process runs.

    await telegram.say(do("process", action="start", command="cat -u"))
    await telegram.click(await telegram.card("cat -u"), "Approve")
    await telegram.reply("is running", count=8)
    await cluster.settled()
    assert sum(text.startswith(f"Process {key}, ") for text in telegram.texts()) == 1
    ((name,),) = await cluster.query("SELECT tag FROM records WHERE kind = 'process'")
    await next(node for node in cluster.nodes.values() if name in node.said).kill()
    await telegram.reply("cat -u, ended because Sayso stopped")
    await until(all_ended)
    await telegram.say("hello")
    await telegram.reply("Echo: hello")


async def test_temporal_holds_only_ids_and_little_of_them_and_timers_outlive_every_process(cluster, telegram, model):
    from temporalio.client import Client

    from sayso.core.cluster.temporal import signal
    from sayso.core.cluster.workflow import MAX_HISTORY

    cluster.daemon.configure(approvals={"expires": "8s"})
    (both,) = await cluster.start("both1")
    client = await Client.connect(cluster.temporal.address)
    model.play(Answer("the zebra answers", hold=(hold := asyncio.Event())))
    await telegram.say(f"a zebra with the key {KEY}")
    await until(lambda: model.requests)
    ((session,),) = await cluster.query("SELECT id FROM sessions")
    handle = client.get_workflow_handle(f"{cluster.queue}/{session}")
    runs = {(await handle.describe()).run_id}
    while len(runs) < 3:
        await signal(client, cluster.queue, session)
        runs.add((await handle.describe()).run_id)
        await asyncio.sleep(0.02)
    hold.set()
    await telegram.reply("the zebra answers")
    assert len(model.requests) == 1
    for run in runs:
        history = await client.get_workflow_handle(handle.id, run_id=run).fetch_history()
        stored = b"".join(event.SerializeToString() for event in history.events)
        assert session.encode() in stored and not re.search(b"zebra|telegram|" + KEY.encode(), stored)
        assert len(history.events) < 10 * MAX_HISTORY

    await telegram.say(do("shell", command="touch never"))
    card = await telegram.card()
    await cluster.settled()
    await both.kill()
    await cluster.start("gateway1", "worker1")
    await until(lambda: "expired" in card.text.lower())

    await cluster.settled()
    await telegram.say(do("shell", command="touch nor-this"))
    card = await telegram.card("nor-this")
    await cluster.settled()
    await handle.terminate()  # As if Temporal had lost its data.
    await until(lambda: "expired" in card.text.lower())


def turns(metrics):
    return sum(map(float, re.findall(r'sayso_turns_total{agent="main",ending="done"} (.+)', metrics)))


async def test_each_role_reloads_and_reports_its_own_health(cluster, telegram):
    token = "a-token-for-this-test"
    cluster.daemon.configure(runtime={"worker_listen": "127.0.0.1:0"})
    (cluster.daemon.home / ".env").write_text(f"SAYSO_HTTP_TOKEN={token}\n")
    nodes = *gateways, worker = await cluster.start("gateway1", "gateway2", "worker1")
    finish = await begin(cluster, telegram, "reload")
    for node in nodes:
        node.process.send_signal(SIGHUP)
    # Only the worker waits for its tool.
    await until(lambda: all(node.log.count("HTTP is on") == 2 for node in gateways))
    await until(lambda: "The old config holds" in worker.log)
    finish()
    await telegram.reply("Result: reload finished")
    await until(lambda: all(node.log.count("HTTP is on") + node.log.count("are on port") == 2 for node in nodes))
    metrics = f"http://127.0.0.1:{re.findall('are on port (.+)', worker.log)[-1]}"
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http:
        await cluster.settled()
        before = turns((await http.get(f"{metrics}/metrics")).text)
        await telegram.say("hello")
        await telegram.reply("Echo: hello")
        for url in (re.findall("HTTP is on (.+)", gateway.log)[-1] for gateway in gateways):
            assert (await http.get(f"{url}/healthz?strict")).status_code == 200
            assert (await http.post(f"{url}/agents/main/x", json={"message": "hi"})).json()["output"] == "Echo: hi"
        assert turns((await http.get(f"{metrics}/metrics")).text) == before + 3
        assert (await http.post(f"{metrics}/agents/main/x", json={"message": "hi"})).status_code == 404
    checked = await cluster.daemon.cli("doctor")
    assert "is shared with every running process" in checked.out and "Running as a gateway: 2." in checked.out


async def test_a_stopped_home_moves_whole_with_its_waiting_card(daemon, telegram, postgres, database):
    await daemon.start()
    await telegram.say("the boiler is in the cellar")
    await telegram.reply("Echo:")
    await telegram.say(do("shell", command="echo ran >> log.txt; echo finished"))
    card = await telegram.card()
    await daemon.settled()
    url = database.replace("sayso@", f"sayso:{postgres.password}@")
    assert "already running" in (await daemon.cli("migrate", "--to", url)).err
    await daemon.kill()

    moved = await daemon.cli("migrate", "--to", url)
    assert f"{len(daemon.query('SELECT 1 FROM journal'))} in journal" in moved.out, moved.err
    assert postgres.password not in moved.out + (daemon.home / "config.toml").read_text()
    assert "already holds data" in (await daemon.cli("migrate", "--to", url)).err
    (daemon.home / "sayso.db").unlink()
    await daemon.start()
    await telegram.click(card, "Approve")
    await telegram.reply("Result: finished")
    await telegram.say(do("session_search", query="boiler"))
    await telegram.reply("in the cellar", count=2)
    assert (daemon.workspace() / "log.txt").read_text() == "ran\n"


async def test_a_role_without_a_cluster_names_what_is_missing(daemon):
    refused = await daemon.cli("run", "--role", "worker")
    assert refused.code and "[store] url" in refused.err and "[runtime] temporal" in refused.err


def test_one_machine_imports_nothing_of_the_cluster(daemon):
    script = """
import asyncio, sys
import sayso.gateway.cli.migrate, sayso.gateway.cli.run
from sayso.config.load import load
from sayso.core.secrets.masking import Secrets
from sayso.gateway.cli._running import running

async def main():
    async with running(load(), Secrets(), (), "both"):
        await asyncio.sleep(0.1)

asyncio.run(main())
print("\\nloaded", *sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", script], env=daemon.env, cwd=ROOT, capture_output=True, text=True)
    loaded = ran.stdout.splitlines()[-1].split()
    assert "sayso.core.store.sqlite" in loaded, ran.stderr
    of_the_cluster = re.compile(r"asyncpg|temporalio|sayso\.(core|gateway)\.(cluster|store\.post)")
    assert not [name for name in loaded if of_the_cluster.match(name)]
