"""How far the wall clock can be believed.

A clock that is a year ahead looks just like a year of downtime. So the store keeps the clock's recent leaps, and what
can't be taken back waits until a leap has stood for a while. If the clock is put right first, the leap never counts.
"""

import contextlib
import time
from dataclasses import dataclass, replace

from ..contracts.cards import CARD_EXPIRY
from ..contracts.inbox import Alarm, Settled
from ..contracts.questions import QUESTION_EXPIRY
from ..contracts.store import Conflict, InboxRow, Store
from ..store.table import Table

SLACK = 300.0
"""The seconds by which two clocks may differ and still be taken to agree."""
_HOUR, _DAY = 3600.0, 86400.0
_NOTE_EVERY = _HOUR / 2
_LEAST_LEAP = _DAY
"""The shortest gap between readings that counts as a leap.

A shorter gap is believed at once, so that a machine may sleep every night.
"""
_BELIEVED_AFTER = 7 * _DAY
"""How long a leap must stand before anything is erased because of it."""
_GREAT_LEAP, TIMERS_HELD = 30 * _DAY, _HOUR
"""After a leap of that size, sleeps and cards don't end for this long."""


@dataclass(frozen=True, slots=True)
class Leap:
    """Time that passed by the clock while no Sayso saw it pass."""

    began: float
    landed: float
    from_behind: bool = False
    """It ended a spell in which the clock was behind, so what was stored then looks older than it is."""


@dataclass(frozen=True, slots=True)
class Readings:
    """What the wall clock has shown lately: its latest reading, and the leaps that it has made."""

    latest: float
    leaps: tuple[Leap, ...] = ()
    """Those that are still doubted, oldest first."""
    fell_from: float | None = None
    """What the clock showed before it fell behind, until it is back there."""

    def followed_by(self, now: float) -> "Readings":
        leaps = [leap for leap in self.leaps if leap.from_behind or now - leap.landed < _BELIEVED_AFTER]
        fell_from = self.fell_from
        caught_up = fell_from is not None and now >= fell_from
        if now - self.latest > _LEAST_LEAP:
            if caught_up:
                leaps = [leap for leap in leaps if not leap.from_behind]  # Only the latest is kept for good.
            leaps.append(Leap(self.latest, now, caught_up))
        elif self.latest - now > _LEAST_LEAP:
            if not any(leap.began - SLACK <= now < leap.landed for leap in leaps):
                fell_from = fell_from or self.latest  # It takes no leap back, so it may be the clock that is now wrong.
            leaps = [replace(leap, landed=min(leap.landed, now)) for leap in leaps if leap.began < now]
        return Readings(now, tuple(leaps), None if caught_up else fell_from)


READINGS = Table("clock", Readings, kept="for ever", on_erase_person="nothing personal", on_restore="kept")
"""A single record, which each reading of the clock writes over."""


async def note_clock(store: Store) -> Readings:
    """The readings up to now. The daemon calls this all the time, so that a gap between two of them is a leap."""
    while True:
        stored, version = await READINGS.versioned(store, "")
        now = time.time()
        if stored and abs(now - stored.latest) < _NOTE_EVERY:
            return replace(stored, latest=now)
        if stored is None:
            used = await store.sessions(until=now - _LEAST_LEAP, limit=1)
            stored = Readings(used[0].updated if used else now)
        readings = stored.followed_by(now)
        with contextlib.suppress(Conflict):
            await store.commit([READINGS.put("", readings, expect=version)])
            return readings


async def expiry(store: Store, kept: float) -> float:
    """The time before which things have surely been kept for that many seconds. Erase only by this."""
    readings = await note_clock(store)
    before = readings.latest - kept
    for leap in reversed(readings.leaps):
        if before < leap.landed:  # A leap adds nothing to the age of what was stored after it.
            before -= leap.landed - leap.began
    return before


async def great_leap(store: Store, within: float) -> Leap | None:
    """The latest leap of a month or more, if it landed within that many seconds."""
    readings = await note_clock(store)
    great = (leap for leap in reversed(readings.leaps) if leap.landed - leap.began >= _GREAT_LEAP)
    return next((leap for leap in great if 0 <= readings.latest - leap.landed < within), None)


def ends_a_wait(row: InboxRow) -> bool:
    """Whether it is the timer of a sleep, a card or a question, none of which can be set again once it has gone off."""
    is_an_expiry = isinstance(row.input, Alarm) and row.input.name in (CARD_EXPIRY, QUESTION_EXPIRY)
    return row.due > 0 and (isinstance(row.input, Settled) or is_an_expiry)


async def held_back(store: Store, rows: list[InboxRow]) -> list[InboxRow]:
    """The inbox, with the waits that a great leap has just ended put off for a while. The stored rows don't change."""
    overdue = {row.key for row in rows if ends_a_wait(row) and row.due < time.time() - SLACK}
    leap = await great_leap(store, within=TIMERS_HELD) if overdue else None
    if not leap:
        return rows
    return [replace(row, due=leap.landed + TIMERS_HELD) if row.key in overdue else row for row in rows]
