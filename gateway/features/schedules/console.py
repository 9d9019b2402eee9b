"""The routes behind the console's page of schedules."""

from typing import cast

from aiohttp import web

from ....core.contracts.people import Person
from ....core.contracts.store import Conflict
from ....core.schedules.errors import ScheduleError
from ....core.schedules.jobs import Change
from ...console.guard import ConsoleGuard
from ...console.replies import reply
from ...daemon.app import App
from ...http.wire import Refusal
from ..workflows.console import latest_runs
from .jobs import job_json, jobs_of


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    jobs = jobs_of(app)

    async def page(request: web.Request, person: Person) -> web.Response:
        """The page shows the workflows' runs below the jobs."""
        listed = [await job_json(app, job, person) for job in await jobs.listed()]
        return reply({"jobs": listed} | await latest_runs(app))

    async def change_job(request: web.Request, person: Person) -> web.Response:
        job_id, change = request.match_info["id"], cast(Change, request.match_info["change"])
        while True:
            try:
                await app.engine.commit(await jobs.change(job_id, change, person))
            except Conflict:  # It fell due meanwhile.
                continue
            except ScheduleError as error:
                raise Refusal(409, str(error)) from None
            return reply({})

    return [
        guard.owners("GET", "schedules", page),
        guard.owners("POST", "schedules/{id}/{change:pause|resume|run|remove}", change_job),
    ]
