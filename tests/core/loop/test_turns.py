"""The order of turns, and the commands that skip it."""

import asyncio

from aiohttp import web

from tests.standins.model import Answer, do, obedient
from tests.standins.server import until


async def test_ones_own_messages_join_and_other_peoples_queue(daemon, telegram, model):
    group, held = telegram.group(), asyncio.Event()
    model.play(Answer(calls=[("list_files", {})], hold=held))
    await daemon.start()
    await telegram.say("first", place=group, mention=True)
    await until(lambda: model.requests)
    await telegram.say("other", user=telegram.member, place=group, mention=True)
    await telegram.say("second", place=group, mention=True)
    await telegram.say("elsewhere")
    await telegram.reply("Echo: elsewhere")
    await telegram.say("/status", place=group, mention=True)
    await telegram.reply("Thinking for Owner", group)
    held.set()
    await telegram.reply("Echo: other", group)
    joined, queued = [text for text in telegram.texts(group) if "Echo" in text]
    assert "Echo: second" in joined and queued == "Echo: other"
    assert "Member (telegram:1002)]\nother" in model.seen()


async def test_a_message_behind_a_failed_turn_is_answered(daemon, telegram, model):
    release = asyncio.Event()

    async def failing(request):
        model.script = obedient
        await release.wait()
        return web.json_response({"error": {"message": "No."}}, status=400)

    model.script = failing
    await daemon.start()
    await telegram.say("A")
    await until(lambda: model.requests)
    await telegram.say("B")
    await until(lambda: not telegram.updates)
    release.set()
    await telegram.reply("Echo: B")
    assert telegram.texts()[0].startswith("⚠️")


async def test_stop_cuts_a_reply_short_and_new_forgets(daemon, telegram, model):
    model.play(Answer("thinking", hold=asyncio.Event()))
    await daemon.start()
    await telegram.say("long one")
    await until(lambda: model.requests)
    await telegram.say("/stop")
    await telegram.reply("Stopped.")
    await telegram.say("again")
    await telegram.reply("Echo: again")
    await telegram.say("/new")
    await telegram.say("fresh")
    await telegram.reply("Echo: fresh")
    assert "again" not in model.seen()
    await telegram.say("/stpo")
    await telegram.reply("Did you mean /stop?")
    await telegram.say("/tmp is full")
    await telegram.reply("Echo: /tmp is full")


async def test_invalid_calls_give_the_model_an_error_and_never_run(daemon, telegram, model):
    calls = [
        ("write_file", '{"path": "a.txt", "content": '),
        ("write_file", {"path": "a.txt"}),
        ("write_file", {"path": "a.txt", "content": "x", "mode": 1}),
        ("no_such_tool", {}),
        ("admit", {"person": "telegram:1003", "name": "", "wrote": ""}),
    ]
    model.play(Answer(calls=calls))
    await daemon.start("--yolo")
    await telegram.say("go")
    answer = (await telegram.reply("Result")).text
    assert (answer.count("so nothing ran"), answer.count("There is no tool named")) == (3, 2)
    assert not list(daemon.workspace().iterdir())


async def test_an_idle_daemon_calls_no_model_and_run_needs_none(daemon, telegram, model):
    await daemon.start(telegram={"poll_timeout": 1})
    await telegram.say("/run touch typed; echo done")
    assert (await telegram.reply("done")).text == "done"
    assert (daemon.workspace() / "typed").exists()
    polls = telegram.polls
    await until(lambda: telegram.polls > polls + 2)
    assert not model.requests


async def test_two_chats_at_once_get_their_own_cards_and_results(daemon, telegram):
    await daemon.start()
    places = [
        await telegram.say(do("shell", command=f"touch {n}; ls"), place=p, mention=True)
        for n, p in (("one", telegram.dm()), ("two", telegram.group()))
    ]
    for place in reversed(places):
        await telegram.click(await telegram.card(place=place), "Approve")
    assert [(await telegram.reply("Result", place)).text for place in places] == ["Result: one", "Result: two"]


async def test_a_member_cannot_leave_a_session_in_which_someone_elses_turn_runs(daemon, telegram, model):
    group = telegram.group()
    await daemon.start()
    await telegram.reply("Echo: earlier", await telegram.say("earlier", place=group, mention=True))
    await telegram.reply("new session", await telegram.say("/new", place=group))
    model.play(Answer("thinking", hold=asyncio.Event()))
    await telegram.say("long one", place=group, mention=True)
    await until(lambda: len(model.requests) == 2)
    for count, command in enumerate(("/new", "/resume"), 1):
        await telegram.say(command, user=telegram.member, place=group)
        await telegram.reply("working for someone else", group, count=count)
