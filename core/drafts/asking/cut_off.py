"""Finds out what became of a call on a draft that a crash, a stop or a deadline cut off."""

import contextlib
from dataclasses import dataclass

from ...contracts.cards import APPLY_DRAFT
from ...contracts.inbox import Stop
from ...contracts.journal import Result
from ...contracts.outgoing import Text
from ...contracts.store import Op, Send
from ...contracts.tools import ToolError
from ...loop.engine import LoopStep, Run
from ...loop.state import OpenCall
from ...text.markup import escape
from .. import dropping, folders
from ..applying.journal import Receipt, cut_short, with_steps_left
from ..draft import Draft, uninterrupted
from ..drafts import Drafts
from .tools import DISCARD_DRAFT, DISCARDED, receipt_key


@dataclass(frozen=True)
class CutOff:
    """The hooks that tell the truth about applying and discarding when their turn is interrupted."""

    drafts: Drafts

    async def outcome(self, run: Run, open_call: OpenCall) -> LoopStep | None:
        """For `Hooks.after_cut_off`. None means that the call has left no trace, and can be made again."""
        assert open_call.started is not None
        call = open_call.call
        if call.name == APPLY_DRAFT:
            return await self._of_applying(run, call.id)
        if call.name == DISCARD_DRAFT:
            dropped = await uninterrupted(lambda: dropping.latest_dropped(self.drafts.draft_for(run).folder))
            if dropped and folders.dropped_at(dropped) >= open_call.started.at:
                return LoopStep([Result(call.id, DISCARDED)])
        return None

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """For `Hooks.on_turn_stop`. A stopped turn says no more, so the chat hears here that the stop came too late."""
        if not run.tally.calls:
            return []
        call, status = run.tally.calls[-1]
        if call.name != APPLY_DRAFT or status != "ok":
            return []
        return _tell(run, "The draft had been applied before the stop. /undo takes it back.")

    async def _of_applying(self, run: Run, call_id: str) -> LoopStep | None:
        draft, key = self.drafts.draft_for(run), receipt_key(run.session.id, call_id)
        try:
            await uninterrupted(lambda: _settle(draft))
        except (OSError, ToolError) as error:
            unfinished = await uninterrupted(draft.applier.unfinished)
            if unfinished and unfinished[1].receipt.call == key:
                phase, plan = unfinished
                if phase == "finishing":
                    return LoopStep([Result(call_id, with_steps_left(plan.receipt, error))])
                if phase in ("files", "refs", "back"):
                    text = cut_short(error)
                    return LoopStep([Result(call_id, text, "unknown")], _tell(run, f"⚠️ {escape(text)}"))
        receipt = await uninterrupted(lambda: folders.load(draft.folder.receipt, Receipt))
        if receipt is None or receipt.call != key:
            return None
        with contextlib.suppress(OSError, ToolError):  # Entering absorbs the receipt, now or at the next step.
            async with draft.visit(None):
                pass
        return LoopStep([Result(call_id, receipt.account)])


def _settle(draft: Draft) -> None:
    with draft.applier.steady():
        pass


def _tell(run: Run, markdown: str) -> list[Op]:
    """Even a quiet turn says this in its chat, where the card was."""
    return [Send(run.session.address, Text(markdown), run.session.id)] if run.session.address else []
