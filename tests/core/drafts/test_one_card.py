"""The agent works without cards, and one card asks about the result."""

import re
import subprocess

from tests.drafting import fill, git, make_repository


async def test_a_fix_with_a_commit_takes_one_tap(drafting, telegram, model):
    make_repository(drafting.workspace, {"app.py": "x = 1\n", "old.txt": "old\n"})
    await drafting.daemon.start()
    results = await drafting.turn(
        "python3 -c 'import app; assert app.x == 2'",
        ("patch_file", {"path": "app.py", "old_text": "1", "new_text": "22"}),
        ("read_file", {"path": "app.py"}),
        "rm old.txt && git commit -qam 'Fix x' && git status --short -uno",
    )
    assert results[2:] == ["x = 22", "(no output)"]
    assert drafting.read("app.py") == "x = 1\n"
    (card,) = drafting.cards()
    for shown in ("app.py  +1 -1", "Deleted: old.txt", "Fix x", "exit 1  python3", "+x = 22"):
        assert shown in card.text
    assert "pycache" not in card.text

    await drafting.decide()
    assert "Applied 2 files and 1 commit" in telegram.texts()[-1]
    assert drafting.read("app.py") == "x = 22\n"
    assert git(drafting.workspace, "log", "-1", "--format=%an: %s") == "Owner: Fix x"
    assert git(drafting.workspace, "status", "--short") == ""
    git(drafting.workspace, "fsck", "--strict")

    assert "Restored: app.py, old.txt" in await drafting.command("/undo")
    assert drafting.read("old.txt") == "old\n"


async def test_a_draft_is_replaced_denied_and_brought_back(drafting, telegram, model):
    fill(drafting.workspace, {"notes.txt": "one\ntwo\nthree\nfour\nfive\n"})
    await drafting.daemon.start()
    await drafting.turn("cat notes.txt", "echo scratch > /tmp/kept; mkdir __pycache__; touch __pycache__/a.pyc")
    assert not drafting.cards()

    await drafting.turn("sed -i s/one/ONE/ notes.txt")
    (first,) = drafting.cards()
    fill(drafting.workspace, {"notes.txt": "one\ntwo\nthree\nfour\nFIVE\n"})
    assert await drafting.turn("cp /tmp/kept new.txt; tail -1 notes.txt") == ["FIVE"]
    (second,) = drafting.cards()
    assert second is not first
    assert "+ONE" in second.text
    assert "+scratch" in second.text

    await drafting.decide("Deny")
    assert "/redo brings it back" in telegram.texts()[-1]
    assert await drafting.turn("ls") == ["notes.txt"]
    assert "The draft is dropped" in model.seen()

    await drafting.command("/redo")
    await drafting.decide()
    assert drafting.read("notes.txt") == "ONE\ntwo\nthree\nfour\nFIVE\n"
    assert drafting.read("new.txt") == "scratch\n"


async def test_a_host_command_comes_after_the_draft_on_the_same_card(drafting, telegram):
    await drafting.daemon.start()
    await drafting.turn("echo 'echo ran > proof' > run.sh", ("shell", {"command": "sh run.sh", "host": True}))
    card = await drafting.decide()
    assert "apply the draft, then shell" in card.text
    assert "+echo ran > proof" in card.text
    assert drafting.read("proof") == "ran\n"
    assert not drafting.cards()


async def test_two_chats_commit_to_one_repository(drafting, telegram):
    make_repository(drafting.workspace, {"a.txt": "a\n", "b.txt": "b\n"})
    await drafting.daemon.start()
    group = telegram.group()
    await drafting.turn("echo A > a.txt; git commit -qam 'Change a'")
    assert await drafting.turn("echo B > b.txt; git commit -qam 'Change b'; cat a.txt", place=group) == ["a"]
    await drafting.decide()
    await drafting.decide(place=group)
    assert {"Change a", "Change b"} < set(git(drafting.workspace, "log", "--format=%s").split("\n"))
    assert (drafting.read("a.txt"), drafting.read("b.txt")) == ("A\n", "B\n")
    assert git(drafting.workspace, "status", "--short") == ""


async def test_another_branch_is_delivered_without_switching(drafting):
    make_repository(drafting.workspace, {"a.txt": "a\n"})
    await drafting.daemon.start()
    await drafting.turn("git switch -qc fix; echo A > a.txt; git commit -qam 'Change a'")
    card = await drafting.decide()
    assert "the workspace stays on main" in card.text
    assert "+A" in card.text
    assert drafting.read("a.txt") == "a\n"
    assert git(drafting.workspace, "show", "fix:a.txt") == "A"
    assert await drafting.turn("git branch --show-current; cat a.txt; git status --short") == ["fix\nA"]
    assert not drafting.cards()


async def test_long_output_from_a_draft_is_saved_where_no_other_session_sees_it(drafting, telegram, model):
    await drafting.daemon.start()
    (result,) = await drafting.turn("seq 100000 | sed s/^/unapproved-/ | tee big.txt")
    output, spill = (re.search(rf"/tmp/\S+{ending}", result)[0] for ending in (r"\.gz", r"\.txt(?!\.gz)"))
    pages = await drafting.turn(*(("read_file", {"path": path, "limit": 1}) for path in (output, spill)))
    assert all(page.startswith("unapproved-1\n") for page in pages)
    assert not list(drafting.workspace.iterdir())
    assert await drafting.turn("grep -rl unapproved . /tmp; find . /tmp -name .sayso", place=telegram.group()) == [
        "(no output)"
    ]


async def test_the_workspaces_bytecode_does_not_outlive_its_source(drafting):
    source = drafting.workspace / ".venv/rate.py"
    fill(drafting.workspace, {".venv/rate.py": "print(1)\n"})
    run = ["python3", "-E", "-c", "import rate"]
    assert subprocess.check_output(run, cwd=source.parent) == b"1\n"
    await drafting.daemon.start()
    await drafting.turn("cd .venv; echo 'print(2)' > new; touch -r rate.py new; mv new rate.py")
    await drafting.decide()
    assert subprocess.check_output(run, cwd=source.parent) == b"2\n"
