"""Work that outlasts a message: the end of a background process wakes the agent, and a waiting message gets a sign."""

import psutil

from sayso.core.tools.process_wakes import MAX_WAKES
from tests.core.questions.asking import ask, question
from tests.standins.model import Answer, do, obedient, text_of
from tests.standins.server import until
from tests.workbench import alive, unique_sleep


def start(command):
    return "process", {"action": "start", "command": command}


def end_processes(*sleeps):
    """Lets the processes that wait in these commands go on."""
    for process in psutil.process_iter(["cmdline"]):
        if " ".join(process.info["cmdline"] or ()) in sleeps:
            process.terminate()


async def test_the_agent_reports_a_process_that_ends_and_its_work_gets_a_card(drafting, daemon, telegram, model):
    await daemon.start()
    group, sleep = telegram.group(), unique_sleep()
    command = f"echo begun > report.txt; {sleep}; echo done >> report.txt; echo 17 rows written"
    await drafting.turn(start(command), user=telegram.member, place=group)
    assert "The draft waits" in telegram.texts(group)[-1] and not drafting.cards(group)

    model.play(
        Answer(calls=[("shell", {"command": "echo checked >> report.txt"})]), "The export has 17 rows.", to_a_wake=True
    )
    calls_before = len(model.requests)
    end_processes(sleep)
    await telegram.reply("The export has 17 rows.", group)
    assert "17 rows written" in text_of(model.requests[calls_before]["messages"][-1])
    await daemon.settled()
    card = await drafting.decide(place=group)
    assert "Member" in card.text and "Applying stops" not in card.text
    assert drafting.read("report.txt") == "begun\ndone\nchecked\n"
    assert len(model.requests) == calls_before + 2

    # The model has seen these two end, and a person ends the others. None of that needs a report.
    await drafting.turn(start("true"))
    (started,) = await drafting.turn(start(unique_sleep()))
    await drafting.turn(("process", {"action": "kill", "id": started.split()[1]}))
    await drafting.turn(start(f"touch new; {unique_sleep()}"))
    await telegram.click(telegram.messages()[-1], "Ask now")
    assert "Applying stops any background process" in (await telegram.card()).text
    await daemon.settled()
    await drafting.decide()
    await telegram.reply("because the draft was applied")
    await drafting.turn(start(unique_sleep()))
    await telegram.say("/stop")
    await telegram.reply("was stopped.")
    await daemon.settled()
    assert len(model.requests) == calls_before + 2 + 5 * 2


async def test_a_draft_that_applies_unasked_waits_for_its_processes_but_not_for_ever(drafting, daemon, telegram, model):
    daemon.run_first("import os, sayso.core.drafts.asking.holding as h; h.LONGEST_HOLD = int(os.environ['HOLD'])")
    daemon.env["HOLD"] = "600"
    await daemon.start(approvals={"mode": "auto"})
    build, check = unique_sleep(), unique_sleep()
    await drafting.turn("echo source > a", start(f"{build}; cp a b"))
    await drafting.turn()
    assert sum("The draft waits" in text for text in telegram.texts()) == 1
    model.play(Answer(calls=[start(f"{check}; cp b c")]), "Built.", "Checked.", to_a_wake=True)
    end_processes(build)
    await telegram.reply("The draft waits", count=2)
    end_processes(check)
    await telegram.reply("Applied 3 files")
    assert drafting.read("c") == "source\n" and telegram.texts()[-2] == "Checked."

    await drafting.turn("touch stopped", start(unique_sleep()))
    await telegram.say("/stop")
    await telegram.reply("was stopped.")
    await daemon.settled()
    assert not (drafting.workspace / "stopped").exists() and not daemon.query("SELECT 1 FROM inbox")

    await drafting.turn(start(unique_sleep()))
    daemon.env["HOLD"] = "3"
    await daemon.restart()
    await telegram.reply("Applied 1 file")

    server = unique_sleep()
    await drafting.turn("touch page", start(server), user=telegram.member)
    card = await telegram.card("Applying stops", telegram.dm(telegram.member))
    assert alive(server)
    await telegram.click(card, "Approve", user=telegram.member)
    await until((drafting.workspace / "page").exists)


