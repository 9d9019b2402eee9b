"""What a draft would add to one repository: a pack of objects, the refs that would move, and an account for the card.

The account is drawn from the pack, with the real repository's config, so nothing else in the draft can colour it.
"""

import hashlib
import os
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...contracts.tools import ToolError
from ...sandbox import nofollow
from ...workspace.undo.trees import short_hash
from ..layer.ledger import Repository
from ..layer.pending import moved_refs
from ..layer.working_copy import WorkingCopy
from .noting import branch_name
from .running import Git, GitError

MAX_COMMITS_LISTED = 100
_PATHS_AT_ONCE = 200
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
}


@dataclass
class Delivery:
    """A draft's work in one repository. Paths are relative to the workspace."""

    gitdir: str
    worktree: str | None
    checkout: str = ""
    """The ref that the real repository has checked out. Empty for a new repository, which goes as files."""
    head: str = ""
    """The ref that the draft has checked out."""
    moves: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    own_tips: dict[str, str | None] = field(default_factory=dict)
    """Where the draft itself left each of those refs, before any merge with what others committed meanwhile."""
    rewritten: list[str] = field(default_factory=list)
    """The branches and tags that lose commits."""
    stashes_added: dict[str, str] = field(default_factory=dict)
    stashes_dropped: dict[str, str] = field(default_factory=dict)
    commits: list[str] = field(default_factory=list)
    """The id and the subject of each new commit, newest first, up to the limit. Those of catching up are left out."""
    commit_count: int = 0
    committed: dict[str, list[str]] = field(default_factory=dict)
    """What the commits change and the draft's files don't show: for each path, `OLD NEW` for each ref that does so."""
    patch: str = ""
    """The diff of `committed`."""
    passing: list[str] = field(default_factory=list)
    """The files that some commit adds and a later one takes out again."""
    uncommitted: list[str] = field(default_factory=list)
    """On another branch, the changes that no commit has. They stay in the draft."""
    authors: list[str] = field(default_factory=list)

    @property
    def has_content(self) -> bool:
        return bool(self.moves or self.commits or self.stashes_added or self.stashes_dropped or self.uncommitted)

    def pack(self, frozen: Path) -> Path:
        return frozen / "git" / short_hash(self.gitdir) / "objects.pack"


def deliver(copy: WorkingCopy, gitdir: str, files: Mapping[str, tuple[str | None, str | None]]) -> Delivery:
    """Freeze the draft's commits in this repository. `files` has the frozen files' entries, before and after."""
    repository, own = copy.ledger.repositories[gitdir], copy.own_git(gitdir)
    base, ours = repository.base, repository.ours
    delivery = Delivery(
        gitdir,
        repository.worktree,
        checkout=base.head,
        head=ours.head,
        moves=moved_refs(repository),
        stashes_added={commit: text for commit, text in ours.stashes.items() if commit not in base.stashes},
        stashes_dropped={commit: text for commit, text in base.stashes.items() if commit not in ours.stashes},
        authors=repository.authors,
    )
    delivery.own_tips = {name: repository.merges.get(new or "", new) for name, (_, new) in delivery.moves.items()}
    _check_concluded(copy, gitdir)
    _check_deliverable(own, repository, delivery)
    if repository.elsewhere and repository.worktree is not None:
        names = own.paths("diff", "-z", "--name-only", "--no-renames", own.tree(ours.tip))
        delivery.uncommitted = [os.path.join(repository.worktree, name) for name in names]
    tips = [*(new for _, new in delivery.moves.values() if new), *delivery.stashes_added]
    known = [f"^{commit}" for commit in {*base.commits.values(), *base.stashes}]
    git = _quarantine(copy, delivery, own, [*tips, *known]) if tips else copy.real_git(gitdir)
    changed = _describe_changes(git, repository, delivery, files, copy.folder.frozen / "files")
    local = [new for name, (_, new) in delivery.moves.items() if new and not name.startswith("refs/remotes/")]
    _describe_commits(git, delivery, [*local, *known], repository.merges, changed)
    return delivery


def describe_new(copy: WorkingCopy, gitdir: str, files: Iterable[str]) -> Delivery:
    """The account of a repository that the draft has made, from its frozen files. What it cloned is not listed."""
    view = copy.sandbox.own_commands(copy.workspace, write=False)
    view = replace(view, sources={copy.workspace: copy.folder.frozen / "files"})
    view = replace(
        view, layers={path: access for path, access in view.layers.items() if copy.workspace not in path.parents}
    )
    git, delivery = Git(copy.sandbox, view, gitdir), Delivery(gitdir, os.path.dirname(gitdir))
    try:
        commits = git.refs().commits
        revisions = [f"^{commit}" if name.startswith("refs/remotes/") else commit for name, commit in commits.items()]
        _describe_commits(git, delivery, revisions, [], set(files))
    except GitError:  # It is only a folder with that name, and the card counts its files.
        return delivery
    return delivery


def _check_concluded(copy: WorkingCopy, gitdir: str) -> None:
    own = copy.own_files()
    for name, kind in _UNFINISHED.items():
        if own.entry(f"{gitdir}/{name}"):
            raise ToolError(f"A {kind} is unfinished in {gitdir}. Conclude it or abort it.")


