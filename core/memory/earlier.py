"""Files of notes that an import gave, or that were removed in the console. Forgetting reaches them too."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...config.decoding import NotText, Unsavable, decode, resaved
from ...skills.format import FILE
from ..agents.spec import instance_folder
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..sandbox.view import real
from ..store.file_lock import locked
from ..workspace.removed import Bin, Removed
from ..workspace.undo.trees import walk
from .folders import MARKER, PERSON_FILE, notes_of_instance, overflow_of, shelf
from .notes import Notes

MAX_BYTES = 10_000_000


@dataclass(frozen=True, slots=True)
class EarlierNotes:
    """Some of these files. Commands can write among the imported ones, so no link is followed. Every method blocks."""

    paths: tuple[Path, ...]

    @classmethod
    def imported(cls, home: Path, agent: str, instance_id: str) -> Self:
        """An instance's imported files that are in their place."""
        return cls(tuple(path for folder in _shelves(home, agent, instance_id) for path in _on_shelf(folder)))

    @classmethod
    def of(cls, home: Path, agent: str, instance_id: str) -> Self:
        """The `imported` ones, and those that were removed, whether as notes or as a skill."""
        paths, shelves = list(cls.imported(home, agent, instance_id).paths), _shelves(home, agent, instance_id)
        for folder in (notes_of_instance(home, agent, instance_id), instance_folder(home, agent, instance_id)):
            for removed in Bin(home, folder).held():
                if removed.origin in shelves:
                    paths += _on_shelf(_real(removed))
                elif any(map(removed.origin.is_relative_to, shelves)) and _is_markdown(removed.path):
                    paths.append(_real(removed))
        return cls(tuple(paths))

    @classmethod
    def removed(cls, home: Path, notes: Notes) -> Self:
        """What this file of notes was, each time that it was removed."""
        folder = real(notes.path.parent)
        held = (one for one in Bin(home, folder).held() if one.origin == folder / notes.path.name)
        return cls(tuple(_real(one) for one in held if _is_markdown(one.path)))

    def __or__(self, other: Self) -> Self:
        return type(self)((*self.paths, *other.paths))

    def about(self, *, person: bool) -> Self:
        """Those that go on from the notes on the person, or else all the others."""
        return type(self)(tuple(path for path in self.paths if (path.name == overflow_of(PERSON_FILE)) == person))

    def lines(self) -> list[str]:
        """Each line once. Raises `ToolError`."""
        found = (line for path in self.paths for line in _read(path)[1] if line.strip())
        return list(dict.fromkeys(found))

    def remove(self, lines: Iterable[str], lock: Path) -> None:
        """A file of which nothing is left goes too. Raises `ToolError` or `OSError`."""
        with locked(lock):
            self._remove(set(lines))

    def _remove(self, gone: set[str]) -> None:
        for path in self.paths:
            data, held = _read(path)
            kept = [line for line in held if line not in gone]
            if kept == held:
                continue
            if not any(map(str.strip, kept)):
                with nofollow.parent(path) as folder:
                    os.unlink(path.name, dir_fd=folder)
                continue
            try:
                nofollow.write(path, resaved(data, "\n".join(kept) + "\n"))
            except Unsavable as problem:
                raise ToolError(f"{path.name} {problem}.") from None


def _shelves(home: Path, agent: str, instance_id: str) -> list[Path]:
    return [shelf(real(home), agent, instance_id, in_workspace=choice) for choice in (True, False)]


def _on_shelf(folder: Path) -> list[Path]:
    if not os.path.lexists(folder / MARKER) or real(folder) != folder:
        return []
    found = (Path(path) for path, status in walk(str(folder)) if stat.S_ISREG(status.st_mode))
    return sorted(path for path in found if path.suffix.lower() == ".md" and path != folder / FILE)


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md" and os.path.isfile(path) and not os.path.islink(path)


def _real(removed: Removed) -> Path:
    """Its path with no link above it."""
    return real(removed.path.parent) / removed.path.name


def _read(path: Path) -> tuple[bytes, list[str]]:
    try:
        with nofollow.reader(path) as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ToolError(f"{path.name} is over the limit of {MAX_BYTES:,} bytes.")
        return data, decode(data).plain.splitlines()
    except NotText:  # It has no lines that the agent could read.
        return b"", []
    except OSError as error:
        raise ToolError(f"{path.name} can't be read: {error.strerror}.") from None
