"""A short storm, and proof that the checker notices a guarantee that is broken on purpose."""

import re
import subprocess
import sys
from functools import partial

import pytest

from tests.chaos.checker import check
from tests.chaos.driver import staged
from tests.chaos.fleet import Solo
from tests.chaos.sabotage import SABOTAGE
from tests.chaos.story import Story
from tests.core.drafts.tripwire import Tripwire
from tests.daemon import ROOT
from tests.drafting import overlay_works
from tests.standins.matrix import Matrix
from tests.standins.platform import Message
from tests.standins.server import until
from tests.standins.telegram import Telegram

pytestmark = pytest.mark.slow
_OVERLAY = "bubblewrap, and an overlay in a user namespace"


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("mode", "on", "sign"),
    [
        ("ask", "telegram slack discord", "outcome said"),
        ("draft", "telegram slack discord", "drafts' commands applied"),
        pytest.param("ask", "matrix", "outcome ran", marks=Matrix.marks),
    ],
)
def test_a_short_storm_breaks_no_guarantee(mode, on, sign, needs):
    needs(mode == "ask" or overlay_works(), _OVERLAY)
    command = [sys.executable, "-m", "tests.chaos", "--kills", "15", "--seed", "1", "--mode", mode, "--on", *on.split()]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.search(r"^ +15 kills$", ran.stdout, re.M) and sign in ran.stdout


async def _kill_a_turn(stage, slack):
    await stage.people.ask(slack, "slow", slack.owner, slack.dm())
    await until(lambda: any(message.is_preview for message in slack.sent))
    await stage.fleet.kill()


async def _kill_a_command(stage, slack, kind="card"):
    request = await stage.people.ask(slack, kind, slack.owner, slack.dm())
    request.choice, request.approved = "Approve", True
    card = await slack.card()
    (hold := stage.fleet.workspace / "hold").touch()
    await slack.tap(card, "Approve")
    await until(lambda: stage.people.look() or request.runs)
    await stage.fleet.kill()
    hold.unlink()


async def _click_as_a_stranger(stage, slack):
    request = await stage.people.ask(slack, "card", slack.owner, slack.group())
    request.choice = "Deny"
    await slack.click(await slack.card(place=request.place), "Approve", user=slack.stranger)


async def _kill_a_send(stage, slack):
    struck = slack.withhold_response("Scheduled")
    await stage.people.ask(slack, "reminder", slack.owner, slack.dm())
    await slack.reply("Scheduled")
    await stage.fleet.kill()
    assert struck


PROVOKE = {
    "unanswered": _kill_a_turn,
    "ran twice": _kill_a_command,
    "unapproved": _click_as_a_stranger,
    "doubled": _kill_a_send,
}


@pytest.mark.parametrize("rule", PROVOKE)
async def test_the_checker_notices_sabotage(tmp_path, rule):
    async with staged(tmp_path, partial(Solo, sabotage=rule), seed=1) as stage:
        slack = stage.story.platforms[1]
        await PROVOKE[rule](stage, slack)
        await stage.fleet.start()
        await until(lambda: slack.listening)
        if rule == "unanswered":  # Every request is that at first, so wait until the daemon has dropped this one.
            await until(lambda: not any(message.is_preview for message in slack.sent))
            await stage.calm(patience=2)
        await until(lambda: stage.people.look() or rule in dict(check(stage.story).violations), rule)


@pytest.mark.parametrize("rule", [rule for rule in SABOTAGE if rule not in PROVOKE])
async def test_the_checker_notices_sabotage_of_drafts(tmp_path, rule, needs):
    needs(overlay_works(), _OVERLAY)
    wires = []

    def wired(*arguments):
        fleet = Solo(*arguments, sabotage=rule, drafts=True)
        wires.append(Tripwire(fleet.daemon))
        return fleet

    async with staged(tmp_path, wired, seed=1) as stage:
        slack, (wire,) = stage.story.platforms[1], wires
        if rule == "half applied":
            wire.set("renameat2", skipped=1)
        for count in range(1, 3 if rule == "applied twice" else 2):
            (await stage.people.ask(slack, "card", slack.owner, slack.dm())).choice = "Approve"
            while sum("Applied" in text for text in slack.texts()) < count:
                await stage.live(writing=False)
                if rule == "half applied" and wire.step and stage.fleet.is_applying:
                    await wire.kill()
                    await stage.fleet.daemon.start()
            stage.people.look()
        assert rule in dict((await stage.calm(patience=2)).violations)


async def test_only_a_fault_excuses_a_double_on_telegram():
    telegram = Telegram()
    story = Story([telegram])
    telegram.sent += [Message(str(number), telegram.dm(), "Hello") for number in range(2)]
    with story.cutting():
        pass
    assert [rule for rule, _ in check(story).violations] == ["doubled"]
    telegram.sent[1] = Message("1", telegram.dm(), "Hello")
    assert not check(story).violations and check(story).counts["telegram doubles"] == 1


async def test_a_task_that_was_cut_off_says_so_in_the_chat(tmp_path):
    async with staged(tmp_path, Solo, seed=1) as stage:
        slack = stage.story.platforms[1]
        await _kill_a_command(stage, slack, "task")
        verdict = await stage.calm(patience=30)
    assert verdict.violations == [] and verdict.counts["outcome unknown"] == 1
    assert any("in the task" in text and "was cut off" in text for text in slack.texts())
