"""Reactions in the place of buttons, and Synapse's own rate limit."""

import contextlib

from sayso.channels.document import paragraph
from sayso.channels.protocol import Part, Retry
from sayso.core.contracts.outgoing import Button
from tests.channels.hosting import KeepingHost
from tests.standins.model import Answer, do
from tests.standins.server import until


def offered(matrix, message):
    return [key for target, key in matrix.reactions.values() if target == message.id]


async def test_a_card_offers_reactions_and_only_those_decide_it_even_while_the_bot_is_down(bot, matrix):
    await bot.start(delivery={"previews": False})
    struck = matrix.lose_response("touch made")
    place = await matrix.say(do("shell", command="touch made"), place=matrix.group(), mention=True)
    card, room = await matrix.card("touch made", place), place.chat
    await until(lambda: len(offered(matrix, card)) == 4)
    await bot.settled()
    assert struck and offered(matrix, card) == list(card.buttons.values()) == ["✅", "❌", "1️⃣", "2️⃣"]

    copy = {"msgtype": "m.text", "body": "Lunch? ✅", "sayso.buttons": card.raw["sayso.buttons"]}
    bait = await matrix.post(copy, user=matrix.member, place=matrix.group())
    for event_id, key in ((bait, "✅"), (card.id, "👍"), (card.id, "3️⃣")):
        await matrix.react(room, event_id, key)
    await bot.settled()
    assert card.buttons and not matrix.notices

    await bot.kill()
    await matrix.react(room, card.id, "✅\ufe0f")
    await bot.start()
    await until(lambda: "Approved by" in card.text and not offered(matrix, card))
    await until(lambda: list(bot.home.rglob("made")))


async def test_someone_with_no_dm_is_answered_in_a_new_one(bot, matrix):
    await bot.start()
    visitor, room = await matrix.person("visitor"), matrix.group().chat
    await matrix.people[matrix.owner].call("POST", "rooms/{}/invite", room, body={"user_id": visitor.user})
    await visitor.join(room)
    place = await matrix.say(do("shell", command="touch x"), place=matrix.group(), mention=True)
    assert "can't decide" in await matrix.click(await matrix.card("touch x", place), "Approve", user=visitor.user)
    assert matrix.rooms[visitor.user] not in matrix.encrypted  # They have no device that could read it.


async def test_under_the_default_limit_a_long_preview_leaves_room_for_a_card_and_nothing_is_doubled(bot, matrix, model):
    matrix.flood_control = True
    model.play(Answer("word " * 120, [("shell", {"command": "touch x"})], pause=0.1), "All done.")
    await bot.start(matrix={"events_per_second": None}, delivery={"pacing": True})
    await matrix.say("go")
    card = await matrix.card("touch x")
    await until(lambda: offered(matrix, card)[:2] == ["✅", "❌"])
    assert not matrix.slowed and matrix.sent[0].edits
    await matrix.click(card, "Approve")
    await matrix.reply("All done.")
    asked = 0
    while not matrix.slowed:
        asked += 1
        await matrix.reply("You are", await matrix.say("/whoami"), count=asked)
    await bot.settled()
    assert [message.is_card for message in matrix.sent] == [False, True, False] + [False] * asked


async def test_an_edit_that_brings_buttons_gets_through_one_event_at_a_time(matrix):
    async def one_event_a_try(method, _, perform):
        if method == "send" and not allowed:
            return matrix.too_many(1)
        if method == "send":
            allowed.pop()
        return await perform()

    host, part = KeepingHost(matrix), Part((paragraph("Which?"),), (Button("One", "/a"), Button("Two", "/b")))
    async with host.running() as channel:
        group = host.address_of(matrix.group())
        message_id, matrix.intercept = await channel.send(group, Part(part.blocks), "key"), one_event_a_try
        for _ in range(3):
            allowed = [True]
            with contextlib.suppress(Retry):
                await channel.edit(group, message_id, part)
    [message] = matrix.sent
    assert (message.edits, list(message.buttons), len(offered(matrix, message))) == (1, ["One", "Two"], 2)
