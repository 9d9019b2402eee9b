"""One card decides the draft and the call that must come after it, or with no draft the edits of one reply."""

import json
import sys

import pytest

from tests.drafting import fill, git, make_repository
from tests.standins.model import Answer
from tests.standins.server import until
from tests.workbench import backend_works

AGENT = """
from pathlib import Path
import sayso

@sayso.tool
def ship(path: str) -> str:
    "Ships a file."
    return "shipped " + Path(path).read_text()

agent = sayso.Agent(tools=[ship])
"""


def on_host(command):
    return "shell", {"command": command, "host": True}


def patch(path, old, new):
    return "patch_file", {"path": path, "old_text": old, "new_text": new}


async def results(daemon):
    """The tool and the result of each call that asked, oldest first."""
    lines = (await daemon.cli("audit", "--json", "--verdict", "ask")).out.splitlines()
    records = sorted(map(json.loads, lines), key=lambda record: (record["at"], record["id"]))
    return [(record["tool"], record["result"]) for record in records]


@pytest.mark.parametrize("when", ["in time", "after the chat has gone on", "after a restart"])
async def test_a_command_that_is_bound_to_a_changed_folder_takes_one_tap(drafting, when):
    fill(drafting.workspace, {"dist/kept": "kept\n", "dist/old": "old\n", "dist/touched": "same\n"})
    await drafting.daemon.start()
    build = "cd dist; rm old; touch touched; mkdir sub; echo new > sub/new; ln -s kept link; truncate -s 21M large"
    await drafting.turn(build, on_host("cp -r dist ../shipped"))
    if when != "in time":
        await drafting.turn()
    if when == "after a restart":
        await drafting.daemon.restart()
    card = await drafting.decide()
    assert "still as they are now: dist/" in card.text
    assert not drafting.cards()
    assert (drafting.daemon.folder / "shipped/sub/new").read_text() == "new\n"
    assert await results(drafting.daemon) == [("apply_draft", "ok"), ("shell", "ok")]


async def test_that_command_asks_again_if_anything_else_in_the_folder_changed(drafting):
    fill(drafting.workspace, {"dist/kept": "kept\n"})
    kept, shipped = drafting.workspace / "dist/kept", drafting.daemon.folder / "shipped"
    await drafting.daemon.start()
    for number, change in enumerate([lambda: kept.write_text("KEPT\n"), lambda: kept.chmod(0o755)]):
        await drafting.turn(f"touch dist/{number}", on_host(f"cp -r dist {shipped}{number}"))
        change()
        await drafting.decide()
        assert (drafting.workspace / f"dist/{number}").exists()
        assert not shipped.with_name(f"shipped{number}").exists()
        assert "Asked again" in (await drafting.decide()).text
        assert shipped.with_name(f"shipped{number}").exists()
        assert not drafting.cards()


async def test_tools_outside_the_sandbox_and_a_push_come_after_the_draft(drafting, model):
    daemon, workspace = drafting.daemon, drafting.workspace
    make_repository(workspace, {"a.txt": "a\n", ".gitignore": "remote.git\n"})
    git(workspace, "init", "-q", "--bare", "remote.git")
    fill(daemon.folder, {"agent/agent.py": AGENT})
    time = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
    await daemon.start(agents={"main": {"dir": str(daemon.folder / "agent")}}, mcpServers={"time": time})

    await drafting.turn("echo b > a.txt", ("ship", {"path": str(workspace / "a.txt")}))
    assert "ship" in (await drafting.decide()).text
    assert "shipped b" in model.seen()

    now = ("mcp__time__get_current_time", {"timezone": "Asia/Tokyo"})
    await drafting.turn(("mcp_tools", {"server": "time"}), "echo c > a.txt", now)
    assert "Asia/Tokyo" in (await drafting.decide()).text
    assert drafting.read("a.txt") == "c\n"
    assert "+09:00" in model.seen()
    assert not drafting.cards()

    await drafting.turn(
        "git commit -qam Change", ("shell", {"command": "git push -n remote.git main", "network": True})
    )
    card = await drafting.decide()
    assert "git push" in card.text
    assert git(workspace, "log", "-1", "--format=%s") == "Change"
    assert not drafting.cards()
    tools = ["apply_draft", "ship", "apply_draft", now[0], "apply_draft", "shell"]
    assert await results(daemon) == [(tool, "ok") for tool in tools]

    await drafting.turn("echo d > a.txt", ("shell", {"command": "git fetch remote.git", "network": True}))
    assert "changes that nobody has approved yet" in (await drafting.decide()).text
    assert drafting.read("a.txt") == "c\n"


async def test_a_server_in_the_draft_is_not_stopped_for_what_talks_to_it(drafting):
    await drafting.daemon.start(rules=[{"action": "allow", "command": ["cat", "sh *"], "uses": ["network"]}])
    # The process only repeats its input, so nothing is pushed.
    _, started, called = await drafting.turn(
        "echo 'echo called' > client.sh",
        ("process", {"action": "start", "command": "cat", "network": True}),
        ("shell", {"command": "sh client.sh", "network": True}),
    )
    assert called == "called"
    assert not list(drafting.workspace.iterdir())
    await drafting.turn(("process", {"action": "write", "id": started.split()[1], "text": "git push"}))
    assert "It could publish the draft, which is not applied first." in drafting.cards()[-1].text


