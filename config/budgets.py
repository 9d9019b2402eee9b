"""Settings for spending and rate limits."""

from typing import Annotated, Literal

from pydantic import Field

from .fields import Section

_Tokens = Annotated[int, Field(ge=1)]
_Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class BudgetSettings(Section):
    """Caps on tokens, money and messages. At a cap, a card asks an owner for more. Days are UTC."""

    turn_tokens: _Tokens | None = Field(default=None, description="Tokens in and out in one turn, with its tasks.")
    turn_usd: _Dollars | None = Field(default=None, description="US dollars in one turn, with its tasks.")
    member_daily_tokens: _Tokens | Literal["unlimited"] = Field(
        default=10_000_000,
        description="Tokens for one member in a day, with cached ones counted at a tenth. Owners, webhooks and cron "
        "triggers are not held to it, and `person_daily_tokens` takes its place.",
    )
    person_daily_tokens: _Tokens | None = Field(default=None, description="Tokens for one person in a day.")
    person_daily_usd: _Dollars | None = Field(default=None, description="US dollars for one person in a day.")
    daily_tokens: _Tokens | None = Field(default=None, description="Tokens for everyone together in a day.")
    daily_usd: _Dollars | None = Field(default=None, description="US dollars for everyone together in a day.")
    max_repeats: int = Field(
        default=5, ge=2, le=10_000, description="A turn stops once a call has had the same result this many times."
    )
    messages_per_minute: int | None = Field(
        default=None,
        ge=1,
        description="Messages that one person may send the agent in a minute. Left out: 60, and no limit for owners.",
    )
