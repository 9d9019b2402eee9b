"""Decides which hour a phrase means, or refuses where it could mean two."""

from datetime import time

from .errors import ScheduleError
from .phrase import Clock, Phrase

SMALL_HOURS = range(5)
"""The hours that people count to the night of the day before."""
_HOURS = {
    "morning": range(12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": (*range(17, 24), *SMALL_HOURS),
}
_EARLIEST_PLAIN = 7
"""From this hour on, a time such as 9:30 is read by the 24-hour clock. Whoever writes 5:30 often means 17:30."""


def time_of_day(clock: Clock, phrase: Phrase) -> time:
    minute = clock.minute
    readings = [clock.hour] if clock.is_certain else [clock.hour % 12, clock.hour % 12 + 12]
    if phrase.part_of_day:
        fitting = [hour for hour in readings if hour in _HOURS[phrase.part_of_day]]
        if not fitting:
            raise ScheduleError(
                f'{clock.hour}:{minute:02} is not in the {phrase.part_of_day}. Write it like "tomorrow at 8pm".'
            )
        return time(fitting[0], minute)
    if clock.is_certain or (clock.is_digital and clock.hour >= _EARLIEST_PLAIN):
        return time(clock.hour, minute)
    written = f"{clock.hour}:{minute:02}" if minute else f"{clock.hour}"
    choices = '"noon" or "midnight"' if written == "12" else f'"{written}am" or "{written}pm"'
    raise ScheduleError(f'"{written}" can be in either half of the day. Write {choices}.')


def is_after_midnight(clock: Clock, phrase: Phrase) -> bool:
    """Whether the time may belong to the date after the day that is named, as in "Friday night at 1"."""
    return clock.is_midnight or (phrase.part_of_day == "night" and time_of_day(clock, phrase).hour in SMALL_HOURS)


def unclear_night() -> ScheduleError:
    return ScheduleError(
        'Midnight and the hours after it can belong to either of two days. Write it like "Friday at 23:59" '
        'or "Saturday at 00:30".'
    )
