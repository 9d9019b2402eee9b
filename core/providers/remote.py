"""A model behind a URL, in any wire format: tries again where that can help, and counts the cost."""

import asyncio
import logging
import random
import re
from collections.abc import Callable
from dataclasses import replace

from ..contracts.calls import ToolCall
from ..contracts.ids import new_id
from ..contracts.journal import Reply
from ..contracts.models import ModelError, ModelRequest
from ..contracts.usage import Usage
from .chat import CHAT
from .connection import ProviderConnection, Stalled
from .endpoint import Endpoint, most_images
from .errors import Rejected
from .images import BLIND, REFUSED, attach, pictures
from .messages import MESSAGES
from .responses import RESPONSES
from .thinking import ReplyText, habit_by_name
from .wire import Images, Json, ReplyDraft, own

log = logging.getLogger(__name__)

LONGEST_WAIT = 120.0
"""The most seconds to wait before another try. A provider that asks for a longer wait counts as down."""
_WIRES = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
_ABOUT_REASONING = re.compile("thinking|signature|reasoning|encrypted")
_BLIND = re.compile("not support|support image|unknown variant|mmproj|multimodal|must be a string")


class Remote:
    """The `Provider` for a model that is reached over HTTP."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.connection = ProviderConnection(endpoint)
        self._wire = _WIRES[endpoint.api]
        self._habit = habit_by_name(endpoint.choice.name) if endpoint.api == "chat" else "no"
        self.images = most_images(endpoint.choice)
        """The most images in one request. It falls to 0 once the model has turned out to take none."""

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        """What a provider refuses in the history is left out, since it would be there in every later request too."""
        images, why_none = self.images, BLIND
        while True:
            try:
                reply = await self._persist(*await attach(request, images, why_none), on_text)
            except Rejected as error:
                reasoned = any(isinstance(m, Reply) and own(m, self.endpoint) for m in request.messages)
                if reasoned and _ABOUT_REASONING.search(error.said):
                    bare = (replace(m, opaque={}) if isinstance(m, Reply) else m for m in request.messages)
                    request = replace(request, messages=tuple(bare))
                elif images and pictures(request):
                    images, why_none = 0, BLIND if _BLIND.search(error.said) else REFUSED
                else:
                    raise
                log.warning("%s Trying again without the history's %s.", error, "reasoning" if images else "images")
            else:
                if not images and why_none == BLIND:
                    self.images = 0
                return reply

    async def as_chat(self, request: ModelRequest) -> Json:
        """The request's body in the Chat Completions format."""
        return CHAT.post(self.endpoint, *await attach(request, self.images)).body

    async def close(self) -> None:
        await self.connection.close()

    async def _persist(self, request: ModelRequest, images: Images, on_text: Callable[[str | None], None]) -> Reply:
        tries = 0
        while True:
            try:
                return await self._try(request, images, on_text)
            except ModelError as error:
                allowed = min(self.endpoint.choice.retries, 1 if isinstance(error, Stalled) else 100)
                if error.kind != "unavailable" or tries >= allowed or (error.retry_after or 0) > LONGEST_WAIT:
                    raise
                wait = error.retry_after or min(0.5 * 2**tries, 8) * random.uniform(0.75, 1)
                log.warning("%s Trying again in %.1f s.", error, wait)
                tries += 1
                await asyncio.sleep(wait)

    async def _try(self, request: ModelRequest, images: Images, on_text: Callable[[str | None], None]) -> Reply:
        choice, text = self.endpoint.choice, ReplyText(self._habit, on_text)

        def write(piece: str) -> None:
            if piece:
                if not isinstance(piece, str):
                    raise TypeError(piece)
                text.add(piece, reasoned_apart=bool(draft.opaque))

        post = self._wire.post(self.endpoint, request, images)
        if choice.temperature is not None:
            post.body["temperature"] = choice.temperature
        post.body.update(choice.extra)
        draft = ReplyDraft(write)
        try:
            await self.connection.stream(post, self._wire.reader(draft), draft)
            answer = text.finish(cut_short=draft.ending == "length", reasoned_apart=bool(draft.opaque))
            self._habit = text.habit
            return self._reply(draft, answer)
        except ModelError:
            text.withdraw()
            raise

    def _reply(self, draft: ReplyDraft, text: str) -> Reply:
        model = f"The model {self.endpoint.title}"
        if draft.ending == "overflow":
            raise ModelError(f"{model} can't take a conversation this long.", "overflow")
        usage = Usage(draft.input, draft.output, draft.cache_read, self._cost(draft))
        if draft.ending == "declined":
            raise ModelError(f"{model} declined to answer; /retry asks again, and /new starts afresh.", usage=usage)
        calls = tuple(
            ToolCall(call.id or f"call_{new_id()}", call.name, call.arguments if call.arguments.strip() else "{}")
            for call in draft.calls
            if draft.ending == "complete"  # Any call of a reply that was cut short may be half of what was meant.
        )
        return Reply(text, calls, usage, self.endpoint.label, draft.opaque, truncated=draft.ending == "length")

    def _cost(self, draft: ReplyDraft) -> float | None:
        if draft.cost is not None:
            return draft.cost
        price = self.endpoint.price
        if price is None:
            return None
        cached = ((draft.cache_read, price.cache_read), (draft.cache_write, price.cache_write))
        discount = sum(tokens * (price.input - rate) for tokens, rate in cached if rate is not None)
        return (draft.input * price.input - discount + draft.output * price.output) / 1e6
