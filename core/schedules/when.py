"""Reads when a job runs, and finds its next time."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from ...config.fields import seconds
from ..clock.zone import is_known, local_time
from ..contracts.verbatim import Verbatim

FORMS = (
    '"in 20m", "09:00", "2027-01-31 09:00", "every 2h", "every day 09:00" or cron, such as "0 9 * * 1-5"; '
    "then perhaps a zone, such as Europe/Berlin"
)
_FURTHEST = 100 * 366 * 86400
_ZONE = re.compile(r"(.*\S)\s+([a-z]{2,}/[a-z][\w/+-]+|utc)", re.IGNORECASE)
_UNIT = re.compile(r"(?<=[\d ])(s|m|h|d|w)(?:ec|econd|in|inute|r|our|ay|eek)s?\b")
_DAILY = re.compile(r"every (day|weekday|(?:mon|tues|wednes|thurs|fri|satur|sun)day) (?:at )?(\d\d?):(\d\d)")
_DAYS = {"day": "*", "weekday": "1-5"}


class ScheduleError(ValueError):
    """The message names the cause."""


@dataclass(frozen=True, slots=True)
class When:
    """The times at which a job runs: once, at an interval, or by a cron expression in a time zone."""

    kind: Literal["once", "every", "cron"]
    zone: Verbatim
    first: float
    seconds: float = 0.0
    """The interval, or how far off a single time was if it was given as a length."""
    cron: Verbatim = ""

    def after(self, now: float) -> float | None:
        """The first time later than `now`. None if there is none, or it can't be known for want of the zone."""
        if self.kind == "every":
            return self.first + ((now - self.first) // self.seconds + 1) * self.seconds
        if self.kind == "cron":
            return _cron_after(self.cron, self.zone, now) if is_known(self.zone) else None
        return self.first if now < self.first else None

    def local(self, at: float) -> str:
        return local_time(at, self.zone)


def read(text: str, default_zone: str, now: float, shortest: float) -> When:
    if len(text) > 200:
        raise ScheduleError("The time is over the limit of 200 characters.")
    text, zone = " ".join(text.split()), default_zone
    if zoned := _ZONE.fullmatch(text):
        text, zone = zoned[1], _zone(zoned[2])
    if daily := _DAILY.fullmatch(text.lower()):
        text = f"{int(daily[3])} {int(daily[2])} * * {_DAYS.get(daily[1], daily[1][:3])}"
    word, _, rest = text.lower().partition(" ")
    if word in ("in", "every"):
        span = _span(rest)
        if word == "in":
            return When("once", zone, now + span, span)
        if span < shortest:
            raise ScheduleError(f"A job can repeat at most once in {shortest:g} seconds.")
        return When("every", zone, now + span, span)
    if len(text.split()) == 5:
        if (first := _cron_after(text, zone, now)) is None:
            raise ScheduleError(f"The cron line {text!r} never comes round.")
        return When("cron", zone, first, cron=text)
    return When("once", zone, _moment(rest if word == "at" else text, zone, now))


def _zone(name: str) -> str:
    if is_known(name):
        return name
    if known := next((known for known in available_timezones() if known.lower() == name.lower()), None):
        return known
    raise ScheduleError(f"{name!r} is not an IANA zone, such as Europe/Berlin.")


def _span(text: str) -> float:
    try:
        span = float(seconds(_UNIT.sub(r"\1", f"1 {text}" if text.isalpha() else text)))
    except ValueError:
        raise ScheduleError(f"{text!r} is not a length of time. Write {FORMS}.") from None
    if not 0 < span <= _FURTHEST:
        raise ScheduleError("The length of time must be above nothing and within 100 years.")
    return span


def _moment(text: str, zone: str, now: float) -> float:
    today = datetime.fromtimestamp(now, ZoneInfo(zone))
    try:
        if clock := re.fullmatch(r"(tomorrow (?:at )?)?(\d\d?:\d\d)", text.lower()):
            moment = datetime.combine(today.date(), time.fromisoformat(clock[2].zfill(5)), today.tzinfo)
            moment += timedelta(days=bool(clock[1]) or moment.timestamp() <= now)
        else:
            moment = datetime.fromisoformat(text.upper())
        at = moment.replace(tzinfo=moment.tzinfo or today.tzinfo).timestamp()
    except (ValueError, OverflowError):
        raise ScheduleError(f"I can't read the time {text!r}. Write {FORMS}.") from None
    if not now < at <= now + _FURTHEST:
        raise ScheduleError(f"{text} is past, or over 100 years off. It is now {today:%Y-%m-%d %H:%M} in {zone}.")
    return at


def _cron_after(line: str, zone: str, now: float) -> float | None:
    try:
        times = (found.timestamp() for found in CronSim(line, datetime.fromtimestamp(now, ZoneInfo(zone))))
        # In an hour that the clock repeats, the next local time may already be past.
        return next((at for at in times if at > now), None)
    except CronSimError as error:
        raise ScheduleError(f"{line!r} is not a cron line ({error}). Write {FORMS}.") from None
