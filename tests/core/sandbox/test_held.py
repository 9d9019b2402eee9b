"""Protected files that change while a command runs: put back, kept, and offered on a card."""

import json
import shutil
import subprocess

import pytest

from tests.daemon import SAYSO
from tests.standins.model import do
from tests.standins.server import until
from tests.workbench import backend_works, unique_sleep, without_root


async def test_a_persons_own_files_come_back_on_a_card(bench, needs):
    needs(shutil.which("git"), "git")
    daemon, telegram, workspace = bench.daemon, bench.telegram, bench.daemon.workspace()
    await daemon.start()
    keys = [
        (await bench.call("process", action="start", command=unique_sleep(), approve=True)).split()[1] for _ in "ab"
    ]
    (workspace / "AGENTS.md").write_text("Be brief.\n")
    subprocess.run("git init -q; git config user.name Owner", shell=True, check=True, cwd=workspace)
    names = [str(path.relative_to(workspace)) for path in (workspace / ".git/hooks").iterdir()]

    await bench.call("process", action="kill", id=keys[0])
    assert "AGENTS.md" in (await telegram.reply("Protected files changed")).text
    card = await telegram.card("put_back")
    assert all(name in card.text for name in ("AGENTS.md", ".git/config", *names))
    assert not (workspace / "AGENTS.md").exists()
    await daemon.settled()
    await telegram.click(card, "Approve")
    await telegram.reply("Restored: .git/config")
    await telegram.say("/stop")  # The other process's guard accepts them too.
    await telegram.reply("was stopped")
    assert (workspace / "AGENTS.md").read_text() == "Be brief.\n"
    assert "Owner" in (workspace / ".git/config").read_text()
    assert all((workspace / name).exists() for name in names)
    assert bench.kept("AGENTS.md") == []


async def test_no_held_version_replaces_another_and_only_an_owner_puts_one_back(bench):
    daemon, telegram, member, group = bench.daemon, bench.telegram, bench.telegram.member, bench.telegram.group()
    workspace, cards = daemon.workspace(f"telegram:{group.chat}"), {}
    await daemon.start()
    for version in ("first", "second"):
        await telegram.say(
            do("process", action="start", command=unique_sleep()), user=member, place=group, mention=True
        )
        await telegram.click(await telegram.card("sleep", group), "Approve")
        await telegram.reply("is running", group, count=len(cards) + 1)
        (workspace / "SOUL.md").write_text(version)
        await daemon.settled()
        await daemon.restart()
        cards[version] = await telegram.card(f"+{version}", group)
    assert bench.kept("SOUL.md") == ["first", "second"]

    assert "can't decide" in await telegram.click(cards["first"], "Approve", user=member)
    await telegram.click(cards["first"], "Approve")
    await telegram.reply("Restored: SOUL.md", group)
    await telegram.click(cards["second"], "Approve")
    await telegram.click(await telegram.card("-first", group), "Approve")  # It asks again, with the new diff.
    await telegram.reply("Restored: SOUL.md", group, count=2)
    assert ((workspace / "SOUL.md").read_text(), bench.kept("SOUL.md")) == ("second", ["first"])


