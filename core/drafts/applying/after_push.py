"""Gives the real repository its record of a push, as soon as the command that pushed has ended.

The command runs in the draft, after that was applied. So it is there that git moves the remote-tracking refs and sets
the upstream. The say-so for the command covers these, and `git/pushed.py` says how far that goes.
"""

import logging
import os

from ...contracts.tools import ToolError
from ..folders import make_private
from ..git.account import GitDelivery
from ..git.config import is_config, sets_only_upstreams
from ..git.delivery import deliver_refs
from ..git.pushed import moves_branches, pushed_refs
from ..layer import pending
from ..layer.catching_up import catch_up
from ..layer.ledger import Push
from ..layer.working_copy import WorkingCopy
from .frozen import PathChange, copy_entry
from .journal import Applier, Plan, Receipt
from .swaps import Swaps

log = logging.getLogger(__name__)


def record_push(working: WorkingCopy, applier: Applier) -> None:
    """Call it inside `Applier.settled`, on a draft that has caught up. It may be repeated after a crash."""
    ledger, push = working.ledger, working.ledger.push
    if push and not ledger.excess:
        # If someone changes the config or a ref at that very moment, the draft catches up with that and tries again.
        failure = _tried(working, applier, push) and _tried(working, applier, push)
        if failure:
            log.warning("A push could not be recorded in %s: %s", working.workspace, failure)
            ledger.tell(f"The workspace's repository learns of your push only with the next card. {failure}")
        if not pending.has_changes(ledger):
            ledger.pushed_at = push.began
    ledger.push = None
    working.save()


def _tried(working: WorkingCopy, applier: Applier, push: Push) -> str:
    """Apply the record and catch up. Gives the reason if it was not applied."""
    failure = ""
    try:
        _apply(working, applier, push)
    except (OSError, ToolError) as error:
        failure = str(error)
    working.thaw()
    if applier.unfinished():
        raise ToolError(f"The record of a push is half applied, and is finished before the next call. {failure}")
    catch_up(working)
    return failure


def _apply(working: WorkingCopy, applier: Applier, push: Push) -> None:
    working.thaw()
    make_private(working.folder.frozen_files)
    deliveries: list[GitDelivery] = []
    asking: set[str] = set()  # The upstreams in these repositories wait for the card that their branches need.
    for gitdir, repository in working.ledger.repositories.items():
        moves = pushed_refs(working, gitdir, push)
        if moves:
            deliveries.append(deliver_refs(working, gitdir, moves))
        if moves_branches(pending.moved_refs(repository)) and not moves_branches(moves):
            asking.add(gitdir)
    changes = _upstreams(working, but=asking)
    if changes or deliveries:
        files = Swaps(str(working.workspace), str(applier.staging_folder()), changes)
        plan = Plan(str(working.folder.path), files, deliveries, Receipt("", ""), "", "", records_push=True)
        remarks = applier.apply(plan).strip()
        if remarks:
            working.ledger.tell(remarks)


def _upstreams(working: WorkingCopy, but: set[str]) -> dict[str, PathChange]:
    """Freeze each config in which only upstreams have changed, except in these repositories."""
    changes, files = {}, working.folder.frozen_files
    for path, after in pending.changed_paths(working.ledger).items():
        if os.path.dirname(path) in but or not is_config(working, path):
            continue
        touched = working.ledger.paths[path]
        frozen_as = copy_entry(working.layer.folder / path, files, path, after)
        if sets_only_upstreams(working, path, touched.base, frozen_as, files):
            changes[path] = PathChange(touched.base, frozen_as, touched.authors)
    return changes
