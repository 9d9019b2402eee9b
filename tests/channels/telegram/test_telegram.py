"""What is particular to Telegram."""

import asyncio
import re

from aiohttp import web
from PIL import Image

from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until
from tests.standins.telegram import TOKEN, failure


async def test_groups_and_topics(daemon, telegram, model):
    group, topic = telegram.group(), Place(telegram.group().chat, "7")
    await daemon.start()
    await telegram.say("/status@another_bot", place=group)
    await telegram.say("in the topic", place=topic, mention=True)
    await telegram.reply("Echo: in the topic", topic)
    await telegram.say("in General", place=group, mention=True)
    answer = await telegram.reply("in General", group)
    assert "in the topic" not in model.seen()
    # A reply chain carries a thread id too, and is no topic.
    replied = telegram.incoming(group, None, text=answer.text, message_id=int(answer.id))
    telegram.push(message=telegram.incoming(group, "1002", text="and?", reply_to_message=replied, message_thread_id=1))
    await telegram.reply("and?", group)
    assert "[In reply to]\n> Echo:" in model.seen()
    assert len(telegram.texts(group)) == 2


async def test_a_group_that_becomes_a_supergroup_keeps_its_history(daemon, telegram, model):
    old, new = Place("-42"), Place("-10042")
    await daemon.start()
    await telegram.say("remember me", place=old, mention=True)
    await telegram.reply("remember me", old)
    telegram.migrated[old.chat] = new.chat
    await telegram.say("just before", place=old, mention=True)
    await telegram.reply("just before", new)
    await daemon.settled()
    await daemon.restart()
    await telegram.say("after", place=new, mention=True)
    await telegram.reply("Echo: after", new)
    assert "remember me" in model.seen()


async def test_a_move_during_downtime_comes_before_what_was_said_after_it(daemon, telegram, model):
    old, new = Place("-42"), Place("-10042")
    await telegram.say("chatter", place=old)
    telegram.push(message=telegram.incoming(old, telegram.owner, migrate_to_chat_id=int(new.chat)))
    await telegram.say("/status", place=new)
    await daemon.start()
    await telegram.reply("main/telegram:-42", new)


async def test_drafts_in_private_and_edits_in_groups(daemon, telegram, model):
    await daemon.start()
    model.play(Answer("Being **written**", hold=(held := asyncio.Event())))
    await telegram.say("go")
    await until(lambda: "Being written ▍" in telegram.drafts)
    assert not telegram.sent
    held.set()
    await telegram.reply("Being written")

    model.play(Answer("In a group", hold=(held := asyncio.Event())))
    group = await telegram.say("go", place=telegram.group(), mention=True)
    await until(lambda: telegram.texts(group) == ["In a group ▍"])
    held.set()
    await until(lambda: telegram.texts(group) == ["In a group"])

    await telegram.say("/run touch x; sleep 60")
    await until(lambda: "⚙ shell: touch x; sleep 60 ▍" in telegram.drafts)


async def test_formatting_arrives_as_entities(daemon, telegram, model):
    model.play(
        "# 😀 Title\n\n**bold** [link](https://example.org) a_b_c <b>\n\n```py\nx = 1\n```\n\n|a|bb|\n|-|-|\n|1|2|"
    )
    await daemon.start()
    await telegram.say("go")
    reply = await telegram.reply("Title")
    assert reply.text == "😀 Title\n\nbold link a_b_c <b>\n\nx = 1\n\na │ bb\n──┼───\n1 │ 2"
    assert [(e["type"], e["offset"], e["length"]) for e in reply.raw["entities"]] == [
        ("bold", 0, 8),
        ("bold", 10, 4),
        ("text_link", 15, 4),
        ("pre", 31, 5),
        ("pre", 38, 19),
    ]
    assert reply.raw["link_preview_options"] == {"is_disabled": True}


async def test_a_split_paste_is_one_turn_and_an_unreadable_update_is_passed(daemon, telegram, model):
    telegram.push(message={"message_id": 1, "chat": {"id": 1001}})
    telegram.push(something_new={})
    await telegram.say("x" * 4096)
    await telegram.say("the rest")
    await daemon.start()
    await telegram.reply("Echo: the rest")
    assert len(model.requests) == 1


