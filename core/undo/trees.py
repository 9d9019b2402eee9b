"""Pictures of a set of files, with their contents kept by hash, and the way back to one."""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from core.sandbox import nofollow

Tree = dict[str, str]
"""By absolute path: `folder:MODE`, `link:TARGET` or `file:MODE:HASH`."""
Listing = Iterable[tuple[str, os.stat_result]]

_SETTLED_NS = 2_000_000_000
"""A file that is newer than this could change again and keep its time stamp."""


def walk(top: str, skip: Callable[[str, str], bool] = lambda path, name: False) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and all below it, following no symlink. What vanishes or can't be listed is left out."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            status = os.lstat(path)
            names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else []
        except OSError:
            continue
        yield path, status
        waiting += (below for name in names if not skip(below := f"{path}/{name}", name))


class Contents:
    def __init__(self, folder: Path, largest: int) -> None:
        self.folder, self._largest = folder, largest
        self._known: dict[str, tuple[tuple[int, ...], str]] = {}

    def picture(self, listing: Listing, *, keep: bool = False) -> Tree:
        """With `keep`, it can be restored. Sockets, pipes and files that can't be read are left out."""
        tree = {}
        for path, status in listing:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if stat.S_ISDIR(status.st_mode):
                    tree[path] = f"folder:{stat.S_IMODE(status.st_mode):o}"
                elif stat.S_ISLNK(status.st_mode):
                    tree[path] = f"link:{os.readlink(path)}"
                elif stat.S_ISREG(status.st_mode):
                    tree[path] = f"file:{stat.S_IMODE(status.st_mode):o}:{self._digest(path, status, keep)}"
        return tree

    def now(self, path: str) -> str | None:
        """The entry of one path."""
        return self.picture(alone(path)).get(path)

    def restore(self, path: Path, entry: str | None) -> None:
        """Make `path` what `entry` says, or with None remove it. Raises `OSError` for a folder that isn't empty."""
        kind, _, detail = (entry or "").partition(":")
        with nofollow.parent(path, create=entry is not None) as folder:
            with contextlib.suppress(FileNotFoundError):
                if not stat.S_ISDIR(os.lstat(path.name, dir_fd=folder).st_mode):
                    if kind != "file":
                        os.unlink(path.name, dir_fd=folder)
                elif kind != "folder":
                    os.rmdir(path.name, dir_fd=folder)
            if kind == "folder":
                _make_folder(path.name, folder, int(detail, 8))
            elif kind == "link":
                os.symlink(detail, path.name, dir_fd=folder)
        if kind == "file":
            mode, digest = detail.split(":")
            with (self.folder / digest).open("rb") as content:
                nofollow.write(path, content, int(mode, 8))

    def sweep(self, entries: Iterable[str | None]) -> None:
        """Drop the copies that none of `entries` needs."""
        needed = {entry.rpartition(":")[2] for entry in entries if entry}
        for copy in self.folder.glob("*"):
            if copy.name not in needed:
                copy.unlink()
        self._known = {path: known for path, known in self._known.items() if known[1] in needed}

    def _digest(self, path: str, status: os.stat_result, keep: bool) -> str:
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        if status.st_size > self._largest:
            return f"{status.st_size}-{status.st_mtime_ns}"
        with nofollow.reader(Path(path)) as source:
            digest = hashlib.file_digest(source, "sha256").hexdigest()
            if not keep:
                return digest
            if not (self.folder / digest).exists():
                source.seek(0)
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as copy:
                    shutil.copyfileobj(source, copy)
                    copy.seek(0)
                    digest = hashlib.file_digest(copy, "sha256").hexdigest()  # It may have changed meanwhile.
                os.replace(copy.name, self.folder / digest)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            self._known[path] = (stamp, digest)
        return digest


def _make_folder(name: str, parent: int, mode: int) -> None:
    """It stays open to its owner, because its files are put back next."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, stat.S_IRWXU, dir_fd=parent)
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        os.fchmod(folder, mode | stat.S_IRWXU)
    finally:
        os.close(folder)


def is_folder(entry: str | None) -> bool:
    return (entry or "").startswith("folder:")


def alone(path: str) -> Listing:
    """One path, without what is below it."""
    return walk(path, lambda path, name: True)


def differences(before: Tree, after: Tree) -> dict[str, tuple[str | None, str | None]]:
    paths = sorted(before.keys() | after.keys())
    return {path: (before.get(path), after.get(path)) for path in paths if before.get(path) != after.get(path)}


def in_order(targets: dict[str, str | None]) -> list[tuple[str, str | None]]:
    """Removals from the inside out, and then the rest from the outside in."""
    removals = sorted((path for path, entry in targets.items() if entry is None), reverse=True)
    return [(path, targets[path]) for path in (*removals, *sorted(targets.keys() - set(removals)))]
