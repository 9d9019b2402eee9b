"""An owner's comments on a draft, on their way to the agent and back."""

import asyncio
import json
from dataclasses import replace

import pytest

from tests.core.drafts.programs import run
from tests.gateway.console.review.reviewing import Reviewer, last_words
from tests.standins.model import Answer
from tests.standins.server import until


async def test_a_members_draft_in_a_group_is_revised_in_the_owners_name(drafting, telegram, model, visit, ask_link):
    daemon = await drafting.daemon.start()
    group = telegram.group()
    await drafting.turn("echo kiwi > a; echo pear > b; echo fig > c", user=telegram.member, place=group)
    reviewer = await Reviewer.of(daemon, visit, await ask_link())
    first = await reviewer.waiting()

    model.play(run("echo mango > a; rm c"), "It is a mango now.")
    await reviewer.comment(first, "Make it *mango*.", file="a", line=1, quote="kiwi")
    assert "> a, line 1: kiwi\nMake it *mango*." in last_words(model)
    told, answer, card = telegram.messages(group)[-3:]
    assert f"Owner commented on the draft {first[:6]}" in told.text and "Make it *mango*." in told.text
    assert answer.text == "It is a mango now."
    assert "Asked by Owner" in card.text and "It has work by Member" in card.text

    second = await reviewer.waiting()
    progress = await reviewer.visitor(f"reviews/{first}/progress")
    assert (progress["state"], progress["newer"]) == (
        "cancelled",
        {"id": second, "state": "waiting", "is_same_draft": True},
    )
    assert (progress["revision"]["state"], progress["revision"]["answer"]) == ("done", "It is a mango now.")
    assert {name: file["is_revised"] for name, file in (await reviewer.files(second)).items()} == {
        "a": True,
        "b": False,
    }
    assert (await reviewer.visitor(f"reviews/{second}"))["left_out"] == ["c"]

    await drafting.turn("echo plum > b", user=telegram.member, place=group)
    third = await reviewer.waiting()
    assert (await reviewer.visitor(f"reviews/{first}/progress"))["newer"]["id"] == third
    assert not (await reviewer.files(third))["a"]["is_revised"]
    assert (await reviewer.files(third, f"?since={first}"))["a"]["is_revised"]
    await reviewer.decide(third)
    assert (drafting.read("a"), drafting.read("b")) == ("mango\n", "plum\n")

    await drafting.turn("touch d", user=telegram.member, place=group)
    later = await reviewer.waiting()
    assert not (await reviewer.visitor(f"reviews/{third}/progress"))["newer"]["is_same_draft"]
    assert (await reviewer.visitor(f"reviews/{later}"))["earlier"] is None
    assert (await reviewer.visitor(f"reviews/{later}/progress"))["revision"] is None


async def test_each_comment_arrives_once_and_a_mere_answer_leaves_the_card(drafting, model, visit):
    daemon = await drafting.daemon.start()
    await drafting.turn("touch a")
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    path, why = f"reviews/{card}/comments", {"id": "one", "text": "Why is it empty?"}

    model.play("It is a marker.", "Yes.")
    await asyncio.gather(*(reviewer.visitor(path, {"comments": [why]}) for _ in range(3)))
    await daemon.settled()
    await reviewer.visitor(path, {"comments": [why, {"id": "two", "text": "Is it needed?", "file": "a"}]})
    await daemon.settled()
    assert (last_words(model).count("Why is it empty?"), last_words(model).count("> a\nIs it needed?")) == (1, 1)
    progress = await reviewer.visitor(f"reviews/{card}/progress")
    assert (progress["state"], progress["newer"], progress["revision"]["answer"]) == ("waiting", None, "Yes.")

    for comments, cause in [
        ([], "at least 1"),
        ([{"id": "x", "text": " "}], "needs some text"),
        ([{"id": "x", "text": "x" * 10_001}], "at most 10000"),
        ([{"id": "x", "text": "x", "line": 1}], "must name its file"),
        ([{"id": f"x{number}", "text": "x" * 10_000} for number in range(21)], "200,000 characters in all"),
    ]:
        status, answer = await reviewer.visitor.call(path, {"comments": comments})
        assert (status, cause in answer["error"]) == (400, True), answer

    await reviewer.decide(card)
    assert (drafting.workspace / "a").exists()
    assert (await reviewer.visitor.call(path, {"comments": [why]}))[0] == 200
    status, answer = await reviewer.visitor.call(path, {"comments": [{"id": "three", "text": "Too late."}]})
    assert (status, "no longer waits" in answer["error"]) == (409, True)


async def test_comments_outlast_a_kill(drafting, model, visit):
    daemon = await drafting.daemon.start()
    await drafting.turn("echo kiwi > a")
    reviewer = await Reviewer.of(daemon, visit)
    card, asked = await reviewer.waiting(), len(model.requests)
    model.play(Answer("Never sent.", hold=asyncio.Event()))
    await reviewer.visitor(f"reviews/{card}/comments", {"comments": [{"id": "one", "text": "Mango, please."}]})
    await until(lambda: len(model.requests) > asked)
    assert (await reviewer.visitor(f"reviews/{card}/progress"))["revision"]["state"] == "working"
    await daemon.kill()
    model.play(run("echo mango > a"), "Done.")
    await daemon.start()
    await daemon.settled()
    assert last_words(model).count("Mango, please.") == 1
    await drafting.decide()
    assert drafting.read("a") == "mango\n"


