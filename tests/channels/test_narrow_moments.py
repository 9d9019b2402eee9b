"""Faults that must strike at one exact moment, which a storm finds only now and then."""

import asyncio
import contextlib
import sqlite3

import pytest

from tests.standins.discord import Discord
from tests.standins.discord_api import BOT
from tests.standins.model import Answer, do
from tests.standins.server import until


@pytest.fixture
def bot(model, slack, make_daemon):
    return make_daemon(model, slack)


async def test_a_socket_that_drops_while_a_message_is_being_stored(bot, slack):
    await bot.start()
    await slack.say("before")
    await slack.reply("Echo: before")
    await bot.settled()
    with contextlib.closing(sqlite3.connect(bot.home / "sayso.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        await slack.say("during")
        await asyncio.sleep(0.5)
        await slack.drop_connections()
        await slack.connected()
    await slack.reply("Echo: during")


async def test_a_kill_just_after_an_edit_of_a_preview_that_had_to_be_looked_for(bot, slack, model):
    async def intercept(method, _, perform):
        response = await perform()
        if slack.called("chat.update"):
            await asyncio.Event().wait()
        return slack.server_error() if method == "chat.startStream" else response

    slack.intercept = intercept
    model.play(Answer("Half of an answer that never ends ", hold=asyncio.Event()), "The whole answer.")
    await bot.start()
    place = await slack.say("think", place=slack.group(), mention=True)
    await until(lambda: slack.called("chat.update"))
    slack.intercept = None
    await bot.restart()
    await slack.reply("The whole answer.", place)
    await bot.settled()
    assert slack.texts(place) == ["The whole answer."]


async def test_a_thread_that_was_opened_is_used_though_discord_never_said_so(model, make_daemon):
    async with Discord() as discord:
        failing = ["start_thread", "channel"]

        async def intercept(method, _, perform):
            response = await perform()
            return discord.server_error() if failing[:1] == [method] and failing.pop(0) else response

        discord.intercept = intercept
        await make_daemon(model, discord).start()
        await discord.reply("Echo: hello", await discord.say("hello", place=discord.group(), mention=True))
        assert not (failing or discord.messages(discord.group()) or discord.refused)


async def test_a_finished_stream_is_never_taken_for_a_later_preview(bot, slack, model):
    failing = ["chat.update", "chat.startStream"]

    async def intercept(method, _, perform):
        return slack.server_error() if failing[:1] == [method] and failing.pop(0) else await perform()

    slack.intercept = intercept
    first, second = asyncio.Event(), asyncio.Event()
    model.play(Answer("The first answer. ", hold=first), Answer("The second answer. ", hold=second))
    await bot.start()
    place = await slack.say("one", place=slack.group(), mention=True)
    await until(lambda: slack.called("chat.startStream"))
    first.set()
    await until(lambda: slack.called("chat.update"))
    await slack.say("two", place=place, mention=True)
    await until(lambda: not failing)
    second.set()
    await slack.reply("The second answer.", place)
    assert slack.texts(place) == ["The first answer.", "The second answer."]


async def test_one_card_is_never_taken_for_another_on_discord(model, make_daemon):
    async with Discord() as discord:
        bot = await make_daemon(model, discord).start(delivery={"previews": False})
        await discord.reply("Echo: hello", await discord.say("hello"))
        await bot.settled()
        discord.post(discord.dm_channel(discord.owner), BOT, "🔐 **Approval needed: shell** · another")
        struck = discord.disturb("touch", lambda _: asyncio.sleep(0, discord.server_error()))
        await discord.say(do("shell", command="touch x"))
        await discord.card("touch x")
        assert struck and not discord.refused


async def test_a_preview_is_replaced_though_discord_hid_it_and_then_its_history(model, make_daemon):
    async with Discord() as discord:
        bot = await make_daemon(model, discord).start()
        await discord.reply("Echo: hello", await discord.say("hello"))
        await bot.settled()

        async def intercept(method, _, perform):
            response = await perform()
            hidden = method == "history" or any(message.is_preview for message in discord.sent)
            return discord.server_error() if hidden and "will be tried again" not in bot.log else response

        discord.intercept = intercept
        model.play(Answer("The answer. ", hold=(hold := asyncio.Event())))
        await discord.say("think")
        await until(lambda: any(message.is_preview for message in discord.sent))
        hold.set()
        await discord.reply("The answer.")
        await bot.settled()
        assert discord.texts() == ["Echo: hello", "The answer."] and not discord.refused


async def test_a_preview_on_its_way_is_replaced_though_the_next_turn_has_begun(bot, slack, model):
    await bot.start()
    place = await slack.say("hello", place=slack.group(), mention=True)
    await slack.reply("Echo: hello", place)
    await bot.settled()
    held, streams = [], len(slack.called("chat.startStream"))

    async def intercept(method, _, perform):
        if method in ("chat.startStream", "chat.postMessage") and len(held) < 2:
            held.append(let_through := asyncio.Event())
            await let_through.wait()
        return await perform()

    slack.intercept = intercept
    model.play(Answer("The first answer. ", hold=(hold := asyncio.Event())), "The second answer.")
    await slack.say("one", place=place, mention=True)
    await until(lambda: held, "the preview")
    await slack.say("/status", place=place, mention=True)  # Its answer keeps both replies in the outbox.
    await until(lambda: len(held) == 2, "the command's answer")
    await slack.say("two", user=slack.member, place=place, mention=True)
    hold.set()
    await until(lambda: len(bot.query("SELECT 1 FROM outbox")) == 3, "both replies")
    preview, status = held
    status.set()
    await asyncio.sleep(1)  # Time for the replies to overtake the preview.
    preview.set()
    await until(lambda: len(slack.called("chat.startStream")) > streams)
    await bot.settled()
    assert slack.texts(place)[2:] == ["The first answer.", "The second answer."]


async def test_a_preview_is_removed_if_its_turn_rests_while_it_is_being_stored(bot, slack, model):
    await bot.start()
    place = await slack.say("hello", place=slack.group(), mention=True)
    await slack.reply("Echo: hello", place)
    await bot.settled()
    with contextlib.closing(sqlite3.connect(bot.home / "sayso.db", isolation_level=None)) as database:
        # The commit that opens a task's session, and lets the turn rest, now lasts until a preview is due.
        database.executescript("""
            CREATE TABLE numbers AS WITH RECURSIVE up(n) AS (SELECT 1 UNION SELECT n + 1 FROM up LIMIT 400)
                SELECT n FROM up;
            CREATE TRIGGER slow AFTER INSERT ON sessions
                BEGIN SELECT sum(a.n + b.n + c.n) FROM numbers a, numbers b, numbers c; END;
        """)
    model.play(Answer(calls=[("task", {"prompt": "wait"})]), Answer("working", hold=asyncio.Event()))
    await slack.say("delegate", place=place, mention=True)
    await until(lambda: slack.called("chat.delete"), lambda: slack.texts(place))
    await until(lambda: slack.texts(place) == ["Echo: hello"], lambda: slack.texts(place))


async def test_the_wait_does_not_grow_for_a_socket_that_keeps_dropping(bot, slack):
    await bot.start()
    for drops in (1, 2, 3):
        await slack.connected()
        await slack.reply(f"Echo: {drops}", await slack.say(str(drops)))
        await slack.drop_connections()
        await until(lambda drops=drops: bot.log.count("trying again in 0.5 s") == drops, lambda: bot.log)
