"""The routes behind the console's page of what has been allowed. Each subject lists and revokes its own."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any, get_args

from aiohttp import web
from pydantic import Field

from ...core.contracts.people import Person
from ...core.limits.pace import in_steps
from ...core.policy.approved_by import approved_by
from ...core.text.invisible import visible
from ..access.allowances import Allowance, Allowances, Refused, Section
from ..access.allowed_people import AllowedPeople
from ..daemon.app import App
from ..http.wire import Body, Refusal, read_body
from .allowed_signins import AllowedSignIns
from .guard import ConsoleGuard, signin_hash
from .replies import PAGE, page_start, parameter, reply

log = logging.getLogger(__name__)

_IN_THE_OVERVIEW = 8
"""How many rows each section has while all of them are shown."""
_ROWS_AT_ONCE = 500
_SECTIONS: tuple[Section, ...] = get_args(Section)

_Row = tuple[str, Allowance]
"""An allowance, after the name of its subject."""


class _Revoke(Body):
    subject: str = Field(max_length=50)
    id: str = Field(max_length=1000)


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    def subjects(request: web.Request) -> dict[str, Allowances]:
        signins = AllowedSignIns(guard.signins, signin_hash(request))
        return app.allowances | {"people": AllowedPeople(app.people), "console": signins}

    async def listing(request: web.Request, person: Person) -> web.Response:
        """One section's rows from `start`, or with no `show` the first few of each.

        `listed` is how many rows had to be read for that, by which the page paces itself.
        """
        show, text = parameter(request, "show"), parameter(request, "q")
        if show and show not in _SECTIONS:
            raise Refusal(400, f"show must be one of {', '.join(_SECTIONS)}.")
        wanted = [section for section in _SECTIONS if show in ("", section)]
        rows = [
            (name, allowance)
            for name, subject in subjects(request).items()
            if any(section in wanted for section in subject.sections)
            for allowance in await subject.listed()
        ]
        listed = len(rows)
        rows = await _matching(app, rows, text) if text else rows
        rows.sort(key=lambda row: -(row[1].given_at or 0))  # Not by their use, which would move them under the pointer.
        size = PAGE if show else _IN_THE_OVERVIEW
        sections = []
        for section in wanted:
            its_rows = [row for row in rows if row[1].section == section]
            start = page_start(request, len(its_rows)) if show else 0
            shown = [await _shown(app, *row) for row in its_rows[start : start + size]]
            sections.append({"name": section, "rows": shown, "start": start, "count": len(its_rows)})
        return reply({"sections": sections, "page": size, "listed": listed})

    async def take_away(subject: Allowances, allowance_id: str) -> str:
        answer = await subject.revoke(allowance_id)
        # The sign-ins of an owner who was removed would otherwise work again, if that owner came back.
        if lapsed := await guard.signins.lapsed():
            await app.engine.commit(lapsed)
        return answer

    async def revoke(request: web.Request, person: Person) -> web.Response:
        body = await read_body(request, _Revoke)
        subject = subjects(request).get(body.subject)
        if subject is None:
            raise Refusal(404, "Nothing of that kind has been allowed.")
        try:  # A browser that hangs up must not leave it half done.
            answer = await asyncio.shield(take_away(subject, body.id))
        except Refused as refusal:
            raise Refusal(409, visible(str(refusal))) from None
        log.info("%s revoked %s %r in the console", person.id, body.subject, body.id)
        return reply({"answer": visible(answer)})

    return [guard.owners("GET", "allowed", listing), guard.owners("POST", "allowed/revoke", revoke)]


async def _matching(app: App, rows: Sequence[_Row], text: str) -> list[_Row]:
    """The rows that have the text in any case, or that name a person who is called so."""
    ids, wanted, found = await app.names.people_matching(text), text.casefold(), []
    async for name, row in in_steps(rows, _ROWS_AT_ONCE):
        people = [*filter(None, [row.holder]), *row.givers]
        texts = (row.what, row.kind, row.instance, *(each.label for each in people))
        named = (row.instance.partition("/")[2], *(each.id for each in people))
        if any(wanted in each.casefold() for each in texts) or not ids.isdisjoint(named):
            found.append((name, row))
    return found


async def _shown(app: App, subject: str, row: Allowance) -> dict[str, Any]:
    approvers = await approved_by(app.store, row.card) if row.card else ()
    return {
        "subject": subject,
        "id": row.id,
        "what": visible(row.what),
        "kind": row.kind,
        "holder": row.holder and await app.names.with_id(row.holder),
        "instance": row.instance,
        "place": row.instance and await app.names.of_instance(row.instance),
        "session": row.session,
        "origin": "Approved by" if approvers else row.origin,
        "givers": [await app.names.with_id(giver) for giver in approvers or row.givers],
        "given_at": row.given_at,
        "is_from_config": row.is_from_config,
        "last_used": row.last_used,
        "note": row.note,
        "action": row.action,
        "question": row.question,
    }
