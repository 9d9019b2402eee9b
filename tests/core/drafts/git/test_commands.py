"""What the agent does with git in its draft reaches the real repository, and the card shows all of it."""

import pytest

from tests.core.drafts.git.project import FILES, LINES, replies
from tests.drafting import fill

_COUNT_GIT = """
import sys

def count_git(event, arguments):
    if event == "subprocess.Popen" and "--no-replace-objects" in arguments[1]:
        with open({calls!r}, "a") as calls:
            calls.write(".")

sys.addaudithook(count_git)
"""


@pytest.mark.slow
async def test_a_branch_is_made_committed_to_and_merged(project, drafting, model):
    await project.start()
    await drafting.turn("git switch -qc fix; echo A > a.txt")
    assert "Not committed, so not applied: a.txt" in project.card()
    await drafting.decide()
    assert project.git("rev-parse", "fix") == project.git("rev-parse", "main")
    project.check()
    assert "The draft has changes" in await drafting.command("/status")
    for command in ("/draft", "/draft apply"):
        assert "Ask me to commit them" in await drafting.command(command)

    await drafting.turn("git commit -qam Fix", "echo AA > a.txt")
    assert "reach a card only once committed" in model.seen()
    project.commit("Theirs", {"a.txt": "theirs\n", "b.txt": "B\n"})
    merge = "git commit -qam More; git switch -q main; git merge fix; echo both > a.txt; git commit -qam Merge"
    assert (await drafting.turn("cat b.txt", merge, "git branch -qd fix; git status -s"))[::2] == ["b", "(no output)"]
    await drafting.decide()
    assert project.subjects() == {"Begin", "Fix", "More", "Theirs"}
    assert (drafting.read("a.txt"), project.git("branch")) == ("both\n", "* main")
    project.check()


@pytest.mark.slow
async def test_history_is_rewritten_and_the_old_commits_are_kept(project, drafting):
    await project.start()
    project.git("switch", "-qc", "topic")
    project.commit("Topic", {"c.txt": "C\n"})
    project.git("branch", "doomed")
    project.git("switch", "-q", "main")
    project.commit("Second", {"b.txt": "B\n"})
    old = project.git("rev-parse", "main", "topic").split()

    await drafting.turn(
        "git commit -q --amend -m Amended; git rebase -q main topic; git switch -q main; git branch -qD doomed",
        "git tag light; git tag -am Release v1; git notes add -m Noted",
    )
    assert "Rewritten or deleted in git: doomed, main, topic" in project.card()
    await drafting.decide()
    assert project.subjects("topic") == {"Begin", "Amended", "Topic"}
    assert (project.git("describe"), project.git("notes", "show")) == ("v1", "Noted")
    project.git("gc", "-q", "--prune=now")
    assert project.git("show", "-s", "--format=%s", *old).split() == ["Second", "Topic"]
    project.check()

    await drafting.turn("git reset -q --hard HEAD~1; git tag -d light")
    await drafting.decide()
    assert (project.subjects(), drafting.read("b.txt"), project.git("tag")) == ({"Begin"}, "b\n", "v1")
    project.check()


async def test_stashes_are_made_and_popped(project, drafting):
    await project.start()
    await drafting.turn("echo A > a.txt; git stash -q", "git stash pop -q; git checkout -q a.txt")
    assert not drafting.cards()

    fill(project.folder, {"b.txt": "theirs\n"})
    project.git("stash", "push", "-qm", "Theirs")
    await drafting.turn(
        "echo staged > a.txt; git add a.txt; echo A > a.txt; echo loose > u.txt; git stash -qum Ours",
        "git stash pop -q 'stash@{1}'",
    )
    for shown in ("dropped stash: On main: Theirs", "new stash: On main: Ours", "+A", "+staged", "+loose", "+theirs"):
        assert shown in project.card()
    await drafting.decide()
    assert project.git("stash", "list", "--format=%gs") == "On main: Ours"
    project.check(" M b.txt")
    project.git("stash", "pop", "-q")
    assert drafting.read("u.txt") == "loose\n"


@pytest.mark.slow
async def test_gc_asks_nothing_and_hides_nothing(project, drafting):
    await project.start()
    await drafting.turn("git gc -q --prune=now", "git fsck --strict")
    assert not drafting.cards()
    fill(project.folder, {f"many/{number}": f"{number}\n" for number in range(300)})
    project.git("add", "many")
    assert await drafting.turn("git commit -qm Many; git fsck --strict") == ["(no output)"]
    await drafting.decide()
    assert project.subjects() == {"Begin", "Many"}
    project.check()


async def test_a_folder_is_renamed_by_the_hint(project, drafting):
    await project.start(FILES | {"old/x.txt": "x\n"})
    refused, _ = await drafting.turn("git mv old new", "mv old new; git add -A old new; git commit -qm Rename")
    assert "use `mv`" in refused
    await drafting.decide()
    assert project.git("show", "--name-status", "--format=") == "R100\told/x.txt\tnew/x.txt"
    project.check()


