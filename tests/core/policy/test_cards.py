"""A card's life, through the real daemon."""

import asyncio
import time

import pytest

from tests.core.policy.deciding import closed, short_id
from tests.standins.model import Answer, do
from tests.standins.server import until


async def test_only_an_owner_decides_and_the_work_resumes_as_the_requester(daemon, telegram, model):
    await daemon.start(rules=[{"action": "deny", "command": "mkdir", "role": "member", "reason": "not for members"}])
    member, group = telegram.member, telegram.group()

    await telegram.say(do("shell", command="touch one"), user=member, place=group, mention=True)
    in_group, in_private = await telegram.card("touch one", group), await telegram.card("touch one")
    assert "Asked by Member (telegram:1002), in main/telegram:-100500" in in_private.text
    for user in (member, telegram.stranger):
        for label in in_group.buttons:
            assert await telegram.click(in_group, label, user=user) == "You can't decide this request."
    await telegram.say("/approve", user=member, place=group)
    await telegram.reply("You can't decide", group)
    assert not (daemon.workspace("telegram:-100500") / "one").exists()

    model.play(Answer(calls=[("shell", {"command": "mkdir next"})]))
    assert await telegram.click(in_private, "Approve") == "Approved."
    await telegram.reply("Blocked: not for members", group)
    assert [path.name for path in daemon.workspace("telegram:-100500").iterdir()] == ["one"]
    for copy in (in_group, in_private):
        await closed(copy, "Approved by Owner (telegram:1001)")
        assert "touch one" in copy.text

    # Once an owner is known to read the group, its cards stay there.
    await telegram.say("morning", place=group)
    await telegram.say(do("shell", command="touch two"), user=member, place=group, mention=True)
    await telegram.card("touch two", group)
    await daemon.settled()
    assert not any("touch two" in text for text in telegram.texts())


async def test_run_asks_for_a_member_and_not_for_an_owner(daemon, telegram, model):
    await daemon.start()
    await telegram.say("/run touch mine; echo made")
    await telegram.reply("made")
    assert not any(message.is_card for message in telegram.messages())

    theirs = telegram.dm(telegram.member)
    await telegram.say("/run touch theirs; echo ran", user=telegram.member)
    card = await telegram.card("touch theirs")
    (copy,) = await until(lambda: [message for message in telegram.messages(theirs) if message.is_card])
    assert "Sent for approval" in copy.text
    assert not copy.buttons
    await telegram.click(card, "Approve")
    await telegram.reply("ran", theirs)
    assert (daemon.workspace("telegram:1002") / "theirs").exists()
    assert not model.requests


async def test_run_takes_a_command_that_is_formatted_as_code(daemon, telegram):
    await daemon.start()
    for number, text in enumerate(
        ["`echo said`", "```\necho said\n```", "```bash\necho `echo said`\n```", "echo `echo said`"], 1
    ):
        await telegram.say(f"/run {text}")
        assert (await telegram.reply("said", count=number)).text.strip() == "said"


async def test_typed_commands_name_a_card_when_several_wait(daemon, telegram):
    await daemon.start()
    await telegram.say(do("shell", command="touch a"))
    first = await telegram.card("touch a")
    await telegram.say(do("shell", command="touch b"))
    second = await telegram.card("touch b")
    await telegram.say(do("shell", command="touch b"))
    await daemon.settled()

    await telegram.say("/approve")
    listing = await telegram.reply("Several are waiting")
    assert short_id(first) in listing.text
    assert short_id(second) in listing.text
    assert len([message for message in telegram.messages() if message.is_card]) == 2, "an identical call reuses a card"

    await telegram.say(f"/deny {short_id(second).upper()}\nnot on a Friday")
    await telegram.reply("Owner (telegram:1001) denied it. Reason: not on a Friday")
    await closed(second, "Denied by Owner (telegram:1001): not on a Friday")

    # Neither a stale id nor stray words fall through to the one card that is left.
    await telegram.say("/deny 0a1b2c again")
    await telegram.reply("No such request")
    await telegram.say("/approve the other one")
    await telegram.reply("Nothing was approved")
    await telegram.say("/approve")
    await telegram.reply("Result of shell")
    assert [path.name for path in daemon.workspace().iterdir()] == ["a"]

    await telegram.say(do("shell", command="touch c"))
    await telegram.card("touch c")
    await telegram.say("/deny decade old advice")
    await telegram.reply("Reason: decade old advice")


async def test_stop_and_new_cancel_a_card(daemon, telegram):
    await daemon.start()
    for command in ("stop", "new"):
        await telegram.say(do("shell", command=f"touch {command}"))
        card = await telegram.card(f"touch {command}")
        data = card.buttons["Approve"]
        await telegram.say(f"/{command}")
        await closed(card, "Cancelled")
        late = telegram.press(card, data)
        assert await until(lambda late=late: telegram.answers.get(late)) == "This request was already cancelled."

    group = telegram.group()
    await telegram.say(do("shell", command="touch kept"), place=group, mention=True)
    card = await telegram.card("touch kept", group)
    await telegram.say("/stop", user=telegram.member, place=group)
    await telegram.reply("Stopped", group)
    await daemon.settled()
    assert card.buttons, "a member can't cancel someone else's card"
    assert not list(daemon.workspace().iterdir())


