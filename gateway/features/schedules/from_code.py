"""Makes and removes the jobs that an agent's code asks for, through `Instance.schedule` and `Instance.cancel`."""

import contextlib
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from ....core.agents.spec import AgentSpec
from ....core.contracts.people import Address
from ....core.contracts.sessions import Session
from ....core.contracts.store import Claim, Conflict
from ....core.memory.outside_text import passed_on
from ....core.schedules.errors import ScheduleError
from ....core.schedules.jobs import NOT_FROM_A_JOB, Kind, mark_unread
from ...sdk.caller import Caller
from .jobs import jobs_of


async def schedule_job(
    caller: Caller,
    place: Session,
    when: str,
    *,
    prompt: str,
    reminder: str,
    workflow: str,
    payload: Any,
    metadata: Mapping[str, Any],
    to: str,
    find_chat: Callable[..., Awaitable[Address | None]],
) -> str:
    """Stores a job and gives its id. Code that runs again after a restart gets the job that it made before.

    `find_chat(to, needed=…)` gives the chat that hears of the job.
    """
    app = caller.app
    if caller.turn.lineage.unattended:
        raise ScheduleError(NOT_FROM_A_JOB)
    data = to_json(payload).decode()
    kind, text = _work(app.engine.agents[place.agent], prompt, reminder, workflow)
    job_id = caller.key("schedule", place.instance_id, when, kind, text, data, to)[:8]
    place = replace(place, address=await find_chat(to, needed=kind == "reminder"))
    claim = f"job:{caller.seed}:{job_id}"
    if await app.store.claimed(claim):
        return job_id
    person = replace(caller.turn.person, zone=await app.people.zone(caller.turn.person.id))
    job, ops = await jobs_of(app).create(
        place,
        person,
        when,
        text,
        kind,
        job_id=job_id,
        payload=json.loads(data),
        metadata=json.loads(to_json(dict(metadata))),
    )
    if caller.turn.driver == "model" and caller.session.id:  # A tool may pass on a model's words.
        ops.append(mark_unread(job.session.id))
        ops += await passed_on(app.store, [caller.session.root_id], job.session.id)
    await app.engine.commit([Claim(claim), *ops])
    return job_id


async def cancel_job(caller: Caller, instance: str, job_id: str) -> bool:
    """Removes a job of this instance. False if there is none."""
    jobs = jobs_of(caller.app)
    while any(job.id == job_id for job in await jobs.listed(instance)):
        with contextlib.suppress(Conflict):  # It fell due meanwhile: read it again.
            await caller.app.engine.commit(await jobs.change(job_id, "remove", caller.turn.person, instance))
            return True
    return False


def _work(agent: AgentSpec, prompt: str, reminder: str, workflow: str) -> tuple[Kind, str]:
    """The kind and the text of the job that these arguments ask for."""
    given: dict[Kind, str] = {"prompt": prompt, "reminder": reminder, "workflow": workflow}
    chosen = [(kind, text) for kind, text in given.items() if text]
    if not chosen and agent.handler:
        return "handler", ""
    if len(chosen) != 1:
        raise ValueError("A job takes one of a prompt, a reminder and a workflow, or else needs a handler.")
    if workflow and workflow not in agent.workflows:
        raise ValueError(f"The agent {agent.name} has no workflow named {workflow!r}.")
    return chosen[0]
