"""Files of notes that an import gave, or that were removed in the console. Forgetting reaches them too."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...config.decoding import NotText, Unsavable, decode, resaved
from ...skills.format import FILE
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..sandbox.view import real
from ..store.file_lock import locked
from ..workspace.removed import FOLDER, Bin
from .folders import MARKER, PERSON_FILE, overflow_of, shelf
from .notes import Notes

MAX_BYTES = 10_000_000


@dataclass(frozen=True, slots=True)
class EarlierNotes:
    """Some of these files. Commands can write in their folder, so no link is followed. Every method blocks."""

    paths: tuple[Path, ...]

    @classmethod
    def of(cls, home: Path, agent: str, instance_id: str) -> Self:
        shelves = (shelf(home.resolve(), agent, instance_id, in_workspace=choice) for choice in (True, False))
        return cls(tuple(path for folder in shelves for path in _markdown_in(folder)))

    @classmethod
    def removed(cls, home: Path, notes: Notes) -> Self:
        """The files that went from beside these notes, and can still be put back."""
        kept = (real(one.path.parent) / one.path.name for one in Bin(home, notes.path.parent).held())
        return cls(tuple(path for path in kept if not path.is_symlink()))

    def __or__(self, other: Self) -> Self:
        return type(self)((*self.paths, *other.paths))

    @property
    def title(self) -> str:
        kinds = {"removed" if FOLDER in path.parts else "imported" for path in self.paths}
        return f"{' and '.join(sorted(kinds))} notes".capitalize()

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


def _markdown_in(folder: Path) -> Iterator[Path]:
    if folder.resolve() != folder or not os.path.lexists(folder / MARKER):
        return
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in sorted(names)):
            if path.suffix.lower() == ".md" and path != folder / FILE and path.is_file() and not path.is_symlink():
                yield path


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
