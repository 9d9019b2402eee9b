"""What the browser keeps of the console's chat: unsent messages, a half-written one, and the reader's place."""

import asyncio
import json
import re

from playwright.async_api import expect

from sayso.gateway.http.endpoint import find_daemon
from tests.core.pictures.samples import RED, plain
from tests.gateway.console.steps import box, button, go, write
from tests.standins.server import until
from tests.standins.web import local_link

NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"buy plums"}
NO_ROOM = "IDBObjectStore.prototype.put = () => { throw new DOMException('Full', 'QuotaExceededError'); }"
STORED = "JSON.stringify([{...localStorage}, {...sessionStorage}])"
SHELVED = """new Promise((resolve) => {
    indexedDB.open("/console/ shelf").onsuccess = ({ target }) => {
        target.result.transaction("files").objectStore("files").count().onsuccess = (e) => resolve(e.target.result);
    };
})"""


async def attach(page, *files):
    await page.locator("input[type=file]").set_input_files(files)


async def is_warned_on_leaving(page):
    return not await page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


async def is_safe_to_leave(page):
    return not await is_warned_on_leaving(page)


async def test_what_two_tabs_send_in_an_outage_arrives_once_from_any_page(proxied, model, browse):
    await proxied.start()
    first = await browse(await local_link(proxied))
    console = first.url.partition("#")[0]
    second = await first.context.new_page()
    await second.goto(console)
    await box(second).wait_for()
    await proxied.kill()

    await box(first).fill("from the first")
    await box(second).fill("from the second")
    await attach(second, NOTES, NOTES | {"name": "empty.txt", "buffer": b""})
    for page in (first, second):
        await box(page).press("Enter")
    await expect(first.locator(".unsent")).to_contain_text(["from the first", "from the second"])
    await until(lambda: is_safe_to_leave(second))
    for page in (first, second):
        await page.goto("about:blank")

    await proxied.start()
    await until(lambda: find_daemon(proxied.home))
    await asyncio.gather(first.goto(f"{console}#/health"), second.goto(f"{console}#/spend"))
    await until(lambda: model.requests and "from the second" in model.seen())
    await proxied.settled()
    assert [model.seen().count(f"\nfrom the {tab}") for tab in ("first", "second")] == [1, 1]
    saved = {path.name: path.read_bytes() for path in proxied.home.rglob("inbox/*")}
    assert saved == {"notes.txt": b"buy plums", "empty.txt": b""}
    await go(first, "Chat")
    await expect(first.locator(".mine .part")).to_have_text(["from the first", "from the second"])
    await expect(first.locator(".unsent")).to_have_count(0)


async def test_a_message_that_cannot_be_kept_or_is_refused_is_not_lost_in_silence(daemon, model, browse):
    await daemon.start()
    page = await browse(await local_link(daemon))
    await page.evaluate(f"() => {{ {NO_ROOM} }}")
    await page.context.set_offline(True)
    await attach(page, NOTES)
    await write(page, "read this")
    await expect(page.locator(".unsent")).to_contain_text("Keep this tab open")
    assert await is_warned_on_leaving(page)
    await page.context.set_offline(False)
    await until(lambda: model.requests and "inbox/notes.txt" in model.seen())
    await until(lambda: is_safe_to_leave(page))

    await page.reload()
    await attach(page, NOTES | {"name": "n" * 256})
    await write(page, "a long name")
    await expect(page.locator(".unsent")).to_contain_text("Not sent:")
    await write(page, "the next one")
    await until(lambda: "the next one" in model.seen())
    await page.reload()
    await button(page, "Edit").click()
    await expect(box(page)).to_have_value("a long name")
    await expect(page.locator(".chip")).to_contain_text("nnn")
    await expect(page.locator(".unsent")).to_have_count(0)


async def test_a_half_written_message_and_the_place_come_back_but_only_for_their_person(
    daemon, visit, browse, ask_link
):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    for number in range(70):
        await owner("chat/messages?thread=a1", {"key": f"{number}", "text": f"/whoami {number}"})
    await daemon.settled()
    page = await browse(await local_link(daemon))
    await page.get_by_role("link", name="/whoami").click()
    await button(page, "Earlier messages").click()
    early = page.locator(".message").filter(has=page.get_by_text("/whoami 7", exact=True))
    await button(early, "Reply").click()
    await attach(page, {"name": "red.png", "mimeType": "image/png", "buffer": plain(RED, (90, 60))}, NOTES)
    await box(page).fill("half a thou")
    height = (await early.bounding_box())["y"]

    async def is_in_place():
        return abs((await early.bounding_box())["y"] - height) < 2

    async def is_as_it_was():
        await expect(box(page)).to_have_value("half a thou")
        await expect(page.locator(".chip")).to_have_text(["Reply to: /whoami 7 ✕", "red.png ✕", "notes.txt ✕"])
        await until(is_in_place)

    await go(page, "Approvals")
    await go(page, "Chat")
    await is_as_it_was()
    await page.reload()
    await is_as_it_was()

    await page.route("**/chat/messages?thread=a1", lambda route: route.abort())
    await box(page).press("Enter")
    await expect(page.locator(".unsent")).to_be_visible()
    await box(page).fill("my secret plan")

    async def sign_in(link):
        await page.goto(link)
        await button(page, "Sign in").click()
        await box(page).wait_for()
        await page.goto(f"{link.partition('#')[0]}#/chat/a1")

    await sign_in(await ask_link())
    await page.unroute_all()
    await expect(page.get_by_text("What should Sayso do?")).to_be_visible()
    await expect(box(page)).to_be_empty()
    await write(page, "someone else")
    await expect(page.locator(".message .part")).to_have_text(["someone else", "Echo: someone else"])

    await sign_in(await local_link(daemon))
    await expect(box(page)).to_have_value("my secret plan")
    await expect(page.locator(".mine:not(.unsent)").last).to_contain_text("half a thou")
    await page.reload()
    await expect(page.get_by_alt_text("red.png")).to_have_js_property("naturalWidth", 90)
    async with page.expect_download() as download:
        await page.get_by_role("button", name="notes.txt").click()
    assert (await (await download.value).path()).read_bytes() == b"buy plums"


