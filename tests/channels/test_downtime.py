"""What was sent while Sayso was down is answered, or else its sender is told."""

import re

from tests.standins import discord_api
from tests.standins.platform import Place
from tests.standins.server import until

HOUR, DAY = 3600, 86400


def go_back(bot, platform, seconds):
    bot.move_clock(-seconds)
    platform.behind = seconds


async def last_ran(bot, platform, seconds_ago):
    """Has the daemon talk with the member at that time, and then go down."""
    go_back(bot, platform, seconds_ago)
    await bot.start()
    await platform.reply("Echo: hello", await platform.say("hello", user=platform.member))
    await bot.settled()
    await bot.kill()


async def come_back(bot, platform):
    go_back(bot, platform, 0)
    await bot.start()


def echoed(platform, word, place):
    return [int(number) for number in re.findall(rf"Echo: {word} (\d+)", "\n".join(platform.texts(place)))]


async def test_a_backlog_is_no_flood_unless_it_was_sent_as_one(bot, platform, guests):
    await last_ran(bot, platform, 13 * HOUR)
    theirs = platform.dm(platform.member)
    for number in range(70):
        platform.behind = 12 * HOUR - 600 * number
        await platform.say(f"slow {number}", user=platform.member)
    platform.behind = 600
    for number in range(70):
        await platform.say(f"fast {number}", user=platform.member)
    platform.behind = 300
    await platform.say("the last", user=platform.member)
    await come_back(bot, platform)
    await platform.reply("Echo: the last", theirs)
    await bot.settled()
    assert echoed(platform, "slow", theirs) == list(range(70))
    assert echoed(platform, "fast", theirs) == list(range(60))
    [told] = [text for text in platform.texts(theirs) if "limit of 60 messages a minute" in text]
    assert "I didn't read fast 60." in told


async def test_a_flood_in_one_chat_is_limited_while_another_chats_backlog_is_read(daemon, telegram):
    flooded, calm = Place("-100601"), Place("-100602")
    for number in range(6):
        telegram.behind = HOUR * (9 - number)
        await telegram.say(f"slow {number}", user=telegram.member, place=calm, mention=True)
        telegram.behind = 600
        await telegram.say(f"fast {number}", user=telegram.member, place=flooded, mention=True)
    await daemon.start(budgets={"messages_per_minute": 2})
    await until(lambda: not telegram.updates)
    await daemon.settled()
    assert echoed(telegram, "slow", calm) == list(range(6))
    assert echoed(telegram, "fast", flooded) == [0, 1]


async def test_a_message_that_waited_too_long_is_never_met_with_silence(bot, platform, model, guests):
    await last_ran(bot, platform, 10 * DAY)
    theirs = platform.dm(platform.member)
    platform.behind = 9 * DAY
    if platform.has_history:  # Else the platform has thrown them away by now.
        await platform.say("drop the table", user=platform.member)
        await platform.say("and the index", user=platform.member)
    platform.behind = HOUR
    await platform.say("still there?", user=platform.member)
    await come_back(bot, platform)
    await platform.reply("Echo: still there?", theirs)
    await bot.settled()
    await bot.restart()
    await platform.reply("Echo: again", await platform.say("again", user=platform.member))
    [told] = [message for message in platform.sent if "I was offline" in message.text]
    assert told.place == theirs
    assert ("when you sent drop the table" if platform.has_history else "for about 10 days") in told.text
    assert "the table" not in str(model.requests)


async def test_discord_is_searched_in_a_first_dm_an_archived_thread_and_under_much_chatter(model, discord, make_daemon):
    bot = make_daemon(model, discord)
    go_back(bot, discord, 2 * DAY)
    await bot.start()
    await until(lambda: discord.gateway.connected)
    await bot.kill()

    def online():
        return bot.query("SELECT data FROM records WHERE key = 'discord online'")

    before = online()
    discord.behind = DAY
    await discord.say("my first DM", user=discord.member)
    archived = await discord.thread("a new thread")
    await discord.say("in there", place=archived, mention=True)
    discord.set_archived(archived.thread, True)
    buried = await discord.say("buried", place=Place(discord_api.OPS), mention=True)
    for number in range(1010):
        await discord.say(f"chatter {number}", user=discord.member, place=Place(discord_api.OPS))
    await come_back(bot, discord)
    await discord.reply("Echo: my first DM", discord.dm(discord.member))
    await discord.reply("in there", archived)
    await discord.reply("Echo: buried", buried)

    def noted():
        discord.gateway.dispatch("PRESENCES_REPLACE", [])  # Any sign of life will do, and heartbeats are rare.
        return online() != before

    await until(noted)
    await bot.settled()
    searches = sum(method == "archived_threads" for method, *_ in discord.calls)
    await bot.restart()
    await discord.reply("Echo: again", await discord.say("again"))
    assert sum(method == "archived_threads" for method, *_ in discord.calls) == searches


async def test_slack_is_searched_in_a_thread_that_began_weeks_before(model, slack, make_daemon):
    bot = make_daemon(model, slack)
    slack.page_size, slack.behind = 3, 20 * DAY
    old = await slack.thread("an old thread")
    for number in range(7):
        await slack.say(f"chatter {number}", user=slack.member, place=slack.group())
    await last_ran(bot, slack, DAY)
    slack.behind = HOUR
    await slack.say("any news?", place=old, mention=True)
    await come_back(bot, slack)
    await slack.reply("any news?", old)


async def test_a_start_with_the_clock_a_year_ahead_costs_no_later_message(bot, platform, guests):
    await last_ran(bot, platform, 0)
    bot.move_clock(365 * DAY)
    await bot.start()
    await platform.reply("ahead", await platform.say("ahead"))
    if platform.name == "slack":
        await until(lambda: bot.query("SELECT 1 FROM records WHERE key = 'slack before leap'"))
    await bot.settled()
    await bot.kill()
    await platform.say("missed", user=platform.member)
    await come_back(bot, platform)
    await platform.reply("Echo: missed", platform.dm(platform.member))
    await bot.settled()
    assert re.findall(r"Echo: (\w+)", " ".join(platform.texts(platform.dm(platform.member)))) == ["hello", "missed"]
