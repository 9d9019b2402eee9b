"""What is particular to Slack, through the real daemon."""

import asyncio
import contextlib
import json
import re
import signal
import sqlite3

import pytest
from aiohttp import web

from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until
from tests.standins.slack_api import BOT_USER, TEAM

ALERT = {
    "subtype": "bot_message",
    "bot_id": "BPAGER",
    "username": "Pager",
    "text": "",
    "attachments": [
        {
            "fallback": "alert",
            "title": "Disk &gt; 95%",
            "text": f"<@{BOT_USER}> see <https://example.com/d?a=1&amp;b=2|the graph>",
            "fields": [{"title": "Host", "value": "db-7"}],
        }
    ],
}


@pytest.fixture
def bot(model, slack, make_daemon):
    return make_daemon(model, slack)


def last_event(slack, text):
    events = (envelope["payload"].get("event", {}) for envelope in reversed(slack.envelopes))
    return next(event for event in events if text in event.get("text", "") and "bot_id" not in event)


async def test_from_pairing_to_the_first_approval_and_a_clean_stop(bot, slack, fresh):
    bot.fresh = fresh
    await bot.start(access=None)
    await slack.say(re.search(r"private chat: (\S+)", bot.log)[1])
    await slack.reply("You are now the owner")
    thread = await slack.say(do("write_file", path="hello.txt", content="hi"), place=slack.group(), mention=True)
    await slack.click(await slack.card("hello.txt", thread), "Approve")
    await slack.reply("Result", thread)
    assert (bot.workspace("slack:C500") / "hello.txt").read_text() == "hi"
    await bot.kill(signal.SIGTERM)
    assert bot.process.returncode == 0
    assert not re.search("ERROR|WARNING Slack|Warning|Unclosed", bot.log)


