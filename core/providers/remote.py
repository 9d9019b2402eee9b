"""A model behind a URL, in any wire format: tries again where that can help, and counts the cost."""

import asyncio
import logging
import random
import re
from collections.abc import Callable
from dataclasses import replace

from ...config.network import Network
from ..contracts.calls import ToolCall
from ..contracts.ids import new_id
from ..contracts.journal import Reply
from ..contracts.models import CUT_BY, ModelError, ModelRequest
from ..contracts.usage import Usage
from .chat import CHAT
from .connection import ProviderConnection, Stalled
from .effort import mended
from .endpoint import Endpoint, most_images
from .errors import OverAllowance, Rejected
from .facts import rates
from .images import BLIND, REFUSED, attach, pictures
from .messages import MESSAGES
from .reasoning_marks import OpeningReasoning
from .responses import RESPONSES
from .table import ModelTable
from .thinking import ReplyText, habit_by_name
from .usage import total
from .wire import Images, Json, ReplyDraft, own, unanswered

log = logging.getLogger(__name__)

LONGEST_WAIT = 120.0
"""The most seconds to wait before another try. A provider that asks for a longer wait counts as down."""
LEAST_OUTPUT = 1024
"""The fewest tokens that are left for the reply when a request is fitted to a plan's allowance."""
_MOST_MENDS = 4
_WIRES = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}
_ABOUT_REASONING = re.compile("thinking|signature|reasoning|encrypted")
_BLIND = re.compile("not support|support image|unknown variant|mmproj|multimodal|must be a string")


