"""What moves a turn on when it has no open call: the model, or nothing more than one given call."""

import asyncio
import itertools
import re
import time
from dataclasses import dataclass, replace

from ..context.speaker_lines import SpeakerLines
from ..context.window import Window
from ..contracts.calls import ToolCall
from ..contracts.events import Working, Wrote
from ..contracts.ids import new_id
from ..contracts.journal import Direct, Notice, Reply, Result, Said
from ..contracts.models import CUT_BY, Model, ModelError, ModelRequest
from ..text.markup import escape, fence
from .endings import capped, end, out_of_time
from .engine import LoopStep, Run

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""The ids of calls that every provider accepts in a history."""
_CUT_SHORT = "Your last reply was cut at the output limit, and no call in it was run. Work in smaller pieces."


@dataclass(slots=True)
class ModelDriver:
    """The driver of an ordinary turn: it asks the model, whose reply either makes calls or ends the turn."""

    window: Window

    async def __call__(self, run: Run) -> LoopStep:
        cap = step_cap(run)
        if run.tally.iterations >= cap:
            return capped(run, f"{cap} step{'' if cap == 1 else 's'}")
        if run.seconds_left <= 0:
            return out_of_time(run)
        if step := await step_before_model(run):
            return step
        try:
            async with asyncio.timeout(run.seconds_left):
                return await self._ask(run, await self.window.models.of(run))
        except TimeoutError:
            return out_of_time(run)

    async def _ask(self, run: Run, model: Model) -> LoopStep:
        request = await self.window.prepare(run, model)
        if isinstance(request, LoopStep):
            return request
        try:
            reply = await _call_model(run, model, request)
        except ModelError as error:
            return await self.window.recover(run, model, request, error)
        if reply.calls:
            return LoopStep([reply], run.say(reply.text))
        if cutter := reply.opaque.get(CUT_BY):
            text = f"{reply.text}\n\n⚠️ The answer was cut short by {cutter}. Try asking in another way."
            told = Notice(f"Your last reply was cut short by {cutter}, and no call in it was run.")
            return LoopStep([reply, told]) + end(run, "done", text.strip(), replied=True)
        if reply.truncated:
            text = f"{reply.text}\n\n⚠️ The answer was cut short at the model's output limit. Ask me to continue."
            return LoopStep([reply, Notice(_CUT_SHORT)]) + end(run, "done", text.strip(), replied=True)
        answer = reply.text.strip() or "(The model gave an empty answer.)"
        return LoopStep([reply]) + end(run, "done", answer, replied=True)


async def step_before_model(run: Run) -> LoopStep | None:
    """The step that a hook puts in the place of a model call. None if the call may be made."""
    hooks = run.engine.hooks
    for ask in itertools.chain(hooks.limits, hooks.before_model):
        if step := await ask(run):
            return step
    return None


def step_cap(run: Run) -> int:
    """The most model calls that the open turn may make."""
    return run.turn.max_iterations or run.agent.max_iterations


async def _call_model(run: Run, model: Model, request: ModelRequest) -> Reply:
    """Get one reply, and publish its text for previews as it arrives, with secrets masked."""
    publish, session = run.engine.runtime.publish, run.session
    working = Working(session.id, None if run.turn.quiet else session.address, run.turn.person.id)
    lines = SpeakerLines((entry for _, entry in run.state.history if isinstance(entry, Said)), session.agent)
    mask, heard, previewed = run.secrets.stream(), list[str](), list[str]()

    def show(text: str) -> None:
        previewed.append(text)
        if text and (shown := mask(text)):
            run.unfinished_reply.append(shown)
            publish(Wrote(session.id, shown))

    def on_text(text: str | None) -> None:
        nonlocal mask
        if text is None:
            mask = run.secrets.stream()
            lines.restart()
            previewed.clear()
            heard.clear()
            run.unfinished_reply.clear()
            publish(working)
        else:
            heard.append(text)
            show(lines.preview(text))

    run.unfinished_reply.clear()
    publish(working)
    began = time.monotonic()
    reply = await model.provider.complete(request, on_text)
    so_far, wanted = "".join(previewed), lines.whole("".join(heard), has_calls=bool(reply.calls))
    if not wanted.startswith(so_far):  # The line that opened it was part of the answer.
        on_text(None)
        so_far = ""
    show(wanted[len(so_far) :])
    reply = replace(reply, text=lines.whole(reply.text, has_calls=bool(reply.calls)))
    return replace(reply, calls=_with_distinct_ids(run, reply.calls), took=time.monotonic() - began)


def _with_distinct_ids(run: Run, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """The calls, each with an id that is portable and new to the history.

    Some servers leave ids out or reuse them, and others refuse a history like that.
    """
    if not calls:
        return calls
    used = {entry.call_id for _, entry in run.state.history if isinstance(entry, Result)}
    distinct = []
    for call in calls:
        usable = call.id not in used and _PORTABLE_ID.fullmatch(call.id)
        distinct.append(call if usable else replace(call, id=f"call_{new_id()}"))
        used.add(distinct[-1].id)
    return tuple(distinct)


def direct(name: str, arguments: str) -> Direct:
    """The journal entry for a call that no model made. `arguments` is JSON text."""
    return Direct(ToolCall(f"call_{new_id()}", name, arguments))


async def report_call(run: Run) -> LoopStep:
    """The "call" driver: the turn's one call has its result, and that is the answer."""
    result = next(entry for _, entry in reversed(run.state.history) if isinstance(entry, Result))
    if result.status == "unknown":
        return end(run, "failed", "")  # The person has just been told.
    is_output = result.status in ("ok", "error") and not _is_own_sentence(run, result)
    show = fence if is_output else escape
    return end(run, "done" if result.status == "ok" else "failed", show(result.content))


def _is_own_sentence(run: Run, result: Result) -> bool:
    """Whether the result is one line from a hidden tool, which is how a chat command such as `/redo` answers."""
    calls = (entry.call for _, entry in reversed(run.state.history) if isinstance(entry, Direct))
    name = next((call.name for call in calls if call.id == result.call_id), "")
    return "\n" not in result.content and any(tool.hidden and tool.name == name for tool in run.engine.hooks.tools)
