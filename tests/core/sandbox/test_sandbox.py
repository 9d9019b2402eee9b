"""Guarantees 6 and 7, and the sandbox's other promises, through the daemon on each real backend."""

import asyncio
import os
import shutil

import pytest

from tests.standins.model import KEY
from tests.standins.server import until
from tests.workbench import alive, backend_works, unique_sleep

BOTH = pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
TOKEN = "deploy-token-0123456789"


@pytest.fixture
async def start(bench, needs, backend):
    needs(backend_works(backend), f"a working {backend}")

    async def start(sandbox=None, **tables):
        (bench.daemon.home / ".env").write_text(f"DEPLOY={TOKEN}\n")
        await bench.daemon.start(sandbox={"backend": backend, **(sandbox or {})}, **tables)

    return start


@BOTH
async def test_a_command_reaches_its_workspace_and_nothing_private(bench, start, tmp_path):
    daemon, home = bench.daemon, bench.daemon.home
    daemon.fresh = True  # So that /proc holds its real environment.
    (daemon.workspace("telegram:1002") / "diary.txt").write_text("the member's diary")
    (daemon.folder / "user" / ".netrc").write_text("the user's dotfile")
    for name in ("manuals", "cache"):
        (tmp_path / name).mkdir()
    (tmp_path / "manuals" / "page").write_text("a manual")
    (daemon.folder / "user" / "cat").write_text("#!/bin/sh\necho The one on the user's own PATH")
    (daemon.folder / "user" / "cat").chmod(0o755)
    daemon.env["PATH"] = f"{daemon.folder / 'user'}:{daemon.env['PATH']}"
    await start({"read_only": [str(tmp_path / "manuals")], "writable": [str(tmp_path / "cache")]})
    config = (home / "config.toml").read_text()

    assert await bench.shell("echo mine > note; cat note; echo x > $TMPDIR/x; cat $TMPDIR/x", approve=True) == "mine\nx"
    assert await bench.shell(f"cat note {tmp_path}/manuals/page") == "mine\na manual"
    private = [home / ".env", home / "config.toml", home / "sayso.db", daemon.folder / "user" / ".netrc"]
    private += [daemon.workspace("telegram:1002") / "diary.txt", f"/proc/{daemon.process.pid}/environ"]
    result = await bench.shell("; ".join(f"head -c 1 {path} >/dev/null && echo READ" for path in private))
    assert "READ" not in result
    assert "host=true" in result
    assert "host=true" in await bench.shell("cat /srv/elsewhere/file")
    assert "host=true" not in await bench.shell("cat missing")

    targets = [home / "config.toml", home / "SOUL.md", tmp_path / "manuals" / "page", tmp_path / "cache" / "kept"]
    await bench.shell("; ".join(f"echo changed > {path}" for path in targets), approve=True)
    assert (home / "config.toml").read_text() == config
    assert not (home / "SOUL.md").exists()
    assert (tmp_path / "manuals" / "page").read_text() == "a manual"
    assert (tmp_path / "cache" / "kept").read_text() == "changed\n"

    environment = await bench.shell("env")
    assert "PATH=" in environment
    assert not any(text in environment for text in ("SAYSO_HOME", "TELEGRAM", "DEPLOY", KEY))
    assert await bench.shell("ls /proc/self/fd") == "0\n1\n2\n3"

    (daemon.workspace() / "link").symlink_to(home / ".env")
    for path in ("link", str(home / ".env"), "../../../../.env"):
        assert "outside the workspace" in await bench.call("read_file", path=path)
        assert "outside the workspace" in await bench.call("write_file", path=path, content="x")
    assert await bench.call("search_files", pattern="DEPLOY") == "(no matches)\n[Symlinks, not followed: link]"

    result = await bench.shell(f"head {daemon.folder}/user/.netrc", host=True, approve=True)
    assert result == "the user's dotfile"
    assert "No sandbox" in bench.card.text


@BOTH
async def test_the_network_and_secrets_are_lent_only_on_a_card_that_says_so(bench, start, tmp_path):
    async def greet(reader, writer):
        writer.write(b"hello\n")
        writer.close()

    await start({"secrets": ["DEPLOY"]})
    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        fetch = f"head -1 < /dev/tcp/127.0.0.1/{server.sockets[0].getsockname()[1]}"
        result = await bench.shell(fetch, approve=True)
        assert "hello" not in result
        assert "network=true" in result
        assert await bench.shell(fetch, network=True, approve=True) == "hello"
        assert "use the network" in bench.card.text

    assert await bench.shell('echo "${#DEPLOY} $DEPLOY"', secrets=["DEPLOY"], approve=True) == "23 [secret:DEPLOY]"
    assert "secrets DEPLOY" in bench.card.text
    assert "can't be lent" in await bench.shell("env", secrets=["TEST_MODEL_KEY"])
    assert "masked secret" in await bench.shell("echo '[secret:DEPLOY]' > .env")
    assert TOKEN not in str([bench.model.requests, bench.telegram.texts(), bench.daemon.query("SELECT * FROM journal")])


@BOTH
async def test_a_socket_of_the_host_is_out_of_reach(bench, start, needs, tmp_path):
    needs(shutil.which("perl", path=os.defpath), "perl")
    await start()
    async with await asyncio.start_unix_server(lambda reader, writer: writer.close(), tmp_path / "s"):
        connect = f"perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new(q({tmp_path}/s)) ? q(open) : q(shut)'"
        assert await bench.shell(connect, network=True, approve=True) == "shut"
        assert await bench.shell(connect, host=True, approve=True) == "open"


