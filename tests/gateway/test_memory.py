"""Memory and search in the real daemon. One chat's never reach another (guarantee 6)."""

import json

from tests.gateway.chatting import ask, system
from tests.standins.model import Answer, do

QUIET = {"review": {"enabled": False}, "recall": {"enabled": False}}


def remember(target, content):
    return do("memory", action="add", target=target, content=content)


async def test_a_private_fact_never_reaches_another_chat(daemon, telegram, model):
    await daemon.start(**QUIET)
    await ask(telegram, remember("user", "Allergic to quince"))
    await ask(telegram, remember("memory", "The safe is behind the tapestry"))
    await ask(telegram, "My locker code is zanzibar")
    await ask(telegram, "/new")
    assert "locker code is zanzibar" in await ask(telegram, do("session_search", query="Where's my locker?"))
    assert "quince" in system(model.requests[-1])
    assert "tapestry" in system(model.requests[-1])

    first = len(model.requests)
    in_group = {"place": telegram.group(), "mention": True}
    for where in ({"user": telegram.member}, in_group):
        assert "Nothing matches" in await ask(telegram, do("session_search", query="locker safe allergic"), **where)
        assert "none." in await ask(telegram, "/memory", **where)
        assert "No note holds" in await ask(telegram, "/forget allergic", **where)
    assert "only in their own DM" in await ask(telegram, remember("user", "x"), **in_group)
    assert "only an owner" in await ask(telegram, "/forget all", user=telegram.member, **in_group)
    elsewhere = json.dumps(model.requests[first:]) + str(telegram.texts(telegram.group()))
    assert not [word for word in ("quince", "tapestry", "zanzibar") if word in elsewhere]


async def test_a_shared_instance_shares_its_notes_but_no_persons_file(daemon, telegram, model):
    await daemon.start(routes=[{"agent": "main", "id": "family"}], **QUIET)
    await ask(telegram, remember("user", "Allergic to quince"))
    await ask(telegram, remember("memory", "Bins go out on Monday"))
    await ask(telegram, "hi", user=telegram.member)
    assert "Bins go out" in system(model.requests[-1])
    assert "quince" not in model.seen()
    await ask(telegram, "/forget bins")
    await ask(telegram, "again", user=telegram.member)
    assert "Bins go out" not in model.seen()


async def test_notes_are_capped_edited_by_hand_and_forgotten(daemon, telegram, model):
    await daemon.start(memory={"max_chars": 100}, **QUIET)
    await ask(telegram, remember("memory", "Deploys are on Friday"))
    await ask(telegram, remember("memory", "Deploys are on Friday"))
    assert system(model.requests[-1]) == system(model.requests[0])
    (path,) = (daemon.home / "memories").rglob("MEMORY.md")
    assert path.read_text() == "- Deploys are on Friday\n"
    assert "over its cap of 100" in await ask(telegram, remember("memory", "x" * 90))

    path.write_bytes("\ufeff# Ops\r\n- Deploys are on Friday\r\n- Deploys need Café\r\n".encode())
    change = {"action": "replace", "target": "memory", "content": "Deploys are on\nMonday"}
    assert "it picks 2" in await ask(telegram, do("memory", **change, old_text="deploys"))
    await ask(telegram, do("memory", **change, old_text="friday"))
    assert path.read_text() == "# Ops\n- Deploys are on Monday\n- Deploys need Café\n"
    await ask(telegram, do("memory", action="remove", target="memory", content="Café"))
    await ask(telegram, remember("user", "Likes <b>tea</b>"))
    shown = await ask(telegram, "/memory")
    assert ("Monday" in shown, "Likes <b>tea</b>" in shown, "Café" in shown) == (True, True, False)

    await ask(telegram, "/new")
    await ask(telegram, "I keep bees")
    assert "tea</b>" in system(model.requests[-1])
    path.write_text(f"{path.read_text()}- Tea\n- Tea is at four\n")
    assert "Forgot" in await ask(telegram, "/forget TEA")
    assert "Tea" not in path.read_text()
    await ask(telegram, "next")
    assert "tea</b>" not in model.seen()

    await telegram.say("/forget")
    await telegram.click(await telegram.reply("What shall I erase?"), "Everything")
    await telegram.reply("conversations: erased.")
    assert not path.exists()
    assert daemon.query("SELECT * FROM journal") == daemon.query("SELECT * FROM passages") == []
    assert "Nothing matches" in await ask(telegram, do("session_search", query="bees deploys"))
    assert "Monday" not in model.seen()


async def test_search_finds_what_this_turn_compacted_but_not_what_a_task_was_told(daemon, telegram, model):
    await daemon.start(model={"context_window": 8000})
    await ask(telegram, "My locker code is zanzibar")
    bulky = Answer(calls=[("list_files", {"path": "x" * 30_000})])
    model.play(bulky, "A summary.", Answer(calls=[("session_search", {"query": "locker"})]))
    assert "locker code is zanzibar" in await ask(telegram, "go")
    assert "A summary." in model.seen()

    model.play(Answer(calls=[("task", {"prompt": "Sell the heirlooms"})]), "Sold.", "Done.")
    await ask(telegram, "delegate")
    assert "Nothing matches" in await ask(telegram, do("session_search", query="heirlooms"))
