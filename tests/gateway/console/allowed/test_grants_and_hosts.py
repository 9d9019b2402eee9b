"""The console lists grants and hosts with their givers and last uses, and revokes them."""

from sayso.core.contracts.cards import Pattern
from sayso.core.contracts.people import Person
from sayso.core.policy.grants import GRANTS, Grant
from sayso.core.store.sqlite import open_sqlite
from tests.gateway.console.allowed.allowing import database_of, names
from tests.workbench import backend_works


async def test_a_grant_shows_its_giver_and_last_use_and_asks_again_once_revoked(allowing, telegram, daemon):
    await allowing.start()
    member = {"user": telegram.member}
    await allowing.run("touch a", "Always allow", **member)
    await allowing.run("mkdir d", "Allow for session")
    for_session, always = await allowing.rows("grants")
    assert (for_session["what"], for_session["kind"]) == ("mkdir *", "For one session")
    assert (always["what"], always["kind"], always["place"]) == ("touch *", "Always", "Member's private chat")
    assert names([always["holder"], *always["givers"]]) == ["Member", "Owner"]

    await allowing.run("touch b", **member)
    await allowing.restart()
    assert (await allowing.row("grants", "touch *"))["last_used"] > for_session["given_at"] > always["last_used"]
    assert await allowing.row("grants", "mkdir *") == for_session
    assert [row["what"] for row in await allowing.rows("grants", "q=MEMBER")] == ["touch *"]

    assert await allowing.revoke(always) == (200, "Revoked for Member: touch *.")
    assert await allowing.revoke(always) == (409, "That grant has already been revoked.")
    await allowing.run("touch c", "Deny", **member)
    await allowing.run("mkdir e")
    await telegram.say("/grants revoke all")
    await telegram.reply("Revoked")
    assert not daemon.query("SELECT key FROM records WHERE kind LIKE 'grant%'")


async def test_hosts_say_where_they_come_from_and_what_still_opens_them(allowing, sites, daemon, needs):
    needs(backend_works("bubblewrap"), "bubblewrap")
    site, free = await sites.start(), await sites.start("127.0.0.2")
    sites.introduce(daemon, site)
    await allowing.start(sandbox={"hosts": [free.host, "unused.example.org"]}, approvals={"mode": "auto"})
    await allowing.run(f"curl -sS {site.url}/hello", "Always allow", hosts=[site.host])
    await allowing.run(f"curl -sS {free.url}/hello")
    granted, reached, unused, secret = await allowing.rows("hosts")
    assert (granted["what"], names(granted["givers"])) == (f"reaching {site.host}", ["Owner"])
    assert reached["is_from_config"] and "edit sandbox.hosts" in reached["note"] and not reached["action"]
    assert reached["last_used"] > granted["last_used"] and unused["last_used"] is None
    assert (secret["what"], secret["last_used"]) == (f"FORGE_TOKEN at {site.host}", None)
    assert (await allowing.revoke(reached))[0] == 409

    await allowing.run(f"curl -sS {site.url}/hello", "Approve", secrets=["FORGE_TOKEN"])
    assert (await allowing.row("hosts", secret["what"]))["last_used"]
    rule = {"name": "forge", "action": "allow", "uses": [f"hosts:{site.host}"], "role": "member"}
    await allowing.restart(rules=[rule])
    assert "The config still opens" in (said := (await allowing.revoke(granted))[1]) and "“forge”" in said
    await allowing.run(f"curl -sS {site.url}/hello?again", "Deny", hosts=[site.host])


async def test_many_grants_of_an_earlier_release_come_in_pages_with_no_use_made_up(allowing, daemon):
    await allowing.start()
    owner = Person("telegram:7", "Ada")
    grants = [Grant(Pattern("shell", (f"tool{n}",)), owner, "main/api", "", owner, 1000 + n) for n in range(620)]
    store = await open_sqlite(database_of(daemon))
    await store.commit([GRANTS.put(grant.id, grant, scope=grant.scope, at=1000) for grant in grants])
    await store.close()

    overview = {section["name"]: section for section in (await allowing.console("allowed"))["sections"]}
    assert (overview["grants"]["count"], len(overview["grants"]["rows"])) == (620, 8)
    last_page = await allowing.rows("grants", "start=9999")
    assert [row["what"] for row in last_page] == [f"tool{n}" for n in range(19, -1, -1)]
    assert last_page[0]["last_used"] is None and names(last_page[0]["givers"]) == ["Ada"]


async def test_bad_input_is_refused_with_its_cause(allowing):
    await allowing.start()
    for path, body, status, cause in (
        ("allowed?show=everything", None, 400, "show must be one of grants"),
        ("allowed?show=people&start=-1", None, 400, "start must be a number"),
        ("allowed/revoke", {"subject": "wishes", "id": "x"}, 404, "Nothing of that kind"),
        ("allowed/revoke", {"subject": "console", "id": ""}, 409, "already ended"),
        ("allowed/revoke", {"subject": "browser", "id": "nothing"}, 409, "already been erased"),
        ("allowed/revoke", {"subject": "mcp", "id": "x"}, 409, "already ended"),
        ("repeats/unknown", {}, 409, "no longer on offer"),
    ):
        answered, said = await allowing.console.call(path, body)
        assert answered == status and cause in said["error"], path
    del allowing.console.http.headers["X-Console-Key"]
    for path, body in (("allowed", None), ("allowed/revoke", {}), ("repeats", None), ("repeats/x", {})):
        assert (await allowing.console.call(path, body))[0] == 401
