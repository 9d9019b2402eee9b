"""`/draft` shows a draft and changes nothing. Deny, `/draft discard` and `/redo` each get one plain answer."""

import fcntl

import pytest

from tests.drafting import fill, git, make_repository
from tests.standins.model import Answer
from tests.standins.server import until

SHOWN = "The draft so far"
DROPPED = "The draft is dropped. /redo brings it back."


async def look(telegram, **sender):
    """Send `/draft`, and give the message that shows the draft."""
    place = sender.get("place")
    before = len(telegram.messages(place))
    await telegram.say("/draft", **sender)

    def shown():
        return next((one for one in telegram.messages(place)[before:] if one.text.startswith(SHOWN)), None)

    return await until(shown, "the draft to be shown")


async def test_a_member_can_look_but_can_neither_reset_nor_drop_an_owners_draft(drafting, telegram):
    group, owners = telegram.group(), [telegram.id_of(telegram.owner), telegram.id_of(telegram.second_owner)]
    member = {"user": telegram.member, "place": group}
    await drafting.daemon.start(approvals={"quorum": 2}, access={"owners": owners})
    assert await drafting.command("/draft", **member) == "The draft has no changes."
    await drafting.turn("echo one > a.txt", place=group)
    (card,) = drafting.cards(group)
    await telegram.click(card, "Approve")
    await until(lambda: "1 of 2" in card.text, "the vote to count")
    voted = card.text

    shown = await look(telegram, **member)
    assert "+one" in shown.code[0]
    assert shown.text.endswith("waits for a decision on it.")
    assert "waits for a decision" in await drafting.command("/draft apply", **member)
    assert "only an owner can discard it" in await drafting.command("/draft discard", **member)
    assert (drafting.cards(group), card.text) == ([card], voted)

    assert await drafting.command("/draft discard", place=group) == DROPPED
    assert card.text.endswith("The draft was discarded.")
    assert "Only they or an owner can bring it back" in await drafting.command("/redo", **member)
    assert (await drafting.command("/redo", place=group)).startswith("The draft is back.\n🔐")

    (card,) = drafting.cards(group)
    await drafting.turn("echo two >> a.txt", place=group)
    assert card.text.endswith("The draft has changed since, so this card no longer counts.")
    before = len(telegram.messages(group))
    await drafting.decide("Deny", group)
    assert telegram.texts(group)[before:] == [DROPPED]
    assert await drafting.command("/draft discard", place=group) == "This session has no draft."
    assert [one.text for one in telegram.messages(group) if one.code and not one.is_card] == [shown.text]


async def test_a_look_applies_nothing_even_in_auto_and_needs_no_end_of_the_turn(drafting, telegram, model):
    await drafting.daemon.start(approvals={"mode": "auto"})
    model.play(
        Answer(calls=[("shell", {"command": "seq 1000 > numbers.txt"})]),
        Answer(calls=[("shell", {"command": "touch started; sleep 600", "timeout": 600})]),
    )
    await telegram.say("Count.")
    await until(lambda: list(drafting.daemon.home.glob("drafts/*/current/layer/started")), "the command to start")
    shown = await look(telegram)
    assert "numbers.txt  +1,000 -0, new" in shown.text
    assert shown.text.endswith("All of it is in draft.diff.\n\nThe work goes on. A card will ask when it ends.")
    assert b"\n+1000" in await telegram.file("draft.diff")

    await drafting.command("/stop")
    assert "No card waits for it. /draft apply asks" in (await look(telegram)).text
    await drafting.daemon.settled()
    assert not list(drafting.workspace.glob("*.txt"))
    assert await drafting.command("/draft apply") == "Applied 2 files to the workspace."


@pytest.mark.slow
async def test_a_look_shows_conflicts_and_work_on_another_branch(drafting, telegram, model):
    make_repository(drafting.workspace, {"a.txt": "a\n"})
    await drafting.daemon.start()
    await drafting.turn("echo mine > a.txt")
    await drafting.command("/stop")
    fill(drafting.workspace, {"a.txt": "theirs\n"})
    shown = await look(telegram)
    assert "⚠️ Someone else's changes conflict with the draft's, and markers are in a.txt." in shown.text
    assert "+mine" in shown.text
    assert "It can't be applied as it is." in shown.text

    assert await drafting.command("/draft discard") == DROPPED
    git(drafting.workspace, "commit", "-qam", "Theirs")
    await drafting.turn("git switch -qc fix; echo fixed > a.txt; git commit -qam Fix")
    await drafting.decide()
    await telegram.say("/draft")
    await telegram.reply("The draft has no changes. It is on another branch than the workspace")
    assert drafting.read("a.txt") == "theirs\n"


@pytest.mark.slow
async def test_a_busy_draft_is_shown_later_and_holds_up_no_other_message(drafting, telegram):
    await drafting.daemon.start()
    await drafting.turn("echo one > a.txt")
    await drafting.command("/stop")
    (lock,) = drafting.daemon.home.glob("locks/draft-*")
    with lock.open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # As another node of a cluster does while it works in the draft.
        await telegram.say("/draft")
        await telegram.reply("It follows in a moment.")
        await telegram.say("/whoami")
        await until(lambda: telegram.id_of(telegram.owner) in telegram.texts()[-1], "an answer to /whoami")
    assert "+one" in (await telegram.reply(SHOWN)).text