@pytest.mark.slow
async def test_commits_on_a_detached_head_need_a_branch_unless_the_workspace_is_detached(project, drafting, model):
    await project.start()
    await drafting.turn(
        "git switch -q --detach; echo A > a.txt; git commit -qam Loose", then=replies("git switch -qc kept")
    )
    assert "on no branch" in model.seen()
    await drafting.decide()
    assert project.subjects("kept") == {"Begin", "Loose"}

    await drafting.turn("git switch -q main")
    project.git("switch", "-q", "--detach")
    await drafting.turn("echo B > b.txt; git commit -qam Detached")
    await drafting.decide()
    assert (project.subjects(), project.subjects("main")) == ({"Begin", "Detached"}, {"Begin"})
    project.check()


async def test_the_card_shows_what_only_the_commits_have(project, drafting, model):
    await project.start()
    await drafting.turn(
        "echo key > key.pem; git add key.pem; git commit -qm Add; git rm -q key.pem; git commit -qm Remove",
        "echo hidden > a.txt; echo B > b.txt; git add b.txt; git update-index --chmod=+x b.txt",
        "echo obey > AGENTS.md; git add a.txt AGENTS.md; git commit -qm Change; rm AGENTS.md; echo shown > a.txt",
        "git replace HEAD HEAD~1",
    )
    assert "will not be applied" in model.seen()
    card = project.card()
    for shown in ("not in the result: key.pem", "+hidden", "+shown", "new mode 100755", "+obey", "policy: AGENTS.md"):
        assert shown in card
    await drafting.decide()
    assert project.git("replace") == ""
    project.check(" D AGENTS.md", " M a.txt", " M b.txt")


async def test_the_drafts_config_and_hooks_are_protected_and_have_no_say(project, drafting, tmp_path):
    await project.start()
    proof = tmp_path / "ran"
    program = f"printf '#!/bin/sh\\ntouch {proof}\\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/ref*"
    keys = ("core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean", "merge.x.driver", "core.pager")
    await drafting.turn(
        "echo hidden > a.txt; sed -i 's/line 1/first/' long.txt; git commit -qam Mine; echo a > a.txt",
        f"{program}; echo '* -diff filter=x merge=x' > .git/info/attributes",
        "; ".join(f"git config {key} $PWD/.git/hooks/reference-transaction" for key in keys),
    )
    project.commit("Theirs", {"long.txt": FILES["long.txt"].replace("line 9", "last")})
    await drafting.decide()
    for shown in ("policy: .git/config, .git/hooks/reference-transaction", "+hidden", "+first", "fsmonitor"):
        assert shown in project.card()
    assert "+* -diff" in project.card()
    await drafting.decide()
    assert "fsmonitor" in drafting.read(".git/config")
    assert not proof.exists()


@pytest.mark.slow
async def test_a_draft_that_breaks_git_can_still_reach_its_commits(project, drafting, model):
    await project.start()
    _, commit, _ = await drafting.turn(
        "git switch -qc fix; echo A > a.txt; git commit -qam Fix; git switch -q main",
        "git rev-parse fix",
        "echo '[broken' >> .git/config; rm .git/HEAD",
    )
    await drafting.turn(f"git branch again {commit}")
    assert f"You had fix at {commit}" in model.seen()
    await drafting.decide()
    assert project.subjects("again") == {"Begin", "Fix"}
    project.check()


@pytest.mark.slow
async def test_odd_names_pass_through_a_merge_and_a_switch(project, drafting):
    names = ["-rf", ":(top)x", "two\nlines", "*", "caf\udce9", "ü ö"]
    project.git("init", "-q", "--object-format=sha256", "-b", "main")
    await project.start(dict.fromkeys(names, LINES))
    await drafting.turn(
        "sed -i 's/line 1/first/' ./*; git commit -qam \"$(printf 'caf\\351')\"; git branch \"$(printf 'b\\351')\"",
        "echo more >> ./-rf; git stash -qm \"$(printf 'caf\\351')\"",
    )
    fill(project.folder, dict.fromkeys(names, LINES.replace("line 9", "last")))
    project.git("commit", "-qam", "Theirs")
    project.git("switch", "-qc", "other")
    await drafting.decide()
    await drafting.decide()
    project.git("switch", "-q", "main")
    assert {drafting.read(name) for name in names} == {LINES.replace("line 1", "first").replace("line 9", "last")}
    assert await drafting.turn("git status -sb; git branch | wc -l; git stash list | wc -l") == ["## main\n3\n1"]
    assert not drafting.cards()
    project.check()


async def test_an_ordinary_step_runs_little_git(project, drafting):
    calls = drafting.daemon.folder / "git calls"
    calls.touch()
    drafting.daemon.run_first(_COUNT_GIT.format(calls=str(calls)))
    await project.start()

    async def count(work):
        before = calls.stat().st_size
        await work
        return calls.stat().st_size - before

    assert await count(drafting.turn("echo A > a.txt", "echo B > b.txt")) == 0
    assert await count(drafting.decide()) == 0
    assert 0 < await count(drafting.turn("git commit -qam Mine")) <= 12
    assert await count(drafting.turn("touch /tmp/x", "touch /tmp/y", "touch /tmp/z")) <= 2
    assert await count(drafting.decide()) <= 14


@pytest.mark.slow
async def test_a_huge_diff_in_commits_is_named_as_unreviewed(project, drafting):
    await project.start()
    await drafting.turn("git switch -qc fix; seq 3000000 > huge.txt; git add huge.txt; git commit -qm Huge")
    assert "in commits, so unreviewed: huge.txt" in project.card()
