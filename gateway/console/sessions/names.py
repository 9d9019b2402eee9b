"""A session, its people and its chat by the names that an owner knows them by."""

from typing import Any

from ....core.contracts.people import LOCAL_OWNER, Person, reader_of
from ....core.contracts.sessions import Session
from ....core.loop.titles import opening_of
from ...daemon.app import App
from ..chat.transcript import NAMES


async def described(app: App, session: Session, person_id: str = "") -> dict[str, Any]:
    """The session for a row or a heading. Its `person` is the given one, or else whoever began it."""
    opening = await opening_of(app.store, session)
    person = opening.person or _whose_chat(session)
    if person_id and (person is None or person.id != person_id):
        person = Person(person_id)
    return {
        "id": session.id,
        "title": await _given_name(app, session) or opening.title,
        "kind": session.kind,
        "agent": session.agent,
        "instance": session.instance,
        "instance_name": await app.names.of_room(session.instance_id) or session.instance_id,
        "place": await _place(app, session),
        "person": person and await app.names.with_id(person),
    }


async def _given_name(app: App, session: Session) -> str:
    """What its owner has renamed it to, if it is a conversation in the console's chat."""
    if session.address is None or session.address.platform != "web":
        return ""
    return next(iter((await NAMES.find(app.store, scope=session.id)).values()), "")


def _whose_chat(session: Session) -> Person | None:
    return reader_of(session.address) if session.address else None


async def _place(app: App, session: Session) -> str:
    """The chat that it is in. Empty if it is in none."""
    address = session.address
    if address is None:
        return ""
    if address.platform == "web":
        return "Console"
    if address.room == LOCAL_OWNER.id:
        return "Terminal"
    platform = address.platform.capitalize()
    if address.private:
        return f"{platform} private chat"
    return f"{platform} group {await app.names.of_room(address.room) or address.chat}"
