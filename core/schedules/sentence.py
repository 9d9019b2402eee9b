"""Tells a job's time from its text, in "tomorrow 9am: tea" or "tomorrow at 9am to make tea"."""

import re
from collections.abc import Callable, Iterator

from .errors import NotATime, ScheduleError
from .phrase import WEEKDAYS, names_a_day
from .when import MAX_WHEN, When

_COLON = re.compile(r"(.+?):\s+(.+)", re.DOTALL)
_JOINING = re.compile(r"(?:^|\s+)(?:to|(?=that\s|about\s))\b\s*", re.IGNORECASE)
_OPENING = re.compile(
    rf"(?<=\s)(?:at|on|in|every|each|daily|hourly|today|tonight|tomorrow|this|next|{'|'.join(WEEKDAYS)})\b",
    re.IGNORECASE,
)
_MORE_OF_THE_TIME = re.compile(
    r"\d ?[ap]m\b|\d:\d\d|\bat \d|\b(?:noon|midnight|morning|afternoon|evening|night|hourly)\b"
    r"|\b(?:every|each|other|next|last|after|before|from|until|till|by|except|not|days?|weeks?|hours?|minutes?)$",
    re.IGNORECASE,
)
"""In the text before a time: another time of day, or a last word that would change it, as in "the day after"."""


def split_request(request: str, read: Callable[[str], When]) -> tuple[str, str] | None:
    """The time and the text. None if the request doesn't have both."""
    unread = None
    if colon := _COLON.fullmatch(request):
        try:
            read(colon[1])
        except NotATime as error:  # The colon may be the text's own.
            unread = error
        else:
            return colon[1], colon[2]
    for when, text, comes_last in _splits(request):
        try:
            times = read(when)
        except NotATime:
            continue
        day_is_open = times.kind == "once" and not times.seconds and not names_a_day(when)
        if (names_a_day(text) and (comes_last or day_is_open)) or (comes_last and _MORE_OF_THE_TIME.search(text)):
            raise ScheduleError(
                "I can't tell which words are the time. Put all of it first, and then a colon, "
                'like "tomorrow at 9am: call the bank".'
            )
        return when, text
    if unread:
        raise unread
    return None


def _splits(request: str) -> Iterator[tuple[str, str, bool]]:
    """Each time and text that the request may be, longest time first, and whether that time comes last."""
    joints = [joint for joint in _JOINING.finditer(request, 0, MAX_WHEN) if request[joint.end() :]]
    if joints and joints[0].start() == 0:
        rest = request[joints[0].end() :].rstrip(".! ")
        for opening in _OPENING.finditer(rest, max(len(rest) - MAX_WHEN, 0)):
            yield rest[opening.start() :], rest[: opening.start()].rstrip(", \n"), True
    else:
        for joint in reversed(joints):
            yield request[: joint.start()], request[joint.end() :], False
