"""People's own time zones, through the real daemon."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.chatting import ask
from tests.core.schedules.scheduling import jobs, schedule
from tests.standins.model import Answer, do
from tests.standins.server import until

QUESTION = "time zone are you in?"


def clock_of(job, zone):
    return f"{datetime.fromtimestamp(job['next'], ZoneInfo(zone)):%H:%M}"


def questions(platform, place=None):
    return sum(QUESTION in text for text in platform.texts(place))


async def test_the_first_time_by_the_clock_asks_once_and_a_typed_city_moves_it(daemon, telegram, model):
    await daemon.start(schedules={"timezone": "Asia/Tokyo"})
    assert "You have no time zone of your own, so I go by Asia/Tokyo" in await ask(telegram, "/timezone")
    assert "Set it first, like /timezone" in await ask(telegram, "/schedule remind 2020-01-01 09:00: late")
    assert 'Write "9am" or "9pm"' in await ask(telegram, "/schedule remind me tomorrow at 9 to call")
    soon = await schedule(telegram, "remind me in an hour to stretch")
    named = await schedule(telegram, "remind daily at 5pm Lisbon time: tea")
    assert not questions(telegram)

    first = await schedule(telegram, "remind me to call the bank on March 3 2091 at 9am")
    assert "next Sat 2091-03-03 09:00 Asia/Tokyo" in (await telegram.reply(QUESTION)).text
    second = await schedule(telegram, "remind every weekday at 9am: stand up")
    await ask(telegram, f"/schedule pause {second}")
    before = await jobs(daemon)
    await daemon.settled()
    await daemon.restart()
    assert "several time zones" in await ask(telegram, "I'm in the US")
    answer = await ask(telegram, "I'm in Chicago")
    assert f"Moved {first}: next Sat 2091-03-03 09:00 America/Chicago" in answer
    assert f"Jobs keep the zone that they were set in: {named} (Europe/Lisbon)." in answer
    after = await jobs(daemon)
    assert (after[first]["text"], clock_of(after[first], "America/Chicago")) == ("call the bank", "09:00")
    assert (after[second]["zone"], after[second]["state"]) == ("America/Chicago", "paused")
    assert [after[job]["next"] for job in (soon, named)] == [before[job]["next"] for job in (soon, named)]
    timers = daemon.query("SELECT due FROM inbox WHERE key LIKE 'job:%'")
    assert {due for (due,) in timers} == {after[job]["next"] for job in (soon, named, first)}
    assert not model.requests

    assert "Echo: Berlin" in await ask(telegram, "Berlin")
    assert "America/Chicago, Owner" in model.seen()
    assert f"{first} (America/Chicago)" in await ask(telegram, "/timezone berlin")
    assert "next Sat 2091-03-03 16:00 Europe/Berlin (Sat 2091-03-03 09:00 America/Chicago)" in await ask(
        telegram, "/schedule"
    )
    assert "Europe/Berlin: " in await ask(telegram, "/sessions")
    assert re.search(r"next day starts .* 0[12]:00 Europe/Berlin", await ask(telegram, "/budget"))
    assert "not an IANA zone" in await ask(telegram, "/timezone Narnia")
    assert "I now go by Asia/Tokyo" in await ask(telegram, "/timezone clear")
    await schedule(telegram, "remind noon: lunch")
    assert questions(telegram) == 1


async def test_two_people_in_a_group_each_have_their_own(daemon, telegram, model):
    place = telegram.group()
    owner, member = {"place": place, "mention": True}, {"place": place, "mention": True, "user": telegram.member}
    joined = {"lead": [telegram.id_of(telegram.owner), "local:owner"]}
    await daemon.start(schedules={"timezone": "Africa/Abidjan"}, access={"people": joined})
    reminders = [do("schedule", action="remind", when=f"March 3 2091 at {hour}am", text="tea") for hour in (8, 9)]
    await telegram.say("\n".join(reminders), **member)
    question = await telegram.reply(f"Member, which {QUESTION}", place)
    assert "Result: Scheduled" in telegram.texts(place)[-2]
    assert "Echo: Tokyo" in await ask(telegram, "Tokyo", **owner)  # It was not their question.
    await telegram.click(question, "London", user=telegram.member)  # The same instants, in another zone.
    assert (await telegram.reply("Your time zone is now Europe/London", place)).text.count("Moved") == 2
    assert len(daemon.query("SELECT 1 FROM inbox WHERE key LIKE 'job:%'")) == 2

    told = await ask(telegram, f"{do('schedule', action='timezone', text='Tokyo')}\n{reminders[0]}", **owner)
    assert "For Owner (telegram:1001): Your time zone is now Asia/Tokyo" in told and "08:00 Asia/Tokyo" in told
    await ask(telegram, "and mine?", **member)
    await ask(telegram, "and mine?", **owner)
    assert "Europe/London, Member (telegram:1002)]\nand mine?" in model.seen()
    assert "Asia/Tokyo, Owner (telegram:1001)]\nand mine?" in model.seen()
    assert "17:00 Asia/Tokyo (Sat 2091-03-03 08:00 Europe/London)" in await ask(telegram, "/schedule", **owner)
    assert "23:00 Europe/London (Sat 2091-03-03 08:00 Asia/Tokyo)" in await ask(telegram, "/schedule", **member)
    assert questions(telegram, place) == 1

    await telegram.say(do("shell", command="touch a"), user=telegram.member)
    assert re.search("Expires .* Asia/Tokyo", (await telegram.card("touch a")).text)
    copies = await until(lambda: [m for m in telegram.messages(telegram.dm(telegram.member)) if m.is_card])
    assert re.search("Expires .* Europe/London", copies[0].text)
    assert "USED (ASIA/TOKYO)" in (await daemon.cli("sessions", "list")).out
    assert "TIME (ASIA/TOKYO)" in (await daemon.cli("audit")).out
    assert "09:00 Asia/Tokyo" in (await daemon.cli("schedule", "add", "tomorrow 9am", "Report")).out

    await schedule(telegram, f"in 0.1s: {do('schedule', action='timezone', text='Lima')}")
    await telegram.reply("only in a conversation with its person")
    await daemon.settled()
    await daemon.kill()
    assert "time zones" in (await daemon.cli("people", "erase", "telegram:1002", "--yes")).out
    left = daemon.query("SELECT key FROM records WHERE kind IN ('zone', 'zone_asked')")
    assert {key.split()[0] for (key,) in left} == set(joined["lead"])


async def test_a_later_city_is_conversation_and_the_model_can_still_set_it(daemon, telegram, model):
    member = {"user": telegram.member}
    await daemon.start(schedules={"timezone": "UTC"})
    await telegram.say("/schedule remind daily at 7pm: dinner", **member)
    card = await telegram.card("daily at 7pm")
    await telegram.reply(QUESTION, telegram.dm(telegram.member))
    await ask(telegram, "where should I fly?", **member)
    assert "Member (telegram:1002) was asked for their time zone" in model.seen()
    assert "Echo: Paris" in await ask(telegram, "Paris", **member)
    assert "waiting for an owner" in await ask(telegram, do("schedule", action="timezone", text="Mumbai"), **member)
    await telegram.click(card, "Approve")
    await telegram.reply("19:00 Asia/Kolkata", telegram.dm(telegram.member))

    # A single time counts from the asking, however long its card waits.
    await ask(telegram, "/timezone UTC")
    await telegram.say(do("schedule", action="add", when="in 3 days at noon", text="Report"))
    card = await telegram.card("Report")
    [(raised,)] = daemon.query("SELECT data ->> 'created' FROM records WHERE kind = 'card' AND tag = 'waiting'")
    await daemon.settled()
    daemon.move_clock(86_400 - raised % 86_400 + 1)
    await daemon.restart()
    await telegram.click(card, "Approve")
    day = datetime.fromtimestamp(raised, ZoneInfo("UTC")) + timedelta(days=3)
    await telegram.reply(f"{day:%Y-%m-%d} 12:00 UTC")


async def test_a_city_that_may_answer_the_model_goes_to_the_model(daemon, telegram, model):
    await daemon.start(schedules={"timezone": "UTC"})
    reminder = {"action": "remind", "when": "daily at 7pm", "text": "dinner"}
    model.play(Answer(calls=[("schedule", reminder)]), Answer("Set. In which city shall I book a table?"))
    await telegram.say("Remind me of dinner, and book a table")
    await telegram.reply(QUESTION)
    assert "Echo: Paris" in await ask(telegram, "Paris")

    member = {"user": telegram.member}
    await telegram.say("/schedule remind March 3 2091 at 9am: tea", **member)
    await telegram.reply(QUESTION, telegram.dm(telegram.member))
    await telegram.say("Paris", files={"trip.txt": ("text/plain", b"Day one")}, **member)
    await telegram.reply("Echo: Paris", telegram.dm(telegram.member))
    assert not daemon.query("SELECT 1 FROM records WHERE kind = 'zone'")


async def test_slack_tells_each_persons_zone_so_nobody_is_asked(make_daemon, slack, model):
    slack.daemon = daemon = make_daemon(model, slack)
    slack.users[slack.owner]["tz"], slack.users[slack.member]["tz"] = "Asia/Tokyo", "America/Lima"
    await daemon.start(schedules={"timezone": "Europe/Berlin"})
    reminder = do("schedule", action="remind", when="March 3 2091 at 9am", text="tea")
    for user, zone, offset in ((slack.owner, "Asia/Tokyo", "+0900"), (slack.member, "America/Lima", "-0500")):
        await slack.say(f"{reminder}\n{do('shell', command='date +%z')}", user=user)
        answer = await slack.reply(f"09:00 {zone}", slack.dm(user))
        assert offset in answer.text and f"{zone}, " in model.seen()
        await daemon.settled()
        assert not questions(slack, slack.dm(user))


@pytest.mark.slow
async def test_a_terminal_tells_its_zone_only_if_it_is_not_the_daemons(daemon, terminal, tmp_path):
    daemon.env["TZ"] = "Africa/Abidjan"
    await daemon.start(schedules={"timezone": "Europe/Berlin"})
    await until((daemon.home / "daemon.json").exists)
    for zone, expected in (("Asia/Tokyo", "is Asia/Tokyo, as your app"), ("Africa/Abidjan", "go by Europe/Berlin")):
        await terminal.open(daemon, tmp_path, "chat", env={"TZ": zone})
        terminal.write("/timezone")
        await terminal.shows(expected)
