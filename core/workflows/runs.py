"""The stored record of a workflow's run."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..contracts.inbox import Settled
from ..contracts.journal import Parked
from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Store
from ..contracts.turns import Wait
from ..contracts.verbatim import Verbatim
from ..contracts.workflow import Action
from ..loop.state import State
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


async def _is_of_a_running_workflow(store: Store, session: Session) -> bool:
    """Whether the session is one in which a run prompts the agent, and to which a later step may come back."""
    run_id = run_id_in(session.root)
    run = await RUNS.get(store, run_id) if run_id else None
    return run is not None and run.status == "running"


def sleep_timer(wait: Wait, until: float) -> Ingest:
    return Ingest(wait.session, Settled(wait, "ok"), until, f"sleep:{wait.session}")


async def _timers(store: Store, skipped: Collection[str]) -> list[Op]:
    """The timer of each run that sleeps, worked out from when its journal says that the sleep began."""
    ops: list[Op] = []
    for run in (await RUNS.find(store)).values():
        if run.status != "running" or run.session_id in skipped:
            continue
        journal = await store.journal(run.session_id)
        parked = {entry.call_id: entry.at for _, entry in journal if isinstance(entry, Parked)}
        for call_id, call in State.of(journal).calls.items():
            if call.wait and call.wait.on == "timer":
                duration = json.loads(call.call.arguments)["duration"]
                ops.append(sleep_timer(call.wait, parked[call_id] + duration))
    return ops


RUNS = Table(
    "workflow_run",
    WorkflowRun,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="stopped with its session",
    needs_session=_is_of_a_running_workflow,
    timers=_timers,
)
"""Scoped to the run's session, and tagged with the instance."""


def run_id_in(session_id: str) -> str:
    """The id of the run whose session this is. Empty for any other session."""
    return session_id.removeprefix(_SESSION_PREFIX) if session_id.startswith(_SESSION_PREFIX) else ""
