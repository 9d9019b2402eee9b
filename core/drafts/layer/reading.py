"""Reads a folder that others may be changing. Paths are relative to it, and no symlink is followed."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from ...workspace.undo.trees import Contents

_COARSE_CLOCK = 5
"""Linux's `CLOCK_REALTIME_COARSE`, by which it stamps files. It lags behind the usual clock by a few milliseconds."""
_ANY_SIZE = 2**62
_NOT_A_FILE = (errno.ELOOP, errno.EINVAL)
"""How opening a file fails when a link, a folder or a pipe has just taken its place."""


class Files:
    """One look at a folder. It remembers which paths were folders, so make a new one for each look."""

    def __init__(self, top: Path, hidden: frozenset[Path] = frozenset()) -> None:
        self.top = top
        self._start = f"{top}/"
        self._hidden = set(map(str, hidden))
        self._is_folder = {"": True}

    def status(self, path: str) -> os.stat_result | None:
        """None if nothing is there, or if the path leads through a link or a closed folder."""
        if not self.is_folder(path.rpartition("/")[0]):
            return None
        try:
            return os.lstat(self._start + path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None

    def is_folder(self, path: str) -> bool:
        if path not in self._is_folder:
            status = self.status(path)
            self._is_folder[path] = status is not None and stat.S_ISDIR(status.st_mode)
        return self._is_folder[path]

    def is_closed(self, path: str) -> bool:
        """Whether this is a folder that Sayso's user may not look into. It seems empty, but need not be."""
        return self.is_folder(path) and not os.access(self._start + path, os.R_OK | os.X_OK)

    def is_special(self, path: str) -> bool:
        """Whether this is a pipe, a socket or a device."""
        status = self.status(path)
        return status is not None and stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)

    def entry(self, path: str, copies: Path | None = None) -> str | None:
        """The path's entry, as a `Tree` has it. A pipe or a device has none. With `copies`, a file is copied there."""
        status, whole = self.status(path), self._start + path
        if status is None:
            return None
        if stat.S_ISDIR(status.st_mode):
            return f"folder:{stat.S_IMODE(status.st_mode):o}"
        try:
            return Contents(copies or self.top, _ANY_SIZE).picture([(whole, status)], copy=bool(copies)).get(whole)
        except OSError as error:
            if error.errno not in _NOT_A_FILE:
                raise
            return None  # The file is gone. What took its place has a new stamp, and is read at the next look.

    def children(self, folder: str) -> list[str]:
        if not self.is_folder(folder):
            return []
        start = f"{folder}/" if folder else ""
        try:
            paths = [start + name for name in os.listdir(self._start + folder)]
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []
        return [path for path in paths if self._start + path not in self._hidden]

    def below(self, folder: str) -> Iterator[str]:
        """All that lies in a folder. Each folder comes before what is in it."""
        waiting = self.children(folder)
        while waiting:
            path = waiting.pop()
            yield path
            waiting += self.children(path)


def stamp_of(status: os.stat_result | None) -> str | None:
    """What changes whenever a file does. None if it has just changed, and could do so again without a new stamp."""
    if status is None:
        return "nothing"
    if status.st_ctime_ns >= file_time():
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def file_time() -> int:
    """The time by the clock of files. No later change has an earlier `st_ctime_ns`."""
    return time.clock_gettime_ns(_COARSE_CLOCK)


def next_tick() -> int:
    """Wait for the clock of files to move on, and give its time. Each earlier change has an earlier `st_ctime_ns`."""
    before = file_time()
    while file_time() == before:
        time.sleep(0.0005)
    return file_time()


def above(path: str) -> list[str]:
    """The folders that a relative path lies in, outermost first."""
    folders, end = [], path.find("/")
    while end >= 0:
        folders.append(path[:end])
        end = path.find("/", end + 1)
    return folders


def lies_in(path: str, folder: str) -> bool:
    """Whether the path is the folder or is below it. The empty folder is the top."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def mode_of(entry: str) -> int:
    """Of a file's or a folder's entry."""
    return int(entry.split(":")[1], 8)


def hash_of(entry: str) -> str:
    """Of a file's entry."""
    return entry.rpartition(":")[2]
