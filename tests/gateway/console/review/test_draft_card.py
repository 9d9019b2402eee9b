"""A draft in the console."""

import re

from tests.standins.server import until


async def test_the_console_shows_the_card_and_one_turn(drafting, browse):
    daemon = await drafting.daemon.start()
    await drafting.turn("echo kiwi > a.txt; echo '++ plum' > b.txt")
    page = await browse(re.search(r"http\S+", (await daemon.cli("console")).out)[0])
    await page.get_by_role("link", name="Approvals").click()
    await page.locator(".added", has_text="+kiwi").wait_for()
    assert await page.locator(".added, .removed").all_text_contents() == ["+kiwi\n", "+++ plum\n"]
    await page.get_by_role("button", name="Approve", exact=True).click()
    await until((drafting.workspace / "a.txt").exists)
    await daemon.settled()
    await page.get_by_role("link", name="Sessions").click()
    await page.get_by_role("link", name="Go on.").click()
    await page.get_by_text("apply_draft {}").wait_for()
    assert await page.get_by_text(re.compile(r"^Turn \d")).all_inner_texts() == ["Turn 1"]
