"""A local Chat Completions server, whose model says what a test's script tells it to."""

import asyncio
import inspect
import itertools
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from .server import Server

KEY = "sk-local-test-key-0123456789"

Json = dict[str, Any]


@dataclass
class Answer:
    """One reply of the model, and how it is streamed."""

    text: str = ""
    calls: list[tuple[str, Json | str]] = field(default_factory=list)
    """`(name, arguments)` pairs. The arguments are a dict, or raw text."""
    pause: float = 0.0
    """Seconds between chunks."""
    hold: asyncio.Event | None = None
    """The stream stays open after its text until this is set."""
    reasoning: str = ""
    """Sent before the text, in the provider's own fields."""
    cut_short: bool = False
    """It ends at the output limit."""


Scripted = Answer | str | web.StreamResponse
"""What a script gives for a request: an answer, only its text, or the whole HTTP response."""


def do(name: str, /, **arguments: object) -> str:
    """A line of a message that makes the default script call a tool."""
    return f"DO {name} {json.dumps(arguments)}"


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def obedient(request: Json) -> Answer:
    """The default script. It makes the calls that new `do` lines ask for; else repeats the new results and messages.

    It keeps no state, so a request that is repeated after a kill gets the same answer.
    """
    new = list(itertools.takewhile(lambda m: m["role"] in ("user", "tool"), reversed(request["messages"])))[::-1]
    said = [re.sub(r"^\[\w{3} \d{4}-.*\]\n", "", text_of(m), flags=re.M) for m in new if m["role"] == "user"]
    if calls := re.findall(r"^DO (\S+) (.*)$", "\n".join(said), re.M):
        return Answer(calls=calls)
    results = [f"Result: {text_of(m)}" for m in new if m["role"] == "tool"]
    return Answer("\n\n".join([*results, *(f"Echo: {text}" for text in said)]))


def is_wake(request: Json) -> bool:
    """Whether the model is called only because a background process has ended."""
    return text_of(request["messages"][-1]).startswith('[Sayso] Result of process {"action": "poll"')


def arguments_of(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def pieces(text: str) -> list[str]:
    size = max(8, len(text) // 20)
    return [text[start : start + size] for start in range(0, len(text), size)]


async def written(answer: Answer) -> AsyncIterator[str]:
    """The answer's text, piece by piece and at its pace."""
    for piece in pieces(answer.text):
        yield piece
        if answer.pause:
            await asyncio.sleep(answer.pause)
    if answer.hold:
        await answer.hold.wait()


class ModelServer(Server):
    """The model of a daemon under test. Until it is given a script, it answers "hello" with "Echo: hello"."""

    path = "/v1/chat/completions"

    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Json] = []
        """The body of each request so far, in the shape of Chat Completions."""
        self.script: Callable[[Json], Scripted | Awaitable[Scripted]] = obedient
        self._ids = itertools.count(1)
        self.app.router.add_post(self.path, self._complete)

    @property
    def env(self) -> dict[str, str]:
        return {"TEST_MODEL_KEY": KEY}

    @property
    def config(self) -> Json:
        model = {"provider": "openai-compatible", "name": "scripted", "base_url": f"{self.url}/v1"}
        return {"model": model | {"api_key_env": "TEST_MODEL_KEY"}}

    def play(self, *answers: Scripted, to_a_wake: bool = False) -> None:
        """Give these answers in order, and then go back to the default script.

        A process can end at any moment, so its wake takes none of them unless they are meant for it.
        """
        queue = list(answers)

        def script(request: Json) -> Scripted:
            if is_wake(request) and not to_a_wake:
                return "Noted."
            return queue.pop(0) if queue else obedient(request)

        self.script = script

    def seen(self) -> str:
        """All the text of the latest request."""
        return "\n".join(text_of(message) for message in self.requests[-1]["messages"])

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        return await self._follow_script(request, body, body)

    async def _follow_script(self, request: web.Request, sent: Json, as_chat: Json) -> web.StreamResponse:
        """Answer a request, whose body is given as it was sent and in the shape of Chat Completions."""
        self.requests.append(as_chat)
        scripted = self.script(as_chat)
        answer = await scripted if inspect.isawaitable(scripted) else scripted
        if isinstance(answer, web.StreamResponse):
            return answer
        return await self._stream(request, sent, Answer(answer) if isinstance(answer, str) else answer)

    async def _stream(self, request: web.Request, body: Json, answer: Answer) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def chunk(delta: Json | None = None, finish: str | None = None, **extra: object) -> None:
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
            await response.write(f"data: {json.dumps({'choices': choices, **extra})}\n\n".encode())

        for piece in pieces(answer.reasoning):
            await chunk({"reasoning_content": piece})
        async for piece in written(answer):
            await chunk({"content": piece})
        for index, (name, arguments) in enumerate(answer.calls):
            text = arguments_of(arguments)
            first = {
                "id": f"call_{next(self._ids)}",
                "type": "function",
                "function": {"name": name, "arguments": text[:5]},
            }
            await chunk({"tool_calls": [{"index": index, **first}]})
            await chunk({"tool_calls": [{"index": index, "function": {"arguments": text[5:]}}]})
        await chunk({}, "length" if answer.cut_short else "tool_calls" if answer.calls else "stop")
        if body.get("stream_options", {}).get("include_usage"):
            tokens = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": len(answer.text) // 4 + 1}
            await chunk(usage=tokens)
        await response.write(b"data: [DONE]\n\n")
        return response
