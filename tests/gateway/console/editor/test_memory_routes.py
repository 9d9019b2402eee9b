"""The console's routes for memory, and what its editor does with any file."""

import asyncio
import os
import subprocess

import pytest

from sayso.core.agents.spec import folder_name
from sayso.core.contracts.people import Address
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Open
from sayso.core.memory.folders import notes_lock
from sayso.core.secrets.masking import Secrets
from sayso.core.store.file_lock import locked
from sayso.core.store.sqlite import open_sqlite
from sayso.gateway.console.editor.masks import unmasked
from sayso.gateway.http.wire import Refusal
from sayso.skills.write import in_place_of
from tests.chatting import ask, system
from tests.core.memory.remembering import remember, save
from tests.drafting import fill
from tests.gateway.console.editor.editing import OWNER, OWNERS_CHAT, File, notes, signed_in
from tests.standins.model import KEY
from tests.standins.server import until

FRENCH = "- Le café est fermé à Noël, près de l’hôtel\n- Déjà réglé : 5 € pour la crème brûlée\n"


async def test_notes_are_listed_by_name_and_an_edit_reaches_open_sessions(daemon, telegram, model, visit):
    await daemon.start()
    group = {"place": telegram.group(), "mention": True, "user": telegram.member}
    await save(telegram, remember("memory", "Standup is at 9"), **group)
    await save(telegram, remember("user", "Likes quince"))
    owner = await signed_in(daemon, visit)

    person, chat = (await owner("memory"))["rows"]
    assert (person["owner"]["name"], person["is_personal"], person["size"], person["cap"]) == ("Owner", True, 14, 2000)
    assert (chat["owner"]["name"], chat["agent"], chat["cap"]) == ("ops", "main", 4000)
    for text, found in (("OPS", [chat]), ("owner", [person]), ("QUINCE", [person]), ("nobody", [])):
        assert (await owner(f"memory?q={text}"))["rows"] == found
    assert OWNERS_CHAT in [row["id"] for row in (await owner("memory?show=blank"))["rows"]]

    shared = File(owner, "memory", chat["id"])
    assert await shared.save("- Standup is at 9\n- Retro is on Friday\n") == ""
    authors = [(one["note"], one["id"], one["name"]) for one in (await shared.page())["authors"]]
    assert authors == [
        ("Standup is at 9", "telegram:1002", "Member"),
        ("Retro is on Friday", "local:owner", "Local owner"),
    ]
    await ask(telegram, "hi", **group)
    assert "Retro is on Friday" in system(model.requests[-1])
    assert "only an owner" in await ask(telegram, "/forget retro", **group)

    assert await File(owner, "memory", OWNER).replace("quince", "figs") == ""
    assert await File(owner, "memory", OWNERS_CHAT).save("- The first note") == ""
    await ask(telegram, "hi")
    prompt = system(model.requests[-1])
    assert ("Likes figs" in prompt, "quince" in prompt, "The first note" in prompt) == (True, False, True)


async def test_a_save_is_refused_if_the_file_has_changed_and_only_one_of_many_wins(daemon, telegram, visit):
    path = notes(daemon, OWNERS_CHAT, "- One\n- Two\n")
    await daemon.start()
    owner = await signed_in(daemon, visit)
    file = File(owner, "memory", OWNERS_CHAT)
    opened = await file.open()
    await save(telegram, remember("memory", "Three"))
    for refusal in (
        await file.save("- One\n- Mine\n", version=opened["version"]),
        await file.post("remove", version=opened["version"]),
    ):
        assert refusal.startswith("409 MEMORY.md has changed")
    assert path.read_text() == "- One\n- Two\n- Three\n"
    now = await file.open()
    compared = await owner("memory/compare", {"opened": opened["text"], "edited": "- One\n- Mine", "now": now["text"]})
    assert ("+- Three" in compared["diff"], compared["combined"]) == (True, "- One\n- Mine\n- Three\n")

    outcomes = await asyncio.gather(*(file.save(f"- Tab {tab}\n", version=now["version"]) for tab in range(8)))
    assert outcomes.count("") == 1
    assert path.read_text() == f"- Tab {outcomes.index('')}\n"
    assert await file.save(path.read_text(), version=now["version"]) == ""  # As when the answer was lost.

    for text, refusal in (("x" * 500_001, "413"), ("x" * 6_000_000, "413"), (" \n", "400"), ("a\0\1\2\3", "400")):
        assert (await file.save(text)).startswith(refusal)
    assert await file.save("é" * 250_000) == ""
    for wrong in ("", "../config.toml", f"instances/../{folder_name('x')}", f"{OWNERS_CHAT}/.."):
        assert (await File(owner, "memory", wrong).save("x", version="")).startswith("404")


