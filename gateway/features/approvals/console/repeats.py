"""The routes that list the cards which are approved again and again, and give the grant that would spare them."""

from typing import Any

from aiohttp import web

from .....core.contracts.cards import offer_in_words
from .....core.contracts.people import Person
from .....core.policy.grants import give
from .....core.policy.repeats import FEWEST, Repeat, Repeats
from .....core.text.invisible import visible
from ....console.guard import ConsoleGuard
from ....console.replies import PAGE, reply
from ....daemon.app import App
from ....http.wire import Refusal

_OUTDATED = (
    "That grant is no longer on offer: something covers those calls by now, or the config has changed. "
    "Nothing was given."
)


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    repeats = Repeats(app.engine, app.settings)

    async def shown(repeat: Repeat, person: Person) -> dict[str, Any]:
        card, requester = repeat.latest, repeat.latest.requester
        return {
            "id": card.id,
            "grant": visible(offer_in_words(card.verdict.grants)),
            "patterns": [visible(str(pattern)) for pattern in card.verdict.grants],
            "count": len(repeat.cards),
            "denials": repeat.denials,
            "first": repeat.cards[-1].created,
            "last": card.created,
            "requester": await app.names.with_id(requester),
            "instance": card.instance,
            "place": await app.names.of_instance(card.instance),
            "session": card.root,
            "objection": repeat.objection(person),
        }

    async def listing(request: web.Request, person: Person) -> web.Response:
        survey = await repeats.survey()
        rows = [await shown(repeat, person) for repeat in survey.repeats[:PAGE]]
        extent = {"count": len(survey.repeats), "cards": survey.cards, "is_cut": survey.is_cut, "fewest": FEWEST}
        return reply({"repeats": rows} | extent)

    async def allow(request: web.Request, person: Person) -> web.Response:
        """The card that the page showed names the grant, so nobody gives one that they haven't seen."""
        for repeat in (await repeats.survey()).repeats:
            if any(card.id == request.match_info["card"] for card in repeat.cards):
                break
        else:
            raise Refusal(409, _OUTDATED)
        if objection := repeat.objection(person):
            raise Refusal(403, objection)
        card = repeat.latest
        await app.engine.commit(give(card, person, always=True))
        called = await app.names.of_person(card.requester.id) or card.requester.label
        return reply({"answer": visible(f"Allowed for {called} from now on: {offer_in_words(card.verdict.grants)}.")})

    return [guard.owners("GET", "repeats", listing), guard.owners("POST", "repeats/{card}", allow)]
