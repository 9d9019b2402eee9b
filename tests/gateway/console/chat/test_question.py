"""A question in the console's chat."""

import re

from tests.core.questions.asking import ask

LONG = "The garden room on the second floor, with the piano and the long table"


async def test_a_long_option_fits_a_phone_and_answers_after_a_reload(daemon, browse):
    await daemon.start()
    link = re.search(r"http\S+", (await daemon.cli("console")).out)[0]
    page = await browse(link, viewport={"width": 380, "height": 800})
    await page.get_by_role("link", name="Chat").click()
    await page.get_by_role("textbox").fill(ask("Which room?", ["The library", LONG]))
    await page.get_by_role("button", name="Send").click()
    option = page.get_by_role("button", name=LONG, exact=True)
    await option.wait_for()
    box = await option.bounding_box()
    assert box["x"] + box["width"] <= 380
    await page.reload()
    await option.click()
    await page.get_by_text(f"They chose: {LONG}").wait_for()
