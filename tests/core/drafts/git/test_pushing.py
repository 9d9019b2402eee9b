"""Upstreams in a draft, and what a push, a fetch and a pull leave in the real repository."""

import re

import pytest

from tests.core.drafts.git.project import Project
from tests.core.drafts.steps import in_background, reached, waiting_for
from tests.core.drafts.tripwire import Tripwire
from tests.drafting import fill, git

PROTECTED = "defines the agent or its policy"


class Forge:
    """A project whose `origin` is on a server that takes a bound secret. No branch has an upstream yet."""

    def __init__(self, project: Project, sites, site):
        self.project, self.drafting, self.sites, self.site = project, project.drafting, sites, site
        self.remote = site.repository()

    async def start(self, **tables):
        self.sites.introduce(self.drafting.daemon, self.site)
        await self.project.start(**tables)
        self.project.git("remote", "add", "origin", self.site.add_repository(source=self.project.folder))
        self.project.git("update-ref", "refs/remotes/origin/main", "main")

    def online(self, command):
        return "shell", {"command": command, "hosts": [self.site.host], "secrets": ["FORGE_TOKEN"]}

    async def one_tap(self, *work, push):
        """The agent works and pushes, and a person approves the first card. Gives what that card showed."""
        await self.drafting.turn(*work, self.online(push))
        shown = self.project.card()
        await self.drafting.decide()
        return shown

    def someone_pushes(self, branch, files):
        clone = self.remote.with_name(f"clone of {branch}")
        git(self.remote.parent, "clone", "-q", str(self.remote), str(clone))
        fill(clone, files)
        git(clone, "add", "-A")
        git(clone, "commit", "-qm", "Theirs")
        git(clone, "push", "-q", "origin", f"HEAD:{branch}")

    def check_pushed(self, branch, subject, *status):
        """No card waits, and the real repository is as if a person had run `git push -u` there."""
        assert not self.drafting.cards()
        assert git(self.remote, "log", "-1", "--format=%s", branch) == subject
        tips = self.project.git("rev-parse", branch, f"origin/{branch}", f"{branch}@{{upstream}}")
        assert tips.split() == [git(self.remote, "rev-parse", branch)] * 3
        self.project.check(*status)

    def remote_refs(self):
        return self.project.git("for-each-ref", "--format=%(refname:short) %(subject)", "refs/remotes").split("\n")


def last_commands(card):
    return re.findall(r"^ +exit \d+ +(.*)$", card, re.MULTILINE)


@pytest.fixture
async def forge(project, sites):
    return Forge(project, sites, await sites.start())


async def test_one_tap_leaves_the_repository_as_a_push_does(forge, project, drafting):
    await forge.start()
    shown = await forge.one_tap("echo A > a.txt; git commit -qam One", push="git push -u origin main")
    assert "One" in shown and "git push" in shown and PROTECTED not in shown
    forge.check_pushed("main", "One")
    assert project.git("status", "-sb") == "## main...origin/main"

    work = "echo B > b.txt; echo new > new.txt"
    shown = await forge.one_tap(work, push="git add -A && git commit -qm Two && git push")
    assert set(last_commands(shown)) == {work}
    forge.check_pushed("main", "Two")
    assert project.git("status", "-sb") == "## main...origin/main"

    await forge.one_tap("git switch -qc fix; echo C > c.txt; git commit -qam Three", push="git push -u origin HEAD")
    forge.check_pushed("fix", "Three")
    work = "echo D > c.txt; git commit -qa --amend -m Four"
    shown = await forge.one_tap(work, push="git push --force-with-lease")
    assert set(last_commands(shown)) == {work}
    forge.check_pushed("fix", "Four")

    await drafting.turn("git switch -q main")
    fill(project.folder, {"a.txt": "A person's\n"})
    await forge.one_tap(push="git switch -qc other && git commit -qam Five && git push -u origin HEAD")
    forge.check_pushed("other", "Five", " M a.txt")


@pytest.mark.slow
async def test_a_push_of_another_branch_leaves_no_file_on_the_workspaces(forge, project, drafting):
    await forge.start()
    push = "git push -u origin HEAD"
    for edit, commit in (
        ("echo A > a.txt; echo new > new.txt", "git checkout -qb fix && git add -A && git commit -qm One"),
        ("echo Hello > README.md", "git add -A && git commit -qm Two"),
        ("echo B > b.txt", "git commit -qam Three"),
    ):
        _, refusal, _ = await drafting.turn(edit, forge.online(f"{commit} && {push}"), commit)
        assert "Run it as two commands" in refusal
        assert "In commits only" in await forge.one_tap(push=push)
        forge.check_pushed("fix", commit.split()[-1])

    assert "changes that nobody has approved" in await forge.one_tap("echo C > c.txt", push="git push")
    project.git("switch", "-q", "fix")
    assert drafting.read("README.md") == "Hello\n"


