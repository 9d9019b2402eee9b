"""Repositories that are empty, new, cloned, nested, moved or deleted, and pushes to another."""

import pytest

from tests.core.drafts.git.project import FILES, SECOND
from tests.drafting import fill, git, make_repository

LOCAL_SUBMODULES = ("-c", "protocol.file.allow=always")


@pytest.mark.slow
async def test_two_first_commits_in_an_empty_repository(project, drafting):
    project.git("init", "-q", "-b", "main")
    await drafting.daemon.start()
    await drafting.turn("echo a > a.txt; git add -A; git commit -qm One")
    await drafting.turn("echo b > b.txt; git add -A; git commit -qm Two", place=SECOND)
    await drafting.decide()
    await drafting.decide(place=SECOND)
    assert project.subjects() == {"One", "Two"}
    project.check()


async def test_a_repository_is_made_and_then_worked_in(project, drafting):
    fill(project.folder, FILES)
    await drafting.daemon.start()
    await drafting.turn(
        "git init -q -b main; echo key > key.pem; echo hidden > a.txt; git add -A; git commit -qm One",
        "git rm -q key.pem; git commit -qm Two; echo a > a.txt",
    )
    for shown in ("One", "Two", "not in the result: key.pem.", "+hidden"):
        assert shown in project.card()
    await drafting.decide()
    project.check(" M a.txt")
    await drafting.turn("git commit -qam Three")
    project.commit("Theirs", {"b.txt": "B\n"})
    await drafting.decide()
    assert project.subjects() == {"One", "Two", "Three", "Theirs"}
    project.check()


@pytest.mark.slow
async def test_a_clone_in_a_subfolder_is_worked_in_moved_and_deleted(project, drafting, model):
    make_repository(project.folder / "source", FILES)
    await drafting.daemon.start()
    (plain,) = await drafting.turn("git clone -q source deep/clone && rm -r deep && echo cloned")
    assert plain == "cloned" or "needs `--no-hardlinks`" in plain  # Only newer gits check the links.
    await drafting.turn(
        "git clone -q --no-hardlinks source deep/clone", "cd deep/clone; echo A > a.txt; git commit -qam One"
    )
    assert "1 commit in deep/clone" in project.card()
    await drafting.decide()
    await drafting.turn("cd deep/clone; echo B > b.txt; git commit -qam Two")
    await drafting.decide()
    project.check(inside="deep/clone")
    project.check(inside="source")

    await drafting.turn("cd deep/clone; git commit -q --allow-empty -m Three", "mv deep/clone moved")
    await drafting.decide()
    assert not (project.folder / "deep/clone").exists()
    assert git(project.folder / "moved", "log", "--format=%s").split() == ["Three", "Two", "One", "Begin"]
    project.check(inside="moved")

    await drafting.turn("rm -rf moved")
    git(project.folder / "moved", "commit", "-q", "--allow-empty", "-m", "Theirs")
    await drafting.decide()
    assert git(project.folder / "moved", "log", "-1", "--format=%s") == "Theirs"
    await drafting.turn("rm -rf moved")
    assert "Someone else changed moved/.git" in model.seen()
    await drafting.decide()
    assert not (project.folder / "moved").exists()
    await drafting.command("/undo")
    await drafting.decide()
    assert git(project.folder / "moved", "log", "-1", "--format=%s") == "Theirs"
    git(project.folder / "moved", "fsck", "--strict")


@pytest.mark.slow
async def test_a_submodule_is_added_and_committed_in(project, drafting, tmp_path):
    make_repository(tmp_path / "library", FILES)
    await project.start(sandbox={"read_only": [str(tmp_path / "library")]})
    add = f"git {' '.join(LOCAL_SUBMODULES)} submodule -q add {tmp_path / 'library'} lib; git commit -qm Add"
    await drafting.turn(add)
    await drafting.decide()
    project.check()

    await drafting.turn("cd lib; echo A > a.txt; git commit -qam Inner; cd ..; git commit -qam Outer")
    for shown in ("Inner", "Outer", "+A"):
        assert shown in project.card()
    await drafting.decide()
    project.check()

    git(project.folder / "lib", "switch", "-q", "--detach")
    await drafting.turn("cd lib; echo B > b.txt; git commit -qam Detached")
    fill(project.folder, {"lib/c.txt": "C\n"})
    git(project.folder / "lib", "commit", "-qam", "Theirs")
    await drafting.decide()
    assert {"Inner", "Detached", "Theirs"} < set(git(project.folder / "lib", "log", "--format=%s").split())
    project.check(inside="lib")
    project.check(" M lib")

    await drafting.turn("cd lib; git switch -qc fix; echo AA > a.txt; git commit -qam Fix")
    await drafting.decide()
    assert git(project.folder / "lib", "show", "fix:a.txt") == "AA"
    project.check(inside="lib")


