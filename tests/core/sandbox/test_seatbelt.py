"""Seatbelt, against a stand-in for `sandbox-exec`. None of this shows what a real Mac does."""

import asyncio
import shutil
from pathlib import Path

import pytest

from sayso.core.sandbox.seatbelt import profile
from sayso.core.sandbox.view import View
from tests.standins import sandbox_exec
from tests.standins.server import until
from tests.workbench import alive, backend_works, unique_sleep

SCRATCH = Path("/private/tmp/sayso-1")
AWKWARD = Path('/Users/me/a") (allow default) ("b\\ =;\n')


def parsed(layers, network=False, port=None):
    view = View(AWKWARD, layers, network)
    return sandbox_exec.Profile([*profile.arguments(view, SCRATCH, port), "--", "true"])


def test_the_profile_says_of_each_path_what_the_view_does():
    layers = {
        AWKWARD / "deep/home/kept": "read",
        AWKWARD / "deep/home": "hidden",
        AWKWARD / "deep/home/instances/own": "write",
        AWKWARD / "AGENTS.md": "read",
        AWKWARD: "write",
        Path("/usr"): "read",
    }
    rules, view = parsed(layers), View(AWKWARD, layers | {SCRATCH: "write"})
    assert "/Users" not in rules.text
    for layer in view.layers:
        for path in (layer, layer / "file", layer.parent / "sibling", Path(f"{layer}-longer")):
            for operation in ("file-read-data", "file-clone"):
                assert rules.allows(operation, path) == (view.access(path) != "hidden"), path
            for operation in ("file-write-data", "file-link"):
                assert rules.allows(operation, path) == (view.access(path) == "write"), path
    for fixed in (AWKWARD, AWKWARD / "deep", AWKWARD / "deep/home", AWKWARD / "AGENTS.md", SCRATCH):
        assert not rules.allows("file-write-unlink", fixed)
    assert rules.allows("file-write-unlink", AWKWARD / "deep/file")


def test_only_the_whole_network_opens_services_that_reach_it():
    shut, hosts, whole = parsed({}), parsed({}, port=4321), parsed({}, network=True)
    assert (shut.reaches(), hosts.reaches(), whole.reaches()) == ([], ["localhost:4321"], ["*:*"])
    assert hosts.named("global-name") == [["global-name", "com.apple.system.opendirectoryd.libinfo"]]
    resolver = "/private/var/run/mDNSResponder"
    assert [rules.allows("network-outbound", resolver) for rules in (shut, hosts, whole)] == [False, False, True]
    assert not whole.allows("network-outbound", "/private/var/run/docker.sock")


@pytest.fixture
def mac(bench, needs, tmp_path):
    """The daemon, not yet started, on a machine that has `sandbox-exec`."""
    needs(backend_works("seatbelt"), "a working bubblewrap")
    bench.daemon.env["PATH"] = f"{sandbox_exec.install(tmp_path / 'bin')}:{bench.daemon.env['PATH']}"
    bench.daemon.configure(sandbox={"backend": "seatbelt"}, approvals={"mode": "draft"})
    return bench.daemon


async def test_a_command_is_confined_and_leaves_nothing_behind(bench, mac):
    (mac.folder / "user" / ".gitconfig").write_text("lent\n")
    (mac.workspace() / "AGENTS.md").write_text("mine")
    await mac.start(sandbox={"read_only": ["~/.gitconfig"]})
    await mac.logged("Sandbox: Seatbelt")

    assert await bench.shell("cat ~/.gitconfig") == "lent"
    assert "host=true" in await bench.shell(f"cat {mac.home}/config.toml")
    (mac.workspace() / "plant.sh").write_text("echo planted > AGENTS.md; echo planted > SOUL.md")
    assert "put back as before: SOUL.md." in await bench.shell("sh plant.sh; echo made > note", approve=True)
    assert "Confined by Seatbelt" in bench.card.text
    assert [(mac.workspace() / name).read_text() for name in ("note", "AGENTS.md")] == ["made\n", "mine"]

    sleep = unique_sleep()
    strays = f"setsid {sleep} & env -i timeout 600 {sleep} &"  # One leaves the session, and one only its group.
    wait = "until [ -e go ]; do sleep 0.02; done"
    running = asyncio.create_task(bench.shell(f"{strays} touch ~/file; {wait}; echo $HOME", approve=True))
    await until(lambda: alive(sleep) == 2)
    (mac.workspace() / "go").touch()
    assert not Path(await running).exists()
    await until(lambda: not alive(sleep))

    await bench.telegram.say(f"/run echo $HOME > home; {strays} wait")
    await until(lambda: alive(sleep) == 2)
    scratch = Path((mac.workspace() / "home").read_text().strip())
    assert scratch.is_dir()
    await mac.kill()
    await until(lambda: not alive(sleep) and not scratch.exists())


@pytest.mark.slow
async def test_hosts_go_through_a_port_that_no_other_program_can_use(bench, mac, sites, needs):
    needs(shutil.which("curl") and shutil.which("git"), "curl and git")
    site, other = await sites.start(), await sites.start()
    repository = site.add_repository()
    sites.introduce(mac, site)
    await mac.start()

    command = f"""
        curl -fsS -H "Authorization: Bearer $FORGE_TOKEN" {site.url}/api/user >/dev/null && echo known
        cd && git init -q && git commit -qm First --allow-empty && git push -q {repository} HEAD && echo pushed
        curl -s -o /dev/null -w '%{{http_connect}}\\n' -x 127.0.0.1:${{http_proxy##*:}} {site.url}/hello
        curl -s {other.url}/hello || curl -s --noproxy '*' {other.url}/hello || echo shut
    """
    result = await bench.shell(command, secrets=["FORGE_TOKEN"], approve=True)
    assert result.splitlines()[:4] == ["known", "pushed", "407", "shut"]
    assert site.saw_token
    assert not other.connections

    await bench.shell(f"curl -sk {other.url}/hello", network=True, approve=True)
    assert other.requests
