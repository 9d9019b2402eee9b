"""All skills and commands as the console lists them, each with those that it hides or that hide it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ....core.agents.spec import folder_name
from ....core.contracts.sessions import Session
from ....core.skills.inventory import Entry, Inventory, Source
from ....core.skills.spellings import commands_for
from ....core.text.markup import clip
from ...daemon.app import App

Mask = Callable[[str], str]

_NAMESAKES_LISTED = 10
_REMOVED_LISTED = 100
_CHATS_OFFERED = 50
"""So many of the latest instances can be given a first skill of their own."""
_DESCRIPTION = 300
"""The characters of a description that are shown."""


@dataclass(frozen=True, slots=True)
class SkillList:
    """What the folders held a moment ago. Every method blocks."""

    app: App
    inventory: Inventory
    sources: list[Source]
    entries: list[Entry]
    """By name, and namesakes in the order in which they count."""
    loaded: dict[str, list[Entry]]
    """By name, those that can be read as skills."""
    sessions: dict[Path, Session]
    """By the folder of an instance, one of its sessions."""

    @classmethod
    def read(cls, app: App, inventory: Inventory, sessions: list[Session]) -> Self:
        """`sessions` has the latest first."""
        agents, by_folder = app.engine.agents, dict[Path, Session]()
        for session in sessions:
            if session.agent in agents:
                by_folder.setdefault(agents[session.agent].instances / folder_name(session.instance_id), session)
        sources = inventory.sources(list(by_folder)[:_CHATS_OFFERED])
        found = (entry for source in sources for entry in inventory.entries(source))
        entries = sorted(found, key=lambda entry: (entry.name.casefold(), entry.source.rank))
        loaded: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.skill:
                loaded[entry.name].append(entry)
        return cls(app, inventory, sources, entries, dict(loaded), by_folder)

    def session_of(self, source: Source) -> Session | None:
        return self.sessions.get(source.instance) if source.instance else None

    def chat_of(self, source: Source) -> str:
        """The instance that learned its skills, as `AGENT/ID` or else `AGENT/FOLDER`. Empty for other sources."""
        if session := self.session_of(source):
            return session.instance
        return "/".join(source.instance.parts[-2:]) if source.instance else ""

    def readers(self, source: Source) -> list[str]:
        """The scopes whose prompts may list its skills. Links and shared folders can give them to any agent."""
        session = self.session_of(source)
        return [session.instance] if session else list(self.app.engine.agents)

    def matching(self, mask: Mask, text: str, chats: set[str], agent: str, origin: str) -> list[Entry]:
        """`chats` are those whose name holds the text. An empty filter lets all pass."""

        def holds_text(words: str) -> bool:
            return text.casefold() in mask(words).casefold()

        def passes(entry: Entry) -> bool:
            source = entry.source
            if agent and source.agent and source.agent.name != agent:
                return False
            if origin and origin != self._origin(source) and (origin != "broken" or entry.skill):
                return False
            if not text or self.chat_of(source) in chats:
                return True
            in_description = entry.skill and holds_text(entry.skill.description) and self._description(entry)
            return bool(in_description) or holds_text(entry.name)

        return list(filter(passes, self.entries))

    def page(self, mask: Mask, entries: list[Entry]) -> dict[str, Any]:
        removed = self.inventory.removed()
        shared = (source for source in self.sources if not source.instance)
        return {
            "rows": [self.row(mask, entry) for entry in entries],
            "agents": list(self.app.engine.agents),
            "places": [self.place(source) for source in shared if self.inventory.takes_new(source)],
            "removed": [
                {"id": one.id, "name": mask(one.origin.name), "from": mask(str(one.origin.parent)), "at": one.at}
                for one in removed[:_REMOVED_LISTED]
            ],
            "more_removed": max(len(removed) - _REMOVED_LISTED, 0),
            "kept_for": self.app.settings.undo.keep,
        }

    def row(self, mask: Mask, entry: Entry) -> dict[str, Any]:
        source, skill, reach = entry.source, entry.skill, self.inventory.reach(entry)
        namesakes = self.loaded.get(entry.name, []) if skill else []
        hiding = [other for other in namesakes if other.source.overrides(source)]
        hidden = [other for other in namesakes if source.overrides(other.source)]
        command = next(iter(commands_for([skill] if skill else [], self.app.commands.commands)), "")
        return {
            "id": entry.id,
            "name": mask(entry.name),
            "description": clip(mask(self._description(entry)), _DESCRIPTION),
            "command": mask(command),
            "place": self.place(source),
            "problem": mask((reach.closed or entry.problem) if entry.problem else ""),
            "renamed_from": mask(skill.declared) if skill and skill.declared != skill.name else "",
            "is_read_only": bool(reach.closed or reach.read_only),
            "is_hidden": self._is_hidden_for_all(source, [other.source for other in hiding]),
            "hidden_by": self._some_of(hiding),
            "hides": self._some_of(hidden),
        }

    def place(self, source: Source) -> dict[str, Any]:
        return {
            "id": source.id,
            "origin": self._origin(source),
            "agent": source.agent.name if source.agent else "",
            "chat": self.chat_of(source),
            "folder": "/".join(source.top.parts[-2:]) if source.place.owner == "agent" else "",
            "has_commands": source.place.has_commands,
        }

    def _is_hidden_for_all(self, source: Source, hiding: list[Source]) -> bool:
        agents = {other.agent.name for other in hiding if other.agent and not other.instance}
        return agents == self.app.engine.agents.keys() or any(other.covers(source) for other in hiding)

    def _origin(self, source: Source) -> str:
        """An agent's folder in which commands work is called a workspace."""
        is_shared = source.place.owner == "agent" and self.inventory.library.private.is_in_a_workspace(source.top)
        return "workspace" if is_shared else source.place.owner

    def _description(self, entry: Entry) -> str:
        return entry.skill.description if entry.skill and not self.inventory.reach(entry).closed else ""

    def _some_of(self, entries: list[Entry]) -> dict[str, Any]:
        listed = [{"id": entry.id, "place": self.place(entry.source)} for entry in entries[:_NAMESAKES_LISTED]]
        return {"listed": listed, "more": len(entries) - len(listed)}
