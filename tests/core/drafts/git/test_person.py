"""A person works in the real repository while a draft is open, or while its card waits."""

import pytest

from tests.core.drafts.git.project import LINES, replies
from tests.drafting import fill


async def test_their_commits_staged_work_and_edits_all_stay(project, drafting):
    await project.start()
    await drafting.turn("echo A > a.txt; git commit -qam Mine")
    project.commit("Theirs", {"new.txt": "new\n"})
    fill(project.folder, {"b.txt": "staged\n", "c.txt": "edited\n", "loose.txt": "loose\n"})
    project.git("add", "b.txt")
    await drafting.decide()
    assert project.subjects() == {"Begin", "Theirs", "Mine"}
    project.check("M  b.txt", " M c.txt", "?? loose.txt")


async def test_the_card_shows_their_edits_if_a_commit_takes_them_along(project, drafting):
    await project.start()
    fill(project.folder, {"b.txt": "private\n", "long.txt": LINES.replace("line 1", "unfinished")})
    await drafting.turn("sed -i 's/line 9/last/' long.txt; git commit -qam Mine")
    for shown in ("+private", "+unfinished", "+last"):
        assert shown in project.card()
    await drafting.decide()
    project.check()


async def test_a_draft_without_commits_follows_their_switch(project, drafting):
    await project.start()
    project.git("switch", "-qc", "other")
    project.commit("Other", {"b.txt": "other\n", "only.txt": "only\n"})
    project.git("switch", "-q", "main")
    await drafting.turn("echo A > a.txt; git add a.txt")
    project.git("switch", "-q", "other")
    assert await drafting.turn("git status -sb; cat b.txt") == ["## other\nM  a.txt\nother"]
    await drafting.decide()
    project.check(" M a.txt")


async def test_a_draft_with_commits_keeps_its_branch_when_they_switch(project, drafting):
    await project.start()
    await drafting.turn("echo A > a.txt; git commit -qam Mine")
    project.git("switch", "-qc", "other")
    project.git("rm", "-q", "c.txt")
    project.commit("Other", {"a.txt": "other\n", "b.txt": "other\n", "d/only.txt": "only\n"})
    await drafting.decide()
    assert "the workspace stays on other" in project.card()
    assert await drafting.turn("git status -sb; cat a.txt b.txt c.txt") == ["## main\nA\nb\nc"]
    await drafting.decide()
    assert (project.subjects("main"), project.subjects()) == ({"Begin", "Mine"}, {"Begin", "Other"})
    project.check()

    project.git("switch", "-q", "main")
    project.commit("Later", {"a.txt": "later\n"})
    assert await drafting.turn("git status -sb; cat a.txt b.txt") == ["## main\nlater\nb"]
    assert not drafting.cards()


@pytest.mark.slow
async def test_they_switch_away_and_back(project, drafting):
    await project.start()
    await drafting.turn("echo A > a.txt; git commit -qam Mine; echo C > c.txt")
    project.git("switch", "-qc", "other")
    project.commit("Other", {"a.txt": "other\n", "b.txt": "other\n", "only.txt": "only\n"})
    await drafting.turn("echo B > b.txt; git commit -qm Also b.txt")
    project.git("switch", "-q", "main")
    assert await drafting.turn("git status -sb; cat a.txt b.txt c.txt") == ["## main\n M c.txt\nA\nB\nC"]
    await drafting.decide()
    assert project.subjects() == {"Begin", "Mine", "Also"}
    assert drafting.read("c.txt") == "C\n"
    project.check(" M c.txt")


@pytest.mark.slow
async def test_they_check_out_the_drafts_branch_and_go_on_there(project, drafting, model):
    await project.start()
    await drafting.turn("git switch -qc fix; echo A > a.txt; echo B > b.txt; git commit -qam Fix")
    await drafting.decide()
    await drafting.turn("echo b > b.txt; git commit -qam 'Take b back'")
    project.git("switch", "-q", "fix")
    project.commit("Theirs", {"a.txt": "theirs\n"})
    assert await drafting.turn("git status -sb; cat a.txt b.txt") == ["## fix\ntheirs\nb"]
    await drafting.decide()
    assert project.subjects() == {"Begin", "Fix", "Take b back", "Theirs"}
    assert drafting.read("b.txt") == "b\n"
    project.check()


