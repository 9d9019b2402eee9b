"""When a draft is asked about: after the turn that changed it, and before a call that must come after it.

The question is a turn of its own, with one call of `apply_draft`. So the answer is posted first, the chat goes on while
the card waits, and a draft that can't be applied goes back to the agent in that same turn.
"""

from dataclasses import dataclass, replace

from ...contracts.cards import APPLY_DRAFT
from ...contracts.inbox import Alarm, Ask, Settled
from ...contracts.journal import Direct, Reply, Result
from ...contracts.questions import QUESTION_EXPIRY
from ...contracts.store import Ingest, Op
from ...contracts.tools import Context, ToolError
from ...contracts.turns import Turn
from ...loop.drivers import direct
from ...loop.endings import end
from ...loop.engine import LoopStep, Run
from ...loop.hooks import TurnEnd
from ...text.markup import escape, portable
from ...tools.names import BROWSER, CHANGING_TOOLS
from ..draft import Draft, DraftState
from ..drafts import DRIVER, Drafts
from ..notices import NEWS_TOLD
from . import decisions, holding
from .aftermath import ended_by_stop, give_up, is_attended, is_refusal, last_try
from .cards import DraftCards
from .decisions import DraftDecision
from .tools import NOTHING
from .who_asks import is_left_to_another

MAX_MENDINGS = 3
"""How often in a row a draft that can't be applied goes back to the agent."""
_WORK_IN_DRAFT = (*CHANGING_TOOLS, "task", BROWSER)


