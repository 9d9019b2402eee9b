"""The console's pages in real Chromium."""

import asyncio
import io
import re

import aiohttp
import pytest
from aiohttp import web
from PIL import Image
from playwright.async_api import expect

from sayso.gateway.http.endpoint import find_daemon
from tests.core.pictures.samples import AGENT, RED, plain
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.web import Web, local_link

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
PAGES = ("Chat", "Approvals", "Sessions", "Audit", "Schedules", "Health", "Spend")
WORKFLOW = """
from sayso import Agent, Sleep, Workflow

def rest(ctx):
    return Sleep("3d")

agent = Agent(workflows=[Workflow("nap", [rest])])
"""


@pytest.fixture
async def proxied(make_daemon, model):
    """A daemon with no bot token, behind a reverse proxy that adds a prefix."""
    async with Web() as proxy:
        proxy.daemon = make_daemon(model, proxy)
        yield proxy.daemon


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def box(page):
    return page.get_by_label("Message", exact=True)


async def write(page, text):
    await box(page).fill(text)
    await box(page).press("Enter")


async def go(page, name):
    await page.get_by_role("navigation").get_by_role("link", name=name).click()
    await expect(page.locator(f"main.{name.lower()}")).to_be_visible()


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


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
    await expect(page.get_by_alt_text("café.png")).to_have_js_property("naturalWidth", 40)
    assert "> Half done" in model.seen()
    async with page.expect_download() as download:
        await page.get_by_role("button", name="café.png").click()
    assert (await (await download.value).path()).read_bytes() == picture.getvalue()
    await expect(answers.last).to_contain_text("Sent back.")

    await write(page, do("shell", command="echo ran >> log.txt; cat log.txt"))
    await expect(page.locator(".card")).to_contain_text("cat log.txt")
    await proxied.settled()
    before = await page.locator(".message .part").all_inner_texts()
    await proxied.kill()
    await write(page, "/whoami")
    await expect(page.locator(".unsent")).to_contain_text("Sending…")
    await expect(page.get_by_text("Reconnecting…")).to_be_visible()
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
    await page.get_by_label("Conversation").select_option(label="one two")
    await expect(answers.last).to_contain_text("Result: ran")

    await button(page, "Sign out").click()
    await expect(page.get_by_text("To sign in")).to_be_visible()
    await page.goto(link)
    await button(page, "Sign in").click()
    await expect(page.get_by_role("alert")).to_have_text("This link has been used or has expired.")