class Remote:
    """The `Provider` for a model that is reached over HTTP."""

    def __init__(self, endpoint: Endpoint, network: Network, table: ModelTable | None = None) -> None:
        self.endpoint = endpoint
        """Its settings change for good once the model has refused one and answered without it."""
        self._table = table
        self.connection = ProviderConnection(endpoint, network)
        self._wire = _WIRES[endpoint.api]
        self._habit = habit_by_name(endpoint.choice.name) if endpoint.api == "chat" else "no"
        self.images = most_images(endpoint.choice)
        """The most images in one request. It falls to 0 once the model has turned out to take none."""

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        """What a provider refuses in the settings or the history is left out, since every later request has it too."""
        if self._table and not self.endpoint.row:
            row = await self._table.row(self.endpoint.choice)
            self.endpoint = replace(self.endpoint, row=row)
        endpoint, images, why_none = self.endpoint, self.images, BLIND
        mends: list[dict[str, object]] = []
        fitted, asked = False, (request, images)
        while True:
            try:
                reply = await self._persist(endpoint, *await attach(request, images, why_none), on_text)
            except OverAllowance as error:
                # Groq and OpenAI count the output limit against the allowance, however short the reply will be.
                lower = (endpoint.max_output or 0) - error.excess
                if fitted or error.excess <= 0 or lower < LEAST_OUTPUT:
                    raise
                endpoint, fitted = _with(endpoint, {"max_output": lower}), True
            except Rejected as error:
                reasoned = any(isinstance(m, Reply) and own(m, endpoint) for m in request.messages)
                if len(mends) < _MOST_MENDS and (mend := mended(endpoint.choice, endpoint.max_output, error.said)):
                    if "reasoning" in mend and any("reasoning" in earlier for earlier in mends):
                        mend = {"reasoning": ""}
                    mends.append(mend)
                    endpoint = _with(endpoint, mend)
                    change = ", ".join(f"with {k} = {v}" if v else f"without {k}" for k, v in mend.items())
                elif reasoned and _ABOUT_REASONING.search(error.said):
                    bare = (replace(m, opaque={}) if isinstance(m, Reply) else m for m in request.messages)
                    request, change = replace(request, messages=tuple(bare)), "without the history's reasoning"
                elif endpoint.choice.reasoning and _ABOUT_REASONING.search(error.said):
                    endpoint, change = _with(endpoint, {"reasoning": ""}), "without reasoning"
                elif images and pictures(request):
                    images, why_none = 0, BLIND if _BLIND.search(error.said) else REFUSED
                    change = "without the history's images"
                else:
                    raise
                log.warning("%s Trying again %s.", error, change)
            else:
                if not images and why_none == BLIND:
                    self.images = 0
                if asked == (request, images):  # Otherwise the history may have been all that was wrong.
                    for mend in mends:
                        self.endpoint = _with(self.endpoint, mend)
                return reply

    async def as_chat(self, request: ModelRequest) -> Json:
        """The request's body in the Chat Completions format."""
        return CHAT.post(self.endpoint, *await attach(request, self.images)).body

    async def close(self) -> None:
        await self.connection.close()

    async def _persist(
        self, endpoint: Endpoint, request: ModelRequest, images: Images, on_text: Callable[[str | None], None]
    ) -> Reply:
        failed: list[Usage] = []
        while True:
            try:
                reply = await self._try(endpoint, request, images, on_text)
            except ModelError as error:
                tries = len(failed)
                failed.append(error.usage)
                allowed = min(endpoint.choice.retries, 1 if isinstance(error, Stalled) else 100)
                if error.kind != "unavailable" or tries >= allowed or (error.retry_after or 0) > LONGEST_WAIT:
                    error.usage = total(failed)
                    raise
                wait = error.retry_after or min(0.5 * 2**tries, 8) * random.uniform(0.75, 1)
                log.warning("%s Trying again in %.1f s.", error, wait)
                await asyncio.sleep(wait)
            else:
                return replace(reply, usage=total([*failed, reply.usage]))

    async def _try(
        self, endpoint: Endpoint, request: ModelRequest, images: Images, on_text: Callable[[str | None], None]
    ) -> Reply:
        choice, text = endpoint.choice, ReplyText(self._habit, on_text, OpeningReasoning(unanswered(request)))

        def write(piece: str) -> None:
            if piece:
                text.add(piece, reasoned_apart=bool(draft.opaque))

        post = self._wire.post(endpoint, request, images)
        if choice.temperature is not None:
            post.body["temperature"] = choice.temperature
        post.body.update(choice.extra)
        draft = ReplyDraft(write)
        try:
            await self.connection.stream(post, self._wire.reader(draft), draft)
            cut_short = draft.ending != "complete"
            answer = text.finish(cut_short=cut_short, has_calls=bool(draft.calls), reasoned_apart=bool(draft.opaque))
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
        if draft.ending == "bad call":  # Another try mostly gives a sound one.
            raise ModelError(f"{model} made a broken tool call, so nothing was run.", "unavailable", usage=usage)
        if draft.ending == "declined" or (draft.ending == "filtered" and not text.strip()):
            raise ModelError(f"{model} declined to answer; /retry asks again, and /new starts afresh.", usage=usage)
        calls = tuple(
            ToolCall(call.id or f"call_{new_id()}", call.name, call.arguments if call.arguments.strip() else "{}")
            for call in draft.calls
            if draft.ending == "complete"  # Any call of a reply that was cut short may be half of what was meant.
        )
        opaque = draft.opaque | ({CUT_BY: "the provider's content filter"} if draft.ending == "filtered" else {})
        return Reply(text, calls, usage, self.endpoint.label, opaque, truncated=draft.ending != "complete")

    def _cost(self, draft: ReplyDraft) -> float | None:
        if draft.cost is not None:
            return draft.cost
        if (now := rates(self.endpoint.choice, self.endpoint.row, draft.input)) is None:
            return None
        return now.cost(
            input=draft.input, output=draft.output, cache_read=draft.cache_read, cache_write=draft.cache_write
        )


def _with(endpoint: Endpoint, settings: dict[str, object]) -> Endpoint:
    return replace(endpoint, choice=endpoint.choice.model_copy(update=settings))
