"""What all of the console's pages share, in real Chromium: outages, signing in, the person's place, notifications."""

import asyncio
import re
import signal

import aiohttp
import pytest
from playwright.async_api import expect

from deploy.cluster.servers import reserve_port
from sayso.gateway.http.endpoint import find_daemon
from tests.gateway.console.steps import MARKUP, PAGES, PHONE, button, go, tab_to
from tests.standins.model import Answer, do
from tests.standins.server import until


@pytest.fixture
async def steady(daemon):
    """A running daemon that comes back on the same port."""
    return await daemon.start(http={"listen": f"127.0.0.1:{reserve_port()}"})


async def add_jobs(daemon, titles, kind="reminder"):
    endpoint = await until(lambda: find_daemon(daemon.home))
    async with aiohttp.ClientSession(endpoint.url, headers=endpoint.headers, raise_for_status=True) as http:
        for title in titles:
            job = {"when": "every 3h", "text": title, "kind": kind, "deliver": "telegram:1001"}
            await http.post("/schedules", json=job)


async def test_every_page_says_that_a_dead_or_hung_daemon_is_offline(steady, browse, ask_link):
    page = await browse(await ask_link())
    outage = page.get_by_role("alert").filter(has_text="Sayso is offline.")
    await go(page, "Approvals")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await steady.kill()
    await expect(outage).to_be_visible()
    await expect(page.get_by_text("Nothing is waiting")).to_be_hidden()
    for name in PAGES:
        await go(page, name)
        await expect(outage).to_be_visible()
        await expect(page).to_have_title(f"Offline · {name} · Sayso")

    await go(page, "Health")
    await steady.start()
    await expect(outage).to_be_hidden()
    connected = page.locator(".pill", has_text="connected").first
    await expect(connected).to_be_visible()
    steady.process.send_signal(signal.SIGSTOP)
    try:
        await expect(outage).to_be_visible()
        await expect(connected).to_be_hidden()
        await expect(page.get_by_text("nothing is known of its channels")).to_be_visible()
    finally:
        steady.process.send_signal(signal.SIGCONT)
    await expect(connected).to_be_visible()
    await expect(page).to_have_title("Health · Sayso")


async def test_signing_in_can_be_tried_again_and_a_used_link_lets_in_whoever_is_signed_in(steady, browse, ask_link):
    link = await ask_link()
    page = await browse(link, sign_in=False)
    await expect(button(page, "Sign in")).to_be_focused()
    await steady.kill()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("Sayso can't be reached. Try again in a moment.")
    await steady.start()
    await until(lambda: find_daemon(steady.home))
    await page.keyboard.press("Enter")
    await expect(page.locator(".who")).to_contain_text("Owner")

    again = await page.context.new_page()
    await again.goto(link)
    await expect(again.locator(".who")).to_contain_text("Owner")
    assert "signin" not in again.url

    await again.goto(await ask_link())  # An unused link may be someone else's, so it still waits for a press.
    await expect(button(again, "Sign in")).to_be_visible()
    await button(page, "Sign out").click()
    await expect(page.get_by_text("To sign in")).to_be_visible()
    await page.goto(link)
    await button(page, "Sign in").click()
    await expect(page.get_by_role("alert")).to_have_text("This link has been used or has expired.")


async def test_a_page_comes_back_with_its_filter_its_open_rows_and_its_scroll(steady, browse, ask_link):
    await add_jobs(steady, [*(f"water plant {number:02}" for number in range(30)), "feed the cat"])
    page = await browse(await ask_link(), **PHONE)
    await go(page, "Schedules")
    await page.get_by_label("Job or person").fill("WATER")
    await expect(page.locator("details")).to_have_count(30)
    row = page.locator("details", has_text="water plant 25")
    await row.locator("summary").tap()
    scrolled = await page.locator("main").evaluate("main => main.scrollTop")
    assert scrolled > 500

    async def is_as_it_was():
        await expect(page.get_by_label("Job or person")).to_have_value("WATER")
        await expect(page.locator("details")).to_have_count(30)
        await expect(button(row, "Pause")).to_be_visible()
        await expect(page.locator("main")).to_have_js_property("scrollTop", scrolled)

    await go(page, "Approvals")
    await go(page, "Schedules")
    await is_as_it_was()
    await page.reload()
    await is_as_it_was()


async def test_a_double_click_changes_one_job_once_and_a_second_run_is_skipped(steady, model, browse, ask_link):
    await add_jobs(steady, ["first", "second"], "prompt")
    page = await browse(await ask_link())
    await go(page, "Schedules")
    first, second = (page.locator("details", has_text=title) for title in ("first", "second"))
    for row in (first, second):
        await row.locator("summary").click()
    await button(first, "Pause").hover()
    await page.mouse.down()
    await page.mouse.up()
    await expect(button(first, "Resume")).to_be_focused()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)

    model.play(Answer("Done.", hold=(held := asyncio.Event())))
    await tab_to(page, button(second, "Run now"))
    where = await button(second, "Run now").bounding_box()
    await page.keyboard.press("Enter")
    await expect(second.locator(".inside .pill")).to_have_text(["running"])
    assert await button(second, "Run now").bounding_box() == where
    await until(lambda: model.requests)
    await page.keyboard.press("Enter")
    await expect(page.locator("#toast")).to_have_text("Skipped. The run before it had not ended.")
    held.set()
    await expect(second.locator(".inside .pill")).to_have_text(["done", "skipped"])
    await expect(page.locator("summary")).to_have_text([re.compile("first.*paused"), re.compile("second.*active")])
    await expect(first).to_contain_text("Owner's private chat")
    assert len(model.requests) == 1


async def test_a_waiting_card_shows_in_the_title_and_raises_one_notification(steady, telegram, browse, ask_link):
    page = await browse(await ask_link(), permissions=["notifications"])
    await go(page, "Health")

    async def notifications():
        return await page.evaluate(
            """async () => (await (await navigator.serviceWorker.getRegistration("static/"))?.getNotifications() ?? [])
                .map(({ title, body, data }) => [title, body, data.address])"""
        )

    await telegram.say(do("shell", command="touch unannounced"))
    await expect(page).to_have_title("(1) Health · Sayso")
    bell = button(page, "Notify me of new cards")
    await bell.click()
    await expect(bell).to_have_attribute("aria-pressed", "true")
    await page.reload()
    await expect(bell).to_have_attribute("aria-pressed", "true")

    await telegram.say(f"{MARKUP}\n{do('shell', command='touch announced')}", user=telegram.member)
    await expect(page).to_have_title("(2) Health · Sayso")
    assert await until(notifications) == [["Approval needed: shell", "Asked by Member", "#/approvals"]]

    async def are_gone():
        return not await notifications()

    await telegram.click(await telegram.card("touch announced"), "Deny")
    await expect(page).to_have_title("(1) Health · Sayso")
    await until(are_gone)
