"""Corrects a model whose tool call came back as text, because its server didn't recognise it as one."""

import json
import logging
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import islice

from ..contracts.journal import Reply
from ..contracts.models import ADVICE, ModelError, ModelRequest, Provider, UserMessage
from ..contracts.usage import Usage
from .action import CORRECTIONS, FORM
from .action_tags import MAX_TAGS, ends_in_quotation
from .usage import total
from .wire import unanswered

log = logging.getLogger(__name__)

_MARKS = (
    *("<tool_call>", "<tool_calls>", "<function_call>", "<function_calls>", "<function="),  # Qwen, Hermes, GLM, Llama
    *("<minimax:tool_call>", "<seed:tool_call>", "[TOOL_CALLS]", "[TOOL_REQUEST]"),
    *("<|python_tag|>", "<|tool_call>", "<|tool_call|>", "<|tool_call_start|>", "<|tool_calls_section_begin|>"),
    *("<｜tool▁calls▁begin｜>", "<｜DSML｜", "<｜｜DSML｜｜", "<|channel|>commentary to="),
)
_MARK = re.compile("|".join(map(re.escape, _MARKS)))
_CALL = re.compile(f"({_MARK.pattern})" + r"""(\s*[{<]|\s*\[\s*[{\w]|\s*[\w.:-]{1,80}(\s*[{<]|[>(\[])|invoke )""")
"""A mark, and after it the start of arguments or of another tag, perhaps after the tool's name."""
_END = re.compile(r"</[\w:｜]*(tool_calls?|function(_calls?)?)>|<\|?tool_call(_end|s_section_end)?\|>|▁calls▁end｜>")
_ABOUT_CALLS = re.compile(r"(tool|function)[ _-]?call|<function=")
_LONGEST = max(map(len, _MARKS))
_NEAR = 300
"""Characters after a mark within which a call names its tool."""


class StrayCalls:
    """A `Provider` that wraps another. Such a call is never run, since the model may only be quoting one."""

    def __init__(self, inner: Provider, name: str, *, uses_actions: bool) -> None:
        self.inner = inner
        how = f"as {FORM}" if uses_actions else "through function calling, with no tags in your text"
        self._correction = UserMessage(
            f"[Sayso] Nothing was run or shown: your tool call arrived as text. Make it again {how}. "
            "If it was only an example, give your whole answer again, with the example in a code block."
        )
        self._problem = f"The model {name} wrote a tool call as text"
        fix = 'If its server has no tool calling for it, set tool_calls = "action" for it in config.toml.'
        self._fix = "" if uses_actions else fix

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        if not request.tools:
            return await self.inner.complete(request, on_text)
        tools, usage, advice = {tool.name for tool in request.tools}, Usage(), ""
        asked = unanswered(request)
        for _ in range(1 + CORRECTIONS):
            preview = _Preview(on_text)
            try:
                reply = await self.inner.complete(request, preview.hear)
            except ModelError as error:
                error.usage = total([usage, error.usage])
                raise
            usage, start = total([usage, reply.usage]), _stray_call(reply.text, tools, asked)
            if start is None or reply.calls or reply.truncated:
                text = reply.text if start is None else (reply.text[:start] + _after_calls(reply.text[start:])).rstrip()
                if start is None:
                    preview.release()
                elif rest := text[start:]:
                    on_text(rest)
                return replace(
                    reply, text=text, usage=usage, opaque=reply.opaque | ({ADVICE: advice} if advice else {})
                )
            advice = self._fix and f"{self._problem}, and had to be asked again. {self._fix}"
            log.warning("%s. %s", self._problem, self._fix)
            request = replace(request, messages=(*request.messages, reply, self._correction))
            on_text(None)
        problem = f"{self._problem} {1 + CORRECTIONS} times in a row, so nothing was run. {self._fix}".strip()
        raise ModelError(problem, usage=usage, advice=advice)

    async def close(self) -> None:
        await self.inner.close()


def _stray_call(text: str, tools: Collection[str], asked: str) -> int | None:
    """Where the first call starts. One in code or in a quotation, or amid a sentence, is only an example.

    So is one of a tool that the model doesn't have, if the answer goes on after it or the question was about calls.
    """
    if _is_bare_call(text, tools):
        return 0
    ends_in_markup = text.rstrip().endswith((">", "}", "]"))
    may_be_an_example = _ABOUT_CALLS.search(asked) or _after_calls(text)
    for call in islice(_CALL.finditer(text), MAX_TAGS):
        before, near = text[: call.start()], text[call.start() : call.start() + _NEAR]
        opens_a_line = not before.rpartition("\n")[2].strip()
        names_a_tool = any(word in tools for word in re.findall(r"[\w-]+", _END.split(near)[0]))
        is_meant = (opens_a_line or ends_in_markup) if names_a_tool else (opens_a_line and not may_be_an_example)
        if is_meant and not ends_in_quotation(before):
            return call.start()
    return None


def _after_calls(text: str) -> str:
    """The prose that follows the last call. Empty if there is none, or if that call never closes."""
    after = text[max((end.end() for end in _END.finditer(text)), default=len(text)) :]
    return "" if _CALL.search(after) else after.rstrip()


def _is_bare_call(text: str, tools: Collection[str]) -> bool:
    """Whether all of the text is a JSON object that calls one of the tools, as Llama and Qwen Coder write."""
    try:
        value = json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return False
    match value:
        case {"name": str(name), "arguments": dict(), **rest} | {"name": str(name), "parameters": dict(), **rest}:
            return name in tools and "description" not in rest  # With one, it is a tool's definition.
    return False


class _Preview:
    """Shows a reply up to where a call may begin. The rest waits until the whole reply can be judged."""

    def __init__(self, on_text: Callable[[str | None], None]) -> None:
        self._on_text = on_text
        self._held: list[str] = []
        self._begun = self._waiting = False

    def hear(self, piece: str | None) -> None:
        if piece is None:
            self._held, self._begun, self._waiting = [], False, False
            self._on_text(None)
        elif self._waiting:
            self._held.append(piece)
        else:
            text = "".join(self._held) + piece
            end = self._certain(text)
            self._held, self._begun = [text[end:]], self._begun or bool(text.strip())
            if end:
                self._on_text(text[:end])

    def release(self) -> None:
        if text := "".join(self._held):
            self._on_text(text)

    def _certain(self, text: str) -> int:
        """How much of the text is no part of a call."""
        if not self._begun and text.lstrip().startswith("{"):
            self._waiting = True
            return 0
        if mark := _MARK.search(text):
            self._waiting = True
            return mark.start()
        starts = (at for at in range(max(0, len(text) - _LONGEST), len(text)) if text[at] in "<[")
        return next((at for at in starts if any(mark.startswith(text[at:]) for mark in _MARKS)), len(text))
