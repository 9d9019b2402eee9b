"""Several chats commit to one repository."""

import asyncio

import pytest

from tests.core.drafts.git.project import LINES, SECOND, THIRD, replies
from tests.standins.server import until


@pytest.mark.slow
async def test_three_threads_take_one_tap_each_in_any_order(project, drafting):
    await project.start()
    await drafting.turn("echo A > a.txt; git commit -qam One")
    await drafting.turn("git rm -q b.txt; git commit -qm Two", place=SECOND)
    await drafting.turn("mkdir d; echo new > d/new.txt; git add d; git commit -qm Three", place=THIRD)
    await drafting.decide(place=THIRD)
    assert await drafting.turn("cat d/new.txt; git status --short") == ["new"]
    for place in (SECOND, None):
        await drafting.decide(place=place)
        assert not drafting.cards(place)
        project.check()
    assert project.subjects() == {"Begin", "One", "Two", "Three"}
    assert project.git("ls-files").split() == ["a.txt", "c.txt", "d/new.txt", "long.txt"]
    assert project.git("rev-list", "--count", "--merges", "HEAD") == "2"


@pytest.mark.slow
async def test_changes_to_one_file_are_merged_in_the_commit_too(project, drafting):
    await project.start()
    await drafting.turn("sed -i 's/line 1/first/' long.txt; git commit -qam First")
    await drafting.turn("sed -i 's/line 9/last/' long.txt; chmod +x long.txt; git commit -qam Last", place=SECOND)
    await drafting.decide()
    await drafting.decide(place=SECOND)
    assert "+last" in project.card(SECOND)
    assert "+first" not in project.card(SECOND)
    await drafting.decide(place=SECOND)
    assert drafting.read("long.txt") == LINES.replace("line 1", "first").replace("line 9", "last")
    assert project.subjects() == {"Begin", "First", "Last"}
    project.check()


@pytest.mark.parametrize(("first", "second"), [(None, SECOND), pytest.param(SECOND, None, marks=pytest.mark.slow)])
async def test_a_conflict_goes_back_to_the_second_agent(project, drafting, model, first, second):
    await project.start()
    for place, name in ((None, "one"), (SECOND, "two")):
        work = f"echo {name} > a.txt; echo {name} > {name}.txt; git add -A; git commit -qm {name}"
        await drafting.turn(work, **({"place": place} if place else {}))
    await drafting.decide(place=first)
    model.play(*replies("git status --short; cat a.txt", "echo both > a.txt; git commit -qa --no-edit"))
    await drafting.decide(place=second)
    for told in ("conflict with theirs", "UU a.txt", "<<<<<<< draft"):
        assert told in model.seen()
    assert "+both" in project.card(second)
    await drafting.decide(place=second)
    assert project.subjects() == {"Begin", "one", "two"}
    assert [project.git("show", f"HEAD:{name}.txt") for name in ("a", "one", "two")] == ["both", "one", "two"]
    project.check()


@pytest.mark.slow
async def test_a_conflict_that_is_not_mended_applies_nothing(project, drafting, telegram):
    await project.start()
    await drafting.turn("echo one > a.txt; git commit -qam One")
    project.commit("Theirs", {"a.txt": "theirs\n"})
    await drafting.decide()
    assert not drafting.cards()
    assert any("not applied" in text for text in telegram.texts())
    assert project.subjects() == {"Begin", "Theirs"}
    project.check()


async def test_a_draft_that_only_looked_does_not_undo_a_later_commit(project, drafting):
    await project.start()
    await drafting.turn("touch b.txt; git status; git diff")
    assert not drafting.cards()
    await drafting.turn("echo B > b.txt; echo new > new.txt; git add -A; git commit -qm Theirs", place=SECOND)
    await drafting.decide(place=SECOND)
    assert await drafting.turn("git status --short", "echo A > a.txt; git add a.txt; git commit -qm Mine") == [
        "(no output)",
        "(no output)",
    ]
    await drafting.decide()
    assert project.git("show", "--name-only", "--format=%s") == "Mine\n\na.txt"
    assert project.subjects() == {"Begin", "Theirs", "Mine"}
    project.check()


