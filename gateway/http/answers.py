"""Answers a request in the form that its caller prefers: waiting, streaming, or 202 and a URL to poll."""

import asyncio
import contextlib
import json
import re
from collections.abc import Awaitable, Callable

from aiohttp import web

from ...core.contracts.store import StoreError
from ..daemon.app import App
from ..sdk.following import settled, updates
from ..sdk.requests import KeyReused, RequestStatus, status_of, ticket_for
from ..sdk.views import event_json, status_json
from .wire import Refusal

MAX_KEY = 255
"""The most characters in an idempotency key."""
_HEARTBEAT = 15.0  # Proxies drop a stream that stays silent.

Start = Callable[[], Awaitable[None]]


def keyed_ticket(request: web.Request, *headers: str) -> str:
    """The same for every try that carries the same key to the same path. Without a key, ""."""
    key = next((request.headers[name] for name in headers if request.headers.get(name)), "")
    if len(key) > MAX_KEY:
        raise Refusal(400, f"The idempotency key is over the limit of {MAX_KEY} characters.")
    return key and ticket_for(request.path, key)


async def accept(start: Start) -> None:
    try:
        # A client that hangs up mid-commit must not leave a stored request unwoken.
        await asyncio.shield(start())
    except KeyReused:
        raise Refusal(422, "That idempotency key was used for a different request.") from None


def _seconds_to_wait(request: web.Request, default: float) -> float:
    """How long the caller will wait for the outcome, by its `Prefer` header."""
    prefer = request.headers.get("Prefer", "").lower()
    if asked := re.search(r"\bwait\s*=\s*(\d{1,6})", prefer):
        return int(asked[1])
    return 0 if "respond-async" in prefer else default


async def answer(
    app: App, request: web.Request, ticket: str, session: str, start: Start | None = None
) -> web.StreamResponse:
    """Start a request, and respond with how it stands.

    Without `start` this is a poll, which waits only if it is asked to.
    """
    if "text/event-stream" in request.headers.get("Accept", ""):
        return await _stream(app, request, ticket, session, start)
    if start:
        await accept(start)
    seconds = _seconds_to_wait(request, default=app.settings.http.wait if start else 0)
    now = await wait_for(app, ticket, session, seconds, or_asking=bool(start))
    if not now.outcome:
        return web.json_response(status_json(now), status=202, headers={"Location": f"/requests/{ticket}"})
    return web.json_response(status_json(now), status=502 if start and now.outcome.ending == "failed" else 200)


async def wait_for(app: App, ticket: str, session: str, seconds: float, *, or_asking: bool) -> RequestStatus:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return await settled(app, ticket, session, or_asking=or_asking)
    return await status_of(app, ticket) or RequestStatus(ticket, session)


async def _stream(app: App, request: web.Request, ticket: str, session: str, start: Start | None) -> web.StreamResponse:
    headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    async with updates(app, ticket, session) as changes:
        if start:
            await accept(start)
        await response.prepare(request)
        heartbeat = asyncio.create_task(_beat(response))
        try:
            with contextlib.suppress(ConnectionError, StoreError):  # The stream ends, and its URL can be polled.
                async for change in changes:
                    name, data = event_json(change)
                    await response.write(f"event: {name}\ndata: {json.dumps(data)}\n\n".encode())
        finally:
            heartbeat.cancel()
    return response


async def _beat(response: web.StreamResponse) -> None:
    with contextlib.suppress(ConnectionError):
        while True:
            await asyncio.sleep(_HEARTBEAT)
            await response.write(b": waiting\n\n")
