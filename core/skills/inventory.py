"""Every skill and command of every agent, loaded or not: where it is, what hides it, and whether it can be changed."""

import os
import stat
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ...skills.find import BUNDLED
from ...skills.format import FILE, NAME, Skill, parse, parse_command
from ...skills.layout import CLAUDE_FOLDER
from ..agents.spec import AgentSpec
from ..sandbox.private import links_to
from ..sandbox.view import real
from ..secrets.scrubbing import storable
from ..workspace.removed import Bin, Removed
from .library import Library, Place


@dataclass(frozen=True, slots=True)
class Source:
    """A folder of skills or commands, with who has them."""

    id: str
    place: Place
    rank: int
    """Of two skills with one name, that with the lower rank counts."""
    top: Path
    """The folder's path, with no link in it but those within its owner's folder."""
    bounds: tuple[Path, ...]
    """The `top` of each of its owner's sources. A link among these leads nowhere else."""
    agent: AgentSpec | None = None
    """None if every agent has it."""
    instance: Path | None = None
    """The folder of the one instance that has it, if that is so."""

    def covers(self, other: "Source") -> bool:
        """Whether everyone who has the other's skills has these too."""
        if self.instance:
            return self.instance == other.instance
        return self.agent is None or self.agent is other.agent

    def overrides(self, other: "Source") -> bool:
        """Whether, for anyone, a skill here takes the place of its namesake there."""
        return self.rank < other.rank and (self.covers(other) or other.covers(self))

    def holds(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.bounds))


@dataclass(frozen=True, slots=True)
class Entry:
    """A file that is a skill or a command, is meant as one, or is about to be written as one."""

    source: Source
    relative: Path
    skill: Skill | None = None
    problem: str = ""
    """Why it is not loaded."""

    @property
    def id(self) -> str:
        """A byte that is not UTF-8 is replaced, since no address could hold it."""
        return storable(f"{self.source.id}/{self.relative.as_posix()}")

    @property
    def file(self) -> Path:
        return self.source.top / self.relative

    @property
    def has_folder(self) -> bool:
        return not self.source.place.has_commands and self.relative.name == FILE and len(self.relative.parts) > 1

    @property
    def whole(self) -> Path:
        """What goes when it is removed."""
        return self.file.parent if self.has_folder else self.file

    @property
    def name(self) -> str:
        return self.skill.name if self.skill else self.whole.name.removesuffix(".md")

    def parsed(self, text: str) -> Skill:
        """What the loader would make of this text in its file. Raises `SkillError`."""
        root = self.source.place.root
        if self.source.place.has_commands:
            return parse_command(text, root / self.relative, root)
        return parse(text, (root / self.relative).parent, for_claude=root.parent.name == CLAUDE_FOLDER)


@dataclass(frozen=True, slots=True)
class Reach:
    """Where an entry's links led when they were judged. Its paths are real, so no link need be followed again."""

    file: Path
    folder: Path
    whole: Path | None
    """What to remove, which may be a link. None if it can't be removed."""
    closed: str = ""
    """Why nothing of it may be read."""
    read_only: str = ""
    """Why it can't be changed in place."""


