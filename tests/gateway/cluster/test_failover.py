"""A turn goes on, and its command runs once, whichever process or server is lost."""

import asyncio
import contextlib
import re
import signal

from tests.gateway.cluster.commands import begin
from tests.standins.model import Answer, do, obedient
from tests.standins.server import until
from tests.standins.telegram import Telegram


def runs(cluster, name):
    return (cluster.daemon.workspace() / f"{name}.log").read_text().count("ran")


async def test_another_worker_goes_on_after_a_kill_or_a_freeze(cluster, telegram, model):
    await cluster.start("gateway1", "worker1", "worker2")
    await begin(cluster, telegram, "killed")
    await (lost := await cluster.busy_worker()).kill()
    await telegram.reply("was cut off while it ran")
    await cluster.start(lost.name)
    await cluster.settled()

    await begin(cluster, telegram, "frozen")
    with (frozen := await cluster.busy_worker()).frozen():
        await telegram.reply("was cut off while it ran", count=2)
        await cluster.settled()
    await until(lambda: "Another worker took the session" in frozen.said)
    await telegram.say("still there?")
    await telegram.reply("Echo: still there?")
    assert (runs(cluster, "killed"), runs(cluster, "frozen")) == (1, 1)
    assert not any("Result: frozen finished" in text for text in telegram.texts())


async def test_a_running_command_is_not_cut_off_by_a_restart_of_either_server(cluster, telegram):
    *_, one, other = await cluster.start("gateway1", "gateway2", "worker1", "worker2")
    theirs = telegram.dm(telegram.member)

    async def without_temporal():
        await asyncio.to_thread(cluster.temporal.stop, crash=True)
        try:
            await asyncio.sleep(5)  # Longer than Temporal waits for a heartbeat.
        finally:
            await cluster.temporal.start()

    async def without_postgres():
        """One send is on its way, and the worker that has the command is the slower to come back."""
        holder, let_through = await cluster.busy_worker(), asyncio.Event()
        rival = one if holder is other else other

        async def hold_the_request(perform):
            await let_through.wait()
            return await perform()

        held = telegram.disturb("on its way", hold_the_request)
        await telegram.say("on its way", user=telegram.member)
        await until(lambda: held)
        await asyncio.to_thread(cluster.postgres.stop, crash=True)
        with contextlib.ExitStack() as stack:
            try:
                await until(lambda: "has lost its locks" in holder.said)
                stack.enter_context(holder.frozen())
                await asyncio.sleep(7)  # Temporal offers the session to the rival.
                let_through.set()
                await asyncio.sleep(0.5)
                assert not telegram.texts(theirs)  # For all that the gateway knows, a standby has sent it.
            finally:
                await cluster.postgres.start()
            await until(lambda: re.search("Reached .* again", rival.said))
            await asyncio.sleep(0.5)

    for name, outage in (("temporal", without_temporal), ("postgres", without_postgres)):
        finish = await begin(cluster, telegram, name)
        await outage()
        await telegram.say(f"after {name}")
        await asyncio.sleep(5)  # Time for the other worker to be offered the session.
        finish()
        await telegram.reply(f"Result: {name} finished")
        await telegram.reply(f"Echo: after {name}")
        assert runs(cluster, name) == 1
    assert not any("cut off" in text for text in telegram.texts())
    await telegram.reply("Echo: on its way", theirs)
    assert telegram.texts(theirs) == ["Echo: on its way"]


