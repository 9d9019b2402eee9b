"""`/undo` and `/redo`, through the daemon."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.daemon import SAYSO
from tests.drafting import rule_out_drafts
from tests.standins.model import do
from tests.standins.server import until
from tests.workbench import backend_works, unique_sleep, without_root

AGENT = """
from sayso import Agent, Context, tool

@tool
def export(context: Context):
    (context.workspace / "exported").touch()

agent = Agent(tools=[export])
"""


def contents(folder):
    def entry(path):
        return os.readlink(path) if path.is_symlink() else (path.is_dir() or path.read_bytes(), path.stat().st_mode)

    return {str(path.relative_to(folder)): entry(path) for path in folder.rglob("*")}


async def undo(bench, option="", **sender):
    return await bench.command(f"/undo {option}".strip(), **sender)


def waiting_for(signal):
    """A command that lasts until the file `signal` appears. Undo doesn't follow `.sayso`."""
    return f"mkdir -p .sayso; touch .sayso/{signal}.waits; until [ -e .sayso/{signal} ]; do sleep 0.05; done"


async def waits(workspace, signal):
    await until((workspace / f".sayso/{signal}.waits").exists)
    return (workspace / f".sayso/{signal}").touch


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
    rule_out_drafts(workspace / ".git", needs)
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

    emptied = contents(workspace)
    assert "past the last turn, to an earlier one: “Go on.”" in await undo(bench)
    assert contents(workspace) == after_first
    assert "Removed: new/deep/c.txt" in await undo(bench)
    assert contents(workspace) == original
    assert "nothing to undo" in await undo(bench)
    for state in (after_first, emptied):
        await bench.command("/redo")
        assert contents(workspace) == state
    assert "nothing to redo" in await bench.command("/redo")
    for state in (after_first, original):
        await undo(bench)
        assert contents(workspace) == state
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
    assert "changed later (/undo force includes them): a" in told
    assert (workspace / "a").read_text() == "the person's edit"
    assert "Restored: a" in await undo(bench, "force")
    assert (workspace / "a").read_text() == "old"
    assert sorted(contents(workspace)) == [".sayso", ".sayso/result", "a", "own"]

    (workspace / "b").write_text("the person's b")
    told = await bench.command("/redo")
    assert "Restored: a, c" in told
    assert "changed later (/redo force includes them): b" in told
    assert (workspace / "a").read_text() == "the person's edit"
    await bench.command("/redo force")
    assert ((workspace / "b").read_text(), bench.kept("b")) == ("new\n", ["the person's b"])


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
    await bench.telegram.click(await bench.telegram.card("agent.py"), "Deny")
    await bench.telegram.reply("denied it")
    assert bench.kept("agent.py") == ["raise SystemExit\n"]
    await bench.call("write_file", path="later", content="the next turn's", approve=True)
    (workspace / "later").write_text("and the person's")
    await undo(bench)
    assert "can't tell who changed them (/undo force includes them): a" in await undo(bench)
    await undo(bench, "force")
    assert (workspace / "later").exists()
    assert (workspace / "a").read_text() == "old"


