"""The console lists and ends logins: its own, those to MCP servers, and the browser's."""

import json

import pytest

from sayso.core.browser.tables import RUNNING
from sayso.core.store.sqlite import open_sqlite
from tests.core.browser.browsing import Browsing, Shop
from tests.core.mcp.logins.accounts import Accounts
from tests.gateway.console.allowed.allowing import database_of, names
from tests.standins.mcp_oauth import OAuthServer
from tests.standins.server import until
from tests.standins.upstream import know_only
from tests.workbench import backend_works


async def test_another_browser_is_signed_out_and_an_unused_link_revoked(allowing, daemon, ask_link, visit):
    await allowing.start()
    other, unused = await allowing.sign_in(), visit(await ask_link())
    link, another, own = (row for row in await allowing.rows("logins") if row["holder"]["name"] == "Owner")
    assert [row["what"] for row in (link, another, own)] == ["An unused link", "Another browser", "This browser"]
    secrets = (unused.token, other.token, other.http.headers["X-Console-Key"])
    assert not any(secret[:12] in json.dumps([link, another]) for secret in secrets)
    assert daemon.query("SELECT version FROM records WHERE kind = 'console_signin'") == [(1,), (1,)]

    assert "still an owner" in (await allowing.revoke(another))[1]
    assert (await other.call("me"))[0] == 401
    await allowing.revoke(link)
    assert (await unused.call("signin", {"token": unused.token}))[0] == 403

    daemon.move_clock(3600)
    await daemon.restart()
    allowing.console.page = (await ask_link()).partition("#")[0]  # The daemon has another port now.
    del allowing.console.http.headers["Origin"]
    assert (await allowing.row("logins", "This browser"))["last_used"] > own["last_used"] + 3000


async def test_a_sign_in_says_which_browser_it_is(allowing, ask_link, visit):
    await allowing.start()
    webkit = "AppleWebKit/537.36 (KHTML, like Gecko)"
    browsers = {
        "Edge on Windows": f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {webkit} Chrome/130.0 Safari/537.36 Edg/130.0",
        "Chrome on Android": f"Mozilla/5.0 (Linux; Android 10; K) {webkit} Chrome/130.0 Mobile Safari/537.36",
        "Safari on iPhone": f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) {webkit} Safari/604.1",
        "Firefox on Linux (this browser)": "Mozilla/5.0 (X11; Linux x86_64; rv:132.0) Gecko/20100101 Firefox/132.0",
    }
    for user_agent in browsers.values():
        visitor = visit(await ask_link())
        visitor.http.headers["User-Agent"] = user_agent
        allowing.console = await visitor.sign_in()
    listed = [row["what"] for row in await allowing.rows("logins", "q=telegram")]
    assert listed == [*reversed(browsers), "Another browser"]


async def test_an_mcp_login_is_listed_without_its_token_and_revoked_at_its_provider(allowing, daemon, telegram):
    async with OAuthServer() as acme:
        accounts, member = Accounts(daemon, telegram, acme), {"user": telegram.member}
        await allowing.start()
        await accounts.log_in("bob", **member)
        await accounts.log_in("ada")

        async def members():
            (row,) = await allowing.rows("logins", "q=member")
            return row

        row = await members()
        assert (row["what"], names(row["givers"]), row["last_used"]) == ("acme", ["Member"], 0)
        assert "bob" in await accounts.call(**member)
        used = (await members())["last_used"]
        await accounts.call(**member)
        assert (await members())["last_used"] == used > row["given_at"]  # The second call wrote nothing.
        listing = json.dumps(await allowing.console("allowed"))
        assert not any(secret in listing for secret in acme.secrets)

        assert await allowing.revoke(row) == (200, "They are logged out of acme, and it has revoked the login.")
        assert "/mcp login" in await accounts.call(**member)
        assert "ada" in await accounts.call()


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_a_browsers_host_and_login_are_revoked_one_by_one(
    allowing, daemon, telegram, model, sites, browse, needs
):
    needs(backend_works("bubblewrap"), "bubblewrap")
    hosts = [await sites.start(f"{name}.example.org") for name in ("shop", "cdn", "other")]
    sites.introduce(daemon)
    know_only(daemon, {host.name: "127.0.0.1" for host in hosts})
    shop, browsing = Shop(*hosts), Browsing(daemon, telegram, model)
    await allowing.start()
    look = {"words": f"Look at {shop.url}", "url": shop.url}
    await browsing.call(**look, hosts=[shop.cdn.host], tap="Approve")
    host = await allowing.row("hosts", shop.cdn.host)
    assert (host["kind"], host["place"]) == ("For pages of shop.example.org", "Owner's private chat")
    assert names(host["givers"]) == ["Owner"] and host["last_used"] > host["given_at"]
    await browsing.sign_in()
    login = await allowing.row("logins", "shop.example.org")
    assert names([login["holder"], *login["givers"]]) == ["Owner", "Owner"] and login["last_used"]
    assert [row["what"] for row in await allowing.rows("hosts", "q=pages")] == [shop.cdn.host]

    assert await allowing.revoke(host) == (200, f"{shop.cdn.host} is no longer approved for shop.example.org.")
    assert not browsing.chromiums()
    page = await browsing.call(**look)
    assert "Hello, ada" in page and "Drawn by a script" not in page

    assert "has forgotten its login" in (await allowing.revoke(login))[1]
    assert "Hello, ada" not in await browsing.call(**look)
    (profile,) = (daemon.home / "browser-profiles").iterdir()
    assert "ada" not in json.dumps(json.loads(profile.read_text())["storage"])

    assert browsing.chromiums()
    store = await open_sqlite(database_of(daemon))  # As a cluster's gateway does, which has no browser of its own.
    await store.commit([RUNNING.delete(session) for session in await RUNNING.find(store)])
    await store.close()
    await until(lambda: not browsing.chromiums())
    await allowing.revoke(await allowing.row("logins", "All its logins and hosts"))
    assert not profile.exists()


async def test_an_earlier_releases_profile_is_listed_and_loses_only_what_is_revoked(allowing, daemon):
    cookies = [{"name": "id", "value": "hidden", "domain": name, "path": "/"} for name in ("a.example", "b.example")]
    cookies.append({"name": "id", "value": "hidden", "domain": "sso.example", "path": "/"})
    sites = ["a.example", "b.example"]
    hosts = {site: [site, f"www.{site}", "sso.example"] for site in sites}
    folder = daemon.home / "browser-profiles"
    folder.mkdir()
    (folder / "old.json").write_text(json.dumps({"sites": sites, "hosts": hosts, "storage": {"cookies": cookies}}))
    (folder / "damaged.json").write_text("{")
    await allowing.start()

    assert [row["what"] for row in await allowing.rows("hosts")] == ["sso.example"] * 2
    login = await allowing.row("logins", "a.example")
    assert (login["origin"], login["given_at"], login["last_used"]) == ("", None, None)
    assert "hidden" not in json.dumps(await allowing.console("allowed"))
    assert "What it shares with the profile's other logins stays." in (await allowing.revoke(login))[1]
    assert json.loads((folder / "old.json").read_text())["storage"]["cookies"] == cookies[1:]
    assert (await allowing.revoke(login))[0] == 409

    await allowing.revoke(await allowing.row("logins", "damaged"))
    assert [path.name for path in folder.iterdir()] == ["old.json"]
