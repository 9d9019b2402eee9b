"""Telegram, Slack and Discord in one daemon."""

import contextlib

import pytest

from tests.standins.discord import Discord
from tests.standins.model import do
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram


@pytest.fixture
async def platforms():
    async with contextlib.AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(kind()) for kind in (Telegram, Slack, Discord)]
        yield {server.name: server for server in servers}
    assert not [refusal for server in servers for refusal in server.refused]


@pytest.mark.parametrize("broken", ["telegram", "slack", "discord"])
async def test_one_bad_token_leaves_the_other_two_working(model, platforms, make_daemon, broken):
    daemon = make_daemon(model, *platforms.values())
    variable = f"{broken.upper()}_BOT_TOKEN"
    daemon.env[variable] += "x"
    await daemon.start()
    await daemon.logged(f"refused {variable}")
    for platform in platforms.values():
        if platform.name != broken:
            await platform.say(do("shell", command=f"touch x; echo on {platform.name}"))
            await platform.click(await platform.card(), "Approve")
            await platform.reply(f"Result: on {platform.name}")
    assert not platforms[broken].sent
    assert daemon.env[variable] not in daemon.log


async def test_a_card_is_decided_on_another_platform_and_settles_on_all(model, platforms, make_daemon):
    telegram, slack, discord = platforms.values()
    daemon = make_daemon(model, telegram, slack, discord)
    await daemon.start()
    thread = await slack.say(
        do("shell", command="touch x; echo done"), user=slack.member, place=slack.group(), mention=True
    )
    cards = [await platform.card("touch x") for platform in (telegram, slack, discord)]
    assert await discord.click(cards[2], "Approve") == "Approved."
    await slack.reply("Result: done", thread)
    await daemon.settled()
    assert all(f"{discord.id_of(discord.owner)})" in card.text and not card.buttons for card in cards)
