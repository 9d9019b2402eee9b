"""The routes behind the console's pages of sessions."""

import asyncio
import re

from aiohttp import web

from ....core.contracts.journal import Entry, Reply, Said
from ....core.contracts.people import Person
from ....core.contracts.sessions import Session
from ....core.contracts.store import SessionFinder
from ....core.limits.pace import Pace
from ....core.store.marking import marked
from ....core.store.terms import MAX_TEXT, sought
from ....core.text.invisible import visible
from ...daemon.app import App
from ...http.wire import Refusal
from ..guard import ConsoleGuard
from ..replies import MAX_ID, number, parameter, reply, shortened
from .listing import session_list
from .outlines import Outlines
from .page import Wanted, session_page
from .turns import calls_in, text_of

MAX_MATCHES = 1000
"""The most messages of one session that a search goes through."""


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store, pace = app.store, Pace()
    outlines = Outlines(pace)

    async def named_session(request: web.Request) -> Session:
        session = await store.session(request.match_info["id"])
        if session is None:
            outlines.forget(request.match_info["id"])
            raise Refusal(404, "There is no such session.")
        return session

    async def named_entry(request: web.Request) -> Entry:
        session, seq = await named_session(request), int(request.match_info["seq"])
        for found, entry in await store.journal(session.id, seq, 1):
            if found == seq:
                return entry
        raise Refusal(404, "There is no such step.")

    async def sessions(request: web.Request, person: Person) -> web.Response:
        return reply(await session_list(app, pace, request, app.engine.zone_of(person)))

    async def session(request: web.Request, person: Person) -> web.Response:
        wanted = Wanted(
            first=_whole(request, "from"),
            last=_whole(request, "until"),
            key=_step_key(request),
            call_id=parameter(request, "call", MAX_ID),
            words=sought(parameter(request, "q")),
        )
        found = await named_session(request)
        return reply(await session_page(app, outlines.of(found.id), found, wanted))

    async def matches(request: web.Request, person: Person) -> web.Response:
        found, words = await named_session(request), parameter(request, "q")
        if not isinstance(store, SessionFinder):
            raise Refusal(400, "This store can't search its sessions by words.")
        numbers = await store.find_entries(found.id, words, MAX_MATCHES + 1)
        return reply({"matches": numbers[-MAX_MATCHES:], "more": len(numbers) > MAX_MATCHES})

    async def whole_entry(request: web.Request, person: Person) -> web.Response:
        """A message is given as far as search sees it, so that whatever was found can be shown."""
        entry, words = await named_entry(request), sought(parameter(request, "q"))
        text = text_of(entry)
        if not isinstance(entry, Said | Reply):
            pieces = marked(shortened(text), ())
        else:
            pieces = await asyncio.to_thread(marked, text[:MAX_TEXT], words)
            if len(text) > MAX_TEXT:
                pieces.append(("\n… and more, which `sayso sessions export` gives", False))
        return reply({"text": pieces, "arguments": [visible(shortened(call.arguments)) for call in calls_in(entry)]})

    return [
        guard.owners("GET", "sessions", sessions),
        guard.owners("GET", "sessions/{id}", session),
        guard.owners("GET", "sessions/{id}/matches", matches),
        guard.owners("GET", r"sessions/{id}/entries/{seq:[0-9]{1,15}}", whole_entry),
    ]


def _step_key(request: web.Request) -> str:
    key = parameter(request, "at")
    if key and not re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,15})?", key):
        raise Refusal(400, "at must be the number of a step, such as 12 or 12.0.")
    return key


def _whole(request: web.Request, name: str) -> int | None:
    value = number(request, name)
    return None if value is None else int(value)
