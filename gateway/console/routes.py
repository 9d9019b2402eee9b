"""`/console/`: the web console's files, its sign-in, and the routes behind its pages."""

from pathlib import Path

from aiohttp import web
from pydantic import Field

from ...core.contracts.people import LOCAL_OWNER, Person
from ..daemon.app import App
from ..features.approvals import console as approvals
from ..features.drafts import console as drafts
from ..features.memory import console as memory
from ..features.schedules import console as schedules
from ..features.skills import console as skills
from ..features.workflows import console as workflows
from ..http.wire import Body, Refusal, read_body
from . import actions, allowed, reports
from .chat import routes as chat
from .guard import ConsoleGuard
from .sessions import routes as sessions

_STATIC = Path(__file__).with_name("static")
# Stated here, because some systems' own tables give scripts a type that browsers refuse.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_PAGES = (chat, reports, actions, sessions, approvals, drafts, allowed, memory, skills, schedules, workflows)
"""The modules that have the routes behind the pages."""


class _SignIn(Body):
    token: str = Field(max_length=200)


def routes(app: App) -> list[web.RouteDef]:
    if not app.settings.http.console:
        return []
    guard = ConsoleGuard(app)
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}

    async def to_page(request: web.Request) -> web.Response:
        return web.Response(status=302, headers={"Location": "console/"})  # Relative, to keep a proxy's prefix.

    async def static(request: web.Request) -> web.Response:
        if not (path := files.get(request.match_info.get("name", "index.html"))):
            raise Refusal(404, "Not Found.")
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

    async def sign_in(request: web.Request) -> web.Response:
        return await guard.sign_in(request, (await read_body(request, _SignIn)).token)

    async def about_link(request: web.Request, person: Person) -> web.Response:
        """Whoever is signed in and opens a spent link is simply let in."""
        token = (await read_body(request, _SignIn)).token
        return web.json_response({"is_spent": await guard.signins.is_spent(token)})

    async def unknown(request: web.Request, person: Person) -> web.Response:
        """Without this the answer would be the HTTP API's 401, which a page takes for the end of its sign-in."""
        raise Refusal(404, "Sayso doesn't know this request. If it has been upgraded, reload the page.")

    async def new_link(request: web.Request) -> web.Response:
        link, ops = await guard.signins.link(LOCAL_OWNER, f"http://{request.host}")
        await app.engine.commit(ops)
        return web.json_response({"link": link}, status=201)

    return [
        web.get("/", guard.anyone(to_page)),
        web.get("/console", guard.anyone(to_page)),
        web.get("/console/", guard.anyone(static)),
        web.get("/console/static/{name:.+}", guard.anyone(static)),
        web.post("/console/links", new_link),
        web.post("/console/api/signin", guard.anyone(sign_in)),
        guard.owners("POST", "link", about_link),
        guard.owners("POST", "signout", guard.sign_out),
        *(route for module in _PAGES for route in module.routes(app, guard)),
        *(guard.owners(method, "{rest:.*}", unknown) for method in ("GET", "POST")),
    ]