def _check_deliverable(git: Git, repository: Repository, delivery: Delivery) -> None:
    real, own = branch_name(delivery.checkout), branch_name(delivery.head)
    if not repository.elsewhere or repository.worktree is None:
        return
    if delivery.checkout in delivery.moves:
        raise ToolError(
            f"The draft is on {own}, and has moved or deleted {real}, which the workspace has checked out. "
            f"Switch to {real}, so that its files go with it. Applying can't rename or switch the workspace's branch."
        )
    if delivery.head == "HEAD" and not git("for-each-ref", "--count=1", "--contains", "HEAD"):
        raise ToolError("The draft's last commits are on no branch. Put them on one with `git switch -c NAME`.")


def _quarantine(copy: WorkingCopy, delivery: Delivery, own: Git, revisions: list[str]) -> Git:
    """Pack the draft's objects and check them. Returns git in the real repository, with those objects in sight."""
    pack = delivery.pack(copy.folder.frozen)
    objects = pack.with_name("objects")
    (objects / "pack").mkdir(parents=True)
    nofollow.write(objects / "info" / "alternates", os.fsencode(copy.workspace / delivery.gitdir / "objects") + b"\n")
    with tempfile.TemporaryFile() as wanted, pack.open("wb") as packed:
        wanted.write("".join(f"{revision}\n" for revision in revisions).encode())
        wanted.seek(0)
        own.stream(["pack-objects", "--revs", "--stdout", "--quiet"], wanted, packed)
    real = copy.real_git(delivery.gitdir)
    view = replace(real.view, layers=real.view.layers | {objects: "write"})
    git = replace(real, view=view, env={"GIT_OBJECT_DIRECTORY": str(objects)})
    add_objects(git, pack)
    return git


def add_objects(git: Git, pack: Path) -> None:
    """Git checks each object, and that all which it refers to is there."""
    with pack.open("rb") as packed, tempfile.TemporaryFile() as ignored:
        git.stream(["index-pack", "--stdin", "--strict"], packed, ignored)


def _describe_changes(
    git: Git,
    repository: Repository,
    delivery: Delivery,
    files: Mapping[str, tuple[str | None, str | None]],
    frozen: Path,
) -> set[str]:
    """Fill in what the moves change. Returns every path that they change, also where the draft's files show it."""
    changed: set[str] = set()
    shown: set[tuple[str, str, str]] = set()
    for title, old, new in _spans(git, repository, delivery):
        differences = git.differences(old, new)
        unshown = []
        for name, (before, after) in differences.items():
            path = os.path.join(delivery.worktree or "", name)
            changed.add(path)
            if (path, before, after) not in shown and not (path in files and _is_same(after, frozen / path)):
                shown.add((path, before, after))
                delivery.committed.setdefault(path, []).append(f"{before} {after}")
                unshown.append(name)
        for start in range(0, len(unshown), _PATHS_AT_ONCE):
            options = ("-p", "--no-renames", "--no-ext-diff", "--no-textconv", git.tree(old), new)
            patch = git("diff-tree", *options, "--", *unshown[start : start + _PATHS_AT_ONCE])
            heading = "" if start else f"In the commits of {title}:\n"
            delivery.patch += heading + os.fsencode(patch).decode(errors="replace")
    return changed


def _spans(git: Git, repository: Repository, delivery: Delivery) -> Iterator[tuple[str, str | None, str]]:
    """A title, and the two commits between which a ref's or a stash's changes lie. It also notes rewritten refs."""
    for name, (old, new) in delivery.moves.items():
        if new is None or name.startswith("refs/remotes/"):
            continue
        if old and not git.is_ancestor(old, new):
            delivery.rewritten.append(name)
        tip = repository.base.tip
        start = old or (git.tried("merge-base", tip, new) if tip else None)
        yield branch_name(name), start, new
    for commit in delivery.stashes_added:
        yield "a stash", f"{commit}^1", commit
        if git.tried("rev-parse", "--verify", "--quiet", f"{commit}^3"):
            yield "a stash's untracked files", None, f"{commit}^3"


def _describe_commits(
    git: Git, delivery: Delivery, revisions: list[str], merges: Container[str], known: set[str]
) -> None:
    """`known` has the paths that the card shows anyway."""
    if all(revision.startswith("^") for revision in revisions):
        return
    given = "".join(f"{revision}\n" for revision in revisions)
    lines = git("log", "--stdin", "-z", "--topo-order", "--format=%H %s", given=given).split("\0")
    commits = [line for line in lines if line and line.partition(" ")[0] not in merges]
    delivery.commits, delivery.commit_count = commits[:MAX_COMMITS_LISTED], len(commits)
    listing = git("log", "--stdin", "-z", "--root", "-c", "--name-only", "--no-renames", "--format=", given=given)
    paths = {os.path.join(delivery.worktree or "", name) for name in listing.split("\0") if name}
    delivery.passing = sorted(paths - known)


def _is_same(committed: str, frozen: Path) -> bool:
    """Whether a commit's `MODE ID` is that of the frozen file. Both are absent for a deletion."""
    mode, _, blob = committed.partition(" ")
    if not committed or not os.path.lexists(frozen):
        return not committed and not os.path.lexists(frozen)
    digest = hashlib.sha1(usedforsecurity=False) if len(blob) == 40 else hashlib.sha256()
    if frozen.is_symlink():
        target = os.fsencode(os.readlink(frozen))
        digest.update(b"blob %d\0%s" % (len(target), target))
        return mode == "120000" and digest.hexdigest() == blob
    if not frozen.is_file() or mode not in ("100644", "100755"):
        return False
    digest.update(b"blob %d\0" % frozen.stat().st_size)
    with frozen.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == blob
