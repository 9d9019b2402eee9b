"""A session's journal as turns, each with its steps, timings and cost."""

from dataclasses import dataclass, field, replace
from typing import Literal

from ....core.contracts.calls import ToolCall
from ....core.contracts.journal import (
    Began,
    Cleared,
    Direct,
    Ended,
    Entry,
    Notice,
    Parked,
    Reply,
    Result,
    Resumed,
    Said,
    Started,
    Summary,
)
from ....core.contracts.people import Person
from ....core.contracts.turns import Turn, Wait
from ....core.contracts.usage import Usage
from ....core.drafts.drafts import DRIVER
from ....core.providers.usage import total
from ....core.text.invisible import visible
from ....core.text.markup import unescape

GIST = 300
"""Characters of a step's text, and of its arguments, that come with its turn. The rest is read when it is opened."""


@dataclass(slots=True, eq=False)
class TimelineItem:
    """One row of a turn as the console shows it, such as a message, a model call or a tool call."""

    kind: Literal["said", "notice", "model", "tool"]
    name: str
    at: float
    seq: int
    """The number of the entry that it comes from."""
    key: str
    """Names it in its session. A reply's calls share its `seq`."""
    turn: int = 0
    """The number of the turn that shows it."""
    text: str = ""
    text_seq: int | None = None
    """The number of the entry that has all of the text, where only its start is here."""
    person: Person | None = None
    usage: Usage | None = None
    took: float = 0.0

    # These are for a tool call.

    call_id: str = ""
    arguments: str = ""
    arguments_are_cut: bool = False
    status: str = ""
    waited: float = 0.0
    """Seconds parked on a card, a question, a task or a timer."""
    parked_at: float | None = None
    awaited: tuple[str, ...] = ()
    """The `ref` of each wait that it has parked on."""
    continues: "TimelineItem | None" = None
    """The call that this one carries on, whose wait outlasted its turn."""
    continued_by: "TimelineItem | None" = None

    @property
    def outcome(self) -> "TimelineItem":
        """The last of the calls that carry this one on, or else this one."""
        item = self
        while item.continued_by:
            item = item.continued_by
        return item


@dataclass(slots=True)
class Timeline:
    """One turn as the console shows it."""

    number: int
    seq: int
    """The number of its first entry."""
    person: Person | None
    through: str
    at: float
    ending: str = "running"
    steps: list[TimelineItem] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return total([step.usage for step in self.steps if step.usage])


@dataclass(frozen=True, slots=True)
class LeftWaiting:
    """A call whose turn ended while it waited."""

    step: TimelineItem
    call: ToolCall
    wait: Wait
    """Its own, or that of the call whose card decides it too."""


def text_of(entry: Entry) -> str:
    """What the console shows as the text of an entry."""
    match entry:
        case Said():
            files = (f"Attached: {file.path}" for file in entry.attachments)
            quoted = (f"> {line}" for line in entry.quote.splitlines())
            return "\n".join([entry.text, *files, *quoted]).strip()
        case Notice(text) | Summary(text) | Reply(text) | Result(_, text):
            return text
        case Resumed():
            return "Picked up after an interruption."
        case Ended(_, output):
            return unescape(output)
    return ""


def calls_in(entry: Entry) -> tuple[ToolCall, ...]:
    if isinstance(entry, Direct):
        return (entry.call,)
    return entry.calls if isinstance(entry, Reply) else ()


