"""The files of a draft that is on another branch than the workspace.

What git tracks then goes only as commits, and the files of the workspace's branch must not show through.
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from ...workspace.undo.trees import is_folder, short_hash
from ..layer.ledger import Repository
from ..layer.reading import Files
from ..layer.working_copy import WorkingCopy
from ..names import some_of
from .paths import branch_name
from .running import Git, GitError
from .updating import move_index


def tell_of_branch(working: WorkingCopy, repository: Repository) -> None:
    ours, real = branch_name(repository.ours.head), branch_name(repository.base.head)
    working.ledger.tell(
        f"Your draft is on {ours}, and the workspace is on {real}. Applying never switches the workspace, so only your "
        f"commits on branches will reach it. Commit your changes to tracked files, or else switch to {real}. "
        f"A new file that you don't commit is left untracked on {real}. Commit in a command of its own before you push."
    )


def note_tracked(working: WorkingCopy, gitdir: str) -> None:
    """Note which of the draft's files go only as commits, and which of those no commit has yet."""
    ledger, repository = working.ledger, working.ledger.repositories[gitdir]
    if not repository.elsewhere or repository.worktree is None:
        rejoin(working, gitdir, repository.base.tip)
        return
    files = [(path, touched.ours) for path, touched in sorted(ledger.paths.items())]
    stamp = short_hash(ascii((repository.ours.tip, repository.base.tip, repository.layer_stamp, files)))
    if repository.layer_stamp and stamp == repository.tracked_stamp:
        return
    git = working.own_git(gitdir)
    try:
        own_tree = git.tree(repository.ours.tip)
        names = git.paths("ls-files", "-z", f"--with-tree={own_tree}")
        names += git.differences(own_tree, repository.base.tip)
        changed = git.paths("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", own_tree, "--")
        is_detached = repository.ours.head == "HEAD"
        repository.stranded = is_detached and not git("for-each-ref", "--count=1", "--contains", "HEAD")
    except GitError:  # Catching up mends it, or gives it up.
        repository.real_stamp = None
        return
    tracked, uncommitted = (
        sorted({os.path.join(repository.worktree, name) for name in listed} & ledger.paths.keys())
        for listed in (names, changed)
    )
    if uncommitted and not repository.uncommitted and repository.tracked_stamp:
        own = branch_name(repository.ours.head)
        ledger.tell(f"You are on {own}, so your changes to {some_of(uncommitted)} reach a card only once committed.")
    ledger.unasked |= bool(set(repository.tracked) - set(tracked))
    repository.tracked, repository.uncommitted, repository.tracked_stamp = tracked, uncommitted, stamp


def rejoin(working: WorkingCopy, gitdir: str, shared: str | None) -> None:
    """The draft and the workspace are on one branch again, so tracked files go as files once more.

    Their bases date from before the two parted. Where the workspace's file has changed since, both descend from the
    version in the commit `shared`.
    """
    repository, paths, real = working.ledger.repositories[gitdir], working.ledger.paths, working.real_files()
    files = [path for path in repository.tracked if path in paths and not is_folder(paths[path].base)]
    outdated = [path for path in files if real.entry(path) != paths[path].base]
    if outdated and shared:
        for path, entry in _entries_in(working, gitdir, shared, outdated).items():
            paths[path].base, paths[path].real_stamp, paths[path].unsure = entry, None, False
    working.ledger.unasked |= bool(repository.tracked)
    repository.tracked, repository.uncommitted, repository.tracked_stamp = [], [], None
    repository.stranded = False


def keep_own_branch(working: WorkingCopy, git: Git, repository: Repository, *, had_index: bool) -> list[str]:
    """After catching up, hide what the workspace's branch has gained, and bring in what the draft's own has.

    Returns the files that were put back as the draft's branch has them.
    """
    assert repository.rewriting is not None
    assert repository.worktree is not None
    old_tip, new_tip = repository.rewriting.tip, repository.ours.tip
    if repository.index_unsure or not had_index:
        git("read-tree", git.tree(old_tip))
    moved = git.differences(repository.checkout_was, repository.base.tip)
    paths = {name: os.path.join(repository.worktree, name) for name in moved}
    showing = {name: path for name, path in paths.items() if path not in working.ledger.paths}
    if showing:
        own = set(git.paths("ls-files", "-z"))
        for name in showing.keys() - own:
            git.remove_file(showing[name])
        git("checkout-index", "--force", "-z", "--stdin", given="".join(f"{name}\0" for name in showing.keys() & own))
    if old_tip != new_tip:
        git.tried("update-index", "-q", "--refresh")
        if git.tried("read-tree", "-m", "-u", git.tree(old_tip), git.tree(new_tip)) is None:
            _check_out_what_can_be(working, git, repository, old_tip, new_tip)
    return list(showing.values())


def _check_out_what_can_be(
    working: WorkingCopy, git: Git, repository: Repository, old_tip: str | None, new_tip: str | None
) -> None:
    """Others' commits on the draft's branch meet its uncommitted changes. The files without any are updated."""
    changes = git.differences(old_tip, new_tip)
    unlike_old, unlike_new = (
        set(git.paths("diff", "-z", "--name-only", "--no-renames", git.tree(tip), "--")) for tip in (old_tip, new_tip)
    )
    in_the_way = set(git.paths("ls-files", "-z", "--others")) & changes.keys()
    left = sorted(changes.keys() & (unlike_old | in_the_way) & unlike_new)
    move_index(git, old_tip, new_tip)
    updated = [name for name in changes if name not in left]
    for name in updated:
        if not changes[name][1]:
            git.remove_file(os.path.join(str(repository.worktree), name))
    present = "".join(f"{name}\0" for name in updated if changes[name][1])
    git("checkout-index", "--force", "-z", "--stdin", given=present)
    if left:
        working.ledger.tell(
            f"Someone else has committed changes to {some_of(left)} on {branch_name(repository.ours.head)}, where you "
            "have changes that are not committed. Your files lack theirs, so a commit now would undo them. Read "
            "`git diff`, and bring them in first."
        )


def _entries_in(working: WorkingCopy, gitdir: str, commit: str, paths: list[str]) -> dict[str, str | None]:
    """The entry of each path in a checkout of a real commit, with a copy among the bases. Empty if that fails."""
    worktree, real = working.ledger.repositories[gitdir].worktree, working.real_git(gitdir)
    names = {os.path.relpath(path, worktree or "."): path for path in paths}
    with tempfile.TemporaryDirectory(dir=working.folder.current) as folder:
        view = replace(real.view, layers=real.view.layers | {Path(folder): "write"})
        git = replace(real, view=view, env={"GIT_INDEX_FILE": f"{folder}/index"})
        try:
            git("read-tree", commit)
            present = "".join(f"{name}\0" for name in git.paths("ls-files", "-z") if name in names)
            git("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin", given=present)
        except GitError:  # With the older bases, a merge may conflict needlessly, but loses nothing.
            return {}
        files = Files(Path(folder, "files"))
        return {path: files.entry(name, working.folder.bases) for name, path in names.items()}
