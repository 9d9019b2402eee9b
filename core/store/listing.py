"""Finds sessions in any store: by its own search if it has one, and otherwise by going through its listing."""

import asyncio
import math
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from ..contracts.sessions import Session
from ..contracts.store import BadQuery, FoundSession, SessionFinder, SessionPage, SessionQuery, Store

_PAGE = 200


async def find_sessions(store: Store, query: SessionQuery) -> SessionPage:
    """One page of what the query matches. Raises `BadQuery`."""
    if isinstance(store, SessionFinder):
        return await store.find_sessions(query)
    if query.words or query.person:
        raise BadQuery("This store can't search its sessions by words or by person.")
    return await _listed(store, query)


async def every_match(store: Store, query: SessionQuery) -> AsyncIterator[FoundSession]:
    """All that the query matches, read a page at a time."""
    query = replace(query, limit=_PAGE)
    while True:
        page = await find_sessions(store, query)
        for found in page.found:
            yield found
        if not page.following:
            return
        query = replace(query, after=page.following)


def between_days(first: date | None, last: date | None, zone: str) -> tuple[float | None, float | None]:
    """The `since` and the `until` of a query for these days and those between them, as a zone's clocks have them."""
    if first and last and first > last:
        raise BadQuery("The first day is after the last one.")
    since = datetime.combine(first, time.min, ZoneInfo(zone)).timestamp() if first else None
    # Where the clocks go back at midnight, the day's last hour comes twice.
    until = datetime.combine(last, time.max.replace(fold=1), ZoneInfo(zone)).timestamp() if last else None
    return since, until


async def children_of(store: Store, session: Session, since: float) -> list[Session]:
    """The tasks, handlers and reviews under the session's root. Those last used before `since` may be left out."""
    query = SessionQuery(root=session.root_id)
    if isinstance(store, SessionFinder) and not (await store.find_sessions(replace(query, limit=1))).unindexed:
        return [found.session async for found in every_match(store, query)]
    return [other async for other in latest_first(store, session.instance, since, None) if other.root == query.root]


async def _listed(store: Store, query: SessionQuery) -> SessionPage:
    """A page in the order of last use, which is also what the query's times are compared with."""
    shown_down_to = _read_cursor(query.after)
    # The store leaves out what was used at `until` itself, and some of that may not have been shown.
    until = min(math.nextafter(shown_down_to[0], math.inf), math.inf if query.until is None else query.until)
    found: list[FoundSession] = []
    async for session in latest_first(store, query.instance or None, query.since, None if until == math.inf else until):
        if (session.updated, session.id) < shown_down_to and _is_wanted(session, query):
            if len(found) == query.limit:
                return SessionPage(found, f"{found[-1].at!r}_{found[-1].session.id}")
            found.append(FoundSession(session, session.updated))
    return SessionPage(found)


def _read_cursor(text: str) -> tuple[float, str]:
    at, _, session_id = (text or "inf").partition("_")
    try:
        return float(at), session_id
    except ValueError:
        raise BadQuery.of_cursor() from None


def _is_wanted(session: Session, query: SessionQuery) -> bool:
    return query.agent in ("", session.agent) and query.kind in ("", session.kind) and query.root in ("", session.root)


async def latest_first(
    store: Store, instance: str | None, since: float | None, until: float | None
) -> AsyncIterator[Session]:
    """The sessions by their last use, and by id where that is the same."""
    limit = _PAGE
    while page := await store.sessions(instance=instance, until=until, limit=limit):
        is_last = len(page) < limit
        # The page may end among sessions that share a time, so those are left to the next one.
        whole = page if is_last else [session for session in page if session.updated > page[-1].updated]
        for session in sorted(whole, key=lambda session: (session.updated, session.id), reverse=True):
            if since is not None and session.updated < since:
                return
            yield session
        if is_last:
            return
        until, limit = (whole[-1].updated, _PAGE) if whole else (until, limit * 2)
        await asyncio.sleep(0)
