"""Writes a phrase such as "every Monday at 8am" as a cron line, or refuses where none would mean the same."""

from collections.abc import Iterable
from datetime import time

from .errors import ScheduleError
from .phrase import Phrase
from .time_of_day import is_after_midnight, time_of_day, unclear_night

_ON_A_DATE = time(9)
"""When a monthly or a yearly job runs, if it names only its date."""
_IN_EVERY_MONTH = 28
_EXAMPLES = '"every day at 9am", "every Monday at 9am", "on the 1st of every month" or "every March 3"'


def cron_line_of(phrase: Phrase) -> str:
    days = _days(phrase)
    if any(is_after_midnight(clock, phrase) for clock in phrase.clocks) and days != "* * *":
        raise unclear_night()
    times = {time_of_day(clock, phrase) for clock in phrase.clocks}
    if not times and (phrase.days_of_month or phrase.nth) and not phrase.part_of_day:
        times = {_ON_A_DATE}
    if not times:
        raise ScheduleError('That has no time of day. Add one, like "at 9am" or "at 17:30".')
    if len(minutes := {at.minute for at in times}) > 1:
        raise ScheduleError("The times of one job must be at the same minute of their hours. Schedule each by itself.")
    return f"{_listed(minutes)} {_listed(at.hour for at in times)} {days}"


def _days(phrase: Phrase) -> str:
    """The last three fields of the line."""
    weekdays = [(day + 1) % 7 for day in phrase.weekdays]
    dates, period = phrase.days_of_month, phrase.period
    if phrase.days_ahead is not None or phrase.months_ahead or phrase.which or phrase.year is not None:
        raise ScheduleError(f"A job that repeats can't name a single day too. Write it like {_EXAMPLES}.")
    if phrase.month:
        if len(dates) == 1 and not weekdays and period in ("", "year"):
            return f"{dates[0]} {phrase.month} *"
    elif phrase.nth:
        if len(weekdays) == 1 and not dates and period == "month":
            return f"* * {weekdays[0]}{'L' if phrase.nth < 0 else f'#{phrase.nth}'}"
    elif dates:
        if max(dates) > _IN_EVERY_MONTH:
            raise ScheduleError(f'Not every month has a day {max(dates)}. Write "on the last day of every month".')
        if not weekdays and period == "month":
            return f"{_listed(dates).replace('-1', 'L')} * *"
    elif weekdays:
        if period in ("", "day", "week"):
            return f"* * {_listed(weekdays)}"
    elif period == "day" or (phrase.part_of_day and not period):
        return "* * *"
    raise ScheduleError(f"I can't tell on which days that repeats. Write it like {_EXAMPLES}.")


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(set(numbers))))
