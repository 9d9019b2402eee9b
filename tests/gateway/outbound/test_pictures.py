"""Captions and cards' pictures on their way to a chat."""

import asyncio

import pytest
from aiohttp import web

from tests.core.pictures.samples import AGENT, RED, plain
from tests.standins.discord import Discord
from tests.standins.model import KEY, Answer, do
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram
from tests.standins.web import Web

POSTER = plain(RED)
FILES = {"poster": ("application/octet-stream", POSTER)}


@pytest.fixture
async def platform(request):
    async with request.param() as server:
        yield server
    assert not server.refused


@pytest.fixture
def bot(model, platform, make_daemon, write_agent):
    platform.daemon = make_daemon(model, platform)
    platform.daemon.configure(agents={"main": write_agent("main", AGENT)})
    return platform.daemon


def with_files(platform, place=None):
    return [message for message in platform.messages(place) if message.files]


@pytest.mark.parametrize("platform", [Telegram, Slack, Discord, Web], indirect=True)
async def test_a_picture_arrives_as_one_with_its_caption_or_before_its_card(bot, platform, model, connect):
    await bot.start()
    model.play(
        Answer(calls=[("send_file", {"path": "inbox/poster", "caption": f"**Sales** {KEY} @everyone"})]), "Sent."
    )
    await platform.say("Send it back.", files=FILES)
    await platform.reply("Sent.")
    (sent,) = with_files(platform)
    assert len(sent.pictures) == 1 and list(sent.files.values()) == [POSTER]
    assert sent.text.startswith("Sales ") and KEY not in sent.text and not sent.pings

    await platform.say(do("publish", path="inbox/poster"))
    card = await platform.card("With a picture: inbox/poster")
    shown = platform.messages()[platform.messages().index(card) - 1]
    (listed,) = (await (await connect(bot)).get("/approvals")).json()["approvals"]
    assert (
        shown.pictures and shown.text == f"For the request {listed['id'][:6]}" and listed["picture"] == "inbox/poster"
    )
    await platform.click(card, "Approve")
    await platform.reply("Published.")
    await bot.settled()
    assert len(with_files(platform)) == 2


@pytest.mark.parametrize("platform", [Discord], indirect=True)
async def test_a_long_caption_follows_its_file_once_across_a_kill(bot, platform, model):
    await bot.start()
    caption = "Opening. " + "Word. " * 500 + "\n\nClosing."
    calls = [("send_file", {"path": "inbox/poster", "caption": text}) for text in (caption * 2, caption)]
    model.play(Answer(calls=calls), "Sent.")
    struck = platform.withhold_response("Opening")
    await platform.say("Send it back.", files=FILES)
    await until(lambda: struck and len(model.requests) == 2 and "Opening" in str(platform.texts()))
    assert "over the limit of 4,000 characters" in model.seen()
    await bot.restart()
    await platform.reply("Closing.")
    await bot.settled()
    said = " ".join(platform.texts())
    assert [said.count(word) for word in ("Opening.", "Word.", "Closing.")] == [1, 500, 1]
    assert [message.text for message in with_files(platform)] == [""] and not any((bot.home / "outgoing").iterdir())


@pytest.mark.parametrize("platform", [Telegram], indirect=True)
async def test_a_cards_picture_goes_only_where_the_card_does_and_never_holds_it_up(bot, platform):
    await bot.start()
    member = platform.dm(platform.member)
    await platform.say(do("publish", path="inbox/poster"), user=platform.member, files=FILES)
    await platform.click(await platform.card("Publish"), "Deny")
    await platform.reply("Result:", member)
    await bot.settled()
    assert {m.place for m in platform.sent if m.files} == {m.place for m in platform.sent if m.is_card}
    assert len(with_files(platform)) == 1

    refusal = {"ok": False, "error_code": 400, "description": "Bad Request: not enough rights to send photos"}
    answers = (lambda: web.json_response(refusal, status=400), platform.server_error, lambda: platform.too_many(600))
    for number, answer in enumerate(answers):

        async def no_files(method, arguments, perform, answer=answer):
            return answer() if method in ("sendPhoto", "sendDocument") else await perform()

        platform.intercept = no_files
        name = f"poster{number}"
        await platform.say(do("publish", path=f"inbox/{name}"), files={name: FILES["poster"]})
        card = await platform.card(name)
        assert "The picture could not be sent here." in card.text
        await platform.click(card, "Approve")
        await platform.reply("Published.", count=number + 1)


@pytest.mark.slow
@pytest.mark.parametrize("platform", [Telegram], indirect=True)
async def test_a_card_arrives_while_the_upload_of_its_picture_hangs(bot, platform):
    async def hang(method, arguments, perform):
        return await (asyncio.Event().wait() if method == "sendPhoto" else perform())

    await bot.start()
    platform.intercept = hang
    await platform.say(do("publish", path="inbox/poster"), files=FILES)
    await platform.card("The picture could not be sent here.")
