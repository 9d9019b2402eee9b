"""The part of a workspace in which undo follows what commands do."""

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from ....config.sandbox import UndoSettings
from ...sandbox.view import View
from .trees import Listing, is_folder, walk

SCRATCH = (".sayso", ".sayso-results")
"""The folders in a workspace that hold Sayso's own scratch files."""
PACKAGES = ("node_modules", ".venv", ".tox")
_CACHES = ("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")
UNTRACKED = frozenset((".git", *SCRATCH, *PACKAGES, *_CACHES))
"""The folders that undo doesn't follow: git's history, Sayso's scratch files, and what a build makes again."""
_HALF_WRITTEN = re.compile(r"\.sayso-[0-9a-f]{16}")


@dataclass
class TrackedFiles:
    """The files of one workspace that undo follows."""

    view: View
    passed_over: set[Path] = field(default_factory=set)
    """The untracked folders that any listing so far has come across."""

    def listing(self) -> Listing:
        hidden = set(map(str, self.view.hidden))

        def skip(path: str, name: str) -> bool:
            if name in UNTRACKED:
                self.passed_over.add(Path(path))
            return name in UNTRACKED or path in hidden or bool(_HALF_WRITTEN.fullmatch(name))

        return walk(str(self.view.workspace), skip)

    def survey(self, limits: UndoSettings) -> list[tuple[str, os.stat_result]] | None:
        """All that a command could change, or None if that is over the limits."""
        listing, size, files = [], 0, 0
        for path, status in self.listing():
            listing.append((path, status))
            if not stat.S_ISDIR(status.st_mode):
                size, files = size + status.st_size, files + 1
            if size > limits.max_megabytes * 1_000_000 or files > limits.max_files:
                return None
        return listing

    def covers(self, path: str) -> bool:
        inside = Path(path).is_relative_to(self.view.workspace)
        return inside and UNTRACKED.isdisjoint(Path(path).relative_to(self.view.workspace).parts)

    def may_be_sent(self, path: str, entry: str) -> bool:
        """Whether this new path is of the kind that a file from the chat makes, which can arrive at any time."""
        inbox = self.view.workspace / "inbox"
        return Path(path) == inbox if is_folder(entry) else Path(path).parent == inbox
