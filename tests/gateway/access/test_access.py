"""Who gets in: pairing, strangers and `sayso people`."""

import json
import re

from tests.standins.server import until


async def test_the_pairing_code_makes_one_owner(daemon, telegram, model):
    await daemon.start(access=None)
    code = re.search(r"pairing code.*: (\S+)", daemon.log)[1]
    await telegram.say("AAAAA-AAAAA")
    await telegram.reply("has no owner yet")
    await telegram.say(code, user=telegram.member, place=telegram.group(), mention=True)
    await telegram.say(f" {code.lower()} ")
    await telegram.reply("You are now the owner")
    await telegram.say(code, user=telegram.stranger)
    await telegram.reply("don't have access", telegram.dm(telegram.stranger))
    assert not model.requests
    await daemon.restart()
    assert daemon.log.count("pairing code") == 1
    await telegram.say("/whoami")
    await telegram.reply("telegram:1001, an owner")
    listed = json.loads((await daemon.cli("people", "list", "--json")).out)
    assert [(person["id"], person["role"]) for person in listed] == [("telegram:1001", "owner")]


async def test_a_stranger_raises_one_card_and_costs_no_model_call(daemon, telegram, model):
    stranger, there = telegram.stranger, telegram.dm(telegram.stranger)
    await daemon.start("--yolo")
    for text in ("let me in", "please", "/run touch x", "/approve"):
        await telegram.say(text, user=stranger)
    await telegram.say("hello", user=stranger, place=telegram.group(), mention=True)
    card = await telegram.card("Admit telegram:1003 as a member?")
    await until(lambda: not telegram.updates)
    await daemon.settled()
    assert len(telegram.texts()) == len(telegram.texts(there)) == 1
    assert not model.requests and not telegram.texts(telegram.group())

    await telegram.click(card, "Approve")
    await telegram.reply("has let you in", there)
    await telegram.say("hi", user=stranger)
    await telegram.reply("Echo: hi", there)

    assert (await daemon.cli("people", "remove", "telegram:1003")).code == 0
    await telegram.say("/whoami", user=stranger)
    await telegram.reply("a stranger here", there)
    assert (await daemon.cli("people", "add", "telegram:1003", "--owner")).code == 0
    await telegram.say("/whoami", user=stranger)
    await telegram.reply("an owner", there)
    assert len(model.requests) == 1


async def test_a_flood_of_strangers_raises_few_cards(daemon, telegram):
    await daemon.start()
    for user in range(2000, 2030):
        await telegram.say("hi", user=str(user))
    await until(lambda: not telegram.updates and telegram.polls > 1)
    await daemon.settled()
    assert 10 <= len(telegram.texts()) <= 20  # Ten an hour, and the hour may turn.


async def test_a_group_admits_its_people_there_only_and_routes_pick_agents(daemon, telegram, model, tmp_path):
    (tmp_path / "AGENTS.md").write_text("You run operations.")
    await daemon.start(
        access={"groups": ["telegram:-100500"], "people": {"admin": ["telegram:1001", "telegram:1004"]}},
        agents={"ops": {"dir": str(tmp_path)}},
        routes=[{"platform": "Telegram", "chat": "#ops", "agent": "ops", "id": "shared"}],
    )
    group = await telegram.say("/status", user=telegram.stranger, place=telegram.group(), mention=True)
    await telegram.reply("ops/shared", group)
    await telegram.say("hi", user=telegram.stranger, place=group, mention=True)
    await telegram.reply("Echo: hi", group)
    assert "You run operations." in model.seen()
    await telegram.reply("don't have access", await telegram.say("hi", user=telegram.stranger))
    await telegram.reply("an owner", await telegram.say("/whoami", user=telegram.second_owner))
    await telegram.reply("main/telegram:1001", await telegram.say("/status"))
