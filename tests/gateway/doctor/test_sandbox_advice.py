"""What `sayso doctor` says of the sandbox, and what `sayso setup` offers on a Mac."""

import json

import pytest

from sayso.channels.platforms import PLATFORMS
from sayso.config.load import load
from tests.standins import sandbox_exec
from tests.workbench import backend_works


@pytest.fixture(autouse=True)
def bubblewrap(needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")


async def findings(daemon):
    rows = json.loads((await daemon.cli("doctor", "--json")).out)
    return [(row["ok"], f"{row['text']} {row['fix']}".strip()) for row in rows if row["subject"] == "sandbox"]


async def test_doctor_names_each_setting_that_cannot_work(daemon):
    daemon.env |= {"SOUND": "a-sound-token", "SHORT": "abc"}
    bound = {"SOUND": ["example.org", "example.org:80"], "SHORT": "example.org", "UNSET": "localhost:8443"}
    sandbox = {"hosts": ["10.0.0.1", "10.1.0.1"], "secret_hosts": bound}
    daemon.configure(sandbox=sandbox, web={"allow_networks": ["10.1.0.0/16"]})
    found = await findings(daemon)
    assert found[:2] == [
        (True, "Commands are confined by: bubblewrap."),
        (True, "A command can be limited to the hosts on its card."),
    ]
    faults = ["SHORT is bound to hosts, so", "UNSET is set neither", "SOUND is bound to example.org:80, but"]
    faults += ["10.0.0.1 is a private", "localhost:8443 is a private"]
    for (ok, text), fault in zip(found[2:], faults, strict=True):
        assert not ok
        assert text.startswith(fault)

    daemon.configure(sandbox={"backend": "none"})
    ok, text = (await findings(daemon))[1]
    assert not ok
    assert "it has no sandbox. So sandbox.hosts and sandbox.secret_hosts can't work. Remove sandbox.backend" in text


async def test_setup_offers_seatbelt_only_once_it_has_passed(daemon, tmp_path):
    async def setup(*flags, answer=""):
        answers = (
            "\n" * 4 + "n\n" * len(PLATFORMS) + answer + "\n"
        )  # The model and search stay, and no platform is added.
        done = await daemon.cli("setup", "--no-check", *flags, stdin=answers)
        assert done.code == 0, done
        return done.out, load(daemon.home).settings.sandbox.backend

    daemon.configure()
    daemon.env["PATH"] = f"{tmp_path / 'bin'}:{daemon.env['PATH']}"
    assert "Seatbelt" not in (await setup())[0]

    sandbox_exec.install(tmp_path / "bin", r"s/\(deny file-read\*/(allow file-read*/g")
    said, backend = await setup(answer="y\n")
    assert "Seatbelt can't be trusted here: a command in it could read a hidden file." in said
    assert backend == "auto"

    sandbox_exec.install(tmp_path / "bin")
    said, backend = await setup("--yes")
    assert 'set sandbox.backend = "seatbelt"' in said
    assert backend == "auto"
    said, backend = await setup(answer="y\n")
    assert "never run on a Mac" in said
    assert backend == "seatbelt"
    assert [ok for ok, _ in await findings(daemon)] == [True, True]
    assert (await setup(answer="n\n"))[1] == "auto"