async def test_a_save_waits_for_the_agents_lock_and_is_finished_though_the_browser_hangs_up(daemon, visit):
    path = notes(daemon, OWNERS_CHAT, "- One\n")
    await daemon.start()
    file = File(await signed_in(daemon, visit), "memory", OWNERS_CHAT)
    with locked(notes_lock(daemon.home)):
        saving = asyncio.create_task(file.save("- Two\n"))
        await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'outdated'"))
        saving.cancel()
        assert (await file.open())["text"] == "- One\n"
    await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'outdated' AND version = 2"))
    assert path.read_text() == "- Two\n"


async def test_a_file_keeps_its_encoding_and_its_line_ends(daemon, visit):
    await daemon.start()
    file = File(await signed_in(daemon, visit), "memory", OWNERS_CHAT)
    for codec, start, ending in (
        ("utf-8", "\ufeff", "\r\n"),
        ("utf-8", "", "\r"),
        ("utf-16-le", "\ufeff", "\r\n"),
        ("utf-16-be", "\ufeff", "\n"),
        ("utf-16-le", "", "\r\n"),
        ("cp1252", "", "\r\n"),
    ):
        path = notes(daemon, OWNERS_CHAT, (start + FRENCH.replace("\n", ending)).encode(codec))
        assert (await file.open())["text"] == FRENCH
        assert await file.save(f"{FRENCH}- Très bien\n") == ""
        assert path.read_bytes() == (start + f"{FRENCH}- Très bien\n".replace("\n", ending)).encode(codec)

    assert await file.save(f"{FRENCH}- 🍐\n") == "422 MEMORY.md is saved as Windows-1252, which has no 🍐 (U+1F350)."
    assert await file.save(f"{FRENCH}- 🍐\n", as_utf8=True) == ""
    assert path.read_bytes() == f"{FRENCH}- 🍐\n".replace("\n", "\r\n").encode()

    path.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    assert "binary file" in (await file.open())["unreadable"]
    assert "binary file" in await file.save("- Over it")


@pytest.mark.parametrize(
    ("source", "text", "saved"),
    [
        (b"a\r\nb\nc\r\n", "a\nb\nnew\nc\n", b"a\r\nb\nnew\r\nc\r\n"),
        (b"a\rb\nc\n\n", "a\n\nb\n", b"a\r\rb\n"),
        (b"a", "a\r\nb", b"a\nb"),
    ],
)
def test_lines_keep_their_own_ends_where_a_file_mixes_them(source, text, saved):
    assert in_place_of(source, text) == saved


async def test_secrets_never_reach_the_page_and_keep_their_values(daemon, visit):
    token = "tok-9f8e7d6c5b4a39281706"
    fill(daemon.workspace(), {".env": f"DEPLOY_TOKEN={token}\n"})
    path = notes(daemon, OWNERS_CHAT, f"- The key is {KEY}, for staging\n- Deploy with {token}\n")
    await daemon.start()
    file = File(await signed_in(daemon, visit), "memory", OWNERS_CHAT)
    assert await file.replace("for staging", "for production") == ""
    assert await file.replace("Deploy with", "Ship with") == ""
    assert path.read_text() == f"- The key is {KEY}, for production\n- Ship with {token}\n"
    page = await file.page()
    assert "[secret:DEPLOY_TOKEN]" in page["authors"][1]["note"] and page["file"]["is_masked"]
    assert KEY not in str(page) and token not in str(page)
    assert "doesn't hold" in await file.save("- Use [secret:OTHER]")


