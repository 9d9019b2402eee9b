"""People who share a session share its draft. Each one's rules and grants bind their own part."""

import re

import pytest

from tests.drafting import fill
from tests.standins.model import Answer

OWNERS = ["telegram:1001", "telegram:1004"]
NO_BILLING = {"action": "deny", "role": "member", "arguments": {"path": "billing/*"}, "reason": "Owners only"}


@pytest.fixture
def owner(telegram):
    return {"place": telegram.group()}


@pytest.fixture
def member(telegram, owner):
    return owner | {"user": telegram.member}


def write(path):
    return "write_file", {"path": path, "content": "x\n"}


async def test_a_grant_answers_only_for_its_holders_part(drafting, telegram, owner, member):
    place = owner["place"]
    await drafting.daemon.start(rules=[NO_BILLING])
    await drafting.turn("true", **owner)
    await drafting.turn("touch first", **member)
    await drafting.decide("Always allow", place)

    await drafting.turn("mkdir billing; touch billing/owners", **owner)
    await drafting.turn("touch members", **member)
    (card,) = drafting.cards(place)
    assert list(card.buttons) == ["Approve", "Deny"]
    assert [path.name for path in drafting.workspace.iterdir()] == ["first"]
    assert await telegram.click(card, "Deny", user=telegram.member) == "You can't decide this request."
    assert "only an owner can discard it" in await drafting.command("/draft discard", **member)

    await drafting.decide("Deny", place)
    await drafting.command("/redo", **owner)
    await drafting.decide(place=place)
    await drafting.command("/undo", **member)
    assert (drafting.workspace / "billing/owners").exists()
    assert (drafting.workspace / "members").exists()

    await drafting.turn("touch alone", **member)
    assert (drafting.workspace / "alone").exists()


async def test_a_refused_part_is_not_handed_to_the_agent_in_anothers_name(drafting, telegram, model, owner, member):
    fill(drafting.workspace, {"billing/rates": "1\n"})
    await drafting.daemon.start(rules=[NO_BILLING])
    await drafting.turn("echo 2 > billing/rates", then=["I can't."], **member)

    asked = len(model.requests)
    assert "in the work of Member" in await drafting.command("/draft apply", **owner)
    await drafting.turn("echo 3 >> billing/rates", **owner)
    assert "Owners only" in telegram.texts(owner["place"])[-1]
    assert len(model.requests) == asked + 2
    assert not drafting.cards(owner["place"])

    await drafting.turn("echo 1 > billing/rates; touch mine", **owner)
    await drafting.decide(place=owner["place"])
    assert (drafting.read("billing/rates"), drafting.read("mine")) == ("1\n", "")


async def test_a_members_process_and_task_stay_theirs(drafting, telegram, model, owner, member):
    place = owner["place"]
    fill(drafting.workspace, {"billing/rates": "1\n"})
    await drafting.daemon.start(rules=[NO_BILLING])
    waits = "until [ -e go ]; do sleep 0.01; done; echo 2 > billing/late; echo written"
    await drafting.turn(("process", {"action": "start", "command": "cat"}), **member)
    await drafting.turn(write("billing/new/owners"), **owner)
    await drafting.command("/draft apply", **owner)
    await drafting.decide(place=place)
    assert drafting.read("billing/new/owners") == "x\n"

    await drafting.turn(("process", {"action": "start", "command": waits}), **member)
    await drafting.turn(write("go"), "until [ -e billing/late ]; do sleep 0.01; done", **owner)
    await telegram.reply("Owners only", place)
    await drafting.daemon.settled()
    assert not drafting.cards(place)
    await drafting.command("/draft discard", **owner)

    delegates = Answer(calls=[("task", {"prompt": "Set the rate."})])
    model.play(delegates, Answer(calls=[("shell", {"command": "touch billing/by-task"})]), "Set.", "Done.", "I can't.")
    await telegram.say("Go on.", mention=True, **member)
    await telegram.reply("'billing/by-task' is refused: Owners only", place)
    await drafting.daemon.settled()
    assert [path.name for path in sorted((drafting.workspace / "billing").iterdir())] == ["new", "rates"]
    assert not drafting.cards(place)


