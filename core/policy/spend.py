"""What models have cost, by UTC day and person, counted in the same commit as each reply."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from ..context import sizes
from ..context.request import build_request, model_messages, spill_of
from ..contracts.journal import Began, Reply, Summary
from ..contracts.store import Count, Op, Store
from ..contracts.usage import Usage
from ..loop.engine import LoopStep, Run

EVERYONE = "*"
_NOBODY = "sayso:housekeeping"


@dataclass(frozen=True, slots=True)
class Spend:
    """What one person's model calls used and cost on one day."""

    day: str
    """Such as 2031-04-30."""
    person: str
    """An id, or the name that `access.people` gives to linked ids."""
    tokens: int
    usd: float
    cached: int = 0
    """How many of the tokens came from the provider's cache."""


def day_of(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d}"


def today() -> str:
    return day_of(time.time())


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
    amounts = {"tokens": usage.input + usage.output, "usd": usage.cost, "cached": usage.cached}
    day = today()
    return [Count(_key(day, who, unit), n) for who in (person, EVERYONE) for unit, n in amounts.items() if n]


async def observe(run: Run, step: LoopStep) -> list[Op]:
    turn = run.state.tally and run.turn
    who = run.engine.directory.identity(turn.person.id) if turn else _NOBODY
    return [op for usage in used_in(run, step) for op in charge(who, usage)]


def used_in(run: Run, step: LoopStep) -> Iterator[Usage]:
    """What each model call in the step used. Where the provider doesn't say, it is estimated from the text."""
    for entry in step.entries:
        if isinstance(entry, Began):
            return  # What opens a turn was written earlier, and is paid for.
        if isinstance(entry, Reply | Summary):
            yield entry.usage if entry.usage.input or entry.usage.output else _estimate(run, entry)


def _estimate(run: Run, entry: Reply | Summary) -> Usage:
    state, cost = run.state, entry.usage.cost
    if isinstance(entry, Reply) and state.snapshot:
        request = build_request(state, run.session.id, run.workspace)
        return Usage(sizes.fixed_size(request) + sizes.size(request.messages), sizes.size([entry]), cost=cost)
    if isinstance(entry, Summary) and entry.text:
        summarised = model_messages((spoken for seq, spoken in state.history if seq < entry.start), spill_of(state))
        return Usage(sizes.size(summarised), sizes.tokens(entry.text), cost=cost)
    return entry.usage


def _key(day: str, person: str, unit: str) -> str:
    return f"spend {day} {person} {unit}"


def _read(counters: dict[str, float], day: str, person: str) -> Spend:
    tokens, usd, cached = (counters.get(_key(day, person, unit), 0.0) for unit in ("tokens", "usd", "cached"))
    return Spend(day, person, int(tokens), usd, int(cached))
