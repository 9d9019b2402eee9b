"""Syncs with the homeserver, and hands each event to the gateway before it notes how far it has read.

The homeserver keeps all events, so catching up after downtime is only a sync from an older position.
"""

import contextlib
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from ...core.contracts.ids import new_id
from ..catch_up import expired
from ..protocol import Click, Doubtful, Host, Refused, Retry, SendError
from . import ids, reactions
from .api import patiently
from .client import Client
from .events import MEMBER, REACTION, Event, Json, list_at, table_at, text_at
from .invitations import answer_invitation, follow_upgrade, note_upgrade
from .reader import Reader

log = logging.getLogger(__name__)

MAX_MISSED = 20_000
"""The most events of one room that are read after downtime."""
KEY_WAIT = 15.0
"""Seconds that a message waits for its key, which comes another way and may be late."""
_JOIN_WAIT = 600.0
_POLL, _POLL_WHILE_WAITING = 25_000, 3_000


def _filter() -> str:
    """No two runs have the same. For two minutes, Synapse would answer a repeated sync with what was new back then."""
    nothing = {"not_types": ["*", new_id()]}
    room = {"timeline": {"limit": 50}, "ephemeral": nothing, "account_data": nothing}
    return json.dumps({"presence": nothing, "account_data": nothing, "room": room})


@dataclass(frozen=True, slots=True)
class _Waiting:
    """Something that could not be done yet, and must not hold up the other rooms."""

    attempt: Callable[[bool], Awaitable[bool]]
    """Is told whether this is the last try, and returns whether it is done."""
    until: float


