"""Drops a draft, and brings one back. A dropped draft is moved aside whole, so nothing in it is destroyed."""

import contextlib
import time
from pathlib import Path

from ..contracts.tools import ToolError
from .draft import Draft, uninterrupted
from .folders import LEDGER, DraftFolder, dropped_at, save
from .layer import pending
from .layer.ledger import load_ledger
from .layer.working_copy import WorkingCopy

_OTHER_WORK = "This session has a draft with other work in it. Decide that one first: /draft shows it."


async def drop(draft: Draft) -> None:
    """Stop the draft's processes, and begin a new draft."""
    async with draft.alone("because the draft was dropped") as working:
        await uninterrupted(lambda: _drop(draft, working))


async def bring_back(draft: Draft, dropped: Path) -> None:
    """Make a dropped draft the session's own again. Raises `ToolError` if that has other work in it."""
    if not (await draft.state()).is_spent:  # A refusal must not cost the draft its processes.
        raise ToolError(_OTHER_WORK)
    async with draft.alone("because a dropped draft was brought back") as working:
        await uninterrupted(lambda: _bring_back(draft, working, dropped))


def latest_dropped(folder: DraftFolder) -> Path | None:
    return max(folder.dropped_drafts(), key=dropped_at, default=None)


def authors_of(dropped: Path) -> list[str]:
    ledger = load_ledger(dropped / LEDGER)
    return pending.authors(ledger) if ledger else []


def _drop(draft: Draft, working: WorkingCopy) -> None:
    is_spent = False
    # Dropping is the way out of a draft that can't be read or can't catch up, so that must not prevent it.
    with draft.applier.steady(), contextlib.suppress(OSError, ToolError):
        draft.bring_up_to_date(working)
        is_spent = pending.is_spent(working.ledger)
    working.thaw()
    if is_spent:
        working.clear()
    else:
        working.move_to(working.folder.dropped / str(time.time_ns()))


def _bring_back(draft: Draft, working: WorkingCopy, dropped: Path) -> None:
    with draft.applier.steady():
        draft.bring_up_to_date(working)  # The ledger may not yet have what a command wrote before it was cut off.
    if not pending.is_spent(working.ledger):
        raise ToolError(_OTHER_WORK)
    ledger = load_ledger(dropped / LEDGER)
    if ledger is None:
        raise ToolError("The dropped draft is no longer kept.")
    ledger.unasked = True
    save(dropped / LEDGER, ledger)  # First, so that no crash can bring the draft back without a card.
    working.clear()
    dropped.rename(working.folder.current)
    working.ledger = ledger
