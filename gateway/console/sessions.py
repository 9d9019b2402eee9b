"""The routes behind the console's page of sessions."""

from aiohttp import web

from ...core.contracts.people import Person
from ..daemon.app import App
from ..http.wire import Refusal
from .guard import ConsoleGuard
from .replies import PAGE, number, plain, reply
from .turns import read_turns, usage_of

MAX_SESSIONS = 1000


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store = app.store

    async def sessions(request: web.Request, person: Person) -> web.Response:
        found = await store.sessions(limit=MAX_SESSIONS + 1)
        return reply({"sessions": found[:MAX_SESSIONS], "more": len(found) > MAX_SESSIONS})

    async def session(request: web.Request, person: Person) -> web.Response:
        if not (found := await store.session(request.match_info["id"])):
            raise Refusal(404, "There is no such session.")
        turns = await read_turns(store, found.id)
        end = int(number(request, "until") or len(turns))
        shown = [plain(turn) | {"usage": usage_of([turn])} for turn in turns[max(0, end - PAGE) : end]]
        seconds = sum(step.took for turn in turns for step in turn.steps)
        return reply({"session": found, "count": len(turns), "usage": usage_of(turns), "took": seconds, "turns": shown})

    return [guard.owners("GET", "sessions", sessions), guard.owners("GET", "sessions/{id}", session)]
