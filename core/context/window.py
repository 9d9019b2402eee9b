"""Decides, before each model call and after a refused one, what must change for the history to go through."""

import asyncio
import logging
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...config.context import ContextSettings
from ..contracts.calls import ToolCall
from ..contracts.events import Working
from ..contracts.journal import Mark, Notice, Reply, Result, Said
from ..contracts.models import ADVICE, Model, ModelError, ModelRequest, UserMessage
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from ..policy.spend import charge
from ..providers.registry import Models
from ..providers.remote import LEAST_OUTPUT
from ..providers.usage import total
from ..text.markup import escape
from ..workspace.workplace import Workplaces
from .prompt import SystemPrompt
from .request import build_request, spill_of, spilled
from .sizes import BYTES_A_TOKEN, LEAST_ROOM, WindowUse, cut, exchanges, measure
from .spill import Spill
from .summary import Summariser, summary

log = logging.getLogger(__name__)

_OVERFLOW, _PUT_OFF, _REFUSED, _FITTED = "overflow", "uncompacted", "refused", "fitted to the plan"
_MAX_OVERFLOWS = 4
_LEAST_SPILL = 1000


@dataclass(slots=True)
class Window:
    """Keeps a session's requests within its model's context window, by snapshots, spilling and summaries."""

    models: Models
    prompt: SystemPrompt
    settings: ContextSettings
    home: Path
    workplaces: Workplaces

    async def prepare(self, run: Run, model: Model) -> LoopStep | ModelRequest:
        """The request, or a step that must come first."""
        step = _forget(run) or await self.prompt.refresh(run, model.label, await self._terms(run, model))
        if step:
            return step
        request = build_request(run.state, run.session.id, run.workspace)
        if not request.messages or isinstance(request.messages[-1], Reply):
            return LoopStep([Notice("Go on.")])  # Some models refuse a history that ends in their own words.
        budget = self.budget(run, model, request)
        fits = budget.used <= budget.most
        put_off = fits and _in_this_turn(run, _PUT_OFF)
        if budget.used > budget.room and not put_off:
            step = await self._compact(run, model, budget.room, fits)
            if step:
                return step
        if texts := spilled(run.state):
            await asyncio.to_thread(spill_of(run.state).save, texts, run.workspace)
        return replace(request, load_images=partial(run.engine.pictures.for_model, run.session.id, run.workspace))

    def budget(self, run: Run, model: Model, request: ModelRequest) -> WindowUse:
        return measure(run.state, request, model, self.settings.compact_at, _in_this_turn(run, _OVERFLOW).get("room"))

    async def _terms(self, run: Run, model: Model) -> dict[str, Any]:
        limits = [self.settings.spill_over, model.context_window * BYTES_A_TOKEN // 10]
        if room := _in_this_turn(run, _OVERFLOW).get("room"):
            limits.append(room * BYTES_A_TOKEN // 2)
        over = max(min(limits), _LEAST_SPILL)
        spill = replace(spill_of(run.state), over=over)
        if run.state.snapshot is None or spilled(run.state):  # To find the workplace can cost a trial mount.
            context = await run.context(ToolCall("", "", ""))
            place = await self.workplaces.of(replace(context, turn=replace(run.turn, driver="model")))
            spill = Spill.for_workspace(over, run.workspace, self.home, place.scratch)
        return {"spill": asdict(spill)}

    async def _compact(self, run: Run, model: Model, room: int, fits: bool) -> LoopStep | None:
        """The step that summarises the older history. If no model can, it is put off as long as the request `fits`."""
        if (start := cut(run.state, room)) is None:
            return None
        summariser = _summariser(run, start, room)
        if made := await summariser.by_model(await self.models.cheap(run), model):
            return LoopStep([made])
        if fits:
            return LoopStep([Mark(_PUT_OFF, {"turn": run.turn.id})]) + _wasted(run, summariser)
        warning = "⚠️ This conversation outgrew the model, and no summary could be made, so I go on from excerpts."
        return LoopStep([summariser.by_excerpt()], run.say(f"{warning} /export still has all of it."))

    async def recover(self, run: Run, model: Model, request: ModelRequest, error: ModelError) -> LoopStep:
        """A step after which the call is tried again, or the end of the turn."""
        billed = charge(run.engine.directory.identity(run.turn.person.id), error.usage)
        return await self._after_failure(run, model, request, error) + LoopStep(ops=billed)

    async def _after_failure(self, run: Run, model: Model, request: ModelRequest, error: ModelError) -> LoopStep:
        failed = end(run, "failed", f"⚠️ {escape(str(error))}")
        if error.kind == "overflow":
            return await self._shrink(run, request) or end(run, "failed", _too_small(model, error))
        if error.kind == "allowance":
            return await self._fit_allowance(run, model, request, error.allowance or 0, failed)
        if error.advice:
            return LoopStep([Mark(ADVICE, error.advice)]) + failed
        if error.kind != "refused":
            return failed
        answered = max((seq for seq, entry in run.state.history if isinstance(entry, Reply)), default=0)
        before, refusal = run.state.marks.get(_REFUSED, {}), {"error": str(error), "turn": run.turn.id}
        again = before.get("error") == refusal["error"] and before["seq"] > answered
        rescues = _in_this_turn(run, _REFUSED).get("rescues", 0)
        if again and rescues < 2:
            step = await self._rescue(run, model, request, summarise=not rescues)
            if step:
                return step + LoopStep([Mark(_REFUSED, refusal | {"seq": run.state.seq, "rescues": rescues + 1})])
        return LoopStep([Mark(_REFUSED, refusal | {"seq": run.state.seq})]) + failed

    async def _shrink(self, run: Run, request: ModelRequest) -> LoopStep | None:
        """The window is smaller than was thought. For the rest of the turn, allow half of what was refused."""
        model = await self.models.of(run)  # The error may have told the provider its real window.
        before, budget = _in_this_turn(run, _OVERFLOW), self.budget(run, model, request)
        times = before["times"] + 1 if before.get("step") == run.tally.iterations else 1
        if times > _MAX_OVERFLOWS:
            return None
        room = max(min(budget.used, budget.room) // 2, LEAST_ROOM * 8 >> times)
        mark = Mark(_OVERFLOW, {"turn": run.turn.id, "step": run.tally.iterations, "times": times, "room": room})
        return (await self._compact(run, model, room, fits=False) or LoopStep()) + LoopStep([mark])

    async def _fit_allowance(
        self, run: Run, model: Model, request: ModelRequest, allowance: int, failed: LoopStep
    ) -> LoopStep:
        """No fallback took a request that is too large for the plan. One summary is tried, if it could be enough."""
        budget = self.budget(run, model, request)
        room = allowance - budget.fixed - LEAST_OUTPUT
        tried = _in_this_turn(run, _FITTED).get("step") == run.tally.iterations
        if tried or room < LEAST_ROOM or budget.used < room // 2 or (start := cut(run.state, room)) is None:
            return failed
        summariser = _summariser(run, start, room)
        if not (made := await summariser.by_model(await self.models.cheap(run), model)):
            return _wasted(run, summariser) + failed
        return LoopStep([made, Mark(_FITTED, {"turn": run.turn.id, "step": run.tally.iterations})])

    async def _rescue(self, run: Run, model: Model, request: ModelRequest, *, summarise: bool) -> LoopStep | None:
        """The same refusal twice running. If the model answers without the history, the history must go."""
        state = run.state
        start = next((seq for seq, _ in exchanges(state) if seq >= state.began), state.seq)
        earlier = any(seq < start for seq, _ in state.history) or (state.summary and state.summary.text)
        if run.tally.iterations or not earlier:
            return None
        try:
            probe = await model.provider.complete(replace(request, messages=(UserMessage("Say OK."),)), lambda _: None)
        except ModelError:
            return None
        summariser = _summariser(run, start, self.budget(run, model, request).room)
        summariser.spent.append(probe.usage)
        made = await summariser.by_model(model) if summarise else None
        if made:
            return LoopStep([made])
        warning = "⚠️ The model keeps refusing something earlier in this conversation, so I go on without that part."
        made = summariser.of("The earlier conversation was left out, because the model refused it.")
        return LoopStep([made], run.say(f"{warning} /export still has all of it."))

    async def compress(self, run: Run) -> LoopStep:
        """The driver of `/compress`: summarise everything so far."""
        state, model = run.state, await self.models.of(run)
        if not any(isinstance(entry, Said | Reply | Result) for _, entry in state.history):
            return end(run, "done", "There is nothing to compress.")
        if step := await self.prompt.refresh(run, model.label, await self._terms(run, model)):
            return step
        budget = self.budget(run, model, build_request(state, run.session.id, run.workspace))
        summariser = _summariser(run, state.seq, budget.room, run.turn.focus)
        if not (made := await summariser.by_model(await self.models.cheap(run), model)):
            problem = f"⚠️ No summary could be made, so nothing changed. {escape(summariser.problem)}"
            return _wasted(run, summariser) + end(run, "failed", problem)
        after = len(made.text.encode()) // BYTES_A_TOKEN
        text = f"Compressed about {budget.used:,} tokens into {after:,}. /export still has every message."
        return LoopStep([made]) + end(run, "done", text)


def _forget(run: Run) -> LoopStep | None:
    """A turn that `forgets_history`, or one of an agent with no memory, starts from nothing."""
    state = run.state
    if (run.agent.memory and not run.turn.forgets_history) or run.tally.iterations or not state.began:
        return None
    mine = [entry for seq, entry in state.history if seq > state.began]
    if any(isinstance(entry, Result) for entry in mine):
        return None  # A call that was approved late makes sense only after the turn that asked for it.
    earlier = len(mine) < len(state.history) or (state.summary and state.summary.text)
    if not earlier or (state.summary and state.summary.start >= state.began):
        return None
    return LoopStep([summary(run, "", state.began)])


def _summariser(run: Run, start: int, room: int, focus: str = "") -> Summariser:
    address = None if run.turn.quiet else run.session.address
    run.engine.runtime.publish(Working(run.session.id, address, run.turn.person.id, "summarising the conversation"))
    return Summariser(run, start, room, focus)


def _wasted(run: Run, summariser: Summariser) -> LoopStep:
    """What a summary that failed halfway had used still counts against the budget."""
    if not summariser.spent:
        return LoopStep()
    return LoopStep(ops=charge(run.engine.directory.identity(run.turn.person.id), total(summariser.spent)))


def _in_this_turn(run: Run, mark: str) -> dict[str, Any]:
    value: dict[str, Any] = run.state.marks.get(mark, {})
    return value if run.state.tally and value.get("turn") == run.turn.id else {}


def _too_small(model: Model, error: ModelError) -> str:
    return (
        f"⚠️ Even with the history compacted, the request is too large for {escape(model.label)}. "
        f"`sayso prompt` shows what the instructions and tools take. {escape(str(error))}"
    )
