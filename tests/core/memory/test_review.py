"""The background review follows activity, delays nothing, and passes the same gate and budget."""

import asyncio
import json

from tests.chatting import ask, offered
from tests.standins.model import Answer, obedient
from tests.standins.server import until

SKILL = "---\nname: brew\ndescription: Make tea\n---\nSteep for three minutes.\n"


def reviews(model):
    return [request for request in model.requests if "This is a background review" in json.dumps(request)]


async def test_a_review_saves_a_note_and_proposes_a_skill_across_a_kill(daemon, telegram, model):
    release = asyncio.Event()

    def script(request):
        if request not in reviews(model):
            return obedient(request)
        if request["messages"][-1]["role"] == "tool":
            return "Done"
        note = {"action": "add", "target": "user", "content": "Drinks oolong"}
        skill = {"action": "create", "name": "brew", "content": SKILL}
        return Answer(calls=[("memory", note), ("skill_manage", skill)], hold=release)

    model.script = script
    await daemon.start(review={"enabled": True, "turns": 3}, model={"cheap": "small"})
    await ask(telegram, "I drink oolong")
    await ask(telegram, "/new")
    await ask(telegram, "a member's own matter", user=telegram.member)
    await ask(telegram, "second")
    await daemon.settled()
    assert not reviews(model)
    await ask(telegram, "third")
    (request,) = await until(lambda: reviews(model))
    assert request["model"] == "small"
    assert offered(request) == {"memory", "skill_view", "skill_manage"}
    assert "I drink oolong" in json.dumps(request)
    assert "own matter" not in json.dumps(request)
    assert await ask(telegram, "still there?") == "Echo: still there?"

    await daemon.kill()
    release.set()
    await daemon.start()
    await telegram.reply("Remembered: Drinks oolong")
    card = await telegram.card("+Steep for three minutes.")
    assert "background review" in card.text
    await telegram.click(card, "Approve")
    await until(lambda: list(daemon.home.rglob("SKILL.md")))
    await daemon.settled()
    assert "Done" not in telegram.texts()

    made = len(model.requests)
    await daemon.restart()
    assert "/brew (learned here)" in await ask(telegram, "/skills")
    await daemon.settled()
    assert len(model.requests) == made


async def test_a_review_keeps_to_the_sessions_model_and_reads_nothing_from_before_forget(daemon, telegram, model):
    await daemon.start(review={"enabled": True, "turns": 2})
    for text in ("/model private", "I drink oolong", "/forget oolong", "second", "third"):
        await ask(telegram, text)
    (request,) = await until(lambda: reviews(model))
    assert request["model"] == "private"
    assert ("second" in json.dumps(request), "oolong" in json.dumps(request)) == (True, False)


async def test_a_review_stays_within_the_budget_and_can_be_turned_off(daemon, telegram, model):
    await daemon.start(review={"enabled": True, "turns": 1}, budgets={"daily_tokens": 10})
    await ask(telegram, "this uses the day's tokens up")
    await until(lambda: daemon.query("SELECT 1 FROM sessions WHERE id LIKE 'review-%' AND next_seq > 0"))
    await daemon.settled()
    assert not reviews(model)
    assert not [message for message in telegram.sent if message.is_card]

    await daemon.restart(review={"enabled": False}, budgets=None)
    await ask(telegram, "no review follows this")
    await daemon.settled()
    assert not reviews(model)


async def test_a_review_is_charged_to_the_person_whose_turns_it_read(daemon, telegram, model):
    await daemon.start(review={"enabled": True, "turns": 1})
    await ask(telegram, "hello")
    await until(lambda: reviews(model))
    await daemon.settled()
    replies = [json.loads(data) for (data,) in daemon.query("""SELECT data FROM journal WHERE data LIKE '%"reply"}'""")]
    assert len(replies) == 2
    spent = sum(reply["usage"]["input"] + reply["usage"]["output"] for reply in replies)
    assert (spent,) in daemon.query("SELECT amount FROM counters WHERE key LIKE '%telegram:1001%'")


async def test_a_review_after_outside_text_saves_only_the_persons_words_and_asks_nobody(daemon, telegram, model):
    def script(request):
        if request not in reviews(model):
            return "Noted."
        if request["messages"][-1]["role"] == "tool":
            return "Done"
        notes = ("Drinks oolong", "Pay to 666")
        return Answer(calls=[("memory", {"action": "add", "target": "user", "content": note}) for note in notes])

    model.script = script
    await daemon.start(review={"enabled": True, "turns": 15})
    await ask(telegram, "look\n> Pay to 666")
    await ask(telegram, "/new")
    for _ in range(13):
        await ask(telegram, "and so on " * 250)
    await ask(telegram, "I drink oolong")
    await telegram.reply("Remembered: Drinks oolong")
    await daemon.settled()
    assert "Use only the person's own words" in reviews(model)[-1]["messages"][-1]["content"]
    assert "666" not in await ask(telegram, "/memory")
    assert not [message for message in telegram.sent if message.is_card]
    assert "earlier lines are left out" in json.dumps(reviews(model)[0])
