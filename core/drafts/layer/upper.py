"""The overlay's upper folder, in which the kernel keeps all that a draft has changed.

A deletion is a whiteout, which is a character device with the number 0. A folder that was deleted and made again has
the attribute `user.overlay.opaque`, and hides what the workspace has in it.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from ...sandbox import nofollow
from ..folders import remove_tree
from .reading import Files, above

_OPAQUE = "user.overlay.opaque"
_NEEDED_TO_READ = {stat.S_IFDIR: stat.S_IRUSR | stat.S_IXUSR, stat.S_IFREG: stat.S_IRUSR}
MAX_PATH_BYTES, MAX_DEPTH = 3000, 200
"""The longest and the deepest path in a draft, so that it also fits below the folders that it is copied to."""


class TooLarge(Exception):
    """A draft is over one of its limits. The message completes "The draft …"."""


class Layer:
    """Reads and mends the upper folder directly. The mount must be refreshed after each change."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def scan(self) -> Iterator[tuple[str, os.stat_result]]:
        """Each path, after the folder that holds it. What locks its owner out is opened, since it must be read."""
        files, waiting = Files(self.folder), [""]
        while waiting:
            path = waiting.pop()
            if len(os.fsencode(path)) > MAX_PATH_BYTES or path.count("/") >= MAX_DEPTH:
                raise TooLarge(f"has a path of over {MAX_PATH_BYTES:,} bytes or {MAX_DEPTH} folders: {path[:100]}")
            status = files.status(path)
            if status is None:
                continue
            needed = _NEEDED_TO_READ.get(stat.S_IFMT(status.st_mode), 0)
            if ~status.st_mode & needed:
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # A process may have removed it.
                    nofollow.set_mode(self.folder / path, stat.S_IMODE(status.st_mode) | needed)
                waiting.append(path)
                continue
            if path:
                yield path, status
            if stat.S_ISDIR(status.st_mode):
                waiting += files.children(path)

    def hides(self, path: str, status: os.stat_result) -> bool:
        """Whether this entry hides what the workspace has below its path."""
        if not stat.S_ISDIR(status.st_mode):
            return True
        try:
            return os.getxattr(self.folder / path, _OPAQUE, follow_symlinks=False) == b"y"
        except OSError:
            return False

    def write(self, path: str, content: bytes | BinaryIO, mode: int) -> None:
        with self._writable(os.path.dirname(path)):
            nofollow.write(self.folder / path, content, mode)

    def overwrite(self, path: str, content: BinaryIO, mode: int) -> None:
        """Change a file in place. While a process has it open, the overlay would not show another in its stead."""
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        with nofollow.handle(self.folder / path) as descriptor:
            name = f"/proc/self/fd/{descriptor}"
            os.chmod(name, mode | stat.S_IRUSR | stat.S_IWUSR)
            with open(name, "r+b") as file:
                os.posix_fallocate(file.fileno(), 0, size or 1)  # A full disk must not leave half of it.
                shutil.copyfileobj(content, file)
                file.truncate()
            os.chmod(name, mode)

    def remove(self, path: str) -> None:
        """Take the path out of the layer. Unless a folder above it hides that, the workspace's version shows again."""
        files = Files(self.folder)
        if files.status(path) is None:
            return
        with self._writable(os.path.dirname(path)):
            if files.is_folder(path):
                remove_tree(self.folder / path)
            else:
                with nofollow.parent(self.folder / path) as folder:
                    os.unlink(os.path.basename(path), dir_fd=folder)

    def reveal(self, path: str, real: Files, is_deleted: Callable[[str], bool]) -> None:
        """Let the workspace's version of this one path show. What else `is_deleted` in its folders stays so."""
        for folder in above(path):
            status = Files(self.folder).status(folder)
            if status is None:
                return
            if self.hides(folder, status) and real.is_folder(folder):
                self.uncover(folder, status, real, is_deleted)
        self.remove(path)

    def uncover(self, folder: str, status: os.stat_result, real: Files, is_deleted: Callable[[str], bool]) -> None:
        """Turn an entry that hides a whole folder into a folder that hides each of its known files."""
        path, real_status = self.folder / folder, real.status(folder)
        if real_status and not stat.S_ISDIR(status.st_mode):
            self.remove(folder)
            with self._writable(os.path.dirname(folder)), nofollow.parent(path) as parent:
                os.mkdir(path.name, dir_fd=parent)
            nofollow.set_mode(path, stat.S_IMODE(real_status.st_mode))
        own = Files(self.folder)
        with self._writable(folder), nofollow.handle(path) as descriptor:
            for child in real.children(folder):
                if own.is_folder(child):
                    with self._writable(child), nofollow.handle(self.folder / child) as inner:
                        os.setxattr(f"/proc/self/fd/{inner}", _OPAQUE, b"y")
                elif own.status(child) is None and is_deleted(child):
                    os.mknod(os.path.basename(child), stat.S_IFCHR, 0, dir_fd=descriptor)
            if _OPAQUE in os.listxattr(f"/proc/self/fd/{descriptor}"):
                os.removexattr(f"/proc/self/fd/{descriptor}", _OPAQUE)
            # Without this mark, the kernel would list the whiteouts of a folder that the workspace later loses.
            os.setxattr(f"/proc/self/fd/{descriptor}", "user.overlay.origin", b"")

    @contextlib.contextmanager
    def _writable(self, folder: str) -> Iterator[None]:
        path = self.folder / folder
        mode = stat.S_IMODE(path.lstat().st_mode)
        if mode & stat.S_IWUSR:
            yield
            return
        nofollow.set_mode(path, mode | stat.S_IWUSR)
        try:
            yield
        finally:
            nofollow.set_mode(path, mode)