async def test_a_silent_poll_and_a_second_poller_are_outlasted(daemon, telegram):
    faults = ["conflict", "silence"]

    async def intercept(method, arguments, perform):
        if method == "getUpdates" and faults:
            if faults.pop() == "silence":
                await asyncio.Event().wait()
            return failure(409, "Conflict: terminated by other getUpdates request")
        return await perform()

    telegram.intercept = intercept
    await telegram.say("hello")
    await daemon.start(telegram={"poll_timeout": 1})
    await telegram.reply("Echo: hello")
    assert "the poll went silent" in daemon.log and "another program is polling" in daemon.log
    assert TOKEN not in daemon.log


async def test_the_wait_after_a_failed_poll_grows_only_while_none_works(daemon, telegram):
    answers = iter([500, 500, 200, 500, 200, 500, 200, 429])

    async def intercept(method, arguments, perform):
        if method != "getUpdates" or (status := next(answers, None)) is None:
            return await perform()
        working = web.json_response({"ok": True, "result": []})
        return {200: working, 429: telegram.too_many(2), 500: telegram.server_error()}[status]

    telegram.intercept = intercept
    await daemon.start()
    await daemon.logged("Flood control")
    assert re.findall(r"trying again in (\S+) s", daemon.log) == ["0.5", "1", "0.5", "0.5", "2"]


async def test_pacing_keeps_within_the_flood_limits(daemon, telegram):
    telegram.flood_control = True
    users = [str(user) for user in range(3000, 3040)]
    await daemon.start(delivery={"pacing": True}, access={"members": [f"telegram:{user}" for user in users]})
    # A busy machine can hold calls up, so that they arrive in a bunch. Without pacing, every burst would be refused.
    for _ in range(5):
        telegram.sent.clear()
        telegram.refused.clear()
        for user in (*users, *["1001"] * 5):
            await telegram.say("/whoami", user=user)
        await until(lambda: len(telegram.sent) == 45)
        if not telegram.refused:
            break
    assert not telegram.refused


async def test_a_send_that_fails_for_good_is_reported_and_can_be_retried(daemon, telegram):
    telegram.blocked.add(telegram.member)
    await daemon.start()
    there = await telegram.say(do("list_files"), user=telegram.member)
    await telegram.reply("A message to telegram:1002 could not be sent")
    await telegram.say("/failed")
    listed = await telegram.reply("telegram:1002: Forbidden")
    telegram.blocked.clear()
    await telegram.click(listed, "Retry all")
    await telegram.reply("Result", there)


async def test_a_link_that_telegram_refuses_arrives_as_text(daemon, telegram, model):
    async def refuse(_):
        return failure(400, "Bad Request: wrong URL host")

    model.play("See [the guide](https://example.org/guide).")
    telegram.disturb("the guide", refuse)
    await daemon.start()
    await telegram.say("where")
    assert "https://example.org/guide" in (await telegram.reply("the guide")).text


async def test_a_picture_that_is_no_photo_to_telegram_arrives_as_a_file(daemon, telegram, model):
    await daemon.start()
    daemon.workspace().mkdir(parents=True, exist_ok=True)
    sizes = {"strip.png": (900, 20), "huge.png": (9000, 1100), "loop.gif": (9, 9), "refused.webp": (9, 9)}
    for name, size in sizes.items():
        Image.new("L", size).save(daemon.workspace() / name)

    async def refuse(method, arguments, perform):
        refused = method == "sendPhoto" and arguments["photo"].filename == "refused.webp"
        return failure(400, "Bad Request: not enough rights to send photos") if refused else await perform()

    telegram.intercept = refuse
    await telegram.say("\n".join(do("send_file", path=name, caption=f"About {name[:4]}") for name in sizes))
    await telegram.file("refused.webp")
    sent = [(*message.files, message.text, message.pictures) for message in telegram.sent if message.files]
    assert sent == [(name, f"About {name[:4]}", []) for name in sizes]
