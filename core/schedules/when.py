"""Reads when a job runs, and finds its next time."""

import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal

from cronsim import CronSim, CronSimError

from ...config.fields import seconds
from ..clock.places import UnclearZone, city_of, find_zone, zones_named
from ..clock.zone import is_known, local_time, on_the_clock
from ..contracts.verbatim import Verbatim
from .errors import FORMS, NotATime, PastTime, ScheduleError
from .phrase import in_digits, parse
from .repeating import cron_line_of
from .single import moment_of, next_at, timestamp_of

MAX_WHEN = 200
_FURTHEST = 100 * 366 * 86400
_WORDS_OF_A_ZONE = 5
_NOT_OF_A_ZONE = ("in", "on", "use")
"""A time with "in Berlin" after it may be about a place, and yet be meant by the writer's own clock."""
_LIKE_A_ZONE = re.compile(r"[a-z]{2,}/[a-z][\w/+-]+|(?:utc|gmt) ?[+-][\d:]+", re.IGNORECASE)
_SEASONAL = re.compile(r"[ecp][sd]t|mdt|ak[sd]t|[ce]es?t|nz[sd]t|aedt|gmt", re.IGNORECASE)
"""Abbreviations that hold for only part of the year."""
_UNIT = re.compile(r"(?<=[\d ])(s|m|h|d|w)(?:ec|econd|in|inute|r|our|ay|eek)s?\b")
_FROM_NOW = re.compile(r"^(?:in )?(.+) from now\b", re.IGNORECASE)
_IN_FIGURES = (
    (r"^(?:a )?half(?: an |-| )hour$", "30m"),
    (r"^(?:a )?quarter (?:of an )?hour$", "15m"),
    (r"^an? ", "1 "),
    (r"^(\d+) and a half (\w+)$", r"\1.5 \2"),
    (r"^(\d+) (\w+) and a half$", r"\1.5 \2"),
    (r"(?<=[a-z])(?:,| and) (?=\d)", " "),
)
_CRON = re.compile(r"(?:[\d*,/-]+ ){2}[\d*,/lw-]+ \S+ \S+")
_LONG_CRON = re.compile(r"(?:[\d*,/?-]+ ){4}\S+ \S+(?: \S+)?")
_CLOCK = re.compile(r"(?:at )?(tomorrow (?:at )?)?([01]?\d|2[0-3]):([0-5]\d)")
_DAILY = re.compile(r"every (day|weekday|(?:mon|tues|wednes|thurs|fri|satur|sun)day) (?:at )?(\d\d?):(\d\d)")
_DAYS = {"day": "*", "weekday": "1-5"}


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

    def local(self, at: float, zone: str = "") -> str:
        """One of the times, for a reader in `zone`. The job's own clock follows, if it shows something else."""
        own = local_time(at, self.zone)
        theirs = local_time(at, zone) if zone else own
        is_alike = own.rpartition(" ")[0] == theirs.rpartition(" ")[0]
        return theirs if is_alike or self.seconds else f"{theirs} ({own})"


def read(text: str, default_zone: str, now: float, shortest: float) -> When:
    """The times that the text means, in the zone that it ends with or else in the default one."""
    if len(text) > MAX_WHEN:
        raise ScheduleError(f"The time is over the limit of {MAX_WHEN} characters.")
    text, named = split_zone(text)
    try:
        zone = _zone(named) if named else default_zone
    except UnclearZone as error:
        if not _length(text):  # If the rest is no time either, that is the thing to say.
            _by_the_clock(text, on_the_clock(now, default_zone))
        raise ScheduleError(str(error)) from None
    if length := _length(text):
        repeats, span = length
        if repeats and span < shortest:
            raise ScheduleError(f"A job can repeat at most once in {shortest:g} seconds.")
        return When("every" if repeats else "once", zone, now + span, span)
    today = on_the_clock(now, zone)
    found = _by_the_clock(text, today)
    if isinstance(found, str):
        if (first := _cron_after(found, zone, now)) is None:
            raise ScheduleError(f"The cron line {found!r} never comes round.")
        return When("cron", zone, first, cron=found)
    at = timestamp_of(found)
    if at <= now:
        raise PastTime(f"{text!r} is past, since it is now {local_time(now, zone)}. Write a later time.")
    if at > now + _FURTHEST:
        raise ScheduleError(f"{text!r} is over 100 years off.")
    if _SEASONAL.fullmatch(named) and named.upper() != found.tzname():
        raise ScheduleError(f'{zone} is on {found.tzname()} then. Write "{city_of(zone)} time", or give it in UTC.')
    return When("once", zone, at)


