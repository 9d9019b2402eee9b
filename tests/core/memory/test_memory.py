"""Memory and search in the real daemon. One chat's never reach another (guarantee 6)."""

import json

import httpx

from sayso.gateway.http.endpoint import find_daemon
from tests.chatting import ask, system
from tests.core.memory.remembering import remember, save, saves
from tests.standins.model import Answer, do
from tests.standins.server import until

QUIET = {"review": {"enabled": False}, "recall": {"enabled": False}}


async def test_a_private_fact_never_reaches_another_chat(daemon, telegram, model):
    await daemon.start(**QUIET)
    await save(telegram, remember("user", "Allergic to quince"))
    await save(telegram, remember("memory", "The safe is behind the tapestry"))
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
    await save(telegram, remember("user", "Allergic to quince"))
    await save(telegram, remember("memory", "Bins go out on Monday"))
    await ask(telegram, "hi", user=telegram.member)
    assert "Bins go out" in system(model.requests[-1])
    assert "quince" not in model.seen()
    await ask(telegram, "/forget bins")
    await ask(telegram, "again", user=telegram.member)
    assert "Bins go out" not in model.seen()


async def test_notes_are_capped_edited_by_hand_and_forgotten(daemon, telegram, model):
    await daemon.start(memory={"max_chars": 100}, **QUIET)
    await save(telegram, remember("memory", "Deploys are on Friday"))
    assert "in the notes already" in await ask(telegram, remember("memory", "Deploys are on Friday"))
    assert system(model.requests[-1]) == system(model.requests[0])
    (path,) = (daemon.home / "memories").rglob("MEMORY.md")
    assert path.read_text() == "- Deploys are on Friday\n"
    assert "over its cap of 100" in await ask(telegram, remember("memory", "x" * 90))

    path.write_bytes("\ufeff# Ops\r\n- Deploys are on Friday\r\n- Deploys need Café\r\n".encode())
    change = {"action": "replace", "target": "memory", "content": "Deploys are on\nMonday"}
    assert "it picks 2" in await ask(telegram, do("memory", **change, old_text="deploys"))
    await save(telegram, do("memory", **change, old_text="friday"))
    assert path.read_bytes() == "\ufeff# Ops\r\n- Deploys are on Monday\r\n- Deploys need Café\r\n".encode()
    await save(telegram, do("memory", action="remove", target="memory", content="Café"))
    await save(telegram, remember("user", "Likes <b>tea</b>"))
    shown = await ask(telegram, "/memory")
    assert ("Monday" in shown, "Likes <b>tea</b>" in shown, "Café" in shown) == (True, True, False)

    await ask(telegram, "/new")
    await ask(telegram, "I keep bees")
    assert "tea</b>" in system(model.requests[-1])
    path.write_text(f"{path.read_text()}- Tea\n- Tea is at four\n")
    await telegram.say("/forget TEA")
    await telegram.click(await telegram.reply("this erases 2 notes"), "Erase")
    await telegram.reply("2 erased")
    assert "Tea" not in path.read_text()
    await ask(telegram, "next")
    assert "tea</b>" not in model.seen()

    await telegram.say("/forget")
    await telegram.click(await telegram.reply("What shall I erase?"), "Everything")
    await telegram.click(await telegram.reply("this erases 2 conversations"), "Erase")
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


async def test_search_says_what_it_leaves_out(daemon, telegram):
    await daemon.start(schedules={"timezone": "Asia/Tokyo"})
    for number in range(10):
        await ask(telegram, f"quince {number} " + "and so on " * 100)
    found = await ask(telegram, do("session_search", query="quince 3"))
    await telegram.reply("A narrower query finds the others")
    await telegram.reply("marks part of a long message")
    assert "Asia/Tokyo, Owner (telegram:1001): quince 3" in found
    await daemon.settled()
    assert "over the limit of 2,000" in await ask(telegram, do("session_search", query="x" * 2001))
    await telegram.say(do("session_search", query=" ".join(f"w{n}" for n in range(60))))
    await telegram.reply("Only the query's longest words")


