"""A command waits for a say-so across a kill, and then runs once."""

from tests.standins.model import do
from tests.standins.server import until


async def test_a_message_is_answered(daemon, telegram):
    await daemon.start()
    await telegram.say("hello")
    await telegram.reply("Echo: hello")
    await until(lambda: {"help", "new", "stop", "status", "approve", "deny", "run"} <= set(telegram.commands))


async def test_a_card_outlives_a_kill_and_its_command_runs_once(daemon, telegram):
    await daemon.start()
    await telegram.say(do("shell", command="echo ran >> log.txt; echo finished"))
    card = await telegram.card("echo ran >> log.txt; echo finished")
    assert "Asked by Owner (telegram:1001)" in card.text
    data = card.buttons["Approve"]
    await daemon.settled()
    await daemon.restart()
    assert not (daemon.workspace() / "log.txt").exists()

    assert await telegram.click(card, "Approve") == "Approved."
    await telegram.reply("Result: finished")
    again = telegram.press(card, data)
    assert await until(lambda: telegram.answers.get(again)) == "This request was already approved."
    assert (daemon.workspace() / "log.txt").read_text() == "ran\n"
    assert "Approved by Owner (telegram:1001)" in card.text
    assert "echo ran >> log.txt" in card.text
    assert not card.buttons


async def test_the_chat_goes_on_while_a_card_waits(daemon, telegram, model):
    await daemon.start()
    await telegram.say(do("shell", command="touch made; echo late"))
    card = await telegram.card()
    await telegram.say("meanwhile")
    assert "Waiting for approval" in (await telegram.reply("Echo: meanwhile")).text
    await telegram.click(card, "Approve")
    await telegram.reply("Result of shell")
    assert "> late" in model.seen()
    assert (daemon.workspace() / "made").exists()
