"""The console offers the grant that would spare a card which is approved again and again."""

import re

from tests.gateway.console.allowed.allowing import names
from tests.workbench import backend_works


async def thrice(allowing, command, **options):
    return [await allowing.run(command, "Approve", **options) for _ in range(3)][-1]


async def test_the_offer_is_the_cards_own_and_spares_the_next_card(allowing, telegram):
    await allowing.start()
    member = {"user": telegram.member}
    for tap, who in (("Approve", member), ("Approve", member), ("Deny", member), ("Approve", {})):
        await allowing.run("mkdir d{n} && touch f{n}", tap, **who)
    assert await allowing.repeats() == []
    card = await allowing.run("mkdir d{n} && ls && touch f{n}", "Approve", **member)
    (repeat,) = await allowing.repeats()
    assert repeat["grant"] == re.search("grant the requester: (.*)", card)[1] == "mkdir *, touch *"
    assert (repeat["count"], repeat["requester"]["name"], repeat["objection"]) == (3, "Member", "")
    assert repeat["denials"] == 1
    for command, who in (("touch f{n}", member), ("touch f{n} && rmdir d{n}", member), ("touch f{n}", {})):
        await allowing.run(command, "Deny", **who)
    assert (await allowing.repeats())[0]["denials"] == 2  # The grant would not have allowed the last two.

    said = await allowing.console(f"repeats/{repeat['id']}", {})
    assert said["answer"] == "Allowed for Member from now on: mkdir *, touch *."
    assert (await allowing.console.call(f"repeats/{repeat['id']}", {}))[0] == 409
    assert await allowing.repeats() == []
    given = await allowing.row("grants", "touch *")
    assert (names(given["givers"]), given["kind"], given["last_used"]) == (["Owner"], "Always", 0)
    await allowing.run("mkdir d{n} && touch f{n}", **member)
    assert (await allowing.row("grants", "touch *"))["last_used"]
    await allowing.run("mkdir d{n} && touch f{n}", "Deny")  # It is the member's alone.


async def test_only_someone_who_could_press_the_button_can_give_it(allowing, telegram):
    second = telegram.second_owner
    owners = [telegram.id_of(telegram.owner), telegram.id_of(second)]
    await allowing.start(access={"owners": owners})
    await thrice(allowing, "touch f{n}")
    await allowing.restart(approvals={"self_approve": False})
    await thrice(allowing, "mkdir d{n}", by=second)

    async def refused():
        repeats = await allowing.repeats()
        answers = [await allowing.console.call(f"repeats/{each['id']}", {}) for each in repeats if each["objection"]]
        assert all(
            answer == (403, {"error": "You asked for this, so someone else must approve it."}) for answer in answers
        )
        return {each["grant"] for each in repeats if each["objection"]}

    assert await refused() == {"touch *", "mkdir *"}
    await allowing.restart(approvals={"self_approve": True})
    assert await refused() == {"mkdir *"}  # Those cards were never the requester's to decide.
    assert await allowing.rows("grants") == []

    seconds = await allowing.sign_in(second)
    (repeat,) = (each for each in await allowing.repeats(seconds) if each["grant"] == "mkdir *")
    await seconds(f"repeats/{repeat['id']}", {})
    assert names((await allowing.row("grants", "mkdir *"))["givers"]) == ["Second"]


async def test_nothing_is_offered_that_todays_config_would_not_offer_or_honour(allowing, telegram):
    owners = [telegram.id_of(telegram.owner), telegram.id_of(telegram.second_owner)]
    await allowing.start(access={"owners": owners}, rules=[{"action": "ask", "command": "mkdir"}])
    await thrice(allowing, "mkdir d{n}")
    await thrice(allowing, "touch -c f{n}")
    (repeat,) = await allowing.repeats()
    assert repeat["grant"] == "touch *"

    for tables in (
        {"rules": [{"action": "ask", "command": "touch -c"}]},
        {"rules": [{"action": "allow", "command": "touch *"}]},
        {"rules": [], "approvals": {"quorum": 2}},
    ):
        await allowing.restart(**tables)
        assert await allowing.repeats() == [], tables
        assert (await allowing.console.call(f"repeats/{repeat['id']}", {}))[0] == 409


async def test_a_host_is_offered_only_where_it_would_spare_the_card(allowing, needs):
    needs(backend_works("bubblewrap"), "bubblewrap")
    await allowing.start()
    card = await thrice(allowing, "python3 -c 'print({n})'", hosts=["a.example.org"])
    assert "grant the requester: reaching a.example.org\n" in card
    assert await allowing.repeats() == []  # In the mode `ask`, the bare interpreter would still ask.
    await thrice(allowing, "touch f{n}", hosts=["b.example.org"])
    (repeat,) = await allowing.repeats()
    assert repeat["grant"] == "reaching b.example.org, touch *"
    await allowing.console(f"repeats/{repeat['id']}", {})
    await allowing.run("touch f{n}", hosts=["b.example.org"])


async def test_a_host_that_the_config_has_freed_is_no_longer_offered(allowing, drafting):
    await allowing.start()
    await thrice(allowing, "python3 -c 'print({n})'", hosts=["a.example.org"])
    assert [each["grant"] for each in await allowing.repeats()] == ["reaching a.example.org"]
    await allowing.restart(sandbox={"hosts": ["a.example.org"]})
    await allowing.run("python3 -c 'print({n})'", hosts=["a.example.org"])
    assert await allowing.repeats() == []


async def test_a_script_counts_only_as_it_is_now(allowing, daemon):
    await allowing.start()
    script = daemon.workspace() / "greet.sh"
    script.write_text("echo hello")
    await thrice(allowing, "sh greet.sh {n}", host=True)
    assert [each["count"] for each in await allowing.repeats()] == [3]
    script.write_text("echo goodbye")
    await allowing.run("sh greet.sh {n}", "Approve", host=True)
    assert await allowing.repeats() == []


async def test_drafts_that_are_always_applied_can_be_applied_unasked(allowing, drafting):
    await allowing.start()
    for name in "abc":
        await drafting.turn(("write_file", {"path": name, "content": name}))
        await drafting.decide()
    (repeat,) = await allowing.repeats()
    assert repeat["grant"] == "applying their own drafts unasked (protected files excepted)"
    await allowing.console(f"repeats/{repeat['id']}", {})
    await drafting.turn(("write_file", {"path": "d", "content": "d"}))
    assert (drafting.workspace / "d").exists() and not drafting.cards()
    assert (await allowing.row("grants", repeat["grant"]))["last_used"]
