"""Tables, headings, lists and code in the console's chat."""

from playwright.async_api import expect

from sayso.channels.document import CARD_MARK
from sayso.channels.markdown.blocks import parse
from sayso.channels.split import split
from tests.gateway.console.steps import MARKUP, PHONE, box, button, fits, style
from tests.standins.model import do
from tests.standins.web import local_link

ANSWER = f"""# Harvest
## This week
See https://example.org/a_(b)?c=d, and `https://example.org/code`.

| Fruit | Note | Kilos |
|:--|:-:|--:|
| **Plums** | [ripe](https://example.org/) | 12 |
| `a|b` | {MARKUP} | 3.5 |

- [x] Pick
- [ ] Press
  1. Wash
  2. Crush

     Gently.
- Rest

7. Seventh

> Quoted
> - within

---

```python
print("hi")
```
"""


async def test_an_answer_has_real_tables_headings_and_lists_on_a_phone(daemon, model, browse):
    await daemon.start()
    page = await browse(await local_link(daemon), **PHONE, permissions=["clipboard-read", "clipboard-write"])
    model.play(ANSWER)
    await box(page).fill("go")
    await button(page, "Send").tap()
    answer = page.locator(".message:not(.mine)")
    await expect(answer.get_by_role("columnheader")).to_have_text(["Fruit", "Note", "Kilos"])
    cells = answer.get_by_role("cell")
    await expect(cells).to_have_text(["Plums", "ripe", "12", "a|b", MARKUP, "3.5"])
    assert [await style(cell, "textAlign") for cell in (await cells.all())[:3]] == ["left", "center", "right"]
    await expect(cells.locator("strong, a, code, img, b")).to_have_text(["Plums", "ripe", "a|b"])
    await expect(answer.get_by_role("link")).to_have_text(["https://example.org/a_(b)?c=d", "ripe"])
    sizes = [float((await style(answer.locator(tag).first, "fontSize"))[:-2]) for tag in ("h2", "h3", "p")]
    assert sizes[0] > sizes[1] > sizes[2]
    assert [await each.is_checked() for each in await answer.get_by_role("checkbox").all()] == [True, False]
    await expect(answer.locator(".part > ul > li > p")).to_have_text(["Pick", "Press", "Rest"])
    await expect(answer.locator("ul ol > li")).to_have_text(["Wash", "CrushGently."])
    await expect(answer.locator(".part > ol > li")).to_have_attribute("value", "7")
    await expect(answer.locator("blockquote li")).to_have_text("within")
    await expect(answer.get_by_role("separator")).to_have_count(1)
    await button(answer, "Copy").tap()
    await expect(button(answer, "Copied")).to_be_visible()
    assert await page.evaluate("navigator.clipboard.readText()") == 'print("hi")'
    assert await fits(page)


async def test_a_card_expires_in_the_zone_of_someone_who_has_never_written(daemon, telegram, browse):
    await daemon.start(access={"owners": []}, schedules={"timezone": "UTC"})
    page = await browse(await local_link(daemon), timezone_id="Pacific/Auckland")
    await expect(page.get_by_text("What should Sayso do?")).to_be_visible()
    await telegram.say(do("shell", command="touch it"), user=telegram.member)
    await expect(page.locator(".card")).to_contain_text("Pacific/Auckland")


def test_no_cell_poses_as_a_card_and_a_table_that_is_cut_goes_as_text():
    (table,) = parse(f"| a | b |\n|-|-|\n| {CARD_MARK} | d |" + "\n| one | two |" * 50)
    assert [cell[0].text for cell in table.grid.rows[1]] == ["🔒", "d"]
    pieces = [block for part in split([table], 200, lambda block: len(block.text)) for block in part]
    assert len(pieces) > 1 and not any(piece.grid for piece in pieces)
