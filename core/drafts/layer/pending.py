"""What a draft would change if it were applied now, from its ledger alone."""

import re
from collections.abc import Iterator

from ...workspace.undo.trees import is_file, is_folder
from .kinds import is_cache, is_whole_cache
from .ledger import Ledger, Repository, Touched
from .reading import above, hash_of, mode_of

_DELIVERED = re.compile(r"refs/(heads|tags|notes|remotes)/.+")
_PERMISSIONS = 0o777


def changed_paths(ledger: Ledger) -> dict[str, str | None]:
    """The entry that each path would get. A folder comes before what is in it."""
    return dict(_changes(ledger))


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
    """Whether the repository's changes are worth a card. What a fetch noted waits for the next one."""
    moved = any(not name.startswith("refs/remotes/") for name in moved_refs(repository))
    return moved or repository.stranded or repository.ours.stashes != repository.base.stashes


def has_changes(ledger: Ledger) -> bool:
    """Whether there is anything to ask about."""
    if ledger.excess or any(map(has_commits, ledger.repositories.values())):
        return True
    return any(not ledger.paths[path].incidental for path, _ in _changes(ledger))


def is_spent(ledger: Ledger) -> bool:
    """Whether the session would lose nothing of value if it began a new draft."""
    is_elsewhere = any(repository.elsewhere for repository in ledger.repositories.values())
    return not (has_changes(ledger) or is_elsewhere or ledger.displaced)


def authors(ledger: Ledger) -> list[str]:
    """The ids of those whose work is in the draft."""
    withheld = (ledger.paths[path] for path in withheld_paths(ledger) if path in ledger.paths)
    of_withheld = (author for touched in withheld for author in touched.authors)
    of_commits = (author for git in ledger.repositories.values() if has_commits(git) for author in git.authors)
    of_displaced = (author for displaced in ledger.displaced for author in displaced.authors)
    found = {*of_withheld, *of_commits, *of_displaced}
    if ledger.excess and ledger.open_work:
        found.update(ledger.open_work.people)
    for path, _ in _changes(ledger):
        found.update(ledger.paths[path].authors)
        if found >= ledger.people.keys():
            break
    return [person for person in ledger.people if person in found]


def _changes(ledger: Ledger) -> Iterator[tuple[str, str | None]]:
    """The items of `changed_paths`, one by one. Each step asks whether there are any, and there may be many."""
    withheld = withheld_paths(ledger)
    removed_folders: set[str] = set()
    for path in sorted(ledger.paths):
        touched = ledger.paths[path]
        if touched.ours == touched.base or path in withheld:
            continue
        after = _as_applied(touched)
        goes_with_its_folder = path.rpartition("/")[0] in removed_folders
        if after == touched.base or not (is_kept(path, touched) or goes_with_its_folder):
            continue
        if is_folder(touched.base) and not is_folder(after):
            removed_folders.add(path)
        missing = _folders_of_the_branch(ledger, path, withheld)
        if not any(folder.base for folder in missing.values()):  # Otherwise a tracked file is in its way.
            yield from ((name, _as_applied(folder)) for name, folder in missing.items())
            yield path, after


def _as_applied(touched: Touched) -> str | None:
    """The draft's entry without setuid, setgid and sticky bits. A folder keeps those that it has in the workspace."""
    ours, base = touched.ours, touched.base
    if ours and is_file(ours):
        return f"file:{mode_of(ours) & _PERMISSIONS:o}:{hash_of(ours)}"
    if ours and is_folder(ours):
        kept = mode_of(base) & ~_PERMISSIONS if base and is_folder(base) else 0
        return f"folder:{mode_of(ours) & _PERMISSIONS | kept:o}"
    return ours


def _folders_of_the_branch(ledger: Ledger, path: str, withheld: set[str]) -> dict[str, Touched]:
    """The folders above a path that only the draft's branch has. They come along with a file that git doesn't track."""
    if not withheld:
        return {}
    folders = {folder: ledger.paths[folder] for folder in above(path) if folder in withheld}
    return {folder: touched for folder, touched in folders.items() if not is_folder(touched.base)}