class Timelines:
    """The turns of one session. It is given the journal's entries in order, and can be given later ones at any time."""

    def __init__(self) -> None:
        self.turns: list[Timeline] = []
        self.step_count = 0
        self.seconds = 0.0
        """Time spent in models and tools."""
        self.left_waiting: list[LeftWaiting] = []
        self._calls: dict[str, TimelineItem] = {}
        """The calls of the open turn."""
        self._waits: dict[str, tuple[ToolCall, Wait]] = {}
        """What each of them is parked on."""
        self._opening: Turn | None = None
        """The turn that has just begun, until it has an entry other than a direct call."""
        self._is_question = False
        """The open turn asks about a draft. Its steps are shown in the turn before it, which keeps its own ending."""

    def read(self, seq: int, entry: Entry) -> None:
        match entry:
            case Began(turn):
                self._begin(seq, turn, entry.at)
            case Said():
                self._add("said", "", seq, entry).person = entry.person
            case Notice() | Resumed():
                self._add("notice", "Sayso", seq, entry)
            case Summary():
                self._add("model", "Summary", seq, entry).usage = entry.usage
            case Reply():
                step = self._add("model", entry.origin, seq, entry)
                step.took, step.usage = entry.took, entry.usage
                self.seconds += entry.took
                for place, call in enumerate(entry.calls):
                    self._open(call, seq, place, entry)
            case Direct(call):
                self._carry_on(self._open(call, seq, 0, entry), entry)
            case Parked(call_id) | Cleared(call_id) | Started(call_id) | Result(call_id) if call_id in self._calls:
                self._move_on(self._calls[call_id], seq, entry)
            case Ended() if self.turns:
                self._end(seq, entry)
        if not isinstance(entry, Began | Direct):
            self._opening = None

    def _begin(self, seq: int, turn: Turn, at: float) -> None:
        self._opening, self._calls, self._waits = turn, {}, {}
        self._is_question = turn.driver == DRIVER and bool(self.turns)
        if not self._is_question:
            self.turns.append(Timeline(len(self.turns) + 1, seq, turn.person, turn.label, at))

    def _end(self, seq: int, entry: Ended) -> None:
        if not self._is_question:
            self.turns[-1].ending = entry.ending
        if entry.output and entry.ending in ("failed", "capped"):
            self._add("notice", "Sayso", seq, entry)

    def _add(self, kind: Literal["said", "notice", "model"], name: str, seq: int, entry: Entry) -> TimelineItem:
        step = TimelineItem(kind, name, entry.at, seq, str(seq))
        _give_text(step, seq, entry)
        return self._append(step)

    def _open(self, call: ToolCall, seq: int, place: int, entry: Entry) -> TimelineItem:
        step = TimelineItem("tool", call.name, entry.at, seq, f"{seq}.{place}", call_id=call.id, status="queued")
        step.arguments, step.arguments_are_cut = visible(call.arguments[:GIST]), len(call.arguments) > GIST
        self._calls[call.id] = step
        return self._append(step)

    def _append(self, step: TimelineItem) -> TimelineItem:
        if not self.turns:  # Such as an announcement, in a chat where nobody has written yet.
            self.turns.append(Timeline(1, step.seq, None, "", step.at, "done"))
        step.turn = len(self.turns)
        self.turns[-1].steps.append(step)
        self.step_count += 1
        return step

    def _move_on(self, step: TimelineItem, seq: int, entry: Parked | Cleared | Started | Result) -> None:
        if isinstance(entry, Parked):
            return self._park(step, entry.wait, entry.at)
        waiting = self._waits.pop(step.call_id, None)
        if waiting and isinstance(entry, Result) and entry.status == "waiting":
            self.left_waiting.append(LeftWaiting(step, *waiting))
        else:
            _stop_waiting(step, entry.at)
        if isinstance(entry, Result):
            step.status, step.took = entry.status, entry.took
            self.seconds += entry.took
            _give_text(step, seq, entry)
        else:
            step.status = "running" if isinstance(entry, Started) else "queued"
        return None

    def _park(self, step: TimelineItem, wait: Wait, at: float) -> None:
        """The calls that are decided on the same card wait along with it."""
        step.awaited = (*step.awaited, wait.ref)
        followers = ((self._calls.get(follower.call.id), follower.call) for follower in wait.followers)
        for waiting, call in ((step, wait.call), *followers):
            if waiting:
                _stop_waiting(waiting, at)
                waiting.status, waiting.parked_at = "waiting", at
                self._waits[waiting.call_id] = (call, wait)

    def _carry_on(self, step: TimelineItem, entry: Direct) -> None:
        """Joins a call that the loop has made again to the one that was left waiting."""
        for left in self.left_waiting:
            if self._opening and _is_made_again(left, self._opening, entry):
                self.left_waiting.remove(left)
                _stop_waiting(left.step, entry.at)
                left.step.continued_by, step.continues = step, left.step
                return


def _is_made_again(left: LeftWaiting, turn: Turn, entry: Direct) -> bool:
    """Earlier releases didn't note which call one stands for, so the same call on the same terms is taken for it."""
    has_same_terms = turn == replace(left.wait.turn, id=turn.id, part_of=left.wait.turn.incident)
    is_same_call = (entry.call.name, entry.call.arguments) == (left.call.name, left.call.arguments)
    return has_same_terms and is_same_call and entry.stands_for in ("", left.call.id)


def _give_text(step: TimelineItem, seq: int, entry: Entry) -> None:
    text = text_of(entry)
    step.text, step.text_seq = text[:GIST], seq if len(text) > GIST else None


def _stop_waiting(step: TimelineItem, at: float) -> None:
    if step.parked_at is not None:
        step.waited, step.parked_at = step.waited + at - step.parked_at, None
