"""What `/undo` and `/redo` mean in a session that has a draft, or has dropped one."""

import asyncio
from dataclasses import dataclass

from ..contracts.tools import Context, ToolError
from . import dropping
from .drafts import Drafts
from .folders import dropped_at


@dataclass(frozen=True)
class UndoWithDrafts:
    """The `UnappliedWork` of a Sayso."""

    drafts: Drafts

    async def check_none_waits(self, context: Context) -> None:
        draft = self.drafts.draft_for(context)
        if (await draft.state()).has_changes:
            async with draft.visit(None):  # They may be applied already, with last steps that a full disk left undone.
                pass
        if (await draft.state()).has_changes:
            raise ToolError(
                "The latest changes are still in the draft, not in the workspace. /draft discard drops them."
            )

    async def dropped_at(self, context: Context) -> float | None:
        folder = self.drafts.draft_for(context).folder
        dropped = await asyncio.to_thread(dropping.latest_dropped, folder)
        return dropped_at(dropped) if dropped else None

    async def bring_back(self, context: Context) -> str:
        draft = self.drafts.draft_for(context)
        identity = self.drafts.engine.directory.identity
        dropped = await asyncio.to_thread(dropping.latest_dropped, draft.folder)
        if dropped is None:
            raise ToolError("The dropped draft is no longer kept.")
        authors = await asyncio.to_thread(dropping.authors_of, dropped)
        if context.person.role != "owner" and identity(context.person.id) not in map(identity, authors):
            raise ToolError("The dropped draft was someone else's. Only they or an owner can bring it back.")
        await dropping.bring_back(draft, dropped)
        return "The draft is back."
