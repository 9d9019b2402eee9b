"""The page of what has been allowed, in real Chromium."""

from playwright.async_api import expect

from tests.gateway.console.steps import MARKUP, PHONE, button, fits, go, tab_to


def section(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def test_an_owner_gives_an_offered_grant_and_revokes_others(allowing, daemon, telegram, ask_link, browse):
    await allowing.start(sandbox={"hosts": ["packages.example.org"]})
    await daemon.cli("people", "add", "telegram:1003")
    for tap in ("Approve", "Approve", "Deny", "Approve"):
        await allowing.run("touch f{n}", tap, user=telegram.member)
    for command in (f"echo hi > '{MARKUP}'", "mkdir d", "rmdir d"):
        await allowing.run(command, "Always allow")
    page = await browse(await ask_link())
    await go(page, "Allowed")
    grants, outcome = section(page, "Grants").locator(".row"), page.locator(".outcome")
    repeats = section(page, "Approved again and again")
    await expect(repeats).to_contain_text("touch *Approved 3 timesfor Memberin Member's private chat")
    await expect(repeats).to_contain_text("It would also have allowed 1 denied request.")
    await expect(section(page, "Hosts")).to_contain_text("From the config")
    await expect(grants.filter(has_text=MARKUP)).to_contain_text("Given by Owner")
    assert await page.locator("main img, main b").count() == 0

    count = await grants.count()
    await grants.first.get_by_role("button").hover()
    await page.mouse.down()
    await page.mouse.up()
    await expect(grants).to_have_count(count - 1)
    await page.mouse.down(click_count=2)  # The next row has moved under the pointer.
    await page.mouse.up(click_count=2)

    await tab_to(page, button(repeats, "Always allow: touch *, for Member"))
    questions = []
    page.once("dialog", lambda dialog: questions.append(dialog.message) or dialog.accept())
    await page.keyboard.press("Enter")
    await expect(outcome).to_contain_text("Allowed for Member from now on: touch *.")
    assert "for Member (telegram:1002)" in questions[0] and "1 denied request" in questions[0]
    await expect(repeats).to_be_hidden()
    await expect(grants.first).to_contain_text("Not used yet")
    await expect(grants).to_have_count(count)
    await allowing.run("touch spared", user=telegram.member)
    await expect(grants.first).to_contain_text("Last used")

    phone = await browse(await ask_link(), **PHONE)
    await go(phone, "Allowed")
    await expect(section(phone, "Grants")).to_contain_text(MARKUP)
    assert await fits(phone)
    await phone.get_by_role("link", name="People").click()
    await phone.get_by_label("Person, host or pattern").fill("1003")
    await phone.reload()
    await expect(phone.locator(".row")).to_have_count(1)
    phone.once("dialog", lambda dialog: dialog.dismiss())
    await button(phone, "Remove: telegram:1003").click()
    assert await allowing.row("people", "telegram:1003")
    phone.once("dialog", lambda dialog: dialog.accept())
    await button(phone, "Remove: telegram:1003").click()
    await expect(phone.locator(".outcome")).to_contain_text("telegram:1003 no longer has access.")
    await expect(phone.get_by_text("Nothing matches.")).to_be_visible()

    await daemon.kill()
    await grants.first.get_by_role("button").click()
    await expect(outcome).to_contain_text("Sayso can't be reached.")
    await expect(grants).to_have_count(count)


async def test_the_audit_says_which_files_a_draft_changed_and_has_peoples_ids(allowing, drafting, ask_link, browse):
    await allowing.start()
    await drafting.turn("touch plum pear")
    await drafting.decide()
    page = await browse(await ask_link())
    await go(page, "Audit")
    await page.get_by_text("apply_draft pear, plum").click()
    await expect(page.get_by_text("Decided by telegram:1001")).to_be_visible()
