"""The routes behind the pages of sessions: titles, search, tasks' cost, and what became of a call that waited."""

import json
from datetime import UTC, datetime

import pytest

from sayso.core.contracts.calls import ToolCall
from sayso.core.contracts.journal import Began, Direct, Ended, Parked, Result, Said
from sayso.core.contracts.people import Person
from sayso.core.contracts.store import Erase
from sayso.core.contracts.turns import Turn, Wait
from sayso.gateway.console.sessions.turns import Timelines
from tests.chatting import ask
from tests.drafting import rule_out_drafts
from tests.history import ADA, chat, store_in, turn
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.web import local_link

A_DOLLAR_A_TOKEN = {"price": {"input": 0, "output": 1_000_000}}


@pytest.fixture
def sign_in(daemon, visit):
    async def signed_in():
        return await visit(await local_link(daemon)).sign_in()

    return signed_in


def plain(pieces):
    return "".join(f"[{text}]" if is_marked else text for text, is_marked in pieces)


async def conversation(owner, query=""):
    (found,) = (await owner("sessions?kind=conversation"))["sessions"]
    return await owner(f"sessions/{found['id']}?{query}")


def calls(page):
    return [step for one in page["turns"] for step in one["steps"] if step["kind"] == "tool"]


async def test_a_session_begun_by_a_command_has_a_title_and_a_name_everywhere(daemon, telegram, sign_in):
    await daemon.start()
    member = {"user": telegram.member, "place": telegram.dm(telegram.member)}
    for text in ("/start", "Where is my parcel?", "/new", "Quince jam", "/new", "/run echo hi", "/new"):
        await telegram.say(text, **member)
        await daemon.settled()
    owner = await sign_in()
    rows = (await owner("sessions?person=memB"))["sessions"]
    assert [row["title"] for row in rows] == ["shell: echo hi", "Quince jam", "Where is my parcel?"]
    assert {(row["person"]["name"], row["instance_name"], row["place"]) for row in rows} == {
        ("Member", "Member's private chat", "Telegram private chat")
    }
    empty = (await owner("sessions"))["sessions"][0]
    assert (empty["title"], empty["person"]["name"]) == ("", "Member")
    (found,) = (await owner("sessions?q=PARC&person=1002"))["sessions"]
    assert plain(found["message"]["snippet"]) == "Where is my [parc]el?"
    assert (await owner("sessions?q=parcel&person=Owner"))["sessions"] == []

    listed = await ask(telegram, "/sessions quince", **member)
    assert "Quince jam" in listed and "parcel" not in listed
    assert "No session of this chat" in await ask(telegram, "/sessions quince")
    (row,) = json.loads((await daemon.cli("sessions", "list", "--search", "parcel", "--person", "mem", "--json")).out)
    assert (row["title"], row["name"], row["person"]) == ("Where is my parcel?", "Member", "telegram:1002")
    table = (await daemon.cli("sessions", "list")).out
    assert "BEGUN BY" in table and "Member    Quince jam" in table
    assert "newest 1 that match" in (await daemon.cli("sessions", "list", "--agent", "main", "--limit", "1")).err
    assert "No session matches." in (await daemon.cli("sessions", "list", "--to", "2001-01-01")).out


async def test_a_conversation_of_the_console_has_the_name_that_it_was_given(daemon, sign_in):
    await daemon.start()
    owner = await sign_in()
    await owner("chat/messages", {"key": "1", "text": "hello"})
    await owner("chat/name", {"name": "Plans"})
    assert [(row["title"], row["place"]) for row in (await owner("sessions"))["sessions"]] == [("Plans", "Console")]


async def test_an_email_that_came_without_words_is_a_title_and_is_found(daemon, sign_in):
    email = (Began(Turn(ADA)), Said(ADA, "", "Your lease ends\nin June", quote_is_attached=True), Ended("done"))
    answer = (Began(Turn(ADA)), Said(ADA, "Thanks", "The lease is renewed"), Ended("done"))
    await store_in(daemon, *chat("a", email), *chat("b", answer))
    await daemon.start()
    owner = await sign_in()
    (found,) = (await owner("sessions?q=lease"))["sessions"]
    assert (found["title"], found["seq"]) == ("Your lease ends in June", 1)
    shown = [plain((await owner(f"sessions/{one}?q=june"))["turns"][0]["steps"][0]["text"]) for one in "ab"]
    assert shown == ["> Your lease ends\n> in [June]", "Thanks\n> The lease is renewed"]


