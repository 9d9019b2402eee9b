"""How a question meets the rest of the daemon: files, cards, drafts, time, restores and the terminal."""

import json

from tests.core.questions.asking import ask, closed, offered, question
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.telegram import failure
from tests.standins.transcriptions import Transcriptions

DAY = 86_400


async def test_an_album_and_a_voice_note_answer_whole(daemon, telegram, model):
    async with Transcriptions() as server:
        daemon.env["SPEECH"] = "voice-key-123"
        await daemon.start(voice={"base_url": f"{server.url}/v1", "api_key_env": "SPEECH"})
        await telegram.say("\n".join([ask("Which files?", []), ask("And why?", [])]))
        files = await question(telegram, "Which files?")
        await telegram.say("", files={"a.txt": ("text/plain", b"one"), "b.txt": ("text/plain", b"two")})
        await closed(files, "Answered: a file")
        why = await question(telegram, "And why?")
        await telegram.say("", files={"": ("audio/ogg", b"OggSto compare them")})
        await closed(why, "Answered: a voice note")
        done = await telegram.reply("to compare them")
    assert "inbox/a.txt" in done.text and "inbox/b.txt" in done.text and len(model.requests) == 2


async def test_an_answer_approves_nothing_and_only_typed_words_are_the_persons_own(daemon, telegram, model):
    await daemon.start()
    note = "The gate code is kept in the blue folder"
    remember = Answer(calls=[("memory", {"action": "add", "target": "memory", "content": note})])
    asking = Answer(calls=[("ask_user", {"question": "Note what?", "options": [note]})])
    model.play(asking, remember)
    await telegram.say("look\n> something from outside")
    await question(telegram, "Note what?")
    await telegram.say("1")
    await telegram.click(await telegram.card(note), "Deny")
    await telegram.reply("denied it")

    model.play(asking, remember, "Noted.")
    await telegram.say("once more")
    await question(telegram, "Note what?")
    await telegram.say(f"{note}, please")
    await telegram.reply("Noted.")
    assert sum(message.is_card for message in telegram.sent) == 1

    await telegram.say("\n".join([ask("Run it?", ["Approve"]), do("shell", command="touch made")]))
    await telegram.click(await question(telegram, "Run it?"), "Approve")
    await telegram.card("touch made")
    assert not (daemon.workspace() / "made").exists()


async def test_it_is_offered_only_where_someone_answers_and_a_chat_keeps_its_snapshot(daemon, telegram, model, connect):
    await daemon.start()
    for count, text in enumerate(("hi", "/learn the last step", "thanks"), 1):
        await telegram.say(text)
        await until(lambda count=count: len(model.requests) == count)
        await daemon.settled()
        assert "ask_user" in offered(model.requests[-1])
    assert daemon.query('SELECT count(*) FROM journal WHERE data LIKE \'%"kind":"snapshot"%\'') == [(1,)]
    schema = next(t["function"] for t in model.requests[0]["tools"] if t["function"]["name"] == "ask_user")
    assert len(json.dumps(schema, separators=(",", ":"))) <= 380

    await telegram.say(do("task", prompt=ask()))
    await telegram.reply("There is no tool named 'ask_user'")
    await telegram.say("/schedule in 2h: sweep up")
    await telegram.reply("Scheduled")
    [(job,)] = daemon.query("SELECT key FROM records WHERE kind = 'job'")
    await telegram.say(f"/schedule run {job}")
    await telegram.reply("Echo: ", count=4)
    await until(lambda: "sweep up" in model.seen())
    assert "ask_user" not in offered(model.requests[-1])
    await (await connect(daemon)).post("/agents/main/api", json={"message": "from a script"})
    assert "from a script" in model.seen() and "ask_user" not in offered(model.requests[-1])


async def test_a_question_ends_when_it_is_left_refused_restored_or_too_old(daemon, telegram, model):
    await daemon.start()
    await telegram.say(ask())
    left = await question(telegram)
    await telegram.say("/new")
    await telegram.say("Red")
    await closed(left, "Cancelled")
    await telegram.reply("Echo: Red")
    assert "Which colour?" not in model.seen()

    async def refuse(perform):
        return failure(400, "Bad Request: not this one")

    telegram.disturb("❓", refuse)
    await telegram.say(ask())
    await telegram.reply("Result: The question could not be sent")

    await telegram.say(f"/code go\n{ask('Coded?')}")
    coded = await question(telegram, "Coded?")
    await telegram.say("/run echo meanwhile")
    await telegram.reply("meanwhile")
    await telegram.say("/stop")
    await closed(coded, "Cancelled")
    await telegram.reply("From the journal")

    await telegram.say(ask("Restored?"))
    restored, archive = await question(telegram, "Restored?"), str(daemon.folder / "b.tar.gz")
    await daemon.settled()
    await daemon.kill()
    assert (await daemon.cli("backup", archive)).code == 0
    assert (await daemon.cli("restore", "--yes", archive)).code == 0
    await daemon.start()
    await closed(restored, "Cancelled")

    await telegram.say(ask("In time?"))
    late = await question(telegram, "In time?")
    buttons = dict(late.buttons)
    await daemon.settled()
    daemon.move_clock(2 * DAY)
    await daemon.restart()
    await closed(late, "Expired")
    await telegram.reply("Result: Nobody answered")
    late.buttons = buttons
    assert await telegram.click(late, "Red") == "This question has expired."


