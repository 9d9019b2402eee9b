"""What Chromium shows of a reply."""

from playwright.async_api import expect

from tests.channels.readers import characters
from tests.channels.replies import LOOKALIKES
from tests.standins.web import Web, local_link


async def test_the_page_shows_every_character(make_daemon, model, browse):
    text = "\n".join(LOOKALIKES)
    model.play(f"{text}\n\n- 3\n\n这是**「重点」**内容")
    async with Web() as proxy:
        proxy.daemon = await make_daemon(model, proxy).start()
        page = await browse(await local_link(proxy.daemon))
        await page.get_by_label("Message", exact=True).fill("go")
        await page.keyboard.press("Enter")
        answer = page.locator(".message:not(.mine, .draft)")
        await expect(answer.locator("strong")).to_have_text("「重点」")
        assert characters(await answer.locator(".part").inner_text()) == characters(f"{text} 3 这是「重点」内容")
        await expect(answer.get_by_role("listitem")).to_have_css("list-style-type", '"- "')

        await answer.get_by_role("button", name="Reply").click()
        await expect(page.get_by_text("Reply to: 2*3*4 = 24")).to_contain_text("…")
