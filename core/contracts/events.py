"""Live events. They are hints for whoever is listening; the store holds the truth."""

from dataclasses import dataclass
from typing import Literal

from .people import Address


@dataclass(frozen=True, slots=True)
class Working:
    """A model call or a tool has started. Any earlier preview text is stale."""

    session: str
    address: Address | None
    person: str
    activity: str = ""
    """A line about the running tool. Empty for a model call."""
    kind: Literal["working"] = "working"


@dataclass(frozen=True, slots=True)
class Wrote:
    """More of the reply's text."""

    session: str
    text: str
    kind: Literal["wrote"] = "wrote"


@dataclass(frozen=True, slots=True)
class Rested:
    """The session's turn has ended or parked."""

    session: str
    kind: Literal["rested"] = "rested"


@dataclass(frozen=True, slots=True)
class Posted:
    """The outbox has a new row for this address."""

    session: str
    address: Address
    kind: Literal["posted"] = "posted"


@dataclass(frozen=True, slots=True)
class Interrupt:
    """A `Stop`, or a `Note` that is awaited, is in the session's inbox."""

    session: str
    kind: Literal["interrupt"] = "interrupt"


Event = Working | Wrote | Rested | Posted | Interrupt
