"""Swaps a draft's files into the workspace, and back. Nothing is overwritten: what was there comes out, and is checked.

Each swap is one rename between a path and a slot in a staging folder. What the slot holds shows whether the swap has
happened, so either direction can be taken up again after a crash.
"""

import ctypes
import errno
import os
import shutil
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...contracts.tools import ToolError
from ...sandbox import nofollow
from ...sandbox.named_files import start_of
from ...workspace.undo.trees import is_file, is_folder
from ..layer.kinds import is_cache
from ..layer.reading import Files, mode_of
from ..names import shown
from .frozen import PathChange

Side = Literal["before", "after"]

_NOREPLACE, _EXCHANGE = 1, 2
_SNIFFED = 8000
"""The bytes that are read to tell text from binary."""
_SYNCED_ONE_BY_ONE = 100
"""With more files than this, it is quicker to sync their whole disk."""


@dataclass
class Swap:
    """One path that is replaced whole, with all that is below it. Its slot is named after its place in the list."""

    path: str
    staged: int
    """The inode of what goes in. Zero if the path is only removed."""
    paths: list[str]
    """The changes that it carries."""
    came_out: int | None = None
    """Once the way leads back, and if the swap had happened: the inode of what it displaced, or zero for nothing."""


@dataclass
class Swaps:
    """The plan for a draft's files."""

    workspace: str
    staging: str
    changes: dict[str, PathChange]
    swaps: list[Swap] = field(default_factory=list)
    modes: dict[str, tuple[int | None, int | None]] = field(default_factory=dict)
    """Each folder whose mode changes or is in the way, with its mode before and after. None: it isn't there then."""

    def stage(self, files: Path) -> None:
        """Fill the slots from the frozen `files`, and sync them. The workspace is not touched."""
        staging = Path(self.staging)
        staging.mkdir(0o700)
        (staging / ".gitignore").write_bytes(b"*\n")
        tops: dict[str, Swap] = {}
        for path, change in self.changes.items():
            if not (is_folder(change.before) and is_folder(change.after)):
                tops[path] = tops.get(os.path.dirname(path)) or self._new_swap(path)
                tops[path].paths.append(path)
        staged = dict(self._in_slots())
        for path, place in staged.items():
            _stage_one(files / path, place, self.changes[path].after, path)
        for number, swap in enumerate(self.swaps):
            swap.staged = _inode(self._slot(number))
        listed = (staged[path] for path, change in self.changes.items() if is_file(change.after) and not change.bulk)
        _make_newest([file for file in listed if start_of(file, _SNIFFED) or not file.stat().st_size])
        real = Files(Path(self.workspace))
        for path, place in staged.items():
            if path.endswith(".py") and is_file(self.changes[path].after):
                _outdate_bytecode(place, real.status(path))
        _sync([place for place in staged.values() if os.path.exists(place) and not place.is_symlink()], staging)
        self._plan_modes()

    def forward(self) -> None:
        """Raises `ToolError` if someone has changed one of the files meanwhile."""
        self._open_folders()
        for number, swap in enumerate(self.swaps):
            if not self._is_done(number):
                self._rename(number, inward=True)
            if not self._slot_matches(number, "before"):
                raise ToolError(f"Someone has just changed {shown(swap.path)} in the workspace.")
        self._set_modes(after=True)
        self._sync_folders()

    def turn_back(self) -> None:
        """Note what has come out so far. This must be stored before `back` begins."""
        for number, swap in enumerate(self.swaps):
            swap.came_out = _inode(self._slot(number)) if self._is_done(number) else None

    def back(self) -> dict[str, Path]:
        """Take back each swap, but leave a path alone that someone has changed since it was swapped.

        Returns, by path, the slots which then hold a version that is neither in the workspace nor in the draft.
        """
        self._open_folders()
        only_copies = {}
        for number, swap in reversed(list(enumerate(self.swaps))):
            is_swapped = _inode(self._slot(number)) == swap.came_out
            if is_swapped and self._matches(Path(self.workspace), swap.path, swap, "after"):
                self._rename(number, inward=False)
            if os.path.lexists(self._slot(number)) and not self._slot_matches(number, "after"):
                only_copies[swap.path] = self._slot(number)
        self._set_modes(after=False)
        self._sync_folders()
        return only_copies

    def displaced(self) -> dict[str, Path]:
        """After `forward`: where each file lies that was replaced or removed."""
        return {path: place for path, place in self._in_slots() if is_file(self.changes[path].before)}

    def _new_swap(self, path: str) -> Swap:
        self.swaps.append(Swap(path, 0, []))
        return self.swaps[-1]

    def _slot(self, number: int) -> Path:
        return Path(self.staging, str(number))

    def _in_slots(self) -> Iterator[tuple[str, Path]]:
        for number, swap in enumerate(self.swaps):
            for path in swap.paths:
                yield path, Path(f"{self._slot(number)}{path.removeprefix(swap.path)}")

    def _is_done(self, number: int) -> bool:
        return _inode(self._slot(number)) != self.swaps[number].staged

    def _rename(self, number: int, *, inward: bool) -> None:
        """Exchange the slot and the path, either of which may be empty."""
        swap, slot = self.swaps[number], self._slot(number)
        target = Path(self.workspace, swap.path)
        try:
            with nofollow.parent(target, create=not inward) as folder, nofollow.parent(slot) as staging:
                in_slot, in_workspace = (staging, slot.name), (folder, target.name)
                if not os.path.lexists(slot):
                    _renameat2(in_workspace, in_slot, _NOREPLACE)
                elif os.path.lexists(target) and not (inward and self.changes[swap.path].before is None):
                    _renameat2(in_slot, in_workspace, _EXCHANGE)
                else:
                    _renameat2(in_slot, in_workspace, _NOREPLACE)
        except (FileNotFoundError, FileExistsError, NotADirectoryError):
            if inward:
                raise ToolError(f"Someone has just changed {shown(swap.path)} in the workspace.") from None

    def _slot_matches(self, number: int, side: Side) -> bool:
        return self._matches(Path(self.staging), str(number), self.swaps[number], side)

    def _matches(self, folder: Path, name: str, swap: Swap, side: Side) -> bool:
        """Whether `name` in the folder is exactly that side of the swap. Caches and folders' modes don't count."""
        files = Files(folder)
        found = {swap.path + path.removeprefix(name): files.entry(path) for path in (name, *files.below(name))}
        for path in {*found, *swap.paths}:
            expected = getattr(self.changes[path], side) if path in self.changes else None
            is_same = found.get(path) == expected or (is_folder(found.get(path)) and is_folder(expected))
            if not is_same and not is_cache(path):
                return False
        return True

    def _plan_modes(self) -> None:
        real = Files(Path(self.workspace))
        for folder in {os.path.dirname(swap.path) for swap in self.swaps}:
            status = real.status(folder)
            if status and real.is_folder(folder) and not status.st_mode & stat.S_IWUSR:
                self.modes[folder] = (stat.S_IMODE(status.st_mode),) * 2
        for path, change in self.changes.items():
            before, after = (
                mode_of(entry) if entry and is_folder(entry) else None for entry in (change.before, change.after)
            )
            is_read_only = any(mode is not None and not mode & stat.S_IWUSR for mode in (before, after))
            if is_read_only or None not in (before, after):
                self.modes[path] = (before, after)

    def _open_folders(self) -> None:
        """To move a folder, or a file in it, its owner must be able to write to it."""
        for path in sorted(self.modes):
            real = Files(Path(self.workspace))
            status = real.status(path)
            if status and stat.S_ISDIR(status.st_mode) and not status.st_mode & stat.S_IWUSR:
                nofollow.set_mode(real.top / path, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)

    def _set_modes(self, *, after: bool) -> None:
        real = Files(Path(self.workspace))
        for path, modes in sorted(self.modes.items(), reverse=True):
            mode = modes[after]
            if mode is not None and real.is_folder(path):
                nofollow.set_mode(real.top / path, mode)

    def _sync_folders(self) -> None:
        real = Files(Path(self.workspace))
        folders = {os.path.dirname(swap.path) for swap in self.swaps}
        _sync([real.top / folder for folder in folders if real.is_folder(folder)], Path(self.staging))


