"""When jobs run."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from sayso.core.schedules.errors import ScheduleError
from sayso.core.schedules.when import read

BERLIN = ZoneInfo("Europe/Berlin")
FRIDAY = datetime(2027, 3, 26, 8, 30, tzinfo=BERLIN).timestamp()  # The clocks go forward that Sunday.


def times(text, now=FRIDAY, count=3):
    when, found = read(text, "Europe/Berlin", now, 60), []
    while len(found) < count and (now := when.after(now)):
        found.append(f"{datetime.fromtimestamp(now, BERLIN):%d %H:%M%z}"[:-2])
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 9 * * 1-5", ["26 09:00+01", "29 09:00+02", "30 09:00+02"]),
        ("30 2 * * *", ["27 02:30+01", "28 03:00+02", "29 02:30+02"]),
        ("0 9 * * mon-fri america/new_york", ["26 14:00+01", "29 15:00+02", "30 15:00+02"]),
        ("*/20 * * * */2", ["27 00:00+01", "27 00:20+01", "27 00:40+01"]),
        ("in 20m", ["26 08:50+01"]),
        ("  In 1 hour 30 minutes ", ["26 10:00+01"]),
        ("every day", ["27 08:30+01", "28 09:30+02", "29 09:30+02"]),
        ("Every day at 9:05", ["26 09:05+01", "27 09:05+01", "28 09:05+02"]),
        ("every weekday 08:00 UTC", ["26 09:00+01", "29 10:00+02", "30 10:00+02"]),
        ("every sunday at 09:00", ["28 09:00+02", "04 09:00+02", "11 09:00+02"]),
        ("tomorrow at 9:00", ["27 09:00+01"]),
        ("9:00", ["26 09:00+01"]),
        ("at 08:00", ["27 08:00+01"]),
        ("2027-03-29 09:00 UTC", ["29 11:00+02"]),
        ("2027-03-29T09:00Z", ["29 11:00+02"]),
    ],
)
def test_times(text, expected):
    assert times(text) == expected


def test_a_repeated_hour_runs_a_daily_job_once():
    october = datetime(2027, 10, 30, 12, tzinfo=BERLIN).timestamp()
    assert times("30 2 * * *", october, 2) == ["31 02:30+02", "01 02:30+01"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "can't read the time"),
        ("tomorrowish", "can't read the time"),
        ("25:00", "can't read the time"),
        ("every day at 25:00", "not a cron line"),
        ("every 5s", "at most once in 60 seconds"),
        ("in 0m", "above nothing"),
        ("in ages", "not a length of time"),
        ("2020-01-01 09:00", "is past"),
        ("61 * * * *", "not a cron line"),
        ("0 0 30 2 *", "not a cron line"),
        ("09:00 Europe/Nowhere", "not an IANA zone"),
        ("x" * 201, "limit of 200"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(ScheduleError, match=cause):
        times(text)
