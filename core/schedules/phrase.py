"""Takes an everyday phrase for a time apart. Every word must have a place, so none is ever passed over."""

import re
from dataclasses import dataclass, field

from .errors import NotATime, ScheduleError

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: number for number, word in enumerate(_COUNTING.split(), 1)}
_NUMBERS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "ninety": 90}
_TENS_AND_ONES = re.compile(rf"\b(twenty|thirty|forty|fifty)[ -]({'|'.join(_COUNTING.split()[:9])})\b")
_SPELLINGS = {"first": "1st", "second": "2nd", "third": "3rd", "fourth": "4th", "tmrw": "tomorrow", "tmr": "tomorrow"}

_DAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?"
_MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in map(str.lower, MONTHS)) + "|sept)"
_TH = r"(?:st|nd|rd|th)"
_EACH = r"(?:every|each)"
_YEAR = r"(?: (?P<year>\d{4}))?"
_PIECES = {
    "iso_date": r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
    "spoken_clock": r"(?P<words>half past|(?:a )?quarter (?:past|to)) (?P<hour>[1-9]|1[0-2])(?: ?(?P<half>am|pm))?",
    "marked_clock": r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>am|pm)",
    "clock": r"(?P<hour>\d\d?):(?P<minute>\d\d)",
    "numeric_date": r"(?P<one>\d\d?)(?:/|\.(?=\d\d?\.))(?P<other>\d\d?)(?:[/.](?P<year>\d{4})?)?",
    "named_clock": r"(?:12 )?(?P<name>noon|midday|midnight)",
    "day_first": rf"(?<!at )(?P<day>\d\d?)(?:{_TH}|\.)? (?:of )?(?P<month>{_MONTH})(?! \d\d?{_TH}?(?: at |$)){_YEAR}",
    "month_first": rf"(?P<month>{_MONTH}) (?:the )?(?P<day>\d\d?){_TH}?(?! [ap]m\b){_YEAR}",
    "weekday_of_month": rf"(?P<nth>[1-4]{_TH}|last) (?P<day>{_DAY})",
    "last_day": r"last day",
    "day_of_month": rf"(?P<day>\d\d?){_TH}(?: day)?",
    "days_ahead": r"(?P<name>today|tonight|tomorrow|day after tomorrow)",
    "counted": r"in (?P<count>\d{1,4}|a) (?P<unit>day|week|month|year)s?",
    "next_week": r"next week",
    "weekday_range": rf"(?P<first>{_DAY})(?: ?[-–] ?| to | through )(?P<last>{_DAY})",
    "weekday": rf"(?:(?P<which>this|next) )?(?P<day>{_DAY})",
    "working_days": r"(?P<name>weekday|workday|working day|weekend)(?P<plural>s)?",
    "period": rf"(?:of )?{_EACH} (?P<unit>day|week|month|year)|(?P<adverb>daily|weekly|monthly|yearly|annually)",
    "of_the_month": r"of the month",
    "every": _EACH,
    "part_of_day": r"(?:(?P<this>this) |in the )?(?P<name>morning|afternoon|evening|night)",
    "bare_hour": r"(?P<hour>\d\d?)(?: o['’]?clock)?",
    "filler": r"at|on|the|and|&|(?:my|local) time",
}
"""Each is tried in this order, and is taken in by the method of `_Reader` that has its name."""
_PATTERNS = {name: re.compile(rf"(?:{pattern})(?: |$)") for name, pattern in _PIECES.items()}
_OF_THE_CLOCK = ("spoken_clock", "marked_clock", "clock", "named_clock", "bare_hour")
_NAMES_A_DAY = re.compile(
    rf"\b(?:today|tonight|tomorrow|tmrw?|daily|{'|'.join(WEEKDAYS)}|on {_DAY}|tues?|thu(?:rs?)?|fri|week(?:day|end)"
    rf"|(?:next|this|{_EACH}|in) (?:\S+ ){{0,3}}(?:day|week|fortnight|month|year)|(?:week|month|year)ly"
    rf"|{_MONTH} \d\d?{_TH}?|\d\d?{_TH}? (?:of )?{_MONTH}|on the \d\d?{_TH}|\d\d?/\d\d?|\d{{4}}-\d\d?-\d\d?)s?\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Clock:
    """A time of day as it was written, which may leave open which half of the day it is in."""

    hour: int
    minute: int = 0
    is_digital: bool = False
    """It was written like 9:30, and not like "at 9" or "half past 9"."""
    is_certain: bool = False
    """It had am or pm, or only a 24-hour clock shows it so. `hour` then counts to 23."""
    is_midnight: bool = False
    """The word, which unlike 00:00 may be the start of a day or its end."""


@dataclass(slots=True)
class Phrase:
    """What a phrase says. Whatever it doesn't say is empty."""

    clocks: list[Clock] = field(default_factory=list)
    part_of_day: str = ""
    days_ahead: int | None = None
    months_ahead: int = 0
    weekdays: list[int] = field(default_factory=list)
    """Monday is 0."""
    which: str = ""
    """"this", "next" or "next week"."""
    year: int | None = None
    month: int | None = None
    days_of_month: list[int] = field(default_factory=list)
    """The last is -1."""
    nth: int | None = None
    """Which of a month's Mondays, or the like. The last is -1."""
    repeats: bool = False
    period: str = ""
    """"day", "week", "month" or "year", where it is named."""


def in_digits(text: str) -> str:
    """The text in lower case, with digits for the numbers that people spell out."""
    words = _TENS_AND_ONES.sub(lambda both: str(_NUMBERS[both[1]] + _NUMBERS[both[2]]), text.lower()).split()
    return " ".join(str(_NUMBERS.get(word, word)) for word in words)


def names_a_day(text: str) -> bool:
    """Whether a day is named anywhere in this text."""
    return bool(_NAMES_A_DAY.search(text))


def parse(text: str) -> Phrase:
    words = re.sub(r"(?<![a-z])([ap])\.m\b\.?", r"\1m", in_digits(text.replace(",", " ").replace("@", " at ")))
    words = " ".join(_SPELLINGS.get(word, word) for word in re.sub(r"(?<=[a-z])\.(?= |$)", "", words).split())
    pieces, position = [], 0
    while position < len(words):
        matches = ((name, pattern.match(words, position)) for name, pattern in _PATTERNS.items())
        name, match = next(((name, match) for name, match in matches if match), ("", None))
        if match is None:
            raise NotATime(text)
        position = match.end()
        if name != "filler":
            pieces.append((name, match.groupdict("")))
    if not pieces:
        raise NotATime(text)
    reader = _Reader(text, words, Phrase())
    for name, parts in pieces:
        getattr(reader, name)(**parts)
    clocks = [index for index, (name, _) in enumerate(pieces) if name in _OF_THE_CLOCK]
    if clocks and any(name not in (*_OF_THE_CLOCK, "part_of_day") for name, _ in pieces[clocks[0] : clocks[-1]]):
        raise ScheduleError(f"{text!r} gives its days different times. Schedule each by itself.")
    return reader.phrase


def _weekday(word: str) -> int:
    return [name[:3].lower() for name in WEEKDAYS].index(word[:3])


@dataclass(slots=True)
class _Reader:
    """Fills in a phrase, piece by piece."""

    text: str
    words: str
    """The text as it was taken apart: in lower case, with digits."""
    phrase: Phrase

    def _once(self, said_before: object) -> None:
        if said_before:
            raise ScheduleError(f"{self.text!r} names more than one time. Schedule each by itself.")

    def _date(self, year: str, month: int, day: int) -> None:
        self._once(self.phrase.month)
        self.phrase.year, self.phrase.month = int(year) if year else None, month
        self.phrase.days_of_month.append(day)

    def iso_date(self, year: str, month: str, day: str) -> None:
        if not 1 <= int(month) <= len(MONTHS):
            raise NotATime(self.text)
        self._date(year, int(month), int(day))

    def numeric_date(self, one: str, other: str, year: str) -> None:
        month, day = sorted((int(one), int(other)))
        if month != day and month > 0 and day <= len(MONTHS):
            raise ScheduleError(
                f'{one}/{other} can be read two ways. Write "{MONTHS[month - 1]} {day}" or "{MONTHS[day - 1]} {month}".'
            )
        self.iso_date(year, str(month), str(day))

    def day_first(self, day: str, month: str, year: str) -> None:
        self._date(year, [name[:3].lower() for name in MONTHS].index(month[:3]) + 1, int(day))

    month_first = day_first

    def day_of_month(self, day: str) -> None:
        self.phrase.days_of_month.append(int(day))

    def last_day(self) -> None:
        self.phrase.days_of_month.append(-1)

    def weekday_of_month(self, nth: str, day: str) -> None:
        self._once(self.phrase.nth)
        self.phrase.nth = -1 if nth == "last" else int(nth[0])
        self.phrase.weekdays.append(_weekday(day))

    def days_ahead(self, name: str) -> None:
        self._ahead({"tomorrow": 1, "day after tomorrow": 2}.get(name, 0))
        if name == "tonight":
            self.part_of_day("", "night")

    def counted(self, count: str, unit: str) -> None:
        number = (1 if count == "a" else int(count)) * {"week": 7, "year": 12}.get(unit, 1)
        if unit in ("day", "week") or not number:
            self._ahead(number)
        else:
            self._once(self.phrase.months_ahead)
            self.phrase.months_ahead = number

    def _ahead(self, days: int) -> None:
        self._once(self.phrase.days_ahead not in (None, days))
        self.phrase.days_ahead = days

    def next_week(self) -> None:
        self.phrase.which = "next week"

    def weekday(self, which: str, day: str) -> None:
        self.phrase.which = self.phrase.which or which
        self.phrase.weekdays.append(_weekday(day))
        self.phrase.repeats |= day.endswith("days")

    def weekday_range(self, first: str, last: str) -> None:
        start, length = _weekday(first), (_weekday(last) - _weekday(first)) % 7 + 1
        self.phrase.weekdays += [(start + step) % 7 for step in range(length)]

    def working_days(self, name: str, plural: str) -> None:
        self.phrase.weekdays += [5, 6] if name == "weekend" else range(5)
        self.phrase.repeats |= bool(plural)

    def period(self, unit: str, adverb: str) -> None:
        self._once(self.phrase.period)
        named = unit or {"daily": "day", "annually": "year"}.get(adverb, adverb.removesuffix("ly"))
        self.phrase.repeats, self.phrase.period = True, named

    def of_the_month(self) -> None:
        self.phrase.period = "month"

    def every(self) -> None:
        self.phrase.repeats = True

    def part_of_day(self, this: str, name: str) -> None:
        self._once(self.phrase.part_of_day not in ("", name))
        self.phrase.part_of_day = name
        if this:
            self._ahead(0)

    def spoken_clock(self, words: str, hour: str, half: str) -> None:
        minute = 30 if words == "half past" else 15 if words.endswith("past") else 45
        if minute == 45 and hour == "12":  # "A quarter to 12pm" is 11:45am, and yet is often meant as 11:45pm.
            raise ScheduleError('Write "11:45am" or "11:45pm".')
        shown = int(hour) if minute < 45 else int(hour) - 1 or 12
        if half:
            self.marked_clock(str(shown), str(minute), half)
        else:
            self.phrase.clocks.append(Clock(shown, minute))

    def marked_clock(self, hour: str, minute: str, half: str) -> None:
        if not 1 <= int(hour) <= 12:
            raise ScheduleError(f'{hour}{half} is not a time of day. Write it like "5pm" or "17:00".')
        self.clock(f"{int(hour) % 12 + (12 if half == 'pm' else 0):02}", minute or "00", is_certain=True)

    def named_clock(self, name: str) -> None:
        is_midnight = name == "midnight"
        self.phrase.clocks.append(Clock(0 if is_midnight else 12, is_certain=True, is_midnight=is_midnight))

    def clock(self, hour: str, minute: str, is_certain: bool = False) -> None:
        if int(hour) > 23 or int(minute or 0) > 59:
            raise NotATime(self.text)
        is_certain = is_certain or hour.startswith("0") or int(hour) > 12
        self.phrase.clocks.append(Clock(int(hour), int(minute or 0), bool(minute), is_certain))

    def bare_hour(self, hour: str) -> None:
        # A number alone may be anything, such as the 2 of "every 2 Mondays" or the 15 of "the 1st and 15".
        before = "at|and" if self.phrase.clocks else "at|tonight"
        after = "o['’]?clock|in the|this|tonight|tomorrow (?:morning|afternoon|evening|night)"
        if not re.search(rf"\b(?:{before}) {hour}\b|\b{hour} (?:{after})", self.words):
            raise NotATime(self.text)
        self.clock(hour, "")
