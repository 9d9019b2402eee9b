"""A backup: a home's files and a snapshot of its database, as a `.tar.gz`."""

import errno
import gzip
import io
import os
import shutil
import stat
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...core.store.codec import Codec
from . import sqlite_file
from .swap import ALERTS, LOCAL, is_bulk, is_secrets

MANIFEST = "sayso-backup.json"
FORMAT = 1
SKIPPED = LOCAL | {ALERTS, *(sqlite_file.NAME + end for end in ("", "-wal", "-shm", "-journal"))}
"""The names at the top of home that are not archived as files."""


class BadArchive(Exception):
    """The message names the file and the cause."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a backup says of itself: its format, and when it was made."""

    format: int = FORMAT
    at: float = field(default_factory=time.time)
    exported: bool = False
    """Its `sayso.db` is a copy of the PostgreSQL database, and not a file that the home had stopped using."""


@dataclass(slots=True)
class LeftOut:
    """What a backup lacks, beyond what belongs to this machine alone."""

    unread: list[str] = field(default_factory=list)
    bulk: list[Path] = field(default_factory=list)
    """Models and earlier backups."""
    folders: list[Path] = field(default_factory=list)
    """The folders outside home that sessions work in."""


def pack(home: Path, target: Path, *, secrets: bool, snapshot: Callable[[Path], None] | None = None) -> LeftOut:
    """The archive appears whole or not at all. `snapshot` writes the database, if that is not the home's own file."""
    left_out = LeftOut()
    unread = left_out.unread
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".sayso-backup-") as scratch:
        partial, database = Path(scratch, "archive"), Path(scratch, sqlite_file.NAME)
        partial.touch(0o600)
        with tarfile.open(partial, "w:gz", compresslevel=6) as archive:
            manifest = Codec[Manifest](Manifest).dump(Manifest(exported=snapshot is not None)).encode()
            (entry := tarfile.TarInfo(MANIFEST)).size = len(manifest)
            archive.addfile(entry, io.BytesIO(manifest))
            if snapshot:
                snapshot(database)
            elif (home / sqlite_file.NAME).exists():
                sqlite_file.snapshot(home / sqlite_file.NAME, database)
            if database.exists():
                sqlite_file.verify(database)
                archive.add(database, sqlite_file.NAME)
                left_out.folders = sqlite_file.session_folders(database)
            skipped = SKIPPED | (set() if secrets else set(filter(is_secrets, os.listdir(home))))
            for folder, folders, files, descriptor in os.fwalk(home, onerror=lambda error: unread.append(str(error))):
                here = Path(folder)
                for names in (folders, files):
                    names[:] = [n for n in names if here / n != Path(scratch) and (here != home or n not in skipped)]
                for name in sorted([*folders, *files]):
                    if is_bulk(name):
                        left_out.bulk.append(here / name)
                        continue
                    if here / name == target:
                        continue
                    try:
                        _add(archive, descriptor, (here / name).relative_to(home), scratch)
                    except OSError as error:
                        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ELOOP):
                            raise
                        if error.errno != errno.ENOENT:
                            unread.append(f"{here / name}: {error.strerror}")
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    return left_out


def _add(archive: tarfile.TarFile, folder: int, path: Path, scratch: str) -> None:
    """Commands may be changing a workspace meanwhile, so no link there is followed, and a file is copied first."""
    status = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
    if operators := len(path.parts) == 1 and stat.S_ISLNK(status.st_mode):  # Such as a config.toml among dotfiles.
        linked = os.stat(path.name, dir_fd=folder)
        status = linked if stat.S_ISREG(linked.st_mode) else status
    entry = tarfile.TarInfo(str(path))
    entry.mode, entry.mtime = stat.S_IMODE(status.st_mode), status.st_mtime
    entry.uid, entry.gid = os.getuid(), os.getgid()
    if stat.S_ISDIR(status.st_mode):
        entry.type = tarfile.DIRTYPE
        archive.addfile(entry)
    elif stat.S_ISLNK(status.st_mode):
        entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path.name, dir_fd=folder)
        archive.addfile(entry)
    elif stat.S_ISREG(status.st_mode):
        flags = os.O_RDONLY | os.O_NONBLOCK | (0 if operators else os.O_NOFOLLOW)
        with (
            open(os.open(path.name, flags, dir_fd=folder), "rb") as file,
            tempfile.SpooledTemporaryFile(8_000_000, dir=scratch) as copy,
        ):
            shutil.copyfileobj(file, copy)
            entry.size = copy.tell()
            copy.seek(0)
            archive.addfile(entry, copy)


def unpack(source: Path, folder: Path) -> Manifest:
    def confined(entry: tarfile.TarInfo, root: str) -> tarfile.TarInfo | None:
        if entry.islnk() or entry.isdev():
            raise tarfile.FilterError(f"{entry.name} is not a file, a folder or a symbolic link")
        safe = tarfile.tar_filter(entry, root)
        if entry.name == MANIFEST or Path(safe.name).parts[:1] in [(name,) for name in LOCAL]:
            return None
        return safe.replace(uid=os.getuid(), gid=os.getgid(), uname="", gname="", deep=False)

    try:
        with tarfile.open(source, "r:gz") as archive:
            first = archive.next()
            if not (first and first.name == MANIFEST and (file := archive.extractfile(first))):
                raise BadArchive(f"{source} was not made by `sayso backup`.")
            manifest = Codec[Manifest](Manifest).load(file.read(10_000).decode())
            if manifest.format > FORMAT:
                raise BadArchive(f"{source} was made by a newer Sayso. Upgrade Sayso.")
            archive.extractall(folder, filter=confined)
            assert archive.fileobj
            while archive.fileobj.read(1 << 20):  # The checksum is at the very end.
                pass
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError) as error:
        raise BadArchive(f"{source} is damaged, or is not a backup: {error}.") from None
    return manifest
