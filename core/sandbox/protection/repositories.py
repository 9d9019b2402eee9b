"""Finds the repositories at the top of a workspace, whose hooks and settings are protected."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from ...workspace.index.events import Event, FolderEvents
from ...workspace.index.indexes import Follow


@dataclass(unsafe_hash=True)
class Repositories:
    """The `Search` for the `.git` of a folder, and of the folders directly in it."""

    top: Path
    found: set[str] = field(default_factory=set, compare=False)

    def run(self, follow: Follow) -> None:
        self.found = set()
        self._look_in(str(self.top), follow)
        with contextlib.suppress(OSError), os.scandir(self.top) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    self._look_in(entry.path, follow)

    def update(self, event: Event, events: FolderEvents) -> None:
        if event.name == ".git":
            self._note(event.folder)
        if event.is_folder and event.folder == str(self.top):
            events.unfollow(event.path)
            self._look_in(event.path, events.follow)

    def _look_in(self, folder: str, follow: Follow) -> None:
        follow(folder)
        self._note(folder)

    def _note(self, folder: str) -> None:
        git = os.path.join(folder, ".git")
        if os.path.lexists(git) and not os.path.islink(folder):
            self.found.add(git)
        else:
            self.found.discard(git)
