"""Every turn has a cap on steps and on time, and says how far it got."""

import asyncio
import itertools

from tests.standins.model import Answer, do


async def test_at_the_cap_the_journal_says_how_far_it_got_and_the_work_can_go_on(daemon, telegram, model):
    numbers = itertools.count(1)
    (daemon.workspace() / "1.txt").write_text("one")
    model.script = lambda _: Answer(calls=[("read_file", {"path": f"{next(numbers)}.txt"})])
    await daemon.start("--max-iterations", "3", agents={"main": {"max_iterations": 40}})
    await telegram.say("read them all")
    account = (await telegram.reply("limit of 3 steps")).text
    assert len(model.requests) == 3
    for line in ("read_file: 1.txt (ok)", "read_file: 2.txt (error)", "read_file: 3.txt (error)"):
        assert line in account

    model.play(Answer(calls=[("list_files", {})]), "Finished.")
    await telegram.say("continue")
    await telegram.reply("Finished.")
    assert [message["role"] for message in model.requests[-1]["messages"]].count("tool") == 4


async def test_the_deadline_cuts_off_a_model_and_a_command_but_not_a_wait_for_a_card(daemon, telegram, model):
    await daemon.start(agents={"main": {"turn_timeout": "3s"}})
    await telegram.say(do("shell", command="touch early; echo made"), user=telegram.member)
    card = await telegram.card("touch early")

    model.play(Answer("Let me think", hold=asyncio.Event()))
    await telegram.say("think for ever")
    await telegram.reply("limit of 3 seconds")
    await telegram.click(card, "Approve")
    await telegram.reply("Result: made", telegram.dm(telegram.member))

    await telegram.say(do("shell", command="touch began; sleep 600"))
    await telegram.click(await telegram.card("sleep 600"), "Approve")
    assert "Its outcome is unknown" in (await telegram.reply("limit of 3 seconds", count=2)).text
    assert (daemon.workspace() / "began").exists()
