"""The routes behind the console's page of approvals."""

import base64
from typing import Any

from aiohttp import web

from .....core.contracts.cards import Card
from .....core.contracts.people import Person
from .....core.policy.card_table import CARDS
from .....core.text.invisible import visible
from ....console.guard import ConsoleGuard
from ....console.replies import PAGE, reply
from ....daemon.app import App
from ....http.wire import Refusal, read_body
from .. import card_view
from ..card_background import Background
from ..routes import VoteBody


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    store = app.store

    async def approvals(request: web.Request, person: Person) -> web.Response:
        """`also` names cards that the page shows, so that it learns how they ended."""
        cards = {card.id: card for card in await app.cards.waiting()}
        for card_id in request.query.get("also", "").split(",")[: 4 * PAGE]:
            if card_id not in cards and (card := await CARDS.get(store, card_id)):
                cards[card_id] = card
        zone = app.engine.zone_of(person)
        return reply({"approvals": [_card(card, app.cards.entitled(person, card), zone) for card in cards.values()]})

    async def picture(request: web.Request, person: Person) -> web.Response:
        card = await CARDS.get(store, request.match_info["id"])
        images = await app.pictures.images(card.preview.picture) if card and card.preview.picture else ()
        if not images:
            raise Refusal(404, "There is no such picture.")
        return web.Response(body=base64.b64decode(images[0].base64), headers={"Content-Disposition": "attachment"})

    async def vote(request: web.Request, person: Person) -> web.Response:
        body = await read_body(request, VoteBody)
        _, answer = await app.cards.vote(request.match_info["id"], person, body.decision, body.reason)
        return reply({"answer": answer})

    return [
        guard.owners("GET", "approvals", approvals),
        guard.owners("GET", "approvals/{id}/picture", picture),
        guard.owners("POST", "approvals/{id}", vote),
    ]


def _card(card: Card, entitled: bool, zone: str) -> dict[str, Any]:
    return {
        "id": card.id,
        "state": card.state,
        "entitled": entitled,
        "part": card_view.with_background(card_view.draw(card, deciding=entitled, zone=zone), Background.of(card)),
        "picture": card.preview.picture and visible(card.preview.picture.path),
        "chat": card.origin and card.origin.key,
        "session": card.wait.session,
        "created": card.created,
    }
