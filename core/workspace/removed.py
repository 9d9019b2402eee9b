"""Keeps the notes and skills that an owner removes in the console, so that they can be put back for a while."""

import contextlib
import errno
import os
import re
import secrets
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ...skills.find import STAGING
from ..sandbox import nofollow
from ..sandbox.view import real

FOLDER = ".removed"
_ORIGIN, _CONTENT = "origin", "content"
_ID = re.compile(r"(\d+)-[0-9a-f]{12}")


@dataclass(frozen=True, slots=True)
class Removed:
    """One file or folder in a `Bin`."""

    folder: Path
    origin: Path
    """The real path that it had."""
    at: float

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder / _CONTENT / self.origin.name

    def put_back(self) -> None:
        """Raises `FileExistsError` if something else has taken its place."""
        with nofollow.parent(self.origin) as parent:
            if os.path.lexists(self.origin):
                raise FileExistsError(errno.EEXIST, "Something else has taken its place")
            if not _renamed(self.path, self.origin.name, dst_dir_fd=parent):
                _copy(self.path, self.origin)
        self.erase()

    def erase(self) -> None:
        _erase(self.folder)


@dataclass(frozen=True, slots=True)
class Bin:
    """What was removed from one chat's or person's files, or from those that all share. Every method blocks.

    It lies among its owner's files, so that whatever erases those erases it too.
    """

    home: Path
    within: Path
    """The folder in home that holds it."""

    def take(self, path: Path) -> Removed:
        """Move the file or folder at this real path here. Of a link, only the link is moved."""
        home, at = real(self.home), int(time.time())
        removed = Removed(self.within / FOLDER / f"{at}-{secrets.token_hex(6)}", path, at)
        removed.path.parent.mkdir(parents=True)
        origin = path.relative_to(home) if path.is_relative_to(home) else path  # The home may be moved meanwhile.
        nofollow.write(real(removed.folder) / _ORIGIN, os.fsencode(origin))
        with nofollow.parent(path) as parent:
            if not _renamed(path.name, removed.path, src_dir_fd=parent):
                _copy(path, removed.path)
                with tempfile.TemporaryDirectory(prefix=STAGING, dir=path.parent) as staging:
                    os.rename(path.name, Path(staging, "old"), src_dir_fd=parent)
        return removed

    def held(self) -> list[Removed]:
        """The latest comes first."""
        found = []
        for folder, at in self._folders():
            with contextlib.suppress(FileNotFoundError):  # A crash came before anything was moved.
                found.append(Removed(folder, real(self.home) / os.fsdecode((folder / _ORIGIN).read_bytes()), at))
        return [removed for removed in found if os.path.lexists(removed.path)]

    def expire(self, before: float) -> None:
        for folder, at in self._folders():
            if at < before:
                _erase(folder)

    def _folders(self) -> list[tuple[Path, float]]:
        try:
            names = sorted(os.listdir(self.within / FOLDER), reverse=True)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [(self.within / FOLDER / name, float(match[1])) for name in names if (match := _ID.fullmatch(name))]


def _renamed(source: Path | str, target: Path | str, **folders: int) -> bool:
    """False if they are on different disks."""
    try:
        os.rename(source, target, **folders)
    except OSError as error:
        if error.errno == errno.EXDEV:
            return False
        raise
    return True


def _copy(source: Path, target: Path) -> None:
    """The copy appears whole or not at all, and links stay links."""
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=target.parent) as staging:
        staged = Path(staging, "new")
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, staged, symlinks=True, copy_function=_copy_file)
        else:
            _copy_file(str(source), str(staged))
        staged.rename(target)


def _copy_file(source: str, target: str) -> None:
    """The copy is on the disk afterwards, since the original goes next."""
    shutil.copy2(source, target, follow_symlinks=False)
    if not os.path.islink(target):
        with open(target, "rb") as file:
            os.fsync(file.fileno())


def _erase(folder: Path) -> None:
    # Unlike `rmtree`, a temporary folder gets rid of read-only folders too.
    with tempfile.TemporaryDirectory(dir=folder) as doomed, contextlib.suppress(FileNotFoundError):
        (folder / _CONTENT).rename(Path(doomed, _CONTENT))
    shutil.rmtree(folder)
