"""`/undo`, through the daemon."""

import os
import subprocess

import pytest

from tests.standins.model import do
from tests.standins.server import until
from tests.workbench import Workbench, backend_works


@pytest.fixture
def bench(daemon, telegram, model):
    return Workbench(daemon, telegram, model)


def contents(folder):
    def entry(path):
        return os.readlink(path) if path.is_symlink() else (path.is_dir() or path.read_bytes(), path.stat().st_mode)

    return {str(path.relative_to(folder)): entry(path) for path in folder.rglob("*")}


async def undo(bench, option="", **sender):
    telegram, place = bench.telegram, sender.get("place")
    await bench.daemon.settled()
    before = len(telegram.texts(place))
    await telegram.say(f"/undo {option}".strip(), **sender)
    return (await until(lambda: [m for m in telegram.messages(place)[before:] if not m.is_preview]))[0].text


async def test_a_turn_of_edits_and_commands_is_put_back_after_a_restart(bench, needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")
    workspace, telegram = bench.daemon.workspace(), bench.telegram
    (workspace / "src/private").mkdir(0o700, parents=True)
    for name in ("a.txt", "run.sh", "src/b.bin", "ignored.log", os.fsdecode(b"caf\xe9")):
        (workspace / name).write_bytes(b"\0\xff" if name.endswith("bin") else b"old\r\n")
    (workspace / ".gitignore").write_text("*.log\n")
    (workspace / "link").symlink_to("a.txt")
    git = "git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm first"
    subprocess.run(git, shell=True, check=True, cwd=workspace)
    original = contents(workspace)
    await bench.daemon.start(approvals={"mode": "auto"})

    command = "chmod +x run.sh; rm -r src link ignored.log caf*; echo file > src; mkdir link; echo more >> a.txt"
    calls = [do("patch_file", path="a.txt", old_text="old", new_text="new"), do("shell", command=command)]
    await telegram.say("\n".join([*calls, do("write_file", path="new/deep/c.txt", content="c")]))
    await telegram.reply("Wrote new/deep/c.txt")
    after_first = contents(workspace)
    assert (workspace / "a.txt").read_bytes() == b"new\r\nmore\n"
    assert "Read-only file system" in await bench.shell("find . -mindepth 1 -delete")
    assert os.listdir(workspace) == [".git"]
    await bench.shell("ls")
    await bench.daemon.settled()
    await bench.daemon.restart()

    await undo(bench)
    assert contents(workspace) == after_first
    assert "Removed: new/deep/c.txt" in await undo(bench)
    assert contents(workspace) == original
    assert "nothing to undo" in await undo(bench)
    await bench.shell("git commit --allow-empty -m second", approve=True)
    assert "git's history is left as it is" in bench.card.text
    assert "Removed: new/deep/c.txt" in bench.model.seen()


async def test_later_edits_are_overwritten_only_by_force(bench):
    workspace = bench.daemon.workspace()
    (workspace / "a").write_text("old")
    await bench.daemon.start("--yolo")
    await bench.shell("echo new | tee a b c; mkdir .sayso; touch .sayso/result")
    (workspace / "a").write_text("the person's edit")
    (workspace / "own").write_text("the person's file")
    told = await undo(bench)
    assert "Removed: b, c" in told
    assert "/undo force overwrites them): a" in told
    assert (workspace / "a").read_text() == "the person's edit"
    assert "Restored: a" in await undo(bench, "force")
    assert (workspace / "a").read_text() == "old"
    assert sorted(contents(workspace)) == [".sayso", ".sayso/result", "a", "own"]


async def test_a_command_that_a_crash_cut_off_can_be_undone_and_leaves_no_agent_file(bench, needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")
    workspace = bench.daemon.workspace()
    (workspace / "a").write_text("old")
    (workspace / "build.sh").write_text("rm a; echo 'raise SystemExit' > agent.py; sleep 100")
    await bench.daemon.start()
    await bench.telegram.say("/run sh build.sh")
    await until((workspace / "agent.py").exists)
    await bench.daemon.restart()
    assert not (workspace / "agent.py").exists()
    await bench.telegram.reply("cut off")
    assert "may hold later edits" in await undo(bench)
    await undo(bench, "force")
    assert (workspace / "a").read_text() == "old"


async def test_the_limits_and_the_retention(bench, needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")
    workspace, copies = bench.daemon.workspace(), bench.daemon.home / "undo"
    await bench.daemon.start(approvals={"mode": "auto"}, undo={"max_megabytes": 1, "turns": 2})
    for version in "1234":
        await bench.call("write_file", path="a", content=version)
    assert sorted(copy.read_text() for copy in copies.glob("*/contents/*")) == ["2", "3"]
    await undo(bench)
    await undo(bench)
    assert "nothing to undo" in await undo(bench)
    assert (workspace / "a").read_text() == "2"

    await bench.shell("rm a; head -c 2000000 /dev/zero > big")
    assert await undo(bench) == "Restored: a\nRemoved: big"
    (workspace / "big").write_bytes(bytes(2_000_000))
    await bench.shell("rm a", approve=True)
    assert "over the limits" in bench.card.text
    assert "can't be undone" in await undo(bench)

    await bench.call("write_file", path="a", content="5")
    await bench.daemon.settled()
    await bench.daemon.restart(undo={"keep": "0.001s"})
    await until(lambda: not list(copies.iterdir()))
    assert "nothing to undo" in await undo(bench)


async def test_a_member_undoes_only_their_own_turn_and_a_protected_file_asks(bench):
    telegram, group = bench.telegram, bench.telegram.group()
    await bench.daemon.start()
    await telegram.say(do("write_file", path="AGENTS.md", content="Be brief."), place=group, mention=True)
    await telegram.click(await telegram.card(place=group), "Approve")
    await telegram.reply("Wrote AGENTS.md", group)
    assert "someone else's" in await undo(bench, user=telegram.member, place=group)
    assert "nothing to undo" in await undo(bench)
    assert "defines the agent" in await undo(bench, place=group)
    await telegram.click(await telegram.card("undo", group), "Approve")
    await telegram.reply("Removed: AGENTS.md", group)


async def test_a_task_is_undone_with_the_turn_that_started_it(bench):
    await bench.daemon.start(approvals={"mode": "auto"})
    child = do("write_file", path="childs", content="")
    await bench.telegram.say("\n".join([do("write_file", path="parents", content=""), do("task", prompt=child)]))
    await bench.telegram.reply("Wrote childs")
    assert await undo(bench) == "Removed: childs, parents"
