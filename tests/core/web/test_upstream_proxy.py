"""A command's hosts are reached through the daemon's own proxy, whose credentials the command never sees."""

import asyncio
import contextlib
import json
import ssl

import pytest

from sayso.config.hosts import Host
from sayso.config.network import Network, NetworkError
from tests.standins.upstream import UpstreamProxy, know_only
from tests.workbench import backend_works

PROXY = "http://proxy.example.org:3128"
WITH_TOKEN = 'curl -sS -H "Authorization: Bearer $FORGE_TOKEN"'


def chosen(server, *, is_plain_http=False, **env):
    return Network(env).proxy_for(Host.parse(server), is_plain_http=is_plain_http)


@pytest.mark.parametrize(
    ("names", "for_https", "for_http"),
    [
        ("", None, None),
        ("HTTPS_PROXY", "HTTPS_PROXY", None),
        ("HTTP_PROXY", None, "HTTP_PROXY"),
        ("ALL_PROXY", "ALL_PROXY", "ALL_PROXY"),
        ("all_proxy ALL_PROXY HTTPS_PROXY", "HTTPS_PROXY", "all_proxy"),
        ("HTTPS_PROXY https_proxy HTTP_PROXY http_proxy", "https_proxy", "http_proxy"),
    ],
)
def test_the_scheme_chooses_the_variable(names, for_https, for_http):
    env = {"https_proxy": " "} | dict.fromkeys(names.split(), PROXY)
    found = [chosen("example.org:443", **env), chosen("example.org:80", is_plain_http=True, **env)]
    assert [upstream and upstream.variable for upstream in found] == [for_https, for_http]


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("", "localhost:443 a.localhost:443 127.0.0.2:443 [::1]:443", "example.org:443 10.0.0.1:443"),
        ("example.org", "example.org:443 a.b.example.org:22", "badexample.org:443 example.org.example.com:443"),
        (".Example.org, *.example.com", "example.org:443 a.example.org:443 a.example.com:443", "example.net:443"),
        ("example.org:8443 .corp", "example.org:8443 a.example.org:8443 git.corp:443", "example.org:443"),
        ("192.0.2.7,198.51.100.1:22", "192.0.2.7:443 198.51.100.1:22", "192.0.2.70:443 198.51.100.1:443"),
        (
            "10.1.2.3/8,2001:db8::/32",
            "10.9.9.9:443 [2001:db8::1]:443",
            "11.0.0.1:443 [2001:db9::1]:443 example.org:443",
        ),
        ("2001:db8::1,[2001:db8::2]:22", "[2001:db8::1]:443 [2001:db8::2]:22", "[2001:db8::2]:443"),
        ("<local>,,10.*,.,bücher.example,example.org", "example.org:443", "example.com:443"),
        ("*", "example.org:443 192.0.2.7:22", ""),
    ],
)
@pytest.mark.parametrize("variable", ["NO_PROXY", "no_proxy"])
def test_no_proxy_has_domains_ports_addresses_and_ranges(variable, exceptions, direct, proxied):
    servers = [*direct.split(), *proxied.split()]
    assert [
        server for server in servers if chosen(server, ALL_PROXY=PROXY, **{variable: exceptions})
    ] == proxied.split()


@pytest.mark.parametrize(
    ("value", "parts"),
    [
        ("proxy.example.org:3128", ("http", "proxy.example.org", 3128, "", "")),
        ("HTTP://proxy.example.org/", ("http", "proxy.example.org", 80, "", "")),
        ("https://me:p%2Fw@d@proxy.example.org", ("https", "proxy.example.org", 443, "me", "p/w@d")),
        ("socks5h://me@[2001:db8::1]", ("socks5", "2001:db8::1", 1080, "me", "")),
    ],
)
def test_the_forms_of_a_proxys_url(value, parts):
    upstream = chosen("example.org:443", HTTPS_PROXY=value)
    assert (upstream.kind, upstream.name, upstream.port, upstream.user, upstream.password) == parts
    assert "p/w" not in f"{upstream} {upstream!r}"


@pytest.mark.parametrize(
    "value",
    [
        "ftp://me:hunter2@proxy.example.org",
        "me:hunter2://x@proxy.example.org",
        "http://me:hunter2@proxy.example.org:port",
        "http://me:hunter2@proxy.example.org:99999",
        "http://me:hunter2@",
        "http://me:hunter2",
        "http://me:[hunter2@proxy.example.org",
        "http://me:4471/hunter2@proxy.example.org",
        "http://me:4471#hunter2@proxy.example.org",
    ],
)
def test_a_malformed_variable_is_named_and_not_quoted(value):
    with pytest.raises(NetworkError, match="HTTPS_PROXY") as raised:
        chosen("example.org:443", HTTPS_PROXY=value)
    assert "hunter2" not in str(raised.value) and "4471" not in str(raised.value)


@pytest.fixture
async def behind(daemon, sites, needs):
    """Gives a proxy with the only way to three sites, and starts the daemon with these lines in its `.env`.

    The token is bound to forge.example.org.
    """
    needs(backend_works("bubblewrap"), "bubblewrap")

    async def start(lines, scheme="http", names=None, **tables):
        context = None
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            sites.authority.issue_cert("127.0.0.1").configure_cert(context)
        proxy = await stack.enter_async_context(UpstreamProxy(scheme, context))
        for name, port in (("packages.example.org", 443), ("forge.example.org", 443), ("plain.example.org", 80)):
            site = await sites.start(tls=port == 443, certificate=sites.authority.issue_cert(name))
            site.alias, proxy.routes[f"{name}:{port}"] = name, site.port
        sites.introduce(daemon)
        know_only(daemon, names or {})
        (daemon.home / ".env").write_text(lines.format(url=proxy.url))
        daemon.configure(sandbox={"secret_hosts": {"FORGE_TOKEN": ["forge.example.org"]}})
        await daemon.start(**tables)
        return proxy

    async with contextlib.AsyncExitStack() as stack:
        yield start


