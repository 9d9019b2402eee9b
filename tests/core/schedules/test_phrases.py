"""Everyday phrases for times, against fixed clocks."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from sayso.core.clock.places import UnclearZone, find_zone
from sayso.core.schedules.errors import ScheduleError
from sayso.core.schedules.sentence import split_request
from sayso.core.schedules.when import is_in_default_zone, read

WEDNESDAY = "2027-02-10 10:15"


def reader(now=WEDNESDAY, zone="America/Chicago"):
    at = datetime.fromisoformat(now).replace(tzinfo=ZoneInfo(zone)).timestamp()
    return partial(read, default_zone=zone, now=at, shortest=60)


def outcome(text, now=WEDNESDAY, zone="America/Chicago"):
    """The first two times on the reader's clock, or the refusal."""
    try:
        when = reader(now, zone)(text)
    except ScheduleError as error:
        return f"refused: {error}"
    times = filter(None, (when.first, when.after(when.first)))
    return ", ".join(f"{datetime.fromtimestamp(at, ZoneInfo(zone)):%a %y-%m-%d %H:%M}" for at in times)


def rows(table):
    """Each line has phrases with ; between them, then =, and then what is expected of each."""
    for line in table.strip().splitlines():
        phrases, _, expected = line.partition(" = ")
        yield from ((phrase.strip(), expected) for phrase in phrases.split(";"))


def wrong(table, *clock):
    """The phrases whose outcome is not the one in the table. After a !, that has words of the refusal."""
    found = ((phrase, expected, outcome(phrase, *clock)) for phrase, expected in rows(table))
    return [
        (phrase, got)
        for phrase, expected, got in found
        if not (got.startswith("refused") and expected[1:] in got if expected[0] == "!" else got == expected)
    ]


def test_single_times():
    assert not wrong("""
    Friday at 5pm; fri 5 PM; on Friday at 17:00; 5pm Friday; at 5 p.m. on Fri.; this Friday, 5pm = Fri 27-02-12 17:00
    Friday afternoon at 5; Friday at five pm; Friday at 17; Friday at 5 in the evening = Fri 27-02-12 17:00
    day after tomorrow at 5pm; in 2 days at 5pm; Friday the 12th at 5pm; Fri Feb 12 5pm = Fri 27-02-12 17:00
    tomorrow 9am; 9am tomorrow; Tomorrow at 9:00; tomorrow morning at 9; tomorrow at 09 = Thu 27-02-11 09:00
    9am; at 9:00; 9 in the morning; tomorrow at nine am; tomorrow 9am my time = Thu 27-02-11 09:00
    in an hour; in one hour; in 60 mins; an hour from now; in 1h; in hour; in 3600 = Wed 27-02-10 11:15
    in half an hour; in a half hour; in thirty minutes; 30 minutes from now = Wed 27-02-10 10:45
    in an hour and a half; in 1 hour and 30 minutes; in 1.5 hours; in one and a half hours = Wed 27-02-10 11:45
    in a quarter of an hour; in fifteen minutes = Wed 27-02-10 10:30
    tonight at 8; at 8 tonight; this evening at 8; today 8pm; 8pm; 20:00; tonight at 8 o'clock = Wed 27-02-10 20:00
    noon; at midday; 12pm; 12 noon; today at noon; Wednesday at noon; 12:00 = Wed 27-02-10 12:00
    midnight; tonight at midnight; tonight at 12; 12am; tomorrow at 12am = Thu 27-02-11 00:00
    tonight at 1; tonight at 1am = Thu 27-02-11 01:00
    March 3 at 14:00; 3 March 2pm; the 3rd of March at 2pm; Mar 3rd, 2027 at 2pm; 2pm on March 3 = Wed 27-03-03 14:00
    2027-03-03 2pm; 03/03 14:00; on the 3rd at 2pm; Wednesday March 3 at 14; at 14 March 3 = Wed 27-03-03 14:00
    25/12 at 5.30pm; 12/25/2027 5:30pm; 25.12.2027 17:30; 25. Dec 17:30 = Sat 27-12-25 17:30
    next Monday 9:30; Monday 9:30am; Monday next week at 9:30 = Mon 27-02-15 09:30
    Wednesday at 9am; next Wednesday 9am; in a week at 9am = Wed 27-02-17 09:00
    Friday next week at 5pm; next week on Friday at 5pm = Fri 27-02-19 17:00
    half past five pm; half past 5 in the afternoon; today at half past 5pm; @5:30pm = Wed 27-02-10 17:30
    tonight at a quarter to nine; quarter to 9pm = Wed 27-02-10 20:45
    a quarter to 1pm = Wed 27-02-10 12:45
    tmrw 9am; 9 tomorrow morning; tomorrow @9am = Thu 27-02-11 09:00
    in twenty-five minutes; twenty five minutes from now = Wed 27-02-10 10:40
    in 2 months; two months from now; in 2 months at 10:15 = Sat 27-04-10 10:15
    in a year at 9am; 12 months from now at 9am = Thu 28-02-10 09:00
    January 5 at 9am = Wed 28-01-05 09:00
    Feb 29 2028 at 9am = Tue 28-02-29 09:00
    """)


