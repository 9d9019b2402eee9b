"""The file tools, through the daemon."""

import gzip
import os
import re
from pathlib import Path

from tests.drafting import rule_out_drafts
from tests.standins.model import KEY, Answer, do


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
    (workspace / "program").write_bytes(b"\x7fELF" + bytes(range(256)))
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
        ("read_file", {"path": "program"}, "is a binary file"),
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
    listed = await bench.call("list_files", glob="**/*.py")
    assert listed == "src/b.py\nsrc/deep/a.py\n[Not entered unless given as path: node_modules]"
    assert await bench.call("search_files", pattern="the end", path="wide") == (
        f"wide:1: {'x' * 100}the end [columns 29901-30007 of 30007]"
    )
    assert await bench.call("list_files", path="node_modules") == "node_modules/c.py"
    assert "line 300\n[Only the first 300 are shown. Narrow it" in await bench.call("search_files", pattern="line")

    (workspace / "key").write_text(KEY)
    shown = await bench.shell("seq 50000; cat key; seq 50000")
    saved = re.search(r"The output is cut from line [\d,]+\. The rest is in (\S+), for", shown)[1]
    half = "".join(f"{number}\n" for number in range(1, 50_001))
    assert gzip.decompress((workspace / saved).read_bytes()).decode() == f"{half}[secret:TEST_MODEL_KEY]{half}"
    assert (await bench.call("read_file", path=saved, line=49_999, limit=2)).startswith("49999\n50000\n")
    assert await bench.call("search_files", pattern="^49999$", path=saved) == (
        f"{saved}:49999: 49999\n{saved}:99999: 49999"
    )
    assert await bench.shell(f"grep -rx 25000 .; zgrep -cx 25000 {saved}") == "2"
    (workspace / saved).write_bytes(gzip.compress(b"x" * 20_000_001))
    assert "unpacks to over the limit of 20,000,000 bytes" in await bench.call("read_file", path=saved)
    (workspace / saved).write_text("no longer packed")
    assert "is damaged" in await bench.call("read_file", path=saved)
    flooded = await bench.shell("cat /dev/zero | tr '\\0' x")
    assert "stopped after 100,000,000 bytes" in flooded
    assert "bytes after the first 16,000,000 were not kept" in flooded
    for _ in range(9):
        await bench.shell("seq 20000")
    assert len(list((workspace / saved).parent.glob("output-*"))) == 10
    assert not (workspace / saved).exists()


async def test_a_search_names_what_it_skipped(bench):
    workspace = bench.daemon.workspace()
    for number in range(12):
        (workspace / f"{number:02}.bin").write_bytes(b"needle" + bytes(range(256)))
    (workspace / ".venv").mkdir()
    (workspace / "plain").write_text("needle")
    (workspace / "link").symlink_to("plain")
    (workspace / "huge").touch()
    os.truncate(workspace / "huge", 20_000_001)
    os.mkfifo(workspace / "pipe")
    await bench.daemon.start()
    assert (await bench.call("search_files", pattern="needle")).splitlines() == [
        "plain:1: needle",
        "[Not entered unless given as path: .venv]",
        f"[Not searched, being binary: {', '.join(f'{number:02}.bin' for number in range(10))}, and 2 more]",
        "[Not searched, being over 20,000,000 bytes. Use the shell: huge]",
        "[Symlinks, not followed: link]",
        "[Could not be read: pipe]",
    ]


async def test_no_argument_swells_or_hangs_the_daemon(bench, needs, stride):
    needs(Path("/proc/self/status").exists(), "Linux")
    bench.daemon.fresh = True
    workspace = bench.daemon.workspace()
    (workspace / "lines").write_text("ab\n" * 6_000_000 + "last\n")
    (workspace / "run").write_text("a" * 2_000_000)
    await bench.daemon.start("--yolo")
    cases = [
        ("search_files", {"pattern": "x{4000000}"}, "takes over 400 MB of memory"),
        ("search_files", {"pattern": "((x{999}){999}){999}"}, "takes over 400 MB of memory"),
        ("search_files", {"pattern": "(?R)", "path": "run"}, "Stopped at run: it takes over 400 MB of memory"),
        ("search_files", {"pattern": "(" * 4000}, "nested too deeply"),
        ("search_files", {"pattern": "x" * 10_001}, "limit of 10,000 characters"),
        ("search_files", {"pattern": "last", "path": "lines"}, "lines:6000001: last"),
        ("list_files", {"glob": "*a" * 251}, "limit of 500 characters"),
        ("read_file", {"path": "a/" * 2049}, "limit of 4,096 characters"),
        ("read_file", {"path": "lines", "line": 6_000_000}, "ab\nlast"),
        ("patch_file", {"path": "lines", "old_text": "last", "new_text": "end"}, "Patched"),
        ("patch_file", {"path": "run", "old_text": "a" * 40_000 + "b", "new_text": ""}, "does not occur"),
        ("patch_file", {"path": "run", "old_text": "a" * 40, "new_text": "b" * 9000, "replace_all": True}, "limit of"),
        ("shell", {"command": "cat <<a " * 12_000}, "Checking the command takes over"),
        ("shell", {"command": "echo " + "word " * 1000 + "| wc -w"}, "1000"),
    ]
    for name, arguments, expected in cases[::stride]:
        assert expected in await bench.call(name, **arguments)

    deep = []
    for _ in range(400):
        deep = [deep]
    assert "recursion limit" in await bench.shell(deep)
    bench.model.play(Answer(calls=[("shell", {"command": "ls", "secrets": [1] * 100_001})]), "Over.", "Over.")
    await bench.telegram.say("Go on.")
    await bench.telegram.reply("Over.")
    assert bench.daemon.query("SELECT 1 FROM journal WHERE data LIKE '%limit of 100,000 values%'")
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{bench.daemon.process.pid}/status").read_text())
    assert int(peak[1]) < 350_000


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


async def test_auto_with_no_draft_edits_unasked_except_what_defines_the_agent(bench, needs):
    workspace = bench.daemon.workspace()
    rule_out_drafts(workspace, needs)
    (workspace / "docs.md").write_text("Be careful.\n")
    (workspace / "SAYSO.md").symlink_to("docs.md")
    await bench.daemon.start(approvals={"mode": "auto"})
    assert await bench.call("write_file", path="src/agent.py", content="") == "Wrote src/agent.py."
    for path in ("agent.py", "agents.md", "docs.md", ".agents/skills/a/SKILL.md", "a/b/.git/hooks/x", ".git/config"):
        await bench.call("write_file", path=path, content="x\n", approve=True)
        assert f"defines the agent or its policy: {path}" in bench.card.text