async def test_days_are_the_readers_and_bad_input_is_named(daemon, sign_in):
    evening = datetime(2021, 5, 1, 22, 30, tzinfo=UTC).timestamp()
    await store_in(daemon, *chat("late", turn(ADA, "kiwi", at=evening)))
    await daemon.start()
    owner = await sign_in()
    for zone, day, count in (("UTC", 1, 1), ("UTC", 2, 0), ("Asia/Tokyo", 1, 0), ("Asia/Tokyo", 2, 1)):
        _, answer = await owner.call(f"sessions?from=2021-05-0{day}&to=2021-05-0{day}", headers={"X-Time-Zone": zone})
        assert len(answer["sessions"]) == count, (zone, day)
    assert len((await owner("sessions?from=0001-01-01&to=9999-12-31"))["sessions"]) == 1
    for path, status, words in [
        (f"sessions?q={'x' * 201}", 400, "limit of 200"),
        ("sessions?agent=%00", 400, "NUL"),
        ("sessions?from=May", 400, "from must be a date"),
        ("sessions?from=2021-05-02&to=2021-05-01", 400, "after the last"),
        ("sessions?kind=chat", 400, "kind must be one of"),
        ("sessions?after=x", 400, "no page of this listing"),
        ("sessions/late?at=-1", 400, "at must be"),
        ("sessions/late/entries/99", 404, "no such step"),
    ]:
        got, answer = await owner.call(path)
        assert (got, words in answer["error"]) == (status, True), (path, answer)


async def test_a_long_session_is_read_once_and_opens_at_any_turn(daemon, sign_in):
    await store_in(daemon, *chat("long", *(turn(ADA, f"{'filler ' * 60}word{number}") for number in range(1, 201))))
    await daemon.start()
    owner = await sign_in()

    async def shown(query):
        page = await owner(f"sessions/long?{query}")
        return page["turns"][0]["number"], page["turns"][-1]["number"], page["target"]

    (found,) = (await owner("sessions?q=word100"))["sessions"]
    assert await shown(f"at={found['seq']}") == (61, 110, str(found["seq"]))
    assert plain((await owner(f"sessions/long/entries/{found['seq']}?q=word100"))["text"]).endswith(" [word100]")
    assert [await shown(query) for query in ("", "until=60", "from=111", "from=999")] == [
        *((151, 200, None), (11, 60, None), (111, 160, None), (200, 200, None))
    ]

    await store_in(daemon, sql="UPDATE journal SET data = '{' WHERE seq = 5")
    assert not (await owner("sessions/long"))["problem"]  # It has no need to read that entry again.
    await daemon.restart()
    owner = await sign_in()
    assert "sayso repair" in (await owner("sessions/long"))["problem"]

    await store_in(daemon, *chat("short", turn(ADA, "before")))
    await owner("sessions/short")
    await store_in(daemon, Erase("short"), *chat("short", turn(ADA, "after"), turn(ADA, "more")))
    assert [plain(one["steps"][0]["text"]) for one in (await owner("sessions/short"))["turns"]] == ["after", "more"]


async def test_tasks_count_as_in_usage_and_link_both_ways(daemon, telegram, sign_in):
    await daemon.start(model=A_DOLLAR_A_TOKEN)
    await telegram.say("\n".join(do("task", prompt=prompt) for prompt in ("one", "two", do("task", prompt="inner"))))
    await telegram.reply("Echo: inner")
    await daemon.settled()
    owner = await sign_in()
    page = await conversation(owner)
    own, of_tasks = (await ask(telegram, "/usage")).split("Of that")
    assert f"Cost ${page['usage']['cost']:,.4f}." in own
    assert f"Cost ${page['usage_of_children']['cost']:,.4f}." in of_tasks
    assert page["turns"][0]["usage"] == page["usage"] and page["child_count"] == 4
    tasks = [task for step in calls(page) for task in step["tasks"]]
    assert [(task["title"][:7], task["ending"]) for task in tasks] == [
        ("one", "done"),
        ("two", "done"),
        ("DO task", "done"),
    ]

    outer = await owner(f"sessions/{tasks[2]['id']}")
    (inner,) = outer["children"]
    assert (inner["title"], outer["usage"]) == ("inner", tasks[2]["usage"])
    assert (await owner(f"sessions/{inner['id']}"))["parent"]["id"] == tasks[2]["id"]
    back = await owner(f"sessions/{outer['parent']['id']}?call={outer['parent']['call_id']}")
    assert back["target"] == calls(page)[2]["key"]


