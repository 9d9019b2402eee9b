"""Finds the one moment that a phrase such as "Friday at 5pm" means, or refuses where it could mean two."""

from datetime import date, datetime, time, timedelta

from .errors import ScheduleError
from .phrase import MONTHS, WEEKDAYS, Phrase
from .time_of_day import SMALL_HOURS, is_after_midnight, time_of_day, unclear_night

_JUST_PAST = timedelta(days=31)
"""A date with no year that passed this recently is more likely a slip than one of next year."""


def moment_of(phrase: Phrase, now: datetime) -> datetime:
    """The date and the time of day, in the zone of `now`. It may be past."""
    if len(phrase.clocks) > 1 or len(phrase.weekdays) > 1 or len(phrase.days_of_month) > 1:
        raise ScheduleError('That names more than one time. Schedule each by itself, or begin with "every".')
    if phrase.nth or phrase.period or -1 in phrase.days_of_month:
        raise ScheduleError('Write the date, like "March 3 at 9am", or end with "of every month" to repeat it.')
    if phrase.months_ahead and not (phrase.clocks or phrase.part_of_day):
        return datetime.combine(_day(phrase, now.time(), now), now.time(), now.tzinfo)
    if not phrase.clocks:
        raise ScheduleError('That has no time of day. Add one, like "at 9am" or "at 17:30".')
    at = time_of_day(phrase.clocks[0], phrase)
    names_day = phrase.days_ahead is not None or phrase.weekdays or phrase.days_of_month or phrase.which
    if not (names_day or phrase.months_ahead):
        return next_at(at, now)
    if is_after_midnight(phrase.clocks[0], phrase):
        if phrase.days_ahead != 0:
            raise unclear_night()
        is_this_night = now.hour in SMALL_HOURS and at.hour in SMALL_HOURS and at != time(0)
        return datetime.combine(now.date() + timedelta(days=not is_this_night), at, now.tzinfo)
    return datetime.combine(_day(phrase, at, now), at, now.tzinfo)


def next_at(at: time, now: datetime) -> datetime:
    """The next time that the clock shows this."""
    today = datetime.combine(now.date(), at, now.tzinfo)
    is_to_come = max(today.timestamp(), today.replace(fold=1).timestamp()) > now.timestamp()
    return today + timedelta(days=not is_to_come)


def timestamp_of(moment: datetime) -> float:
    """Refuses a time that the clocks skip or show twice."""
    first, second = moment.replace(fold=0), moment.replace(fold=1)
    if first.timestamp() == second.timestamp():
        return first.timestamp()
    when = f"{moment:%H:%M} on {_named(moment)} in {moment.tzinfo}"
    if first.timestamp() > second.timestamp():
        after = datetime.fromtimestamp(first.timestamp(), moment.tzinfo)
        raise ScheduleError(f'The clocks skip {when}. Write another time, such as "{after:%Y-%m-%d %H:%M}".')
    one, other = (each.isoformat(" ", "minutes") for each in (first, second))
    raise ScheduleError(f'The clocks show {when} twice. Write "{one}" for the first, or "{other}".')


def _day(phrase: Phrase, at: time, now: datetime) -> date:
    """The day that the phrase names. Where it does so in several ways, they must agree."""
    days = []
    if phrase.days_of_month:
        days.append(_date(phrase, now.date()))
    if phrase.days_ahead is not None:
        days.append(now.date() + timedelta(days=phrase.days_ahead))
    if phrase.months_ahead:
        year, month = divmod(now.year * 12 + now.month - 1 + phrase.months_ahead, 12)
        days.append(_existing(year, month + 1, now.day))
    if not days:
        return _weekday(phrase, at, now)
    if min(days) != max(days):
        raise ScheduleError(f"That names both {_named(min(days))} and {_named(max(days))}. Write only one.")
    if phrase.weekdays and phrase.weekdays != [days[0].weekday()]:
        raise ScheduleError(
            f"{_dated(days[0])}, {days[0].year} is a {WEEKDAYS[days[0].weekday()]}, and not a "
            f"{WEEKDAYS[phrase.weekdays[0]]}. Write only the date or only the weekday."
        )
    if phrase.which == "next week":
        raise ScheduleError('Write only the date, or only the weekday, like "Friday next week at 9am".')
    return days[0]


def _date(phrase: Phrase, today: date) -> date:
    day = phrase.days_of_month[0]
    if phrase.month is None:
        if day >= today.day:
            return _existing(today.year, today.month, day)
        return _existing(today.year + today.month // 12, today.month % 12 + 1, day)
    if phrase.year is not None:
        return _existing(phrase.year, phrase.month, day)
    year = today.year + ((phrase.month, day) < (today.month, today.day))
    found = _existing(year, phrase.month, day)
    if found - today > timedelta(days=365) - _JUST_PAST:
        raise ScheduleError(f'{_dated(found)} is just past. If you mean the next one, write "{_dated(found)} {year}".')
    return found


def _existing(year: int, month: int, day: int) -> date:
    try:
        return date(year, month, day)
    except ValueError:
        raise ScheduleError(f"There is no {MONTHS[month - 1]} {day} in {year}. Write another date.") from None


def _weekday(phrase: Phrase, at: time, now: datetime) -> date:
    if not phrase.weekdays:
        raise ScheduleError('That names no day. Write it like "Friday next week at 9am".')
    today, wanted = now.date(), phrase.weekdays[0]
    ahead = (wanted - today.weekday()) % 7
    in_next_week = 7 - today.weekday() + wanted
    if phrase.which == "next week":
        ahead = in_next_week
    elif phrase.which == "next":
        # Some mean the first that comes, and some that of next week, which for some starts on Sunday.
        in_week_from_sunday = 7 - (today.weekday() + 1) % 7 + (wanted + 1) % 7
        ahead, *later = sorted({ahead or 7, in_next_week, in_week_from_sunday})
        if later:
            one, other = (_dated(today + timedelta(days=days)) for days in (ahead, later[0]))
            raise ScheduleError(f'"Next {WEEKDAYS[wanted]}" can be read two ways. Write "{one}" or "{other}".')
    elif not ahead and not phrase.which and at <= now.time():
        ahead = 7
    return today + timedelta(days=ahead)


def _dated(day: date) -> str:
    return f"{MONTHS[day.month - 1]} {day.day}"


def _named(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()]}, {_dated(day)}"
