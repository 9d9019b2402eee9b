"""Who gets into the console, and as whom."""

import asyncio
import re

import aiohttp
import pytest
from pydantic import ValidationError

from sayso.config.http import HttpSettings
from sayso.config.settings import Settings
from sayso.gateway.console.routes import routes
from sayso.gateway.daemon.throwaway import app_in_temporary_home
from sayso.gateway.http.endpoint import find_daemon
from tests.daemon import SAYSO
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.web import local_link


async def owners_routes():
    """The method and a path of every route behind the pages, so that none that is added can escape the checks."""
    async with app_in_temporary_home(Settings(), {}) as app:
        found = [route for route in routes(app) if "/api/" in route.path and not route.path.endswith("/signin")]
    assert len(found) > 50

    def example(parameter):
        choice = re.fullmatch(r"\{\w+:([a-z]+)\|.*", parameter[0])
        return choice[1] if choice else "1"

    return [(route.method, re.sub(r"\{[^/]*\}", example, route.path)) for route in found]


async def test_a_link_is_for_owners_in_private_and_works_once(daemon, telegram, model, visit, ask_link):
    await daemon.start()
    await telegram.say("/console", user=telegram.member)
    await telegram.reply("Only an owner", telegram.dm(telegram.member))
    place = await telegram.say("/console", place=telegram.group(), mention=True)
    await telegram.reply("ask me in a private chat", place)
    assert not [message for message in telegram.sent if "signin" in message.text]

    link = await ask_link()
    assert not telegram.sent[-1].unfurls
    await telegram.say(f"is {link} safe?", reply_to=telegram.sent[-1])
    await telegram.reply("safe?")
    async with aiohttp.request("GET", link) as preview:
        assert preview.status == 200
    await daemon.settled()
    token = visit(link).token
    assert "#signin=" in model.seen()
    assert token not in model.seen() + daemon.log
    for table in ("journal", "records", "sessions", "outbox", "inbox"):
        assert not daemon.query(f"SELECT 1 FROM {table} WHERE data LIKE ?", f"%{token}%"), table

    tries = await asyncio.gather(*(visit(link).call("signin", {"token": token}) for _ in range(4)))
    assert sorted(status for status, _ in tries) == [200, 403, 403, 403]

    first, second = [await visit(await ask_link()).sign_in() for _ in range(2)]
    assert (await first("me"))["id"] == "telegram:1001"
    await first("signout", {})
    assert [(await visitor.call("me"))[0] for visitor in (first, second)] == [401, 200]
    stream = second.events()
    assert (await anext(stream))["kind"] == "history"
    await second("chat/messages", {"key": "1", "text": "/console signout"})
    assert "signed out" not in str([event async for event in stream])  # It ends, and tells nothing further.
    assert (await second.call("me"))[0] == 401


async def test_every_route_checks_the_sign_in_the_host_and_the_origin(daemon, visit):
    await daemon.start(http={"public_url": "https://sayso.example/team/"})
    link = await local_link(daemon)
    assert link.startswith("https://sayso.example/team/console/#signin=")
    url = find_daemon(daemon.home).url
    owner = visit(link.replace("https://sayso.example/team", url))
    proxied = {"Host": "sayso.example", "Origin": "https://sayso.example"}
    async with owner.http.post(f"{owner.page}api/signin", json={"token": owner.token}, headers=proxied) as response:
        assert {"HttpOnly", "SameSite=Strict", "Secure"} <= set(response.headers["Set-Cookie"].split("; "))
        cookie, key = response.headers["Set-Cookie"].partition(";")[0], (await response.json())["key"]

    every_route = await owners_routes()

    async def statuses(**headers):
        async with aiohttp.ClientSession(headers={n.replace("_", "-"): v for n, v in headers.items()}) as http:
            asked = [http.request(method, url + path, json={}) for method, path in every_route]
            return {response.status for response in await asyncio.gather(*asked)}

    assert await statuses(Origin=url) == {401}
    assert await statuses(Origin=url, Cookie=cookie) == {401}
    assert await statuses(Origin=url, X_Console_Key=key) == {401}
    for wrong in ("http://127.0.0.1:1", "null", "http://sayso.example", "https://sayso.example.org"):
        assert await statuses(Origin=wrong, Cookie=cookie, X_Console_Key=key) == {403}
    assert await statuses(Host="other.example", Origin="http://other.example", Cookie=cookie, X_Console_Key=key) == {
        403
    }

    async with aiohttp.ClientSession(url, headers={"Cookie": cookie, "X-Console-Key": key}) as http:
        assert (await http.post("/console/api/signout", json={})).status == 403  # It has no Origin.
        assert (await http.get("/console/api/me", headers=proxied)).status == 200
        assert (await http.get("/console/api/of-an-earlier-release")).status == 404
        assert [(await http.get("/approvals")).status, (await http.post("/console/links")).status] == [401, 401]
        assert (await http.get("/console/static/..%2Fguard.py")).status == 404
        policy = (await http.get("/")).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