@pytest.mark.parametrize(("choice", "result", "runs"), [("Approve", "Result:", 1), ("Deny", "denied it", 0)])
async def test_a_call_that_is_repeated_while_its_card_is_decided_gets_no_second_card(
    daemon, telegram, model, choice, result, runs
):
    command, decided = "echo ran >> log", asyncio.Event()
    await daemon.start()
    (daemon.workspace() / "log").touch()
    await telegram.say(do("shell", command=command))
    card = await telegram.card(command)

    model.play(Answer(calls=[("shell", {"command": command})], hold=decided))
    await telegram.say("Is it done?")
    await until(lambda: "Is it done?" in model.seen())
    await telegram.click(card, choice)
    decided.set()

    await telegram.reply(result)
    await daemon.settled()
    assert [message for message in telegram.sent if message.is_card] == [card]
    assert (daemon.workspace() / "log").read_text() == "ran\n" * runs


async def test_expired_and_undeliverable_are_told_apart(daemon, telegram):
    await daemon.start(approvals={"expires": "5s"})
    await telegram.say(do("shell", command="touch late"))
    card = await telegram.card()
    drawn, data = time.monotonic(), card.buttons["Approve"]
    await daemon.settled()
    await daemon.kill()
    await asyncio.sleep(drawn + 5 - time.monotonic())
    tap = telegram.press(card, data)
    await daemon.start(approvals={"expires": "1h"})
    assert await until(lambda: telegram.answers.get(tap)) == "This request has expired."
    await closed(card, "Expired")
    await telegram.reply("expired before it was decided")
    assert not list(daemon.workspace().iterdir())

    telegram.blocked.add(telegram.owner)
    theirs = await telegram.say(do("shell", command="touch lost"), user=telegram.member)
    await telegram.reply("could not be delivered", theirs)
    await until(lambda: any("Undeliverable" in text for text in telegram.texts(theirs)))


async def test_a_card_expires_by_itself(daemon, telegram):
    await daemon.start(approvals={"expires": "1s"})
    await telegram.say(do("shell", command="touch late"))
    await telegram.reply("expired before it was decided")
    await until(lambda: any("⌛ Expired" in text for text in telegram.texts()))


async def test_a_long_command_is_shown_whole_and_hidden_characters_are_spelt_out(daemon, telegram):
    await daemon.start()
    command = f"touch a # {'padding ' * 1000}\ntouch tail\u202e"
    await telegram.say("hello", place=telegram.group())
    await telegram.say(do("shell", command=command), user=telegram.member, place=telegram.group(), mention=True)
    card = await telegram.card("This is only the start", telegram.group())
    name, whole = f"{short_id(card)}.txt", command.replace("\u202e", "\\u202e").encode()
    assert await telegram.file(name, telegram.group()) == whole

    # A listing shows one line, so its id alone can't approve the rest unseen.
    await telegram.say("/approvals")
    await telegram.reply(short_id(card))
    await telegram.say(f"/approve {short_id(card)}")
    await telegram.card("This is only the start")
    assert await telegram.file(name) == whole
    assert not list(daemon.workspace("telegram:-100500").iterdir())
    await telegram.say(f"/approve {short_id(card)}")
    await closed(card, "Approved by")
    await until((daemon.workspace("telegram:-100500") / "a").exists)


async def test_the_gate_looks_again_just_before_running(daemon, telegram):
    await daemon.start()
    notes = daemon.workspace() / "notes.txt"
    notes.write_text("first\n")
    await telegram.say(do("write_file", path="notes.txt", content="agent\n"))
    card = await telegram.card("-first")
    notes.write_text("edited by hand\n")
    await telegram.click(card, "Always allow")
    again = await telegram.card("-edited by hand")
    assert "Asked again" in again.text
    assert notes.read_text() == "edited by hand\n"
    await telegram.click(again, "Approve")
    await until(lambda: notes.read_text() == "agent\n")

    await telegram.say(do("shell", command="touch banned"))
    banned = await telegram.card("touch banned")
    theirs = await telegram.say("/run touch gone", user=telegram.member)
    gone = await telegram.card("touch gone")
    await daemon.settled()
    await daemon.restart(access={"members": []}, rules=[{"action": "deny", "command": "touch banned"}])
    await telegram.click(banned, "Approve")
    await telegram.reply("Blocked: rule 1 in the config denies it")
    await telegram.click(gone, "Approve")
    await telegram.reply("no longer has access", theirs)
    assert not list(daemon.home.glob("instances/*/*/workspace/[bg]*"))
