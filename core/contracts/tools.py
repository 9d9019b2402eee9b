"""What a tool is given, what it says of a call beforehand, and what it returns."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from .attachments import Attachment, Picture
from .calls import ToolCall, ToolSpec
from .ids import new_id
from .listing import DraftListing
from .people import Person
from .sessions import Session
from .store import Op
from .tool_error import ToolError as ToolError
from .turns import Awaited, Turn, Wait
from .verbatim import Verbatim

Risk = Literal["safe", "risky", "conditional"]
Action = Literal["allow", "ask", "block"]


@dataclass(frozen=True, slots=True)
class PreviewSection:
    """A list under a heading on a card. Its lines are indented, so that none can pass for a heading."""

    heading: str
    lines: tuple[str, ...]
    omitted: int = 0
    """How many more lines the whole list has."""

    def first(self, count: int) -> "PreviewSection":
        return PreviewSection(self.heading, self.lines[:count], self.omitted + len(self.lines[count:]))

    def __str__(self) -> str:
        if not self.lines:
            return self.heading
        more = [f"… and {self.omitted:,} more"] if self.omitted else []
        return "\n".join([f"{self.heading}:", *(f"  {line}" for line in self.lines), *more])


@dataclass(frozen=True, slots=True)
class Preview:
    """How a card shows a call. It must show all of it."""

    body: str
    language: Verbatim = ""
    title: str = ""
    """What the card asks, in plain words. Empty: the tool's name."""
    outline: tuple[PreviewSection, ...] = ()
    """What a chat shows where `body` is too long for a message and goes into a file. Empty: the start of `body`."""
    subject: str = ""
    """The file whose edits it shows. On a shared card, it takes the place of an earlier preview of the same file."""
    picture: Attachment | None = None
    """A kept picture that the card shows too, such as a screenshot."""
    listing: DraftListing | None = field(default=None, kw_only=True)
    """For a draft, what `body` holds, file by file."""


@dataclass(frozen=True, slots=True)
class Assessment:
    """A tool's own view of one call, before modes, rules and grants."""

    action: Action
    """A "block" here is a hard block: nothing overrides it."""
    reason: str = ""
    preview: Preview | None = None
    warnings: tuple[str, ...] = ()
    """Lines that stand out on the card."""
    fingerprint: Verbatim = ""
    """What the preview was drawn from. If it changes after approval, the gate asks again."""
    read_only: bool = False
    """The call can change nothing, so it may run again after a crash."""
    revertible: bool = False
    """The sandbox confines it and `/undo` can revert it, so `auto` runs it unasked."""
    widens: tuple[Verbatim, ...] = ()
    """The ways in which it leaves the sandbox, as `ways.py` names them. These need an owner."""
    unconfined: bool = False
    """No sandbox stands round it, so a grant must be one for the host."""
    protected: bool = False
    """No rule or grant answers for it, as for a change to the agent or its policy. It asks in every mode but `off`."""
    guarded: bool = True
    """Protected files that it doesn't name are kept from it. The gate clears this in `off`."""
    insist: bool = False
    """It asks an owner in every mode, whatever the rules and grants say."""
    quorum: int = 1
    """The fewest people who must approve it. The config and rules can only raise this."""
    parts: tuple["CommandPart", ...] | None = None
    """A shell command's simple commands, if all of it was understood."""
    files: str = ""
    """A digest of the workspace files that a command names. The gate asks again if this changes, too."""
    code: str = ""
    """A digest of only those among them that it may run."""
    personal: bool = False
    """It touches only what is private to the requester, so they decide it, unless a rule asks about it."""
    interrupts: bool = field(default=False, kw_only=True)
    """It ends work that the requester is waiting for, so they are asked even where it would be allowed."""
    optional: bool = False
    """Nobody wants it enough to be asked, so it is refused in place of a card, unless a rule asks about it."""
    repeatable: bool = False
    """It does its work only once however often it starts, so it may start again after a crash."""
    drafted: bool = False
    """It works in the session's draft. If it is `revertible` too, the mode `draft` runs it unasked."""
    after_draft: bool = False
    """It sees the real workspace or could publish the draft, so the draft is applied first."""
    shares_card: bool = False
    """One card asks about it and about the calls of this kind that directly follow it."""
    contributions: tuple["Contribution", ...] = ()
    """For applying a draft: who changed what. Each person's rules and grants bind their own part."""
    free_hosts: tuple[Verbatim, ...] = ()
    """The hosts that it may reach with no card. The gate takes out those that a rule asks about or denies."""


@dataclass(frozen=True, slots=True)
class Contribution:
    """The part of a draft that was made in one person's name."""

    person: Person
    paths: tuple[str, ...]
    """Relative to the workspace."""
    changes_history: bool = False
    """It has commits, or moves branches, tags or stashes."""


@dataclass(frozen=True, slots=True)
class CommandPart:
    """One simple command, assignment or redirection in a shell command. Rules and grants judge each part."""

    words: tuple[str, ...]
    read_only: bool
    scripts: str = ""
    """A digest of the workspace's code that it runs on the host or with a secret."""


@dataclass(frozen=True, slots=True)
class Context:
    """Who is calling a tool, and where."""

    person: Person
    session: Session
    turn: Turn
    workspace: Path
    call: ToolCall
    marks: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    assessment: Assessment | None = None
    """What the gate passed. Set while the tool runs."""
    mask: Callable[[str], str] = str
    """Masks the session's secrets. A result is masked anyway, but a tool that cuts text must mask it first."""
    earlier: tuple[ToolCall, ...] = ()
    """The calls that share this one's card and will have run before it. Set only while that card is drawn."""
    is_follower: bool = False
    """It is asked about, or was approved, on the card of a call that runs before it."""
    asked_for_real_folder: bool = False
    """Its card showed a change to the real folder, so it makes that one, even if there are drafts by now."""
    card_id: str = ""
    """The approved card that cleared it, if any."""
    card_place: int = 0
    """Which of that card's calls it is."""
    keeper: Callable[["Context", Picture], Awaitable[Attachment]] | None = None
    """What `keep` calls."""

    async def keep(self, picture: Picture) -> Attachment:
        """Store a copy of the picture with the session, for a `Preview` or a result to show. Raises `ToolError`."""
        if self.keeper is None:
            raise ToolError(f"{picture.name} can't be shown: this call has no session to keep it in.")
        return await self.keeper(self, picture)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """What the caller attached to the request."""
        return self.turn.lineage.metadata

    def wait(self, on: Awaited) -> Wait:
        return Wait(new_id(), on, self.session.id, self.call, self.turn)


@dataclass(frozen=True, slots=True)
class Output:
    """A tool's answer, where text alone won't do."""

    content: str = ""
    failed: bool = False
    attachments: tuple[Attachment, ...] = ()
    ops: Sequence[Op] = ()
    """Written in the same commit as the result."""
    park: Wait | None = None
    """The result comes later, as a `Settled` input for this wait."""


class Tool(Protocol):
    """Something that an agent can call. The loop parses a call, the gate has it assessed, and only then does it run."""

    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> ToolSpec: ...

    @property
    def hidden(self) -> bool:
        """Only Sayso's own direct calls reach it; no model does."""

    def parse(self, arguments: str) -> dict[str, Any]:
        """Validated arguments. Raises `ToolError`."""

    async def assess(self, context: Context, arguments: dict[str, Any]) -> Assessment:
        """The tool's own view of a call, for the gate. It must change nothing."""

    async def run(self, context: Context, arguments: dict[str, Any]) -> Output:
        """Carry out a call that has passed the gate."""
