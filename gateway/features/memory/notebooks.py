"""All that is remembered of each chat and person, as the console lists it."""

import asyncio
import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....core.contracts.sessions import Session
from ....core.memory.earlier import EarlierNotes
from ....core.memory.folders import (
    INSTANCE_FILE,
    PERSON_FILE,
    could_be_notes,
    folders_of_notes,
    notes_lock,
    notes_of_person,
)
from ....core.memory.notes import Notes
from ....core.secrets.scrubbing import storable
from ....core.workspace.removed import Bin
from ....skills.format import SkillError, read_text
from ...access.people import ADMITTED
from ...console.editor.instances import known_instances
from ...daemon.app import App
from .catalogue import Catalogue, NamedNotes


@dataclass(frozen=True, slots=True)
class Notebook:
    """One file of notes, which need not exist yet, with its imported and removed files. Every method blocks."""

    home: Path
    notes: Notes
    owner_id: str
    """The id of the instance or the person. If nothing tells it any more, the name of the folder."""
    agent: str = ""
    """Empty for the notes on a person, which all agents share."""
    session: Session | None = None
    """One whose prompt holds the notes. The secrets of its workspace are masked."""
    is_known: bool = True
    """Whether the config or a session tells whose it is."""

    @property
    def id(self) -> str:
        return "/".join(self.notes.path.parts[-3:-1] if self.is_personal else self.notes.path.parts[-4:-1])

    @property
    def whose(self) -> str:
        """The person's id, or the instance as `AGENT/ID`."""
        return f"{self.agent}/{self.owner_id}" if self.agent else self.owner_id

    @property
    def instance(self) -> str:
        """Empty unless they are the notes of a known instance."""
        return self.whose if self.agent and self.is_known else ""

    @property
    def is_personal(self) -> bool:
        return not self.agent

    @property
    def bin(self) -> Bin:
        return Bin(self.home, self.notes.path.parent)

    def imported(self) -> dict[str, Path]:
        """By their paths in the instance's folder."""
        if not self.instance:
            return {}
        paths = EarlierNotes.imported(self.home, self.agent, self.owner_id).paths
        top = len(self.home.resolve().parts) + len(("instances", "AGENT", "INSTANCE"))
        return {storable("/".join(path.parts[top:])): path for path in paths}

    def is_blank(self) -> bool:
        return not (self.notes.path.exists() or self.bin.held() or self.imported())

    def changed(self) -> float:
        """When the file was last written. 0 if there is none."""
        with contextlib.suppress(OSError):
            return self.notes.path.stat().st_mtime
        return 0.0

    def text(self) -> str | None:
        """None if it can't be read."""
        try:
            return read_text(self.notes.path).strip() if os.path.lexists(self.notes.path) else ""
        except SkillError:
            return None

    def row(self) -> dict[str, Any]:
        text = self.text()
        return {
            "id": self.id,
            "is_personal": self.is_personal,
            "agent": self.agent,
            "size": None if text is None else len(text),
            "cap": self.notes.cap,
            "changed": self.changed(),
            "imported": len(self.imported()),
            "has_removed": bool(self.bin.held()),
        }


async def notebooks(app: App) -> dict[str, Notebook]:
    """By id."""
    sessions, admitted = await known_instances(app), await ADMITTED.find(app.store)
    maybe_people = {*await app.names.people_matching(""), *(session.instance_id for session in sessions)}

    def gather() -> dict[str, Notebook]:
        noted = (one for one in maybe_people if notes_of_person(app.home, one).exists())
        return _notebooks(app, Catalogue(app.config, app.store, app.people, sessions, [*admitted, *noted]))

    return await asyncio.to_thread(gather)


def _notebooks(app: App, catalogue: Catalogue) -> dict[str, Notebook]:
    sessions: dict[str, Session] = {}
    for session in reversed(catalogue.sessions):  # The latest counts.
        room = session.address.room if session.address and session.address.private else session.instance_id
        sessions[session.instance] = sessions[room] = session
    known = [_known(app, named, sessions) for named in catalogue.known()]
    folders = set(folders_of_notes(app.home)) - {book.notes.path.parent for book in known}
    unknown = (_unknown(app, folder) for folder in folders)
    return {book.id: book for book in (*known, *unknown) if book}


def _known(app: App, named: NamedNotes, sessions: dict[str, Session]) -> Notebook:
    if named.is_personal:
        ids = named.notes.readers
        return Notebook(app.home, named.notes, ids[0], session=next(filter(None, map(sessions.get, ids)), None))
    agent, _, instance_id = named.name.partition("/")
    session = sessions.get(named.name) or Session("", agent, instance_id)
    return Notebook(app.home, named.notes, instance_id, agent, session)


def _unknown(app: App, folder: Path) -> Notebook | None:
    """Notes outlive their chat's sessions, and enter its prompt again when someone next writes there."""
    settings, lock = app.settings.memory, notes_lock(app.home)
    if folder.parent == app.home / "memories" / "people":
        agent, notes = "", Notes(folder / PERSON_FILE, settings.user_max_chars, lock, (*app.engine.agents,), True)
    else:
        agent = folder.parent.name
        notes = Notes(folder / INSTANCE_FILE, settings.max_chars, lock, (agent,), False)
    return (
        Notebook(app.home, notes, folder.name, agent, is_known=False) if could_be_notes(app.home, notes.path) else None
    )
