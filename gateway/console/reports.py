"""The routes that read: who is signed in, what waits, and Sayso's health."""

import contextlib
from collections.abc import Awaitable
from typing import Any, TypeVar

from aiohttp import web

from ...core.contracts.cards import Card
from ...core.contracts.outgoing import File, Remember, ShowCard, Text
from ...core.contracts.people import Person
from ...core.contracts.store import OutboxRow, SessionFinder, StoreError
from ...core.text.invisible import visible
from ...core.text.markup import clip, portable
from ..daemon.app import App
from ..health.faults import Fault
from ..health.verdict import cluster_faults, fault_json, find_faults
from ..inbound.intake import IGNORED, Ignored
from ..outbound.link import Link
from .chat.routes import as_sender
from .chat.transcript import StoredTranscript
from .guard import ConsoleGuard
from .replies import reply
from .signins import hide_links

T = TypeVar("T")

MAX_FAILED = 100
MAX_COUNTED = 100
MAX_ANNOUNCED = 5
"""How many of the latest waiting cards may have a notification at once."""


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store, transcript = app.store, StoredTranscript(app)

    async def me(request: web.Request, person: Person) -> web.Response:
        """Who is signed in, and what the pages need in order to offer their commands and filters at once."""
        # A card may come before they have written anything, and its times are to be in their zone too.
        with contextlib.suppress(StoreError):  # The health page must still load, to say that the store fails.
            await app.people.speaking(as_sender(request, person))
        commands = [c for c in app.commands.commands.values() if c.listed]
        listed = [{"name": c.name, "usage": c.usage, "description": c.description} for c in commands]
        searching = {"agents": sorted(app.engine.agents), "can_search": isinstance(store, SessionFinder)}
        return reply({"id": person.id, "name": person.name, "commands": listed} | searching)

    async def pulse(request: web.Request, person: Person) -> web.Response:
        """What every page asks for again and again. Without an answer, the page says that Sayso is offline."""
        troubles = len(await _if_readable(store.failed_sends())) + len(await _faults(app))
        counts = {"health": troubles + sum(bool(link.trouble) for link in app.links.values())}
        cards = []
        with contextlib.suppress(StoreError):
            counts["approvals"] = await app.cards.count_waiting(MAX_COUNTED)
            counts["chat"] = await transcript.unread(person)
            latest, _ = await app.cards.reader.waiting(MAX_ANNOUNCED, None)
            cards = [_in_brief(stored.card) for stored in latest if app.cards.entitled(person, stored.card)]
        return reply({"counts": counts, "cards": cards})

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
        failed: list[dict[str, Any]] = []
        ignored: list[Ignored] = []
        with contextlib.suppress(StoreError):
            failed = [await _failed(app, row) for row in await store.failed_sends(MAX_FAILED + 1)]
            ignored = list((await IGNORED.find(store, limit=10)).values())[::-1]
        faults = [fault_json(fault) for fault in await _faults(app)]
        sends = {"failed": failed[:MAX_FAILED], "more_failed": len(failed) > MAX_FAILED}
        return reply({"faults": faults, "channels": channels, "ignored": ignored} | sends)

    return [guard.owners("GET", page.__name__, page) for page in (me, pulse, health)]


async def _faults(app: App) -> list[Fault]:
    return [*await find_faults(app), *await cluster_faults(app)]


async def _if_readable(reading: Awaitable[list[T]]) -> list[T]:
    """The rows, or none if the store fails: the health page must still load then, to say so."""
    try:
        return await reading
    except StoreError:
        return []


def _in_brief(card: Card) -> dict[str, Any]:
    """What a notification says. It may show on a locked screen, so it has nothing of the call's arguments."""
    return {
        "id": card.id,
        "subject": clip(visible(card.preview.title or card.wait.call.name), 60),
        "asker": clip(visible(card.requester.name or card.requester.id), 60),
        "address": f"#/review/{card.id}" if card.listing else "#/approvals",
    }


def _state(link: Link) -> str:
    if link.standby:
        return "elsewhere"
    if link.trouble:
        return "failing"
    return "connected" if link.ready.is_set() else "starting"


async def _failed(app: App, row: OutboxRow) -> dict[str, Any]:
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
    chat = await app.names.of_room(row.send.address.room) or row.send.address.key
    return {"key": row.send.key, "chat": chat, "what": what, "error": row.error, "at": row.at}
