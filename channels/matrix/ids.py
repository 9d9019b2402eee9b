"""Turns Matrix's ids into Sayso's, and back.

Sayso puts a slash between a chat and its thread, and a Matrix id may hold one. And a private address names a person,
who may have several direct rooms with the bot, so there the id of a message or a thread also names its room.
"""

from urllib.parse import unquote

from ...core.contracts.people import Address

NAME = "matrix"
_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "|": "%7C"})


def ours(matrix_id: str) -> str:
    return matrix_id.translate(_ESCAPES)


def theirs(our_id: str) -> str:
    return unquote(our_id)


def person_id(user: str) -> str:
    return f"{NAME}:{ours(user)}"


def is_a_person(address: Address) -> bool:
    return address.chat.startswith("@")


def message_id(address: Address, room: str, event: str) -> str:
    return f"{ours(room)}|{ours(event)}" if is_a_person(address) else ours(event)


def room_and_event(address: Address, our_id: str) -> tuple[str, str]:
    """Undoes `message_id`."""
    room, _, event = our_id.rpartition("|")
    return theirs(room or address.chat), theirs(event)
