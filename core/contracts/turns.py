"""A turn: the work that follows an input, up to a reply."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from .calls import Status, ToolCall
from .ids import new_id
from .people import Address, Person
from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Follower:
    """A call that comes directly after one that waits for a card, and is decided along with it."""

    call: ToolCall
    digest: str = ""
    """The `Verdict.digest` that the card approves for it. Empty if it needs no approval of its own."""
    depends: bool = False
    """It runs only if the call before it succeeds."""


Awaited = Literal["card", "task", "timer", "question"]


@dataclass(frozen=True, slots=True)
class Wait:
    """What a call is parked on. It holds all that is needed to carry on in a later turn."""

    ref: str
    on: Awaited
    session: Verbatim
    call: ToolCall
    turn: "Turn"
    followers: tuple[Follower, ...] = ()


@dataclass(frozen=True, slots=True)
class Source:
    """What is asking on a person's behalf. Nobody watches such a turn, so `/yolo` never covers it."""

    kind: Literal["task", "job", "workflow", "webhook", "app", "review", "process"]
    name: str = ""
    """A task's title, a job's or a process's id, or the name of a workflow, a webhook or an app in a chat."""

    @property
    def label(self) -> str:
        """For people to read. Nothing is decided by it."""
        match self.kind:
            case "task":
                return f"the task “{self.name}”"
            case "job":
                return f"the scheduled job {self.name}"
            case "workflow" | "webhook" | "app":
                return f"the {self.kind} {self.name}"
            case "review":
                return "background review"
            case "process":
                return f"the background process {self.name}"


REVIEW = Source("review")


@dataclass(frozen=True, slots=True)
class Firing:
    """One delivery of a webhook, or one run of a job, that has a chat to report to."""

    id: Verbatim
    """The delivery's ticket, or the id of the job's run."""
    source: Source
    chat: Address

    @property
    def thread(self) -> Address:
        """Where all is told once the work has needed a card."""
        return replace(self.chat, own_thread=self.id)


@dataclass(frozen=True, slots=True)
class Coding:
    """One `/code` request. Its report covers every turn and task that carries this."""

    id: Verbatim
    since: int
    """A number in the journal that is no later than the first turn's start."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a turn has from the work that it is part of. `Turn.child` passes all of it on."""

    metadata: dict[str, Any] = field(default_factory=dict)
    """What the HTTP request or the webhook came with, for the agent's own code."""
    unattended: bool = False
    """Nobody is waiting for this work, so it may not schedule more, and a budget ends it without a card."""
    job: Verbatim = ""
    """The id of the scheduled job that set the work going. A workflow's prompts have none."""
    coding: Coding | None = None
    task_depth: int = 0
    """How many tasks deep the turn is."""
    first_turn: Verbatim = ""
    """In a task, the id of the turn that started the outermost task."""
    prompt_depth: int = 0
    """How many prompts that were made by an agent's code deep the turn is."""
    prompted_by: Verbatim = ""
    """The ticket, or else the id, of the turn whose code made the nearest such prompt."""
    answering_request: Verbatim = ""
    """The ticket of the request that the work is for, if its program has said that it can answer questions."""
    headline: str = ""
    """What set the work off, on one line: an alert's title, or a job's. It may be a stranger's text."""
    firing: Firing | None = None
    """The webhook's delivery or the job's run that set the work off."""
    revises_anothers_draft: bool = False
    """An owner's comments on the draft of a member or an errand set it going.

    That one's words steer the agent too, and the owner may not have read them. So it has only a member's rights.
    """

    @property
    def program_answers(self) -> bool:
        return bool(self.answering_request)


@dataclass(frozen=True, slots=True)
class HandlerCall:
    """What an agent's handler is called with."""

    payload: Any
    session: Verbatim = ""
    """The name of the session that its prompts go to."""


