"""A disk that is really full, at each step of applying a draft, during a command, and while a card is drawn."""

import asyncio
import itertools

import pytest

from tests.core.drafts.scene import AFTER, BEFORE, WORK, Scene
from tests.core.drafts.tripwire import Tripwire
from tests.drafting import fill, git
from tests.standins.server import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


def arrange(drafting, small_disk, which):
    """Gives the small disk. The database is never on it, so that the chat can be told while it is full."""
    daemon = drafting.daemon
    if which == "the home's":
        return small_disk(daemon.home / "drafts")
    disk = small_disk(top := daemon.folder / "disk")
    drafting.workspace = top / "project"
    drafting.workspace.mkdir()
    daemon.configure(agents={"main": {"workspace": str(drafting.workspace)}})
    if which == "one for both":
        for name in ("drafts", "undo", "kept"):
            (top / name).mkdir()
            (daemon.home / name).symlink_to(top / name)
    return disk


@pytest.mark.parametrize("which", ["one for both", "the home's", "the workspace's"])
async def test_a_full_disk_at_each_step_of_applying_leaves_all_or_nothing_and_says_which(drafting, small_disk, which):
    if small_disk is None:
        return
    disk = arrange(drafting, small_disk, which)
    scene, wire = Scene(drafting, commits=True), Tripwire(drafting.daemon)
    await scene.daemon.start()
    endings = set()
    for skipped in itertools.count(0, 3):
        await scene.draft()
        wire.set(skipped=skipped)
        await scene.press("Approve")
        step = await wire.reached(unless=lambda: scene.has_said("Applied"))
        if not step:
            break
        with disk.full():
            wire.release()
            await until(lambda: scene.has_said(""))
            print("Full before", step, scene.said(""))
            is_applied = bool(scene.said("Applied"))
            assert scene.files() == (AFTER if is_applied else BEFORE)
            assert git(scene.workspace, "log", "-1", "--format=%s") == ("Work" if is_applied else "Begin")
            assert is_applied != bool(scene.said("not applied"))
            assert is_applied or scene.said("No space left on device") or scene.said("couldn't write")
        endings.add(is_applied)
        if not is_applied:
            await drafting.command("/draft apply")
            await drafting.decide()
            assert scene.files() == AFTER
        await scene.check_undo()
        scene.check_tidy()
        git(scene.workspace, "fsck", "--strict")
    assert endings == {False, True}


async def test_a_full_disk_during_a_command_or_a_card_costs_no_earlier_work(drafting, small_disk, telegram):
    if small_disk is None:
        return
    disk = arrange(drafting, small_disk, "the home's")
    scene, wire = Scene(drafting), Tripwire(drafting.daemon)
    fill(scene.workspace, BEFORE)
    await scene.daemon.start()
    await drafting.turn(WORK)
    (room := drafting.daemon.home / "drafts/room").write_bytes(bytes(1_000_000))
    (result,) = await drafting.turn("head -c 100000000 /dev/zero > large")
    assert "No space left on device" in result or "running out of disk space" in result
    room.unlink()
    await drafting.turn("rm large")
    await drafting.decide()
    assert scene.files() == AFTER

    for name, step in {"noted": "note > ", "frozen": "frozen_copy > freeze"}.items():
        telegram.sent.clear()
        wire.set(step)
        turn = asyncio.ensure_future(drafting.turn(f"echo kept > {name}"))
        await wire.reached()
        with disk.full():
            wire.release()
            await turn
            assert scene.said("No space left on device") and not drafting.cards()
        await drafting.command("/draft apply")
        await drafting.decide()
        assert drafting.read(name) == "kept\n"
