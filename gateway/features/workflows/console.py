"""What the console shows of workflows' runs, and its route that stops one."""

from typing import Any

from aiohttp import web

from ....core.contracts.inbox import Stop
from ....core.contracts.people import Person
from ....core.contracts.store import Ingest
from ....core.workflows.runs import RUNS
from ...console.guard import ConsoleGuard
from ...console.replies import PAGE, reply
from ...daemon.app import App
from ...http.wire import Refusal
from .as_json import run_json


async def latest_runs(app: App) -> dict[str, Any]:
    """A page of runs, newest first, and whether there are more."""
    runs = list((await RUNS.find(app.store, limit=PAGE + 1)).values())[::-1]
    shown = [
        run_json(run) | {"session": run.session_id, "name": await app.names.latest_of(run.person)}
        for run in runs[:PAGE]
    ]
    return {"runs": shown, "more_runs": len(runs) > PAGE}


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    async def stop_run(request: web.Request, person: Person) -> web.Response:
        if not (run := await RUNS.get(app.store, request.match_info["id"])):
            raise Refusal(404, "There is no such run.")
        await app.engine.commit([Ingest(run.session_id, Stop(person))])
        return reply({"answer": "Stopping."})

    return [guard.owners("POST", "runs/{id}/stop", stop_run)]
