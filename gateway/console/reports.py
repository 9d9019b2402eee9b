"""The routes that read: who is signed in, what waits, and Sayso's health."""

import contextlib
from collections.abc import Awaitable
from typing import Any, TypeVar

from aiohttp import web

from ...core.contracts.outgoing import File, Remember, ShowCard, Text
from ...core.contracts.people import Person
from ...core.contracts.store import OutboxRow, StoreError
from ...core.text.markup import clip, portable
from ..daemon.app import App
from ..health.verdict import fault_json, find_faults
from ..inbound.intake import IGNORED, Ignored
from ..outbound.link import Link
from .guard import ConsoleGuard
from .replies import reply
from .signins import hide_links

T = TypeVar("T")

MAX_FAILED = 100


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store = app.store

    async def me(request: web.Request, person: Person) -> web.Response:
        commands = [c for c in app.commands.commands.values() if c.listed]
        listed = [{"name": c.name, "usage": c.usage, "description": c.description} for c in commands]
        return reply({"id": person.id, "name": person.name, "commands": listed})

    async def pulse(request: web.Request, person: Person) -> web.Response:
        """What every page asks for again and again. Without an answer, the page says that Sayso is offline."""
        troubles = len(await _if_readable(store.failed_sends())) + sum(
            bool(link.trouble) for link in app.links.values()
        )
        waiting = 0
        with contextlib.suppress(StoreError):
            waiting = await app.cards.count_waiting()
        return reply({"counts": {"approvals": waiting, "health": troubles + len(await find_faults(app))}})

    async def health(request: web.Request, person: Person) -> web.Response:
        channels = [
            {
                "name": name,
                "state": _state(link),
                "last_good": link.last_good,
                "error": app.engine.secrets.text(link.trouble),
                "unsent": len(await _if_readable(store.lanes(name))),
            }
            for name, link in app.links.items()
        ]
        failed = [_failed(row) for row in await _if_readable(store.failed_sends(MAX_FAILED + 1))]
        ignored: list[Ignored] = []
        with contextlib.suppress(StoreError):
            ignored = list((await IGNORED.find(store, limit=10)).values())[::-1]
        faults = [fault_json(fault) for fault in await find_faults(app)]
        sends = {"failed": failed[:MAX_FAILED], "more_failed": len(failed) > MAX_FAILED}
        return reply({"faults": faults, "channels": channels, "ignored": ignored} | sends)

    return [guard.owners("GET", page.__name__, page) for page in (me, pulse, health)]


async def _if_readable(reading: Awaitable[list[T]]) -> list[T]:
    """The rows, or none if the store fails: the health page must still load then, to say so."""
    try:
        return await reading
    except StoreError:
        return []


def _state(link: Link) -> str:
    if link.standby:
        return "elsewhere"
    if link.trouble:
        return "failing"
    return "connected" if link.ready.is_set() else "starting"


def _failed(row: OutboxRow) -> dict[str, Any]:
    match row.send.message:
        case Text(remember=Remember()):
            what = "What the agent in an incident's thread is to remember"
        case Text(markdown):
            # Another owner's link would sign the reader in as them.
            what = clip(hide_links(portable(markdown)), 300)
        case File(_, name):
            what = f"The file {name}"
        case ShowCard(card_id, is_question=is_question):
            what = f"The {'question' if is_question else 'card'} {card_id[:6]}"
    return {"key": row.send.key, "chat": row.send.address.key, "what": what, "error": row.error, "at": row.at}
