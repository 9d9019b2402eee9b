"""The console's chat in real Chromium."""

import asyncio
import io

from PIL import Image
from playwright.async_api import expect

from sayso.gateway.http.endpoint import find_daemon
from tests.core.pictures.samples import AGENT, RED, plain
from tests.gateway.console.steps import MARKUP, box, button, go, style, write
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.web import local_link


async def test_a_chat_streams_asks_carries_files_and_outlives_a_kill(proxied, model, browse):
    await proxied.start()
    link = await local_link(proxied)
    page = await browse(link)
    assert "signin" not in page.url
    answers = page.locator(".message:not(.mine)")

    model.play(Answer("Half **done** ", hold=(held := asyncio.Event())))
    await expect(box(page)).to_be_focused()
    await page.keyboard.type("one")
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.type("two")
    await page.keyboard.press("Enter")
    await expect(page.locator(".draft strong")).to_have_text("done")
    assert "one\ntwo" in model.seen()
    held.set()
    await expect(answers).to_contain_text(["Half done"])
    await expect(page.locator(".draft")).to_be_empty()

    model.play(Answer("Never ending ", hold=asyncio.Event()))
    await write(page, "go on")
    await expect(page.locator(".draft")).to_contain_text("Never ending")
    await button(page, "Stop").click()
    await expect(answers.last).to_contain_text("Stopped.")
    await expect(page.locator(".draft")).to_be_empty()

    model.play(f"{MARKUP} [bad](javascript:alert(1)) [good](https://example.com/)\n\nשלום, עולם!")
    await write(page, MARKUP)
    await expect(answers.last).to_contain_text(MARKUP)
    assert await page.locator(".log img, .log b").count() == 0
    assert await answers.last.get_by_role("link").all_inner_texts() == ["good"]
    assert [await style(p, "direction") for p in await answers.last.locator("p").all()] == ["ltr", "rtl"]

    Image.new("RGB", (40, 30), "teal").save(picture := io.BytesIO(), "PNG")
    await button(answers.first, "Reply").click()
    files = [{"name": "café.png", "mimeType": "image/png", "buffer": picture.getvalue()}]
    await page.locator("input[type=file]").set_input_files(files)
    model.play(Answer(calls=[("send_file", {"path": "inbox/café.png"})]), "Sent back.")
    await write(page, "return this")
    await expect(answers.get_by_alt_text("café.png")).to_have_js_property("naturalWidth", 40)
    assert "> Half done" in model.seen()
    async with page.expect_download() as download:
        await answers.get_by_role("button", name="café.png").click()
    assert (await (await download.value).path()).read_bytes() == picture.getvalue()
    await expect(answers.last).to_contain_text("Sent back.")

    await write(page, do("shell", command="echo ran >> log.txt; cat log.txt"))
    await expect(page.locator(".card")).to_contain_text("cat log.txt")
    await proxied.settled()
    before = await page.locator(".message .part").all_inner_texts()
    await proxied.kill()
    await write(page, "/whoami")
    await expect(page.locator(".unsent")).to_contain_text("Sending…")
    await expect(page.get_by_text("Sayso is offline.")).to_be_visible()
    await page.goto("about:blank")
    await proxied.start()
    await until(lambda: find_daemon(proxied.home))
    await page.goto(link.partition("console/")[0])
    await expect(answers.last).to_contain_text("You are local:owner")
    assert (await page.locator(".message .part").all_inner_texts())[:-2] == before
    await expect(button(page, "Approve")).to_be_enabled()
    await button(page, "Approve").press("Enter")
    await expect(answers.last).to_contain_text("Result: ran")
    await expect(page.locator(".card")).to_contain_text("Approved by local:owner")

    await button(page, "New chat").click()
    await expect(page.get_by_text("What should Sayso do?")).to_be_visible()
    await page.keyboard.type("/stat")
    await page.keyboard.press("Tab")
    await expect(box(page)).to_have_value("/status ")
    await write(page, "a fresh start")
    await expect(answers).to_contain_text(["Echo: a fresh start"])
    assert "log.txt" not in model.seen()
    await page.get_by_role("link", name="one two").click()
    await expect(answers.last).to_contain_text("Result: ran")


async def test_a_cards_picture_shows_in_the_chat_and_in_the_inbox(proxied, browse, write_agent):
    await proxied.start(agents={"main": write_agent("main", AGENT)})
    page = await browse(await local_link(proxied))
    await page.locator("input[type=file]").set_input_files(
        [{"name": "poster.png", "mimeType": "image/png", "buffer": plain(RED, (900, 600))}]
    )
    await write(page, do("publish", path="inbox/poster.png"))
    await expect(page.locator(".card")).to_contain_text("Publish inbox/poster.png")
    shown = page.locator(".message:not(.mine) img")
    await expect(shown).to_have_js_property("naturalWidth", 900)
    assert [(await shown.bounding_box())[side] for side in ("width", "height")] == [480, 320]
    await go(page, "Approvals")
    await expect(page.get_by_alt_text("inbox/poster.png")).to_have_js_property("naturalWidth", 900)