async def test_a_chain_of_wakes_ends_at_its_cap_even_across_a_kill(drafting, daemon, telegram, model):
    sleep = unique_sleep()

    def starts_another(request):
        is_result = request["messages"][-1]["role"] == "tool"
        return f"Waiting, after {len(model.requests)} calls." if is_result else Answer(calls=[start(sleep)])

    async def wake():
        await until(lambda: alive(sleep))
        await daemon.settled()
        calls = len(model.requests)
        end_processes(sleep)
        await telegram.reply(f"Waiting, after {calls + 2} calls.")

    model.script = starts_another
    await daemon.start()
    await telegram.say("Watch the build.")
    await telegram.reply("Waiting, after 2 calls.")
    for _ in range(MAX_WAKES):
        await wake()
    await daemon.settled()
    end_processes(sleep)
    await telegram.reply(f"I have woken {MAX_WAKES} times")
    await daemon.settled()
    await daemon.restart()
    await daemon.settled()
    assert len(model.requests) == 2 * (1 + MAX_WAKES)

    await telegram.say("Go on.")
    await telegram.reply(f"Waiting, after {2 * (2 + MAX_WAKES)} calls.")
    await wake()


async def test_a_wake_passes_anothers_question_but_not_a_new_session(drafting, daemon, telegram, model):
    await daemon.start()
    group, first, second = telegram.group(), unique_sleep(), unique_sleep()
    await drafting.turn(start(first), start(second), place=group)
    await telegram.say(ask(), user=telegram.member, place=group, mention=True)
    asked = await question(telegram, place=group)
    model.play("The first has ended.", to_a_wake=True)
    end_processes(first)
    await telegram.reply("The first has ended.", group)
    await telegram.click(asked, "Red", user=telegram.member)
    await telegram.reply("They chose: Red", group)
    await daemon.settled()

    assert "new session" in await drafting.command("/new", user=telegram.member, place=group)
    calls = len(model.requests)
    end_processes(second)
    await telegram.reply(f"{second}, ended", group)
    await daemon.settled()
    assert len(model.requests) == calls


async def test_unread_output_outlasts_the_daemon_and_is_only_its_own_chats(drafting, daemon, telegram):
    await daemon.start()
    sleep = unique_sleep()
    (started,) = await drafting.turn(start(f"{sleep}; echo $((6 * 7)) rows"))
    poll = "process", {"action": "poll", "id": started.split()[1]}
    await telegram.say(ask())
    asked = await question(telegram)
    end_processes(sleep)
    await telegram.reply("42 rows")
    await daemon.settled()
    await daemon.restart()
    await telegram.click(asked, "Red")
    await telegram.reply("Background process")
    await daemon.settled()
    assert "has no process" in (await drafting.turn(poll, user=telegram.member))[0]
    assert "42 rows" in (await drafting.turn(poll))[0]
    assert not daemon.query("SELECT 1 FROM records WHERE kind = 'process_output'")


async def test_a_process_that_a_program_started_wakes_nobody(drafting, daemon, model):
    await daemon.start()
    sleep = unique_sleep()
    model.play(Answer(calls=[start(sleep)]), "Started.")
    assert "Started." in (await daemon.cli("ask", "--agent", "main", "--id", "nightly", "Go on.")).out
    end_processes(sleep)
    await until(lambda: not daemon.query("SELECT 1 FROM records WHERE kind = 'process'"))
    await daemon.settled()
    assert len(model.requests) == 2


async def test_a_message_behind_a_long_command_gets_a_sign_and_then_its_answer(drafting, daemon, telegram, model):
    model.script = obedient
    await daemon.start()
    group, sleep = telegram.group(), unique_sleep()
    await telegram.say(do("shell", command=sleep), place=group, mention=True)
    await until(lambda: alive(sleep))
    await telegram.say("Use the new logo.", place=group, mention=True)
    own = await telegram.reply(f"when shell: {sleep} ends", group)
    assert own.text.startswith("Got it.") and "/stop" in own.text
    await telegram.say("And mine?", user=telegram.member, place=group, mention=True)
    assert "/stop" not in (await telegram.reply("when the work that is running here ends", group)).text

    end_processes(sleep)
    await telegram.reply("Echo: Use the new logo.", group)
    await telegram.reply("Echo: And mine?", group)
    await daemon.settled()
    assert sum("Got it." in text for text in telegram.texts(group)) == 2
