"""A forward and its comment make one turn, whichever comes first and however far the model has got."""

import asyncio

from tests.standins.model import Answer
from tests.standins.server import until


async def test_half_an_answer_is_broken_off_and_nothing_else_is(daemon, telegram, model):
    def unfinished():
        return Answer("What about it? ", hold=asyncio.Event())

    async def asked(count):
        await until(lambda: len(model.requests) == count)

    async def taken_in():
        await until(lambda: not telegram.updates)

    await daemon.start()
    group = telegram.group()
    model.play(unfinished(), "A summary.")
    comment = telegram.post(group, text="@sayso_test_bot sum this up")
    await asked(1)
    telegram.post(group, date=comment["date"], **telegram.forwarded("the long story", {"a.log": ("text/plain", b"a")}))
    await telegram.reply("A summary.", group)
    await daemon.settled()
    assert telegram.texts(group) == ["A summary."]
    assert "[Forwarded from Member]\n> the long story\n[Attached file: inbox/a.log" in model.seen()
    assert "What about" not in model.seen()

    telegram.post(group, date=comment["date"] + 60, **telegram.forwarded("@sayso_test_bot a later one"))
    await taken_in()
    assert daemon.query("SELECT kind FROM records WHERE data LIKE '%a later one%'") == [("nearby",)]

    model.play(unfinished(), "A translation.")
    forward = telegram.post(**telegram.forwarded("bonjour"))
    await asked(3)
    telegram.post(date=forward["date"] + 2, text="translate it")
    await telegram.reply("A translation.")
    await daemon.settled()
    assert telegram.texts() == ["A translation."] and model.seen().endswith("translate it")

    # The answer to an earlier request is not the one that lacks the forward.
    model.play(Answer("An essay. ", hold=(hold := asyncio.Event())), "Both read.")
    telegram.post(date=forward["date"] + 10, text="write an essay")
    await asked(5)
    telegram.post(date=forward["date"] + 20, text="and read this")
    telegram.post(date=forward["date"] + 20, **telegram.forwarded("a letter"))
    await taken_in()
    hold.set()
    await telegram.reply("Both read.")
    assert telegram.texts()[1:] == ["An essay.", "Both read."] and model.seen().endswith("> a letter")
    assert len(model.requests) == 6

    model.play(unfinished(), unfinished())
    telegram.post(date=forward["date"] + 30, text="and this")
    await asked(7)
    telegram.post(date=forward["date"] + 30, **telegram.forwarded("a postcard"))
    await taken_in()
    await daemon.kill()
    model.script = lambda _: "After the crash."
    await daemon.start()
    await telegram.reply("After the crash.")
    await daemon.settled()
    assert "> a postcard" in model.seen() and telegram.texts()[3:] == ["After the crash."]
