"""Caps, the repeat breaker and the rate limit, through the real daemon."""

import itertools

import pytest

from core.policy.spend import spend_by_day, today
from core.store.sqlite import open_sqlite
from tests.policy.test_cards import handled
from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until


async def spend(daemon):
    store = await open_sqlite(daemon.home / "sayso.db")
    try:
        return await spend_by_day(store)
    finally:
        await store.close()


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
    await handled(daemon, telegram)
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
