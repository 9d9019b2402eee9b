"""The stored record of a workflow's run."""

from dataclasses import dataclass, field
from typing import Any

from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Op
from ..contracts.verbatim import Verbatim
from ..contracts.workflow import Action
from ..store.table import Table

_SESSION_PREFIX = "workflow-"
MAX_VALUE = 1_000_000
"""Characters of JSON in a run's input, in its metadata, and in each step's result."""


@dataclass(frozen=True, slots=True)
class WorkflowRun:
    """One run of a workflow: what it was given, how far it has come, and what its steps gave."""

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
    metadata: dict[str, Any] = field(default_factory=dict)
    """What it was started with, to show and to recognise a retry. Its turns carry their own copy."""

    @property
    def session_id(self) -> str:
        return _SESSION_PREFIX + self.id

    @property
    def state(self) -> str:
        if self.status != "running":
            return self.status if self.status == "done" else f"{self.status} at {self.step or 'the start'}"
        return f"at {self.step or 'the start'}" + (f" ({self.action.kind})" if self.action else "")

    def stored(self, expect: int | None = None) -> Op:
        return RUNS.put(self.id, self, scope=self.session_id, tag=self.place.instance, at=self.started, expect=expect)


RUNS = Table("workflow_run", WorkflowRun)
"""Scoped to the run's session, and tagged with the instance."""


def run_id_in(session_id: str) -> str:
    """The id of the run whose session this is. Empty for any other session."""
    return session_id.removeprefix(_SESSION_PREFIX) if session_id.startswith(_SESSION_PREFIX) else ""
