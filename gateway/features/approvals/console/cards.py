"""The routes behind the console's page of approvals, and behind the card on the page that reviews a draft."""

import asyncio
import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from aiohttp import web

from .....channels.protocol import Part
from .....core.contracts.cards import Card, Need
from .....core.contracts.people import Person, is_errand
from .....core.policy.card_reader import StoredCard
from .....core.text.invisible import visible
from ....console.guard import ConsoleGuard
from ....console.replies import PAGE, number, reply
from ....daemon.app import App
from ....http.wire import Refusal, read_body
from .. import card_view
from ..card_background import Background
from ..routes import VoteBody

_DRAFT_SHOWN_WHOLE = 6000
"""The most characters of a draft that the list shows. A longer one has its outline there, and a link to its review."""
_WATCHED = 4 * PAGE


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    reader = app.cards.reader

    async def approvals(request: web.Request, person: Person) -> web.Response:
        """A page of waiting cards, but for those that the page has drawn and that have not changed.

        `drawn` names these, as `ID.VERSION`. So the page also learns how each of them ended.
        """
        pairs = (pair.partition(".") for pair in request.query.get("drawn", "").split(",")[:_WATCHED] if pair)
        drawn = {card_id: version for card_id, _, version in pairs}
        page, older = await reader.waiting(PAGE, number(request, "before"))
        found = {stored.card.id: stored for stored in page}
        gone = []
        for card_id in drawn.keys() - found.keys():
            if stored := await reader.get(card_id):
                found[card_id] = stored
            else:
                gone.append(card_id)
        changed = [stored for card_id, stored in found.items() if drawn.get(card_id) != str(stored.version)]
        cards = [await _card(app, stored, person, in_review=False) for stored in changed]
        return await asyncio.to_thread(reply, {"approvals": cards, "gone": sorted(gone), "older": older})

    async def above_review(request: web.Request, person: Person) -> web.Response:
        stored = await reader.get(request.match_info["id"])
        if stored is None:
            raise Refusal(404, "That request no longer exists.")
        return reply(await _card(app, stored, person, in_review=True))

    async def picture(request: web.Request, person: Person) -> web.Response:
        stored = await reader.get(request.match_info["id"])
        kept = stored.card.preview.picture if stored else None
        images = await app.pictures.images(kept) if kept else ()
        if not images:
            raise Refusal(404, "There is no such picture.")
        return web.Response(body=base64.b64decode(images[0].base64), headers={"Content-Disposition": "attachment"})

    async def vote(request: web.Request, person: Person) -> web.Response:
        body = await read_body(request, VoteBody)
        _, answer = await app.cards.vote(request.match_info["id"], person, body.decision, body.reason)
        return reply({"answer": answer})

    return [
        guard.owners("GET", "approvals", approvals),
        guard.owners("GET", "approvals/{id}", above_review),
        guard.owners("GET", "approvals/{id}/picture", picture),
        guard.owners("POST", "approvals/{id}", vote),
    ]


async def _card(app: App, stored: StoredCard, person: Person, *, in_review: bool) -> dict[str, Any]:
    card = stored.card
    entitled, zone = app.cards.entitled(person, card), app.engine.zone_of(person)
    named = _with_names(card, await app.names.of_people(_people_on(card)))
    named = replace(named, instance=await app.names.of_instance(card.instance))
    return {
        "id": card.id,
        "version": stored.version,
        "state": card.state,
        "entitled": entitled,
        "part": await asyncio.to_thread(_drawn, named, entitled, zone, in_review),
        "picture": card.preview.picture and visible(card.preview.picture.path),
        "chat": card.origin and {"id": card.origin.key, "name": await app.names.of_room(card.origin.room)},
        "session": card.wait.session,
        "created": card.created,
    }


def _drawn(card: Card, entitled: bool, zone: str, in_review: bool) -> Part:
    link = card_view.review_link(card, "")
    if card.listing and in_review:
        part = card_view.draw_above_review(card, deciding=entitled, zone=zone)
    elif card.listing and len(card.preview.body) > _DRAFT_SHOWN_WHOLE:
        part = card_view.draw_in_outline(card, deciding=entitled, zone=zone, review=link)
    else:
        part = card_view.draw(card, deciding=entitled, zone=zone, review=link)
    return card_view.with_background(part, Background.of(card))


def _people_on(card: Card) -> list[str]:
    approvers = (approver for need in card.verdict.needs for approver in need.approvers or ())
    ids = (card.requester.id, *(vote.person.id for vote in card.votes), *approvers)
    return [person_id for person_id in ids if not is_errand(person_id)]


def _with_names(card: Card, names: Mapping[str, str]) -> Card:
    """A copy for drawing, in which people have the names that they are known by now."""

    def named(person: Person) -> Person:
        return replace(person, name=names.get(person.id) or person.name)

    def with_labels(need: Need) -> Need:
        if need.approvers is None:
            return need
        return replace(need, approvers=tuple(named(Person(approver)).label for approver in need.approvers))

    return replace(
        card,
        wait=replace(card.wait, turn=replace(card.wait.turn, person=named(card.requester))),
        votes=tuple(replace(vote, person=named(vote.person)) for vote in card.votes),
        verdict=replace(card.verdict, needs=tuple(map(with_labels, card.verdict.needs))),
    )
