"""Tells git's own state apart from the plain files of a draft.

The state of a repository that the workspace has is never copied: two drafts' copies would overwrite each other's
commits. A repository that the draft makes, deletes or replaces has nobody's commits to lose, and goes whole, as files.
"""

import os
import re
from collections.abc import Mapping

from ...workspace.undo.trees import short_hash
from ..layer.ledger import Ledger
from ..layer.reading import Files, above, stamp_of
from ..layer.working_copy import WorkingCopy

_PLAIN = re.compile(
    r"config(\.worktree)?|commondir|info|info/(exclude|attributes|sparse-checkout)|lfs|(hooks|lfs/objects|modules|worktrees)(/.*)?",
    re.DOTALL,
)
"""What in git's folder is a file like any other. Most of these are protected."""
REFS = ("HEAD", "packed-refs", "refs", "reftable", "logs/refs/stash")
"""The files and folders in which git keeps its refs and its stashes."""
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def state_by_repository(working: WorkingCopy, found: Mapping[str, os.stat_result]) -> dict[str, list[str]]:
    """For each repository of the workspace that the layer has touched, the layer's paths that are its state."""
    real, state = working.real_files(), dict[str, list[str]]()
    for path in found:
        if ".git" not in path:
            continue
        gitdir = next((folder for folder in reversed(above(path)) if folder in state), None)
        may_be_one = path.endswith(".git") or (gitdir and path.startswith(f"{gitdir}/modules/"))
        if may_be_one and is_gitdir(real, path):
            is_hidden = any(working.layer.hides(folder, found[folder]) for folder in (*above(path), path))
            is_new = path in working.ledger.paths and working.ledger.paths[path].base is None
            if not (is_hidden or is_new):
                state[path] = []
        elif gitdir and not _PLAIN.fullmatch(path.removeprefix(f"{gitdir}/")):
            state[gitdir].append(path)
    return {gitdir: paths for gitdir, paths in state.items() if paths}


def replaced_gitdir(ledger: Ledger, path: str) -> str:
    """The `.git` that the path is or lies in, if the draft has made, deleted or replaced that whole. Else empty."""
    folders = [*above(path), path]
    for place, folder in enumerate(folders):
        touched = ledger.paths.get(folder)
        if touched and os.path.basename(folder) == ".git":
            is_hidden = any(other in ledger.paths and ledger.paths[other].hides for other in folders[: place + 1])
            if is_hidden or touched.base is None:
                return folder
    return ""


def stamp_of_refs(files: Files, gitdir: str, *more: str) -> str | None:
    """What changes whenever a ref does. None if one has only just changed."""
    stamps = [(path, stamp_of(status)) for path, status in _ref_files(files, gitdir, *more)]
    return short_hash(repr(sorted(stamps))) if all(stamp for _, stamp in stamps) else None


def refs_changed_since(files: Files, gitdir: str, since: int) -> bool:
    return any(status.st_ctime_ns >= since for _, status in _ref_files(files, gitdir))


def _ref_files(files: Files, gitdir: str, *more: str) -> list[tuple[str, os.stat_result]]:
    tops = [f"{gitdir}/{name}" for name in (*REFS, *more)]
    found = ((path, files.status(path)) for top in tops for path in (top, *files.below(top)))
    return [(path, status) for path, status in found if status]


def is_gitdir(files: Files, path: str) -> bool:
    return files.status(f"{path}/HEAD") is not None and files.is_folder(f"{path}/objects")


def branch_name(ref: str) -> str:
    return "a detached HEAD" if ref == "HEAD" else ref.removeprefix("refs/heads/")


def unfinished_operation(files: Files, gitdir: str) -> str:
    """What git has stopped in the middle of, such as "rebase". Empty if it has not."""
    return next((kind for name, kind in _UNFINISHED.items() if files.entry(f"{gitdir}/{name}")), "")