def test_times_in_another_zone():
    assert not wrong("""
    tomorrow 5pm Berlin time; tomorrow 5pm Berlin; tomorrow 17:00 CET; tomorrow 5pm (Europe/Berlin) = Thu 27-02-11 10:00
    5pm Berlin time; 5pm Germany time; 4pm UTC; 4pm GMT; 4pm UK time = Thu 27-02-11 10:00
    5pm New York time; 5pm ET; 5pm EST; 5pm eastern time; 2pm PT; 7pm São Paulo time = Wed 27-02-10 16:00
    July 1 at 5pm ET; July 1 at 5pm EDT = Thu 27-07-01 16:00
    July 1 at 5pm EST = !is on EDT then
    July 1 at 5pm GMT = !is on BST then
    5pm IST; 5pm CST; 5pm Australia time = !several time zones
    5pm UTC+2 = !when the clocks change
    5pm Narnia time; 5pm in Berlin; 5pm Christmas = !can't read
    """)


def test_times_that_repeat():
    assert not wrong("""
    every weekday at 9:00; weekdays at 9am; every Mon-Fri at 9am = Thu 27-02-11 09:00, Fri 27-02-12 09:00
    every Monday and Thursday at 8am; Mondays, Thursdays 8:00 = Thu 27-02-11 08:00, Mon 27-02-15 08:00
    daily at 7pm; every day at 7pm; every evening at 7; 7pm each day = Wed 27-02-10 19:00, Thu 27-02-11 19:00
    every day at 9am and 5pm = Wed 27-02-10 17:00, Thu 27-02-11 09:00
    every night at midnight = Thu 27-02-11 00:00, Fri 27-02-12 00:00
    every weekend at 10am; every Sat to Sun 10am = Sat 27-02-13 10:00, Sun 27-02-14 10:00
    weekly on Friday at 4pm; every week on Fri 16:00 = Fri 27-02-12 16:00, Fri 27-02-19 16:00
    on the 1st of each month; monthly on the first at 9am = Mon 27-03-01 09:00, Thu 27-04-01 09:00
    on the 1st and 15th of every month at noon = Mon 27-02-15 12:00, Mon 27-03-01 12:00
    the last day of every month at 6pm = Sun 27-02-28 18:00, Wed 27-03-31 18:00
    every first Monday of the month at 9am = Mon 27-03-01 09:00, Mon 27-04-05 09:00
    last Friday of each month at 3pm = Fri 27-02-26 15:00, Fri 27-03-26 15:00
    every March 3; every year on 3 March at 9am = Wed 27-03-03 09:00, Fri 28-03-03 09:00
    every half hour; every thirty minutes = Wed 27-02-10 10:45, Wed 27-02-10 11:15
    hourly; every hour = Wed 27-02-10 11:15, Wed 27-02-10 12:15
    every weekday at 9am Berlin time; 0 8 * * * UTC = Thu 27-02-11 02:00, Fri 27-02-12 02:00
    """)


