"""Which skills a session has, and how one enters a prompt or a turn."""

import difflib
import itertools
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...skills.find import BUNDLED, Finder, files
from ...skills.format import FILE, Skill
from ..agents.spec import AgentSpec, folder_name
from ..contracts.inbox import Ask
from ..contracts.journal import Notice, Said
from ..contracts.sessions import Session
from ..contracts.tools import ToolError
from ..contracts.turns import Turn
from ..text.markup import clip

MAX_INDEX = 12_000
"""Characters of the prompt's index, beyond which descriptions are cut shorter, and then left out."""
_FRAME = 300  # The part of that which the heading and the last line take.
_FILES_LISTED = 100
_SEARCH = "Give skill_view a word as the name to search them all, or * to list them all."


class Library:
    """Finds the skills that a session can use, in all the folders that may hold some."""

    def __init__(self, home: Path, agents: Mapping[str, AgentSpec]) -> None:
        self.home, self.shared = home, home / "skills"
        self.finder = Finder()
        self.agents = agents

    def learned(self, session: Session) -> Path:
        """Beside the instance's workspace, where no file tool or command can write."""
        return self.agents[session.agent].instances / folder_name(session.instance_id) / "skills"

    def places(self, session: Session) -> dict[str, Path]:
        """The folders to look in. An earlier one's skill hides a later one's of the same name."""
        agent = self.agents.get(session.agent)
        learned = {"learned": self.learned(session)} if agent else {}
        own = {"agent": agent.dir / ".agents" / "skills"} if agent and agent.dir else {}
        return learned | own | {"home": self.shared, "bundled": BUNDLED}

    def skills(self, session: Session) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        for place, root in self.places(session).items():
            for name, skill in self.finder.find(root).items():
                if place != "agent" or not self._leads_home(skill.folder, root):
                    found.setdefault(name, skill)
        return found

    def _leads_home(self, folder: Path, root: Path) -> bool:
        """An agent's folder may be a workspace too, so a link in it must not open Sayso's own files."""
        real, home = folder.resolve(), self.home.resolve()
        meant = (self.shared.resolve(), root.parents[1].resolve() / ".agents")
        return home.is_relative_to(real) or (real.is_relative_to(home) and not any(map(real.is_relative_to, meant)))

    def readable(self, session: Session) -> list[Path]:
        """The folders that hold this session's skills, as few as will do."""
        roots = [root.resolve() for place, root in self.places(session).items() if place != "agent" and root.is_dir()]
        folders = (skill.folder.resolve() for skill in self.skills(session).values())
        return [*roots, *(folder for folder in folders if not any(map(folder.is_relative_to, roots)))]

    def named(self, session: Session, name: str) -> Skill | None:
        return self.skills(session).get(name.strip().lower().removeprefix("/"))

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

    def ask(self, session: Session, turn: Turn, name: str, request: str = "") -> Ask:
        """`turn`, set to follow a skill. Raises `ToolError` if the session has none of that name."""
        skill = self.skill(session, name)
        if skill.allowed_tools is not None:
            allowed = {"skill_view", *skill.allowed_tools}
            turn = replace(turn, tools=tuple(sorted(allowed if turn.tools is None else allowed & set(turn.tools))))
        text = instructions(replace(skill, body=skill.body.replace("$ARGUMENTS", "(the request below)")))
        notice = Notice(f"Follow the skill {skill.name} for the next message.\n\n{text}")
        return Ask(turn, (notice, Said(turn.person, request or f"Use the skill {skill.name}.")))


def _entry(skill: Skill) -> str:
    return f"- {skill.name}: {' '.join(skill.description.split())}"


def instructions(skill: Skill) -> str:
    return skill.body + listing(skill)


def listing(skill: Skill) -> str:
    if not (others := [name for name in files(skill.folder) if name != FILE]):
        return ""
    more = f", and {len(others) - _FILES_LISTED} more" if len(others) > _FILES_LISTED else ""
    return (
        f"\n\n[This skill's folder is {skill.folder.resolve()}, which commands can read. "
        f"skill_view's `file` shows: {', '.join(others[:_FILES_LISTED])}{more}]"
    )
