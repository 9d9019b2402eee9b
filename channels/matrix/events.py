"""A room's events. Anyone can put any JSON in one, so each value is read as the type that it should have."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

MESSAGE, REACTION, ENCRYPTED, MEMBER = "m.room.message", "m.reaction", "m.room.encrypted", "m.room.member"
RELATES_TO = "m.relates_to"
_MAX_ID_BYTES = 255


def is_too_long(room_or_event_id: str) -> bool:
    """No room or event has such an id, so it is never looked up."""
    return len(room_or_event_id.encode(errors="replace")) > _MAX_ID_BYTES


def table_at(data: object, *path: str) -> Json:
    """The object that the keys lead to, or an empty one."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def text_at(data: object, *path: str) -> str:
    value = table_at(data, *path[:-1]).get(path[-1])
    return value if isinstance(value, str) else ""


def number_at(data: object, *path: str) -> int:
    value = table_at(data, *path[:-1]).get(path[-1])
    return value if isinstance(value, int) else 0


def list_at(data: object, *path: str) -> list[Any]:
    value = table_at(data, *path[:-1]).get(path[-1])
    return value if isinstance(value, list) else []


@dataclass(frozen=True, slots=True)
class Event:
    """One event, as the homeserver gave it or as it reads once decrypted."""

    room: str
    raw: Json

    @property
    def id(self) -> str:
        return text_at(self.raw, "event_id")

    @property
    def type(self) -> str:
        return text_at(self.raw, "type")

    @property
    def sender(self) -> str:
        return text_at(self.raw, "sender")

    @property
    def sent(self) -> float:
        """In seconds, by the clock of the sender's homeserver."""
        return number_at(self.raw, "origin_server_ts") / 1000

    @property
    def content(self) -> Json:
        """Empty once the event is deleted."""
        return table_at(self.raw, "content")

    @property
    def is_state(self) -> bool:
        return "state_key" in self.raw

    @property
    def relation(self) -> str:
        """How it belongs to another event, such as `m.thread`. A plain reply has no relation of this kind."""
        return text_at(self.content, RELATES_TO, "rel_type")

    def target(self, relation: str) -> str:
        """The id of the event that it has this relation to, or nothing."""
        return text_at(self.content, RELATES_TO, "event_id") if self.relation == relation else ""

    @property
    def thread(self) -> str:
        """The id of its thread's first event."""
        return self.target("m.thread")

    @property
    def replies_to(self) -> str:
        """In a thread, each message also poses as a reply to the last one, for clients that show no threads."""
        if table_at(self.content, RELATES_TO).get("is_falling_back") and self.thread:
            return ""
        return text_at(self.content, RELATES_TO, "m.in_reply_to", "event_id")

    @property
    def latest_edit(self) -> "Event | None":
        """The homeserver sends it along with an event that is asked for."""
        edit = Event(self.room, table_at(self.raw, "unsigned", "m.relations", "m.replace"))
        return edit if edit.content else None

    def edited_by(self, edit: "Event") -> "Event | None":
        """This event with the edit's content. None if that is no valid edit of it, such as one by someone else."""
        new = table_at(edit.content, "m.new_content")
        is_valid = (edit.sender, edit.type, edit.target("m.replace")) == (self.sender, self.type, self.id)
        if not (new and is_valid and self.content) or self.relation == "m.replace":
            return None
        return Event(self.room, self.raw | {"content": new | {RELATES_TO: table_at(self.content, RELATES_TO)}})