async def test_an_edit_or_an_older_message_is_no_answer_and_a_question_is_not_doubled(daemon, telegram):
    await daemon.start()
    await telegram.say(ask())
    asked = await question(telegram)
    await telegram.edit("Which colour?", "Red")
    telegram.behind = 3600
    await telegram.say(ask())
    await until(lambda: len(daemon.query('SELECT 1 FROM journal WHERE data LIKE \'%"kind":"parked"%\'')) == 2)
    await daemon.settled()
    assert [message for message in telegram.sent if message.buttons] == [asked]
    await telegram.click(asked, "Red")
    await telegram.reply("Result: They chose: Red")


async def test_the_drafts_card_waits_for_the_end_of_the_work(drafting, daemon, telegram, model):
    await daemon.start()
    calls = [
        ("write_file", {"path": "a.txt", "content": "one"}),
        ("ask_user", {"question": "Which colour?", "options": ["Red"]}),
        ("write_file", {"path": "b.txt", "content": "two"}),
    ]
    model.play(Answer(calls=calls), "Both are written.")
    await telegram.say("Go on.")
    asked = await question(telegram)
    await daemon.settled()
    assert not drafting.cards()
    await telegram.click(asked, "Red")
    await telegram.card("b.txt")
    await telegram.say(ask("Anything else?"))
    later = await question(telegram, "Anything else?")
    await drafting.decide()
    assert (drafting.read("a.txt"), drafting.read("b.txt")) == ("one", "two")
    await telegram.say("no")
    await closed(later, "Answered: no")
    await telegram.reply("They wrote: no")


async def test_half_done_work_waits_through_a_bystander_a_summary_and_a_budget(drafting, daemon, telegram, model):
    await daemon.start()
    group = telegram.group()
    await telegram.say(f"{do('write_file', path='a.txt', content='one')}\n{ask()}", place=group, mention=True)
    asked = await question(telegram, place=group)
    await drafting.turn(user=telegram.member, place=group)
    assert not drafting.cards(group)
    model.play("They are choosing a colour.")
    assert "Compressed" in await drafting.command("/compress", place=group)

    await daemon.restart(budgets={"daily_tokens": 1})
    await telegram.say("Never mind. What is the weather?", place=group, mention=True)
    await closed(asked, "Never mind.")
    await telegram.card("budget", group)
    await daemon.settled()
    await drafting.decide(place=group)
    assert all(part in model.seen() for part in ("choosing a colour", "Which colour?", "They wrote: Never mind."))
    await drafting.decide(place=group)
    assert drafting.read("a.txt") == "one"


async def test_a_city_that_answers_a_question_sets_no_time_zone(daemon, telegram):
    await daemon.start()
    await telegram.say(ask("Which office?", ["Berlin", "Paris"]))
    office = await question(telegram, "Which office?")
    await telegram.say("/schedule tomorrow at 9am: sweep up")
    await telegram.reply("Which time zone are you in?")
    await telegram.say("Paris")
    await closed(office, "Answered: Paris")
    await telegram.say("/timezone")
    await telegram.reply("You have no time zone of your own")


async def test_the_terminal_asks_in_a_chat_and_for_one_answer(make_daemon, model, terminal, tmp_path):
    daemon = make_daemon(model)
    await terminal.open(daemon, tmp_path, "chat")
    terminal.write(ask())
    await terminal.shows("Choose one, or write your answer.")
    terminal.press("C-d")
    await terminal.shows("exit code 0")
    await terminal.open(daemon, tmp_path, "chat")
    await terminal.shows("2. Dark blue")
    terminal.write("1 of each")
    await terminal.shows("Result: They wrote: 1 of each")
    terminal.press("C-d")
    await terminal.shows("exit code 0")

    await terminal.open(daemon, tmp_path, "ask", ask(), ready="Your answer:")
    terminal.write("2")
    await terminal.shows("exit code")
    assert "Result: They chose: Dark blue" in terminal.text and "exit code 0" in terminal.text
    await terminal.open(daemon, tmp_path, "ask", ask(), ready="Your answer:")
    terminal.press("C-d")
    await terminal.shows("exit code 130")
    assert "There is no tool named 'ask_user'" in (await daemon.cli("ask", ask())).out
