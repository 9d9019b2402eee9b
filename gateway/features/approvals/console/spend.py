"""The route behind the console's page of spend."""

import time
from datetime import UTC, datetime

from aiohttp import web

from .....core.contracts.people import Person
from .....core.policy.spend import spend_by_day
from ....console.guard import ConsoleGuard
from ....console.replies import number, reply
from ....daemon.app import App

MAX_DAYS = 366


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store = app.store

    async def spend(request: web.Request, person: Person) -> web.Response:
        count = min(max(int(number(request, "days") or 30), 1), MAX_DAYS)
        days = [f"{datetime.fromtimestamp(time.time() - 86400 * ago, UTC):%Y-%m-%d}" for ago in range(count)][::-1]
        rows = await spend_by_day(store, days[0])
        return reply({"days": days, "spend": rows, "names": await app.names.of_people(row.person for row in rows)})

    return [guard.owners("GET", "spend", spend)]
