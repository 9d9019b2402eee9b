"""The aiohttp application: gathers the routes, checks the token, and turns failures into JSON."""

import asyncio
import importlib
import logging
import pkgutil
import socket

from aiohttp import web
from aiohttp.http import HttpProcessingError

from core.contracts.store import StoreError
from core.store.unreadable import Unreadable
from gateway.api.messages import CantAsk
from gateway.app import App
from gateway.http import routes
from gateway.http.wire import TOKENS, Handler, Refusal, bearer, is_owners_token

_MALFORMED = (HttpProcessingError, web.RequestPayloadError)

log = logging.getLogger(__name__)
# Anyone who can reach the port could otherwise fill the log with tracebacks.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _MALFORMED)))


async def serve(
    app: App, listener: socket.socket, tokens: tuple[str, ...], backlog: int, only: tuple[str, ...] = ()
) -> None:
    """`only` names the modules in `routes` to serve. Left out, all."""
    server = web.Application(middlewares=[_guard], client_max_size=app.settings.http.max_body)
    server[TOKENS] = tokens
    for name in only or [module.name for module in pkgutil.iter_modules(routes.__path__)]:
        server.add_routes(importlib.import_module(f"{routes.__name__}.{name}").routes(app))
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
