"""A local Discord gateway: sessions that are identified, numbered and resumed."""

import asyncio
import json
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

MESSAGE_CONTENT = 1 << 15
_WANTED = 1 | 1 << 9 | 1 << 12 | MESSAGE_CONTENT


@dataclass
class Session:
    id: str
    events: list = field(default_factory=list)
    outgoing: asyncio.Queue | None = None
    """None while it has no connection."""

    def dispatch(self, name, data):
        self.events.append(json.dumps({"op": 0, "s": len(self.events) + 1, "t": name, "d": data}))
        if self.outgoing:
            self.outgoing.put_nowait(self.events[-1])


class Gateway:
    def __init__(self, server, token):
        self._server, self._token = server, token
        self.session = None
        self.identifies = self.resumes = 0
        self.reachable = True
        self._socket = None

    @property
    def connected(self):
        return bool(self.session and self.session.outgoing)

    def dispatch(self, name, data):
        if self.session:
            self.session.dispatch(name, data)

    async def close(self, code=4000, *, resumable=True):
        if not resumable:
            self.session = None
        await self._socket.close(code=code)

    async def serve(self, request):
        if not self.reachable:
            return web.Response(status=404)
        if (request.query.get("v"), request.query.get("encoding")) != ("10", "json"):
            self._server.refused.append(f"gateway: {request.query_string}")
        socket = self._socket = web.WebSocketResponse()
        await socket.prepare(request)
        outgoing, session = asyncio.Queue(), None

        async def write():
            while True:
                await socket.send_str(await outgoing.get())

        writer = asyncio.create_task(write())
        try:
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
            async for frame in socket:
                sent = frame.json() if frame.type == WSMsgType.TEXT else {"op": None}
                if sent["op"] == 1:
                    outgoing.put_nowait('{"op": 11}')
                elif sent["op"] not in (2, 6):
                    self._server.refused.append(f"gateway: {sent}")
                elif sent["d"]["token"] != self._token:
                    await socket.close(code=4004)
                elif sent["op"] == 6:
                    session = self._resume(sent["d"], outgoing)
                elif sent["d"]["intents"] & MESSAGE_CONTENT and not self._server.content_intent:
                    await socket.close(code=4014)
                else:
                    session = self._identify(sent["d"], outgoing)
        finally:
            writer.cancel()
            if session and session.outgoing is outgoing:
                session.outgoing = None
        return socket

    def _identify(self, asked, outgoing):
        if asked["intents"] != _WANTED:
            self._server.refused.append(f"gateway: intents {asked['intents']}")
        self.identifies += 1
        self.session = Session(f"session{self.identifies}", outgoing=outgoing)
        for name, data in self._server.greeting(self.session.id):
            self.dispatch(name, data)
        return self.session

    def _resume(self, asked, outgoing):
        if not self.session or self.session.id != asked["session_id"]:
            outgoing.put_nowait('{"op": 9, "d": false}')
            return None
        self.resumes += 1
        self.session.outgoing = outgoing
        for event in self.session.events[asked["seq"] :]:
            outgoing.put_nowait(event)
        self.dispatch("RESUMED", {})
        return self.session
