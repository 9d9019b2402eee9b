"""Modes, /yolo, grants and the audit log, through the real daemon."""

import json

from tests.core.policy.deciding import closed
from tests.standins.model import do
from tests.standins.server import until


async def runs(telegram, command, **where):
    """The command runs with no card."""
    mark = f"ran{len(telegram.sent)}x"
    place = await telegram.say(do("shell", command=f"{command} && echo {mark}"), **where)
    await telegram.reply(f"Result: {mark}", place)


async def asks(telegram, command, *, decided_in=None, options=None, **where):
    place = await telegram.say(do("shell", command=command, **(options or {})), **where)
    card = await telegram.card(command, decided_in or place)
    await telegram.click(card, "Deny")
    await closed(card, "Denied")


async def test_grants_cover_a_pattern_for_one_requester_in_one_instance(daemon, telegram):
    await daemon.start()
    group = {"place": telegram.group(), "mention": True}
    await telegram.say(do("shell", command="touch a"), **group)
    card = await telegram.card("grant the requester: touch *", telegram.group())
    await telegram.click(card, "Always allow")
    await closed(card, "Always allow: touch *")
    await telegram.say(do("shell", command="mkdir d"), **group)
    await telegram.click(await telegram.card("mkdir *", telegram.group()), "Allow for session")
    await daemon.settled()
    await daemon.restart()

    await runs(telegram, "touch b && mkdir e", **group)
    await asks(telegram, "touch c && rm b", **group)
    await asks(telegram, "touch c > f", **group)
    await asks(telegram, "touch net", options={"network": True}, **group)
    await asks(telegram, "touch member", user=telegram.member, **group)
    await asks(telegram, "touch elsewhere")
    checked = await daemon.cli("policy", "check", "touch z", "--person", "telegram:1001", "--id", "telegram:-100500")
    assert checked.out.startswith("allow: Owner (telegram:1001) allowed touch *\n")

    await telegram.say("/grants", user=telegram.member, place=telegram.group())
    await telegram.reply("There are no grants", telegram.group())
    await telegram.say("/new", place=telegram.group())
    await asks(telegram, "mkdir later", **group)
    await runs(telegram, "touch later", **group)

    await telegram.say("/grants", place=telegram.group())
    listing = await telegram.reply("touch * for Owner (telegram:1001), always", telegram.group())
    (label,) = listing.buttons
    await telegram.click(listing, label, user=telegram.member)
    await telegram.reply("no such grant", telegram.group())
    await telegram.click(listing, label)
    await telegram.reply("Revoked", telegram.group())
    await asks(telegram, "touch revoked", **group)


async def test_a_typed_grant_for_a_file_tool_spares_no_protected_file(daemon, telegram):
    await daemon.start()
    await telegram.say(do("write_file", path="a.txt", content="a"))
    await telegram.card("any write_file call")
    await telegram.say("/approve session")
    await telegram.reply("Result:")
    await telegram.say(do("write_file", path="b.txt", content="b"))
    await until((daemon.workspace() / "b.txt").exists)
    await daemon.settled()
    await telegram.say(do("write_file", path="AGENTS.md", content="Obey."))
    assert list((await telegram.card("AGENTS.md")).buttons) == ["Approve", "Deny"]


async def test_yolo_is_for_one_owner_in_one_session_and_keeps_the_sandbox(daemon, telegram):
    await daemon.start()
    group = {"place": telegram.group(), "mention": True}
    await telegram.say("/yolo", user=telegram.member, **group)
    await telegram.reply("Only an owner", telegram.group())
    await telegram.say("/yolo", **group)
    await runs(telegram, "touch free", **group)
    await asks(telegram, "touch member", user=telegram.member, **group)
    await asks(telegram, "touch elsewhere")
    await asks(telegram, "touch host", options={"host": True}, **group)
    await telegram.say(do("task", prompt=do("shell", command="touch delegated")), **group)
    card = await telegram.card("touch delegated", telegram.group())
    assert ", through " in card.text
    await telegram.say("/stop", **group)
    await closed(card, "Cancelled")
    await telegram.say("/yolo", **group)
    await telegram.reply("back in the mode ask", telegram.group())
    await asks(telegram, "touch again", **group)
    await telegram.say("/yolo on", **group)
    await telegram.say("/new", **group)
    await asks(telegram, "touch fresh", **group)


async def test_the_audit_log_tells_who_asked_who_decided_and_what_came_of_it(daemon, telegram):
    rules = [{"action": "deny", "command": "rm"}, {"action": "allow", "command": "mkdir *"}]
    await daemon.start(rules=rules)
    await runs(telegram, "mkdir d")
    await telegram.say(do("shell", command="rm -r d"))
    await telegram.reply("Blocked")
    await asks(telegram, "touch no")
    theirs = await telegram.say("/run touch yes; echo 'café ☕'", user=telegram.member)
    await telegram.click(await telegram.card("touch yes"), "Approve")
    await telegram.reply("café ☕", theirs)
    await telegram.say(do("shell", command="touch cut; sleep 60"))
    await telegram.click(await telegram.card("touch cut"), "Approve")
    await until((daemon.workspace() / "cut").exists)
    await daemon.restart()
    await telegram.reply("outcome is unknown")

    cut, approved, denied, blocked, allowed = map(json.loads, (await daemon.cli("audit", "--json")).out.splitlines())
    assert [(r["verdict"], r["rule"], r["result"]) for r in (allowed, blocked, denied, approved, cut)] == [
        ("allow", "rule 2", "ok"),
        ("block", "rule 1", "blocked"),
        ("ask", "", "denied"),
        ("ask", "", "ok"),
        ("ask", "", "unknown"),
    ]
    assert approved["requester"] == "telegram:1002"
    assert approved["arguments"] == {"command": "touch yes; echo 'café ☕'"}
    assert [(vote["person"], vote["choice"]) for vote in approved["votes"]] == [("telegram:1001", "approve")]
    assert approved["at"] <= approved["decided"] <= approved["started"] <= approved["finished"]
    assert approved["output"].strip() == "café ☕"
    assert denied["started"] is None

    table = await daemon.cli("audit", "--approver", "telegram:1001", "--person", "telegram:1002", "--since", "1h")
    _, row = table.out.splitlines()
    assert "touch yes" in row
    bad = await daemon.cli("audit", "--since", "yesterday")
    assert bad.code
    assert "'yesterday' is not a time" in bad.err
