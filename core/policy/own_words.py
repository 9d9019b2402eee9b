"""Tells the words that a requester wrote from those that others or a model put before the agent."""

import itertools
import json
from collections.abc import AsyncIterator

from ..contracts.journal import Began, Result, Said
from ..contracts.store import Op, Open, Store
from ..contracts.tools import Context
from ..contracts.turns import Turn
from ..loop.engine import Engine, LoopStep, Run
from ..loop.journals import entries
from ..schedules.jobs import JOBS, OCCURRENCES
from ..store.table import Table
from ..workflows.runs import RUNS

UNREAD_JOBS = Table("unread_job", bool, if_unreadable=lambda _: True)
"""The sessions of jobs whose text a model may have written and nobody saw on a card. Each is scoped to itself."""

_ANOTHERS_FROM_HERE = ("[Forwarded", ">>> ")
"""What starts a forwarded message, and Discord's quote of all that follows."""


def own_lines(text: str) -> list[str]:
    """The lines of a message that are neither quoted nor forwarded."""
    lines = itertools.takewhile(lambda line: not line.startswith(_ANOTHERS_FROM_HERE), text.splitlines())
    return [line for line in lines if not line.lstrip().startswith(">")]


def is_typed(turn: Turn) -> bool:
    """Whether the turn's messages are as its person sent them.

    A task's prompt is a model's, a job's holds its last answer, and an agent's code can put anything in one.
    """
    lineage = turn.lineage
    return turn.report_to is None and not (lineage.task_depth or lineage.job or lineage.prompted_by)


async def own_words(engine: Engine, context: Context) -> AsyncIterator[str]:
    """All that the requester wrote in this session, compacted parts included. A task has the words of its chat."""
    store, identity = engine.store, engine.directory.identity
    root = context.session.root or context.session.id
    if root.startswith("workflow-"):
        yield await _workflow_input(store, root)
        return
    if job_id := context.turn.lineage.job:
        job = await JOBS.get(store, job_id)
        if job and not await UNREAD_JOBS.get(store, job.session.id):
            yield "\n".join(own_lines(job.text))
        return
    typed = False
    async for _, entry in entries(store, root):
        if isinstance(entry, Began):
            typed = is_typed(entry.turn)
        elif isinstance(entry, Said) and typed and identity(entry.person.id) == identity(context.person.id):
            yield "\n".join(own_lines(entry.text))


async def _workflow_input(store: Store, session_id: str) -> str:
    """What the run was started with, unless a job gave it that and nobody read the job."""
    progress = await RUNS.get(store, session_id.removeprefix("workflow-"))
    started_by = await store.records(OCCURRENCES.kind, tag=session_id)
    if progress is None or any([await UNREAD_JOBS.get(store, occurrence.scope) for occurrence in started_by]):
        return ""
    given = progress.input
    return "\n".join(own_lines(given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)))


def unread_jobs(run: Run, step: LoopStep) -> list[str]:
    """The sessions of the jobs that a model's call makes in this step with no card, as a grant or a rule allows."""
    calls = (run.state.calls.get(entry.call_id) for entry in step.entries if isinstance(entry, Result))
    if not any(call and not (call.direct or call.card_id) for call in calls):
        return []
    return [op.session.id for op in step.ops if isinstance(op, Open) and op.session.kind == "job"]


async def note_unread_jobs(run: Run, step: LoopStep) -> list[Op]:
    return [UNREAD_JOBS.put(session, True, scope=session) for session in unread_jobs(run, step)]
