"""Reads a step during which the real repository changed.

Such a step may have seen some of git's files as they were before, and others as they are now. So what it shows can't
be taken for the draft's own work, and a commit that it made could undo the one that overtook it.
"""

from ..layer.ledger import Refs
from ..layer.reading import above
from ..layer.working_copy import WorkingCopy
from .paths import branch_name

_STASHES = "logs/refs/stash"
_TABLES = ("packed-refs", "reftable")
"""The files that hold many refs at once."""


class Overtaking:
    """One such step. `seen` has the refs that git shows in the draft, and `real` those of the real repository."""

    def __init__(self, working: WorkingCopy, gitdir: str, seen: Refs, real: Refs, since: int) -> None:
        self._working, self._gitdir, self._seen, self._real, self._since = working, gitdir, seen, real, since
        self._repository, self._git = working.ledger.repositories[gitdir], working.own_git(gitdir)
        self._own_files, self._real_files = working.own_files(), working.real_files()

    def note(self, *, is_first: bool) -> None:
        """Set the repository's `ours`. After the draft's first step in it, `base` must be worked out too."""
        repository = self._repository
        tip_before = self._real_tip_before() if is_first else repository.base.tip
        own_tip_before = tip_before if is_first else repository.ours.tip
        if tip_before != self._real.tip:
            repository.index_unsure = True
            if not self._take_off_doubtful_commits(tip_before, own_tip_before):
                self._working.ledger.tell(
                    "The workspace's commit changed while your command ran, so nothing is staged."
                )
        if is_first:
            repository.base = self._cautious_base()
        repository.ours, repository.real_stamp = self._own_refs(repository.base), None

    def _own_refs(self, base: Refs) -> Refs:
        """What the layer doesn't hold has only shown through, and stays as the base has it."""
        seen = self._seen
        head = seen.head if self._is_own("HEAD") or self._has_moved(seen.head) else base.head
        names = base.commits.keys() | seen.commits.keys()
        commits = {name: (seen if self._has_moved(name) else base).commits.get(name) for name in sorted(names)}
        commits[head] = commits.get(head) or (seen.tip if head == seen.head else None)
        stashes = seen.stashes if self._has_moved(_STASHES) else base.stashes
        return Refs(head, {name: commit for name, commit in commits.items() if commit}, stashes)

    def _cautious_base(self) -> Refs:
        """The real refs as the step began with them. In doubt, the draft has only added to them."""
        seen, real = self._seen, self._real
        commits = dict(real.commits)
        for name, theirs in real.commits.items():
            own = seen.commits.get(name)
            if own != theirs and self._has_moved(name) and self._changed_meanwhile(name):
                del commits[name]
                if own and (fork := self._fork(name, own, theirs)):
                    commits[name] = fork
        stashes = real.stashes
        if self._has_moved(_STASHES) and self._changed_meanwhile(_STASHES):
            stashes = {commit: message for commit, message in stashes.items() if commit in seen.stashes}
        stayed_behind = not self._is_own("HEAD") and self._has_moved(seen.head)
        return Refs(seen.head if stayed_behind else real.head, commits, stashes)

    def _fork(self, name: str, own: str, theirs: str) -> str | None:
        """The latest value of the real ref from which the draft's descends."""
        earlier = self._working.real_git(self._gitdir).tried("rev-list", "--walk-reflogs", "--max-count=10", name) or ""
        for commit in (theirs, *earlier.split()):
            if self._git.is_ancestor(commit, own):
                return commit
        return self._git.tried("merge-base", own, theirs)

    def _take_off_doubtful_commits(self, tip_before: str | None, own_tip_before: str | None) -> bool:
        """Whether the step committed on top of what arrived, to the same files. Those commits are then taken off."""
        git, seen = self._git, self._seen
        if not (seen.tip and self._real.tip and self._has_moved(seen.head)):
            return False
        arrived = git.tried("merge-base", seen.tip, self._real.tip)
        if arrived in (None, seen.tip) or own_tip_before != tip_before:
            return False
        is_old = git.is_ancestor(str(arrived), tip_before) if tip_before else seen.head != self._real.head
        if is_old or not git.differences(tip_before, arrived).keys() & git.differences(arrived, seen.tip).keys():
            return False
        git("update-ref", "HEAD", str(arrived))
        self._working.ledger.tell(
            f"Someone else committed while your command ran, and your commits up to {seen.tip[:12]} might have undone "
            f"their work, so they are taken off {branch_name(seen.head)}. Your changes are still in the files. Read "
            "`git diff`, and then `git add` your files and commit again."
        )
        seen.commits[seen.head] = str(arrived)
        return True

    def _real_tip_before(self) -> str | None:
        """By the reflog, which counts in seconds, so it may be a little too old."""
        if not (self._changed_meanwhile("HEAD") or self._changed_meanwhile(self._real.head)):
            return self._real.tip
        second_before = self._since // 10**9 - 1
        return self._working.real_git(self._gitdir).tried(
            "rev-parse", "--verify", "--quiet", f"HEAD@{{{second_before}}}"
        )

    def _has_moved(self, name: str) -> bool:
        """Whether the draft may have set this ref itself."""
        return self._is_own(name) or (name != "HEAD" and any(map(self._is_own, _TABLES)))

    def _is_own(self, name: str) -> bool:
        """Whether the layer has this file of git's, or hides it."""
        path = f"{self._gitdir}/{name}"
        folders = ((folder, self._own_files.status(folder)) for folder in above(path))
        is_hidden = any(status and self._working.layer.hides(folder, status) for folder, status in folders)
        return is_hidden or self._own_files.status(path) is not None

    def _changed_meanwhile(self, name: str) -> bool:
        for holder in (name, *_TABLES):
            if status := self._real_files.status(f"{self._gitdir}/{holder}"):
                return status.st_ctime_ns >= self._since
        return False
