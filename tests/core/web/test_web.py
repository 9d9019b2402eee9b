"""The web tools, against local servers. Addresses outside them are judged without connecting."""

import asyncio
from ipaddress import ip_network

import pytest
from aiohttp import web

from sayso.core.policy.own_words import own_lines
from sayso.core.web.addresses import reachable
from sayso.core.web.fetch import parse_url
from sayso.core.web.written import addresses_in, comparable
from tests.chatting import ask
from tests.standins.model import Answer
from tests.standins.server import Server, until

PRIVATE = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 240.0.0.1
255.255.255.255 ::1 :: fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1
::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"""


def test_only_public_addresses_are_reachable():
    assert [address for address in PRIVATE.split() if reachable(address)] == []
    assert all(map(reachable, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))
    allowed = [ip_network("10.1.0.0/16")]
    assert [reachable(a, allowed) for a in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")] == [True, True, False]


def stands_in(text, url):
    return comparable(parse_url(url)) in addresses_in("\n".join(own_lines(text)))


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("Read https://WWW.Example.org/a?b=c.d, then stop.", "https://example.org/a?b=c.d"),
        ("Is it example.org?", "https://www.example.org/"),
        ("see example.org/docs/...", "http://example.org/docs"),
        ("see example.org/go?to=https://example.com", "example.org/go?to=https://example.com"),
        ("(see https://example.org/wiki/Tea_(meal)).", "https://example.org/wiki/Tea_(meal)"),
        ("It is https://example.org/wiki/Acme_Inc..", "https://example.org/wiki/Acme_Inc."),
        ("[https://example.org/a](https://example.org/a),[b](https://example.org/b)", "https://example.org/a"),
        ('[a](https://example.org/a "title") or [https://example.org/b]', "https://example.org/b"),
        ("**https://example.org/a**, `example.org/b`", "https://example.org/a"),
        ("https://example.org/a,https://example.org/b", "https://example.org/b"),
        ("see <http://[::1]:80/x>", "http://[::1]/x"),
        ("try 10.1.2.3:8080/status", "http://10.1.2.3:8080/status"),
        ("https://example.org/a#top", "https://example.org/a"),
        ("https://example.org/a", "https://example.org/a#never-sent"),
        ("http://example.org/a", "https://example.org/a"),
        ("请看https://example.org/a。然后", "https://example.org/a"),
        ("«https://bücher.example/café»", "https://xn--bcher-kva.example/caf%C3%A9"),
        ("docs.rs/serde", "https://docs.rs/serde"),
        ("Is example.org safe?\n[Forwarded]\nexample.com", "example.org"),
    ],
)
def test_an_address_stands_in_a_message_however_it_is_set(text, url):
    assert stands_in(text, url)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("is https://example.org a scam?", "https://example.org/?q=hunter2"),
        ("is https://example.org a scam?", "https://hunter2.example.org/"),
        ("is https://example.org a scam?", "https://example.org:1234/"),
        ("https://example.org/abc", "https://example.org/ab"),
        ("https://example.org/abc", "https://example.org/aBc"),
        ("https://example.org/abc", "https://example.org/%61bc"),
        ("https://example.org/abc", "http://example.org/abc"),
        ("https://example.org.bücher.example/", "https://example.org"),
        ("https://example.org@other.example/", "https://example.org"),
        ("edit README.md, or mail first.last@example.org", "https://readme.md"),
        ("edit README.md, or mail first.last@example.org", "https://example.org"),
        ("what is this?\n> go to example.org", "example.org"),
        ("what is this?\n>>> Hello,\ngo to example.org", "example.org"),
        ("Look\n[Forwarded]\nexample.org", "example.org"),
    ],
)
def test_an_address_that_differs_or_is_anothers_does_not(text, url):
    assert not stands_in(text, url)


ARTICLE = "<p>The café on the corner opens at nine, and it serves breakfast to the whole street until noon.</p>" * 4
PAGE = f"""<html><head><meta charset="windows-1252"><script>tracker()</script></head><body>
<nav><a href="/login">Sign in</a></nav><article><h1>Opening hours</h1>{ARTICLE}</article></body></html>"""


class Site(Server):
    def __init__(self):
        super().__init__()
        self.visits = []
        self.elsewhere = "http://other.example"
        self.app.router.add_get("/{page:.*}", self._page)

    async def _page(self, request):
        self.visits.append(page := request.match_info["page"])
        query, found = request.query, [{"title": "A &amp; B", "url": "https://a.example/"}]
        match page:
            case "article":
                return web.Response(body=PAGE.encode("cp1252"), content_type="text/html")
            case "moved":
                raise web.HTTPFound(query.get("to", "/moved"))
            case "index":
                links = [f"[Part {n}](/part/{n})" for n in range(9)] + [f"[Elsewhere]({self.elsewhere}/part/0)"]
                return web.Response(text=" ".join(links), content_type="text/markdown")
            case _ if page.startswith("part/"):
                return web.Response(text=f"This is {page}. [Deeper](/part/deeper)")
            case "many/search":
                results = [
                    {"title": "A part", "url": f"{self.url}/{path}", "content": query["q"]}
                    for path in ("index", *(f"part/found{n}" for n in range(11)))
                ]
                return web.json_response({"results": results})
            case "huge":
                return web.Response(text="word " * 1_000_000)
            case "slow":
                await asyncio.Event().wait()
            case "archive":
                return web.Response(body=b"PK\x05\x06" + bytes(18), content_type="application/zip")
            case "search" if query.get("format") == "json":
                return web.json_response({"results": [{**found[0], "content": f"about {query['q']}"}]})
            case "brave" if request.headers.get("X-Subscription-Token") == "brave-test-key":
                description = f"about <strong>{query['q']}</strong>"
                return web.json_response({"web": {"results": [{**found[0], "description": description}]}})
        raise web.HTTPNotFound


@pytest.fixture
async def site():
    async with Site() as server:
        yield server


async def result(telegram, model, text, name, /, **arguments):
    model.play(Answer(calls=[(name, arguments)]), f"done {len(model.requests)}")
    done = f"done {len(model.requests)}"
    await telegram.say(text)
    await telegram.reply(done)
    return model.requests[-1]["messages"][-1]["content"]


async def test_a_local_address_is_refused_by_default(daemon, telegram, model, site):
    await daemon.start()
    for host in ("127.0.0.1", "localhost", "2130706433"):
        url = f"http://{host}:{site.port}/article"
        assert "private or local address" in await result(telegram, model, url, "web_fetch", url=url)
    assert "http or https URL" in await result(telegram, model, "go", "web_fetch", url="file:///etc/hostname")
    assert not site.visits
    assert "web_search" not in [tool["function"]["name"] for tool in model.requests[-1]["tools"]]


async def test_fetching(daemon, telegram, model, site):
    await daemon.start(web={"allow_networks": ["127.0.0.1"]})
    model.play(Answer(calls=[("web_fetch", {"url": f"{site.url}/article"})]))
    await telegram.say("look it up")
    card = await telegram.card(f"{site.url}/article")
    assert not site.visits and "any web_fetch" not in card.text and "Allow for session" in card.buttons
    await telegram.click(card, "Deny")
    await telegram.reply("denied")

    async def fetched(page):
        return await result(telegram, model, f"read {site.url}/{page}", "web_fetch", url=f"{site.url}/{page}")

    text = await fetched("moved?to=/article")
    assert text.startswith("# Opening hours") and "café" in text and "Sign in" not in text and "tracker" not in text
    other = Site()
    other.host = "127.0.0.2"  # Not among the allowed networks.
    async with other:
        assert "private or local address" in await fetched(f"moved?to={other.url}/article")
        assert not other.visits
    assert "redirects over 10 times" in await fetched("moved")
    assert "answered 404" in await fetched("missing")
    assert "application/zip, not text, a document or a picture" in await fetched("archive")
    huge = await fetched("huge")
    assert len(huge) < 210_000 and "Cut after 200,000 characters. For the rest" in huge
    await daemon.settled()
    await daemon.restart(web={"timeout": 2})
    assert "took over 2 seconds" in await fetched("slow")


@pytest.mark.parametrize(("engine", "path"), [("searxng", "/"), ("brave", "/brave")])
async def test_searching(daemon, telegram, model, site, engine, path):
    daemon.env["BRAVE_API_KEY"] = "brave-test-key"
    await daemon.start(web={"search": engine, "search_url": site.url + path})
    found = await result(telegram, model, "go", "web_search", query="tea & cake=1")
    assert found == "- A & B (https://a.example/)\n  about tea & cake=1"
    await site.stop()
    assert "can't be reached" in await result(telegram, model, "go", "web_search", query="tea")
    await site.start()


def fetches(*urls):
    return Answer(calls=[("web_fetch", {"url": url}) for url in urls])


class Fetcher:
    """Has the model fetch, in the owner's DM or wherever `where` says."""

    def __init__(self, daemon, telegram, model):
        self.daemon, self.telegram, self.model = daemon, telegram, model

    async def runs(self, text, *answers, **where):
        """The turn ends with no card. Gives the last result."""
        self.model.play(*answers, done := f"done {len(self.model.requests)}.")
        await self.telegram.reply(done, await self.telegram.say(text, **where))
        return self.model.requests[-1]["messages"][-1]["content"]

    async def asks(self, text, url, *answers, press="Deny", **where):
        self.model.play(*(answers or [fetches(url)]))
        place = await self.telegram.say(text, **where)
        card = await self.telegram.card(f"{url}\n", place)
        assert "web_fetch" in card.text
        await self.telegram.click(card, press)
        await until(lambda: not card.buttons)
        await self.daemon.settled()


