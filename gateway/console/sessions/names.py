"""A session, its people and its chat by the names that an owner knows them by."""

from typing import Any

from ....core.contracts.people import LOCAL_OWNER, Person
from ....core.contracts.sessions import Session
from ....core.loop.titles import opening_of
from ...access.people import People
from ...daemon.app import App
from ..transcript import NAMES


async def named(people: People, person_id: str, as_seen: Person | None = None) -> dict[str, str] | None:
    """The person under the name that they have now, or else the one under which a journal has them."""
    if not person_id:
        return None
    then = as_seen.name if as_seen and as_seen.id == person_id else ""
    return {"id": person_id, "name": await people.name(person_id) or then}


async def described(app: App, session: Session, person_id: str = "") -> dict[str, Any]:
    """The session for a row or a heading. Its `person` is the given one, or else whoever began it."""
    opening = await opening_of(app.store, session)
    starter = opening.person.id if opening.person else _whose_chat(session)
    return {
        "id": session.id,
        "title": await _given_name(app, session) or opening.title,
        "kind": session.kind,
        "agent": session.agent,
        "instance": session.instance,
        "instance_name": await app.people.name(session.instance_id.removeprefix("web:")) or session.instance_id,
        "place": _place(session),
        "person": await named(app.people, person_id or starter, opening.person),
    }


async def _given_name(app: App, session: Session) -> str:
    """What its owner has renamed it to, if it is a conversation in the console's chat."""
    if session.address is None or session.address.platform != "web":
        return ""
    return next(iter((await NAMES.find(app.store, scope=session.id)).values()), "")


def _whose_chat(session: Session) -> str:
    address = session.address
    if address and address.platform == "web":
        return address.chat
    return address.room if address and address.private else ""


def _place(session: Session) -> str:
    """The kind of chat that it is in. Empty if it is in none."""
    address = session.address
    if address is None:
        return ""
    if address.platform == "web":
        return "Console"
    if address.room == LOCAL_OWNER.id:
        return "Terminal"
    return f"{address.platform.capitalize()} {'private chat' if address.private else 'group'}"
