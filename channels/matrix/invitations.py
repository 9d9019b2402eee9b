"""Decides which invitations the bot takes, and follows a room that is upgraded."""

import contextlib
import logging

from ..protocol import Host, Refused
from . import ids
from .api import path
from .client import Client
from .events import MEMBER, Event, Json, list_at, table_at, text_at

log = logging.getLogger(__name__)

NOT_BY_STRANGERS = "Only someone who has access to this bot can add it to a room. Write to it directly first."


async def answer_invitation(client: Client, host: Host, room_id: str, invited: Json) -> None:
    """Anyone may open a private chat, since that is how people pair and ask for access."""
    state = (Event(room_id, table_at(raw)) for raw in list_at(invited, "invite_state", "events"))
    own = next((e for e in state if e.type == MEMBER and text_at(e.raw, "state_key") == client.user), None)
    if own is None:
        return
    rooms, has_access, is_direct = (
        client.rooms,
        ids.ours(own.sender) in await host.people(),
        own.content.get("is_direct"),
    )
    if is_direct:
        await rooms.mark_direct(own.sender, room_id)  # First, since joining ends the invitation.
    if has_access or is_direct:
        await client.api.post(path("client/v3/rooms/{}/join", room_id), {})
        rooms.changed(room_id)
    if not (has_access or (is_direct and rooms.partner(await rooms.get(room_id)))):
        log.info("Matrix: %s has no access, so their invitation to %s is declined.", own.sender, room_id)
        await client.api.post(path("client/v3/rooms/{}/leave", room_id), {"reason": NOT_BY_STRANGERS})


async def follow_upgrade(client: Client, tombstone: Event) -> None:
    """Enter the room that replaces this one, if that takes no invitation."""
    with contextlib.suppress(Refused):
        if new := text_at(tombstone.content, "replacement_room"):
            via = {"via": tombstone.sender.partition(":")[2]}
            await client.api.transfer("POST", path("client/v3/join/{}", new), via, b"{}")


async def note_upgrade(client: Client, host: Host, room_id: str) -> None:
    """A chat keeps its files, history and access in its new room, but only if each room names the other."""
    with contextlib.suppress(Refused):
        room = await client.rooms.get(room_id)
        old_id = text_at(room.state, "m.room.create", "predecessor", "room_id")
        if not old_id or (old := await client.rooms.get(old_id)).replaced_by != room_id:
            return
        if partner := client.rooms.partner(old):
            await client.rooms.mark_direct(partner, room_id)
        else:
            await host.moved(ids.ours(old.id), ids.ours(room_id))
