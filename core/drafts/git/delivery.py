"""Freezes a draft's work in one repository: a checked pack of its objects, and the refs that would move."""

import contextlib
import os
import tempfile
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path

from ...contracts.tools import ToolError
from ...sandbox import nofollow
from ...workspace.undo.trees import is_file
from ..folders import remove_tree
from ..layer.pending import moved_refs
from ..layer.working_copy import WorkingCopy
from .account import Account, GitDelivery
from .applying import check_at_rest
from .paths import branch_name, unfinished_operation
from .running import Git, GitError
from .updating import Moves

_LONGEST_HEAD = 5000
_WHOLE_HISTORY = {"GIT_GRAFT_FILE": os.devnull}
"""Grafts in a new repository would keep commits off the card."""


def deliver(working: WorkingCopy, gitdir: str, files: Container[str]) -> GitDelivery:
    """Freeze the draft's commits in this repository. `files` has the paths that the card shows as files."""
    repository = working.ledger.repositories[gitdir]
    base, ours = repository.base, repository.ours
    delivery = GitDelivery(
        gitdir,
        repository.worktree,
        checkout=base.head,
        head=ours.head,
        moves=moved_refs(repository),
        stashes_added={commit: text for commit, text in ours.stashes.items() if commit not in base.stashes},
        stashes_dropped={commit: text for commit, text in base.stashes.items() if commit not in ours.stashes},
        authors=repository.authors,
    )
    delivery.own_tips = {name: repository.merges.get(new or "", new) for name, (_, new) in delivery.moves.items()}
    delivery.uncommitted = repository.uncommitted
    _check_deliverable(working, delivery)
    _check_other_worktrees(working, delivery, files)
    check_at_rest(working.workspace, delivery)
    known = {*base.commits.values(), *base.stashes}
    try:
        git = _quarantine(working, delivery, known)
    except GitError:
        # What a shallow or partial fetch brought is not whole. The real repository can fetch it for itself.
        delivery.moves = {name: move for name, move in delivery.moves.items() if not name.startswith("refs/remotes/")}
        git = _quarantine(working, delivery, known)
    Account(working, git, delivery, files).draw_up(delivery.moves, known, repository.merges)
    return delivery


def deliver_refs(working: WorkingCopy, gitdir: str, moves: Moves) -> GitDelivery:
    """Freeze these moves alone, with no account for a card."""
    repository = working.ledger.repositories[gitdir]
    base = repository.base
    delivery = GitDelivery(gitdir, repository.worktree, base.head, repository.ours.head, dict(moves))
    _check_other_worktrees(working, delivery, ())
    check_at_rest(working.workspace, delivery)
    _quarantine(working, delivery, {*base.commits.values(), *base.stashes})
    return delivery


def describe_new(working: WorkingCopy, gitdir: str, files: Iterable[str]) -> GitDelivery:
    """The account of a repository that the draft has made, from its frozen files. What it cloned is not listed."""
    view = working.sandbox.own_commands(working.workspace, write=False)
    layers = {path: access for path, access in view.layers.items() if working.workspace not in path.parents}
    view = replace(view, layers=layers, sources={working.workspace: working.folder.frozen_files})
    git, delivery = Git(working.sandbox, view, gitdir, _WHOLE_HISTORY), GitDelivery(gitdir, os.path.dirname(gitdir))
    with contextlib.suppress(GitError):  # It is only a folder with that name, and the card counts its files.
        refs = git.refs()
        cloned = {commit for name, commit in refs.commits.items() if name.startswith("refs/remotes/")}
        own = {name: (None, commit) for name, commit in refs.commits.items() if commit not in cloned}
        delivery.stashes_added = refs.stashes
        Account(working, git, delivery, set(files)).draw_up(own, cloned, ())
    return delivery


def _check_deliverable(working: WorkingCopy, delivery: GitDelivery) -> None:
    repository = working.ledger.repositories[delivery.gitdir]
    if repository.handed_back:
        repository.handed_back = False  # It is said once, since the agent may choose not to commit.
        working.save()
        raise ToolError("The draft's commits no longer fit the workspace's history, and must be made again.")
    if operation := unfinished_operation(working.own_files(), delivery.gitdir):
        raise ToolError(f"A {operation} is unfinished in {delivery.gitdir}. Conclude it or abort it.")
    if delivery.head == delivery.checkout or delivery.worktree is None:
        return
    real, own = branch_name(delivery.checkout), branch_name(delivery.head)
    if delivery.checkout in delivery.moves:
        raise ToolError(
            f"The draft is on {own}, and has moved or deleted {real}, which the workspace has checked out. "
            f"Switch to {real}, so that its files go with it. Applying can't rename or switch the workspace's branch."
        )
    if repository.stranded:
        raise ToolError("The draft's last commits are on no branch. Put them on one with `git switch -c NAME`.")


def _check_other_worktrees(working: WorkingCopy, delivery: GitDelivery, files: Container[str]) -> None:
    """If a branch moved without its worktree's index, the next commit there would undo the draft's."""
    real = working.real_files()
    for folder in real.children(f"{delivery.gitdir}/worktrees"):
        if not is_file(real.entry(f"{folder}/HEAD")) or f"{folder}/index" in files:
            continue
        with nofollow.reader(working.workspace / folder / "HEAD") as file:
            head = os.fsdecode(file.read(_LONGEST_HEAD)).strip().removeprefix("ref: ")
        if head in delivery.moves:
            raise ToolError(
                f"The draft has moved {branch_name(head)}, which another worktree has checked out. "
                "Put the commits on a new branch, and put that one back."
            )


def _quarantine(working: WorkingCopy, delivery: GitDelivery, known: set[str]) -> Git:
    """Pack the draft's objects and check them. Returns git in the real repository, with those objects in sight."""
    pack = delivery.pack(working.folder.frozen)
    real, objects = working.real_git(delivery.gitdir), pack.with_name("objects")
    remove_tree(pack.parent)
    tips = [*(new for _, new in delivery.moves.values() if new), *delivery.stashes_added]
    if set(tips) <= known:
        return real
    revisions = [*tips, *(f"^{commit}" for commit in known)]
    (objects / "pack").mkdir(parents=True)
    nofollow.write(
        objects / "info" / "alternates", os.fsencode(working.workspace / delivery.gitdir / "objects") + b"\n"
    )
    with tempfile.TemporaryFile() as wanted, pack.open("wb") as packed:
        wanted.write("".join(f"{revision}\n" for revision in revisions).encode())
        wanted.seek(0)
        working.own_git(delivery.gitdir).stream(["pack-objects", "--revs", "--stdout", "--quiet"], wanted, packed)
    view = replace(real.view, layers=real.view.layers | {objects: "write"})
    git = replace(real, view=view, env={"GIT_OBJECT_DIRECTORY": str(objects)})
    try:
        add_objects(git, pack)
    except GitError as error:
        raise GitError(f"The draft's commits are malformed, or part of their history is missing. {error}") from None
    return git


def add_objects(git: Git, pack: Path) -> None:
    """Git checks each object, and that all which it refers to is there."""
    with pack.open("rb") as packed, tempfile.TemporaryFile() as ignored:
        git.stream(["index-pack", "--stdin", "--strict"], packed, ignored)
