"""The console's list of sessions: a request's filters as a query, and what that finds as rows."""

import asyncio
import contextlib
from collections.abc import Sequence
from datetime import date
from typing import Any, cast, get_args

from aiohttp import web

from ....core.contracts.journal import Reply, Said
from ....core.contracts.sessions import SessionKind
from ....core.contracts.store import BadQuery, FoundSession, SessionQuery
from ....core.limits.pace import Pace
from ....core.store.listing import between_days, find_sessions
from ....core.store.marking import marked, snippet
from ....core.store.terms import Sought, sought
from ....core.store.unreadable import Unreadable
from ...daemon.app import App
from ...http.wire import Refusal
from ..replies import MAX_ID, PAGE, parameter
from .names import described
from .turns import text_of

_SNIPPET = 180
_LONG = 5000
"""A message with more characters is searched for its snippet in a thread."""


async def session_list(app: App, pace: Pace, request: web.Request, zone: str) -> dict[str, Any]:
    try:
        query = await _query(app, request, zone)
        page = await find_sessions(app.store, query)
    except BadQuery as error:
        raise Refusal(400, str(error)) from None
    words, rows = sought(query.words), []
    for found in page.found:
        await pace.step()
        rows.append(await _row(app, found, words))
    return {"sessions": rows, "following": page.following, "unindexed": page.unindexed}


async def _query(app: App, request: web.Request, zone: str) -> SessionQuery:
    person, kind = parameter(request, "person"), parameter(request, "kind")
    if kind not in ("", *get_args(SessionKind)):
        raise Refusal(400, f"kind must be one of {', '.join(get_args(SessionKind))}.")
    since, until = between_days(_day(request, "from"), _day(request, "to"), zone)
    return SessionQuery(
        words=parameter(request, "q"),
        person=person,
        person_ids=frozenset(await app.names.people_matching(person) if person else ()),
        agent=parameter(request, "agent"),
        instance=parameter(request, "instance", MAX_ID),
        kind=cast(SessionKind, kind),
        root=parameter(request, "root", MAX_ID),
        since=since,
        until=until,
        after=parameter(request, "after", MAX_ID),
        limit=PAGE,
    )


def _day(request: web.Request, name: str) -> date | None:
    text = parameter(request, name)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Refusal(400, f"{name} must be a date such as 2031-04-29.") from None


async def _row(app: App, found: FoundSession, words: Sequence[Sought]) -> dict[str, Any]:
    row = await described(app, found.session, found.person)
    row |= {"marked_title": marked(row["title"], words), "at": found.at, "seq": found.seq, "message": None}
    if found.seq is None:
        return row
    with contextlib.suppress(Unreadable):  # The session's own page says so.
        for seq, entry in await app.store.journal(found.session.id, found.seq, 1):
            if seq == found.seq and isinstance(entry, Said | Reply):
                row["message"] = {"snippet": await _snippet(text_of(entry), words), "is_reply": entry.kind == "reply"}
    return row


async def _snippet(text: str, words: Sequence[Sought]) -> list[tuple[str, bool]]:
    if words and len(text) > _LONG:
        return await asyncio.to_thread(snippet, text, words, _SNIPPET)
    return snippet(text, words, _SNIPPET)
