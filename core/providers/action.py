"""Tool calls as `<action>` tags in plain text: a codec around any provider, for models with no function calling."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..contracts.calls import ToolCall, ToolSpec
from ..contracts.ids import new_id
from ..contracts.journal import Reply, Result
from ..contracts.models import ModelError, ModelMessage, ModelRequest, Provider, UserMessage
from ..contracts.usage import Usage
from .action_tags import CLOSE, OPEN, TagReader
from .usage import total
from .wire import portable

CORRECTIONS = 2
"""How often a model is asked again after it has written a malformed call."""
FORM = OPEN + '{"tool": "NAME", "args": {"ARGUMENT": "VALUE"}}' + CLOSE
_TAG = re.compile(r"<(?=/?(action|result)\b)", re.IGNORECASE)


class ActionCodec:
    """A `Provider` that wraps another.

    It describes the tools in the prompt, and reads calls out of the reply's text.
    """

    def __init__(self, inner: Provider) -> None:
        self._inner = inner

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        plain = replace(request, tools=(), messages=tuple(_as_text(request.messages)))
        if not request.tools:
            return await self._inner.complete(plain, on_text)
        plain, usage = replace(plain, system=f"{request.system}\n\n{_instructions(request.tools)}"), Usage()
        for _ in range(1 + CORRECTIONS):
            try:
                reply = await self._inner.complete(plain, _hiding_tags(on_text))
            except ModelError as error:
                error.usage = total([usage, error.usage])
                raise
            usage = total([usage, reply.usage])
            reader = TagReader()
            text = (reader.feed(reply.text) + reader.finish()).strip()
            try:
                calls = () if reply.truncated else tuple(map(_call, reader.blocks))
            except ValueError as error:
                fault = f"[Sayso] Nothing was run, because an action is malformed: {error}. Write it again as {FORM}"
                plain = replace(plain, messages=(*plain.messages, replace(reply, calls=()), UserMessage(fault)))
                on_text(None)
            else:
                return replace(reply, text=text, calls=calls, usage=usage)
        problem = f"The model wrote a malformed action {1 + CORRECTIONS} times in a row, so nothing was run."
        raise ModelError(problem, usage=usage)

    async def close(self) -> None:
        await self._inner.close()


def _instructions(tools: Sequence[ToolSpec]) -> str:
    lines = [f"- {t.name}: {t.description} Arguments: {json.dumps(t.parameters, separators=(',', ':'))}" for t in tools]
    return "\n".join(
        [
            "# Tools",
            *lines,
            "",
            "To use a tool, write this, outside any code block, then stop and wait for its <result>:",
            FORM,
        ]
    )


def _as_text(messages: Sequence[ModelMessage]) -> Iterator[ModelMessage]:
    """A reply's results become one message, since some chat templates insist that speakers alternate."""
    names: dict[str, str] = {}
    results: list[Result] = []
    for message in (*messages, None):
        if isinstance(message, Result):
            results.append(message)
            continue
        if results:
            text = "\n".join(_result(names[result.call_id], result) for result in results)
            yield UserMessage(text, tuple(file for result in results for file in result.attachments))
            results = []
        if isinstance(message, Reply):
            calls = [portable(call) for call in message.calls]
            names = {call.id: call.name for call in calls}
            blocks = [f'{OPEN}{{"tool": "{call.name}", "args": {call.arguments}}}{CLOSE}' for call in calls]
            yield replace(message, text="\n".join([message.text, *blocks]).strip(), calls=())
        elif message:
            yield message


def _result(name: str, result: Result) -> str:
    """Tags in a result are escaped, so that it can't end itself, and so that a model that repeats it calls nothing."""
    return f'<result tool="{name}" status="{result.status}">\n{_TAG.sub("&lt;", result.content)}\n</result>'


def _call(block: str | None) -> ToolCall:
    if block is None:
        raise ValueError(f"a string is left open, or {CLOSE} is missing")
    try:
        action = json.loads(block, strict=False)  # Models often leave a line break in a string unescaped.
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    match action:
        case {"tool": str(name), **rest} if name and rest.keys() <= {"args"} and isinstance(rest.get("args", {}), dict):
            return ToolCall(f"call_{new_id()}", name, json.dumps(rest.get("args", {}), ensure_ascii=False))
    raise ValueError('it must be an object with only "tool", a name, and "args", an object')


def _hiding_tags(on_text: Callable[[str | None], None]) -> Callable[[str | None], None]:
    reader = TagReader()

    def hear(piece: str | None) -> None:
        nonlocal reader
        if piece is None:
            reader = TagReader()
            on_text(None)
        elif visible := reader.feed(piece):
            on_text(visible)

    return hear
