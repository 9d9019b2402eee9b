"""Brings the real repository's new commits into a draft, and keeps the draft's own.

Sayso works out where each ref should be, takes the draft's copies of the refs out of the layer, and has git set them.
"""

import os
import stat

from ...sandbox import nofollow
from ..layer.ledger import Refs, Repository
from ..layer.working_copy import WorkingCopy
from .noting import branch_name, tell_of_branch
from .paths import REFS, is_gitdir, stamp_of_refs
from .running import Git, GitError
from .updating import move_index, move_refs, set_stashes

_STALE_AFTER_A_REPACK = ("objects/info", "objects/pack/multi-pack-index")


def catch_up(copy: WorkingCopy, gitdir: str) -> list[str] | None:
    """None if there was nothing to do. Otherwise the files that were put back as the draft's branch has them."""
    repository, real = copy.ledger.repositories[gitdir], copy.real_files()
    stamp = stamp_of_refs(real, gitdir)
    if stamp and stamp == repository.real_stamp and not repository.rewriting:
        return None
    if not is_gitdir(real, gitdir):
        _give_up(copy, gitdir, "Someone has removed that repository from the workspace.")
        return []
    theirs = copy.real_git(gitdir).refs()
    if theirs == repository.base and not (repository.index_unsure or repository.rewriting):
        repository.real_stamp = stamp
        if not _has_own_packed_refs(copy, gitdir):
            return None
    try:
        _uncover_objects(copy, gitdir)
        _plan(copy, gitdir, theirs)
        copy.save()
        restored = _rewrite(copy, gitdir)
    except GitError as error:
        _give_up(copy, gitdir, str(error))
        return []
    repository.real_stamp, repository.rewriting, repository.index_unsure = stamp, None, False
    return restored


def _has_own_packed_refs(copy: WorkingCopy, gitdir: str) -> bool:
    """Such a copy would hide the refs that someone packs in the real repository, though none of them has moved."""
    return any(copy.own_files().status(f"{gitdir}/{name}") for name in ("packed-refs", "reftable"))


def _give_up(copy: WorkingCopy, gitdir: str, why: str) -> None:
    copy.layer.remove(gitdir)
    del copy.ledger.repositories[gitdir]
    copy.ledger.unasked = True
    copy.ledger.tell(
        f"Your commits in {gitdir} could not be carried over to the workspace as it is now, and are gone from your "
        f"draft. {why} Your files still have your changes. Check them, commit again if need be, and tell the person."
    )


def _uncover_objects(copy: WorkingCopy, gitdir: str) -> None:
    """After a `gc` in the draft, its whiteouts would hide the objects that the real repository has gained."""
    own, real = copy.own_files(), copy.real_files()
    for name in _STALE_AFTER_A_REPACK:
        copy.layer.remove(f"{gitdir}/{name}")
    for path in list(own.below(f"{gitdir}/objects")):
        status = own.status(path)
        if status and stat.S_ISCHR(status.st_mode):
            copy.layer.remove(path)
        elif status and stat.S_ISDIR(status.st_mode) and copy.layer.hides(path, status):
            copy.layer.uncover(path, status, real, lambda _: False)
    copy.mount.refresh()


def _plan(copy: WorkingCopy, gitdir: str, theirs: Refs) -> None:
    """Set the repository's `ours` to what it should become, and its `base` to `theirs`."""
    repository = copy.ledger.repositories[gitdir]
    base, ours, was_elsewhere = repository.base, repository.ours, repository.elsewhere
    follows = not was_elsewhere and ours.tip == base.tip
    stashes = {
        commit: text for commit, text in theirs.stashes.items() if commit in ours.stashes or commit not in base.stashes
    }
    stashes |= {commit: text for commit, text in ours.stashes.items() if commit not in base.stashes}
    planned = Refs(theirs.head if follows else ours.head, {}, stashes)
    merging = _Merging(copy, gitdir, theirs, planned)
    for name in sorted(base.commits | ours.commits | theirs.commits):
        merging.place(name)
    if planned.head == "HEAD":
        detached = theirs.tip if follows else ours.tip
        planned.commits.setdefault("HEAD", str(detached))
    else:
        planned.commits.pop("HEAD", None)
    if not repository.rewriting:
        repository.rewriting, repository.checkout_was = ours, base.tip
    repository.base, repository.ours = theirs, planned
    if repository.elsewhere and not was_elsewhere:
        copy.ledger.unasked = True
        tell_of_branch(copy, repository)