def is_same_mount(one: Path, other: Path) -> bool:
    """Whether a file can be renamed between the folders. The kernel checks that before it looks for the file."""
    try:
        os.rename(one / ".sayso-absent", other / ".sayso-absent")
    except OSError as error:
        return error.errno != errno.EXDEV
    return True


def _stage_one(frozen: Path, place: Path, entry: str | None, path: str) -> None:
    if entry is None:
        return
    if is_folder(entry):
        place.mkdir()
        place.chmod(mode_of(entry) | stat.S_IRWXU)
        return
    if not is_file(entry):
        place.symlink_to(entry.removeprefix("link:"))
        return
    try:
        os.link(frozen, place)
    except OSError:  # It is on another disk.
        shutil.copy2(frozen, place)
    if Files(place.parent).entry(place.name) != entry:
        raise ToolError(f"The copy of {shown(path)} that the card showed is damaged.")


def _make_newest(files: list[Path]) -> None:
    """Builds go by times, so sources must be newer than all that was built without them. They keep their order.

    Bulk and binary files are not among them. What the draft has built must stay older than a person's later edit.
    """
    now = time.time_ns() - len(files)
    for place, file in enumerate(sorted(files, key=lambda file: file.stat().st_mtime_ns)):
        os.utime(file, ns=(now + place, now + place))


def _outdate_bytecode(source: Path, replaced: os.stat_result | None) -> None:
    """Date a Python file in a later second than the one that it replaces.

    Python knows its bytecode by the source's size and whole seconds, and the workspace's bytecode stays as it is.
    """
    if replaced and int(source.stat().st_mtime) <= int(replaced.st_mtime):
        os.utime(source, (int(replaced.st_mtime) + 1,) * 2)


def _sync(paths: list[Path], staging: Path) -> None:
    for path in [*paths, staging] if len(paths) <= _SYNCED_ONE_BY_ONE else [staging]:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            if len(paths) <= _SYNCED_ONE_BY_ONE:
                os.fsync(descriptor)
            else:
                _call("syncfs", descriptor)
        finally:
            os.close(descriptor)


def _inode(path: Path) -> int:
    """Zero if nothing is there."""
    return path.lstat().st_ino if os.path.lexists(path) else 0


def _renameat2(source: tuple[int, str], target: tuple[int, str], flags: int) -> None:
    """Each side is a folder's descriptor and a name in it."""
    _call("renameat2", source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]), flags)


def _call(function: str, *arguments: int | bytes) -> None:
    """A system call that Python has no function for."""
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