def test_what_is_unclear_is_refused_with_what_to_write():
    assert not wrong("""
    tomorrow at 9; at 9; Friday at 9 o'clock; every day at 9; every weekday at 9 = !Write "9am" or "9pm"
    Friday at 5:30; daily at 5:30; half past five = !Write "5:30am" or "5:30pm"
    half past nine = !Write "9:30am" or "9:30pm"
    quarter to 12pm = !Write "11:45am" or "11:45pm"
    every Monday 9am and Thursday 5pm; weekdays at 9am and Saturdays at 10am = !different times
    on the 1st and 15 of every month; March 3 and 14 = !can't read
    the 3rd next week at 9am = !Write only the date
    0 0 9 * * *; 0 0 9 ? * MON * = !Cron has five
    tomorrow at 12 = !Write "noon" or "midnight"
    03/04; 03/04 at 9am; 3.4.2027 9:00 = !Write "March 4" or "April 3"
    next Friday; tomorrow; March 3; tonight; tomorrow morning; every Monday; daily = !no time of day
    next Friday at 5pm = !Write "February 12" or "February 19"
    Friday at midnight; tomorrow night at 1; every Friday at midnight = !either of two days
    today at 9am; this morning at 9; this Wednesday 9am; Feb 10 at 9am; March 3 2026 at 9am = !is past
    February 3 at 9am = !write "February 3 2028"
    Friday March 3 at 2pm = !is a Wednesday, and not a Friday
    tomorrow Friday at 2pm = !is a Thursday, and not a Friday
    tomorrow March 3 at 2pm; in 2 months on March 3 = !names both
    February 30 at 9am; the 30th at 9am = !There is no February 30
    tonight at 9am; tomorrow morning at 5pm = !is not in the
    13pm; 0am = !not a time of day
    Monday and Thursday at 8am; 9am and 5pm; today tomorrow 9pm = !more than one time
    on the 31st of each month = !last day of every month
    every second Monday at 9am; weekly at 9am; monthly; every 5pm = !on which days
    every day at 9am and 5:30pm = !same minute
    every Monday tomorrow 9am = !can't name a single day
    every other Monday at 9am; every 2 days at 9am; Friday 15; 5pm-ish; yesterday 5pm; not Friday 5pm = !can't read
    before 5pm; Friday at 25:00; 13/13 9am; every day at 9am until Friday; last week 9am = !can't read
    in a few minutes; in a few months; in a while = !not a length of time
    March 14 at 2:30am; 2027-03-14 02:30 = !The clocks skip 02:30 on Sunday, March 14
    November 7 at 1:30am; 2027-11-07 01:30 = !Write "2027-11-07 01:30-05:00" for the first, or "2027-11-07 01:30-06:00"
    2027-11-07 01:30-06:00 = Sun 27-11-07 01:30
    """)


def test_a_24_hour_clock_and_iso_dates_are_taken_as_written():
    assert not wrong("""
    5:30; at 5:30; tomorrow 5:30; tomorrow at 05:30; 2027-02-11 05:30; at 2027-02-11t05:30 = Thu 27-02-11 05:30
    2027-02-11 = Thu 27-02-11 00:00
    every day at 5:30; 30 5 * * * = Thu 27-02-11 05:30, Fri 27-02-12 05:30
    every week; every 7 days = Wed 27-02-17 10:15, Wed 27-02-24 10:15
    0 9 L * * = Sun 27-02-28 09:00, Wed 27-03-31 09:00
    12:00 Etc/GMT+5; 12:00 us/eastern = Wed 27-02-10 11:00
    """)


def test_the_same_words_at_other_hours_and_in_other_zones():
    late = "tomorrow 9am; Friday 9am; Jan 1 9am; the 1st at 9am; 9am = Fri 27-01-01 09:00"
    for zone in ("Pacific/Kiritimati", "Asia/Kathmandu", "Pacific/Pago_Pago"):
        assert not wrong(late, "2026-12-31 23:50", zone)
    small_hours = "tonight at 2 = Wed 27-02-10 02:00\ntonight at 8 = Wed 27-02-10 20:00"
    assert not wrong(small_hours, "2027-02-10 00:30")
    assert not wrong('next Monday 9am = !"February 15" or "February 22"', "2027-02-14 12:00")
    assert not wrong("next Friday 5pm = Fri 27-02-19 17:00", "2027-02-13 12:00")
    assert not wrong("in a month = !There is no February 31", "2027-01-31 12:00")
    eve_of_summer = "tomorrow 9am = Sun 27-03-28 09:00\nin 24 hours = Sun 27-03-28 13:00\n2:30 = !clocks skip"
    assert not wrong(eve_of_summer, "2027-03-27 12:00", "Europe/Berlin")


