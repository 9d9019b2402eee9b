"""`GET /healthz`."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from core.contracts.store import StoreError
from gateway.app import App
from gateway.http.wire import bearer, is_owners_token, public
from gateway.link import Link
from gateway.operations.health import platform_links, works


def routes(app: App) -> list[web.RouteDef]:
    @public
    async def health(request: web.Request) -> web.Response:
        try:
            await asyncio.wait_for(app.store.claimed("healthz"), 5)  # Gives 503 if the store can't be read.
        except TimeoutError:
            raise StoreError("The store did not answer within 5 seconds.") from None
        trusted = is_owners_token(request, bearer(request))
        channels = {name: _report(app, link, trusted) for name, link in platform_links(app).items()}
        well = all(channel["ok"] for channel in channels.values())
        # A restart mends neither a revoked token nor a platform's outage, so only those who ask get 503 for them.
        status = 503 if "strict" in request.query and not well else 200
        return web.json_response({"status": "ok" if well else "degraded", "channels": channels}, status=status)

    return [web.get("/healthz", health)]


def _report(app: App, link: Link, trusted: bool) -> dict[str, Any]:
    at = link.last_good
    return {
        "ok": works(link),
        "last_good": at and datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"),
        "seconds_ago": at and round(time.time() - at, 1),
    } | ({"error": app.engine.secrets.text(link.error)} if trusted else {})
