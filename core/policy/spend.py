"""What models have cost, by UTC day and person, counted in the same commit as each reply."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from core.contracts.messages import Began, Reply, Summary, Usage
from core.contracts.store import Count, Op, Store
from core.engine import Run, Step

EVERYONE = "*"
_NOBODY = "sayso:housekeeping"


@dataclass(frozen=True, slots=True)
class Spend:
    day: str
    """Such as 2031-04-30."""
    person: str
    """An id, or the name that `access.people` gives to linked ids."""
    tokens: int
    usd: float


def today() -> str:
    return f"{datetime.fromtimestamp(time.time(), UTC):%Y-%m-%d}"


async def spend_by_day(store: Store, since: str = "") -> list[Spend]:
    """Each person's spend on each day from `since`, oldest first. Summaries, tasks and reviews are in it."""
    counters = await store.counters("spend ")
    rows = sorted({tuple(key.removeprefix("spend ").rpartition(" ")[0].split(" ", 1)) for key in counters})
    return [_read(counters, day, person) for day, person in rows if person != EVERYONE and day >= since]


async def spent_today(store: Store, person: str) -> Spend:
    """`person` may be `EVERYONE`."""
    day = today()
    return _read(await store.counters(_key(day, person, "")), day, person)


def charge(person: str, usage: Usage) -> list[Op]:
    amounts = {"tokens": usage.input + usage.output, "usd": usage.cost}
    day = today()
    return [Count(_key(day, who, unit), n) for who in (person, EVERYONE) for unit, n in amounts.items() if n]


async def observe(run: Run, step: Step) -> list[Op]:
    turn = run.state.tally and run.turn
    ops: list[Op] = []
    for entry in step.entries:
        if isinstance(entry, Began):
            return ops  # What opens a turn was written earlier, and is paid for.
        if isinstance(entry, Reply | Summary):
            ops += charge(run.engine.directory.identity(turn.person.id) if turn else _NOBODY, entry.usage)
    return ops


def _key(day: str, person: str, unit: str) -> str:
    return f"spend {day} {person} {unit}"


def _read(counters: dict[str, float], day: str, person: str) -> Spend:
    tokens, usd = (counters.get(_key(day, person, unit), 0.0) for unit in ("tokens", "usd"))
    return Spend(day, person, int(tokens), usd)
