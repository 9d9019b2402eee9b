"""The routes behind the console's review of a draft. Those of approvals draw and decide the card itself."""

import asyncio
from dataclasses import dataclass, field, replace

from aiohttp import web

from ....core.contracts.cards import Card
from ....core.contracts.listing import DraftListing, ListedFile
from ....core.contracts.people import Person
from ....core.contracts.tools import ToolError
from ....core.drafts.applying.commands import Period, commands_in
from ....core.loop.advance import load
from ....core.loop.engine import Run
from ....core.pictures.fitting import fit
from ....core.shell.programs import COMMAND_TOOLS
from ...console.guard import ConsoleGuard
from ...console.replies import PAGE, number, parameter, reply, shortened
from ...daemon.app import App
from ...http.wire import Refusal, read_body
from ...outbound import abridging
from .review import comments
from .review.diffs import diffs_of, stretch_of
from .review.pictures import read_version
from .review.shown import command_row, contents_of
from .review.terms import terms_for

_FIRST_LINES = 300
"""How many lines of each diff come at first."""
_MORE_LINES = 2000
_COMMANDS = 100
_INSEPARABLE = "This card's diff can't be shown file by file. Download it."


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    reviews = _Reviews(app)
    return [
        guard.owners("GET", "reviews/{id}", reviews.contents),
        guard.owners("GET", "reviews/{id}/progress", reviews.progress),
        guard.owners("GET", "reviews/{id}/diffs", reviews.diffs),
        guard.owners("GET", "reviews/{id}/download", reviews.download),
        guard.owners("GET", "reviews/{id}/pictures/{file}/{side:before|after}", reviews.picture),
        guard.owners("GET", "reviews/{id}/commands", reviews.commands),
        guard.owners("POST", "reviews/{id}/comments", reviews.comment),
    ]