async def test_an_event_is_acknowledged_only_once_it_is_stored(bot, slack):
    await bot.start()
    await slack.say("first")
    await slack.reply("Echo: first")
    await bot.settled()
    with contextlib.closing(sqlite3.connect(bot.home / "sayso.db")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        await slack.say("held up")
        held = slack.envelopes[-1]["envelope_id"]
        await slack.acknowledged(await slack.emit({"type": "app_home_opened"}))
        await asyncio.sleep(0.3)
        assert held not in slack.acks
        await bot.kill()
    await bot.start()
    await slack.reply("Echo: held up")


async def test_one_message_is_one_turn_however_it_arrives(bot, slack, model):
    await bot.start()
    await slack.connected()
    place = await slack.say("once", place=slack.group(), mention=True)
    event = last_event(slack, "once")
    changed = {"type": "message", "subtype": "message_changed", "channel": "C500", "ts": slack.next_ts()}
    unreadable = {"type": "message", "channel": "C500", "user": slack.owner}
    for other in (event | {"type": "app_mention"}, changed | {"message": event}, unreadable):
        await slack.acknowledged(await slack.emit(other))
    await slack.reply("Echo: once", place)
    await bot.settled()

    await slack.ask_to_reconnect()
    await slack.connected()
    await slack.acknowledged(await slack.emit(event, retry_attempt=3, retry_reason="timeout"))
    only = await slack.add(place, live=False, user=slack.owner, text="only the retry came")
    await slack.emit(only | {"channel": "C500"}, retry_attempt=2)
    await slack.reply("Echo: only the retry came", place)
    assert len(model.requests) == 2
    assert "ERROR" not in bot.log


async def test_a_foreign_thread_is_read_with_its_alerts(bot, slack, model):
    slack.page_size = 50
    thread = Place("C500", (await slack.add(slack.group(), **ALERT))["ts"])
    for number in range(150):
        await slack.add(thread, user=slack.member, text=f"note {number}, <@{slack.owner}>")
    section = {"type": "section", "text": {"type": "mrkdwn", "text": "Rolled back to v41"}}
    await slack.add(thread, bot_id="BCI", bot_profile={"name": "Deploys"}, text="Deploy", blocks=[section])
    await bot.start()
    await slack.add(slack.group(), **ALERT)
    await slack.say("what happened", place=thread, mention=True)
    await slack.reply("what happened", thread)
    seen = model.seen()
    assert "> Pager (slack:BPAGER): Disk > 95% @Sayso see the graph (https://example.com/d?a=1&b=2)" in seen
    assert "db-7" in seen
    assert "> Member (slack:U1002): note 149, @Owner" in seen
    assert "> Deploys (slack:BCI): Rolled back to v41" in seen
    assert "note 0," in seen

    await slack.add(thread, user=slack.owner, text=f"<@{slack.member}> can you look")
    await slack.add(thread, **ALERT)
    await slack.say("and now", place=thread)
    await slack.reply("and now", thread)
    assert len(model.requests) == 2  # Neither an app's mention nor a word to someone else is a request.

    first = await slack.add(slack.dm(), user=slack.owner, text="a private topic")
    await slack.reply("Echo: a private topic")
    aside = await slack.say("more on that", place=Place(slack.owner, first["ts"]))
    await slack.reply("more on that", aside)
    assert "[In reply to]\n> Owner (slack:U1001): a private topic" in model.seen()


async def test_commands_inside_and_outside_threads(bot, slack, model):
    model.play(Answer("Working on it ", hold=asyncio.Event()))
    await bot.start()
    assert "!stop" in (await slack.slash(""))["text"]
    await slack.reply("/whoami")
    assert await slack.slash("run echo '<b> && c'", place=slack.group()) == {"response_type": "in_channel"}
    await slack.reply("<b> && c", slack.group())
    assert "`!stop` there" in (await slack.slash("stop", place=slack.group()))["text"]
    assert "Invite me" in (await slack.slash("status", place=slack.add_channel("C9", "far", joined=False)))["text"]

    slack.channels["D77"] = {"id": "D77", "kind": "im", "is_member": False}  # A DM between two people.
    await slack.slash("whoami", place=Place("D77"))
    await slack.reply("You are slack:U1001")

    thread = await slack.say("work", place=slack.group(), mention=True)
    await until(lambda: any(message.streaming for message in slack.messages(thread)), "a stream")
    foreign = await slack.thread("another bot's thread")
    await slack.say("!stop", place=foreign)
    await slack.say("watching", user=slack.member, place=thread)
    await slack.say("!stop", place=thread)
    await slack.reply("Stopped.", thread)
    await until(lambda: not any(message.is_preview for message in slack.sent), "the stream to end")
    assert not slack.messages(foreign)
    assert len(model.requests) == 1


async def test_a_reply_streams_and_falls_back_to_edits(bot, slack, model):
    async def ask(answer):
        model.play(answer)
        place = await slack.say("go", place=slack.group(), mention=True)
        return place, (await until(lambda: [m for m in slack.messages(place) if m.is_preview], "a preview"))[0]

    def slow(ending=""):
        words = f"Tell **everyone** {slack.mentions} now. " + "More words follow here. " * 12
        return Answer(f"{words}Finis. {ending}", pause=0.12, hold=asyncio.Event())

    await bot.start()
    place, streamed = await ask(answer := slow())
    await until(lambda: streamed.streaming and streamed.text.count("here.") == 12, "the stream to grow")
    assert slack.called("chat.appendStream")
    assert not streamed.edits
    answer.hold.set()
    assert await slack.reply("Finis.", place) is streamed
    await bot.settled()
    assert streamed.text == answer.text.replace("**", "").strip()

    place, expired = await ask(answer := slow())
    expired.streaming = False  # As Slack does after about five minutes.
    await until(lambda: expired.edits and expired.is_preview, "an edit")
    answer.hold.set()
    assert await slack.reply("Finis.", place) is expired

    place, _ = await ask(
        answer := Answer("I will make a file ", [("shell", {"command": "touch x"})], hold=asyncio.Event())
    )
    assert slack.messages(place)[0].streaming
    answer.hold.set()
    await slack.card("touch x", place)
    assert not any(message.is_preview for message in slack.sent)

    slack.can_stream = False
    place, edited = await ask(answer := slow("https://example.com/a "))
    await until(lambda: "example.com" in edited.text, "an edit")
    answer.hold.set()
    final = await slack.reply("Finis.", place)
    assert slack.messages(place) == [final]
    assert {"type": "link", "url": "https://example.com/a"} in final.raw["blocks"][0]["elements"][0]["elements"]
    assert not any(message.pings or message.unfurls for message in (*slack.sent, edited))


async def test_a_stream_and_a_file_are_found_after_their_answers_were_lost(bot, slack, model):
    async def lossy(method, _, perform):
        response = await perform()
        if method == "chat.startStream":
            await asyncio.Event().wait()
        return slack.server_error() if method == "files.completeUploadExternal" else response

    slack.intercept = lossy
    model.play(Answer("Half of it ", hold=asyncio.Event()), "All of it.")
    await bot.start()
    place = await slack.say("go", place=slack.group(), mention=True)
    await until(lambda: slack.messages(place), "a stream")
    await bot.restart()
    await slack.reply("All of it.", place)
    await bot.settled()
    assert slack.texts(place) == ["All of it."]

    (bot.workspace("slack:U1001") / "a.txt").write_text("text")
    await slack.say(do("send_file", path="a.txt"))
    await slack.reply("Result")
    await bot.settled()
    assert [message.files for message in slack.sent if message.files] == [{"a.txt": b"text"}]


async def test_downtime_is_searched_in_every_conversation(bot, slack):
    slack.page_size = 3
    await slack.say("from before the first start", place=slack.group(), mention=True)
    foreign = await slack.thread("someone's thread")
    await bot.start()
    old = await slack.say("old", place=slack.add_channel("G1", "secret", "groups"), mention=True)
    await slack.reply("old", old)
    await bot.settled()
    await bot.kill()
    for number in range(7):
        await slack.say(f"chatter {number}", user=slack.member, place=Place("G1"))
    # As if the daemon had run until now, so that history isn't read as far back as the old thread.
    with contextlib.closing(sqlite3.connect(bot.home / "sayso.db")) as database, database:
        database.execute("UPDATE records SET data = ? WHERE key = 'slack since'", [json.dumps(slack.next_ts())])

    missed = {
        "a follow-up": await slack.say("a follow-up", place=old),
        "a first DM": await slack.say("a first DM", user=slack.member),
        "a deep mention": await slack.say("a deep mention", place=foreign, mention=True),
        "a group DM": await slack.say("a group DM", place=slack.add_channel("G2", "mpdm", "mpim"), mention=True),
    }
    await bot.start()
    for text, place in missed.items():
        await slack.reply(f"Echo: {text}" if text != "a deep mention" else text, place)
    await bot.settled()
    assert len(slack.sent) == 5


async def test_history_that_fails_is_read_later_and_holds_nothing_up(bot, slack):
    async def failing(method, arguments, perform):
        broken = method == "conversations.history" and arguments["channel"] == "C500"
        return web.Response(status=502, text="Bad Gateway") if broken else await perform()

    slack.intercept = failing
    await bot.start()
    await slack.connected()
    missed = await slack.add(slack.group(), live=False, user=slack.owner, text=f"<@{BOT_USER}> missed")
    await slack.reply("Echo: live", await slack.say("live", place=slack.group(), mention=True))
    slack.intercept = None
    await slack.reply("Echo: missed", Place("C500", missed["ts"]))
    assert len(slack.called("apps.connections.open")) == 1


async def test_a_workspace_is_admitted_and_channels_are_routed_by_name(bot, slack):
    slack.users["UGUEST"] = {"id": "UGUEST", "team_id": TEAM, "is_restricted": True}
    slack.users["UOUTSIDE"] = {"id": "UOUTSIDE", "team_id": "T999"}
    support = slack.add_channel("C600", "support")
    routes = [{"platform": "slack", "chat": "#support", "agent": "helpdesk"}]
    await bot.start(access={"groups": [f"slack:{TEAM}"]}, agents={"helpdesk": {}}, routes=routes)
    for user in ("UGUEST", "UOUTSIDE"):
        await slack.reply("You don't have access", await slack.say("hello", user=user))
    for channel, agent in ((support, "helpdesk"), (slack.group(), "main")):
        place = await slack.say("!status", user=slack.stranger, place=channel, mention=True)
        assert agent in (await slack.reply("Instance", place)).text

    # No owner has written here, so the card goes to a DM that has to be opened first.
    place = await slack.say(do("shell", command="touch x; echo made"), user=slack.stranger, place=support, mention=True)
    await slack.click(await slack.card("touch x"), "Approve")
    await slack.reply("Result: made", place)


async def test_voice_clips_and_files_that_need_care(bot, slack, model):
    heard, tokens = [], []

    async def transcribe(request):
        heard.append((await request.post())["file"].file.read())
        return web.json_response({"text": "restart the cache"})

    async def elsewhere(request):
        tokens.append(request.headers.get("Authorization"))
        return web.Response(body=b"x")

    async def send(file):
        await slack.add(slack.dm(), user=slack.owner, subtype="file_share", text="", files=[file])

    other = type(model)()
    other.app.router.add_post("/v1/audio/transcriptions", transcribe)
    other.app.router.add_get("/doc", elsewhere)
    async with other:
        await bot.start(voice={"base_url": f"{other.url}/v1"})
        await send(slack.store_file("audio_message.m4a", "video/mp4", b"sound", subtype="slack_audio"))
        await slack.reply("restart the cache")
        assert heard == [b"sound"]

        await send(slack.store_file("doc", "text/plain", b"", url_private_download=f"{other.url}/doc"))
        await slack.reply("kept outside Slack")
        assert not tokens

    await send({"id": slack.store_file("page.html", "text/html", b"<p>")["id"], "file_access": "check_file_info"})
    await slack.reply("inbox/page.html")
    await send(slack.store_file("big.bin", "application/zip", b"", size=50_000_001))
    await slack.reply("over the limit of 50 MB")
    slack.scopes.remove("files:read")
    await send(slack.store_file("notes.txt", "text/plain", b"notes"))
    await slack.reply("files:read")
    assert sorted(path.name for path in (bot.workspace("slack:U1001") / "inbox").iterdir()) == [
        "audio_message.m4a",
        "page.html",
    ]


async def test_a_bad_app_token_is_named_and_not_retried(bot, slack):
    bot.env["SLACK_APP_TOKEN"] = "xapp-1-revoked-0123456789"
    await bot.start()
    await bot.logged("Slack refused SLACK_APP_TOKEN. Make an app-level token")
    assert "trying again" not in bot.log


async def test_the_manifest_is_printed(bot, slack):
    printed = json.loads((await bot.cli("slack", "manifest", "--name", "Ops Bot", "--command", "ops")).out)
    assert set(printed["oauth_config"]["scopes"]["bot"]) == slack.scopes
    assert printed["features"]["bot_user"]["display_name"] == "Ops Bot"
    assert printed["features"]["slash_commands"][0]["command"] == "/ops"
    refused = await bot.cli("slack", "manifest", "--command", "Two Words")
    assert refused.code == 2
    assert "lower-case" in refused.err


@pytest.mark.parametrize(
    "line", ["echo step {} of a long job that goes on and on and on >/dev/null", ": {} 🙂🚀✅ℹ️ 完成"]
)
async def test_a_long_card_is_edited_whole_once_it_is_decided(bot, slack, line):
    await bot.start()
    await slack.say(do("shell", command="\n".join(["touch done", *map(line.format, range(70))])))
    card = await slack.card(line.format(69))
    await slack.click(card, "Deny")
    await until(lambda: not card.buttons)
    assert line.format(69) in card.text and "Denied by Owner" in card.text
    assert len(card.raw["text"].encode()) < 1100 and card.raw["text"].startswith("🔐 Approval request")


async def test_slacks_own_notices_are_no_requests_for_access(bot, slack, model):
    """They come in a DM of their own, with no `bot_id`, and some with no subtype either."""
    slack.channels["DNOTICES"] = {"id": "DNOTICES", "kind": "im", "is_im": True, "user": "USLACK"}

    async def notify():
        for user in ("USLACK", "USLACKBOT"):
            await slack.add(Place("DNOTICES"), user=user, text="You have been removed from #ops")
            await slack.add(Place("DNOTICES"), user=user, subtype="channel_archive", text="<@U1001> archived <#C7>")
            await slack.add(slack.group(), user=user, text=f"Reminder: <@{BOT_USER}> water the plants")

    await bot.start()
    await slack.connected()
    await notify()
    await bot.settled()
    await bot.kill()
    await notify()
    await bot.start()
    await slack.connected()
    await notify()  # These are acknowledged only after those in history are read.
    await slack.reply("Echo: hello", await slack.say("hello"))
    await bot.settled()
    assert [message.text for message in slack.sent] == ["Echo: hello"] and len(model.requests) == 1
