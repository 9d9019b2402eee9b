"""Turns contract dataclasses into JSON text and back."""

from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Discriminator, TypeAdapter

from ..contracts.inbox import Input
from ..contracts.journal import Entry
from ..contracts.sessions import Session
from ..contracts.store import Send
from .upgrades import upgraded

T = TypeVar("T")

MAX_LEVELS = 100
"""How deep JSON from outside may be nested. pydantic reads no more than 200 levels, and a row adds some of its own."""


def is_too_deep(value: object) -> bool:
    """Whether this JSON value has more than `MAX_LEVELS` of lists and objects, and so must not be stored."""
    level = [value]
    for _ in range(MAX_LEVELS):
        inner: list[object] = []
        for item in level:
            if isinstance(item, dict):
                inner += item.values()
            elif isinstance(item, list):
                inner += item
        level = inner
    return any(isinstance(item, dict | list) for item in level)


class Codec(Generic[T]):
    """Writes values of one type as JSON text, and reads them back with validation."""

    def __init__(self, shape: Any) -> None:
        self.shape = shape

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        # Built on first use, because building them all would slow the start.
        return TypeAdapter(self.shape)

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value, warnings="error").decode()  # What can't be read back is never stored.

    def load(self, text: str) -> T:
        return self._adapter.validate_json(upgraded(self.shape, text))


ENTRY: Codec[Entry] = Codec(Annotated[Entry, Discriminator("kind")])
INPUT: Codec[Input] = Codec(Annotated[Input, Discriminator("kind")])
SESSION: Codec[Session] = Codec(Session)
SEND: Codec[Send] = Codec(Send)
