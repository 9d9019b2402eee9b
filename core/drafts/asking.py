"""When a draft is asked about: after the turn that changed it, and before a call that must come after it.

The question is a turn of its own, with one call of `apply_draft`. So the answer is posted first, the chat goes on while
the card waits, and a draft that can't be applied goes back to the agent in that same turn.
"""

from dataclasses import dataclass, replace

from ..contracts.cards import Card
from ..contracts.inbox import Alarm, Ask, Settled, Stop
from ..contracts.journal import Direct, Notice, Parked, Result
from ..contracts.outgoing import Text
from ..contracts.store import Ingest, Op, Send
from ..contracts.tools import Context, ToolError
from ..contracts.turns import Turn
from ..loop.drivers import direct
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import stops
from ..policy.cards import Cards
from ..tasks.children import TASKS
from ..text.markup import escape
from . import decisions, dropping
from .decisions import DraftDecision
from .draft import Draft, Standing
from .drafts import DRIVER, Drafts
from .tools import APPLY, NOTHING

DROP = "drop_draft"
"""The name of the alarm that drops a draft once its card is denied."""
MAX_MENDINGS = 3
"""How often in a row a draft that can't be applied goes back to the agent."""
_OUT_OF_DATE = "The draft has changed since, so this card no longer counts."
_REPLACED = "A newer card has taken the place of this one."
_DECIDED = "The draft was decided in another way."


def question_after(turn: Turn) -> Turn:
    """The turn that asks about the draft which this one leaves."""
    lineage = replace(turn.lineage, first_turn=turn.origin, coding=None)
    mendings = turn.mendings + 1 if turn.driver == DRIVER else 0
    return replace(turn.child(), driver=DRIVER, lineage=lineage, quiet=turn.quiet, role=turn.role, mendings=mendings)


