"""The routes behind the console's audit log."""

from dataclasses import replace
from typing import Any

from aiohttp import web

from .....config.hosts import Host
from .....core.contracts.people import Person
from .....core.policy.audit.log import read_audit
from .....core.policy.audit.record import Audited
from .....core.text.invisible import visible
from ....console.guard import ConsoleGuard
from ....console.replies import PAGE, number, reply, shortened
from ....daemon.app import App
from ....http.wire import Refusal


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store = app.store

    async def audit(request: web.Request, person: Person) -> web.Response:
        names = ("person", "verdict", "rule", "result", "session")
        filters: dict[str, Any] = {name: request.query.get(name) or None for name in names}
        tool, until = request.query.get("tool") or "*", number(request, "before")
        try:
            host = Host.parse(request.query["host"]) if request.query.get("host") else None
        except ValueError as error:  # The page asks at each keystroke, so this is no failure.
            return reply({"records": [], "more": False, "why": f"{error}."})
        records: list[Audited] = []
        async for record in read_audit(store, tool=tool, host=host, since=None, until=until, **filters):
            if len(records) >= PAGE and record.at < records[-1].at:
                return reply({"records": records, "more": True})
            records.append(_for_the_list(record))
        return reply({"records": records, "more": False})

    async def incident(request: web.Request, person: Person) -> web.Response:
        """Like every file of the console's, it has a type that browsers only save."""
        # Few runs of the daemon ever make such a page, so none imports this at its start.
        from ..incident_page.bounds import Window
        from ..incident_page.export import export
        from ..incident_page.finding import NoIncident

        zone = app.engine.zone_of(person)
        try:
            page = await export(store, request.query.get("id", ""), Window(), zone, app.engine.secrets)
        except NoIncident as error:
            raise Refusal(404, str(error)) from None
        return web.Response(body=page.html, headers={"Content-Disposition": f'attachment; filename="{page.name}"'})

    return [guard.owners("GET", "audit", audit), guard.owners("GET", "audit/incident", incident)]


def _for_the_list(record: Audited) -> Audited:
    """The incident's page has the diff."""
    return replace(
        record,
        arguments=visible(shortened(record.arguments, "sayso audit --json")),
        explanation=visible(record.explanation),
        headline=visible(record.headline),
        changes="",
    )
