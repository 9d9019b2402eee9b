"""What a person does on the console's pages."""

from playwright.async_api import expect

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
PAGES = ("Chat", "Approvals", "Sessions", "Allowed", "Memory", "Skills", "Audit", "Schedules", "Health", "Spend")
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def box(page):
    return page.get_by_label("Message", exact=True)


async def write(page, text):
    await box(page).fill(text)
    await box(page).press("Enter")


async def go(page, name):
    pages = page.get_by_role("navigation", name="Pages")
    await pages.wait_for()
    link = pages.get_by_role("link", name=name)
    if not await link.is_visible():
        await button(pages, "More").click()
    await link.click()
    await expect(page.locator(f"main.{name.lower()}")).to_be_visible()


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


async def fits(page):
    """Whether nothing makes the page scroll sideways."""
    return await page.evaluate(
        "[...document.querySelectorAll('html, main, nav')].every(e => e.scrollWidth <= innerWidth)"
    )


async def tab_to(page, target):
    """Presses Tab until the keyboard is at the target."""
    await target.wait_for()
    for _ in range(200):
        if await target.evaluate("element => element === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError("The keyboard never gets there.")