async def test_they_merge_and_delete_the_drafts_branch(project, drafting):
    await project.start()
    await drafting.turn("git switch -qc fix; echo A > a.txt; git commit -qam Fix")
    await drafting.decide()
    project.git("merge", "-q", "fix")
    project.git("branch", "-d", "fix")
    project.commit("Later", {"a.txt": "later\n", "b.txt": "later\n"})
    assert await drafting.turn("git status -sb; git branch; cat a.txt b.txt") == ["## main\n* main\nlater\nlater"]
    assert not drafting.cards()


@pytest.mark.slow
async def test_they_amend_and_prune_the_drafts_parent(project, drafting, model):
    await project.start()
    project.commit("Leak", {"b.txt": "secret\n"})
    await drafting.turn("echo A > a.txt; git commit -qam Mine")
    fill(project.folder, {"b.txt": "clean\n"})
    project.git("commit", "-qa", "--amend", "-m", "Clean")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    model.play(*replies("git commit -qam Mine"))
    await drafting.decide()
    assert "rewrote its history" in model.seen()
    await drafting.decide()
    assert project.subjects() == {"Begin", "Clean", "Mine"}
    assert "secret" not in project.git("log", "--all", "-p")
    project.check()


@pytest.mark.slow
async def test_they_pack_stash_and_leave_a_lock(project, drafting):
    await project.start()
    project.git("branch", "old")
    await drafting.turn("echo C > c.txt; git stash -qm Ours; echo A > a.txt; git commit -qam Mine; git gc -q")
    project.commit("Theirs", {"new.txt": "new\n"})
    fill(project.folder, {"b.txt": "B\n"})
    project.git("stash", "push", "-qm", "Theirs")
    project.git("branch", "newer")
    project.git("gc", "-q", "--prune=now")
    locks = [project.folder / ".git" / name for name in ("index.lock", "refs/heads/main.lock")]
    for lock in locks:
        lock.touch()
    assert await drafting.turn("git log --no-merges --format=%s | sort") == ["Begin\nMine\nTheirs"]
    for lock in locks:
        lock.unlink()
    await drafting.decide()
    assert project.git("stash", "list", "--format=%gs") == "On main: Ours\nOn main: Theirs"
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "newer", "old"]
    assert project.subjects() == {"Begin", "Theirs", "Mine"}
    project.check()


@pytest.mark.slow
async def test_no_branch_moves_under_their_rebase_or_their_other_worktree(project, drafting, telegram, tmp_path):
    await project.start()
    project.commit("Second", {"b.txt": "B\n"})
    await drafting.turn("echo A > a.txt; git commit -qam Mine")
    project.git("-c", "sequence.editor=sed -i s/pick/edit/", "rebase", "-qi", "HEAD~1")
    await drafting.command("/draft apply")
    while drafting.cards():
        await drafting.decide()
    assert any("in the middle of a rebase" in text for text in telegram.texts())
    project.git("rebase", "--abort")

    project.git("switch", "-qc", "other")
    project.git("worktree", "add", "-q", str(tmp_path / "elsewhere"), "main")
    assert "another worktree" in await drafting.command("/draft apply")
    project.git("worktree", "remove", str(tmp_path / "elsewhere"))
    project.git("switch", "-q", "main")
    await drafting.command("/draft apply")
    await drafting.decide()
    assert project.subjects() == {"Begin", "Second", "Mine"}
    project.check()


@pytest.mark.slow
async def test_they_commit_to_the_drafts_branch_from_elsewhere(project, drafting, model):
    await project.start()
    await drafting.turn("git switch -qc fix; echo A > a.txt; git commit -qam Fix")
    await drafting.decide()
    await drafting.turn("echo mine > c.txt")
    project.git("switch", "-q", "fix")
    project.commit("Theirs", {"b.txt": "B\n", "c.txt": "C\n", "new.txt": "new\n"})
    project.git("switch", "-q", "main")
    assert await drafting.turn("git status -sb; cat b.txt c.txt new.txt") == ["## fix\n M c.txt\nB\nmine\nnew"]
    assert "a commit now would undo them" in model.seen()
    assert not drafting.cards()
