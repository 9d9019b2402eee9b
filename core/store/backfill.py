"""Gives landmarks to the sessions that lack them, after an upgrade or for `sayso reindex`.

It goes a small commit at a time, so that the daemon can serve chats meanwhile, and a crash loses almost no work.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from ..contracts.people import Person
from . import landmarks
from .codec import ENTRY, SESSION
from .database import Database, Statement
from .terms import terms_of
from .unreadable import UnreadableRows

_SESSIONS = 200
_ENTRIES = 100
_CHARACTERS = 200_000
"""A batch ends once it has this many characters of entries, or that many entries and sessions."""
_KINDS = " OR ".join(f"""data LIKE '%"kind":"{kind}"%'""" for kind in ("began", "said", "reply"))


@dataclass(slots=True)
class Batch:
    """The statements of one commit, and the people who were met in its entries, each as they were last named."""

    entries: list[Statement] = field(default_factory=list)
    openings: list[Statement] = field(default_factory=list)
    finished: list[Statement] = field(default_factory=list)
    sessions: set[str] = field(default_factory=set)
    people: dict[str, tuple[float, Person]] = field(default_factory=dict)
    characters: int = 0

    @property
    def is_full(self) -> bool:
        return len(self.entries) + len(self.finished) >= _ENTRIES or self.characters >= _CHARACTERS

    @property
    def statements(self) -> list[Statement]:
        # Changing a session's row makes an erasure in another process wait, and then take the new landmarks too.
        locks = (Statement("UPDATE sessions SET busy = busy WHERE id = ?", (id_,)) for id_ in sorted(self.sessions))
        return [*locks, *self.entries, *self.openings, *self.finished]


async def batches(database: Database, unreadable: UnreadableRows) -> AsyncIterator[Batch]:
    """The work that is left, the most recently used sessions first. Write each batch before asking for the next."""
    sql = f"SELECT id, data FROM sessions WHERE indexed = 0 ORDER BY updated DESC LIMIT {_SESSIONS}"
    while rows := await database.read(sql):
        batch = Batch()
        for session_id, data in rows:
            async for seq, entry_data in _entries(database, session_id):
                _add_entry(batch, unreadable, session_id, seq, entry_data)
                if batch.is_full:
                    yield batch
                    batch = Batch()
            _finish_session(batch, unreadable, session_id, data)
        yield batch


async def _entries(database: Database, session_id: str) -> AsyncIterator[tuple[int, str]]:
    """The stored entries that may be landmarks. Prompts and tools' results, most of the bytes, are left out."""
    sql = f"SELECT seq, data FROM journal WHERE session = ? AND seq >= ? AND ({_KINDS}) ORDER BY seq LIMIT {_ENTRIES}"
    start = 0
    while True:
        page = await database.read(sql, session_id, start)
        for seq, data in page:
            yield seq, data
        if len(page) < _ENTRIES:
            return
        start = page[-1][0] + 1


def _add_entry(batch: Batch, unreadable: UnreadableRows, session_id: str, seq: int, data: str) -> None:
    entry = unreadable.load(ENTRY, data, "journal", session_id, seq)
    if entry is None:
        return
    batch.sessions.add(session_id)
    batch.characters += len(data)
    batch.entries += landmarks.of_entry(session_id, seq, entry, terms_of(entry), is_old=True)
    person = landmarks.person_of(entry)
    if person and person.name and entry.at >= batch.people.get(person.id, (0.0,))[0]:
        batch.people[person.id] = (entry.at, person)


def _finish_session(batch: Batch, unreadable: UnreadableRows, session_id: str, data: str) -> None:
    batch.sessions.add(session_id)
    root, kind = "", ""
    if session := unreadable.load(SESSION, data, "sessions", session_id):
        batch.openings.append(landmarks.of_old_session(session))
        root, kind = session.root, session.kind
    sql = "UPDATE sessions SET root = ?, kind = ?, indexed = 1 WHERE id = ? AND indexed = 0"
    batch.finished.append(Statement(sql, (root, kind, session_id)))
