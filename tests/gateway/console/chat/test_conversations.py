"""The console's list of conversations: search, paging, renaming, deleting, and the unread mark."""

import asyncio
import base64

from playwright.async_api import expect

from sayso.channels.document import paragraph
from sayso.channels.protocol import Part
from sayso.channels.web.messages import ChatMessage
from sayso.core.store.sqlite import open_sqlite
from sayso.gateway.console.chat.conversations import MAX_SEARCHED
from sayso.gateway.console.chat.transcript import MESSAGES, THREADS
from tests.gateway.console.steps import PHONE, box, button, fits, tab_to, write
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.web import local_link

ROOM = "web:local:owner"


async def fill(daemon, conversations):
    """Stores conversations, oldest first, each as the list of its messages. Their ids count from 0, in hex."""
    store, ops, at = await open_sqlite(daemon.home / "sayso.db"), [], 1_700_000_000
    for number, texts in enumerate(conversations):
        key = f"{ROOM}/{number:x}"
        for text in texts:
            message = ChatMessage(f"{(at := at + 1):x}", at, Part((paragraph(text),)), mine=True)
            ops.append(MESSAGES.put(f"{key} {message.id}", message, tag=key, at=at))
        ops.append(THREADS.put(key, texts[0], tag=ROOM, at=at))
    await store.commit(ops)
    await store.close()


async def listed(owner, query=""):
    return [(each["title"], each["is_unread"]) for each in (await owner(f"chat/threads?{query}"))["threads"]]


async def test_one_of_105_conversations_is_reached_found_renamed_and_deleted(daemon, browse):
    oldest = ["Topic 0", "The Quince ripens late", *(f"filler {number}" for number in range(150))]
    await fill(daemon, [oldest, *([f"Topic {number}"] for number in range(1, 105))])
    await daemon.start()
    page = await browse(await local_link(daemon))
    rows = page.get_by_role("complementary").get_by_role("link")
    await expect(rows).to_have_count(100)
    await button(page, "Older").click()
    await expect(rows).to_contain_text([f"Topic {number}" for number in (4, 3, 2, 1, 0)])
    await page.reload()
    await expect(rows).to_have_count(5)

    await page.get_by_label("Search conversations").fill("RIPENS quince")
    await expect(rows).to_contain_text(["Topic 0"])
    await expect(rows).to_have_count(1)
    await tab_to(page, rows)
    await page.keyboard.press("Enter")
    await expect(page.locator(".sought")).to_contain_text("The Quince ripens late")
    await expect(page.locator(".sought")).to_be_in_viewport()
    await button(page, "Go to the latest message").click()
    await expect(page.get_by_text("filler 149")).to_be_in_viewport()

    await button(page, "Rename this conversation").press("Enter")
    await page.keyboard.type("Orchard\n")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Orchard")
    await page.get_by_label("Search conversations").fill("orch")
    await expect(rows).to_contain_text(["Orchard"])

    await write(page, do("shell", command="touch never"))
    await expect(page.locator(".card")).to_be_visible()
    await button(page, "Delete this conversation").click()
    await expect(page.get_by_role("dialog")).to_contain_text("work under way")
    await page.keyboard.press("Enter")  # The keyboard starts at Cancel.
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert daemon.query("SELECT 1 FROM sessions")
    await button(page, "Delete this conversation").click()
    await button(page, "Delete").click()
    await expect(rows.first).to_contain_text("Topic 104")
    assert not daemon.query("SELECT 1 FROM sessions")


async def test_the_unread_mark_is_the_same_in_every_tab_and_on_a_phone(daemon, model, browse):
    await daemon.start()
    desktop, phone = await browse(await local_link(daemon)), await browse(await local_link(daemon), **PHONE)
    await button(desktop, "New chat").click()
    model.play(Answer("Here at last.", hold=(held := asyncio.Event())))
    await write(desktop, "a slow one")
    await expect(desktop.locator(".draft")).to_contain_text("Here")
    await button(desktop, "New chat").click()
    await expect(desktop.get_by_text("What should Sayso do?")).to_be_visible()
    held.set()
    mark = desktop.get_by_role("img", name="Unread")
    await expect(mark).to_be_visible()
    await desktop.reload()
    await expect(mark).to_be_visible()

    await expect(phone.get_by_role("complementary")).to_be_hidden()
    await button(phone, "Conversations").tap()
    await expect(phone.get_by_role("img", name="Unread")).to_be_visible()
    assert await fits(phone)
    await phone.get_by_role("link", name="a slow one").tap()
    await expect(phone.get_by_text("Here at last.")).to_be_visible()
    await expect(phone.get_by_role("complementary")).to_be_hidden()
    await expect(mark).to_have_count(0)

    await desktop.get_by_role("link", name="a slow one").click()
    await expect(desktop.get_by_text("Here at last.")).to_be_visible()
    await button(phone, "Delete this conversation").tap()
    await expect(phone.get_by_role("dialog")).not_to_contain_text("work under way")
    await button(phone, "Delete").tap()
    await expect(desktop.get_by_text("What should Sayso do?")).to_be_visible()
    await expect(box(phone)).to_be_visible()


