"""Which skills a session has, and how one enters a prompt or a turn."""

import difflib
import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...skills.find import BUNDLED, Finder, Survey, Unused, says_the_same
from ...skills.format import Skill
from ...skills.layout import IN_HOME, folders_of
from ...skills.placeholders import Setting
from ..agents.spec import AgentSpec, folder_name
from ..contracts.inbox import Ask
from ..contracts.sessions import Session
from ..contracts.tools import ToolError
from ..contracts.turns import Turn
from ..sandbox.private import Private
from ..tasks.subagents import Subagent, Subagents
from ..text.markup import clip
from .starting import start

MAX_INDEX = 12_000
"""Characters of the prompt's index, beyond which descriptions are cut shorter, and then left out."""
_FRAME = 300  # The part of that which the heading and the last line take.
_SEARCH = "Give skill_view a word as the name to search them all, or * to list them all."


@dataclass(frozen=True, slots=True)
class Place:
    """A folder that may hold skills."""

    root: Path
    owner: Literal["learned", "agent", "home", "bundled"]
    has_commands: bool = False
    """Each Markdown file in it is a skill."""


class Library:
    """Finds the skills that a session can use, in all the folders that may hold some."""

    def __init__(self, home: Path, agents: Mapping[str, AgentSpec]) -> None:
        self.home, self.shared = home, home / IN_HOME["skills"]
        self.finder = Finder()
        self.agents = agents
        self.lock = home / "locks" / "skills"
        """The file that is locked while any skill changes."""

    def learned(self, session: Session) -> Path:
        """Beside the instance's workspace, where no file tool or command can write."""
        return self.agents[session.agent].instances / folder_name(session.instance_id) / "skills"

    def places(self, agent: AgentSpec | None) -> list[Place]:
        """Where an agent's skills are, but for learned ones. An earlier one hides a later one of the same name."""
        places = []
        if agent and agent.dir:
            places += [Place(root, "agent") for root in folders_of(agent.dir, "skills")]
            places += [Place(root, "agent", has_commands=True) for root in folders_of(agent.dir, "commands")]
        commands = Place(self.home / IN_HOME["commands"], "home", has_commands=True)
        return [*places, Place(self.shared, "home"), commands, Place(BUNDLED, "bundled")]

    def in_place(self, place: Place) -> Survey:
        return self.finder.survey_commands(place.root) if place.has_commands else self.finder.survey(place.root)

    def survey(self, agent: AgentSpec | None, *, with_commands: bool = True) -> Survey:
        """The skills that all of an agent's instances have, and the files that it can't use as they are."""
        found, private = Survey(), self.private
        for place in self.places(agent):
            if place.has_commands and not with_commands:
                continue
            here = self.in_place(place)
            found.unused += here.unused
            for name, skill in here.skills.items():
                # An agent's folder may be a workspace too, so a link in it must not open Sayso's own files.
                why = private.why_no_skill(skill.file, agent) if agent and place.owner == "agent" else ""
                if why:
                    found.unused.append(Unused.link(skill.file, why))
                    continue
                first = found.skills.setdefault(name, skill)
                if place.owner != "bundled" and not says_the_same(first, skill):
                    why = f"{first.file} takes its place, as both are named {name}."
                    found.unused.append(Unused(skill.file, why, "To have both, rename one."))
                elif name != skill.declared:
                    why = f"It goes by {name}, since {here.skills[skill.declared].file} is named {skill.declared}."
                    found.unused.append(Unused(skill.file, why, "Give it a name of its own."))
        return found

    @property
    def private(self) -> Private:
        return Private.of(self.home, self.agents.values())

    def skills(self, session: Session) -> dict[str, Skill]:
        agent = self.agents.get(session.agent)
        learned = self.finder.find(self.learned(session)) if agent else {}
        return learned | {name: skill for name, skill in self.survey(agent).skills.items() if name not in learned}

    def readable(self, session: Session) -> list[Path]:
        """The folders that hold this session's skills, as few as will do."""
        learned = [self.learned(session)] if session.agent in self.agents else []
        roots = [root.resolve() for root in (*learned, self.shared, BUNDLED) if root.is_dir()]
        skills = self.survey(self.agents.get(session.agent), with_commands=False).skills.values()
        folders = [skill.folder.resolve() for skill in skills]
        # A plug-in counts only if the skill really lies in it, since a link could lead to any folder.
        folders += [s.plugin.resolve() for s in skills if s.plugin and s.plugin.resolve() in s.file.resolve().parents]
        return [*roots, *(folder for folder in folders if not any(map(folder.is_relative_to, roots)))]

    def named(self, session: Session, name: str) -> Skill | None:
        name, skills = name.strip().lower().removeprefix("/"), self.skills(session)
        return skills.get(name) or next((skill for skill in skills.values() if name in skill.aliases), None)

    def setting(self, session: Session) -> Setting:
        agent = self.agents.get(session.agent)
        if agent is None:
            raise ToolError(f"The agent {session.agent} is no longer configured.")
        return Setting(session.id, agent.workspace_of(session), agent.dir)

    def skill(self, session: Session, name: str) -> Skill:
        if found := self.named(session, name):
            return found
        raise ToolError(self._missing(session, name))

    def search(self, session: Session, query: str) -> str:
        """The skills whose name or description has every word. So a model finds what the index leaves out."""
        words = query.lower().replace("*", " ").split()
        entries = (_entry(skill) for skill in self.skills(session).values() if skill.indexed)
        matches = [entry for entry in entries if all(word in entry.lower() for word in words)]
        if not matches:
            return self._missing(session, query)
        return "\n".join([f"Skills that match {clip(query, 100)!r} (load one by its name):", *matches])

    def _missing(self, session: Session, name: str) -> str:
        near = difflib.get_close_matches(name[:100], self.skills(session), 20, 0)
        return f"There is no skill named {clip(name, 100)!r}. The closest are: {', '.join(near)}."

    def installed(self, name: str) -> Skill | None:
        found = self.finder.find(self.shared).get(name)
        return found if found and found.folder != self.shared else None

    def target(self, name: str) -> Path:
        """Where in home's skills one of this name goes."""
        if replaced := self.installed(name):
            return replaced.folder
        # A category or another skill may have taken the folder's name.
        folders = (self.shared / (f"{name}-{number}" if number > 1 else name) for number in itertools.count(1))
        return next(folder for folder in folders if not os.path.lexists(folder))

    def index(self, session: Session) -> str:
        skills = [skill for skill in self.skills(session).values() if skill.indexed]
        if not skills:
            return ""
        heading = "Skills (load one with skill_view when it fits)"
        if len(whole := "\n".join([f"{heading}:", *map(_entry, skills)])) <= MAX_INDEX:
            return whole
        for length in (1024, 300, 100):
            lines = (f"- {skill.name}: {clip(skill.description, length)}" for skill in skills)
            if len(short := "\n".join([f"{heading}:", *lines, f"[… marks a cut. {_SEARCH}]"])) <= MAX_INDEX:
                return short
        sizes = itertools.accumulate(len(skill.name) + 2 for skill in skills)
        names = [skill.name for skill, size in zip(skills, sizes, strict=True) if size <= MAX_INDEX - _FRAME]
        gap = f"[These are {len(names):,} of {len(skills):,} skills, without their descriptions. {_SEARCH}]"
        return f"{heading}:\n{', '.join(names)}\n{gap}"

    def ask(self, session: Session, turn: Turn, name: str, request: str, arguments: str) -> Ask:
        """`turn`, set to follow a skill. Raises `ToolError` if the session has none of that name.

        `arguments` are the requester's own words in `request`. Nobody else's may reach the skill's text or commands.
        """
        skill, setting, subagent = self.skill(session, name), self.setting(session), Subagent()
        if skill.subagent:
            subagents = Subagents.of(self.agents[session.agent], self.private)
            if subagents.has(skill.subagent):  # A skill is often added without the subagents of its repository.
                subagent = subagents.named(skill.subagent)
        return start(skill, subagent, setting, turn, request, arguments)


def _entry(skill: Skill) -> str:
    return f"- {skill.name}: {' '.join(skill.description.split())}"