async def test_commands_go_through_an_http_proxy(behind, bench, daemon, sites):
    names = {"near.example.org": "127.0.0.1", "inside.example.org": "127.0.0.2"}
    lines = "HTTPS_PROXY={url}\nhttp_proxy={url}\nNO_PROXY=near.example.org\n"
    proxy = await behind(lines, names=names, web={"allow_networks": ["127.0.0.1/32"]})
    _, forge, plain = sites.started
    near = await sites.start(tls=False)
    near.alias = f"near.example.org:{near.port}"
    outputs = []

    async def run(command, *hosts, **options):
        proxy.asked.clear()
        outputs.append(await bench.shell(command, hosts=hosts, approve=True, **options))
        return outputs[-1]

    both = f"curl -sS https://packages.example.org/hello; {WITH_TOKEN} https://forge.example.org/api/user; "
    output = await run(f"{both} env; cat /proc/*/environ", "packages.example.org", secrets=["FORGE_TOKEN"])
    assert "Hello from" in output and '"login": "owner"' in output and "HTTPS_PROXY=" in output
    assert "[secret:" not in output and f":{proxy.port}" not in output
    assert proxy.asked == ["CONNECT packages.example.org:443", "CONNECT forge.example.org:443"]
    assert forge.saw_token and not sites.shows_token(proxy.carried)

    # With -p, curl asks for a tunnel even for plain HTTP, as Node does.
    command = "curl -sS -d sent 'http://plain.example.org/echo?a=1'; curl -sSp http://plain.example.org/hello"
    output = await run(f"{command}; curl -sS http://{near.alias}/hello", "plain.example.org", near.alias)
    assert '"body": "sent"' in output and output.count("Hello from") == 2
    assert proxy.asked == ["POST http://plain.example.org/echo?a=1", "GET http://plain.example.org/hello"]
    assert not any("Proxy-Authorization" in request.headers for request in (*plain.requests, *near.requests))

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as greeter:
        proxy.routes["forge.example.org:22"] = greeter.sockets[0].getsockname()[1]
        proxy.greetings.add("forge.example.org:22")
        assert "SSH-2.0-first" in await run("curl -sSp --http0.9 http://forge.example.org:22", "forge.example.org:22")

    refused = ["inside.example.org", "127.0.0.2", "wiki", "wiki.internal"]
    output = await run("; ".join(f"curl -sS https://{name}" for name in refused), *refused)
    assert all(f"Refused: {name} is a" in output for name in refused) and proxy.asked == []

    output = await run("curl -sS https://gone.example.org; curl -sS http://gone.example.org", "gone.example.org")
    assert f"upstream proxy 127.0.0.1:{proxy.port} (HTTPS_PROXY) refused, with the status 403" in output
    assert "could not handle this request" in output and "Proxy-Authorization: ***" in output

    proxy.password = "changed"
    each_way = ("curl -sS https://packages.example.org; curl -sS http://plain.example.org", "*.example.org")
    output = await run(*each_way)
    assert all(f"({name}) refused its user name and password (407)" in output for name in ("HTTPS_PROXY", "http_proxy"))

    proxy.stop_listening()
    assert "(HTTPS_PROXY) can't be reached: Connection refused" in await run(*each_way)

    audit = (await daemon.cli("audit", "--json")).out
    assert not proxy.shows_password("".join([*outputs, audit, daemon.log]))


async def greet(reader, writer):
    with contextlib.closing(writer):
        writer.write(b"SSH-2.0-first\n")
        await reader.readuntil(b"\r\n\r\n")


@pytest.mark.parametrize("scheme", ["socks5h", pytest.param("https", marks=pytest.mark.slow)])
async def test_commands_go_through_other_kinds_of_proxy(scheme, behind, bench, sites):
    proxy = await behind("ALL_PROXY={url}\n", scheme)
    command = f"{WITH_TOKEN} https://forge.example.org/api/user https://packages.example.org/hello"
    options = {"hosts": ["*.example.org"], "secrets": ["FORGE_TOKEN"], "approve": True}
    output = await bench.shell(f"{command} http://plain.example.org/hello", **options)
    assert '"login": "owner"' in output and output.count("Hello from") == 2
    assert len(proxy.asked) == 3 and not sites.shows_token(proxy.carried)

    proxy.password = "changed"
    output = await bench.shell(command, **options)
    assert "(ALL_PROXY) refused" in output and "password" in output and not proxy.shows_password(output)


@pytest.mark.slow
async def test_a_malformed_variable_stops_the_connection(behind, bench, daemon):
    proxy = await behind("HTTPS_PROXY={url}:port\nHTTP_PROXY=http://nowhere.example.org\n")
    command = "curl -sS https://packages.example.org http://plain.example.org"
    output = await bench.shell(command, hosts=["*.example.org"], approve=True)
    assert "HTTPS_PROXY is not a proxy's URL" in output and "can't be reached: its name can't be found" in output
    assert proxy.asked == [] and not proxy.shows_password(output + daemon.log)
    (record,) = map(json.loads, (await daemon.cli("audit", "--json")).out.splitlines())
    assert [(host["connections"], host["failed"]) for host in record["traffic"]] == [(0, 1), (0, 1)]
