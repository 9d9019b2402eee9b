"""A runtime from another package, in the real daemon."""

import signal

import pytest

from tests.daemon import ROOT
from tests.standins.model import do
from tests.standins.server import until


@pytest.fixture
def daemon(daemon):
    daemon.add_packages(ROOT / "tests/standins/plugins")
    return daemon


async def test_it_runs_turns_cards_and_timers_through_a_kill_and_a_reload(daemon, telegram, connect, tmp_path):
    diary = tmp_path / "diary"
    await daemon.start(runtime={"url": f"polling://{diary}"})
    await telegram.say(do("write_file", path="jam.txt", content="boil it"))
    card = await telegram.card("jam.txt")
    await daemon.settled()
    await daemon.restart()
    await telegram.click(card, "Approve")
    await telegram.reply("Wrote jam.txt")

    daemon.process.send_signal(signal.SIGHUP)
    await until(lambda: daemon.log.count("Sayso is running") == 3)
    await telegram.say(do("schedule", action="remind", when="in 1s", text="Stir the jam"))
    assert "Stir the jam" in (await telegram.reply("⏰")).text
    http = await connect(daemon)
    assert (await http.post("/agents/main/a", json={"message": "hi"})).json()["output"] == "Echo: hi"
    assert (await http.get("/healthz")).status_code == 200
    assert (await http.get("/metrics")).status_code == 200

    await daemon.kill(signal.SIGTERM)
    assert (await daemon.cli("ask", "alone")).out == "Echo: alone\n"
    lines = diary.read_text().split()
    assert [line for line in lines if line != "advance"] == ["start", "start", "close", "start", "close"]
    assert "advance" in lines and lines[-1] == "close"
    assert "ERROR" not in daemon.log


@pytest.mark.parametrize(
    ("runtime", "cause"),
    [
        ({"url": "poling://"}, "named 'poling'. Installed: polling."),
        ({"url": "polling://here"}, "The runtime polling refuses its settings: ValueError: give an absolute path"),
        ({"url": "polling:///", "temporal": "127.0.0.1:1"}, "set only one of them"),
    ],
)
async def test_a_bad_choice_stops_the_start_and_names_the_cause(daemon, runtime, cause):
    daemon.configure(runtime=runtime)
    refused = await daemon.cli("run")
    assert refused.code == 78
    assert cause in refused.err
