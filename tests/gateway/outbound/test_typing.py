"""A turn that has nothing to show yet sleeps, and still keeps up typing and wakes for its first words."""

import asyncio

from tests.standins.model import Answer
from tests.standins.server import until


async def test_typing_is_renewed_until_the_first_words_are_drafted(daemon, model, telegram):
    thought, written = asyncio.Event(), asyncio.Event()

    async def script(_):
        await thought.wait()
        return Answer("At last", hold=written)

    model.script = script
    await daemon.start(delivery={"pacing": True})
    await telegram.say("Take your time")
    await until(lambda: [method for method, _ in telegram.calls].count("sendChatAction") >= 2, "typing, twice")
    assert not telegram.drafts
    thought.set()
    await until(lambda: any("At last" in draft for draft in telegram.drafts), "a draft")
    written.set()
    await telegram.reply("At last")
