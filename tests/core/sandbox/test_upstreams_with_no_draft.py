"""In the real folder, a command may change upstreams, and any other change to git's config is put back."""

import shutil

import pytest

from tests.drafting import git, make_repository
from tests.standins.server import until
from tests.workbench import backend_works


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "none"])
async def test_only_upstreams_change_without_being_named(bench, needs, backend):
    needs(shutil.which("git") and (backend == "none" or backend_works(backend)), f"git and {backend}")
    project = bench.daemon.folder / "project"
    make_repository(project, {"a.txt": "a\n", "set-up.sh": "git branch -qu origin/main; git config core.pager less"})
    git(project, "clone", "-q", "--bare", ".", "remote.git")
    git(project, "remote", "add", "origin", "remote.git")
    git(project, "update-ref", "refs/remotes/origin/theirs", "main")
    config = project / ".git/config"
    await bench.daemon.start(sandbox={"backend": backend}, agents={"main": {"workspace": str(project)}})

    for command, branch, upstream in (
        ("git push -qu origin main", "main", "origin/main"),
        ("git checkout -q theirs", "theirs", "origin/theirs"),
        ("git branch -m renamed", "renamed", "origin/theirs"),
        ("git switch -q --track -c local main; git branch -qD renamed", "local", "main"),
    ):
        assert await bench.shell(command, approve=True) == "(no output)"
        assert "defines the agent" not in bench.card.text
        assert git(project, "rev-parse", "--abbrev-ref", f"{branch}@{{upstream}}") == upstream
    assert "renamed" not in config.read_text()

    await bench.call("patch_file", path=".git/config", old_text="remote = .", new_text="remote = origin", approve=True)
    assert "defines the agent" not in bench.card.text
    await bench.call("patch_file", path=".git/config", old_text="= remote.git", new_text="= ./remote.git", approve=True)
    assert "defines the agent" in bench.card.text
    assert not any("Protected files changed" in text for text in bench.telegram.texts())

    before = config.read_text()
    for command in ("git push -qu $PWD/remote.git local", "git switch -q local; sh set-up.sh"):
        assert "put back as before: .git/config" in await bench.shell(command, approve=True)
        assert config.read_text() == before

    if backend == "bubblewrap":
        assert "could not write config" in await bench.shell("git fetch -q; sh set-up.sh", approve=True)
        lasting = "git switch -q local; sh set-up.sh 2> errors; touch done"
        await bench.call("process", action="start", command=lasting, approve=True)
        await until((project / "done").exists)
        assert "could not write config" in (project / "errors").read_text()
        assert config.read_text() == before
