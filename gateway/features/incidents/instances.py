"""Whose an instance is, which decides how much of the work in it a chat may hear."""

from typing import Literal

from ....channels.platforms import PLATFORMS
from ....core.contracts.people import LOCAL_OWNER, Address
from ....core.contracts.sessions import Session
from ...daemon.app import App
from ...sdk.chats import session_in

Belonging = Literal["this chat", "another chat", "no chat"]

_OF_THE_TERMINAL = (LOCAL_OWNER.id, "folder:")
_MAX_SESSIONS = 100_000
"""A chat's session can be older than those of thousands of deliveries."""
_PLATFORMS = (*PLATFORMS, "web")
"""Their chats keep their instances while they are switched off."""


async def belonging(app: App, work: Session, chat: Address) -> Belonging:
    """The chat that the session's instance belongs to. One that routes give to several belongs to this one too."""
    if work.instance_id == chat.room or (await session_in(app.router, chat)).instance == work.instance:
        return "this chat"
    rooms = {address.room for address in await _chats_in(app, work)}
    if chat.room in rooms:
        return "this chat"
    return "another chat" if rooms or _is_meant_for_a_chat(app, work) else "no chat"


async def may_be_private(app: App, work: Session) -> bool:
    """Whether the session's instance is a private chat's, or that of a chat which is not known to be a group."""
    chats = await _chats_in(app, work)
    return any(chat.private for chat in chats) if chats else _is_meant_for_a_chat(app, work)


async def _chats_in(app: App, work: Session) -> list[Address]:
    """The chats that have a session in the instance. A webhook's own has a session for each delivery, and no chat."""
    if work.instance_id.startswith("webhook:") and not _is_meant_for_a_chat(app, work):
        return []
    sessions = await app.store.sessions(instance=work.instance, limit=_MAX_SESSIONS)
    return [session.address for session in sessions if session.address and session.kind == "conversation"]


def _is_meant_for_a_chat(app: App, work: Session) -> bool:
    """By its id or by a route, though nobody may have written there yet."""
    platform, colon, _ = work.instance_id.partition(":")
    is_a_chats_id = bool(colon) and (platform in _PLATFORMS or platform in app.people.platforms)
    is_routed = any((route.agent, route.id) == (work.agent, work.instance_id) for route in app.router.routes)
    return is_a_chats_id or is_routed or work.instance_id.startswith(_OF_THE_TERMINAL)
