"""What a session's journal holds, and what waits in its inbox."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from core.contracts.people import Address, Person
from core.contracts.verbatim import Verbatim


def new_id() -> str:
    return secrets.token_hex(10)


@dataclass(frozen=True, slots=True)
class Attachment:
    path: Verbatim
    """Relative to the workspace."""
    media_type: Verbatim
    size: int
    voice: bool = False
    """Someone speaking, to be transcribed."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: Verbatim
    arguments: str
    """JSON text exactly as the caller wrote it, so possibly invalid."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: Verbatim
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    """Includes the cached tokens."""
    output: int = 0
    cached: int = 0
    cost: float | None = None
    """US dollars, where the provider or the config gives a price."""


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


@dataclass(frozen=True, slots=True)
class Stamped:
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
    turn: Turn
    kind: Literal["began"] = "began"


@dataclass(frozen=True, slots=True)
class Said(Stamped):
    person: Person
    text: str
    quote: str = ""
    """The message that this one replies to."""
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
    text: str
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    origin: Verbatim = ""
    """The provider and model that wrote it: the only one to get `opaque` back."""
    opaque: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False
    """The model ran into its output limit."""
    took: float = 0.0
    kind: Literal["reply"] = "reply"


@dataclass(frozen=True, slots=True)
class Direct(Stamped):
    """A call that no model reply holds: `/run`, a workflow's, or one approved after its turn."""

    call: ToolCall
    kind: Literal["direct"] = "direct"


@dataclass(frozen=True, slots=True)
class Parked(Stamped):
    call_id: str
    wait: Wait
    kind: Literal["parked"] = "parked"


@dataclass(frozen=True, slots=True)
class Cleared(Stamped):
    """The card was approved. The gate still looks once more before the call starts."""

    call_id: str
    card_id: str
    kind: Literal["cleared"] = "cleared"


@dataclass(frozen=True, slots=True)
class Started(Stamped):
    """Committed before the tool runs, so that a crash can't start it a second time."""

    call_id: str
    repeatable: bool = False
    kind: Literal["started"] = "started"


Status = Literal[
    "ok",
    "error",
    "blocked",
    "denied",
    "expired",
    "cancelled",
    "undeliverable",
    "waiting",
    "skipped",
    "unknown",
]


@dataclass(frozen=True, slots=True)
class Result(Stamped):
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


Ending = Literal["done", "failed", "capped", "stopped", "waiting"]


@dataclass(frozen=True, slots=True)
class Ended(Stamped):
    ending: Ending
    output: str = ""
    """Left empty where it is the text of the turn's last reply."""
    kind: Literal["ended"] = "ended"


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
    kind: Literal["note"] = "note"


@dataclass(frozen=True, slots=True)
class Settled:
    """A wait is over: a card was decided, a child session answered or a timer fell due."""

    wait: Wait
    status: Status | Literal["approved"]
    text: str = ""
    kind: Literal["settled"] = "settled"


@dataclass(frozen=True, slots=True)
class Alarm:
    """Runs the handler registered under `name`, once."""

    name: Verbatim
    ref: Verbatim
    kind: Literal["alarm"] = "alarm"


@dataclass(frozen=True, slots=True)
class Stop:
    """Ends this person's work in the session, or everyone's if they are an owner."""

    person: Person
    kind: Literal["stop"] = "stop"


Input = Ask | Note | Settled | Alarm | Stop


@dataclass(frozen=True, slots=True)
class Session:
    id: Verbatim
    agent: Verbatim
    instance_id: Verbatim
    address: Address | None = None
    """Where replies and cards go."""
    root: Verbatim = ""
    """For a child session, the session in whose chat its cards are listed and stopped."""
    workspace: Verbatim = ""
    """A folder that replaces the instance's workspace."""
    title: str = ""
    updated: float = 0.0

    @property
    def instance(self) -> str:
        return f"{self.agent}/{self.instance_id}"


@dataclass(frozen=True, slots=True)
class Outcome:
    ending: Ending
    output: str
    iterations: int
    tool_calls: tuple[tuple[ToolCall, Status], ...]
