"""Erasing several things asks first on every platform, and the question outlives a restart."""

from tests.standins.platform import Place
from tests.standins.server import until
from tests.standins.web import Web


async def test_history_goes_only_once_it_is_confirmed(bot, platform):
    await bot.start()
    threads = [Place("owner", str(n)) for n in range(1, 7)] if isinstance(platform, Web) else [platform.dm()]
    for place in threads:
        await platform.reply("Echo: about quinces", await platform.say("about quinces", place=place))
    await bot.settled()
    place = await platform.say("/forget history", place=threads[0])
    question = await platform.reply(f"this erases {len(threads)} conversation", place)
    assert question.text.count("about quinces") == len(threads)
    await bot.settled()
    await bot.restart()
    assert len(bot.query("SELECT DISTINCT session FROM journal")) == len(threads)
    await until(lambda: platform.listening)
    await platform.tap(question, "Erase")
    await platform.reply("conversations: erased", place)
    assert bot.query("SELECT 1 FROM journal") == []
    await bot.settled()
    assert not [path.name for path in bot.home.glob("sayso.db*") if b"quinc" in path.read_bytes()]
