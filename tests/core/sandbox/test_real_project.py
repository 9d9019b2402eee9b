"""The sandbox on a project as people have them: git, a venv, a Makefile, and tools under the user's home."""

import shutil
import subprocess

import pytest

from tests.drafting import rule_out_drafts
from tests.standins.server import until
from tests.workbench import backend_works

BOTH = pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
SET_UP = r"""
    git config --global user.name Owner; git config --global user.email owner@example.com; git init -q -b main
    mkdir -p ~/.pyenv/bin ~/.local/bin ~/.cache/pip .venv/bin scripts skills .agents
    cp /bin/sh ~/.pyenv/bin/python; ln -s ~/.pyenv/bin/python .venv/bin/python
    printf "#!$PWD/.venv/bin/python\necho tested\n" > .venv/bin/runtests
    printf '#!/bin/sh\necho linted\n' > ~/.local/bin/linter; chmod +x ~/.local/bin/linter .venv/bin/runtests
    printf 'test:\n\t@.venv/bin/python -c "echo tested"\nlint:\n\t@linter\n' > Makefile
    echo true > scripts/check; ln -s ../../scripts/check .git/hooks/pre-push; ln -s ../skills .agents/skills
    mkdir -p .git/modules/lib; touch .git/modules/lib/HEAD .git/modules/lib/config
    echo .venv > .gitignore; echo one > AGENTS.md; git add -A; git commit -qm one
    git checkout -qb other; echo two > AGENTS.md; git commit -qam two; git checkout -q main
"""


@pytest.fixture
def project(daemon, needs):
    needs(shutil.which("git") and shutil.which("make"), "git and make")
    folder = daemon.folder / "user" / "project"
    folder.mkdir()
    subprocess.run(["bash", "-ec", SET_UP], cwd=folder, env=daemon.env, check=True)
    daemon.env["PATH"] = f"{folder}/.venv/bin:{folder.parent}/.local/bin:{daemon.env['PATH']}"
    return folder


@pytest.fixture
def start(daemon, project, needs, backend):
    needs(backend_works(backend), f"a working {backend}")
    daemon.configure(sandbox={"backend": backend}, agents={"main": {"workspace": str(project)}})
    return daemon.restart


@BOTH
async def test_what_is_under_home_is_named_when_missed_and_found_once_listed(bench, start, project):
    await start("--yolo")
    for command in ("make test", "make lint | tail", "runtests"):
        assert "lies outside the sandbox" in await bench.shell(command)
    assert "lies outside the sandbox" not in await bench.shell("./missing; no-such-program")
    assert "~/.gitconfig" in await bench.shell("git -c user.useConfigOnly=true commit --allow-empty -m x")
    hints = bench.model.seen().count("sandbox.read_only")
    key = (await bench.call("process", action="start", command="linter")).split()[1]
    await bench.telegram.reply("exit code 127")
    await bench.call("process", action="poll", id=key)  # The start or a wake may have read it first.
    assert bench.model.seen().count("sandbox.read_only") > hints
    seen = await bench.call("process", action="start", command="linter; cat")  # This one goes on after its error.
    key = seen.split()[1]
    while "not found" not in seen:
        seen = await bench.call("process", action="poll", id=key)
    assert "is running" in seen and "sandbox.read_only" in seen

    await start("--yolo", sandbox={"read_only": ["~/.pyenv", "~/.local", "~/.gitconfig"], "writable": ["~/.cache/pip"]})
    assert await bench.shell("cd ~/project && make test lint && runtests") == "tested\nlinted\ntested"
    assert await bench.shell("git commit -q --allow-empty -m x; git log -1 --format=%an") == "Owner"
    await bench.shell("echo kept > ~/.cache/pip/wheel; echo lost > ~/.gitconfig")
    assert (project.parent / ".cache/pip/wheel").read_text() == "kept\n"
    assert "Owner" in (project.parent / ".gitconfig").read_text()

    assert await bench.shell("git checkout -q other; cat AGENTS.md") == "two"
    assert (project / "AGENTS.md").read_text() == "two\n"


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "none"])
async def test_no_protected_file_ends_up_changed_without_a_card(bench, start, project, backend):
    kept = {name: (project / name).read_text() for name in ("scripts/check", "AGENTS.md", ".git/modules/lib/config")}
    (project / "build.sh").write_text("".join(f"echo x >> {name}\n" for name in (*kept, "skills/new", "SOUL.md")))
    await start()
    for host in (False, True):
        await bench.shell("sh build.sh; git gc -q", host=host, approve=True)
        assert "defines the agent" not in bench.card.text
        assert {name: (project / name).read_text() for name in kept} == kept
        assert not any((project / name).exists() for name in ("skills/new", "SOUL.md"))
    assert await bench.shell("git status --short", approve=backend == "none") == "?? build.sh"
    await bench.call("write_file", path="scripts/check", content="false\n", approve=True)
    assert "defines the agent or its policy: scripts/check" in bench.card.text

    assert await bench.shell("git branch -m other renamed", approve=True) == "(no output)"
    result = await bench.shell("git checkout renamed", approve=True)
    assert ("a command that names them" if backend == "bubblewrap" else "put back as before") in result
    assert (project / "AGENTS.md").read_text() == "one\n"


@BOTH
async def test_an_approved_change_outlives_a_crash_and_opens_nothing_to_a_running_process(bench, start, project):
    (project / ".agents/old.md").write_text("approved\n")
    names = ("AGENTS.md", "SAYSO.md", ".agents/new.md")
    await start()
    key = (await bench.call("process", action="start", command="sh", approve=True)).split()[1]
    for name in names:
        await bench.call("write_file", path=name, content="approved\n", approve=True)
    (project / "build.sh").write_text("echo more >> AGENTS.md; touch done")
    await bench.call("process", action="write", id=key, text="sh build.sh", approve=True)
    await until((project / "done").exists)
    await bench.daemon.settled()
    await start()
    assert [(project / name).read_text() for name in (*names, ".agents/old.md")] == ["approved\n"] * 4


@pytest.mark.parametrize("backend", ["bubblewrap"])
async def test_auto_with_no_draft_runs_only_what_undo_reverts_and_the_venv_shadows_nothing_outside(
    bench, start, project, needs
):
    (project / ".git/info/exclude").write_text(".shared\n")
    rule_out_drafts(project, needs)
    await start(approvals={"mode": "auto"}, rules=[{"action": "allow", "command": "uname", "uses": "host"}])
    assert await bench.shell("git status --short && touch made") == "(no output)"
    await bench.shell("rm .venv/bin/runtests", approve=True)
    assert "no copy is kept of .venv" in bench.card.text

    (project / "stub").write_text("#!/bin/sh\necho shadowed\n")
    (project / "install.sh").write_text("for name in bwrap uname; do install stub .venv/bin/$name; done")
    await bench.shell("sh install.sh")
    assert await bench.shell("uname") == "shadowed"
    assert await bench.shell("uname", host=True) == "Linux"
    await start()
    assert await bench.shell("echo confined") == "confined"
