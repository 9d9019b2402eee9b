"""What becomes of a draft once its frozen copy has been applied: it is cleared, or keeps what came after the card."""

import contextlib
import os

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


def absorb(copy: WorkingCopy) -> None:
    """If a receipt is new to the draft, take what was applied as the draft's bases. It may be repeated."""
    receipt = load(copy.folder.receipt, Receipt)
    if receipt is None or receipt.absorbed:
        return
    frozen = load(copy.folder.frozen_record, Frozen)
    if frozen:
        _take_as_bases(copy, frozen)
        copy.ledger.displaced = [later for later in copy.ledger.displaced if later not in frozen.displaced]
        _repeat_removals(copy, frozen)
        copy.save()
        copy.thaw()
    if pending.changed_paths(copy.ledger) or copy.ledger.repositories:
        catch_up(copy)
    if pending.is_spent(copy.ledger):
        copy.clear()
    for half_written in copy.folder.path.glob(".sayso-*"):  # A receipt that a crash cut off.
        half_written.unlink()
    receipt.absorbed = True
    save(copy.folder.receipt, receipt)


def _take_as_bases(copy: WorkingCopy, frozen: Frozen) -> None:
    for path, change in frozen.changes.items():
        if touched := copy.ledger.paths.get(path):
            touched.base, touched.real_stamp = change.after, None
            if touched.ours == touched.base:
                touched.authors = []
            elif is_file(touched.ours):
                keep_base(copy, path)
    for delivery in frozen.deliveries:
        if repository := copy.ledger.repositories.get(delivery.gitdir):
            repository.real_stamp = None


def _repeat_removals(copy: WorkingCopy, frozen: Frozen) -> None:
    """A new file that a process removed after the card has been applied all the same, and so must be removed again."""
    removed = {path: change for path, change in frozen.changes.items() if path not in copy.ledger.paths}
    if not removed:
        return
    since, real = next_tick(), copy.real_files()
    copy.mount.refresh()
    view = copy.view()
    for path, change in reversed(removed.items()):
        if change.before is None and real.entry(path) == change.after:
            place, remove = view.reach(copy.workspace / path), os.rmdir if is_folder(change.after) else os.unlink
            # It may be gone since an earlier try, or be a folder to which someone has added a file.
            with contextlib.suppress(OSError), nofollow.parent(place) as folder:
                remove(place.name, dir_fd=folder)
    note(copy, OpenWork(since, sorted({author for change in removed.values() for author in change.authors})))
