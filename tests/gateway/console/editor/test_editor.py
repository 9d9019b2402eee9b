"""Memory and skills in real Chromium."""

from playwright.async_api import expect

from tests.chatting import ask, system
from tests.core.memory.remembering import remember, save
from tests.drafting import fill
from tests.gateway.console.editor.editing import OWNERS_CHAT, notes, skill
from tests.gateway.console.steps import MARKUP, PHONE, button, fits, go, tab_to
from tests.standins.web import local_link


def text(page):
    return page.locator(".editor").get_by_role("textbox")


def says(page, words):
    return expect(page.locator("main")).to_contain_text(words)


async def test_notes_are_edited_on_a_phone_and_nothing_is_lost(daemon, telegram, model, browse):
    path = notes(daemon, OWNERS_CHAT, f"- Le café est fermé à Noël\r\n- {MARKUP}\r\n".encode("cp1252"))
    await daemon.start()
    await ask(telegram, "hi")
    page = await browse(await local_link(daemon), **PHONE)
    await go(page, "Memory")
    await page.get_by_role("searchbox").fill("owner")
    await page.get_by_role("link", name="Chat notes").click()
    opened = f"- Le café est fermé à Noël\n- {MARKUP}\n"
    await expect(page.get_by_label("MEMORY.md")).to_have_value(opened)
    await text(page).fill(f"{opened}- Mine 🍐\n")

    await go(page, "Health")
    await save(telegram, remember("memory", "The agent's"))
    await go(page, "Memory")
    await page.reload()
    await expect(text(page)).to_have_value(f"{opened}- Mine 🍐\n")
    await expect(page.get_by_role("region", name="The other version")).to_contain_text("+- The agent's")
    await button(page, "Save").click()
    await expect(page.get_by_role("region", name="The other version")).to_be_focused()
    assert b"Mine" not in path.read_bytes() and await fits(page)
    await button(page, "Combine both").click()
    both = f"{opened}- Mine 🍐\n- The agent's\n"
    await expect(text(page)).to_have_value(both)
    await button(page, "Save").click()
    await button(page, "Save as UTF-8").click()
    await says(page, "Saved.")
    assert path.read_bytes() == both.replace("\n", "\r\n").encode()
    await says(page, "Who saved what")
    await ask(telegram, "hi")
    assert "Mine 🍐" in system(model.requests[-1])

    page.once("dialog", lambda dialog: dialog.dismiss())
    await button(page, "Remove all").click()
    assert path.exists()
    page.once("dialog", lambda dialog: dialog.accept())
    await button(page, "Remove all").click()
    await expect(text(page)).to_have_value("")
    assert not path.exists()
    await button(page, "Put back").click()
    await expect(text(page)).to_have_value(both)

    await daemon.kill()
    await text(page).fill("- Typed in an outage")
    await button(page, "Save").click()
    await says(page, "Not saved. Sayso can't be reached.")
    await expect(text(page)).to_have_value("- Typed in an outage")
    assert await page.locator("main img, main b").count() == 0


async def test_skills_are_made_and_overridden_by_keyboard_and_two_tabs_lose_nothing(daemon, telegram, model, browse):
    fill(daemon.home / "skills", {"broken/SKILL.md": MARKUP})
    await daemon.start()
    await ask(telegram, "hi")
    page = await browse(await local_link(daemon))

    async def press(target):
        await tab_to(page, target)
        await page.keyboard.press("Enter")

    await go(page, "Skills")
    await expect(page.get_by_role("link", name="broken")).to_contain_text("must start with")
    await press(button(page, "New"))
    await expect(page.get_by_label("Name", exact=True)).to_be_focused()
    await page.keyboard.type("Ship site\n")
    await tab_to(page, page.get_by_label("SKILL.md"))
    await page.keyboard.press("Control+s")
    await says(page, "Not saved. The front matter has no `description`.")
    await text(page).fill(skill("ship-site", "Run make.", "Ships it."))
    await press(page.get_by_role("link", name="All skills"))
    await press(page.get_by_role("link", name="ship-site"))
    await button(page, "Save").wait_for()
    await page.keyboard.press("Control+s")
    await says(page, "Saved.")
    await ask(telegram, "hi")
    assert "- ship-site: Ships it." in system(model.requests[-1])

    other, path = await page.context.new_page(), daemon.home / "skills/ship-site/SKILL.md"
    await other.goto(page.url)
    await text(other).fill(skill("ship-site", "Run theirs."))
    await text(page).fill(skill("ship-site", "Run mine."))
    async with other.expect_event("dialog") as warning:  # The browser keeps only the other tab's text.
        await other.evaluate("setTimeout(() => location.reload())")
    async with other.expect_event("load"):
        await (await warning.value).accept()
    await expect(text(other)).to_have_value(skill("ship-site", "Run theirs."))
    await text(other).press("Meta+s")
    await says(other, "Saved.")
    await other.close()
    await text(page).press("Control+s")
    await expect(page.get_by_role("region", name="The other version")).to_contain_text("+Run theirs.")
    await expect(button(page, "Combine both")).to_be_hidden()
    await press(button(page, "Save mine over it"))
    await says(page, "Saved.")
    assert "Run mine." in path.read_text()
    await press(button(page, "Undo"))
    await expect(text(page)).to_have_value(skill("ship-site", "Run theirs."))
    await press(button(page, "Discard changes"))

    await tab_to(page, page.get_by_label("New file"))
    await page.keyboard.type("references/api.md\n")
    await page.get_by_label("references/api.md").fill("The API.")
    await page.keyboard.press("Control+s")
    await says(page, "Saved.")
    await press(page.get_by_role("link", name="SKILL.md"))
    page.once("dialog", lambda dialog: dialog.accept())
    await press(button(page, "Remove the skill"))
    await button(page, "Put back").wait_for()
    assert not path.exists()
    await press(button(page, "Put back"))
    await page.get_by_role("link", name="ship-site").wait_for()
    assert (path.parent / "references/api.md").read_text() == "The API."

    await press(page.get_by_role("link", name="write-skill"))
    await says(page, "It comes with Sayso")
    await expect(text(page)).not_to_be_editable()
    await press(button(page, "Make a copy"))
    await says(page, "Overrides: Bundled")
    await expect(text(page)).to_be_editable()


async def test_undo_and_a_second_tab_lose_nobodys_text(daemon, telegram, browse):
    path = notes(daemon, OWNERS_CHAT, "- One\n")
    await daemon.start()
    page = await browse(await local_link(daemon))
    await go(page, "Memory")
    await page.get_by_role("link", name="Chat notes").click()
    await expect(text(page)).to_have_value("- One\n")
    await text(page).fill("- One\n- Mine\n")
    await save(telegram, remember("memory", "The agent's"))
    for choice in ("Drop mine", "Combine both"):
        await button(page, choice).click()
        await button(page, "Undo").click()
        await expect(text(page)).to_have_value("- One\n- Mine\n")
        await button(page, "Save").click()
        await expect(page.get_by_role("region", name="The other version")).to_be_focused()
    assert path.read_text() == "- One\n- The agent's\n"
    await button(page, "Drop mine").click()

    for other_types_last in (True, False):
        other = await page.context.new_page()
        await other.goto(page.url)
        await expect(text(other)).to_have_value(path.read_text())
        for tab in (page, other) if other_types_last else (other, page):
            await text(tab).fill("- Typed in other" if tab is other else "- Discarded")
        await button(page, "Discard changes").click()
        async with other.expect_event("close"):
            await other.close(run_before_unload=True)
        await page.reload()
        await expect(text(page)).to_have_value("- Typed in other")
        await button(page, "Discard changes").click()
