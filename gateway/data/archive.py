"""A backup: a home's files and a snapshot of its database, as a `.tar.gz`."""

import contextlib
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
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...config.load import Config
from ...core.drafts.layer.support import TRIAL
from ...core.drafts.upkeep.backing_up import MARKS, held_still, is_backed_up, marks_of, nothing_applied
from ...core.drafts.upkeep.stored import all_folders, is_sessions_folder
from ...core.store.codec import Codec
from . import sqlite_file
from .removal import remove
from .swap import ALERTS, DRAFTS, LOCAL, is_bulk, is_secrets

MANIFEST = "sayso-backup.json"
FORMAT = 2
"""Format 2 added drafts, whose whiteouts an earlier release would take for damage."""
SKIPPED = LOCAL | {ALERTS, *(sqlite_file.NAME + end for end in ("", "-wal", "-shm", "-journal"))}
"""The names at the top of home that are not archived as files."""
_ATTRIBUTE = "SCHILY.xattr."
"""How a tar file names an extended attribute."""


class BadArchive(Exception):
    """The message names the file and the cause."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """What a backup says of itself: its format, and when it was made."""

    format: int = 1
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
    half_applied: list[str] = field(default_factory=list)
    """A sentence for each workspace in which a crash left a draft half applied, if that could not be finished."""


@dataclass(slots=True)
class Unpacked:
    """A backup that has been unpacked."""

    manifest: Manifest
    lost_drafts: set[str] = field(default_factory=set)
    """The sessions' folders in `drafts/` that are left out, because this disk can't hold an overlay's marks."""


def pack(config: Config, target: Path, *, secrets: bool, snapshot: Callable[[Path], None] | None = None) -> LeftOut:
    """The archive appears whole or not at all. `snapshot` writes the database, if that is not the home's own file."""
    home = config.home
    with (
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".sayso-backup-") as scratch,
        nothing_applied(config) as half_applied,
    ):
        left_out = LeftOut(half_applied=half_applied)
        unfinished, database = Path(scratch, "archive"), Path(scratch, sqlite_file.NAME)
        unfinished.touch(0o600)
        with tarfile.open(unfinished, "w:gz", compresslevel=6) as archive:
            manifest = Codec[Manifest](Manifest).dump(Manifest(FORMAT, exported=snapshot is not None)).encode()
            entry = tarfile.TarInfo(MANIFEST)
            entry.size = len(manifest)
            archive.addfile(entry, io.BytesIO(manifest))
            if snapshot:
                snapshot(database)
            elif (home / sqlite_file.NAME).exists():
                sqlite_file.snapshot(home / sqlite_file.NAME, database)
            if database.exists():
                sqlite_file.verify(database)
                archive.add(database, sqlite_file.NAME)
                left_out.folders = sqlite_file.session_folders(database)
            packer = _Packer(archive, scratch, left_out)
            packer.add_drafts(home)
            skipped = SKIPPED | {DRAFTS} | (set() if secrets else set(filter(is_secrets, os.listdir(home))))
            packer.add_home(home, {target, Path(scratch), *(home / name for name in skipped)})
        with unfinished.open("rb") as written:
            os.fsync(written.fileno())
        unfinished.replace(target)
    return left_out


@dataclass(frozen=True)
class _Packer:
    """Adds files to an archive. Commands may be changing them meanwhile, so no link is followed."""

    archive: tarfile.TarFile
    scratch: str
    left_out: LeftOut

    def add_home(self, home: Path, skipped: set[Path]) -> None:
        def is_wanted(path: Path) -> bool:
            if path in skipped or (path.parent == home and path.name.startswith(TRIAL)):
                return False
            if is_bulk(path.name):
                self.left_out.bulk.append(path)
                return False
            return True

        self._add_tree(home, Path(), is_wanted)

    def add_drafts(self, home: Path) -> None:
        for number, folder in enumerate(all_folders(home)):
            name = Path(DRAFTS, folder.path.name)
            for private in (name.parent, name) if number == 0 else (name,):
                entry = tarfile.TarInfo(str(private))
                entry.type, entry.mode = tarfile.DIRTYPE, 0o700
                self.archive.addfile(entry)
            with held_still(folder), contextlib.suppress(FileNotFoundError):  # It may have just been erased.
                self._add_tree(folder.path, name, partial(is_backed_up, folder), scratch=folder.scratch)

    def _add_tree(self, top: Path, name: Path, is_wanted: Callable[[Path], bool], scratch: Path | None = None) -> None:
        """Add what is in `top`, below `name`. What can't be read in `scratch`, a session's `/tmp`, is not missed."""
        for folder, folders, files, descriptor in os.fwalk(top, onerror=self._note_unread):
            here = Path(folder)
            for names in (folders, files):
                names[:] = sorted(one for one in names if is_wanted(here / one))
            for path in sorted(here / one for one in (*folders, *files)):
                try:
                    self._add(descriptor, name / path.relative_to(top))
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.EACCES, errno.ELOOP, errno.ENOTDIR):
                        raise
                    if error.errno != errno.ENOENT and not (scratch and path.is_relative_to(scratch)):
                        self.left_out.unread.append(f"{path}: {error.strerror}")

    def _note_unread(self, error: OSError) -> None:
        if not isinstance(error, PermissionError | FileNotFoundError):  # `_add` meets those too, and knows the path.
            self.left_out.unread.append(str(error))

    def _add(self, folder: int, path: Path) -> None:
        status = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
        is_operators_link = len(path.parts) == 1 and stat.S_ISLNK(status.st_mode)  # Such as config.toml in dotfiles.
        if is_operators_link:
            linked = os.stat(path.name, dir_fd=folder)
            status = linked if stat.S_ISREG(linked.st_mode) else status
        entry = tarfile.TarInfo(str(path))
        entry.mode, entry.mtime = stat.S_IMODE(status.st_mode), status.st_mtime
        entry.uid, entry.gid = os.getuid(), os.getgid()
        if stat.S_ISDIR(status.st_mode):
            self._add_folder(entry, folder, path)
        elif stat.S_ISLNK(status.st_mode):
            entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path.name, dir_fd=folder)
            self.archive.addfile(entry)
        elif stat.S_ISCHR(status.st_mode) and status.st_rdev == 0 and _is_in_drafts(path):
            entry.type = tarfile.CHRTYPE
            self.archive.addfile(entry)
        elif stat.S_ISREG(status.st_mode):
            flags = os.O_RDONLY | os.O_NONBLOCK | (0 if is_operators_link else os.O_NOFOLLOW)
            with (
                open(os.open(path.name, flags, dir_fd=folder), "rb") as file,
                tempfile.SpooledTemporaryFile(8_000_000, dir=self.scratch) as copy,
            ):
                shutil.copyfileobj(file, copy)  # Its size may change while it is read.
                entry.size = copy.tell()
                copy.seek(0)
                self.archive.addfile(entry, copy)

    def _add_folder(self, entry: tarfile.TarInfo, above: int, path: Path) -> None:
        """A folder that can't be opened is added too, but empty, and the error is raised."""
        entry.type = tarfile.DIRTYPE
        try:
            folder = os.open(path.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=above)
        except PermissionError:
            self.archive.addfile(entry)
            raise
        try:
            if _is_in_drafts(path):
                entry.pax_headers = {_ATTRIBUTE + name: value for name, value in marks_of(folder).items()}
        finally:
            os.close(folder)
        self.archive.addfile(entry)