@dataclass(frozen=True)
class Asking:
    """The hooks and the driver that put drafts to the gate."""

    drafts: Drafts
    cards: DraftCards

    async def needed_first(self, run: Run, context: Context) -> Direct | None:
        """For `Hooks.needed_first`. A call that a person typed happens at once."""
        assert context.assessment is not None
        sees_the_real_folder = context.assessment.after_draft or context.call.name in run.agent.tools
        if context.turn.driver == "call" or not sees_the_real_folder:
            return None
        return await call_to_apply(self.drafts, run)

    async def drive(self, run: Run) -> LoopStep:
        """The driver of the question's turn."""
        if not _has_acted(run):
            return await self._begin(run)
        result = last_try(run)
        is_mending = run.tally.iterations or any(call.name != APPLY_DRAFT for call, _ in run.tally.calls)
        if is_mending or (result and await self._goes_back(run, result)):
            return await run.engine.hooks.drivers["model"](run)
        if result and (result.status == "ok" or result.content == NOTHING):
            return end(run, "done", escape(result.content))
        return end(run, "done", "")

    async def after_turn(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """For `Hooks.on_turn_end`. It queues the question, and keeps the turn's request waiting for the answer."""
        if turn_end.ending == "waiting" or not _asks_for_itself(run):
            return []
        if not self.drafts.draft_for(run).folder.path.exists():
            return []
        if turn_end.ending == "stopped":
            return await self._after_stop(run)
        if run.turn.driver == DRIVER:
            return await self._after_question(run, turn_end)
        return await self._after_work(run)

    async def after_process(self, run: Run, alarm: Alarm) -> LoopStep:
        """Handles the alarm `PROCESS_GONE`. The last process to go ends the hold."""
        timer = await holding.timer_of(run)
        if timer is None or holding.held_until(self.drafts.draft_for(run)):
            return LoopStep()
        return LoopStep(ops=[holding.release(run.session)]) + await self.after_hold(run, timer)

    async def after_hold(self, run: Run, timer: Alarm) -> LoopStep:
        """Handles the alarm `HOLD_OVER`. A turn that is open or queued, such as a wake, asks when it ends."""
        is_queued = any(isinstance(row.input, Ask) for row in await run.engine.store.inbox(run.session.id))
        if is_queued or (run.state.tally and run.turn.driver != DRIVER):
            return LoopStep()
        state = await self._state(run)
        if not (state.unasked and state.authors):
            return LoopStep()
        author = next((author for author in state.authors if author.id == timer.ref), state.authors[0])
        person = await run.engine.directory.current(author)
        question = Ingest(run.session.id, Ask(Turn(person, driver=DRIVER), ()))
        return LoopStep(ops=[] if person.role == "stranger" else [question])

    async def _begin(self, run: Run) -> LoopStep:
        claim = await decisions.claim(run.engine.store, run.session)  # Of two that begin at once, one must look again.
        has_its_card = not (await self._state(run)).unasked and await self.cards.any_waits(run)
        if has_its_card or await is_left_to_another(run):
            return end(run, "done", "")
        call = await call_to_apply(self.drafts, run)
        return LoopStep([call], claim) if call else end(run, "done", "")

    async def _after_stop(self, run: Run) -> list[Op]:
        """A stopped turn raises no card. Its request says that its calls have changed only the draft."""
        turn = run.turn
        if not (turn.ticket and (await self._state(run)).has_changes):
            return []
        return ended_by_stop(run.session, {turn.ticket: _waiting_decision(run)})

    async def _goes_back(self, run: Run, result: Result) -> bool:
        """Whether the agent is to mend a draft that was refused, which it does with the rights of the turn's person.

        So the work must be theirs. Where a rule has refused it, all of it must be, or the agent could do one
        person's forbidden work again in the name of another.
        """
        if not is_refusal(result) or run.turn.mendings >= MAX_MENDINGS:
            return False
        identity = run.engine.directory.identity
        authors = (await self._state(run)).authors
        is_own = [identity(author.id) == identity(run.turn.person.id) for author in authors]
        return all(is_own) or (result.status == "error" and any(is_own))

    async def _after_work(self, run: Run) -> list[Op]:
        turn, session = run.turn, run.session
        state = await self._state(run)
        waiting = await decisions.waiting_for(run.engine.store, session)
        if not _has_a_question(run, state):
            return await self._nothing_is_left(run, waiting)
        # A chat has /draft apply for a draft whose card is gone. A program or a job has only its next turn.
        needs_a_card = bool(turn.ticket or waiting) or not is_attended(session)
        is_due = state.unasked or (needs_a_card and not await self._awaits_a_decision(run))
        has_worked = any(call.name in _WORK_IN_DRAFT for call, _ in run.tally.calls)
        if is_due and not needs_a_card and holding.is_in_a_chat(session, turn):
            if not has_worked and await _awaits_an_answer(run):  # The turn that goes on after the answer will ask.
                return []
            until = holding.held_until(self.drafts.draft_for(run))
            if until and not await is_left_to_another(run):  # A task's command is no background process.
                return await holding.hold(run, until, has_worked=has_worked)
        ops = await _queue_question(run) if is_due else []
        # A request that repeats an earlier one changes nothing in the draft, and its files are not real either.
        if turn.ticket and (is_due or has_worked):
            ops += decisions.stored({turn.ticket: _waiting_decision(run)})
        return ops

    async def _after_question(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        state, result = await self._state(run), last_try(run)
        waiting = _with_mending(await decisions.waiting_for(run.engine.store, run.session), run, turn_end)
        if not state.has_changes:
            return await self._nothing_is_left(run, waiting)
        if not _has_acted(run) and turn_end.ending == "done":  # It has left the question to another session.
            return []
        was_refused = result is not None and is_refusal(result)
        may_ask_again = _has_acted(run) and not (was_refused and run.turn.mendings >= MAX_MENDINGS)
        if state.unasked and may_ask_again:
            return [*await _queue_question(run), *decisions.stored(waiting)]
        if await self._awaits_a_decision(run):
            return []
        if result and was_refused:
            return [*decisions.ended(waiting, result.status, result.content), *give_up(run.session)]
        if turn_end.ending != "done":
            return [*decisions.ended(waiting, "error", portable(turn_end.answer)), *give_up(run.session)]
        return []

    async def _nothing_is_left(self, run: Run, waiting: dict[str, DraftDecision]) -> list[Op]:
        """The draft has no changes, as when the agent has taken them back. No card or request need wait any longer."""
        return [*await self.cards.retract(run, NOTHING), *decisions.ended(waiting, "cancelled", NOTHING)]

    async def _awaits_a_decision(self, run: Run) -> bool:
        """Whether the draft has a card that waits, or one whose decision the session has yet to hear."""
        if await self.cards.any_waits(run):
            return True
        queued = (row.input for row in await run.engine.store.inbox(run.session.id))
        return any(isinstance(value, Settled) and value.wait.call.name == APPLY_DRAFT for value in queued)

    async def _state(self, run: Run) -> DraftState:
        try:
            return await _noted(self.drafts.draft_for(run))
        except (OSError, ToolError):  # The turn must end even so. The question finds the same fault, and says it.
            return DraftState(has_changes=True, unasked=run.turn.driver != DRIVER)


async def call_to_apply(drafts: Drafts, run: Run) -> Direct | None:
    """The call that applies the session's draft. None if there is nothing to ask about."""
    draft = drafts.draft_for(run)
    try:
        state = await _noted(draft)
        if state.has_changes or state.unasked:
            async with draft.visit(None) as visit:  # Catching up may show that the workspace has the changes already.
                if visit.working.ledger.unasked:
                    await draft.with_ledger(visit.working.thaw)
            state = await draft.state()
    except (OSError, ToolError):  # The call meets the same fault, such as a full disk, and reports it.
        return direct(APPLY_DRAFT, "{}")
    return direct(APPLY_DRAFT, "{}") if _has_a_question(run, state) else None


def _has_a_question(run: Run, state: DraftState) -> bool:
    """Whether the draft has changes, or has lost some unheard. Trying to apply it tells the agent and the chat so."""
    return state.has_changes or state.left_out_at > run.state.marks.get(NEWS_TOLD, 0.0)


async def _noted(draft: Draft) -> DraftState:
    """How the draft stands, with whatever a call that was cut off, or a running process, has added."""
    state = await draft.state()
    if state.is_stale and not state.excess:
        async with draft.visit(None):
            pass
    return await draft.state()


def _asks_for_itself(run: Run) -> bool:
    """A child session leaves the question to the turn that it reports to. A task that code started reports to none."""
    if not run.session.root:
        return True
    return run.session.kind == "task" and bool(run.turn.ticket or run.turn.driver == DRIVER)


def _waiting_decision(run: Run) -> DraftDecision:
    return DraftDecision(run.turn.person, run.session.id, run.session.root_id)


async def _awaits_an_answer(run: Run) -> bool:
    """Whether some of the session's work has paused for a person's answer to `ask_user`."""
    queued = (row.input for row in await run.engine.store.inbox(run.session.id))
    return any(isinstance(value, Alarm) and value.name == QUESTION_EXPIRY for value in queued)


def _has_acted(run: Run) -> bool:
    return bool(run.tally.calls or run.tally.iterations)


async def _queue_question(run: Run) -> list[Op]:
    """The operation that queues the question about the draft which this turn leaves, unless one is queued already."""
    queued = (row.input for row in await run.engine.store.inbox(run.session.id))
    if any(isinstance(value, Ask) and value.turn.driver == DRIVER for value in queued):
        return []
    turn, result = run.turn, last_try(run)
    was_mending = turn.driver == DRIVER and result is not None and is_refusal(result)
    question = replace(
        turn.child(),
        driver=DRIVER,
        lineage=replace(turn.lineage, first_turn=turn.origin, coding=None),
        quiet=turn.quiet,
        role=turn.role,
        mendings=turn.mendings + 1 if was_mending else 0,
    )
    return [Ingest(run.session.id, Ask(question, ()))]


def _with_mending(waiting: dict[str, DraftDecision], run: Run, turn_end: TurnEnd) -> dict[str, DraftDecision]:
    """The decisions, with the answer and the model calls of the turn, if the agent worked in it."""
    iterations = run.tally.iterations + sum(isinstance(entry, Reply) for entry in turn_end.entries)
    if not iterations:
        return waiting
    answer = portable(turn_end.answer) if turn_end.ending == "done" else ""
    own = {
        ticket: replace(decision, answer=answer, iterations=decision.iterations + iterations)
        for ticket, decision in waiting.items()
        if decision.session == run.session.id
    }
    return waiting | own
