"""Caps, the repeat breaker and the rate limit, through the real daemon."""

import itertools
import json

import pytest
from aiohttp import web

from sayso.core.policy.spend import spend_by_day, today
from sayso.core.store.sqlite import open_sqlite
from tests.chatting import ask
from tests.core.policy.spending import fanning_out
from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until


async def spend(daemon):
    store = await open_sqlite(daemon.home / "sayso.db")
    try:
        return await spend_by_day(store)
    finally:
        await store.close()


def streamed(text, **usage):
    """A whole reply that reports this usage, or none."""
    chunks = [{"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": "stop"}]}]
    chunks += [{"choices": [], "usage": usage}] if usage else []
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return web.Response(text=body, content_type="text/event-stream")


def cards(daemon):
    return [state for (state,) in daemon.query("SELECT tag FROM records WHERE kind = 'card' ORDER BY at")]


async def test_by_default_a_member_has_a_daily_budget_and_an_owner_has_none(daemon, telegram, model):
    member, theirs = {"user": telegram.member}, telegram.dm(telegram.member)
    await daemon.start(model={"context_window": 100_000_000})
    cached = {"prompt_tokens": 10_000_000, "prompt_tokens_details": {"cached_tokens": 10_000_000}}
    model.play(streamed("Cached", **cached), streamed("Long", prompt_tokens=9_000_000))
    assert await ask(telegram, "one", **member) == "Cached"
    assert "1,000,000 tokens of 10,000,000 tokens, with cached" in await ask(telegram, "/budget", **member)
    assert await ask(telegram, "two", **member) == "Long"
    await telegram.say("/compress", **member)
    await telegram.click(await telegram.card("(budgets.member_daily_tokens)"), "Deny")
    await telegram.reply("An owner declined", theirs)
    assert len(model.requests) == 2

    model.play(streamed("Longer", prompt_tokens=20_000_000))
    assert [await ask(telegram, text) for text in ("mine", "more")] == ["Longer", "Echo: more"]
    for budgets in ({"member_daily_tokens": "unlimited"}, {"member_daily_tokens": None, "person_daily_tokens": 10**8}):
        await daemon.settled()
        await daemon.restart(budgets=budgets)
        assert "Echo: again" in await ask(telegram, "again", **member)
    assert cards(daemon) == ["denied"]


async def test_all_of_a_members_tasks_wait_on_one_card(daemon, telegram, model):
    member, theirs = {"user": telegram.member}, telegram.dm(telegram.member)

    async def waiting(*states):
        await until(lambda: cards(daemon) == [*states, "waiting"], lambda: cards(daemon))
        await daemon.settled()
        assert cards(daemon) == [*states, "waiting"]

    model.script = fanning_out(24)
    await daemon.start(budgets={"member_daily_tokens": 100_000}, tasks={"max_running": 24})
    await telegram.say("fan out", **member)
    await waiting()
    calls = len(model.requests)
    await daemon.restart()
    await telegram.click(await telegram.card("used up"), "Approve")
    await waiting("approved")
    assert calls < len(model.requests) < 4 * calls

    # The task that happened to raise the card is stopped, and the others go on waiting.
    [(first,)] = daemon.query("SELECT data ->> '$.wait.session' FROM records WHERE kind = 'card' AND tag = 'waiting'")
    assert "Stopped the task" in await ask(telegram, f"/tasks stop {first}", **member)
    await waiting("approved")
    calls = len(model.requests)
    await telegram.say("/deny")
    await telegram.reply("An owner declined", theirs)
    await daemon.settled()
    assert (cards(daemon), len(model.requests)) == (["approved", "denied"], calls)
    tasks = daemon.query("SELECT tag, COUNT(*) FROM records WHERE kind = 'task' GROUP BY tag ORDER BY tag")
    assert tasks == [("capped", 23), ("stopped", 1)]