class Listener:
    """One run of receiving."""

    def __init__(self, client: Client, host: Host, reader: Reader, tell: Callable[[Event, str], None]) -> None:
        """`tell` has the sender of a reaction told what came of it."""
        self._client, self._host, self._reader, self._tell = client, host, reader, tell
        self._filter = _filter()
        self._waiting: list[_Waiting] = []

    async def run(self, made: float) -> None:
        """With nothing remembered, it reads what was sent since `made`."""
        memos, own_position = await self._host.recall(), f"position {self._client.user}"
        if "since" not in memos:  # A first start, or one after a restore, when what came since may have been answered.
            await self._host.remember(own_position, None)
            await self._host.remember("since", str(made))
            memos = {"since": str(made)}
        position, is_stored, wait = memos.get(own_position, ""), True, 0
        while True:
            sync = await patiently(partial(self._sync, position, wait))
            await self._client.encryption.receive(sync)
            rooms = table_at(sync, "rooms")
            self._forget_changed(rooms)
            self._host.alive()
            await self._try_again()
            await self._take_rooms(rooms, position, 0.0 if position else float(memos["since"]))
            is_stored = is_stored and bool(position) and not any(map(partial(table_at, rooms), ("join", "invite")))
            position = text_at(sync, "next_batch")
            if not (is_stored or self._waiting):  # After a crash, what was waiting must come again.
                await self._host.remember(own_position, position)
                is_stored = True
            try:
                await patiently(self._client.encryption.keep_up)
            except Refused as refusal:  # Messages still arrive, and the next sync tries again.
                log.warning("Matrix refused the bot's new keys: %s", refusal)
            wait = _POLL_WHILE_WAITING if self._waiting else _POLL

    async def _sync(self, position: str, wait: int) -> Json:
        query = {"filter": self._filter, "timeout": str(wait)} | ({"since": position} if position else {})
        return await self._client.api.get("client/v3/sync", query)

    def _forget_changed(self, rooms: Json) -> None:
        """At once for all rooms, so that nothing private goes to one that someone has just entered."""
        for room_id, news in table_at(rooms, "join").items():
            events = (*list_at(news, "state", "events"), *list_at(news, "timeline", "events"))
            if table_at(news, "timeline").get("limited") or any("state_key" in table_at(raw) for raw in events):
                self._client.rooms.changed(room_id)
        for room_id in table_at(rooms, "leave"):
            self._client.rooms.changed(room_id)

    async def _take_rooms(self, rooms: Json, position: str, since: float) -> None:
        for room_id, invited in table_at(rooms, "invite").items():
            await self._do_or_wait(partial(self._answer_invitation, room_id, table_at(invited)), _JOIN_WAIT)
        for room_id, news in table_at(rooms, "join").items():
            await self._take_room(room_id, table_at(news), position, since)

    async def _take_room(self, room_id: str, news: Json, position: str, since: float) -> None:
        try:
            latest = [Event(room_id, table_at(raw)) for raw in list_at(news, "timeline", "events")]
            state = [Event(room_id, table_at(raw)) for raw in list_at(news, "state", "events")]
            is_new = any(self._membership(event)[1] == "join" for event in (*state, *latest))
            if is_new:
                await patiently(partial(note_upgrade, self._client, self._host, room_id))
            for event in await self._unread(room_id, news, "" if is_new else position, since):
                await self._do_or_wait(partial(self._take, event), KEY_WAIT)
        except Refused as refusal:
            log.warning("Matrix: the room %s can't be read: %s", room_id, refusal)

    def _membership(self, event: Event) -> tuple[str, str]:
        """The bot's membership before and after the event. Both are empty if it doesn't change that."""
        if event.type != MEMBER or text_at(event.raw, "state_key") != self._client.user:
            return "", ""
        change = text_at(event.raw, "unsigned", "prev_content", "membership"), text_at(event.content, "membership")
        return change if change[0] != change[1] else ("", "")

    async def _unread(self, room_id: str, news: Json, position: str, since: float) -> list[Event]:
        """Oldest first. In a room that is new to the bot, they go back to its invitation, and no further."""

        async def newest_first() -> AsyncIterator[Event]:
            timeline = table_at(news, "timeline")
            for raw in reversed(list_at(timeline, "events")):
                yield Event(room_id, table_at(raw))
            if (timeline.get("limited") or not position) and (start := text_at(timeline, "prev_batch")):
                gap = {"from": start, "to": position} if position else {"from": start}
                async for event in self._client.history(room_id, gap):
                    yield event

        unread: list[Event] = []
        async for event in newest_first():
            before, after = self._membership(event)
            if after == "invite" or (after == "join" and before != "invite") or event.sent < since:
                break
            if len(unread) == MAX_MISSED:
                log.warning("Matrix: only the latest %s events in %s are read.", f"{MAX_MISSED:,}", room_id)
                break
            unread.append(event)
        return unread[::-1]

    async def _do_or_wait(self, attempt: Callable[[bool], Awaitable[bool]], seconds: float) -> None:
        if not await attempt(False):
            self._waiting.append(_Waiting(attempt, time.monotonic() + seconds))

    async def _try_again(self) -> None:
        self._waiting = [one for one in self._waiting if not await one.attempt(time.monotonic() > one.until)]

    async def _answer_invitation(self, room_id: str, invited: Json, is_last: bool) -> bool:
        try:
            await answer_invitation(self._client, self._host, room_id, invited)
        except (Retry, Doubtful) as problem:  # The room's own homeserver may be down.
            if is_last:
                log.warning("Matrix: the bot could not join %s, and must be invited again: %s", room_id, problem)
            return is_last
        return True

    async def _take(self, sealed: Event, is_last: bool) -> bool:
        """Returns False while the event's key is missing."""
        if sealed.type == "m.room.tombstone" and sealed.is_state:
            with contextlib.suppress(SendError):
                await patiently(partial(follow_upgrade, self._client, sealed))
        if sealed.sender == self._client.user or sealed.is_state:
            return True
        event = await self._client.encryption.opened(sealed)
        if event is None and not is_last:
            return False
        try:
            await patiently(partial(self._hand_over, event) if event else partial(self._give_up_on, sealed))
        except Refused as refusal:
            log.warning("Matrix: an event in %s can't be read: %s", sealed.room, refusal)
        return True

    async def _give_up_on(self, sealed: Event) -> None:
        log.warning("Matrix: a message from %s in %s came without its key.", sealed.sender, sealed.room)
        if sealed.relation in ("", "m.thread"):
            await self._host.receive(await self._reader.sealed(sealed))

    async def _hand_over(self, event: Event) -> None:
        if event.type == REACTION:
            await self._click(event)
        elif message := await self._reader.message(event):
            if message.address.private and not message.edit_of:
                await self._client.rooms.mark_direct(event.sender, event.room)
            await self._host.receive(message)

    async def _click(self, reaction: Event) -> None:
        if expired(reaction.sent) or not (pressed := await reactions.pressed(self._client, reaction)):
            return
        (message, data), room = pressed, await self._client.rooms.get(reaction.room)
        address = self._client.rooms.address(room, message.thread)
        message_id, name = ids.message_id(address, room.id, message.id), "" if address.private else room.name
        click = Click(reaction.id, address, message_id, room.person(reaction.sender), data, name)
        if answer := await self._host.click(click):
            self._tell(reaction, answer)
