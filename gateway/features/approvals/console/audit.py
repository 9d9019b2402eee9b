"""The routes behind the console's audit log."""

import re
from dataclasses import replace
from functools import partial

from aiohttp import web

from .....core.contracts.people import Person
from .....core.policy.audit.record import Audited
from .....core.policy.audit.search import Part, Someone, Wanted, look_again, search
from .....core.text.invisible import visible
from ....access.names import Names
from ....console.guard import ConsoleGuard
from ....console.replies import PAGE, number, parameter, reply, shortened
from ....daemon.app import App
from ....http.wire import Refusal

_NEAR, _FAR = 250, 10_000
"""How many records one request looks at."""


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store = app.store

    async def audit(request: web.Request, person: Person) -> web.Response:
        """One stretch of the log. It is a short one, fit to be asked for again and again, unless `far` is given.

        `also` names older records that the page shows as unfinished, so that it learns how they ended.
        """
        wanted = await _wanted(request, app.names)
        since, before = number(request, "since"), number(request, "before")
        most = _FAR if request.query.get("far") else _NEAR
        stretch = await search(store, wanted, since=since, before=before, enough=PAGE, most=most)
        also = request.query.getall("also", [])[:PAGE]
        records = [*stretch.records, *await look_again(store, wanted, also)]
        people = (each for record in records for each in (record.requester, *(vote.person for vote in record.votes)))
        instances = {record.instance for record in records}
        return reply(
            {
                "records": [_for_the_list(record) for record in records],
                "also": also,
                "looked": stretch.looked,
                "newest": stretch.newest,
                "rest": stretch.rest,
                "names": await app.names.of_people(people),
                "places": await app.names.of_instances(sorted(instances)),
            }
        )

    async def incident(request: web.Request, person: Person) -> web.Response:
        """Like every file of the console's, it has a type that browsers only save."""
        # Few runs of the daemon ever make such a page, so none imports this at its start.
        from ..incident_page.bounds import Window
        from ..incident_page.export import export
        from ..incident_page.finding import NoIncident

        zone = app.engine.zone_of(person)
        try:
            page = await export(store, parameter(request, "id"), Window(), zone, app.engine.secrets)
        except NoIncident as error:
            raise Refusal(404, str(error)) from None
        return web.Response(body=page.html, headers={"Content-Disposition": f'attachment; filename="{page.name}"'})

    return [guard.owners("GET", "audit", audit), guard.owners("GET", "audit/incident", incident)]


async def _wanted(request: web.Request, names: Names) -> Wanted:
    text = partial(parameter, request)

    async def someone(name: str) -> Someone:
        return Someone(Part(text(name)), frozenset(await names.people_matching(text(name)) if text(name) else ()))

    if re.search(r"[/@\s]", text("host")):
        raise Refusal(400, f"{text('host')!r} is not a host or a part of one. Leave out scheme and path.")
    return Wanted(
        words=tuple(map(Part, text("q").split())),
        tool=Part(text("tool")),
        rule=Part(text("rule")),
        host=Part(text("host")),
        requester=await someone("person"),
        approver=await someone("approver"),
        verdict=text("verdict"),
        result=text("result"),
        session=text("session"),
    )


def _for_the_list(record: Audited) -> Audited:
    """The incident's page has the diff."""
    return replace(
        record,
        arguments=visible(shortened(record.arguments, "sayso audit --json")),
        explanation=visible(record.explanation),
        headline=visible(record.headline),
        changes="",
    )
