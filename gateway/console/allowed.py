"""The routes behind the console's page of what has been allowed."""

from aiohttp import web

from ..daemon.app import App
from .guard import ConsoleGuard


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    return []
