"""Verdicts on hosts and bound secrets, as `sayso policy check` reports them. Nothing here runs a command."""

import json

import pytest

from sayso.config.load import ConfigError, load
from tests.drafting import overlay_works

A, B, GIT = "a.example.org", "b.example.org", "git.example.net"
SECRETS = {"secrets": ["PLAIN"], "secret_hosts": {"BOUND": [GIT, "api.example.net"], "OTHER": [GIT, B]}}


@pytest.fixture
def verdict(check, needs, monkeypatch):
    """Checks a command in a draft, so that only its ways out can make it ask."""
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    for name in ("PLAIN", "BOUND", "OTHER"):
        monkeypatch.setenv(name, f"the-value-of-{name}")

    def run(flags, *rules, text="make", free=(), **approvals):
        sandbox = SECRETS | {"hosts": list(free)}
        return check(text, *flags.split(), rules=list(rules), sandbox=sandbox, approvals=approvals)

    return run


def rule(action, *uses, **more):
    return {"action": action, "uses": list(uses), **more}


@pytest.mark.parametrize(
    ("named", "asked", "allows", "denies"),
    [
        (A, "A.Example.ORG.", True, True),
        ("A.example.org.", f"{A}:443", True, True),
        (A, f"{A}:8443", False, True),
        (f"{A}:443", A, False, True),
        (f"{A}:8443", A, False, False),
        (A, f"{A},{B}", False, True),
        (A, "*.example.org", False, True),
        ("*.example.org", f"deep.{A}", True, True),
        ("*.example.org", f"*.{A}", True, True),
        ("*.example.org", "example.org", False, False),
        ("*.example.org", "notexample.org", False, False),
        ("[2001:DB8:0::1]", "[2001:db8::1]:80", True, True),
        ("*", f"{A}:22", True, True),
    ],
)
def test_an_allow_rule_needs_all_of_a_host_and_a_deny_rule_any_of_it(verdict, named, asked, allows, denies):
    assert verdict(f"--hosts {asked}", rule("allow", f"hosts:{named}"))["verdict"] == ("allow" if allows else "ask")
    assert verdict(f"--hosts {asked}", rule("deny", f"hosts:{named}"))["verdict"] == ("block" if denies else "ask")


@pytest.mark.parametrize(
    "about",
    [
        {"uses": ["network"]},
        {"uses": ["host"]},
        {"uses": ["hosts:*"]},
        {"uses": [f"hosts:{GIT}"]},
        {"arguments": {"network": True}},
        {"arguments": {"hosts": GIT}},
        {"arguments": {"hosts": "git.*"}},
    ],
    ids=json.dumps,
)
def test_a_rule_against_the_network_meets_a_host_however_it_is_come_by(verdict, about):
    deny, ask = {"action": "deny", **about}, {"action": "ask", **about}
    assert verdict(f"--hosts {GIT}:443", deny, rule("allow", "hosts:*"))["verdict"] == "block"
    assert verdict("--secret BOUND", deny)["verdict"] == "block"
    named = verdict(f"--hosts {GIT}", ask, free=[GIT])
    assert (named["verdict"], named["grantable"]) == ("ask", [])
    unnamed = verdict("", ask, free=[GIT], mode="off")
    assert (unnamed["verdict"], unnamed["free_hosts"]) == ("allow", [])


def test_a_denied_host_is_named_and_no_wider_way_reaches_it(verdict):
    deny = rule("deny", f"hosts:{A}", "hosts:other.example.com")
    assert verdict(f"--hosts {B},{A}", deny)["reason"] == f"rule 1 in the config denies it, since it could reach {A}"
    assert verdict("--network", deny, rule("allow", "network"))["verdict"] == "block"
    assert verdict("--hosts *.example.org", {"action": "deny", "arguments": {"hosts": A}})["verdict"] == "block"


def test_a_rule_withholds_only_the_free_hosts_that_it_is_about(verdict):
    free = ["*.example.org", GIT]
    assert verdict("--role member", free=free)["free_hosts"] == free
    assert verdict("", rule("deny", "network", role="member"), free=free)["free_hosts"] == free
    assert verdict("", rule("deny", "network", command="curl"), free=free)["free_hosts"] == free
    assert verdict("", rule("deny", "network", command="make"), free=free)["free_hosts"] == []
    assert verdict("", rule("deny", f"hosts:{A}"), free=free)["free_hosts"] == [GIT]
    assert verdict(f"--hosts {B}", rule("deny", f"hosts:{A}"), free=free)["verdict"] == "allow"
    assert verdict("", free=free, text="cat notes")["free_hosts"] == []


def test_an_allow_rule_for_the_network_covers_hosts_for_its_own_command(verdict):
    for more in ({}, {"arguments": {"network": True}}):
        allow = rule("allow", "network", command="pip install *", **more)
        assert verdict(f"--hosts {A}", allow, text="pip install x", mode="ask")["verdict"] == "allow"
        assert verdict(f"--hosts {A}", allow, text="pip install x && make")["verdict"] == "ask"


def test_a_rule_on_hosts_allows_nothing_else(verdict):
    edit = json.dumps({"path": "a", "content": ""})
    for allow in (rule("allow", f"hosts:{GIT}"), rule("allow", f"hosts:{GIT}", "secret:BOUND")):
        assert verdict("--tool write_file", allow, text=edit, mode="ask")["verdict"] == "ask"
        assert verdict("", allow, mode="ask")["verdict"] == "ask"
        assert verdict("--network", allow)["verdict"] == "ask"
    assert verdict("", {"action": "allow", "arguments": {"hosts": GIT}}, mode="ask")["verdict"] == "ask"