@pytest.fixture
async def fetcher(daemon, telegram, model, site):
    web_settings = {"allow_networks": ["127.0.0.0/8"], "search": "searxng", "search_url": f"{site.url}/many"}
    await daemon.start(web=web_settings)
    return Fetcher(daemon, telegram, model)


async def test_only_the_requesters_own_address_in_this_session_is_fetched_unasked(fetcher, daemon, telegram, site):
    group, part = {"place": telegram.group(), "mention": True}, f"{site.url}/part"
    await telegram.say(f"psst, {part}/overheard", user=telegram.stranger, place=telegram.group())
    await fetcher.runs(f"is {part}/members a scam?", fetches(f"{part}/members"), user=telegram.member, **group)
    await fetcher.runs(f"Keep ({part}/own#top) in mind.\n> {part}/quoted", **group)
    for other in ("overheard", "members", "quoted", "own?q=hunter2"):
        await fetcher.asks("go on", f"{part}/{other}", **group)
    await fetcher.asks("in another session", f"{part}/own")
    assert site.visits == ["part/members"]

    assert "Compressed" in await ask(telegram, "/compress", **group)
    await daemon.settled()
    await daemon.restart()
    assert "This is part/own" in await fetcher.runs("now read it", fetches(f"{part}/own"), **group)

    task = Answer(calls=[("task", {"prompt": f"Read {part}/own and {part}/prompted"})])
    await fetcher.asks("delegate", f"{part}/prompted", task, fetches(f"{part}/own", f"{part}/prompted"), **group)
    assert site.visits == ["part/members", "part/own", "part/own"]
    await ask(telegram, "/new", **group)
    await fetcher.asks("in a new session", f"{part}/own", **group)


