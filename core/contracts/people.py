"""Who is speaking, and where."""

from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from .verbatim import Verbatim

Role = Literal["owner", "member", "stranger"]

APP_ERRAND = "sayso:app/"
"""Starts the id of the errand for an app's messages in a chat. The app's own id follows."""


@dataclass(frozen=True, slots=True)
class Person:
    """Someone who writes to Sayso, or in whose name work is done."""

    id: Verbatim
    """`platform:id`. See `is_errand` for the ids under `sayso:`."""
    name: str = ""
    role: Role = "stranger"
    groups: tuple[Verbatim, ...] = ()
    """The chat, workspace and roles that the person spoke from, as `platform:id`."""
    zone: Verbatim = ""
    """Their own IANA time zone, if they have one. An adapter sets it where its platform tells."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id

    @property
    def has_member_limits(self) -> bool:
        """Owners don't, and nor do the errands that they set up, such as a webhook or a cron trigger.

        An app in a chat does, since it is one more sender there.
        """
        return self.role != "owner" and (not is_errand(self.id) or self.id.startswith(APP_ERRAND))


def is_errand(person_id: str) -> bool:
    """Whether the id stands for work of the daemon's own, such as a webhook's. An errand never decides a card."""
    return person_id.startswith("sayso:")


LOCAL_OWNER = Person("local:owner", role="owner")
"""The person who stands for whoever holds the terminal or the HTTP token."""


@dataclass(frozen=True, slots=True)
class Address:
    """A place that messages go to. A private address has the person's platform id as its `chat`."""

    platform: Verbatim
    chat: Verbatim
    thread: Verbatim = ""
    private: bool = False
    own_thread: Verbatim = field(default="", compare=False, kw_only=True)
    """Sayso's name for a thread that it starts in this chat, whose real id only the send path comes to know.

    Messages for that thread wait in the chat's own lane, behind the one that starts it. So it is no part of `key`.
    """

    @property
    def outside_own_thread(self) -> "Address":
        return replace(self, own_thread="")

    @property
    def room(self) -> str:
        return f"{self.platform}:{self.chat}"

    @property
    def key(self) -> str:
        return f"{self.room}/{self.thread}" if self.thread else self.room


def reader_of(address: Address) -> Person | None:
    """The person whose private chat this is. None for a group."""
    if not address.private:
        return None
    return Person(address.chat if address.platform == "web" else address.room)


class Directory(Protocol):
    """What the gateway knows about people."""

    async def current(self, person: Person) -> Person:
        """The same person with the role and the zone that they have now."""

    def identity(self, person_id: str) -> str:
        """One name for all the platform ids that the config declares to be one person."""