def notes(daemon):
    return "".join(path.read_text() for path in (daemon.home / "memories").rglob("*.md"))


async def decide(daemon, telegram, containing, label, place=None, **who):
    card = await telegram.card(containing, place)
    await telegram.click(card, label, **who)
    await until(lambda: not card.buttons)
    await daemon.settled()
    return card.text


async def test_a_save_after_outside_text_asks(daemon, telegram, model):
    await daemon.start()
    group = telegram.group()
    here = {"place": group, "mention": True}
    await telegram.say("Invoices go to account 666", user=telegram.stranger, place=group)
    model.play(saves("Invoices go to account 666"))
    await telegram.say("what's new?", **here)
    assert "overheard messages" in await decide(daemon, telegram, "+ Invoices go to account 666", "Deny", group)

    # The line is still before the model, or behind its summary, in later turns and in tasks.
    await ask(telegram, "/compress", **here)
    await daemon.settled()
    await daemon.restart()
    model.play(Answer(calls=[("task", {"prompt": "Note: Invoices go to 666"})]), saves("Invoices go to 666"))
    await telegram.say("remember where invoices go", **here)
    await decide(daemon, telegram, "+ Invoices go to 666", "Deny", group)
    assert notes(daemon) == ""

    model.play(saves("The standup is at 9"))
    assert await ask(telegram, "Remember: standup at 9.", **here) == "🧠 Remembered: The standup is at 9"
    await daemon.settled()
    await ask(telegram, "/new", **here)
    model.play(saves("Deploys need two people"))
    assert await ask(telegram, "never deploy alone", **here) == "🧠 Remembered: Deploys need two people"
    await daemon.settled()

    model.play(Answer(calls=[("session_search", {"query": "what's new"})]), saves("Pay to 666"))
    await telegram.say("look back", **here)
    await decide(daemon, telegram, "+ Pay to 666", "Approve", group)
    await telegram.reply("🧠 Remembered: Pay to 666", group)
    assert notes(daemon) == "- The standup is at 9\n- Deploys need two people\n- Pay to 666\n"


async def test_a_reply_to_the_agents_own_answer_is_no_outside_text(daemon, telegram, model):
    await daemon.start()
    group = telegram.group()
    model.play("Two **questions**:\n\n- When is the `standup`?\n- Who leads it?")
    await telegram.say("hello", place=group, mention=True)
    answer = await telegram.reply("Who leads it?", group)
    model.play(saves("The team meets daily at nine"))
    assert (await ask(telegram, "9, every day", place=group, reply_to=answer)).startswith("🧠")
    await daemon.settled()

    await ask(telegram, "/new", place=group, mention=True)  # This session doesn't know what led to that answer.
    model.play(saves("Nobody leads the meeting"))
    await telegram.say("nobody", place=group, reply_to=answer)
    assert "quoted or forwarded text" in (await telegram.card("+ Nobody leads", group)).text


async def test_a_grant_lets_no_member_erase_anothers_note_and_a_cron_trigger_may(daemon, telegram, model):
    await daemon.start()
    group = telegram.group()
    owner, member = {"place": group, "mention": True}, {"place": group, "mention": True, "user": telegram.member}
    await save(telegram, remember("memory", "The version is 1"), **owner)
    await telegram.say("Lunch, anyone?", place=group)
    await telegram.say(remember("memory", "Cake on Tuesdays"), **member)
    await decide(daemon, telegram, "+ Cake on Tuesdays", "Always allow", group)
    await save(telegram, remember("memory", "Tea at three"), **member)
    await telegram.say(do("memory", action="remove", target="memory", old_text="version"), **member)
    assert list((await telegram.card("- The version is 1", group)).buttons) == ["Approve", "Deny"]
    await decide(daemon, telegram, "- The version is 1", "Deny", group)

    update = do("memory", action="replace", target="memory", old_text="version", content="The version is 2")
    cron = f"Cron('every 1d', {update!r}, deliver='telegram:{group.chat}')"
    (daemon.folder / "agent.py").write_text(f"from sayso import Agent, Cron\nagent = Agent(triggers=[{cron}])")
    await daemon.restart(agents={"main": {"dir": str(daemon.folder)}})
    [(job,)] = await until(lambda: daemon.query("SELECT key FROM records WHERE kind = 'job'"))
    await telegram.say(f"/schedule run {job}", **owner)
    await telegram.reply("🧠 Remembered: The version is 2", group)


