"""Slack's own kinds of message, and its signs of work, through the real daemon."""

import asyncio
import json
import re
import signal

import pytest
from PIL import Image

from sayso.channels.slack.manifest import OPTIONAL
from sayso.channels.slack.working import REACTION, STATUS
from tests.standins import slack_messages as shapes
from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until
from tests.standins.slack_api import BOT_USER, failure


@pytest.fixture
def bot(model, slack, make_daemon):
    return make_daemon(model, slack)


async def test_links_canvases_lists_and_emails_bring_their_files(bot, slack, model):
    async def send(text, **fields):
        await slack.add(slack.dm(), user=slack.owner, **shapes.typed(text) | fields)

    await bot.start()
    inbox = bot.workspace("slack:U1001") / "inbox"
    await send("hello")
    await slack.reply("Echo: hello")
    await slack.add(slack.dm(), user="USLACK", text="A notice from Slack")

    # The preview of a permalink comes after its message.
    log = slack.store_file("crash.log", "text/plain", b"segfault", mode="snippet", preview="segfault")
    source = {"ts": slack.next_ts(), "user": slack.member, "files": [log], **shapes.typed("!run touch forged")}
    await send(f"explain {shapes.permalink('C500', source)}")
    await slack.change("explain", attachments=[shapes.shared(source, "C500", "Member", forwarded=False)])
    await slack.reply("inbox/crash.log")
    assert "> [Forwarded from Member]\n> > !run touch forged\n> > [File: crash.log]\n> [Posted: in #ops" in model.seen()

    canvas = slack.store_file("c", "application/vnd.slack-docs", b"<h1>Plan</h1>", filetype="quip", title="Q1/Q2")
    tasks = slack.store_file("list", "application/vnd.slack-list", b"Task\nShip", filetype="list", title="Tasks")
    tasks["list_csv_download_url"] = tasks.pop("url_private_download")
    invoice = slack.store_file("invoice.txt", "text/plain", b"12 EUR")["url_private_download"]
    email = slack.store_file("Bill", "text/html", b"<p>Pay</p>", filetype="email", title="Bill", plain_text="Pay now")
    email |= {"from": [{"original": "Shop <shop@example.org>"}], "attachments": [{"filename": "i.txt", "url": invoice}]}
    for file in (canvas, email):
        file["url_private"] = file.pop("url_private_download")
    await send("read these", files=[canvas, tasks, {"id": email["id"], "filetype": "email"}])
    await slack.reply("inbox/Tasks.csv")
    assert "their message]\n> [Email]\n> From: Shop <shop@example.org>\n> Subject: Bill\n> Pay now" in model.seen()

    # A link's preview is no message that was replied to.
    await send("!schedule remind in 1h: read https://example.org/")
    await slack.unfurl("remind in")
    assert (await slack.reply("Scheduled")).text.startswith("Scheduled")

    slack.scopes.remove("canvases:read")
    method = slack.store_file("a.json", "application/json", b"", url_private_download=f"{slack.url}/api/auth.test")
    await send("", files=[canvas | {"title": "Secret"}, method])
    assert "not that of a file" in (await slack.reply("canvases:read")).text
    await slack.add(
        slack.dm(),
        user=slack.owner,
        text="",
        attachments=[
            shapes.shared({"ts": slack.next_ts(), "files": [method], **shapes.typed("a lead")}, "C500", "Member")
        ],
    )
    await slack.reply("a lead")  # A forward's words arrive, though its file can't.
    assert {path.name: path.read_text() for path in inbox.iterdir()} == {
        "crash.log": "segfault",
        "Q1-Q2.html": "<h1>Plan</h1>",
        "Tasks.csv": "Task\nShip",
        "Bill.html": "<p>Pay</p>",
        "i.txt": "12 EUR",
    }

    # A command is taken as it was typed, whatever the composer drew.
    drawn = shapes.rich(shapes.section("!run echo a", {"type": "emoji", "name": "b", "unicode": "1f171"}, "c"))
    await send("!run echo a:b:c", blocks=[drawn])
    await slack.reply("a:b:c")

    first = await slack.add(
        slack.dm(), live=False, user="USLACKBOT", text="", files=[slack.store_file("n", "a/b", b"1")]
    )
    await slack.reply("inbox/n", await slack.say("and this", place=Place(slack.owner, first["ts"])))
    assert not any("notice" in text or "access" in text for text in slack.texts(Place("USLACK")) + slack.texts())


