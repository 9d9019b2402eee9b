"""The routes behind the console's pages of approvals, repeated cards, the audit log and spend."""

from aiohttp import web

from ....console.guard import ConsoleGuard
from ....daemon.app import App
from . import audit, cards, repeats, spend


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    return [route for page in (cards, repeats, audit, spend) for route in page.routes(app, guard)]
