"""No history outgrows the model, and none is lost."""

import contextlib
import json
import re
import sqlite3

from aiohttp import web

from tests.standins.model import Answer, do, obedient, text_of
from tests.standins.server import until

WINDOW = 8000


def refusal(message):
    return web.json_response({"error": {"message": message}}, status=400)


def is_summary(request):
    return "You summarise" in text_of(request["messages"][0])


def tokens(request):
    return len(json.dumps(request)) // 4


def summarising(request):
    """Keeps every `fact-N` that it is shown, and answers other requests in a few words."""
    if is_summary(request):
        return "Known: " + " ".join(dict.fromkeys(re.findall(r"fact-\d+", text_of(request["messages"][-1]))))
    answer = obedient(request)
    return answer if answer.calls else "Noted " + text_of(request["messages"][-1]).split("\n")[-1][:12]


async def chat(telegram, numbers, filler=3500):
    for number in numbers:
        await telegram.say(f"fact-{number:03} " + "x" * filler)
        await telegram.reply(f"Noted fact-{number:03}")


async def test_a_long_chat_is_compacted_within_the_window_and_forgets_nothing(daemon, telegram, model):
    model.script = summarising
    await daemon.start(model={"context_window": WINDOW, "cheap": "other"}, review={"enabled": False})
    await chat(telegram, range(24), 3000)
    assert max(map(tokens, model.requests)) < WINDOW
    assert {request["model"] for request in model.requests if is_summary(request)} == {"other"}
    assert set(re.findall(r"fact-(\d+)", model.seen())) == {f"{n:03}" for n in range(24)}
    [(start, length)] = daemon.query("SELECT start_seq, next_seq FROM sessions")
    assert length - start < length / 3

    await telegram.say("/compress the invoice numbers")
    await telegram.reply("Compressed about")
    assert "keep above all: the invoice numbers" in model.seen()
    await daemon.settled()
    await daemon.restart()
    await chat(telegram, [24], 0)
    assert len(model.requests[-1]["messages"]) == 3
    assert "fact-000" in model.seen()

    await telegram.say("/usage")
    usage = (await telegram.reply("This session:")).text
    assert f"{sum(map(tokens, model.bodies)):,} tokens in (0 cached, 0%)" in usage
    assert f"of {WINDOW:,} tokens" in usage
    await telegram.say("/export")
    await daemon.settled()
    [exported] = [data.decode() for message in await sent_files(telegram) for data in message.files.values()]
    assert all(f"> fact-{n:03} {'x' * 3000}" in exported for n in range(24))


async def sent_files(telegram):
    return await until(lambda: [message for message in telegram.messages() if message.files])


async def test_big_results_go_to_a_file_that_can_be_paged_to_its_end(daemon, telegram, model):
    (daemon.workspace() / "big.txt").write_text("".join(f"row {n:04} {'.' * 10}\n" for n in range(1000)))
    rows = []

    def reader(request):
        last = request["messages"][-1]
        if is_summary(request) or last["role"] != "tool":
            return "Reading." if is_summary(request) else obedient(request)
        head, _, note = text_of(last).partition("[Sayso: ")
        rows.extend(map(int, re.findall(r"row (\d+)", head)))
        if not note:
            return "That was all."
        path, line = re.search(r"\.sayso/\S+txt", note)[0], int(re.search(r"from line (\d+)", note)[1])
        return Answer(calls=[("read_file", {"path": path, "line": line})])

    model.script = reader
    await daemon.start(model={"context_window": WINDOW})
    await telegram.say(do("read_file", path="big.txt"))
    await telegram.reply("That was all.")
    assert rows == list(range(1000))
    assert len(list((daemon.workspace() / ".sayso/results").glob("*.txt"))) == 1

    # Each of these fits, but not all of them together.
    (daemon.workspace() / "medium.txt").write_text("medium\n" * 400)
    calls = [("read_file", {"path": "medium.txt", "line": n}) for n in range(1, 16)]
    model.script = lambda r: Answer(calls=calls) if text_of(r["messages"][-1]).endswith("]\ncompare them") else "Seen."
    await telegram.say("compare them")
    await telegram.reply("Seen.")
    assert "asked for in these words:\nOwner (telegram:1001): compare them" in model.seen()
    assert max(map(tokens, model.requests)) < WINDOW


async def test_a_turns_request_outlasts_every_compaction_in_it_word_for_word(daemon, telegram, model):
    steps = [Answer(calls=[("list_files", {"path": letter * 25_000})]) for letter in "abc"]
    model.script = lambda r: "A careless summary." if is_summary(r) else steps.pop() if steps else "Finished."
    await daemon.start(model={"context_window": WINDOW})
    await telegram.say("Paint the fence green.")  # The session's first turn, as every task's is.
    await telegram.reply("Finished.")
    assert sum(map(is_summary, model.requests)) >= 3
    assert model.seen().count("Paint the fence green.") == 1
    await telegram.say("/compress")
    await telegram.reply("Compressed about")
    await telegram.say("next")
    await telegram.reply("Finished.", count=2)
    assert "work in hand" not in model.seen()


