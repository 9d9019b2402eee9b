"""What the chat, HTTP and the console share: adding a job, starting its work, and showing it as JSON."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ....core.contracts.inbox import Ask
from ....core.contracts.people import Person
from ....core.contracts.sessions import Session
from ....core.contracts.store import Conflict, Ingest, Op
from ....core.contracts.turns import Turn
from ....core.schedules.jobs import Change, Job, Jobs, Kind, Occurrence
from ....core.schedules.occurrences import delivery_of, occurrences_of, unsent_of, why_skipped
from ....core.text.markup import portable
from ....core.workflows.starting import definition, read_input, start
from ...daemon.app import App
from ...sdk.handlers import for_handler

DONE = {"pause": "Paused", "resume": "Resumed", "run": "Started", "remove": "Removed"}
"""The word for each change to a job, once it is made."""


def jobs_of(app: App) -> Jobs:
    return Jobs(app.store, app.settings.schedules, app.engine.zone)


async def add_job(
    app: App,
    place: Session,
    person: Person,
    when: str,
    text: str,
    kind: Kind,
    *,
    metadata: dict[str, Any] | None = None,
    approved: bool = False,
    asked_at: float | None = None,
    provisional: bool = False,
) -> tuple[Job, list[Op]]:
    """Gives a new job and the operations that store it. For a workflow, `text` is its name and then its input."""
    payload = None
    if kind == "workflow":
        text, rest = [*text.split(None, 1), "", ""][:2]
        text, payload = definition(app.engine.agents.get(place.agent), text).name, read_input(rest)
    return await jobs_of(app).create(
        place,
        person,
        when,
        text,
        kind,
        payload=payload,
        metadata=metadata,
        approved=approved,
        asked_at=asked_at,
        provisional=provisional,
    )


async def why_not_now(app: App, job_id: str) -> str:
    """Why a run that has just been asked for will be skipped. Empty if it will start."""
    job = await jobs_of(app).get(job_id)
    return await why_skipped(app.store, app.people, app.cards.waiting, job, time.time())


async def change_job(app: App, job_id: str, change: Change, by: Person) -> str:
    """Commits the change. Gives the reason if it is a run that will be skipped. Raises `ScheduleError`."""
    while True:
        ops = await jobs_of(app).change(job_id, change, by)
        why = await why_not_now(app, job_id) if change == "run" else ""
        with contextlib.suppress(Conflict):  # It fell due meanwhile: read it again.
            await app.engine.commit(ops)
            return why


async def start_handler(job: Job, turn: Turn) -> tuple[str, list[Op]]:
    """The `Starter` of a job that runs the agent's handler."""
    return job.session.id, [Ingest(job.session.id, Ask(for_handler(turn, job.payload), ()))]


async def start_workflow(app: App, job: Job, turn: Turn) -> tuple[str, list[Op]]:
    """The `Starter` of a job that runs a workflow."""
    workflow = definition(app.engine.agents.get(job.place.agent), job.text)
    workflow_run, ops = start(workflow, job.place, turn, job.payload)
    return workflow_run.session_id, ops


async def jobs_json(app: App, jobs: Sequence[Job], reader: Person) -> list[dict[str, Any]]:
    """Jobs with their latest runs, as the HTTP API and the console give them."""
    occurrences = {job.id: await occurrences_of(app.store, job) for job in jobs}
    unsent = await unsent_of(app.store, (job for job in jobs if occurrences[job.id]))
    return [_job_json(job, occurrences[job.id], unsent, reader) for job in jobs]


def _job_json(job: Job, occurrences: list[Occurrence], unsent: Mapping[str, str], reader: Person) -> dict[str, Any]:
    runs = [
        {
            "due": occurrence.due,
            "late": occurrence.late,
            "status": occurrence.status,
            "delivery": delivery_of(job, occurrence, unsent),
            "output": portable(occurrence.output),
        }
        for occurrence in occurrences
    ]
    return {
        "id": job.id,
        "instance": job.place.instance,
        "chat": job.place.address and job.place.address.key,
        "by": job.person.id,
        "kind": job.kind,
        "title": job.title,
        "text": job.text,
        "when": job.written,
        "zone": job.when.zone,
        "next": job.due,
        "state": job.state_in(reader.zone),
        "runs": runs,
    }
