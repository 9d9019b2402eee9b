"""What can be judged without Chromium: a page's reach, profiles, and a machine that has no browser."""

import contextlib
import os
import time

import httpx
import pytest

from sayso.config.hosts import Host
from sayso.core.browser.parts import PART, shown
from sayso.core.browser.profiles import Erased, ProfileFile, merged, part_for
from sayso.core.browser.reach import Reach, subdomains
from sayso.core.browser.replies import PageText, Storage
from sayso.core.contracts.tools import ToolError
from sayso.core.sandbox.proxy.traffic import Refusal
from tests.chatting import ask, offered
from tests.standins.server import until


def refused_by(reach, *servers):
    for server in servers:
        with contextlib.suppress(Refusal):
            reach.check(Host.parse(server))
    return reach.refused


def test_a_rule_withholds_a_host_until_a_call_names_it():
    servers = ("a.example.org:443", "b.example.org:80", "b.example.org:8443")
    assert refused_by(Reach(()), *servers) == []
    assert refused_by(Reach((), others=frozenset([Host("b.example.org")])), *servers) == [
        "a.example.org",
        "b.example.org:8443",
    ]
    assert refused_by(Reach((), withheld=frozenset(["b.example.org"])), *servers) == ["b.example.org", servers[2]]
    assert refused_by(Reach([Host("b.example.org")], withheld=frozenset("*")), *servers) == [
        "a.example.org",
        servers[2],
    ]


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("https://www.example.org/", ["*.example.org"]),
        ("https://shop.example.org:8443/", ["*.shop.example.org:8443"]),
        ("https://www.org/", []),
        ("http://localhost/", []),
        ("http://192.0.2.7/", []),
    ],
)
def test_subdomains_lie_below_the_site_itself(url, hosts):
    assert list(map(str, subdomains(httpx.URL(url)))) == hosts


def jar(*cookies, origins=()):
    listed = [dict(zip(("domain", "name", "value"), cookie.split(), strict=True), path="/") for cookie in cookies]
    return Storage.model_validate({"cookies": listed, "origins": [{"origin": origin} for origin in origins]})


def test_a_browser_gets_only_what_belongs_to_its_hosts():
    own = (".example.org a 1", "shop.example.org b 1")
    others = ("example.org c 1", "mail.example.org d 1", ".mail.example.org e 1", ".ample.org f 1")
    kept = jar(*own, *others, origins=["https://shop.example.org:8443", "https://mail.example.org", "http://["])
    assert part_for(kept, [Host("shop.example.org", 8443)]) == jar(*own, origins=["https://shop.example.org:8443"])


def test_one_browser_leaves_alone_what_another_has_changed():
    before = jar("example.org login old", "example.org theme light", "example.org cart 1")
    kept = jar("example.org login new", "example.org theme light", "example.org cart 1", "example.org more 1")
    after = jar("example.org login old", "example.org theme dark")
    assert merged(kept, before, after) == jar("example.org login new", "example.org theme dark", "example.org more 1")


def test_an_erased_profile_is_not_written_back(tmp_path):
    file = ProfileFile.of(tmp_path, "main", "telegram:1001")
    with file.changing("") as profile:
        profile.storage = jar("example.org login 1")
    assert file.read() == profile
    file.erase()
    with pytest.raises(Erased), file.changing(profile.id):
        pass
    assert file.read() is None


def test_the_parts_of_a_page_hold_all_of_it():
    snapshot = "\n".join(["- " + "x" * 2 * PART, *(f"- text: line {number}" for number in range(1000))])
    parts = [shown(PageText(), snapshot, number).split("\n")[2:-1] for number in range(1, 5)]
    assert "".join(line for part in parts for line in part) == snapshot.replace("\n", "")
    with pytest.raises(ToolError, match="only 4 parts"):
        shown(PageText(), snapshot, 5)


async def test_a_machine_without_chromium_offers_nothing_and_still_looks_after_profiles(daemon, telegram, model):
    old, own = (ProfileFile.of(daemon.home, "main", name) for name in ("old", telegram.id_of(telegram.member)))
    archive = daemon.folder / "backup.tar.gz"
    await daemon.start(browser={"program": "/nowhere/chromium"}, retention={"sessions": "30d", "work": "1s"})
    for file in (old, own):
        with file.changing(""):
            pass
    await ask(telegram, "hi")
    assert "browser" not in offered(model.requests[-1])
    assert "/nowhere/chromium is not a program" in (await daemon.cli("doctor")).out

    os.utime(old.path, (time.time() - 31 * 86400,) * 2)
    await daemon.restart()
    await until(lambda: not old.path.exists(), "retention to remove the old profile")
    await daemon.kill()
    for command in (("backup", str(archive)), ("restore", str(archive), "--yes")):
        assert (await daemon.cli(*command)).code == 0
    assert own.path.exists()
    assert "browser profiles" in (await daemon.cli("people", "erase", telegram.id_of(telegram.member), "--yes")).out
    assert not own.path.exists()
