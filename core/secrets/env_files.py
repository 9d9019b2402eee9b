"""Finds the `.env` files under a folder."""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..workspace.index.events import Event, FolderEvents, LostTrack
from ..workspace.index.indexes import Follow
from ..workspace.undo.watched import UNTRACKED

MAX_ENTRIES = 50_000
"""How many files and folders are sure to be looked at, shallowest first."""
CROWDED = 1000
"""The number of entries at which a folder is searched last, so that one full of data can't use up the limit."""
_SPARE = 5000
"""How many entries are looked at beyond the limit. So many can come and go before a larger tree is searched again."""

_ENV_FILE = re.compile(r"(.*\.)?env([._ ~-].*)?|\.envrc.*|\.flaskenv|\.dev\.vars.*", re.IGNORECASE)
"""A `.env` that someone sends to the chat is saved as `env`."""
_OTHER_FORMAT = re.compile(
    r"\.(py|[cm]?[jt]s|go|rs|rb|c|h|md|rst|html|json|map|xml|[ct]sv|log|png|jpe?g|svg|pdf|np[yz]|pkl)$", re.IGNORECASE
)
_SKIPPED = UNTRACKED | {"site-packages", ".next", ".nuxt"}
_FILL_VENDOR = ("composer.json", "Gemfile", "go.mod")
"""Beside one of these, `vendor` holds other people's libraries."""


@dataclass(unsafe_hash=True)
class EnvFiles:
    """The `Search` for `.env` files. It leaves out installed libraries and the `hidden` folders."""

    top: Path
    hidden: frozenset[Path] = frozenset()
    found: set[str] = field(default_factory=set, compare=False)
    _sizes: dict[str, int] = field(default_factory=dict, compare=False)
    """How many entries were read of each folder."""
    _is_whole: bool = field(default=True, compare=False)
    """No walk was cut off at the limit."""
    _changes: int = field(default=0, compare=False)
    """How many entries have come or gone since the search was run."""

    def run(self, follow: Follow) -> None:
        self.found, self._sizes, self._is_whole, self._changes = set(), {}, True, 0
        self._walk(str(self.top), follow)

    def update(self, event: Event, events: FolderEvents) -> None:
        self._changes += 1
        if event.is_folder:  # One that comes may have taken another's place.
            self._forget([event.path, *events.unfollow(event.path)])
            if not event.is_gone and self._is_searched(event.folder, event.name) and not os.path.islink(event.path):
                self._changes += self._walk(event.path, events.follow)
        elif event.is_gone:
            self.found.discard(event.path)
        elif _is_env_file(event.folder, event.name):
            self.found.add(event.path)
        vendor_is_own_again = event.is_gone and event.name in _FILL_VENDOR
        if vendor_is_own_again or (not self._is_whole and self._changes > _SPARE):
            raise LostTrack

    def _forget(self, folders: list[str]) -> None:
        self._changes += sum(self._sizes.pop(folder, 0) for folder in folders)
        self.found -= {path for path in self.found if os.path.dirname(path) not in self._sizes}

    def _walk(self, top: str, follow: Follow) -> int:
        """Search this folder and those in it. Gives the number of entries that were read."""
        folders, crowded, seen = deque([top]), deque[str](), 0
        limit = MAX_ENTRIES + _SPARE
        while (folders or crowded) and seen < limit:
            folder, most = (folders.popleft(), CROWDED) if folders else (crowded.popleft(), limit)
            follow(folder)
            try:
                with os.scandir(folder) as listing:
                    entries = list(islice(listing, most))
            except OSError:
                continue
            seen += len(entries)
            self._sizes[folder] = len(entries)
            if len(entries) == most == CROWDED:
                crowded.append(folder)
                continue
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if self._is_searched(folder, entry.name):
                        folders.append(entry.path)
                elif _is_env_file(folder, entry.name):
                    self.found.add(entry.path)
        if seen >= limit:
            self._is_whole = False
        return seen

    def _is_searched(self, folder: str, name: str) -> bool:
        if name == "vendor" and any(os.path.lexists(f"{folder}/{marker}") for marker in _FILL_VENDOR):
            return False
        return name not in _SKIPPED and not (self.hidden and Path(folder, name) in self.hidden)


def _is_env_file(folder: str, name: str) -> bool:
    if "/.envs/" in f"{folder}/":  # As in `.envs/.production/.django`.
        return True
    return bool(_ENV_FILE.fullmatch(name)) and not _OTHER_FORMAT.search(name)