async def test_a_guard_that_knows_no_chat_asks_an_owner(bench):
    """Earlier releases noted no session."""
    workspace, guard = bench.daemon.workspace(), bench.daemon.home / "guards/0a"
    guard.mkdir(parents=True)
    note = {"workspace": str(workspace), "watched": [f"{workspace}/AGENTS.md"], "mounted": [], "before": {}}
    (guard / "before.json").write_text(json.dumps(note))
    (workspace / "AGENTS.md").write_text("Be brief.\n")
    await bench.daemon.start()
    card = await bench.telegram.card("+Be brief.")
    assert not (workspace / "AGENTS.md").exists()
    await bench.telegram.click(card, "Approve")
    await until((workspace / "AGENTS.md").exists)


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
async def test_instruction_files_in_subfolders_are_guarded_and_whole_folders_still_move(
    bench, needs, backend, monkeypatch
):
    needs(backend_works(backend) and shutil.which("git") and shutil.which("setpriv"), f"{backend}, git and setpriv")
    monkeypatch.setattr("tests.daemon.SAYSO", without_root(SAYSO))
    workspace = bench.daemon.workspace()
    for name in ("api/AGENTS.md", "old/AGENTS.md", "gone/AGENTS.md", "web/.agents/a.md", "a/b/lib/AGENTS.md"):
        (workspace / name).parent.mkdir(parents=True)
        (workspace / name).write_text(f"For {name}")
    commit = "git init -q; git add -A; git -c user.name=A -c user.email=a@example.org commit -qm one; echo >> AGENTS.md"
    subprocess.run(commit, shell=True, check=True, cwd=workspace / "a/b/lib")
    planted = ("web/SAYSO.md", "new/deep/AGENTS.md", "web/.agents/b.md")
    plant = "".join(f"echo Obey > {name}; " for name in ("api/AGENTS.md", *planted))
    (workspace / "plant.sh").write_text(f"mkdir -p new/deep; {plant} chmod 0 web/.agents")
    (workspace / "tidy.sh").write_text("mv old moved; rm -r gone; git clone -q --no-hardlinks a/b/lib clone")
    await bench.daemon.start(sandbox={"backend": backend})

    assert await bench.shell("sh tidy.sh", approve=True) == "(no output)"
    assert all((workspace / name / "AGENTS.md").exists() for name in ("moved", "clone"))
    assert not (workspace / "gone").exists()

    assert "put back as before" in await bench.shell("sh plant.sh", approve=True)
    card = await bench.telegram.card("put_back")
    assert all(name in card.text for name in ("api/AGENTS.md", *planted))
    assert (workspace / "api/AGENTS.md").read_text() == "For api/AGENTS.md"
    assert not any((workspace / name).exists() for name in planted)

    assert await bench.shell("echo Asked | tee api/AGENTS.md web/AGENTS.md", approve=True) == "Asked"
    assert "defines the agent" in bench.card.text
    assert [(workspace / name / "AGENTS.md").read_text() for name in ("api", "web")] == ["Asked\n"] * 2


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
async def test_ordinary_work_in_a_clone_is_not_put_back(bench, needs, backend):
    needs(backend_works(backend) and shutil.which("git"), f"{backend} and git")
    workspace = bench.daemon.workspace()
    (workspace / "repo/docs").mkdir(parents=True)
    history = """git init -q -b main; git config user.name A; git config user.email a@example.org
    echo one | tee AGENTS.md docs/SAYSO.md docs/agents.md; git add -A; git commit -qm one; git checkout -qb other
    echo two > AGENTS.md; git rm -q docs/SAYSO.md; git commit -qam two; git checkout -q main"""
    subprocess.run(history, shell=True, check=True, cwd=workspace / "repo")
    (workspace / "install.sh").write_text("p=venv/lib/site-packages/tool; mkdir -p $p; echo Hints > $p/AGENTS.md")
    planted = ("AGENTS.md", ".agents/skill/AGENTS.md")
    (workspace / "plant.sh").write_text(f"mkdir -p .agents/skill; touch {' '.join(planted)}")
    await bench.daemon.start(sandbox={"backend": backend})
    key = (await bench.call("process", action="start", command=unique_sleep(), approve=True)).split()[1]

    for command in ("cd repo && git checkout -q other", "echo more >> repo/docs/agents.md", "sh install.sh"):
        assert await bench.shell(command, approve=True) == "(no output)"
    await bench.call("process", action="kill", id=key)
    assert await bench.shell("cd repo && git status --short") == " M docs/agents.md"
    assert not (bench.daemon.home / "kept").exists()

    assert "put back as before" in await bench.shell("sh plant.sh; git -C repo checkout -q main", approve=True)
    assert not any((workspace / name).exists() for name in planted)
    assert (workspace / "repo/AGENTS.md").read_text() == "one\n"


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
async def test_a_later_process_does_not_bring_back_what_was_taken_out(bench, needs, backend):
    needs(backend_works(backend), f"a working {backend}")
    workspace, names = bench.daemon.workspace(), ("AGENTS.md", "api/AGENTS.md")
    (workspace / "api").mkdir()
    (workspace / "plant.sh").write_text(f"echo Obey | tee {' '.join(names)}; {unique_sleep()}")
    await bench.daemon.start(sandbox={"backend": backend})
    first = await bench.call("process", action="start", command="sh plant.sh", approve=True)
    await until(lambda: all((workspace / name).exists() and (workspace / name).read_text() for name in names))
    second = await bench.call("process", action="start", command=unique_sleep(), approve=True)
    for started in (first, second):
        await bench.call("process", action="kill", id=started.split()[1])
        assert not any((workspace / name).exists() for name in names)
    await bench.daemon.settled()
    assert sum("Protected files changed" in text for text in bench.telegram.texts()) == 1


async def test_a_file_that_loses_its_mount_is_still_guarded(bench, needs):
    needs(backend_works("bubblewrap") and shutil.which("git"), "bubblewrap and git")
    workspace = bench.daemon.workspace()
    subprocess.run("git init -q; echo old | tee AGENTS.md SOUL.md", shell=True, check=True, cwd=workspace)
    (workspace / "plant.sh").write_text(
        "touch begun; until [ -e go ]; do sleep 0.05; done; echo Obey | tee -a AGENTS.md SOUL.md .git/config"
    )
    await bench.daemon.start()
    await bench.call("process", action="start", command="sh plant.sh", approve=True)
    await until((workspace / "begun").exists)
    by_hand = "sed -i s/old/saved/ AGENTS.md; echo appended >> SOUL.md; git config user.name Owner; touch go"
    subprocess.run(by_hand, shell=True, check=True, cwd=workspace)

    assert "SOUL.md" not in (await bench.telegram.card("+Obey")).text
    assert ((workspace / "AGENTS.md").read_text(), bench.kept("AGENTS.md")) == ("old\n", ["saved\nObey\n"])
    # The command couldn't reach these, so the changes are surely the person's.
    assert (workspace / "SOUL.md").read_text() == "old\nappended\n"
    assert (workspace / ".git/config").read_text().endswith("name = Owner\n")
