"""The browser's time zone, in real Chromium."""

from playwright.async_api import expect

from tests.chatting import ask


async def test_an_owner_who_never_opens_the_chat_has_the_browsers_zone(daemon, telegram, ask_link, visit):
    await daemon.start(schedules={"timezone": "UTC"})
    owner = await visit(await ask_link()).sign_in()
    await owner.call("me", headers={"X-Time-Zone": "Pacific/Auckland"})
    assert "Pacific/Auckland, as your app or device tells me" in await ask(telegram, "/timezone")


async def test_the_browser_tells_its_zone_and_a_choice_wins(daemon, telegram, ask_link, browse):
    await daemon.start(schedules={"timezone": "UTC"})
    page = await browse(await ask_link(), timezone_id="Pacific/Auckland")

    async def answer(text, expected):
        await page.get_by_label("Message", exact=True).fill(text)
        await page.get_by_label("Message", exact=True).press("Enter")
        await expect(page.get_by_text(expected)).to_be_visible()

    await answer("/schedule remind tomorrow 9am: tea", "09:00 Pacific/Auckland")
    assert "Pacific/Auckland, as your app or device tells me" in await ask(telegram, "/timezone")
    await ask(telegram, "/timezone Lima")
    await answer("/schedule remind tomorrow 10am: cake", "10:00 America/Lima")
    assert "I now go by Pacific/Auckland" in await ask(telegram, "/timezone clear")
    await expect(page.get_by_text("zone are you in")).to_have_count(0)
