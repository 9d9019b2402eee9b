"""One start with the wrong clock, through the real daemon."""

import time

import pytest

from tests.chatting import ask, system
from tests.core.clock.leaps import DAY, HOUR, NAP, YEAR, count
from tests.core.schedules.scheduling import jobs, schedule
from tests.standins.model import do
from tests.standins.server import until


@pytest.fixture
def start_at(daemon):
    """Starts the daemon anew, with its clock this far from the real one."""
    (daemon.folder / "agent.py").write_text(NAP)
    daemon.configure(agents={"main": {"dir": str(daemon.folder)}}, approvals={"expires": "3h"})

    async def start(ahead):
        if daemon.process:  # Not `settled`, which would wait for the timers that are held back.
            work = (
                "SELECT 1 FROM outbox UNION SELECT 1 FROM sessions WHERE busy UNION SELECT 1 FROM inbox WHERE due = 0"
            )
            await until(lambda: not daemon.query(work))
        daemon.move_clock(ahead)
        await daemon.restart()

    return start


def cards(daemon):
    return [state for (state,) in daemon.query("SELECT tag FROM records WHERE kind = 'card' ORDER BY at")]


def timers(daemon, like):
    return [due for (due,) in daemon.query("SELECT due FROM inbox WHERE key LIKE ? ORDER BY due", like)]


async def wait_for_things(daemon, telegram, name):
    """Leaves a workflow asleep and a card waiting."""
    sleeping = len(timers(daemon, "sleep:%"))
    await telegram.say(f"/workflow nap {name}")
    await until(lambda: len(timers(daemon, "sleep:%")) > sleeping)
    await telegram.say(do("shell", command=f"touch {name}"))
    await telegram.card(f"touch {name}")


async def test_after_a_start_a_year_ahead_everything_happens_at_its_time(daemon, telegram, model, start_at):
    await start_at(0)
    for text in ("every 1h: hourly", "0 9 * * *: daily", "in 2h: once"):
        await schedule(telegram, f"remind {text}")
    planned = {key: job["next"] for key, job in (await jobs(daemon)).items()}
    await wait_for_things(daemon, telegram, "before")

    await start_at(YEAR)
    await telegram.reply("⏰", count=3)
    await schedule(telegram, "remind every 1h: new and hourly")
    await schedule(telegram, "remind in 2h: new and once")
    await ask(telegram, "/reload")
    await wait_for_things(daemon, telegram, "during")
    assert cards(daemon) == ["waiting", "waiting"] and not count(telegram, "Woke")

    await start_at(0)
    await until(lambda: [due < time.time() + DAY + HOUR for due in timers(daemon, "job:%")] == [True] * 5)
    listed = await jobs(daemon)
    assert {key: listed[key]["next"] for key in planned} == pytest.approx(planned, abs=1)
    await ask(telegram, "hello")
    (daemon.home / "SOUL.md").write_text("You are Marvin.")
    await ask(telegram, "/reload")
    await ask(telegram, "hello again")
    assert "Marvin" in system(model.requests[-1])

    await start_at(HOUR + 120)
    await telegram.reply("\n\nhourly", count=2)
    await telegram.reply("new and hourly")
    assert not count(telegram, "new and once") and not count(telegram, "Woke")
    runs = next(job["runs"] for job in (await jobs(daemon)).values() if job["text"] == "hourly")
    assert runs[-1]["due"] == pytest.approx(min(runs[0]["due"], time.time() + HOUR), abs=1)

    await start_at(3 * HOUR + 120)
    await telegram.reply("\n\nonce", count=2)
    for words in ("new and once", "Woke from before", "Woke from during"):
        await telegram.reply(words)
    await until(lambda: cards(daemon) == ["expired", "expired"], lambda: cards(daemon))


async def test_a_start_with_the_clock_behind_sets_nothing_off_and_a_real_leap_is_believed(daemon, telegram, start_at):
    await start_at(0)
    for text in ("every 1h: hourly", "0 9 1 1 *: yearly", "in 2h: once"):
        await schedule(telegram, f"remind {text}")
    await wait_for_things(daemon, telegram, "before")
    planned = timers(daemon, "%")

    await start_at(-3 * YEAR)
    await until(lambda: sum(due < time.time() for due in timers(daemon, "%")) == 5)
    await start_at(0)
    await daemon.settled()
    assert timers(daemon, "%") == planned
    assert not count(telegram, "⏰") and not count(telegram, "Woke") and cards(daemon) == ["waiting"]

    await start_at(YEAR + DAY)
    await telegram.reply("⏰", count=3)
    assert not count(telegram, "Woke") and cards(daemon) == ["waiting"]
    await start_at(YEAR + DAY + HOUR + 120)
    await telegram.reply("Woke from before")
    await until(lambda: cards(daemon) == ["expired"])


async def test_nothing_is_erased_until_a_leap_has_stood_for_a_week(daemon, telegram, start_at):
    def kept():
        records = "SELECT COUNT(*) FROM records WHERE kind IN ('audit', 'card')"
        return daemon.query(f"SELECT ({records}), (SELECT COUNT(*) FROM sessions), (SELECT COUNT(*) FROM claims)")[0]

    async def prune_at(ahead):
        daemon.move_clock(ahead)
        return (await daemon.cli("sessions", "prune")).out

    daemon.configure(retention={"sessions": "90d", "audit": "90d"})
    await start_at(0)
    await telegram.say(do("shell", command="touch a"))
    await telegram.click(await telegram.card(), "Approve")
    await telegram.reply("Result")
    await daemon.settled()
    await daemon.kill()
    before = kept()
    assert all(before)
    for ahead in (YEAR, YEAR + 3 * DAY, 0, 2 * YEAR, YEAR, 0, YEAR):
        assert "Nothing is old enough" in await prune_at(ahead)
        assert kept() == before
    assert "Removed" in await prune_at(YEAR + 8 * DAY)
    assert kept() == (0, 0, 0)


async def test_what_was_said_while_the_clock_was_behind_is_kept_for_its_full_time(daemon, telegram, start_at):
    daemon.configure(retention={"sessions": "90d"})
    await start_at(0)
    await ask(telegram, "now")
    await start_at(-3 * YEAR)
    await ask(telegram, "long ago, by the clock")
    await daemon.settled()
    await daemon.kill()
    # Each step is itself a leap, which counts only at the next.
    for ahead, sessions in ((0, 1), (8 * DAY, 1), (80 * DAY, 1), (92 * DAY, 1), (100 * DAY, 0)):
        daemon.move_clock(ahead)
        await daemon.cli("sessions", "prune")
        assert len(daemon.query("SELECT 1 FROM sessions")) == sessions


async def test_a_machine_that_was_off_for_a_fortnight_and_sleeps_at_night_still_erases_on_time(
    daemon, telegram, start_at
):
    daemon.configure(retention={"sessions": "1d"})
    await start_at(0)
    await start_at(14 * DAY)
    await ask(telegram, "back again")
    await daemon.settled()
    await daemon.kill()
    for hours, sessions in ((14, 1), (28, 0)):
        daemon.move_clock(14 * DAY + hours * HOUR)
        await daemon.cli("sessions", "prune")
        assert len(daemon.query("SELECT 1 FROM sessions")) == sessions
