"""Reads the layer after a step, and notes in the ledger what changed, from which version, and in whose name."""

import os
import stat
from collections.abc import Sequence

from ...workspace.text import MAX_FILE
from ...workspace.undo.trees import is_file, is_folder, walk
from ..git import noting as git_noting
from ..git.config import is_config
from ..git.paths import state_by_repository
from .displacing import Displacing
from .kinds import is_cache, is_installed
from .ledger import OpenWork, Touched
from .pending import is_kept
from .reading import Files, above, stamp_of
from .upper import TooLarge
from .working_copy import WorkingCopy

_BLOCK = 512
"""The bytes in each of `st_blocks`."""


def note(working: WorkingCopy, work: OpenWork) -> None:
    """Bring the ledger up to date with the layer, or else set `Ledger.excess`.

    It must come before the mount is refreshed, so that git is read as the step saw it.
    """
    ledger = working.ledger
    try:
        found = _within_limits(working)
    except TooLarge as error:
        ledger.excess, ledger.unasked = str(error), True
        return
    ledger.excess = ""
    git_state = state_by_repository(working, found)
    for paths in git_state.values():
        for path in paths:
            del found[path]
    _Noting(working, work, found).note_all()
    git_noting.note(working, work, git_state)


def note_base(working: WorkingCopy, path: str) -> None:
    """Before a call writes this path, note its base, if the draft plainly shows the workspace's version of it.

    A process that has been running for long would otherwise cast doubt on every file that changed meanwhile.
    """
    real, view = working.real_files(), working.view()
    if path in working.ledger.paths or (".git" in path.split("/") and not is_config(working, path)):
        return
    stamp, base = stamp_of(real.status(path)), real.entry(path, working.folder.bases)
    if base and Files(view.reach(view.workspace)).entry(path) == base:
        working.ledger.paths[path] = Touched(base, base, stamp)


def keep_base(working: WorkingCopy, path: str) -> None:
    """Copy the workspace's version of a file, if a merge could need it."""
    real = working.real_files()
    status = real.status(path)
    if status and status.st_size <= MAX_FILE and not (is_cache(path) or is_installed(path)):
        real.entry(path, working.folder.bases)


def _within_limits(working: WorkingCopy) -> dict[str, os.stat_result]:
    """All that the layer holds. Raises `TooLarge`.

    Only what the draft adds to the workspace counts. Otherwise the one way back under a limit could be to delete a
    person's large file that a command merely opened. A sparse file counts with the size that a copy of it would have.
    """
    limits, real = working.sandbox.config.settings.drafts, working.real_files()
    found: dict[str, os.stat_result] = {}
    size = count = 0

    def add(status: os.stat_result, replaced: os.stat_result | None = None) -> None:
        nonlocal size, count
        taken_before = min(_size_of(replaced), replaced.st_blocks * _BLOCK) if replaced else 0
        size += max(0, _size_of(status) - taken_before)
        count += replaced is None
        if size > limits.max_megabytes * 1_000_000:
            raise TooLarge(f"holds over {limits.max_megabytes:,} MB with its /tmp (drafts.max_megabytes)")
        if count > limits.max_files:
            raise TooLarge(f"holds over {limits.max_files:,} files with its /tmp (drafts.max_files)")

    for path, status in working.layer.scan():
        found[path] = status
        add(status, real.status(path))
    for _, status in walk(str(working.folder.scratch)):
        add(status)
    return found


def _size_of(status: os.stat_result) -> int:
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


class _Noting:
    """One reading of the layer's plain files."""

    def __init__(self, working: WorkingCopy, work: OpenWork, found: dict[str, os.stat_result]) -> None:
        self._working, self._work, self._found = working, work, found
        self._paths = working.ledger.paths
        self._real, self._own = working.real_files(), working.own_files()
        self._displacing = Displacing(working, work.people)

    def note_all(self) -> None:
        for path, status in self._found.items():
            self._note_present(path, status)
        for path in sorted(self._paths.keys() - self._found.keys()):
            self._note_absent(path)
        self._displacing.record()

    def _note_present(self, path: str, status: os.stat_result) -> None:
        stamp, touched = self._layer_stamp(path, status), self._paths.get(path)
        if touched and stamp and touched.layer_stamp == stamp:
            return
        touched = self._set(path, self._own.entry(path))
        touched.layer_stamp, touched.hides = stamp, self._working.layer.hides(path, status)
        if touched.hides:
            for below in self._real.below(path):
                if below not in self._found and below not in self._paths:
                    self._set(below, None)

    def _note_absent(self, path: str) -> None:
        """It is hidden by a folder above it, or else it has left the layer and the workspace's version shows."""
        touched = self._paths[path]
        is_hidden = any(folder in self._paths and self._paths[folder].hides for folder in above(path))
        if is_hidden and touched.base is not None:
            self._set(path, None).layer_stamp = None
        else:
            self._working.ledger.unasked |= touched.ours != touched.base and is_kept(path, touched)
            self._displacing.add(path, touched)
            del self._paths[path]

    def _set(self, path: str, ours: str | None) -> Touched:
        """Note the draft's version of a path, and its base if the path is new to the ledger."""
        touched = self._paths.get(path) or self._first_touch(path)
        if touched.ours != ours:
            was_kept = touched.ours != touched.base and is_kept(path, touched)
            self._displacing.add(path, touched)
            touched.ours, touched.last_authors = ours, self._work.people or touched.last_authors
            touched.authors = _with(touched.authors, self._work.people) if ours != touched.base else []
            if is_file(ours) and is_file(touched.base):
                keep_base(self._working, path)
            touched.incidental = git_noting.is_incidental(path, touched)
            self._working.ledger.unasked |= (was_kept or is_kept(path, touched)) and not touched.incidental
        return touched

    def _first_touch(self, path: str) -> Touched:
        stamp, base = stamp_of(self._real.status(path)), self._real.entry(path)
        unsure = base is not None and not is_folder(base) and self._changed_meanwhile(path)
        self._paths[path] = Touched(base, base, stamp, unsure=unsure)
        return self._paths[path]

    def _changed_meanwhile(self, path: str) -> bool:
        """Whether the workspace's file has changed during the step, or has come to this path with its folder."""
        status = self._real.status(path)
        if status and status.st_ctime_ns >= self._work.since:
            return True
        return any(map(self._may_have_moved, above(path)))

    def _may_have_moved(self, folder: str) -> bool:
        """To move a folder changes only its `ctime`. To add or remove a file in it changes its `mtime` too."""
        status = self._real.status(folder)
        return status is None or (status.st_ctime_ns >= self._work.since and status.st_ctime_ns != status.st_mtime_ns)

    def _layer_stamp(self, path: str, status: os.stat_result) -> str | None:
        """Whiteouts share one inode, and a folder's times change with its files, so neither goes by its times."""
        if stat.S_ISCHR(status.st_mode):
            return "whiteout"
        if stat.S_ISDIR(status.st_mode):
            return f"folder {status.st_mode:o} {self._working.layer.hides(path, status)}"
        return stamp_of(status)


def _with(authors: Sequence[str], more: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*authors, *more]))
