"""Limits how fast one person can give the agent work."""

import math
import time
from dataclasses import dataclass

from core.contracts.store import Op
from core.store.table import Table
from gateway.app import App
from gateway.commands import Answer, Invocation

MEMBERS_PER_MINUTE = 60


@dataclass(frozen=True, slots=True)
class Minute:
    began: float
    messages: int = 0
    told: tuple[str, ...] = ()
    """The chats that have heard that the limit is reached."""


MINUTES = Table("rate", Minute)
"""Each person's latest minute."""


async def counted(app: App, call: Invocation) -> list[Op] | Answer:
    """What counts the message, in the commit that stores it. Over the limit, the answer that takes its place."""
    limit = app.settings.budgets.messages_per_minute
    if limit is None and call.person.role == "owner":
        return []
    limit, key = limit or MEMBERS_PER_MINUTE, app.people.identity(call.person.id)
    minute, version = await MINUTES.versioned(app.store, key)
    now = time.time()
    if minute is None or not 0 <= now - minute.began < 60:
        minute = Minute(now)
    if minute.messages < limit:
        return [MINUTES.put(key, Minute(minute.began, minute.messages + 1), expect=version)]
    if call.address.key in minute.told:
        return Answer()  # An answer to each message of a flood would be a flood too.
    told = Minute(minute.began, minute.messages, (*minute.told, call.address.key))
    return Answer(
        f"You've reached the limit of {limit} messages a minute. I won't read this one, or any more in the next "
        f"{math.ceil(minute.began + 60 - now)} seconds. Send them again after that.",
        [MINUTES.put(key, told, expect=version)],
    )