def test_only_times_on_the_default_clock_depend_on_the_zone():
    depends = ["9am", "every weekday at 9am", "0 9 * * *", "2027-03-01 09:00"]
    others = ["in 1h", "every 2h", "*/5 * * * *", "9am Berlin time", "2027-03-01T09:00Z"]
    assert [text for text in depends + others if is_in_default_zone(text, reader()(text))] == depends


def test_a_sentence_is_split_into_its_time_and_its_text():
    def split(request):
        try:
            return " | ".join(split_request(request, reader()) or ["neither"])
        except ScheduleError as error:
            return str(error)

    table = """
    Friday at 5pm: go to the bank; Friday at 5pm to go to the bank = Friday at 5pm | go to the bank
    to go to the bank on Friday at 5pm. = on Friday at 5pm | go to the bank
    to sit in the sun at 5pm = at 5pm | sit in the sun
    to check room 12 in an hour = in an hour | check room 12
    at 5pm to note this: milk = at 5pm | note this: milk
    in an hour that the oven is on = in an hour | that the oven is on
    every Monday to Friday at 9am to stretch = every Monday to Friday at 9am | stretch
    tomorrow at 9am to book a table for Friday = tomorrow at 9am | book a table for Friday
    at 5pm to call Canada to confirm = at 5pm | call Canada to confirm
    at 5pm: call tomorrow = at 5pm | call tomorrow
    at 5pm to call the bank tomorrow; to call on Friday about dinner at 5pm = I can't tell which words
    to call at 5pm sharp in an hour; to call on March 3 the bank at 5pm = I can't tell which words
    to call the day after tomorrow at 5pm; to call a week from Friday at 5pm = I can't tell which words
    to water every other Monday at 9am; to water every 2 days at 9am; to run weekdays at 7am = I can't tell which words
    to call tmrw at 5pm; to call 3/25 at 5pm; to call Fri at 5pm; to pay before Friday at 5pm = I can't tell which words
    to leave 10 minutes before Friday 5pm; at 9am to stretch every 2 days = I can't tell which words
    to renew it in 2 months at 9am = in 2 months at 9am | renew it
    to call the bank tomorrow at 9; tomorrow at 9 to call; tomorrow at 9: call = "9" can be in either half
    at teatime: tea = I can't read the time
    to call the bank; tomorrow at 9am; 5pm to = neither
    """
    assert not [(text, split(text)) for text, expected in rows(table) if not split(text).startswith(expected)]


def test_names_of_zones():
    def found(name):
        try:
            return find_zone(name)
        except UnclearZone as error:
            return f"refused {' '.join(error.candidates)}".strip()

    table = """
    Berlin; europe/berlin; Germany; München; CEST; Berlin time; I live in Munich.; Berlin, Germany = Europe/Berlin
    I'm in Chicago; i’m in chicago!; Central time; Chicago, USA; Chicago, Illinois = America/Chicago
    new york; America/New York; NYC; EST; my timezone is Eastern = America/New_York
    India; Mumbai; Kolkata = Asia/Kolkata
    I am in the UK; London, UK = Europe/London
    utc = UTC
    Etc/GMT-2 = Etc/GMT-2
    EST5EDT = EST5EDT
    IST = refused Asia/Jerusalem Asia/Kolkata Europe/Dublin
    Georgia = refused Asia/Tbilisi America/New_York
    I'm in the US = refused America/New_York America/Chicago America/Denver America/Los_Angeles
    London, Ontario; UTC+2; +02:00; thanks; What is the weather in Berlin?; not Berlin; ../etc/passwd; ? = refused
    """
    assert not [(name, found(name)) for name, expected in rows(table) if found(name) != expected]


_WORDS = (
    "every each on at the of in and next this last first day week month tomorrow tonight night noon midnight Friday "
    "mondays weekday March feb 0 00 1 9 12 29 31 99 0th 1st 31st 0000 2028 9999 5pm 9:30 3/4 13/1 0/0 2028-02-30 "
    "0001-01-01 9999-12-31 * UTC Berlin time , half an hour days months past quarter to ٣"
)


@given(st.lists(st.sampled_from(_WORDS.split()), max_size=7).map(" ".join))
def test_any_words_give_a_time_to_come_or_a_refusal(text):
    try:
        when = reader()(text)
    except ScheduleError:
        return
    assert when.first > reader().keywords["now"]