@dataclass(frozen=True, slots=True)
class Inventory:
    """Looks through all the folders of a `Library`. Every method blocks."""

    library: Library

    def sources(self, also: Collection[Path] = ()) -> list[Source]:
        """In the order in which they count. Of instances, those that have skills, and those with these folders."""
        agents, shared = self.library.agents.values(), self.library.places(None)
        own = [source for agent in agents for source in self._of_agent(agent)]
        learned = [source for agent in agents for source in _of_instances(agent, also)]
        first_rank, home = max((source.rank for source in own), default=0) + 1, real(self.library.home)
        tops = [home / place.root.name if place.owner == "home" else place.root for place in shared]
        for rank, (place, top) in enumerate(zip(shared, tops, strict=True), first_rank):
            own.append(Source(f"home/{top.name}" if place.owner == "home" else "bundled", place, rank, top, (*tops,)))
        return [*learned, *own]

    def _of_agent(self, agent: AgentSpec) -> list[Source]:
        if agent.dir is None:
            return []
        folder, places = real(agent.dir), self.library.places(agent)
        own = {place.root.relative_to(agent.dir): place for place in places if place.owner == "agent"}
        bounds = tuple(folder / relative for relative in own)
        return [
            Source(f"agent/{agent.name}/{relative.as_posix()}", place, rank, folder / relative, bounds, agent)
            for rank, (relative, place) in enumerate(own.items(), 1)
        ]

    def entries(self, source: Source) -> list[Entry]:
        root, survey = source.place.root, self.library.in_place(source.place)
        found = [Entry(source, skill.file.relative_to(root), skill) for skill in survey.skills.values()]
        for copy in survey.copies:
            found.append(Entry(source, copy.file.relative_to(root), problem=f"It only repeats {copy.name}."))
        found += (Entry(source, one.path.relative_to(root), problem=f"{one.why} {one.fix}") for one in survey.unused)
        if source.place.owner != "agent":
            return found
        return [Entry(source, one.relative, problem=why) if (why := self._why_refused(one)) else one for one in found]

    def entry(self, sources: list[Source], entry_id: str) -> Entry | None:
        """The one that has this id, or else a blank one if a new skill or command could have it."""
        source = next((source for source in sources if entry_id.startswith(f"{source.id}/")), None)
        if source is None:
            return None
        entries, relative = self.entries(source), entry_id.removeprefix(f"{source.id}/")
        if found := next((entry for entry in entries if entry.id == entry_id), None):
            return found
        ending = ".md" if source.place.has_commands else f"/{FILE}"
        name = relative.removesuffix(ending)
        if source.place.has_commands:
            is_free = name.lower() != "readme"
        else:  # Nothing below a skill's folder is searched for further skills.
            is_free = not any(entry.relative.parts[:1] in ((name,), (FILE,)) for entry in entries)
        return Entry(source, Path(relative)) if relative.endswith(ending) and NAME.fullmatch(name) and is_free else None

    def reach(self, entry: Entry) -> Reach:
        source, file, folder = entry.source, real(entry.file), real(entry.file.parent)
        above = real(entry.whole.parent)
        may_remove = source.holds(above) or (source.agent is None and self._is_owners_link(entry.whole.parent))
        may_remove = may_remove and _is_writable(above) and not above.is_relative_to(BUNDLED)
        leaves = not (source.holds(file) and source.holds(folder))
        closed = read_only = ""
        if leaves and not self._is_owners_link(entry.file):
            closed = f"A link in a workspace leads to {file}. A command may have made it, so it is not opened here."
        elif source.place.owner == "agent":
            closed = self._why_refused(entry)
        if file.is_relative_to(BUNDLED):
            read_only = "It comes with Sayso, and an upgrade would replace it."
        elif leaves and source.agent:
            read_only = f"It is a link to {file}, outside the agent's own skills."
        else:
            read_only = why_read_only(file)
        return Reach(file, folder, above / entry.whole.name if may_remove else None, closed, read_only)

    def takes_new(self, source: Source) -> bool:
        """Whether a skill or command can be written into it."""
        reach = self.reach(Entry(source, Path("new.md" if source.place.has_commands else f"new/{FILE}")))
        return not (reach.closed or reach.read_only)

    def bin_of(self, source: Source) -> Bin:
        return Bin(self.library.home, source.instance or self.library.home)

    def removed(self) -> list[Removed]:
        """The latest comes first."""
        home = self.library.home
        held = (one for folder in (home, *home.glob("instances/*/*/")) for one in Bin(home, folder).held())
        return sorted(held, key=lambda one: -one.at)

    def _why_refused(self, entry: Entry) -> str:
        """The loader's reason not to follow a link in an agent's folder."""
        assert entry.source.agent is not None
        why = self.library.private.why_no_skill(entry.source.place.root / entry.relative, entry.source.agent)
        return why and f"It is a link to a file that is not read, since {why}."

    def _is_owners_link(self, path: Path) -> bool:
        links = links_to(path)
        return bool(links) and not any(map(self.library.private.is_in_a_workspace, links))


def _of_instances(agent: AgentSpec, also: Collection[Path]) -> list[Source]:
    folders = {skills.parent for skills in agent.instances.glob("*/skills")}
    folders.update(folder for folder in also if folder.parent == agent.instances)
    return [_learned(agent, folder) for folder in sorted(folders)]


def _learned(agent: AgentSpec, folder: Path) -> Source:
    top = real(folder) / "skills"
    return Source(
        f"learned/{agent.name}/{folder.name}", Place(folder / "skills", "learned"), 0, top, (top,), agent, folder
    )


def why_read_only(file: Path) -> str:
    """Empty if the file can be replaced, or made."""
    return "" if _is_writable(file) and _is_writable(file.parent) else "The file or its folder is read-only."


def _is_writable(path: Path) -> bool:
    """Of a path that isn't there, whether it could be made. A mode that forbids it counts even for root."""
    present = next(found for found in (path, *path.parents) if os.path.exists(found))
    any_write = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return os.access(present, os.W_OK) and bool(present.stat().st_mode & any_write)
