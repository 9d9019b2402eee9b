"""A real `kill -9` at every step of applying a draft, of taking it back, of dropping it and of bringing it back."""

import itertools

import pytest

from tests.core.drafts.scene import AFTER, BEFORE, SWAP, Scene, holders
from tests.core.drafts.tripwire import Tripwire
from tests.drafting import fill, git
from tests.standins.model import Answer
from tests.standins.server import until

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def wire(drafting):
    return Tripwire(drafting.daemon)


async def kill_while_applying(scene, wire, stride):
    """Gives the steps before which it killed."""
    await scene.daemon.start()
    steps = []
    for skipped in itertools.count(stride // 2, stride):
        await scene.draft()
        wire.set(skipped=skipped)
        await scene.press("Approve")
        step = await wire.reached(unless=lambda: scene.has_said("Applied"))
        if not step:
            return steps
        print("Killed before", step)
        steps.append(step)
        await scene.restart(wire)
        scene.check_applied()
        scene.check_tidy()
        await scene.check_undo()


async def test_a_kill_at_each_step_of_applying_leaves_the_draft_applied_once(drafting, wire, stride):
    steps = await kill_while_applying(Scene(drafting), wire, stride)
    assert sum("renameat2" in step for step in steps) >= 5 // stride
    assert len(steps) > 32 // stride


@pytest.mark.slow
async def test_a_kill_at_each_step_of_applying_a_commit(drafting, wire):
    steps = await kill_while_applying(Scene(drafting, commits=True), wire, 1)
    for part in ("stage", "add_objects", "renameat2", "move_refs", "move_index", "_record_for_undo", "absorb"):
        assert any(part in step for step in steps), part


@pytest.mark.slow
async def test_a_kill_at_each_step_of_applying_to_another_file_system(drafting, small_disk, wire):
    if small_disk is None:
        return
    small_disk(drafting.workspace)
    steps = await kill_while_applying(Scene(drafting), wire, 1)
    assert any(".sayso-apply-" in step for step in steps)


@pytest.mark.slow
async def test_a_kill_at_each_step_of_taking_back_keeps_the_late_edit_and_the_draft(drafting, wire, model):
    scene, theirs = Scene(drafting), {"was-folder/theirs.txt": "theirs\n"}
    await scene.daemon.start()
    for skipped in itertools.count():
        await scene.draft()
        wire.set(SWAP, skipped=4)
        await scene.press("Approve")
        await wire.reached()
        fill(scene.workspace, theirs)
        wire.set("_turn_back", skipped)
        step = await wire.reached(unless=lambda: scene.has_said("Someone has just changed was-folder"))
        if step:
            print("Killed before", step)
            await scene.restart(wire)
        assert scene.files() == BEFORE | theirs
        assert not scene.said("Applied")
        scene.check_tidy()
        (card,) = drafting.cards()
        assert "+new" in card.text
        await drafting.decide("Deny")
        if not step:
            break
    assert skipped > 8


@pytest.mark.slow
async def test_a_kill_at_each_step_of_dropping_and_of_redo_loses_nothing(drafting, wire):
    scene = Scene(drafting)
    await scene.daemon.start()

    async def killed(pattern, skipped, action, ending):
        wire.set(pattern, skipped)
        await action
        step = await wire.reached(unless=ending)
        if step:
            print("Killed before", step)
            await scene.restart(wire)
        assert scene.files() == BEFORE
        return step

    def drop(way):
        return scene.press("Deny") if way == "Deny" else scene.platform.say(way)

    for way in ("Deny", "/draft discard"):
        for skipped in itertools.count():
            await scene.draft()
            in_drop = await killed("_drop", skipped, drop(way), lambda: scene.has_said("is dropped"))
            if way != "Deny" and scene.said("outcome is unknown"):  # As after any call that is cut off.
                scene.platform.sent[:] = drafting.cards()
                await drafting.command(way)
            assert len(scene.said("")) == len(scene.said("is dropped")) == 1
            assert not drafting.cards()

            redo = scene.platform.say("/redo")
            in_redo = await killed("_bring_back", skipped, redo, lambda: drafting.cards() and scene.daemon.idle)
            if not drafting.cards():
                assert scene.said("outcome is unknown")
                await drafting.command("/redo")
            await drafting.decide()
            assert scene.files() == AFTER
            scene.check_tidy()
            if not (in_drop or in_redo):
                break
        assert skipped > 1


@pytest.mark.slow
async def test_edits_between_the_kill_and_the_restart_are_never_overwritten(drafting, wire):
    scene = Scene(drafting, commits=True)
    await scene.daemon.start()

    async def edit_while_down(edits):
        await scene.draft()
        wire.set(SWAP, skipped=2)
        await scene.press("Approve")
        await wire.reached()
        await wire.kill()
        assert drafting.read("edited.txt") == "new\n"
        fill(scene.workspace, edits)
        await scene.restart(wire)
        scene.check_tidy()

    swapped, unswapped = {"edited.txt": "new\nand mine\n"}, {"removed.txt": "I still need this\n"}
    await edit_while_down(swapped)
    assert scene.files() == AFTER | swapped
    assert scene.said("Applied") and not drafting.cards()

    await edit_while_down(swapped | unswapped)
    assert scene.files() == BEFORE | swapped | unswapped
    assert git(scene.workspace, "log", "--format=%s") == "Begin"
    assert not scene.said("Applied")
    assert [path.read_text() for path in (scene.daemon.home / "kept").glob("*/*/edited.txt")] == ["old\n"]


async def test_what_a_command_wrote_outlives_a_kill_of_the_daemon_or_of_the_holder(drafting, telegram, model):
    daemon = await drafting.daemon.start()
    model.play(Answer(calls=[("shell", {"command": "echo kept > first.txt; touch /tmp/begun; sleep 600"})]), "Cut off.")
    await telegram.say("Go on.")
    await until(lambda: any(daemon.home.glob("drafts/*/tmp/begun")))
    await daemon.restart()
    assert "+kept" in (await telegram.card()).text
    await daemon.settled()

    await drafting.turn(("process", {"action": "start", "command": "echo served > second.txt; sleep 600"}))
    (holder,) = holders(daemon)
    holder.kill()
    await until(lambda: holder.status() == "zombie")
    assert await drafting.turn("cat first.txt second.txt | tee third.txt") == ["kept\nserved"]
    await telegram.reply("the draft's mount was killed")
    await drafting.decide()
    assert drafting.read("third.txt") == "kept\nserved\n"
    assert holders(daemon) == []


async def test_a_half_applied_agent_is_finished_before_it_is_loaded(drafting, wire, telegram, model):
    daemon, group = drafting.daemon, telegram.group()
    code = "from pathlib import Path\nfrom sayso import Agent\nagent = Agent()\n"
    code += "assert Path(__file__).with_name('version.txt').read_text() == '{}\\n'\n"
    fill(drafting.workspace, {"AGENTS.md": "Be brief.", "agent.py": code.format("one"), "version.txt": "one\n"})
    await daemon.start(agents={"main": {"dir": str(drafting.workspace)}})
    await drafting.turn("sed -i s/one/two/ agent.py version.txt; mkdir zone; echo Rules. > zone/AGENTS.md")

    # A command in the real folder has a guard open, which must not take the approved files for its doing.
    await telegram.say("/run touch begun; sleep 600", place=group, mention=True)
    await until(lambda: drafting.cards(group) or (drafting.workspace / "begun").exists())
    if drafting.cards(group):
        await telegram.click(drafting.cards(group)[0], "Approve")
    await until((drafting.workspace / "begun").exists)
    wire.set(SWAP, skipped=1)
    await telegram.click(drafting.cards(telegram.dm())[0], "Approve")
    await wire.reached()
    await wire.kill()
    assert (drafting.read("agent.py"), drafting.read("version.txt")) == (code.format("two"), "one\n")

    await daemon.start()
    await telegram.reply("Applied")
    await daemon.settled()
    assert "is disabled" not in daemon.log
    assert (drafting.read("agent.py"), drafting.read("zone/AGENTS.md")) == (code.format("two"), "Rules.\n")
    assert not drafting.cards(group) and not drafting.cards()
