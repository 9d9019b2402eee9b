"""The console's audit page gives an incident's page, which a browser then shows with nothing but that file."""

from playwright.async_api import expect

from tests.auditing import Page, incident
from tests.core.policy.deciding import short_id
from tests.standins.model import Answer, do

MARKUP = '</pre><img src="http://example.org/x" onerror="alert(1)">'
BACKGROUND = "getComputedStyle(document.documentElement).backgroundColor"


async def test_an_owner_finds_a_rules_calls_and_saves_the_page(daemon, telegram, model, ask_link, browse, tmp_path):
    await daemon.start(rules=[{"name": "prod-restart", "action": "ask", "command": "touch"}])
    await telegram.say(do("shell", command="echo other"))
    await telegram.reply("other")
    model.play(Answer(MARKUP, calls=[("shell", {"command": f"touch {'long' * 50}"})]), "Done.")
    await telegram.say("Restart it.")
    await telegram.click(card := await telegram.card("touch"), "Approve")
    await daemon.settled()

    console = await browse(await ask_link(), timezone_id="Asia/Tokyo")
    await console.get_by_role("navigation").get_by_role("link", name="Audit").click()
    await expect(console.locator("summary")).to_have_count(2)
    await console.get_by_label("Rule's name").fill("prod-*")
    await expect(console.locator("summary")).to_have_count(1)
    await expect(console.locator("summary")).to_contain_text("prod-restart")
    await console.locator("summary").click()
    await expect(console.locator(".inside")).to_contain_text('command = "touch"')
    await expect(console.locator(".inside")).to_contain_text(MARKUP)
    async with console.expect_download() as download:
        await console.get_by_role("button", name="Save the incident's page").click()
    await (await download.value).save_as(saved := tmp_path / "saved.html")
    assert Page(saved.read_text()).events == (await incident(daemon, short_id(card))).events
    assert "Asia/Tokyo" in saved.read_text()

    phone = await console.context.browser.new_page(viewport={"width": 360, "height": 700}, color_scheme="dark")
    fetched = []
    phone.on("request", lambda request: fetched.append(request.url))
    await phone.goto(saved.as_uri())
    await expect(phone.locator(".words").first).to_contain_text(MARKUP)
    assert fetched == [saved.as_uri()]
    assert await phone.evaluate("document.documentElement.scrollWidth") <= 360
    assert await phone.evaluate(BACKGROUND) == "rgb(21, 24, 28)"
    await phone.emulate_media(media="print")
    assert await phone.evaluate(BACKGROUND) == "rgb(255, 255, 255)"
