"""The routes that change something. Each acts as the person who is signed in."""

import contextlib

from aiohttp import web
from pydantic import Field

from ...core.contracts.cards import Choice
from ...core.contracts.people import Person
from ...core.contracts.store import Conflict
from ..daemon.app import App
from ..features.basics import retry
from ..http.wire import Body, read_body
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

    async def send_again(request: web.Request, person: Person) -> web.Response:
        keys = (await read_body(request, _Retry)).keys
        rows = [row for row in reversed(await app.store.failed_sends()) if row.send.key in keys]
        await app.engine.commit([op for row in rows for op in retry(row.send, row.parts)])
        return reply({"answer": f"Trying {len(rows)} again."})

    return [
        guard.owners("POST", "approvals/{id}", vote),
        guard.owners("POST", "failed/retry", send_again),
    ]
