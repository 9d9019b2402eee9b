"""Brings the real repository's new commits into a draft, and keeps the draft's own.

Sayso works out where each ref should be, takes the draft's copies of the refs out of the layer, and has git set them.
"""

import contextlib
import stat

from ..layer.ledger import Refs, Repository
from ..layer.pending import moved_refs
from ..layer.working_copy import WorkingCopy
from .branches import keep_own_branch
from .merging import SCRATCH_INDEX, stage_merge
from .paths import REFS, branch_name, is_gitdir, stamp_of_refs
from .planning import merge_message, plan
from .running import Git, GitError
from .updating import move_index, move_refs, set_stashes

_STALE_AFTER_A_REPACK = ("objects/info", "objects/pack/multi-pack-index")
_LOCKS = ("index.lock", "HEAD.lock", "packed-refs.lock")


def catch_up(working: WorkingCopy, gitdir: str) -> list[str] | None:
    """None if there was nothing to do. Otherwise the files that were put back as the draft's branch has them."""
    repository, real = working.ledger.repositories[gitdir], working.real_files()
    stamp, hides_objects = stamp_of_refs(real, gitdir), _hides_objects(working, gitdir)
    if stamp and stamp == repository.real_stamp and not (repository.rewriting or hides_objects):
        return None
    if not is_gitdir(real, gitdir):
        working.layer.remove(gitdir)
        del working.ledger.repositories[gitdir]
        working.ledger.unasked = True
        working.ledger.tell(
            f"Someone has removed {gitdir} from the workspace, and any commits of yours went with it. Your files "
            "still have your changes. Tell the person."
        )
        return []
    theirs = working.real_git(gitdir).refs()
    is_in_order = not (repository.index_unsure or repository.rewriting or hides_objects)
    if theirs == repository.base and is_in_order and not _has_own_packed_refs(working, gitdir):
        repository.real_stamp = stamp
        return None
    try:
        _uncover_objects(working, gitdir)
        plan(working, gitdir, theirs)
        working.save()
        restored = _rewrite(working, gitdir)
    except GitError as error:
        _give_up(working, gitdir, theirs, str(error))
        return []
    repository.real_stamp, repository.index_unsure = stamp, False
    repository.rewriting = repository.to_merge = None
    return restored


def _has_own_packed_refs(working: WorkingCopy, gitdir: str) -> bool:
    """Such a copy would hide the refs that someone packs in the real repository, though none of them has moved."""
    return any(working.own_files().status(f"{gitdir}/{name}") for name in ("packed-refs", "reftable"))


def _hides_objects(working: WorkingCopy, gitdir: str) -> bool:
    """After a `gc` in the draft, its whiteouts would hide the objects that the real repository gains."""
    own = working.own_files()
    entries = [*own.children(f"{gitdir}/objects"), *own.children(f"{gitdir}/objects/pack")]
    for path in entries:
        status = own.status(path)
        if status and not stat.S_ISREG(status.st_mode) and working.layer.hides(path, status):
            return True
    return False


def _uncover_objects(working: WorkingCopy, gitdir: str) -> None:
    own, real = working.own_files(), working.real_files()
    for name in (*_STALE_AFTER_A_REPACK, SCRATCH_INDEX, f"{SCRATCH_INDEX}.lock"):
        working.layer.remove(f"{gitdir}/{name}")
    for path in list(own.below(f"{gitdir}/objects")):
        status = own.status(path)
        if status and stat.S_ISDIR(status.st_mode):
            if working.layer.hides(path, status):
                working.layer.uncover(path, status, real, lambda _: False)
        elif status and not stat.S_ISREG(status.st_mode):
            working.layer.remove(path)
    working.mount.refresh()


def _give_up(working: WorkingCopy, gitdir: str, theirs: Refs, why: str) -> None:
    """The real repository shows again. The draft keeps its objects, so the agent can still reach its commits."""
    repository = working.ledger.repositories[gitdir]
    for path in working.own_files().children(gitdir):
        if path != f"{gitdir}/objects":
            working.layer.remove(path)
    tips = [f"{branch_name(name)} at {new}" for name, (_, new) in moved_refs(repository).items() if new]
    tips += [f"a stash at {commit}" for commit in repository.ours.stashes if commit not in repository.base.stashes]
    working.ledger.repositories[gitdir] = Repository(repository.worktree, theirs, theirs, handed_back=bool(tips))
    working.ledger.unasked = True
    had = f"You had {', '.join(tips)}. " if tips else ""
    working.ledger.tell(
        f"Your draft's work in {gitdir} could not be carried over, so git now shows the workspace's branches and "
        f"config. {why} {had}Your files still have your changes. "
        "Check them, commit again if need be, and tell the person."
    )


def _rewrite(working: WorkingCopy, gitdir: str) -> list[str]:
    """Make the layer's refs and index say what was planned."""
    repository = working.ledger.repositories[gitdir]
    had_index = working.own_files().status(f"{gitdir}/index") is not None
    for name in (*REFS, "logs", *_LOCKS):
        working.layer.remove(f"{gitdir}/{name}")
    working.mount.refresh()
    git = working.own_git(gitdir)
    _hide_real_locks(working, git)
    _set_refs(working, git)
    if repository.worktree is None:
        return []
    if repository.elsewhere:
        return keep_own_branch(working, git, repository, had_index=had_index)
    _set_index(working, git, had_index=had_index)
    return []


def _hide_real_locks(working: WorkingCopy, git: Git) -> None:
    """A lock of someone's in the real repository guards none of the draft's copies, but would stop git there."""
    real = working.real_files()
    for path in (*(f"{git.gitdir}/{name}" for name in _LOCKS), *real.below(f"{git.gitdir}/refs")):
        if path.endswith(".lock"):
            git.remove_file(path)


def _set_refs(working: WorkingCopy, git: Git) -> None:
    repository = working.ledger.repositories[git.gitdir]
    base, ours = repository.base, repository.ours
    # The real refs may have moved again since they were read. The next catching up finds that out.
    shown = git.refs()
    names = (shown.commits | ours.commits).keys() - {"HEAD"}
    moves = {name: (shown.commits.get(name), ours.commits.get(name)) for name in names}
    move_refs(git, moves, "Catch up with the workspace", shown)
    if ours.head == "HEAD":
        git("update-ref", "--no-deref", "HEAD", ours.commits["HEAD"])
    elif ours.head != shown.head or ours.tip != base.tip:  # With commits of its own, it must not follow a switch.
        git("symbolic-ref", "HEAD", ours.head)
    added = {commit: message for commit, message in ours.stashes.items() if commit not in shown.stashes}
    set_stashes(git, added, shown.stashes.keys() - ours.stashes.keys())


def _set_index(working: WorkingCopy, git: Git, *, had_index: bool) -> None:
    repository = working.ledger.repositories[git.gitdir]
    assert repository.rewriting is not None
    tip = repository.ours.tip
    if tip and repository.to_merge:
        stage_merge(git, tip, repository.to_merge)
        for name, line in (("MERGE_HEAD", repository.to_merge), ("MERGE_MSG", merge_message(repository.ours.head))):
            working.layer.write(f"{git.gitdir}/{name}", f"{line}\n".encode(errors="surrogateescape"), 0o644)
        return
    if not repository.index_unsure:
        # This keeps what is staged. It fails if someone has pruned the commit that the index was for.
        with contextlib.suppress(GitError):
            move_index(git, repository.rewriting.tip if had_index else repository.base.tip, tip)
            return
    git("read-tree", git.tree(tip))