def unpack(source: Path, folder: Path) -> Unpacked:
    try:
        with tarfile.open(source, "r:gz") as archive:
            first = archive.next()
            if not (first and first.name == MANIFEST and (file := archive.extractfile(first))):
                raise BadArchive(f"{source} was not made by `sayso backup`.")
            unpacked = Unpacked(Codec[Manifest](Manifest).load(file.read(10_000).decode()))
            if unpacked.manifest.format > FORMAT:
                raise BadArchive(f"{source} was made by a newer Sayso. Upgrade Sayso.")
            archive.extractall(folder, _with_overlay_marks(archive, folder, unpacked), filter=_confined)
            assert archive.fileobj
            while archive.fileobj.read(1 << 20):  # The checksum is at the very end.
                pass
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError) as error:
        raise BadArchive(f"{source} is damaged, or is not a backup: {error}.") from None
    for name in unpacked.lost_drafts:  # Without its marks, a draft would show files that it has deleted.
        remove(folder / DRAFTS / name)
    return unpacked


def _confined(entry: tarfile.TarInfo, root: str) -> tarfile.TarInfo | None:
    """The entry as it may be unpacked, or None to pass it over. Raises `FilterError` if it leads out of `root`."""
    if entry.islnk() or (entry.isdev() and not _is_whiteout(entry)):
        raise tarfile.FilterError(f"{entry.name} is not a file, a folder or a symbolic link")
    safe = tarfile.tar_filter(entry, root)
    parts = Path(safe.name).parts
    if entry.name == MANIFEST or parts[:1] in [(name,) for name in LOCAL]:
        return None
    mode = safe.mode
    if len(parts) > 1:  # The filter takes away others' right to write, and to a draft that is someone's edit.
        mode = entry.mode & (0o3777 if entry.isdir() else 0o777)
    return safe.replace(mode=mode, uid=os.getuid(), gid=os.getgid(), uname="", gname="", deep=False)


def _with_overlay_marks(archive: tarfile.TarFile, root: Path, unpacked: Unpacked) -> Iterator[tarfile.TarInfo]:
    """The entries for `extractall`. Whiteouts and attributes are made here, while their folders are still writable."""
    for entry in archive:
        marks = {name: entry.pax_headers[_ATTRIBUTE + name] for name in MARKS if _ATTRIBUTE + name in entry.pax_headers}
        is_marked = entry.isdir() and bool(marks) and _is_in_drafts(Path(entry.name))
        if not _is_whiteout(entry):
            yield entry
        if not (is_marked or _is_whiteout(entry)):
            continue
        _confined(entry, str(root))
        try:
            if is_marked:
                for name, value in marks.items():
                    os.setxattr(root / entry.name, name, value.encode(), follow_symlinks=False)
            else:
                os.mknod(root / entry.name, stat.S_IFCHR, 0)
        except AttributeError:  # Only Linux has `setxattr`.
            unpacked.lost_drafts.add(Path(entry.name).parts[1])
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP):
                raise
            unpacked.lost_drafts.add(Path(entry.name).parts[1])


def _is_whiteout(entry: tarfile.TarInfo) -> bool:
    """Whether it is a deletion in a draft, which the overlay keeps as the character device 0:0."""
    return entry.ischr() and (entry.devmajor, entry.devminor) == (0, 0) and _is_in_drafts(Path(entry.name))


def _is_in_drafts(path: Path) -> bool:
    """Whether this path in an archive lies in a session's folder of drafts."""
    return len(path.parts) > 2 and path.parts[0] == DRAFTS and is_sessions_folder(path.parts[1])
