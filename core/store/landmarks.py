"""Writes the landmarks: the places at which a search of all sessions can land.

They are a session's opening, the start of each turn, and each message. Each has a person, a time and its terms.
The person's name is here too, so that someone who has lost their access is still found by it, while their words remain.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..contracts.journal import Began, Entry, Said
from ..contracts.people import Person
from ..contracts.sessions import Session
from .database import Statement
from .terms import searchable, terms

OPENING = -1
"""The `seq` of the landmark that every session has, which holds its title."""

_INSERT = "INSERT INTO landmarks (session, seq, person, name, at, terms)"
_PERSON_BEFORE = "SELECT person FROM landmarks WHERE session = s.id AND seq < {seq} ORDER BY seq DESC LIMIT 1"

BLANK_OPENINGS = Statement(
    f"{_INSERT} SELECT id, {OPENING}, '', '', updated, '' FROM sessions WHERE backfill_from = 0", ()
)
"""Keeps every session in the list while the other landmarks are made again."""


class Landmark(NamedTuple):
    """One row of the table."""

    session: str
    seq: int
    person: str | None
    """None for a reply, which belongs to the person of the landmark before it."""
    name: str
    at: float
    terms: str


def of_opening(session: Session, at: float) -> Landmark:
    return Landmark(session.id, OPENING, "", "", at, " ".join(terms(session.title)))


def of_entry(session: str, seq: int, entry: Entry, its_terms: str) -> Landmark | None:
    """An email or a shared message counts as part of the message that brought it. One that is replied to does not."""
    if isinstance(entry, Said) and entry.quote and (entry.quote_is_attached or not entry.text):
        its_terms = " ".join(terms(f"{searchable(entry)}\n{entry.quote}"))
    if person := person_of(entry):
        name = person.name.replace("\0", "")  # PostgreSQL could never store the entry otherwise.
        return Landmark(session, seq, person.id, name, entry.at, its_terms)
    return Landmark(session, seq, None, "", entry.at, its_terms) if its_terms else None


def person_of(entry: Entry) -> Person | None:
    """The person whom the entry itself names."""
    if isinstance(entry, Began):
        return entry.turn.person
    return entry.person if isinstance(entry, Said) else None


def add_new(landmark: Landmark) -> Statement:
    """Stores a landmark in the commit that stores its entry or its session. One that is there already stays."""
    session, seq, person, name, at, its_terms = landmark
    return Statement(
        f"{_INSERT} SELECT id, ?, COALESCE(?, ({_PERSON_BEFORE.format(seq='?')}), ''), ?, ?, ? "
        "FROM sessions s WHERE id = ? ON CONFLICT DO NOTHING",
        (seq, person, seq, name, at, its_terms, session),
    )


def add_old(landmarks: Sequence[Landmark]) -> Statement:
    """Stores landmarks that were read a moment ago, but none of a session that has been erased since.

    It is one statement, because SQLite's full-text index gets a segment for each statement and must merge them later.
    So a reply must have its person already, if the landmark before it is among these.
    """
    rows = ", ".join(["(?, CAST(? AS BIGINT), ?, ?, CAST(? AS DOUBLE PRECISION), ?)"] * len(landmarks))
    person = f"COALESCE(column3, ({_PERSON_BEFORE.format(seq='column2')}), '')"
    return Statement(
        f"{_INSERT} SELECT s.id, column2, {person}, column4, column5, column6 "
        f"FROM (VALUES {rows}) given CROSS JOIN sessions s WHERE s.id = column1 AND s.backfill_from IS NOT NULL "
        "ON CONFLICT (session, seq) DO UPDATE SET person = excluded.person, at = excluded.at, "
        "terms = CASE WHEN landmarks.terms = '' THEN excluded.terms ELSE landmarks.terms END",
        tuple(value for landmark in landmarks for value in landmark),
    )
