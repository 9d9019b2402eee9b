"""Lists cards, and decides them as the local owner."""

from aiohttp import web
from pydantic import Field

from ....core.contracts.cards import Card, Choice
from ....core.contracts.people import LOCAL_OWNER
from ....core.policy.card_table import CARDS
from ...daemon.app import App
from ...http.wire import Body, Refusal, read_body
from .as_json import card_json


class VoteBody(Body):
    """A decision on a card, as the HTTP API and the console take it."""

    decision: Choice
    reason: str = Field(default="", max_length=2000)


def routes(app: App) -> list[web.RouteDef]:
    async def find(request: web.Request) -> Card:
        if not (card := await CARDS.get(app.store, request.match_info["id"])):
            raise Refusal(404, "There is no such approval request.")
        return card

    async def waiting(request: web.Request) -> web.Response:
        return web.json_response({"approvals": [card_json(card) for card in await app.cards.waiting()]})

    async def show(request: web.Request) -> web.Response:
        return web.json_response(card_json(await find(request)))

    async def vote(request: web.Request) -> web.Response:
        body, before = await read_body(request, VoteBody), await find(request)
        counted, message = await app.cards.vote(before.id, LOCAL_OWNER, body.decision, body.reason)
        card = await find(request)
        if not counted:
            raise Refusal(403 if card.state == "waiting" else 409, message)
        return web.json_response(card_json(card) | {"message": message})

    return [web.get("/approvals", waiting), web.get("/approvals/{id}", show), web.post("/approvals/{id}", vote)]
