"""Finds the skills under a folder, and the files of a skill."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from .format import FILE, Skill, SkillError, load

log = logging.getLogger(__name__)

BUNDLED = Path(__file__).resolve().parent / "bundled"
MAX_DEPTH = 5
SKIPPED = frozenset({".git", ".venv", "node_modules", "__pycache__", ".DS_Store"})
STAGING = ".sayso-"
"""Starts the name of a file or folder that is still being written."""


class Finder:
    """Reads a skill again only when its file has changed, so a broken one is reported once."""

    def __init__(self) -> None:
        self._read: dict[str, tuple[tuple[int, ...], Skill | None]] = {}

    def find(self, root: Path) -> dict[str, Skill]:
        """By name. Of two with one name, the first in alphabetical order counts."""
        found: dict[str, Skill] = {}
        for folder in _folders(str(root), MAX_DEPTH):
            if skill := self._load(folder):
                found.setdefault(skill.name, skill)
        return found

    def _load(self, folder: str) -> Skill | None:
        path = os.path.join(folder, FILE)
        try:
            stat = os.stat(path)
            stamp: tuple[int, ...] = (stat.st_ino, stat.st_ctime_ns, stat.st_size)
        except OSError:
            stamp = ()
        if folder not in self._read or self._read[folder][0] != stamp:
            try:
                self._read[folder] = stamp, load(Path(folder))
            except SkillError as error:
                log.warning("Skipped the skill %s: %s", path, error)
                self._read[folder] = stamp, None
        return self._read[folder][1]


def _folders(folder: str, depth: int) -> Iterator[str]:
    if os.path.lexists(os.path.join(folder, FILE)):
        yield folder
    elif depth and os.path.isdir(folder):
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            log.warning("Skipped the skills in %s: %s.", folder, error.strerror)
            return
        for name in names:
            if name not in SKIPPED and not name.startswith(STAGING):
                yield from _folders(os.path.join(folder, name), depth - 1)


def files(folder: Path) -> list[str]:
    """A skill's files, relative to its folder. A link that leads out of the folder is not one of them."""
    found, real = [], folder.resolve()
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - SKIPPED)
        for path in (Path(parent, name) for name in sorted(set(names) - SKIPPED)):
            if path.is_file() and path.resolve().is_relative_to(real):
                found.append(path.relative_to(folder).as_posix())
    return found
