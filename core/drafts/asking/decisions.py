"""Keeps a program's request waiting until the draft that it left is decided."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...contracts.calls import Status, ToolCall
from ...contracts.cards import APPLY_DRAFT
from ...contracts.people import Person
from ...contracts.sessions import Session
from ...contracts.store import Op, Store
from ...contracts.turns import KeptResult, Outcome
from ...contracts.verbatim import Verbatim
from ...loop.outcomes import continued
from ...store.table import Table


@dataclass(frozen=True, slots=True)
class DraftDecision:
    """What became of the draft that a request left when its turn ended."""

    person: Person
    session: Verbatim = ""
    """The session in which the request ran."""
    root: Verbatim = ""
    """The session whose draft it is. That is another one if the request was for a task."""
    status: Status = "waiting"
    text: str = ""
    stopped: bool = False
    asked: bool = False
    """The draft has been put to the gate since the request's turn ended, with all that this turn did."""
    answer: str = ""
    """What the agent said last, if it had to mend the draft."""
    iterations: int = 0
    """The model calls that mending took."""

    def added_to(self, outcome: Outcome) -> Outcome:
        """The request's outcome, with applying the draft as its last call."""
        applying = Outcome(
            ending="stopped" if self.stopped else outcome.ending,
            output=self.answer if self.answer and outcome.ending == "done" else outcome.output,
            iterations=self.iterations,
            tool_calls=((ToolCall("draft", APPLY_DRAFT, "{}"), self.status),),
            results=(KeptResult(self.text),),
        )
        return continued(outcome, applying)


DECISIONS = Table(
    "draft_decision",
    DraftDecision,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="stopped with its session",
)
"""By the request's ticket, and scoped to its session. While it waits, it is tagged with its `root`."""


async def waiting_for(store: Store, session: Session) -> dict[str, DraftDecision]:
    """The requests that wait for the draft in which this session works, by ticket."""
    return await DECISIONS.find(store, tag=session.root_id)


async def claim(store: Store, session: Session) -> list[Op]:
    """The operations that note the waiting requests as asked about. They conflict if another session does so first."""
    rows = await DECISIONS.rows(store, tag=session.root_id)
    return [DECISIONS.rewrite(record, replace(decision, asked=True)) for record, decision in rows]


def stored(decisions: Mapping[str, DraftDecision]) -> list[Op]:
    """The operations that store these decisions, each under its ticket."""
    ops: list[Op] = []
    for ticket, decision in decisions.items():
        tag = decision.root if decision.status == "waiting" else ""
        ops.append(DECISIONS.put(ticket, decision, scope=decision.session, tag=tag))
    return ops


def ended(waiting: Mapping[str, DraftDecision], status: Status, text: str, *, stopped: bool = False) -> list[Op]:
    """The operations that end these requests, with this status and text as the result of applying."""
    return stored(
        {ticket: replace(decision, status=status, text=text, stopped=stopped) for ticket, decision in waiting.items()}
    )
