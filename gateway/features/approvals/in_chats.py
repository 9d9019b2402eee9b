"""What the send path and the intake ask of approvals: how to show a card in a chat, and what a click on it does."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ....channels.document import bold, paragraph
from ....channels.protocol import Click, Limits, Part, Refused, Upload
from ....channels.web.adapter import Web
from ....core.contracts.attachments import Attachment
from ....core.contracts.cards import Card, Choice
from ....core.contracts.outgoing import ShowCard
from ....core.contracts.people import Address, Person
from ....core.contracts.store import Op, Send, Store
from ....core.loop.engine import Engine
from ....core.pictures.kept import Pictures
from ....core.policy.card_table import CARDS
from ....core.policy.cards import Cards, Decision
from . import card_view
from .card_background import background_in
from .copies import COPIES, copy_key

LinkTo = Callable[[Address], Awaitable[str]]
"""Gives the URL that opens a place in a chat, or an empty string. It raises no `SendError`."""


@dataclass(frozen=True, slots=True)
class Drawing:
    """A card as one chat is to see it now."""

    card: Card
    address: Address
    """The chat as its platform names it now."""
    part: Part
    file: Upload | None
    """The file that holds a call which is too long for the message."""
    message_id: str | None
    """The message that already shows the card there, which is to be edited."""

    @property
    def picture(self) -> Attachment | None:
        return self.card.preview.picture

    async def upload(self, pictures: Pictures, limits: Limits) -> Upload:
        """The card's picture, as a message of its own. Raises `Refused` if it is no longer kept."""
        images = await pictures.images(self.picture) if self.picture else ()
        if not images:
            raise Refused("it is no longer kept")
        image, caption = images[0], paragraph(f"For the request {self.card.short_id}")
        return Upload(
            f"{self.card.short_id}.{image.media_type.removeprefix('image/')}",
            base64.b64decode(image.base64),
            (caption,) if limits.measure(caption) <= limits.caption else (),
            (image.width, image.height),
        )

    def without_picture(self, limits: Limits) -> Part:
        """The card with a warning that its picture is missing, if there is room for one."""
        blocks = (*self.part.blocks, paragraph("⚠️ ", bold("The picture could not be sent here.")))
        return replace(self.part, blocks=blocks) if sum(map(limits.measure, blocks)) <= limits.text else self.part

    def sent_as(self, message_id: str) -> Op:
        """The operation that remembers the new message, so that later drawings edit it."""
        return COPIES.put(copy_key(self.card.id, self.address), message_id, scope=self.card.id)


async def draw_for_chat(
    engine: Engine, show: ShowCard, address: Address, outward: Address, limits: Limits, link_to: LinkTo, console: str
) -> Drawing | None:
    """None if the card is gone. `address` is the chat as Sayso knows it, and `outward` as its platform names it now.

    `console` is the console's public address, if it has one.
    """
    card = await CARDS.get(engine.store, show.card_id)
    if card is None:
        return None
    deciding = address in card.deciders or not address.private
    zone = await card_view.readers_zone(engine, card, address)
    background = await background_in(address, card, engine.directory, link_to)
    review = _review_link(card, address, console)
    if card_view.fits(card, background, limits, review):
        part, file = card_view.draw(card, deciding=deciding, zone=zone, review=review), None
    else:
        part, attached = await asyncio.to_thread(
            card_view.draw_with_file, card, background, limits, deciding=deciding, zone=zone, review=review
        )
        file = Upload(attached.name, attached.data)
    part = card_view.with_background(part, background, limits)
    message_id = show.message_id or await COPIES.get(engine.store, copy_key(card.id, outward))
    return Drawing(card, outward, part, file, message_id)


def _review_link(card: Card, address: Address, console: str) -> str:
    if address.platform == Web.name:
        return card_view.review_link(card, "")
    return card_view.review_link(card, console) if console else ""


@dataclass(frozen=True, slots=True)
class CardClick:
    """A press of one of a card's buttons."""

    click: Click
    card_id: str
    choice: Choice

    @classmethod
    def read(cls, click: Click) -> "CardClick | None":
        """None if the button is not a card's."""
        chosen = card_view.read_click(click.data)
        return cls(click, *chosen) if chosen else None

    async def decide(self, cards: Cards, person: Person, address: Address) -> Decision:
        """The person's decision. `address` is the chat as Sayso knows it."""
        decision = await cards.decide(self.card_id, person, self.choice)
        redraw = await self._redraw_unknown_copy(cards.engine.store, address, decided=bool(decision.ops))
        return replace(decision, ops=(*decision.ops, *redraw))

    async def _redraw_unknown_copy(self, store: Store, address: Address, *, decided: bool) -> list[Op]:
        """A card that was sent twice has a copy that Sayso doesn't know of until it is clicked."""
        card = await CARDS.get(store, self.card_id)
        if card is None or address not in card.addresses or (card.state == "waiting" and not decided):
            return []
        if await COPIES.get(store, copy_key(card.id, self.click.address)) == self.click.message_id:
            return []
        return [Send(address, ShowCard(card.id, self.click.message_id))]
