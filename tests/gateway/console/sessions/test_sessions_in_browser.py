"""Finding what someone asked, and following a task, in Chromium."""

import re

from playwright.async_api import expect

from tests.gateway.console.steps import MARKUP, PHONE, button, fits, go, tab_to
from tests.history import ADA, BOB, chat, store_in, turn
from tests.standins.model import do

MAY = 1_620_000_000


async def test_an_owner_finds_what_a_member_asked_by_keyboard_and_lands_on_it(daemon, telegram, browse, ask_link):
    turns = [turn(ADA, f"Note number{number}", at=MAY + number) for number in range(1, 1501)]
    turns[299] = turn(ADA, "The first quince", at=MAY + 300)
    turns[699] = turn(ADA, f"{'A long preamble. ' * 1500}{MARKUP} Quinces are late.", at=MAY + 700)
    others = (op for number in range(60) for op in chat(f"s{number}", turn(BOB, f"Chat {number}", at=MAY), agent="ops"))
    await store_in(daemon, *chat("long", *turns), *others)
    await daemon.start(agents={"ops": {}})
    for text in ("/start", "Is quince jam sweet?"):
        await telegram.say(text, user=telegram.member)
    await telegram.reply("Echo: Is quince", telegram.dm(telegram.member))
    page = await browse(await ask_link(), timezone_id="Asia/Tokyo")
    rows = page.locator("a.found")

    await go(page, "Sessions")
    await expect(rows).to_have_count(50)
    await page.get_by_role("link", name="Older").click()
    await expect(rows).to_have_count(13)
    await page.get_by_label("Person").fill("memb")
    await expect(rows).to_have_text([re.compile(r"Is quince jam sweet\?.*MemberTelegram private chat")])
    await page.get_by_label("Person").fill("")
    await page.get_by_label("Agent").select_option("main")
    await page.get_by_label("To", exact=True).fill("2021-05-03")
    await expect(rows).to_have_count(1)

    await page.locator("main").focus()
    await page.keyboard.press("/")
    await page.keyboard.type("quin")
    await expect(rows.locator("mark")).to_have_text(["Quin"])
    await expect(rows).to_contain_text("<b>bold</b> Quinces are late.")
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    target = page.locator("details[aria-current]")
    for _ in ("from the list", "after a reload"):
        await expect(target.locator(".inside mark")).to_be_in_viewport()
        await expect(page.locator(".turn", has=target).locator("h2")).to_have_text("Turn 700")
        await expect(page.locator(".matches .count")).to_have_text("2 of 2")
        assert await page.locator("main img, main b").count() == 0
        await page.reload()

    await tab_to(page, button(page, "Previous"))
    await page.keyboard.press("Enter")
    await expect(target.locator(".prose")).to_have_text("The first quince")
    await expect(target).to_be_in_viewport()
    await button(page, "Later: 1,190 turns").click()
    await expect(page.get_by_role("heading", name="Turn 311")).to_be_in_viewport()
    await page.get_by_role("link", name="All sessions", exact=True).click()
    await expect(page.get_by_label("Search messages")).to_have_value("quin")
    await expect(rows).to_have_count(1)


async def test_on_a_phone_tasks_are_counted_and_a_late_approval_shows(daemon, telegram, browse, ask_link):
    await daemon.start(model={"price": {"input": 0, "output": 1_000_000}})
    await telegram.say("\n".join(do("task", prompt=prompt) for prompt in ("Count figs", "Count dates", "Count limes")))
    await telegram.reply("Echo: Count limes")
    await telegram.say(do("write_file", path="a.txt", content="kiwi"))
    card = await telegram.card()
    await telegram.say("Are you there?")
    await telegram.reply("Echo: Are you there?")
    page = await browse(await ask_link(), **PHONE)
    await go(page, "Sessions")
    await expect(page.locator("a.found")).to_have_count(4)
    assert await fits(page)
    await page.get_by_label("Kind").select_option("conversation")
    await expect(page.locator("a.found")).to_have_count(1)
    await page.locator("a.found").click()

    call = page.locator("summary", has_text="write_file").filter(has_text="Tool").first
    await expect(call.locator(".pill")).to_have_text("waiting")
    await telegram.click(card, "Approve")
    await expect(call.locator(".pill")).to_have_text("ok")
    await expect(page.locator(".family summary")).to_contain_text(re.compile(r"Tasks and reviews: 3.*\$\d"))
    await page.get_by_role("link", name="Its wait ended in turn 4").click()
    await expect(page.locator("details[aria-current]")).to_contain_text("Wrote a.txt")
    assert await fits(page)

    await page.locator(".turn").get_by_role("link", name="Count dates").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Count dates")
    await page.locator("p", has_text="Part of").get_by_role("link").click()
    await expect(page.locator("details[aria-current]")).to_contain_text("Echo: Count dates")
