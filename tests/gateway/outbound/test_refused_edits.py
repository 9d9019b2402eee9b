"""A card or a question whose last edit is refused keeps no buttons, and the log says why."""

import pytest

from tests.standins.model import do
from tests.standins.server import until
from tests.standins.telegram import failure

REFUSAL = "message can't be edited"


def refuse_edits(telegram, which):
    async def intercept(method, arguments, perform):
        if method == "editMessageText" and which(arguments["text"]):
            return failure(400, f"Bad Request: {REFUSAL}")
        return await perform()

    telegram.intercept = intercept


@pytest.fixture
async def card(daemon, telegram):
    await daemon.start()
    await telegram.say(do("shell", command="touch unwelcome"))
    return await telegram.card("touch unwelcome")


async def test_a_card_whose_words_are_refused_keeps_its_title_and_its_outcome(daemon, telegram, card):
    refuse_edits(telegram, lambda text: "unwelcome" in text)
    await telegram.click(card, "Deny")
    await until(lambda: not card.buttons)
    title, note, outcome = card.text.split("\n\n")
    assert title.startswith("🔐 Approval request: shell") and outcome.startswith("❌ Denied by Owner")
    assert note == "… The rest could not be kept here."
    assert f"An edit of the message {card.id} in telegram:1001 was refused: {REFUSAL}".lower() in daemon.log.lower()


async def test_a_card_that_takes_no_edit_is_replaced_once_though_the_new_one_must_wait(daemon, telegram, card):
    put_off = []

    async def intercept(method, arguments, perform):
        if method == "sendMessage" and "Denied by" in arguments["text"] and "🔐" in arguments["text"] and not put_off:
            put_off.append(method)
            return telegram.too_many(1)
        return failure(400, f"Bad Request: {REFUSAL}") if method == "editMessageText" else await perform()

    telegram.intercept = intercept
    await telegram.click(card, "Deny")
    await daemon.settled()
    [shown] = [message for message in telegram.sent if message.is_card]
    assert put_off and shown.id != card.id and not shown.buttons
    assert "touch unwelcome" in shown.text and "Denied by Owner" in shown.text


async def test_a_question_that_takes_no_edit_is_replaced(daemon, telegram):
    await daemon.start()
    await telegram.say(do("ask_user", question="Which?", options=["Tea", "Coffee"]))
    asked = await telegram.reply("Which?")
    refuse_edits(telegram, lambda text: True)
    await telegram.click(asked, "Tea")
    await telegram.reply("Answered: Tea")
    assert not any(message.buttons for message in telegram.sent)


async def test_a_card_that_someone_deleted_stays_deleted(daemon, telegram, card):
    telegram.sent.remove(card)
    await telegram.click(card, "Deny")
    await daemon.settled()
    assert not any(message.is_card for message in telegram.sent)
    assert f"The message {card.id} in telegram:1001 can't be replaced" in daemon.log
