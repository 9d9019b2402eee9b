"""The probe trusts no backend that leaks, or that only seems to hold."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from sayso.config.load import load
from sayso.core.sandbox.sandbox import Sandbox
from tests.daemon import ROOT
from tests.standins import sandbox_exec
from tests.workbench import backend_works

EVERYTHING = (
    "a command in it could read a file outside it, read a hidden file, write outside it, write in a read-only folder, "
    "write in a hidden folder, open a connection, send a datagram"
)
UNCONFINED = 'while [[ $1 != -- ]]; do shift; done; shift; exec "$@"'


@pytest.fixture(autouse=True)
def bubblewrap(needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/bash\n[[ $1 == --help ]] && exit\n{script}\n")
    (folder / name).chmod(0o755)


def edited_bwrap(sed):
    """A script that runs the real bubblewrap, with its arguments edited as one line that `|` divides."""
    edit = f"mapfile -d '' all < <(printf '%s\\0' \"$@\" | tr '\\0\\n' '|\\1' | sed -E '{sed}' | tr '|\\1' '\\0\\n')"
    return f'{edit}\nexec {shutil.which("bwrap")} "${{all[@]}}"'


@pytest.fixture
def sandbox_with(tmp_path, monkeypatch):
    """Gives the sandbox of a machine that has the programs in `tmp_path / "bin"` too."""
    monkeypatch.setenv("SAYSO_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def sandbox_with(backend):
        (tmp_path / "config.toml").write_text(f'[sandbox]\nbackend = "{backend}"\n')
        return Sandbox(load(), {})

    return sandbox_with


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "seatbelt"])
def test_a_sound_backend_passes_and_nothing_is_left(backend, sandbox_with, needs, tmp_path, monkeypatch):
    needs(backend_works(backend), f"a working {backend}")
    sandbox_exec.install(tmp_path / "bin")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    sandbox = sandbox_with(backend)
    assert (sandbox.backend.kind, sandbox.backend.passed_over) == (backend, ())
    assert sandbox.why_no_hosts == ""
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (UNCONFINED, EVERYTHING),
        (f"( {UNCONFINED} ); exit 1", EVERYTHING),
        ("exit 0", "it ran no command"),
        ("echo 'bwrap: No permissions' >&2; exit 1", "bwrap: No permissions"),
        (edited_bwrap("s/--unshare-all/&|--share-net/"), "a command in it could open a connection, send a datagram"),
        (edited_bwrap("s/--ro-bind-fd/--bind-fd/g"), "a command in it could write in a read-only folder"),
        (edited_bwrap("s/--bind-fd/--ro-bind-fd/g"), "a command in it could not write in its workspace"),
        (edited_bwrap(r"s/--(tmpfs|remount-ro)\|[^|]*hidden\|//g"), "a command in it could read a hidden file"),
        (
            edited_bwrap(r"s/--chdir\|([^|]*)workspace/--ro-bind|\1outside|\1outside|&/"),
            "a command in it could read a file outside it",
        ),
    ],
    ids=["open", "open-and-fails", "idle", "refused", "network", "read-only", "workspace", "hidden", "canary"],
)
def test_a_bubblewrap_with_a_fault_is_not_trusted(script, fault, sandbox_with, tmp_path):
    program(tmp_path / "bin", "bwrap", script)
    backend = sandbox_with("bubblewrap").backend
    assert (backend.kind, backend.passed_over) == ("none", (f"bubblewrap: {fault}",))


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (r"s/\(deny default\)/(allow nonsense)/", "sandbox-exec: unbound variable"),
        (r"s/\(deny file-read\*/(allow file-read*/g", "could read a hidden file"),
        (r's/^\(version 1\)/& (allow network-outbound (remote ip "*:*"))/', "could open a connection"),
    ],
    ids=["refused", "hidden", "network"],
)
def test_a_seatbelt_with_a_fault_is_not_trusted(edit, fault, sandbox_with, tmp_path):
    sandbox_exec.install(tmp_path / "bin", edit)
    backend = sandbox_with("seatbelt").backend
    assert backend.kind == "none"
    assert fault in backend.passed_over[0]


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ('s/"localhost:[0-9]+"/"*:*"/', "a command in it could open a connection, send a datagram"),
        (r"s/\(allow( network-outbound \(remote tcp4)/(deny\1/", "a command in it could not reach the proxy"),
    ],
    ids=["too-wide", "shut"],
)
def test_a_backend_that_cannot_hold_a_command_to_its_proxy_gives_no_hosts(edit, fault, sandbox_with, tmp_path):
    sandbox_exec.install(tmp_path / "bin", edit)
    sandbox = sandbox_with("seatbelt")
    assert sandbox.backend.kind == "seatbelt"
    assert sandbox.why_no_hosts == fault


def test_a_try_that_fails_even_with_no_sandbox_proves_nothing(sandbox_with, tmp_path, monkeypatch):
    real_bash = shutil.which("bash")
    program(tmp_path / "bin", "bash", f'exec {real_bash} "${{@//\\/dev\\/tcp/\\/no\\/such}}"')  # Built without it.
    monkeypatch.setattr(os, "defpath", str(tmp_path / "bin"))
    backend = sandbox_with("bubblewrap").backend
    assert backend.kind == "none"
    assert "even with no sandbox, a command could not open a connection (bash: " in backend.passed_over[0]


@pytest.mark.parametrize("folder", ["/dev/shm", "/proc"], ids=["covered-in-the-sandbox", "takes-no-files"])
def test_a_useless_temporary_folder_does_not_cost_the_sandbox(folder, sandbox_with, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", folder)
    sandbox = sandbox_with("auto")
    assert (sandbox.backend.kind, sandbox.why_no_hosts) == ("bubblewrap", "")
    assert not list(tmp_path.glob("sayso-probe-*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "shares_network", "verdict"),
    [
        ("bubblewrap", False, "bubblewrap"),
        ("landlock", False, "Landlock, which is weaker"),
        ("bubblewrap", True, "hides whether a command in it could open a connection, send a datagram)"),
    ],
)
def test_a_firewall_on_loopback_neither_costs_a_sandbox_nor_vouches_for_one(
    backend, shares_network, verdict, sandbox_with, needs, tmp_path
):
    needs(os.geteuid() == 0 and shutil.which("ip") and backend_works(backend), f"root, iproute2 and {backend}")
    if shares_network:
        program(tmp_path / "bin", "bwrap", edited_bwrap("s/--unshare-all/&|--share-net/"))
    sandbox_with(backend)
    firewall = (
        'ip link set lo up; ip rule add pref 2 table local; ip rule add pref 1 prohibit; ip rule del pref 0; "$@"'
    )
    imports = "from sayso.config.load import load; from sayso.core.sandbox.sandbox import Sandbox"
    ask = f"{imports}; print(Sandbox(load(), {{}}).backend)"
    argv = ["unshare", "--net", "bash", "-ec", firewall, "bash", sys.executable, "-c", ask]
    printed = subprocess.check_output(argv, env={**os.environ, "PYTHONPATH": str(ROOT / "src")}, text=True)
    assert printed.strip().endswith(verdict)


def test_auto_never_picks_seatbelt(sandbox_with, tmp_path, monkeypatch):
    sandbox_exec.install(tmp_path / "bin")
    monkeypatch.setattr(sys, "platform", "darwin")
    backend = sandbox_with("auto").backend
    assert (backend.kind, backend.passed_over) == ("none", ("bubblewrap: it needs Linux", "landlock: it needs Linux"))


async def test_the_daemon_asks_about_every_command_if_its_sandbox_leaks(bench, tmp_path):
    program(tmp_path / "bin", "bwrap", UNCONFINED)
    bench.daemon.env["PATH"] = f"{tmp_path / 'bin'}:{bench.daemon.env['PATH']}"
    await bench.daemon.start(sandbox={"backend": "bubblewrap", "hosts": ["example.org"]})
    await bench.daemon.logged(f"Sandbox: none, so commands ask (bubblewrap: {EVERYTHING})")
    await bench.daemon.logged("sandbox.hosts can't work, because this machine can't limit a command to hosts")
    assert await bench.shell("echo asked", approve=True) == "asked"
    assert "No sandbox" in bench.card.text