async def test_the_limits_and_the_retention(bench, needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")
    workspace, copies = bench.daemon.workspace(), bench.daemon.home / "undo"
    rule_out_drafts(workspace, needs)
    await bench.daemon.start(approvals={"mode": "auto"}, undo={"max_megabytes": 1, "turns": 2})
    for version in "1234":
        await bench.call("write_file", path="a", content=version)
    assert sorted(copy.read_text() for copy in copies.glob("*/contents/*")) == ["2", "3"]
    await undo(bench)
    await undo(bench)
    assert "nothing to undo" in await undo(bench)
    assert (workspace / "a").read_text() == "2"

    await bench.shell("rm a; head -c 2000000 /dev/zero > big")
    assert (await undo(bench)).startswith("Restored: a\nRemoved: big\n")
    (workspace / "big").write_bytes(bytes(2_000_000))
    await bench.shell("rm a", approve=True)
    assert "over the limits" in bench.card.text
    assert "while the workspace was over the limits" in await undo(bench)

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
    assert (await undo(bench)).startswith("Removed: childs, parents\n")


async def test_the_only_copy_outlives_undo_and_every_limit(bench):
    daemon, telegram, workspace = bench.daemon, bench.telegram, bench.daemon.workspace()
    (workspace / "thesis.md").write_text("draft")
    (daemon.folder / "user/tax.pdf").write_text("my return")
    await daemon.start()
    await telegram.say(do("shell", command=f"mv ~/tax.pdf .; {waiting_for('saved')}; echo moved", host=True))
    await telegram.click(await telegram.card("tax.pdf"), "Approve")
    go_on = await waits(workspace, "saved")
    (workspace / "thesis.md").write_text("a day's work")
    go_on()
    await telegram.reply("Result: moved")

    told = await undo(bench)
    assert "Restored: thesis.md\nRemoved: tax.pdf" in told
    assert "outside the workspace" in told
    shelf = Path(re.search(r"kept in (.+)", told)[1])
    assert {path.name: path.read_text() for path in shelf.iterdir()} == {
        "tax.pdf": "my return",
        "thesis.md": "a day's work",
    }

    await daemon.settled()
    await daemon.restart(undo={"keep": "0.001s", "turns": 1, "max_megabytes": 0})
    await until(lambda: not list((daemon.home / "undo").iterdir()))
    if backend_works("bubblewrap"):  # The agent can fetch a kept file, and can't harm one.
        assert "my return" in await bench.command(f"/run rm -f {shelf}/*; cat {shelf}/tax.pdf")
    assert "Restored: tax.pdf, thesis.md" in await bench.command("/redo")
    assert (workspace / "tax.pdf").read_text() == "my return"
    assert (workspace / "thesis.md").read_text() == "a day's work"
    assert (bench.kept("thesis.md"), bench.kept("tax.pdf")) == (["draft"], [])
    await undo(bench)
    assert ((workspace / "thesis.md").read_text(), bench.kept("tax.pdf")) == ("draft", ["my return"])
    await bench.command("/new")
    assert f"taken out earlier are in {shelf.parent}" in await bench.command("/redo")


async def test_one_start_with_the_clock_a_year_ahead_forgets_nothing_and_keeps_the_order(bench):
    daemon, workspace = bench.daemon, bench.daemon.workspace()
    (workspace / "a").write_text("0")
    for version, ahead in (("1", 0), ("2", 365 * 86400), ("3", 0)):
        daemon.move_clock(ahead)
        await daemon.restart("--yolo")
        await bench.call("write_file", path="a", content=version)
        await daemon.settled()
    for version in "210":
        await undo(bench)
        assert (workspace / "a").read_text() == version


async def test_what_could_not_be_read_is_not_taken_for_new(bench, monkeypatch, needs):
    needs(os.geteuid() or shutil.which("setpriv"), "setpriv")
    monkeypatch.setattr("tests.daemon.SAYSO", without_root(SAYSO))
    workspace = bench.daemon.workspace()
    for name in ("secret", "closed/inner", "unlisted/inner", "plain"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(name)
    for name, mode in (("secret", 0), ("closed", 0), ("unlisted", 0o400)):
        (workspace / name).chmod(mode)
    (workspace / ".sayso").mkdir()
    rule_out_drafts(workspace / ".sayso", needs)
    await bench.daemon.start(approvals={"mode": "auto"})
    await bench.shell("chmod -R u+rwX .; touch made; echo changed > plain; chmod 0 plain", approve=True)
    assert "files that can't be read" in bench.card.text
    told = await undo(bench)
    assert "Restored: plain\nRemoved: made\n" in told
    assert re.search("couldn't be read.*: closed, secret, unlisted\n", told)
    await undo(bench, "force")
    for name in ("secret", "closed/inner", "unlisted/inner", "plain"):
        assert (workspace / name).read_text() == name
    await bench.command("/redo")
    (workspace / "plain").chmod(0o600)
    assert (workspace / "plain").read_text() == "changed\n"


async def test_read_only_folders_go_and_come_back_as_they_were(bench, monkeypatch, needs):
    needs(os.geteuid() or shutil.which("setpriv"), "setpriv")
    monkeypatch.setattr("tests.daemon.SAYSO", without_root(SAYSO))
    workspace = bench.daemon.workspace()
    await bench.daemon.start("--yolo")
    states = [contents(workspace)]
    for command in ("mkdir -p cache/mod; touch cache/mod/a; chmod -R a-w cache", "chmod -R u+w cache; rm cache/mod/a"):
        await bench.shell(command)
        states.append(contents(workspace))
    for command, state in (("/undo", 1), ("/undo", 0), ("/redo", 1), ("/redo", 2)):
        await bench.command(command)
        assert contents(workspace) == states[state]


async def test_a_protected_file_that_is_left_alone_needs_no_card(bench):
    await bench.daemon.start()
    await bench.call("process", action="start", command=unique_sleep(), approve=True)
    await bench.shell("echo Be brief. > AGENTS.md", approve=True)
    assert (await undo(bench)).startswith("Left alone, since I can't tell who changed them")
    assert "defines the agent" in await undo(bench, "force")


async def test_what_a_background_process_or_the_chat_wrote_meanwhile_stays(bench):
    telegram, workspace = bench.telegram, bench.daemon.workspace()
    await bench.daemon.start("--yolo")
    background = f"touch early; {waiting_for('write')}; touch during; {waiting_for('end')}"
    await telegram.say(f"/code Start it.\n{do('process', action='start', command=background)}")
    assert "background processes changed" in (await telegram.reply("From the journal")).text
    write = await waits(workspace, "write")

    await telegram.say(do("shell", command=f"{waiting_for('alone')}; touch own; {waiting_for('over')}; echo over"))
    alone = await waits(workspace, "alone")
    write()
    (await waits(workspace, "end"))()
    await telegram.reply("exit code 0")
    alone()
    over = await waits(workspace, "over")
    await telegram.say("Here.", files={"scan.txt": ("text/plain", b"sent")})
    await until((workspace / "inbox/scan.txt").exists)
    over()
    await telegram.reply("Result: over")

    told = await undo(bench)
    assert "Removed: own\n" in told
    assert "can't tell who changed them (/undo force includes them): during, inbox/scan.txt" in told
    told = await undo(bench)
    assert "changed no files" in told
    assert "- whatever its background processes changed" in told
    assert sorted(os.listdir(workspace)) == [".sayso", "during", "early", "inbox"]


async def test_two_topics_undo_only_their_own_work(bench):
    telegram, member = bench.telegram, bench.telegram.member
    workspace = bench.daemon.workspace(f"telegram:{telegram.group().chat}")
    await bench.daemon.start()
    theirs, ours = await telegram.thread("one"), await telegram.thread("two")

    async def ask(call, place, user=None):
        await telegram.say(call, place=place, user=user, mention=True)
        card = await telegram.card(place=place)
        await telegram.click(card, "Approve")
        await until(lambda: not card.buttons)

    await ask(do("write_file", path="first.md", content="the member's"), theirs, member)
    await telegram.reply("Wrote first.md", theirs)
    await ask(do("shell", command=f"{waiting_for('one')}; echo slept"), theirs, member)
    go_on = await waits(workspace, "one")
    await ask(do("write_file", path="notes/plan.md", content="the owner's"), ours)
    await telegram.reply("Wrote notes/plan.md", ours)
    go_on()
    await telegram.reply("Result: slept", theirs)
    assert (await undo(bench, place=theirs, user=member)).startswith("That turn changed no files")
    assert sorted(os.listdir(workspace)) == [".sayso", "first.md", "notes"]
    told = await undo(bench, place=theirs, user=member)
    assert re.match("This goes back past the last turn, to an earlier one: .*first.md.*\nRemoved: first.md\n", told)

    await ask(do("shell", command=f"touch before; {waiting_for('two')}; touch after; echo woke"), theirs, member)
    go_on = await waits(workspace, "two")
    assert "Removed: notes/plan.md" in await bench.command("/undo", place=ours, settled=False)
    await telegram.say("/run touch both; echo touched", place=ours)
    await telegram.reply("touched", ours)
    go_on()
    await telegram.reply("Result: woke", theirs)
    told = await undo(bench, place=theirs, user=member)
    assert "Removed: after, before\nLeft alone, since I can't tell who changed them (/undo force includes them)" in told
    assert "Restored" not in told
    assert "someone else's work: both" in await undo(bench, "force", place=theirs, user=member)
    assert (workspace / "both").exists()


async def test_undo_says_what_stays(bench, needs, tmp_path):
    needs(shutil.which("git"), "git")
    daemon, telegram, workspace = bench.daemon, bench.telegram, bench.daemon.workspace()
    set_up = f"git init -q --bare {tmp_path}/origin; git init -q -b main; git remote add origin {tmp_path}/origin"
    subprocess.run(set_up, shell=True, check=True, cwd=workspace)
    commit = "git add -A; git -c user.name=A -c user.email=a@example.org commit -qm one"
    (workspace / "release.sh").write_text(f"echo 1 > version; {commit}; git push -q origin main; mkdir node_modules")
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/agent.py").write_text(AGENT)
    await daemon.start(agents={"main": {"dir": str(tmp_path / "agent"), "workspace": str(workspace)}})

    await bench.shell("sh release.sh", host=True, approve=True)
    told = await undo(bench)
    assert "Removed: version" in told
    assert told.partition("stays:\n")[2].splitlines() == [
        "- whatever a command did outside the workspace, as it ran with no sandbox",
        "- commits and other changes to git's history",
        "- whatever git pushed",
        "- any changes in node_modules, of which no copy is kept",
    ]
    await bench.shell("mkdir many; touch many/{10..49}", network=True, approve=True)
    told = await undo(bench)
    assert "sent over the network" in told
    assert "git" not in told.partition("stays:\n")[2]
    assert "many/39 and 10 more" in told
    assert "many/49" in Path(re.search("whole lists are in (.+)", told)[1]).read_text()

    group = telegram.group()
    await telegram.say(f"/run {waiting_for('over')}; echo over", place=group)
    go_on = await waits(workspace, "over")
    await bench.call("export", approve=True)
    go_on()
    await telegram.reply("over", group)
    assert "can't tell who changed them (/undo force includes them): exported" in await undo(bench, place=group)
    assert "- whatever the tool export did" in await undo(bench)
    assert (workspace / "exported").exists()


async def test_a_kill_during_undo_or_redo_loses_nothing(bench):
    daemon, workspace = bench.daemon, bench.daemon.workspace()
    files = [workspace / str(number) for number in range(100, 400)]
    for file in files:
        file.write_text("old")
    await daemon.start("--yolo")
    await bench.shell("for name in *; do echo -n new > $name; done")
    for command, version in (("/undo", "old"), ("/redo", "new")):
        await daemon.settled()
        await bench.telegram.say(command)
        await until(lambda version=version: files[0].read_text() == version)
        await daemon.restart("--yolo")
        await daemon.settled()
        if any(file.read_text() != version for file in files):
            await bench.command(command)
        assert {path: path.read_text() for path in workspace.iterdir()} == dict.fromkeys(files, version)
