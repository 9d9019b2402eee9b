"""Puts the cards and questions that hold up a command's work to the person at the terminal."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import click

from ...core.contracts.cards import Choice
from ._daemon import Api
from ._keys import can_ask, harmless, put_to_the_person
from ._questions import answer_at_the_terminal, question_text


def note(text: str) -> None:
    click.echo(harmless(text), err=True)


@dataclass(slots=True)
class CardPrompter:
    """Shows each waiting card or question on the terminal, and sends the person's answer through the API."""

    call: Api
    wait: bool
    """With no terminal, a card may be decided elsewhere."""
    stop: str = ""
    """The route that stops the work: a card that nobody can decide now must not run some other day."""
    _asking: tuple[str, asyncio.Task[None]] | None = None
    _seen: set[str] = field(default_factory=set)

    async def goes_on(self, cards: list[dict[str, Any]], questions: list[dict[str, Any]]) -> bool:
        """Given the cards and questions that wait now, whether there is a point in following the work further."""
        if can_ask():
            if not (self._asking and self._asking[0] in (one["id"] for one in (*cards, *questions))):
                await self.close()  # It was decided or answered, here or elsewhere.
                if cards:
                    self._asking = (cards[0]["id"], asyncio.create_task(self._decide(cards[0])))
                elif questions:
                    self._asking = (questions[0]["id"], asyncio.create_task(self._answer(questions[0])))
            return True
        alone = not self.call.lasting
        for card in (card for card in cards if card["id"] not in self._seen):
            self._seen.add(card["id"])
            note(f"Not run without approval: {card['tool']}\n{card['preview']}")
            where = f"It waits for an owner, in chat or at POST /approvals/{card['id']}."
            note("Try again on a terminal, or while `sayso run` does, or allow it with a rule." if alone else where)
        for question in (question for question in questions if question["id"] not in self._seen):
            self._seen.add(question["id"])
            note(question_text(question))
            where = f"It waits for an answer, in its chat or at POST /questions/{question['id']}."
            note("Try again on a terminal, or while `sayso run` does." if alone else where)
        if (cards or questions) and alone:
            await self.call("POST", self.stop)
        return not (cards or questions) or (self.wait and not alone)

    async def close(self) -> None:
        if self._asking:
            (_, task), self._asking = self._asking, None
            task.cancel()
            await asyncio.wait([task])

    async def _decide(self, card: dict[str, Any]) -> None:
        await asyncio.shield(self._vote(f"/approvals/{card['id']}", await put_to_the_person(card)))

    async def _answer(self, question: dict[str, Any]) -> None:
        """Ending the input in place of an answer stops the work."""
        text = await answer_at_the_terminal(question)
        path, body = (self.stop, None) if text is None else (f"/questions/{question['id']}", {"answer": text})
        try:
            await asyncio.shield(self.call("POST", path, body))
        except click.ClickException as error:
            note(error.message)

    async def _vote(self, path: str, choice: Choice) -> None:
        try:
            answer = await self.call("POST", path, {"decision": choice})
        except click.ClickException as error:
            answer = {"message": error.message, "state": "waiting"}
        note(answer["message"])
        if answer["state"] == "waiting" and not self.call.lasting:
            note("Others can decide it only while the daemon runs.")
            await self.call("POST", self.stop)
