"""A workflow run's stored progress, and how one starts."""

import json
import time
from dataclasses import dataclass, field, replace
from typing import Any

from ..agents.spec import AgentSpec
from ..contracts.ids import new_id
from ..contracts.inbox import Ask
from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Open
from ..contracts.tools import ToolError
from ..contracts.turns import Source, Turn
from ..contracts.verbatim import Verbatim
from ..contracts.workflow import Action, Workflow
from ..store.table import Table
from ..text.markup import clip

MAX_VALUE = 1_000_000
"""Characters of JSON in a run's input, and in each step's result."""


@dataclass(frozen=True, slots=True)
class WorkflowRun:
    id: str
    workflow: Verbatim
    place: Session
    person: Person
    input: Any
    started: float
    status: Verbatim = "running"
    """Then "done", "failed" or "stopped"."""
    step: Verbatim = ""
    action: Action | None = None
    """What the step is waiting for. None while its own code runs."""
    results: dict[str, Any] = field(default_factory=dict)
    finished: tuple[tuple[Verbatim, float], ...] = ()
    """Each finished step, with the time."""
    output: str = ""
    """Its answer, or why it failed, as Markdown."""

    @property
    def session_id(self) -> str:
        return f"workflow-{self.id}"

    @property
    def state(self) -> str:
        if self.status != "running":
            return self.status if self.status == "done" else f"{self.status} at {self.step or 'the start'}"
        return f"at {self.step or 'the start'}" + (f" ({self.action.kind})" if self.action else "")

    def stored(self, expect: int | None = None) -> Op:
        return RUNS.put(self.id, self, scope=self.session_id, tag=self.place.instance, at=self.started, expect=expect)


RUNS = Table("workflow_run", WorkflowRun)
"""Scoped to the run's session, and tagged with the instance."""


def definition(agent: AgentSpec | None, name: str) -> Workflow:
    known = agent.workflows if agent else {}
    if name not in known:
        broken = agent.broken if agent else ""
        raise ToolError(broken or f"There is no workflow {clip(name, 60)!r}. There are: {', '.join(known) or 'none'}.")
    return known[name]


def start(workflow: Workflow, place: Session, turn: Turn, value: Any, run_id: str = "") -> tuple[WorkflowRun, list[Op]]:
    """A run has a session of its own, so the chat goes on beside it, and `/new` doesn't end it."""
    if len(json.dumps(value)) > MAX_VALUE:
        raise ToolError(f"The input is over the limit of {MAX_VALUE:,} characters.")
    progress = WorkflowRun(run_id or new_id()[:10], workflow.name, place, turn.person, value, time.time())
    session = replace(place, id=progress.session_id, root="", title=f"Workflow {workflow.name}", kind="workflow")
    turn = replace(
        turn,
        source=Source("workflow", workflow.name),
        lineage=replace(turn.lineage, unattended=True),
        driver="workflow",
        workflow_run=progress.id,
        quiet=True,
    )
    return progress, [Open(session), progress.stored(expect=0), Ingest(session.id, Ask(turn, ()))]


def read_input(text: str) -> Any:
    """What a person typed after a workflow's name: a JSON object, or else the text."""
    if not text.lstrip().startswith("{"):
        return text.strip()
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The input starts like JSON, but isn't: {error}.") from None
