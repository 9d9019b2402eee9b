"""The hidden tools that apply and discard a draft. As calls, they pass the one gate, and the model hears of them."""

import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..contracts.calls import ToolCall
from ..contracts.journal import Direct, Reply, Result
from ..contracts.people import Person
from ..contracts.tools import Assessment, Context, Tool, ToolError
from ..loop.advance import load
from ..loop.state import State
from ..sandbox.guard import Guards
from ..text.markup import clip
from ..tools.declare import tool
from ..workspace.undo.history import record_name
from ..workspace.undo.recorder import chat_of
from . import dropping, folders
from .applying import card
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
_COMMANDS_SHOWN = 5
_EXIT = re.compile(r"^\[(exit code \d+|stopped)", re.MULTILINE)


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
        return "The draft is dropped, and the workspace is as it was. /redo brings the draft back."

    async def _inspect(self, context: Context) -> Assessment:
        draft = self._draft(context)
        run = await load(self.drafts.engine, context.session.id)
        commands = list(_commands(run.state, (await draft.standing()).began))[-_COMMANDS_SHOWN:] if run else []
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


def _commands(state: State, since: float) -> Iterator[str]:
    """A line for each command that has run since then, with how it ended. The journal has both."""
    calls: dict[str, ToolCall] = {}
    for _, entry in state.history:
        if isinstance(entry, Reply | Direct):
            calls |= {call.id: call for call in (entry.calls if isinstance(entry, Reply) else [entry.call])}
        elif isinstance(entry, Result) and entry.at >= since and entry.status in ("ok", "error"):
            call, endings = calls.get(entry.call_id), _EXIT.findall(entry.content)
            if call and call.name == "shell" and (entry.status == "ok" or endings):
                ending = "exit code 0" if entry.status == "ok" else endings[-1]
                yield f"{clip(json.loads(call.arguments)['command'], 200)}  ({ending})"
