"""`sayso doctor --live` on every platform, through the real command."""

import asyncio
import json

from tests.live_check import capable, outcomes, stored
from tests.standins.model import do
from tests.standins.server import until

STEPS = ("connect", "send", "edit", "stream", "long reply", "file", "card", "looks", "clean up")


async def test_it_goes_through_a_running_daemon_and_leaves_nothing_behind(bot, platform, model, guests):
    model.script = capable
    await bot.start(access={"owners": [platform.id_of(platform.owner), platform.id_of(platform.member)]})
    await platform.reply("Echo: before", await platform.say("before"))
    await bot.settled()
    before = stored(bot)

    checking = asyncio.create_task(bot.cli("doctor", "--live", "--json"))
    card = await platform.card("A check of Sayso's cards")
    shown = "\n".join(platform.texts())
    for words in ("has been edited", "is now finished", "2*3*4 = 24, pkg/__init__.py", "The long reply ends here."):
        assert words in shown
    assert await platform.file("sayso-check.txt") and not any(message.is_preview for message in platform.messages())
    await platform.tap(card, "Approve")
    done = await checking

    report = json.loads(done.out)
    assert outcomes(report, platform.name) == dict.fromkeys(STEPS, "ok"), done.out
    assert outcomes(report, "model") == {"set-up": "ok", "tools": "ok", "picture": "ok"}
    assert (done.code, report["ok"], report["facts"]["daemon"]) == (0, True, "running")
    assert "went as 2 messages" in done.out
    assert platform.owner not in done.out and platform.id_of(platform.owner) in done.err
    await until(lambda: platform.texts() == ["Echo: before"], platform.texts)
    assert stored(bot) == before and not platform.messages(platform.dm(platform.member))


async def test_with_no_daemon_what_people_write_is_answered_once_at_the_next_start(bot, platform, model, guests):
    model.script = capable
    await bot.start()
    await platform.say(do("shell", command="touch approved"))
    real_card = await platform.card("touch approved")
    await bot.settled()
    await bot.kill()
    member = await platform.say("while it was down", user=platform.member)

    checking = asyncio.create_task(bot.cli("doctor", "--live"))
    card = await platform.card("A check of Sayso's cards")
    await platform.say("during the check", user=platform.member)
    await platform.tap(real_card, "Approve")
    await until(lambda: "Approved by" in real_card.text)
    refused = await bot.cli("run")
    assert refused.code == 1 and "already running" in refused.err
    await platform.tap(card, "Approve")
    done = await checking

    assert done.code == 0 and "No step failed." in done.out and "daemon: not running" in done.out, done.out
    await until(lambda: platform.messages() == [real_card], platform.texts)
    made = bot.workspace(platform.id_of(platform.owner)) / "approved"
    assert not made.exists() and not platform.messages(member)
    await bot.start()
    await platform.reply("during the check", member)
    await until(made.exists)
    await bot.settled()
    answers = "\n".join(platform.texts(member))
    assert answers.count("while it was down") == answers.count("during the check") == 1
