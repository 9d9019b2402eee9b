"""The steps by which a draft's commits enter the real repository. Each can be taken again after a crash."""

import contextlib
import time
from pathlib import Path

from ...contracts.tools import ToolError
from ..layer.reading import Files
from ..names import shown, some_of
from .account import GitDelivery
from .paths import branch_name, unfinished_operation
from .running import Git, GitError
from .updating import move_index, move_refs, set_stashes

_KEPT = "refs/sayso/dropped"
"""Has a ref for the last commit of each deleted branch, tag and stash, which git would otherwise soon remove."""
_PATIENCE = 3.0
"""Seconds to wait for another git command, such as an editor's, to let go of the repository."""
_LONGEST_STEP = 10.0
"""A lock that appeared within this many seconds of the start of a step that a crash cut off is taken for its own."""


def wait_for_locks(workspace: Path, delivery: GitDelivery) -> None:
    deadline = time.monotonic() + _PATIENCE
    while locks := [lock for lock in _locks(workspace, delivery) if lock.exists()]:
        if time.monotonic() > deadline:
            raise ToolError(f"Another git command is running in the workspace, or has left {locks[0]} behind.")
        time.sleep(0.05)


def remove_own_locks(workspace: Path, delivery: GitDelivery, began: float) -> None:
    """A git command that is killed leaves its locks, and nobody else can commit until they are gone."""
    with contextlib.suppress(ToolError):
        wait_for_locks(workspace, delivery)
    for lock in _locks(workspace, delivery):
        with contextlib.suppress(FileNotFoundError):
            if began - 1 <= lock.stat().st_mtime <= began + _LONGEST_STEP:
                lock.unlink()


def move(git: Git, delivery: GitDelivery) -> None:
    """Raises `GitError` if someone has moved one of the refs, or has switched branch."""
    found = git.refs()
    moves = _with_keepsakes(delivery)
    if moves and all(_has_arrived(git, found.commits.get(name), *move) for name, move in moves.items()):
        return  # They moved just before a crash.
    if found.head != delivery.checkout:
        raise GitError(f"Someone has just switched the workspace to {shown(branch_name(found.head))}.")
    check_at_rest(git.view.workspace, delivery)
    move_refs(git, moves, "Apply a draft", found)


def _has_arrived(git: Git, now: str | None, old: str | None, new: str | None) -> bool:
    """Whether a ref is at its new commit, or has gone on from there. After a step back, that can't be told."""
    if now == old or not (now and new):
        return now == new
    return now == new or (git.is_ancestor(new, now) and not (old and git.is_ancestor(new, old)))


def check_at_rest(workspace: Path, delivery: GitDelivery) -> None:
    """To abort a rebase or a merge puts its branch back, which would drop the commits that arrived meanwhile."""
    operation = unfinished_operation(Files(workspace), delivery.gitdir)
    if operation and any(old and not name.startswith("refs/remotes/") for name, (old, _) in delivery.moves.items()):
        raise GitError(f"Someone is in the middle of a {operation} in the workspace, and must finish it first.")


def move_back(git: Git, delivery: GitDelivery) -> None:
    found = git.refs()
    moved = {name: (new, old) for name, (old, new) in delivery.moves.items() if found.commits.get(name) == new}
    move_refs(git, moved, "Take back a draft", found)


def finish(git: Git, delivery: GitDelivery) -> str:
    """Bring the stashes and the index into line. Returns any sentences that the agent must hear."""
    wait_for_locks(git.view.workspace, delivery)
    set_stashes(git, delivery.stashes_added, delivery.stashes_dropped)
    if delivery.worktree is None or delivery.checkout not in delivery.moves:
        return ""
    old, new = delivery.moves[delivery.checkout]
    tip = git.refs().tip
    if tip != new:  # After a crash, someone has gone on from there, and the index is theirs.
        return _warn_of_undoing(git, old, new, tip)
    displaced = move_index(git, old, new)
    return "".join(
        f" What was staged of {shown(path)} gave way, and is the blob {blob}." for path, blob in displaced.items()
    )


def _warn_of_undoing(git: Git, old: str | None, new: str | None, tip: str | None) -> str:
    """A commit that was made between the move of the branch and that of the index lacks the draft's changes."""
    if not (new and tip and git.is_ancestor(new, tip)):
        return ""
    later = git.differences(new, tip)
    undone = [path for path, (before, after) in git.differences(old, new).items() if later.get(path) == (after, before)]
    if not undone:
        return ""
    return f" A commit that someone made meanwhile undoes the draft's changes to {some_of(undone)}. Commit them again."


def keepsake(commit: str) -> str:
    """The name of the ref that keeps this commit once its own is deleted."""
    return f"{_KEPT}/{commit}"


def _with_keepsakes(delivery: GitDelivery) -> dict[str, tuple[str | None, str | None]]:
    """A branch that is only rewritten has its old commits in its reflog."""
    local = {name: move for name, move in delivery.moves.items() if not name.startswith("refs/remotes/")}
    lost = [*(old for old, new in local.values() if old and new is None), *delivery.stashes_dropped]
    return delivery.moves | {keepsake(commit): (None, commit) for commit in lost}


def _locks(workspace: Path, delivery: GitDelivery) -> list[Path]:
    names = ("index", "HEAD", "packed-refs", "refs/stash", "logs/refs/stash", "reftable/tables.list")
    return [workspace / delivery.gitdir / f"{name}.lock" for name in (*names, *_with_keepsakes(delivery))]
