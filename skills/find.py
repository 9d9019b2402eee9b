"""Finds the skills and commands under a folder, and the files of a skill."""

import itertools
import logging
import os
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .format import FILE, Skill, SkillError, as_name, parse, parse_command, read_text
from .layout import CLAUDE_FOLDER, IN_HOME, is_checkouts

log = logging.getLogger(__name__)

BUNDLED = Path(__file__).resolve().parent / "bundled"
MAX_DEPTH = 5
SKIPPED = frozenset({".git", ".venv", "node_modules", "__pycache__", ".DS_Store"})
STAGING = ".sayso-"
"""Starts the name of a file or folder that is still being written."""
PLUGIN_COPY = ".plugin"
"""The folder in an added skill that has a copy of the plug-in which it came from."""
_MANIFEST = ".claude-plugin"


@dataclass(frozen=True, slots=True)
class Unused:
    """A file that looks meant for Sayso, and is not used as its author would expect."""

    path: Path
    why: str
    fix: str

    @classmethod
    def link(cls, path: Path, reason: str) -> "Unused":
        """For a link to a file that may not be read. `reason` is a clause."""
        return cls(path, f"It is a link to a file that is not read, since {reason}.", "Put a copy in the link's place.")


@dataclass(slots=True)
class Survey:
    """What a folder holds. Each file is in `skills`, `unused` or `copies`."""

    skills: dict[str, Skill] = field(default_factory=dict)
    """By name. Of several with one name, the first in alphabetical order keeps it, and the others get longer ones."""
    unused: list[Unused] = field(default_factory=list)
    copies: list[Skill] = field(default_factory=list)
    """Those that say the same as one in `skills`."""


class Finder:
    """Reads a skill again only when its file has changed, so a broken one is reported once."""

    def __init__(self) -> None:
        self._read: dict[Path, tuple[tuple[int, ...], Skill | Unused]] = {}

    def find(self, root: Path) -> dict[str, Skill]:
        return self.survey(root).skills

    def survey(self, root: Path, *, to_add: bool = False) -> Survey:
        """The skills under `root`. With `to_add`, it may be any part of a repository, and not a folder of skills."""
        found: list[Skill | Unused] = []
        for file in _skill_files(str(root), MAX_DEPTH):
            if isinstance(file, Unused):
                found.append(file)
                continue
            for_claude = _is_claudes(file) if to_add else root.parent.name == CLAUDE_FOLDER
            skill = self._load(file, partial(parse, folder=file.parent, for_claude=for_claude))
            if isinstance(skill, Skill) and "CLAUDE_PLUGIN_ROOT" in skill.body:
                skill = replace(skill, plugin=_plugin_of(file, None if to_add else root))
            found.append(skill)
        return _sorted_out(found, root)

    def survey_commands(self, root: Path) -> Survey:
        found = [self._load(file, partial(parse_command, file=file, root=root)) for file in markdown_files(root)]
        return _sorted_out(found, root)

    def _load(self, file: Path, parser: Callable[[str], Skill]) -> Skill | Unused:
        try:
            stat = os.stat(file)
            stamp: tuple[int, ...] = (stat.st_ino, stat.st_ctime_ns, stat.st_size)
        except OSError:
            stamp = ()
        if file not in self._read or self._read[file][0] != stamp:
            try:
                self._read[file] = stamp, parser(read_text(file))
            except SkillError as error:
                log.warning("Skipped the skill %s: %s", file, error)
                self._read[file] = stamp, Unused(file, str(error), "Mend the file.")
        return self._read[file][1]


def _sorted_out(found: list[Skill | Unused], root: Path) -> Survey:
    survey = Survey(unused=[one for one in found if isinstance(one, Unused)])
    namesakes: dict[str, list[Skill]] = {}
    for skill in (one for one in found if isinstance(one, Skill)):
        earlier = namesakes.setdefault(skill.name, [])
        is_copy = any(says_the_same(skill, other) for other in earlier)
        (survey.copies if is_copy else earlier).append(skill)
    for name, (first, *others) in namesakes.items():
        survey.skills[name] = first
        for skill in others:
            place = skill.file.with_suffix("") if skill.is_command else skill.folder
            longer = longer_name(name, place.relative_to(root), {*namesakes, *survey.skills})
            survey.skills[longer] = replace(skill, name=longer)
    return survey


