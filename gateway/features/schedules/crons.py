"""Keeps a stored job for each `Cron` trigger in the agents' code."""

import logging

from ....core.contracts.store import Op
from ....core.schedules.cron import Cron, job_id_of
from ....core.schedules.errors import ScheduleError
from ....core.schedules.jobs import DECLARER, JOBS, Kind
from ...daemon.app import App
from ...sdk.messages import CantAsk
from ...sdk.places import place_of
from .jobs import jobs_of

log = logging.getLogger(__name__)


async def declare_crons(app: App) -> None:
    """Make the stored jobs agree with the cron triggers. An unchanged one keeps its timer, and so its catch-up run."""
    agents, jobs = app.engine.agents, jobs_of(app)
    wanted = {job_id_of(name, cron): (name, cron) for name, agent in agents.items() for cron in agent.crons}
    for record in await app.store.records(JOBS.kind, tag="declared"):
        job = await jobs.get(record.key)
        # A broken agent.py says nothing about its triggers.
        broken = job.place.agent in agents and agents[job.place.agent].broken
        if job.damaged or not (wanted.pop(job.id, None) or broken):
            await app.engine.commit(await jobs.change(job.id, "remove", DECLARER))
    for job_id, (name, cron) in wanted.items():
        try:
            await app.engine.commit(await _declare(app, job_id, name, cron))
        except (ScheduleError, CantAsk) as error:
            log.error("The cron trigger %s of %s was not scheduled: %s", cron.name, name, error)


async def _declare(app: App, job_id: str, agent: str, cron: Cron) -> list[Op]:
    place = await place_of(app, agent, cron.id, cron.deliver, f"cron:{cron.name}")
    kind: Kind = "handler"
    if cron.workflow:
        kind = "workflow"
    elif cron.prompt:
        kind = "prompt"
    when, text = f"{cron.when} {cron.zone}", cron.workflow or cron.prompt
    name = "" if cron.name == "cron" and text else cron.name
    _, ops = await jobs_of(app).create(
        place, DECLARER, when, text, kind, name=name, job_id=job_id, payload=cron.payload
    )
    return ops