async def test_a_turns_cap_counts_its_tasks_and_a_stop_cancels_their_card(daemon, telegram, model):
    model.script = fanning_out(8)
    await daemon.start(budgets={"turn_tokens": 30_000})
    await telegram.say("fan out")
    await telegram.card("The budget for this turn is used up")
    await daemon.settled()
    (spent,) = await spend(daemon)
    assert 30_000 <= spent.tokens < 60_000  # Each task may have had a call in flight.
    await telegram.say("/stop")
    await until(lambda: cards(daemon) == ["cancelled"], lambda: cards(daemon))
    await daemon.settled()
    assert not daemon.query("SELECT 1 FROM inbox")


async def test_a_provider_that_reports_no_usage_is_counted_and_a_job_asks_once(daemon, telegram, model):
    member, theirs = {"user": telegram.member}, telegram.dm(telegram.member)
    model.script = lambda _: streamed("Uncounted")
    await daemon.start(budgets={"member_daily_tokens": 500})
    await ask(telegram, "hello", **member)
    (spent,) = await spend(daemon)
    assert spent.tokens == pytest.approx(len(json.dumps(model.bodies[0])) / 4, rel=0.3)

    await telegram.say("/schedule in 1h: Report", **member)
    await telegram.reply("Scheduled", theirs)
    [(job,)] = daemon.query("SELECT key FROM records WHERE kind = 'job'")
    await telegram.say(f"/schedule run {job}", **member)
    await telegram.click(await telegram.card("used up"), "Deny")
    await telegram.reply("An owner declined", theirs)
    await telegram.say(f"/schedule run {job}", **member)
    await telegram.reply("An owner declined", theirs, count=2)
    assert (cards(daemon), len(model.requests)) == (["denied"], 1)

    # What an owner set up is not held to a member's budget.
    (daemon.folder / "agent.py").write_text(
        "from sayso import Agent, Cron\nagent = Agent(triggers=[Cron('every 1s', 'Report', deliver='telegram:1001')])\n"
    )
    await daemon.restart(agents={"main": {"dir": str(daemon.folder)}}, schedules={"shortest": 1})
    await telegram.reply("Uncounted", count=2)
    assert cards(daemon) == ["denied"]


async def test_a_persons_daily_cap_holds_across_a_restart_until_an_owner_raises_it(daemon, telegram, model):
    await daemon.start(budgets={"person_daily_tokens": 10}, approvals={"mode": "off"})
    theirs = await telegram.say("one", user=telegram.member)
    await telegram.reply("Echo: one", theirs)
    await daemon.settled()
    await daemon.restart()

    await telegram.say("two", user=telegram.member)
    card = await telegram.card("The budget for telegram:1002 today is used up")
    assert list(card.buttons) == ["Approve", "Deny"]
    await telegram.say("three", user=telegram.member)
    await daemon.settled()
    await telegram.click(card, "Deny")
    await telegram.reply("I stopped at the budget of 10 tokens for telegram:1002 today. An owner declined", theirs)
    assert len(model.requests) == 1
    assert len([message for message in telegram.messages() if message.is_card]) == 1

    await telegram.say("the owner has a budget of their own")
    await telegram.reply("Echo: the owner")
    await telegram.say("four", user=telegram.member)
    await until(lambda: not card.buttons)
    await telegram.click(await telegram.card("Allow another 10 tokens?"), "Approve")
    await telegram.reply("Echo: four", theirs)
    assert len(model.requests) == 3

    owner, member = await spend(daemon)
    assert (owner.day, owner.person, member.person) == (today(), "telegram:1001", "telegram:1002")
    await telegram.say("/budget", user=telegram.member)
    await telegram.reply(f"you have used {member.tokens:,} tokens", theirs)


async def test_a_turn_cap_pauses_the_work_and_the_next_turn_starts_afresh(daemon, telegram, model):
    await daemon.start(budgets={"turn_tokens": 10})
    await telegram.say(do("list_files"))
    card = await telegram.card("The budget for this turn is used up")
    assert len(model.requests) == 1
    await telegram.click(card, "Approve")
    await telegram.reply("Result:")

    await telegram.say(do("list_files"))
    await until(lambda: not card.buttons)
    card = await telegram.card()
    await telegram.say("never mind")
    await telegram.reply("Echo: never mind")
    asked = len(model.requests)
    await telegram.click(card, "Deny")
    await telegram.reply("An owner declined")
    assert len(model.requests) == asked


