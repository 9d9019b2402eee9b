"""What counts as a request in a group, and what one person there may do to another's work."""

import asyncio

from tests.standins.model import Answer
from tests.standins.server import until
from tests.standins.telegram import BOT

NAME = f"@{BOT['username']}"


async def test_an_album_is_one_turn_wherever_its_caption_is_and_however_slow_its_files(daemon, telegram, model):
    async def slow(method, _, perform):
        await asyncio.sleep(1.3 if method == "getFile" else 0)
        return await perform()

    telegram.intercept, group = slow, telegram.group()
    await daemon.start()
    for album, captioned in (("a", 0), ("b", 2)):
        for number in range(3):
            fields = telegram.media(f"{album}{number}.txt", "text/plain", b"x") | {"media_group_id": album}
            fields |= {"caption": f"{NAME} compare"} if number == captioned else {}
            telegram.push(message=telegram.incoming(group, telegram.owner, **fields))
        await telegram.reply(f"inbox/{album}2.txt", group)
        await daemon.settled()
        assert all(f"inbox/{album}{number}.txt" in model.seen() for number in range(3))
    assert len(model.requests) == 2


async def test_only_the_bots_own_commands_call_it_and_a_reply_brings_its_file(daemon, telegram, model):
    group = telegram.group()
    await daemon.start()
    for text in ("/roll", "/tmp is full again", "/status@another_bot"):
        await telegram.say(text, place=group)
    topic = await telegram.say("/whoami", place=await telegram.thread("a topic"))
    await telegram.reply(f"This chat is telegram:{group.chat}, topic {topic.thread}.", topic)

    posted = telegram.incoming(group, telegram.member, **telegram.media("log.txt", "text/plain", b"error"))
    link = {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.com/x"}
    asking = {"text": f"🙂 this? {NAME}", "entities": [link], "reply_to_message": posted}
    telegram.push(message=telegram.incoming(group, telegram.owner, **asking))
    await telegram.reply("inbox/log.txt", group)
    assert "🙂 this (https://example.com/x)?" in model.seen()
    assert "> Owner (telegram:1001): /tmp is full again" in model.seen()
    assert len(telegram.texts(group)) == len(model.requests) == 1


async def test_a_member_cannot_put_an_owners_work_out_of_reach(daemon, telegram, model):
    model.play(Answer("Working ", hold=asyncio.Event()))
    await daemon.start()
    group = await telegram.say("work", place=telegram.group(), mention=True)
    await until(lambda: model.requests)
    await telegram.say("/new", user=telegram.member, place=group)
    await telegram.reply("working for someone else", group)
    await telegram.say("/stop", place=group)
    await telegram.reply("Stopped.", group)
    await daemon.settled()
    await telegram.say("/new", user=telegram.member, place=group)
    await telegram.reply("Started a new session", group)
