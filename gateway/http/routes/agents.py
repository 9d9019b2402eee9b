"""`POST /agents/{name}/{id}`, and the requests that it makes."""

from aiohttp import web

from ....core.contracts.ids import new_id
from ...daemon.app import App
from ...sdk.following import stop_and_wait
from ...sdk.messages import Message, prepare
from ...sdk.requests import REQUESTS
from ..answers import answer, keyed_ticket
from ..wire import Refusal, read_body


def routes(app: App) -> list[web.RouteDef]:
    async def agents(request: web.Request) -> web.Response:
        listed = [
            {"name": name, "error": app.engine.secrets.text(spec.broken) or None}
            for name, spec in app.engine.agents.items()
        ]
        return web.json_response({"agents": listed})

    async def ask(request: web.Request) -> web.StreamResponse:
        message = await read_body(request, Message)
        ticket = keyed_ticket(request, "Idempotency-Key") or new_id()
        prepared = await prepare(app, request.match_info["name"], request.match_info["id"], message, ticket)
        return await answer(app, request, ticket, prepared.session.id, prepared.submit)

    async def session_of(request: web.Request) -> str:
        if not (found := await REQUESTS.get(app.store, request.match_info["ticket"])):
            raise Refusal(404, "There is no such request.")
        return found.session

    async def poll(request: web.Request) -> web.StreamResponse:
        return await answer(app, request, request.match_info["ticket"], await session_of(request))

    async def cancel(request: web.Request) -> web.StreamResponse:
        await stop_and_wait(app, request.match_info["ticket"])
        return await poll(request)

    return [
        web.get("/agents", agents),
        web.post("/agents/{name}/{id:.+}", ask),
        web.get("/requests/{ticket}", poll),
        web.post("/requests/{ticket}/stop", cancel),
    ]
