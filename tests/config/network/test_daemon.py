"""Each kind of client in the real daemon, through real proxies and over TLS."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from sayso.channels.platforms import PLATFORMS
from tests.chatting import ask
from tests.core.mcp.logins.accounts import Accounts
from tests.live_check import capable
from tests.standins.abroad import PASSWORD
from tests.standins.discord import Discord
from tests.standins.mcp_oauth import OAuthServer
from tests.standins.model import KEY, Answer, Model, do
from tests.standins.server import Server, until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram
from tests.standins.transcriptions import Transcriptions
from tests.standins.upstream import UpstreamProxy

WAYS = [
    pytest.param("HTTPS_PROXY", "http", True, id="http-in-file"),
    pytest.param("ALL_PROXY", "socks", False, id="socks-in-environment"),
]
OTHER_WAYS = [
    pytest.param("https_proxy", "https", False, id="https-in-environment"),
    pytest.param("ALL_PROXY", "socks5", True, id="socks5-in-file"),
]
EXCEPTIONS = "fd00::/8,.corp.example.org"
ALLOW_ALL = [{"action": "allow", "tool": "*"}]


class Services(Server):
    """Search, embeddings and two pages."""

    def __init__(self):
        super().__init__()
        self.hosts, self.embedded, self.leads_to = [], [], ""
        self.app.router.add_get("/search", self._search)
        self.app.router.add_post("/v1/embeddings", self._embed)
        self.app.router.add_get("/page", self._page)
        self.app.router.add_get("/moved", self._moved)

    async def _search(self, request):
        return web.json_response({"results": [{"title": f"All about {request.query['q']}", "url": self.url}]})

    async def _embed(self, request):
        texts = (await request.json())["input"]
        self.embedded += texts
        return web.json_response({"data": [{"embedding": [1, len(text)]} for text in texts]})

    async def _page(self, request):
        self.hosts.append(request.host)
        return web.Response(text="The page's words", headers={"Content-Security-Policy": "x" * 20_000})

    async def _moved(self, _):
        raise web.HTTPFound(self.leads_to)


async def three_platforms(abroad, **options):
    kinds = (Telegram, Slack, Discord)
    return [await abroad.serve(kind, f"{kind.name}.example.org", **options) for kind in kinds]


async def findings(daemon):
    doctor = await daemon.cli("doctor", "--json")
    assert PASSWORD not in doctor.out + doctor.err and "Traceback" not in doctor.err
    rows = json.loads(doctor.out)
    return {s: [(r["ok"], r["text"]) for r in rows if r["subject"] == s] for s in {row["subject"] for row in rows}}


@pytest.mark.parametrize(("variable", "scheme", "in_file"), WAYS + OTHER_WAYS)
async def test_the_model_and_the_platforms_with_their_sockets_and_files(abroad, make_daemon, variable, scheme, in_file):
    proxy, model = await abroad.proxy(scheme), await abroad.serve(Model, "model.example.org")
    platforms = await three_platforms(abroad)
    daemon = make_daemon(model, *platforms)
    abroad.introduce(daemon, in_file=in_file, NO_PROXY=EXCEPTIONS, **{variable: proxy.url})
    await daemon.start(logs={"level": "debug"})
    data = bytes(range(256)) * 400
    for platform in platforms:
        await platform.say("keep this", files={"data.bin": ("application/octet-stream", data)})
        await platform.reply("keep this")
        await platform.say(do("send_file", path="inbox/data.bin"))
        assert await platform.file("data.bin") == data
    assert proxy.asked == {server.front.host for server in (model, *platforms)}
    assert PASSWORD not in daemon.log


@pytest.mark.parametrize(("variable", "scheme", "in_file"), WAYS)
async def test_search_pages_voice_embeddings_and_mcp_with_its_login(
    abroad, daemon, telegram, variable, scheme, in_file
):
    proxy, services = await abroad.proxy(scheme), await abroad.serve(Services, "services.example.org")
    voice = await abroad.serve(Transcriptions, "voice.example.org")
    mcp, issuer = await abroad.publish("mcp.example.org"), await abroad.publish("localhost")
    abroad.introduce(daemon, in_file=in_file, NO_PROXY=EXCEPTIONS, **{variable: proxy.url})
    daemon.env["SPEECH"] = "voice-key-123"
    async with OAuthServer(front={"origin": mcp.url, "issuer": issuer.url}) as acme:
        mcp.to = issuer.to = acme.port
        acme.verify = abroad.context
        accounts = Accounts(daemon, telegram, acme)
        await daemon.start(
            rules=ALLOW_ALL,
            mcpServers={"acme": {"oauth": {"issuer": issuer.url}}},
            web={"search": "searxng", "search_url": services.url},
            voice={"base_url": f"{voice.url}/v1", "api_key_env": "SPEECH"},
            recall={"enabled": True, "base_url": f"{services.url}/v1"},
        )
        await accounts.log_in("ada")
        assert await accounts.call() == "Result: account ada"
        assert "All about tea" in await ask(telegram, do("web_search", query="tea"))
        assert "The page's words" in await ask(telegram, do("web_fetch", url=f"{services.url}/page"))
        assert "water the plants" in await ask(telegram, "", files={"": ("audio/ogg", b"OggSwater the plants")})
        await ask(telegram, do("session_search", query="gardening"))
        assert "gardening" in services.embedded
        await daemon.kill()
    # The model, Telegram and the login's provider are on loopback.
    assert proxy.asked == {services.front.host, voice.front.host, mcp.host}


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
async def test_web_fetch_keeps_away_from_private_addresses_behind_a_proxy(abroad, daemon, telegram, scheme):
    proxy, public = await abroad.proxy(scheme), await abroad.serve(Services, "public.example.org")
    private = await abroad.serve(Services, "private.example.org")
    local = await abroad.publish("wiki.internal", private.port)
    abroad.add_name("rebound.example.org")
    plain = type("Plain", (Services,), {"host": "127.0.0.2"})()
    knows = {"private.example.org": "127.0.0.1", "plain.example.org": plain.host}
    abroad.introduce(daemon, knows=knows, ALL_PROXY=proxy.url)
    await daemon.start(rules=ALLOW_ALL, web={"allow_networks": [f"{plain.host}/32"]})

    async def fetched(url):
        return await ask(telegram, f"Read {url}\n{do('web_fetch', url=url)}")

    public.leads_to = f"{private.url}/page"
    assert "is a private or local address" in await fetched(public.leads_to)
    assert "is a private or local address" in await fetched(f"{public.url}/moved")
    assert "is a local name" in await fetched(f"{local.url}/page")
    assert "its name can't be found here" in await fetched(f"http://rebound.example.org:{private.port}/page")
    assert proxy.asked == {public.front.host}
    # The proxy finds a private server under this name, but that one has no certificate for it.
    assert "SSL_CERT_FILE" in await fetched(f"https://rebound.example.org:{private.front.port}/page")
    assert not private.hosts

    async with plain:
        assert "The page's words" in await fetched(f"http://plain.example.org:{plain.port}/page")
    assert plain.hosts == [f"plain.example.org:{plain.port}"] and f"{plain.host}:{plain.port}" in proxy.asked


@pytest.mark.parametrize(
    ("names_to_proxy", "asked"),
    [
        ("none", {"found": ["CONNECT 127.0.0.2:80", "CONNECT 127.0.0.2:443"], "blocked": []}),
        ("https", {"found": ["CONNECT 127.0.0.2:80", "CONNECT {}:443"], "blocked": ["CONNECT {}:443"]}),
        ("all", {"found": ["GET http://{}/page"], "blocked": ["GET http://{}/page"]}),
    ],
)
async def test_a_plain_page_is_fetched_though_the_proxy_has_no_tunnel_to_port_80(
    abroad, daemon, telegram, names_to_proxy, asked
):
    async with UpstreamProxy() as proxy, Services() as site:
        for name in (f"{kind}.example.org" for kind in asked):
            proxy.routes |= {f"{name}:80": site.port, f"{name}:443": (await abroad.publish(name, site.port)).port}
        proxy.routes["127.0.0.2:443"] = proxy.routes["found.example.org:443"]
        knows = {"found.example.org": "127.0.0.2", "private.example.org": "127.0.0.1"}
        abroad.introduce(daemon, knows=knows, ALL_PROXY=proxy.url)
        await daemon.start(rules=ALLOW_ALL, web={"allow_networks": ["127.0.0.2/32"], "names_to_proxy": names_to_proxy})

        async def fetched(name):
            proxy.asked.clear()
            return await ask(telegram, f"Read http://{name}/page\n{do('web_fetch', url=f'http://{name}/page')}")

        for kind, requests in asked.items():
            answer = await fetched(name := f"{kind}.example.org")
            assert proxy.asked == [request.format(name) for request in requests]
            assert ("The page's words" if requests else "web.names_to_proxy") in answer
        for name in ("private.example.org", "wiki.internal"):
            assert "Refused" in await fetched(name) and not proxy.asked


async def test_a_local_model_behind_the_proxy_is_pointed_out_and_the_error_page_gives_no_password(
    abroad, daemon, model, telegram
):
    advice = "If llm.lan is on your own network, add it to NO_PROXY"
    async with UpstreamProxy() as proxy:
        variables = {"knows": {"llm.lan": "127.0.0.1"}, "HTTP_PROXY": proxy.url.removeprefix("http://")}
        abroad.introduce(daemon, in_file=False, **variables)
        daemon.configure(browser={"enabled": False}, sandbox={"backend": "none"})
        await daemon.start(model={"base_url": f"http://llm.lan:{model.port}/v1", "retries": 0})
        answer = await ask(telegram, "hello")
        setup, doctor = await daemon.cli("setup", "-y"), await daemon.cli("doctor")
        assert "The proxy could not handle" in answer
        assert all(advice in said for said in (daemon.log, setup.out, doctor.out))
        for said in (answer, daemon.log, setup.out, doctor.out):
            assert not proxy.shows_password(said) and "Basic YnVpbGR" not in said
        daemon.env["NO_PROXY"] = "llm.lan"
        await daemon.restart()
        assert "Echo: hello again" in await ask(telegram, "hello again")


async def test_setup_checks_and_pairs_through_the_proxy(abroad, make_daemon, tmp_path):
    proxy, model = await abroad.proxy("socks5"), await abroad.serve(Model, "model.example.org")
    telegram = await abroad.serve(Telegram, "telegram.example.org")
    model.script = lambda _: Answer(calls=[("echo", {"word": "sayso"})])
    daemon = make_daemon(model, telegram)
    daemon.config = {key: value for key, value in daemon.config.items() if key not in ("model", "access")}
    daemon.configure()
    abroad.introduce(daemon, ALL_PROXY=proxy.url)
    answers, out = tmp_path / "answers", tmp_path / "out"
    answers.write_text(f"openai-compatible\n{model.url}/v1\n{KEY}\nscripted\ny\n\n" + "n\n" * len(PLATFORMS) + "none\n")
    with answers.open() as typed, out.open("wb") as said:
        setup = await daemon.spawn("setup", stdin=typed, stdout=said, stderr=said)
    try:
        [code] = await until(lambda: re.findall(r"private chat: (\S+)\n", out.read_text()), out.read_text)
        await telegram.say(code)
        await telegram.reply("You are now an owner")
        assert await setup.wait() == 0, out.read_text()
    finally:
        if setup.returncode is None:
            setup.kill()
    assert "made a tool call" in out.read_text() and PASSWORD not in out.read_text()
    assert proxy.asked == {model.front.host, telegram.front.host}
    assert proxy.url in (daemon.home / ".env").read_text()


async def test_the_live_check_goes_through_the_proxy_and_its_report_does_not_say_where_that_is(abroad, make_daemon):
    proxy, model = await abroad.proxy("http"), await abroad.serve(Model, "model.example.org")
    telegram = await abroad.serve(Telegram, "telegram.example.org")
    daemon, model.script = make_daemon(model, telegram), capable
    daemon.configure(delivery={"previews": False})
    abroad.introduce(daemon, HTTPS_PROXY=proxy.url)
    checking = asyncio.create_task(daemon.cli("doctor", "--live"))
    await telegram.tap(await telegram.card("A check of Sayso's cards"), "Approve")
    assert (await checking).code == 0 and proxy.asked == {model.front.host, telegram.front.host}

    await proxy.stop()
    report = (await daemon.cli("doctor", "--live")).out.partition("```")[2]
    assert report.count("the upstream proxy (HTTPS_PROXY) can't be reached") == 2, report
    assert f"127.0.0.1:{proxy.port}" not in report and PASSWORD not in report


async def test_a_reply_waits_for_the_proxy_and_arrives_once(abroad, make_daemon, model):
    proxy, telegram = await abroad.proxy("socks5h"), await abroad.serve(Telegram, "telegram.example.org")
    daemon = make_daemon(model, telegram)
    abroad.introduce(daemon, ALL_PROXY=proxy.url)

    async def answer_with_no_proxy(_):
        await proxy.stop()
        return "The answer"

    model.script = answer_with_no_proxy
    await daemon.start()
    await telegram.say("hello")
    await daemon.logged(f"tried again: the upstream proxy 127.0.0.1:{proxy.port} (ALL_PROXY) can't be reached")
    await proxy.start()
    await telegram.reply("The answer")
    await daemon.settled()
    assert telegram.texts() == ["The answer"]


async def test_sockets_on_other_hosts_are_judged_by_themselves(abroad, make_daemon, model):
    proxy = await abroad.proxy("http")
    slack, discord = await abroad.serve(Slack, "slack.example.org"), await abroad.serve(Discord, "discord.example.org")
    sockets = [await abroad.publish("sockets.example.org", server.port, trusted=False) for server in (slack, discord)]
    slack.socket_origin = f"wss://{sockets[0].host}"
    daemon = make_daemon(model, slack, discord)
    knows = dict.fromkeys(("slack.example.org", "discord.example.org"), "127.0.0.1")
    abroad.introduce(daemon, in_file=False, knows=knows, HTTPS_PROXY=proxy.url, NO_PROXY=",".join(knows))
    await daemon.start(discord={"gateway_url": f"wss://{sockets[1].host}/gateway"})
    for socket in sockets:
        await daemon.logged(
            f"{socket.host}, through the upstream proxy 127.0.0.1:{proxy.port} (HTTPS_PROXY), has a cert"
        )
    assert proxy.asked == {socket.host for socket in sockets}


async def test_doctor_goes_through_the_proxy_and_names_what_is_wrong(abroad, make_daemon):
    proxy, model = await abroad.proxy("http"), await abroad.serve(Model, "model.example.org")
    platforms = await three_platforms(abroad)
    daemon, named = make_daemon(model, *platforms), f"the upstream proxy 127.0.0.1:{proxy.port} (HTTPS_PROXY)"
    daemon.configure(browser={"enabled": False}, sandbox={"backend": "none"}, model={"retries": 0})
    abroad.introduce(daemon, HTTPS_PROXY=proxy.url, NO_PROXY=EXCEPTIONS)

    async def each_client_says(words):
        found = await findings(daemon)
        for subject in ("model", "telegram", "slack", "discord"):
            assert any(words in text for ok, text in found[subject] if not ok), found[subject]
        return found["network"]

    found = await findings(daemon)
    assert all(ok for subject in ("network", "telegram", "slack", "discord") for ok, _ in found[subject]), found
    proxies, direct, roots = (text for _, text in found["network"])
    assert proxies == f"HTTPS goes through {named}, and plain HTTP is direct."
    assert "fd00::/8, .corp.example.org" in direct and f"{abroad.roots} (SSL_CERT_FILE)" in roots
    assert model.requests and proxy.asked == {server.front.host for server in (model, *platforms)}

    abroad.introduce(daemon, HTTPS_PROXY=proxy.url, SSL_CERT_FILE="")
    await each_client_says("; SSL_CERT_FILE names the roots to trust")
    abroad.introduce(daemon, HTTPS_PROXY=f"http://me:{PASSWORD}@proxy.example.org:port", SSL_CERT_FILE="/no/such.pem")
    (proxies_are_ok, proxies), (roots_are_ok, roots) = await each_client_says("HTTPS_PROXY is not a proxy's URL")
    assert not proxies_are_ok and "HTTPS_PROXY" in proxies and not roots_are_ok and "(SSL_CERT_FILE) can't" in roots


async def test_commands_reach_the_daemon_itself_with_no_proxy(abroad, daemon):
    proxy = await abroad.proxy("http")
    abroad.introduce(daemon, in_file=False, ALL_PROXY=proxy.url, HTTP_PROXY=proxy.url)
    await daemon.start()
    assert "Echo: hello" in (await daemon.cli("ask", "hello")).out
    assert not proxy.asked


@pytest.mark.parametrize(("variable", "scheme", "in_file"), WAYS)
async def test_a_skill_is_cloned_through_the_proxy(abroad, sites, daemon, tmp_path, variable, scheme, in_file):
    (source := tmp_path / "tea").mkdir()
    (source / "SKILL.md").write_text("---\nname: tea\ndescription: Makes tea.\n---\nBoil water.\n")
    git = "git init -q && git add . && git -c user.name=A -c user.email=a@example.org commit -qm Tea"
    subprocess.run(git, shell=True, check=True, cwd=source)
    proxy, site = await abroad.proxy(scheme), await sites.start(tls=False)
    front = await abroad.publish("git.example.org", site.port)
    site.alias = front.host
    site.add_repository("tea", source)
    abroad.introduce(daemon, in_file=in_file, **{variable: proxy.url})
    added = await daemon.cli("skills", "add", f"{front.url}/git/tea.git", "--yes")
    assert (daemon.home / "skills/tea/SKILL.md").exists(), added.err
    assert proxy.asked == {front.host}


class Hub(Server):
    """Has each file on another host, as the real one has large files, and offers its Xet engine for them."""

    def __init__(self):
        super().__init__()
        self.files_at = ""
        self.app.router.add_get("/acme/mini/resolve/main/{name}", self._resolve)
        self.app.router.add_get("/blob", self._blob)

    async def _resolve(self, _):
        file = {"X-Repo-Commit": "c" * 40, "X-Linked-Etag": "e" * 64, "X-Linked-Size": "10", "X-Xet-Hash": "f" * 64}
        raise web.HTTPFound(f"{self.files_at}/blob", headers=file | {"X-Xet-Refresh-Route": f"{self.url}/xet"})

    async def _blob(self, _):
        return web.Response(body=b"some words")


@pytest.mark.parametrize(("variable", "scheme", "in_file"), WAYS)
@pytest.mark.slow
async def test_a_model_is_downloaded_through_the_proxy(abroad, daemon, telegram, variable, scheme, in_file):
    pytest.importorskip("onnxruntime", reason="needs the recall extra")
    proxy, hub = await abroad.proxy(scheme), await abroad.serve(Hub, "hub.example.org")
    files = await abroad.publish("files.example.org", hub.port)
    hub.files_at, daemon.env["HF_ENDPOINT"] = files.url, hub.url
    abroad.introduce(daemon, in_file=in_file, NO_PROXY=EXCEPTIONS, **{variable: proxy.url})
    await daemon.start(recall={"enabled": True, "model": "acme/mini"})
    await ask(telegram, do("session_search", query="tea"))
    (downloaded,) = await until(lambda: list(Path(daemon.env["HOME"]).rglob("snapshots/*/tokenizer.json")))
    assert downloaded.read_bytes() == b"some words" and proxy.asked == {hub.front.host, files.host}


async def test_a_local_mcp_server_has_the_proxys_password_only_if_it_asks(abroad, daemon, telegram, tmp_path):
    proxy, site = await abroad.proxy("socks5h"), await abroad.serve(Services, "site.example.org")
    abroad.introduce(daemon, ALL_PROXY=proxy.url, NO_PROXY=EXCEPTIONS)
    server = f"exec {sys.executable} -IS {Path(__file__).parents[2] / 'standins/mcp_notes.py'}"
    fetch = f"{sys.executable} -c 'import httpx; print(httpx.get(\"{site.url}/page\").text)'"
    first = {"asking": fetch, "usual": "env", "apart": "env"}
    servers = {
        name: {"command": "sh", "args": ["-c", f"{first[name]} > {tmp_path}/{name}; {server}"]} for name in first
    }
    servers["asking"]["env"], servers["apart"]["env"] = {"HTTPS_PROXY": "${ALL_PROXY}"}, {"ALL_PROXY": ""}

    async def output_of(name):
        await ask(telegram, do("mcp_tools", server=name))
        return (tmp_path / name).read_text()

    await daemon.start(mcpServers=servers, rules=ALLOW_ALL, browser={"enabled": False})
    assert await output_of("asking") == "The page's words\n"
    assert "socks" not in await output_of("usual")
    assert any(text.endswith("are not told of it: usual.") for _, text in (await findings(daemon))["network"])

    abroad.introduce(daemon, ALL_PROXY=f"socks://127.0.0.1:{proxy.port}", NO_PROXY=EXCEPTIONS)
    await daemon.restart()
    told = (await output_of("usual")).splitlines()
    assert f"HTTPS_PROXY=socks5h://127.0.0.1:{proxy.port}" in told
    assert "NO_PROXY=localhost,127.0.0.1,::1,.corp.example.org" in told
    assert "socks" not in await output_of("apart")


async def test_a_service_is_not_installed_in_silence_without_the_shells_proxy(daemon):
    (daemon.home / ".env").write_text("NO_PROXY=example.org\nHTTP_PROXY=http://old.example.org\n")
    daemon.env |= dict.fromkeys(("https_proxy", "HTTP_PROXY"), "http://proxy.example.org") | {"SSL_CERT_DIR": "/etc"}
    installed, printed = await daemon.cli("service", "install"), await daemon.cli("service", "install", "--print")
    for said in (installed.out, printed.err):
        assert all(name in said for name in ("won't see", "https_proxy", "HTTP_PROXY", "SSL_CERT_DIR"))
        assert "NO_PROXY" not in said