async def test_money_is_capped_for_everyone_together_and_summaries_count(daemon, telegram, model):
    await daemon.start(model={"price": {"input": 1000, "output": 1000}})
    for number in range(3):
        await telegram.say(f"message {number}")
        await telegram.reply(f"Echo: message {number}")
    (before,) = await spend(daemon)
    assert before.usd == pytest.approx(before.tokens / 1000)
    await telegram.say("/compress")
    await until(lambda: len(model.requests) > 3)
    await daemon.settled()
    (after,) = await spend(daemon)
    assert after.usd > before.usd

    await daemon.restart(budgets={"daily_usd": (before.usd + after.usd) / 2})
    await telegram.say("my first", user=telegram.member)
    await telegram.card("The budget for everyone today is used up (budgets.daily_usd)")


async def test_a_background_review_is_counted_and_at_a_cap_troubles_nobody(daemon, telegram, model):
    await daemon.start(review={"enabled": True, "turns": 1})
    await telegram.say("hello")
    await until(lambda: len(model.requests) == 2)
    await daemon.settled()
    replies = daemon.query(
        "SELECT json_extract(data, '$.usage.input') + json_extract(data, '$.usage.output') FROM journal"
    )
    tokens = [count for (count,) in replies if count]
    assert len(tokens) == 2
    assert [(row.person, row.tokens) for row in await spend(daemon)] == [("telegram:1001", sum(tokens))]

    await daemon.restart(budgets={"daily_tokens": sum(tokens) + 1})
    await telegram.say("again")
    await telegram.reply("Echo: again")
    await daemon.settled()
    assert len(model.requests) == 3
    assert telegram.texts() == ["Echo: hello", "Echo: again"]


async def test_a_call_that_gets_nowhere_is_stopped(daemon, telegram, model):
    await daemon.start(budgets={"max_repeats": 3, "daily_usd": 5})
    cycle = itertools.cycle(["a", "b"])
    model.script = lambda _: Answer(calls=[("read_file", {"path": next(cycle)})])
    await telegram.say("go round in circles")
    await telegram.reply("read_file: b gave the same result 3 times")
    assert len(model.requests) == 6
    assert sum("which has no price" in text for text in telegram.texts()) == 1

    ticks = itertools.count()

    def polling(_):
        (daemon.workspace() / "progress").write_text(str(tick := next(ticks)))
        return Answer(calls=[("read_file", {"path": "progress"})]) if tick < 6 else "It finished."

    model.script = polling
    await telegram.say("watch it")
    await telegram.reply("It finished.")


async def test_the_rate_limit_is_for_each_person_and_outlives_a_restart(daemon, telegram, model):
    await daemon.start(budgets={"messages_per_minute": 2})
    theirs = telegram.dm(telegram.member)
    for word in ("one", "two"):
        await telegram.say(word, user=telegram.member)
        await telegram.reply(f"Echo: {word}", theirs)
    await daemon.settled()
    await daemon.restart()
    for text in ("three", "/run touch four", "five", "/whoami"):
        await telegram.say(text, user=telegram.member)
    await telegram.reply("You are", theirs)
    await telegram.say("mine")
    await telegram.reply("Echo: mine")
    assert sum("limit of 2 messages a minute" in text for text in telegram.texts(theirs)) == 1
    assert len(model.requests) == 3
    assert not any(message.is_card for message in telegram.sent)


async def test_the_rate_limit_holds_for_messages_that_arrive_together_in_many_chats(daemon, telegram, model):
    for number in range(6):
        await telegram.say("hello", user=telegram.member, place=Place(f"-10060{number}"), mention=True)
    await daemon.start(budgets={"messages_per_minute": 2})
    await until(lambda: len(telegram.sent) == 6)
    await daemon.settled()
    assert len(model.requests) == 2
    assert sum("limit of 2 messages a minute" in message.text for message in telegram.sent) == 4
