"""Tells the words that a requester wrote from those that others or a model put before the agent."""

import itertools
from collections.abc import AsyncIterator

from ..contracts.journal import Began, Said
from ..contracts.others_words import FORWARDED, FROM_AN_APP
from ..contracts.tools import Context
from ..contracts.turns import Turn
from ..loop.engine import Engine
from ..loop.journals import entries
from ..schedules.lookups import started_by_unread_job, text_if_read
from ..workflows.starting import started_with

_ANOTHERS_FROM_HERE = (FORWARDED, FROM_AN_APP, ">>> ")
"""What starts a forwarded message, an app's text, and Discord's quote of all that follows."""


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
    root = context.session.root_id
    workflow_input = await started_with(store, root)
    if workflow_input is not None:
        yield "" if await started_by_unread_job(store, root) else "\n".join(own_lines(workflow_input))
        async for _, entry in entries(store, root):  # In a run's own session, only answers to its questions are said.
            if isinstance(entry, Said) and identity(entry.person.id) == identity(context.person.id):
                yield "\n".join(own_lines(entry.text))
        return
    if context.turn.lineage.job:
        job_text = await text_if_read(store, context.turn.lineage.job)
        if job_text is not None:
            yield "\n".join(own_lines(job_text))
        return
    typed = False
    async for _, entry in entries(store, root):
        if isinstance(entry, Began):
            typed = is_typed(entry.turn)
        elif isinstance(entry, Said) and typed and identity(entry.person.id) == identity(context.person.id):
            yield "\n".join(own_lines(entry.text))
