"""Works out which of a draft's refs only record a push, and so need no card of their own.

Nothing proves that the command pushed what its refs say. So a ref counts only if it brings the workspace nothing that
nobody has seen: it leads to commits that the real repository has, or to commits of the workspace's files as they are.
"""

import os

from ..layer.ledger import Push
from ..layer.pending import moved_refs
from ..layer.working_copy import WorkingCopy
from .account import MAX_COMMITS_LISTED, is_same
from .applying import keepsake
from .updating import Moves

_BRANCHES, _REMOTES = "refs/heads/", "refs/remotes/"


def remote_tips(working: WorkingCopy) -> dict[str, dict[str, str | None]]:
    """For `Push.waiting`: by repository, where the draft has the remote-tracking refs that it has moved."""
    return {
        gitdir: {name: new for name, (_, new) in moved_refs(repository).items() if name.startswith(_REMOTES)}
        for gitdir, repository in working.ledger.repositories.items()
    }


def moves_branches(moves: Moves) -> bool:
    return any(name.startswith(_BRANCHES) for name in moves)


def pushed_refs(working: WorkingCopy, gitdir: str, push: Push) -> Moves:
    """The moves that record the push. They have all of the branches that the draft has moved, or none."""
    repository, git = working.ledger.repositories[gitdir], working.own_git(gitdir)
    moves, waiting = moved_refs(repository), push.waiting.get(gitdir, {})
    remotes = {
        name: (old, new)
        for name, (old, new) in moves.items()
        if name.startswith(_REMOTES) and (name, new) not in waiting.items()
    }
    branches = {name: move for name, move in moves.items() if name.startswith(_BRANCHES)}
    sent = {new for _, new in remotes.values()}
    are_sent = all(new in sent and _commits_the_files(working, gitdir, old, new) for old, new in branches.values())
    if not (push.may_commit and are_sent):
        branches = {}

    known = {*repository.base.commits.values(), *(new for _, new in branches.values() if new)}
    tips = "".join(f"{new}\n" for new in sent if new)
    unknown = set(git("rev-list", "--stdin", given=tips + "".join(f"^{commit}\n" for commit in known)).split())
    found = branches | {name: (old, new) for name, (old, new) in remotes.items() if new not in unknown}
    return {**found, **_keepsakes(working, gitdir, found)}


def _commits_the_files(working: WorkingCopy, gitdir: str, old: str | None, new: str | None) -> bool:
    """Whether a branch only gains commits in which each file that they change is as the workspace has it."""
    repository, git, real = working.ledger.repositories[gitdir], working.own_git(gitdir), working.real_files()
    if new is None or repository.worktree is None or (old and not git.is_ancestor(old, new)):
        return False
    earlier = [old] if old else repository.base.commits.values()
    revisions = f"{new}\n" + "".join(f"^{commit}\n" for commit in earlier)
    rows = git("rev-list", "--stdin", "--parents", f"--max-count={MAX_COMMITS_LISTED + 1}", given=revisions)
    commits = [row.split() for row in rows.splitlines()]
    if len(commits) > MAX_COMMITS_LISTED:
        return False
    for commit, *parents in commits:
        if len(parents) > 1:
            return False
        for name, (_, after) in git.differences(parents[0] if parents else None, commit).items():
            if not is_same(after, real, os.path.join(repository.worktree, name)):
                return False
    return True


def _keepsakes(working: WorkingCopy, gitdir: str, moves: Moves) -> Moves:
    """A deleted ref takes its reflog along. So these refs keep the commits that no other would have."""
    deleted = {old for old, new in moves.values() if old and new is None}
    if not deleted:
        return {}
    after = working.ledger.repositories[gitdir].base.commits | {name: new for name, (_, new) in moves.items()}
    revisions = [*deleted, *(f"^{commit}" for commit in after.values() if commit)]
    lost = working.own_git(gitdir)("rev-list", "--stdin", given="".join(f"{one}\n" for one in revisions)).split()
    return {keepsake(commit): (None, commit) for commit in deleted.intersection(lost)}