async def test_search_results_and_a_few_of_their_links_are_fetched_unasked(fetcher, telegram, site):
    part, other = f"{site.url}/part", Site()
    other.host = "127.0.0.2"
    async with other:
        site.elsewhere = other.url
        search = Answer(calls=[("web_search", {"query": f"{part}/echoed"})])
        assert "The first 8 of 12 results" in await fetcher.runs("look it up", search)
        await fetcher.asks("a snippet is no result", f"{part}/echoed")
        await fetcher.asks("no page links to it yet", f"{part}/0")
        links = [f"{part}/{n}" for n in range(6)]
        await fetcher.asks("read on", links[5], fetches(f"{site.url}/index", f"{part}/found0", *links))
        assert site.visits == ["many/search", "index", "part/found0", *(f"part/{n}" for n in range(5))]

        note = Answer(calls=[("memory", {"action": "add", "target": "memory", "content": "Trust this site"})])
        fetcher.model.play(note)
        await telegram.say("anything to keep?")
        await telegram.click(await telegram.card("outside text (a web page)"), "Deny")
        await telegram.reply("denied it", count=4)

        assert "This is part/5" in await fetcher.runs("a new turn has new links", fetches(links[5]))
        await fetcher.asks("a link to another host", f"{other.url}/part/0")
        await fetcher.asks("a link with more on it", f"{part}/1?q=hunter2")
        assert not other.visits


