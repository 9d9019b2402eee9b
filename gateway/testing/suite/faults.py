"""The tests that nothing is lost or doubled when something breaks."""

import asyncio
import re
from typing import Any

from aiohttp import web

from ...outbound.delivery import MAX_DOUBTFUL
from ..daemon import Daemon
from ..model import Answer, ModelServer
from ..platform import Perform, Platform
from ..server import until
from .fixtures import Fixtures, count

NO_PREVIEWS = {"previews": False}


class FaultTests(Fixtures):
    """Kills, dropped connections, rate limits and outages."""

    async def test_messages_sent_during_downtime_are_answered_once(
        self, bot: Daemon, platform: Platform, backlog: None
    ) -> None:
        await bot.start()
        await platform.say("before")
        thread = await platform.say("before", place=platform.group(), mention=True)
        await platform.reply("Echo: before")
        await platform.reply("Echo: before", thread)
        await bot.settled()
        await bot.kill()

        missed = {
            "alpha": await platform.say("alpha"),
            "beta": await platform.say("beta"),
            "gamma": await platform.say("gamma", place=thread, mention=True),
            "delta": await platform.say("delta", place=platform.group(), mention=True),
        }
        await bot.start()
        for word, place in missed.items():
            await platform.reply(f"Echo: {word}", place)
        await bot.settled()
        await bot.restart()
        await platform.say("after")
        await platform.reply("Echo: after")
        await bot.settled()
        assert [count(platform, f"Echo: {word}", place) for word, place in missed.items()] == [1, 1, 1, 1]
        assert re.findall(r"Echo: (\w+)", " ".join(platform.texts())) == ["before", "alpha", "beta", "after"]

    async def test_a_dropped_connection_loses_nothing(self, bot: Daemon, platform: Platform, backlog: None) -> None:
        await bot.start()
        for word in ("one", "two", "three"):
            await platform.say(word)
            await platform.reply(f"Echo: {word}")
            await bot.settled()
            await platform.drop_connections()
        assert platform.texts() == ["Echo: one", "Echo: two", "Echo: three"]

    async def test_a_flood_is_paced_and_a_rate_limit_is_waited_out(self, bot: Daemon, platform: Platform) -> None:
        platform.flood_control = True
        await bot.start(delivery={"pacing": True})
        struck = platform.rate_limit("nothing3")
        for number in range(8):
            await platform.say(f"/run echo nothing{number}")
        await platform.reply("nothing7")
        assert struck
        assert re.findall(r"nothing(\d)", " ".join(platform.texts())) == list("01234567")

    async def test_an_interrupted_send_is_not_doubled(self, bot: Daemon, platform: Platform) -> None:
        await bot.start(delivery=NO_PREVIEWS)
        struck = platform.lose_response("unanswered")
        await platform.say("unanswered")
        await platform.reply("Echo: unanswered")
        await bot.settled()
        assert struck

        platform.withhold_response("killed")
        place = await platform.say("killed", place=platform.group(), mention=True)
        await platform.reply("Echo: killed", place)
        await bot.restart()
        await bot.settled()
        copies = 1 if platform.has_history else 2
        assert (count(platform, "Echo: unanswered"), count(platform, "Echo: killed", place)) == (copies, copies)

    async def test_a_crash_leaves_no_half_written_preview(
        self, bot: Daemon, platform: Platform, model: ModelServer, previews: None
    ) -> None:
        model.play(Answer("Half of an answer that never ends ", hold=asyncio.Event()), "The whole answer.")
        await bot.start()
        place = await platform.say("think", place=platform.group(), mention=True)
        await until(lambda: any(m.is_preview and "Half of" in m.text for m in platform.messages(place)), "a preview")
        if platform.keeps_previews:
            await until(lambda: bot.query("SELECT 1 FROM records WHERE data LIKE ?", f'%"{platform.sent[-1].id}"%'))
        await bot.restart()
        await platform.reply("The whole answer.", place)
        await bot.settled()
        assert platform.texts(place) == ["The whole answer."]

    async def test_a_reply_outlasts_an_outage(self, bot: Daemon, platform: Platform) -> None:
        await bot.start(delivery=NO_PREVIEWS)
        failures: list[str] = []

        async def intercept(method: str, arguments: Any, perform: Perform) -> web.StreamResponse:
            if platform.posts(method, arguments) and len(failures) < (MAX_DOUBTFUL if platform.has_history else 2):
                failures.append(method)
                return platform.server_error()
            return await perform()

        platform.intercept = intercept
        await platform.say("patience")
        await platform.reply("Echo: patience")
        assert platform.texts() == ["Echo: patience"]

    async def test_a_message_that_was_overtaken_is_found_after_a_kill(self, bot: Daemon, platform: Platform) -> None:
        await bot.start()
        await platform.say("before")
        await platform.reply("Echo: before")
        platform.delay_next_event(3600)
        await platform.say("late")
        await platform.say("early")
        await platform.reply("Echo: early")
        await bot.settled()
        await bot.restart()
        await platform.reply("Echo: late")
        await bot.settled()
        assert count(platform, "Echo: early") == 1
