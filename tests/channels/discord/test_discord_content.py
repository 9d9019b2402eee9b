"""Discord's own kinds of content, and the edits that it never tells a bot of."""

import pytest

from sayso.channels.discord.render import payload
from sayso.channels.document import paragraph
from sayso.channels.protocol import Part
from sayso.core.contracts.outgoing import Button
from tests.standins import discord_api as api
from tests.standins.server import until

EMBED = {
    "author": {"name": "CI"},
    "title": "Failed",
    "url": "https://example.org/7",
    "fields": [{"name": "since", "value": "<t:60:R>"}],
    "image": {"url": "https://example.org/7.png"},
    "footer": {"text": "main"},
}


@pytest.fixture
def bot(model, discord, make_daemon):
    return make_daemon(model, discord)


async def test_forwards_layouts_and_new_types_are_read(bot, discord, model):
    model.script = lambda _: "Seen."
    await bot.start()
    log = discord.attachment("build.log", "text/plain", b"exit 137")
    file = {"type": 13, "name": "build.log", "size": 8, "file": {"url": log["url"], "attachment_id": log["id"]}}
    menu = {"type": 3, "custom_id": "m", "placeholder": "Retry", "options": [{"label": "All", "value": "a"}]}
    section = {"type": 9, "components": [{"type": 10, "content": "Step 3"}], "accessory": {"type": 99}}
    layout = [{"type": 17, "components": [section, file, {"type": 14}, {"type": 1, "components": [menu]}]}]
    stickers = [{"id": "1", "name": "Wave", "format_type": 1}]
    forward = discord.forwarded("red <:sad:12>", embeds=[EMBED], components=layout, sticker_items=stickers)
    await discord.say("", place=discord.group(), **forward)
    thread = await discord.say("why", place=discord.group(), mention=True)
    await discord.reply("Seen.", thread)
    embed = "CI > Failed (https://example.org/7) > since: 1970-01-01 00:01 UTC > [Picture: https://example.org/7.png]"
    assert f"> red :sad: > {embed} > main > Step 3 > [Content of a kind" in model.seen()
    assert "> [Menu: Retry, All] > [Sticker: Wave]" in model.seen()
    assert [path.read_bytes() for path in bot.home.rglob("build.log")] == [b"exit 137"]

    await discord.say("", type=6)  # A message was pinned.
    await discord.say("look", type=250)
    await discord.reply("Seen.")
    assert "look\n[Content of a kind that Sayso can't read (type 250)" in model.seen()
    assert model.seen().count("can't read") == 1

    late = discord.post(api.OPS, api.ALERTS, "", type=20, flags=1 << 7)  # An app that is still thinking.
    discord.change(late, content="All is well", flags=0)
    await discord.reply("Seen.", await discord.say("and", place=discord.place_of(api.OPS), mention=True))
    assert "All is well" in model.seen() and "can't read" not in model.seen()


async def test_edits_made_during_downtime_are_found_with_the_next_message(bot, discord, model):
    await bot.start()
    await discord.say("Book the 14th")
    thread = await discord.say("Order 3 chairs", place=discord.group(), mention=True)
    await discord.reply("14th")
    await discord.reply("3 chairs", thread)
    await bot.settled()
    await bot.kill()
    await discord.edit("Book the 14th", "Book the 21st")
    await discord.edit("Order 3 chairs", "Order 8 chairs", mention=True)
    await bot.start()
    await until(lambda: discord.listening)
    for place, edited in ((discord.dm(), "Book the 21st"), (thread, "Order 8 chairs")):
        await discord.say("go on", place=place)
        await discord.reply("go on", place)
        assert f"now reads:]\n{edited}" in model.seen()


def test_long_labels_are_spread_over_the_rows():
    def rows(count, label):
        buttons = tuple(Button(label, f"/answer {number}") for number in range(count))
        return [
            [key["label"] for key in row["components"]]
            for row in payload(Part((paragraph("?"),), buttons))["components"]
        ]

    assert rows(8, "Yes") == [["Yes"] * 5, ["Yes"] * 3]
    assert rows(4, "x" * 45) == [["x" * 45]] * 4
    assert rows(8, "x" * 99) == [["x" * 79 + "…"] * 2] * 4
