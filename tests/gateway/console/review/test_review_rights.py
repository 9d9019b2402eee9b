"""What an owner's comments can and can't do to a draft that someone else has worked on."""

import json

import pytest

from tests.core.drafts.programs import run
from tests.core.mcp.logins.accounts import Accounts
from tests.gateway.console.review.reviewing import Reviewer
from tests.standins.mcp_oauth import OAuthServer
from tests.standins.model import Answer

ON_THE_HOST = Answer(calls=[("shell", {"command": "touch escaped", "host": True})])


def offered(model):
    return {tool["function"]["name"] for tool in model.requests[-1]["tools"]}


async def test_a_members_chat_gets_nothing_that_is_the_owners_own(drafting, telegram, model, visit, ask_link):
    daemon = drafting.daemon
    async with OAuthServer() as acme:
        accounts = Accounts(daemon, telegram, acme)
        await daemon.start()
        await accounts.log_in("ada")
        reviewer = await Reviewer.of(daemon, visit, await ask_link())
        model.play(
            Answer(calls=[("memory", {"action": "add", "target": "user", "content": "Likes quinces"})]), "Noted."
        )
        await drafting.command("Remember that I like quinces.")
        await drafting.turn("echo kiwi > a")
        assert "quinces" in json.dumps(model.requests[-1])
        model.play("It is a fruit.")
        await reviewer.comment(await reviewer.waiting(), "What is it?")
        assert "mcp_tools" in offered(model)
        await drafting.decide("Deny")

        await drafting.turn("echo kiwi > a", user=telegram.member)
        model.play(run("echo mango > a"), "It is a mango now.")
        await reviewer.comment(await reviewer.waiting(), "Mango, please.")
        assert "quinces" not in json.dumps(model.requests[-1])
        assert offered(model).isdisjoint({"mcp_tools", "mcp__acme__whoami", "schedule", "memory", "skill_manage"})

        await drafting.turn("echo fig > b", user=telegram.member)
        assert "schedule" in offered(model)


@pytest.mark.parametrize("way", ["rule", "grant"])
async def test_what_spares_the_owner_a_card_does_not_serve_a_members_draft(
    drafting, telegram, model, visit, ask_link, way
):
    rules = [{"action": "allow", "role": "owner", "tool": "shell", "uses": ["host"]}] * (way == "rule")
    daemon = await drafting.daemon.start(rules=[*rules, {"action": "allow", "role": "owner", "tool": "apply_draft"}])
    group, escaped = telegram.group(), drafting.workspace / "escaped"
    model.play(ON_THE_HOST, "Done.")
    await drafting.command("Go.", place=group, mention=True)
    if way == "grant":
        await drafting.decide("Always allow", group)
    escaped.unlink()
    await drafting.turn("echo kiwi > a", user=telegram.member, place=group)
    reviewer = await Reviewer.of(daemon, visit, await ask_link())

    model.play(run("rm a; echo mango > b"), "It is all new.")
    await reviewer.comment(await reviewer.waiting(), "Start again.")
    assert not (drafting.workspace / "b").exists()
    model.play(ON_THE_HOST)
    await reviewer.comment(await reviewer.waiting(), "Looks good.")
    cards = (await reviewer.visitor("approvals"))["approvals"]
    (asking,) = (card for card in cards if "touch escaped" in str(card))
    assert "Always allow" not in str(asking)
    assert not escaped.exists()


async def test_the_owners_yolo_does_not_serve_a_members_draft(drafting, telegram, model, visit, ask_link):
    daemon = await drafting.daemon.start()
    group = telegram.group()
    await drafting.command("/yolo", place=group)
    await drafting.turn("touch a", user=telegram.member, place=group)
    reviewer = await Reviewer.of(daemon, visit, await ask_link())
    model.play(run("rm a"), run("touch b"), "It is all new.")
    await reviewer.comment(await reviewer.waiting(), "Start again.")
    assert not (drafting.workspace / "b").exists()
    assert list(await reviewer.files(await reviewer.waiting())) == ["b"]


async def test_a_rule_for_members_holds_in_the_revision(drafting, telegram, model, visit, ask_link):
    daemon = await drafting.daemon.start(rules=[{"action": "deny", "role": "member", "tool": "read_file"}])
    (drafting.workspace / "salaries").write_text("for owners only\n")
    await drafting.turn("touch a", user=telegram.member)
    reviewer = await Reviewer.of(daemon, visit, await ask_link())
    model.play(Answer(calls=[("read_file", {"path": "salaries"})]), "I may not.")
    await reviewer.comment(await reviewer.waiting(), "Check it again.")
    assert "for owners only" not in json.dumps(model.requests[-1])


async def test_a_webhooks_draft_keeps_its_limits_when_it_is_brought_back(drafting, model, visit, connect):
    drafting.daemon.env["HOOK"] = "the-webhooks-secret"
    hook = {"secret_env": "HOOK", "prompt": "Look."}
    daemon = await drafting.daemon.start(webhooks={"alerts": hook})
    model.play(Answer(calls=[("write_file", {"path": "a", "content": "kiwi"})]), "Made a.")
    http = await connect(daemon)
    await http.post("/webhooks/main/alerts", json={}, headers={"Authorization": "Bearer the-webhooks-secret"})
    await daemon.settled()
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    session = (await reviewer.visitor(f"reviews/{card}"))["session"]
    await reviewer.decide(card, "deny")
    await drafting.command(f"/draft apply {session}")
    model.play("It is a fruit.")
    await reviewer.comment(await reviewer.waiting(), "What is it?")
    assert offered(model) & {"write_file", "schedule"} == {"write_file"}


async def test_a_comment_is_refused_if_nobody_could_approve_the_revision(drafting, telegram, visit, ask_link):
    daemon = await drafting.daemon.start(approvals={"self_approve": False})
    await drafting.turn("touch a", user=telegram.member)
    reviewer = await Reviewer.of(daemon, visit, await ask_link())
    card = await reviewer.waiting()
    assert "nobody else could approve" in (await reviewer.visitor(f"reviews/{card}/progress"))["terms"]["closed"]
    status, _ = await reviewer.visitor.call(f"reviews/{card}/comments", {"comments": [{"id": "a", "text": "More."}]})
    assert status == 409
    await reviewer.decide(card)
    assert (drafting.workspace / "a").exists()
