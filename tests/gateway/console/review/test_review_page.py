"""Reviewing a draft, in real Chromium."""

import os

from playwright.async_api import expect

from tests.core.drafts.programs import run
from tests.drafting import Drafting, make_repository, overlay_works
from tests.gateway.console.review.reviewing import last_words, png
from tests.gateway.console.steps import MARKUP, PHONE, button, fits, go, tab_to, write
from tests.standins.server import until
from tests.standins.web import local_link

CART = "def total(prices):\n    amount = sum(prices)\n    return amount\n"


def file_in(page, name):
    return page.locator("details", has=page.get_by_role("heading", name=name, exact=True))


async def test_an_owner_reviews_a_members_draft_and_has_it_revised(drafting, telegram, model, ask_link, browse):
    make_repository(drafting.workspace, {"cart.py": CART, "old.txt": "notes\n"})
    (drafting.workspace / "logo.png").write_bytes(png("red", (200, 120)))
    (drafting.workspace / "icon.png").write_bytes(png("green"))
    (drafting.workspace / "blue").write_bytes(png("blue", (160, 160)))
    daemon = await drafting.daemon.start()
    await drafting.turn(
        "sed -i 's/return amount/return max(amount, 0)/' cart.py; git commit -qam 'Keep totals positive' -m 'Refunds.'",
        f"cp blue logo.png; rm old.txt; mkdir docs; printf '%s\\342\\200\\256\\n' '{MARKUP}' > docs/page.html",
        "printf 'a\\0b' > icon.png; sh -c 'echo 1 test failed; exit 1'",
        user=telegram.member,
        place=telegram.group(),
    )
    page = await browse(await ask_link(), viewport={"width": 1360, "height": 900})
    await go(page, "Approvals")
    await page.get_by_role("link", name="Review the draft").click()
    cart = file_in(page, "cart.py")
    await expect(cart.locator(".added mark")).to_have_text("max(amount, 0)")
    await expect(page.locator(".card")).to_contain_text("Deleted: old.txt")
    await expect(page.locator(".card")).to_contain_text("in ops")
    await expect(page.get_by_text("your grants and logins are not used")).to_be_attached()
    await expect(file_in(page, "docs/page.html").locator(".added .text")).to_have_text(f"{MARKUP}U+202E")
    await file_in(page, "logo.png").scroll_into_view_if_needed()
    await expect(page.get_by_alt_text("logo.png, before")).to_have_js_property("naturalWidth", 200)
    await expect(page.get_by_alt_text("logo.png, after")).to_have_js_property("naturalWidth", 160)
    await expect(file_in(page, "icon.png").locator("figure.after")).to_contain_text("This version is not a picture.")

    await button(page, "Commits 1").click()
    await expect(page.get_by_text("Refunds.", exact=True)).to_be_visible()
    await button(page, "Commands").click()
    await page.locator("summary", has_text="exit 1").last.click()
    await expect(page.get_by_label("Output").last).to_contain_text("1 test failed")
    await button(page, "Files 5").click()

    await button(cart, "Comment on line 3").click()
    await page.keyboard.type("Round it too.")
    await button(file_in(page, "old.txt"), "Comment on this file").click()
    await page.keyboard.type("Keep this.")
    await page.get_by_label("Comment on the whole draft").fill("Nearly there.")
    await page.reload()
    await expect(cart.get_by_label("Comment on cart.py, line 3")).to_have_value("Round it too.")
    await button(page, "3 comments to send").click()

    model.play(run("sed -i 's/max(amount, 0)/round(&)/' cart.py; git checkout -q old.txt"), "Rounded, and kept.")
    await button(page, "Send to the agent").click()
    await page.get_by_role("link", name="Review the newer card").wait_for()
    assert last_words(model).endswith(
        "> cart.py, line 3: return max(amount, 0)\nRound it too.\n\n> old.txt\nKeep this.\n\nNearly there."
    )
    await expect(page.locator("[data-comment]")).to_have_count(0)
    await expect(button(page, "Approve")).to_have_count(0)
    await page.get_by_role("link", name="Review the newer card").click()
    await expect(page.get_by_text("1 file revised since")).to_be_visible()
    await page.get_by_label("Kind of file").select_option("revised")
    await expect(page.locator("details h2")).to_have_text(["cart.py", "cart.py"])  # The file, and its commit.
    await button(page, "Approve").click()
    await expect(page.get_by_text("This card was approved.")).to_be_visible()
    await daemon.settled()
    assert ("round(max(amount, 0))" in drafting.read("cart.py"), drafting.read("old.txt")) == (True, "notes\n")


