"""File access by real paths that follows no symlink, even one that a command plants after the path was checked."""

import contextlib
import errno
import io
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_HANDLE = getattr(os, "O_PATH", os.O_RDONLY) | os.O_NOFOLLOW
_ANOTHERS_ROOT = re.compile(r"/proc/\d+/root/")
"""The one link that is followed. It is the kernel's own, and leads into the mounts of a draft's holder."""


@contextlib.contextmanager
def parent(path: Path, *, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder that holds `path`."""
    skipped = 4 if _ANOTHERS_ROOT.match(str(path)) else 1
    folder = os.open(Path(*path.parts[:skipped]), _HANDLE & ~os.O_NOFOLLOW)
    try:
        for name in path.parts[skipped:-1]:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            above, folder = folder, os.open(name, _HANDLE | os.O_DIRECTORY, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


@contextlib.contextmanager
def handle(path: Path) -> Iterator[int]:
    """A descriptor that names `path`, for a mount or a Landlock rule."""
    with parent(path) as folder:
        descriptor = os.open(path.name or ".", _HANDLE, dir_fd=folder)
    try:
        if stat.S_ISLNK(os.fstat(descriptor).st_mode):
            raise OSError(errno.ELOOP, "It became a symlink", str(path))
        yield descriptor
    finally:
        os.close(descriptor)


def reader(path: Path) -> io.BufferedReader:
    """Opens a regular file. Anything else is refused: a pipe would block for ever."""
    with parent(path) as folder:
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", path.name)
    return os.fdopen(descriptor, "rb")


def write(path: Path, content: bytes | BinaryIO, mode: int | None = None) -> None:
    """Replace the file in one step. Without `mode`, it keeps the one that it has."""
    temporary = f".sayso-{secrets.token_hex(8)}"
    with parent(path, create=True) as folder:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    old = os.lstat(path.name, dir_fd=folder)
                    mode = old.st_mode if mode is None and stat.S_ISREG(old.st_mode) else mode
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                if mode is not None:
                    os.fchmod(descriptor, stat.S_IMODE(mode))
                shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file)
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)


def set_mode(path: Path, mode: int) -> None:
    """Change the mode of a file or a folder, even of one that can't be opened."""
    with handle(path) as descriptor:
        os.chmod(f"/proc/self/fd/{descriptor}", mode)
