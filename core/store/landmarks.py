"""Writes the landmarks: the places at which a search of all sessions can land.

They are a session's opening, the start of each turn, and each message. Each has a person, a time and its terms.
The person's name is here too, so that someone who has lost their access is still found by it, while their words remain.
"""

from collections.abc import Iterator

from ..contracts.journal import Began, Entry, Said
from ..contracts.people import Person
from ..contracts.sessions import Session
from .database import Statement
from .terms import terms

OPENING = -1
"""The `seq` of the landmark that every session has, which holds its title and its id."""

_INSERT = "INSERT INTO landmarks (session, seq, person, name, at, terms)"
# A reply belongs to the person whose turn it is, and so does the landmark before it.
_PERSON = "COALESCE(?, (SELECT person FROM landmarks WHERE session = s.id AND seq < ? ORDER BY seq DESC LIMIT 1), '')"


def of_new_session(session: Session, at: float) -> Statement:
    sql = f"{_INSERT} SELECT id, {OPENING}, '', '', ?, ? FROM sessions WHERE id = ? AND indexed = 1"
    return Statement(f"{sql} ON CONFLICT DO NOTHING", (at, _terms_of(session), session.id))


def of_old_session(session: Session) -> Statement:
    """Fills in the opening of a session that is not yet indexed. It comes after the landmarks of its entries."""
    began = "COALESCE((SELECT MIN(at) FROM landmarks WHERE session = s.id), updated)"
    return Statement(
        f"{_INSERT} SELECT id, {OPENING}, '', '', {began}, ? FROM sessions s WHERE id = ? AND indexed = 0 "
        "ON CONFLICT (session, seq) DO UPDATE SET at = excluded.at, terms = excluded.terms WHERE landmarks.terms = ''",
        (_terms_of(session), session.id),
    )


def of_entry(session: str, seq: int, entry: Entry, its_terms: str, *, is_old: bool = False) -> Iterator[Statement]:
    """The entry's landmark, if it has one.

    One that `is_old` was read a moment ago, so it is left out if its session has been erased and begun again since.
    """
    person = person_of(entry)
    if person is None and not its_terms:
        return
    name = person.name.replace("\0", "") if person else ""  # PostgreSQL could never store the entry otherwise.
    session_row = "sessions s WHERE id = ? AND indexed = 0" if is_old else "sessions s WHERE id = ?"
    yield Statement(
        f"{_INSERT} SELECT id, ?, {_PERSON}, ?, ?, ? FROM {session_row} "
        "ON CONFLICT (session, seq) DO UPDATE SET person = excluded.person",
        (seq, person.id if person else None, seq, name, entry.at, its_terms, session),
    )


def person_of(entry: Entry) -> Person | None:
    """The person whom the entry itself names."""
    if isinstance(entry, Began):
        return entry.turn.person
    return entry.person if isinstance(entry, Said) else None


def _terms_of(session: Session) -> str:
    return " ".join(terms(f"{session.title} {session.id}"))