def test_masks_are_restored_or_the_save_is_refused():
    pem = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END KEY-----"
    secrets = Secrets({"PEM": pem, "PIN": "47x9", "URL": "p@ss word/12345"})
    original = f"{pem}\nPIN=47x9\np@ss word/12345 or p%40ss%20word%2F12345\nWrite [secret:NAME]\n"
    shown = secrets.text(original)

    def saved(edited):
        return unmasked(edited, original, secrets.text)

    assert saved(f"[hidden]\n{shown}") == f"[hidden]\n{original}"
    assert saved("PIN=[secret:PIN] [secret:NAME] [secret:PEM] [secret:PEM]") == f"PIN=47x9 [secret:NAME] {pem} {pem}"
    with pytest.raises(Refusal, match="would show"):
        saved("The code is [secret:PIN]")
    with pytest.raises(Refusal, match="several values"):
        saved("[secret:URL]")


async def test_removed_notes_can_be_put_back_until_they_are_forgotten_or_expire(daemon, telegram, model, visit):
    content = "\ufeff- Bins on Monday\r\n- Bees in May\r\n".encode("utf-16-le")
    path = notes(daemon, OWNERS_CHAT, content)
    notes(daemon, OWNER, "- Likes quince\n")
    await daemon.start()
    owner = await signed_in(daemon, visit)
    file, personal = File(owner, "memory", OWNERS_CHAT), File(owner, "memory", OWNER)

    async def removed(file):
        assert await file.post("remove") == ""
        return (await file.page())["removed"][0]["id"]

    await ask(telegram, "hi")
    kept = await removed(file)
    await ask(telegram, "hi")
    assert "Bins" not in system(model.requests[-1])
    assert "?" not in (await daemon.cli("memory", "list")).out
    assert await file.post("put-back", id=kept) == ""
    assert path.read_bytes() == content
    await ask(telegram, "hi")
    assert "Bins" in system(model.requests[-1])
    assert (await file.post("put-back", id=kept)).startswith("404")

    kept = await removed(file)
    await save(telegram, remember("memory", "Saved since"))
    assert "Bees in May" in await ask(telegram, "/forget bees")
    assert await file.post("put-back", id=kept) == ""
    assert path.read_text() == "- Bins on Monday\n- Saved since\n"

    await removed(personal)
    assert "Likes quince" in await ask(telegram, "/forget user")
    assert (await personal.page())["removed"] == []
    assert await file.post("erase", id=await removed(file)) == ""
    assert await file.save("- For a week") == ""
    await removed(file)
    assert [found.read_text() for found in (daemon.home / "memories").rglob("*.md")] == ["- For a week"]
    daemon.move_clock(7200)
    await daemon.restart(undo={"keep": "1h"})
    await until(lambda: not os.listdir(path.parent / ".removed"))


async def test_imported_notes_are_edited_but_no_link_is_followed(daemon, visit):
    shelf, outside = daemon.workspace() / "memory", daemon.folder / "outside"
    fill(shelf, {".imported": "", "2025/may.md": "Planted beans\n"})
    fill(outside, {"diary.md": "private\n"})
    (shelf / "diary.md").symlink_to(outside / "diary.md")
    (shelf / "linked").symlink_to(outside)
    await daemon.start()
    owner = await signed_in(daemon, visit)
    assert [(row["id"], row["imported"]) for row in (await owner("memory"))["rows"]] == [(OWNERS_CHAT, 1)]
    file = File(owner, "memory", OWNERS_CHAT, "workspace/memory/2025/may.md")
    assert await file.replace("beans", "peas") == await file.post("remove") == ""
    assert not (shelf / "2025/may.md").exists()
    kept = (await file.page())["removed"][0]["id"]
    (shelf / "2025").rmdir()
    (shelf / "2025").symlink_to(outside)
    assert (await file.post("put-back", id=kept)).startswith("400")
    (shelf / "2025").unlink()
    (shelf / "2025").mkdir()
    assert await file.post("put-back", id=kept) == ""
    assert (shelf / "2025/may.md").read_text() == "Planted peas\n"

    for name in ("workspace/memory/diary.md", "workspace/memory/linked/diary.md", "../../../../outside/diary.md"):
        file = File(owner, "memory", OWNERS_CHAT, name)
        assert "private" not in str(await file.page())
        assert (await file.save("x")).startswith("404")
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("diary.md", "private\n")]


