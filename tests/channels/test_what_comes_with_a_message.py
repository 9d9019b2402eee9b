"""Files, quotes and the words around a message reach the model, or else someone is told that they didn't."""

import re

from aiohttp import web

from sayso.channels.earlier import MAX_EARLIER
from sayso.gateway.inbound.overheard import MAX_LINES
from tests.chatting import offered
from tests.standins import discord_api
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.slack_api import failure


def logs(*names):
    return {name: ("text/plain", f"the text of {name}".encode()) for name in names}


def add_skill(bot):
    (folder := bot.home / "skills" / "triage").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Sort a crash\nallowed-tools: Read\n---\nTRIAGE STEPS\n")


async def test_a_commands_files_and_quote_are_never_dropped(bot, platform, model):
    async def command(text, **extras):
        # A slash command of Slack's or Discord's own can't carry a file, so this is an ordinary message.
        await platform.say({"slack": f"!{text[1:]}", "discord": f" {text}"}.get(platform.name, text), **extras)

    add_skill(bot)
    await bot.start()
    await platform.say("the build is red")
    first = await platform.reply("Echo: the build is red")
    for number, text in enumerate(("/code fix this", "/triage this", "/learn from this"), 2):
        names = f"a{number}.log", f"b{number}.log"
        await command(text, files=logs(*names), reply_to=first)
        await platform.reply(f"inbox/{names[1]}")
        await bot.settled()
        assert len(model.requests) == number
        assert all(f"[Attached file: inbox/{name} " in model.seen() for name in names)
        assert (
            "[In reply to]\n> Echo: the build is red" in model.seen().partition(f"b{number - 1}.log")[2 * (number > 2)]
        )
        assert [path.read_text() for path in bot.home.rglob(names[0])] == [f"the text of {names[0]}"]

    await command("/run cat inbox/c.log", files=logs("c.log"), reply_to=first)
    told = await platform.reply("Saved as inbox/c.log, but not given to this command")
    assert "not the message that you replied to" in told.text
    await platform.reply("the text of c.log")
    await command("/whoami", reply_to=first)
    assert (await platform.reply("You are")).text.startswith("You are")
    await command("/tasks stop abc", reply_to=first)
    await command("/schedule remind in 1h: this", reply_to=first)
    told = await platform.reply("Scheduled")
    assert [text for text in platform.texts() if "you replied to" in text][1:] == [told.text]
    await platform.say("what now")
    await platform.reply("what now")
    assert "were saved: inbox/c.log" in model.seen()


async def test_a_command_takes_its_whole_album_or_paste_wherever_the_caption_is(daemon, telegram, model):
    add_skill(daemon)
    for number in range(3):
        fields = telegram.media(f"{number}.log", "text/plain", b"x") | {"media_group_id": "a"}
        caption = {"caption": "/triage these"} if number == 2 else {}
        telegram.push(message=telegram.incoming(telegram.dm(), telegram.owner, **fields, **caption))
    await daemon.start()
    await telegram.reply("TRIAGE STEPS")
    await daemon.settled()
    assert all(f"inbox/{number}.log" in model.seen() for number in range(3))

    await telegram.say("/triage " + "word " * 810)
    await telegram.say("and the end of the paste")
    await telegram.reply("the end of the paste")
    await daemon.settled()
    assert [offered(request) for request in model.requests] == [{"read_file", "skill_view"}] * 2


async def test_a_command_gets_what_was_overheard_and_the_model_is_told_what_is_left_out(bot, platform, model, groups):
    add_skill(bot)
    model.script = lambda _: "Done."
    await bot.start()
    group = platform.group()
    for number in range(MAX_LINES + 6):
        await platform.say(f"line {number}.", user=platform.member, place=group)
    await platform.say("long " * 380 + "END", user=platform.member, place=group, files=logs("core.log"))
    await until(lambda: bot.query("SELECT 1 FROM records WHERE data LIKE '%core.log%'"))
    text = "!triage this" if platform.name == "slack" else "/triage this"
    await platform.reply("Done.", await platform.say(text, place=group, mention=True))
    seen = model.seen()
    assert "TRIAGE STEPS" in seen
    assert "left out here, at least 7. The rest is in the chat" in seen
    assert re.findall(r"line (\d+)\.", seen) == [str(number) for number in range(7, MAX_LINES + 6)]
    assert "long " * 380 + "END [File in the chat, not attached here: core.log]" in seen