WRITE = do("write_file", path="a.txt", content="kiwi")
WAITS = {
    "card": (WRITE, "Approve", "ok", "Wrote a.txt"),
    "denied": (WRITE, "Deny", "denied", "denied"),
    "followers": (f"{WRITE}\n{do('write_file', path='b.txt', content='fig')}", "Approve", "ok", "Wrote"),
    "question": (do("ask_user", question="Which?", options=["Figs", "Dates"]), "Dates", "ok", "Dates"),
    "task": (do("task", prompt=WRITE), "Approve", "ok", "Wrote a.txt"),
}


async def left_waiting(daemon, telegram, owner, request):
    """Has the owner write again while their request waits, and gives the message with its buttons."""
    await telegram.say(request)
    asking = await until(lambda: next((message for message in telegram.messages() if message.buttons), None))
    await daemon.settled()
    assert (await conversation(owner))["turns"][0]["ending"] == "waiting"
    await ask(telegram, "/compress" if "ask_user" in request else "Meanwhile, hello.")  # Words would be an answer.
    await daemon.settled()
    page = await conversation(owner)
    assert (page["count"], page["turns"][0]["ending"]) == (2, "waiting")
    assert {step["status"] for step in calls(page)} == {"waiting"}
    return asking


@pytest.mark.parametrize(("request_", "choice", "status", "words"), WAITS.values(), ids=WAITS)
async def test_a_call_that_outlasted_its_turn_shows_its_outcome(
    daemon, telegram, sign_in, needs, request_, choice, status, words
):
    if "\n" in request_:  # Edits share a card where there can be no draft.
        rule_out_drafts(daemon.workspace(), needs)
        daemon.configure(approvals={"mode": None})
    await daemon.start()
    owner = await sign_in()
    await telegram.click(await left_waiting(daemon, telegram, owner, request_), choice)
    await telegram.reply("Result of")
    await daemon.settled()
    page = await conversation(owner)
    asked = [step for step in page["turns"][0]["steps"] if step["kind"] == "tool"]
    assert len(asked) == request_.count("\n") + 1
    for step, again in zip(asked, calls(page)[len(asked) :], strict=True):
        assert step["status"] == status and words in plain(step["text"]).replace("Denied", "denied")
        assert step["waited"] > 0
        assert (step["outcome"], again["continues"]) == (
            {"turn": 3, "key": again["key"]},
            {"turn": 1, "key": step["key"]},
        )
    assert page["turns"][0]["ending"] == "continued"


@pytest.mark.parametrize("wait", ["card", "question", "task"])
async def test_a_call_that_was_stopped_after_its_turn_no_longer_waits(daemon, telegram, sign_in, wait):
    await daemon.start()
    owner = await sign_in()
    await left_waiting(daemon, telegram, owner, WAITS[wait][0])
    await ask(telegram, "/stop")
    await daemon.settled()
    page = await conversation(owner)
    assert ([step["status"] for step in calls(page)], page["turns"][0]["ending"]) == (["cancelled"], "stopped")


async def test_a_drafts_card_that_outlasted_its_turn_shows_its_outcome(drafting, telegram, sign_in):
    await drafting.daemon.start()
    await drafting.turn("echo kiwi > a.txt")
    await drafting.turn()
    await drafting.decide()
    page = await conversation(await sign_in())
    assert [step["status"] for step in calls(page) if step["name"] == "apply_draft"] == ["ok", "ok"]
    assert [one["ending"] for one in page["turns"]] == ["done", "done"]


@pytest.mark.parametrize("notes_the_call", [True, False], ids=["today", "as released"])
def test_an_outcome_goes_to_its_own_call_and_not_to_one_that_looks_alike(notes_the_call):
    asking = Turn(Person("telegram:1"))
    first, second = (ToolCall(name, "sleep", "{}") for name in ("first", "second"))
    again = Direct(ToolCall("again", "sleep", "{}"), stands_for="second" if notes_the_call else "")
    journal = [
        *(Began(asking), Said(asking.person, "Nap twice."), Direct(first), Direct(second)),
        *(Parked(call.id, Wait(call.id, "timer", "s", call, asking)) for call in (first, second)),
        *(Result("first", "", "waiting"), Result("second", "", "waiting"), Ended("waiting")),
        *(Began(Turn(asking.person)), Direct(ToolCall("other", "sleep", "{}")), Result("other", "", "error")),
        *(Ended("done"), Began(Turn(asking.person, part_of=asking.id)), again, Result("again", "Woke.")),
    ]
    timelines = Timelines()
    for seq, entry in enumerate(journal):
        timelines.read(seq, entry)
    statuses = [step.outcome.status for step in timelines.turns[0].steps[1:]]
    assert statuses == (["waiting", "ok"] if notes_the_call else ["ok", "waiting"])