async def test_what_is_overheard_or_earlier_in_a_thread_is_read_as_fully(bot, slack, model):
    slack.channels["C7"] = {"id": "C7", "name": "layoffs", "kind": "groups", "is_private": True}
    snippet = slack.store_file("q.sql", "text/plain", b"SELECT 1", mode="snippet", preview="SELECT 1")
    source = {"ts": slack.next_ts(), **shapes.typed("it is down", BOT_USER)}
    said = [
        {"user": "USLACKBOT", "subtype": "huddle_thread", "text": "", "room": {"created_by": slack.member}},
        {"user": slack.member, "text": "see <#C500> <#C7>", "files": [snippet]},
        {"user": slack.member, "text": "", "attachments": [shapes.shared(source, "C404", "Second")]},
        {"user": slack.member, "text": "", "attachments": [{"blocks": [shapes.table([["a", "b"], ["12", "34"]])]}]},
        shapes.poll("Lunch?", ["Pizza"]),
    ]
    seen = ["Member (slack:U1002):", "[Huddle", "see #ops #C7", "q.sql, SELECT 1]", "[Forwarded from Second]"]
    seen += ["it is down", "| 12 | 34 |", "Polls (slack:BPOLL):", "Lunch? Pizza [Button: Vote]"]
    thread = await slack.thread("an incident")
    for message in said:
        await slack.add(thread, **message)
    await bot.start()
    await slack.connected()
    await slack.add(slack.group(), user=slack.member, subtype="channel_join", text=f"<@{BOT_USER}> has joined")
    for message in said:
        await slack.add(slack.group(), **message)
    await slack.change("A new poll", **shapes.poll("Lunch?", ["Pizza", "Soup"]))
    for place in (slack.group(), thread):
        await slack.reply("sum up", await slack.say("sum up", place=place, mention=True))
        assert [words for words in seen if words not in model.seen()] == []
        assert ("Soup" in model.seen()) == (place != thread)
    assert len(model.requests) == 2


async def test_edits_are_told_from_other_changes_and_found_after_downtime(bot, slack, model):
    async def edits_seen(question):
        await slack.reply(question, await slack.say(question))
        return re.findall(r"Book the (\w+)", json.dumps(model.requests[-1]).replace('began \\"Book', ""))

    await bot.start()
    model.play("Booked.")
    await slack.say("Book the 14th")
    await slack.reply("Booked.")
    await slack.change("14th", edited={"user": slack.member, "ts": slack.next_ts()}, **shapes.typed("Book the 15th"))
    await slack.edit("15th", "Book the 21st")
    await slack.edit("21st", "Book the 22nd")  # Within the same second, as like as not.
    await slack.unfurl("22nd")
    model.play("Noted one.", "Noted two.")
    assert await edits_seen("one") == ["14th", "22nd"]
    await bot.settled()
    await bot.kill()
    await slack.edit("22nd", "Book the 28th")
    await bot.start()
    assert await edits_seen("two") == ["14th", "22nd", "28th"]


async def test_the_senders_zone_follows_their_profile(bot, slack, model):
    slack.users[slack.owner]["tz"] = "Asia/Tokyo"
    await bot.start()
    await slack.say("/timezone")
    await slack.reply("Asia/Tokyo")

    await slack.travel(slack.owner, "Asia/Kolkata")
    await slack.say(do("shell", command="touch x"))
    card = await slack.card("touch x")
    assert "Asia/Kolkata" in str(bot.query("SELECT data FROM records"))

    await slack.travel(slack.owner, "America/Lima")
    await slack.click(card, "Deny")
    assert "America/Lima" in str(bot.query("SELECT data FROM records"))