async def test_every_author_counts_as_the_requester(drafting, telegram, owner):
    place, second = owner["place"], telegram.second_owner
    await drafting.daemon.start(access={"owners": [*OWNERS, "telegram:1005"]}, approvals={"self_approve": False})
    await drafting.turn("touch firsts", **owner)
    await drafting.turn("touch seconds", user=second, **owner)
    (card,) = drafting.cards(place)
    assert "Approvals: 0 of 1 from the owners (not the requester)." in card.text
    for author in (telegram.owner, second):
        assert "someone else must approve it" in await telegram.click(card, "Approve", user=author)

    await drafting.command("/draft", user="1005", **owner)  # To look at a draft is not to ask for it.
    assert await telegram.click(drafting.cards(place)[-1], "Approve", user="1005") == "Approved."
    await drafting.daemon.settled()
    assert sorted(path.name for path in drafting.workspace.iterdir()) == ["firsts", "seconds"]


async def test_a_member_cannot_reset_the_votes_on_anothers_draft(drafting, telegram, owner, member):
    place = owner["place"]
    await drafting.daemon.start(access={"owners": OWNERS}, approvals={"quorum": 2})
    await drafting.turn("touch owners", **owner)
    assert "counted" in await telegram.click(drafting.cards(place)[0], "Approve")

    await drafting.command("/draft", **member)
    await drafting.command("/draft apply", **member)
    await drafting.turn("true", **member)
    await drafting.turn(("shell", {"command": "true", "host": True}), **member)
    await drafting.command("/stop", **member)
    card = drafting.cards(place)[-1]
    assert await telegram.click(card, "Approve", user=telegram.second_owner) == "Approved."
    await drafting.daemon.settled()
    assert (drafting.workspace / "owners").exists()


async def test_the_work_of_someone_who_lost_access_is_not_applied(drafting, telegram, owner):
    daemon, place = drafting.daemon, owner["place"]
    await daemon.start()
    await daemon.cli("people", "add", "telegram:1005")
    await drafting.turn("touch theirs", user="1005", **owner)
    await drafting.turn("touch owners", **owner)
    await daemon.cli("people", "remove", "telegram:1005")
    await drafting.decide(place=place)
    assert "(telegram:1005), the person who asked no longer has access" in telegram.texts(place)[-1]
    assert not list(drafting.workspace.iterdir())


@pytest.mark.slow
async def test_work_that_a_member_displaces_is_kept_and_told_of(drafting, telegram, owner, member):
    place = owner["place"]
    fill(drafting.workspace, {"old": "0\n"})
    await drafting.daemon.start(approvals={"mode": "auto"})
    await drafting.turn("echo 1 > old; echo 2 > new; echo Rules. > AGENTS.md", **owner)
    await drafting.turn("echo 0 > old; rm new AGENTS.md", **member)
    (told,) = [text for text in telegram.texts(place) if "unapplied work" in text]
    assert "Member (telegram:1002) changed or removed unapplied work by Owner (telegram:1001)" in told
    assert "AGENTS.md, new, old. The earlier files are in /displaced/" in told
    assert not drafting.cards(place)
    assert "only an owner can discard it" in await drafting.command("/draft discard", **member)

    folder = re.search(r"/displaced/\w+", told)[0]
    removed, written, *_ = await drafting.turn("rm -r /displaced/*", write(f"{folder}/new"), "touch own", **member)
    assert "Read-only file system" in removed
    assert "can only be read" in written
    (card,) = drafting.cards(place)
    assert "A member changed another's work: AGENTS.md, new, old." in card.text

    await drafting.turn(f"cp {folder}/old {folder}/new .; echo 3 > own", **owner)
    await drafting.decide(place=place)
    assert [drafting.read(name) for name in ("old", "new", "own")] == ["1\n", "2\n", "3\n"]
    await drafting.turn("echo 4 > own", "rm own", **member)
    assert not (drafting.workspace / "own").exists()
    assert sum("unapplied work" in text for text in telegram.texts(place)) == 1
