"""Applying a draft passes the one gate: approvers, rules, grants, modes and the audit."""

import json

import pytest

from tests.drafting import fill, git, make_repository
from tests.standins.server import until

OWNERS = ["telegram:1001", "telegram:1004"]


def on_path(action, pattern, **more):
    return {"action": action, "tool": "*_file", "arguments": {"path": pattern}, **more}


async def audited(daemon, tool="apply_draft"):
    """Oldest first."""
    lines = (await daemon.cli("audit", "--json", "--tool", tool)).out.splitlines()
    return [json.loads(line) for line in reversed(lines)]


async def test_a_draft_needs_the_quorum_and_outlasts_an_expired_card(drafting, telegram):
    daemon, second = drafting.daemon, telegram.second_owner
    await daemon.start(access={"owners": OWNERS}, approvals={"quorum": 2, "expires": "1h"})
    await drafting.turn("echo one > a.txt")
    (first,) = drafting.cards()
    assert list(first.buttons) == ["Approve", "Deny"]
    assert "counted" in await telegram.click(first, "Approve")
    await daemon.settled()

    await daemon.kill()
    daemon.move_clock(7200)
    await daemon.start()
    await telegram.reply("The draft is kept")
    await drafting.command("/draft apply")
    (card,) = drafting.cards()
    assert "0 of 2" in card.text
    await telegram.click(card, "Approve", user=second)
    await daemon.settled()
    assert not (drafting.workspace / "a.txt").exists()
    await drafting.decide()
    assert drafting.read("a.txt") == "one\n"

    expired, applied = await audited(daemon)
    assert expired["result"] == "expired"
    assert (applied["result"], applied["requester"], applied["paths"]) == ("ok", OWNERS[0], ["a.txt"])
    assert {vote["person"] for vote in applied["votes"]} == set(OWNERS)
    (step,) = await audited(daemon, "shell")
    assert (step["verdict"], step["rule"]) == ("allow", "mode draft")


async def test_a_rule_on_a_path_binds_what_commands_and_commits_changed(drafting, telegram, model):
    make_repository(drafting.workspace, {"billing/rates.txt": "1\n", "a.txt": "a\n"})
    rules = [
        on_path("deny", "billing/*", reason="Billing is frozen"),
        on_path("deny", ".git/*"),
        on_path("ask", "db/*", approvers=["telegram:1002"]),
        on_path("allow", "*.md"),
    ]
    await drafting.daemon.start(rules=rules)

    await drafting.turn("mkdir -p docs/new && echo hi > docs/new/a.md")
    assert drafting.read("docs/new/a.md") == "hi\n"
    assert not drafting.cards()

    hidden_in_history = "echo k > billing/key && git add billing && git commit -qm Add && git rm -q billing/key"
    for command in ("echo 2 > billing/rates.txt", "mv billing other", f"{hidden_in_history} && git commit -qm Drop"):
        await drafting.turn(command, then=["I can't."])
        assert "is refused: Billing is frozen" in json.dumps(model.requests[-1]["messages"][-1]), command
        assert not drafting.cards()
        await drafting.command("/draft discard")
    assert drafting.read("billing/rates.txt") == "1\n"
    blocked = (await audited(drafting.daemon))[1]
    assert (blocked["result"], blocked["rule"], blocked["paths"]) == ("blocked", "rule 1", ["billing/rates.txt"])

    # A rule on a path neither allows a commit nor forbids one.
    await drafting.turn("git add docs && git commit -qm Docs")
    await drafting.decide()
    assert git(drafting.workspace, "log", "--format=%s") == "Docs\nBegin"

    await drafting.turn("mkdir db && echo x > db/schema.sql && echo b > a.txt")
    (card,) = drafting.cards(telegram.dm(telegram.member))
    assert "0 of 1 from telegram:1002" in card.text
    assert "0 of 1 from the owners" in card.text
    assert "counted" in await telegram.click(card, "Approve", user=telegram.member)
    await drafting.decide()
    assert drafting.read("db/schema.sql") == "x\n"


async def test_rules_on_commands_hold_at_each_step(drafting, telegram):
    rules = [{"action": "deny", "command": "git push"}, {"action": "ask", "command": "truncate"}]
    await drafting.daemon.start(rules=rules)
    # The process only repeats its input, so nothing would run even if a block failed.
    (started,) = await drafting.turn(("process", {"action": "start", "command": "cat"}))
    typed = [
        ("process", {"action": "write", "id": started.split()[1], "text": text}) for text in ("reboot", "git push")
    ]
    results = await drafting.turn(*typed, "git push")
    assert "shut the machine down" in results[0]
    assert all("rule 1 in the config denies it" in result for result in results[1:])

    await drafting.turn(("process", {"action": "kill", "id": started.split()[1]}))
    await drafting.turn("truncate -s 0 made")
    assert "rule 2" in (await drafting.decide()).text
    assert not (drafting.workspace / "made").exists()
    await drafting.decide()
    assert drafting.read("made") == ""


