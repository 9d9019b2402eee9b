"""The routes behind the console's page of schedules."""

from typing import cast

from aiohttp import web

from ....core.contracts.people import Person
from ....core.schedules.errors import ScheduleError
from ....core.schedules.jobs import Change
from ...console.guard import ConsoleGuard
from ...console.replies import PAGE, page_start, parameter, reply
from ...daemon.app import App
from ...http.wire import Refusal
from ..workflows.console import latest_runs
from .jobs import DONE, change_job, jobs_json, jobs_of


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    jobs = jobs_of(app)

    async def page(request: web.Request, person: Person) -> web.Response:
        """The jobs are in the order of their titles, which no pause or run changes. The workflows' runs follow."""
        wanted = parameter(request, "q").casefold()
        makers = await app.names.people_matching(wanted) if wanted else ()
        found = {
            (job.title.casefold(), job.id): job
            async for job in jobs.each()
            if job.person.id in makers or wanted in f"{job.name} {job.text} {job.person.label}".casefold()
        }
        start = page_start(request, len(found))
        shown = [found[key] for key in sorted(found)[start : start + PAGE]]
        listed = await jobs_json(app, shown, person)
        for job, row in zip(shown, listed, strict=True):
            row["name"] = await app.names.latest_of(job.person)
            row["place"] = await app.names.of_instance(job.place.instance)
            if job.place.address:
                row["chat"] = await app.names.of_room(job.place.address.room) or row["chat"]
        return reply({"jobs": listed, "start": start, "page": PAGE, "count": len(found)} | await latest_runs(app))

    async def change_one(request: web.Request, person: Person) -> web.Response:
        job_id, change = request.match_info["id"], cast(Change, request.match_info["change"])
        try:
            why = await change_job(app, job_id, change, person)
        except ScheduleError as error:
            raise Refusal(409, str(error)) from None
        return reply({"answer": f"Skipped. {why}" if why else f"{DONE[change]}."})

    return [
        guard.owners("GET", "schedules", page),
        guard.owners("POST", "schedules/{id}/{change:pause|resume|run|remove}", change_one),
    ]
