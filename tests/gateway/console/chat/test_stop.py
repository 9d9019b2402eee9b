"""The Stop button under an answer in the console's chat, and the box for a denial's reason."""

import asyncio

from playwright.async_api import expect

from tests.core.drafts.scene import AFTER, BEFORE, SWAP, WORK, Scene
from tests.core.drafts.tripwire import Tripwire
from tests.drafting import fill
from tests.gateway.console.steps import button, write
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.web import local_link


async def test_stop_keeps_the_answer_and_an_earlier_card_which_is_then_denied_with_a_reason(daemon, model, browse):
    await daemon.start(budgets={"daily_usd": 5})
    page = await browse(await local_link(daemon))
    answers = page.locator(".message:not(.mine)")
    await write(page, do("shell", command="touch earlier"))
    reason = page.get_by_label("Reason, if you deny it")
    await reason.fill("not on a Friday")

    model.play(Answer("Once upon **a time** ", hold=asyncio.Event()))
    await write(page, "a story, please")
    await expect(page.locator(".draft")).to_contain_text("Once upon a time")
    await expect(reason).to_have_value("not on a Friday")
    await page.reload()
    await button(page, "Stop").click()
    await expect(answers.last).to_contain_text("Stopped.")
    await expect(page.locator(".draft")).to_be_empty()
    await page.reload()
    await expect(answers.nth(-2).locator(".part")).to_have_text("Once upon a time")

    await expect(button(page, "Deny")).to_be_enabled()
    await reason.fill("not on a Friday")
    await reason.press("Enter")
    await expect(page.locator(".card")).to_contain_text("Denied by local:owner: not on a Friday")
    await until(lambda: "Reason: not on a Friday" in model.seen())
    assert {"role": "assistant", "content": "Once upon **a time**"} in model.requests[-1]["messages"]
    assert "stopped you at this point" in model.seen()


async def said(owner):
    messages = (await owner("chat/messages"))["messages"]
    blocks = (block for message in messages if not message["mine"] for block in message["part"]["blocks"])
    return "\n".join("".join(span["text"] for span in block["spans"]) for block in blocks)


async def waiting_cards(owner):
    return [card for card in (await owner("approvals"))["approvals"] if card["state"] == "waiting"]


async def test_stop_spares_a_tasks_card_and_a_queued_message_and_the_command_spares_nothing(daemon, model, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    await owner("chat/messages", {"key": "1", "text": do("task", prompt=do("shell", command="touch theirs"))})
    await until(lambda: waiting_cards(owner))
    assert await owner("chat/stop", {}) == {"was_working": False}

    model.play(Answer("Half ", hold=asyncio.Event()))
    await owner("chat/messages", {"key": "2", "text": "meanwhile"})
    await until(lambda: "meanwhile" in model.seen())
    stream = owner.events()
    assert (await anext(stream))["is_working"]
    await stream.aclose()
    await owner("chat/messages", {"key": "3", "text": "and then"})
    assert await owner("chat/stop", {}) == {"was_working": True}
    await daemon.settled()
    assert "Stopped.\n" in (text := await said(owner)) and text.endswith("and then")
    assert len(await waiting_cards(owner)) == 1

    await owner("chat/messages", {"key": "4", "text": "/stop"})
    await daemon.settled()
    assert not await waiting_cards(owner)


async def test_stop_ends_a_command_and_says_that_its_draft_is_kept(drafting, daemon, model, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    model.play(
        Answer(calls=[("write_file", {"path": "a.txt", "content": "a"}), ("shell", {"command": "sleep 600"})]),
    )
    await owner("chat/messages", {"key": "1", "text": "go"})
    await until(lambda: len(daemon.query('SELECT 1 FROM journal WHERE data LIKE \'%"kind":"started"%\'')) == 2)
    await owner("chat/stop", {})
    await daemon.settled()
    assert "Stopped.\nThe draft is kept" in await said(owner)

    assert await owner("chat/deletion") == {"has_work": False, "has_draft": True, "jobs": 0}
    status, answer = await owner.call("chat/deletion", {})
    assert (status, "a draft" in answer["error"]) == (409, True)
    await owner("chat/deletion", {"has_draft": True})
    assert not list(daemon.home.rglob("a.txt"))


async def test_the_command_keeps_the_answer_too_and_is_answered_after_it(daemon, model, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    model.play(Answer("Once upon a time ", hold=asyncio.Event()))
    stream = owner.events()
    await anext(stream)
    await owner("chat/messages", {"key": "1", "text": "a story, please"})
    while "a time" not in str((await anext(stream)).get("part")):
        pass
    await stream.aclose()
    await owner("chat/messages", {"key": "2", "text": "/stop"})
    await daemon.settled()
    assert await said(owner) == "Once upon a time\nStopped."


async def test_stop_says_so_if_it_came_too_late_for_a_draft(drafting, daemon, visit):
    wire = Tripwire(daemon)
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    fill(drafting.workspace, BEFORE)
    await owner("chat/messages", {"key": "1", "text": do("shell", command=WORK)})
    (card,) = await until(lambda: waiting_cards(owner))
    wire.set(SWAP, skipped=2)
    await owner(f"approvals/{card['id']}", {"decision": "approve"})
    await wire.reached()
    assert await owner("chat/stop", {}) == {"was_working": True}
    wire.release()
    await daemon.settled()
    assert (await said(owner)).endswith("Stopped.\nThe draft had been applied before the stop. /undo takes it back.")
    assert Scene(drafting).files() == AFTER


async def test_a_task_of_the_stopped_turn_goes_on_and_the_model_is_told_so(daemon, model, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    calls = [do("task", prompt=do("shell", command="echo done | tee it")), do("shell", command="sleep 600")]
    await owner("chat/messages", {"key": "1", "text": "\n".join(calls)})
    (card,) = await until(lambda: waiting_cards(owner))
    await until(lambda: daemon.query("SELECT 1 FROM records WHERE data LIKE '%sleep 600%' AND kind LIKE 'audit%'"))
    assert await owner("chat/stop", {}) == {"was_working": True}
    await daemon.settled()
    await owner(f"approvals/{card['id']}", {"decision": "approve"})
    await daemon.settled()
    assert "Still running." in model.seen() and "Result: done" in await said(owner)