async def test_a_standby_takes_over_and_a_frozen_gateway_sends_nothing_when_it_wakes(cluster, telegram, model):
    first, _ = await cluster.start("gateway1", "worker1")
    await until(first.active)
    (second,) = await cluster.start("gateway2")
    await telegram.say(do("shell", command="touch made; echo approved"))
    card = await telegram.card()
    await cluster.settled()
    assert not second.active()
    await first.kill()
    await telegram.click(card, "Approve")
    await telegram.reply("Result: approved")

    await cluster.start("gateway1")
    parts = [f"part{number} " + "x" * 3000 for number in range(3)]
    model.script = lambda request: Answer("\n\n".join(parts))
    sent, thaw = asyncio.Event(), asyncio.Event()

    async def hold_the_answer(perform):
        answer = await perform()
        sent.set()
        await thaw.wait()
        return answer

    telegram.disturb("part0", hold_the_answer)
    await telegram.say("three parts")
    await sent.wait()
    with second.frozen():
        thaw.set()
        await telegram.reply("part2")
        await cluster.settled()
    await until(lambda: not second.active())
    model.script = obedient
    await telegram.say("who is there?")
    await telegram.reply("Echo: who is there?")
    # Telegram can't tell that the part in flight arrived, so that one alone is sent again.
    assert [text[:5] for text in telegram.texts() if text.startswith("part")] == ["part0", "part0", "part1", "part2"]

    for node in cluster.nodes.values():
        await node.kill(signal.SIGTERM)
        assert node.process.returncode == 0


async def test_a_gateway_that_cant_do_its_job_gives_the_bot_up(cluster, telegram):
    first, _ = await cluster.start("gateway1", "worker1")
    await until(first.active)
    await cluster.query("ALTER TABLE outbox RENAME TO mislaid")
    await cluster.query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name LIKE 'sayso node gateway@%'"
    )
    await until(lambda: re.search("for telegram, and rests .*outbox", first.said))
    await cluster.query("ALTER TABLE mislaid RENAME TO outbox")
    await telegram.say("once")
    await telegram.reply("Echo: once")
    await cluster.settled()
    assert telegram.texts() == ["Echo: once"]

    async with Telegram() as route:  # The second gateway's own way to the platform.
        route._ids = telegram._ids  # It is one bot, so no id comes twice.
        cluster.daemon.configure(**route.config)
        (second,) = await cluster.start("gateway2")
        assert not second.active()
        await telegram.stop()
        await route.say("anyone?")
        await route.reply("Echo: anyone?")
        assert second.active() and not first.active()


AGENT = """
from sayso import Agent, Call, Prompt, Workflow

def note(ctx):
    return Call("shell", {"command": "echo ran >> log.txt"})

def think(ctx):
    return Prompt("for the workflow")

async def handle(payload, instance):
    asked = await instance.prompt("for the handler")
    return f"{asked.output}, {(await instance.task('for a task')).output}"

agent = Agent(handler=handle, handler_repeatable=True, workflows=[Workflow("flow", [note, think])])
"""


async def test_a_workflow_and_a_handler_outlive_a_worker_that_has_room_for_one_session(cluster, telegram, model):
    daemon = cluster.daemon
    (folder := daemon.folder / "agent").mkdir()
    (folder / "AGENTS.md").write_text("Be brief.")
    (folder / "agent.py").write_text(AGENT)
    daemon.configure(agents={"main": {"dir": str(folder)}}, runtime={"max_sessions": 1}, approvals={"mode": "off"})
    _, worker = await cluster.start("gateway1", "worker1")

    model.play(Answer("…", hold=asyncio.Event()))
    await telegram.say("/workflow flow")
    await until(lambda: model.requests)
    await telegram.say("is there room?", user=telegram.member)
    await asyncio.sleep(2)  # Time for the worker to be offered that session.
    assert len(model.requests) == 1
    await worker.kill()
    (worker,) = await cluster.start("worker2")
    await telegram.reply("Echo: for the workflow")
    await telegram.reply("Echo: is there room?", telegram.dm(telegram.member))
    assert (daemon.workspace() / "log.txt").read_text() == "ran\n"

    await cluster.settled()
    model.play(Answer("…", hold=asyncio.Event()))
    asked = len(model.requests)
    async with asyncio.timeout(60), asyncio.TaskGroup() as group:
        asking = group.create_task(daemon.cli("ask", "--payload", "{}"))
        await until(lambda: len(model.requests) > asked)
        await worker.kill()
        await cluster.start("worker1")
    assert re.search("Echo: for the handler, .*for a task", asking.result().out, re.S), asking.result().err
