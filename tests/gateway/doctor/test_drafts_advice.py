"""`sayso doctor` and the log say whether there are drafts, and how to get them."""

import json
import subprocess
from pathlib import Path

import pytest

from sayso.core.drafts.layer.support import Obstacle
from sayso.gateway.doctor.drafts import Machine, advice
from tests import daemon as harness
from tests.drafting import rule_out_drafts


async def findings(daemon):
    rows = json.loads((await daemon.cli("doctor", "--json")).out)
    assert all(row["ok"] for row in rows if row["subject"] == "drafts")
    return {row["text"]: row["fix"] for row in rows if row["subject"] == "drafts"}


def inside_a_namespace(monkeypatch, script):
    """Each command now runs in a user and a mount namespace of its own, after this script."""
    monkeypatch.setattr(
        harness, "SAYSO", ("unshare", "-Urm", "sh", "-c", f'{script} && exec "$@"', "-", *harness.SAYSO)
    )


async def test_each_agent_is_checked_and_the_advice_works(drafting, needs):
    daemon = drafting.daemon
    rule_out_drafts(drafting.workspace, needs)
    daemon.configure(agents={"other": {}})
    await daemon.start()
    await daemon.logged(f"Drafts: none for main: {drafting.workspace}/.shared belongs to another user or group")
    await daemon.logged("Drafts: on for other")
    await daemon.kill()

    printed = (await daemon.cli("doctor")).out
    assert "They work for: other." in printed
    (command,) = (line.strip() for line in printed.splitlines() if "chown" in line)
    subprocess.run(command.removeprefix("sudo "), shell=True, check=True)
    assert await findings(daemon) == {"They work for: main, other.": ""}

    daemon.configure(sandbox={"backend": "none"})
    assert await findings(daemon) == {
        "There are none for main, other: they need bubblewrap as the sandbox.": (
            'Remove sandbox.backend = "none" from the config.'
        )
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "cause", "fix"),
    [
        ("mkdir project/data && mount -t tmpfs x project/data", "is a mount inside", "Mount it outside"),
        ("echo 0 > /proc/sys/user/max_user_namespaces", "There are none", "user.max_user_namespaces=15000"),
        ("mount --bind /dev/null $(command -v nsenter)", "nsenter is not installed", "apt install util-linux"),
        ("mount --bind /dev/null $(command -v bwrap)", "they need bubblewrap", "apt install bubblewrap"),
        ("mkdir home/drafts && mount -t ramfs x home/drafts", "no extended attributes", "local disk"),
    ],
)
async def test_what_a_machine_lacks_is_found(drafting, monkeypatch, script, cause, fix):
    inside_a_namespace(monkeypatch, script)
    ((text, given),) = (await findings(drafting.daemon)).items()
    assert cause in text
    assert fix in given


def test_the_advice_for_other_systems():
    def given(cause, **machine):
        return advice(Obstacle(cause, ""), Path("/work"), Machine(**machine))

    assert "Linux virtual machine" in given("sandbox", is_linux=False, bwrap=None)
    assert "--security-opt seccomp=unconfined" in given("sandbox", in_container=True, apparmor_restricts=True)
    assert "bwrap" not in given("refused", apparmor_restricts=True)
    _, writing, loading = given("sandbox", apparmor_restricts=True).split("\n$ ")
    assert subprocess.check_output(writing.partition("|")[0], shell=True, text=True).splitlines() == [
        "abi <abi/4.0>,",
        "profile sayso-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }",
        "profile sayso-unshare /usr/bin/unshare flags=(unconfined) { userns, }",
    ]
    assert writing.split()[-1] == loading.split()[-1]
