"""Hears from Linux which names have come and gone in a set of folders, by inotify."""

import contextlib
import ctypes
import errno
import os
import select
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

_ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x4, 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _IGNORED = 0x4000, 0x8000
_ONLY_FOLDER, _DONT_FOLLOW, _IS_FOLDER = 0x0100_0000, 0x0200_0000, 0x4000_0000
_WANTED = _ATTRIB | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLY_FOLDER | _DONT_FOLLOW
_HEADER = struct.Struct("iIII")
"""An event's watch, its kind, a number that pairs the halves of a move, and the length of the name that follows."""
_LOCAL = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay")
"""The file systems that only this machine changes. On a network or FUSE volume the kernel misses others' changes."""


class LostTrack(Exception):
    """Something may have changed without an event."""


@dataclass(frozen=True, slots=True)
class Event:
    """A name that has come or gone in a folder."""

    folder: str
    name: str
    is_folder: bool
    is_gone: bool

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)


def can_follow(top: Path) -> bool:
    """Whether the kernel sees every change under this folder."""
    return sys.platform == "linux" and all(kind in _LOCAL for kind in _volumes(top).values())


def _volumes(top: Path) -> dict[Path, str]:
    """The kinds of file system that the folder is on, and that are mounted in it, by their places."""
    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    own = next((mounts[above] for above in (top, *top.parents) if above in mounts), "")
    return {top: own} | {path: kind for path, kind in mounts.items() if top in path.parents}


class FolderEvents:
    """The events of some folders under one top.

    The kernel queues an event before the change returns, so whoever has read them all is up to date. No thread waits.
    """

    def __init__(self, top: Path) -> None:
        """Raises `OSError` if the system has no more of inotify to give."""
        self._top, self._identity = str(top), _identity(top)
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._folders: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self._met_closed_folder = False
        self.allowance = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
        """The most folders that Sayso may follow in all. The user's editor needs the rest."""
        with contextlib.ExitStack() as stack:
            self._mounts = select.poll()
            self._mounts.register(stack.enter_context(open("/proc/self/mounts", "rb")), select.POLLPRI)
            self._volumes = _volumes(top)
            self._queue = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
            stack.callback(os.close, self._queue)
            self._opened = stack.pop_all()

    def __len__(self) -> int:
        return len(self._folders)

    def follow(self, folder: str) -> None:
        """Call it before reading the folder. Raises `LostTrack` if no more folders can be followed."""
        if len(self._folders) >= self.allowance:
            raise LostTrack
        try:
            watch = _checked(self._libc.inotify_add_watch(self._queue, os.fsencode(folder), _WANTED))
        except OSError as error:
            can_be_read = error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ENAMETOOLONG)
            if can_be_read or folder == self._top:
                raise LostTrack from None
            self._met_closed_folder |= error.errno == errno.EACCES
            return
        if self._folders.setdefault(watch, folder) != folder:  # It has moved here, and that event is still to come.
            raise LostTrack
        self._watches[folder] = watch

    def unfollow(self, top: str) -> list[str]:
        """Stop following a folder that has left its place, and those in it. Gives them all."""
        if top not in self._watches:
            return []
        below = f"{top}/"
        left = [folder for folder in self._watches if folder == top or folder.startswith(below)]
        for folder in left:
            watch = self._watches.pop(folder)
            self._folders.pop(watch, None)
            self._libc.inotify_rm_watch(self._queue, watch)
        return left

    def take(self) -> Iterator[Event]:
        """The events since the last call. Raises `LostTrack` if they don't tell everything."""
        has_other_volumes = self._mounts.poll(0) and _volumes(Path(self._top)) != self._volumes
        if has_other_volumes or _identity(self._top) != self._identity:
            raise LostTrack
        for watch, kind, name in self._queued():
            folder = self._folders.get(watch)
            if kind & _OVERFLOW or (kind & _IGNORED and folder == self._top):
                raise LostTrack
            if folder is None:
                continue
            if kind & _IGNORED:  # The folder was deleted.
                del self._folders[watch]
                if self._watches.get(folder) == watch:
                    del self._watches[folder]
            elif kind & _ATTRIB:
                if kind & _IS_FOLDER and self._met_closed_folder:  # It may have been opened.
                    raise LostTrack
            elif name:
                yield Event(folder, name, bool(kind & _IS_FOLDER), bool(kind & (_DELETE | _MOVED_FROM)))

    def close(self) -> None:
        self._opened.close()

    def _queued(self) -> Iterator[tuple[int, int, str]]:
        chunks = []
        with contextlib.suppress(BlockingIOError):
            while True:
                chunks.append(os.read(self._queue, 65_536))
        data, at = b"".join(chunks), 0
        while at < len(data):
            watch, kind, _, length = _HEADER.unpack_from(data, at)
            at += _HEADER.size + length
            yield watch, kind, os.fsdecode(data[at - length : at].rstrip(b"\0"))


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