@dataclass(frozen=True)
class Asking:
    """The hooks and the driver that put drafts to the gate."""

    drafts: Drafts
    cards: Cards

    async def needed_first(self, run: Run, context: Context) -> Direct | None:
        """For `Hooks.needed_first`. A call that a person typed, or a workflow's `Call`, happens at once."""
        assert context.assessment is not None
        is_given = context.turn.driver == "call"
        if is_given or not (context.assessment.after_draft or context.call.name in run.agent.tools):
            return None
        return direct(APPLY, "{}") if await self._is_ready(self._draft(run)) else None

    async def after_turn(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """For `Hooks.on_turn_end`. It queues the question, or else ends the requests that waited for the draft."""
        turn, draft = run.turn, self._draft(run)
        if run.session.root or turn_end.ending == "waiting" or not draft.folder.path.exists():
            return []
        store, session = run.engine.store, run.session.id
        waiting = await decisions.waiting_in(store, session)
        if turn.driver == DRIVER and turn_end.ending == "done" and run.tally.iterations + _replies_in(turn_end):
            waiting = {ticket: replace(decision, answer=turn_end.answer) for ticket, decision in waiting.items()}
        ops: list[Op] = []
        if turn_end.ending != "stopped" and await self._has_news(run, draft):
            ops.append(Ingest(session, Ask(question_after(turn), ())))
            waiting |= {turn.ticket: DraftDecision(turn.person)} if turn.ticket else {}
        elif waiting and not await self._is_being_asked(run):
            result = _last_result(run) or Result("", NOTHING, "cancelled")
            waiting = {
                ticket: replace(one, status=result.status, text=result.content) for ticket, one in waiting.items()
            }
        return [*ops, *(decisions.stored(ticket, session, decision) for ticket, decision in waiting.items())]

    async def drive(self, run: Run) -> LoopStep:
        """The driver of the question's turn."""
        if not run.tally.calls and not run.tally.iterations:
            return await self._begin(run)
        result = _last_result(run)
        can_be_mended = result and result.status in ("error", "blocked") and result.content != NOTHING
        if run.tally.iterations or (can_be_mended and run.turn.mendings < MAX_MENDINGS):
            return await run.engine.hooks.drivers["model"](run)
        applied = result and result.status == "ok"
        return end(run, "done", escape(result.content) if result and applied else "")

    async def observe(self, run: Run, step: LoopStep) -> list[Op]:
        """For `Hooks.on_step`. It keeps one card for a draft, and sees to what must follow a decision."""
        ops: list[Op] = []
        for entry in step.entries:
            open_call = run.state.calls.get(entry.call_id) if isinstance(entry, Parked | Result) else None
            if isinstance(entry, Result) and open_call is None and _is_late_result(step, entry):
                ops += await self._after_result(run, entry)
            elif open_call is None:
                continue
            elif isinstance(entry, Parked) and open_call.call.name == APPLY:
                ops += await self._retract(run, _REPLACED, but=entry.wait.ref)
            elif isinstance(entry, Result) and open_call.call.name == APPLY:
                ops += await self._after_result(run, entry)
            elif open_call.started and (standing := await self._draft(run).standing()).unasked and standing.exists:
                ops += await self._retract(run, _OUT_OF_DATE)
            elif open_call.call.name == "discard_draft" and isinstance(entry, Result) and entry.status == "ok":
                ops += await self._retract(run, "The draft was discarded.")
        return ops

    async def drop_denied(self, run: Run, alarm: Alarm) -> LoopStep:
        """Handles the alarm `DROP`. Work that was added after the card was drawn is not dropped unseen."""
        draft = self._draft(run)
        if (await draft.standing()).unasked:
            return LoopStep([Notice("The draft had changed since that card, so it is kept, and a new card will ask.")])
        try:
            await dropping.drop(draft)
        except (OSError, ToolError) as error:
            return LoopStep(ops=_tell(run, f"⚠️ The draft could not be dropped: {escape(str(error))}"))
        notice = Notice("The draft is dropped: none of its changes exist, and the workspace is as it was.")
        told = _tell(run, "The draft is dropped. /redo brings it back.") if run.session.kind == "conversation" else []
        return LoopStep([notice], [*told, *await self._retract(run, _DECIDED)])

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """For `Hooks.on_stop`. A stop cancels the card, so it ends the requests that wait for it. The draft stays."""
        if not self._draft(run).folder.path.exists():
            return []
        waiting = await decisions.waiting_in(run.engine.store, run.session.id)
        text = "Not applied: the request was stopped. The draft is kept."
        return [
            decisions.stored(ticket, run.session.id, replace(decision, status="cancelled", text=text, stopped=True))
            for ticket, decision in waiting.items()
            if stops(stop.person, Turn(decision.person))
        ]

    async def waiting_cards(self, root: str) -> list[Card]:
        """The cards that ask about the session's draft and nothing else."""
        return [
            card for card in await self.cards.waiting(root) if card.wait.call.name == APPLY and not card.wait.followers
        ]

    def _draft(self, run: Run) -> Draft:
        return self.drafts.draft_of(run.session, run.workspace)

    async def _begin(self, run: Run) -> LoopStep:
        if await self._is_ready(self._draft(run)):
            return LoopStep([direct(APPLY, "{}")])
        return end(run, "done", "") + LoopStep(ops=await self._retract(run, NOTHING))

    async def _is_ready(self, draft: Draft) -> bool:
        """Whether the draft has changes. If they are newer than its frozen copy, that is given up."""
        standing = await _current(draft)
        if standing.unasked:
            async with draft.visit(None) as visit:
                await draft.booked(visit.copy.thaw)
            standing = await draft.standing()
        return standing.has_changes

    async def _has_news(self, run: Run, draft: Draft) -> bool:
        """Whether a card is due. While tasks are at work it isn't, since the end of each opens another turn."""
        try:
            standing = await _current(draft)
        except (OSError, ToolError):  # The turn must end even so. The question finds the same fault, and says it.
            return run.turn.driver != DRIVER
        if not (standing.unasked and standing.has_changes) or (
            run.turn.driver == DRIVER and run.turn.mendings >= MAX_MENDINGS
        ):
            return False
        return not await run.engine.store.records(TASKS.kind, scope=run.session.id, tag="running", limit=1)

    async def _is_being_asked(self, run: Run) -> bool:
        """Whether a card for the draft waits, or a turn about it is queued."""
        for row in await run.engine.store.inbox(run.session.id):
            if isinstance(row.input, Ask) and row.input.turn.driver == DRIVER:
                return True
            if isinstance(row.input, Settled) and row.input.wait.call.name == APPLY:
                return True
        return any(card.wait.call.name == APPLY for card in await self.cards.waiting(run.session.id))

    async def _after_result(self, run: Run, result: Result) -> list[Op]:
        nobody_comes_back = run.session.kind != "conversation" and not run.session.root
        if result.status == "denied" or (result.status == "expired" and nobody_comes_back):
            return [Ingest(run.session.id, Alarm(DROP, ""))]
        if result.status == "ok":
            return await self._retract(run, _DECIDED)
        if result.status == "expired":
            return _tell(run, "The draft's card has expired. The draft is kept, and /draft asks again.")
        if result.status in ("error", "blocked", "undeliverable") and result.content != NOTHING:
            return _tell(run, f"⚠️ The draft was not applied. {escape(result.content)}")
        return []

    async def _retract(self, run: Run, why: str, but: str = "") -> list[Op]:
        cards = [card for card in await self.waiting_cards(run.session.root or run.session.id) if card.id != but]
        return [op for card in cards for op in await self.cards.retract(card.id, why)]


async def _current(draft: Draft) -> Standing:
    """How the draft stands, with whatever a call that was cut off, or a running process, has added."""
    standing = await draft.standing()
    if standing.is_stale and not standing.excess:
        async with draft.visit(None):
            pass
    return await draft.standing()


def _last_result(run: Run) -> Result | None:
    """How the session's latest try at applying its draft ended."""
    history = [entry for _, entry in run.state.history]
    tries = {entry.call.id for entry in history if isinstance(entry, Direct) and entry.call.name == APPLY}
    ended = (entry for entry in reversed(history) if isinstance(entry, Result) and entry.call_id in tries)
    return next((result for result in ended if result.status != "waiting"), None)


def _is_late_result(step: LoopStep, result: Result) -> bool:
    """Whether it ends a call of `apply_draft` that this very step makes again, because its card outlived its turn."""
    made = (entry.call for entry in step.entries if isinstance(entry, Direct))
    return any(call.id == result.call_id and call.name == APPLY for call in made)


def _replies_in(turn_end: TurnEnd) -> int:
    return sum(entry.kind == "reply" for entry in turn_end.entries)


def _tell(run: Run, markdown: str) -> list[Op]:
    """Even a quiet turn says this in its chat, where the card was."""
    return [Send(run.session.address, Text(markdown), run.session.id)] if run.session.address else []
