"""What Sayso itself keeps about logins, beside the SDK's tokens."""

import asyncio
import json
import time
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ...contracts.last_use import LastUse
from ...contracts.people import Address, Person
from .files import Kept, LoginFiles

LINK_SECONDS = 30 * 60
"""How long a link and its return address work. The SDK allows no longer."""
_REMEMBERED = 24 * 3600
"""Seconds for which an attempt and a refusal are kept."""


class _Record(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, hide_input_in_errors=True)

    kind: ClassVar[str]
    lasts: ClassVar[float | None] = _REMEMBERED

    person: Person
    server: str
    url: str = Field(repr=False)
    """The server's address at the time. Nothing carries over to another."""
    at: float = Field(default_factory=lambda: time.time())

    @property
    def key(self) -> tuple[str, ...]:
        return self.person.id, self.server, self.url


class Login(_Record):
    """One person's finished login to one server. The SDK has its tokens under that person's id."""

    kind = "login"
    lasts = None

    id: str
    """Differs for each login, since the next may be to another account."""
    linked: tuple[str, ...] = ()
    """The ids that were this person's when they logged in. An id that is linked to them later doesn't get the login."""
    browser: str = ""
    """The digest of the cookie of the browser that made it. That browser is known to be this person's."""
    last_used: LastUse = None


class Refusal(_Record):
    """What a server asked for when it last refused a person's call, such as more scopes. Their next login gets that."""

    kind = "refusal"

    challenge: dict[str, str]


class Visit(BaseModel):
    """A browser's return from the provider, while nobody knows whose browser it is. Both fields are digests."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    browser: str
    code: str


class Attempt(_Record):
    """A login that someone has begun."""

    kind = "attempt"

    state: str = Field(repr=False)
    """The random key that its link and its return address both hold."""
    returns_to: str
    """The address of Sayso's HTTP server, as the provider was given it."""
    chat: Address
    """The private chat that got the link."""
    visit: Visit | None = None
    """Only the first is kept, since a platform may then fetch the pasted address for a preview."""
    has_ended: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        return (self.state,)

    @property
    def is_open(self) -> bool:
        return not self.has_ended and time.time() < self.at + LINK_SECONDS


R = TypeVar("R", bound=_Record)


@dataclass(frozen=True, slots=True)
class Records:
    """Reads and writes those records, in the files of logins."""

    files: LoginFiles

    async def get(self, shape: type[R], *key: str) -> R | None:
        value = await asyncio.to_thread(self.files.get, _file_key(shape.kind, key))
        return None if value is None else shape.model_validate_json(value)

    async def all(self, shape: type[R]) -> list[R]:
        return [shape.model_validate_json(value) for value in await asyncio.to_thread(self.files.values, shape.kind)]

    async def put(self, record: _Record) -> None:
        await asyncio.to_thread(self.files.put, _file_key(record.kind, record.key), _kept(record))

    async def change(self, old: R, **fields: object) -> bool:
        """Set these fields, unless the record has changed or gone since it was read. Returns whether it did."""
        key, new = _file_key(old.kind, old.key), old.model_copy(update=fields)
        stored = await asyncio.to_thread(self.files.get, key)
        if stored is None or old.model_validate_json(stored) != old:
            return False
        return await asyncio.to_thread(self.files.put_if, key, stored, _kept(new))

    async def remove(self, shape: type[_Record], *key: str) -> None:
        await asyncio.to_thread(self.files.put, _file_key(shape.kind, key), None)


def _file_key(kind: str, key: tuple[str, ...]) -> str:
    return json.dumps([kind, *key])


def _kept(record: _Record) -> Kept:
    expires = None if record.lasts is None else record.at + record.lasts
    return Kept(kind=record.kind, person=record.person.id, value=record.model_dump_json(), expires=expires)