async def test_an_overflow_compacts_and_retries_and_a_hopeless_one_is_explained(daemon, telegram, model):
    limit = 6000
    model.script = lambda r: refusal("maximum context length exceeded") if tokens(r) > limit else summarising(r)
    await daemon.start(review={"enabled": False})
    await chat(telegram, range(12))
    assert max(map(tokens, model.requests)) > limit
    assert set(re.findall(r"fact-(\d+)", model.seen())) == {f"{n:03}" for n in range(12)}
    assert not [text for text in telegram.texts() if "⚠️" in text]

    limit = 100
    await telegram.say("anyone?")
    await telegram.reply("Even with the history compacted, the request is too large")
    limit = 6000
    await chat(telegram, [12], 0)


async def test_a_failing_summariser_loses_nothing_and_stops_nothing(daemon, telegram, model):
    model.script = lambda request: refusal("Not today.") if is_summary(request) else summarising(request)
    await daemon.start(model={"context_window": WINDOW}, context={"compact_at": 0.4}, review={"enabled": False})
    await chat(telegram, range(4), 3000)
    assert any(map(is_summary, model.requests))
    await telegram.say("/compress")
    assert "Not today." in (await telegram.reply("No summary could be made, so nothing changed")).text
    await chat(telegram, [4], 0)
    assert f"fact-000 {'x' * 3000}" in model.seen()

    await chat(telegram, range(5, 10), 3000)
    await telegram.reply("I go on from excerpts")
    assert max(map(tokens, model.requests)) < WINDOW
    assert daemon.query("SELECT 1 FROM journal WHERE data LIKE ?", f"%fact-000 {'x' * 3000}%")


async def test_a_history_that_the_model_refuses_is_left_behind(daemon, telegram, model):
    model.script = lambda r: refusal("Content is not allowed.") if "poison" in json.dumps(r) else obedient(r)
    await daemon.start()
    await telegram.say("poison")
    await telegram.reply("Content is not allowed.")
    await telegram.say("something else")
    await telegram.reply("Echo: something else")
    await telegram.reply("I go on without that part")


async def test_sessions_resume_retry_and_export(daemon, telegram, model):
    async def say(text, answer, **where):
        place = await telegram.say(text, **where)
        return await telegram.reply(answer, place)

    await daemon.start()
    await say("/retry", "nothing to retry")
    model.play(Answer("A poor answer.", reasoning="private thoughts"), "A better answer.")
    await say("about *apples*", "A poor answer.")
    await say("/retry", "A better answer.")
    assert (model.seen().count("apples"), "poor" in model.seen()) == (1, False)

    await say("/new", "Started")
    await say(do("list_files"), "Result:")
    model.play("Looked again.")
    await say("/retry", "Looked again.")
    assert "stays done" in model.seen()
    assert "tool" in [message["role"] for message in model.requests[-1]["messages"]]

    listed = await say("/sessions", "/resume ID")
    assert re.search(r"DO list_files \{\} \(current\)\n.*about \*apples\*", listed.text)
    first = listed.buttons["about *apples*"].split()[1]
    await say(f"/resume {first}", "no such session", user=telegram.member)
    await telegram.click(listed, "about *apples*")
    await telegram.reply("Resumed")
    await say("and pears", "Echo: and pears")
    assert ("A better answer." in model.seen(), "list_files {}" in model.seen()) == (True, False)

    await telegram.say("/export json")
    [message] = await sent_files(telegram)
    exported = message.files[f"session-{first[:8]}.json"]
    replies = [entry["text"] for entry in json.loads(exported)["entries"] if entry["kind"] == "reply"]
    assert replies == ["A poor answer.", "A better answer.", "Echo: and pears"]
    assert b"private thoughts" not in exported

    group = {"place": telegram.group(), "mention": True}
    await say("mine", "Echo: mine", **group)
    await say("/retry", "isn't yours", user=telegram.member, **group)


async def test_a_turn_never_reads_the_compacted_part(daemon, telegram, model):
    model.script = summarising
    await daemon.start()
    await chat(telegram, range(2), 0)
    await telegram.say("/compress")
    await telegram.reply("Compressed about")
    await daemon.settled()
    await daemon.kill()
    with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db")) as database, database:
        spoil = "UPDATE journal SET data = 'unreadable' WHERE seq < (SELECT start_seq FROM sessions)"
        assert database.execute(spoil).rowcount > 8
    await daemon.start()
    await chat(telegram, [2], 0)
    assert "Known: fact-000 fact-001" in model.seen()


async def test_a_request_too_long_for_its_summary_is_marked_as_cut_and_kept_in_a_file(daemon, telegram, model):
    (daemon.workspace() / "big.txt").write_text("a line of the file\n" * 140)
    reads = iter(range(12))

    def script(request):
        if is_summary(request):
            return Answer("It read the file, and", cut_short=True)
        number = next(reads, None)
        return "All read." if number is None else Answer(calls=[("read_file", {"path": "big.txt", "line": number + 1})])

    model.script = script
    await daemon.start(model={"context_window": WINDOW})
    await telegram.say("Begin. " + "word " * 280 + "\nthe middle\n" + "word " * 280 + "End.")
    await telegram.reply("All read.")
    summary = text_of(model.requests[-1]["messages"][1])
    assert "the middle" not in summary and "This summary misses parts" in summary
    (path,) = re.findall(r"cut from [\d,]+ bytes; all of it is in (\S+)\]", summary)
    assert "the middle" in (daemon.workspace() / path).read_text()