@pytest.mark.parametrize(("decision", "applied"), [("approve", ["kiwi\n"]), ("deny", [])])
async def test_a_decision_during_a_revision_is_about_what_its_card_showed(drafting, model, visit, decision, applied):
    daemon = await drafting.daemon.start()
    await drafting.turn("echo kiwi > a")
    reviewer = await Reviewer.of(daemon, visit)
    card, asked = await reviewer.waiting(), len(model.requests)
    model.play(replace(run("echo mango > a"), hold=(held := asyncio.Event())), "It is a mango now.")
    await reviewer.visitor(f"reviews/{card}/comments", {"comments": [{"id": "one", "text": "Mango, please."}]})
    await until(lambda: len(model.requests) > asked)
    await reviewer.visitor(f"approvals/{card}", {"decision": decision})
    held.set()
    await daemon.settled()
    assert [path.read_text() for path in drafting.workspace.iterdir()] == applied
    newer = await reviewer.waiting()
    assert (await reviewer.files(newer))["a"]["lines"][-1]["text"] == "mango"
    await reviewer.decide(newer)
    assert drafting.read("a") == "mango\n"


async def test_a_jobs_draft_is_revised_in_its_thread(drafting, telegram, model, visit):
    daemon = await drafting.daemon.start()
    await drafting.command("/schedule every 30d: Tidy up")
    (job,) = json.loads((await daemon.cli("schedule", "list", "--json")).out)
    model.play(run("echo kiwi > a"), "Made a.")
    await drafting.command(f"/schedule run {job['id']}")
    reviewer = await Reviewer.of(daemon, visit)

    model.play(run("echo mango > a"), "It is a mango now.")
    await reviewer.comment(await reviewer.waiting(), "Mango, please.")
    assert "Tidy up" in last_words(model)
    (card,) = drafting.cards()
    assert f"through the scheduled job {job['id']}" in card.text and "It is a mango now." in card.text
    assert sum("Local owner commented" in text for text in telegram.texts()) == 1
    await drafting.decide()
    assert (drafting.read("a"), telegram.texts()[-1]) == ("mango\n", "✅ The draft was applied.")


async def test_a_webhooks_request_waits_for_the_revised_draft(drafting, model, visit, connect, write_agent):
    code = """
        from sayso import Agent, Webhook

        agent = Agent(triggers=[Webhook("alerts", secret_env="HOOK", respond=True)])
    """
    drafting.daemon.env["HOOK"] = "the-webhooks-secret"
    daemon = await drafting.daemon.start(agents={"main": write_agent("main", code)})
    http = await connect(daemon)
    model.play(run("echo kiwi > a"), "Made a.")
    posted = await http.post("/webhooks/main/alerts", json={}, headers={"Authorization": "Bearer the-webhooks-secret"})
    await daemon.settled()
    reviewer = await Reviewer.of(daemon, visit)

    model.play(run("echo mango > a"), "It is a mango now.")
    await reviewer.comment(await reviewer.waiting(), "Mango, please.")
    (card,) = (await http.get(posted.json()["url"])).json()["approvals"]
    assert (card["requester"], card["through"]) == ("local:owner", "the webhook alerts")
    await reviewer.decide(card["id"])
    assert drafting.read("a") == "mango\n"
    assert (await http.get(posted.json()["url"])).json()["tool_calls"][-1]["status"] == "ok"


async def test_a_comment_is_no_way_round_a_second_pair_of_eyes(drafting, telegram, model, visit, ask_link):
    rule = {"action": "ask", "tool": "shell", "command": "touch *"}
    access = {"owners": [telegram.id_of(telegram.owner), telegram.id_of(telegram.second_owner)]}
    daemon = await drafting.daemon.start(approvals={"self_approve": False}, access=access, rules=[rule])
    theirs = telegram.dm(telegram.member)
    await drafting.turn("echo kiwi > a", user=telegram.member)
    reviewer = await Reviewer.of(daemon, visit, await ask_link())
    first = await reviewer.waiting()
    assert (await reviewer.visitor(f"reviews/{first}/progress"))["terms"]["makes_an_author"]

    model.play(run("echo mango > a"), "It is a mango now.")
    await reviewer.comment(first, "Mango, please.")
    assert any("Mango, please." in text for text in telegram.texts(theirs))
    second = await reviewer.waiting()
    await reviewer.decide(second)
    assert not (drafting.workspace / "a").exists()

    model.play(run("touch b"))
    await reviewer.comment(second, "And one more.")
    assert (await reviewer.visitor(f"reviews/{second}/progress"))["revision"]["state"] == "asking"


async def test_a_revision_withdraws_the_command_that_was_to_follow(drafting, model, visit):
    daemon = await drafting.daemon.start()
    await drafting.turn("echo kiwi > a", ("shell", {"command": "cp a published", "host": True}))
    reviewer = await Reviewer.of(daemon, visit)
    model.play(run("echo mango > a"), "It is a mango now.", "I have not published it.")
    await reviewer.comment(await reviewer.waiting(), "Mango, please.")
    await reviewer.decide(await reviewer.waiting())
    assert [path.read_text() for path in drafting.workspace.iterdir()] == ["mango\n"]


async def test_a_workflow_that_waits_takes_no_comments(drafting, model, visit, write_agent):
    code = """
        from sayso import Agent, Prompt, Workflow

        def write(ctx):
            return Prompt("Write it.")

        agent = Agent(workflows=[Workflow("note", [write])])
    """
    daemon = await drafting.daemon.start(agents={"main": write_agent("main", code)})
    model.play(run("touch a"), "Made a.")
    await drafting.command("/workflow note now")
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    status, answer = await reviewer.visitor.call(f"reviews/{card}/comments", {"comments": [{"id": "a", "text": "No."}]})
    assert (status, "workflow" in answer["error"]) == (409, True)
    assert list(await reviewer.files(card)) == ["a"]
