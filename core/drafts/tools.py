"""The hidden tools that apply and discard a draft. As calls, they pass the one gate, and the model hears of them."""

import asyncio
from dataclasses import dataclass

from ..contracts.people import Person
from ..contracts.tools import Assessment, Context, Tool, ToolError
from ..sandbox.guard import Guards
from ..tools.declare import tool
from ..workspace.undo.history import record_name
from ..workspace.undo.recorder import chat_of
from . import dropping, folders
from .applying import card
from .applying.commands import last_commands
from .applying.frozen import MANIFEST, Frozen, frozen_copy
from .applying.journal import Plan, Receipt
from .applying.swaps import Swaps
from .draft import Draft, uninterrupted
from .drafts import Drafts
from .layer.working_copy import WorkingCopy

APPLY = "apply_draft"
NOTHING = "The draft has no changes."
_SEVERAL = "sayso:several"
"""Stands for the person in the record of a draft that had several authors, so that only an owner can undo it."""


@dataclass(frozen=True)
class DraftTools:
    """The hidden tools `apply_draft` and `discard_draft`."""

    drafts: Drafts
    guards: Guards

    def tools(self) -> list[Tool]:
        return [
            tool("conditional", inspect=self._inspect, hidden=True)(self.apply_draft),
            tool("safe", hidden=True)(self.discard_draft),
        ]

    async def apply_draft(self, context: Context) -> str:
        """Apply the session's draft to the workspace."""
        assert context.assessment is not None
        draft, fingerprint = self._draft(context), context.assessment.fingerprint
        if receipt := _receipt_for(draft, context):
            return receipt.account
        shown = await asyncio.to_thread(folders.load, draft.folder.frozen / MANIFEST, Frozen)
        approved = [draft.workspace / path for path in shown.protected] if shown else []
        async with draft.alone("because the draft was applied") as copy, self.guards.allowing(approved):
            return await uninterrupted(lambda: _apply(draft, copy, context, fingerprint))

    async def discard_draft(self, context: Context) -> str:
        """Drop the session's draft."""
        draft = self._draft(context)
        standing = await draft.standing()
        if standing.is_spent and not standing.is_stale:
            raise ToolError("This session has no draft.")
        identity = self.drafts.engine.directory.identity
        others = [author for author in standing.authors if identity(author.id) != identity(context.person.id)]
        if others and context.person.role != "owner":
            raise ToolError(f"The draft has work by {others[0].label} in it, so only an owner can discard it.")
        await dropping.drop(draft)
        return "The draft is dropped. /redo brings it back."

    async def _inspect(self, context: Context) -> Assessment:
        draft = self._draft(context)
        commands = await last_commands(self.drafts.engine, context, (await draft.standing()).began)
        async with draft.visit(None) as visit:
            return await draft.booked(lambda: _assess(draft, visit.copy, context, commands))

    def _draft(self, context: Context) -> Draft:
        return self.drafts.draft_of(context.session, context.workspace)


def _assess(draft: Draft, copy: WorkingCopy, context: Context, commands: list[str]) -> Assessment:
    if receipt := _receipt_for(draft, context):
        return Assessment("allow", "it has been applied", fingerprint=receipt.fingerprint, repeatable=True)
    frozen = frozen_copy(copy)
    if frozen is None:
        raise ToolError(NOTHING)
    drawn = card.draw(frozen, copy.folder.frozen / "files", commands, context.mask)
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
        protected=bool(frozen.protected),
        contributions=contributions,
    )


def _apply(draft: Draft, copy: WorkingCopy, context: Context, fingerprint: str) -> str:
    with draft.applier.settled():
        draft.bring_up_to_date(copy)
        frozen = frozen_copy(copy)
        if frozen is None:
            raise ToolError(NOTHING)
        if frozen.fingerprint != fingerprint:
            copy.ledger.unasked = True
            copy.save()
            raise ToolError("The workspace or the draft changed just now, so nothing was applied. A new card will ask.")
        account = " ".join(
            [f"Applied {card.summed_up(frozen)} to the workspace.", *map(card.left_on_branch, frozen.deliveries)]
        )
        plan = Plan(
            draft=str(draft.folder.path),
            files=Swaps(str(draft.workspace), str(draft.applier.staging_folder(draft.folder)), frozen.changes),
            deliveries=[delivery for delivery in frozen.deliveries if delivery.checkout],
            receipt=Receipt(_key_of(context), fingerprint, account.strip()),
            record=record_name(chat_of(context), context.turn.origin),
            person=_sole_author(frozen, context.person),
        )
        try:
            account = draft.applier.apply(plan)
        except ToolError:
            copy.thaw()  # Its files may have been in the workspace for a moment, where anyone could change them.
            raise
        draft.bring_up_to_date(copy)
        return account


def _sole_author(frozen: Frozen, requester: Person) -> str:
    authors = [contribution.person.id for contribution in frozen.contributions(requester)]
    return authors[0] if len(authors) == 1 else _SEVERAL


def _key_of(context: Context) -> str:
    return f"{context.session.id}/{context.call.id}"


def _receipt_for(draft: Draft, context: Context) -> Receipt | None:
    """The receipt, if this very call has applied the draft and was then cut off."""
    receipt = folders.load(draft.folder.receipt, Receipt)
    return receipt if receipt and receipt.call == _key_of(context) else None
