"""A session's journal as turns, each with its steps, timings and cost."""

from dataclasses import dataclass, field

from ...core.contracts.calls import ToolCall
from ...core.contracts.journal import (
    Began,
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
from ...core.contracts.store import Store
from ...core.contracts.usage import Usage
from ...core.drafts.drafts import DRIVER
from ...core.loop.journals import entries
from ...core.providers.usage import total
from ...core.text.invisible import visible
from ...core.text.markup import unescape
from .replies import shortened


@dataclass(slots=True)
class TimelineItem:
    """One row of a turn as the console shows it, such as a message, a model call or a tool call."""

    kind: str
    name: str
    at: float
    text: str = ""
    arguments: str = ""
    status: str = ""
    took: float = 0.0
    waited: float = 0.0
    """Seconds parked on a card, a task or a timer."""
    usage: Usage | None = None


@dataclass(slots=True)
class Timeline:
    """One turn as the console shows it."""

    number: int
    person: str
    through: str
    at: float
    ending: str = "running"
    steps: list[TimelineItem] = field(default_factory=list)


def usage_of(turns: list[Timeline]) -> Usage:
    return total([step.usage for turn in turns for step in turn.steps if step.usage])


async def read_turns(store: Store, session_id: str) -> list[Timeline]:
    reader = _Reader()
    async for _, entry in entries(store, session_id):
        reader.read(entry)
    return reader.turns


class _Reader:
    def __init__(self) -> None:
        self.turns: list[Timeline] = []
        self._calls: dict[str, TimelineItem] = {}
        self._parked: dict[str, float] = {}
        self._is_question = False
        """The open turn asks about a draft. Its steps are shown in the turn before it, which keeps its own ending."""

    def read(self, entry: Entry) -> None:
        match entry:
            case Began(turn) if turn.driver == DRIVER and self.turns:
                self._is_question = True
            case Began(turn):
                self._is_question = False
                self.turns.append(Timeline(len(self.turns) + 1, turn.person.label, turn.label, entry.at))
            case Said():
                files = (f"Attached: {file.path}" for file in entry.attachments)
                self._add(TimelineItem("said", entry.person.label, entry.at, "\n".join([entry.text, *files]).strip()))
            case Notice(text):
                self._add(TimelineItem("notice", "Sayso", entry.at, text))
            case Summary(text):
                self._add(TimelineItem("model", "Summary", entry.at, text, usage=entry.usage))
            case Resumed():
                self._add(TimelineItem("notice", "Sayso", entry.at, "Picked up after an interruption."))
            case Reply():
                self._add(TimelineItem("model", entry.origin, entry.at, entry.text, took=entry.took, usage=entry.usage))
                for call in entry.calls:
                    self._open(call, entry.at)
            case Direct(call):
                self._open(call, entry.at)
            case Parked(call_id) if call_id in self._calls:
                self._calls[call_id].status, self._parked[call_id] = "waiting", entry.at
            case Started(call_id) if call_id in self._calls:
                self._go_on(call_id, entry.at).status = "running"
            case Result(call_id) if call_id in self._calls:
                step = self._go_on(call_id, entry.at)
                step.status, step.took, step.text = entry.status, entry.took, shortened(entry.content)
            case Ended(ending, output) if self.turns:
                if not self._is_question:
                    self.turns[-1].ending = ending
                if output and ending in ("failed", "capped"):
                    self._add(TimelineItem("notice", "Sayso", entry.at, unescape(output)))

    def _add(self, step: TimelineItem) -> TimelineItem:
        if not self.turns:  # Such as an announcement, in a chat where nobody has written yet.
            self.turns.append(Timeline(1, "Sayso", "", step.at, "done"))
        step.text = shortened(step.text)
        self.turns[-1].steps.append(step)
        return step

    def _open(self, call: ToolCall, at: float) -> None:
        arguments = visible(shortened(call.arguments))
        self._calls[call.id] = self._add(TimelineItem("tool", call.name, at, arguments=arguments, status="queued"))

    def _go_on(self, call_id: str, at: float) -> TimelineItem:
        self._calls[call_id].waited += at - self._parked.pop(call_id, at)
        return self._calls[call_id]