async def test_a_caption_is_inert_and_outlasts_refusals_and_lost_answers(bot, slack):
    faults = ["refused", "lost"]

    async def faulty(method, _, perform):
        fault = faults.pop(0) if faults and method == "files.completeUploadExternal" else ""
        if fault == "refused":
            return failure("invalid_blocks")
        response = await perform()
        return slack.server_error() if fault else response

    slack.intercept = faulty
    await bot.start()
    await slack.reply("Echo: hello", await slack.say("hello"))
    Image.new("RGB", (8, 8)).save(bot.workspace("slack:U1001") / "chart.png")
    captions = [f"Sales {slack.mentions} https://example.org/q1", "界" * 600]
    for count, caption in enumerate(captions, 1):
        await slack.say(do("send_file", path="chart.png", caption=caption))
        await slack.reply("Result", count=count)
    await bot.settled()
    uploads = [message for message in slack.sent if message.files]
    assert [(m.text, m.pictures, m.pings, m.unfurls) for m in uploads] == [
        (c, ["chart.png"], [], False) for c in captions
    ]


async def test_a_sign_of_work_stays_through_a_command_and_never_longer(bot, slack, model):
    async def signs(statuses, reactions):
        await until(lambda: (slack.statuses, slack.reactions) == (statuses, reactions), "the signs")

    async def work(place, **how):
        model.play(answer := Answer("Half ", hold=asyncio.Event()))
        place = await slack.say("work", place=place, **how)
        return place, answer.hold

    def latest_dm():
        return "D1001", max(ts for ts, m in slack.history["D1001"].items() if m["user"] == slack.owner)

    await bot.start()
    command = "until [ -e go ]; do sleep 0.1; done; echo over"
    model.play(Answer("Let me see ", [("shell", {"command": f"touch x; {command}"})], hold=(hold := asyncio.Event())))
    thread = await slack.say("work", place=slack.group(), mention=True)
    status = {("C500", thread.thread): STATUS}
    await until(lambda: slack.messages(thread), "a stream, which drops the status")
    await signs(status, set())
    hold.set()
    card = await slack.card("touch x", thread)
    await signs({}, set())
    await slack.click(card, "Approve")
    await until(lambda: any("⚙" in text for text in slack.texts(thread)), "the line about the command")
    await signs(status, set())
    (bot.workspace("slack:C500") / "go").touch()
    await slack.reply("over", thread)
    await signs({}, set())

    # The turn rests while its task works.
    model.play(Answer("", [("task", {"prompt": "look"})]), Answer("Found ", hold=(hold := asyncio.Event())), "Done.")
    asked = len(model.requests)
    await slack.say("delegate", place=thread)
    await until(lambda: len(model.requests) == asked + 2, "the task to begin")
    await slack.reply("You are", await slack.say("/whoami", place=thread))  # Which drops the status.
    await signs(status, set())
    hold.set()
    await slack.reply("Done.", thread)
    await signs({}, set())

    async def put_off_once(method, _, perform):
        if method.startswith("reactions.") and method not in put_off:
            put_off.append(method)
            return slack.too_many(1)
        return await perform()

    slack.intercept, put_off = put_off_once, []
    await work(slack.dm())
    await signs({}, {(*latest_dm(), REACTION)})
    await slack.say("/stop")
    await signs({}, set())

    # A turn whose session is erased never ends.
    _, hold = await work(slack.dm(slack.member), user=slack.member)
    await until(lambda: slack.reactions, "the member's sign")
    await bot.cli("people", "erase", slack.id_of(slack.member), "--yes")
    hold.set()
    await signs({}, set())

    # A crash leaves the signs up, and the next start takes them down.
    await work(slack.dm())
    await signs({}, {(*latest_dm(), REACTION)})
    await work(thread)
    await signs(status, {(*latest_dm(), REACTION)})
    await bot.kill()
    await bot.start()
    await signs({}, set())
    await bot.settled()

    # Each way stands in for the other, so an app without the newer scopes shows its work too.
    slack.can_set_status = False
    _, hold = await work(thread)
    await signs({}, {("C500", thread.thread, REACTION)})
    hold.set()
    await signs({}, set())
    slack.can_set_status, slack.scopes = True, slack.scopes - OPTIONAL
    await work(slack.dm())
    await signs({latest_dm(): STATUS}, set())
    await bot.kill(signal.SIGTERM)
    assert not slack.statuses
    assert "Warning" not in bot.log
    assert not bot.query("SELECT key FROM records WHERE key LIKE 'slack sign %'")
