"""The console lists everyone who has access, and removes those whom the config doesn't name."""

import asyncio

from tests.chatting import ask
from tests.gateway.console.allowed.allowing import names
from tests.standins.model import do
from tests.standins.server import until


async def test_an_admitted_person_shows_who_let_them_in_and_is_out_at_once(allowing, telegram):
    await allowing.start()
    stranger = {"user": telegram.stranger}
    await ask(telegram, "Let me in.", **stranger)
    await telegram.click(await telegram.card("Admit"), "Approve")
    await telegram.reply("has let you in", telegram.dm(telegram.stranger))
    row = await allowing.row("people", "telegram:1003")
    assert (row["holder"]["name"], row["kind"], row["last_used"]) == ("Stranger", "Member", 0)
    assert (row["origin"], names(row["givers"])) == ("Approved by", ["Owner"]) and row["question"]
    await ask(telegram, "Thanks.", **stranger)
    assert (await allowing.row("people", "telegram:1003"))["last_used"] > row["given_at"]

    status, said = await allowing.revoke(row)
    assert status == 200 and said.startswith("Stranger no longer has access.")
    assert "a stranger here" in await ask(telegram, "/whoami", **stranger)
    assert "telegram:1003" not in [row["id"] for row in await allowing.rows("people")]


async def test_a_removed_person_has_no_process_left_and_their_waiting_call_never_runs(allowing, telegram, daemon):
    await allowing.start()
    await daemon.cli("people", "add", "telegram:1003")
    for user in (telegram.stranger, telegram.owner):
        await allowing.call("process", "Approve", where={"user": user}, action="start", command="sleep 600")
    await telegram.say(do("shell", command="touch late"), user=telegram.stranger)
    card = await telegram.card("touch late", telegram.dm())
    await allowing.revoke(await allowing.row("people", "telegram:1003"))
    await telegram.reply("whoever started it no longer has access", telegram.dm(telegram.stranger))
    await telegram.click(card, "Approve")
    await until(lambda: not card.buttons, "the card to be decided")
    await daemon.settled()
    assert not (daemon.workspace("telegram:1003") / "late").exists()
    assert "running: sleep 600" in await allowing.call("process", action="list")


async def test_a_removed_owner_who_comes_back_has_to_sign_in_again(allowing, telegram, daemon):
    await allowing.start()
    await daemon.cli("people", "add", "--owner", "telegram:1004")
    theirs = await allowing.sign_in(telegram.second_owner)
    await allowing.revoke(await allowing.row("people", "telegram:1004"))
    await daemon.cli("people", "add", "--owner", "telegram:1004")
    assert (await theirs.call("me"))[0] == 401


async def test_removing_someone_says_what_still_lets_them_in(allowing, telegram, daemon):
    group = telegram.id_of(telegram.group().chat)
    await allowing.start(access={"groups": [group], "people": {"ada": ["telegram:1002", "slack:U7"]}})
    await ask(telegram, "Hello.", user=telegram.stranger, place=telegram.group(), mention=True)
    through_group, linked = await allowing.row("people", "telegram:1003"), await allowing.row("people", "slack:U7")
    assert through_group["holder"]["name"] == "Stranger" and group in through_group["note"]
    assert through_group["last_used"] == (await allowing.row("people", f"ops ({group})"))["last_used"] > 0
    assert "links them to telegram:1002" in linked["note"] and linked["last_used"] is None
    assert not through_group["action"] and (await allowing.revoke(through_group))[0] == 409

    for person, remains in (("telegram:1003", "access.groups"), ("telegram:1002", "access.members")):
        await daemon.cli("people", "add", person)
        row = await allowing.row("people", person)
        assert row["origin"] == "Added with sayso people add" and remains in row["question"]
        status, said = await allowing.revoke(row)
        assert status == 200 and "still has access" in said and remains in said
    await daemon.cli("people", "add", "slack:U7")
    assert "still has access" in (await daemon.cli("people", "remove", "slack:U7")).out


async def test_two_owners_who_remove_each_other_leave_one(allowing, telegram, daemon):
    daemon.configure(access={"owners": []})
    for person in ("telegram:1001", "telegram:1004"):
        await daemon.cli("people", "add", "--owner", person)
    await allowing.start()
    consoles = [allowing.console, await allowing.sign_in(telegram.second_owner)]
    rows = [await allowing.row("people", person) for person in ("telegram:1004", "telegram:1001")]
    statuses = [status for status, _ in await asyncio.gather(*map(allowing.revoke, rows, consoles))]
    assert statuses.count(200) == 1

    winner = statuses.index(200)
    assert (await consoles[1 - winner].call("me"))[0] == 401
    allowing.console = consoles[winner]
    last = await allowing.row("people", rows[1 - winner]["id"])
    assert not last["action"] and "last owner" in last["note"]
    status, said = await allowing.revoke(last)
    assert status == 409 and "last owner" in said
    assert (await allowing.revoke(await allowing.row("people", "local:owner")))[0] == 409