class _Merging:
    """Decides, ref by ref, between the draft's value and the real one."""

    def __init__(self, copy: WorkingCopy, gitdir: str, theirs: Refs, planned: Refs) -> None:
        self._copy, self._gitdir, self._theirs, self._planned = copy, gitdir, theirs, planned
        self._repository = copy.ledger.repositories[gitdir]
        self._git = copy.own_git(gitdir)

    def place(self, name: str) -> None:
        repository = self._repository
        base, ours, theirs = (refs.commits.get(name) for refs in (repository.base, repository.ours, self._theirs))
        if name == "HEAD" and not (base and ours and theirs):
            return
        if ours in (base, theirs):
            placed = theirs or (ours if name == self._planned.head else None)
        elif theirs == base or theirs is None:
            placed = ours
        elif ours is None or name.startswith("refs/remotes/"):
            placed = theirs
        else:
            placed = self._joined(name, base, ours, theirs)
        if placed:
            self._planned.commits[name] = placed

    def _joined(self, name: str, base: str | None, ours: str, theirs: str) -> str:
        """Both have moved the ref. If either rewrote its history, a merge would bring back what they took out."""
        git, is_branch = self._git, name == "HEAD" or name.startswith("refs/heads/")
        only_added = base is None or (git.is_ancestor(base, ours) and git.is_ancestor(base, theirs))
        if git.is_ancestor(ours, theirs) and only_added:
            return theirs
        if git.is_ancestor(theirs, ours) and only_added:
            return ours
        tree = git.tried("merge-tree", "--write-tree", theirs, ours) if is_branch and only_added else None
        if tree:
            message = f"Merge a draft into {branch_name(name)}"
            merged = git("commit-tree", tree, "-p", theirs, "-p", ours, "-m", message).strip()
            self._repository.merges[merged] = self._repository.merges.get(ours, ours)
            return merged
        self._hand_back(name, ours, can_merge=only_added)
        return theirs

    def _hand_back(self, name: str, ours: str, *, can_merge: bool) -> None:
        """The ref takes the real value, and the agent is told how to bring its own commits back in."""
        planned, ledger = self._planned, self._copy.ledger
        clash = (
            f"Someone else has moved {branch_name(name)} too, and your commits up to {ours[:12]} conflict with theirs."
        )
        ledger.unasked = True
        if name == planned.head == self._theirs.head:
            if can_merge:
                self._copy.layer.write(f"{self._gitdir}/MERGE_HEAD", f"{ours}\n".encode(), 0o644)
            ending = "which concludes the merge" if can_merge else "since that history was rewritten"
            ledger.tell(
                f"{clash} The branch is now at their commit, and your changes are in the files, not committed. Resolve "
                f"any conflict markers, and then `git add` your files and commit again, {ending}."
            )
            return
        aside = f"{name}-{ours[:7]}" if name != "HEAD" else f"refs/heads/draft-{ours[:7]}"
        planned.commits[aside] = ours
        if planned.head == name:
            planned.head = aside
        ledger.tell(f"{clash} Yours are now on {branch_name(aside)}. Merge or rebase them, and tell the person.")


def _rewrite(copy: WorkingCopy, gitdir: str) -> list[str]:
    """Make the layer's refs and index say what `_plan` chose."""
    repository = copy.ledger.repositories[gitdir]
    base, ours, earlier = repository.base, repository.ours, repository.rewriting
    assert earlier is not None
    had_index = copy.own_files().status(f"{gitdir}/index") is not None
    for name in (*REFS, "logs", "index.lock", "HEAD.lock", "packed-refs.lock"):
        copy.layer.remove(f"{gitdir}/{name}")
    copy.mount.refresh()
    git = copy.own_git(gitdir)
    names = (base.commits | ours.commits).keys() - {"HEAD"}
    moves = {name: (base.commits.get(name), ours.commits.get(name)) for name in names}
    move_refs(git, {name: move for name, move in moves.items() if move[0] != move[1]}, "Catch up with the workspace")
    if ours.head == "HEAD":
        git("update-ref", "--no-deref", "HEAD", ours.commits["HEAD"])
    else:
        git("symbolic-ref", "HEAD", ours.head)
    added = {commit: message for commit, message in ours.stashes.items() if commit not in base.stashes}
    set_stashes(git, added, base.stashes.keys() - ours.stashes.keys())
    if repository.worktree is None:
        return []
    if repository.elsewhere:
        return _keep_own_branch(copy, git, repository, had_index=had_index)
    if repository.index_unsure:
        git("read-tree", git.tree(ours.tip))
    else:
        move_index(git, earlier.tip if had_index else base.tip, ours.tip)
    return []


def _keep_own_branch(copy: WorkingCopy, git: Git, repository: Repository, *, had_index: bool) -> list[str]:
    """Keep the files of the workspace's branch from showing through, and bring in those of the draft's own."""
    assert repository.rewriting is not None
    assert repository.worktree is not None
    old_tip, new_tip = repository.rewriting.tip, repository.ours.tip
    if repository.index_unsure or not had_index:
        git("read-tree", git.tree(old_tip))
    worktree, touched = repository.worktree, copy.ledger.paths
    moved = git.differences(repository.checkout_was, repository.base.tip)
    showing = [name for name in moved if os.path.join(worktree, name) not in touched]
    own = set(git.paths("ls-files", "-z"))
    for name in showing:
        if name not in own:
            _remove(git, os.path.join(worktree, name))
    git("checkout-index", "--force", "-z", "--stdin", given="".join(f"{name}\0" for name in showing if name in own))
    if old_tip != new_tip:
        git.tried("update-index", "-q", "--refresh")
        if git.tried("read-tree", "-m", "-u", git.tree(old_tip), git.tree(new_tip)) is None:
            move_index(git, old_tip, new_tip)
            copy.ledger.tell(
                f"Someone else has committed to {branch_name(repository.ours.head)}, in files that you have changed "
                "and not committed. Your files lack their changes, so read `git diff` before you commit."
            )
    return [os.path.join(worktree, name) for name in showing]


def _remove(git: Git, path: str) -> None:
    """Delete a file through the draft's mount."""
    target = git.view.reach(git.view.workspace / path)
    try:
        with nofollow.parent(target) as folder:
            os.unlink(target.name, dir_fd=folder)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return