@pytest.mark.slow
async def test_a_worktree_is_added_and_committed_in(project, drafting):
    await project.start(FILES | {".gitignore": "side\n"})
    await drafting.turn("git worktree add -q side; cd side; echo A > a.txt; git commit -qam One")
    await drafting.decide()
    await drafting.turn("cd side; touch a.txt; git status")
    assert not drafting.cards()
    await drafting.turn("cd side; echo B > b.txt; git commit -qam Two")
    await drafting.decide()
    assert project.subjects("side") == {"Begin", "One", "Two"}
    project.check()
    project.check(inside="side")


async def test_a_draft_and_its_push_share_one_card(project, drafting, tmp_path):
    remote = tmp_path / "remote.git"
    git(tmp_path, "init", "-q", "--bare", str(remote))
    await project.start(sandbox={"writable": [str(remote)]})
    project.git("remote", "add", "origin", str(remote))
    project.git("push", "-qu", "origin", "main")

    for branch, work, push in (
        ("main", "echo A > a.txt; git commit -qam One", "git push"),
        ("fix", "git switch -qc fix; echo B > b.txt; git commit -qam Two", "git push -u origin fix"),
        ("fix", "echo C > c.txt; git commit -qam Three", "git push"),
    ):
        await drafting.turn(work, ("shell", {"command": push, "network": True}))
        assert push in project.card()
        assert work.rpartition(" ")[2] in project.card()
        await drafting.decide()
        assert git(remote, "rev-parse", branch) == project.git("rev-parse", branch)
        assert not drafting.cards()
    assert git(remote, "log", "--format=%an %s", "fix").split("\n")[:3] == ["Owner Three", "Owner Two", "Owner One"]
    assert project.git("rev-parse", "--abbrev-ref", "fix@{upstream}") == "origin/fix"
    project.check()


@pytest.mark.slow
async def test_a_push_to_a_repository_in_the_workspace_is_part_of_the_draft(project, drafting):
    make_repository(project.folder / "work", FILES)
    project.git("clone", "-q", "--bare", "work", "remote.git")
    git(project.folder / "work", "remote", "add", "origin", "../remote.git")
    await drafting.daemon.start()
    await drafting.turn("cd work; echo A > a.txt; git commit -qam One; git push -qu origin main")
    assert git(project.folder / "remote.git", "log", "--format=%s") == "Begin"
    await drafting.decide()
    assert git(project.folder / "remote.git", "log", "--format=%s").split() == ["One", "Begin"]
    assert git(project.folder / "work", "status", "-sb") == "## main...origin/main"
    git(project.folder / "remote.git", "fsck", "--strict")
    assert not drafting.cards()


@pytest.mark.slow
async def test_a_shallow_fetch_does_not_hold_up_a_commit(project, drafting, tmp_path):
    remote = tmp_path / "remote"
    make_repository(remote, {"other.txt": "other\n"})
    git(remote, "commit", "-q", "--allow-empty", "-m", "Later")
    await project.start(sandbox={"read_only": [str(remote)]})
    project.git("remote", "add", "origin", f"file://{remote}")
    fetch = "git fetch -q --depth 1 origin; git log --format=%s origin/main"
    assert await drafting.turn(f"{fetch}; echo A > a.txt; git commit -qam Mine") == ["Later"]
    await drafting.decide()
    assert project.subjects("--all") == {"Begin", "Mine"}
    project.check()


async def test_undo_does_not_take_apart_a_new_repository_that_someone_has_committed_to(project, drafting):
    fill(project.folder, FILES)
    await drafting.daemon.start()
    await drafting.turn("git init -q -b main; git add -A; git commit -qm One")
    await drafting.decide()
    project.commit("Theirs", {"b.txt": "B\n"})
    await drafting.command("/undo")
    await drafting.decide()
    assert "Left alone" in drafting.platform.texts()[-1]
    assert project.subjects() == {"One", "Theirs"}
    project.check()
