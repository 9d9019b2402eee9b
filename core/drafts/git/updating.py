"""Changes a repository's refs, stashes and index. Each change can be made again after a crash."""

from collections.abc import Collection, Mapping

from ..layer.ledger import Refs
from .running import Git, GitError

Moves = Mapping[str, tuple[str | None, str | None]]
"""The old and the new id of each ref. None is no such ref."""


def move_refs(git: Git, moves: Moves, why: str, found: Refs) -> None:
    """Move them all or none, and each only from its old id. Those that `found` shows to have moved are left."""
    now = found.commits
    waiting = {name: (old, new) for name, (old, new) in moves.items() if now.get(name) != new}
    for name, (old, _) in waiting.items():
        if now.get(name) != old:
            raise GitError(f"Someone else has just moved {name} in {git.gitdir}.")
    # Git can't delete `a` and make `a/b` in one transaction.
    deleted = [name for name, (_, new) in waiting.items() if new is None]
    in_the_way = {
        name
        for name in deleted
        if any(f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/") for other in waiting if other != name)
    }
    for names in (in_the_way, waiting.keys() - in_the_way):
        if names:
            lines = "".join(_instruction(name, *waiting[name]) for name in sorted(names))
            git("update-ref", "--no-deref", "--create-reflog", "-m", why, "--stdin", "-z", given=lines)


def set_stashes(git: Git, added: Mapping[str, str], dropped: Collection[str]) -> None:
    """`added` has the messages by id, oldest first."""
    if not (added or dropped):
        return
    present = [commit for commit, _ in git.stashes()]
    for place in reversed(range(len(present))):
        if present[place] in dropped:
            git("stash", "drop", "--quiet", f"stash@{{{place}}}")
    for commit, message in added.items():
        if commit not in present:
            git("stash", "store", "--quiet", "-m", message, commit)


def move_index(git: Git, old: str | None, new: str | None) -> dict[str, str]:
    """Give the index each change between two commits, and keep all else that is staged.

    Returns the ids of the staged versions that had to give way, by path.
    """
    changes = git.differences(old, new)
    if not changes:
        return {}
    rows = (row.partition("\t") for row in git.paths("ls-files", "--stage", "-z"))
    staged = {path: entry.rpartition(" ")[0] for entry, _, path in rows if path in changes}
    nothing = f"0 {'0' * len(old or new or '')}"
    removals_first = sorted(changes.items(), key=lambda change: bool(change[1][1]))
    lines = "".join(f"{after or nothing}\t{path}\0" for path, (_, after) in removals_first)
    git("update-index", "--replace", "-z", "--index-info", given=lines)
    return {path: entry.split()[1] for path, entry in staged.items() if entry not in changes[path]}


def _instruction(name: str, old: str | None, new: str | None) -> str:
    if new is None:
        return f"delete {name}\0{old}\0"
    return f"update {name}\0{new}\0{old}\0" if old else f"create {name}\0{new}\0"
