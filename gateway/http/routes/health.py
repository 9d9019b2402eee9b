"""`GET /healthz`."""

import time
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from ....core.store.sql import SqlStore
from ...daemon.app import App
from ...health.faults import Fault
from ...health.verdict import fault_json, find_faults, platform_links, works
from ...outbound.link import Link
from ..wire import bearer, is_owners_token, public


def routes(app: App) -> list[web.RouteDef]:
    @public
    async def health(request: web.Request) -> web.Response:
        trusted = is_owners_token(request, bearer(request))
        if trusted and "scan" in request.query and isinstance(app.store, SqlStore):
            await app.store.database.scan(at_once=True)
        faults = await find_faults(app)
        channels = {name: _report(app, link, trusted) for name, link in platform_links(app).items()}
        connected = all(channel["ok"] for channel in channels.values())
        # A revoked token or a platform's outage is no fault of this process, so only those who ask get 503 for it.
        failed = faults or ("strict" in request.query and not connected)
        working = "ok" if connected else "degraded"
        body = {
            "status": "failing" if faults else working,
            "channels": channels,
            "faults": [fault_json(fault) for fault in faults] if trusted else _kinds(faults),
        }
        return web.json_response(body, status=503 if failed else 200)

    return [web.get("/healthz", health)]


def _kinds(faults: list[Fault]) -> list[dict[str, str]]:
    """All that is told without the token, because a problem may name a chat or a path."""
    return [{"kind": kind} for kind in dict.fromkeys(fault.kind for fault in faults)]


def _report(app: App, link: Link, trusted: bool) -> dict[str, Any]:
    at = link.last_good
    return {
        "ok": works(link),
        "last_good": at and datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"),
        "seconds_ago": at and round(time.time() - at, 1),
    } | ({"error": app.engine.secrets.text(link.trouble)} if trusted else {})