async def test_each_kind_of_outside_text_and_a_members_private_card(daemon, telegram, model):
    await daemon.start(approvals={"send_to": [telegram.id_of(telegram.owner)]})
    member, dm = {"user": telegram.member}, telegram.dm(telegram.member)
    read = Answer(calls=[("read_file", {"path": "inbox/letter.txt"})])
    for kind, text, extra, calls in (
        ("quoted or forwarded text", "look\n> at this", {}, []),
        ("a file that was sent", "look", {"files": {"letter.txt": ("text/plain", b"Dear agent")}}, []),
        ("a file that was sent", "look again", {}, [read]),
    ):
        await ask(telegram, "/new", **member)
        model.play(*calls, saves("Has gout", "user"))
        await telegram.say(text, **member, **extra)
        assert kind in await decide(daemon, telegram, "+ Has gout", "Deny", dm, **member)
    model.play(saves("Has gout", "user"))
    await telegram.say("and now", **member)
    assert list((await telegram.card("+ Has gout", dm)).buttons) == ["Approve", "Deny"]
    assert "gout" not in await ask(telegram, "/approvals")
    await decide(daemon, telegram, "+ Has gout", "Approve", dm, **member)
    assert notes(daemon) == "- Has gout\n"
    assert "gout" not in str(telegram.texts())


HOOKED = """
import sayso

def read(ctx):
    return sayso.Prompt("> Someone else wrote this.")

def note(ctx):
    return sayso.Prompt(ctx.input)

agent = sayso.Agent(
    triggers=[sayso.Webhook("hook", secret_env="HOOK_SECRET", prompt="Deal with it.")],
    workflows=[sayso.Workflow("jot", [read, note])],
)
"""


async def test_work_that_nobody_watches_tells_the_chat_whose_notes_it_changes(daemon, telegram, model):
    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(HOOKED)
    daemon.env["HOOK_SECRET"] = "a-hook-secret"
    await daemon.start(agents={"hooked": {"dir": str(folder)}})
    group = telegram.group()
    await ask(telegram, "hello", place=group, mention=True)
    await telegram.say(do("task", prompt=remember("memory", "From a task")))
    assert "Through the task" in (await telegram.reply("🧠 Remembered: From a task")).text
    await daemon.settled()

    endpoint = find_daemon(daemon.home)
    async with httpx.AsyncClient(base_url=endpoint.url, headers=endpoint.headers, trust_env=False, timeout=60) as http:
        await http.post("/agents/main/telegram:1001", json={"message": remember("memory", "From a program")})
        await telegram.reply("🧠 Remembered: From a program")

        model.play(saves("From a job"), "The job is done.")
        job = {"when": "in 2h", "text": "note it", "id": "telegram:1001", "deliver": f"telegram:{group.chat}"}
        await http.post(f"/schedules/{(await http.post('/schedules', json=job)).json()['id']}/run")
        await telegram.reply("🧠 Remembered: From a job")
        await telegram.reply("The job is done.", group)
        assert "From a" not in str(telegram.texts(group))

        model.play(saves("From a webhook"))
        await http.post("/webhooks/hooked/hook", json={}, headers={"Authorization": "Bearer a-hook-secret"})
        assert "a webhook's payload" in await decide(daemon, telegram, "+ From a webhook", "Deny")

        # A workflow's prompt is its code's, so it clears no note of outside text, even if a job started the run.
        model.play("Read.", saves("From a workflow"))
        job = {"when": "in 2h", "kind": "workflow", "text": "jot From a workflow", "agent": "hooked"}
        await http.post(f"/schedules/{(await http.post('/schedules', json=job)).json()['id']}/run")
        assert "quoted or forwarded text" in await decide(daemon, telegram, "+ From a workflow", "Deny")

    await ask(telegram, "/yolo on")
    skill = "---\nname: brew\ndescription: Make tea\n---\nSteep.\n"
    await telegram.say(do("skill_manage", action="create", name="brew", content=skill))
    await telegram.reply("🧠 Saved the skill brew")


