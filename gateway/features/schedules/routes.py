"""`/schedules`: list, add, pause, resume, run and remove jobs."""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, cast

from aiohttp import web
from pydantic import Field

from ....config.fields import QualifiedId
from ....core.contracts.people import LOCAL_OWNER
from ....core.contracts.store import Conflict
from ....core.contracts.tools import ToolError
from ....core.schedules.errors import ScheduleError
from ....core.schedules.jobs import JOBS, Change, Job
from ....core.store.table import Table
from ...daemon.app import App
from ...http.answers import keyed_ticket
from ...http.wire import Body, Refusal, read_body
from ...sdk.messages import check_agent
from ...sdk.places import place_of
from ...sdk.requests import ticket_for
from .jobs import add_job, change_job, jobs_json, jobs_of

KEYED = Table(
    "job_key", tuple[str, str], kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""By ticket: the job that an idempotency key made, and a digest of its request. Scoped to the job's session."""


class NewJob(Body):
    """The body of a request that adds a job."""

    when: str
    text: str
    kind: Literal["prompt", "reminder", "workflow"] = "prompt"
    agent: str = "main"
    id: str = ""
    deliver: QualifiedId | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def digest(self) -> str:
        """Tells a retry from another request. Digests are stored, so `metadata` counts only where it is given."""
        return ticket_for(self.model_dump_json(exclude=None if self.metadata else {"metadata"}))


@contextlib.contextmanager
def _refusing(status: int) -> Iterator[None]:
    try:
        yield
    except (ScheduleError, ToolError) as error:
        raise Refusal(status, str(error)) from None


def routes(app: App) -> list[web.RouteDef]:
    jobs = jobs_of(app)

    async def shown(job: Job) -> dict[str, Any]:
        return (await jobs_json(app, [job], await app.people.current(LOCAL_OWNER)))[0]

    async def listed(request: web.Request) -> web.Response:
        reader = await app.people.current(LOCAL_OWNER)
        return web.json_response({"schedules": await jobs_json(app, await jobs.listed(), reader)})

    async def add(request: web.Request) -> web.Response:
        new = await read_body(request, NewJob)
        ticket, digest = keyed_ticket(request, "Idempotency-Key"), new.digest
        job_id, asked = await KEYED.get(app.store, ticket) or await create(new, ticket, digest)
        if asked != digest:
            raise Refusal(422, "That idempotency key was used for a different request.")
        job = await JOBS.get(app.store, job_id)
        return web.json_response(await shown(job) if job else {"id": job_id, "state": "removed"}, status=201)

    async def create(new: NewJob, ticket: str, digest: str) -> tuple[str, str]:
        check_agent(app, new.agent)
        place = await place_of(app, new.agent, new.id, new.deliver or "", LOCAL_OWNER.id)
        owner = await app.people.current(LOCAL_OWNER)
        with _refusing(400):
            job, ops = await add_job(app, place, owner, new.when, new.text, new.kind, metadata=new.metadata)
        if ticket:
            ops.append(KEYED.put(ticket, (job.id, digest), scope=job.session.id, expect=0))
        try:
            await app.engine.commit(ops)
        except Conflict:  # Another try with this key got there first.
            if earlier := await KEYED.get(app.store, ticket):
                return earlier
            raise
        return job.id, digest

    async def change(request: web.Request) -> web.Response:
        job_id, verb = request.match_info["id"], cast(Change, request.match_info.get("change", "remove"))
        with _refusing(404):
            await jobs.get(job_id)
        with _refusing(409):
            why = await change_job(app, job_id, verb, LOCAL_OWNER)
            if verb == "remove":
                return web.json_response({"id": job_id, "state": "removed"})
            return web.json_response(await shown(await jobs.get(job_id)) | ({"skipped": why} if why else {}))

    return [
        web.get("/schedules", listed),
        web.post("/schedules", add),
        web.post("/schedules/{id}/{change:pause|resume|run}", change),
        web.delete("/schedules/{id}", change),
    ]
