"""A strict local Chat Completions server with a scripted model."""

import asyncio
import base64
import inspect
import io
import itertools
import json
import re
from dataclasses import dataclass, field

from aiohttp import web
from PIL import Image

from tests.standins.server import Server

KEY = "sk-local-test-key-0123456789"


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)
    """`(name, arguments)` pairs. The arguments are a dict, or raw text."""
    pause: float = 0.0
    """Seconds between chunks."""
    hold: asyncio.Event | None = None
    """The stream stays open after its text until this is set."""
    reasoning: str = ""
    """Sent before the text, in the provider's own fields."""
    cut_short: bool = False
    """It ends at the output limit."""


def do(name, /, **arguments):
    """A line of a message that makes the default script call a tool."""
    return f"DO {name} {json.dumps(arguments)}"


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def obedient(request):
    """Makes the calls that new `do` lines ask for; else repeats the new results and messages.

    It keeps no state, so a request that is repeated after a kill gets the same answer.
    """
    new = list(itertools.takewhile(lambda m: m["role"] in ("user", "tool"), reversed(request["messages"])))[::-1]
    said = [re.sub(r"^\[\w{3} \d{4}-.*\]\n", "", text_of(m), flags=re.M) for m in new if m["role"] == "user"]
    if calls := re.findall(r"^DO (\S+) (.*)$", "\n".join(said), re.M):
        return Answer(calls=calls)
    results = [f"Result: {text_of(m)}" for m in new if m["role"] == "tool"]
    return Answer("\n\n".join([*results, *(f"Echo: {text}" for text in said)]))


def is_wake(request):
    """Whether the model is called only because a background process has ended."""
    return text_of(request["messages"][-1]).startswith('[Sayso] Result of process {"action": "poll"')


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def arguments_of(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def pieces(text):
    size = max(8, len(text) // 20)
    return [text[start : start + size] for start in range(0, len(text), size)]


async def written(answer):
    """The answer's text, piece by piece and at its pace."""
    for piece in pieces(answer.text):
        yield piece
        if answer.pause:
            await asyncio.sleep(answer.pause)
    if answer.hold:
        await answer.hold.wait()


def image_fault(url):
    """What is wrong with an image, as a data URL, in any format."""
    if not (found := re.fullmatch(r"data:image/(png|jpeg|gif|webp);base64,([A-Za-z0-9+/]+=*)", url)):
        return "an image must be PNG, JPEG, GIF or WebP, in base64"
    if len(found[2]) > 5 * 2**20:
        return "image exceeds 5 MB maximum"
    try:
        image = Image.open(io.BytesIO(base64.b64decode(found[2])), formats=[found[1]])
        image.load()
    except OSError:
        return "the image is damaged, or does not match its media type"
    return "an image's side exceeds 8000 pixels" if max(image.size) > 8000 else None


def images_of(message):
    """The URLs of the images in a message of Chat Completions."""
    parts = message["content"] if isinstance(message.get("content"), list) else ()
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def pairing_fault(body):
    """What is wrong with a request in the shape of Chat Completions, in any format."""
    if not body.get("model") or not body.get("messages"):
        return "model and messages are required"
    if body.get("tools") == []:
        return "tools must not be empty"
    calls = [call for message in body["messages"] for call in message.get("tool_calls", ())]
    if any(not re.fullmatch(r"[\w-]{1,64}", t["function"]["name"], re.A) for t in (*body.get("tools", ()), *calls)):
        return "invalid tool name"
    if not all(is_object(call["function"]["arguments"]) for call in calls):
        return "a call's arguments must be a JSON object"
    if len({call["id"] for call in calls}) < len(calls):
        return "call ids repeat"
    unanswered = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool message must answer a call in the message before it"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            return f"calls have no results: {unanswered}"
        if not message.get("content") and not message.get("tool_calls"):
            return "a message has no content"
        unanswered = {call["id"] for call in message.get("tool_calls", ())}
    return f"calls have no results: {unanswered}" if unanswered else None


class Model(Server):
    path = "/v1/chat/completions"

    def __init__(self):
        super().__init__()
        self.requests = []
        """In the shape of Chat Completions, whatever the server's format."""
        self.bodies = []
        """The same requests, as they were sent."""
        self.script = obedient
        """`request body -> Answer | str | web.Response`, plain or async."""
        self._ids = itertools.count(1)
        self.app.router.add_post(self.path, self._complete)
        self.app.router.add_get("/v1/models", self._list)

    @property
    def env(self):
        return {"TEST_MODEL_KEY": KEY}

    @property
    def config(self):
        model = {"provider": "openai-compatible", "name": "scripted", "base_url": f"{self.url}/v1"}
        return {"model": model | {"api_key_env": "TEST_MODEL_KEY"}}

    def play(self, *answers, to_a_wake=False):
        """Give these answers in order, and then go back to the default script.

        A process can end at any moment, so its wake takes none of them unless they are meant for it.
        """
        queue = list(answers)

        def script(request):
            if is_wake(request) and not to_a_wake:
                return "Noted."
            return queue.pop(0) if queue else obedient(request)

        self.script = script

    def seen(self):
        """All the text of the latest request."""
        return "\n".join(text_of(message) for message in self.requests[-1]["messages"])

    def _fault(self, body, headers):
        """What only this format or provider refuses."""
        if any(m["role"] == "tool" and not isinstance(m["content"], str) for m in body.get("messages", ())):
            return "a tool message holds only text"
        if any(images_of(m) and m["role"] != "user" for m in body.get("messages", ())):
            return "only a user message holds images"
        return next(filter(None, (image_fault(url) for m in body.get("messages", ()) for url in images_of(m))), None)

    def _as_chat(self, body):
        return body

    def _keyed(self, request):
        return request.headers.get("Authorization") == f"Bearer {KEY}"

    def _error(self, status, message, code=None):
        error = {"message": message, "type": "invalid_request_error", "code": code}
        return web.json_response({"error": error}, status=status)

    async def _list(self, request):
        if not self._keyed(request):
            return self._error(401, "Incorrect API key provided.", "invalid_api_key")
        return web.json_response({"data": [{"id": "scripted"}, {"id": "other", "context_length": 8192}]})

    async def _complete(self, request):
        if not self._keyed(request):
            return self._error(401, "Incorrect API key provided.", "invalid_api_key")
        sent = await request.json()
        if fault := self._fault(sent, request.headers) or pairing_fault(body := self._as_chat(sent)):
            self.refused.append(fault)
            return self._error(400, fault)
        self.bodies.append(sent)
        self.requests.append(body)
        answer = self.script(body)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, web.StreamResponse):
            return answer
        return await self._stream(request, sent, Answer(answer) if isinstance(answer, str) else answer)

    async def _stream(self, request, body, answer):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def chunk(delta=None, finish=None, **extra):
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