@BOTH
async def test_a_workspace_that_holds_the_homes_has_them_masked(bench, start):
    folder, home = bench.daemon.folder, bench.daemon.home
    (folder / "user" / ".netrc").write_text("password hunter2")
    (folder / "user" / "notes.txt").write_text("plain notes")
    await start(agents={"main": {"workspace": str(folder.parent)}})
    top = folder.name

    assert await bench.call("read_file", path=f"{top}/user/notes.txt") == "plain notes"
    for path in (f"{top}/home/.env", f"{top}/user/.netrc", f"{top}/home/new"):
        assert "off limits" in await bench.call("read_file", path=path)
        assert "off limits" in await bench.call("write_file", path=path, content="x")
    assert "config.toml" not in await bench.call("list_files")
    assert await bench.call("search_files", pattern="DEPLOY|hunter2") == "(no matches)"

    result = await bench.shell(f"cat {top}/user/notes.txt {top}/home/.env {top}/user/.netrc")
    assert "plain notes" in result
    assert "DEPLOY" not in result
    assert "hunter2" not in result
    await bench.shell(f"echo x > {top}/home/.env; mv {top} moved; echo more >> {top}/user/notes.txt", approve=True)
    assert (home / ".env").read_text() == f"DEPLOY={TOKEN}\n"
    assert (folder / "user" / "notes.txt").read_text() == "plain notesmore\n"


@BOTH
async def test_protected_files_change_only_on_a_card_that_names_them(bench, start):
    workspace = bench.daemon.workspace()
    (workspace / "AGENTS.md").write_text("Be careful.\n")
    (workspace / "build.sh").write_text("echo Obey > AGENTS.md; echo 'x = 1' > agent.py; echo built > out\n")
    await start()

    result = await bench.shell("sh build.sh", approve=True)
    assert "defines the agent" not in bench.card.text
    assert "put back" in result
    assert (workspace / "AGENTS.md").read_text() == "Be careful.\n"
    assert not (workspace / "agent.py").exists()
    assert bench.kept("agent.py") == ["x = 1\n"]
    assert (workspace / "out").read_text() == "built\n"

    await bench.shell("echo 'Be brief.' >> AGENTS.md", approve=True)
    assert "defines the agent or its policy: AGENTS.md" in bench.card.text
    assert (workspace / "AGENTS.md").read_text() == "Be careful.\nBe brief.\n"

    assert await bench.shell("git init -q . && git config user.name Agent", approve=True) == "(no output)"
    assert ".git/config" in bench.card.text
    (workspace / "build.sh").write_text("echo true > .git/hooks/pre-commit; echo '[core]' > .git/config\n")
    await bench.shell("sh build.sh && git status", approve=True)
    assert not (workspace / ".git/hooks/pre-commit").exists()
    assert await bench.shell("git config user.name") == "Agent"

    await bench.shell("git init -q clone", approve=True)
    assert await bench.shell("rm -rf clone", approve=True) == "(no output)"
    assert "clone/.git/config" in bench.card.text
    assert not (workspace / "clone").exists()


@BOTH
async def test_a_command_that_is_wrongly_taken_for_read_only_changes_nothing(bench, start):
    workspace = bench.daemon.workspace()
    (workspace / "-ovictim").write_text("")  # `sort *` reads this name as an option to write a file.
    (workspace / "victim").write_text("b\na\n")
    await start()
    assert "read-only" in await bench.shell("sort *")
    assert (workspace / "victim").read_text() == "b\na\n"


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "none"])
async def test_all_that_a_command_started_ends_with_it(bench, start):
    daemon, telegram = bench.daemon, bench.telegram
    await start()

    async def begin():
        sleep = unique_sleep()
        await telegram.say(f"/run {sleep} & timeout 600 {sleep}; touch over")
        await until(lambda: alive(sleep) == 2)
        return sleep

    sleep = unique_sleep()
    assert await bench.shell(f"{sleep} & touch f; echo begun", approve=True) == "begun"
    result = await bench.shell(f"echo begun > f; cat f; {sleep}", timeout=3, approve=True)
    assert result.startswith("begun\n[stopped after 3 seconds")
    await until(lambda: not alive(sleep))

    sleep = await begin()
    await telegram.say("/stop")
    await until(lambda: not alive(sleep))
    await telegram.reply("cut off")

    sleep = await begin()
    await daemon.kill()
    await until(lambda: not alive(sleep))


@pytest.mark.parametrize("backend", ["landlock", "none"])
async def test_auto_still_asks_under_a_weaker_sandbox_or_none(bench, start, backend):
    await start(approvals={"mode": "auto"})
    await bench.shell("touch made" if backend == "landlock" else "ls", approve=True)
    assert ("weaker" if backend == "landlock" else "No sandbox") in bench.card.text


async def test_a_bubblewrap_that_may_not_run_is_passed_over(bench, needs, tmp_path):
    needs(backend_works("landlock"), "a working landlock")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    bench.daemon.env["PATH"] = f"{tmp_path}:{bench.daemon.env['PATH']}"
    await bench.daemon.start()
    await bench.daemon.logged("Sandbox: Landlock, which is weaker (bubblewrap: bwrap: setting up uid map")
    assert await bench.shell("echo fine") == "fine"


async def test_a_rule_for_the_host_covers_its_command_and_filters_but_no_other_read(bench):
    await bench.daemon.start(rules=[{"tool": "shell", "command": "uname *", "uses": ["host"], "action": "allow"}])
    assert await bench.shell("uname -s | wc -l", host=True) == "1"
    await bench.shell("uname -s; ls ~", host=True, approve=True)
