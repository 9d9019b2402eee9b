"""The console's pages in real Chromium."""

import re

import aiohttp
from aiohttp import web
from playwright.async_api import expect

from sayso.gateway.http.endpoint import find_daemon
from tests.gateway.console.steps import MARKUP, PAGES, button, go, style
from tests.standins.model import Answer

WORKFLOW = """
from sayso import Agent, Sleep, Workflow

def rest(ctx):
    return Sleep("3d")

agent = Agent(workflows=[Workflow("nap", [rest])])
"""


async def test_the_other_pages_on_a_phone(daemon, telegram, model, browse, ask_link, tmp_path):
    (tmp_path / "agent.py").write_text(WORKFLOW)
    (daemon.workspace("telegram:1002") / "site.conf").write_text("-- old\nkept\n")
    await daemon.start(
        model={"price": {"input": 0, "output": 1_000_000}},  # A dollar a token.
        agents={"main": {"dir": str(tmp_path)}},
        rules=[{"tool": "patch_file", "action": "ask", "reason": "it is shared"}],
    )
    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    page = await browse(await ask_link(), **phone)

    await go(page, "Approvals")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    new = f"{MARKUP} {'wide' * 60}"
    model.play(Answer(calls=[("patch_file", {"path": "site.conf", "old_text": "-- old", "new_text": new})]), "Noted.")
    theirs = await telegram.say(MARKUP, user=telegram.member)
    await expect(page.locator(".added")).to_have_text(f"+{new}")
    await expect(page.locator(".removed")).to_have_text("--- old")
    assert len({await style(page.locator(f".line.{kind}"), "color") for kind in ("added", "removed", "hunk")}) == 3
    await expect(page).to_have_title("(1) Approvals · Sayso")
    assert await page.locator("pre").evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    await page.get_by_label("Reason").fill("not today")
    await button(page, "Deny").click()
    await expect(page.locator(".card")).to_contain_text("Denied by Owner (telegram:1001): not today")
    await telegram.reply("Noted.", theirs)
    assert "not today" in model.seen()

    await go(page, "Sessions")
    await page.get_by_role("link", name=MARKUP).click()
    await expect(page.locator(".kind")).to_have_text(["Message", "Model", "Tool", "Model"])
    await expect(page.locator("summary").nth(2)).to_contain_text(re.compile(r"patch_file.*waited \d.*denied"))
    await expect(page.locator(".stats")).to_contain_text("Cost$3.00")  # The server counts 1 token, and then 2.
    assert await page.locator("main img, main b").count() == 0

    await go(page, "Spend")
    await expect(page.locator(".day i")).to_have_attribute("title", re.compile(r"Member: \$3\.00"))
    assert (await page.locator(".day i").bounding_box())["height"] > 200

    await go(page, "Audit")
    await expect(page.locator("summary")).to_contain_text("denied by Owner")
    await page.get_by_label("Tool name").fill("shell")
    await expect(page.get_by_text("No tool call matches.")).to_be_visible()
    model.play(Answer(calls=[("shell", {"command": "curl http://b.example.org", "hosts": ["a.example.org"]})]), "No.")
    await telegram.say("Fetch it.")
    await telegram.click(await telegram.card("curl"), "Approve")
    await page.get_by_label("Host").fill("https://")
    await expect(page.get_by_text("is not a host")).to_be_visible()
    await page.get_by_label("Host").fill("b.example.org")
    await page.locator("summary").click()
    await expect(page.locator(".inside")).to_contain_text(re.compile(r"b\.example\.org:80\s*refused 1 time"))

    endpoint, job = find_daemon(daemon.home), {"when": "in 3h", "text": MARKUP, "kind": "reminder"}
    async with aiohttp.ClientSession(endpoint.url, headers=endpoint.headers, raise_for_status=True) as http:
        await http.post("/schedules", json=job | {"deliver": "telegram:1001"})
        await http.post("/workflows/runs", json={"workflow": "nap"})
    await go(page, "Schedules")
    await page.get_by_text(MARKUP).click()
    await button(page, "Run now").click()
    await telegram.reply("onerror")
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()
    await page.get_by_text("nap", exact=True).click()
    await button(page, "Stop").click()
    await expect(page.locator("summary .pill")).to_have_text(["paused", "stopped"])

    async def refuse(_):
        return web.json_response({"ok": False, "error_code": 403, "description": "Forbidden: blocked"}, status=403)

    telegram.disturb("signin", refuse)
    await telegram.say("/console")
    await go(page, "Health")
    await expect(page.locator(".row", has_text="last worked").first).to_contain_text(re.compile("Telegram.*connected"))
    await expect(page.locator(".row", has_text="Forbidden: blocked")).to_contain_text("#signin=[hidden]")
    await button(page, "Retry").click()
    await telegram.reply("#signin=", count=2)
    await expect(page.get_by_text("No message has failed.")).to_be_visible()

    for name in PAGES:
        await go(page, name)
        await page.locator("main :is(.list, .empty, .welcome):visible").first.wait_for()
        assert await page.evaluate("[...document.querySelectorAll('html, main, nav')].every(e => e.scrollWidth <= 360)")
        assert await page.locator("main img, main b").count() == 0
    dark = await style(page.locator("body"), "backgroundColor")
    await button(page, "Switch between light and dark").click()
    await page.reload()
    assert (dark, await style(page.locator("body"), "backgroundColor")) == ("rgb(21, 24, 28)", "rgb(255, 255, 255)")
