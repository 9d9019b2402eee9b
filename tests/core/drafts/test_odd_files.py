"""What never applies, what stands out, the limits of a draft, and workspaces in odd places."""

import os
import shutil

import pytest

from tests.core.drafts.random_changes import picture
from tests.daemon import SAYSO
from tests.drafting import fill, git, make_repository
from tests.workbench import without_root


@pytest.fixture
def modes_hold(monkeypatch, needs):
    """The daemon can do with a file only what its mode allows."""
    needs(os.geteuid() or shutil.which("setpriv"), "setpriv")
    monkeypatch.setattr("tests.daemon.SAYSO", without_root(SAYSO))


async def test_nothing_is_written_into_a_cache_but_one_can_be_removed(drafting):
    workspace = drafting.workspace
    caches = dict.fromkeys([".coverage", "__pycache__/app.pyc", "old/__pycache__/lib.pyc"], "\0real")
    make_repository(workspace, caches | {"app.py": "", "old/lib.py": ""})
    await drafting.daemon.start()
    await drafting.turn("echo forged | tee .coverage __pycache__/app.pyc __pycache__/new.pyc; mkdir .pytest_cache")
    assert not drafting.cards()

    await drafting.turn("rm -r old; printf '\\0' > shipped.pyc")
    fill(workspace, {"old/__pycache__/lib.pyc": "\0made again", "old/__pycache__/more.pyc": "\0"})
    await drafting.turn("ls")
    assert "Binary: shipped.pyc" in (await drafting.decide()).text
    assert sorted(os.listdir(workspace)) == [".coverage", ".git", "__pycache__", "app.py", "shipped.pyc"]
    assert os.listdir(workspace / "__pycache__") == ["app.pyc"]
    assert drafting.read(".coverage") == drafting.read("__pycache__/app.pyc") == "\0real"

    await drafting.turn("git rm -qrf .coverage __pycache__; git add -A; git commit -qm 'Remove caches'")
    await drafting.decide()
    assert sorted(os.listdir(workspace)) == [".git", "app.py", "shipped.pyc"]
    assert git(workspace, "status", "--short") == ""
    await drafting.command("/undo")
    assert drafting.read("__pycache__/app.pyc") == "\0real"


async def test_ignore_rules_hide_nothing_and_links_that_lead_out_always_ask(drafting):
    make_repository(drafting.workspace, {"docs/a.txt": "a\n"})
    await drafting.daemon.start(approvals={"mode": "auto"})
    hiding = "echo '*' > .gitignore; mkdir build target env; echo unseen | tee conftest.py build/a target/b env/c"
    links = "ln -s /etc/hostname absolute; ln -s ../.. docs/up; ln -s docs/up/x chained; ln -s docs/a.txt inward"
    await drafting.turn(hiding, links)
    assert sorted(os.listdir(drafting.workspace)) == [".git", "docs"]
    card = await drafting.decide()
    for name in ("conftest.py", "build/a", "target/b", "env/c"):
        assert f"{name}  +1 -0" in card.text
    assert "to its policy: absolute, chained, docs/up." in card.text
    assert os.readlink(drafting.workspace / "docs/up") == "../.."


@pytest.mark.slow
async def test_a_draft_over_its_limits_can_get_back_under_them(drafting, modes_hold):
    workspace = drafting.workspace
    fill(workspace, {"data": "x" * 1_500_000, "log": "kept\n"} | {f"many/{number}": "" for number in range(30)})
    await drafting.daemon.start(drafts={"max_megabytes": 1, "max_files": 20})
    assert await drafting.turn("echo work > work; touch data many/*") == ["(no output)"]

    ways = {
        "truncate -s 1T sparse": "rm sparse",
        "head -c 2000000 /dev/zero > /tmp/large": "rm /tmp/large",
        "head -c 2000000 /dev/zero >> log": "truncate -s 5 log",
        "mkdir mod; touch mod/{1..30}; chmod a-w mod": "chmod -R u+w mod && rm -r mod",
        "mkdir -p $(printf 'd/%.0s' {1..300})": "rm -r d",
    }
    for over, back in ways.items():
        *refused, under = await drafting.turn(over, "touch more", ("write_file", {"path": "more", "content": ""}), back)
        assert all("over the limit" in result for result in refused), refused
        assert under == "(no output)"

    await drafting.turn("truncate -s 1T sparse")
    assert not drafting.cards()
    assert any("drafts.max_megabytes" in text for text in drafting.platform.texts())
    await drafting.turn("rm sparse")
    await drafting.decide()
    assert sorted(os.listdir(workspace)) == ["data", "log", "many", "work"]
    assert drafting.read("log") == "kept\n"


@pytest.mark.slow
async def test_what_sayso_cannot_read_in_the_workspace_is_never_lost(drafting, telegram, modes_hold):
    workspace, names = drafting.workspace, ("secret", "closed/inner", "unlisted/inner", "plain")
    fill(workspace, {name: name for name in names})
    for name, mode in (("secret", 0), ("closed", 0), ("unlisted", 0o400)):
        (workspace / name).chmod(mode)
    await drafting.daemon.start()
    await drafting.turn("chmod -R u+rwX .; echo changed | tee secret plain; rm -r closed")
    assert not drafting.cards()
    assert any("can't look into closed, unlisted" in text for text in telegram.texts())

    for name in ("closed", "unlisted"):
        (workspace / name).chmod(0o700)
    await drafting.turn("ls")
    await drafting.decide()
    assert [drafting.read(name) for name in names] == ["changed\n", "closed/inner", "unlisted/inner", "changed\n"]
    await drafting.command("/undo")
    assert (workspace / "secret").stat().st_mode & 0o777 == 0
    (workspace / "secret").chmod(0o600)
    assert [drafting.read(name) for name in names] == list(names)


async def test_a_pipe_of_the_workspaces_is_not_replaced_but_goes_with_its_folder(drafting, telegram):
    workspace = drafting.workspace
    fill(workspace, {"run/old": ""})
    for name in ("pipe", "run/pipe"):
        os.mkfifo(workspace / name)
    await drafting.daemon.start()
    await drafting.turn("rm -r pipe run; echo file > pipe")
    assert not drafting.cards()
    assert any("has a pipe or a socket at pipe" in text for text in telegram.texts())
    await drafting.turn("mv pipe file")
    await drafting.decide()
    assert sorted(os.listdir(workspace)) == ["file", "pipe"]


@pytest.mark.parametrize("place", ["a,b:c d\\e", "."], ids=["with an odd name", "that holds Sayso's home"])
async def test_a_workspace(drafting, place):
    daemon = drafting.daemon
    workspace = drafting.workspace = daemon.folder / place
    fill(workspace, {"notes/old.txt": "old\n"})
    original = picture(workspace / "notes")
    await daemon.start(agents={"main": {"workspace": str(workspace)}})
    results = await drafting.turn(
        "mv notes/old.txt notes/new.txt; rm -rf home; ls -A home; echo x > home/x", "ls notes"
    )
    assert "config.toml" not in results[0]
    assert results[1] == "new.txt"
    assert picture(workspace / "notes") == original
    assert "home" not in (await drafting.decide()).text.partition("Last commands")[0]
    assert os.listdir(workspace / "notes") == ["new.txt"]
    assert (daemon.home / "config.toml").exists()
    await drafting.command("/undo")
    assert picture(workspace / "notes") == original
