"""The aiohttp application: gathers the routes, checks the token, and turns failures into JSON."""

import asyncio
import logging
import socket
from collections.abc import Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ...core.contracts.store import StoreError
from ...core.store.unreadable import Unreadable
from ..console.routes import routes as console_routes
from ..daemon.app import App
from ..doctor.live.routes import routes as live_check_routes
from ..features.approvals.routes import routes as approval_routes
from ..features.mcp.routes import routes as mcp_login_routes
from ..features.questions.routes import routes as question_routes
from ..features.schedules.routes import routes as schedule_routes
from ..features.workflows.routes import routes as workflow_routes
from ..sdk.messages import CantAsk
from .routes import agents, health, metrics, terminal, webhooks
from .wire import TOKENS, Handler, Refusal, bearer, is_owners_token

_MALFORMED = (HttpProcessingError, web.RequestPayloadError)

log = logging.getLogger(__name__)
# Anyone who can reach the port could otherwise fill the log with tracebacks.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _MALFORMED)))


Routes = Callable[[App], list[web.RouteDef]]
"""A function that gives one subject's routes. A route needs the bearer token unless its handler is marked `@public`."""

MONITORING: tuple[Routes, ...] = (health.routes, metrics.routes)
EVERYTHING: tuple[Routes, ...] = (
    *MONITORING,
    agents.routes,
    webhooks.routes,
    terminal.routes,
    approval_routes,
    question_routes,
    schedule_routes,
    workflow_routes,
    mcp_login_routes,
    live_check_routes,
    console_routes,
)


async def serve(
    app: App, listener: socket.socket, tokens: tuple[str, ...], backlog: int, served: tuple[Routes, ...] = EVERYTHING
) -> None:
    """Serves these routes on the socket until cancelled."""
    server = web.Application(middlewares=[_guard], client_max_size=app.settings.http.max_body)
    server[TOKENS] = tokens
    for routes in served:
        server.add_routes(routes(app))
    # A client that hangs up ends only its wait. The work that it asked for is a row by then, and goes on.
    runner = web.AppRunner(server, access_log=None, logger=log, handler_cancellation=True, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=backlog).start()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if not getattr(request.match_info.handler, "public", False) and not is_owners_token(request, bearer(request)):
            raise Refusal(401, "This needs the header `Authorization: Bearer TOKEN`, with Sayso's HTTP token.")
        return await handler(request)
    except (Refusal, CantAsk) as refusal:
        headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else {}
        return web.json_response({"error": str(refusal)}, status=refusal.status, headers=headers)
    except web.HTTPRequestEntityTooLarge:
        message = f"The body is over the limit of {request.client_max_size:,} bytes (http.max_body)."
        return web.json_response({"error": message}, status=413)
    except web.HTTPClientError as error:
        allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
        return web.json_response({"error": f"{error.reason}."}, status=error.status, headers=allow)
    except web.RequestPayloadError:
        response = web.json_response({"error": "The body can't be decoded as its headers say."}, status=400)
        response.force_close()  # aiohttp drops the connection, so the client must not reuse it.
        return response
    except Unreadable as error:
        return web.json_response({"error": str(error)}, status=503)
    except StoreError as error:
        log.error("%s", error)
        return web.json_response({"error": "Sayso can't use its store now; try again later."}, status=503)