async def test_a_thread_that_is_too_long_or_cannot_be_read_says_so(bot, platform, model, groups, history):
    await bot.start()
    await platform.reply("Echo: hello", await platform.say("hello"))
    await bot.settled()
    await bot.kill()
    long = await platform.thread("the opening")
    for number in range(MAX_EARLIER + 5):
        await platform.say(f"note {number}.", user=platform.member, place=long)
    model.script = lambda _: "Done."
    await platform.say("sum up", place=long, mention=True)
    await bot.start()
    await platform.reply("Done.", long)
    seen = model.seen()
    assert re.search(r"the opening\n> \[Messages before the latest 500 are left out", seen)
    assert re.findall(r"note (\d+)\.", seen) == [str(number) for number in range(5, MAX_EARLIER + 5)]

    async def refuse(method, _, perform):
        if method == "conversations.replies":
            return failure("access_denied")
        if method == "relations":
            return web.json_response({"errcode": "M_FORBIDDEN", "error": "Forbidden"}, status=403)
        refusal = {"message": "Missing Access", "code": 50001}
        return discord_api.answer(refusal, 403) if method == "history" else await perform()

    closed = await platform.thread("another opening")
    platform.intercept = refuse
    await platform.say("and here?", place=closed, mention=True)
    await platform.reply("I couldn't read this thread's earlier messages", closed)
    await platform.reply("Done.", closed)
    assert "earlier messages could not be read" in model.seen()


async def test_a_long_quote_arrives_whole_or_in_a_file_that_the_model_can_read(daemon, telegram, model):
    async def quote(text):
        rich = {"blocks": [{"type": "paragraph", "text": text}]}
        replied = telegram.incoming(telegram.dm(), telegram.owner, rich_message=rich)
        telegram.push(message=telegram.incoming(telegram.dm(), telegram.owner, text="see", reply_to_message=replied))

    await daemon.start()
    model.play("One.", "Two.")
    await quote(whole := "word " * 1499 + "FINIS")
    await telegram.reply("One.")
    assert whole in model.seen()

    await quote("\n".join(f"строка номер {number}" for number in range(1900)))
    await telegram.reply("Two.")
    assert "номер 1500" not in model.seen()
    path = re.search(r"All 1,900 lines are in (\S+)\. ", model.seen())[1]
    model.play(Answer(calls=[("read_file", {"path": path, "line": 1501})]), "Three.")
    await telegram.say("read on")
    await telegram.reply("Three.")
    assert "номер 1500" in model.seen()

    quoted = {"type": "blockquote", "offset": 3, "length": 7}
    fields = {"text": "🙂\none\ntwo\n" + do("list_files"), "entities": [quoted]}
    telegram.push(message=telegram.incoming(telegram.dm(), telegram.owner, **fields))
    await telegram.reply("Result:")
    assert "🙂\n> one\n> two\nDO" in model.seen()


async def test_a_voice_note_that_fails_costs_no_other_and_a_forwarded_one_says_so(model, telegram, make_daemon):
    async def transcribe(request):
        audio = (await request.post())["file"].file.read().decode()
        return web.Response(status=400, text="unclear") if audio == "noise" else web.json_response({"text": audio})

    transcriber = type(model)()
    transcriber.app.router.add_post("/v1/audio/transcriptions", transcribe)
    async with transcriber, Slack() as slack:
        await make_daemon(model, slack, telegram).start(voice={"base_url": f"{transcriber.url}/v1"})
        await slack.say("", files={"a.m4a": ("audio/mp4", b"restart the cache"), "b.m4a": ("audio/mp4", b"noise")})
        await slack.reply("[Voice note, transcribed] restart the cache")
        assert slack.texts()[0] == "I couldn't transcribe the voice note: the endpoint answered 400: unclear."

        fields = telegram.media("", "audio/ogg", b"buy now") | {"forward_origin": {"type": "hidden_user"}}
        telegram.push(message=telegram.incoming(telegram.dm(), telegram.owner, **fields))
        await telegram.reply("buy now")
        assert "[Voice note, transcribed]\n[Forwarded]\nbuy now" in model.seen()
