"""Works out which of a room's events are new to the bot, from what a sync says of the room."""

import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass

from .client import Client
from .events import MEMBER, Event, Json, list_at, table_at, text_at

log = logging.getLogger(__name__)

MAX_MISSED = 20_000
"""The most events of one room that are read after downtime."""


@dataclass(frozen=True, slots=True)
class Timeline:
    """One room's part of a sync. It holds only the latest events, and may leave a gap before them."""

    client: Client
    room: str
    news: Json

    def _events(self, section: str) -> list[Event]:
        return [Event(self.room, table_at(raw)) for raw in list_at(self.news, section, "events")]

    @property
    def _has_a_gap(self) -> bool:
        return bool(table_at(self.news, "timeline").get("limited"))

    @property
    def may_change_state(self) -> bool:
        return self._has_a_gap or any(event.is_state for event in (*self._events("state"), *self._events("timeline")))

    @property
    def is_only_an_echo(self) -> bool:
        """Nothing has happened but what the bot sent."""
        return not self.may_change_state and all(event.sender == self.client.user for event in self._events("timeline"))

    @property
    def is_newly_joined(self) -> bool:
        return any(self._became(event) == "join" for event in (*self._events("state"), *self._events("timeline")))

    async def unread(self, position: str, not_before: float) -> list[Event]:
        """The events since a sync's position, oldest first. In a new room, those since the bot was asked in."""
        unread: list[Event] = []
        async for event in self._newest_first("" if self.is_newly_joined else position):
            if self._lets_the_bot_in(event) or event.sent < not_before:
                break
            if len(unread) == MAX_MISSED:
                log.warning("Matrix: only the latest %s events in %s are read.", f"{MAX_MISSED:,}", self.room)
                break
            unread.append(event)
        return unread[::-1]

    async def _newest_first(self, back_to: str) -> AsyncIterator[Event]:
        for event in reversed(self._events("timeline")):
            yield event
        if (self._has_a_gap or not back_to) and (start := text_at(self.news, "timeline", "prev_batch")):
            gap = {"from": start, "to": back_to} if back_to else {"from": start}
            async for event in self.client.history(self.room, gap):
                yield event

    def _lets_the_bot_in(self, event: Event) -> bool:
        """Its invitation, or else its joining."""
        became = self._became(event)
        return became == "invite" or (became == "join" and _membership_before(event) != "invite")

    def _became(self, event: Event) -> str:
        """The bot's new membership, if the event changes that. A new display name doesn't."""
        is_about_the_bot = event.type == MEMBER and text_at(event.raw, "state_key") == self.client.user
        membership = text_at(event.content, "membership")
        return membership if is_about_the_bot and membership != _membership_before(event) else ""


def _membership_before(event: Event) -> str:
    return text_at(event.raw, "unsigned", "prev_content", "membership")
