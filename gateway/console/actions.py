"""The route that sends failed messages again."""

from aiohttp import web
from pydantic import Field

from ...core.contracts.people import Person
from ..daemon.app import App
from ..features.basics import retry
from ..http.wire import Body, read_body
from .guard import ConsoleGuard
from .replies import reply


class _Retry(Body):
    keys: list[str] = Field(max_length=100)


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    async def send_again(request: web.Request, person: Person) -> web.Response:
        keys = (await read_body(request, _Retry)).keys
        rows = [row for row in reversed(await app.store.failed_sends()) if row.send.key in keys]
        await app.engine.commit([op for row in rows for op in retry(row.send, row.parts)])
        return reply({"answer": f"Trying {len(rows)} again."})

    return [guard.owners("POST", "failed/retry", send_again)]
