"""Quorums, named approvers and cards in other chats, through the real daemon."""

import json

import httpx

from tests.core.policy.deciding import closed, short_id
from tests.standins.discord import Discord
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.slack import Slack

OWNERS = ["telegram:1001", "telegram:1004"]


async def test_a_quorum_needs_different_people_and_one_denial_ends_it(daemon, telegram):
    people = {"lead": ["telegram:1001", "telegram:1005"]}
    await daemon.start(access={"owners": OWNERS, "people": people}, approvals={"quorum": 2})
    second = telegram.second_owner

    await telegram.say("/run touch both; echo ran")
    mine, theirs = await telegram.card("0 of 2"), await telegram.card("0 of 2", telegram.dm(second))
    assert list(mine.buttons) == ["Approve", "Deny"]
    assert "counted" in await telegram.click(mine, "Approve")
    await until(lambda: all("1 of 2" in copy.text for copy in (mine, theirs)))
    await daemon.settled()
    await daemon.restart()
    for user in (telegram.owner, "1005"):
        assert "already approved" in await telegram.click(mine, "Approve", user=user)
    forged = telegram.press(theirs, theirs.buttons["Approve"].replace("approve", "always"), second)
    assert await until(lambda: telegram.answers.get(forged)) == "This request can only be approved once."
    assert not (daemon.workspace() / "both").exists()
    assert await telegram.click(theirs, "Approve", user=second) == "Approved."
    await telegram.reply("ran")
    for copy in (mine, theirs):
        await closed(copy, "Approved by Owner (telegram:1001), Second (telegram:1004)")

    await telegram.say(do("shell", command="touch vetoed"))
    mine, theirs = await telegram.card("vetoed"), await telegram.card("vetoed", telegram.dm(second))
    await telegram.click(mine, "Approve")
    await telegram.click(theirs, "Deny", user=second)
    await telegram.reply("Second (telegram:1004) denied it")
    await closed(mine, "Denied by Second")
    assert not (daemon.workspace() / "vetoed").exists()

    await telegram.say("/yolo")
    await telegram.reply("doesn't let one owner")


async def test_the_local_owner_joins_a_quorum_only_as_a_named_person(daemon, telegram):
    daemon.env["SAYSO_HTTP_TOKEN"] = "local-test-token"

    async def approve_over_http(card):
        announced = daemon.home / "daemon.json"
        await until(announced.exists)
        url = json.loads(announced.read_text())["url"]
        announced.unlink()  # A kill would leave it behind, with the old port.
        path = "/approvals/" + card.buttons["Approve"].partition(":")[2]
        async with httpx.AsyncClient(headers={"Authorization": "Bearer local-test-token"}, trust_env=False) as http:
            return await http.post(url + path, json={"decision": "approve"})

    await daemon.start(access={"owners": OWNERS}, approvals={"quorum": 2})
    await telegram.say("/run touch x; echo ran")
    card = await telegram.card()
    await telegram.click(card, "Approve")
    refused = await approve_over_http(card)
    assert refused.status_code == 403
    assert "links it to a person" in refused.text
    await daemon.restart(access={"people": {"lead": ["telegram:1001", "local:owner"]}})
    assert "already approved" in (await approve_over_http(card)).text
    await daemon.restart(access={"people": {"lead": ["telegram:1001"], "deputy": ["telegram:1004", "local:owner"]}})
    assert (await approve_over_http(card)).json()["state"] == "approved"
    await telegram.reply("ran")


async def test_an_approval_lapses_with_its_givers_role(daemon, telegram):
    await daemon.start(access={"owners": OWNERS}, approvals={"quorum": 2})
    await daemon.cli("people", "add", "telegram:1005", "--owner")
    await telegram.say("/run touch x; echo ran")
    card = await telegram.card()
    await telegram.click(card, "Approve", user="1005")
    await daemon.cli("people", "remove", "telegram:1005")
    assert "counted" in await telegram.click(card, "Approve")
    assert await telegram.click(card, "Approve", user=telegram.second_owner) == "Approved."
    await telegram.reply("ran")


async def test_rules_name_approvers_and_can_bar_the_requester(daemon, telegram):
    rules = [
        {"action": "ask", "command": "mkdir", "approvers": ["dba"], "reason": "Folders are the DBA's"},
        {"action": "ask", "command": "ln", "self_approve": False},
        {"action": "ask", "command": "mkfifo", "approvers": []},
        {"action": "ask", "command": "truncate", "quorum": 3},
    ]
    await daemon.start(access={"owners": OWNERS, "people": {"dba": ["telegram:1002"]}}, rules=rules)
    dba, second = telegram.dm(telegram.member), telegram.dm(telegram.second_owner)

    await telegram.say("/run mkdir one && echo first")
    card = await telegram.card("Why: Folders are the DBA's", dba)
    assert await telegram.click(card, "Approve") == "You can't decide this request."
    assert await telegram.click(card, "Approve", user=telegram.member) == "Approved."
    await telegram.reply("first")

    # The rule's approver can't wave the rest of a chain through.
    await telegram.say("/run mkdir two && touch extra && echo second")
    card = await telegram.card("0 of 1 from dba; 0 of 1 from the owners", dba)
    assert "counted" in await telegram.click(card, "Approve", user=telegram.member)
    await telegram.say("/approve")
    await telegram.reply("second")

    await telegram.say("/run ln -s one link && echo third")
    card = await telegram.card("not the requester", second)
    await telegram.say("/approve")
    await telegram.reply("someone else must approve")
    await telegram.click(card, "Approve", user=telegram.second_owner)
    await telegram.reply("third")

    await telegram.say("/run mkfifo pipe")
    await telegram.reply("it needs the approval of one person, and the config entitles 0")
    await telegram.say("/run truncate -s0 extra")
    await telegram.reply("it needs the approval of 3 people, and the config entitles 2")


async def test_approvals_lists_other_chats_only_in_private(daemon, telegram):
    await daemon.start(approvals={"send_to": "telegram:-100500/7"})
    group = telegram.group()
    topic = type(group)(group.chat, "7")
    theirs = await telegram.say("/run touch private; echo ran", user=telegram.member)
    card = await telegram.card("touch private", topic)
    await telegram.say("/approvals", place=group)
    await telegram.reply("Nothing is waiting", group)
    await telegram.say("/approvals", user=telegram.member)
    await telegram.reply("touch private", theirs)
    assert not telegram.messages()

    await telegram.say("/approvals")
    await telegram.click(await telegram.reply("touch private"), f"Show {short_id(card)}")
    await telegram.click(await telegram.card("touch private"), "Approve")
    await telegram.reply("ran", theirs)
    await closed(card, "Approved by Owner")


async def test_asked_in_discord_and_approved_in_slack(model, make_daemon):
    async with Discord() as discord, Slack() as slack:
        daemon = make_daemon(model, discord, slack)
        await daemon.start(approvals={"send_to": slack.id_of(slack.group().chat)})
        theirs = await discord.say(do("shell", command="touch across; echo ran"), user=discord.member)
        card = await slack.card("touch across", slack.group())
        assert await slack.click(card, "Approve", user=slack.member) == "You can't decide this request."
        await slack.click(card, "Approve")
        await discord.reply("Result: ran", theirs)
        await closed(card, "Approved by")
        await until(lambda: any(slack.id_of(slack.owner) in text for text in discord.texts(theirs)))
        assert not discord.messages()
        await daemon.kill()
    assert not slack.refused + discord.refused
