"""What a draft would add to one repository, as its card tells it.

It is drawn from the frozen pack, with the real repository's config, so nothing else in the draft can colour it.
"""

import hashlib
import os
import stat
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...sandbox import nofollow
from ...workspace.undo.trees import short_hash
from ..layer.reading import Files
from ..layer.working_copy import WorkingCopy
from .paths import branch_name
from .running import Git
from .updating import Moves

MAX_COMMITS_LISTED = 100
MAX_PATCH = 20_000_000
"""The most bytes of diffs of one repository's commits. Further paths are only listed."""
_PATHS_AT_ONCE = 200


@dataclass
class GitDelivery:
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
    too_large: list[str] = field(default_factory=list)
    """The paths of `committed` for which that has no room."""
    passing: list[str] = field(default_factory=list)
    """The files that some commit adds and a later one takes out again."""
    uncommitted: list[str] = field(default_factory=list)
    """On another branch, the changes that no commit has. They stay in the draft."""
    authors: list[str] = field(default_factory=list)
    messages: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The author and the whole message of each of `commits`, by its id."""

    @property
    def has_content(self) -> bool:
        return bool(self.moves or self.commits or self.stashes_added or self.stashes_dropped or self.uncommitted)

    def pack(self, frozen: Path) -> Path:
        return frozen / "git" / short_hash(self.gitdir) / "objects.pack"


class Account:
    """Fills in what a delivery's commits carry. `files` has the paths that the card shows as files."""

    def __init__(self, working: WorkingCopy, git: Git, delivery: GitDelivery, files: Container[str]) -> None:
        self._git, self._delivery, self._files = git, delivery, files
        self._real, self._frozen = working.real_files(), Files(working.folder.frozen_files)
        self._changed: set[str] = set()
        self._patched: set[tuple[str, str, str]] = set()

    def draw_up(self, moves: Moves, known: Collection[str], merges: Container[str]) -> None:
        """`known` has the commits whose history is not news, and `merges` those that catching up has made."""
        git, delivery = self._git, self._delivery
        excluded = "".join(f"^{commit}\n" for commit in known)
        tips = []
        for name, (old, new) in moves.items():
            if new is None or name.startswith("refs/remotes/"):
                continue
            tips.append(new)
            if old and not git.is_ancestor(old, new):
                delivery.rewritten.append(name)
            self._add_changes(branch_name(name), old or self._start_of(new, excluded), new)
        for title, old, new in self._parts_of_stashes():
            self._add_changes(title, old, new)
        if tips:
            self._add_commits(tips, excluded, merges)

    def _start_of(self, tip: str, excluded: str) -> str | None:
        """The latest known commit in a new ref's history. None if all of that is new."""
        commits = self._git("rev-list", "--stdin", "--boundary", "--topo-order", given=f"{tip}\n{excluded}").split()
        starts = [commit.removeprefix("-") for commit in commits if commit.startswith("-")]
        if len(starts) > 1:
            starts = self._git("merge-base", "--independent", *starts).split()
        if starts:
            return starts[0]
        return None if commits else tip

    def _parts_of_stashes(self) -> Iterator[tuple[str, str | None, str]]:
        for commit in self._delivery.stashes_added:
            parents = self._git("rev-parse", f"{commit}^@").split()
            base = parents[0] if parents else None
            yield "a stash", base, commit
            yield from (("a stash's index", base, index) for index in parents[1:2])
            yield from (("a stash's untracked files", None, untracked) for untracked in parents[2:])

    def _add_changes(self, title: str, old: str | None, new: str) -> None:
        """Add the diff between two commits, but for what the card shows already."""
        git, delivery, unshown = self._git, self._delivery, []
        for name, (before, after) in git.differences(old, new).items():
            path = os.path.join(delivery.worktree or "", name)
            self._changed.add(path)
            if (path, before, after) not in self._patched and not self._files_show(path, before, after):
                self._patched.add((path, before, after))
                delivery.committed.setdefault(path, []).append(f"{before} {after}")
                unshown.append(name)
        for start in range(0, len(unshown), _PATHS_AT_ONCE):
            options = ("-p", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
            names = unshown[start : start + _PATHS_AT_ONCE]
            patch = git.output(["diff-tree", *options, git.tree(old), new, "--", *names])
            heading = "" if start else f"In the commits of {title}:\n"
            if len(delivery.patch) + len(patch) > MAX_PATCH:
                delivery.too_large += [os.path.join(delivery.worktree or "", name) for name in unshown[start:]]
                return
            delivery.patch += heading + patch.decode(errors="replace")

    def _files_show(self, path: str, before: str, after: str) -> bool:
        """Whether the file's own diff is that of the commits. A new repository's files need only be the same."""
        is_new_repository = not self._delivery.checkout
        if path not in self._files:
            return is_new_repository and is_same(after, self._real, path)
        return is_same(after, self._frozen, path) and (is_new_repository or is_same(before, self._real, path))

    def _add_commits(self, tips: list[str], excluded: str, merges: Container[str]) -> None:
        git, delivery = self._git, self._delivery
        revisions = "".join(f"{tip}\n" for tip in tips) + excluded
        log = ("log", "--stdin", "-z", "--encoding=UTF-8", "--no-color", "--no-notes")
        lines = git.output([*log, "--topo-order", "--format=%H %s"], revisions.encode()).decode(errors="replace")
        commits = [line for line in lines.split("\0") if line and line.partition(" ")[0] not in merges]
        delivery.commits, delivery.commit_count = commits[:MAX_COMMITS_LISTED], len(commits)
        if commits:
            delivery.messages = self._messages([line.partition(" ")[0] for line in delivery.commits])
            listing = git(*log, "--root", "-c", "--raw", "--no-abbrev", "--no-renames", "--format=", given=revisions)
            delivery.passing = self._passing(listing, tips)

    def _messages(self, commits: list[str]) -> dict[str, tuple[str, str]]:
        log = ("log", "--no-walk", "-z", "--encoding=UTF-8", "--no-color", "--no-notes", "--format=%H %an <%ae>%n%B")
        messages = {}
        for entry in filter(None, self._git.output([*log, *commits, "--"]).decode(errors="replace").split("\0")):
            first_line, _, message = entry.partition("\n")
            commit, _, author = first_line.partition(" ")
            messages[commit] = (author, message.strip())
        return messages

    def _passing(self, listing: str, tips: list[str]) -> list[str]:
        """The paths that no diff shows, and to which a commit gives a version that no tip has.

        After a rebase or an amend, the new commits repeat changes that the branch had already, and those stay.
        """
        worktree, fields = self._delivery.worktree or "", [field for field in listing.split("\0") if field]
        versions = {
            (name, _resulting_version(row))
            for row, name in zip(fields[::2], fields[1::2], strict=True)
            if os.path.join(worktree, name) not in self._changed
        }
        for tip in tips:
            if versions:
                files = {name: after for name, (_, after) in self._git.differences(None, tip).items()}
                versions = {(name, version) for name, version in versions if files.get(name, "") != version}
        return sorted({os.path.join(worktree, name) for name, _ in versions})


def _resulting_version(row: str) -> str:
    """`MODE ID`, or nothing for a deletion. A raw row has the parents' modes and its own, the ids, and a status."""
    words = row.split()
    mode, blob = words[len(words) // 2 - 1], words[-2]
    return "" if mode == "000000" else f"{mode} {blob}"


def is_same(committed: str, files: Files, path: str) -> bool:
    """Whether a commit's `MODE ID` is that of the file. Both are absent for a deletion."""
    mode, _, blob = committed.partition(" ")
    status = files.status(path)
    if status is None or stat.S_ISDIR(status.st_mode):
        return not committed
    digest = hashlib.sha1(usedforsecurity=False) if len(blob) == 40 else hashlib.sha256()
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(files.top / path))
        digest.update(b"blob %d\0%s" % (len(target), target))
        return mode == "120000" and digest.hexdigest() == blob
    if not stat.S_ISREG(status.st_mode) or mode != ("100755" if status.st_mode & stat.S_IXUSR else "100644"):
        return False
    digest.update(b"blob %d\0" % status.st_size)
    with nofollow.reader(files.top / path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest() == blob
