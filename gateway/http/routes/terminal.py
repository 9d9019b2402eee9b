"""The WebSocket that carries `sayso chat` to a running daemon."""

from collections.abc import AsyncIterator

from aiohttp import WSMsgType, web

from ....channels.terminal.frames import FromScreen, ToScreen
from ...daemon.app import App
from ...inbound.terminal import FROM_SCREEN, SEAT, TO_SCREEN, attend
from ...sdk.messages import check_agent, check_id
from ..wire import Refusal


def routes(app: App) -> list[web.RouteDef]:
    async def terminal(request: web.Request) -> web.WebSocketResponse:
        try:
            seat = SEAT.load(request.query.get("seat", ""))
        except ValueError:
            raise Refusal(400, "This route is for `sayso chat`.") from None
        check_agent(app, seat.agent or "main")
        check_id(seat.place.instance_id)
        socket = web.WebSocketResponse(heartbeat=30)
        await socket.prepare(request)

        async def frames() -> AsyncIterator[FromScreen]:
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    yield FROM_SCREEN.load(message.data)

        async def display(frame: ToScreen) -> None:
            await socket.send_str(TO_SCREEN.dump(frame))

        await attend(app, seat, frames(), display)
        return socket

    return [web.get("/terminal", terminal)]
