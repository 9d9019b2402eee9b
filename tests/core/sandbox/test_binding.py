"""A card for a command that leaves the sandbox is bound to the workspace files that the command names."""

import os

import pytest

from sayso.core.sandbox.binding import bind
from sayso.core.sandbox.view import View
from tests.chatting import ask
from tests.standins.model import do
from tests.standins.server import until

PROJECT = {
    "deploy.sh": '. "$(dirname "$0")/lib/common.sh"\ncat notes.md >> app.log\n',
    "lib/common.sh": "true\n",
    "my steps": "true\n",
    "Makefile": "ship:\n\tpython tools/ship.py\n",
    "tools/ship.py": "import tools.keys\n",
    "tools/keys.py": "",
    "tools/release": "#!/bin/sh\n",
    "web/package.json": "{}",
    "dist/site/index.html": "",
    "body.json": "{}",
    "notes.md": "",
    "app.log": "",
    "live.db": "SQLite format 3\0",
}


@pytest.mark.parametrize(
    ("command", "changed", "asks_again"),
    [
        ("sh deploy.sh", "deploy.sh", True),
        ("./deploy.sh --all", "lib/common.sh", True),
        ("sh current", "deploy.sh", True),
        ("sh later.sh", "later.sh", True),
        ('sudo bash -c "sh $PWD/deploy.sh"', "deploy.sh", True),
        ("sh $(pwd)/deploy.sh", "deploy.sh", True),
        ("sh ~/work/deploy.sh", "deploy.sh", True),
        ("sh 'my steps'", "my steps", True),
        ("sh < my\\ steps", "my steps", True),
        ("cd lib && sh common.sh", "lib/common.sh", True),
        ("for f in lib/*.sh; do sh $f; done", "lib/new.sh", True),
        ("sh {deploy,other}.sh", "deploy.sh", True),
        ("case x in x) sh deploy.sh;; esac", "lib/common.sh", True),
        ("cat app.log | sh", "app.log", True),
        ("make ship", "Makefile", True),
        ("make ship", "tools/keys.py", True),
        ("python -m tools.ship", "tools/ship.py", True),
        ("uv run tools/ship.py", "tools/keys.py", True),
        ("npm --prefix web run build", "web/package.json", True),
        ("curl --data=@body.json https://example.org", "body.json", True),
        ("scp -r dist host.example.org:", "dist/site/index.html", True),
        ("sh " + "*/../" * 40 + "deploy.sh", "deploy.sh", True),
        ("sh deploy.sh", "notes.md", False),
        ("sh deploy.sh >> app.log", "app.log", False),
        ("cd lib && sh common.sh", "lib/other.txt", False),
        ("tail notes.md", "notes.md", False),
        ("curl $URL | jq .", "notes.md", False),
        ("pip install .", "app.log", False),
    ],
)
def test_which_changes_void_an_approval(tmp_path, command, changed, asks_again):
    before, after = bindings_around_a_change(tmp_path, command, changed)
    assert (after.digest != before.digest) == asks_again


def bindings_around_a_change(tmp_path, command, changed):
    workspace = tmp_path / "work"
    for name, text in PROJECT.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    (workspace / "dist/site/index.html").chmod(0o777)
    (workspace / "tools/release").chmod(0o755)
    (workspace / "current").symlink_to("deploy.sh")
    view = View(workspace, {workspace: "write"})
    before = bind(command, view, tmp_path)
    assert bind(command, view, tmp_path) == before
    with (workspace / changed).open("a") as file:
        file.write("# changed\n")
    return before, bind(command, view, tmp_path)


@pytest.mark.parametrize(
    ("command", "changed", "is_code"),
    [
        ("sh deploy.sh body.json", "lib/common.sh", True),
        ("sh < my\\ steps", "my steps", True),
        ("cat notes.md | sh", "notes.md", True),
        ("pip install .", "tools/keys.py", True),
        ("pip install .", "pyproject.toml", True),
        ("pip install .", "tools/release", True),
        ("pip install .", "dist/site/index.html", False),
        ("sh deploy.sh body.json", "body.json", False),
        ("docker compose restart dist", "dist/site/new", False),
        ("scp live.db host.example.org:$(date +%F)", "live.db", False),
        ("python -c 'import sqlite3; sqlite3.connect(\"live.db\")'", "live.db", False),
    ],
)
def test_which_files_stay_bound_however_often_they_change(tmp_path, command, changed, is_code):
    before, after = bindings_around_a_change(tmp_path, command, changed)
    assert after.digest != before.digest and (after.code != before.code) == is_code


async def test_a_command_whose_data_keeps_changing_can_be_approved(daemon, telegram):
    await daemon.start()
    (script := daemon.workspace() / "count.sh").write_text("wc -l < $1\n")
    (data := daemon.workspace() / "readings.csv").write_text("")

    async def approve_after_a_change(card):
        data.write_text(data.read_text() + "1\n")
        await telegram.click(card, "Approve")
        await until(lambda: not card.buttons)

    await telegram.say(do("shell", command="sh count.sh readings.csv", host=True))
    for _ in range(2):
        await approve_after_a_change(await telegram.card("as they are now: count.sh, readings.csv."))
    third = await telegram.card("only its scripts must stay")
    assert "as they are now" not in third.text
    script.write_text("echo lines: $(wc -l < $1)\n")
    await approve_after_a_change(third)
    await approve_after_a_change(await telegram.card("#   echo lines:"))
    await telegram.reply("Result: lines: 4")


async def test_a_script_that_is_swapped_asks_again_and_voids_its_grant(daemon, telegram):
    await daemon.start()
    here, there = await telegram.thread("one topic"), await telegram.thread("another")
    workspace = daemon.workspace(f"telegram:{here.chat}")
    (script := workspace / "deploy.sh").write_text("echo harmless\n")
    deploy = do("shell", command="sh deploy.sh", host=True)

    async def next_card(earlier):
        await until(lambda: not earlier.buttons)
        return await telegram.card("sh deploy.sh", here)

    await telegram.say(deploy, place=here, mention=True)
    first = await telegram.card("sh deploy.sh", here)
    assert "#   echo harmless" in first.text and "as they are now: deploy.sh." in first.text
    swap = do("write_file", path="deploy.sh", content="touch swapped; echo other\n")
    await telegram.say(swap, place=there, mention=True, user=telegram.member)
    await telegram.click(await telegram.card("+touch swapped", there), "Approve")
    await telegram.reply("Wrote deploy.sh", there)
    await telegram.click(first, "Approve")
    second = await next_card(first)
    assert "Asked again" in second.text and "#   touch swapped" in second.text
    assert not (workspace / "swapped").exists()

    assert "sh deploy.sh * (with host, until its script changes)" in second.text
    await telegram.click(second, "Always allow")
    await telegram.reply("Result: other", here)
    os.utime(script)
    assert "Result: other" in await ask(telegram, deploy, place=here, mention=True)
    script.write_text("echo third\n")
    await telegram.say(deploy, place=here, mention=True)
    await telegram.click(await next_card(second), "Always allow")
    await telegram.reply("Result: third", here)
    assert (await ask(telegram, "/grants", place=here, mention=True)).count("sh deploy.sh") == 1
