"""Notes where a step has left the draft's refs. Later, the real repository's changes would show through them."""

import os
import re
from collections.abc import Mapping

from ...workspace.undo.trees import is_file
from ..layer.ledger import OpenWork, Refs, Repository, Touched
from ..layer.pending import moved_refs
from ..layer.reading import lies_in
from ..layer.working_copy import WorkingCopy
from ..names import some_of
from .branches import note_tracked, tell_of_branch
from .overtaking import Overtaking
from .paths import refs_changed_since, stamp_of_refs
from .running import GitError

_LINKED_INDEX = re.compile(r"(^|/)\.git/worktrees/[^/]+/index$")
_PASSING_REFS = ("refs/bisect/", "refs/rewritten/", "refs/original/")
"""Where git keeps refs of its own while it works."""


def note(working: WorkingCopy, work: OpenWork, state: Mapping[str, list[str]]) -> None:
    """`state` has the repositories whose state the layer has changed."""
    repositories = working.ledger.repositories
    for gitdir in repositories.keys() - state.keys():
        if not repositories[gitdir].rewriting:
            del repositories[gitdir]
    for gitdir, paths in state.items():
        is_first = gitdir not in repositories
        if is_first:
            try:
                repositories[gitdir] = _first_touch(working, gitdir)
            except GitError as error:
                for path in paths:
                    working.layer.remove(path)
                working.ledger.tell(f"Git can't read {gitdir}, so your draft can't keep changes to it. {error}")
                continue
        repository, stamp = repositories[gitdir], stamp_of_refs(working.own_files(), gitdir, "index")
        if not repository.rewriting and (stamp is None or stamp != repository.layer_stamp):
            _note_refs(working, work, gitdir, is_first=is_first)
            repository.layer_stamp = stamp
        note_tracked(working, gitdir)


def is_incidental(path: str, touched: Touched) -> bool:
    """Whether git changes this file in passing, so that it is not worth a card of its own.

    `git status` in a linked worktree rewrites its index.
    """
    return is_file(touched.ours) and is_file(touched.base) and bool(_LINKED_INDEX.search(path))


def _note_refs(working: WorkingCopy, work: OpenWork, gitdir: str, *, is_first: bool) -> None:
    ledger, repository = working.ledger, working.ledger.repositories[gitdir]
    before, was_elsewhere = repository.ours, repository.elsewhere
    try:
        seen = working.own_git(gitdir).refs()
        if real := _real_refs_if_overtaken(working, gitdir, work.since, is_first=is_first):
            Overtaking(working, gitdir, seen, real, work.since).note(is_first=is_first)
            before = repository.base if is_first else before
        else:
            repository.ours = seen
    except GitError as error:
        ledger.tell(f"Git no longer works in your draft, so its refs are put back as they were. {error}")
        repository.real_stamp, repository.index_unsure = None, True
        return
    if repository.ours != before:
        repository.authors = list(dict.fromkeys([*repository.authors, *work.people]))
        ledger.unasked |= _own_part(repository.ours) != _own_part(before)
        repository.handed_back = False
        _tell_of_other_refs(working, repository, before)
    if repository.elsewhere and not was_elsewhere:
        tell_of_branch(working, repository)


def _real_refs_if_overtaken(working: WorkingCopy, gitdir: str, since: int, *, is_first: bool) -> Refs | None:
    """The real refs, if someone has changed them during the step."""
    repository, files = working.ledger.repositories[gitdir], working.real_files()
    if is_first:
        return working.real_git(gitdir).refs() if refs_changed_since(files, gitdir, since) else None
    if repository.real_stamp and repository.real_stamp == stamp_of_refs(files, gitdir):
        return None
    return working.real_git(gitdir).refs()


def _tell_of_other_refs(working: WorkingCopy, repository: Repository, before: Refs) -> None:
    delivered = moved_refs(repository).keys() | {"HEAD"}
    changed = [
        name
        for name, commit in repository.ours.commits.items()
        if commit not in (before.commits.get(name), repository.base.commits.get(name))
    ]
    if left := [name for name in changed if name not in delivered and not name.startswith(_PASSING_REFS)]:
        working.ledger.tell(f"{some_of(left)} will not be applied. Only branches, tags, notes and stashes are.")


def _own_part(refs: Refs) -> tuple[object, ...]:
    """All but what a fetch or a push changes."""
    own = {name: commit for name, commit in refs.commits.items() if not name.startswith("refs/remotes/")}
    return refs.head, own, refs.stashes


def _first_touch(working: WorkingCopy, gitdir: str) -> Repository:
    git, stamp = working.real_git(gitdir), stamp_of_refs(working.real_files(), gitdir)
    top = git.tried("rev-parse", "--show-toplevel")
    worktree = os.path.relpath(top, working.workspace) if top and lies_in(top, str(working.workspace)) else None
    refs = git.refs()
    return Repository("" if worktree == "." else worktree, refs, refs, stamp)
