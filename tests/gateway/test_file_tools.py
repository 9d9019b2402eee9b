"""The file tools, through the daemon."""

import os

import pytest

from tests.standins.model import KEY, do
from tests.workbench import Workbench


@pytest.fixture
def bench(daemon, telegram, model):
    return Workbench(daemon, telegram, model)


async def test_an_edit_keeps_the_way_that_a_file_was_saved(bench):
    file = bench.daemon.workspace() / "file"
    await bench.daemon.start("--yolo")
    saved_and_patched = [
        (b"a\nb\nc\n", b"x\ny\nc\n"),
        (b"a\r\nb\r\nc\r\n", b"x\r\ny\r\nc\r\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", b"\xef\xbb\xbfx\r\ny\r\nc"),
        (b"a\r\nb\r\nc\n", b"x\r\ny\r\nc\n"),
    ]
    for saved, patched in saved_and_patched:
        file.write_bytes(saved)
        file.chmod(0o750)
        assert await bench.call("read_file", path="file") == "a\nb\nc"
        assert await bench.call("search_files", pattern="^[ab]$") == "file:1: a\nfile:2: b"
        await bench.call("patch_file", path="file", old_text="a\nb", new_text="x\ny")
        assert file.read_bytes() == patched
        assert file.stat().st_mode & 0o777 == 0o750

    file.write_bytes(b"\xef\xbb\xbfold\r\n")
    await bench.call("write_file", path="file", content="né\nné\n")
    assert file.read_bytes() == "\ufeffné\r\nné\r\n".encode()
    assert "occurs 2 times" in await bench.call("patch_file", path="file", old_text="né", new_text=r"\1")
    await bench.call("patch_file", path="file", old_text="né", new_text=r"\1", replace_all=True)
    assert file.read_bytes() == b"\xef\xbb\xbf\\1\r\n\\1\r\n"
    assert os.listdir(file.parent) == ["file"]


async def test_bad_input_is_named_and_raises_no_card(bench, tmp_path):
    workspace = bench.daemon.workspace()
    (workspace / "wide.txt").write_text("text", encoding="utf-16")
    (workspace / "keys").write_text(f"key={KEY}\nport=1\n")
    (workspace / "out").symlink_to(tmp_path)
    (workspace / "dangling").symlink_to(tmp_path / "new")
    (workspace / "loop").symlink_to("loop")
    os.mkfifo(workspace / "pipe")
    await bench.daemon.start()
    cases = [
        ("read_file", {"path": "missing"}, "does not exist"),
        ("read_file", {"path": "."}, "is a folder"),
        ("read_file", {"path": "pipe"}, "not a regular file"),
        ("read_file", {"path": "loop"}, "does not exist"),
        ("read_file", {"path": "wide.txt"}, "not UTF-8"),
        ("read_file", {"path": "keys", "line": 3}, "only 2 lines"),
        ("read_file", {"path": "a\0b"}, "NUL"),
        ("read_file", {"path": "keys"}, "key=[secret:TEST_MODEL_KEY]"),
        ("write_file", {"path": "keys", "content": "key=[secret:TEST_MODEL_KEY]\nport=2\n"}, "destroy the real value"),
        ("write_file", {"path": "out/new", "content": ""}, "outside the workspace"),
        ("write_file", {"path": "dangling", "content": ""}, "outside the workspace"),
        ("write_file", {"path": "~/new", "content": ""}, "outside the workspace"),
        ("write_file", {"path": "keys/new", "content": ""}, "under another file"),
        ("patch_file", {"path": "keys", "old_text": "", "new_text": "x"}, "does not occur"),
        ("list_files", {"path": "out"}, "outside the workspace"),
        ("search_files", {"pattern": "("}, "not a valid regular expression"),
        ("search_files", {"pattern": "owners"}, "(no matches)"),
        ("shell", {"command": "echo " + "x" * 100_000}, "limit of 100,000 bytes"),
        ("shell", {"command": "ls" + "|cat" * 3001}, "limit of 3,000 `|`"),
    ]
    for name, arguments, expected in cases:
        assert expected in await bench.call(name, **arguments)

    await bench.call("patch_file", path="keys", old_text="port=1", new_text="port=2", approve=True)
    assert " key=[secret:TEST_MODEL_KEY]\n-port=1\n+port=2" in bench.card.text
    assert (workspace / "keys").read_text() == f"key={KEY}\nport=2\n"


async def test_long_files_and_big_folders_come_in_pages(bench):
    workspace = bench.daemon.workspace()
    (workspace / "long").write_text("".join(f"line {number}\n" for number in range(1, 5001)))
    (workspace / "wide").write_text("x" * 30_000 + "the end\n")
    for name in ("src/deep/a.py", "src/b.py", "node_modules/c.py"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text("pass\n")
    await bench.daemon.start()

    page = await bench.call("read_file", path="long", line=10, limit=2)
    assert page == "line 10\nline 11\n[Lines 10-11 of 5000. Next: line=12]"
    assert await bench.call("read_file", path="long", line=5000) == "line 5000"
    assert (await bench.call("read_file", path="wide")).endswith("x\n[The line goes on: line=1, column=30001]")
    assert await bench.call("read_file", path="wide", column=30_001) == "the end"
    assert await bench.call("list_files", glob="**/*.py") == "src/b.py\nsrc/deep/a.py"
    assert await bench.call("list_files", path="node_modules") == "node_modules/c.py"
    assert (await bench.call("search_files", pattern="line")).endswith(
        "line 300\n[There is more. Narrow it with path or glob.]"
    )

    await bench.shell("seq 100000")
    kept = max((spilled.read_text() for spilled in (workspace / ".sayso").rglob("*.txt")), key=len)
    assert kept.startswith("1\n2\n")
    assert kept.endswith("99999\n100000\n")
    assert "\n[the middle of 588,895 bytes is left out]\n" in kept
    assert len(kept) < 50_100
    assert "stopped after 100,000,000 bytes" in await bench.shell("cat /dev/zero | tr '\\0' x")


async def test_a_file_that_changed_after_its_card_was_drawn_asks_again(bench):
    file, telegram = bench.daemon.workspace() / "plan.txt", bench.telegram
    file.write_text("first\n")
    await bench.daemon.start()
    await telegram.say(do("write_file", path="plan.txt", content="new\n"))
    card = await telegram.card("-first\n+new")
    file.write_text("second\n")
    await telegram.click(card, "Approve")
    card = await telegram.card("-second\n+new")
    assert file.read_text() == "second\n"
    await telegram.click(card, "Approve")
    await telegram.reply("Wrote plan.txt")
    assert file.read_text() == "new\n"


async def test_auto_edits_unasked_except_what_defines_the_agent(bench):
    workspace = bench.daemon.workspace()
    (workspace / "docs.md").write_text("Be careful.\n")
    (workspace / "SAYSO.md").symlink_to("docs.md")
    await bench.daemon.start(approvals={"mode": "auto"})
    assert await bench.call("write_file", path="src/agent.py", content="") == "Wrote src/agent.py."
    for path in ("agent.py", "agents.md", "docs.md", ".agents/skills/a/SKILL.md", "a/b/.git/hooks/x", ".git/config"):
        await bench.call("write_file", path=path, content="x\n", approve=True)
        assert f"defines the agent or its policy: {path}" in bench.card.text
