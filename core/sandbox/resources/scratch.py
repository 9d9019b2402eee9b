"""Measures a command's scratch space: its temporary files and its `HOME`."""

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .limits import MEGABYTE

_PER_FILE = 1024
"""About what the kernel needs to keep an empty file."""
_FILES_AT_ONCE = 2000
_SETTLING = MEGABYTE
"""How far a folder may grow with nothing added. A file system takes blocks of its own as it writes files out."""


@dataclass(frozen=True, slots=True)
class InMemory:
    """Scratch space that is bubblewrap's own mounts at these paths, which are fresh and live in memory."""

    paths: Sequence[str]

    def __call__(self, pids: Sequence[int]) -> int:
        """Bytes, seen through the oldest of the processes that is inside."""
        for pid in pids:
            with contextlib.suppress(OSError):
                found = [_own_mount(pid, path) for path in self.paths]
                mounts = [mount for mount in found if mount]
                if mounts:
                    return sum(map(_used, mounts))
        return 0


def _own_mount(pid: int, path: str) -> os.statvfs_result | None:
    """None if the process sees the host's folder there, as it does while the sandbox is being built."""
    # The path leads to one mount after another meanwhile, so both questions are put to one descriptor.
    folder = os.open(f"/proc/{pid}/root{path}", os.O_RDONLY | os.O_DIRECTORY)
    try:
        is_hosts = os.path.exists(path) and os.stat(path).st_dev == os.fstat(folder).st_dev
        return None if is_hosts else os.statvfs(folder)
    finally:
        os.close(folder)


def _used(mount: os.statvfs_result) -> int:
    return (mount.f_blocks - mount.f_bfree) * mount.f_frsize + (mount.f_files - mount.f_ffree) * _PER_FILE


class Folder:
    """Scratch space that is a folder on the host. It is added up a part at a time, so as not to hold up the watch."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._sizes: Iterator[int] | None = None
        self._sum = self._last_sum = 0
        self._cost = self._rest_until = 0.0
        self._first_sum: int | None = None

    def __call__(self, pids: Sequence[int]) -> int:
        """Bytes, as far as they are known."""
        if self._sizes is None and time.monotonic() >= self._rest_until:
            self._sizes, self._sum, self._cost = self._every_size(pids), 0, 0.0
        if self._sizes is not None:
            began = time.thread_time()
            sizes = list(islice(self._sizes, _FILES_AT_ONCE))
            self._sum += sum(sizes)
            self._cost += time.thread_time() - began
            if len(sizes) < _FILES_AT_ONCE:
                self._sizes, self._last_sum = None, self._sum
                self._rest_until = time.monotonic() + 50 * self._cost
                if self._first_sum is None:
                    self._first_sum = self._sum
        return max(self._sum, self._last_sum)

    def has_grown_to(self, limit: int, pids: Sequence[int]) -> bool:
        """For a folder that outlasts commands. One that finds it full and adds nothing, such as `rm`, may run."""
        size = self(pids)
        return size >= limit and self._first_sum is not None and size > self._first_sum + _SETTLING

    def _every_size(self, pids: Sequence[int]) -> Iterator[int]:
        counted: set[int] = set()
        for status in self._every_file(pids):
            if status.st_nlink == 1 or status.st_ino not in counted:
                yield status.st_blocks * 512 + _PER_FILE
            if status.st_nlink != 1:
                counted.add(status.st_ino)

    def _every_file(self, pids: Sequence[int]) -> Iterator[os.stat_result]:
        """A temporary file is often deleted as soon as it is open, and is then found only through its process."""
        folders = [str(self._path)]
        while folders:
            for path, status in _entries(folders.pop(), follow=False):
                yield status
                if stat.S_ISDIR(status.st_mode):
                    folders.append(path)
        for pid in pids:
            for descriptor, status in _entries(f"/proc/{pid}/fd", follow=True):
                with contextlib.suppress(OSError):
                    if not status.st_nlink and Path(os.readlink(descriptor)).is_relative_to(self._path):
                        yield status


def _entries(folder: str, *, follow: bool) -> Iterator[tuple[str, os.stat_result]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                yield entry.path, entry.stat(follow_symlinks=follow)
