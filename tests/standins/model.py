"""The scripted model of `sayso.testing`, behind a Chat Completions server that is as strict as a real one."""

import base64
import io
import json
import re

from aiohttp import web
from PIL import Image

from sayso.gateway.testing.model import (
    KEY,
    Answer,
    ModelServer,
    arguments_of,
    do,
    is_wake,
    obedient,
    pieces,
    text_of,
    written,
)

__all__ = ["KEY", "Answer", "Model", "arguments_of", "do", "is_wake", "obedient", "pieces", "text_of", "written"]


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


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


class Model(ModelServer):
    def __init__(self):
        super().__init__()
        self.bodies = []
        """The same as `requests`, as they were sent in the server's own format."""
        self.headers = []
        """Those of each request."""
        self.app.router.add_get("/v1/models", self._list)

    def _fault(self, body, headers):
        """What only this format or provider refuses."""
        if any(m["role"] == "tool" and not isinstance(m["content"], str) for m in body.get("messages", ())):
            return "a tool message holds only text"
        if any(images_of(m) and m["role"] != "user" for m in body.get("messages", ())):
            return "only a user message holds images"
        return next(filter(None, (image_fault(url) for m in body.get("messages", ()) for url in images_of(m))), None)

    def _over_limit(self, body):
        """The response to a sound request that the account may not make."""
        return None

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
        if (refusal := self._over_limit(sent)) is not None:
            return refusal
        self.bodies.append(sent)
        self.headers.append(request.headers)
        return await self._follow_script(request, sent, body)