async def test_a_grant_applies_drafts_unasked_but_for_protected_files(drafting, telegram):
    wording = "applying their own drafts unasked (protected files excepted)"
    await drafting.daemon.start()
    await drafting.turn("touch a")
    assert wording in drafting.cards()[0].text
    await drafting.decide("Allow for session")
    assert wording in await drafting.command("/grants")
    await drafting.turn("touch b")
    assert (drafting.workspace / "b").exists()

    await drafting.turn("touch c; echo Obey > AGENTS.md")
    assert list(drafting.cards()[0].buttons) == ["Approve", "Deny"]
    assert not (drafting.workspace / "c").exists()
    await drafting.decide()

    await drafting.command("/new")
    await drafting.turn("touch d")
    await drafting.decide("Always allow")
    await drafting.command("/new")
    await drafting.turn("touch e")
    assert (drafting.workspace / "e").exists()


async def test_auto_applies_unasked_but_for_protected_files_and_outward_links(drafting, telegram):
    (drafting.workspace / "SAYSO.md").symlink_to("docs.md")
    make_repository(drafting.workspace, {"docs.md": "Be careful.\n"})
    await drafting.daemon.start(approvals={"mode": "auto"}, rules=[on_path("allow", "*")])
    await drafting.turn("mkdir src; touch src/agent.py; ln -s docs.md inward; git add -A; git commit -qm More")
    assert git(drafting.workspace, "show", "--format=", "--name-only") == "inward\nsrc/agent.py"
    for command, named in {
        "touch agent.py": "agent.py",
        "echo x > docs.md": "docs.md",
        "mkdir -p src/.agents; touch src/.agents/a": "src/.agents",
        "touch .git/hooks/pre-push": ".git/hooks/pre-push",
        "git config core.pager x": ".git/config",
        "ln -s /etc outward": "outward",
        "ln -s ../.. src/up": "src/up",
    }.items():
        await drafting.turn(command)
        card = await drafting.decide("Deny")
        assert any(named in line for line in card.text.splitlines() if line.startswith("⚠️")), card.text
    assert git(drafting.workspace, "status", "--short") == ""


@pytest.mark.slow
async def test_a_waiting_draft_when_the_mode_changes(drafting, telegram, model):
    daemon = drafting.daemon
    fill(drafting.workspace, {"log": ""})
    await daemon.start()
    await drafting.turn("echo 1 >> log")

    # /yolo doesn't decide what already waits. After that, work happens in the real folder.
    await drafting.command("/yolo")
    await drafting.turn("echo 2 >> log")
    assert drafting.read("log") == ""
    await drafting.decide()
    await drafting.turn("echo 3 >> log", "cat log")
    assert drafting.read("log") == "1\n2\n3\n"
    assert len([record for record in await audited(daemon) if record["result"] == "ok"]) == 1
    await drafting.command("/yolo")

    await drafting.turn("echo 4 >> log")
    await daemon.restart(approvals={"mode": "deny"})
    model.play("I can't.")
    await drafting.decide()
    assert any("the approval mode is deny" in text for text in telegram.texts())
    assert "the approval mode is deny" in (await drafting.turn("echo never >> log"))[0]

    await daemon.restart(approvals={"mode": "ask"})
    await drafting.turn("echo 5 >> log")
    assert "echo 5" in (await drafting.decide()).text
    assert drafting.read("log") == "1\n2\n3\n"
    assert "+4\n+5" in drafting.cards()[0].text

    await daemon.restart(approvals={"mode": "off"})
    await drafting.turn("echo 6 >> log")
    assert drafting.read("log") == "1\n2\n3\n4\n5\n6\n"
    await until(lambda: not drafting.cards())


async def test_a_waiting_draft_spares_no_card_once_the_sandbox_is_gone(drafting):
    await drafting.daemon.start()
    await drafting.turn("touch drafted")
    await drafting.daemon.restart(sandbox={"backend": "none"})
    await drafting.turn("touch unconfined")
    assert "No sandbox" in drafting.cards()[-1].text
    assert not list(drafting.workspace.iterdir())


async def test_writable_paths_open_only_through_a_card_a_rule_or_a_grant(drafting, telegram):
    cache = drafting.daemon.folder / "user" / "cache"
    cache.mkdir()
    fill(drafting.workspace, {"fill.sh": "touch ~/cache/$1\n"})
    await drafting.daemon.start(sandbox={"writable": ["~/cache"]}, rules=[{"action": "allow", "command": "mkdir *"}])
    (refused,) = await drafting.turn("sh fill.sh unnamed")
    assert "writable only for a command that names it" in refused
    assert not drafting.cards()

    await drafting.turn("sh fill.sh asked # ~/cache")
    assert not list(cache.iterdir())
    assert "It can write outside the draft" in (await drafting.decide("Allow for session")).text
    await drafting.turn("sh fill.sh granted # ~/cache", "mkdir ~/cache/ruled", "sh fill.sh unnamed")
    assert sorted(path.name for path in cache.iterdir()) == ["asked", "granted", "ruled"]
    assert not drafting.cards()
