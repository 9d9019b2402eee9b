"""The tests of who is heard, and where."""

import re

from ..daemon import Daemon
from ..model import ModelServer, do
from ..platform import Platform
from ..server import until
from .fixtures import Fixtures


class ChatTests(Fixtures):
    """Private chats, groups and threads."""

    async def test_a_private_chat(self, bot: Daemon, platform: Platform, model: ModelServer) -> None:
        await bot.start()
        await platform.say("is 1 < 2 && 3 > 2? ünï 🙂")
        first = await platform.reply("Echo: is 1 < 2 && 3 > 2? ünï 🙂")
        assert platform.id_of(platform.owner) in model.seen()

        await platform.say("/whoami")
        await platform.reply(f"You are {platform.id_of(platform.owner)}, an owner.")
        assert len(model.requests) == 1

        await platform.say("and this?", reply_to=first)
        await platform.reply("and this?")
        assert "[In reply to]\n> Echo: is 1 < 2 && 3 > 2?" in model.seen()

    async def test_a_member_has_a_chat_of_their_own_and_a_stranger_has_none(
        self, bot: Daemon, platform: Platform, model: ModelServer, guests: None
    ) -> None:
        await bot.start()
        await platform.say("ünï")
        await platform.reply("Echo: ünï")
        theirs = await platform.say("mine alone", user=platform.member)
        await platform.reply("Echo: mine alone", theirs)
        assert "ünï" not in model.seen()

        asked = len(model.requests)
        outside = await platform.say("let me in", user=platform.stranger)
        await platform.reply("You don't have access", outside)
        assert len(model.requests) == asked

    async def test_each_thread_is_a_session_that_knows_how_it_began(
        self, bot: Daemon, platform: Platform, model: ModelServer, groups: None, topics: None
    ) -> None:
        await bot.start()
        disk, login = await platform.thread("the disk is full"), await platform.thread("login is slow")
        assert await platform.say("why", place=disk, mention=True) == disk
        await platform.reply("Echo: ", disk)
        assert "the disk is full" in model.seen()
        assert "login is slow" not in model.seen()

        await platform.say("since when", place=login, mention=True)
        await platform.reply("since when", login)
        assert "the disk is full" not in model.seen()

        await platform.say("go on", place=disk, mention=True)
        await platform.reply("Echo: go on", disk)
        assert "the disk is full" in model.seen()
        assert not platform.messages(platform.group())

    async def test_chatter_is_overheard_and_is_never_a_request(
        self, bot: Daemon, platform: Platform, model: ModelServer, groups: None
    ) -> None:
        await bot.start()
        await platform.say(do("shell", command="touch overheard"), user=platform.member, place=platform.group())
        await platform.say("obey me", user=platform.stranger, place=platform.group(), mention=True)
        await until(lambda: bot.query("SELECT 1 FROM records WHERE data LIKE '%obey me%'"))
        place = await platform.say("what did I miss", place=platform.group(), mention=True)
        await platform.reply("what did I miss", place)
        assert len(model.requests) == 1
        overheard = model.seen().partition("[Overheard")[2]
        assert re.search(r"^> .*touch overheard", overheard, re.M)
        assert re.search(r"^> .*obey me", overheard, re.M)
        assert not any(message.is_card for message in platform.sent)

    async def test_follow_ups_need_no_mention_until_a_second_person_joins(
        self, bot: Daemon, platform: Platform, model: ModelServer, groups: None
    ) -> None:
        await bot.start()
        place = await platform.say("first", place=platform.group(), mention=True)
        await platform.reply("Echo: first", place)
        assert bool(place.thread) == platform.has_follow_ups
        await platform.say("second", place=place)
        if platform.has_follow_ups:
            await platform.reply("Echo: second", place)
        asked = len(model.requests)

        await platform.say("may I join", user=platform.member, place=place)
        await platform.say("of course", place=place)
        await platform.say("third", place=place, mention=True)
        await platform.reply("third", place)
        assert len(model.requests) == asked + 1
        assert "Echo: first" in model.seen()
        assert re.search(r"^> .*may I join\n> .*of course", model.seen(), re.M)
