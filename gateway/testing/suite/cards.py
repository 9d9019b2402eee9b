"""The tests of what people press."""

import asyncio
import copy

from ..daemon import Daemon
from ..model import Answer, ModelServer, do
from ..platform import Platform
from ..server import until
from .fixtures import Fixtures


class CardTests(Fixtures):
    """Cards, and buttons that give a command."""

    async def test_a_card_is_decided_once_and_only_by_an_owner(
        self, bot: Daemon, platform: Platform, buttons: None
    ) -> None:
        await bot.start()
        command = "echo ran >> log.txt; cat log.txt"
        place = await platform.say(do("shell", command=command), place=platform.group(), mention=True)
        card = await platform.card(command, place)
        public = len(platform.sent)
        for user in (platform.member, platform.stranger) if platform.has_guests else ():
            assert "can't decide" in await platform.click(card, "Approve", user=user)
        assert len(platform.sent) == public
        assert card.buttons

        stale = copy.deepcopy(card)
        answers = await asyncio.gather(platform.click(stale, "Approve"), platform.click(stale, "Approve"))
        assert sorted(answers) == ["Approved.", "This request was already approved."]
        await platform.reply("Result: ran", place)
        assert await platform.click(stale, "Deny") == "This request was already approved."
        await until(lambda: not card.buttons)
        assert "Approved by" in card.text
        assert [path.read_text() for path in bot.home.rglob("log.txt")] == ["ran\n"]

        await platform.say(do("shell", command="touch refused"), place=place, mention=True)
        await platform.click(await platform.card("touch refused", place), "Deny")
        await platform.reply("denied it", place)
        await platform.say(do("shell", command="touch stopped"), place=place, mention=True)
        card = await platform.card("touch stopped", place)
        await platform.say("/stop", place=place, mention=True)
        await until(lambda: "Cancelled" in card.text and not card.buttons)
        assert not [*bot.home.rglob("refused"), *bot.home.rglob("stopped")]

    async def test_a_card_outlives_a_kill(self, bot: Daemon, platform: Platform, buttons: None) -> None:
        await bot.start()
        await platform.say(do("shell", command="echo ran >> log.txt; cat log.txt"))
        card = await platform.card("log.txt")
        await bot.settled()
        await bot.restart()
        assert not list(bot.home.rglob("log.txt"))
        assert await platform.click(card, "Approve") == "Approved."
        await platform.reply("Result: ran")
        await until(lambda: "Approved by" in card.text)
        assert [path.read_text() for path in bot.home.rglob("log.txt")] == ["ran\n"]
        assert sum(message.is_card for message in platform.sent) == 1

    async def test_a_button_can_give_a_command(
        self, bot: Daemon, platform: Platform, model: ModelServer, buttons: None
    ) -> None:
        model.play(Answer(calls=[("task", {"prompt": "wait"})]), Answer("working", hold=asyncio.Event()))
        await bot.start()
        await platform.say("delegate")
        await until(lambda: len(model.requests) == 2)
        await platform.say("/tasks")
        listed = await platform.reply("running")
        await platform.tap(listed, next(iter(listed.buttons)))
        await platform.reply("Stopped the task")
        await platform.reply("What it had already done stays done")