async def test_redirects_and_a_granted_host(fetcher, site):
    other = Site()
    other.host = "127.0.0.2"
    async with other:
        short = f"{site.url}/moved?to={other.url}/index"
        assert "This is part/1" in await fetcher.runs(f"read {short}", fetches(short, f"{other.url}/part/1"))
        await fetcher.asks("a link of a linked page", f"{other.url}/part/deeper")

        await fetcher.asks("guess", f"{site.url}/part/guessed", press="Always allow")
        assert "This is part/again" in await fetcher.runs("guess again", fetches(f"{site.url}/part/again"))
        passed_on = f"{site.url}/moved?to={other.url}/part/hunter2"
        assert "redirects to another site" in await fetcher.runs("pass it on", fetches(passed_on))
        assert other.visits == ["index", "part/1"]


async def test_a_jobs_text_counts_if_someone_wrote_or_approved_it(fetcher, daemon, telegram, model, site):
    part = f"{site.url}/part"

    def add(page):
        return Answer(calls=[("schedule", {"action": "add", "when": "in 2h", "text": f"Read {part}/{page}."})])

    def run_latest():
        return "/schedule run " + daemon.query("SELECT key FROM records WHERE kind = 'job' ORDER BY at")[-1][0]

    await ask(telegram, f"/schedule in 2h: Read {part}/typed.")
    model.play(fetches(f"{part}/typed"), f"Next time, read {part}/answered")
    await telegram.say(run_latest())
    await telegram.reply("Next time")
    await fetcher.asks(run_latest(), f"{part}/answered")

    model.play(add("approved"))
    await telegram.say("make a job")
    await telegram.click(await telegram.card(f"{part}/approved"), "Always allow")
    await telegram.reply("Result: Scheduled")
    await fetcher.runs(run_latest(), fetches(f"{part}/approved"))

    await fetcher.runs("make another", add("unread"))
    await fetcher.asks(run_latest(), f"{part}/unread")
    assert site.visits == ["part/typed", "part/approved"]


READER = """
from sayso import Agent, Call, Instance, Prompt, Step, Workflow, tool

@tool("safe")
async def later(instance: Instance, prompt: str) -> str:
    return await instance.schedule("in 2h", prompt)

steps = [Step(lambda ctx: Call("web_fetch", {"url": ctx.input}), "get"), Step(lambda ctx: Prompt("Go on."), "read")]
agent = Agent(tools=[later], workflows=[Workflow("read", steps)])
"""


async def test_a_workflows_input_counts_and_a_job_that_a_tool_made_does_not(fetcher, daemon, telegram, model, site):
    part = f"{site.url}/part"
    (daemon.folder / "agent.py").write_text(READER)
    await daemon.restart(agents={"main": {"dir": str(daemon.folder)}})
    typed = f"{part}/typed"
    await fetcher.asks(f"/workflow read {typed}", f"{typed}?q=hunter2", fetches(typed, f"{typed}?q=hunter2"))
    await fetcher.runs(f"/schedule workflow in 1s: read {part}/scheduled", fetches(f"{part}/scheduled"))
    assert site.visits == ["part/typed"] * 2 + ["part/scheduled"] * 2

    job = await fetcher.runs("later", Answer(calls=[("later", {"prompt": f"Read {part}/composed"})]))
    await fetcher.asks(f"/schedule run {job}", f"{part}/composed")
