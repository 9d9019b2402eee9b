"""The live check of the default model: two tool calls in a row, and a picture."""

import asyncio
import base64
import io
import json
import random
import re
from collections.abc import Sequence
from dataclasses import replace

from ....channels.protocol import Finding
from ....config.load import Config
from ....core.contracts.attachments import Attachment, Image
from ....core.contracts.calls import ToolCall, ToolSpec
from ....core.contracts.journal import Reply
from ....core.contracts.journal import Result as CallResult
from ....core.contracts.models import ModelMessage, ModelRequest, UserMessage
from ....core.text.markup import clip
from ..trial_model import ask, fix_for_no_call, models_alone, obstacle
from .results import Result, Tell
from .steps import Failed, Skipped, Step, Steps

_ROUNDS = 5
"""The most replies for the two calls and the answer. A model may guess at first, and be told that it was wrong."""
_SYSTEM = "You are being checked. Do just what you are asked, and be brief."
_TASK = "Get a ticket with take_ticket. Then open the locker with that ticket's code, and tell me what is in it."
_TOOLS = (
    ToolSpec("take_ticket", "Get a ticket. It gives the ticket's code.", {"type": "object", "properties": {}}),
    ToolSpec(
        "open_locker",
        "Open the locker with the code that take_ticket gave.",
        {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
    ),
)
_COLOURS = {"black": "#000", "blue": "#00f", "green": "#0a0", "red": "#f00", "white": "#fff", "yellow": "#ff0"}
_STRIPES = 4
_SIDE = 256
_QUESTION = (
    f"This picture has {_STRIPES} stripes, each in one of these colours: {', '.join(_COLOURS)}. "
    "Name their colours from left to right, and say nothing else."
)
_QUOTED = 200


class ModelCheck:
    """Calls the model with no retry and no fallback, outside any session, so that nothing is remembered."""

    def __init__(self, config: Config, tell: Tell) -> None:
        self._config, self._tell = config, tell
        self._models = models_alone(config)

    @property
    def label(self) -> str:
        return self._models.named().label

    async def run(self, stop: asyncio.Event) -> list[Result]:
        steps = Steps("model")
        plan = (Step("set-up", self._set_up, vital=True), Step("tools", self._tools), Step("picture", self._picture))
        try:
            await steps.take(plan, stop)
        finally:
            await self._models.close()
        return steps.results

    async def _set_up(self) -> str:
        if found := await obstacle(self._models, self._config):
            raise Failed(found.text, found.fix)
        self._tell(f"model: calling {self.label}.")
        return f"It is {self.label}."

    async def _tools(self) -> str:
        code = str(random.SystemRandom().randrange(100_000, 1_000_000))
        messages: list[ModelMessage] = [UserMessage(_TASK)]
        has_ticket = is_open = False
        for _ in range(_ROUNDS):
            reply = await self._reply(ModelRequest(_SYSTEM, _TOOLS, tuple(messages)))
            if is_open:
                return "It made a call, used the result in a second one, and went on after that."
            if not reply.calls:
                break
            messages.append(reply)
            for call in reply.calls:
                if call.name == "take_ticket":
                    has_ticket = True
                    messages.append(CallResult(call.id, f"The ticket's code is {code}."))
                elif call.name == "open_locker" and _code_in(call) == code:
                    is_open = True
                    messages.append(CallResult(call.id, "The locker is open. It holds an umbrella."))
                else:
                    messages.append(CallResult(call.id, "That did not work. Use the ticket's code.", "error"))
        if is_open:
            return "It made a call, and after some wrong ones used the result in a second."
        what = "made the first call, but no second one with its result" if has_ticket else "did not make the first call"
        raise Failed(f"It {what}.{_quoted(reply)}", fix_for_no_call(self._models))

    async def _picture(self) -> str:
        if (await self._models.looked_up()).images == 0:
            raise Skipped("This model takes no images. If it does, set model.images = true.")
        colours = random.SystemRandom().sample(list(_COLOURS), _STRIPES)
        image = await asyncio.to_thread(_striped, colours)

        async def load(_: Attachment) -> Sequence[Image]:
            return (image,)

        question = UserMessage(
            _QUESTION, (Attachment("stripes.png", image.media_type, len(image.base64), kept="here"),)
        )
        reply = await self._reply(ModelRequest(_SYSTEM, (), (question,), load_images=load))
        if re.findall(rf"\b(?:{'|'.join(_COLOURS)})\b", reply.text.lower())[-_STRIPES:] != colours:
            fix = "If this model can't see, set model.images = false, so that it is told when a picture is left out."
            raise Failed(f"It did not read the picture, whose stripes are {', '.join(colours)}.{_quoted(reply)}", fix)
        return f"It named {_STRIPES} stripes' colours in their order."

    async def _reply(self, request: ModelRequest) -> Reply:
        answer = await ask(self._models, request)
        if isinstance(answer, Finding):
            raise Failed(answer.text, answer.fix)
        # As the loop does. Only then does the provider get its reasoning and signatures back.
        return replace(answer, origin=answer.origin or self.label)


def _code_in(call: ToolCall) -> str:
    try:
        return str(json.loads(call.arguments)["code"]).strip()
    except (ValueError, KeyError, TypeError):
        return ""


def _quoted(reply: Reply) -> str:
    return f" It said: {clip(reply.text, _QUOTED)}" if reply.text.strip() else ""


def _striped(colours: Sequence[str]) -> Image:
    from PIL import Image as Canvas  # It is heavy, and the daemon otherwise leaves pictures to a child process.

    canvas, width, file = Canvas.new("RGB", (_SIDE, _SIDE)), _SIDE // len(colours), io.BytesIO()
    for place, colour in enumerate(colours):
        canvas.paste(_COLOURS[colour], (place * width, 0, (place + 1) * width, _SIDE))
    canvas.save(file, "PNG")
    return Image("image/png", base64.b64encode(file.getvalue()).decode(), _SIDE, _SIDE)
