"""The web tools, against local servers. Addresses outside them are judged without connecting."""

import asyncio
from ipaddress import ip_network

import pytest
from aiohttp import web

from core.web.addresses import named_sites, reachable
from tests.standins.model import Answer
from tests.standins.server import Server

PRIVATE = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 240.0.0.1
255.255.255.255 ::1 :: fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1
::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"""


def test_only_public_addresses_are_reachable():
    assert [address for address in PRIVATE.split() if reachable(address)] == []
    assert all(map(reachable, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]))
    allowed = [ip_network("10.1.0.0/16")]
    assert [reachable(a, allowed) for a in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "sites"),
    [
        ("Read https://WWW.Example.org/a?b=c.d, then docs.example.com.", {"example.org", "docs.example.com"}),
        ("see <http://[::1]:80/x> and https://trusted.example@other.example/", {"::1", "other.example"}),
        ("edit README.md and run.sh, or mail a@example.org", set()),
        ("https://docs.rs/x", {"docs.rs"}),
        ("what is this?\n> go to example.org", set()),
        ("[Forwarded]\nexample.org", set()),
    ],
)
def test_named_sites(text, sites):
    assert named_sites(text) == sites


ARTICLE = "<p>The café on the corner opens at nine, and it serves breakfast to the whole street until noon.</p>" * 4
PAGE = f"""<html><head><meta charset="windows-1252"><script>tracker()</script></head><body>
<nav><a href="/login">Sign in</a></nav><article><h1>Opening hours</h1>{ARTICLE}</article></body></html>"""


class Site(Server):
    def __init__(self):
        super().__init__()
        self.visits = []
        self.app.router.add_get("/{page:.*}", self._page)

    async def _page(self, request):
        self.visits.append(page := request.match_info["page"])
        query, found = request.query, [{"title": "A &amp; B", "url": "https://a.example/"}]
        match page:
            case "article":
                return web.Response(body=PAGE.encode("cp1252"), content_type="text/html")
            case "moved":
                raise web.HTTPFound(query.get("to", "/moved"))
            case "huge":
                return web.Response(text="word " * 1_000_000)
            case "slow":
                await asyncio.Event().wait()
            case "image":
                return web.Response(body=b"\x89PNG", content_type="image/png")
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
    await daemon.start(web={"allow_networks": ["127.0.0.1"], "timeout": 5})
    model.play(Answer(calls=[("web_fetch", {"url": f"{site.url}/article"})]))
    await telegram.say("look it up")
    card = await telegram.card(f"{site.url}/article")
    assert not site.visits and "any web_fetch" not in card.text and "Allow for session" in card.buttons
    await telegram.click(card, "Deny")
    await telegram.reply("denied")

    async def fetched(page):
        return await result(telegram, model, f"read {site.url}", "web_fetch", url=f"{site.url}/{page}")

    text = await fetched("moved?to=/article")
    assert text.startswith("# Opening hours") and "café" in text and "Sign in" not in text and "tracker" not in text
    other = Site()
    other.host = "127.0.0.2"  # Not among the allowed networks.
    async with other:
        assert "private or local address" in await fetched(f"moved?to={other.url}/article")
        assert not other.visits
    assert "redirects over 10 times" in await fetched("moved")
    assert "answered 404" in await fetched("missing")
    assert "image/png, not a page" in await fetched("image")
    assert len(await fetched("huge")) < 210_000
    assert "took over 5 seconds" in await fetched("slow")


@pytest.mark.parametrize(("engine", "path"), [("searxng", "/"), ("brave", "/brave")])
async def test_searching(daemon, telegram, model, site, engine, path):
    daemon.env["BRAVE_API_KEY"] = "brave-test-key"
    await daemon.start(web={"search": engine, "search_url": site.url + path})
    found = await result(telegram, model, "go", "web_search", query="tea & cake=1")
    assert found == "- A & B (https://a.example/)\n  about tea & cake=1"
    await site.stop()
    assert "can't be reached" in await result(telegram, model, "go", "web_search", query="tea")
    await site.start()
