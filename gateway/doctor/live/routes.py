"""The WebSocket on which `sayso doctor --live` has a running daemon check its own connections."""

import asyncio
import contextlib

from aiohttp import web

from ....core.store.codec import Codec
from ...daemon.app import App
from ...http.wire import Refusal
from .results import LONGEST_WAIT, PATH, CantCheck, Request, Update


def routes(app: App) -> list[web.RouteDef]:
    checking = asyncio.Lock()

    async def live(request: web.Request) -> web.WebSocketResponse:
        try:
            asked = Codec[Request](Request).load(request.query.get("request", ""))
        except ValueError:
            raise Refusal(400, "This route is for `sayso doctor --live`.") from None
        if not 1 <= asked.wait <= LONGEST_WAIT:
            raise Refusal(400, f"The wait must be from 1 to {LONGEST_WAIT} seconds.")
        socket = web.WebSocketResponse(heartbeat=30)
        await socket.prepare(request)
        if checking.locked():
            await _send(socket, Update(error="Another live check is running. Wait until it has ended."))
        else:
            async with checking:
                await _serve(app, asked, socket)
        return socket

    return [web.get(PATH, live)]


async def _serve(app: App, asked: Request, socket: web.WebSocketResponse) -> None:
    """Any message from the command stops the check, and so does its hanging up. It cleans up either way."""
    from .check import run_check  # Most daemons never need it.

    stop, updates = asyncio.Event(), asyncio.Queue[Update]()

    async def check() -> None:
        last = Update(error="The check failed in the daemon. `sayso logs` says why.")
        try:
            last = Update(report=await run_check(app, asked, lambda line: updates.put_nowait(Update(line)), stop))
        except CantCheck as error:
            last = Update(error=str(error))
        finally:
            updates.put_nowait(last)

    async def listen() -> None:
        async for _ in socket:
            stop.set()
        stop.set()

    checking, listening = asyncio.create_task(check()), asyncio.create_task(listen())
    try:
        while (update := await updates.get()).progress:
            await _send(socket, update)
        await _send(socket, update)
    finally:
        stop.set()
        listening.cancel()
        await checking


async def _send(socket: web.WebSocketResponse, update: Update) -> None:
    with contextlib.suppress(ConnectionError):
        await socket.send_str(Codec[Update](Update).dump(update))