async def overtaken(drafting, before, person, after="true"):
    """A turn with one command, in the middle of which the person does something."""
    waits = "touch /tmp/waiting; until [ -e /tmp/go ]; do sleep 0.02; done; rm /tmp/go"
    turn = asyncio.ensure_future(drafting.turn(f"{before}; {waits}; {after}"))
    await until(lambda: list(drafting.daemon.home.glob("drafts/**/waiting")), "the command to begin")
    (waiting,) = drafting.daemon.home.glob("drafts/**/waiting")
    person()
    waiting.rename(waiting.with_name("go"))
    await turn


@pytest.mark.parametrize("look", ["git status", "git add c.txt"])
async def test_a_commit_that_lands_during_a_look_is_not_undone(project, drafting, look):
    await project.start()
    await overtaken(drafting, f"touch c.txt; {look}", lambda: project.commit("Theirs", {"b.txt": "B\n"}))
    assert not drafting.cards()
    await drafting.turn("echo A > a.txt; git add a.txt; git commit -qm Mine")
    await drafting.decide()
    assert project.git("show", "--name-only", "--format=%s") == "Mine\n\na.txt"
    assert project.subjects() == {"Begin", "Theirs", "Mine"}
    project.check()


@pytest.mark.parametrize("earlier", ["true", pytest.param("touch c.txt; git status", marks=pytest.mark.slow)])
@pytest.mark.parametrize("before", ["git update-index a.txt", "git status; git add a.txt", "cat b.txt"])
@pytest.mark.slow
async def test_a_commit_that_lands_during_a_committing_command_is_not_undone(project, drafting, earlier, before):
    await project.start()
    await drafting.turn(earlier)
    commit = f"git commit -q{'a' if before == 'cat b.txt' else ''}m Mine"
    theirs = {"b.txt": "BB\n", "new.txt": "new\n"}

    def person():
        (project.folder / "b.txt").unlink()
        project.commit("Theirs", theirs)

    await overtaken(drafting, f"echo A > a.txt; {before}", person, commit)
    if "taken off main" in drafting.model.seen():  # That depends on which of git's files the kernel had cached.
        await drafting.turn("git commit -qam Mine")
    await drafting.decide()
    assert project.subjects() == {"Begin", "Theirs", "Mine"}
    assert [project.git("show", f"HEAD:{name}.txt") for name in ("a", "b", "new")] == ["A", "BB", "new"]
    project.check()


async def test_an_amend_or_a_switch_during_a_look_is_followed(project, drafting):
    await project.start()
    await overtaken(drafting, "touch c.txt; git status", lambda: project.git("commit", "--amend", "-qm", "Amended"))
    await overtaken(drafting, "touch c.txt; git status", lambda: project.git("switch", "-qc", "other"))
    assert await drafting.turn("git log --format=%s; git branch --show-current") == ["Amended\nother"]
    assert not drafting.cards()


@pytest.mark.slow
async def test_a_running_server_does_not_disturb_staging(project, drafting):
    await project.start()
    await drafting.turn(("shell", {"command": "sleep 600", "background": True}), "echo A > a.txt; git add a.txt")
    project.commit("Theirs", {"b.txt": "B\n"})
    steps = ("echo C > c.txt; git add c.txt", "git status --short", "git commit -qm Mine")
    assert (await drafting.turn(*steps))[1] == "M  a.txt\nM  c.txt"
    await drafting.decide()
    assert project.git("show", "--name-only", "--format=%s") == "Mine\n\na.txt\nc.txt"
    project.check()


@pytest.mark.slow
async def test_a_rename_against_an_edit_and_two_branches_of_one_name_go_back_to_the_agent(project, drafting, model):
    await project.start()
    await drafting.turn("git mv long.txt moved.txt; git commit -qm Rename")
    project.commit("Edit", {"long.txt": f"{LINES}more\n"})
    model.play(*replies("mv long.txt moved.txt; git add -A; git commit -q --no-edit"))
    await drafting.decide()
    await drafting.decide()
    assert project.git("show", "HEAD:moved.txt").endswith("more")
    project.check()

    await drafting.turn("git switch -qc fix; echo one > a.txt; git commit -qam One")
    await drafting.turn("git switch -qc fix; echo two > a.txt; git commit -qam Two", place=SECOND)
    await drafting.decide()
    await drafting.decide(place=SECOND)
    await drafting.decide(place=SECOND)
    (aside,) = project.git("branch", "--list", "fix-*").split()
    assert (project.git("show", "fix:a.txt"), project.git("show", f"{aside}:a.txt")) == ("one", "two")
    project.check()
