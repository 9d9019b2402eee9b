"""Tells people of the messages that a long downtime has cost them."""

import time

from ...channels.catch_up import LOOK_BACK
from ...core.contracts.outgoing import Text
from ...core.contracts.people import Address, Person
from ...core.contracts.store import Claim, Op, Send
from ..daemon.app import App
from .commands import Answer, Invocation

IN_USE = 30 * 86400
"""How many seconds before a downtime a chat must have been used, to hear of what the platform threw away."""
_PAGE = 500
_DAY = 86400


async def expired(app: App, call: Invocation) -> Answer:
    """The answer to a message that waited too long to be acted on. One answer covers the person's others there."""
    key = f"expired:{call.address.key}:{call.person.id}:{time.time() // _DAY:.0f}"
    if await app.store.claimed(key):
        return Answer()
    return Answer(
        f"I was offline when you sent {call.opening}. I don't act on that, or on any other message that waited "
        f"over {LOOK_BACK // _DAY} days. Send again what you still need.",
        [Claim(key)],
    )


async def discarded(app: App, platform: str, since: float, kept: float) -> list[Op]:
    """Tells the chats in use that the platform may have thrown messages away, since nobody can say who wrote any."""
    text = Text(
        f"I was offline for about {_span(time.time() - since)}, and {platform.capitalize()} keeps messages for only "
        f"{_span(kept)}. If you wrote to me over {_span(kept)} ago and got no answer, send it again."
    )
    return [Send(address, text) for address in await _chats_in_use(app, platform, since - IN_USE)]


async def _chats_in_use(app: App, platform: str, since: float) -> list[Address]:
    """One address for each chat: in a group with topics, the topic that was used last."""
    chats: dict[str, Address] = {}
    until = None
    while page := await app.store.sessions(until=until, limit=_PAGE):
        for session in page:
            if session.updated >= since and session.address and session.address.platform == platform:
                chats.setdefault(session.address.room, session.address)
        until = page[-1].updated
        if until < since:
            break
    return [
        address
        for address in chats.values()
        if not address.private or (await app.people.current(Person(address.room))).role != "stranger"
    ]


def _span(seconds: float) -> str:
    return f"{seconds / 3600:.0f} hours" if seconds < 2 * _DAY else f"{seconds / _DAY:.0f} days"