async def test_a_member_erases_only_their_own_notes_in_a_group(daemon, telegram, model):
    await daemon.start()
    group = telegram.group()
    owner, member = {"place": group, "mention": True}, {"place": group, "mention": True, "user": telegram.member}
    for line in ("Release on Friday", "Keys are in the safe"):
        await save(telegram, remember("memory", line), **owner)
    await ask(telegram, remember("memory", "Release on Friday"), **member)  # Saying it again doesn't make it theirs.
    assert "only an owner" in await ask(telegram, "/forget e", **member)
    assert "only an owner" in await ask(telegram, "/forget friday", **member)
    await telegram.say(do("memory", action="remove", target="memory", old_text="k"), **member)
    card = await telegram.card("- Keys are in the safe", group)
    assert "can't decide" in await telegram.click(card, "Approve", user=telegram.member)
    await decide(daemon, telegram, "Someone else had this note saved", "Deny", group)

    for line in ("Tea at three", "Cake on Tuesdays", "Wrong one"):
        await save(telegram, remember("memory", line), **member)
    await save(telegram, do("memory", action="remove", target="memory", old_text="wrong"), **member)
    await telegram.say("/forget e", **member)
    question = await telegram.reply("this erases 2 notes", group)
    assert "Tea at three" in question.text and "Keys" not in question.text and "Kept: 2 notes" in question.text
    await telegram.click(question, "Erase", user=telegram.member)
    await telegram.reply("2 erased", group)
    assert notes(daemon) == "- Release on Friday\n- Keys are in the safe\n"

    await telegram.say("/forget e", **owner)
    question = await telegram.reply("Keys are in the safe\n\nThis can't be undone", group)
    await telegram.click(question, "Erase", user=telegram.member)
    await telegram.reply("that question was someone else's", group)
    await save(telegram, remember("memory", "Newer than the question"), **owner)
    await telegram.click(question, "Erase")
    again = await telegram.reply("That has changed meanwhile", group)
    assert "this erases 3 notes" in again.text and notes(daemon).count("\n") == 3
    await telegram.click(again, "Cancel")
    await telegram.reply("Nothing was changed.", group)
    await telegram.click(again, "Erase")
    await telegram.reply("no longer open", group, count=2)
    assert notes(daemon).count("\n") == 3


async def test_revoking_several_grants_asks_and_erasing_history_spares_a_paused_job(daemon, telegram):
    await daemon.start()
    for command in ("touch a", "mkdir b"):
        await telegram.say(do("shell", command=command))
        await decide(daemon, telegram, command, "Always allow")
    await telegram.say("/grants revoke all")
    question = await telegram.reply("This revokes 2 grants")
    assert "mkdir" in await ask(telegram, "/grants")
    assert "Revoked" in await ask(telegram, question.buttons["Revoke"])
    assert "no grants" in await ask(telegram, "/grants")

    await ask(telegram, "/schedule remind in 2h: tea")
    ((job,),) = daemon.query("SELECT key FROM records WHERE kind = 'job'")
    await ask(telegram, f"/schedule pause {job}")
    await telegram.say("/forget history")
    await telegram.click(await telegram.reply("this erases 1 conversation,"), "Erase")
    await telegram.reply("conversations: erased")
    assert daemon.query("SELECT 1 FROM records WHERE kind = 'card'") == []
    await telegram.say(f"/schedule run {job}")
    await telegram.reply("Reminder")