@pytest.mark.slow
async def test_a_rejected_push_is_rebased_and_pushed_again(forge, project, drafting):
    await forge.start()
    forge.someone_pushes("main", {"b.txt": "B\n"})
    await forge.one_tap("echo A > a.txt; git rm -q c.txt; git commit -qam One", push="git push -u origin main")
    assert forge.remote_refs() == ["origin/main Begin"]
    await forge.one_tap(push="git pull -q --rebase origin main && git push -u origin main")
    assert "+B" in project.card() and "Rewritten" in project.card()
    assert "not in the result" not in project.card()
    await drafting.decide()
    forge.check_pushed("main", "One")

    side = "git switch -qc side; echo key > a.txt; git commit -qam Side; git switch -q main"
    await drafting.turn(f"{side}; git merge -q -s ours --no-commit side; touch m; git add m; git commit -qm Merge")
    await drafting.turn("git branch -qD side; git rm -q m; git commit -qm Remove")
    assert "not in the result: a.txt, m." in project.card()


async def test_an_upstream_asks_like_any_file_and_all_else_in_the_config_is_protected(forge, project, drafting):
    await forge.start()
    project.git("update-ref", "refs/remotes/origin/theirs", "main")
    await drafting.turn("git branch -qu origin/main")
    assert "+\tremote = origin" in project.card() and PROTECTED not in project.card()
    project.git("config", "user.name", "Someone")  # Both have added a section at the end.
    await drafting.decide()
    await drafting.decide("Always allow")
    assert project.git("config", "branch.main.remote") == "origin"
    assert "name = Someone" in drafting.read(".git/config")
    await drafting.command("/undo")
    assert not drafting.cards() and "branch" not in drafting.read(".git/config")

    await drafting.turn("git checkout -q theirs; git branch -m renamed; git checkout -q main")
    assert not drafting.cards()
    assert project.git("rev-parse", "--abbrev-ref", "renamed@{upstream}") == "origin/theirs"

    before = drafting.read(".git/config")
    for more in ("git config branch.main.remote ../elsewhere", "git config core.hooksPath .", "chmod +x .git/config"):
        await drafting.turn(f"git branch -qu origin/main; {more}")
        assert f"{PROTECTED}: .git/config" in project.card()
        await drafting.decide("Deny")
    assert drafting.read(".git/config") == before


@pytest.mark.slow
async def test_nothing_else_comes_along_with_a_push(forge, project, drafting):
    await forge.start()
    unseen = "$(git commit-tree -p main -m Unseen $(git mktree < /dev/null))"
    await drafting.turn("git update-ref refs/remotes/origin/earlier main")
    await forge.one_tap(push=f"git push -u origin main; git update-ref refs/remotes/origin/unseen {unseen}")
    forge.check_pushed("main", "Begin")
    assert forge.remote_refs() == ["origin/main Begin"]
    assert project.git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)").count("commit") == 1

    config, refs = drafting.read(".git/config"), project.git("for-each-ref")
    hidden = "echo x > x; git add x; git commit -qm Add; git rm -q x; git commit -qm Remove"
    for command, on_the_card in (
        ("echo A > a.txt; git commit -qam Changed; git push -qu origin HEAD:0", "+A"),
        (f"git switch -qc new; {hidden}; git push -qu origin HEAD:1", "Only in the middle commits"),
        ("git commit -q --amend -m Amended; git push -q origin HEAD:2", "Rewritten"),
        ("git push -q; git commit -q --allow-empty -m 'Not pushed'", "Not pushed"),
        ("git tag v1; git config core.pager less; git branch --unset-upstream; git push -q origin main", PROTECTED),
    ):
        await forge.one_tap(push=command)
        assert on_the_card in project.card()
        assert project.git("for-each-ref") == refs
        assert drafting.read(".git/config") == config
        await drafting.decide("Deny")
    project.check()


async def test_a_grant_for_hosts_alone_brings_no_commit_into_the_repository(forge, project, drafting):
    await forge.start(sandbox={"hosts": [forge.site.host]})
    fill(project.folder, {"private.txt": "A person's\n"})
    await drafting.turn("git add -A; git commit -qm Mine; git push -q; git update-ref refs/remotes/origin/main HEAD")
    assert "Mine" in project.card()
    assert project.subjects("--all") == {"Begin"}


