"""Notes where a step has left the draft's refs. Later, the real repository's changes would show through them."""

import os
import re
from collections.abc import Mapping

from ...sandbox import nofollow
from ...workspace.undo.trees import is_file
from ..layer.ledger import OpenWork, Refs, Repository, Touched
from ..layer.reading import lies_in
from ..layer.working_copy import WorkingCopy
from .paths import refs_changed_since, stamp_of_refs
from .running import Git, GitError

_UPSTREAM = re.compile(rb'^\[branch "[^"\n\\]+"\]\n\tremote = [\w-]+\n\tmerge = refs/heads/[\w./-]+\n', re.MULTILINE)
_LARGEST_CONFIG = 1_000_000


def note(copy: WorkingCopy, work: OpenWork, state: Mapping[str, list[str]]) -> None:
    """`state` has the repositories whose state the layer has changed."""
    repositories = copy.ledger.repositories
    for gitdir in repositories.keys() - state.keys():
        if not repositories[gitdir].rewriting:
            del repositories[gitdir]
    for gitdir in state:
        known = repositories.get(gitdir)
        stamp = stamp_of_refs(copy.own_files(), gitdir, "index")
        if not known or (not known.rewriting and (stamp is None or stamp != known.layer_stamp)):
            _note_refs(copy, work, gitdir).layer_stamp = stamp
        _note_tracked(copy, gitdir)


def only_sets_upstreams(copy: WorkingCopy, path: str, touched: Touched) -> bool:
    """Whether this is a change to git's config that `git push -u` makes, which should not cost a second card."""
    if not (f"/{path}".endswith("/.git/config") and is_file(touched.ours) and is_file(touched.base)):
        return False
    with nofollow.reader(copy.layer.folder / path) as ours, nofollow.reader(copy.workspace / path) as real:
        added_to, original = ours.read(_LARGEST_CONFIG), real.read(_LARGEST_CONFIG)
    return added_to != original and added_to.startswith(original) and not _UPSTREAM.sub(b"", added_to[len(original) :])


def branch_name(ref: str) -> str:
    return "a detached HEAD" if ref == "HEAD" else ref.removeprefix("refs/heads/")


def _note_refs(copy: WorkingCopy, work: OpenWork, gitdir: str) -> Repository:
    ledger, git = copy.ledger, copy.own_git(gitdir)
    repository = ledger.repositories.get(gitdir)
    is_new = repository is None
    repository = ledger.repositories[gitdir] = repository or _first_touch(copy, gitdir)
    before, was_elsewhere = repository.ours, repository.elsewhere
    try:
        repository.ours = git.refs()
    except GitError as error:
        ledger.tell(f"Git no longer works in your draft, so its refs are put back as they were. {error}")
        repository.real_stamp, repository.index_unsure = None, True
        return repository
    if refs_changed_since(copy.real_files(), gitdir, work.since):
        repository.real_stamp, repository.index_unsure = None, True
        if is_new:
            repository.base = _cautious_base(git, repository.ours, repository.base)
    if repository.ours != before:
        repository.authors = list(dict.fromkeys([*repository.authors, *work.people]))
        ledger.unasked |= _own_part(repository.ours) != _own_part(before)
    if repository.elsewhere and not was_elsewhere:
        tell_of_branch(copy, repository)
    return repository


def tell_of_branch(copy: WorkingCopy, repository: Repository) -> None:
    ours, real = branch_name(repository.ours.head), branch_name(repository.base.head)
    copy.ledger.tell(
        f"Your draft is on {ours}, and the workspace is on {real}. Applying never switches the workspace, so only your "
        f"commits on branches will reach it. Commit your changes to tracked files, or else switch to {real}."
    )


def _own_part(refs: Refs) -> tuple[object, ...]:
    """All but what a fetch or a push changes."""
    own = {name: commit for name, commit in refs.commits.items() if not name.startswith("refs/remotes/")}
    return refs.head, own, refs.stashes


def _first_touch(copy: WorkingCopy, gitdir: str) -> Repository:
    git, stamp = copy.real_git(gitdir), stamp_of_refs(copy.real_files(), gitdir)
    top = git.tried("rev-parse", "--show-toplevel")
    worktree = os.path.relpath(top, copy.workspace) if top and lies_in(top, str(copy.workspace)) else None
    refs = git.refs()
    return Repository("" if worktree == "." else worktree, refs, refs, stamp)


def _cautious_base(git: Git, ours: Refs, real: Refs) -> Refs:
    """The base to assume where the real refs changed during the step: the draft has only added to them."""
    commits = {}
    for name in ours.commits.keys() & real.commits.keys():
        own, theirs = ours.commits[name], real.commits[name]
        if shared := own if own == theirs else git.tried("merge-base", own, theirs):
            commits[name] = shared
    stashes = {commit: message for commit, message in real.stashes.items() if commit in ours.stashes}
    return Refs(real.head, commits, stashes)


def _note_tracked(copy: WorkingCopy, gitdir: str) -> None:
    repository = copy.ledger.repositories[gitdir]
    before = repository.tracked
    if not repository.elsewhere or repository.worktree is None:
        repository.tracked = []
    else:
        git = copy.own_git(gitdir)
        try:
            names = git.paths("ls-files", "-z")
            for tip in {repository.ours.tip, repository.base.tip}:
                names += git.paths("ls-tree", "-r", "-z", "--name-only", tip) if tip else []
        except GitError:  # Catching up mends it, or gives it up.
            repository.real_stamp = None
            return
        tracked = {os.path.join(repository.worktree, name) for name in names}
        repository.tracked = sorted(tracked & copy.ledger.paths.keys())
    copy.ledger.unasked |= bool(set(before) - set(repository.tracked))
