"""The commands about sessions work the same on every platform."""

import re

from tests.standins.server import until


async def test_retry_sessions_resume_and_export(bot, platform, model):
    async def say(text, answer):
        return await platform.reply(answer, await platform.say(text))

    await bot.start()
    model.play("First try.", "Second try.")
    await say("about apples", "First try.")
    await say("/retry", "Second try.")
    await say("/new", "Started a new session")
    await say("about pears", "Echo: about pears")
    listed = await say("/sessions", "about pears (current)")
    assert list(listed.buttons) == ["about apples"]
    await say(f"/resume {re.search(r'([0-9a-f]{8}).*about apples', listed.text)[1]}", "Resumed")

    await platform.say("/export")
    [files] = await until(lambda: [message.files for message in platform.messages() if message.files])
    [(name, data)] = files.items()
    assert name.endswith(".md")
    assert (b"> Second try." in data, b"pears" in data) == (True, False)
