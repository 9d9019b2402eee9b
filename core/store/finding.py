"""Searches all sessions of a SQL database, through their landmarks.

A session is listed at the last of its landmarks that matches. A cursor names the newest landmark that there was when
the first page was read, and later pages see none after it. So no session moves while someone pages.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..contracts.store import BadQuery, FoundSession, SessionPage, SessionQuery
from .codec import SESSION
from .database import Database, marks
from .landmarks import OPENING
from .terms import Sought, sought
from .unreadable import UnreadableRows

MAX_PEOPLE = 1000
"""The most people that a query may mean."""
_FEW = 20_000
"""Up to this many landmarks are fetched and sorted. If every filter leaves more, it is quicker to go back in time."""
_LIKE_AN_ID = re.compile("[0-9a-f]{8,}|[0-9a-z]+-[0-9a-z-]{4,}")
"""As much of an id as `/sessions` shows, or an id with a prefix, such as a job's."""
_LAST = "\U0010ffff"

_Ids = tuple[str, Sequence[Any]]
"""A statement that gives the ids of some landmarks, and its values."""

_EVERY_PERSON = """
WITH RECURSIVE people (id) AS (
    SELECT MIN(person) FROM landmarks WHERE person <> ''
    UNION ALL
    SELECT (SELECT MIN(person) FROM landmarks WHERE person <> '' AND person > people.id)
    FROM people WHERE id IS NOT NULL
)
SELECT id, (SELECT name FROM landmarks l WHERE person <> '' AND person = people.id ORDER BY l.id LIMIT 1)
FROM people WHERE id IS NOT NULL
"""
"""Each person's id, with the first name that was indexed for it. It takes one step in an index for each."""


@dataclass(slots=True)
class _Tests:
    """Conditions that must all hold, with their values. `{l}` stands for a landmark's table, and `s` is its session."""

    conditions: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    def add(self, condition: str, *values: Any) -> None:
        self.conditions.append(condition)
        self.values += values

    def on(self, table: str = "") -> str:
        return " AND ".join(self.conditions).format(l=table) or "1 = 1"


@dataclass(frozen=True, slots=True)
class _Cursor:
    """The newest landmark that the listing sees, and the time and the id of the last one that it has shown."""

    newest: int
    at: float = math.inf
    last: int = 0

    def __str__(self) -> str:
        return f"{self.newest}_{self.at!r}_{self.last}"

    @classmethod
    def read(cls, text: str) -> "_Cursor":
        try:
            newest, at, last = text.split("_")
            cursor = cls(int(newest), float(at), int(last))
        except ValueError:
            raise BadQuery.of_cursor() from None
        if not 0 <= cursor.last <= cursor.newest < 2**63 or math.isnan(cursor.at):
            raise BadQuery.of_cursor()
        return cursor


async def find_sessions(database: Database, unreadable: UnreadableRows, query: SessionQuery) -> SessionPage:
    ((newest, unindexed),) = await database.read_aside(
        "SELECT (SELECT MAX(id) FROM landmarks), (SELECT COUNT(*) FROM sessions WHERE backfill_from IS NOT NULL)"
    )
    cursor = _Cursor.read(query.after) if query.after else _Cursor(newest or 0)
    id_start = await _start_of_an_id(database, query.words.strip())
    text = "" if id_start else query.words.strip()
    words, people = sought(text), await _people(database, query)
    if (text and not words) or (query.person and not people):
        return SessionPage(unindexed=unindexed)
    of_landmark, of_session = _landmark_tests(query, words, people, cursor), _session_tests(query, id_start)
    few = await _narrowest(database, words, people, of_session)
    rows = await _matching(database, query, cursor, of_landmark, of_session, few)
    found = []
    for _, at, seq, person, session_id, data, updated in rows[: query.limit]:
        if session := unreadable.load(SESSION, data, "sessions", session_id):
            if id_start:
                seq = OPENING
            elif words and seq != OPENING:
                seq = await _first_in_turn(database, session_id, seq, of_landmark)
            found.append(FoundSession(replace(session, updated=updated), at, None if seq == OPENING else seq, person))
    following = ""
    if len(rows) > query.limit:
        last, at = rows[query.limit - 1][:2]
        following = str(_Cursor(cursor.newest, at, last))
    return SessionPage(found, following, unindexed)


async def find_entries(database: Database, session_id: str, words: str, limit: int) -> list[int]:
    tests = _Tests()
    _add_words(tests, sought(words))
    if not tests.conditions:
        return []
    sql = f"SELECT seq FROM landmarks l WHERE session = ? AND seq >= 0 AND {tests.on('l')} ORDER BY seq DESC LIMIT ?"
    return [seq for (seq,) in reversed(await database.read_aside(sql, session_id, *tests.values, limit))]


async def _first_in_turn(database: Database, session_id: str, seq: int, of_landmark: _Tests) -> int:
    """A reply often repeats the words of its question, and it is the question that someone looks for."""
    turn = "SELECT seq FROM landmarks WHERE session = ? AND seq < ? AND terms = '' ORDER BY seq DESC LIMIT 1"
    tests = f"session = ? AND seq > ({turn}) AND {of_landmark.on('l')}"
    sql = f"SELECT seq FROM landmarks l WHERE {tests} ORDER BY seq LIMIT 1"
    rows = await database.read(sql, session_id, session_id, seq, *of_landmark.values)
    return int(rows[0][0]) if rows else seq


