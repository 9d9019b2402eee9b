"""Jobs and workflow runs as the chat, HTTP, the command line and `agent.py` ask for them."""

import logging
from typing import Any

from ....core.agents.triggers import Cron, job_id_of
from ....core.contracts.inbox import Ask
from ....core.contracts.people import Person
from ....core.contracts.sessions import Session
from ....core.contracts.store import Ingest, Op
from ....core.contracts.turns import Turn
from ....core.schedules.jobs import DECLARER, JOBS, Job, Kind
from ....core.schedules.when import ScheduleError
from ....core.text.markup import portable
from ....core.workflows.runs import WorkflowRun, definition, read_input
from ...daemon.app import App
from ...sdk.chats import reachable, session_in
from ...sdk.handlers import for_handler
from ...sdk.messages import CantAsk, check_id
from ...sdk.views import plain_error

log = logging.getLogger(__name__)


async def place_of(app: App, agent: str, instance_id: str, deliver: str, default_id: str) -> Session:
    """An instance, and the chat that hears of its work. By default, the instance is that chat's."""
    try:
        address = await reachable(app, deliver) if deliver else None
    except ValueError as error:
        raise CantAsk(400, str(error)) from None
    instance_id = instance_id or ((await session_in(app.router, address)).instance_id if address else default_id)
    check_id(instance_id)
    return Session("", agent, instance_id, address)


async def add_job(
    app: App, place: Session, person: Person, when: str, text: str, kind: Kind, *, approved: bool = False
) -> tuple[Job, list[Op]]:
    """For a workflow, `text` is its name and then its input."""
    payload = None
    if kind == "workflow":
        text, rest = [*text.split(None, 1), "", ""][:2]
        text, payload = definition(app.engine.agents.get(place.agent), text).name, read_input(rest)
    return await app.jobs.create(place, person, when, text, kind, payload=payload, approved=approved)


async def start_handler(job: Job, turn: Turn) -> tuple[str, list[Op]]:
    return job.session.id, [Ingest(job.session.id, Ask(for_handler(turn, job.payload), ()))]


async def declare_crons(app: App) -> None:
    """Make the stored jobs agree with the cron triggers. An unchanged one keeps its timer, and so its catch-up run."""
    agents = app.engine.agents
    wanted = {job_id_of(name, cron): (name, cron) for name, agent in agents.items() for cron in agent.crons}
    for record in await app.store.records(JOBS.kind, tag="declared"):
        job = await app.jobs.get(record.key)
        # A broken agent.py says nothing about its triggers.
        broken = job.place.agent in agents and agents[job.place.agent].broken
        if job.damaged or not (wanted.pop(job.id, None) or broken):
            await app.engine.commit(await app.jobs.change(job.id, "remove", DECLARER))
    for job_id, (name, cron) in wanted.items():
        try:
            await app.engine.commit(await _declare(app, job_id, name, cron))
        except (ScheduleError, CantAsk) as error:
            log.error("The cron trigger %s of %s was not scheduled: %s", cron.name, name, error)


async def _declare(app: App, job_id: str, agent: str, cron: Cron) -> list[Op]:
    place = await place_of(app, agent, cron.id, cron.deliver, f"cron:{cron.name}")
    kind: Kind = "workflow" if cron.workflow else "prompt" if cron.prompt else "handler"
    when, text = f"{cron.when} {cron.zone}", cron.workflow or cron.prompt
    name = "" if cron.name == "cron" and text else cron.name
    return (await app.jobs.create(place, DECLARER, when, text, kind, name=name, job_id=job_id, payload=cron.payload))[1]


async def job_json(app: App, job: Job) -> dict[str, Any]:
    runs = [
        {
            "due": o.due,
            "late": o.late,
            "status": o.status,
            "delivery": await app.occurrences.delivery(job, o),
            "output": portable(o.output),
        }
        for o in await app.occurrences.of(job)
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
        "state": job.state,
        "runs": runs,
    }


def run_json(run: WorkflowRun) -> dict[str, Any]:
    return {
        "id": run.id,
        "workflow": run.workflow,
        "instance": run.place.instance,
        "by": run.person.id,
        "started": run.started,
        "status": run.status,
        "state": run.state,
        "step": run.step,
        "waiting_for": run.action.kind if run.action and run.status == "running" else None,
        "input": run.input,
        "results": run.results,
        "output": portable(run.output),
        "error": plain_error(run.output) if run.status == "failed" else None,
    }
