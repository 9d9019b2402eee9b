"""What waits in a session's inbox for its attention."""

from dataclasses import dataclass, field
from typing import Literal

from .calls import Status
from .journal import Direct, Mark, Notice, Reply, Said
from .people import Person
from .turns import Turn, Wait
from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Ask:
    """Opens a turn with these entries, or joins the person's open chat turn."""

    turn: Turn
    entries: tuple[Said | Notice | Direct | Mark | Reply, ...]
    kind: Literal["ask"] = "ask"


@dataclass(frozen=True, slots=True)
class Note:
    """Enters the journal at the next step and opens no turn."""

    entries: tuple[Notice | Mark, ...]
    awaited_by: Verbatim = field(default="", kw_only=True)
    """The id of a person, the rest of whose message falls due with this row. Their turn answers only after that."""
    kind: Literal["note"] = "note"


@dataclass(frozen=True, slots=True)
class Settled:
    """A wait is over: a card was decided, a question or a child session has its answer, or a timer fell due."""

    wait: Wait
    status: Status | Literal["approved"]
    text: str = ""
    entries: tuple[Said | Notice, ...] = field(default=(), kw_only=True)
    """The message that answered a question. It enters the journal after the call's result."""
    kind: Literal["settled"] = "settled"


@dataclass(frozen=True, slots=True)
class Alarm:
    """Runs the handler registered under `name`, once."""

    name: Verbatim
    ref: Verbatim
    kind: Literal["alarm"] = "alarm"
    asked_at: float = 0.0
    """When a person asked for it, if one did. Its handler runs only once the session is between two steps."""


@dataclass(frozen=True, slots=True)
class Stop:
    """Ends this person's work in the session, or everyone's if they are an owner."""

    person: Person
    kind: Literal["stop"] = "stop"
    only_turn: Verbatim = field(default="", kw_only=True)
    """The id of the one turn to end, if that is still working. Cards, tasks and queued messages are then left alone."""
    answer: str = field(default="", kw_only=True)
    """What the session says once it has stopped. With it, the part of a reply that was written is kept before it."""


Input = Ask | Note | Settled | Alarm | Stop
