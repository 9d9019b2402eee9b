"""Works out where each of a draft's refs should be, now that the real repository's have moved."""

from ..layer.ledger import Refs
from ..layer.working_copy import WorkingCopy
from .branches import rejoin, tell_of_branch
from .merging import merged_tree
from .paths import branch_name


def plan(working: WorkingCopy, gitdir: str, theirs: Refs) -> None:
    """Set the repository's `ours` to what it should become, and its `base` to `theirs`."""
    repository = working.ledger.repositories[gitdir]
    base, ours, was_elsewhere = repository.base, repository.ours, repository.elsewhere
    planned = _Planning(working, gitdir, theirs).refs()
    if not repository.rewriting:
        repository.rewriting, repository.checkout_was = ours, base.tip
    repository.base, repository.ours = theirs, planned
    if repository.elsewhere and not was_elsewhere:
        working.ledger.unasked = True
        tell_of_branch(working, repository)
    elif was_elsewhere and not repository.elsewhere:
        rejoin(working, gitdir, base.commits.get(ours.head))


class _Planning:
    """Decides, ref by ref, between the draft's value and the real one."""

    def __init__(self, working: WorkingCopy, gitdir: str, theirs: Refs) -> None:
        self._ledger, self._git = working.ledger, working.own_git(gitdir)
        self._repository = working.ledger.repositories[gitdir]
        self._base, self._ours, self._theirs = self._repository.base, self._repository.ours, theirs
        self._follows = self._follows_the_workspace()
        self._planned = Refs(theirs.head if self._follows else self._ours.head, {}, self._stashes())

    def refs(self) -> Refs:
        base, ours, theirs, planned = self._base, self._ours, self._theirs, self._planned
        for name in sorted(base.commits | ours.commits | theirs.commits):
            self._place(name)
        if planned.head == "HEAD":
            planned.commits.setdefault("HEAD", str(theirs.tip if self._follows else ours.tip))
        else:
            planned.commits.pop("HEAD", None)
        return planned

    def _follows_the_workspace(self) -> bool:
        """Whether the draft goes to the workspace's branch. It leaves a branch of its own once that is deleted."""
        head = self._ours.head
        if self._ours.tip != self._base.commits.get(head):
            return False
        was_deleted = head in self._base.commits and head not in self._theirs.commits
        return was_deleted or not self._repository.elsewhere

    def _stashes(self) -> dict[str, str]:
        base, ours = self._base.stashes, self._ours.stashes
        kept = {commit: text for commit, text in self._theirs.stashes.items() if commit in ours or commit not in base}
        return kept | {commit: text for commit, text in ours.items() if commit not in base}

    def _place(self, name: str) -> None:
        base, ours, theirs = (refs.commits.get(name) for refs in (self._base, self._ours, self._theirs))
        if name == "HEAD" and not (base and ours and theirs):
            return
        if ours in (base, theirs):
            placed = theirs
        elif theirs in (base, None):
            placed = ours
        elif ours is None or name.startswith("refs/remotes/"):
            placed = theirs
        else:
            placed = self._joined(name, base, ours, str(theirs))
        if placed:
            self._planned.commits[name] = placed

    def _joined(self, name: str, base: str | None, ours: str, theirs: str) -> str:
        """Both have moved the ref. If either rewrote its history, a merge would bring back what they took out."""
        git, merges = self._git, self._repository.merges
        is_branch = name == "HEAD" or name.startswith("refs/heads/")
        only_added = base is None or (git.is_ancestor(base, ours) and git.is_ancestor(base, theirs))
        own = merges.get(ours, ours)  # An earlier merge of Sayso's is made anew, so that they don't pile up.
        if not (is_branch and only_added):
            self._hand_back(name, own, can_merge=False)
            return theirs
        shared = git.tried("merge-base", own, theirs)
        if shared in (own, theirs):
            return theirs if shared == own else own
        tree = merged_tree(git, theirs, own)
        if tree is None:
            self._hand_back(name, own, can_merge=True)
            return theirs
        merged = git("commit-tree", tree, "-p", theirs, "-p", own, "-m", merge_message(name)).strip()
        merges[merged] = own
        return merged

    def _hand_back(self, name: str, ours: str, *, can_merge: bool) -> None:
        """The ref takes the real value, and the agent is told how to bring its own commits back in."""
        planned, ledger = self._planned, self._ledger
        why = "conflict with theirs" if can_merge else "can't be merged, since one of you rewrote its history"
        clash = f"Someone else has moved {branch_name(name)} too, and your commits up to {ours[:12]} {why}."
        ledger.unasked = True
        if name == planned.head == self._theirs.head:
            self._repository.to_merge = ours if can_merge else None
            self._repository.handed_back = not can_merge
            ledger.tell(
                f"{clash} The branch is now at their commit, and your changes are in the files, not committed. Resolve "
                "any conflict markers, and then `git add` your files and commit again."
            )
            return
        aside = f"{name}-{ours[:7]}" if name != "HEAD" else f"refs/heads/draft-{ours[:7]}"
        planned.commits[aside] = ours
        if planned.head == name:
            planned.head = aside
        ledger.tell(f"{clash} Yours are now on {branch_name(aside)}. Merge or rebase them, and tell the person.")


def merge_message(ref: str) -> str:
    return f"Merge a draft into {branch_name(ref)}"
