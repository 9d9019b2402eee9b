import re
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.standins.web import Visitor, Web


@pytest.fixture
async def proxied(make_daemon, model):
    """A daemon with no bot token, behind a reverse proxy that adds a prefix."""
    async with Web() as proxy:
        proxy.daemon = make_daemon(model, proxy)
        yield proxy.daemon


@pytest.fixture
async def visit():
    """Makes HTTP clients from sign-in links, not yet signed in."""
    made = []

    def make(link):
        made.append(Visitor(link))
        return made[-1]

    yield make
    for visitor in made:
        await visitor.http.close()


@pytest.fixture
def ask_link(telegram):
    """Gets a sign-in link as a person on Telegram would."""

    async def ask(user=None):
        place = telegram.dm(user)
        before = sum("#signin=" in text for text in telegram.texts(place))
        await telegram.say("/console", user=user)
        return re.search(r"http\S+", (await telegram.reply("#signin=", place, count=before + 1)).text)[0]

    return ask


@pytest.fixture
async def browse(needs):
    """Opens a link in a fresh Chromium profile, and signs in. A script error or a breach of the CSP fails the test."""
    needs(chromium := shutil.which("chromium"), "chromium")
    expect.set_options(timeout=30_000)
    troubles = []

    async def open_link(link, *, sign_in=True, **options):
        tabs = await browser.new_context(locale="en-US", **options)
        origin = "/".join(link.split("/")[:3])
        tabs.on("weberror", lambda raised: troubles.append(raised.error.stack))
        tabs.on("console", lambda said: re.search("Security Policy|Trusted", said.text) and troubles.append(said.text))
        tabs.on("request", lambda sent: origin in sent.url[: len(origin) + 5] or troubles.append(sent.url))
        page = await tabs.new_page()
        await page.goto(link)
        if sign_in:
            await page.get_by_role("button", name="Sign in").click()
            await page.get_by_role("navigation", name="Pages").wait_for()
        return page

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        yield open_link
        await browser.close()
    assert not troubles
