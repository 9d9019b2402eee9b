"""Runs a search of a folder once, and from then on only for the names that change."""

import contextlib
import copy
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Protocol

from .events import Event, FolderEvents, LostTrack, can_follow

MAX_INDEXES = 32
"""The most searches that are kept up to date. Each takes one of the user's inotify instances, usually 128 in all."""
_SMALL = 50
"""The number of entries below which a tree is simply searched each time."""
_TRY_AGAIN = 60.0
"""Seconds for which a tree that couldn't be followed is searched each time."""

Follow = Callable[[str], None]
"""Is given each folder before that is read."""


class Search(Protocol):
    """A search for paths under a folder. Two that are equal find the same."""

    @property
    def top(self) -> Path: ...

    @property
    def found(self) -> set[str]: ...

    def run(self, follow: Follow) -> None:
        """Search from the start."""

    def update(self, event: Event, events: FolderEvents) -> None:
        """Bring `found` up to date with one change. Raises `LostTrack` to be run from the start."""


@dataclass(eq=False)
class _Index:
    """One search, and the events that keep it up to date."""

    search: Search
    events: FolderEvents | None = None
    next_try: float = 0.0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def current(self) -> list[str] | None:
        """What the search finds now. None if the folder can't be followed."""
        with self.lock:
            if self._catch_up() or self._begin():
                return sorted(self.search.found)
        return None

    def retire(self) -> None:
        with self.lock:
            self.next_try = float("inf")
            self._close()

    def _catch_up(self) -> bool:
        if self.events is None:
            return False
        try:
            for event in self.events.take():
                self.search.update(event, self.events)
        except (OSError, LostTrack):
            self._close()
            return False
        return True

    def _begin(self) -> bool:
        if time.monotonic() < self.next_try:
            return False
        with contextlib.suppress(OSError, LostTrack):
            if can_follow(self.search.top):
                self.events = FolderEvents(self.search.top)
                self.search.run(self.events.follow)
                return True
        self._close()
        self.next_try = time.monotonic() + _TRY_AGAIN
        return False

    def _close(self) -> None:
        events, self.events = self.events, None
        if events is not None:
            events.close()


class Indexes:
    """The searches that were used last. Its methods block, and any thread may call them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._indexes: dict[Search, _Index] = {}
        """In the order of their last use."""

    def find(self, search: Search) -> list[str]:
        """What the search finds now, sorted. Where changes can't be followed, it is run in full."""
        if search in self._indexes or not _is_small(search.top):
            with self._lock:
                index = self._indexes.pop(search, None) or _Index(copy.deepcopy(search))
                self._indexes[index.search] = index
            found = index.current()
            self._make_room()
            if found is not None:
                return found
        search.run(lambda folder: None)
        return sorted(search.found)

    def close(self) -> None:
        with self._lock:
            indexes, self._indexes = self._indexes, {}
        for index in indexes.values():
            index.retire()

    def _make_room(self) -> None:
        surplus, followed = [], 0
        with self._lock:
            for place, index in enumerate(reversed(list(self._indexes.values()))):
                events = index.events
                followed += len(events) if events else 0
                if place >= MAX_INDEXES or (events and followed > events.allowance):
                    surplus.append(self._indexes.pop(index.search))
        for index in surplus:
            index.retire()


def _is_small(top: Path) -> bool:
    folders, room = [str(top)], _SMALL
    while folders and room:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as listing:
            entries = list(islice(listing, room))
            room -= len(entries)
            folders += (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
    return room > 0
