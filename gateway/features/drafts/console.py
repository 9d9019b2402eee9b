"""The routes behind the console's review of a draft."""

from aiohttp import web

from ...console.guard import ConsoleGuard
from ...daemon.app import App


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    return []
