"""Decides which invitations the bot takes, and follows a room that is upgraded."""

import contextlib
import logging

from ..protocol import Host, Refused
from . import ids
from .api import path
from .client import Client
from .events import MEMBER, Event, Json, list_at, table_at, text_at

log = logging.getLogger(__name__)

NOT_BY_STRANGERS = "Only someone who has access to this bot can add it to a room."


async def answer_invitation(client: Client, host: Host, room_id: str, invited: Json) -> None:
    """Anyone may open a private chat, since that is how people pair and ask for access."""
    state = (Event(room_id, table_at(raw)) for raw in list_at(invited, "invite_state", "events"))
    own = next((e for e in state if e.type == MEMBER and text_at(e.raw, "state_key") == client.user), None)
    if own is None:
        return
    try:
        if own.content.get("is_direct") is True:
            await client.rooms.mark_direct(own.sender, room_id)  # First, since joining ends the invitation.
        elif not (people := await host.people()):  # Nobody is paired yet, so it waits for the next start.
            return
        elif ids.ours(own.sender) not in people:
            log.info("Matrix: %s has no access, so their invitation to %s is declined.", own.sender, room_id)
            await client.api.post(path("client/v3/rooms/{}/leave", room_id), {"reason": NOT_BY_STRANGERS})
            return
        await client.api.post(path("client/v3/rooms/{}/join", room_id), {})
        client.rooms.changed(room_id)
    except Refused as refusal:
        log.warning("Matrix: the bot could not answer its invitation to %s: %s", room_id, refusal)


async def follow_upgrade(client: Client, tombstone: Event) -> None:
    """Enter the room that replaces this one, if that takes no invitation."""
    with contextlib.suppress(Refused):
        if new := text_at(tombstone.content, "replacement_room"):
            via = {"via": tombstone.sender.partition(":")[2]}
            await client.api.transfer("POST", path("client/v3/join/{}", new), via, b"{}")


async def note_upgrade(client: Client, host: Host, room_id: str) -> None:
    """A group keeps its files, history and access in its new room, but only if each room names the other."""
    with contextlib.suppress(Refused):
        room = await client.rooms.get(room_id)
        if old := text_at(room.state, "m.room.create", "predecessor", "room_id"):
            state = await client.api.get_if_there(path("client/v3/rooms/{}/state/m.room.tombstone/", old))
            if text_at(state, "replacement_room") == room_id:
                await host.moved(ids.ours(old), ids.ours(room_id))
