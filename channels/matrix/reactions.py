"""Reactions in the place of buttons. The bot adds one for each, and a person who adds the same has pressed it."""

import contextlib
from collections.abc import Collection

from ...core.contracts.outgoing import Button
from ..document import paragraph
from ..excerpt import excerpt
from ..protocol import Part
from . import render
from .allowance import FOR_A_CARD, FOR_A_DECISION
from .api import Rejected
from .client import Client
from .events import REACTION, RELATES_TO, Event, Json, table_at, text_at

BUTTONS = "sayso.buttons"
"""Holds the data of each button by its reaction, in the message's content. So a restart has nothing to remember."""
_ON_A_CARD = {"primary": "✅", "danger": "❌"}
_NUMBERS = (*(f"{digit}\ufe0f\u20e3" for digit in range(1, 10)), "🔟", *map(str, range(11, 26)))
_LONGEST_LABEL = 80
_ONE_LINE = 60


def offered(part: Part) -> dict[str, Button]:
    """The buttons by their reactions."""
    numbers, buttons = iter(_NUMBERS), part.buttons[: len(_NUMBERS)]
    return {(part.card and _ON_A_CARD.get(button.style)) or next(numbers): button for button in buttons}


def content(part: Part) -> Json:
    """The message, ending in a legend that says what each reaction does."""
    if not (buttons := offered(part)):
        return render.content(part.blocks)
    entries = [f"{key} {excerpt(button.label, _LONGEST_LABEL)}" for key, button in buttons.items()]
    legend = paragraph((" · " if sum(map(len, entries)) <= _ONE_LINE else "\n").join(entries))
    return render.content((*part.blocks, legend)) | {BUTTONS: {key: button.data for key, button in buttons.items()}}


def by_need(part: Part) -> tuple[list[str], list[str]]:
    """The reactions that must come with the message, and those that can follow: a card's offers of a grant."""
    keys = offered(part)
    optional = [key for key in keys if part.card and key in _NUMBERS]
    return [key for key in keys if key not in optional], optional


async def offer(client: Client, room_id: str, event_id: str, keys: Collection[str], *, wait: bool = False) -> None:
    """Add those that are missing. Where the bot may not react, people can still add one, or type a command."""
    there = [text_at(own.content, RELATES_TO, "key") for own in await _own(client, room_id, event_id)] if keys else []
    for key in (key for key in keys if key not in there):
        if wait:
            await client.allowance.wait_for_spare(FOR_A_DECISION)
        relation = {RELATES_TO: {"rel_type": "m.annotation", "event_id": event_id, "key": key}}
        with contextlib.suppress(Rejected):
            await client.send_as_is(room_id, REACTION, relation, f"{key} {event_id}")


async def _own(client: Client, room_id: str, event_id: str) -> list[Event]:
    return [event async for event in client.related(room_id, event_id, "m.annotation") if event.sender == client.user]


async def withdraw(client: Client, room_id: str, event_id: str) -> None:
    """Take the bot's own reactions off a message, as the homeserver's limit has events to spare."""
    for reaction in await _own(client, room_id, event_id):
        await client.allowance.wait_for_spare(FOR_A_CARD)
        await client.delete(room_id, reaction.id)


async def pressed(client: Client, reaction: Event) -> tuple[Event, str] | None:
    """The bot's message and the button's data, if the reaction stands for a button that it has or once had."""
    key, target = _bare(text_at(reaction.content, RELATES_TO, "key")), reaction.target("m.annotation")
    if not target or key not in map(_bare, (*_ON_A_CARD.values(), *_NUMBERS)):
        return None
    message = await client.event(reaction.room, target)
    if not message or message.sender != client.user:
        return None
    if data := _data(message, key):
        return message, data
    async for sealed in client.related(reaction.room, target, "m.replace"):  # A preview gets its buttons by an edit.
        edit = await client.encryption.opened(sealed) if sealed.sent <= reaction.sent else None
        if edit and (version := message.edited_by(edit)) and (data := _data(version, key)):
            return message, data
    return None


def _data(message: Event, key: str) -> str:
    buttons = table_at(message.content, BUTTONS)
    return next((text_at(buttons, shown) for shown in buttons if _bare(shown) == key), "")


def _bare(key: str) -> str:
    """Apps differ in whether they follow an emoji with the character that asks for its coloured form."""
    return key.replace("\ufe0f", "")