def split_zone(text: str) -> tuple[str, str]:
    """The time, and the words at its end that name a zone, if there are any."""
    words = text.split()
    for start in range(max(len(words) - _WORDS_OF_A_ZONE, 1), len(words)):
        named = " ".join(words[start:]).strip("()")
        can_open = named[:1].isalpha() and words[start].lower() not in _NOT_OF_A_ZONE
        if can_open and (_LIKE_A_ZONE.fullmatch(named) or zones_named(named)):
            return " ".join(words[:start]).rstrip(","), named
    return " ".join(words), ""


def is_in_default_zone(text: str, when: When) -> bool:
    """Whether these times, read from this text, would be others for someone in another zone."""
    text, named = split_zone(text)
    if named or when.seconds:
        return False
    if when.kind == "cron":
        return when.cron.split()[1:] != ["*"] * 4
    return not ((written := _iso(text)) and written.tzinfo)


def _zone(name: str) -> str:
    if "/" in name and is_known(name):
        return name
    if name.upper() == "GMT":  # Where London's summer time would differ, `read` refuses a single time.
        return "Europe/London"
    return find_zone(name)


def _length(text: str) -> tuple[bool, float] | None:
    """For "in 20m" or "every 2 hours": whether it repeats, and the seconds. None if the text goes by the clock."""
    words = in_digits(text).removesuffix(".")
    word, _, rest = ("every 1h" if words == "hourly" else _FROM_NOW.sub(r"in \1", words)).partition(" ")
    if word not in ("in", "every", "each"):
        return None
    for pattern, replacement in _IN_FIGURES:
        rest = re.sub(pattern, replacement, rest)
    try:
        span = float(seconds(_UNIT.sub(r"\1", f"1 {rest}" if rest.isalpha() else rest)))
    except ValueError:
        if word == "in" and not re.search(r"\bat\b|\d ?[ap]m\b|\d:\d|^\d+ (?:month|year)|^the ", rest):
            raise NotATime(text, f"{rest!r} is not a length of time") from None
        return None
    if not 0 < span <= _FURTHEST:
        raise ScheduleError("The length of time must be above nothing and within 100 years.")
    return word != "in", span


def _by_the_clock(text: str, today: datetime) -> datetime | str:
    """A single time, or a cron line."""
    lower = text.lower()
    if _CRON.fullmatch(lower):
        return text
    if _LONG_CRON.fullmatch(lower):
        raise ScheduleError(f"{text!r} has too many fields. Cron has five: minute, hour, day, month and weekday.")
    # In the next two forms, an hour such as that of 5:30 is always one of the 24-hour clock.
    if daily := _DAILY.fullmatch(lower):
        return f"{int(daily[3])} {int(daily[2])} * * {_DAYS.get(daily[1], daily[1][:3])}"
    if clock := _CLOCK.fullmatch(lower):
        at = time(int(clock[2]), int(clock[3]))
        return datetime.combine(today + timedelta(days=1), at, today.tzinfo) if clock[1] else next_at(at, today)
    if written := _iso(text):
        return written.replace(tzinfo=written.tzinfo or today.tzinfo)
    phrase = parse(_FROM_NOW.sub(r"in \1", text))
    return cron_line_of(phrase) if phrase.repeats else moment_of(phrase, today)


def _iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text.upper().removeprefix("AT "))
    except ValueError:
        return None


def _cron_after(line: str, zone: str, now: float) -> float | None:
    try:
        times = (found.timestamp() for found in CronSim(line, on_the_clock(now, zone)))
        # In an hour that the clock repeats, the next local time may already be past.
        return next((at for at in times if at > now), None)
    except CronSimError as error:
        raise ScheduleError(f"{line!r} is not a cron line ({error}). Write {FORMS}.") from None
