"""Keeps a program's request waiting until the draft that it left is decided."""

from dataclasses import dataclass

from ..contracts.calls import Status, ToolCall
from ..contracts.people import Person
from ..contracts.store import Op, Store
from ..contracts.turns import KeptResult, Outcome
from ..loop.outcomes import continued
from ..store.table import Table
from .tools import APPLY


@dataclass(frozen=True, slots=True)
class DraftDecision:
    """What became of the draft that a request left when its turn ended."""

    person: Person
    status: Status = "waiting"
    text: str = ""
    stopped: bool = False
    answer: str = ""
    """What the agent said last, if it had to mend the draft."""

    def added_to(self, outcome: Outcome) -> Outcome:
        """The request's outcome, with applying the draft as its last call."""
        ending = "stopped" if self.stopped else outcome.ending
        applying = ((ToolCall("draft", APPLY, "{}"), self.status),)
        return continued(outcome, Outcome(ending, self.answer or outcome.output, 0, applying, (KeptResult(self.text),)))


DECISIONS = Table(
    "draft_decision",
    DraftDecision,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="stopped with its session",
)
"""By the request's ticket. Scoped to the session, and tagged with the status."""


def stored(ticket: str, session_id: str, decision: DraftDecision) -> Op:
    return DECISIONS.put(ticket, decision, scope=session_id, tag=decision.status)


async def waiting_in(store: Store, session_id: str) -> dict[str, DraftDecision]:
    return await DECISIONS.find(store, scope=session_id, tag="waiting")
