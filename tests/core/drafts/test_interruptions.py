"""A stop, a shutdown, a deadline or another chat meets a draft that is being applied."""

import asyncio
import signal

import pytest

from tests.core.drafts.scene import AFTER, SWAP, Scene
from tests.core.drafts.tripwire import Tripwire
from tests.standins.model import do
from tests.standins.platform import Place
from tests.standins.server import until


async def halt_midway(scene, wire):
    await scene.draft()
    wire.set(SWAP, skipped=2)
    await scene.press("Approve")
    await wire.reached()


async def test_nobody_is_told_that_a_draft_was_not_applied_when_the_stop_came_too_late(drafting, telegram, model):
    scene, wire = Scene(drafting), Tripwire(drafting.daemon)
    await scene.daemon.start()
    for is_killed in (False, True):
        await halt_midway(scene, wire)
        await telegram.say("/stop")
        await until(lambda: scene.said("Stopped."))
        if is_killed:
            await scene.restart(wire)
        wire.release()
        await until(lambda: scene.has_said("had been applied before the stop"))
        assert len(set(scene.said(""))) == 2  # A kill just after a send has it sent again.
        assert scene.files() == AFTER
        await drafting.turn()
        assert "Applied 7 files" in model.seen()
        assert "Not run" not in model.seen()
        assert not drafting.cards()
        await scene.check_undo()


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["shutdown", "deadline"])
async def test_applying_that_outlasts_a_shutdown_or_a_deadline_is_finished_and_told(drafting, cause):
    scene, wire = Scene(drafting), Tripwire(drafting.daemon)
    daemon = await scene.daemon.start(agents={"main": {"turn_timeout": 10 if cause == "deadline" else 600}})
    await halt_midway(scene, wire)
    if cause == "shutdown":
        daemon.process.send_signal(signal.SIGTERM)
    await asyncio.sleep(12)  # Longer than the deadline, and than a shutdown waits before it cancels a turn.
    wire.release()
    if cause == "shutdown":
        await daemon.process.wait()
        assert scene.files() == AFTER
        await daemon.start()
    await until(lambda: scene.has_said(""))
    scene.check_applied()
    scene.check_tidy()


async def test_a_file_that_a_process_removes_after_the_card_is_applied_and_then_asked_about(drafting):
    daemon = await drafting.daemon.start()
    serve = "until [ -e /tmp/go ]; do sleep 0.05; done; rm -r run; touch /tmp/gone; sleep 600"
    await drafting.turn("mkdir run; echo 7 > run/pid; touch kept", ("process", {"action": "start", "command": serve}))
    await drafting.command("/draft apply")
    (scratch,) = daemon.home.glob("drafts/*/tmp")
    (scratch / "go").touch()
    await until((scratch / "gone").exists)
    await drafting.decide()
    assert drafting.read("run/pid") == "7\n"
    assert "Deleted: run/pid" in (await drafting.decide()).text
    assert [path.name for path in drafting.workspace.iterdir()] == ["kept"]


async def test_a_process_that_only_reads_does_not_keep_a_draft_from_being_applied(drafting, telegram):
    await drafting.daemon.start()
    await drafting.turn("echo one > log", ("process", {"action": "start", "command": "tail -f log"}))
    await drafting.command("/draft apply")
    await drafting.decide()
    assert drafting.read("log") == "one\n"
    await telegram.reply("because the draft was applied")


async def test_chats_that_wait_for_one_workspace_hold_up_nobody_else(drafting, telegram, model):
    """Each of them waits in a thread, and asyncio has as few as five for the whole daemon."""
    scene, wire = Scene(drafting), Tripwire(drafting.daemon)
    scene.daemon.run_first("import os; os.cpu_count = lambda: 1")
    await scene.daemon.start()
    await halt_midway(scene, wire)
    threads = [Place(telegram.group().chat, str(500 + number)) for number in range(6)]
    for number, place in enumerate(threads):
        await telegram.say(do("shell", command=f"cat edited.txt was-folder | tee {number}"), place=place, mention=True)
    started = "SELECT 1 FROM journal WHERE json_extract(data, '$.kind') = 'started'"
    await until(lambda: len(scene.daemon.query(started)) == 2 + len(threads))

    await telegram.say(do("shell", command="echo unhindered"), user=telegram.member)
    await telegram.reply("Result: unhindered", place=telegram.dm(telegram.member))
    wire.release()
    for place in threads:
        await telegram.reply("Result: new\nflat", place=place)
