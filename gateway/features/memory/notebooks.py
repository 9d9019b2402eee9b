"""All that is remembered of each chat and person, as the console lists it."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from ....core.contracts.sessions import Session
from ....core.memory.earlier import EarlierNotes
from ....core.memory.folders import INSTANCE_FILE, PERSON_FILE, could_be_notes, folders_of_notes, notes_lock
from ....core.memory.notes import Notes
from ....core.workspace.removed import Bin
from ...access.people import ADMITTED
from ...daemon.app import App
from .catalogue import Catalogue, NamedNotes


@dataclass(frozen=True, slots=True)
class Notebook:
    """One file of notes, which need not exist yet, with the imported and the removed files that go with it."""

    home: Path
    notes: Notes
    owner_id: str
    """The id of the instance or the person. If nothing tells it any more, the name of the folder."""
    agent: str = ""
    """Empty for the notes on a person, which all agents share."""
    instance: str = ""
    """As `AGENT/ID`, if that is known."""
    session: Session | None = None
    """One whose prompt holds the notes. The secrets of its workspace are masked."""
    is_known: bool = True
    """Whether the config or a session tells whose it is."""

    @property
    def id(self) -> str:
        return "/".join(self.notes.path.parts[-3:-1] if self.is_personal else self.notes.path.parts[-4:-1])

    @property
    def is_personal(self) -> bool:
        return not self.agent

    @property
    def bin(self) -> Bin:
        return Bin(self.home, self.notes.path.parent)

    def imported(self) -> dict[str, Path]:
        """By their paths in the instance's folder. It blocks."""
        if not self.instance:
            return {}
        paths = EarlierNotes.of(self.home, self.agent, self.owner_id).paths
        top = len(self.home.resolve().parts) + len(("instances", "AGENT", "INSTANCE"))
        return {"/".join(path.parts[top:]): path for path in paths}

    def is_blank(self) -> bool:
        """It blocks."""
        return not (self.notes.path.exists() or self.bin.held() or self.imported())


async def notebooks(app: App, sessions: list[Session]) -> dict[str, Notebook]:
    """By id. `sessions` has one for each instance in each of its chats."""
    catalogue = Catalogue(app.config, app.store, app.people, sessions, list(await ADMITTED.find(app.store)))
    return await asyncio.to_thread(_notebooks, app, catalogue)


def _notebooks(app: App, catalogue: Catalogue) -> dict[str, Notebook]:
    sessions = {session.instance: session for session in catalogue.sessions}
    for session in catalogue.sessions:
        if session.address and session.address.private:
            sessions[session.address.room] = session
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
    return Notebook(app.home, named.notes, instance_id, agent, named.name, session)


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
