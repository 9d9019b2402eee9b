"""Syncs with the homeserver, and hands each event to the gateway before it notes how far it has read.

The homeserver keeps all events, so catching up after downtime is only a sync from an older position.
"""

import json
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from ...core.contracts.ids import new_id
from ..catch_up import expired
from ..protocol import Click, Doubtful, Host, Refused, Retry
from . import ids, reactions
from .api import patiently
from .client import Client
from .events import REACTION, Event, Json, table_at, text_at
from .invitations import answer_invitation, follow_upgrade, note_upgrade
from .reader import Reader
from .timeline import Timeline

log = logging.getLogger(__name__)

KEY_WAIT = 15.0
"""Seconds that a message waits for its key, which comes another way and may be late."""
LONGEST_WAIT = 3600.0
"""Seconds for which Sayso tries to read or join a room that fails while the others work."""
_STORE_WHEN_QUIET = 600.0
_POLL, _POLL_WHILE_WAITING = 25_000, 3_000


def _filter() -> str:
    """No two runs have the same. For two minutes, Synapse would answer a repeated sync with what was new back then."""
    nothing = {"not_types": ["*", new_id()]}
    room = {"timeline": {"limit": 50}, "ephemeral": nothing, "account_data": nothing}
    return json.dumps({"presence": nothing, "account_data": nothing, "room": room})


class _NoKeyYet(Exception):
    """An event can't be decrypted, and its key may still come."""


@dataclass(frozen=True, slots=True)
class _Step:
    """Something to do about one room. If it fails, it is tried after each sync, and holds nothing else up."""

    what: str
    do: Callable[[], Awaitable[None]]
    began: float = field(default_factory=time.monotonic)


class Listener:
    """One run of receiving."""

    def __init__(self, client: Client, host: Host, reader: Reader, tell: Callable[[Event, str], None]) -> None:
        """`tell` has the sender of a reaction told what came of it."""
        self._client, self._host, self._reader, self._tell = client, host, reader, tell
        self._filter, self._position_memo = _filter(), f"position {client.user}"
        self._waiting: list[_Step] = []
        self._store_at = 0.0
        """When the position is next stored. That is at once, unless nothing came but the bot's own events."""

    async def run(self, started: float) -> None:
        """With nothing remembered, it reads only what was sent after the time `started`."""
        position, first_listened = await self._where_to_start(started)
        wait = 0
        while True:
            sync = await patiently(partial(self._sync, position, wait))
            await self._client.encryption.receive(sync)
            await self._take_rooms(table_at(sync, "rooms"), position, 0.0 if position else first_listened)
            position = text_at(sync, "next_batch")
            if (
                time.monotonic() >= self._store_at and not self._waiting
            ):  # What is waiting must come again after a crash.
                await self._host.remember(self._position_memo, position)
                self._store_at = time.monotonic() + _STORE_WHEN_QUIET
            try:
                await patiently(self._client.encryption.keep_up)
            except Refused as refusal:  # Messages still arrive, and the next sync tries again.
                log.warning("Matrix refused the bot's new keys: %s", refusal)
            wait = _POLL_WHILE_WAITING if self._waiting else _POLL

    async def _where_to_start(self, started: float) -> tuple[str, float]:
        """The stored position, and the time at which the bot first listened, which stands in for a missing one."""
        memos = await self._host.recall()
        if "since" in memos:
            return memos.get(self._position_memo, ""), float(memos["since"])
        # This is a first start, or one after a restore, when what came after the backup may have been answered.
        await self._host.remember(self._position_memo, None)
        await self._host.remember("since", str(started))
        return "", started

    async def _sync(self, position: str, wait: int) -> Json:
        query = {"filter": self._filter, "timeout": str(wait)} | ({"since": position} if position else {})
        return await self._client.api.get("client/v3/sync", query)

    async def _take_rooms(self, rooms: Json, position: str, not_before: float) -> None:
        client = self._client
        timelines = [Timeline(client, room, table_at(news)) for room, news in table_at(rooms, "join").items()]
        # First of all, so that nothing private goes to a room that someone has just entered.
        for room in (*(one.room for one in timelines if one.may_change_state), *table_at(rooms, "leave")):
            client.rooms.changed(room)
        self._host.alive()
        waiting, self._waiting = self._waiting, []
        for step in waiting:
            await self._try(step, again=True)
        for room, invited in table_at(rooms, "invite").items():
            answer = partial(answer_invitation, client, self._host, room, table_at(invited))
            await self._try(_Step(f"the invitation to {room}", answer))
        for timeline in timelines:
            if not timeline.is_only_an_echo:
                await self._try(_Step(f"the room {timeline.room}", partial(self._read, timeline, position, not_before)))

    async def _try(self, step: _Step, *, again: bool = False) -> None:
        """The first try outlasts a short fault, so that events keep their order."""
        self._store_at = 0.0
        is_stuck = again or any(other.what == step.what for other in self._waiting)
        try:
            await (step.do() if is_stuck else patiently(step.do))
        except (Refused, Retry, Doubtful, _NoKeyYet) as problem:
            if isinstance(problem, Refused) or time.monotonic() - step.began > LONGEST_WAIT:
                log.warning("Matrix: Sayso passes over %s: %s", step.what, problem)
            else:
                self._waiting.append(step)

    async def _read(self, timeline: Timeline, position: str, not_before: float) -> None:
        if timeline.is_newly_joined:
            await note_upgrade(self._client, self._host, timeline.room)
        for event in await timeline.unread(position, not_before):
            if event.is_state and event.type == "m.room.tombstone":
                await self._try(_Step(f"the upgrade of {event.room}", partial(follow_upgrade, self._client, event)))
            elif not (event.is_state or event.sender == self._client.user):
                take = partial(self._take, event, time.monotonic() + KEY_WAIT)
                await self._try(_Step(f"an event in {event.room}", take))

    async def _take(self, sealed: Event, key_is_due: float) -> None:
        event = await self._client.encryption.opened(sealed)
        if event is None:
            if time.monotonic() < key_is_due:
                raise _NoKeyYet
            log.warning("Matrix: a message from %s in %s came without its key.", sealed.sender, sealed.room)
            if sealed.relation in ("", "m.thread"):
                await self._host.receive(await self._reader.sealed(sealed))
        elif event.type == REACTION:
            await self._click(event)
        elif message := await self._reader.message(event):
            if message.address.private and not message.edit_of:
                await self._client.rooms.mark_direct(event.sender, event.room)
            await self._host.receive(message)

    async def _click(self, reaction: Event) -> None:
        if expired(reaction.sent) or not (pressed := await reactions.pressed(self._client, reaction)):
            return
        (message, data), room = pressed, await self._client.rooms.at_the_time_of(reaction)
        address = self._client.rooms.address(room, reaction.sender, message.thread)
        message_id, name = ids.message_id(address, room.id, message.id), "" if address.private else room.name
        click = Click(reaction.id, address, message_id, room.person(reaction.sender), data, name)
        if answer := await self._host.click(click):
            self._tell(reaction, answer)