async def test_the_other_pages_on_a_phone(daemon, telegram, model, browse, ask_link, tmp_path):
    (tmp_path / "agent.py").write_text(WORKFLOW)
    (daemon.workspace("telegram:1002") / "site.conf").write_text("-- old\nkept\n")
    await daemon.start(
        model={"price": {"input": 0, "output": 1_000_000}},  # A dollar a token.
        agents={"main": {"dir": str(tmp_path)}},
        rules=[{"tool": "patch_file", "action": "ask", "reason": "it is shared"}],
    )
    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    page = await browse(await ask_link(), **phone)

    await go(page, "Approvals")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    new = f"{MARKUP} {'wide' * 60}"
    model.play(Answer(calls=[("patch_file", {"path": "site.conf", "old_text": "-- old", "new_text": new})]), "Noted.")
    theirs = await telegram.say(MARKUP, user=telegram.member)
    await expect(page.locator(".added")).to_have_text(f"+{new}")
    await expect(page.locator(".removed")).to_have_text("--- old")
    assert len({await style(page.locator(f".line.{kind}"), "color") for kind in ("added", "removed", "hunk")}) == 3
    await expect(page).to_have_title("(1) Approvals · Sayso")
    assert await page.locator("pre").evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    await page.get_by_label("Reason").fill("not today")
    await button(page, "Deny").click()
    await expect(page.locator(".card")).to_contain_text("Denied by Owner (telegram:1001): not today")
    await telegram.reply("Noted.", theirs)
    assert "not today" in model.seen()

    await go(page, "Sessions")
    await page.get_by_role("link", name=MARKUP).click()
    await expect(page.locator(".kind")).to_have_text(["Message", "Model", "Tool", "Model"])
    await expect(page.locator("summary").nth(2)).to_contain_text(re.compile(r"patch_file.*waited \d.*denied"))
    await expect(page.locator(".stats")).to_contain_text("Cost$3.00")  # The server counts 1 token, and then 2.
    assert await page.locator("main img, main b").count() == 0

    await go(page, "Spend")
    await expect(page.locator(".day i")).to_have_attribute("title", re.compile(r"telegram:1002: \$3\.00"))
    assert (await page.locator(".day i").bounding_box())["height"] > 200

    await go(page, "Audit")
    await expect(page.locator("summary")).to_contain_text("denied by Owner (telegram:1001)")
    await page.get_by_label("Tool name").fill("shell")
    await expect(page.get_by_text("No tool call matches.")).to_be_visible()
    model.play(Answer(calls=[("shell", {"command": "curl http://b.example.org", "hosts": ["a.example.org"]})]), "No.")
    await telegram.say("Fetch it.")
    await telegram.click(await telegram.card("curl"), "Approve")
    await page.get_by_label("Host").fill("https://")
    await expect(page.get_by_text("is not a host")).to_be_visible()
    await page.get_by_label("Host").fill("b.example.org")
    await page.locator("summary").click()
    await expect(page.locator(".inside")).to_contain_text(re.compile(r"b\.example\.org:80\s*refused 1 time"))

    endpoint, job = find_daemon(daemon.home), {"when": "in 3h", "text": MARKUP, "kind": "reminder"}
    async with aiohttp.ClientSession(endpoint.url, headers=endpoint.headers, raise_for_status=True) as http:
        await http.post("/schedules", json=job | {"deliver": "telegram:1001"})
        await http.post("/workflows/runs", json={"workflow": "nap"})
    await go(page, "Schedules")
    await page.get_by_text(MARKUP).click()
    await button(page, "Run now").click()
    await telegram.reply("onerror")
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()
    await page.get_by_text("nap", exact=True).click()
    await button(page, "Stop").click()
    await expect(page.locator("summary .pill")).to_have_text(["paused", "stopped"])

    async def refuse(_):
        return web.json_response({"ok": False, "error_code": 403, "description": "Forbidden: blocked"}, status=403)

    telegram.disturb("signin", refuse)
    await telegram.say("/console")
    await go(page, "Health")
    await expect(page.locator(".row", has_text="last worked").first).to_contain_text(re.compile("Telegram.*connected"))
    await expect(page.locator(".row", has_text="Forbidden: blocked")).to_contain_text("#signin=[hidden]")
    await button(page, "Retry").click()
    await telegram.reply("#signin=", count=2)
    await expect(page.get_by_text("No message has failed.")).to_be_visible()

    for name in PAGES:
        await go(page, name)
        await page.locator("main :is(.list, .empty, .welcome)").first.wait_for()
        assert await page.evaluate("[...document.querySelectorAll('html, main, nav')].every(e => e.scrollWidth <= 360)")
        assert await page.locator("main img, main b").count() == 0
    dark = await style(page.locator("body"), "backgroundColor")
    await button(page, "Switch between light and dark").click()
    await page.reload()
    assert (dark, await style(page.locator("body"), "backgroundColor")) == ("rgb(21, 24, 28)", "rgb(255, 255, 255)")


async def test_a_cards_picture_shows_in_the_chat_and_in_the_inbox(proxied, browse, write_agent):
    await proxied.start(agents={"main": write_agent("main", AGENT)})
    page = await browse(await local_link(proxied))
    await page.locator("input[type=file]").set_input_files(
        [{"name": "poster.png", "mimeType": "image/png", "buffer": plain(RED, (900, 600))}]
    )
    await write(page, do("publish", path="inbox/poster.png"))
    await expect(page.locator(".card")).to_contain_text("Publish inbox/poster.png")
    await expect(page.locator(".log img")).to_have_js_property("naturalWidth", 900)
    assert [(await page.locator(".log img").bounding_box())[side] for side in ("width", "height")] == [480, 320]
    await go(page, "Approvals")
    await expect(page.get_by_alt_text("inbox/poster.png")).to_have_js_property("naturalWidth", 900)