@pytest.mark.slow
async def test_what_a_fetch_brings_waits_for_a_card_and_a_deleted_branch_is_kept(forge, project, drafting):
    await forge.start()
    forge.someone_pushes("main", {"b.txt": "B\n"})
    await forge.one_tap(push="git fetch")
    assert not drafting.cards()
    assert forge.remote_refs() == ["origin/main Begin"]
    await forge.one_tap(push="git pull -q --ff-only --set-upstream origin main")
    assert "+B" in project.card() and "origin/main moves" in project.card() and PROTECTED not in project.card()
    await drafting.decide()
    forge.check_pushed("main", "Theirs")

    forge.someone_pushes("old", {"c.txt": "C\n"})
    project.git("fetch", "-q", str(forge.remote), "old:refs/remotes/origin/old")
    tip = project.git("rev-parse", "origin/old")
    await forge.one_tap(push="git push --delete origin old")
    assert not drafting.cards()
    assert forge.remote_refs() == ["origin/main Theirs"]
    assert project.git("for-each-ref", "--format=%(objectname)", "refs/sayso/dropped") == tip


async def test_a_persons_edit_of_the_config_is_never_overwritten(forge, project, drafting, telegram):
    wire = Tripwire(drafting.daemon)
    await forge.start()
    await drafting.turn(forge.online(f"git push -u origin main; {waiting_for('go')}"))
    await telegram.click(drafting.cards()[0], "Approve")
    go_on = await reached(drafting, "go")
    project.git("config", "during.command", "kept")
    wire.set("record_push.*forward.*renameat2")
    go_on()
    await wire.reached()
    project.git("config", "during.swap", "kept")
    wire.release()
    await drafting.daemon.settled()
    forge.check_pushed("main", "Begin")
    assert project.git("config", "--get-regexp", "during").split() == ["during.command", "kept", "during.swap", "kept"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps", ["Popen.*'(index-pack|update-ref|update-index)'", "_apply.*(renameat2|os.rename)", "catch_up.*os.rename"]
)
async def test_a_kill_at_each_step_of_recording_a_push(forge, project, drafting, telegram, steps):
    wire = Tripwire(drafting.daemon)
    await forge.start()
    for number in range(100):
        push = f"git commit -qam 'Fix {number}' && git push -u origin main:pushed-{number}"
        await drafting.turn(f"echo {number} > a.txt", forge.online(push))
        (card,) = drafting.cards()
        wire.set(f"record_push.*({steps})", skipped=number)
        await telegram.click(card, "Approve")
        step = await wire.reached(unless=lambda card=card: not card.buttons and drafting.daemon.idle)
        if step:
            await wire.kill()
            await drafting.daemon.start()
            await drafting.daemon.settled()
        assert project.git("status", "-sb") == f"## main...origin/pushed-{number}", step
        assert project.git("log", "-1", "--format=%s") == f"Fix {number}", step
        assert not drafting.cards(), step
        project.check()
        if not step:
            break
    assert number >= 3


@pytest.mark.slow
async def test_a_push_is_recorded_though_a_kill_cut_its_command_off(forge, project, drafting, telegram):
    await forge.start()
    await drafting.turn(
        "echo A > a.txt; git commit -qam One", forge.online(f"git push -u origin main; {waiting_for('go')}")
    )
    await telegram.click(drafting.cards()[0], "Approve")
    await reached(drafting, "go")
    await drafting.daemon.kill()
    await drafting.daemon.start()
    await drafting.daemon.settled()
    forge.check_pushed("main", "One")


@pytest.mark.slow
async def test_a_push_leaves_a_server_running_and_names_what_was_staged(forge, project, drafting, model):
    await forge.start()
    fill(project.folder, {"a.txt": "staged\n"})
    project.git("add", "a.txt")
    staged = project.git("rev-parse", ":a.txt")
    fill(project.folder, {"a.txt": "later\n"})
    (started,) = await drafting.turn(in_background(waiting_for("end")))
    await forge.one_tap(push="git commit -qam Theirs && git push -u origin main")
    forge.check_pushed("main", "Theirs")
    assert staged in str(model.requests[-1]["messages"])
    (listed,) = await drafting.turn(("process", {"action": "poll", "id": started.split()[1]}))
    assert "running" in listed
