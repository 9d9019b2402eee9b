"""Puts the cards that hold up a command's work to the person at the terminal."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import click

from ...core.contracts.cards import Choice
from ._daemon import Api
from ._keys import can_ask, harmless, put_to_the_person


def note(text: str) -> None:
    click.echo(harmless(text), err=True)


@dataclass(slots=True)
class CardPrompter:
    """Shows each waiting card on the terminal, and sends the person's decision through the API."""

    call: Api
    wait: bool
    """With no terminal, a card may be decided elsewhere."""
    stop: str = ""
    """The route that stops the work: a card that nobody can decide now must not run some other day."""
    _asking: tuple[str, asyncio.Task[None]] | None = None
    _seen: set[str] = field(default_factory=set)

    async def goes_on(self, cards: list[dict[str, Any]]) -> bool:
        """Given the cards that wait now, whether there is a point in following the work further."""
        if can_ask():
            if not (self._asking and self._asking[0] in (card["id"] for card in cards)):
                await self.close()  # Its card was decided, here or elsewhere.
                if cards:
                    self._asking = (cards[0]["id"], asyncio.create_task(self._decide(cards[0])))
            return True
        alone = not self.call.lasting
        for card in (card for card in cards if card["id"] not in self._seen):
            self._seen.add(card["id"])
            note(f"Not run without approval: {card['tool']}\n{card['preview']}")
            where = f"It waits for an owner, in chat or at POST /approvals/{card['id']}."
            note("Try again on a terminal, or while `sayso run` does, or allow it with a rule." if alone else where)
        if cards and alone:
            await self.call("POST", self.stop)
        return not cards or (self.wait and not alone)

    async def close(self) -> None:
        if self._asking:
            (_, task), self._asking = self._asking, None
            task.cancel()
            await asyncio.wait([task])

    async def _decide(self, card: dict[str, Any]) -> None:
        await asyncio.shield(self._vote(f"/approvals/{card['id']}", await put_to_the_person(card)))

    async def _vote(self, path: str, choice: Choice) -> None:
        try:
            answer = await self.call("POST", path, {"decision": choice})
        except click.ClickException as error:
            answer = {"message": error.message, "state": "waiting"}
        note(answer["message"])
        if answer["state"] == "waiting" and not self.call.lasting:
            note("Others can decide it only while the daemon runs.")
            await self.call("POST", self.stop)