async def _start_of_an_id(database: Database, text: str) -> str:
    """The text, if it is no ordinary word and some session's id starts with it. Otherwise this is empty."""
    sql = "SELECT 1 FROM sessions WHERE id >= ? AND id < ? LIMIT 1"
    return text if _LIKE_AN_ID.fullmatch(text) and await database.read(sql, text, f"{text}{_LAST}") else ""


async def _people(database: Database, query: SessionQuery) -> list[str]:
    """The ids that the query means, of those that any landmark has."""
    if not query.person:
        return []
    part = query.person.casefold()
    known = await database.read_aside(_EVERY_PERSON)
    people = [id_ for id_, name in known if part in f"{name} ({id_})".casefold() or id_ in query.person_ids]
    if len(people) > MAX_PEOPLE:
        raise BadQuery(f"More than {MAX_PEOPLE:,} people match that. Give more of the name or the id.")
    return people


async def _matching(
    database: Database, query: SessionQuery, cursor: _Cursor, of_landmark: _Tests, of_session: _Tests, few: _Ids | None
) -> Sequence[Sequence[Any]]:
    """The page's landmarks with their sessions, and one more if there is one."""
    candidates, few_values = "landmarks", few[1] if few else ()
    if few:  # The limit keeps the planner from undoing that choice.
        candidates = f"(SELECT * FROM landmarks WHERE id IN ({few[0]}) LIMIT {2**62})"
    period = _Tests()  # The same as the landmark's own tests of its time, but in the form that the index serves.
    period.add("l.at >= ?", -math.inf if query.since is None else query.since)
    period.add("l.at <= ?", cursor.at if query.until is None else min(cursor.at, query.until))
    period.add("(l.at < ? OR l.id < ?)", cursor.at, cursor.last)
    sql = f"""
        SELECT l.id, l.at, l.seq, l.person, s.id, s.data, s.updated
        FROM {candidates} l CROSS JOIN sessions s
        WHERE s.id = l.session AND {period.on()} AND {of_landmark.on("l")} AND {of_session.on()} AND (
            SELECT later.seq FROM landmarks later
            WHERE later.session = l.session AND later.seq > l.seq AND {of_landmark.on("later")}
            ORDER BY later.seq LIMIT 1
        ) IS NULL
        ORDER BY l.at DESC, l.id DESC LIMIT {int(query.limit) + 1}
    """
    values = (*few_values, *period.values, *of_landmark.values, *of_session.values, *of_landmark.values)
    return await database.read_aside(sql, *values)


def _landmark_tests(query: SessionQuery, words: Sequence[Sought], people: Sequence[str], cursor: _Cursor) -> _Tests:
    """Each is written so that no index serves it, since `_narrowest` chooses the index."""
    tests = _Tests()
    tests.add("{l}.id + 0 <= ?", cursor.newest)
    if query.since is not None:
        tests.add("{l}.at + 0 >= ?", query.since)
    if query.until is not None:
        tests.add("{l}.at + 0 < ?", query.until)
    if people:
        tests.add(f"{{l}}.person || '' IN ({marks(people)})", *people)
    _add_words(tests, words)
    return tests


def _add_words(tests: _Tests, words: Sequence[Sought]) -> None:
    for word in words:  # No term holds a character that means something to LIKE.
        tests.add("' ' || {l}.terms || ' ' LIKE ?", f"% {word.term}%" if word.is_prefix else f"% {word.term} %")


def _session_tests(query: SessionQuery, id_start: str) -> _Tests:
    tests = _Tests()
    if id_start:
        tests.add("s.id >= ? AND s.id < ?", id_start, f"{id_start}{_LAST}")
    if query.agent:
        tests.add("s.instance >= ? AND s.instance < ?", f"{query.agent}/", f"{query.agent}0")  # "0" follows "/".
    if query.instance:
        tests.add("s.instance = ?", query.instance)
    if query.kind:
        tests.add("s.kind = ?", query.kind)
    if query.root:
        tests.add("s.root <> '' AND s.root = ?", query.root)
    return tests


async def _narrowest(
    database: Database, words: Sequence[Sought], people: Sequence[str], of_session: _Tests
) -> _Ids | None:
    """The landmarks that pass one of the filters, if those are few."""
    sources: list[_Ids] = []
    if of_session.conditions:
        sql = f"SELECT l.id FROM sessions s CROSS JOIN landmarks l WHERE l.session = s.id AND {of_session.on()}"
        sources.append((sql, of_session.values))
    if people:
        sources.append((f"SELECT id FROM landmarks WHERE person <> '' AND person IN ({marks(people)})", people))
    if words:
        sources.append(database.landmarks_with(words))
    for sql, values in sources:
        ((count,),) = await database.read_aside(f"SELECT COUNT(*) FROM ({sql} LIMIT {_FEW + 1}) sample", *values)
        if count <= _FEW:
            return sql, values
    return None
