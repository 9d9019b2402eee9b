"""Removes what drafts leave behind, once it has been idle for as long as undo's copies are kept."""

import contextlib
from collections import Counter
from pathlib import Path

from ..folders import DraftFolder, drafts_in, dropped_at, remove_tree
from ..layer.support import TRIAL
from .stored import locked_if_free, remove_folder, remove_part, waits


def expire(folder: DraftFolder, before: float, *, session_is_idle: bool) -> Counter[str]:
    """Remove what has not been used since `before`, and count it by kind. It blocks.

    A waiting draft stays, and so does its `/tmp`, which may hold the only copy of a file that lost a conflict.
    """
    removed = Counter[str]()
    is_idle = session_is_idle and _last_change(folder) < before
    for dropped in folder.dropped_drafts():
        if dropped_at(dropped) < before:
            removed["dropped drafts"] += remove_part(folder, dropped)
    if not is_idle:
        return removed
    with locked_if_free(folder) as is_free:
        if not is_free:
            return removed
        kept = [folder.dropped] if folder.dropped_drafts() else []
        if waits(folder):
            kept += [folder.current, folder.scratch, folder.receipt]
        else:
            remove_part(folder, folder.current)
            removed["/tmp folders"] += remove_part(folder, folder.scratch)
        for leftover in set(folder.path.glob("*")) - set(kept):
            remove_tree(leftover)
        if not kept:
            remove_folder(folder)
    return removed


def expire_trials(home: Path, before: float) -> None:
    """Remove the folders of the trial mounts that a kill cut short. It blocks."""
    for trial in (*home.glob(f"{TRIAL}*"), *drafts_in(home).glob(f"{TRIAL}*")):
        if _changed_at(trial) < before:
            remove_tree(trial)


def _last_change(folder: DraftFolder) -> float:
    return max(map(_changed_at, (folder.ledger, folder.scratch, folder.mount)))


def _changed_at(path: Path) -> float:
    with contextlib.suppress(FileNotFoundError):
        return path.lstat().st_mtime
    return 0.0
