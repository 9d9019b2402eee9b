"""What a model's tokens cost, by the size of the request, the date and the hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Annotated

from pydantic import Field


@dataclass(frozen=True, slots=True)
class Rates:
    """US dollars for a million tokens. A rate for the cache that is left out is that of other input."""

    input: float = 0
    output: float = 0
    cache_read: float | None = None
    cache_write: float | None = None
    thousand_requests: float = 0
    above: int = 0
    """In a tier: every token of a request costs this much once its input is over so many tokens."""

    def cost(self, *, input: int, output: int, cache_read: int, cache_write: int) -> float:
        """`input` includes the tokens that were read from the cache or written to it."""
        cached = ((cache_read, self.cache_read), (cache_write, self.cache_write))
        discount = sum(tokens * (self.input - rate) for tokens, rate in cached if rate is not None)
        return max(0.0, input * self.input - discount + output * self.output) / 1e6 + self.thousand_requests / 1000


@dataclass(frozen=True, slots=True)
class Period:
    """The rates that hold from a date on, or between two times of each day, or else always. Both are in UTC."""

    tiers: Annotated[tuple[Rates, ...], Field(min_length=1)]
    """From the smallest requests up."""
    since: date | None = None
    hours: tuple[time, time] | None = None

    def holds(self, now: datetime) -> bool:
        if self.hours:
            start, end = self.hours
            return start <= now.time() < end if start <= end else not end <= now.time() < start
        return self.since is None or now.date() >= self.since


def rates_at(periods: Sequence[Period], now: datetime, input_tokens: int) -> Rates:
    """The rates for a request of this size. `now` is in UTC. Of the periods that hold, the last one counts."""
    tiers = next((period for period in reversed(periods) if period.holds(now)), periods[0]).tiers
    return next((tier for tier in reversed(tiers) if input_tokens > tier.above), tiers[0])