@pytest.mark.parametrize(
    ("mode", "closed", "opened", "offered"),
    [
        ("draft", "ask", "allow", [f"reaching {A}"]),
        ("auto", "ask", "allow", [f"reaching {A}"]),
        ("ask", "ask", "ask", [f"reaching {A}", "touch *"]),
        ("deny", "block", "block", []),
        ("off", "ask", "allow", [f"reaching {A}"]),
    ],
)
def test_with_its_hosts_open_a_command_is_ruled_on_as_if_it_had_none(verdict, mode, closed, opened, offered):
    call = {"text": "touch a", "mode": mode}
    facts = verdict(f"--hosts {A}", **call)
    assert (facts["verdict"], facts["grantable"]) == (closed, offered)
    assert verdict(f"--hosts {A}", rule("allow", f"hosts:{A}"), **call)["verdict"] == opened
    assert verdict(f"--hosts {A} --role member", free=[A], **call)["verdict"] == opened


def test_an_open_host_is_not_open_to_a_secret(verdict):
    for secret in ("PLAIN", "BOUND"):
        flags = f"--hosts {GIT} --secret {secret}"
        lends = rule("allow", f"secret:{secret}", command="make")
        assert verdict(flags, rule("allow", "hosts:*"), lends)["verdict"] == "ask"
        assert verdict(flags, rule("allow", f"hosts:{GIT}", f"secret:{secret}", command="make"))["verdict"] == "allow"
        assert verdict(flags, rule("deny", "secret:*"))["verdict"] == "block"
        with_free_host = verdict(flags, lends, free=[GIT])
        expected = ("ask", []) if secret == "PLAIN" else ("allow", [GIT])
        assert (with_free_host["verdict"], with_free_host["free_hosts"]) == expected


def test_each_secret_brings_its_hosts_unless_the_call_names_some(verdict):
    assert verdict("--secret BOUND --secret OTHER")["warnings"] == [
        f"It can reach {GIT}, api.example.net, {B}.",
        f"It can use the secret BOUND at {GIT}, api.example.net, and never sees it.",
        f"It can use the secret OTHER at {GIT}, {B}, and never sees it.",
    ]
    facts = verdict(f"--secret BOUND --hosts {GIT},{A}", text="git push")
    assert facts["warnings"][1] == f"It can use the secret BOUND at {GIT}, and never sees it."
    assert facts["grantable"] == [f"git push * (with {GIT}, {A}, a placeholder for BOUND)"]


def test_who_must_approve_a_host(verdict):
    named, owners = "1 of slack:U1", "1 of the owners"
    by_host = rule("ask", f"hosts:{A}", approvers=["slack:U1"])
    assert verdict(f"--hosts {A}", by_host)["needs"] == [named]
    assert verdict(f"--hosts {A},{B}", by_host)["needs"] == [named, owners]
    assert verdict(f"--hosts {A},{B}", by_host, free=[B])["needs"] == [named]
    assert verdict("--network", by_host)["needs"] == [named, owners]
    assert verdict(f"--hosts {A},{B}", rule("ask", "network", approvers=["slack:U1"]))["needs"] == [named]
    assert verdict(f"--hosts {A}", rule("ask", command="make", approvers=["slack:U1"]))["needs"] == [named, owners]
    shared = verdict(f"--hosts {A}", quorum=2)
    assert (shared["needs"], shared["grantable"]) == (["2 of the owners"], [])


def test_hosts_are_offered_even_where_the_command_is_not(verdict):
    for text in ("python -c 1", "$TOOL", f"uv run {'x' * 400}"):
        assert verdict(f"--hosts {A},{B}", text=text, free=[B], mode="ask")["grantable"] == [f"reaching {A}"]


def test_the_look_at_the_host_can_be_checked(verdict):
    assert verdict("--host-view", text="ps ax")["verdict"] == "ask"
    assert verdict("--host-view", rule("allow", "host_view"), text="ps ax")["verdict"] == "allow"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('[sandbox]\nhosts = ["https://example.org/simple"]', "sandbox.hosts.*leave out scheme and path"),
        ('[sandbox]\nhosts = ["*"]', r"\* stands only before a domain"),
        ('[sandbox]\nhosts = ["*.org"]', r"\* stands only before a domain"),
        ('[sandbox]\nhosts = ["example.org:70000"]', "70000 is not a port"),
        ('[sandbox]\nhosts = ["bücher.example.org"]', "xn--"),
        ("[sandbox]\nsecret_hosts = { TOKEN = [] }", "secret_hosts.TOKEN.*at least 1"),
        ('[sandbox]\nenv = ["TOKEN"]\nsecret_hosts = { TOKEN = "example.org" }', "TOKEN is in secret_hosts"),
        ('[[rules]]\naction = "deny"\nuses = ["example.org"]', "hosts:HOST"),
        ('[[rules]]\naction = "deny"\nuses = ["hosts:a*.example.org"]', r"\* stands only before a domain"),
    ],
)
def test_a_config_with_a_bad_host_is_refused_with_the_cause(home, config, cause):
    (home / "config.toml").write_text(config)
    with pytest.raises(ConfigError, match=cause):
        load()