def says_the_same(one: Skill, other: Skill) -> bool:
    return (one.description, one.body) == (other.description, other.body)


def longer_name(name: str, place: Path, taken: Container[str]) -> str:
    """A free name for the second of two that share one, from the nearest part of its path that tells them apart."""
    parts = (as_name(part) for part in reversed(place.parts))
    telling = (part for part in parts if part and part != name and part not in IN_HOME)
    by_place = (part if name in part else f"{part}-{name}" for part in telling)
    numbered = (f"{name[:58]}-{number}" for number in itertools.count(2))
    return next(longer for longer in itertools.chain(by_place, numbered) if longer not in taken and len(longer) <= 64)


def _is_claudes(file: Path) -> bool:
    return CLAUDE_FOLDER in file.parts or any(os.path.isdir(folder / _MANIFEST) for folder in _near(file))


def _plugin_of(file: Path, within: Path | None) -> Path | None:
    if os.path.isdir(file.parent / PLUGIN_COPY):
        return file.parent / PLUGIN_COPY
    folders = (folder for folder in _near(file) if within is None or folder.is_relative_to(within))
    return next((folder for folder in folders if os.path.isdir(folder / _MANIFEST)), None)


def _near(file: Path) -> list[Path]:
    """The folders that could be the top of the file's plug-in, as in `skills/CATEGORY/NAME/SKILL.md`."""
    return list(file.parents[:4])


def _skill_files(folder: str, depth: int) -> Iterator[Path | Unused]:
    if os.path.lexists(os.path.join(folder, FILE)):
        yield Path(folder, FILE)
        return
    if not os.path.isdir(folder):
        if os.path.islink(folder) and not os.path.exists(folder):
            yield Unused(Path(folder), "It is a link to nothing.", "Mend the link, or remove it.")
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        log.warning("Skipped the skills in %s: %s.", folder, error.strerror)
        yield Unused(Path(folder), f"It can't be read: {error.strerror}.", "Mend its permissions.")
        return
    for name in names:
        path = os.path.join(folder, name)
        if name.lower() in ("skill.md", "skill.md.txt", "skill.md.md"):
            yield Unused(Path(path), f"A skill's file must be named {FILE}.", "Rename it.")
        elif depth and name not in SKIPPED and not name.startswith(STAGING) and not is_checkouts(path):
            yield from _skill_files(path, depth - 1)


def markdown_files(root: Path) -> list[Path]:
    """The Markdown files in a folder and its subfolders, but for READMEs and hidden ones. The shallowest come first."""
    found: list[Path] = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # A link has led back to it.
            folders.clear()
            continue
        seen.add(real)
        goes_deeper = len(Path(parent).relative_to(root).parts) < MAX_DEPTH
        folders[:] = sorted(name for name in folders if goes_deeper and name not in SKIPPED and name[0] != ".")
        wanted = (name for name in names if name.lower().endswith(".md") and name.lower() != "readme.md")
        found += (Path(parent, name) for name in wanted if name[0] != ".")
    return sorted(found, key=lambda path: (len(path.parts), path))


def files(folder: Path) -> list[str]:
    """A skill's files, relative to its folder. A link that leads out of the folder is not one of them."""
    found, real = [], folder.resolve()
    for parent, folders, names in os.walk(folder):
        folders[:] = _not_skipped(folders)
        for path in (Path(parent, name) for name in _not_skipped(names)):
            if path.is_file() and path.resolve().is_relative_to(real):
                found.append(path.relative_to(folder).as_posix())
    return found


def _not_skipped(names: list[str]) -> list[str]:
    return sorted(name for name in names if name not in SKIPPED and not name.startswith(STAGING))
