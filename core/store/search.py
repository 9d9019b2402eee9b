"""Ranked search by words, from an index that only has to say which passages hold some terms."""

import math
from collections import defaultdict

from ..contracts.store import Hit
from .codec import ENTRY
from .database import Database, marks
from .terms import terms
from .unreadable import UnreadableRows

MAX_TERMS = 48
"""The most terms of a query that are searched for. The longest are kept."""
_SAMPLE = 200
"""How many passages are read for each term, newest first. This bounds the work, however common a word is."""


async def search(database: Database, unreadable: UnreadableRows, instance: str, query: str, limit: int) -> list[Hit]:
    """The instance's entries that best match the query's words. A rare word counts for more than a common one."""
    wanted = sorted(terms(query, query=True), key=len, reverse=True)[:MAX_TERMS]
    samples = {term: await database.holding(instance, [term], _SAMPLE) for term in wanted}
    holders = {term: ids for term, ids in samples.items() if ids}
    if not holders:
        return []
    newest = max(ids[0] for ids in holders.values())
    weights = {term: _rarity(ids, newest) for term, ids in holders.items()}
    rough: dict[int, float] = defaultdict(float)
    for term, ids in holders.items():
        for number in ids:
            rough[number] += weights[term]
    candidates = sorted(rough, key=lambda number: (rough[number], number), reverse=True)[:_SAMPLE]
    # An old passage can be beyond every common term's sample, and yet be the only one with several of them.
    common = sorted((term for term, ids in holders.items() if len(ids) == _SAMPLE), key=lambda term: -weights[term])
    for together in sorted({min(len(common), 3), len(common) * 2 // 3, len(common)} - {0, 1}):
        found = await database.holding(instance, common[:together], _SAMPLE)
        candidates += found
        if len(found) < _SAMPLE:  # These include all that hold more of the terms, which are slow to intersect.
            break

    sql = f"SELECT id, terms FROM passages WHERE instance = ? AND id IN ({marks(candidates)})"
    scores = {number: _score(held.split(), weights) for number, held in await database.read(sql, instance, *candidates)}
    best = sorted(scores, key=lambda number: (scores[number], number), reverse=True)[:limit]
    if not best:
        return []
    rows = await database.read(
        "SELECT p.id, j.session, j.seq, j.data FROM passages p "
        f"JOIN journal j ON j.session = p.session AND j.seq = p.seq WHERE p.instance = ? AND p.id IN ({marks(best)})",
        instance,
        *best,
    )
    hits = {}
    for number, session, seq, data in rows:
        entry = unreadable.load(ENTRY, data, "journal", session, seq)
        if entry:
            hits[number] = Hit(session, seq, entry)
    return [hits[number] for number in best if number in hits]


def _rarity(ids: list[int], newest: int) -> float:
    """Inverse document frequency. A full sample gives the frequency by how far back it reaches."""
    among = newest if len(ids) < _SAMPLE else newest - ids[-1] + 1
    return math.log(1 + among / len(ids))


def _score(held: list[str], weights: dict[str, float]) -> float:
    # A long passage holds many terms by chance.
    return sum(weights.get(term, 0.0) for term in held) / math.log(len(held) + 50)
