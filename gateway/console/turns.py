"""A session's journal as turns, each with its steps, timings and cost."""

from dataclasses import dataclass, field

from core.contracts import messages as m
from core.contracts.store import Store
from core.markup import unescape
from core.transcript import entries
from core.usage import total
from gateway.card_view import visible

MAX_SHOWN = 20_000
"""Characters of one step. `sayso sessions export` gives all of it."""


@dataclass(slots=True)
class Step:
    kind: str
    name: str
    at: float
    text: str = ""
    arguments: str = ""
    status: str = ""
    took: float = 0.0
    waited: float = 0.0
    """Seconds parked on a card, a task or a timer."""
    usage: m.Usage | None = None


@dataclass(slots=True)
class Turn:
    number: int
    person: str
    through: str
    at: float
    ending: str = "running"
    steps: list[Step] = field(default_factory=list)


def usage_of(turns: list[Turn]) -> m.Usage:
    return total([step.usage for turn in turns for step in turn.steps if step.usage])


async def read_turns(store: Store, session_id: str) -> list[Turn]:
    reader = _Reader()
    async for _, entry in entries(store, session_id):
        reader.read(entry)
    return reader.turns


class _Reader:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._calls: dict[str, Step] = {}
        self._parked: dict[str, float] = {}

    def read(self, entry: m.Entry) -> None:
        match entry:
            case m.Began(turn):
                self.turns.append(Turn(len(self.turns) + 1, turn.person.label, turn.label, entry.at))
            case m.Said():
                files = (f"Attached: {file.path}" for file in entry.attachments)
                self._add(Step("said", entry.person.label, entry.at, "\n".join([entry.text, *files]).strip()))
            case m.Notice(text):
                self._add(Step("notice", "Sayso", entry.at, text))
            case m.Summary(text):
                self._add(Step("model", "Summary", entry.at, text, usage=entry.usage))
            case m.Resumed():
                self._add(Step("notice", "Sayso", entry.at, "Picked up after an interruption."))
            case m.Reply():
                self._add(Step("model", entry.origin, entry.at, entry.text, took=entry.took, usage=entry.usage))
                for call in entry.calls:
                    self._open(call, entry.at)
            case m.Direct(call):
                self._open(call, entry.at)
            case m.Parked(call_id) if call_id in self._calls:
                self._calls[call_id].status, self._parked[call_id] = "waiting", entry.at
            case m.Started(call_id) if call_id in self._calls:
                self._go_on(call_id, entry.at).status = "running"
            case m.Result(call_id) if call_id in self._calls:
                step = self._go_on(call_id, entry.at)
                step.status, step.took, step.text = entry.status, entry.took, shortened(entry.content)
            case m.Ended(ending, output) if self.turns:
                self.turns[-1].ending = ending
                if output and ending in ("failed", "capped"):
                    self._add(Step("notice", "Sayso", entry.at, unescape(output)))

    def _add(self, step: Step) -> Step:
        if not self.turns:  # Such as an announcement, in a chat where nobody has written yet.
            self.turns.append(Turn(1, "Sayso", "", step.at, "done"))
        step.text = shortened(step.text)
        self.turns[-1].steps.append(step)
        return step

    def _open(self, call: m.ToolCall, at: float) -> None:
        arguments = visible(shortened(call.arguments))
        self._calls[call.id] = self._add(Step("tool", call.name, at, arguments=arguments, status="queued"))

    def _go_on(self, call_id: str, at: float) -> Step:
        self._calls[call_id].waited += at - self._parked.pop(call_id, at)
        return self._calls[call_id]


def shortened(text: str, command: str = "sayso sessions export") -> str:
    """As much of the text as a page shows, and the command that gives the rest."""
    if len(text) <= MAX_SHOWN:
        return text
    return f"{text[:MAX_SHOWN]}\n… and {len(text) - MAX_SHOWN:,} more characters, which `{command}` gives"
