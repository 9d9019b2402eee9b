"""The daemon is killed among the git steps of applying and of catching up, and git's locks are left behind."""

import pytest

from tests.core.drafts.tripwire import Tripwire
from tests.drafting import fill
from tests.standins.server import until

CHANGES_GIT = "Popen.*'(index-pack|update-ref|symbolic-ref|update-index|read-tree|checkout-index|commit-tree|stash)'"


@pytest.fixture
def wire(drafting):
    return Tripwire(drafting.daemon)


async def restart(drafting, wire):
    await wire.kill()
    await drafting.daemon.start()
    await drafting.daemon.settled()


@pytest.mark.slow
async def test_a_kill_at_each_git_step_of_applying(project, drafting, telegram, wire):
    await project.start()
    for number in range(100):
        project.git("branch", "doomed")
        fill(project.folder, {"b.txt": f"stashed {number}\n"})
        project.git("stash", "push", "-qm", "Theirs")
        fill(project.folder, {"c.txt": f"staged {number}\n"})
        project.git("add", "c.txt")
        await drafting.turn(
            f"git stash drop -q; echo {number} > b.txt; git stash push -qm Ours b.txt; git branch -qD doomed; "
            f"echo {number} > a.txt; git commit -qm 'Mine {number}' a.txt; git tag v{number}"
        )
        (card,) = drafting.cards()
        wire.set(r"\bapply > .*Popen", skipped=number)
        await telegram.click(card, "Approve")
        step = await wire.reached(unless=lambda card=card: not card.buttons and drafting.daemon.idle)
        if step:
            await restart(drafting, wire)
        assert project.git("log", "-1", "--format=%s%d") == f"Mine {number} (HEAD -> main, tag: v{number})", step
        assert project.git("stash", "list", "--format=%gs") == "On main: Ours", step
        assert project.git("branch") == "* main", step
        project.check("M  c.txt")
        assert not drafting.cards(), step
        project.git("stash", "clear")
        project.git("reset", "-q", "--hard")
        if not step:
            break
    assert number >= 8


@pytest.mark.slow
async def test_the_locks_of_a_killed_git_are_removed(project, drafting, telegram, wire):
    await project.start()
    for command, names in (("update-ref", ("HEAD", "refs/heads/main")), ("update-index", ("index",))):
        await drafting.turn(f"echo {command} > a.txt; git commit -qam {command}")
        wire.set(rf"\bapply > .*Popen.*'{command}'")
        await telegram.click(drafting.cards()[0], "Approve")
        await wire.reached()
        for name in names:
            (project.folder / f".git/{name}.lock").touch()
        await restart(drafting, wire)
        assert command in project.subjects()
        project.check()


@pytest.mark.slow
async def test_a_person_commits_between_the_kill_and_the_start(project, drafting, telegram, wire):
    await project.start()
    await drafting.turn("echo A > a.txt; git commit -qam Mine")
    wire.set(r"\bapply > .*finish.*Popen")
    await telegram.click(drafting.cards()[0], "Approve")
    await wire.reached()
    await drafting.daemon.kill()
    project.commit("Theirs", {"b.txt": "B\n"})
    await restart(drafting, wire)
    assert any("undoes the draft's changes to a.txt" in text for text in telegram.texts())
    assert project.subjects() == {"Begin", "Mine", "Theirs"}
    project.check(" M a.txt")


@pytest.mark.parametrize("branch", ["main", "fix"])
@pytest.mark.slow
async def test_a_kill_at_each_step_of_catching_up(project, drafting, telegram, model, wire, branch):
    await project.start()
    await drafting.turn(
        "echo C > c.txt; git stash -qm Ours; git tag mine",
        f"git switch -qC {branch}; echo A > a.txt; git commit -qam Mine; echo staged > s.txt; git add s.txt",
    )
    look = "git status -sb; git stash list; git tag; git log --format=%s | grep Mine; cat a.txt b.txt"
    for number in range(100):
        project.commit(f"Theirs {number}", {"b.txt": f"{number}\n"})
        wire.set(rf"catch_up > .*({CHANGES_GIT}|os\.rename)", skipped=number)
        asked = len(model.requests)
        await telegram.say('DO read_file {"path": "a.txt"}')
        step = await wire.reached(unless=lambda asked=asked: len(model.requests) > asked + 1)
        if step:
            await restart(drafting, wire)
        await until(lambda asked=asked: len(model.requests) > asked + 1 and drafting.daemon.idle)
        b = number if branch == "main" else "b"
        expected = f"## {branch}\nA  s.txt\nstash@{{0}}: On main: Ours\nmine\nMine\nA\n{b}"
        assert await drafting.turn(look) == [expected], step
        if not step:
            break
    assert number >= 5
    await drafting.decide()
    assert "Mine" in project.subjects(branch)
    assert drafting.read("b.txt") == f"{number}\n"
    project.check(*(["?? s.txt"] if branch == "main" else []))