async def test_titles_names_and_marks(daemon, visit, ask_link):
    await daemon.start()
    owner, other = await visit(await local_link(daemon)).sign_in(), await visit(await ask_link()).sign_in()

    async def say(key, text):
        await owner("chat/messages?thread=a", {"key": key, "text": text})
        await daemon.settled()
        return (await owner("chat/messages?thread=a"))["messages"][-1]["id"]

    earlier = await say("1", "/whoami")
    latest = await say("2", "about plums")
    await owner("chat/read?thread=a", {"message": earlier})
    assert await listed(owner) == [("about plums", True)]
    assert [(await each("pulse"))["counts"]["chat"] for each in (owner, other)] == [1, 0]
    await owner("chat/read?thread=a", {"message": latest})
    assert await listed(owner) == [("about plums", False)]
    assert (await owner("pulse"))["counts"]["chat"] == 0
    assert await listed(other) == await listed(other, "q=plums") == []

    await owner("chat/name?thread=a", {"name": " Fruit\n"})
    ((first,),) = daemon.query("SELECT DISTINCT session FROM journal WHERE data LIKE '%about plums%'")
    await say("3", "/new")
    await say("4", "about pears")
    assert (await daemon.cli("sessions", "delete", "-y", first)).code == 0
    assert await listed(owner) == [("Fruit", True)]
    await owner("chat/name?thread=a", {"name": ""})
    assert await listed(owner) == [("about pears", True)]

    for path, body, status, words in [
        ("chat/name?thread=b", {"name": "x"}, 404, "no such conversation"),
        ("chat/name?thread=a", {"name": "x" * 101}, 400, "100"),
        (f"chat/files/{latest}?thread=a&number=3", None, 404, "no such file"),
    ]:
        got, answer = await owner.call(path, body)
        assert (got, words in answer["error"]) == (status, True), (path, answer)


async def test_a_search_that_has_read_its_share_says_where_to_go_on(daemon, visit):
    await fill(daemon, [["old", "a needle"], ["hay"] * MAX_SEARCHED, ["new", "a needle"]])
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    first = await owner("chat/threads?q=needle")
    rest = await owner(f"chat/threads?q=needle&before={first['older']}")
    assert [[each["title"] for each in page["threads"]] for page in (first, rest)] == [["new"], ["old"]]
    assert (rest["older"], rest["threads"][0]["match"]["excerpt"]) == (None, "a needle")


async def test_deleting_erases_every_session_of_one_conversation_and_spares_its_job(daemon, model, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    page = {"name": "page.html", "type": "text/html", "data": base64.b64encode(b"<script>quince</script>").decode()}
    await owner("chat/messages?thread=b", {"key": "0", "text": "plums"})
    await owner("chat/messages?thread=a", {"key": "f", "text": "look", "files": [page]})
    async with owner.http.get(f"{owner.page}api/chat/files/f?thread=a") as file:
        assert (file.content_type, file.content_disposition.type) == ("application/octet-stream", "attachment")
    texts = (do("task", prompt="quince one"), "/new", "/schedule remind tomorrow 9am UTC: tea", "quince two")
    for key, text in enumerate(texts):
        await owner("chat/messages?thread=a", {"key": f"{key}", "text": text})
        await daemon.settled()
    assert await owner("chat/deletion?thread=a") == {"has_work": False, "has_draft": False, "jobs": 1}

    model.play(Answer("quince three ", hold=asyncio.Event()))
    await owner("chat/messages?thread=a", {"key": "9", "text": "go on"})
    await until(lambda: "go on" in model.seen())
    assert (await owner.call("chat/deletion?thread=a", {}))[0] == 409
    await owner("chat/deletion?thread=a", {"has_work": True})
    await daemon.settled()
    assert await listed(owner) == [("plums", True)]
    assert not daemon.query("SELECT kind FROM records WHERE kind LIKE 'web%' AND key LIKE ?", f"{ROOM}/a%")
    assert not daemon.query("SELECT 1 FROM journal WHERE data LIKE '%quince%'")
    assert not any(b"quince two" in path.read_bytes() for path in daemon.home.glob("sayso.db*"))
    assert len((await owner("schedules"))["jobs"]) == 1