async def test_what_was_typed_in_a_new_chat_is_there_again_until_it_is_sent(daemon, browse):
    await daemon.start()
    page = await browse(await local_link(daemon))
    await write(page, "the first")
    await button(page, "New chat").click()
    await expect(page.get_by_text("What should Sayso do?")).to_be_visible()
    await box(page).fill("half a thou")
    await page.get_by_role("link", name="the first").click()
    await expect(box(page)).to_be_empty()
    await button(page, "New chat").click()
    await expect(box(page)).to_have_value("half a thou")
    await box(page).press("Enter")
    await expect(page.locator(".message .part")).to_have_text(["half a thou", "Echo: half a thou"])
    await button(page, "New chat").click()
    await expect(page.get_by_text("What should Sayso do?")).to_be_visible()


async def test_signing_out_asks_and_then_leaves_no_word_in_any_tab_even_in_an_outage(daemon, browse):
    await daemon.start()
    page = await browse(await local_link(daemon))
    console = page.url.partition("#")[0]
    searching, away = await page.context.new_page(), await page.context.new_page()
    await searching.goto(f"{console}#/schedules?q=secret")
    await searching.get_by_text("No job matches.").wait_for()
    await away.goto(f"{console}#/chat/a1")
    await box(away).fill("a secret in a tab that is elsewhere")
    await away.goto("about:blank")
    await page.route("**/api/**", lambda route: route.abort())
    await attach(page, NOTES)
    await write(page, "an unsent secret")
    await box(page).fill("half a secret")
    await until(lambda: is_safe_to_leave(page))
    assert await page.evaluate(SHELVED)

    await button(page, "Sign out").click()  # The question is answered with no.
    await expect(box(page)).to_have_value("half a secret")
    page.on("dialog", lambda question: question.accept())
    await button(page, "Sign out").click()
    await page.get_by_text("To sign in").wait_for()
    await away.goto(console)
    for tab in (page, searching, away):
        await expect(tab.get_by_text("To sign in")).to_be_visible()
        assert (tab.url, await tab.evaluate(STORED), await tab.evaluate(SHELVED)) == (console, "[{},{}]", 0)


async def test_a_sign_in_link_is_stored_nowhere(daemon, model, browse, visit):
    await daemon.start()
    page = await browse(await local_link(daemon))
    await write(page, "/console")
    answer = page.locator(".message:not(.mine)").first
    link = await answer.get_by_role("link").get_attribute("href")
    token = visit(link).token
    await button(answer, "Reply").click()
    await box(page).fill(f"is {link} safe?")
    await page.get_by_label("Search conversations").fill(link)
    await expect(page).to_have_url(re.compile("hidden"))
    assert "is http" in await page.evaluate(STORED) and token[:12] not in await page.evaluate(STORED)
    await box(page).press("Enter")
    await until(lambda: model.requests and "safe?" in model.seen())

    owner = await visit(await local_link(daemon)).sign_in()
    await owner("chat/messages?thread=b", {"key": "1", "text": link.partition("console/")[2]})
    await owner("chat/name?thread=b", {"name": link.partition("console/")[2]})
    await daemon.settled()
    for table in ("journal", "records", "sessions", "outbox", "inbox"):
        assert not daemon.query(f"SELECT 1 FROM {table} WHERE data LIKE ?", f"%{token[:12]}%"), table
    assert not (await owner(f"chat/threads?q={token}"))["threads"]
    await page.reload()
    await expect(answer).to_contain_text("#signin=[hidden]")
    assert token[:12] not in await page.content() + await page.evaluate(STORED)
    await visit(link).sign_in()


async def test_unsent_messages_that_the_browser_holds_as_one_list_go_out(daemon, model, browse):
    await daemon.start()
    page = await browse(await local_link(daemon))
    unsent = [{"thread": "", "message": {"key": "1", "text": "from a list", "files": [], "reply_to": ""}}]
    await page.evaluate("list => localStorage.setItem('/console/ unsent local:owner', list)", json.dumps(unsent))
    await page.reload()
    await expect(page.locator(".message .part")).to_have_text(["from a list", "Echo: from a list"])
