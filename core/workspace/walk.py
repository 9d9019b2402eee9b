"""Walks a workspace folder for a listing or a search, and keeps account of what it left out."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

import bracex

from ..contracts.tools import ToolError
from ..sandbox.view import View
from ..text.lookalikes import fold
from .names import MAX_ENTRIES, locate
from .undo.watched import SCRATCH, UNTRACKED

MAX_GLOB = 500
MAX_GLOBS = 100
"""The most globs that the braces in one may stand for."""
SECONDS = 20
"""How long one walk may take."""
_NAMED = 10
"""How many of the paths that were skipped for one reason are named."""


class Walk:
    """An iterable of the paths under a folder that match a glob. It stops at a deadline."""

    def __init__(self, view: View, path: str, glob: str) -> None:
        self.view, self.top = view, locate(view, path)
        if not view.reach(self.top).exists():
            raise ToolError(f"{path} does not exist.")
        self._globs, self._deadline = _globs(glob or "*"), time.monotonic() + SECONDS
        self._skipped: dict[str, list[str]] = defaultdict(list)
        self._unnamed: dict[str, int] = defaultdict(int)
        self.stopped_at: Path | None = None

    def __iter__(self) -> Iterator[Path]:
        """Breadth first, so that a cut list still shows the layout. Untracked folders are entered only by name."""
        if not self.view.reach(self.top).is_dir():
            yield self.top
            return
        hidden, folders = self.view.hidden, deque([self.top])
        while folders:
            for entry in self._entries(folders.popleft()):
                if time.monotonic() > self._deadline:
                    self.stopped_at = entry
                    return
                if entry in hidden:
                    continue
                names = (fold(entry.name), fold(str(entry.relative_to(self.top))))
                if any(fnmatchcase(name, glob) for name in names for glob in self._globs):
                    yield entry
                if not self.is_folder(entry) or entry.name in SCRATCH:
                    continue
                if entry.name in UNTRACKED:
                    self.skip(entry, "Not entered unless given as path")
                else:
                    folders.append(entry)

    def is_folder(self, path: Path) -> bool:
        source = self.view.reach(path)
        return os.path.isdir(source) and not os.path.islink(source)

    def skip(self, path: Path, why: str) -> None:
        if len(self._skipped[why]) < _NAMED:
            self._skipped[why].append(self.view.name(path))
        else:
            self._unnamed[why] += 1

    def notes(self) -> Iterator[str]:
        """A line for each kind of thing that was left out."""
        for why, names in self._skipped.items():
            more = f", and {self._unnamed[why]:,} more" if self._unnamed[why] else ""
            yield f"[{why}: {', '.join(names)}{more}]"
        if self.stopped_at:
            yield f"[Stopped after {SECONDS} seconds, at {self.view.name(self.stopped_at)}. Narrow it with path.]"

    def _entries(self, folder: Path) -> Iterator[Path]:
        try:
            with os.scandir(self.view.reach(folder)) as found:
                names = [entry.name for entry in islice(found, MAX_ENTRIES + 1)]
        except OSError:
            self.skip(folder, "Could not be read")
            return
        if len(names) > MAX_ENTRIES:
            self.skip(folder, f"Read in part, having over {MAX_ENTRIES:,} entries. The shell's find reads all")
        yield from (folder / name for name in sorted(names))


def _globs(glob: str) -> set[str]:
    """The plain globs that one stands for. It is among them itself, since a name can have braces too."""
    if len(glob) > MAX_GLOB:
        raise ToolError(f"The glob is over the limit of {MAX_GLOB} characters.")
    try:
        expanded = [glob, *bracex.expand(glob, keep_escapes=True, limit=MAX_GLOBS)]
    except bracex.ExpansionLimitException:
        raise ToolError(f"The glob's braces stand for over the limit of {MAX_GLOBS} globs.") from None
    return {fold(form) for one in expanded for form in (one, one.replace("**/", ""))}
