"""Pictures of a set of files, with copies of their contents stored by hash."""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...sandbox import nofollow

Tree = dict[str, str]
"""A picture of some files. For each absolute path it has `folder:MODE`, `link:TARGET` or `file:MODE:HASH`.

A folder that can't be listed is `closed:MODE`. A file that is too large or can't be read has `SIZE-TIME` for a hash.
"""
Steps = dict[str, tuple[str | None, str | None]]
"""A set of changes: for each absolute path, its entries before and after. None means that nothing was there."""
Listing = Iterable[tuple[str, os.stat_result]]

_SETTLED_NS = 2_000_000_000
"""A file that is newer than this could change again and keep its time stamp."""


def walk(top: str, skip: Callable[[str, str], bool] = lambda path, name: False) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and all below it, following no symlink. What vanishes, or lies in a closed folder, is left out."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                for name in os.listdir(path):
                    below = f"{path}/{name}"
                    if not skip(below, name):
                        waiting.append(below)


class Contents:
    """A folder of copies of files, each named by its hash. It takes the pictures that refer to them."""

    def __init__(self, folder: Path, largest: int) -> None:
        self.folder, self._largest = folder, largest
        self._known: dict[str, tuple[tuple[int, ...], str]] = {}

    def picture(self, listing: Listing, *, copy: bool = False) -> Tree:
        """With `copy`, it can be restored. Sockets and pipes are left out."""
        tree = {}
        for path, status in listing:
            mode = f"{stat.S_IMODE(status.st_mode):o}"
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if stat.S_ISDIR(status.st_mode):
                    tree[path] = f"{'folder' if is_readable(path, status) else 'closed'}:{mode}"
                elif stat.S_ISLNK(status.st_mode):
                    tree[path] = f"link:{os.readlink(path)}"
                elif stat.S_ISREG(status.st_mode):
                    tree[path] = f"file:{mode}:{self._digest(path, status, copy)}"
        return tree

    def now(self, path: str, like: str | None = None) -> str | None:
        """The entry of one path, in a form that compares with `like` whatever the limit is now.

        There is none behind a symlink.
        """
        try:
            with nofollow.parent(Path(path)) as folder:
                status = os.lstat(os.path.basename(path), dir_fd=folder)
        except OSError:
            return None
        largest = self._largest
        if is_file(like):  # Read the file now exactly if it was read then.
            largest = -1 if is_unread(like) else status.st_size
        return Contents(self.folder, largest).picture([(path, status)]).get(path)

    def copy_of(self, entry: str) -> Path:
        return self.folder / entry.rpartition(":")[2]

    def sweep(self, entries: Iterable[str | None]) -> None:
        """Drop the copies that none of `entries` needs."""
        needed = {entry.rpartition(":")[2] for entry in entries if entry}
        for copy in self.folder.glob("*"):
            if copy.name not in needed:
                copy.unlink()
        self._known = {path: known for path, known in self._known.items() if known[1] in needed}

    def _digest(self, path: str, status: os.stat_result, copy: bool) -> str:
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        known = self._known.get(path)
        if known and known[0] == stamp and (not copy or os.path.exists(f"{self.folder}/{known[1]}")):
            return known[1]
        if status.st_size > self._largest or not is_readable(path, status):
            return f"{status.st_size}-{status.st_mtime_ns}"
        with nofollow.reader(Path(path)) as source:
            digest = hashlib.file_digest(source, "sha256").hexdigest()
            if not copy:
                return digest
            if not (self.folder / digest).exists():
                source.seek(0)
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as made:
                    shutil.copyfileobj(source, made)
                    made.seek(0)
                    digest = hashlib.file_digest(made, "sha256").hexdigest()  # It may have changed meanwhile.
                os.replace(made.name, self.folder / digest)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            self._known[path] = (stamp, digest)
        return digest


def is_readable(path: str, status: os.stat_result) -> bool:
    """Of a file or a folder. One that has vanished counts as readable, so that it isn't taken for a closed one."""
    needed = os.R_OK | os.X_OK if stat.S_ISDIR(status.st_mode) else os.R_OK
    return os.access(path, needed) or not os.path.lexists(path)


def is_folder(entry: str | None) -> bool:
    return (entry or "").startswith(("folder:", "closed:"))


def is_closed(entry: str | None) -> bool:
    return (entry or "").startswith("closed:")


def is_file(entry: str | None) -> bool:
    return (entry or "").startswith("file:")


def are_files_of_one_mode(one: str | None, other: str | None) -> bool:
    return is_file(one) and is_file(other) and str(one).split(":")[1] == str(other).split(":")[1]


def is_unread(entry: str | None) -> bool:
    """Whether the picture shows only that a file or a folder is there, and not what is in it."""
    return is_closed(entry) or (is_file(entry) and "-" in (entry or ""))


def differences(before: Tree, after: Tree) -> Steps:
    """Nothing is known of what is in a folder that is closed in either picture, so that is left out."""
    closed = tuple(f"{path}/" for tree in (before, after) for path, entry in tree.items() if is_closed(entry))
    paths = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    return {path: (before.get(path), after.get(path)) for path in paths if not path.startswith(closed)}


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
