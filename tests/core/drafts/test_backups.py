"""A waiting draft is in backups, and a restore brings it back whole."""

import asyncio
import os
import re
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests import daemon as harness
from tests.core.drafts.tripwire import Tripwire
from tests.drafting import Drafting, fill, git, make_repository
from tests.standins.server import until
from tests.workbench import without_root

CHANGES = r"""
rm gone.txt old.gguf && rm -r replaced && mkdir replaced && echo new > replaced/new.txt
ln -s kept.txt link && echo odd > "$(printf 'odd\377 "name"\n.txt')" && echo model > small.gguf
echo more >> shared.txt && chmod 775 run.sh && mkdir sealed && echo in > sealed/in.txt && chmod 555 sealed
git commit -qm 'Add more' shared.txt && echo scratch > /tmp/note && mkdir /tmp/closed && chmod 0 /tmp/closed
"""
LOOK = "find . -name .git -prune -o -printf '%y %m %p %l\\n' | sort | cat -v; git log --format='%an %s'; cat /tmp/note"


def tree(top):
    paths = (path for path in top.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(top)): stat.S_IMODE(path.lstat().st_mode) for path in paths}


@pytest.mark.slow
async def test_a_draft_is_whole_after_a_restore_to_another_home(drafting, make_daemon, telegram, model, monkeypatch):
    monkeypatch.setattr(harness, "SAYSO", ("unshare", "--map-user=1000", "--map-group=1000", *harness.SAYSO))
    daemon, group = drafting.daemon, telegram.group()
    daemon.configure(agents={"main": {"workspace": None}})
    workspace = daemon.workspace(telegram.id_of(group.chat))
    files = ("kept.txt", "gone.txt", "old.gguf", "shared.txt", "run.sh", "replaced/old.txt")
    make_repository(workspace, dict.fromkeys(files, "text\n"))
    (workspace / "gone.txt").chmod(0o664)
    await daemon.start()
    await drafting.turn(CHANGES, place=group, user=telegram.member)
    await drafting.turn("echo mine > owners.txt", place=group)
    (seen,) = await drafting.turn(LOOK, place=group)
    assert "replaced/new.txt" in seen
    archive = daemon.folder / "backup.tar.gz"
    made = await daemon.cli("backup", str(archive))
    assert made.code == 0, made
    await daemon.kill()
    with tarfile.open(archive) as opened:
        parts = {tuple(name.split("/")[2:4]) for name in opened.getnames() if name.startswith("drafts/")}
    assert {part[0] for part in parts if part} == {"current", "tmp"}
    assert ("current", "frozen") not in parts

    other = make_daemon(model, telegram)
    moved = Drafting(other, telegram, model)
    restored = await other.cli("restore", str(archive), "--yes")
    assert restored.code == 0, restored
    shutil.rmtree(workspace)
    workspace = other.workspace(telegram.id_of(group.chat))
    (workspace / "old.gguf").write_text("text\n")  # No backup holds a workspace's models.
    await other.start()
    await telegram.reply("The draft is kept, and /draft apply asks", group)
    await other.settled()
    assert await moved.turn(LOOK, place=group) == [seen]
    refused = await moved.command("/draft discard", place=group, user=telegram.member, mention=True)
    assert "only an owner can discard it" in refused

    await moved.command("/draft apply", place=group, mention=True)
    assert "Member" in (await moved.decide(place=group)).text
    applied = tree(workspace)
    assert applied.keys() == {
        *("kept.txt", "shared.txt", "run.sh", "link", "small.gguf", "owners.txt", os.fsdecode(b'odd\xff "name"\n.txt')),
        *("replaced", "replaced/new.txt", "sealed", "sealed/in.txt"),
    }
    assert (applied["run.sh"], applied["sealed"]) == (0o775, 0o555)
    assert git(workspace, "log", "-1", "--format=%an: %s") == "Member: Add more"
    git(workspace, "fsck", "--strict")


async def test_a_backup_holds_no_half_applied_draft(drafting, telegram):
    daemon, tripwire = drafting.daemon, Tripwire(drafting.daemon)
    workspace, archive = daemon.workspace(), daemon.folder / "backup.tar.gz"
    daemon.configure(agents={"main": {"workspace": None}})
    await daemon.start()
    await drafting.turn("touch a b c")
    tripwire.set("renameat2", skipped=1)
    await telegram.click(drafting.cards()[0], "Approve")
    await tripwire.reached()
    assert len(list(workspace.iterdir())) == 1
    backup = asyncio.create_task(daemon.cli("backup", str(archive)))
    waiting = re.compile(rf"-> FLOCK .*:{daemon.home.stat().st_ino} ")
    await until(lambda: waiting.search(Path("/proc/locks").read_text()), "the backup to wait for the daemon")

    await tripwire.kill()
    assert (await backup).code == 0
    with tarfile.open(archive) as opened:
        names = opened.getnames()
    assert sorted(name.rpartition("/")[2] for name in names if "/workspace/" in name) == ["a", "b", "c"]
    assert not [name for name in names if name.startswith("drafts/applying")]
    assert (await daemon.cli("restore", str(archive), "--yes")).code == 0
    await daemon.start()
    await telegram.reply("restored from a backup")
    await daemon.settled()
    assert await drafting.turn("ls") == ["a\nb\nc"]
    assert not drafting.cards()


@pytest.mark.slow
async def test_a_draft_that_is_in_use_is_backed_up_and_catches_up_after_a_restore(drafting, telegram):
    daemon, archive = drafting.daemon, drafting.daemon.folder / "backup.tar.gz"
    fill(drafting.workspace, {"notes.txt": "one\n"})
    await daemon.start()
    await drafting.turn(("process", {"action": "start", "command": "sleep 600"}), "echo two >> notes.txt")
    assert (await daemon.cli("backup", str(archive))).code == 0
    await drafting.command("/draft discard")

    fill(drafting.workspace, {"notes.txt": "zero\n\none\n"})
    await drafting.turn("touch later.txt")
    restored = await daemon.cli("restore", str(archive), "--yes")
    assert "Waiting drafts that are new or changed since then: 1" in restored.out
    subprocess.run(without_root(("rm", "-r", daemon.home / "replaced")), check=True)
    await telegram.reply("The draft is kept")
    await daemon.settled()
    assert await drafting.turn("ls; cat notes.txt") == ["notes.txt\nzero\n\none\ntwo"]


@pytest.mark.slow
async def test_a_disk_that_cannot_hold_a_draft_gets_the_rest_of_the_backup(drafting, monkeypatch):
    daemon, archive = drafting.daemon, drafting.daemon.folder / "backup.tar.gz"
    fill(drafting.workspace, {"replaced/old.txt": "old\n"})
    await daemon.start()
    await drafting.turn("rm -r replaced; mkdir replaced")
    assert (await daemon.cli("backup", str(archive))).code == 0
    await daemon.kill()

    script = 'mount -t ramfs x home && "$@" && find home -name ledger.json -o -name sayso.db'
    monkeypatch.setattr(harness, "SAYSO", ("unshare", "-Urm", "sh", "-c", script, "-", *harness.SAYSO))
    restored = await daemon.cli("restore", str(archive), "--yes")
    assert "can't hold drafts" in restored.out
    assert "home/sayso.db" in restored.out
    assert "ledger.json" not in restored.out
