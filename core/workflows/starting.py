"""How a workflow's run starts. This is all that other subjects know of workflows."""

import json
import time
from dataclasses import replace
from typing import Any

from ..agents.spec import AgentSpec
from ..contracts.ids import new_id
from ..contracts.inbox import Ask
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Open, Store
from ..contracts.tools import ToolError
from ..contracts.turns import Source, Turn
from ..contracts.workflow import Workflow
from ..store.codec import MAX_LEVELS, is_too_deep
from ..text.markup import clip
from .runs import MAX_VALUE, RUNS, WorkflowRun, run_id_in


def definition(agent: AgentSpec | None, name: str) -> Workflow:
    """The agent's workflow of this name. Raises `ToolError` if it has none."""
    known = agent.workflows if agent else {}
    if name not in known:
        broken = agent.broken if agent else ""
        raise ToolError(broken or f"There is no workflow {clip(name, 60)!r}. There are: {', '.join(known) or 'none'}.")
    return known[name]


def start(workflow: Workflow, place: Session, turn: Turn, value: Any, run_id: str = "") -> tuple[WorkflowRun, list[Op]]:
    """Gives a new run and the operations that start it.

    A run has a session of its own, so the chat goes on beside it, and `/new` doesn't end it.
    """
    metadata = turn.lineage.metadata
    for name, given in (("input", value), ("metadata", metadata)):
        if len(json.dumps(given)) > MAX_VALUE:
            raise ToolError(f"The {name} is over the limit of {MAX_VALUE:,} characters.")
        if is_too_deep(given):
            raise ToolError(f"The {name} is nested more than {MAX_LEVELS} deep.")
    workflow_run = WorkflowRun(
        run_id or new_id()[:10], workflow.name, place, turn.person, value, time.time(), metadata=metadata
    )
    session = replace(place, id=workflow_run.session_id, root="", title=f"Workflow {workflow.name}", kind="workflow")
    turn = replace(
        turn,
        source=Source("workflow", workflow.name),
        lineage=replace(turn.lineage, unattended=True),
        driver="workflow",
        workflow_run=workflow_run.id,
        quiet=True,
    )
    return workflow_run, [Open(session), workflow_run.stored(expect=0), Ingest(session.id, Ask(turn, ()))]


def read_input(text: str) -> Any:
    """What a person typed after a workflow's name: a JSON object, or else the text."""
    if not text.lstrip().startswith("{"):
        return text.strip()
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The input starts like JSON, but isn't: {error}.") from None


async def started_with(store: Store, session_id: str) -> str | None:
    """The input of the run in this session, as text. Empty if its record is gone, and None for any other session."""
    run_id = run_id_in(session_id)
    if not run_id:
        return None
    workflow_run = await RUNS.get(store, run_id)
    if workflow_run is None:
        return ""
    given = workflow_run.input
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
