"""What becomes of a draft once its frozen copy has been applied: it is cleared, or keeps what came after the card."""

import contextlib
import os
import time

from ...sandbox import nofollow
from ...workspace.undo.trees import is_file, is_folder
from ..folders import load, save
from ..layer import pending
from ..layer.catching_up import catch_up
from ..layer.ledger import OpenWork
from ..layer.noting import keep_base, note
from ..layer.reading import next_tick
from ..layer.working_copy import WorkingCopy
from .frozen import Frozen
from .journal import Receipt


def absorb(working: WorkingCopy) -> None:
    """If a receipt is new to the draft, take what was applied as the draft's bases. It may be repeated."""
    receipt = load(working.folder.receipt, Receipt)
    if receipt is None or receipt.absorbed:
        return
    frozen = load(working.folder.frozen_record, Frozen)
    if frozen:
        _take_as_bases(working, frozen)
        working.ledger.displaced = [later for later in working.ledger.displaced if later not in frozen.displaced]
        _repeat_removals(working, frozen)
        working.save()
        working.thaw()
    if pending.changed_paths(working.ledger) or working.ledger.repositories:
        catch_up(working)
    if pending.is_spent(working.ledger):
        working.clear()
    elif not pending.has_changes(working.ledger):
        working.ledger.began = time.time()
        working.save()
    for half_written in working.folder.path.glob(".sayso-*"):  # A receipt that a crash cut off.
        half_written.unlink()
    receipt.absorbed = True
    save(working.folder.receipt, receipt)


def _take_as_bases(working: WorkingCopy, frozen: Frozen) -> None:
    for path, change in frozen.changes.items():
        if touched := working.ledger.paths.get(path):
            touched.base, touched.real_stamp = change.after, None
            if touched.ours == touched.base:
                touched.authors = []
            elif is_file(touched.ours):
                keep_base(working, path)
    for delivery in frozen.deliveries:
        if repository := working.ledger.repositories.get(delivery.gitdir):
            repository.real_stamp = None


def _repeat_removals(working: WorkingCopy, frozen: Frozen) -> None:
    """A new file that a process removed after the card has been applied all the same, and so must be removed again."""
    removed = {path: change for path, change in frozen.changes.items() if path not in working.ledger.paths}
    if not removed:
        return
    since, real = next_tick(), working.real_files()
    working.mount.refresh()
    view = working.view()
    for path, change in reversed(removed.items()):
        if change.before is None and real.entry(path) == change.after:
            place, remove = view.reach(working.workspace / path), os.rmdir if is_folder(change.after) else os.unlink
            # It may be gone since an earlier try, or be a folder to which someone has added a file.
            with contextlib.suppress(OSError), nofollow.parent(place) as folder:
                remove(place.name, dir_fd=folder)
    note(working, OpenWork(since, sorted({author for change in removed.values() for author in change.authors})))
