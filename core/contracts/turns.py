"""A turn: the work that follows an input, up to a reply."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .calls import Status, ToolCall
from .ids import new_id
from .people import Person
from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Wait:
    """What a call is parked on. It holds all that is needed to carry on in a later turn."""

    ref: str
    on: Literal["card", "task", "timer"]
    session: Verbatim
    call: ToolCall
    turn: "Turn"


@dataclass(frozen=True, slots=True)
class Turn:
    """Whose work this is, and its terms."""

    person: Person
    id: str = field(default_factory=new_id)
    driver: Verbatim = "model"
    """What chooses the next call: "model", "call" (one given call), or a registered driver."""
    chat: bool = False
    """Plain conversation, which the same person's further messages join."""
    label: str = ""
    """What is asking on the person's behalf, such as a task or a job. Shown on cards."""
    quiet: bool = False
    """The answer and previews stay out of the chat. Cards still go there."""
    tools: tuple[Verbatim, ...] | None = None
    """Narrows the agent's tools."""
    max_iterations: int | None = None
    ticket: Verbatim = ""
    """Stores the turn's `Outcome` under this key."""
    report_to: Wait | None = None
    """A call in another session that the answer settles."""
    options: dict[str, Any] = field(default_factory=dict)
    """Terms that only one feature reads."""

    @property
    def verbatim_parts(self) -> tuple[str, ...]:
        return "options.deliver", "options.session"


Ending = Literal["done", "failed", "capped", "stopped", "waiting"]


@dataclass(slots=True)
class Tally:
    """How far the open turn has come."""

    turn: Turn
    iterations: int = 0
    tokens: int = 0
    cost: float = 0.0
    seconds: float = 0.0
    """Time spent in models and tools. Waiting and downtime don't count."""
    resumes: int = 0
    calls: list[tuple[ToolCall, Status]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Outcome:
    ending: Ending
    output: str
    iterations: int
    tool_calls: tuple[tuple[ToolCall, Status], ...]
