"""The routes that change something. Each acts as the person who is signed in."""

import contextlib
from typing import cast

from aiohttp import web
from pydantic import Field

from ...core.contracts.cards import Choice
from ...core.contracts.inbox import Stop
from ...core.contracts.people import Person
from ...core.contracts.store import Conflict, Ingest
from ...core.schedules.jobs import Change
from ...core.schedules.when import ScheduleError
from ...core.workflows.runs import RUNS
from ..daemon.app import App
from ..features.basics import retry
from ..http.wire import Body, Refusal, read_body
from .guard import ConsoleGuard
from .replies import reply


class _Vote(Body):
    decision: Choice
    reason: str = Field(default="", max_length=2000)


class _Retry(Body):
    keys: list[str] = Field(max_length=100)


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    async def vote(request: web.Request, person: Person) -> web.Response:
        body = await read_body(request, _Vote)
        while True:
            decision = await app.cards.decide(request.match_info["id"], person, body.decision, body.reason)
            with contextlib.suppress(Conflict):  # Someone else got there first: look again.
                await app.engine.commit(decision.ops)
                return reply({"answer": decision.answer})

    async def change_job(request: web.Request, person: Person) -> web.Response:
        job_id, change = request.match_info["id"], cast(Change, request.match_info["change"])
        while True:
            try:
                await app.engine.commit(await app.jobs.change(job_id, change, person))
            except Conflict:  # It fell due meanwhile.
                continue
            except ScheduleError as error:
                raise Refusal(409, str(error)) from None
            return reply({})

    async def stop_run(request: web.Request, person: Person) -> web.Response:
        if not (run := await RUNS.get(app.store, request.match_info["id"])):
            raise Refusal(404, "There is no such run.")
        await app.engine.commit([Ingest(run.session_id, Stop(person))])
        return reply({})

    async def send_again(request: web.Request, person: Person) -> web.Response:
        keys = (await read_body(request, _Retry)).keys
        rows = [row for row in reversed(await app.store.failed_sends()) if row.send.key in keys]
        await app.engine.commit([op for row in rows for op in retry(row.send, row.parts)])
        return reply({"answer": f"Trying {len(rows)} again."})

    return [
        guard.owners("POST", "approvals/{id}", vote),
        guard.owners("POST", "schedules/{id}/{change:pause|resume|run|remove}", change_job),
        guard.owners("POST", "runs/{id}/stop", stop_run),
        guard.owners("POST", "failed/retry", send_again),
    ]
