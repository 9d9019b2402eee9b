"""Finds where work that a program asks for runs, and which chat hears of it."""

from ...core.contracts.sessions import Session
from ..daemon.app import App
from .chats import reachable, session_in
from .messages import CantAsk, check_id


async def place_of(app: App, agent: str, instance_id: str, deliver: str, default_id: str) -> Session:
    """An instance, and the chat that hears of its work. By default, the instance is that chat's."""
    try:
        address = await reachable(app, deliver) if deliver else None
    except ValueError as error:
        raise CantAsk(400, str(error)) from None
    if not instance_id:
        instance_id = (await session_in(app.router, address)).instance_id if address else default_id
    check_id(instance_id)
    return Session("", agent, instance_id, address)