async def test_a_vote_counts_as_the_person_whom_the_link_names(daemon, telegram, visit, ask_link):
    owners = [telegram.id_of(user) for user in (telegram.owner, telegram.second_owner)]
    await daemon.start(access={"owners": owners}, approvals={"quorum": 2})
    first, second = [await visit(await ask_link(user)).sign_in() for user in (None, telegram.second_owner)]
    local = await visit(await local_link(daemon)).sign_in()

    async def vote(visitor):
        (card,) = (await visitor("approvals"))["approvals"]
        return (await visitor(f"approvals/{card['id']}", {"decision": "approve"}))["answer"]

    await telegram.say(do("shell", command="touch one; echo made"))
    await telegram.click(await telegram.card("touch one"), "Approve")
    assert "already approved" in await vote(first)
    assert "counts toward a quorum only when" in await vote(local)
    assert await vote(second) == "Approved."
    await telegram.reply("Result: made")
    (record,) = (await local("audit"))["records"]
    assert [vote["person"] for vote in record["votes"]] == owners

    listen = {"listen": find_daemon(daemon.home).url.removeprefix("http://")}
    await daemon.restart(approvals={"quorum": 1, "self_approve": False}, http=listen)
    await until(lambda: find_daemon(daemon.home))
    await first("chat/messages", {"key": "1", "text": do("shell", command="touch two")})
    await telegram.card("touch two", telegram.dm(telegram.second_owner))
    assert "You asked for this" in await vote(first)
    assert not (await second("chat/messages"))["messages"]
    assert await vote(second) == "Approved."
    await until(lambda: list(daemon.home.rglob("two")))

    unused = visit(await ask_link(telegram.second_owner))
    await daemon.restart(access={"owners": owners[:1], "members": owners[1:]})
    await until(lambda: find_daemon(daemon.home))
    assert [(await visitor.call("me"))[0] for visitor in (first, second)] == [200, 401]
    assert (await unused.call("signin", {"token": unused.token}))[0] == 403


async def test_links_and_sign_ins_expire(daemon, visit):
    await daemon.start(http={"link_expires": "3s", "signin_expires": "3s"})
    late = visit(await local_link(daemon))
    visitor = await visit(await local_link(daemon)).sign_in()
    visitor.http.headers["Cookie"] = "; ".join(f"{c.key}={c.value}" for c in visitor.http.cookie_jar)
    await visitor("me")
    await asyncio.sleep(3.1)
    assert (await visitor.call("me"))[0] == 401
    assert (await late.call("signin", {"token": late.token}))[0] == 403


async def test_the_printed_link_goes_to_a_pipe_but_to_no_file(make_daemon, model, visit):
    daemon = make_daemon(model)
    assert "isn't running" in (await daemon.cli("console")).err
    await daemon.start()
    await daemon.logged("/console/ (`sayso console` prints a sign-in link)")
    visitor = await visit((await daemon.cli("console")).out.strip()).sign_in()
    assert (await visitor("me"))["id"] == "local:owner"
    await daemon.kill()

    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    daemon.process = await asyncio.create_subprocess_exec(*SAYSO, "run", env=daemon.env, stdin=nowhere, stdout=pipe)
    link = (await daemon.process.stdout.readline()).decode().removeprefix("Console: ").strip()
    assert (await (await visit(link).sign_in())("me"))["id"] == "local:owner"

    await daemon.restart(http={"console": False})
    assert "turned off" in (await daemon.cli("console")).err
    endpoint = find_daemon(daemon.home)
    async with aiohttp.request("GET", f"{endpoint.url}/console/", headers=endpoint.headers) as response:
        assert response.status == 404


async def test_the_link_shows_above_the_terminal_chat(make_daemon, model, terminal, visit, tmp_path):
    await terminal.open(make_daemon(model), tmp_path, "run")
    await terminal.shows("#signin=")
    await visit(re.search(r"Console: (\S+)", terminal.text)[1]).sign_in()
    terminal.write("hello")
    await terminal.shows("Echo: hello")


@pytest.mark.parametrize("url", ["sayso.example", "ftp://a.example", "https://a.example/?b", "https://u:p@a.example"])
def test_a_public_url_must_be_a_plain_address(url):
    with pytest.raises(ValidationError, match="not a plain web address"):
        HttpSettings(public_url=url)


async def test_with_no_owner_on_a_platform_a_card_goes_to_whoever_is_signed_in(daemon, telegram, visit):
    await daemon.start(access={"owners": []})
    theirs = await telegram.say(do("shell", command="touch lost"), user=telegram.member)
    await telegram.reply("is signed in to the console", theirs)
    owner = await visit(await local_link(daemon)).sign_in()
    await telegram.say(do("shell", command="echo allowed; touch it"), user=telegram.member)
    await until(lambda: any("Sent for approval" in text for text in telegram.texts(theirs)))
    await daemon.settled()
    (message,) = (await owner("chat/messages"))["messages"]
    await owner("chat/clicks", {"message": message["id"], "data": message["part"]["buttons"][0]["data"]})
    await telegram.reply("Result: allowed", theirs)


async def test_a_conversation_s_title_goes_with_the_session_that_gave_it(daemon, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    for key, text in enumerate(("quinces", "/new", "plums")):
        await owner("chat/messages", {"key": str(key), "text": text})
        await daemon.settled()
    ((first,),) = daemon.query("SELECT DISTINCT session FROM journal WHERE data LIKE '%quinces%'")
    assert (await daemon.cli("sessions", "delete", "-y", first)).code == 0
    assert [each["title"] for each in (await owner("chat/threads"))["threads"]] == ["plums"]
    assert not any(b"quince" in path.read_bytes() for path in daemon.home.glob("sayso.db*"))