@dataclass
class _Reviews:
    """The handlers. Each finds its card by the `id` in the address."""

    app: App
    _one_picture: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A page of pictures must leave a parser free for the chats."""

    async def contents(self, request: web.Request, person: Person) -> web.Response:
        """What never changes of a card. Its files are compared with the card `since`, or else with the one before."""
        card, listing = await self._card(request)
        earlier = await self._earlier(card, listing, parameter(request, "since"))
        return await asyncio.to_thread(lambda: reply(contents_of(card, listing, earlier)))

    async def progress(self, request: web.Request, person: Person) -> web.Response:
        """What has become of the card, of its draft, and of the comments on that."""
        card, listing = await self._card(request)
        newest = await self.app.cards.reader.latest_of_draft(card.root)
        newer = None
        if newest and newest.id != card.id:
            newer = {"id": newest.id, "state": newest.state, "is_same_draft": _is_same_draft(newest, listing)}
        return reply(
            {
                "state": card.state,
                "newer": newer,
                "terms": await terms_for(self.app, card, await self._run(card), person),
                "has_chat": card.origin is not None,
                "revision": await self._revision(card, listing),
            }
        )

    async def diffs(self, request: web.Request, person: Person) -> web.Response:
        """The start of the diff of each of `files`, or more of it, from the line `start`."""
        card, listing = await self._card(request)
        asked = request.query.get("files", "").split(",")
        if len(asked) > PAGE:
            raise Refusal(400, f"Ask for at most {PAGE} files at a time.")
        files = {place: _file_at(listing, place) for place in asked}
        start = int(min(number(request, "start") or 0, len(card.preview.body)))

        def answer() -> web.Response:
            pieces = diffs_of(card)
            if pieces is None:
                raise Refusal(409, _INSEPARABLE)
            most = _MORE_LINES if start else _FIRST_LINES
            diffs = {place: pieces[file.piece] for place, file in files.items() if file.piece is not None}
            return reply({place: stretch_of(diff, start, most) for place, diff in diffs.items()})

        return await asyncio.to_thread(answer)

    async def download(self, request: web.Request, person: Person) -> web.Response:
        """The file that goes with the card in a chat, with no limit on its size."""
        card, _ = await self._card(request)
        file = await asyncio.to_thread(abridging.attached, "", card.preview, card.verdict.assessment.warnings, None)
        return web.Response(body=file.data, headers={"Content-Disposition": "attachment"})

    async def picture(self, request: web.Request, person: Person) -> web.Response:
        """A copy that a confined parser has made. The file's own bytes never reach the browser."""
        card, listing = await self._card(request)
        picture = _file_at(listing, request.match_info["file"]).picture
        digest = picture and (picture.before if request.match_info["side"] == "before" else picture.after)
        if not (picture and digest):
            raise Refusal(404, "That version of the file is no picture.")
        draft = self.app.drafts.draft_for(await self._run(card))
        try:
            async with self._one_picture:
                data = await asyncio.to_thread(read_version, draft, picture, digest)
                fitted = await fit(self.app.parsers, "This picture", data)
        except ToolError as error:
            raise Refusal(410, str(error)) from None
        return reply({"image": fitted.images[0], "size": len(data), "remark": fitted.remark})

    async def commands(self, request: web.Request, person: Person) -> web.Response:
        card, listing = await self._card(request)
        run = await self._run(card)
        await run.look_for_secrets()
        period = Period(listing.began, listing.pushed_at, card.created)
        found = await commands_in(self.app.engine, run.session, period, _COMMANDS + 1, COMMAND_TOOLS)
        rows = (command_row(command, run.secrets) for command in found[-_COMMANDS:])
        return await asyncio.to_thread(lambda: reply({"commands": list(rows), "has_older": len(found) > _COMMANDS}))

    async def comment(self, request: web.Request, person: Person) -> web.Response:
        body = await read_body(request, comments.Comments)
        card, _ = await self._card(request)
        await comments.send(self.app, card, await self._run(card), person, body.comments)
        return reply({"answer": "Sent to the agent."})

    async def _card(self, request: web.Request) -> tuple[Card, DraftListing]:
        stored = await self.app.cards.reader.get(request.match_info["id"])
        if stored is None:
            raise Refusal(404, "There is no such card. A decided one is removed after a while, or with its session.")
        if stored.card.listing is None:
            raise Refusal(404, "This card has no draft to review. It is shown whole under Approvals while it waits.")
        return stored.card, stored.card.listing

    async def _run(self, card: Card) -> Run:
        run = await load(self.app.engine, card.root)
        if run is None:
            raise Refusal(404, "The draft's session no longer exists.")
        return run

    async def _earlier(self, card: Card, listing: DraftListing, wanted: str) -> Card | None:
        """An earlier card of the same draft: the wanted one if it is such, or else the latest."""
        reader = self.app.cards.reader
        stored = await reader.get(wanted) if wanted else None
        if stored and stored.card.created < card.created and _is_same_draft(stored.card, listing):
            return stored.card
        before = await reader.latest_of_draft(card.root, card.created)
        return before if before and _is_same_draft(before, listing) else None

    async def _revision(self, card: Card, listing: DraftListing) -> comments.Revision | None:
        """The latest comments, if they are on a card of this draft."""
        revision = await comments.latest_revision(self.app, card.root)
        stored = await self.app.cards.reader.get(revision.card) if revision else None
        if not (revision and stored and _is_same_draft(stored.card, listing)):
            return None
        return replace(revision, comments=shortened(revision.comments))


def _is_same_draft(card: Card, listing: DraftListing) -> bool:
    return card.listing is not None and card.listing.began == listing.began


def _file_at(listing: DraftListing, place: str) -> ListedFile:
    if not (place.isdecimal() and len(place) < 10 and int(place) < len(listing.files)):
        raise Refusal(400, f"A file is named by its place in the list, from 0 to {len(listing.files) - 1}.")
    return listing.files[int(place)]