@dataclass(frozen=True, slots=True)
class Turn:
    """The terms of one turn: whose work it is, what drives it, and what it may do. `child` makes one from another."""

    person: Person
    id: str = field(default_factory=new_id)

    # A child turn inherits these.

    source: Source | None = None
    """None where the person asked for this turn directly."""
    lineage: Lineage = field(default_factory=Lineage)
    tools: tuple[Verbatim, ...] | None = None
    """Narrows the agent's tools."""
    max_iterations: int | None = None
    withheld: tuple[Verbatim, ...] = field(default=(), kw_only=True)
    """Tools that it may not use, whatever `tools` says. In both, a name may end with `*`."""
    part_of: Verbatim = ""
    """The `incident` of the earlier turn whose work this one goes on with."""

    # These hold for this turn alone.

    driver: Verbatim = "model"
    """What chooses the next call: "model", "call" (one given call), or another name in `Hooks.drivers`."""
    chat: bool = False
    """Plain conversation, which the same person's further messages join."""
    joinable: bool = False
    """The same person's further messages join it, though it is no plain conversation."""
    quiet: bool = False
    """The answer and previews stay out of the chat. Cards still go there."""
    typed_call: bool = False
    """The person typed the turn's one call, which counts as their approval of it. It skips a card if that is enough."""
    forgets_history: bool = False
    """The model sees nothing of the session's earlier turns."""
    role: str = ""
    """What the system prompt says that this turn is for."""
    ticket: Verbatim = ""
    """Stores the turn's `Outcome` under this key."""
    report_to: Wait | None = None
    """A call in another session that the answer settles."""
    occurrence: Verbatim = ""
    """The id of the job's run that the answer ends."""
    deliver: Verbatim | None = None
    """For a webhook's turn, the chat that gets the answer. Empty if the webhook names none."""
    workflow_run: Verbatim = ""
    """For the driver "workflow": the run's id."""
    handler: HandlerCall | None = None
    """For the driver "handler"."""
    focus: str = ""
    """For the driver "compress": what the summary should keep."""
    mendings: int = 0
    """For the driver "draft": how often in a row the agent has mended a draft that could not be applied."""

    @property
    def label(self) -> str:
        """What is asking on the person's behalf, in words. Empty if nothing is."""
        return self.source.label if self.source else ""

    @property
    def sender(self) -> Source | None:
        """The webhook or the app that set off this turn, or the one whose task this is."""
        sources = (self.source, self.lineage.firing.source if self.lineage.firing else None)
        own = next((source for source in sources if source and source.kind in ("webhook", "app")), None)
        return own or (self.report_to.turn.sender if self.report_to else None)

    @property
    def origin(self) -> str:
        """The id of the turn that this one's tasks descend from, or else its own. They share budgets and undo."""
        return self.lineage.first_turn or self.id

    @property
    def incident(self) -> str:
        """The id of the turn with which this work began. Its tasks, wakes and later turns all have the same."""
        return self.part_of or self.origin

    def may_use(self, tool_name: str) -> bool:
        """Whether the turn's terms leave it this tool."""
        if any(fnmatchcase(tool_name, pattern) for pattern in self.withheld):
            return False
        return self.tools is None or any(fnmatchcase(tool_name, pattern) for pattern in self.tools)

    def works_for(self, ticket: str) -> bool:
        """Whether this turn, or one that it reports to, is that request's own or was prompted by it."""
        if ticket in (self.ticket, self.lineage.prompted_by):
            return True
        return self.report_to is not None and self.report_to.turn.works_for(ticket)

    def child(self) -> "Turn":
        """A quiet turn that does part of this one's work, for the same person and with no wider rights.

        Tasks, a workflow's prompts and prompts from an agent's code all start from this.
        """
        return Turn(
            self.person,
            source=self.source,
            lineage=self.lineage,
            tools=self.tools,
            max_iterations=self.max_iterations,
            withheld=self.withheld,
            part_of=self.incident,
            quiet=True,
        )


Ending = Literal["done", "failed", "capped", "stopped", "waiting"]


@dataclass(frozen=True, slots=True)
class KeptResult:
    """A copy of a call's result, for the program that waits for the turn. `core/loop/outcomes.py` has its limits."""

    text: str
    cut: bool = False
    """The text is only the start of the result."""
    session: Verbatim = ""
    """The session whose journal has all of it. It is set when the turn ends."""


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
    results: list[KeptResult] = field(default_factory=list)
    """The results of the last so many `calls`, if the turn has a ticket. A summary carries them on."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a turn ended and what it did, stored for a caller who holds the turn's ticket."""

    ending: Ending
    output: str
    iterations: int
    tool_calls: tuple[tuple[ToolCall, Status], ...]
    results: tuple[KeptResult | None, ...] = ()
    """The results of the last so many `tool_calls`. Earlier releases kept none."""
