"""What becomes of a draft once its frozen copy has been applied: it is cleared, or keeps what came after the card."""

from ...workspace.undo.trees import is_file
from ..folders import load, save
from ..layer import pending
from ..layer.catching_up import catch_up
from ..layer.noting import keep_base
from ..layer.working_copy import WorkingCopy
from .frozen import MANIFEST, Frozen
from .journal import Receipt


def absorb(copy: WorkingCopy) -> None:
    """If a receipt is new to the draft, take what was applied as the draft's bases. It may be repeated."""
    receipt = load(copy.folder.receipt, Receipt)
    if receipt is None or receipt.absorbed:
        return
    ledger, frozen = copy.ledger, load(copy.folder.frozen / MANIFEST, Frozen)
    if frozen:
        for path, change in frozen.changes.items():
            if touched := ledger.paths.get(path):
                touched.base, touched.real_stamp = change.after, None
                if touched.ours == touched.base:
                    touched.authors = []
                elif is_file(touched.ours):
                    keep_base(copy, path)
        for delivery in frozen.deliveries:
            if repository := ledger.repositories.get(delivery.gitdir):
                repository.real_stamp = None
        copy.save()
        copy.thaw()
    if pending.changed_paths(ledger) or ledger.repositories:
        catch_up(copy)
    if pending.is_spent(ledger):
        copy.clear()
    receipt.absorbed = True
    save(copy.folder.receipt, receipt)