async def test_many_files_on_a_phone_and_by_keyboard(drafting, model, browse):
    daemon = await drafting.daemon.start()
    await drafting.turn("mkdir src; for n in $(seq 10 54); do echo part $n > src/part$n.py; done; seq 400 > src/zz")
    page = await browse(await local_link(daemon), **PHONE)
    await go(page, "Approvals")
    await page.get_by_role("link", name="Review the draft").click()
    await expect(page.get_by_text("1 to 20 of 46")).to_be_attached()
    assert await fits(page)

    await page.keyboard.press("/")
    await page.keyboard.type("ZZ")
    await expect(page.locator("details h2")).to_have_text(["src/zz"])
    await tab_to(page, button(page, "Show more"))
    await page.keyboard.press("Enter")
    await expect(button(page, "Comment on line 400")).to_be_attached()
    await page.keyboard.press("End")
    await page.keyboard.press("ArrowUp")
    await page.keyboard.press("Enter")
    await page.keyboard.type("Why 399?")
    await page.keyboard.press("Escape")
    await expect(button(page, "Comment on line 399")).to_be_focused()

    await page.get_by_label("Filter files").fill("")
    await expect(page.locator("details h2")).to_have_count(20)
    names = await page.locator(".file-index button").evaluate_all("all => all.map(each => each.title)")
    await page.get_by_title(names[19], exact=True).click()
    await page.keyboard.press("j")
    await expect(file_in(page, names[20]).locator("summary")).to_be_focused()
    await page.reload()
    await expect(file_in(page, names[20])).to_be_in_viewport()

    await drafting.turn("seq 500 > src/zz")
    await page.get_by_role("link", name="Review the newer card").click()
    await expect(page.get_by_text("src/zz, line 399, which has changed since")).to_be_attached()
    page.once("dialog", lambda dialog: dialog.dismiss())
    await button(page, "Approve").click()
    await page.keyboard.press("c")
    assert await fits(page)
    model.play("It is a test file.")
    await tab_to(page, button(page, "Send to the agent"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("It is a test file.")).to_be_visible()
    assert "> src/zz, line 399 (in an earlier version): 399\nWhy 399?" in last_words(model)
    assert not os.listdir(drafting.workspace)


async def test_unsent_comments_wait_for_their_writer_and_reach_no_other_owner(drafting, ask_link, browse):
    daemon = await drafting.daemon.start()
    await drafting.turn("echo kiwi > a.txt")
    page = await browse(await ask_link())
    comment = page.get_by_label("Comment on the whole draft")

    async def open_review():
        await go(page, "Approvals")
        await page.get_by_role("link", name="Review the draft").click()

    await open_review()
    await comment.fill("Not sure about this.")
    await expect(comment).to_have_css("outline-style", "solid")
    for link, kept in [(await local_link(daemon), ""), (await ask_link(), "Not sure about this.")]:
        await page.goto(link)
        await button(page, "Sign in").click()
        await open_review()
        await expect(comment).to_have_value(kept)


async def test_the_consoles_own_chat_leads_to_the_review_and_hears_the_revision(daemon, model, browse, needs):
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    drafting = Drafting(daemon, None, model)
    await daemon.start()
    page = await browse(await local_link(daemon))
    model.play(run("echo kiwi > a.txt"), "Made it.", run("echo mango > a.txt"), "It is a mango now.")
    await write(page, "Make a file.")
    await page.get_by_role("link", name="Review the draft").click()
    await page.get_by_label("Comment on the whole draft").fill("Mango, please.")
    await expect(page.get_by_text("with your rights")).to_be_attached()

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route("**/comments", lose_the_answer, times=1)
    await button(page, "Send to the agent").click()
    await page.get_by_role("link", name="Review the newer card").click()
    await expect(page.get_by_text("1 file revised since")).to_be_visible()
    await expect(page.get_by_label("Comment on the whole draft")).to_have_value("Mango, please.")
    await button(page, "Send to the agent").click()
    await expect(page.get_by_label("Comment on the whole draft")).to_have_value("")
    await daemon.settled()
    assert last_words(model).count("Mango, please.") == 1
    await go(page, "Chat")
    await expect(page.get_by_text("Mango, please.")).to_be_visible()
    await expect(page.get_by_role("link", name="Review the draft")).to_have_count(2)
    await button(page, "Approve").click()
    await until(lambda: (drafting.workspace / "a.txt").exists())
    assert drafting.read("a.txt") == "mango\n"

    await page.goto(f"{page.url.partition('#')[0]}#/review/0123456789")
    await expect(page.get_by_text("There is no such card.")).to_be_visible()
