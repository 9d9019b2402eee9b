"""Lists a draft's files for a report that is not its card."""

import os

from .folders import DraftFolder
from .layer import pending
from .layer.kinds import bulk_folder, is_cache
from .layer.ledger import load_ledger


def changed_files(folder: DraftFolder, workspace: os.PathLike[str]) -> dict[str, tuple[str | None, str | None]]:
    """The entry before and after for each path that the draft has changed, but for caches and bulk. It blocks."""
    ledger = load_ledger(folder.ledger)
    if ledger is None or not pending.has_changes(ledger):
        return {}

    def exists(path: str) -> bool:
        return path in ledger.paths or os.path.lexists(os.path.join(workspace, path))

    return {
        os.path.join(workspace, path): (touched.base, touched.ours)
        for path, touched in ledger.paths.items()
        if touched.ours != touched.base and not is_cache(path) and not bulk_folder(path, exists)
    }
