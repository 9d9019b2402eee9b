"""The hidden tools that apply and discard a draft. As calls, they pass the one gate, and the model hears of them."""

import contextlib
from dataclasses import dataclass, replace

from ...contracts.people import Person
from ...contracts.tools import Assessment, Context, Tool, ToolError
from ...tools.declare import tool
from ...workspace.undo.history import record_name
from .. import dropping
from ..applying import card
from ..applying.commands import last_commands
from ..applying.frozen import Frozen, frozen_copy
from ..applying.journal import Plan, Receipt
from ..applying.swaps import Swaps
from ..draft import Draft, uninterrupted
from ..drafts import Drafts
from ..layer.working_copy import WorkingCopy
from ..names import some_of
from ..notices import NEWS_TOLD
from ..upkeep.backing_up import between_backups
from .holding import is_in_a_chat

DISCARD_DRAFT = "discard_draft"
DISCARDED = "The draft is dropped. /redo brings it back."
NOTHING = "The draft has no changes."
_SEVERAL = "sayso:several"
"""Stands for the person in the record of a draft that had several authors, so that only an owner can undo it."""
_UNFINISHED = "Applying stops any background process that is still running. To let it finish, wait until I report."


@dataclass(frozen=True)
class DraftTools:
    """The hidden tools `apply_draft` and `discard_draft`."""

    drafts: Drafts

    def tools(self) -> list[Tool]:
        return [
            tool("conditional", inspect=self._inspect, hidden=True)(self.apply_draft),
            tool("safe", hidden=True)(self.discard_draft),
        ]

    async def apply_draft(self, context: Context) -> str:
        """Apply the session's draft to the workspace."""
        assert context.assessment is not None
        draft, fingerprint = self.drafts.draft_for(context), context.assessment.fingerprint
        home = self.drafts.sandbox.config.home
        async with between_backups(home), draft.alone("because the draft was applied") as working:
            return await uninterrupted(lambda: _apply(draft, working, context, fingerprint))

    async def discard_draft(self, context: Context) -> str:
        """Drop the session's draft."""
        draft = self.drafts.draft_for(context)
        state = await draft.state()
        if state.is_spent and not state.is_stale:
            raise ToolError("This session has no draft.")
        identity = self.drafts.engine.directory.identity
        others = [author for author in state.authors if identity(author.id) != identity(context.person.id)]
        if others and context.person.role != "owner":
            raise ToolError(f"The draft has work by {others[0].label} in it, so only an owner can discard it.")
        await dropping.drop(draft)
        return DISCARDED

    async def _inspect(self, context: Context) -> Assessment:
        draft = self.drafts.draft_for(context)
        commands = await last_commands(self.drafts.engine, context.session, await draft.state(), context.mask)
        async with draft.visit(None) as visit:
            assessment = await draft.with_ledger(lambda: _assess(visit.working, context, commands))
        if draft.latest_command_start is None:
            return assessment
        interrupts = is_in_a_chat(context.session, context.turn)
        return replace(assessment, warnings=(*assessment.warnings, _UNFINISHED), interrupts=interrupts)


def _assess(working: WorkingCopy, context: Context, commands: list[str]) -> Assessment:
    _check_nothing_is_left_out(working, context)
    frozen = frozen_copy(working)
    if frozen is None:
        raise ToolError(NOTHING)
    drawn = card.draw(frozen, working.folder.frozen_files, working.ledger, commands, context.mask)
    contributions = frozen.contributions(context.person)
    others = [one.person.label for one in contributions if one.person.id != context.person.id]
    return Assessment(
        "ask",
        "it changes the workspace",
        drawn.preview,
        (*drawn.warnings, *([f"It has work by {', '.join(others)} in it."] if others else [])),
        frozen.fingerprint,
        revertible=True,
        repeatable=True,
        protected=bool(frozen.protected or frozen.displaced) or context.turn.lineage.revises_anothers_draft,
        contributions=contributions,
    )


def _apply(draft: Draft, working: WorkingCopy, context: Context, fingerprint: str) -> str:
    with draft.applier.settled():
        draft.bring_up_to_date(working)
        _check_nothing_is_left_out(working, context)
        frozen = frozen_copy(working)
        if frozen is None:
            raise ToolError(NOTHING)
        if frozen.fingerprint != fingerprint:
            working.ledger.unasked = True
            working.save()
            raise ToolError("The workspace or the draft changed just now, so nothing was applied. A new card will ask.")
        account = " ".join(
            [f"Applied {card.summed_up(frozen)} to the workspace.", *map(card.left_on_branch, frozen.deliveries)]
        )
        plan = Plan(
            draft=str(draft.folder.path),
            files=Swaps(str(draft.workspace), str(draft.applier.staging_folder()), frozen.changes),
            deliveries=[delivery for delivery in frozen.deliveries if delivery.checkout],
            receipt=Receipt(receipt_key(context.session.id, context.call.id), account.strip()),
            record=record_name(context.session.root_id, context.turn.origin),
            person=_sole_author(frozen, context.person),
            protected=frozen.protected,
        )
        try:
            account = draft.applier.apply(plan)
        except ToolError:
            working.thaw()  # Its files may have been in the workspace for a moment, where anyone could change them.
            working.ledger.unasked = True
            with contextlib.suppress(OSError):
                working.save()
            raise
        if not draft.applier.unfinished():
            with contextlib.suppress(OSError, ToolError):  # It has been applied. The next step does this again.
                draft.bring_up_to_date(working)
        return account


def _check_nothing_is_left_out(working: WorkingCopy, context: Context) -> None:
    """Refuse a draft that lost a change after the agent last heard, as its answer stands for work that is gone.

    It is said once, since the agent may choose not to make the change again.
    """
    heard = context.marks.get(NEWS_TOLD, 0.0)
    unheard = [path for path, told_at in working.ledger.left_out.items() if told_at > heard]
    if not unheard:
        return
    working.ledger.left_out.clear()
    working.ledger.unasked = True
    working.save()
    raise ToolError(
        f"Someone else changed {some_of(unheard)} meanwhile, and that can't be merged. Their version stays, and the "
        "draft's is left out."
    )


def _sole_author(frozen: Frozen, requester: Person) -> str:
    authors = [contribution.person.id for contribution in frozen.contributions(requester)]
    return authors[0] if len(authors) == 1 else _SEVERAL


def receipt_key(session_id: str, call_id: str) -> str:
    """What a `Receipt` names its call by."""
    return f"{session_id}/{call_id}"
