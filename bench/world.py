"""All that a daemon can reach: a Bot API server and a model, on one port.

Unlike the tests' servers, these accept any client's dialect and do next to no work, so the time is the daemon's.
"""

import asyncio
import contextlib
import itertools
import json
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

TOKEN = "424242:AAE-local-bench-token_0123456789ab"
QUESTION = "What changed in the deploy this morning, and is anything left to do?"
ANSWER = (
    "The deploy moved **two services** to the new queue and raised `max_workers` to 8. "
    "Nothing is left to do, but watch the error rate until noon."
)
CARD_REQUEST = "Please raise a card."
PATIENCE = 180

Json = dict[str, Any]
Call = tuple[str, Json]
"""A tool's name and arguments."""
_SETTLING = 0.15
_BOT = {"id": 424242, "is_bot": True, "first_name": "Bench", "username": "bench_bot"}
_NEW_MESSAGE = ("sendMessage", "sendDocument")


@dataclass(frozen=True, slots=True)
class Shown:
    """A message, a file or an edit that a chat was shown."""

    at: float
    text: str
    message: Json
    approve: str
    """The data of its Approve button, if it is a new card."""
    always: str
    """The data of its Always allow button, if it has one."""


class World:
    def __init__(self) -> None:
        self.url = ""
        self.answer = ANSWER
        self.chunk = 16
        """Characters in each streamed piece."""
        self.delay = 0.0
        """Seconds before the model's first piece."""
        self.thinking = 0
        """Model requests that are waiting out the delay."""
        self.first_request: Json = {}
        self.last_request = b""
        self.first_poll: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self.requests: list[float] = []
        """When each model request arrived."""
        self.sends: list[float] = []
        """When each new message arrived."""
        self.calls: deque[Call] = deque()
        """The model makes these, one in each reply, before it answers."""
        self.shown: list[Shown] = []
        self._unread: asyncio.Queue[Shown] = asyncio.Queue()
        self._ids = itertools.count(int(time.time() * 1000))  # A daemon ignores the ids that its home has seen.
        self._updates: deque[Json] = deque()
        self._news = asyncio.Event()
        self._awaited: dict[int, tuple[str, asyncio.Future[float]]] = {}

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator["World"]:
        app = web.Application(client_max_size=64_000_000)
        app.router.add_post("/bot{token}/{method}", self._telegram)
        app.router.add_post("/v1/chat/completions", self._model)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    def say(self, chat: int, text: str = QUESTION) -> int:
        number = next(self._ids)
        sender = {"id": chat, "is_bot": False, "first_name": "Person"}
        self._updates.append({"update_id": number, "message": _message(number, chat, sender, f"{text} Q{number}Q")})
        self._news.set()
        return number

    async def turn(self, chat: int, text: str = QUESTION, *, until: str = "") -> float:
        """Seconds from a message until the chat shows its answer's last word, or else `until`. No draft counts."""
        shown: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        began, number = time.perf_counter(), self.say(chat, text)
        self._awaited[chat] = (until or f"A{number}A", shown)
        return await asyncio.wait_for(shown, PATIENCE) - began

    def tap(self, card: Shown, *, always: bool = False) -> None:
        """Press Approve or Always allow, as the person whose chat it is."""
        number, data = next(self._ids), card.always if always else card.approve
        sender = {"id": card.message["chat"]["id"], "is_bot": False, "first_name": "Person"}
        query = {"id": str(number), "from": sender, "chat_instance": "1", "message": card.message, "data": data}
        self._updates.append({"update_id": number, "callback_query": query})
        self._news.set()

    async def next_shown(self, wanted: Callable[[Shown], bool] = lambda shown: True) -> Shown:
        """The next that is wanted, after the one that this gave last."""
        async with asyncio.timeout(PATIENCE):
            while True:
                shown = await self._unread.get()
                if wanted(shown):
                    return shown

    async def quiet(self) -> None:
        """Wait until nothing has been shown for a moment, so that the end of one turn isn't timed with the next."""
        count = -1
        while count != len(self.shown):
            count = len(self.shown)
            await asyncio.sleep(_SETTLING)

    async def _telegram(self, request: web.Request) -> web.Response:
        method, result = request.match_info["method"], object()
        given: Json = await request.json() if request.content_type == "application/json" else dict(await request.post())
        if method == "getUpdates":
            result = await self._poll(int(given.get("offset", 0)), float(given.get("timeout", 0)))
        elif method in (*_NEW_MESSAGE, "editMessageText"):
            result = self._show(method, given)
        else:
            result = _BOT if method == "getMe" else True
        return web.json_response({"ok": True, "result": result})

    async def _poll(self, offset: int, timeout: float) -> list[Json]:
        if not self.first_poll.done():
            self.first_poll.set_result(time.perf_counter())
        while self._updates and self._updates[0]["update_id"] < offset:
            self._updates.popleft()
        if not self._updates:
            self._news.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._news.wait()
        return list(itertools.islice(self._updates, 100))

    def _show(self, method: str, given: Json) -> Json:
        now, chat = time.perf_counter(), int(given["chat_id"])
        text = given["document"].file.read().decode() if "document" in given else given["text"]
        if method in _NEW_MESSAGE:
            self.sends.append(now)
        if chat in self._awaited and self._awaited[chat][0] in text:
            self._awaited.pop(chat)[1].set_result(now)
        message = _message(int(given.get("message_id") or next(self._ids)), chat, _BOT, text[:4096])
        markup = str(given.get("reply_markup", "")) if method in _NEW_MESSAGE else ""
        self.shown.append(Shown(now, text, message, _button("approve", markup), _button("always", markup)))
        self._unread.put_nowait(self.shown[-1])
        return message

    async def _model(self, request: web.Request) -> web.StreamResponse:
        raw = await request.read()
        self.requests.append(time.perf_counter())
        self.last_request = raw
        self.first_request = self.first_request or json.loads(raw)
        if self.delay:
            self.thinking += 1
            try:
                await asyncio.sleep(self.delay)
            finally:
                self.thinking -= 1
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in self._events(raw):
            await response.write(f"data: {json.dumps(event)}\n\n".encode())
        await response.write_eof(b"data: [DONE]\n\n")
        return response

    def _events(self, request: bytes) -> list[Json]:
        text = f"{self.answer} A{max(map(int, re.findall(rb' Q([0-9]+)Q', request)), default=0)}A"
        deltas: list[Json] = [{"content": text[at : at + self.chunk]} for at in range(0, len(text), self.chunk)]
        finish = "stop"
        if CARD_REQUEST.encode() in request:
            self.calls.append(("shell", {"command": "touch done", "host": True}))
        if self.calls:
            name, arguments = self.calls.popleft()
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"call_{next(self._ids)}", "type": "function", "function": function}
            deltas, finish = [{"tool_calls": [call]}], "tool_calls"
        choices = [{"index": 0, "delta": delta, "finish_reason": None if delta else finish} for delta in (*deltas, {})]
        usage = {"prompt_tokens": len(request) // 4, "completion_tokens": len(text) // 4}
        return [*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}]


def _button(choice: str, markup: str) -> str:
    found = re.search(rf"{choice}:\w+", markup)
    return found[0] if found else ""


def _message(number: int, chat: int, sender: Json, text: str) -> Json:
    where = {"id": chat, "type": "private"}
    return {"message_id": number, "date": int(time.time()), "chat": where, "from": sender, "text": text}
