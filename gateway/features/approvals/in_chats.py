"""What the send path and the intake ask of approvals: how to show a card in a chat, and what a click on it does."""

import asyncio
from dataclasses import dataclass, replace

from ....channels.protocol import Click, Limits, Part
from ....core.contracts.cards import Choice
from ....core.contracts.outgoing import ShowCard
from ....core.contracts.people import Address, Person
from ....core.contracts.store import Op, Send, Store
from ....core.policy.card_table import CARDS
from ....core.policy.cards import Cards, Decision
from . import card_view
from .copies import COPIES, copy_key


@dataclass(frozen=True, slots=True)
class Drawing:
    """A card as one chat is to see it now."""

    card_id: str
    address: Address
    """The chat as its platform names it now."""
    part: Part
    file: tuple[str, bytes] | None
    """The name and content of the file that holds a call which is too long for the message."""
    message_id: str | None
    """The message that already shows the card there, which is to be edited."""

    def sent_as(self, message_id: str) -> Op:
        """The operation that remembers the new message, so that later drawings edit it."""
        return COPIES.put(copy_key(self.card_id, self.address), message_id, scope=self.card_id)


async def draw_for_chat(
    store: Store, show: ShowCard, address: Address, outward: Address, limits: Limits
) -> Drawing | None:
    """None if the card is gone. `address` is the chat as Sayso knows it, and `outward` as its platform names it now."""
    card = await CARDS.get(store, show.card_id)
    if card is None:
        return None
    deciding = address in card.deciders or not address.private
    if card_view.fits(card, limits):
        part, file = card_view.draw(card, deciding=deciding), None
    else:
        part, attached = await asyncio.to_thread(card_view.draw_with_file, card, limits, deciding=deciding)
        file = attached.name, attached.data
    message_id = show.message_id or await COPIES.get(store, copy_key(card.id, outward))
    return Drawing(card.id, outward, part, file, message_id)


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