async def test_the_call_does_not_run_without_its_draft(drafting, model):
    daemon, proof = drafting.daemon, drafting.daemon.folder / "proof"
    fill(drafting.workspace, {"a.txt": "a\n"})
    await daemon.start()
    await drafting.turn("echo b > a.txt", on_host(f"touch {proof}"))
    await drafting.decide("Deny")
    assert await drafting.turn("cat a.txt") == ["a"]

    await drafting.turn("echo c > a.txt", on_host(f"touch {proof}"))
    fill(drafting.workspace, {"a.txt": "theirs\n"})
    await drafting.decide()
    assert "what had to come first was not done" in model.seen()
    assert drafting.read("a.txt") == "theirs\n"
    assert await results(daemon) == [
        ("apply_draft", "denied"),
        ("shell", "denied"),
        ("apply_draft", "error"),
        ("shell", "skipped"),
    ]
    await drafting.command("/draft discard")

    # A card that the draft has outgrown goes, with its call, so that Deny can't drop what it never showed.
    await drafting.turn("echo d > a.txt", on_host(f"touch {proof}"))
    await drafting.turn("echo e > a.txt")
    assert "+e" in (await drafting.decide()).text
    assert not proof.exists()


@pytest.mark.parametrize("backend", ["landlock", "none"])
async def test_with_no_overlay_each_step_asks_and_a_replys_edits_share_a_card(daemon, telegram, model, needs, backend):
    needs(backend_works(backend), f"a working {backend}")
    workspace = daemon.workspace()
    fill(workspace, {"a.txt": "one\ntwo\nthree\n"})
    await daemon.start(approvals={"mode": None}, sandbox={"backend": backend})

    async def cards_for(*calls, button="Approve"):
        """Has one reply make these calls, and presses the button of each card until the turn is over."""
        done, cards = f"Finished {len(model.requests)}.", []
        model.play(Answer(calls=list(calls)), done)
        await telegram.say("Go on.")

        def waiting():
            return next((m for m in telegram.messages() if m.is_card and m.buttons), None)

        while await until(lambda: waiting() or done in telegram.texts()) is not True:
            cards.append(waiting())
            await telegram.click(cards[-1], button)
            await until(lambda: not cards[-1].buttons)
        return [card.text for card in cards]

    edits = [
        patch("a.txt", "one", "1"),
        ("write_file", {"path": "b.txt", "content": "b\n"}),
        patch("./a.txt", "three", "3"),
    ]
    assert len(await cards_for(*edits, button="Deny")) == 1
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]
    shared, command = await cards_for(*edits, ("shell", {"command": "touch c.txt"}))
    assert "-one\n+1\n two\n-three\n+3" in shared
    assert shared.count("+++ b/a.txt") == shared.count("+++ b/b.txt") == 1
    assert "touch c.txt" in command
    assert [(workspace / name).read_text() for name in ("a.txt", "b.txt", "c.txt")] == ["1\ntwo\n3\n", "b\n", ""]
    assert sum("so I ask before each step" in text for text in telegram.texts()) == 1

    # The second edit could fail, so the card shows what the first one writes.
    (shared,) = await cards_for(patch("a.txt", "two", "fleeting"), patch("a.txt", "fleeting", "2"))
    assert "+fleeting" in shared
    assert (workspace / "a.txt").read_text() == "1\n2\n3\n"

    await daemon.restart(approvals={"mode": "auto"})
    assert await cards_for(patch("a.txt", "1", "I"), patch("a.txt", "2", "II")) == []
    protected = [("write_file", {"path": name, "content": "x"}) for name in ("AGENTS.md", "SOUL.md")]
    assert len(await cards_for(*protected)) == 2
    await daemon.restart(approvals={"mode": "ask"})
    assert len(await cards_for(patch("a.txt", "II", "2"), patch("a.txt", "3", "III"))) == 2


async def test_a_shared_card_needs_the_approvers_of_both_and_can_grant_both(drafting, telegram):
    rules = [{"action": "ask", "command": "uname", "uses": ["host"], "approvers": ["telegram:1002"]}]
    await drafting.daemon.start(rules=rules)
    await drafting.turn("touch a", on_host("uname > system"))
    (card,) = drafting.cards()
    assert "counted" in await telegram.click(card, "Approve")
    await drafting.daemon.settled()
    assert not list(drafting.workspace.iterdir())
    assert await telegram.click(card, "Approve", user=telegram.member) == "Approved."
    await drafting.daemon.settled()
    assert sorted(path.name for path in drafting.workspace.iterdir()) == ["a", "system"]

    await drafting.turn("echo 1 > a", on_host("cp a b"))
    await drafting.decide("Allow for session")
    await drafting.turn("echo 2 > a", on_host("cp a b"))
    assert drafting.read("b") == "2\n"


async def test_a_tasks_host_command_comes_after_the_draft_that_it_shares(drafting, model):
    await drafting.daemon.start()
    in_task = [Answer(calls=[on_host("cp a b")]), "Copied."]
    model.play(
        Answer(calls=[("shell", {"command": "echo 1 > a"})]), Answer(calls=[("task", {"prompt": "Copy."})]), *in_task
    )
    await drafting.platform.say("Go on.")
    await drafting.platform.card("cp a b")
    await drafting.decide()
    assert drafting.read("b") == "1\n"
    assert not drafting.cards()
