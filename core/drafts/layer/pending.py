"""What a draft would change if it were applied now, from its ledger alone."""

import re

from ...workspace.undo.trees import is_file, is_folder
from .kinds import is_cache, is_whole_cache
from .ledger import Ledger, Repository, Touched
from .reading import above, hash_of, mode_of

_DELIVERED = re.compile(r"refs/(heads|tags|notes|remotes)/.+")
_PERMISSIONS = 0o777


def changed_paths(ledger: Ledger) -> dict[str, str | None]:
    """The entry that each path would get. A folder comes before what is in it."""
    withheld = withheld_paths(ledger)
    changes: dict[str, str | None] = {}
    removed_folders: set[str] = set()
    for path, touched in sorted(ledger.paths.items()):
        if touched.ours == touched.base or path in withheld:
            continue
        after, goes_with_its_folder = _as_applied(touched), path.rpartition("/")[0] in removed_folders
        if after == touched.base or not (is_kept(path, touched) or goes_with_its_folder):
            continue
        if is_folder(touched.base) and not is_folder(after):
            removed_folders.add(path)
        changes[path] = after
    return _with_their_folders(ledger, changes, withheld)


def is_kept(path: str, touched: Touched) -> bool:
    """Whether a change to this path can apply. Nothing is ever written into a cache, but a whole one may be removed."""
    return not is_cache(path) or (touched.ours is None and is_whole_cache(path))


def withheld_paths(ledger: Ledger) -> set[str]:
    """The files that belong to another branch than the workspace's, and the folders that they are in."""
    files = {path for repository in ledger.repositories.values() for path in repository.tracked}
    return files | {folder for path in files for folder in above(path)}


def moved_refs(repository: Repository) -> dict[str, tuple[str | None, str | None]]:
    """The old and the new id of each ref that would move. None is no such ref."""
    base, ours = repository.base, repository.ours
    names = [name for name in sorted(base.commits | ours.commits) if _DELIVERED.fullmatch(name)]
    if base.head == ours.head == "HEAD":
        names.append("HEAD")
    moves = {name: (base.commits.get(name), ours.commits.get(name)) for name in names}
    return {name: (old, new) for name, (old, new) in moves.items() if old != new}


def has_commits(repository: Repository) -> bool:
    """Whether the repository's changes are worth a card. What a fetch or a push noted waits for the next one."""
    moved = any(not name.startswith("refs/remotes/") for name in moved_refs(repository))
    return moved or repository.stranded or repository.ours.stashes != repository.base.stashes


def has_changes(ledger: Ledger) -> bool:
    """Whether there is anything to ask about."""
    if ledger.excess or any(map(has_commits, ledger.repositories.values())):
        return True
    return any(not ledger.paths[path].incidental for path in changed_paths(ledger))


def is_spent(ledger: Ledger) -> bool:
    """Whether the session would lose nothing of value if it began a new draft."""
    return not has_changes(ledger) and not any(repository.elsewhere for repository in ledger.repositories.values())


def authors(ledger: Ledger) -> list[str]:
    """The ids of those whose work is in the draft."""
    paths = {*changed_paths(ledger), *(p for p in withheld_paths(ledger) if p in ledger.paths)}
    of_files = (author for path in paths for author in ledger.paths[path].authors)
    of_commits = (author for git in ledger.repositories.values() if has_commits(git) for author in git.authors)
    found = {*of_files, *of_commits, *(ledger.open_work.people if ledger.excess and ledger.open_work else ())}
    return [person for person in ledger.people if person in found]


def _as_applied(touched: Touched) -> str | None:
    """The draft's entry without setuid, setgid and sticky bits. A folder keeps those that it has in the workspace."""
    ours, base = touched.ours, touched.base
    if ours and is_file(ours):
        return f"file:{mode_of(ours) & _PERMISSIONS:o}:{hash_of(ours)}"
    if ours and is_folder(ours):
        kept = mode_of(base) & ~_PERMISSIONS if base and is_folder(base) else 0
        return f"folder:{mode_of(ours) & _PERMISSIONS | kept:o}"
    return ours


def _with_their_folders(ledger: Ledger, changes: dict[str, str | None], withheld: set[str]) -> dict[str, str | None]:
    """A file that git doesn't track may lie in a folder that only the draft's branch has. That folder comes along."""
    if not withheld:
        return changes
    whole: dict[str, str | None] = {}
    for path, after in changes.items():
        folders = {folder: ledger.paths[folder] for folder in above(path) if folder in withheld}
        missing = {folder: touched for folder, touched in folders.items() if not is_folder(touched.base)}
        if not any(touched.base for touched in missing.values()):  # Otherwise a tracked file is in its way.
            whole |= {folder: _as_applied(touched) for folder, touched in missing.items()} | {path: after}
    return whole
