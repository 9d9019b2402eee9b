"""Drops a draft, and brings one back. A dropped draft is moved aside whole, so nothing in it is destroyed."""

import time
from pathlib import Path

from ..contracts.tools import ToolError
from .draft import Draft, uninterrupted
from .folders import DraftFolder, load
from .layer import pending
from .layer.ledger import Ledger
from .layer.working_copy import WorkingCopy


async def drop(draft: Draft) -> None:
    """Stop the draft's processes, and begin a new draft."""
    async with draft.alone("because the draft was dropped") as copy:
        await uninterrupted(lambda: _drop(draft, copy))


async def bring_back(draft: Draft, dropped: Path) -> None:
    """Make a dropped draft the session's own again. Raises `ToolError` if that has other work in it."""
    async with draft.alone("because a dropped draft was brought back") as copy:
        await uninterrupted(lambda: _bring_back(copy, dropped))


def latest_dropped(folder: DraftFolder) -> Path | None:
    return max(folder.dropped.glob("[0-9]*"), key=dropped_at, default=None)


def dropped_at(dropped: Path) -> float:
    return int(dropped.name) / 1e9


def authors_of(dropped: Path) -> list[str]:
    ledger = load(dropped / "ledger.json", Ledger)
    return pending.authors(ledger) if ledger else []


def _drop(draft: Draft, copy: WorkingCopy) -> None:
    with draft.applier.settled():
        draft.bring_up_to_date(copy)
    copy.thaw()
    if pending.is_spent(copy.ledger):
        copy.clear()
    else:
        copy.move_to(copy.folder.dropped / str(time.time_ns()))


def _bring_back(copy: WorkingCopy, dropped: Path) -> None:
    if not pending.is_spent(copy.ledger):
        raise ToolError("This session has a draft with other work in it. Decide that one first: /draft shows it.")
    copy.clear()
    dropped.rename(copy.folder.current)
    copy.ledger = load(copy.folder.ledger, Ledger) or Ledger()
    copy.ledger.unasked = True
    copy.save()
