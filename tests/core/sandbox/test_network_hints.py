"""What the model is told to ask for, when a command fails for want of a host or a secret."""

import json

import pytest

from sayso.config.settings import Settings
from sayso.core.sandbox.command_call import CommandCall
from sayso.core.sandbox.hints.network import NetworkHints

SETTINGS = Settings.model_validate({"sandbox": {"secret_hosts": {"FORGE_TOKEN": ["git.example.net"]}}})
NO_NAME = "Temporary failure in name resolution"


def hint(command, output, why_no_hosts="", **options):
    return NetworkHints(SETTINGS, CommandCall(command, **options), (), lambda: why_no_hosts).hint(output)


@pytest.mark.parametrize(
    ("command", "output", "hosts"),
    [
        ("sh get.sh", "curl: (6) Could not resolve host: Example.org", ["example.org"]),
        ("curl https://example.org:8443/a", "curl: (6) Could not resolve host: example.org", ["example.org:8443"]),
        ("curl 192.0.2.7", "curl: (7) Failed to connect to 192.0.2.7 port 80 after 0 ms", ["192.0.2.7"]),
        ("wget example.org", "wget: unable to resolve host address \u2018example.org\u2019", ["example.org"]),
        (
            "git pull",
            "fatal: unable to access 'https://me@example.org:8443/a.git/': Could not resolve host: example.org",
            ["example.org:8443"],
        ),
        (
            "pip install a",
            f"Looking in indexes: https://example.org/simple\nFailed to establish a new connection: {NO_NAME}",
            ["example.org"],
        ),
        (
            "python a.py",
            f"HTTPSConnectionPool(host='example.org', port=443): {NO_NAME}\nSee https://docs.example.com/errors",
            ["example.org"],
        ),
        (
            "uv sync",
            f"error: Failed to fetch: `https://example.org/simple/a/`\n  dns error: {NO_NAME}",
            ["example.org"],
        ),
        (
            "npm ci",
            "npm error request to https://example.org/a failed, reason: getaddrinfo EAI_AGAIN example.org",
            ["example.org"],
        ),
        ("go get", "dial tcp: lookup example.org on 127.0.0.53:53: read: connection refused", ["example.org"]),
        ("fetch https://example.org https://$OTHER", f"<urlopen error [Errno -3] {NO_NAME}>", ["example.org"]),
    ],
)
def test_a_command_with_no_hosts_is_told_which_to_ask_for(command, output, hosts):
    assert hint(command, output) == f"[The sandbox has no network. Ask for hosts={json.dumps(hosts)}.]"
    assert "can't limit one to hosts. network=true" in hint(command, output, why_no_hosts="it has no way to")
    assert "did not use the proxy" in hint(command, output, hosts=hosts)
    assert hint(command, output, network=True) == ""


def test_the_hint_names_a_secret_that_is_bound_to_the_host():
    assert hint("git push", "Could not resolve host: git.example.net").endswith('add secrets=["FORGE_TOKEN"].]')
    assert "Ask for the hosts that it needs" in hint("pip install a | tail -2", "a (from versions: none)")
    over_ssh = f"ssh: Could not resolve hostname git.example.net: {NO_NAME}"
    assert 'With secrets=["FORGE_TOKEN"], git uses HTTPS' in hint("git push", over_ssh)
    assert "Use an https:// URL" in hint("git push", over_ssh.replace(".net", ".org"), hosts=["git.example.org"])


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("bash: connect: Operation not permitted", "hosts"),
        ("gaierror: [Errno 8] nodename nor servname provided, or not known", "hosts"),
        ("tls: failed to verify certificate: x509: OSStatus -26276", "check of certificates"),
    ],
)
def test_a_macs_words_for_a_closed_network_get_a_hint(output, advice):
    assert advice in hint("true", output)


@pytest.mark.parametrize(
    "output",
    [
        "    self.socket.bind(self.server_address)\nOSError: [Errno 101] Network is unreachable",
        "Error: listen ENETUNREACH: network is unreachable 127.0.0.1:3000",
        "listen tcp 127.0.0.1:0: bind: network is unreachable",
    ],
)
def test_a_server_that_landlock_does_not_let_start_is_not_told_to_use_the_proxy(output):
    assert "only a command with network=true can start a server" in hint("make test", output, hosts=["example.org"])


async def test_hints_on_what_real_programs_print(drafting, sites):
    site, other = await sites.start(), await sites.start("127.0.0.2")
    sites.introduce(drafting.daemon, site)
    url = site.add_repository()
    site.private = True
    await drafting.daemon.start(rules=[{"action": "allow", "uses": "hosts:*"}])

    def shell(command, *hosts):
        return "shell", {"command": command, "hosts": hosts}

    raw = f"python3 -c 'import socket; socket.create_connection((\"127.0.0.2\", {other.port}))'"
    no_hosts, no_secret, refused, refused_at_own, direct, raw_socket = await drafting.turn(
        shell(f"git ls-remote {url}"),
        shell(f"git ls-remote {url}", site.host),
        shell(f"git ls-remote {url}", other.host),
        shell(f"curl -sS --noproxy '' {site.url}/hello", other.host),
        shell(f"curl -sS --noproxy '*' {other.url}/hello", other.host),
        shell(raw, other.host),
    )
    assert f'hosts=["{site.host}"]' in no_hosts
    for result in (no_hosts, no_secret, refused):
        assert result.endswith('add secrets=["FORGE_TOKEN"].]')
    assert "If the command started that server itself, add localhost to $no_proxy" in refused_at_own
    for result in (direct, raw_socket):
        assert "did not use the proxy" in result
    assert other.connections == 0

    await other.__aexit__()
    await drafting.turn(("process", {"action": "start", "command": "python3 -m http.server -b 127.0.0.1 8123"}))
    closed, *own_server = await drafting.turn(
        shell(f"curl -sS {other.url}/hello", other.host),
        shell("curl -sS http://localhost:8123"),
        shell("curl -sS http://127.0.0.1:8123", "example.org"),
    )
    assert closed.endswith("Connection refused.]\n[exit code 56]")
    for result in own_server:
        assert "network=true. To reach a background process, both need it." in result
