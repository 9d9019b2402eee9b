"""What a session's journal holds: one entry for each thing that happened."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from .attachments import Attachment
from .calls import Status, ToolCall, ToolSpec
from .people import Person
from .turns import Ending, Tally, Turn, Wait
from .usage import Usage
from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Stamped:
    """What every journal entry has: the time at which it was made."""

    at: float = field(default_factory=time.time, kw_only=True)


@dataclass(frozen=True, slots=True)
class Snapshot(Stamped):
    """The system prompt and tool list that requests use until the next snapshot."""

    system: str
    tools: tuple[ToolSpec, ...]
    model: Verbatim = ""
    kind: Literal["snapshot"] = "snapshot"


@dataclass(frozen=True, slots=True)
class Began(Stamped):
    """A turn has opened, on these terms."""

    turn: Turn
    kind: Literal["began"] = "began"


@dataclass(frozen=True, slots=True)
class Said(Stamped):
    """A person's message."""

    person: Person
    text: str
    quote: str = ""
    """The message that this one replies to."""
    quote_is_attached: bool = field(default=False, kw_only=True)
    """`quote` is no other message, but what was shown under this one, such as a link's preview or an email."""
    overheard: tuple[str, ...] = ()
    """What others wrote nearby. Context, never a request."""
    attachments: tuple[Attachment, ...] = ()
    local_time: Verbatim = field(default="", kw_only=True)
    """`at` as the model is shown it. Fixed as it enters the journal, so that a change of zone rewrites nothing."""
    kind: Literal["said"] = "said"


@dataclass(frozen=True, slots=True)
class Notice(Stamped):
    """Something that Sayso itself tells the model."""

    text: str
    kind: Literal["notice"] = "notice"


@dataclass(frozen=True, slots=True)
class Reply(Stamped):
    """A model's reply: its text, and the calls that it makes."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    origin: Verbatim = ""
    """The provider and model that wrote it: the only one to get `opaque` back."""
    opaque: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False
    """The model ran into its output limit."""
    took: float = 0.0
    stopped: bool = field(default=False, kw_only=True)
    """A person stopped the model here, so it never said what it had used."""
    kind: Literal["reply"] = "reply"


@dataclass(frozen=True, slots=True)
class Direct(Stamped):
    """A call that no model reply holds: `/run`, a workflow's, or one approved after its turn."""

    call: ToolCall
    before: str = field(default="", kw_only=True)
    """The id of an open call that this one goes ahead of, and which runs only if this one succeeds."""
    stands_for: str = field(default="", kw_only=True)
    """The id of the call that this one makes again, because its wait outlasted its turn."""
    kind: Literal["direct"] = "direct"


@dataclass(frozen=True, slots=True)
class Parked(Stamped):
    """A call has begun to wait for a card, a task or a timer. No coroutine waits with it."""

    call_id: str
    wait: Wait
    kind: Literal["parked"] = "parked"


@dataclass(frozen=True, slots=True)
class Cleared(Stamped):
    """The card was approved. The gate still looks once more before the call starts."""

    call_id: str
    card_id: str
    place: int = field(default=0, kw_only=True)
    """Which of the card's calls this is. The first is 0, and its followers count on from there."""
    kind: Literal["cleared"] = "cleared"


@dataclass(frozen=True, slots=True)
class Started(Stamped):
    """A call has passed the gate and is about to run.

    It is committed before the tool runs, so that a crash can't start it a second time.
    """

    call_id: str
    repeatable: bool = False
    kind: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Result(Stamped):
    """How a call ended, and what the model is told of it."""

    call_id: str
    content: str
    status: Status = "ok"
    attachments: tuple[Attachment, ...] = ()
    took: float = 0.0
    kind: Literal["result"] = "result"


@dataclass(frozen=True, slots=True)
class Resumed(Stamped):
    """The turn was picked up after an interruption. Counted, so that a crash can't loop."""

    kind: Literal["resumed"] = "resumed"


@dataclass(frozen=True, slots=True)
class Mark(Stamped):
    """A feature's own fact about the session. The latest of each name counts; None clears it."""

    name: Verbatim
    value: Any = None
    kind: Literal["mark"] = "mark"

    @property
    def verbatim_parts(self) -> tuple[str, ...]:
        """A bare string is read back as it is, such as a model's name. It must hold no unmasked text from outside."""
        return ("value",) if isinstance(self.value, str) else ()


@dataclass(frozen=True, slots=True)
class Ended(Stamped):
    """The open turn is over."""

    ending: Ending
    output: str = ""
    """Left empty where it is the text of the turn's last reply."""
    kind: Literal["ended"] = "ended"


@dataclass(frozen=True, slots=True)
class Summary(Stamped):
    """Stands in for the entries before `start`, and carries what they had established."""

    text: str
    start: int
    tally: Tally | None
    marks: dict[str, Any]
    usage: Usage = Usage()
    kind: Literal["summary"] = "summary"

    @property
    def verbatim_parts(self) -> tuple[str, ...]:
        """The marks were masked when they were made."""
        return ("marks",)


Entry = (
    Snapshot
    | Began
    | Said
    | Notice
    | Reply
    | Direct
    | Parked
    | Cleared
    | Started
    | Result
    | Resumed
    | Mark
    | Ended
    | Summary
)
