"""Limits how fast one person can give the agent work.

Messages count by when they were sent, so those that pile up during downtime are no flood unless they were one.
"""

import math
from dataclasses import dataclass, replace

from ...core.contracts.store import Op
from ...core.contracts.verbatim import Verbatim
from ...core.store.table import Table
from ...core.store.upkeep import ForAge, TheirsBy
from ..daemon.app import App
from .commands import Answer, Invocation

MEMBERS_PER_MINUTE = 60
"""The messages that a member may send in a minute, unless the config sets a limit."""
_OTHERS_KEPT = 20


@dataclass(frozen=True, slots=True)
class Minute:
    """Messages that one person sent within 60 seconds of one another."""

    began: float
    messages: int = 0
    told: tuple[Verbatim, ...] = ()
    """The chats that have heard that the limit is reached."""
    ended: float = 0.0
    """When the latest of the messages was sent."""
    others: tuple["Minute", ...] = ()
    """The person's other minutes that were counted lately. After downtime, each chat is read at its own pace."""

    def holds(self, sent: float) -> bool:
        return max(self.began, self.ended) - 60 < sent < self.began + 60


MINUTES = Table("rate", Minute, kept=ForAge("work", at_least=60), on_erase_person=TheirsBy("key"), on_restore="kept")
"""The minute in which each person's latest message was counted."""


async def counted(app: App, call: Invocation) -> list[Op] | Answer:
    """What counts the message, in the commit that stores it. Over the limit, the answer that takes its place."""
    limit = app.settings.budgets.messages_per_minute
    if limit is None and call.person.role == "owner":
        return []
    limit, key = limit or MEMBERS_PER_MINUTE, app.people.identity(call.person.id)
    stored, version = await MINUTES.versioned(app.store, key)
    minutes = [replace(stored, others=()), *stored.others] if stored else []
    minute = next((known for known in minutes if known.holds(call.sent)), Minute(call.sent))
    others = [known for known in minutes if known is not minute]

    def storing(changed: Minute) -> list[Op]:
        return [MINUTES.put(key, replace(changed, others=tuple(others[:_OTHERS_KEPT])), expect=version)]

    if minute.messages < limit:
        began, ended = min(minute.began, call.sent), max(minute.ended, call.sent)
        return storing(Minute(began, minute.messages + 1, ended=ended))
    if call.address.key in minute.told:
        return Answer()  # An answer to each message of a flood would be a flood too.
    return Answer(
        f"You've reached the limit of {limit} messages a minute, so I didn't read {call.opening}. Nor do I read any "
        f"from the {math.ceil(minute.began + 60 - call.sent)} seconds after it. Send them again after that.",
        storing(replace(minute, told=(*minute.told, call.address.key))),
    )
