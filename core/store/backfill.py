"""Gives landmarks to the sessions that lack them, after an upgrade or for `sayso reindex`.

It goes a small commit at a time, so that the daemon can serve chats meanwhile. Each commit notes in `backfill_from` how
far its sessions have got. So a crash loses no work, and several processes may do this at once.
"""

from dataclasses import dataclass, field

from ..contracts.journal import Entry
from ..contracts.people import Person
from . import landmarks
from .codec import ENTRY, SESSION
from .database import Database, Statement
from .landmarks import Landmark
from .terms import terms_of
from .unreadable import UnreadableRows

_ROWS, _CHARACTERS = 100, 200_000
"""A batch ends once it has read this many sessions and entries, or this many characters of entries."""
_SESSIONS = (
    "SELECT id, data, updated, backfill_from FROM sessions WHERE backfill_from IS NOT NULL "
    f"ORDER BY updated DESC LIMIT {_ROWS // 2}"
)
_KINDS = " OR ".join(f"""data LIKE '%"kind":"{kind}"%'""" for kind in ("began", "said", "reply"))
_ENTRIES = f"SELECT seq, data FROM journal WHERE session = ? AND seq >= ? AND ({_KINDS}) ORDER BY seq LIMIT {_ROWS}"
"""The stored entries that may be landmarks. Prompts and tools' results, most of the bytes, are left out."""


@dataclass(slots=True)
class Batch:
    """What one commit writes, and the people who were met in its entries, each as they were last named."""

    found: list[Landmark] = field(default_factory=list)
    progress: dict[str, Statement] = field(default_factory=dict)
    """For each session, the statement that notes how far it has got."""
    finished: int = 0
    people: dict[str, tuple[float, Person]] = field(default_factory=dict)
    rows: int = 0
    characters: int = 0

    @property
    def is_full(self) -> bool:
        return self.rows >= _ROWS or self.characters >= _CHARACTERS

    @property
    def statements(self) -> list[Statement]:
        # Changing a session's row makes an erasure in another process wait, and then take the new landmarks too.
        locks = (Statement("UPDATE sessions SET busy = busy WHERE id = ?", (id_,)) for id_ in sorted(self.progress))
        adding = [landmarks.add_old(self.found)] if self.found else []
        return [*locks, *adding, *self.progress.values()]

    def add(self, session_id: str, seq: int, entry: Entry) -> None:
        if landmark := landmarks.of_entry(session_id, seq, entry, terms_of(entry)):
            if landmark.person is None and self.found and self.found[-1].session == session_id:
                landmark = landmark._replace(person=self.found[-1].person)
            self.found.append(landmark)
        person = landmarks.person_of(entry)
        if person and person.name and entry.at >= self.people.get(person.id, (0.0,))[0]:
            self.people[person.id] = (entry.at, person)


async def start_over(database: Database) -> None:
    """Empties both search tables. Every session is then listed, but has yet to be indexed."""
    from_the_start = Statement("UPDATE sessions SET backfill_from = 0", ())
    await database.write([from_the_start, *database.clearing_search(), landmarks.BLANK_OPENINGS])


async def next_batch(database: Database, unreadable: UnreadableRows) -> Batch | None:
    """Some of the work that is left, the most recently used sessions first. Write it before asking for more."""
    batch = Batch()
    for session_id, data, updated, start in await database.read(_SESSIONS):
        first = len(batch.found)
        rest_from = await _read_entries(database, unreadable, batch, session_id, start)
        session = unreadable.load(SESSION, data, "sessions", session_id)
        if session and start == 0:
            began = min((landmark.at for landmark in batch.found[first:]), default=updated)
            batch.found.append(landmarks.of_opening(session, began))
        root, kind = (session.root, session.kind) if session else ("", "")
        # This changes nothing if another process has got further, or has cleared the landmarks before `start`.
        sql = "UPDATE sessions SET root = ?, kind = ?, backfill_from = ? WHERE id = ? AND backfill_from = ?"
        batch.progress[session_id] = Statement(sql, (root, kind, rest_from, session_id, start))
        batch.finished += rest_from is None
        batch.rows += 1
        if batch.is_full:
            break
    return batch if batch.progress else None


async def _read_entries(
    database: Database, unreadable: UnreadableRows, batch: Batch, session_id: str, start: int
) -> int | None:
    """Adds a session's entries until the batch is full. Returns where the rest start, or None if that was all."""
    page = await database.read(_ENTRIES, session_id, start)
    for seq, data in page:
        if entry := unreadable.load(ENTRY, data, "journal", session_id, seq):
            batch.add(session_id, seq, entry)
        batch.rows += 1
        batch.characters += len(data)
        if batch.is_full:
            return int(seq) + 1
    return None