@pytest.mark.parametrize("left", ["a ring of links", "an odd name", "deep folders"])
async def test_nothing_that_a_command_leaves_in_its_workspace_breaks_the_page(daemon, telegram, visit, left):
    notes(daemon, OWNERS_CHAT, "- One\n")
    shelf = daemon.workspace() / "memory"
    shelf.parent.mkdir(parents=True, exist_ok=True)
    if left == "a ring of links":
        shelf.symlink_to(shelf)
    else:
        fill(shelf, {".imported": "", os.fsdecode(b"caf\xe9.md") if left == "an odd name" else "may.md": "Text\n"})
    if left == "deep folders":
        subprocess.run(["mkdir", "-p", "d/" * 1100], cwd=shelf, check=True)
    try:
        await daemon.start()
        owner = await signed_in(daemon, visit)
        assert [row["id"] for row in (await owner("memory"))["rows"]] == [OWNERS_CHAT]
        for name in ("", *(await File(owner, "memory", OWNERS_CHAT).page())["files"]):
            assert (await File(owner, "memory", OWNERS_CHAT, name).open())["text"]
        assert "Forgot" in await ask(telegram, "/forget one")
    finally:
        subprocess.run(["rm", "-r", shelf], check=True)  # Python's own removal can't go that deep.


async def test_every_chat_is_found_among_many_and_notes_of_a_forgotten_one_are_listed(daemon, visit):
    chats = [Address("slack", f"C{number}") for number in range(1100)]
    store = await open_sqlite(daemon.home / "sayso.db")
    await store.commit([Open(Session(chat.chat, "main", chat.room, chat)) for chat in chats])
    await store.close()
    for room in (*(chat.room for chat in chats[::20]), "slack:GONE"):
        notes(daemon, f"instances/main/{folder_name(room)}", "- A note\n")
    await daemon.start()
    owner = await signed_in(daemon, visit)
    first, second = await owner("memory"), await owner("memory?start=50")
    assert (first["count"], len(first["rows"]), (await owner("memory?start=999"))["start"]) == (56, 50, 50)
    names = {row["owner"]["name"] for row in first["rows"] + second["rows"]}
    assert names == {*(f"main/{chat.room}" for chat in chats[::20]), f"main/{folder_name('slack:GONE')}"}
    assert await File(owner, "memory", f"instances/main/{folder_name('slack:GONE')}").replace("A note", "Kept") == ""


async def test_a_folder_is_looked_for_among_the_sessions_only_once(daemon, telegram, visit):
    async def store_session(room):
        store = await open_sqlite(daemon.home / "sayso.db")
        await store.commit([Open(Session(room, "main", room))])
        await store.commit([Open(Session(f"{room} {number}", "main", "busy")) for number in range(500)])
        await store.close()

    async def names():
        return {row["owner"]["name"] for row in (await (await signed_in(daemon, visit))("memory"))["rows"]}

    group = f"telegram:{telegram.group().chat}"
    for room in (group, "slack:OLD", "slack:LATE"):
        notes(daemon, f"instances/main/{folder_name(room)}", "- A note\n")
    await store_session("slack:OLD")
    await daemon.start()
    unknown = {f"main/{folder_name(room)}" for room in (group, "slack:LATE")}
    assert await names() == {"main/slack:OLD", *unknown}

    await daemon.kill()
    await store_session("slack:LATE")
    await daemon.start()
    await ask(telegram, "hi", place=telegram.group(), mention=True)
    assert await names() == {"main/slack:OLD", "ops", f"main/{folder_name('slack:LATE')}"}
